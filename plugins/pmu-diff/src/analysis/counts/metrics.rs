//! Builds a run's metrics from its times, ratios and events.

use super::normalization::Normalization;
use crate::events::{self, CPU_TIME};
use crate::model::{IndexMap, RepeatStatistic, Target};
use crate::run::ratios::{self, TOP_DOWN_CATEGORIES};
use crate::run::{COUNT_FLOOR, ELAPSED, Event, MODE_FLOOR_NS, RepeatValues, Run, WINDOW};
use crate::tables::ToolMetricRow;
use runlens_plugin_api::figures::nanoseconds;
use runlens_plugin_api::{Better, MetricInfo};

/// A metric with its value in each repeat.
pub struct RunMetric {
    pub info: MetricInfo,
    pub scope: String,
    pub unit: String,
    pub values: RepeatValues,
    pub better: Option<Better>,
    /// The standard error of each value, as a fraction of it.
    pub relative_error: Option<f64>,
}

impl RunMetric {
    fn new(name: &str, group: &str, unit: &str, values: RepeatValues) -> Self {
        let mut info = MetricInfo::new(name);
        info.group = group.into();
        Self {
            info,
            scope: String::new(),
            unit: unit.into(),
            values,
            better: None,
            relative_error: None,
        }
    }

    fn from_time(name: &str, values: RepeatValues, floor_ns: f64) -> Self {
        let mut metric = Self::new(name, "time", "ns", values);
        metric.better = Some(Better::Lower);
        metric.info.floor = Some(floor_ns);
        metric
    }

    fn from_event(
        name: &str,
        event: &Event,
        target: Target,
        normalization: &Normalization,
    ) -> Self {
        let metric_name = event.part_of.as_deref().unwrap_or(name);
        let group = event.kind.group;
        let is_time = nanoseconds(&event.unit).is_some();
        // Times are not normalized, because they are the quantity that the counts explain.
        let mut metric = if is_time {
            Self::new(metric_name, group, &event.unit, event.values.clone())
        } else {
            let unit = normalization.format_unit(&event.unit);
            Self::new(metric_name, group, &unit, normalization.normalize_values(&event.values))
        };
        if event.part_of.is_some()
            && let Some((core_pmu, _)) = events::split_core_pmu(name)
        {
            metric.scope = core_pmu.into();
        }
        metric.info.floor = Some(if is_count(name, event) {
            COUNT_FLOOR * normalization.compute_scale()
        } else {
            0.0
        });
        if is_time || event.kind.cost_ns.is_some() || event.kind.topic == events::CYCLES {
            metric.better = Some(Better::Lower);
        }
        metric.relative_error = event.relative_error;
        if event.values.is_empty() {
            metric.add_note(describe_missing_event(name, event));
            return metric;
        }
        if let Some(percent) = event.running_pct {
            metric.add_note(&format!("multiplexed, ran {percent}%"));
        }
        if event.is_lower_bound {
            metric.add_note("lower bound: the core types were multiplexed");
        }
        if event.is_user_only {
            metric.add_note("user mode only (:u)");
        }
        if event.kind.topic == CPU_TIME && target == Target::Cpus {
            metric.add_note("includes idle time");
            metric.better = None;
        }
        metric
    }

    fn add_note(&mut self, note: &str) {
        if !self.info.note.is_empty() {
            self.info.note.push_str("; ");
        }
        self.info.note.push_str(note);
    }

    /// Records how the failures of `run` and `perf stat -r` affect this metric.
    fn add_repeat_info(&mut self, run: &Run, has_reported_elapsed: bool) {
        self.relative_error = self.relative_error.filter(|error| error.is_finite());
        if self.relative_error.is_some() {
            self.info.repeats = run.repeats[0].times.run_count;
        }
        // The elapsed time of `perf stat -r` is a mean in every version.
        let is_mean = has_reported_elapsed && [ELAPSED, WINDOW].contains(&&*self.info.name);
        if run.has_failed {
            self.info.is_doubtful = true;
            self.add_note("incomplete run");
        } else if run.may_be_summed && !is_mean {
            self.info.is_doubtful = true;
            self.add_note("may be the sum over perf stat -r");
        } else if run.repeats[0].statistic == RepeatStatistic::LastRun && !is_mean {
            self.add_note("last run of perf stat -r");
        }
    }
}

