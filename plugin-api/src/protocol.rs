//! The JSON that crosses the ABI. Unknown fields and messages are skipped, never fatal.

use crate::{ColumnSpec, Manifest, Panel, Params};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A job, from the host to the plugin. Paths are absolute.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Request {
    /// Send your [`Message::Manifest`].
    Describe,
    /// Send your [`Message::Confidence`] that `path` is yours.
    Probe { path: PathBuf },
    /// Read `paths`, which belong together, into the tables of one or more runs.
    Import { paths: Vec<PathBuf>, params: Params },
    /// Turn tables into more tables and panels.
    Analyse(AnalysisRequest),
    /// Write a run in your own format.
    Export(ExportRequest),
    /// Write the files of the sample `name` into `folder`, which exists and is empty.
    Sample { name: String, folder: PathBuf },
}

/// The arguments of an analysis.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnalysisRequest {
    /// The name in the manifest.
    pub analysis: String,
    /// The runs whose tables can be read, by index.
    pub inputs: Vec<Input>,
    /// Every declared parameter.
    pub params: Params,
}

/// The arguments of an export.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExportRequest {
    /// The name in the manifest.
    pub export: String,
    /// The run, whose tables are read as input 0.
    pub input: Input,
    /// The file or folder to create. The host moves it into place once the job has succeeded.
    pub destination: PathBuf,
}

/// A run that a job may read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    /// The names of its tables.
    pub tables: Vec<String>,
    /// The unit of its axis.
    pub axis: Option<String>,
    /// The metric that is its duration.
    pub duration_metric: Option<String>,
    /// In an analysis that compares, what the run is called.
    pub name: String,
    /// In an automatic analysis that compares, how the run differs from the first. These are the
    /// 20,000 most important changes at most.
    pub changes: Vec<crate::Change>,
}

/// A half-open range on a run's axis.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TimeRange {
    /// Its first instant.
    pub start: i64,
    /// The first instant after it.
    pub end: i64,
}

impl TimeRange {
    /// The range from `start` to `end`.
    pub fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    /// Its length.
    pub fn duration(self) -> i64 {
        self.end.saturating_sub(self.start)
    }

    /// The same, later by so much.
    pub fn shifted(self, by: i64) -> Self {
        Self::new(self.start.saturating_add(by), self.end.saturating_add(by))
    }

    /// The length of the part that it shares with `other`.
    pub fn overlap(self, other: Self) -> i64 {
        self.end.min(other.end).saturating_sub(self.start.max(other.start)).max(0)
    }
}

/// What the tables of a run do not say. A later job's word replaces an earlier one's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunInfo {
    /// A few words under the run's name, such as `9 threads on 4 cores`.
    pub caption: Option<String>,
    /// The unit of the axis: `ns`, `instructions`, `ticks`.
    pub axis: Option<String>,
    /// The whole-run metric that is the run's duration. It decides the verdict of a comparison.
    pub duration_metric: Option<String>,
    /// How roughly that metric measures the execution: 0 by a clock, 1 as the length of a recording, 2
    /// from samples, [`Self::CPU_TIME_ROUGHNESS`] or [`Self::MEASURING_WINDOW_ROUGHNESS`]. Of several
    /// kinds of evidence, the least rough decides.
    pub duration_roughness: Option<u8>,
    /// Parts of the run that get a verdict of their own, in order of execution.
    pub regions: Vec<Region>,
    /// Whether the metrics are free of noise, as in a simulation.
    pub exact: Option<bool>,
    /// Parameters that have no effect on this input. The form greys them out.
    pub unused_params: Vec<String>,
    /// Tokens for what it has that another run may lack, such as its ends of messages. The window
    /// joins runs that were opened together if one offers a token that another seeks.
    pub offers: Vec<String>,
    /// Tokens for what it lacks.
    pub seeks: Vec<String>,
    /// Whether an analysis's `tracks`, `spans` and `counters` go on top of the run's timeline, and do
    /// not replace it.
    pub adds_tracks: bool,
}

/// A part of a run that gets a verdict of its own, such as a region of interest. Its duration is the
/// metric that has the name of [`RunInfo::duration_metric`] and this `scope`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Region {
    /// The scope of its duration metric, and its name in a comparison: `dump 0`, `ROI`. Regions of two
    /// runs pair by this, or by index if no scope is in both runs.
    pub scope: String,
    /// The parameter values that restrict the run to this region.
    pub params: Params,
}

impl Region {
    /// Creates the region named `scope`, which `params` selects.
    pub fn new(scope: impl Into<String>, params: Params) -> Self {
        Self { scope: scope.into(), params }
    }
}

impl RunInfo {
    /// The `duration_roughness` of CPU time that substitutes for an unknown elapsed time.
    pub const CPU_TIME_ROUGHNESS: u8 = 3;
    /// The `duration_roughness` of a measuring window, whose length the workload may not determine.
    pub const MEASURING_WINDOW_ROUGHNESS: u8 = 4;

    /// A run in nanoseconds whose duration is the metric with this name.
    pub fn timed_by(metric: &str) -> Self {
        Self { duration_metric: Some(metric.into()), ..Self::default() }
    }
}

/// From the plugin to the host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "message", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
#[allow(clippy::large_enum_variant, reason = "messages are few, and none is kept")]
pub enum Message {
    /// The answer to [`Request::Describe`].
    Manifest(Manifest),
    /// The answer to [`Request::Probe`], from 0 (not mine) to 100 (certainly mine).
    Confidence { score: u8 },
    /// Beside that answer: the path is no run, but a value for the file parameter `param`.
    Setting { param: String },
    /// The job is `fraction` done with the `work` it names.
    Progress { work: String, fraction: f32 },
    /// The result depends on this file, or on the entries of this folder.
    DependsOn { path: PathBuf },
    /// What follows belongs to a run with this name. An import of one run need not send it.
    Run { name: String },
    /// Facts about the current run.
    Info(RunInfo),
    /// How the `columns` of `table` are shown.
    Table { table: String, columns: Vec<ColumnSpec> },
    /// A panel of the current run.
    Panel(Panel),
    /// Why the job is about to fail.
    Error { text: String },
    /// A message from a later API.
    #[serde(other)]
    Unknown,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ParamKind, Place, View};

    fn parse(json: &str) -> Message {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn protocol_accepts_unknown_values() {
        assert_eq!(parse(r#"{"message": "telemetry", "level": 3}"#), Message::Unknown);
        let panel = r#"{"message": "panel", "id": "g", "title": "G", "place": "orbit",
                        "view": {"kind": "globe", "spin": 1}, "shiny": true}"#;
        assert_eq!(parse(panel), Message::Panel(Panel::new("g", "G", Place::Below, View::Unknown)));
        let manifest = r#"{"message": "manifest", "id": "x",
                           "params": [{"name": "c", "label": "C", "type": "colour"}]}"#;
        let Message::Manifest(manifest) = parse(manifest) else { panic!("not a manifest") };
        assert_eq!(manifest.params[0].kind, ParamKind::Text);
    }
}
