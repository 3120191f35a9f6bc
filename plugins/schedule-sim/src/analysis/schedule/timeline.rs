//! Streams the schedule log into tracks, spans and the tables `switches` and `calls`.

use super::names::format_core_name;
use crate::simulator::Simulation;
use crate::simulator::schedule_log::{
    ScheduleLog, StateInterval, SwitchCause, Syscall, ThreadState,
};
use crate::simulator::stats::Switch;
use runlens_plugin_api::{
    Batch, ColumnSpec, Format, Job, Label, Result, Span, State, Track, TrackId, TrackKind,
};
use std::collections::HashMap;

#[derive(Clone, Copy)]
struct NamedTrack {
    id: TrackId,
    name: Label,
}

pub struct TimelineWriter {
    cores: Vec<NamedTrack>,
    threads: Vec<NamedTrack>,
    ready_label: Label,
    blocked_label: Label,
    /// Indexed by [`Syscall::switched`].
    outcome_labels: [Label; 2],
    cause_labels: HashMap<SwitchCause, Label>,
}

impl TimelineWriter {
    pub fn new(job: &mut Job, simulation: &Simulation) -> Result<Self> {
        let core_names = simulation.core_ids.iter().copied().map(format_core_name);
        let cores = create_track_group(job, "Cores", TrackKind::Cpu, core_names);
        let thread_names = simulation.threads.iter().map(|thread| thread.format_name());
        let threads = create_track_group(job, "Threads", TrackKind::Thread, thread_names);
        job.declare::<Span>()?;
        Ok(Self {
            cores,
            threads,
            ready_label: job.label("Waiting for a core"),
            blocked_label: job.label("Blocked"),
            outcome_labels: [job.label("Kept the core"), job.label("Switched")],
            cause_labels: HashMap::new(),
        })
    }

    /// Writes the entries of `log`, and removes them from it.
    pub fn drain_log(&mut self, job: &mut Job, log: &mut ScheduleLog) -> Result<()> {
        for interval in &log.intervals {
            self.write_spans(job, interval)?;
        }
        self.write_switches(job, &log.switches)?;
        self.write_syscalls(job, &log.syscalls)?;
        log.clear();
        Ok(())
    }

    fn write_spans(&mut self, job: &mut Job, interval: &StateInterval) -> Result<()> {
        let thread = self.threads[interval.thread];
        let start = interval.start as i64;
        let end = interval.end as i64;
        let reason = Some(self.intern_cause(job, interval.cause));
        let create_span = |track, label, state| Span { track, start, end, label, state, reason };
        match interval.state {
            ThreadState::Running { core } => {
                let core = self.cores[core];
                job.add(create_span(core.id, thread.name, State::Running))?;
                job.add(create_span(thread.id, core.name, State::Running))
            }
            ThreadState::Ready => {
                job.add(create_span(thread.id, self.ready_label, State::Runnable))
            }
            ThreadState::Blocked => {
                job.add(create_span(thread.id, self.blocked_label, State::Blocked))
            }
        }
    }

    fn write_switches(&mut self, job: &mut Job, entries: &[(Switch, SwitchCause)]) -> Result<()> {
        let reasons: Vec<_> =
            entries.iter().map(|&(_, cause)| self.intern_cause(job, cause)).collect();
        let switches = || entries.iter().map(|(switch, _)| switch);
        let batch = Batch::new()
            .with(create_time_column(), switches().map(|switch| switch.tick as i64))
            .with(
                ColumnSpec::new("core", "Core"),
                switches().map(|switch| self.cores[switch.core].name),
            )
            .with(
                ColumnSpec::new("thread", "Thread"),
                switches().map(|switch| Some(self.threads[switch.thread?].name)),
            )
            .with(ColumnSpec::new("reason", "Reason"), reasons)
            .with(
                ColumnSpec::new("instructions", "Instructions").bar(),
                switches().map(|switch| switch.instructions),
            )
            .with(
                ColumnSpec::new("voluntary", "Voluntary"),
                switches().map(|switch| switch.voluntary),
            )
            .with(create_syscall_column(), switches().map(|switch| switch.call))
            .with(create_latency_column(), switches().map(|switch| switch.latency));
        job.write("switches", batch)
    }

    fn write_syscalls(&self, job: &mut Job, syscalls: &[Syscall]) -> Result<()> {
        let batch = Batch::new()
            .with(create_time_column(), syscalls.iter().map(|call| call.tick as i64))
            .with(
                ColumnSpec::new("thread", "Thread"),
                syscalls.iter().map(|call| self.threads[call.thread].name),
            )
            .with(create_syscall_column(), syscalls.iter().map(|call| call.number))
            .with(create_latency_column().bar(), syscalls.iter().map(|call| call.latency_micros))
            .with(
                ColumnSpec::new("outcome", "Outcome"),
                syscalls.iter().map(|call| self.outcome_labels[usize::from(call.switched)]),
            );
        job.write("calls", batch)
    }

    fn intern_cause(&mut self, job: &mut Job, cause: SwitchCause) -> Label {
        *self.cause_labels.entry(cause).or_insert_with(|| match cause {
            SwitchCause::Start => job.label("Not run yet"),
            SwitchCause::Exit => job.label("Thread ended"),
            SwitchCause::Quantum => job.label("Time slice used up"),
            SwitchCause::Syscall(Some(number)) => job.label(&format!("System call {number}")),
            SwitchCause::Syscall(None) => job.label("System call"),
            SwitchCause::DirectSwitch => job.label("Direct switch"),
            SwitchCause::Involuntary => job.label("Preempted"),
            SwitchCause::Unfinished => job.label("Schedule ended first"),
        })
    }
}

fn create_track_group(
    job: &mut Job,
    title: &str,
    kind: TrackKind,
    names: impl Iterator<Item = String>,
) -> Vec<NamedTrack> {
    let parent = job.track(Track::new(None, TrackKind::Group, title));
    let mut tracks = Vec::new();
    for name in names {
        let id = job.track(Track::new(Some(parent), kind, &name));
        tracks.push(NamedTrack { id, name: job.label(&name) });
    }
    tracks
}

fn create_time_column() -> ColumnSpec {
    ColumnSpec::new("time", "Time").format(Format::Time)
}

fn create_syscall_column() -> ColumnSpec {
    ColumnSpec::new("call", "System call").format(Format::Id)
}

fn create_latency_column() -> ColumnSpec {
    ColumnSpec::new("latency_us", "Traced latency").unit("us")
}
