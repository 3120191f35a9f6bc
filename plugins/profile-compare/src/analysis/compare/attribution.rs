//! Attributes the difference in duration to functions, parallelism and time without samples.
//!
//! Findings state CPU time. Only their shares of the difference need wall time, which each run's
//! timestamps give by function.

use super::pairing::PairedRow;
use super::run::ComparedRun;
use crate::analysis::categories::Category;
use crate::analysis::profile::findings::MIN_UNSAMPLED_PERIODS;
use crate::names;

/// Minimum change in parallelism or unsampled time, as a fraction of the longer wall time.
const MIN_WALL_FRACTION: f64 = 0.04;
/// Maximum ratio of the CPU times of two runs that are taken to do the same work.
const MAX_SAME_WORK_RATIO: f64 = 1.5;

/// A change in how many threads run the same work at once.
#[derive(Clone, Copy)]
pub struct ParallelismChange {
    /// The mean number of running threads in each run, during the work that both runs do.
    pub mean_thread_counts: [f64; 2],
    /// The resulting change in wall time, in seconds.
    pub cost: f64,
}

/// The candidate against a baseline with another number of workers.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub speed_up: f64,
    /// The fraction of a linear speed-up.
    pub efficiency: f64,
}

#[derive(Default)]
pub struct Attribution {
    /// The candidate's duration minus the baseline's. Costs are in its unit.
    pub difference: f64,
    /// Whether the duration is the wall time, not the sum of all amounts.
    pub is_wall_time: bool,
    /// For each row, its contribution to `difference`. `None` if the event does not measure time.
    pub row_costs: Option<Vec<f64>>,
    /// Set only if the change is significant.
    pub parallelism: Option<ParallelismChange>,
    /// The seconds without samples of each run. Set only if they differ significantly.
    pub unsampled_times: Option<[f64; 2]>,
    pub scaling: Option<Scaling>,
}

impl Attribution {
    pub fn new(runs: &[ComparedRun], candidate_index: usize, rows: &[PairedRow]) -> Self {
        let [baseline, candidate] = [&runs[0], &runs[candidate_index]];
        if baseline.get_metadata().unit != candidate.get_metadata().unit {
            return Self::default();
        }
        let wall_times = baseline.get_metadata().wall_time.zip(candidate.get_metadata().wall_time);
        let [baseline_total, candidate_total] =
            [baseline, candidate].map(|run| run.breakdown.total_amount);
        let (baseline_duration, candidate_duration) =
            wall_times.unwrap_or((baseline_total, candidate_total));
        let mut attribution = Self {
            difference: candidate_duration - baseline_duration,
            is_wall_time: wall_times.is_some(),
            ..Self::default()
        };
        let scale_changes = |factor: f64| {
            rows.iter().map(|row| factor * row.get_change(runs, candidate_index)).collect()
        };
        if [baseline, candidate].iter().all(|run| run.breakdown.get_busy_time().is_some()) {
            attribution.attribute_wall_time(runs, candidate_index, rows);
        } else if wall_times.is_none() || baseline.get_metadata().is_timed() {
            attribution.row_costs = Some(scale_changes(1.0));
        } else if !baseline.get_metadata().core_clocks.is_empty() {
            let seconds_per_cycle =
                (baseline_duration / baseline_total).min(candidate_duration / candidate_total);
            attribution.row_costs = Some(scale_changes(seconds_per_cycle));
        }
        attribution.scaling = attribution.find_scaling(runs, candidate_index, rows);
        attribution
    }

