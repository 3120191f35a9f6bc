//! Divides the wall time among functions: each instant goes to the threads that run in it.

/// Maximum number of samples that are buffered, and sorted by time, before they are accounted.
const MAX_PENDING_SAMPLES: usize = 1 << 16;
/// Threads that take turns produce samples at irregular times. Overlap of up to this many sampling
/// periods is treated as sequential execution, so that it is not mistaken for parallelism followed
/// by off-CPU time.
const MAX_BACKLOG_PERIODS: f64 = 6.0;
/// Length, in sampling periods, of the slices whose busy time is divided among their samples.
const SLICE_PERIODS: f64 = 4.0;

pub struct TimedSample {
    /// In nanoseconds.
    pub time: u64,
    pub weight: f64,
    pub function: u32,
    pub pmu_index: u32,
}

#[derive(Default)]
pub struct Timeline {
    pending: Vec<TimedSample>,
    origin: Option<u64>,
    /// The end of the accounted busy time, in nanoseconds after `origin`.
    busy_until: Option<f64>,
    /// Nanoseconds of wall time by function index.
    pub elapsed_by_function: Vec<f64>,
}

impl Timeline {
    /// Buffers a sample. Returns `true` if [`Self::flush`] is due.
    #[inline]
    pub fn push(&mut self, sample: TimedSample) -> bool {
        self.pending.push(sample);
        self.pending.len() >= MAX_PENDING_SAMPLES
    }

    /// Accounts the buffered samples. `scales` has the nanoseconds per unit of weight of each PMU,
    /// and is `None` if weights cannot be converted to time.
    pub fn flush(&mut self, scales: Option<&[f64]>) {
        let mut pending = std::mem::take(&mut self.pending);
        if let Some(scales) = scales {
            pending.sort_by_key(|sample| sample.time);
            self.account_samples(&pending, scales);
        }
        pending.clear();
        self.pending = pending;
    }

    fn account_samples(&mut self, mut samples: &[TimedSample], scales: &[f64]) {
        let get_cpu_time = |sample: &TimedSample| sample.weight * scales[sample.pmu_index as usize];
        while let Some(first) = samples.first() {
            let origin = *self.origin.get_or_insert(first.time);
            let slice_end = first.time.saturating_add((SLICE_PERIODS * get_cpu_time(first)) as u64);
            let sample_count = samples.iter().take_while(|sample| sample.time <= slice_end).count();
            let slice;
            (slice, samples) = samples.split_at(sample_count);

            let mut slice_cpu_time = 0.0;
            let mut slice_busy_time = 0.0;
            for sample in slice {
                let cpu_time = get_cpu_time(sample);
                let time = sample.time.wrapping_sub(origin) as i64 as f64;
                let start = self.busy_until.unwrap_or(f64::MIN).max(time - cpu_time);
                let end = (start + cpu_time).min(time + MAX_BACKLOG_PERIODS * cpu_time).max(start);
                self.busy_until = Some(end);
                slice_cpu_time += cpu_time;
                slice_busy_time += end - start;
            }
            let elapsed_per_cpu_time = slice_busy_time / slice_cpu_time.max(f64::MIN_POSITIVE);
            for sample in slice {
                let index = sample.function as usize;
                if index >= self.elapsed_by_function.len() {
                    self.elapsed_by_function.resize(index + 1, 0.0);
                }
                self.elapsed_by_function[index] += get_cpu_time(sample) * elapsed_per_cpu_time;
            }
        }
    }
}
