//! The confidence interval of the ratio of two durations. Durations are skewed and have slow
//! outliers, so the tests work on logarithms, and on ranks where there are enough repeats.

use super::statistics::{MAX_DEGREES_OF_FREEDOM, compute_t_quantile};

/// The probability that the true ratio lies beyond one end of the interval.
const TAIL_PROBABILITY: f64 = 0.01;
pub const CONFIDENCE_PERCENT: u8 = 98;
/// The normal quantile of 80% power.
const POWER_QUANTILE: f64 = 0.8416;
/// The normal quantile of [`TAIL_PROBABILITY`].
const TAIL_QUANTILE: f64 = 2.3263;
/// With more pairs of repeats, the distribution of Mann-Whitney's U is taken as normal.
const MAX_EXACT_PAIR_COUNT: usize = 2500;

/// The logarithms of one run's durations.
#[derive(Debug, Clone, PartialEq)]
pub struct LogSample {
    /// In ascending order. A mean with a stated error is a single value.
    values: Vec<f64>,
    mean: f64,
    /// The variance of one measurement. It has no weight if `degrees_of_freedom` is 0.
    variance: f64,
    degrees_of_freedom: f64,
    measurement_count: f64,
}

impl LogSample {
    /// `durations` are positive and in ascending order. There is at least one.
    pub fn from_repeats(durations: &[f64]) -> Self {
        let values: Vec<_> = durations.iter().map(|duration| duration.ln()).collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let sum_of_squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            values,
            mean,
            variance: sum_of_squares / (count - 1.0).max(1.0),
            degrees_of_freedom: count - 1.0,
            measurement_count: count,
        }
    }

    /// Creates the sample of a positive `mean` of `measurement_count` measurements.
    pub fn from_stated_error(mean: f64, standard_error: f64, measurement_count: u32) -> Self {
        let count = f64::from(measurement_count);
        Self {
            values: vec![mean.ln()],
            mean: mean.ln(),
            variance: (standard_error / mean).powi(2) * count,
            degrees_of_freedom: if count > 1.0 { count - 1.0 } else { MAX_DEGREES_OF_FREEDOM },
            measurement_count: count,
        }
    }

    fn has_raw_values(&self) -> bool {
        self.values.len() as f64 == self.measurement_count
    }
}

/// Returns the interval of `candidate` / `baseline`.
pub fn compute_interval([baseline, candidate]: &[LogSample; 2]) -> [f64; 2] {
    [compute_lower_bound(baseline, candidate), -compute_lower_bound(candidate, baseline)]
        .map(f64::exp)
}

/// Returns the number of repeats of each run that would show a logarithmic difference of
/// `log_distance` four times out of five.
pub fn estimate_repeat_count(samples: &[LogSample; 2], log_distance: f64) -> u32 {
    let relative_variance =
        compute_pooled_variance(&samples[0], &samples[1]) / log_distance.powi(2);
    // The second term is Guenther's correction for the use of Student's t.
    let count = 2.0 * (TAIL_QUANTILE + POWER_QUANTILE).powi(2) * relative_variance
        + TAIL_QUANTILE.powi(2) / 4.0;
    let current_count = samples[0].measurement_count.min(samples[1].measurement_count);
    count.ceil().max(current_count + 1.0).max(3.0) as u32
}

/// Returns a lower confidence bound of `slow` minus `fast`.
fn compute_lower_bound(fast: &LogSample, slow: &LogSample) -> f64 {
    let has_raw_values = fast.has_raw_values() && slow.has_raw_values();
    if has_raw_values && let Some(rank) = find_critical_rank(fast.values.len(), slow.values.len()) {
        return select_pairwise_difference(&fast.values, &slow.values, rank);
    }
    let bound = compute_student_bound(fast, slow);
    if has_raw_values && fast.values.len().min(slow.values.len()) >= 3 {
        bound.max(compute_separation_bound(fast, slow))
    } else {
        bound
    }
}

fn compute_pooled_variance(a: &LogSample, b: &LogSample) -> f64 {
    (a.variance * a.degrees_of_freedom + b.variance * b.degrees_of_freedom)
        / (a.degrees_of_freedom + b.degrees_of_freedom)
}

