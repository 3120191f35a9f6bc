//! The rows of the shared tables. Times lie on the run's axis, and spans are half-open.

use crate::{
    Batch, Better, FlowKind, Label, Number, Severity, State, TimeRange, TrackId, TrackKind,
};
use std::path::Path;

/// A row that [`Job::add`](crate::Job::add) collects into batches.
///
/// Implement it to stream a table of your own.
pub trait Row: Sized + 'static {
    /// The name of the table.
    const TABLE: &'static str;

    /// Lays rows out as columns.
    fn batch(rows: &[Self]) -> Batch;
}

/// A CPU, thread, counter or group in the track tree.
#[derive(Debug, Clone)]
pub struct Track {
    /// The track above this one.
    pub parent: Option<TrackId>,
    /// What the track stands for.
    pub kind: TrackKind,
    /// The name on screen. CPU spans that carry it as their label are this thread's.
    pub name: String,
    /// Identifies the track across runs.
    pub key: String,
}

impl Track {
    /// A track whose key is its name.
    pub fn new(parent: Option<TrackId>, kind: TrackKind, name: &str) -> Self {
        Self { parent, kind, name: name.into(), key: name.into() }
    }

    pub(crate) fn batch(rows: &[(Self, TrackStyle)]) -> Batch {
        Batch::new()
            .with("parent", rows.iter().map(|(r, _)| r.parent.map(|id| id.0)))
            .with("kind", rows.iter().map(|(r, _)| r.kind.word()))
            .with("name", rows.iter().map(|(r, _)| r.name.as_str()))
            .with("key", rows.iter().map(|(r, _)| r.key.as_str()))
            .with("rank", rows.iter().map(|(_, style)| style.rank))
            .with("folded", rows.iter().map(|(_, style)| style.is_folded))
            .with("unit", rows.iter().map(|(_, style)| style.unit.as_str()))
    }
}

/// How a track is shown.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TrackStyle {
    /// Siblings are shown from the lowest rank to the highest.
    pub rank: i64,
    /// Whether the tracks under it are hidden at first.
    pub is_folded: bool,
    /// The unit of a counter, as in [`ColumnSpec::unit`](crate::ColumnSpec).
    pub unit: String,
}

impl TrackStyle {
    /// An open track at a place among its siblings.
    pub fn ranked(rank: i64) -> Self {
        Self { rank, ..Self::default() }
    }
}

/// An interval on a track. Spans may nest, and may be added in any order.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    /// Where it is drawn.
    pub track: TrackId,
    /// Its first instant.
    pub start: i64,
    /// The first instant after it.
    pub end: i64,
    /// The text on it.
    pub label: Label,
    /// What the thread or CPU was doing.
    pub state: State,
    /// Why a run on a CPU ended, or what a wait was for.
    pub reason: Option<Label>,
}

impl Span {
    /// A stretch of work with a name, such as a call.
    pub fn activity(track: TrackId, start: i64, end: i64, label: Label) -> Self {
        Self { track, start, end, label, state: State::Activity, reason: None }
    }
}

impl Row for Span {
    const TABLE: &'static str = "spans";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("track", rows.iter().map(|r| r.track.0))
            .with("start", rows.iter().map(|r| r.start))
            .with("end", rows.iter().map(|r| r.end))
            .with("label", rows.iter().map(|r| r.label))
            .with("state", rows.iter().map(|r| r.state as u8))
            .with("reason", rows.iter().map(|r| r.reason))
    }
}

/// An instant on a track. To give events fields, write `events` batches with further columns, or
/// with a [`FieldsColumn`](crate::FieldsColumn).
#[derive(Debug, Clone, Copy)]
pub struct Event {
    /// Where it happened.
    pub track: TrackId,
    /// When it happened.
    pub time: i64,
    /// What happened.
    pub name: Label,
}

impl Row for Event {
    const TABLE: &'static str = "events";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("track", rows.iter().map(|r| r.track.0))
            .with("time", rows.iter().map(|r| r.time))
            .with("name", rows.iter().map(|r| r.name))
    }
}

/// A cause that leads from one track and time to another.
#[derive(Debug, Clone, Copy)]
pub struct Flow {
    /// The track and time of the cause.
    pub from: (TrackId, i64),
    /// The track and time of the effect.
    pub to: (TrackId, i64),
    /// How one led to the other.
    pub kind: FlowKind,
}

impl Row for Flow {
    const TABLE: &'static str = "flows";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("from_track", rows.iter().map(|r| r.from.0.0))
            .with("from_time", rows.iter().map(|r| r.from.1))
            .with("to_track", rows.iter().map(|r| r.to.0.0))
            .with("to_time", rows.iter().map(|r| r.to.1))
            .with("kind", rows.iter().map(|r| r.kind as u8))
    }
}

/// The value of a counter track from a time on. NaN is a stretch with none. A counter whose children
/// are counters is their sum, and is drawn as their stack.
#[derive(Debug, Clone, Copy)]
pub struct Counter {
    /// The counter.
    pub track: TrackId,
    /// When it took this value.
    pub time: i64,
    /// The value.
    pub value: f64,
}

impl Row for Counter {
    const TABLE: &'static str = "counters";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("track", rows.iter().map(|r| r.track.0))
            .with("time", rows.iter().map(|r| r.time))
            .with("value", rows.iter().map(|r| r.value))
    }
}

