//! Infers from perf's derived metrics the elapsed time that `-x` and `-j` omit, the target of the
//! measurement, and the statistic that `-r` printed.

use crate::events;
use crate::model::{EventCounts, Measurement, RepeatStatistic, Target};
use runlens_plugin_common::numbers::{is_digits, parse_float};

/// The rounding error of a clock that is printed in milliseconds with two decimals.
const CLOCK_ROUNDING_MS: f64 = 0.005;
/// `sleep` itself uses less CPU time than this.
const MAX_SLEEP_CPU_MS: f64 = 50.0;
/// A printed clock that exceeds the mean clock by this factor may be a sum of runs.
const MIN_SUM_RATIO: f64 = 1.25;

/// A printed value, with the maximum error of its rounding.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rounded {
    value: f64,
    max_error: f64,
}

/// The metric that perf prints beside a count.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RowMetric {
    /// The clock event over the mean elapsed time.
    CpusUtilized(Rounded),
    /// The count per second of the mean clock.
    Rate(Rounded),
}

impl RowMetric {
    /// Returns `None` for a `value` without decimals: under a decimal comma, `-x` truncates it.
    pub fn parse(value: &str, unit: &str) -> Option<Self> {
        let parse_scaled = |scale: f64| {
            let decimals = value.rsplit_once(['.', ',']).map(|parts| parts.1)?;
            let max_error = 0.5 * 0.1f64.powi(decimals.len().min(15) as i32) * scale;
            let value = parse_float(value).filter(|value| *value >= 0.0 && is_digits(decimals))?;
            Some(Rounded { value: value * scale, max_error })
        };
        match unit.trim() {
            "/sec" => parse_scaled(1.0).map(Self::Rate),
            "K/sec" => parse_scaled(1e3).map(Self::Rate),
            "M/sec" => parse_scaled(1e6).map(Self::Rate),
            "G/sec" | "GHz" => parse_scaled(1e9).map(Self::Rate),
            unit if unit.starts_with("CPUs utilized") || unit.contains("CPUs_utilized") => {
                parse_scaled(1.0).map(Self::CpusUtilized)
            }
            _ => None,
        }
    }
}

/// The most precise metrics of one execution.
#[derive(Default)]
pub struct TimingEvidence {
    /// A clock in milliseconds, with its CPU utilization.
    utilization: Option<(f64, Rounded)>,
    /// The mean clock in milliseconds that a rate implies, with its relative error.
    implied_clock: Option<(f64, f64)>,
}

impl TimingEvidence {
    pub fn add_row(&mut self, event: &str, unit: &str, value: f64, metric: RowMetric) {
        match metric {
            RowMetric::CpusUtilized(utilization) if value > 0.0 && events::is_clock(event) => {
                let clock_ms = events::convert_clock_to_ms(value, unit);
                if self.utilization.is_none_or(|(best_ms, _)| clock_ms > best_ms) {
                    self.utilization = Some((clock_ms, utilization));
                }
            }
            RowMetric::Rate(rate) if value > 0.0 && rate.value > 0.0 => {
                let relative_error = rate.max_error / rate.value + 0.5 / value;
                if self.implied_clock.is_none_or(|(_, best_error)| relative_error < best_error) {
                    self.implied_clock = Some((1e3 * value / rate.value, relative_error));
                }
            }
            _ => {}
        }
    }

    /// Sets `statistic`, `target` and a missing elapsed time of `measurement`.
    pub fn apply_to(&self, measurement: &mut Measurement) {
        measurement.statistic = self.classify_statistic(measurement);
        measurement.target = self.refine_target(measurement);
        if measurement.times.elapsed.is_none() && measurement.failure.is_none() {
            self.derive_elapsed(measurement);
        }
    }

    fn refine_target(&self, measurement: &Measurement) -> Target {
        let Some((name, clock_ms)) = find_clock(measurement) else { return measurement.target };
        // `cpu-clock` is the default of `-a`, and then equals the elapsed time on each CPU.
        let has_all_cpus_busy = self.utilization.is_some_and(|(_, Rounded { value, .. })| {
            value > 1.5 && (value / value.round() - 1.0).abs() < 0.005
        });
        match measurement.target {
            Target::Sleep if clock_ms > MAX_SLEEP_CPU_MS => Target::Attached,
            Target::Unknown if name.starts_with("cpu-clock") && has_all_cpus_busy => Target::Cpus,
            target => target,
        }
    }

    /// Returns the elapsed time in seconds, and the difference that its rounding could cause.
    fn divide_clock(&self) -> Option<(f64, f64)> {
        let (clock_ms, Rounded { value, max_error }) = self.utilization?;
        if value == 0.0 {
            // Only a lower bound is known.
            let seconds = clock_ms / 1e3 / max_error;
            return Some((seconds, seconds * 2.0 / 3.0));
        }
        let seconds = clock_ms / 1e3 / value;
        Some((seconds, 2.0 * seconds * max_error / (value + max_error)))
    }

