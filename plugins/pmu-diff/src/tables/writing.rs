//! Converts measurements to rows.

use super::{IntervalRow, NAME_PROPERTY, RepeatRow, ScopeRow, ToolMetricRow, TotalRow};
use crate::events;
use crate::model::{
    EventCounts, IndexMap, Interval, Measurement, Target, UnitStatistics, round_decimal_sum,
};
use runlens_plugin_api::{Job, Label, Number, Property, Result};

/// Writes the tables of the run `name`. Each measurement is paired with the index of its repeat.
pub fn write_run(job: &mut Job, name: &str, measurements: &[(u32, Measurement)]) -> Result<()> {
    job.declare::<TotalRow>()?;
    job.declare::<IntervalRow>()?;
    job.declare::<ScopeRow>()?;
    job.declare::<ToolMetricRow>()?;
    job.add(Property::new(NAME_PROPERTY, name))?;
    let mut titles = measurements.iter().map(|(_, measurement)| &measurement.title);
    if let Some(title) = titles.find(|title| !title.is_empty()) {
        job.add(Property::new("measured", title))?;
    }
    for (repeat, measurement) in measurements {
        write_measurement(job, *repeat, measurement)?;
    }
    Ok(())
}

fn write_measurement(job: &mut Job, repeat: u32, measurement: &Measurement) -> Result<()> {
    job.add(RepeatRow {
        repeat,
        title: measurement.title.clone(),
        times: measurement.times,
        thread_count: measurement.thread_count,
        is_reduced: measurement.is_reduced,
        target: measurement.target,
        statistic: measurement.statistic,
        failure: measurement
            .failure
            .as_ref()
            .map_or(String::new(), |failure| failure.reason.clone()),
    })?;
    for total in build_totals(repeat, measurement) {
        job.add(total)?;
    }
    for metric in &measurement.tool_metrics {
        job.add(ToolMetricRow { repeat, metric: metric.clone() })?;
    }
    let event_labels: Vec<_> = measurement.events.keys().map(|name| job.label(name)).collect();
    for (&event, counts) in event_labels.iter().zip(measurement.events.values()) {
        write_event_series(job, repeat, event, counts)?;
    }
    for (name, series) in &measurement.metric_series {
        let event = job.label(name);
        for &(interval, value) in series {
            job.add(create_interval_row(
                repeat,
                event,
                interval,
                UnitStatistics::from_value(value),
            ))?;
        }
    }
    write_scope_totals(job, repeat, measurement, &event_labels)
}

fn create_interval_row(
    repeat: u32,
    event: Label,
    interval: Interval,
    statistics: UnitStatistics,
) -> IntervalRow {
    IntervalRow {
        repeat,
        event,
        interval: interval.index,
        end_seconds: interval.end_seconds,
        per_second: None,
        unit_count: statistics.unit_count,
        sum: statistics.sum,
        min: statistics.min,
        max: statistics.max,
        deviation: statistics.compute_deviation(),
    }
}

fn write_event_series(
    job: &mut Job,
    repeat: u32,
    event: Label,
    counts: &EventCounts,
) -> Result<()> {
    let mut next_index = 0;
    let mut previous_end = 0.0;
    for &(interval, statistics) in &counts.series {
        // Intervals in which the event was not counted are assumed to have equal lengths.
        let interval_count = f64::from((interval.index - next_index).saturating_add(1));
        let length = interval.end_seconds.map(|end| (end - previous_end) / interval_count);
        let per_second =
            length.filter(|&length| length > 0.0).map(|length| statistics.sum / length);
        job.add(IntervalRow {
            per_second,
            ..create_interval_row(repeat, event, interval, statistics)
        })?;
        next_index = interval.index.saturating_add(1);
        previous_end = interval.end_seconds.unwrap_or(0.0);
    }
    Ok(())
}

