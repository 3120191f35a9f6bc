//! Aggregates of CPU time whose size does not grow with the length of the trace.

use foldhash::HashMap;

/// The time of a thread's latest slices on one CPU, which is not yet in [`CpuTimes`].
#[derive(Debug, Clone, Copy, Default)]
pub struct PendingCpuTime {
    pub cpu: usize,
    pub time: i64,
}

/// The time that each thread ran on each CPU.
#[derive(Default)]
pub struct CpuTimes {
    /// Keyed by the indices `[thread, cpu]`.
    totals: HashMap<[u32; 2], i64>,
    /// Buffered updates. With many keys each lookup is a cache miss, and consecutive misses overlap.
    buffer: Vec<([u32; 2], i64)>,
}

impl CpuTimes {
    const BUFFER_LENGTH: usize = 1024;

    #[inline]
    pub fn add(&mut self, thread: usize, PendingCpuTime { cpu, time }: PendingCpuTime) {
        if time > 0 {
            self.buffer.push(([thread as u32, cpu as u32], time));
        }
        if self.buffer.len() == Self::BUFFER_LENGTH {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        for (key, time) in self.buffer.drain(..) {
            *self.totals.entry(key).or_default() += time;
        }
    }

    /// Returns each `[thread, cpu]` with its time, as of the last [`CpuTimes::flush`].
    pub fn iter(&self) -> impl Iterator<Item = ([u32; 2], i64)> {
        self.totals.iter().map(|(&key, &time)| (key, time))
    }
}

/// CPU time in equal time buckets, whose width doubles whenever the run exceeds their range.
#[derive(Debug, Default)]
pub struct UsageHistogram {
    /// The bucket width is `1 << shift` nanoseconds.
    shift: u32,
    /// Bucket indices with CPU time in them. An index may occur several times.
    entries: Vec<(u32, i64)>,
}

impl UsageHistogram {
    const BUCKET_INDEX_BITS: u32 = 7;

    /// Returns the smallest shift with which the buckets cover `duration`.
    #[inline]
    pub fn get_min_shift(duration: i64) -> u32 {
        (64 - duration.leading_zeros()).saturating_sub(Self::BUCKET_INDEX_BITS)
    }

    /// Adds a slice. `start` and `end` are offsets from the start of the run.
    #[inline]
    pub fn add_slice(&mut self, mut start: i64, end: i64) {
        let min_shift = Self::get_min_shift(end);
        if min_shift > self.shift {
            self.widen_buckets(min_shift);
        }
        while start < end {
            let bucket = start >> self.shift;
            let part_end = end.min((bucket << self.shift).saturating_add(1 << self.shift));
            match self.entries.last_mut() {
                Some((last_bucket, time)) if *last_bucket == bucket as u32 => {
                    *time = time.saturating_add(part_end - start);
                }
                _ => self.entries.push((bucket as u32, part_end - start)),
            }
            start = part_end;
        }
    }

    fn widen_buckets(&mut self, shift: u32) {
        for (bucket, _) in &mut self.entries {
            *bucket = bucket.unbounded_shr(shift - self.shift);
        }
        self.shift = shift;
        self.entries.dedup_by(|(bucket, time), (previous_bucket, previous_time)| {
            let is_duplicate = bucket == previous_bucket;
            if is_duplicate {
                *previous_time = previous_time.saturating_add(*time);
            }
            is_duplicate
        });
    }

    /// Returns bucket indices with their times, for a `shift` that is at least the current one.
    pub fn iter_with_shift(&self, shift: u32) -> impl Iterator<Item = (usize, i64)> {
        self.entries.iter().map(move |&(bucket, time)| {
            ((u64::from(bucket) >> (shift - self.shift)) as usize, time)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use runlens_plugin_api::TimeRange;

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn usage_stays_exact_when_buckets_widen(
            slices in prop::collection::vec((0..30u32, 0..1000i64, 0..1000i64), 1..80),
        ) {
            let slices: Vec<_> = slices
                .into_iter()
                .map(|(scale, start, length)| TimeRange::new(start << scale, (start + length) << scale))
                .collect();
            let mut usage = UsageHistogram::default();
            for slice in &slices {
                usage.add_slice(slice.start, slice.end);
            }
            let shift = UsageHistogram::get_min_shift(slices.iter().map(|slice| slice.end).max().unwrap());
            for index in 0..1i64 << UsageHistogram::BUCKET_INDEX_BITS {
                let entries = usage.iter_with_shift(shift).filter(|&(bucket, _)| bucket as i64 == index);
                let actual: i64 = entries.map(|(_, time)| time).sum();
                let bucket_range = TimeRange::new(index << shift, (index + 1) << shift);
                let expected: i64 = slices.iter().map(|slice| slice.overlap(bucket_range)).sum();
                prop_assert_eq!(actual, expected);
            }
        }
    }
}
