//! Turns a digest into a schedule: simulated, replayed as traced, or read from a core-sharded
//! trace.
//!
//! Cores take turns in lockstep, and a turn is one **tick**: an instruction, an idle or a wait.
//! Most ticks repeat the previous one, so each core computes how many it can skip, and enters the
//! [`event_queue`] at the first tick that needs a decision. All three sources report to a
//! [`recorder`]. A **residency** is one uninterrupted interval of a thread on a core.

mod as_traced;
mod core_sharded;
mod cursor;
mod dynamic;
mod event_queue;
pub mod recorder;
pub mod schedule_log;
pub mod stats;

use crate::digest::Input;
use crate::import::drmemtrace::cpu_schedule::CpuSchedule;
use crate::options::Options;
use recorder::Recorder;
use runlens_plugin_api::Result;
use schedule_log::{ScheduleLog, ThreadTotals};
use stats::{CoreStats, compute_percent};

/// The unit of simulated time. A core executes one instruction per tick.
pub const TIME_UNIT: &str = "ticks";

/// A software thread.
#[derive(Debug, Clone, PartialEq)]
pub struct Thread {
    pub workload: u32,
    pub tid: u64,
    /// Selects the thread's letter in the report, modulo 26.
    pub letter: u64,
    pub version: u64,
}

impl Thread {
    fn from_inputs(inputs: &[Input]) -> Vec<Self> {
        let thread = |(input, letter): (&Input, u64)| Self {
            workload: input.workload,
            tid: input.tid,
            letter,
            version: input.version,
        };
        inputs.iter().zip(0..).map(thread).collect()
    }

    pub fn format_name(&self) -> String {
        format!("W{}.T{}", self.workload, self.tid)
    }
}

/// Where the schedule comes from.
pub enum ScheduleSource {
    Simulated,
    AsTraced(CpuSchedule),
    CoreSharded,
}

/// The inputs and the configuration of one simulation.
pub struct Simulation<'a> {
    pub inputs: &'a [Input],
    pub options: &'a Options,
    pub source: ScheduleSource,
    pub threads: Vec<Thread>,
    /// The id that the report shows for each core.
    pub core_ids: Vec<u64>,
}

/// The totals of a finished simulation.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub cores: Vec<CoreStats>,
    pub threads: Vec<ThreadTotals>,
    /// The tick after the last instruction.
    pub end: u64,
}

impl Outcome {
    /// Returns the sum of `get_ticks` over all threads.
    pub fn sum_thread_ticks(&self, get_ticks: fn(&ThreadTotals) -> u64) -> u64 {
        self.threads.iter().map(get_ticks).fold(0, u64::saturating_add)
    }

    /// Returns the percentage of all cores' ticks before `end` that executed an instruction.
    pub fn compute_utilisation(&self) -> f64 {
        compute_percent(
            self.sum_thread_ticks(|thread| thread.running),
            self.end * self.cores.len() as u64,
        )
    }
}

/// Drains the log. It is called periodically, with the number of instructions executed so far.
pub type LogConsumer<'a> = dyn FnMut(&mut ScheduleLog, u64) -> Result<()> + 'a;

impl<'a> Simulation<'a> {
    pub fn new(inputs: &'a [Input], options: &'a Options, source: ScheduleSource) -> Self {
        let (threads, core_ids) = match &source {
            ScheduleSource::Simulated => {
                (Thread::from_inputs(inputs), (0..options.cores as u64).collect())
            }
            ScheduleSource::AsTraced(cpus) => {
                (Thread::from_inputs(inputs), cpus.keys().copied().collect())
            }
            ScheduleSource::CoreSharded => {
                (core_sharded::list_threads(inputs), (0..inputs.len() as u64).collect())
            }
        };
        Self { inputs, options, source, threads, core_ids }
    }

    pub fn run(&self, drain: &mut LogConsumer) -> Result<Outcome> {
        self.run_with_skip_limit(u64::MAX, drain)
    }

    /// Skips at most `max_skipped_ticks` between turns. With 0, every tick is decided separately,
    /// which is the reference behaviour for tests.
    fn run_with_skip_limit(
        &self,
        max_skipped_ticks: u64,
        drain: &mut LogConsumer,
    ) -> Result<Outcome> {
        let mut recorder = Recorder::new(self, drain);
        match &self.source {
            ScheduleSource::Simulated => {
                dynamic::run_schedule(self, &mut recorder, max_skipped_ticks)
            }
            ScheduleSource::AsTraced(cpus) => {
                as_traced::run_schedule(self, cpus, &mut recorder, max_skipped_ticks)
            }
            ScheduleSource::CoreSharded => core_sharded::run_schedule(self, &mut recorder),
        }?;
        recorder.finish()
    }
}

#[cfg(test)]
mod tests;
