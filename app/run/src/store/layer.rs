//! A layer: the memory-mapped tables that one job wrote for one run.

use super::record::{RECORD_FILE, Record};
use runlens_base::fingerprint::MappedFiles;
use runlens_base::{Error, Result};
use runlens_plugin_api::schema::STRINGS;
use runlens_plugin_api::{Panel, RunInfo};
use runlens_table::{Table, TableSource, arrow_file};
use runlens_timeline::{IndexRecord, Tables, Timeline};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A serializable reference by which another process opens the same layer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LayerRef {
    pub directory: PathBuf,
    pub version: u64,
    pub part: usize,
}

impl LayerRef {
    /// Returns `None` if the entry is missing, corrupt or of another version.
    pub fn read_record(&self) -> Option<Record> {
        Record::read(&self.directory).ok().filter(|record| record.compute_version() == self.version)
    }
}

#[derive(Clone)]
pub struct Layer {
    pub reference: LayerRef,
    pub name: Option<String>,
    pub info: RunInfo,
    pub panels: Vec<Panel>,
    pub tables: Vec<(String, Arc<Table>)>,
    pub timeline: Option<Arc<Timeline>>,
    mapped_files: Arc<MappedFiles>,
}

/// Prefixes the timeline tables of a layer that adds tracks, so that they do not replace the run's.
fn qualify_table_name(table: &str, info: &RunInfo) -> String {
    let is_added =
        info.adds_tracks && ["tracks", "spans", "counters", "flows", "legend"].contains(&table);
    if is_added { format!("added_{table}") } else { table.into() }
}

impl Layer {
    pub fn open(directory: &Path, record: &Record, part_index: usize) -> Result<Self> {
        let part = record.parts.get(part_index).ok_or_else(|| {
            Error::at(
                directory,
                format_args!("the cache entry is corrupt: part {part_index} is missing"),
            )
        })?;
        let mut tables = Vec::new();
        let mut strings = None;
        // The string table is opened first, because the labels of the others refer to it.
        let (string_tables, other_tables): (Vec<_>, Vec<_>) =
            part.tables.iter().partition(|table| table.name == STRINGS);
        for table in string_tables.into_iter().chain(other_tables) {
            let batches = arrow_file::map_batches(&directory.join(&table.file))?;
            let opened = Arc::new(Table::new(table.columns.clone(), batches, strings.clone()));
            if table.name == STRINGS {
                strings = Some(opened.clone());
            }
            tables.push((qualify_table_name(&table.name, &part.info), opened));
        }
        Ok(Self {
            reference: LayerRef {
                directory: directory.into(),
                version: record.compute_version(),
                part: part_index,
            },
            name: part.name.clone(),
            info: part.info.clone(),
            panels: part.panels.clone(),
            tables,
            timeline: None,
            mapped_files: Arc::new(MappedFiles::new(directory, RECORD_FILE)),
        })
    }

    pub fn is_cache_modified(&self) -> bool {
        self.mapped_files.are_modified(&self.reference.directory)
    }

    pub fn open_timeline(&mut self, index: &IndexRecord) -> Result<()> {
        let opened = self
            .get_timeline_tables()?
            .map(|tables| index.open(&self.reference.directory, &tables));
        self.timeline = opened.transpose()?.map(Arc::new);
        Ok(())
    }

    pub fn reopen(reference: &LayerRef) -> Result<Self> {
        let record = reference.read_record().ok_or_else(|| {
            Error::Failed("its input is no longer in the cache. Load the run again.".into())
        })?;
        Self::open(&reference.directory, &record, reference.part)
    }

    /// Returns `None` if the layer has neither spans nor counters.
    pub fn get_timeline_tables(&self) -> Result<Option<Tables<'_>>> {
        let get_table = |name| self.get_table(&qualify_table_name(name, &self.info));
        let get_nonempty_table =
            |name| get_table(name).map(|table| &**table).filter(|table| table.rows() > 0);
        let spans = get_table("spans");
        let counters = get_nonempty_table("counters");
        let flows = get_nonempty_table("flows");
        match get_table("tracks") {
            None if spans.is_some() => Err(Error::Failed("wrote `spans` but no `tracks`".into())),
            Some(tracks) if spans.is_some() || counters.is_some() => Ok(Some(Tables {
                tracks,
                spans,
                counters,
                flows,
                legend: get_nonempty_table("legend"),
            })),
            _ => Ok(None),
        }
    }

    pub fn get_table(&self, name: &str) -> Option<&Arc<Table>> {
        self.tables.iter().find(|(table_name, _)| table_name == name).map(|(_, table)| table)
    }
}