fn write_scope_totals(
    job: &mut Job,
    repeat: u32,
    measurement: &Measurement,
    event_labels: &[Label],
) -> Result<()> {
    let scope_labels: Vec<_> = measurement.scopes.keys().map(|name| job.label(name)).collect();
    let mut totals: Vec<_> = measurement.scope_totals.iter().collect();
    totals.sort_unstable_by_key(|(key, _)| **key);
    for (&(event_index, scope_index), &value) in totals {
        job.add(ScopeRow {
            repeat,
            event: event_labels[event_index],
            scope: scope_labels[scope_index],
            value,
        })?;
    }
    Ok(())
}

fn build_totals(repeat: u32, measurement: &Measurement) -> Vec<TotalRow> {
    let totals = measurement.events.iter().map(|(name, counts)| TotalRow {
        repeat,
        event: name.into(),
        value: counts.compute_total(),
        unit: (&counts.unit).into(),
        row_count: counts.row_count,
        not_counted_rows: counts.not_counted_rows,
        not_supported_rows: counts.not_supported_rows,
        running_pct: counts.running_pct,
        plus_minus_pct: counts.plus_minus_pct,
        part_of: None,
    });
    let mut totals = totals.collect();
    add_hybrid_totals(&mut totals, measurement);
    totals
}

/// Appends a combined row for each event that several core types of a hybrid CPU counted.
fn add_hybrid_totals(totals: &mut Vec<TotalRow>, measurement: &Measurement) {
    let mut indices_by_event = IndexMap::<_, Vec<_>>::default();
    for (index, total) in totals.iter().enumerate() {
        if let Some((_, event)) = events::split_core_pmu(&total.event) {
            indices_by_event.entry(event).or_default().push(index);
        }
    }
    let is_cpu_target = measurement.target == Target::Cpus;
    for (event, part_indices) in indices_by_event {
        if part_indices.len() < 2 || measurement.events.contains_key(&event) {
            continue;
        }
        let parts: Vec<_> = part_indices.iter().map(|&index| &totals[index]).collect();
        if let Some(total) = combine_core_types(&event, &parts, is_cpu_target) {
            for index in part_indices {
                totals[index].part_of = Some(total.event.clone());
            }
            totals.push(total);
        }
    }
}

/// Returns the total of `event` over the core types of a hybrid CPU, or `None` if none counted it.
///
/// perf scales each core type's count of a task up to the whole run, so the total is their mean,
/// weighted by the time that each ran.
fn combine_core_types(event: &str, parts: &[&TotalRow], is_cpu_target: bool) -> Option<TotalRow> {
    let get_running_pct = |part: &TotalRow| part.running_pct.unwrap_or(100.0);
    let counted_parts = || parts.iter().filter_map(|&part| Some((part, part.value?.as_f64())));
    let (main_part, _) =
        counted_parts().max_by(|a, b| get_running_pct(a.0).total_cmp(&get_running_pct(b.0)))?;
    let total_pct: f64 = counted_parts().map(|(part, _)| get_running_pct(part)).sum();
    let weighted_sum: f64 =
        counted_parts().map(|(part, value)| value * get_running_pct(part)).sum();
    let (value, running_pct) =
        if is_cpu_target || counted_parts().all(|(part, _)| get_running_pct(part) == 100.0) {
            let min_pct = counted_parts().filter_map(|(part, _)| part.running_pct).reduce(f64::min);
            (counted_parts().map(|(_, value)| value).sum(), min_pct)
        } else if (95.0..=105.0).contains(&total_pct) {
            // The counters were not multiplexed, so the products are the raw counts.
            (weighted_sum / 100.0, None)
        } else if total_pct > 0.0 {
            // Above 100%, the scaling cannot be undone, and the raw counts are a lower bound.
            (weighted_sum / total_pct.min(100.0), Some(round_decimal_sum(total_pct)))
        } else {
            return None;
        };
    Some(TotalRow {
        repeat: main_part.repeat,
        event: event.into(),
        value: Some(Number::Int(value.round() as i64)),
        unit: main_part.unit.clone(),
        running_pct,
        plus_minus_pct: main_part.plus_minus_pct,
        ..TotalRow::default()
    })
}
