//! A loaded run: the tables and panels that its jobs have produced.

mod composite;
mod shared_tables;

pub use composite::RANGE_LENGTH_METRIC;

use crate::RunSpec;
use crate::store::record::Record;
use crate::store::{Entry, Layer, LayerRef};
use crate::virtual_paths::Mount;
use runlens_base::fingerprint::compute_fingerprint;
use runlens_base::{Error, Result};
use runlens_plugin_api::schema::STRINGS;
use runlens_plugin_api::{Diagnostic, Input, Panel, Param, Params, RunInfo, Severity};
use runlens_table::Table;
use runlens_timeline::{Timeline, TimelineSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Tables to which every job of a run appends rows. Any other table is replaced by a later job's.
pub const ADDITIVE_TABLES: [&str; 5] =
    ["metrics", "metric_info", "properties", "findings", "diagnostics"];

/// The property that names the command or region that a run measured.
pub const MEASURED_PROPERTY: &str = "measured";

/// A file or directory that a job of the run has read.
#[derive(Clone)]
struct Source {
    path: PathBuf,
    /// The fingerprint at the time of the read.
    fingerprint: u64,
    /// `false` if only an analysis has read it.
    is_imported: bool,
}

/// A run that is ready for display. Its tables are memory-mapped.
#[derive(Clone)]
pub struct Run {
    pub spec: RunSpec,
    /// The parameters that the run's jobs declare.
    pub declared: Vec<Param>,
    /// The resolved value of each parameter.
    pub values: Params,
    pub info: RunInfo,
    pub panels: Vec<Panel>,
    pub timeline: Option<Arc<Timeline>>,
    /// Whether the input was truncated or corrupt.
    pub is_incomplete: bool,
    tables: Vec<(String, Arc<Table>)>,
    layers: Vec<Layer>,
    engine_diagnostics: Vec<Diagnostic>,
    /// Descriptions of plugin message content that the host did not recognize.
    pub skipped: Vec<String>,
    sources: Vec<Source>,
    /// The archives that contain the input files.
    mounts: Vec<Mount>,
    /// One run for each kind of evidence, if there are several.
    parts: Vec<Arc<Self>>,
    /// All executions, if there are several. `tables` are then those of the median execution.
    repeats: Vec<Arc<Self>>,
}

impl Run {
    pub fn new(spec: RunSpec, values: Params, declared: Vec<Param>) -> Self {
        Self {
            spec,
            declared,
            values,
            info: RunInfo::default(),
            panels: Vec::new(),
            timeline: None,
            is_incomplete: false,
            tables: Vec::new(),
            layers: Vec::new(),
            engine_diagnostics: Vec::new(),
            skipped: Vec::new(),
            sources: Vec::new(),
            mounts: Vec::new(),
            parts: Vec::new(),
            repeats: Vec::new(),
        }
    }

    /// Fails if `destination` is a source of the run. An export may overwrite a file that only an
    /// analysis has read, because it may be the next version of that file.
    pub fn ensure_not_input(&self, destination: &Path, is_export: bool) -> Result<()> {
        let Ok(destination) = destination.canonicalize() else { return Ok(()) };
        for source in &self.sources {
            let is_protected = source.is_imported || !is_export;
            if is_protected && source.path.canonicalize().is_ok_and(|path| path == destination) {
                return Err(Error::from_overwritten_input(&destination));
            }
        }
        Ok(())
    }

    /// Returns a source that has changed since it was read. Accesses the file system.
    pub fn find_changed_source(&self) -> Option<&Path> {
        if self.spec.sample.is_some() {
            return None;
        }
        let source = self
            .sources
            .iter()
            .find(|source| compute_fingerprint(&source.path) != source.fingerprint)?;
        Some(&source.path)
    }

    /// Returns `true` if a mapped cache file was modified in place, in which case reading the tables
    /// could crash the process. Accesses the file system.
    pub fn is_cache_modified(&self) -> bool {
        self.layers.iter().any(Layer::is_cache_modified)
            || self.parts.iter().chain(&self.repeats).any(|run| run.is_cache_modified())
    }

    /// Returns the timeline, restricted to the range of the spec.
    pub fn get_timeline_slice(&self) -> Option<TimelineSlice<'_>> {
        let timeline = self.timeline.as_deref()?;
        let range =
            self.spec.range.map_or(timeline.range, |range| range.shifted(timeline.get_origin()));
        Some(TimelineSlice { timeline, range })
    }

    /// Adds the layer `part_index` of a job's result on top of the run's existing layers.
    pub fn add_job_result(&mut self, plugin: &str, entry: Entry, part_index: usize) -> Result<()> {
        self.add_record(plugin, &entry.record);
        match entry.layers.into_iter().nth(part_index) {
            Some(layer) => self.add_layer(layer),
            // A joint analysis, whose run has no paths, may produce no output.
            None if self.spec.paths.is_empty() && self.spec.sample.is_none() => Ok(()),
            None => {
                Err(Error::Failed(format!("plugin {plugin}: wrote nothing for {}", self.spec.name)))
            }
        }
    }

    /// Adds the diagnostics and dependencies of a job.
    fn add_record(&mut self, plugin: &str, record: &Record) {
        if !record.captured_output.is_empty() {
            let message = format!("plugin {plugin} printed: {}", record.captured_output);
            self.engine_diagnostics.push(Diagnostic::new(Severity::Note, message));
        }
        if let Some(path) = &record.modified_during_read {
            let message = "it kept changing while it was read. Load it again once it is finished.";
            let file = Some(path.display().to_string());
            self.engine_diagnostics
                .push(Diagnostic { file, ..Diagnostic::new(Severity::Warning, message) });
        }
        self.skipped.extend(record.protocol_warnings.iter().cloned());
        let is_imported = self.layers.is_empty();
        for (path, fingerprint) in record.dependencies.iter().cloned() {
            self.sources.push(Source { path, fingerprint, is_imported });
        }
    }

    fn merge_info(&mut self, new: RunInfo) {
        let info = &mut self.info;
        info.caption = new.caption.or(info.caption.take());
        info.axis = new.axis.or(info.axis.take());
        info.duration_metric = new.duration_metric.or(info.duration_metric.take());
        info.duration_roughness = new.duration_roughness.or(info.duration_roughness);
        if !new.regions.is_empty() {
            info.regions = new.regions;
        }
        info.exact = new.exact.or(info.exact);
        info.unused_params.extend(new.unused_params);
        info.offers.extend(new.offers);
        info.seeks.extend(new.seeks);
    }

    fn add_layer(&mut self, layer: Layer) -> Result<()> {
        self.merge_info(layer.info.clone());
        for panel in &layer.panels {
            self.panels.retain(|other| other.id != panel.id);
            self.panels.push(panel.clone());
        }
        for (name, table) in &layer.tables {
            self.insert_table(name, table);
        }
        self.timeline = match (self.timeline.take(), &layer.timeline) {
            (Some(old), Some(new)) if layer.info.adds_tracks => {
                Some(Arc::new(old.with_added_tracks(new)?))
            }
            (old, new) => new.clone().or(old),
        };
        self.layers.push(layer);
        self.is_incomplete = self
            .read_diagnostics()
            .iter()
            .any(|diagnostic| diagnostic.severity == Severity::Incomplete);
        Ok(())
    }

    pub fn add_warning(&mut self, message: String) {
        self.engine_diagnostics.push(Diagnostic::new(Severity::Warning, message));
    }

    /// Records the archives of `mounts` as sources, instead of the files extracted from them.
    pub fn add_mounts(&mut self, mounts: Vec<Mount>) {
        for mount in &mounts {
            self.sources.push(Source {
                path: mount.archive.clone(),
                fingerprint: mount.fingerprint,
                is_imported: true,
            });
        }
        self.sources
            .retain(|source| !mounts.iter().any(|mount| source.path.starts_with(&mount.directory)));
        self.mounts.extend(mounts);
    }

    /// Removes all results but properties and diagnostics, for an analysis that produces a new run.
    pub fn clear_results(&mut self) {
        self.tables.retain(|(name, _)| name == "properties" || name == "diagnostics");
        self.panels.clear();
        self.timeline = None;
        self.info = RunInfo::default();
    }

    /// Marks `params` as unused and removes their declarations, except those named in `used_params`.
    pub fn hide_params(&mut self, params: &[Param], used_params: &[&Param]) {
        for param in params {
            if used_params.iter().all(|used_param| used_param.name != param.name) {
                self.info.unused_params.push(param.name.clone());
            }
        }
        self.declared.retain(|param| {
            !(params.contains(param) && self.info.unused_params.contains(&param.name))
        });
    }

    fn insert_table(&mut self, name: &str, table: &Arc<Table>) {
        match self.tables.iter_mut().find(|(table_name, _)| table_name == name) {
            Some((_, old)) if ADDITIVE_TABLES.contains(&name) => {
                *old = Arc::new(Table::concatenate(&[old, table]))
            }
            Some((_, old)) => *old = table.clone(),
            None => self.tables.push((name.into(), table.clone())),
        }
    }

    pub fn list_layer_refs(&self) -> Vec<LayerRef> {
        self.layers.iter().map(|layer| layer.reference.clone()).collect()
    }

    pub fn to_input(&self) -> Input {
        let tables = self.list_table_names().map(Into::into).collect();
        Input {
            tables,
            axis: self.info.axis.clone(),
            duration_metric: self.info.duration_metric.clone(),
            ..Input::default()
        }
    }

    /// Returns `true` if the two runs are parts of one recording, such as a host and a guest trace.
    pub fn belongs_with(&self, other: &Self) -> bool {
        let provides_input_for = |provider: &Self, consumer: &Self| {
            provider.info.offers.iter().any(|token| consumer.info.seeks.contains(token))
        };
        self.spec.plugin == other.spec.plugin
            && (provides_input_for(self, other) || provides_input_for(other, self))
    }

    /// Returns the unit of the time axis.
    pub fn get_axis_unit(&self) -> &str {
        self.info.axis.as_deref().unwrap_or("ns")
    }

    pub fn list_table_names(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().map(|(name, _)| name.as_str()).filter(|name| *name != STRINGS)
    }

    pub fn get_table(&self, name: &str) -> Option<&Arc<Table>> {
        self.tables.iter().find(|(table_name, _)| table_name == name).map(|(_, table)| table)
    }
}
