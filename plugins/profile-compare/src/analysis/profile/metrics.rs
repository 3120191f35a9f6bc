//! The metrics of one run, and the choice of its duration.

use crate::analysis::breakdown::Breakdown;
use crate::event_name::EventName;
use crate::model::{Function, IndexMap, SECONDS};
use runlens_plugin_api::{Better, Job, Metric, MetricInfo, Result, RunInfo};

const WALL_TIME: &str = "wall time";
const CPU_TIME: &str = "CPU time";
const MEASURING_WINDOW: &str = "measuring window";
const BUSIEST_THREAD_TIME: &str = "time of the busiest thread";
/// The `duration_roughness` of a wall time from samples.
const SAMPLED_ROUGHNESS: u8 = 2;

fn create_metric(name: &str, value: f64, unit: &str) -> Metric {
    Metric { better: Some(Better::Lower), ..Metric::new(name, value, unit) }
}

/// Writes the metrics, and sets the duration in `info`. `keys` has the scope of each function.
/// A single recording does not measure the noise of a whole-run metric, so none has an error.
pub fn write_metrics(
    job: &mut Job,
    breakdown: &Breakdown,
    keys: &[String],
    info: &mut RunInfo,
) -> Result<()> {
    let metadata = &breakdown.profile.metadata;
    if let Some(seconds) = metadata.wall_time {
        job.add(create_metric(WALL_TIME, seconds, SECONDS))?;
        if metadata.has_cpu_time() {
            // Each end of the run is known to within one sampling period.
            let mut wall_info = MetricInfo::new(WALL_TIME);
            wall_info.floor = breakdown.get_mean_period().map(|period| 2.0 * period);
            job.add(wall_info)?;
        }
    }
    if let Some(seconds) = metadata.measuring_window {
        job.add(Metric::new(MEASURING_WINDOW, seconds, SECONDS))?;
    }

    let event = EventName::parse(&metadata.event).base;
    // A comparison may revise a run's clock rate, so its metrics stay in cycles where cycles suffice.
    let has_cpu_time_metric =
        metadata.has_cpu_time() && (metadata.core_clocks.is_empty() || metadata.is_hybrid());
    let duration = if metadata.wall_time.is_some() {
        Some((WALL_TIME, SAMPLED_ROUGHNESS))
    } else if has_cpu_time_metric {
        Some((CPU_TIME, RunInfo::CPU_TIME_ROUGHNESS))
    } else if !metadata.core_clocks.is_empty() {
        Some((event, RunInfo::CPU_TIME_ROUGHNESS))
    } else if metadata.measuring_window.is_some() {
        Some((MEASURING_WINDOW, RunInfo::MEASURING_WINDOW_ROUGHNESS))
    } else {
        None
    };
    info.duration_metric = duration.map(|(name, _)| name.into());
    info.duration_roughness = duration.map(|(_, roughness)| roughness);

    let writer = FunctionMetrics { breakdown, keys };
    if metadata.is_maqao() {
        return writer.write_metric(job, "time", SECONDS, |function| function.wall_share);
    } else if !metadata.core_clocks.is_empty() {
        writer.write_metric(job, event, "cycles", |function| function.cycles)?;
    } else if !metadata.is_timed() {
        writer.write_metric(job, event, &metadata.unit, |function| function.amount)?;
    }
    if has_cpu_time_metric {
        if let Some(seconds) = metadata.get_max_thread_amount() {
            job.add(create_metric(BUSIEST_THREAD_TIME, seconds, SECONDS))?;
        }
        writer.write_metric(job, CPU_TIME, SECONDS, |function| function.amount)?;
    }
    Ok(())
}

struct FunctionMetrics<'a> {
    breakdown: &'a Breakdown,
    keys: &'a [String],
}

#[derive(Default)]
struct ScopeSum {
    value: f64,
    sample_count: Option<f64>,
}

impl FunctionMetrics<'_> {
    /// Writes the metric `name` for the whole run, and for each function with its sampling error.
    fn write_metric(
        &self,
        job: &mut Job,
        name: &str,
        unit: &str,
        get_value: fn(&Function) -> Option<f64>,
    ) -> Result<()> {
        let profile = &self.breakdown.profile;
        let mut sums = IndexMap::<&str, ScopeSum>::default();
        for (function, key) in profile.functions.iter().zip(self.keys) {
            let sum = sums.entry(key).or_default();
            sum.value += get_value(function).unwrap_or(0.0);
            if let Some(sample_count) = function.sample_count {
                *sum.sample_count.get_or_insert(0.0) += sample_count;
            }
        }
        let mut info = MetricInfo::new(name);
        info.is_zero_if_absent = true;
        if let Some(sample_count) = profile.metadata.sample_count {
            let total = if unit == profile.metadata.unit {
                self.breakdown.total_amount
            } else {
                sums.values().map(|sum| sum.value).sum()
            };
            job.add(create_metric(name, total, unit))?;
            if self.breakdown.get_mean_period().is_some() {
                info.floor = Some(total / sample_count.max(1) as f64);
            }
        }
        for (scope, sum) in sums {
            let error = sum.sample_count.map(|count| sum.value / count.max(1.0).sqrt());
            job.add(Metric { error, ..create_metric(name, sum.value, unit) }.scope(scope))?;
        }
        if profile.metadata.has_lost_samples {
            info.is_doubtful = true;
            info.note = "samples were lost".into();
        } else if name == CPU_TIME && profile.metadata.is_time_estimated {
            info.note = "estimated".into();
        }
        job.add(info)
    }
}
