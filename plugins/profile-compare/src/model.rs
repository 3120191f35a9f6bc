//! The profile that every reader returns.

use serde::{Deserialize, Serialize};

pub type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

pub const UNKNOWN: &str = "[unknown]";
pub const SECONDS: &str = "s";

/// One event of one run.
#[derive(Debug, Default, PartialEq)]
pub struct Profile {
    pub metadata: ProfileMetadata,
    pub functions: Vec<Function>,
    pub thread_amounts: Vec<FunctionThreadAmount>,
    pub stacks: Vec<Node>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProfileMetadata {
    /// Empty if the file has no name for the run.
    pub label: String,
    pub event: String,
    /// All values that the parameter `event` accepts for this file.
    pub event_choices: Vec<String>,
    /// The unit of every amount: [`SECONDS`], or what was counted.
    pub unit: String,
    /// The elapsed time of the run, in seconds.
    pub wall_time: Option<f64>,
    /// The length in seconds of a recording that the workload does not delimit, such as `-p`.
    pub measuring_window: Option<f64>,
    pub threads: Vec<Thread>,
    /// `None` for a MAQAO profile.
    pub sample_count: Option<u64>,
    /// One entry for each PMU, if the event counts cycles.
    pub core_clocks: Vec<CoreClock>,
    /// Whether seconds were estimated from the intervals between samples.
    pub is_time_estimated: bool,
    pub sampled_modes: SampledModes,
    /// Whether a significant part of the samples was lost or throttled.
    pub has_lost_samples: bool,
    /// Whether sampling was restricted to a part of the run or to some CPUs.
    pub is_partially_sampled: bool,
}

/// The privilege levels in which an event samples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SampledModes {
    #[default]
    All,
    UserOnly,
    KernelOnly,
}

/// The cycles sampled on one type of core.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CoreClock {
    /// Such as `cpu_atom`. Empty on a CPU with one type of core.
    pub pmu: String,
    pub cycles: f64,
    /// The estimated clock rate, or `None` if the samples do not determine it.
    pub hertz: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub name: String,
    pub amount: f64,
    /// The times of its first and last sample, in seconds.
    pub span: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub module: String,
    pub source: String,
    pub coverage: Option<f64>,
    /// MAQAO's time with respect to the wall time: the coverage of the busiest thread's time.
    pub wall_share: Option<f64>,
    pub max_time: Option<f64>,
    pub thread_count: Option<f64>,
    pub deviation_coverage: Option<f64>,
    pub deviation_time: Option<f64>,
    pub gflops: Option<f64>,
    /// The CPU time or event count, summed over the threads.
    pub amount: Option<f64>,
    /// `None` if the weights in the file are not derived from a number of samples.
    pub sample_count: Option<f64>,
    pub cycles: Option<f64>,
    /// Its seconds of wall time, when each instant is divided among the running threads.
    pub elapsed_time: Option<f64>,
}

/// The amount of one function on one thread.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FunctionThreadAmount {
    pub function: u32,
    pub thread: u32,
    pub amount: f64,
}

/// A node of the call tree. Its index is greater than its parent's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Node {
    pub parent: Option<u32>,
    pub function: u32,
    /// The weight of the samples that end here: nanoseconds, or what was counted.
    pub weight: f64,
}

impl ProfileMetadata {
    pub fn is_timed(&self) -> bool {
        self.unit == SECONDS
    }

    pub fn is_maqao(&self) -> bool {
        self.sample_count.is_none()
    }

    /// Returns `true` if the amounts are CPU time from samples.
    pub fn has_cpu_time(&self) -> bool {
        self.is_timed() && !self.is_maqao()
    }

    /// Returns `true` if the event was sampled on a CPU with several types of core.
    pub fn is_hybrid(&self) -> bool {
        self.core_clocks.iter().any(|clock| !clock.pmu.is_empty())
    }