    fn attribute_wall_time(
        &mut self,
        runs: &[ComparedRun],
        candidate_index: usize,
        rows: &[PairedRow],
    ) {
        let pair = [&runs[0], &runs[candidate_index]];
        let mut row_costs = Vec::with_capacity(rows.len());
        let mut common_cpu_time = 0.0;
        let mut common_elapsed_times = [0.0; 2];
        for row in rows {
            let cpu_times =
                [0, candidate_index].map(|run| row.get_amount(runs, run).unwrap_or(0.0));
            let elapsed_per_cpu_time =
                [(0, cpu_times[0]), (candidate_index, cpu_times[1])].map(|(run, cpu_time)| {
                    let times =
                        row.list_functions(runs, run).filter_map(|function| function.elapsed_time);
                    times.sum::<f64>() / cpu_time.max(f64::MIN_POSITIVE)
                });
            // The additional work runs as parallel as it does in the run that has it.
            let change = cpu_times[1] - cpu_times[0];
            row_costs.push(change * elapsed_per_cpu_time[usize::from(change > 0.0)]);
            let cpu_time = cpu_times[0].min(cpu_times[1]);
            if cpu_time > 0.0 {
                common_cpu_time += cpu_time;
                common_elapsed_times[0] += cpu_time * elapsed_per_cpu_time[0];
                common_elapsed_times[1] += cpu_time * elapsed_per_cpu_time[1];
            }
        }

        let get_max = |get_value: fn(&ComparedRun) -> Option<f64>| {
            pair.into_iter().filter_map(get_value).fold(0.0, f64::max)
        };
        let min_cost = f64::max(
            MIN_WALL_FRACTION * get_max(|run| run.get_metadata().wall_time),
            MIN_UNSAMPLED_PERIODS * get_max(|run| run.breakdown.get_mean_period()),
        );
        if let [Some(before), Some(after)] = pair.map(|run| run.breakdown.get_unsampled_time()) {
            let cost = common_elapsed_times[1] - common_elapsed_times[0];
            if cost.abs() >= min_cost && common_elapsed_times.iter().all(|time| *time > 0.0) {
                let mean_thread_counts = common_elapsed_times.map(|time| common_cpu_time / time);
                self.parallelism = Some(ParallelismChange { mean_thread_counts, cost });
            }
            let has_same_modes =
                pair[0].get_metadata().sampled_modes == pair[1].get_metadata().sampled_modes;
            if has_same_modes && (after - before).abs() >= min_cost {
                self.unsampled_times = Some([before, after]);
            }
        }
        self.row_costs = Some(row_costs);
    }

    /// Returns the scaling if the runs distribute the same work over different numbers of workers.
    fn find_scaling(
        &self,
        runs: &[ComparedRun],
        candidate_index: usize,
        rows: &[PairedRow],
    ) -> Option<Scaling> {
        let [baseline, candidate] = [&runs[0], &runs[candidate_index]];
        let baseline_worker_count = baseline.breakdown.threads.worker_count?;
        let candidate_worker_count = candidate.breakdown.threads.worker_count?;
        let speed_up = baseline.get_metadata().wall_time? / candidate.get_metadata().wall_time?;
        if baseline_worker_count == candidate_worker_count {
            return None;
        }
        let has_more_workers = candidate_worker_count > baseline_worker_count;
        let run_indices =
            if has_more_workers { [0, candidate_index] } else { [candidate_index, 0] };
        let is_scaled = baseline.breakdown.uses_wall_shares
            || self.parallelism.is_some_and(|change| (change.cost < 0.0) == has_more_workers)
            || is_hottest_function_parallelized(runs, run_indices, rows);
        let efficiency = speed_up * baseline_worker_count as f64 / candidate_worker_count as f64;
        is_scaled.then_some(Scaling { speed_up, efficiency })
    }
}

/// Returns `true` if the function that is hottest in the run with fewer workers uses all workers of
/// the run with more.
fn is_hottest_function_parallelized(
    runs: &[ComparedRun],
    [less_parallel_index, more_parallel_index]: [usize; 2],
    rows: &[PairedRow],
) -> bool {
    let less_parallel = &runs[less_parallel_index].breakdown;
    let more_parallel = &runs[more_parallel_index].breakdown;
    let get_amount = |row: &PairedRow| row.get_amount(runs, less_parallel_index).unwrap_or(0.0);
    let work_rows = rows.iter().filter(|row| row.category == Category::Work);
    let Some(hottest_row) = work_rows.max_by(|a, b| get_amount(a).total_cmp(&get_amount(b))) else {
        return false;
    };
    let count_threads = |run_index: usize| {
        let functions = hottest_row.list_functions(runs, run_index);
        let named = functions.filter(|function| !names::is_unknown(&function.name));
        named.filter_map(|function| function.thread_count).fold(0.0, f64::max) as usize
    };
    let thread_count = count_threads(more_parallel_index);
    // With more CPU time too, the additional threads may do additional work.
    more_parallel.total_amount <= MAX_SAME_WORK_RATIO * less_parallel.total_amount
        && Some(thread_count) >= more_parallel.threads.worker_count
        && count_threads(less_parallel_index) < thread_count
}
