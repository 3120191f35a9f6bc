//! The wall time of a run by category, as seen by its critical thread: the worker with the most time
//! that is not spent waiting for other workers.
//!
//! CPU time is summed exactly. Off-CPU time is classified at a fixed number of sampled timestamps,
//! so the cost does not grow with the size of the trace.

use super::wait_classifier::{TimeCategory, TrackSpan, WaitClassifier, find_span_at};
use foldhash::HashMap;
use runlens_plugin_api::{State, TimeRange};
use runlens_timeline::TimelineSlice;

/// Number of timestamps at which the critical thread is sampled.
const SAMPLE_COUNT: usize = 4096;
/// Number of timestamps at which each CPU is sampled.
const CPU_SAMPLE_COUNT: usize = 64;
/// Minimum number of a CPU's samples that must show a worker for the CPU to count as used.
const MIN_WORKER_SAMPLES_PER_CPU: usize = 4;
const GOLDEN_RATIO_CONJUGATE: f64 = 0.618_033_988_75;

/// The categories that sum to the workers' mean CPU time, each with its state.
pub const ON_CPU_CATEGORIES: [(TimeCategory, State); 3] = [
    (TimeCategory::Running, State::Running),
    (TimeCategory::Syscalls, State::Kernel),
    (TimeCategory::Interrupts, State::Interrupt),
];

#[derive(Default)]
struct CategoryTotal {
    time: f64,
    longest_span: Option<TrackSpan>,
    /// Map from thread label to the number of samples in which that thread occupied the CPU.
    interference_counts: HashMap<u32, usize>,
}

pub struct TimeBreakdown<'a> {
    pub slice: TimelineSlice<'a>,
    pub worker_count: usize,
    /// The track index of the critical thread.
    pub critical_thread: usize,
    /// The workers' mean time blocked on other workers.
    pub mean_blocked_on_workers: f64,
    /// The number of CPUs on which workers ran.
    pub cpu_count: usize,
    totals: HashMap<TimeCategory, CategoryTotal>,
}

impl<'a> TimeBreakdown<'a> {
    /// Returns `None` if `workers` is empty.
    pub fn new(slice: TimelineSlice<'a>, workers: &[usize]) -> Option<Self> {
        let mut classifier = WaitClassifier::new(slice, workers);
        let state_times: Vec<_> = workers
            .iter()
            .map(|&id| slice.timeline.tracks[id].sum_state_times(slice.range))
            .collect();
        let sample_count = (2 * SAMPLE_COUNT / workers.len().max(1)).clamp(1, SAMPLE_COUNT / 4);
        let blocked_on_workers: Vec<_> = workers
            .iter()
            .map(|&id| estimate_time_blocked_on_workers(slice, &mut classifier, id, sample_count))
            .collect();
        let get_independent_time =
            |index: usize| state_times[index].get_total_time() as f64 - blocked_on_workers[index];
        let critical_index = (0..workers.len())
            .max_by(|&a, &b| get_independent_time(a).total_cmp(&get_independent_time(b)))?;
        let critical_thread = workers[critical_index];
        let cpu_time = state_times[critical_index].get_busy_time() as f64;

        let off_cpu_time = slice.range.duration() as f64 - cpu_time;
        let mut totals =
            classify_off_cpu_time(slice, &mut classifier, critical_thread, off_cpu_time);
        let mut mean_cpu_time = 0.0;
        for (category, state) in ON_CPU_CATEGORIES {
            let sum: f64 = state_times.iter().map(|times| times.get_time(state) as f64).sum();
            let mean = sum / workers.len() as f64;
            totals.entry(category).or_default().time = mean;
            mean_cpu_time += mean;
        }
        totals.entry(TimeCategory::Imbalance).or_default().time = cpu_time - mean_cpu_time;
        Some(Self {
            slice,
            worker_count: workers.len(),
            critical_thread,
            mean_blocked_on_workers: blocked_on_workers.iter().sum::<f64>() / workers.len() as f64,
            cpu_count: count_used_cpus(slice, &classifier),
            totals,
        })
    }