/// Student's t bound. The variance is at least Welch's, in case the smaller sample is noisier.
fn compute_student_bound(fast: &LogSample, slow: &LogSample) -> f64 {
    let pooled_variance = compute_pooled_variance(fast, slow)
        * (fast.measurement_count.recip() + slow.measurement_count.recip());
    let welch_variance =
        fast.variance / fast.measurement_count + slow.variance / slow.measurement_count;
    let quantile =
        compute_t_quantile(TAIL_PROBABILITY, fast.degrees_of_freedom + slow.degrees_of_freedom);
    slow.mean - fast.mean - quantile * pooled_variance.max(welch_variance).sqrt()
}

/// Returns how far the minimum of `slow` lies above the 95% prediction interval of `fast`. A slow
/// outlier widens Student's interval, but cannot lower this bound.
fn compute_separation_bound(fast: &LogSample, slow: &LogSample) -> f64 {
    let deviation = (fast.variance * (1.0 + fast.measurement_count.recip())).sqrt();
    slow.values[0] - fast.mean - compute_t_quantile(0.025, fast.degrees_of_freedom) * deviation
}

/// Returns the largest `u` for which Mann-Whitney's U is at most `u` with a probability of at most
/// [`TAIL_PROBABILITY`], or `None` if samples of `m` and `n` values are too small for any.
fn find_critical_rank(m: usize, n: usize) -> Option<usize> {
    let pair_count = m * n;
    if pair_count > MAX_EXACT_PAIR_COUNT {
        let deviation = (pair_count as f64 * (m + n + 1) as f64 / 12.0).sqrt();
        let rank = pair_count as f64 / 2.0 - 0.5 - TAIL_QUANTILE * deviation;
        return (rank >= 0.0).then_some(rank as usize);
    }
    // The frequencies of U are the coefficients of the Gaussian binomial (m + n choose m).
    let mut frequencies = vec![0i128; pair_count + 1];
    frequencies[0] = 1;
    for factor in 1..=m.min(n) {
        let exponent = m.max(n) + factor;
        for index in (exponent..=pair_count).rev() {
            frequencies[index] -= frequencies[index - exponent];
        }
        for index in factor..=pair_count {
            frequencies[index] += frequencies[index - factor];
        }
    }
    let max_frequency = TAIL_PROBABILITY * frequencies.iter().sum::<i128>() as f64;
    let mut cumulative_frequency = 0;
    let first_excess = frequencies.iter().position(|frequency| {
        cumulative_frequency += frequency;
        cumulative_frequency as f64 > max_frequency
    });
    first_excess?.checked_sub(1)
}

/// Returns the difference `slow[j] - fast[i]` that has index `rank` in ascending order. Both slices
/// are sorted. Bisection keeps time and memory linear in their lengths.
fn select_pairwise_difference(fast: &[f64], slow: &[f64], rank: usize) -> f64 {
    let count_at_most = |limit: f64| {
        let mut slow_count = 0;
        let mut pair_count = 0;
        for fast_value in fast {
            while slow.get(slow_count).is_some_and(|value| value - fast_value <= limit) {
                slow_count += 1;
            }
            pair_count += slow_count;
        }
        pair_count
    };
    let mut low = slow[0] - fast[fast.len() - 1];
    let mut high = slow[slow.len() - 1] - fast[0];
    for _ in 0..64 {
        let middle = low.midpoint(high);
        if count_at_most(middle) > rank {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are from the published tables of U at a one-sided level of 1%.
    #[test]
    fn critical_rank_matches_published_tables() {
        let sizes = [(4, 4), (5, 5), (3, 10), (10, 10), (20, 20), (2, 13)];
        let actual = sizes.map(|(m, n)| find_critical_rank(m, n));
        assert_eq!(actual, [None, Some(1), Some(1), Some(19), Some(114), Some(0)]);
    }

    #[test]
    fn selection_equals_sorting_all_differences() {
        let (fast, slow) = ([0.0, 0.1, 0.1, 0.7], [0.05, 0.5, 2.0]);
        let mut expected: Vec<f64> = fast.iter().flat_map(|a| slow.map(|b| b - a)).collect();
        expected.sort_by(f64::total_cmp);
        for (rank, expected) in expected.into_iter().enumerate() {
            assert!((select_pairwise_difference(&fast, &slow, rank) - expected).abs() < 1e-12);
        }
    }
}
