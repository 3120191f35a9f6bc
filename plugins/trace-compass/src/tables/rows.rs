//! Row types of the tables whose size is proportional to the trace.

use super::columns::{bytes_column, duration_column, id_column, time_column};
use runlens_plugin_api::{Batch, ColumnSpec, Label, Row, State, TrackId};

/// A span with only the required columns, since writing spans dominates the import time.
pub struct SpanRow {
    pub track: TrackId,
    pub start: i64,
    pub end: i64,
    pub label: Label,
    pub state: State,
}

impl Row for SpanRow {
    const TABLE: &str = "spans";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("track", rows.iter().map(|row| row.track.0))
            .with("start", rows.iter().map(|row| row.start))
            .with("end", rows.iter().map(|row| row.end))
            .with("label", rows.iter().map(|row| row.label))
            .with("state", rows.iter().map(|row| row.state as u8))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum InferredState {
    /// The thread's events show it on a CPU, without a switch-in.
    Running,
    /// Its wakeup preceded its switch-out.
    Runnable,
    Unknown,
}

impl InferredState {
    pub const ALL: [Self; 3] = [Self::Running, Self::Runnable, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Unknown => "unknown",
        }
    }
}

/// A state change that no single event records. It applies after all events with the same `time`.
pub struct InferredStateRow {
    pub time: i64,
    /// Lower bound on the end of the state.
    pub end: i64,
    pub thread: Label,
    pub state: InferredState,
}

impl Row for InferredStateRow {
    const TABLE: &str = "inferred_states";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(time_column("time", "Time"), rows.iter().map(|row| row.time))
            .with(time_column("end", "End"), rows.iter().map(|row| row.end))
            .with(ColumnSpec::new("thread", "Thread"), rows.iter().map(|row| row.thread))
            .with(ColumnSpec::new("state", "State"), rows.iter().map(|row| row.state.name()))
    }
}

/// The interval from a thread's latest wakeup to its next switch-in.
pub struct WakeupRow {
    pub time: i64,
    pub latency: i64,
    pub thread: Label,
    pub tid: i64,
    pub cpu: u32,
    pub priority: Option<i64>,
}

impl Row for WakeupRow {
    const TABLE: &str = "wakeups";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(time_column("time", "Woken"), rows.iter().map(|row| row.time))
            .with(duration_column("latency_ns", "Latency"), rows.iter().map(|row| row.latency))
            .with(ColumnSpec::new("thread", "Thread"), rows.iter().map(|row| row.thread))
            .with(id_column("tid", "TID"), rows.iter().map(|row| row.tid))
            .with(id_column("cpu", "CPU"), rows.iter().map(|row| row.cpu))
            .with(id_column("prio", "Priority"), rows.iter().map(|row| row.priority))
    }
}

pub struct SyscallRow {
    pub time: i64,
    pub duration: i64,
    pub name: Label,
    pub thread: Label,
    pub tid: i64,
    pub result: Option<i64>,
}

impl Row for SyscallRow {
    const TABLE: &str = "syscalls";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(time_column("time", "Entered"), rows.iter().map(|row| row.time))
            .with(duration_column("duration_ns", "Duration"), rows.iter().map(|row| row.duration))
            .with(ColumnSpec::new("name", "Call"), rows.iter().map(|row| row.name))
            .with(ColumnSpec::new("thread", "Thread"), rows.iter().map(|row| row.thread))
            .with(id_column("tid", "TID"), rows.iter().map(|row| row.tid))
            .with(id_column("ret", "Result"), rows.iter().map(|row| row.result))
    }
}

/// The interval from a block request's issue to its completion.
pub struct BlockRequestRow {
    pub time: i64,
    pub latency: i64,
    pub disk: Label,
    pub kind: Label,
    pub sector: i64,
    pub bytes: i64,
}

impl Row for BlockRequestRow {
    const TABLE: &str = "requests";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(time_column("time", "Issued"), rows.iter().map(|row| row.time))
            .with(duration_column("latency_ns", "Latency"), rows.iter().map(|row| row.latency))
            .with(ColumnSpec::new("disk", "Disk"), rows.iter().map(|row| row.disk))
            .with(ColumnSpec::new("kind", "Kind"), rows.iter().map(|row| row.kind))
            .with(id_column("sector", "Sector"), rows.iter().map(|row| row.sector))
            .with(bytes_column("bytes", "Size"), rows.iter().map(|row| row.bytes))
    }
}

pub struct MessageRow {
    pub sender: Label,
    pub send_time: i64,
    pub receiver: Label,
    pub receive_time: i64,
}

impl Row for MessageRow {
    const TABLE: &str = "messages";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(ColumnSpec::new("from", "From"), rows.iter().map(|row| row.sender))
            .with(time_column("sent", "Sent"), rows.iter().map(|row| row.send_time))
            .with(ColumnSpec::new("to", "To"), rows.iter().map(|row| row.receiver))
            .with(time_column("received", "Received"), rows.iter().map(|row| row.receive_time))
            .with(
                duration_column("latency_ns", "Latency"),
                rows.iter().map(|row| row.receive_time - row.send_time),
            )
    }
}
