//! The results of a replay: on the requested machine, and on other numbers of cores.

use super::machine::Machine;
use super::recorded::Process;
use super::script::ProcessScripts;
use super::timeline::{ThreadTotals, write_timeline};
use rayon::prelude::*;
use runlens_plugin_api::{Job, Result};

/// The scaling curve has each power of two below this core count.
const MAX_DOUBLED_CORE_COUNT: usize = 512;
/// Up to this number of threads, the scaling curve has every core count.
const MAX_EXHAUSTIVE_THREAD_COUNT: usize = 9;

pub struct ScalingPoint {
    pub core_count: usize,
    pub duration: i64,
}

pub struct Prediction<'a> {
    pub process: &'a Process,
    pub scripts: &'a ProcessScripts,
    pub machine: &'a Machine,
    pub duration: i64,
    pub thread_totals: Vec<ThreadTotals>,
    /// Sorted by core count. The last point has one core per thread.
    pub scaling: Vec<ScalingPoint>,
}

impl<'a> Prediction<'a> {
    /// Runs `scripts` on `machine`, and writes the timeline to `job`.
    pub fn simulate(
        job: &mut Job,
        process: &'a Process,
        scripts: &'a ProcessScripts,
        machine: &'a Machine,
    ) -> Result<Self> {
        let (duration, thread_totals) = write_timeline(job, process, scripts, machine)?;
        let scaling = measure_scaling(job, scripts, machine);
        Ok(Self { process, scripts, machine, duration, thread_totals, scaling })
    }

    pub fn get_recorded_duration(&self) -> i64 {
        self.scripts.range.duration()
    }

    pub fn get_critical_path_length(&self) -> i64 {
        self.scaling.last().map_or(self.duration, |point| point.duration)
    }

    pub fn sum_thread_times(&self, get_time: fn(&ThreadTotals) -> i64) -> i64 {
        self.thread_totals.iter().map(get_time).fold(0, i64::saturating_add)
    }
}

fn measure_scaling(job: &Job, scripts: &ProcessScripts, machine: &Machine) -> Vec<ScalingPoint> {
    let host = job.host();
    let measure_point = |core_count| {
        host.progress("Trying other numbers of cores", 0.5);
        let duration = Machine { core_count, ..machine.clone() }.predict_duration(&scripts.threads);
        ScalingPoint { core_count, duration }
    };
    let core_counts = list_core_counts(scripts.threads.len(), machine.core_count);
    core_counts.into_par_iter().map(measure_point).collect()
}

fn list_core_counts(thread_count: usize, requested_count: usize) -> Vec<usize> {
    let mut core_counts: Vec<_> = std::iter::successors(Some(1), |count| Some(count * 2))
        .take_while(|&count| count < thread_count.min(MAX_DOUBLED_CORE_COUNT))
        .collect();
    core_counts.extend([thread_count, requested_count.min(thread_count)]);
    if thread_count <= MAX_EXHAUSTIVE_THREAD_COUNT {
        core_counts.extend(1..thread_count);
    }
    core_counts.sort_unstable();
    core_counts.dedup();
    core_counts
}
