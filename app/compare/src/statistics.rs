//! Means, their uncertainty, and the correction for multiple comparisons.

use runlens_plugin_api::{Metric, Number};
use statrs::distribution::{Continuous, ContinuousCDF, StudentsT};
use std::collections::HashMap;

const CONFIDENCE: f64 = 0.95;
/// Above this, Student's t distribution is practically normal.
pub const MAX_DEGREES_OF_FREEDOM: f64 = 1000.0;

/// The running sum and variance of the repeats of one metric.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SampleStatistics {
    pub repeat_count: u32,
    /// The value of every repeat, while all repeats are equal.
    constant_value: Option<Number>,
    /// The sum is `sum + sum_error`, which is exact for integers and independent of their order.
    sum: f64,
    sum_error: f64,
    /// The sum of the squared deviations from the mean.
    sum_of_squares: f64,
    stated_error: Option<f64>,
    has_float: bool,
}

/// One run's statistics of a metric, with what its plugin states about their noise.
#[derive(Clone, Copy)]
pub struct MetricSample<'a> {
    pub statistics: &'a SampleStatistics,
    pub is_exact: bool,
    /// The number of measurements behind a stated error.
    pub stated_repeat_count: Option<u32>,
}

/// The uncertainty of a mean, or of a difference of two means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Uncertainty {
    pub variance: f64,
    pub degrees_of_freedom: f64,
}

impl SampleStatistics {
    /// Returns the statistics of an event that did not occur.
    pub fn zero() -> Self {
        Self {
            constant_value: Some(Number::Int(0)),
            repeat_count: 1,
            stated_error: Some(0.0),
            ..Self::default()
        }
    }

    /// Adds one repeat. A missing or non-finite value is skipped.
    pub fn add(&mut self, metric: &Metric) {
        let Some(value) = metric.value.filter(|value| value.as_f64().is_finite()) else { return };
        let float = value.as_f64();
        let old_mean = self.get_mean().map_or(float, Number::as_f64);
        if self.repeat_count == 0 {
            self.constant_value = Some(value);
        } else if self.constant_value != Some(value) {
            self.constant_value = None;
        }
        self.repeat_count += 1;
        self.stated_error = metric.error.filter(|error| error.is_finite());
        self.has_float |= matches!(value, Number::Real(_));

        // Neumaier's compensated summation.
        let sum = self.sum + float;
        self.sum_error += if self.sum.abs() >= float.abs() {
            (self.sum - sum) + float
        } else {
            (float - sum) + self.sum
        };
        self.sum = sum;
        let new_mean = self.get_mean().map_or(float, Number::as_f64);
        self.sum_of_squares += ((float - old_mean) * (float - new_mean)).max(0.0);
    }

    /// Returns the mean, which is exact while all repeats are equal.
    pub fn get_mean(&self) -> Option<Number> {
        if self.repeat_count == 0 {
            return None;
        }
        let mean = (self.sum + self.sum_error) / f64::from(self.repeat_count);
        Some(self.constant_value.unwrap_or(Number::Real(mean)))
    }

    /// Returns `self`'s mean minus `baseline`'s, rounded once if all repeats are integers.
    pub fn subtract_mean(&self, baseline: &Self) -> Option<Number> {
        let means = (baseline.get_mean()?, self.get_mean()?);
        if let (Number::Int(a), Number::Int(b)) = means
            && let Some(difference) = b.checked_sub(a)
        {
            return Some(Number::Int(difference));
        }
        if self.has_float || baseline.has_float {
            return Some(Number::Real(means.1.as_f64() - means.0.as_f64()));
        }
        let count = f64::from(self.repeat_count);
        let baseline_count = f64::from(baseline.repeat_count);
        let numerator = (self.sum * baseline_count - baseline.sum * count)
            + (self.sum_error * baseline_count - baseline.sum_error * count);
        Some(Number::Real(numerator / (count * baseline_count)))
    }

    pub fn is_integer(&self) -> bool {
        !self.has_float
    }
}

