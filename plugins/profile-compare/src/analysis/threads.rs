//! Finds the threads that share a run's work, and why they wait for each other.

use crate::analysis::categories::Category;
use crate::model::{FunctionThreadAmount, Profile, Thread};
use crate::names;
use runlens_plugin_api::figures::{rough, short};

/// A thread with less than this fraction of the busiest thread's time is a helper.
const MIN_WORKER_FRACTION: f64 = 0.05;
/// Minimum fraction of the work that other threads take over, unless they share the hottest function.
const MIN_SHARED_FRACTION: f64 = 0.25;
/// Minimum fraction of the run that waiting must cost to be reported.
const MIN_WAITING_FRACTION: f64 = 0.05;

/// A reason why workers wait.
pub struct WaitCause {
    /// The wall time that an even distribution of the work would save.
    pub seconds: f64,
    pub topic: &'static str,
    /// A clause that begins in lower case.
    pub description: String,
}

#[derive(Default)]
pub struct ThreadAnalysis {
    /// The maximum number of threads that run the same code concurrently. `None` if the file has no
    /// threads. No time is divided by it.
    pub worker_count: Option<usize>,
    /// Sorted by descending `seconds`.
    pub wait_causes: Vec<WaitCause>,
}

impl ThreadAnalysis {
    /// `categories` has the category of each function of `profile`.
    pub fn new(profile: &Profile, categories: &[Category]) -> Self {
        let metadata = &profile.metadata;
        let mut is_worker = find_workers(profile, categories);
        let Some(worker_count) = count_concurrent_workers(profile, &is_worker) else {
            return Self::default();
        };
        let mut wait_causes = Vec::new();
        if worker_count > 1 && metadata.is_timed() && !metadata.has_lost_samples {
            let duration = metadata.wall_time.or(metadata.get_max_thread_amount()).unwrap_or(0.0);
            if is_worker.iter().filter(|is_worker| **is_worker).count() != worker_count {
                for (is_worker, thread) in is_worker.iter_mut().zip(&metadata.threads) {
                    *is_worker &=
                        thread.span.is_none_or(|[first, last]| last - first >= duration / 2.0);
                }
            }
            let workers = Workers { profile, categories, is_worker, worker_count };
            wait_causes.extend(workers.find_imbalance());
            wait_causes.extend(workers.find_serial_part());
            wait_causes.retain(|cause| cause.seconds >= MIN_WAITING_FRACTION * duration);
            wait_causes.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        }
        Self { worker_count: Some(worker_count), wait_causes }
    }
}

fn find_max_index(values: &[f64]) -> Option<usize> {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b]))
}

/// Returns for each thread whether it takes part in the parallel work.
fn find_workers(profile: &Profile, categories: &[Category]) -> Vec<bool> {
    let threads = &profile.metadata.threads;
    let min_amount = MIN_WORKER_FRACTION * profile.metadata.get_max_thread_amount().unwrap_or(0.0);
    if profile.metadata.is_maqao() {
        return threads.iter().map(|thread| thread.amount >= min_amount).collect();
    }
    // Each thread's time in a parallel runtime, or in functions that other threads run too.
    let mut parallel_amounts = vec![0.0; threads.len()];
    let mut runtime_amount = 0.0;
    let mut shared_amount = 0.0;
    let mut hottest_amount = 0.0;
    let mut is_hottest_shared = false;
    for entries in profile.thread_amounts.chunk_by(|a, b| a.function == b.function) {
        let index = entries[0].function as usize;
        let function = &profile.functions[index];
        let amount = function.amount.unwrap_or(0.0);
        let max_amount = entries.iter().map(|entry| entry.amount).fold(0.0, f64::max);
        let is_shared = amount - max_amount >= MIN_WORKER_FRACTION * max_amount;
        if categories[index].is_parallel_runtime() {
            runtime_amount += amount;
        } else if categories[index] == Category::Work {
            // Threads in one module without symbols need not run the same code.
            if amount > hottest_amount {
                hottest_amount = amount;
                is_hottest_shared = is_shared && !names::is_unknown(&function.name);
            }
            if !is_shared {
                continue;
            }
            shared_amount += amount - max_amount;
        } else {
            continue;
        }
        for entry in entries {
            parallel_amounts[entry.thread as usize] += entry.amount;
        }
    }
    let total_amount = profile.get_total_amount();
    let has_runtime = runtime_amount >= MIN_WAITING_FRACTION * total_amount;
    let is_parallel =
        has_runtime || is_hottest_shared || shared_amount >= MIN_SHARED_FRACTION * total_amount;
    let min_parallel_amount =
        MIN_WORKER_FRACTION * parallel_amounts.iter().copied().fold(0.0, f64::max);
    let is_worker = |(thread, &parallel_amount): (&Thread, &f64)| {
        is_parallel && thread.amount >= min_amount && parallel_amount >= min_parallel_amount
    };
    let mut workers: Vec<_> = threads.iter().zip(&parallel_amounts).map(is_worker).collect();
    let amounts: Vec<_> = threads.iter().map(|thread| thread.amount).collect();
    if let Some(busiest) = find_max_index(&amounts) {
        workers[busiest] |= has_runtime || !is_parallel;
    }
    workers
}