    pub fn get_time(&self, category: TimeCategory) -> f64 {
        self.totals.get(&category).map_or(0.0, |total| total.time)
    }

    pub fn get_mean_cpu_time(&self) -> f64 {
        ON_CPU_CATEGORIES.into_iter().map(|(category, _)| self.get_time(category)).sum()
    }

    /// Returns the longest of the sampled spans of `category`.
    pub fn get_longest_span(&self, category: TimeCategory) -> Option<TrackSpan> {
        self.totals.get(&category)?.longest_span
    }

    /// Returns the name of the thread that occurs most often in [`TimeCategory::CpuInterference`].
    pub fn find_interfering_thread(&self) -> Option<&'a str> {
        let counts = &self.totals.get(&TimeCategory::CpuInterference)?.interference_counts;
        let (&label, _) = counts.iter().max_by_key(|&(&label, &count)| (count, label))?;
        Some(self.slice.timeline.get_label(label))
    }
}

/// Returns `sample_count` timestamps, one per equal interval of `range`. Golden-ratio offsets avoid
/// aliasing with periodic workloads.
fn sample_timestamps(range: TimeRange, sample_count: usize) -> impl Iterator<Item = i64> {
    (0..sample_count).map(move |index| {
        let offset = (index as f64 * GOLDEN_RATIO_CONJUGATE).fract();
        let fraction = (index as f64 + offset) / sample_count as f64;
        range.start + (fraction * range.duration() as f64) as i64
    })
}

fn estimate_time_blocked_on_workers(
    slice: TimelineSlice,
    classifier: &mut WaitClassifier,
    thread: usize,
    sample_count: usize,
) -> f64 {
    let track = &slice.timeline.tracks[thread];
    let blocked_count = sample_timestamps(slice.range, sample_count)
        .filter(|&time| find_span_at(track, time).is_some_and(|span| span.state == State::Blocked))
        .filter(|&time| classifier.classify_wait(thread, time).category == TimeCategory::WorkerWait)
        .count();
    blocked_count as f64 * slice.range.duration() as f64 / sample_count as f64
}

/// Distributes `off_cpu_time` evenly over the samples in which `thread` is off the CPU.
fn classify_off_cpu_time(
    slice: TimelineSlice,
    classifier: &mut WaitClassifier,
    thread: usize,
    off_cpu_time: f64,
) -> HashMap<TimeCategory, CategoryTotal> {
    let is_off_cpu = |&time: &i64| {
        find_span_at(&slice.timeline.tracks[thread], time).is_none_or(|span| {
            !matches!(span.state, State::Running | State::Kernel | State::Interrupt)
        })
    };
    let timestamps: Vec<_> =
        sample_timestamps(slice.range, SAMPLE_COUNT).filter(is_off_cpu).collect();
    let mut totals = HashMap::<_, CategoryTotal>::default();
    for &time in &timestamps {
        let wait = classifier.classify_wait(thread, time);
        let total = totals.entry(wait.category).or_default();
        total.time += off_cpu_time / timestamps.len() as f64;
        let candidates = total.longest_span.into_iter().chain(wait.evidence);
        total.longest_span = candidates.max_by_key(|candidate| candidate.span.range().duration());
        if let Some(label) = wait.interfering_label {
            *total.interference_counts.entry(label).or_default() += 1;
        }
    }
    totals
}

fn count_used_cpus(slice: TimelineSlice, classifier: &WaitClassifier) -> usize {
    let used_cpus = classifier.cpus.iter().filter(|cpu| {
        let worker_samples = sample_timestamps(slice.range, CPU_SAMPLE_COUNT)
            .filter_map(|time| find_span_at(cpu, time))
            .filter(|span| classifier.worker_names.contains(slice.timeline.get_label(span.label)));
        worker_samples.take(MIN_WORKER_SAMPLES_PER_CPU).count() == MIN_WORKER_SAMPLES_PER_CPU
    });
    used_cpus.count()
}