impl MetricSample<'_> {
    /// Returns the number of measurements behind the mean.
    pub fn get_measurement_count(&self) -> u32 {
        match (self.statistics.repeat_count, self.statistics.stated_error) {
            (1, Some(_)) => self.stated_repeat_count.unwrap_or(1).max(1),
            (repeat_count, _) => repeat_count,
        }
    }

    /// Returns the uncertainty of the mean, or `None` for one measurement with no stated error.
    pub fn get_uncertainty(&self) -> Option<Uncertainty> {
        let count = f64::from(self.statistics.repeat_count);
        if count > 1.0 {
            return Some(Uncertainty {
                variance: self.statistics.sum_of_squares / (count * (count - 1.0)),
                degrees_of_freedom: count - 1.0,
            });
        }
        let error = if self.is_exact { 0.0 } else { self.statistics.stated_error? };
        let degrees_of_freedom = self
            .stated_repeat_count
            .map_or(MAX_DEGREES_OF_FREEDOM, |count| f64::from(count.max(2) - 1));
        Some(Uncertainty { variance: error * error, degrees_of_freedom })
    }
}

impl Uncertainty {
    /// Returns Welch's uncertainty of the difference of two means. A single measurement is assumed
    /// to be as noisy as each repeat of the other run.
    pub fn from_samples(samples: [MetricSample; 2]) -> Option<Self> {
        let extend_to_single = |known: Self, sample: MetricSample| {
            let count = f64::from(sample.get_measurement_count());
            (count > 1.0).then_some(Self { variance: known.variance * (1.0 + count), ..known })
        };
        let (a, b) = match samples.map(|sample| sample.get_uncertainty()) {
            [Some(a), Some(b)] => (a, b),
            [Some(known), None] => return extend_to_single(known, samples[0]),
            [None, Some(known)] => return extend_to_single(known, samples[1]),
            [None, None] => return None,
        };
        let variance = a.variance + b.variance;
        let get_weight = |mean: Self| (mean.variance / variance).powi(2) / mean.degrees_of_freedom;
        let degrees_of_freedom = (get_weight(a) + get_weight(b)).recip();
        Some(Self { variance, degrees_of_freedom: degrees_of_freedom.min(MAX_DEGREES_OF_FREEDOM) })
    }

    /// Raises the variance to the pooled variance of `samples`. Otherwise three repeats that agree by
    /// chance, compared with ten, give false alarms in the far tail that Holm's method tests.
    pub fn raise_to_pooled(self, samples: [MetricSample; 2]) -> Self {
        let [m, n] = samples.map(|sample| f64::from(sample.statistics.repeat_count));
        if m.min(n) < 2.0 {
            return self;
        }
        let sum_of_squares: f64 =
            samples.iter().map(|sample| sample.statistics.sum_of_squares).sum();
        let pooled_variance = sum_of_squares / (m + n - 2.0) * (1.0 / m + 1.0 / n);
        Self { variance: self.variance.max(pooled_variance), ..self }
    }

    /// Returns the two-sided p-value of `difference`.
    pub fn compute_p_value(self, difference: f64) -> f64 {
        let statistic = difference.abs() / self.variance.sqrt();
        match create_t_distribution(self.degrees_of_freedom) {
            _ if statistic == f64::INFINITY => 0.0,
            Some(distribution) if statistic > 0.0 => 2.0 * distribution.sf(statistic),
            _ => 1.0,
        }
    }
}

fn create_t_distribution(degrees_of_freedom: f64) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()
}

/// Returns the value that Student's t exceeds with probability `tail_probability`.
pub fn compute_t_quantile(tail_probability: f64, degrees_of_freedom: f64) -> f64 {
    create_t_distribution(degrees_of_freedom)
        .map_or(f64::INFINITY, |distribution| distribution.inverse_cdf(1.0 - tail_probability))
}

/// Half-widths of 95% intervals. Inverting the distribution is slow, so a quantile is cached for each
/// tenth of a degree of freedom and refined by Newton's method.
#[derive(Default)]
pub struct MarginOfErrorCache(HashMap<u64, f64>);

