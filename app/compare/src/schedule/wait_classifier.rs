//! Determines why a thread is off the CPU at a timestamp, by following its chain of wakeups.

use foldhash::{HashMap, HashSet};
use runlens_plugin_api::{FlowKind, State, TimeRange, TrackKind};
use runlens_timeline::{Span, TimelineSlice, Track};

/// Maximum time that an idle CPU takes to run a thread: 1 ms on an axis of nanoseconds.
const MAX_IDLE_CPU_WAIT: i64 = 1_000_000;
/// Maximum number of wakeup or spawn flows that are followed from one sample.
const MAX_CHAIN_DEPTH: usize = 4;
/// Maximum number of a thread's spans that are examined to detect timer sleeps.
const MAX_TIMER_DETECTION_SPANS: usize = 1000;

/// A component of the wall time of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TimeCategory {
    /// The workers' mean time in [`State::Running`].
    Running,
    /// The workers' mean time in [`State::Kernel`].
    Syscalls,
    /// The workers' mean time in [`State::Interrupt`].
    Interrupts,
    /// The CPU time of the critical thread above the workers' mean.
    Imbalance,
    Stolen,
    /// Runnable while another worker occupies the CPU.
    Oversubscription,
    /// Runnable while a thread that is not a worker occupies the CPU.
    CpuInterference,
    /// Runnable while the CPU is idle.
    WakeupLatency,
    Sleep,
    Disk,
    /// Waiting for another worker.
    WorkerWait,
    /// Waiting for a thread that is not a worker.
    Serial,
    /// Blocked, with no recorded wakeup.
    Blocked,
    /// In a gap of the thread's track, or waiting for a CPU during a gap of that CPU's track.
    Unknown,
    /// Before the thread starts or after it exits.
    Absent,
}

#[derive(Clone, Copy)]
pub struct TrackSpan {
    pub track: usize,
    pub span: Span,
}

/// The reason why a thread is off the CPU.
pub struct Wait {
    pub category: TimeCategory,
    /// The span at the end of the wakeup chain.
    pub evidence: Option<TrackSpan>,
    /// For [`TimeCategory::CpuInterference`], the label of the thread that occupies the CPU.
    pub interfering_label: Option<u32>,
}

impl From<TimeCategory> for Wait {
    fn from(category: TimeCategory) -> Self {
        Self { category, evidence: None, interfering_label: None }
    }
}

/// The event that ends a blocked span.
enum Waker {
    /// A wakeup by the thread with this track index.
    Thread(usize),
    Other(TimeCategory),
}

pub struct WaitClassifier<'a> {
    slice: TimelineSlice<'a>,
    workers: HashSet<usize>,
    pub worker_names: HashSet<&'a str>,
    pub cpus: Vec<&'a Track>,
    /// Caches the result of [`Self::estimate_timer_duration`] by track index.
    timer_durations: HashMap<usize, Option<i64>>,
}

/// Returns the span of the first lane of `track` that contains `time`.
pub fn find_span_at(track: &Track, time: i64) -> Option<Span> {
    let lane = track.lanes.first()?;
    Some(lane.span(lane.find_nearest_span(time, 0)?))
}

impl<'a> WaitClassifier<'a> {
    pub fn new(slice: TimelineSlice<'a>, workers: &[usize]) -> Self {
        let tracks = &slice.timeline.tracks;
        Self {
            slice,
            workers: workers.iter().copied().collect(),
            worker_names: workers.iter().map(|&id| &*tracks[id].name).collect(),
            cpus: slice
                .timeline
                .iter_tracks_of_kind(TrackKind::Cpu)
                .map(|id| &tracks[id])
                .collect(),
            timer_durations: HashMap::default(),
        }
    }

    /// Returns the reason why `thread` is off the CPU at `time`.
    pub fn classify_wait(&mut self, thread: usize, time: i64) -> Wait {
        self.follow_chain(thread, time, 0)
    }

    fn follow_chain(&mut self, thread: usize, time: i64, depth: usize) -> Wait {
        let track = &self.slice.timeline.tracks[thread];
        let Some(span) = find_span_at(track, time) else {
            let Some(lane) = track.lanes.first() else { return TimeCategory::Absent.into() };
            let start = lane.span(0).start;
            if start <= time && time < lane.span(lane.span_count() - 1).end {
                return TimeCategory::Unknown.into();
            }
            // The time outside the lifetime of a thread is attributed to its parent.
            return match self.find_flow_source(thread, start, FlowKind::Spawn) {
                Some(parent) if depth < MAX_CHAIN_DEPTH => {
                    self.follow_chain(parent, time, depth + 1)
                }
                _ => TimeCategory::Absent.into(),
            };
        };
        let is_worker = self.workers.contains(&thread);
        let wait = match span.state {
            State::Stolen | State::Hypervisor => TimeCategory::Stolen.into(),
            State::Runnable => self.classify_runnable_span(track, span, time),
            State::Blocked => match self.find_waker(thread, span) {
                Waker::Thread(waker) if is_worker && self.workers.contains(&waker) => {
                    TimeCategory::WorkerWait.into()
                }
                Waker::Thread(waker) if depth < MAX_CHAIN_DEPTH => {
                    return self.follow_chain(waker, time, depth + 1);
                }
                Waker::Thread(_) => TimeCategory::Blocked.into(),
                Waker::Other(category) => category.into(),
            },
            _ if is_worker => TimeCategory::WorkerWait.into(),
            _ => TimeCategory::Serial.into(),
        };
        Wait { evidence: Some(TrackSpan { track: thread, span }), ..wait }
    }

