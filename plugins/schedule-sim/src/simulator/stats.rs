//! Per-core statistics for the `schedule_stats` report.

use std::collections::{BTreeMap, BTreeSet};

pub const SWITCH_BIN_INSTRUCTIONS: u64 = 50_000;
pub const LATENCY_BIN_MICROS: u64 = 5;

macro_rules! define_counts {
    ($($(#[$doc:meta])* $field:ident,)+) => {
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct Counts { $($(#[$doc])* pub $field: u64,)+ }

        impl std::ops::AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)+
            }
        }
    };
}

define_counts! {
    instructions,
    idles,
    waits,
    idles_before_last_instruction,
    switches,
    voluntary_switches,
    direct_switches,
    syscalls,
    maybe_blocking_syscalls,
    direct_switch_requests,
    /// Switch-ins of a thread that last ran on another core.
    observed_migrations,
    // The scheduler maintains the remaining counters itself.
    input_to_input,
    input_to_idle,
    idle_to_input,
    nops,
    preemptions,
    migrations,
    steals,
    rebalances,
    limit_hits,
}

impl Counts {
    pub fn sum_ticks(&self) -> u64 {
        self.instructions + self.idles + self.waits
    }

    pub fn compute_busy_percent(&self) -> f64 {
        compute_percent(self.instructions, self.instructions + self.idles)
    }
}

/// Returns `part` as a percentage of `total`, or 0 if `total` is 0.
pub fn compute_percent(part: u64, total: u64) -> f64 {
    if total == 0 { 0.0 } else { 100.0 * (part as f64 / total as f64) }
}

/// A context switch, as the report counts them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Switch {
    pub tick: u64,
    pub core: usize,
    /// The outgoing thread. `None` for a switch from idle, which only the 2025 preset counts.
    pub thread: Option<usize>,
    /// The number, within its thread, of the first instruction of the residency that ended.
    pub start: u64,
    pub instructions: u64,
    pub call: Option<u64>,
    pub latency: Option<i64>,
    pub voluntary: bool,
    pub direct: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CoreStats {
    pub counts: Counts,
    pub threads: BTreeSet<usize>,
    /// Map from `(outgoing thread, bin start)` to the number of switches.
    pub switch_bins: BTreeMap<(Option<usize>, u64), u64>,
    /// Map from `(switched, system call number, bin start)` to the number of calls.
    pub latency_bins: BTreeMap<(bool, u64, u64), u64>,
    /// The core's schedule line in the report.
    pub letters: String,
    /// The switches that the report lists. The `verbose` option limits their number.
    pub first_switches: Vec<Switch>,
}

impl CoreStats {
    /// Returns the sum of `cores`, without `letters` and `first_switches`.
    pub fn sum<'a>(cores: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for core in cores {
            total.counts += core.counts;
            total.threads.extend(&core.threads);
            for (&bin, count) in &core.switch_bins {
                *total.switch_bins.entry(bin).or_default() += count;
            }
            for (&bin, count) in &core.latency_bins {
                *total.latency_bins.entry(bin).or_default() += count;
            }
        }
        total
    }

    /// Returns the number of cores that each thread ran on.
    pub fn count_cores_per_thread(cores: &[Self], thread_count: usize) -> Vec<u64> {
        let mut counts = vec![0; thread_count];
        for &thread in cores.iter().flat_map(|core| &core.threads) {
            counts[thread] += 1;
        }
        counts
    }
}