    /// With `-r`, the clock over its utilization is the mean elapsed time in every version of perf,
    /// whereas `duration_time` may be that of the last run or the sum.
    fn derive_elapsed(&self, measurement: &mut Measurement) {
        let statistic = measurement.statistic;
        let duration_event = measurement.events.iter().find_map(|(name, counts)| {
            let is_duration = name.split(':').next() == Some("duration_time");
            let seconds = counts.compute_total()?.as_f64() / 1e9;
            (is_duration && seconds > 0.0).then_some((seconds, counts.plus_minus_pct))
        });
        let quotient = self.divide_clock();
        let is_mean = match (statistic, quotient) {
            (RepeatStatistic::Single | RepeatStatistic::Mean, _) => true,
            (RepeatStatistic::Unspecified, None) => true,
            (_, None) => false,
            (_, Some((seconds, rounding))) => {
                duration_event.is_some_and(|(duration, _)| (duration - seconds).abs() <= rounding)
            }
        };
        let times = &mut measurement.times;
        if let Some((seconds, _)) = duration_event
            && is_mean
        {
            times.elapsed = Some(seconds);
        } else if let Some((seconds, rounding)) = quotient {
            times.elapsed = Some((seconds * 1e9).round() / 1e9);
            times.elapsed_rounding = Some(rounding);
        } else {
            return;
        }
        if let Some((seconds, Some(percent))) = duration_event
            && !matches!(statistic, RepeatStatistic::Sum | RepeatStatistic::PossibleSum)
        {
            times.elapsed_error = Some(seconds * percent / 100.0);
        }
    }

    /// perf 6.1 prints the last run of `-r`, 6.2 to 6.4 the sum, and other versions the mean. Rates
    /// are per mean clock, so the clock that they imply equals the printed one only for a mean.
    fn classify_statistic(&self, measurement: &Measurement) -> RepeatStatistic {
        let mut percents: Vec<_> =
            measurement.events.values().filter_map(|counts| counts.plus_minus_pct).collect();
        let run_count = measurement.times.run_count.filter(|&count| count > 1).map(f64::from);
        if percents.is_empty() && run_count.is_none() {
            return RepeatStatistic::Single;
        }
        percents.retain(|&percent| percent > 0.0);
        percents.sort_by(f64::total_cmp);
        if let Some((ratio, tolerance)) = self.compare_clocks(measurement) {
            let is_sum = |run_count| {
                let median = percents.get(percents.len() / 2).copied().unwrap_or(0.0);
                (median / compute_sum_percent(run_count) - 1.0).abs() < 0.3
            };
            return match run_count {
                _ if (ratio - 1.0).abs() <= tolerance => RepeatStatistic::Mean,
                _ if ratio < MIN_SUM_RATIO => RepeatStatistic::LastRun,
                Some(run_count) if is_sum(run_count) => RepeatStatistic::Sum,
                _ => RepeatStatistic::PossibleSum,
            };
        }
        // The `+-` of a sum depends on the number of runs only, so it is similar for all events.
        let (Some(&min), Some(&max)) = (percents.first(), percents.last()) else {
            return RepeatStatistic::Unspecified;
        };
        let expected = run_count.map(compute_sum_percent);
        match expected {
            Some(expected) if min > 0.9 * expected && max < 1.1 * expected => {
                if percents.len() > 2 { RepeatStatistic::Sum } else { RepeatStatistic::PossibleSum }
            }
            None if percents.len() > 1 && min > 2.5 && max < 1.1 * min => {
                RepeatStatistic::PossibleSum
            }
            _ => RepeatStatistic::Unspecified,
        }
    }

    /// Returns the printed clock over the implied one, and the tolerance that rounding requires.
    fn compare_clocks(&self, measurement: &Measurement) -> Option<(f64, f64)> {
        if !measurement.scopes.is_empty() {
            return None;
        }
        let (_, clock_ms) = find_clock(measurement)?;
        let (implied_ms, relative_error) = self.implied_clock?;
        let ratio = clock_ms / implied_ms;
        let tolerance = relative_error + CLOCK_ROUNDING_MS / clock_ms;
        // Some versions print rates that are wrong by a factor of 1000 or more.
        ((0.1..10.0).contains(&ratio) && tolerance < 0.05).then_some((ratio, tolerance))
    }
}

/// Returns the `+-` that perf prints for the running sums of `run_count` equal values.
fn compute_sum_percent(run_count: f64) -> f64 {
    100.0 * ((run_count + 1.0) / 12.0).sqrt() / run_count
}

/// Returns the name of the first clock event, and its value in milliseconds.
fn find_clock(measurement: &Measurement) -> Option<(&str, f64)> {
    let convert = |counts: &EventCounts| {
        Some(events::convert_clock_to_ms(counts.compute_total()?.as_f64(), &counts.unit))
    };
    let mut clocks = measurement.events.iter().filter(|(name, _)| events::is_clock(name));
    clocks.find_map(|(name, counts)| Some((&**name, convert(counts)?)))
}
