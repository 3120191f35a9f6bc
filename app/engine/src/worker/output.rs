//! Validates the output of a job and writes it into the staging directory.

use arrow_array::RecordBatch;
use runlens_base::fingerprint::compute_fingerprint;
use runlens_base::{Error, Result};
use runlens_plugin_api::protocol::Message;
use runlens_plugin_api::schema::{required_columns, shared_format};
use runlens_plugin_api::{ColumnSpec, View};
use runlens_run::store::Layer;
use runlens_run::store::record::{Part, QueryResponse, Record, TableRecord};
use runlens_table::{arrow_file, is_supported_type};
use runlens_timeline::IndexRecord;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The Arrow file of a table. Each has its own lock, so that tables can be written in parallel.
#[derive(Clone)]
pub(super) struct TableFile(Arc<Mutex<arrow_file::Writer>>);

impl TableFile {
    fn lock(&self) -> MutexGuard<'_, arrow_file::Writer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn write(&self, table: &str, batch: &RecordBatch) -> Result<()> {
        let mut writer = self.lock();
        if writer.schema().fields() != batch.schema_ref().fields() {
            return Err(Error::Failed(format!(
                "wrote batches with different columns to `{table}`"
            )));
        }
        if batch.num_rows() > 0 { writer.write(batch) } else { Ok(()) }
    }
}

pub(super) struct Output {
    directory: PathBuf,
    record: Record,
    /// The response to the current request.
    response: QueryResponse,
    dependencies: HashSet<PathBuf>,
    /// The column declarations of the current part, keyed by table name.
    declared_columns: HashMap<String, Vec<ColumnSpec>>,
    writers: HashMap<String, TableFile>,
    /// A failure to close the files of an earlier part.
    deferred_result: Result<()>,
}

impl Output {
    pub(super) fn new(directory: &Path, fingerprints: &[(PathBuf, u64)]) -> Self {
        Self {
            directory: directory.into(),
            record: Record { dependencies: fingerprints.into(), ..Record::default() },
            response: QueryResponse::default(),
            dependencies: fingerprints.iter().map(|(path, _)| path.clone()).collect(),
            declared_columns: HashMap::new(),
            writers: HashMap::new(),
            deferred_result: Ok(()),
        }
    }

    fn add_dependency(&mut self, path: &Path) {
        if self.dependencies.insert(path.into()) {
            self.record.dependencies.push((path.into(), compute_fingerprint(path)));
        }
    }

    pub(super) fn add_protocol_warning(&mut self, warning: String) {
        const MAX_WARNING_COUNT: usize = 50;
        let warnings = &mut self.record.protocol_warnings;
        if warnings.len() < MAX_WARNING_COUNT && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub(super) fn handle_message(&mut self, message: Message) {
        match message {
            Message::Manifest(manifest) => self.response.manifest = Some(manifest),
            Message::Setting { param } => self.response.setting = Some(param),
            Message::Confidence { score } => self.response.confidence = score,
            Message::DependsOn { path } => {
                self.add_dependency(&std::path::absolute(&path).unwrap_or(path))
            }
            Message::Run { name } => {
                let closed = self.close_part();
                self.deferred_result = self.deferred_result.clone().and(closed);
                self.record.parts.push(Part { name: Some(name), ..Part::default() });
            }
            Message::Info(info) => self.get_current_part().info = info,
            Message::Table { table, columns } => drop(self.declared_columns.insert(table, columns)),
            Message::Panel(panel) if panel.view != View::Unknown => {
                self.get_current_part().panels.push(panel)
            }
            Message::Panel(_)
            | Message::Progress { .. }
            | Message::Error { .. }
            | Message::Unknown => {}
        }
    }

    pub(super) fn finish_response(&mut self) {
        self.record.responses.push(std::mem::take(&mut self.response));
    }

    /// Returns the file of `table`. The first call creates it, with the schema of `batch`.
    pub(super) fn get_or_create_file(
        &mut self,
        table: &str,
        batch: &RecordBatch,
    ) -> Result<TableFile> {
        if let Some(file) = self.writers.get(table) {
            return Ok(file.clone());
        }
        let columns = validate_columns(table, batch)?;
        let file =
            format!("{}-{}.arrow", self.get_current_part().tables.len(), self.record.parts.len());
        let writer = arrow_file::Writer::create(&self.directory.join(&file), batch.schema_ref())?;
        self.get_current_part().tables.push(TableRecord { name: table.into(), file, columns });
        let file = TableFile(Arc::new(Mutex::new(writer)));
        self.writers.insert(table.into(), file.clone());
        Ok(file)
    }

    /// Builds the indexes and writes the record.
    pub(super) fn finish(mut self, on_progress: impl Fn(f32) + Sync) -> Result<()> {
        self.close_part()?;
        self.deferred_result?;
        for index in 0..self.record.parts.len() {
            let tables = &self.record.parts[index].tables;
            if !tables.iter().any(|table| matches!(table.name.as_str(), "spans" | "counters")) {
                continue;
            }
            if let Some(tables) =
                Layer::open(&self.directory, &self.record, index)?.get_timeline_tables()?
            {
                let index_record = IndexRecord::build(
                    &self.directory,
                    &format!("index-{index}"),
                    &tables,
                    &on_progress,
                );
                self.record.parts[index].index = Some(index_record?);
            }
        }
        self.record.write(&self.directory)
    }

    fn get_current_part(&mut self) -> &mut Part {
        if self.record.parts.is_empty() {
            self.record.parts.push(Part::default());
        }
        let last = self.record.parts.len() - 1;
        &mut self.record.parts[last]
    }

    fn close_part(&mut self) -> Result<()> {
        for table in self.record.parts.last_mut().into_iter().flat_map(|part| &mut part.tables) {
            let declarations =
                self.declared_columns.get(&table.name).map_or(&[][..], Vec::as_slice);
            for declaration in declarations {
                if table.columns.iter().all(|column| column.name != declaration.name) {
                    let warning =
                        format!("the table `{}` has no column `{}`", table.name, declaration.name);
                    self.record.protocol_warnings.push(warning);
                }
            }
            for column in &mut table.columns {
                if let Some(declaration) =
                    declarations.iter().find(|declaration| declaration.name == column.name)
                {
                    *column = declaration.clone();
                }
                column.format = shared_format(&table.name, &column.name).unwrap_or(column.format);
            }
        }
        self.declared_columns.clear();
        self.writers.drain().try_for_each(|(_, file)| file.lock().finish())
    }
}

fn validate_columns(table: &str, batch: &RecordBatch) -> Result<Vec<ColumnSpec>> {
    let fields = batch.schema_ref().fields();
    if let Some(missing) = required_columns(table).iter().find(|name| fields.find(name).is_none()) {
        return Err(Error::Failed(format!(
            "wrote the shared table `{table}` without its column `{missing}`"
        )));
    }
    if let Some(field) = fields.iter().find(|field| !is_supported_type(field.data_type())) {
        let column = field.name();
        let data_type = field.data_type();
        return Err(Error::Failed(format!(
            "wrote `{table}.{column}` as {data_type}, which is no number, flag, text or fields"
        )));
    }
    Ok(fields.iter().map(|field| field.name().as_str().into()).collect())
}
