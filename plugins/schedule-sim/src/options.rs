//! The simulation's parameters. They carry the names of DynamoRIO's options.

use runlens_plugin_api::{Param, ParamKind};
use serde::Deserialize;
use std::path::PathBuf;

const PRESET_2025: &str = "dynamorio-2025";
const PRESET_2026: &str = "dynamorio-2026";
pub const MAX_CORES: i64 = 4096;

/// Parameters that also apply to a recorded schedule.
pub const REPORT_PARAMS: [&str; 4] =
    ["preset", "sched_time_units_per_us", "schedule_stats_print_every", "verbose"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Preset {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "dynamorio-2026")]
    Dynamorio2026,
    #[serde(rename = "dynamorio-2025")]
    Dynamorio2025,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Options {
    pub preset: Preset,
    pub cores: usize,
    pub sched_quantum: u64,
    pub sched_time: bool,
    pub sched_time_units_per_us: f64,
    pub sched_blocking_switch_us: u64,
    pub sched_syscall_switch_us: u64,
    pub sched_block_scale: f64,
    pub sched_block_max_us: u64,
    pub sched_migration_threshold_us: u64,
    pub sched_rebalance_period_us: u64,
    pub sched_steal_attempt_period: u64,
    pub sched_exit_if_fraction_inputs_left: f64,
    pub sched_random_initial_layout: i64,
    pub sched_order_time: bool,
    pub sched_disable_direct_switches: bool,
    pub sched_infinite_timeouts: bool,
    pub sched_max_cores: usize,
    pub schedule_stats_print_every: u64,
    pub verbose: u8,
    pub cpu_schedule_file: Option<PathBuf>,
}

impl Options {
    pub fn micros_to_ticks(&self, micros: u64) -> u64 {
        (micros as f64 * self.sched_time_units_per_us) as u64
    }

    /// Returns the ticks for which a system call with a traced latency of `latency_micros` blocks
    /// its thread.
    pub fn compute_blocked_ticks(&self, latency_micros: u64) -> u64 {
        let scaled = (latency_micros as f64 * self.sched_block_scale) as u64;
        self.micros_to_ticks(scaled.min(self.sched_block_max_us))
    }

    /// Returns the number of idle calls between steal attempts, or `None` if stealing is disabled.
    pub fn get_steal_period(&self) -> Option<u64> {
        match (self.preset, self.sched_steal_attempt_period) {
            (Preset::Dynamorio2025, _) => Some(u64::MAX),
            (_, 0) => None,
            (_, period) => Some(period),
        }
    }
}

pub fn build_params() -> Vec<Param> {
    let sections = [
        ("Blocking", build_blocking_params()),
        ("Balancing", build_balancing_params()),
        ("Clock and queues", build_clock_params()),
        ("Recorded schedule and report", build_report_params()),
    ];
    let mut params = build_general_params();
    for (title, section_params) in sections {
        params.extend(section_params.into_iter().map(|param| param.section(title)));
    }
    params
}

fn build_general_params() -> Vec<Param> {
    let choices =
        [("none", "None"), (PRESET_2026, "DynamoRIO 2026"), (PRESET_2025, "DynamoRIO 2025")];
    vec![
        Param::new("cores", "Cores", integer_range(1, MAX_CORES), 4)
            .help("How many cores to simulate."),
        Param::new("sched_quantum", "Time slice", integer_range(1, 1 << 50), 20_000_000)
            .default_when("preset", PRESET_2025, 10_000_000)
            .help(
                "Instructions that a thread may run before it is preempted, or microseconds if the \
             slice is a time.",
            ),
        Param::new("preset", "Preset", ParamKind::choice(choices), "none").help(
            "The defaults and report of that DynamoRIO version. With none, the rules are those of \
             2026 and every thread runs to its end.",
        ),
    ]
}