    /// Returns the amount of the busiest thread, if the file has threads.
    pub fn get_max_thread_amount(&self) -> Option<f64> {
        self.threads.iter().map(|thread| thread.amount).reduce(f64::max)
    }

    /// Returns the title of a column of amounts.
    pub fn get_amount_title(&self) -> &'static str {
        match (self.has_cpu_time(), self.is_time_estimated) {
            (true, true) => "Estimated CPU time",
            (true, false) => "CPU time",
            (false, _) => "All threads",
        }
    }

    /// Returns a sentence on how seconds were estimated, or on why cycles have none.
    pub fn describe_estimate(&self) -> Option<String> {
        let format_rate = |clock: &CoreClock| {
            let rate = format!("{:.2} GHz", clock.hertz? / 1e9);
            Some(if clock.pmu.is_empty() { rate } else { format!("{rate} on {}", clock.pmu) })
        };
        let rates: Vec<_> = self.core_clocks.iter().filter_map(format_rate).collect();
        if !rates.is_empty() {
            Some(format!("CPU times are estimates from cycles, at {}.", rates.join(" and ")))
        } else if self.is_time_estimated {
            Some("CPU times are estimates from the intervals between samples.".into())
        } else if !self.core_clocks.is_empty() {
            Some("The clock rate is unknown, so amounts are in cycles. For CPU time, record with -e cpu-clock.".into())
        } else {
            None
        }
    }
}

impl Profile {
    /// Returns the sum of all amounts, including those of rows that a report omits.
    pub fn get_total_amount(&self) -> f64 {
        let sum = |get_value: fn(&Function) -> Option<f64>| {
            self.functions.iter().filter_map(get_value).fold(0.0, |sum, value| sum + value)
        };
        let amount = sum(|function| function.amount);
        let listed_fraction = sum(|function| function.coverage) / 100.0;
        if listed_fraction > 0.0 && listed_fraction < 0.9999 {
            amount / listed_fraction
        } else {
            amount
        }
    }

    /// Multiplies every amount by `factor`, which yields seconds.
    pub fn convert_to_seconds(&mut self, factor: f64) {
        self.metadata.unit = SECONDS.into();
        self.metadata.is_time_estimated = true;
        for thread in &mut self.metadata.threads {
            thread.amount *= factor;
        }
        for entry in &mut self.thread_amounts {
            entry.amount *= factor;
        }
        for function in &mut self.functions {
            function.amount = function.amount.map(|amount| amount * factor);
            function.elapsed_time = function
                .elapsed_time
                .zip(function.amount)
                .map(|(elapsed_time, cpu_time)| elapsed_time.min(cpu_time));
        }
        self.compute_maqao_columns();
    }

    /// Computes MAQAO's per-thread and wall-share columns from the amounts and coverages.
    pub fn compute_maqao_columns(&mut self) {
        let total_amount = self.get_total_amount();
        let Self { metadata, functions, thread_amounts, .. } = self;
        if metadata.is_timed() {
            let max_thread_time = metadata.get_max_thread_amount().unwrap_or(total_amount);
            for function in functions.iter_mut() {
                function.wall_share =
                    function.coverage.map(|coverage| coverage / 100.0 * max_thread_time);
            }
        }
        for entries in thread_amounts.chunk_by(|a, b| a.function == b.function) {
            let function = &mut functions[entries[0].function as usize];
            let coverages = entries.iter().map(|entry| {
                let thread_amount = metadata.threads[entry.thread as usize].amount;
                100.0 * entry.amount / thread_amount.max(f64::MIN_POSITIVE)
            });
            function.thread_count = Some(entries.len() as f64);
            function.deviation_coverage = Some(compute_deviation(coverages));
            if metadata.is_timed() {
                let times = entries.iter().map(|entry| entry.amount);
                function.max_time = times.clone().reduce(f64::max);
                function.deviation_time = Some(compute_deviation(times));
            }
        }
    }
}

/// Returns the sample standard deviation, as in MAQAO's CSV files, and 0 for one value.
fn compute_deviation(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)).sqrt()
}
