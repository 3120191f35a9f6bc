//! The samples of one event, and their conversion to a profile.

use super::call_tree::CallTree;
use super::rate::RateEstimator;
use super::recording::{Recording, extend_span};
use super::sample::Sample;
use super::timeline::{TimedSample, Timeline};
use crate::event_name::EventName;
use crate::model::{
    CoreClock, Function, FunctionThreadAmount, IndexMap, Profile, ProfileMetadata, SECONDS,
    SampledModes, Thread,
};
use foldhash::HashMap;

/// A lower apparent clock rate means that no thread ran for a full sampling period at a time.
const MIN_PLAUSIBLE_HERTZ: f64 = 1.2e9;
/// Maximum ratio of the clock rates of two types of core.
const MAX_CORE_RATE_RATIO: f64 = 4.0;
/// An id with more CPU time than this multiple of the run identifies a process, not a thread.
const MAX_THREAD_UTILIZATION: f64 = 1.05;

#[derive(Default)]
struct Pmu {
    /// The event's name in the file.
    event_name: String,
    rate: RateEstimator,
    sample_count: u64,
    total_weight: f64,
    max_weight: f64,
}

#[derive(Default)]
struct ThreadState {
    span: Option<[u64; 2]>,
    last_pmu_index: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SumKey {
    function: u32,
    thread: u32,
    pmu_index: u32,
}

#[derive(Default, Clone, Copy)]
struct Sum {
    weight: f64,
    sample_count: u64,
}

/// How the number of samples follows from the file.
#[derive(Default, Clone, Copy, PartialEq)]
pub enum SampleCounting {
    /// Each [`Sample::count`] is exact.
    #[default]
    Listed,
    /// The weights are sums of periods of about this size.
    FromPeriod(f64),
    Unknown,
}

struct Calibration {
    /// The nanoseconds per unit of weight of each PMU. `None` if amounts stay event counts.
    scales: Option<Vec<f64>>,
    /// The duration of the recording, in nanoseconds.
    duration: Option<f64>,
    has_threads: bool,
}

#[derive(Default)]
pub struct EventSamples {
    pub is_clock: bool,
    pub is_cycles: bool,
    pub sampled_modes: SampledModes,
    pub sample_counting: SampleCounting,
    pub sample_count: u64,
    pub idle_sample_count: u64,
    /// The weight of all samples, where the file lists only some.
    pub declared_weight: Option<f64>,
    idle_weight: f64,
    has_missing_periods: bool,
    pmus: Vec<Pmu>,
    threads: IndexMap<Option<i64>, ThreadState>,
    sums: HashMap<SumKey, Sum>,
    call_tree: CallTree,
    timeline: Timeline,
}

impl EventSamples {
    pub(super) fn new(name: &EventName) -> Self {
        Self {
            is_clock: name.is_clock(),
            is_cycles: name.is_cycles(),
            sampled_modes: name.get_sampled_modes(),
            ..Self::default()
        }
    }

    /// Returns the index of the new PMU.
    pub(super) fn add_pmu(&mut self, event_name: &str) -> u32 {
        self.pmus.push(Pmu { event_name: event_name.into(), ..Pmu::default() });
        self.pmus.len() as u32 - 1
    }

    pub(super) fn list_sampled_names(&self) -> Vec<&str> {
        self.pmus.iter().filter(|pmu| pmu.sample_count > 0).map(|pmu| &*pmu.event_name).collect()
    }

    pub(super) fn add_idle_sample(&mut self, sample: Sample) {
        self.idle_sample_count = self.idle_sample_count.saturating_add(sample.count);
        self.idle_weight += sample.weight.unwrap_or(sample.count as f64);
    }

    #[inline]
    pub(super) fn add_sample(
        &mut self,
        pmu_index: u32,
        sample: Sample,
        function: u32,
        stack: &[u32],
    ) {
        let weight = sample.weight.unwrap_or(sample.count as f64);
        self.has_missing_periods |= sample.weight.is_none();
        self.sample_count = self.sample_count.saturating_add(sample.count);
        let pmu = &mut self.pmus[pmu_index as usize];
        pmu.sample_count = pmu.sample_count.saturating_add(sample.count);
        pmu.total_weight += weight;
        pmu.max_weight = pmu.max_weight.max(weight);

        let entry = self.threads.entry(sample.thread);
        let key = SumKey { function, thread: entry.index() as u32, pmu_index };
        let thread = entry.or_default();
        if let Some(time) = sample.time
            && (self.is_clock || self.is_cycles)
        {
            if let Some([_, last_time]) = thread.span
                && (self.is_cycles || self.has_missing_periods)
                && sample.thread.is_some_and(|id| id > 0)
                && thread.last_pmu_index == pmu_index
            {
                pmu.rate.add_interval(time.saturating_sub(last_time) as f64, weight);
            }
            extend_span(&mut thread.span, time);
            thread.last_pmu_index = pmu_index;
            if self.timeline.push(TimedSample { time, weight, function, pmu_index }) {
                self.flush_timeline();
            }
        }
        let sum = self.sums.entry(key).or_default();
        sum.weight += weight;
        sum.sample_count = sum.sample_count.saturating_add(sample.count);
        self.call_tree.add_stack(stack, pmu_index, weight);
    }

