//! The verdict on the durations of two runs.

use super::Verdict;
use super::ratio_interval::{self, LogSample};
use super::statistics::MetricSample;
use runlens_plugin_api::{Number, RunInfo};
use serde::Serialize;

/// Measurements drift with the order in which they are taken, so a smaller change never counts.
pub const MIN_MEASURABLE_FRACTION: f64 = 0.01;
/// A change of this size matters: if noise could explain it, the verdict is inconclusive.
const MIN_RELEVANT_FRACTION: f64 = 0.05;
/// Where noise is unknown, a smaller change is inconclusive. Two executions of one program often
/// differ by several percent.
const MIN_FRACTION_WITHOUT_NOISE: f64 = 0.1;
/// The number of repeats to recommend where noise is unknown.
const DEFAULT_REPEAT_COUNT: u32 = 5;

/// What a duration measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DurationKind {
    Elapsed,
    CpuTime,
    MeasuringWindow,
}

impl DurationKind {
    pub(super) fn from_roughness(roughness: u8) -> Self {
        match roughness {
            RunInfo::CPU_TIME_ROUGHNESS => Self::CpuTime,
            RunInfo::MEASURING_WINDOW_ROUGHNESS => Self::MeasuringWindow,
            _ => Self::Elapsed,
        }
    }
}

/// The durations of one run.
pub(super) struct DurationSample<'a> {
    /// One for each repeat. There is at least one.
    pub values: &'a [f64],
    pub metric: MetricSample<'a>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Noise {
    /// Both durations are exact.
    Absent,
    Unknown,
    Measured(Box<[LogSample; 2]>),
}

/// The estimate behind a verdict.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DurationEstimate {
    /// The name of the metric.
    pub name: String,
    pub unit: String,
    pub kind: DurationKind,
    /// The median of the baseline's repeats.
    #[serde(rename = "base")]
    pub baseline: Number,
    #[serde(rename = "other")]
    pub candidate: Number,
    /// `candidate` / `baseline`. `None` if `baseline` is 0.
    pub ratio: Option<f64>,
    /// The 98% interval of `ratio`. `None` if the durations are exact or their noise is unknown.
    pub ratio_interval: Option<[f64; 2]>,
    #[serde(rename = "repeats")]
    pub measurement_counts: [u32; 2],
    /// Whether a duration is the median of several values.
    #[serde(skip)]
    pub(super) is_median: bool,
    /// The plugin's absolute floor: a difference up to this is never proven.
    #[serde(skip)]
    pub(super) floor: f64,
    #[serde(skip)]
    pub(super) noise: Noise,
}