impl MarginOfErrorCache {
    /// Returns `None` if the variance is zero or not finite.
    pub fn get_margin(&mut self, uncertainty: Uncertainty) -> Option<f64> {
        const TAIL_PROBABILITY: f64 = (1.0 - CONFIDENCE) / 2.0;
        const MAX_ITERATIONS: usize = 8;
        if !(uncertainty.variance > 0.0 && uncertainty.variance.is_finite()) {
            return None;
        }
        let distribution = create_t_distribution(uncertainty.degrees_of_freedom)?;
        // Rounding up starts below the root, from where the iteration converges monotonically.
        let tenths = (10.0 * uncertainty.degrees_of_freedom).ceil();
        let mut quantile = *self
            .0
            .entry(tenths as u64)
            .or_insert_with(|| compute_t_quantile(TAIL_PROBABILITY, tenths / 10.0));
        for _ in 0..MAX_ITERATIONS {
            let step = (distribution.sf(quantile) - TAIL_PROBABILITY) / distribution.pdf(quantile);
            if !step.is_finite() {
                break;
            }
            quantile += step;
            if step.abs() < 1e-6 * quantile {
                break;
            }
        }
        Some(uncertainty.variance.sqrt() * quantile)
    }
}

/// Returns the largest p-value that Holm's method accepts at the family-wise error rate `alpha`.
pub fn compute_holm_limit(mut p_values: Vec<f64>, alpha: f64) -> Option<f64> {
    p_values.sort_by(f64::total_cmp);
    let remaining_counts = (1..=p_values.len()).rev();
    let accepted =
        p_values.iter().zip(remaining_counts).take_while(|&(p, count)| p * count as f64 <= alpha);
    accepted.last().map(|(&p, _)| p)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summarize<T: Into<Number> + Copy>(values: &[T]) -> SampleStatistics {
        let mut statistics = SampleStatistics::default();
        for &value in values {
            statistics.add(&Metric::new("", value, ""));
        }
        statistics
    }

    fn compute_uncertainty(runs: [&[f64]; 2]) -> Uncertainty {
        let statistics = runs.map(summarize);
        let samples = statistics.each_ref().map(|statistics| MetricSample {
            statistics,
            is_exact: false,
            stated_repeat_count: None,
        });
        Uncertainty::from_samples(samples).unwrap()
    }

    /// The expected values are those of SciPy's `ttest_ind(equal_var=False)`.
    #[test]
    fn test_and_interval_equal_scipy() {
        let uncertainty =
            compute_uncertainty([&[19.8, 20.4, 19.6, 17.8, 18.5], &[28.2, 26.6, 20.1, 23.3]]);
        assert!((uncertainty.degrees_of_freedom - 3.4100894418).abs() < 1e-9, "{uncertainty:?}");
        assert!((uncertainty.compute_p_value(5.33) - 0.0552284905).abs() < 1e-9);
        let mut cache = MarginOfErrorCache::default();
        assert!((cache.get_margin(uncertainty).unwrap() - 5.5376346365).abs() < 1e-8);
        let two_repeats = compute_uncertainty([&[1.0, 1.02], &[2.0, 2.095]]);
        assert!((cache.get_margin(two_repeats).unwrap() - 0.51005755603).abs() < 1e-9);
    }

    #[test]
    fn holm_limit_stops_at_first_rejection() {
        assert_eq!(compute_holm_limit(vec![0.04, 0.01, 0.02], 0.05), Some(0.04));
        assert_eq!(compute_holm_limit(vec![0.04, 0.01, 0.03], 0.05), Some(0.01));
        assert_eq!(compute_holm_limit(vec![0.04, 0.03], 0.05), None);
    }

    #[test]
    fn mean_skips_missing_repeats() {
        let mut statistics = summarize(&[1.0, 2.0, f64::NAN, 6.0]);
        statistics.add(&Metric { value: None, ..Metric::new("", 0.0, "") });
        assert_eq!((statistics.get_mean(), statistics.repeat_count), (Some(Number::Real(3.0)), 3));
    }

    #[test]
    fn integer_means_and_differences_are_rounded_once() {
        let baseline = summarize(&[9i64, 5, 8, 7, 7]);
        assert_eq!(baseline.get_mean(), Some(Number::Real(7.2)));
        let subtract = |values: &[i64]| summarize(values).subtract_mean(&baseline);
        assert_eq!(subtract(&[1, 11, 3, 14, 7]), Some(Number::Real(0.0)));
        assert_eq!(subtract(&[7, 7, 7, 8, 8]), Some(Number::Real(0.2)));
    }
}