    /// Returns the weight of the samples so far, including the idle task's.
    pub fn get_listed_weight(&self) -> f64 {
        self.idle_weight + self.pmus.iter().map(|pmu| pmu.total_weight).sum::<f64>()
    }

    pub fn has_threads(&self) -> bool {
        !self.threads.contains_key(&None)
    }

    fn flush_timeline(&mut self) {
        let scales = self.estimate_scales();
        self.timeline.flush(scales.as_deref());
    }

    /// Returns `true` if a unit of weight is a nanosecond.
    fn is_time_exact(&self) -> bool {
        self.is_clock && !self.has_missing_periods
    }

    /// Returns the nanoseconds per unit of weight of each PMU.
    fn estimate_scales(&self) -> Option<Vec<f64>> {
        if self.is_time_exact() {
            return Some(vec![1.0; self.pmus.len()]);
        }
        // perf varies the period of cycles, so a sample without one has no known duration.
        if self.is_cycles && self.has_missing_periods {
            return None;
        }
        let estimates: Vec<_> =
            self.pmus.iter().map(|pmu| pmu.rate.estimate_nanoseconds_per_unit()).collect();
        let fastest = estimates.iter().flatten().copied().reduce(f64::min)?;
        let is_plausible = |scale: &f64| *scale <= MAX_CORE_RATE_RATIO * fastest;
        Some(estimates.iter().map(|scale| scale.filter(is_plausible).unwrap_or(fastest)).collect())
    }

    /// Returns the maximum CPU time of a thread, in nanoseconds. The ids 0 and -1 are not threads.
    fn compute_max_thread_time(&self, scales: &[f64]) -> f64 {
        let mut times = vec![0.0; self.threads.len()];
        for (key, sum) in &self.sums {
            times[key.thread as usize] += sum.weight * scales[key.pmu_index as usize];
        }
        let threads = self.threads.keys().zip(times).filter(|(id, _)| **id > Some(0));
        threads.map(|(_, time)| time).fold(0.0, f64::max)
    }

    /// Determines the scales and the duration so that no thread runs for longer than the run.
    fn calibrate(&self, recording: &Recording) -> Calibration {
        let span = recording.span.map(|[first, last]| (last - first) as f64);
        let mut calibration = Calibration {
            scales: self.estimate_scales(),
            duration: span.filter(|span| *span > 0.0),
            has_threads: self.has_threads(),
        };
        if let Some(scales) = &mut calibration.scales
            && let Some(duration) = &mut calibration.duration
        {
            // The first sample represents the period before it.
            let periods = self.pmus.iter().zip(&*scales).map(|(pmu, scale)| pmu.max_weight * scale);
            let max_duration = *duration + periods.fold(0.0, f64::max);
            let thread_time = self.compute_max_thread_time(scales);
            if !self.is_time_exact() && thread_time > max_duration {
                for scale in scales.iter_mut() {
                    *scale *= max_duration / thread_time;
                }
                *duration = max_duration;
            } else if thread_time > MAX_THREAD_UTILIZATION * max_duration {
                calibration.has_threads = false;
            } else {
                *duration = duration.max(thread_time);
            }
        }
        if self.has_cycle_periods() {
            calibration
                .scales
                .take_if(|scales| scales.iter().all(|scale| 1e9 / scale < MIN_PLAUSIBLE_HERTZ));
        }
        calibration
    }

    fn has_cycle_periods(&self) -> bool {
        self.is_cycles && !self.has_missing_periods
    }

    fn create_metadata(&self, recording: &Recording, calibration: &Calibration) -> ProfileMetadata {
        let unit = if calibration.scales.is_some() {
            SECONDS
        } else if self.has_cycle_periods() {
            "cycles"
        } else if matches!(self.sample_counting, SampleCounting::FromPeriod(_)) {
            "events"
        } else if self.has_missing_periods || self.sample_counting == SampleCounting::Unknown {
            "samples"
        } else {
            "events"
        };
        let sample_count = match self.sample_counting {
            SampleCounting::FromPeriod(period) => {
                (self.get_listed_weight() / period).round() as u64
            }
            _ => self.sample_count,
        };
        let mut core_clocks = Vec::new();
        for (index, pmu) in self.pmus.iter().enumerate() {
            if self.has_cycle_periods() && pmu.sample_count > 0 {
                core_clocks.push(CoreClock {
                    pmu: EventName::parse(&pmu.event_name).core_pmu.into(),
                    cycles: pmu.total_weight,
                    hertz: calibration.scales.as_ref().map(|scales| 1e9 / scales[index]),
                });
            }
        }
        let seconds = calibration.duration.map(|nanoseconds| nanoseconds / 1e9);
        let (wall_time, measuring_window) =
            if recording.is_measuring_window { (None, seconds) } else { (seconds, None) };
        let recorded_count = self.sample_count.saturating_add(self.idle_sample_count);
        ProfileMetadata {
            unit: unit.into(),
            wall_time,
            measuring_window,
            sample_count: Some(sample_count),
            core_clocks,
            is_time_estimated: calibration.scales.is_some() && !self.is_time_exact(),
            sampled_modes: self.sampled_modes,
            has_lost_samples: recording.has_significant_loss(recorded_count),
            is_partially_sampled: recording.is_partially_sampled,
            ..ProfileMetadata::default()
        }
    }