fn build_blocking_params() -> Vec<Param> {
    vec![
        micros_param("sched_blocking_switch_us", "Blocking call from", 0, 600)
            .default_when("preset", PRESET_2025, 500)
            .help("A call that may block gives up the core if it took this long when traced."),
        micros_param("sched_syscall_switch_us", "Other call from", 0, 30_000_000)
            .help("Any other call gives up the core if it took this long when traced."),
        Param::new(
            "sched_block_scale",
            "Blocked time factor",
            ParamKind::Real { min: 1e-9, max: 1e6 },
            0.1,
        )
        .help("A thread stays blocked for the traced latency of its call times this."),
        micros_param("sched_block_max_us", "Longest block", 1, 2500)
            .help("No call keeps a thread blocked for longer."),
        bool_param("sched_disable_direct_switches", "Ignore direct switches", false)
            .help("Pass over requests to switch to, unschedule or wake a thread."),
        bool_param("sched_infinite_timeouts", "Sleep without limit", false)
            .help("A thread that unschedules itself with no timeout sleeps until it is woken."),
    ]
}

fn build_balancing_params() -> Vec<Param> {
    vec![
        Param::new(
            "sched_random_initial_layout",
            "Layout seed",
            integer_range(i32::MIN.into(), i32::MAX.into()),
            1,
        )
        .default_when("preset", PRESET_2025, -1)
        .help(
            "Seeds the first placement of threads on cores. Negative is round robin, and 0 takes \
             a seed from the clock.",
        ),
        micros_param("sched_migration_threshold_us", "Rest before moving", 0, 500)
            .help("A thread may change core once it has not run for this long."),
        micros_param("sched_rebalance_period_us", "Rebalance every", 1, 50_000)
            .help("The time between evening out the cores' queues."),
        Param::new("sched_steal_attempt_period", "Steal every", integer_range(0, 1 << 50), 10_000)
            .unit("ticks")
            .help("Idle ticks between a core's attempts to take work from another. 0 is never."),
        Param::new("sched_max_cores", "Cores per workload", integer_range(0, MAX_CORES), 0)
            .help("The most cores that one workload may occupy at once. 0 is no limit."),
    ]
}

fn build_clock_params() -> Vec<Param> {
    vec![
        bool_param("sched_time", "Slice is a time", false)
            .help("Count the time slice in simulated microseconds, not in instructions."),
        Param::new(
            "sched_time_units_per_us",
            "Ticks per µs",
            ParamKind::Real { min: 1e-6, max: 1e9 },
            1000.0,
        )
        .help("A core runs one instruction a tick, so this is its speed."),
        bool_param("sched_order_time", "Order by traced time", true).help(
            "Of the ready threads, run the one that is earliest in the trace. Off is first in, \
             first out.",
        ),
        Param::new(
            "sched_exit_if_fraction_inputs_left",
            "Stop early at",
            ParamKind::Real { min: 0.0, max: 1.0 },
            0.0,
        )
        .default_when("preset", PRESET_2026, 0.1)
        .default_when("preset", PRESET_2025, 0.1)
        .help(
            "End the simulation once only this fraction of the threads is unfinished. Their \
             remaining instructions are dropped.",
        ),
    ]
}

fn build_report_params() -> Vec<Param> {
    vec![
        Param::new("cpu_schedule_file", "Replay schedule", ParamKind::File, None::<String>)
            .help("Replay the schedule as it was traced, from the trace's cpu_schedule.bin.zip."),
        Param::new(
            "schedule_stats_print_every",
            "Ticks per letter",
            integer_range(1, 1 << 50),
            500_000,
        )
        .help("The scale of the report's schedule lines."),
        Param::new("verbose", "Report detail", integer_range(0, 2), 0)
            .help("The report lists 4 switch-outs per core at 0, 24 at 1 and all at 2."),
    ]
}

fn integer_range(min: i64, max: i64) -> ParamKind {
    ParamKind::Int { min, max }
}

fn micros_param(name: &str, label: &str, min: i64, default: u64) -> Param {
    Param::new(name, label, integer_range(min, 1_000_000_000), default).unit("µs")
}

fn bool_param(name: &str, label: &str, default: bool) -> Param {
    Param::new(name, label, ParamKind::Bool, default)
}

#[cfg(test)]
impl Default for Options {
    fn default() -> Self {
        let defaults = build_params().into_iter().map(|param| (param.name, param.default));
        runlens_plugin_api::Params(defaults.collect()).parse().unwrap()
    }
}
