//! Estimates the CPU time of one unit of weight from the intervals between a thread's samples.

use std::collections::BTreeMap;

/// The fastest samples, up to this fraction of the weight, are ignored as timestamp jitter.
const OUTLIER_FRACTION: f64 = 0.02;
/// An interval that exceeds the shortest ones by more than this factor includes off-CPU time.
const MAX_ON_CPU_RATIO: f64 = 1.3;
/// A bucket keeps 5 of the 52 mantissa bits, so it is 2 to 3% wide.
const BUCKET_SHIFT: u32 = 47;

#[derive(Default, Clone, Copy)]
struct Bucket {
    nanoseconds: f64,
    weight: f64,
}

/// A histogram of nanoseconds per unit of weight.
#[derive(Default)]
pub struct RateEstimator {
    buckets: BTreeMap<u64, Bucket>,
}

impl RateEstimator {
    /// Adds a sample of `weight` that followed its thread's previous sample by `nanoseconds`.
    pub fn add_interval(&mut self, nanoseconds: f64, weight: f64) {
        if nanoseconds > 0.0 && weight > 0.0 {
            let key = (nanoseconds / weight).to_bits() >> BUCKET_SHIFT;
            let bucket = self.buckets.entry(key).or_default();
            bucket.nanoseconds += nanoseconds;
            bucket.weight += weight;
        }
    }

    /// Returns the median of the shortest intervals. Off-CPU time only lengthens an interval.
    pub fn estimate_nanoseconds_per_unit(&self) -> Option<f64> {
        let mut buckets: Vec<_> = self.buckets.values().copied().collect();
        let fastest = find_quantile(&buckets, OUTLIER_FRACTION)?;
        buckets.retain(|bucket| bucket.nanoseconds / bucket.weight <= MAX_ON_CPU_RATIO * fastest);
        find_quantile(&buckets, 0.5)
    }
}

fn find_quantile(buckets: &[Bucket], fraction: f64) -> Option<f64> {
    let mut remaining_weight = fraction * buckets.iter().map(|bucket| bucket.weight).sum::<f64>();
    let bucket = buckets.iter().find(|bucket| {
        remaining_weight -= bucket.weight;
        remaining_weight <= 0.0
    })?;
    Some(bucket.nanoseconds / bucket.weight)
}
