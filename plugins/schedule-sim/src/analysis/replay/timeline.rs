//! Runs the scripts, and streams the predicted schedule to the timeline.

use super::machine::{Machine, Observer, Phase};
use super::recorded::Process;
use super::script::ProcessScripts;
use foldhash::HashMap;
use runlens_plugin_api::{
    Diagnostic, Flow, FlowKind, Job, Label, Result, Severity, Span, State, Track, TrackId,
    TrackKind,
};
use runlens_plugin_common::pipeline::Rows;

/// The time that a thread spends in each state.
#[derive(Clone, Copy, Default)]
pub struct ThreadTotals {
    pub running: i64,
    pub runnable: i64,
    pub blocked: i64,
}

#[derive(Clone, Copy)]
struct NamedTrack {
    id: TrackId,
    name: Label,
}

struct TimelineWriter<'s> {
    /// The timestamp in the recording that corresponds to simulated time 0.
    origin: i64,
    spans: Rows<'s, Span>,
    flows: Rows<'s, Flow>,
    cores: Vec<NamedTrack>,
    threads: Vec<NamedTrack>,
    runnable_label: Label,
    /// Map from a label of the recording to the same label in the output.
    wait_labels: HashMap<u32, Label>,
    thread_totals: Vec<ThreadTotals>,
}

impl Observer for TimelineWriter<'_> {
    fn on_span(&mut self, thread: usize, start: i64, end: i64, phase: Phase) {
        let track = self.threads[thread];
        let totals = &mut self.thread_totals[thread];
        let start = start.saturating_add(self.origin);
        let end = end.saturating_add(self.origin);
        let create_span =
            |track, label, state| Span { track, start, end, label, state, reason: None };
        match phase {
            Phase::Running(core) => {
                let core = self.cores[core];
                totals.running += end - start;
                self.spans.push(create_span(core.id, track.name, State::Running));
                self.spans.push(create_span(track.id, core.name, State::Running));
            }
            Phase::Blocked(label) => {
                totals.blocked += end - start;
                self.spans.push(create_span(track.id, self.wait_labels[&label], State::Blocked));
            }
            Phase::Queued | Phase::Absent => {
                totals.runnable += end - start;
                self.spans.push(create_span(track.id, self.runnable_label, State::Runnable));
            }
        }
    }

    fn on_wakeup(&mut self, waker: usize, woken: usize, time: i64, is_spawn: bool) {
        let time = time.saturating_add(self.origin);
        self.flows.push(Flow {
            from: (self.threads[waker].id, time),
            to: (self.threads[woken].id, time),
            kind: if is_spawn { FlowKind::Spawn } else { FlowKind::Wakeup },
        });
    }
}

/// Returns the predicted duration, and the totals of each thread.
pub fn write_timeline(
    job: &mut Job,
    process: &Process,
    scripts: &ProcessScripts,
    machine: &Machine,
) -> Result<(i64, Vec<ThreadTotals>)> {
    let (cores, threads) = create_tracks(job, process, machine.core_count);
    let wait_labels = intern_wait_labels(job, process, scripts);
    std::thread::scope(|scope| {
        let mut writer = TimelineWriter {
            origin: scripts.range.start,
            spans: Rows::new(scope, job),
            flows: Rows::new(scope, job),
            cores,
            threads,
            runnable_label: job.label("runnable"),
            wait_labels,
            thread_totals: vec![ThreadTotals::default(); process.threads.len()],
        };
        let outcome = machine.run_scripts(&scripts.threads, &mut writer);
        if outcome.deadlock_count > 0 {
            let message = "the recorded waits form a cycle, which the replay broke by dropping a \
                           wait. The trace's events are out of order or incomplete.";
            let warning = Diagnostic::new(Severity::Warning, message);
            job.add(Diagnostic { count: outcome.deadlock_count, ..warning })?;
        }
        writer.spans.finish().and(writer.flows.finish())?;
        Ok((outcome.end, writer.thread_totals))
    })
}

/// Returns the tracks of the cores and of the threads.
fn create_tracks(
    job: &mut Job,
    process: &Process,
    core_count: usize,
) -> (Vec<NamedTrack>, Vec<NamedTrack>) {
    let cpu_group = job.track(Track::new(None, TrackKind::Group, "CPUs"));
    let thread_group = job.track(Track::new(None, TrackKind::Group, "Threads"));
    let mut create_track = |parent, kind, name: &str, key: &str| {
        let id = job.track(Track { key: key.into(), ..Track::new(Some(parent), kind, name) });
        NamedTrack { id, name: job.label(name) }
    };
    let mut cores = Vec::new();
    for core in 0..core_count.min(process.threads.len()) {
        let name = format!("CPU {core}");
        cores.push(create_track(cpu_group, TrackKind::Cpu, &name, &format!("CPUs/{name}")));
    }
    let mut threads = Vec::new();
    for thread in &process.threads {
        threads.push(create_track(thread_group, TrackKind::Thread, &thread.name, &thread.key));
    }
    (cores, threads)
}

fn intern_wait_labels(
    job: &mut Job,
    process: &Process,
    scripts: &ProcessScripts,
) -> HashMap<u32, Label> {
    let mut labels = HashMap::default();
    let waits = scripts.threads.iter().flat_map(|script| &script.waits);
    for label in waits.filter_map(|wait| wait.label) {
        labels.entry(label).or_insert_with(|| {
            job.label(process.labels.get(label as usize).map_or("blocked", String::as_str))
        });
    }
    labels
}
