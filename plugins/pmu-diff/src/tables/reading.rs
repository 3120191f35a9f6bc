//! Converts the batches of an input to rows.

use super::{IntervalRow, RepeatRow, ScopeRow, ToolMetricRow, TotalRow, parse_variant};
use crate::model::{RepeatStatistic, Target, Times, ToolMetric};
use runlens_plugin_api::{Batch, Job, Label, Result, Row};
use runlens_plugin_common::tables::{read, read_floats, read_strings};

impl TotalRow {
    pub fn read_all(job: &Job, input_index: usize) -> Result<Vec<Self>> {
        read(job, input_index, Self::TABLE, |batch| {
            let repeats = batch.values("repeat")?;
            let values = batch.numbers("value")?;
            let events = read_strings(batch, "event")?;
            let units = read_strings(batch, "unit")?;
            let parents = read_strings(batch, "part_of")?;
            let row_counts = batch.values("rows")?;
            let not_counted = batch.values("not_counted")?;
            let not_supported = batch.values("not_supported")?;
            let running_pcts = read_floats(batch, "running_pct")?;
            let plus_minus_pcts = read_floats(batch, "plus_minus_pct")?;
            let rows = (0..batch.rows()).map(|index| Self {
                repeat: repeats[index],
                event: events[index].into(),
                value: values[index],
                unit: units[index].into(),
                row_count: row_counts[index],
                not_counted_rows: not_counted[index],
                not_supported_rows: not_supported[index],
                running_pct: running_pcts[index],
                plus_minus_pct: plus_minus_pcts[index],
                part_of: (!parents[index].is_empty()).then(|| parents[index].into()),
            });
            Ok(rows.collect())
        })
    }
}

impl RepeatRow {
    pub fn read_all(job: &Job, input_index: usize) -> Result<Vec<Self>> {
        read(job, input_index, Self::TABLE, |batch| {
            let repeats = batch.values("repeat")?;
            let titles = read_strings(batch, "title")?;
            let reduced_flags = batch.flags("reduced")?;
            let elapsed_times = read_floats(batch, "elapsed_s")?;
            let elapsed_errors = read_floats(batch, "elapsed_error_s")?;
            let user_times = read_floats(batch, "user_s")?;
            let system_times = read_floats(batch, "sys_s")?;
            let elapsed_roundings = read_floats(batch, "elapsed_rounding_s")?;
            let counted_times = read_floats(batch, "counted_s")?;
            let targets = read_strings(batch, "target")?;
            let statistics = read_strings(batch, "statistic")?;
            let failures = read_strings(batch, "failure")?;
            let rows = (0..batch.rows()).map(|index| Self {
                repeat: repeats[index],
                title: titles[index].into(),
                times: Times {
                    elapsed: elapsed_times[index],
                    elapsed_error: elapsed_errors[index],
                    elapsed_rounding: elapsed_roundings[index],
                    counted: counted_times[index],
                    user: user_times[index],
                    system: system_times[index],
                    run_count: get_optional_count(batch, "runs", index),
                },
                thread_count: get_optional_count(batch, "threads", index),
                is_reduced: reduced_flags[index],
                target: parse_variant(&Target::NAMES, targets[index]),
                statistic: parse_variant(&RepeatStatistic::NAMES, statistics[index]),
                failure: failures[index].into(),
            });
            Ok(rows.collect())
        })
    }
}

fn get_optional_count(batch: &Batch, column_name: &str, row_index: usize) -> Option<u32> {
    let counts = batch.values::<u32>(column_name).ok()?;
    (!batch.is_missing(column_name, row_index)).then(|| counts[row_index])
}

impl IntervalRow {
    /// Returns `true` if the events of the input were counted in intervals.
    pub fn has_timestamps(job: &Job, input_index: usize) -> Result<bool> {
        let batches = job.read(input_index as u32, Self::TABLE)?;
        Ok(batches.iter().any(|batch| (0..batch.rows()).any(|row| !batch.is_missing("end_s", row))))
    }

    pub fn read_all(job: &Job, input_index: usize) -> Result<Vec<Self>> {
        read(job, input_index, Self::TABLE, |batch| {
            let repeats = batch.values("repeat")?;
            let events = batch.values("event")?;
            let intervals = batch.values("interval")?;
            let unit_counts = batch.values("units")?;
            let end_times = read_floats(batch, "end_s")?;
            let rates = read_floats(batch, "per_second")?;
            let sums = batch.values("value")?;
            let minima = batch.values("min")?;
            let maxima = batch.values("max")?;
            let deviations = batch.values("std")?;
            let rows = (0..batch.rows()).map(|index| Self {
                repeat: repeats[index],
                event: Label(events[index]),
                interval: intervals[index],
                end_seconds: end_times[index],
                per_second: rates[index],
                unit_count: unit_counts[index],
                sum: sums[index],
                min: minima[index],
                max: maxima[index],
                deviation: deviations[index],
            });
            Ok(rows.collect())
        })
    }
}

impl ScopeRow {
    pub fn read_all(job: &Job, input_index: usize) -> Result<Vec<Self>> {
        read(job, input_index, Self::TABLE, |batch| {
            let repeats = batch.values("repeat")?;
            let values = batch.values("value")?;
            let events = batch.values("event")?;
            let scopes = batch.values("scope")?;
            let rows = (0..batch.rows()).map(|index| Self {
                repeat: repeats[index],
                event: Label(events[index]),
                scope: Label(scopes[index]),
                value: values[index],
            });
            Ok(rows.collect())
        })
    }
}

impl ToolMetricRow {
    pub fn read_all(job: &Job, input_index: usize) -> Result<Vec<Self>> {
        read(job, input_index, Self::TABLE, |batch| {
            let repeats = batch.values("repeat")?;
            let values = batch.values("value")?;
            let names = read_strings(batch, "name")?;
            let scopes = read_strings(batch, "scope")?;
            let units = read_strings(batch, "unit")?;
            let rows = (0..batch.rows()).map(|index| Self {
                repeat: repeats[index],
                metric: ToolMetric {
                    name: names[index].into(),
                    scope: scopes[index].into(),
                    value: values[index],
                    unit: units[index].into(),
                },
            });
            Ok(rows.collect())
        })
    }
}