    /// Returns the source track of the flow of `kind` that arrives on `thread` at `time`.
    fn find_flow_source(&self, thread: usize, time: i64, kind: FlowKind) -> Option<usize> {
        let timeline = self.slice.timeline;
        let flow = timeline
            .flows
            .as_ref()?
            .iter_arriving_flows(TimeRange::new(time, time.saturating_add(1)))
            .find(|flow| flow.to.0.0 as usize == thread && flow.kind == kind)?;
        let source = flow.from.0.0 as usize;
        (source < timeline.tracks.len()).then_some(source)
    }

    fn is_thread(&self, track: usize) -> bool {
        self.slice.timeline.tracks[track].kind == TrackKind::Thread
    }

    fn find_waker(&mut self, thread: usize, span: Span) -> Waker {
        let label = self.slice.timeline.get_label(span.label);
        match self.find_flow_source(thread, span.end, FlowKind::Wakeup) {
            _ if label.ends_with("nanosleep") => Waker::Other(TimeCategory::Sleep),
            Some(waker) if self.workers.contains(&waker) && !self.is_timer_sleep(thread, span) => {
                Waker::Thread(waker)
            }
            _ if label.starts_with("uninterruptible") => Waker::Other(TimeCategory::Disk),
            Some(waker) if self.is_thread(waker) && !self.is_timer_sleep(thread, span) => {
                Waker::Thread(waker)
            }
            Some(_) => Waker::Other(TimeCategory::Sleep),
            None => Waker::Other(TimeCategory::Blocked),
        }
    }

    /// Returns `true` if the duration of `span` is within 20% of the timer duration of `thread`.
    ///
    /// If interrupts are not recorded, a timer wakeup appears to come from the interrupted thread,
    /// so only the duration identifies it.
    fn is_timer_sleep(&mut self, thread: usize, span: Span) -> bool {
        if !self.timer_durations.contains_key(&thread) {
            self.timer_durations.insert(thread, self.estimate_timer_duration(thread));
        }
        self.timer_durations[&thread].is_some_and(|timer_duration| {
            span.range().duration().abs_diff(timer_duration) <= timer_duration.unsigned_abs() / 5
        })
    }

    /// Returns the median duration of the blocked spans of `thread` that were woken from an idle
    /// CPU, or `None` if their count is at most 5% of the count woken by a thread.
    fn estimate_timer_duration(&self, thread: usize) -> Option<i64> {
        let lane = &self.slice.timeline.tracks[thread].lanes[0];
        let mut durations = Vec::new();
        let mut thread_wakeup_count = 0;
        for index in lane.find_overlapping_spans(self.slice.range).take(MAX_TIMER_DETECTION_SPANS) {
            let span = lane.span(index);
            if span.state != State::Blocked {
                continue;
            }
            match self.find_flow_source(thread, span.end, FlowKind::Wakeup) {
                Some(waker) if self.is_thread(waker) => thread_wakeup_count += 1,
                Some(_) => durations.push(span.range().duration()),
                None => {}
            }
        }
        if 20 * durations.len() <= thread_wakeup_count {
            return None;
        }
        durations.sort_unstable();
        Some(durations[durations.len() / 2])
    }

    /// Classifies by the occupant, at `time`, of the CPU on which `thread` runs after `runnable_span`.
    fn classify_runnable_span(&self, thread: &Track, runnable_span: Span, time: i64) -> Wait {
        let get_label = |span: Span| self.slice.timeline.get_label(span.label);
        let cpu = self.cpus.iter().find(|cpu| {
            find_span_at(cpu, runnable_span.end).is_some_and(|span| get_label(span) == thread.name)
        });
        let occupant = cpu.and_then(|cpu| find_span_at(cpu, time));
        // Some plugins write no idle spans, so a gap counts as idle time if the wait is short.
        if cpu.is_some()
            && occupant.is_none()
            && runnable_span.range().duration() > MAX_IDLE_CPU_WAIT
        {
            return TimeCategory::Unknown.into();
        }
        match occupant.filter(|span| span.state != State::Idle) {
            Some(span) if self.worker_names.contains(get_label(span)) => {
                TimeCategory::Oversubscription.into()
            }
            Some(span) if get_label(span) != thread.name => {
                Wait { interfering_label: Some(span.label), ..TimeCategory::CpuInterference.into() }
            }
            _ if cpu.is_none() && self.workers.len() > self.cpus.len() => {
                TimeCategory::Oversubscription.into()
            }
            _ => TimeCategory::WakeupLatency.into(),
        }
    }
}