/// Returns `false` for a value with a unit, and for a user-defined value such as a ratio.
fn is_count(name: &str, event: &Event) -> bool {
    event.unit.is_empty()
        && (!event.kind.topic.is_empty()
            || events::split_statistic(name).0.is_some()
            || event.values.iter_floats().all(|value| value.fract() == 0.0))
}

fn describe_missing_event(name: &str, event: &Event) -> &'static str {
    if event.is_unsupported {
        "not supported"
    } else if is_hidden_by_user_mode(name, event) {
        "not measured in user mode (:u)"
    } else {
        "not counted"
    }
}

pub fn is_hidden_by_user_mode(name: &str, event: &Event) -> bool {
    events::is_invisible_in_user_mode(name)
        || event.is_user_only && events::is_invisible_in_user_mode(&format!("{name}:u"))
}

/// Returns the times, then the ratios, the events, and the metrics that the tool printed.
pub fn build_metrics(run: &Run, normalization: &Normalization) -> Vec<RunMetric> {
    let mut metrics = build_time_metrics(run);
    for ratio in ratios::compute_ratios(run) {
        let metric =
            metrics.push_mut(RunMetric::new(&ratio.name, ratio.group, ratio.unit, ratio.values));
        metric.better = ratio.better;
        metric.info.floor = Some(ratio.noise_floor);
    }
    let target = run.get_target();
    metrics.extend(
        run.events
            .iter()
            .map(|(name, event)| RunMetric::from_event(name, event, target, normalization)),
    );
    metrics.extend(build_tool_metrics(run));

    let has_reported_elapsed = !run.get_reported_elapsed().is_empty();
    for metric in metrics.iter_mut().filter(|metric| !metric.values.is_empty()) {
        metric.add_repeat_info(run, has_reported_elapsed);
    }
    metrics
}

/// Returns the elapsed time or the measuring window, the CPU time, and its parts.
fn build_time_metrics(run: &Run) -> Vec<RunMetric> {
    let roundings = run.repeats.iter().filter_map(|repeat| repeat.times.elapsed_rounding);
    let mut window =
        RunMetric::from_time(ELAPSED, run.get_window(), 1e9 * roundings.fold(0.0, f64::max));
    if run.get_target() == Target::Attached {
        window.info.name = WINDOW.into();
        window.better = None;
    }
    let times = run.repeats[0].times;
    window.relative_error =
        times.elapsed_error.zip(times.elapsed).map(|(error, mean)| error / mean);
    let mut cpu_time = RunMetric::from_time(CPU_TIME, run.get_cpu_time(), 0.0);
    let clock = run.iter_known_events().find(|known| known.event.kind.topic == CPU_TIME);
    cpu_time.relative_error = clock.and_then(|clock| clock.event.relative_error);
    let mut metrics = vec![
        window,
        cpu_time,
        RunMetric::from_time("user time", run.get_user_time(), MODE_FLOOR_NS),
        RunMetric::from_time("system time", run.get_system_time(), MODE_FLOOR_NS),
    ];
    metrics.retain(|metric| !metric.values.is_empty());
    metrics
}

/// Returns the metrics that the tool printed, except those that are already among the ratios.
fn build_tool_metrics(run: &Run) -> impl Iterator<Item = RunMetric> {
    let mut metrics = IndexMap::<_, RunMetric>::default();
    for ToolMetricRow { repeat, metric } in &run.tool_metrics {
        if metric.scope.is_empty()
            && TOP_DOWN_CATEGORIES.iter().any(|category| metric.name == category.name)
        {
            continue;
        }
        let run_metric =
            metrics.entry((&metric.name, &metric.scope)).or_insert_with(|| RunMetric {
                scope: metric.scope.clone(),
                ..RunMetric::new(&metric.name, "as printed", &metric.unit, RepeatValues::default())
            });
        run_metric.values.insert(*repeat, metric.value.into());
    }
    metrics.into_values()
}