impl DurationEstimate {
    /// Returns `None` if a run has no value.
    pub(super) fn new(
        name: &str,
        unit: &str,
        kind: DurationKind,
        samples: [DurationSample; 2],
    ) -> Option<Self> {
        let sorted_values = samples.each_ref().map(|sample| {
            let mut values = sample.values.to_vec();
            values.sort_by(f64::total_cmp);
            values
        });
        let [baseline, candidate] = [0, 1].map(|side| match &sorted_values[side][..] {
            [] => None,
            // The mean of one value keeps an integer exact.
            [_] => samples[side].metric.statistics.get_mean(),
            values => {
                Some(values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]).into())
            }
        });
        let (baseline, candidate) = (baseline?, candidate?);
        let ratio = Some(candidate.as_f64() / baseline.as_f64()).filter(|ratio| ratio.is_finite());
        let noise = Noise::new(&samples, &sorted_values);
        let ratio_interval = match (&noise, ratio) {
            (Noise::Measured(log_samples), Some(ratio)) => {
                let [low, high] = ratio_interval::compute_interval(log_samples);
                Some([low.min(ratio), high.max(ratio)])
            }
            _ => None,
        };
        Some(Self {
            name: name.into(),
            unit: unit.into(),
            kind,
            baseline,
            candidate,
            ratio,
            ratio_interval,
            measurement_counts: samples
                .each_ref()
                .map(|sample| sample.metric.get_measurement_count()),
            is_median: sorted_values.iter().any(|values| values.len() > 1),
            floor: 0.0,
            noise,
        })
    }

    /// Returns `candidate` minus `baseline`.
    pub fn get_difference(&self) -> f64 {
        match (self.baseline, self.candidate) {
            (Number::Int(a), Number::Int(b)) => (i128::from(b) - i128::from(a)) as f64,
            (a, b) => b.as_f64() - a.as_f64(),
        }
    }

    /// Returns the absolute difference as a fraction of the shorter duration, so that swapping the
    /// runs mirrors the verdict.
    pub(super) fn get_relative_difference(&self) -> f64 {
        let shorter = self.baseline.as_f64().abs().min(self.candidate.as_f64().abs());
        self.get_difference().abs() / shorter.max(f64::MIN_POSITIVE)
    }

    /// Returns `true` if the estimate is more than `limit_percent` above the baseline.
    pub fn exceeds_limit(&self, limit_percent: f64) -> bool {
        // Dividing would round the wrong way exactly at the limit.
        100.0 * self.get_difference() > limit_percent * self.baseline.as_f64()
    }

    /// `limit_percent` is the limit of a gate. An estimate past it is never the same.
    pub(super) fn get_verdict(&self, limit_percent: Option<f64>) -> Verdict {
        let fraction = self.get_relative_difference();
        let is_proven = match (&self.noise, self.ratio_interval) {
            (Noise::Absent, _) => fraction > 0.0,
            (_, Some([low, high])) => {
                fraction >= MIN_MEASURABLE_FRACTION && (low > 1.0 || high < 1.0)
            }
            (_, None) => fraction >= MIN_FRACTION_WITHOUT_NOISE,
        };
        if is_proven && self.get_difference().abs() > self.floor {
            if self.get_difference() > 0.0 { Verdict::Slower } else { Verdict::Faster }
        } else if fraction >= MIN_RELEVANT_FRACTION
            || (fraction > 0.0 && self.floor >= MIN_RELEVANT_FRACTION * self.baseline.as_f64())
            || limit_percent.is_some_and(|limit| self.exceeds_limit(limit))
        {
            Verdict::Inconclusive
        } else {
            Verdict::Same
        }
    }

    /// Returns the number of repeats of each run that would tell `ratio` from `boundary_ratio`.
    pub fn estimate_repeat_count(&self, boundary_ratio: f64) -> u32 {
        match (&self.noise, self.ratio) {
            (Noise::Measured(samples), Some(ratio)) => {
                ratio_interval::estimate_repeat_count(samples, (ratio / boundary_ratio).ln())
            }
            _ => DEFAULT_REPEAT_COUNT,
        }
    }
}

impl Noise {
    fn new(samples: &[DurationSample; 2], sorted_values: &[Vec<f64>; 2]) -> Self {
        let is_exact = |side: usize| match &sorted_values[side][..] {
            [first, .., last] if first != last => false,
            _ => samples[side].metric.is_exact,
        };
        if is_exact(0) && is_exact(1) {
            return Self::Absent;
        }
        let uncertainties = samples.each_ref().map(|sample| sample.metric.get_uncertainty());
        let counts = samples.each_ref().map(|sample| sample.metric.get_measurement_count());
        let is_known = uncertainties.iter().all(Option::is_some) || counts[0].max(counts[1]) > 1;
        if !is_known || sorted_values.iter().any(|values| values[0] <= 0.0) {
            return Self::Unknown;
        }
        Self::Measured(Box::new([0, 1].map(|side| {
            match (&sorted_values[side][..], uncertainties[side]) {
                (&[mean], Some(uncertainty)) => {
                    LogSample::from_stated_error(mean, uncertainty.variance.sqrt(), counts[side])
                }
                (values, _) => LogSample::from_repeats(values),
            }
        })))
    }
}