/// Returns the maximum number of workers that are between their first and last sample at one time.
fn count_concurrent_workers(profile: &Profile, is_worker: &[bool]) -> Option<usize> {
    let metadata = &profile.metadata;
    if metadata.threads.is_empty() {
        let counts = profile.functions.iter().filter_map(|function| function.thread_count);
        return counts.reduce(f64::max).map(|count| (count as usize).max(1));
    }
    let mut edges = Vec::new();
    for (thread, _) in metadata.threads.iter().zip(is_worker).filter(|(_, is_worker)| **is_worker) {
        // An overlap at the very ends is one thread handing over to the next.
        let [first, last] = thread.span.unwrap_or([0.0, 1.0]);
        let margin = 0.05 * (last - first);
        edges.extend([(first + margin, 1), (last - margin, -1)]);
    }
    edges.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut count = 0isize;
    let mut max_count = 1;
    for (_, step) in edges {
        count += step;
        max_count = max_count.max(count);
    }
    // Short-lived threads, as in a build, keep this many CPUs busy.
    let busy_cpu_count = match metadata.wall_time {
        Some(wall_time) if metadata.has_cpu_time() => profile.get_total_amount() / wall_time,
        _ => 1.0,
    };
    Some((max_count as usize).max((busy_cpu_count.round() as usize).min(metadata.threads.len())))
}

struct Workers<'a> {
    profile: &'a Profile,
    categories: &'a [Category],
    /// Whether each thread is a worker.
    is_worker: Vec<bool>,
    worker_count: usize,
}

impl Workers<'_> {
    fn count_members(&self) -> f64 {
        self.is_worker.iter().filter(|is_worker| **is_worker).count() as f64
    }

    fn is_serial(&self, function: usize) -> bool {
        self.profile.functions[function].thread_count == Some(1.0)
    }

    /// Considers the work in the functions that `is_selected` accepts. Returns by how many seconds
    /// the busiest worker exceeds the mean of the others, and its entry that contributes most.
    fn find_excess(
        &self,
        is_selected: impl Fn(usize) -> bool,
    ) -> Option<(f64, FunctionThreadAmount)> {
        let member_count = self.count_members();
        if member_count < 2.0 {
            return None;
        }
        let entries = self.profile.thread_amounts.iter().filter(|entry| {
            let function = entry.function as usize;
            self.categories[function] == Category::Work
                && self.is_worker[entry.thread as usize]
                && is_selected(function)
        });
        let mut sums = vec![0.0; self.is_worker.len()];
        for entry in entries.clone() {
            sums[entry.thread as usize] += entry.amount;
        }
        let busiest = find_max_index(&sums)?;
        let mean_of_others = (sums.iter().sum::<f64>() - sums[busiest]) / (member_count - 1.0);
        let get_excess = |entry: &FunctionThreadAmount| {
            let amount = self.profile.functions[entry.function as usize].amount.unwrap_or(0.0);
            entry.amount - amount / member_count
        };
        let dominant_entry = entries
            .filter(|entry| entry.thread as usize == busiest)
            .max_by(|a, b| get_excess(a).total_cmp(&get_excess(b)))?;
        Some((sums[busiest] - mean_of_others, *dominant_entry))
    }

    fn find_imbalance(&self) -> Option<WaitCause> {
        let functions = &self.profile.functions;
        let (excess, entry) = self.find_excess(|function| {
            !self.is_serial(function) && !names::is_unknown(&functions[function].name)
        })?;
        let function = &functions[entry.function as usize];
        let member_count = self.count_members();
        let seconds = excess * (member_count - 1.0) / member_count;
        let description = format!(
            "load imbalance costs {}: the busiest thread spends {} in {}, against {} on average",
            rough(seconds, "s"),
            short(entry.amount, "s"),
            names::get_pairing_key(function),
            short(function.amount? / member_count, "s"),
        );
        Some(WaitCause { seconds, topic: "load imbalance", description })
    }

    fn find_serial_part(&self) -> Option<WaitCause> {
        let functions = &self.profile.functions;
        let (serial_time, function) = if self.profile.thread_amounts.is_empty() {
            let mut times = vec![0.0; functions.len()];
            for (index, function) in functions.iter().enumerate() {
                if self.categories[index] == Category::Work && self.is_serial(index) {
                    times[index] = function.max_time.unwrap_or(0.0);
                }
            }
            (times.iter().sum(), find_max_index(&times)?)
        } else {
            // The other threads may do other serial work meanwhile, as in a pipeline.
            let (excess, entry) = self.find_excess(|function| self.is_serial(function))?;
            (excess, entry.function as usize)
        };
        Some(WaitCause {
            seconds: serial_time * (1.0 - 1.0 / self.worker_count as f64),
            topic: "a serial part",
            description: format!(
                "a serial part of {}, mostly {}, runs on one thread",
                rough(serial_time, "s"),
                names::get_pairing_key(&functions[function])
            ),
        })
    }
}