    /// Returns the threads, and the amount of each function on each. `sums` is sorted by key.
    fn sum_by_thread(
        &self,
        sums: &[(SumKey, Sum)],
        compute_amount: impl Fn(&[(SumKey, Sum)]) -> f64,
    ) -> (Vec<Thread>, Vec<FunctionThreadAmount>) {
        let mut threads = Vec::new();
        for (id, state) in &self.threads {
            threads.push(Thread {
                name: id.unwrap_or_default().to_string(),
                amount: 0.0,
                span: state.span.map(|times| times.map(|time| time as f64 / 1e9)),
            });
        }
        let mut thread_amounts = Vec::new();
        let get_key = |(key, _): &(SumKey, Sum)| (key.function, key.thread);
        for thread_sums in sums.chunk_by(|a, b| get_key(a) == get_key(b)) {
            let (function, thread) = get_key(&thread_sums[0]);
            let amount = compute_amount(thread_sums);
            threads[thread as usize].amount += amount;
            thread_amounts.push(FunctionThreadAmount { function, thread, amount });
        }
        (threads, thread_amounts)
    }

    /// `functions` has the name and module of each function index.
    pub(super) fn into_profile(
        mut self,
        mut functions: Vec<Function>,
        recording: &Recording,
    ) -> Profile {
        self.flush_timeline();
        let calibration = self.calibrate(recording);
        let mut metadata = self.create_metadata(recording, &calibration);
        let units_per_amount = if calibration.scales.is_some() { 1e9 } else { 1.0 };
        let scales = calibration.scales.unwrap_or_else(|| vec![1.0; self.pmus.len()]);

        let mut sums: Vec<_> = std::mem::take(&mut self.sums).into_iter().collect();
        sums.sort_unstable_by_key(|(key, _)| *key);
        let compute_amount = |sums: &[(SumKey, Sum)]| {
            let scaled = sums.iter().map(|(key, sum)| sum.weight * scales[key.pmu_index as usize]);
            scaled.sum::<f64>() / units_per_amount
        };
        let declared_amount = (self.declared_weight)
            .map(|weight| (weight - self.idle_weight) * scales[0] / units_per_amount)
            .filter(|amount| *amount > 0.0);
        let total_amount =
            declared_amount.unwrap_or_else(|| compute_amount(&sums)).max(f64::MIN_POSITIVE);

        let elapsed_times = &self.timeline.elapsed_by_function;
        let busy_time = elapsed_times.iter().sum::<f64>();
        let elapsed_scale = match metadata.wall_time {
            Some(wall_time) if busy_time > 0.0 => Some((wall_time / busy_time).min(1e-9)),
            _ => None,
        };
        for function_sums in sums.chunk_by(|a, b| a.0.function == b.0.function) {
            let index = function_sums[0].0.function as usize;
            let function = &mut functions[index];
            let amount = compute_amount(function_sums);
            let weight: f64 = function_sums.iter().map(|(_, sum)| sum.weight).sum();
            function.amount = Some(amount);
            function.coverage = Some(100.0 * (amount / total_amount).min(1.0));
            function.cycles = self.has_cycle_periods().then_some(weight);
            function.elapsed_time =
                elapsed_scale.map(|scale| scale * elapsed_times.get(index).copied().unwrap_or(0.0));
            function.sample_count = match self.sample_counting {
                SampleCounting::Listed => {
                    Some(function_sums.iter().map(|(_, sum)| sum.sample_count as f64).sum())
                }
                SampleCounting::FromPeriod(period) => Some((weight / period).round().max(1.0)),
                SampleCounting::Unknown => None,
            };
        }

        let mut thread_amounts = Vec::new();
        if calibration.has_threads {
            (metadata.threads, thread_amounts) = self.sum_by_thread(&sums, compute_amount);
        }
        let stacks = self.call_tree.into_nodes(&scales);
        let mut profile = Profile { metadata, functions, thread_amounts, stacks };
        profile.compute_maqao_columns();
        profile
    }
}