/// The colour of the activities that have a label, in place of one that comes from its text.
#[derive(Debug, Clone, Copy)]
pub struct Legend {
    /// The label.
    pub label: Label,
    /// As `0xRRGGBB`.
    pub colour: u32,
    /// A panel of the tracks under this one lists it.
    pub track: Option<TrackId>,
}

impl Row for Legend {
    const TABLE: &'static str = "legend";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("label", rows.iter().map(|r| r.label))
            .with("colour", rows.iter().map(|r| r.colour))
            .with("track", rows.iter().map(|r| r.track.map(|id| id.0)))
    }
}

/// A node of a call tree.
#[derive(Debug, Clone, Copy)]
pub struct Frame {
    /// The row of its caller in `stacks`.
    pub parent: Option<u32>,
    /// The function.
    pub name: Label,
    /// The weight of the samples that end here.
    pub weight: i64,
}

impl Row for Frame {
    const TABLE: &'static str = "stacks";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("parent", rows.iter().map(|r| r.parent))
            .with("name", rows.iter().map(|r| r.name))
            .with("weight", rows.iter().map(|r| r.weight))
    }
}

/// A figure that can be compared between runs, which pair it by name and scope.
#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    /// What was measured.
    pub name: String,
    /// The thread, CPU or function it belongs to. Empty for the whole run.
    pub scope: String,
    /// Which repetition of the measurement this is.
    pub repeat: u32,
    /// The value. Missing is never zero.
    pub value: Option<Number>,
    /// As in [`ColumnSpec::unit`](crate::ColumnSpec). Empty for a count.
    pub unit: String,
    /// The standard error of the value, if known.
    pub error: Option<f64>,
    /// Which direction is good, if any.
    pub better: Option<Better>,
}

impl Metric {
    /// A figure for the whole run.
    pub fn new(name: &str, value: impl Into<Number>, unit: &str) -> Self {
        Self {
            name: name.into(),
            scope: String::new(),
            repeat: 0,
            value: Some(value.into()),
            unit: unit.into(),
            error: None,
            better: None,
        }
    }

    /// Narrows it to a thread, CPU or function.
    pub fn scope(self, scope: &str) -> Self {
        Self { scope: scope.into(), ..self }
    }

    /// Says which direction is good.
    pub fn better(self, better: Better) -> Self {
        Self { better: Some(better), ..self }
    }
}

impl Row for Metric {
    const TABLE: &'static str = "metrics";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("name", rows.iter().map(|r| r.name.as_str()))
            .with("scope", rows.iter().map(|r| r.scope.as_str()))
            .with("repeat", rows.iter().map(|r| r.repeat))
            .with("value", rows.iter().map(|r| r.value))
            .with("unit", rows.iter().map(|r| r.unit.as_str()))
            .with("error", rows.iter().map(|r| r.error))
            .with("better", rows.iter().map(|r| r.better.map(Better::word)))
    }
}

/// A fact about the run: its command, a version, a configuration value.
#[derive(Debug, Clone, PartialEq)]
pub struct Property {
    /// What the fact is about.
    pub name: String,
    /// The fact.
    pub value: String,
}

impl Property {
    /// A fact.
    pub fn new(name: &str, value: impl ToString) -> Self {
        Self { name: name.into(), value: value.to_string() }
    }
}

impl Row for Property {
    const TABLE: &'static str = "properties";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("name", rows.iter().map(|r| r.name.as_str()))
            .with("value", rows.iter().map(|r| r.value.as_str()))
    }
}

/// A sentence for the user, with what supports it.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// The sentence.
    pub text: String,
    /// How much it matters, from 0 to 1. Heavier findings come first.
    pub weight: f64,
    /// The part of the timeline that shows it.
    pub range: Option<TimeRange>,
    /// The id of the panel that shows it.
    pub panel: Option<String>,
}

impl Finding {
    /// A finding with no link to its evidence.
    pub fn new(text: impl Into<String>, weight: f64) -> Self {
        Self { text: text.into(), weight, range: None, panel: None }
    }
}

impl Row for Finding {
    const TABLE: &'static str = "findings";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("text", rows.iter().map(|r| r.text.as_str()))
            .with("weight", rows.iter().map(|r| r.weight))
            .with("start", rows.iter().map(|r| r.range.map(|range| range.start)))
            .with("end", rows.iter().map(|r| r.range.map(|range| range.end)))
            .with("panel", rows.iter().map(|r| r.panel.as_deref()))
    }
}

/// A problem that did not end the job.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The file it was found in.
    pub file: Option<String>,
    /// The first line it was found on.
    pub line: Option<u64>,
    /// What is wrong, and what to do.
    pub message: String,
    /// How often it occurred.
    pub count: u64,
}

impl Diagnostic {
    /// A problem that occurred once.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, file: None, line: None, message: message.into(), count: 1 }
    }

    /// Names the file.
    pub fn file(self, path: &Path) -> Self {
        Self { file: Some(path.display().to_string()), ..self }
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        f.write_str(&self.message)?;
        if self.count > 1 {
            write!(f, " ({} times)", self.count)?;
        }
        Ok(())
    }
}

impl Row for Diagnostic {
    const TABLE: &'static str = "diagnostics";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("severity", rows.iter().map(|r| r.severity.word()))
            .with("file", rows.iter().map(|r| r.file.as_deref()))
            .with("line", rows.iter().map(|r| r.line))
            .with("message", rows.iter().map(|r| r.message.as_str()))
            .with("count", rows.iter().map(|r| r.count))
    }
}
