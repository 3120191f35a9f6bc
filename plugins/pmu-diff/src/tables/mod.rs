//! The tables that the import writes and the analyses read.

mod reading;
mod writing;

pub use writing::write_run;

use crate::model::{RepeatStatistic, Target, Times, ToolMetric};
use runlens_plugin_api::{Batch, ColumnSpec, Label, Number, Row};
use smol_str::SmolStr;

pub const NAME_PROPERTY: &str = "name";
/// The tables that the analyses read.
pub const INPUT_TABLES: [&str; 4] =
    [TotalRow::TABLE, RepeatRow::TABLE, IntervalRow::TABLE, ToolMetricRow::TABLE];

/// An event in one repeat, summed over scopes and intervals.
#[derive(Debug, Clone, Default)]
pub struct TotalRow {
    pub repeat: u32,
    pub event: SmolStr,
    pub value: Option<Number>,
    pub unit: SmolStr,
    pub row_count: u64,
    pub not_counted_rows: u64,
    pub not_supported_rows: u64,
    pub running_pct: Option<f64>,
    pub plus_minus_pct: Option<f64>,
    /// For one core type of a hybrid CPU, the name of the total over all core types.
    pub part_of: Option<SmolStr>,
}

/// The metadata of one execution.
#[derive(Debug, Clone, Default)]
pub struct RepeatRow {
    pub repeat: u32,
    pub title: String,
    pub times: Times,
    pub thread_count: Option<u32>,
    pub is_reduced: bool,
    pub target: Target,
    pub statistic: RepeatStatistic,
    /// The reason that its values are invalid, or empty.
    pub failure: String,
}

/// Returns the name of `variant` in the list `names`.
fn get_variant_name<T: PartialEq>(names: &[(T, &'static str)], variant: &T) -> &'static str {
    names.iter().find(|(candidate, _)| candidate == variant).map_or("", |(_, name)| name)
}

fn parse_variant<T: Copy + Default>(names: &[(T, &str)], name: &str) -> T {
    names
        .iter()
        .find(|(_, candidate)| *candidate == name)
        .map_or_else(T::default, |(variant, _)| *variant)
}

/// An event in one interval, over the units that counted it.
#[derive(Debug, Clone, Copy)]
pub struct IntervalRow {
    pub repeat: u32,
    pub event: Label,
    pub interval: u32,
    pub end_seconds: Option<f64>,
    pub per_second: Option<f64>,
    pub unit_count: u32,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
    /// The population standard deviation.
    pub deviation: f64,
}

/// An event in one scope, summed over intervals.
pub struct ScopeRow {
    pub repeat: u32,
    pub event: Label,
    pub scope: Label,
    pub value: f64,
}

pub struct ToolMetricRow {
    pub repeat: u32,
    pub metric: ToolMetric,
}

impl Row for TotalRow {
    const TABLE: &'static str = "totals";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("repeat", rows.iter().map(|row| row.repeat))
            .with("event", rows.iter().map(|row| &*row.event))
            .with("value", rows.iter().map(|row| row.value))
            .with("unit", rows.iter().map(|row| &*row.unit))
            .with("rows", rows.iter().map(|row| row.row_count))
            .with("not_counted", rows.iter().map(|row| row.not_counted_rows))
            .with("not_supported", rows.iter().map(|row| row.not_supported_rows))
            .with("running_pct", rows.iter().map(|row| row.running_pct))
            .with("plus_minus_pct", rows.iter().map(|row| row.plus_minus_pct))
            .with("part_of", rows.iter().map(|row| row.part_of.as_deref()))
    }
}

impl Row for RepeatRow {
    const TABLE: &'static str = "repeats";

    fn batch(rows: &[Self]) -> Batch {
        let create_seconds_column = |name| ColumnSpec::new(name, "").unit("s");
        Batch::new()
            .with("repeat", rows.iter().map(|row| row.repeat))
            .with("title", rows.iter().map(|row| &*row.title))
            .with(create_seconds_column("elapsed_s"), rows.iter().map(|row| row.times.elapsed))
            .with(
                create_seconds_column("elapsed_error_s"),
                rows.iter().map(|row| row.times.elapsed_error),
            )
            .with(create_seconds_column("user_s"), rows.iter().map(|row| row.times.user))
            .with(create_seconds_column("sys_s"), rows.iter().map(|row| row.times.system))
            .with("runs", rows.iter().map(|row| row.times.run_count))
            .with("threads", rows.iter().map(|row| row.thread_count))
            .with("reduced", rows.iter().map(|row| row.is_reduced))
            .with(
                create_seconds_column("elapsed_rounding_s"),
                rows.iter().map(|row| row.times.elapsed_rounding),
            )
            .with(create_seconds_column("counted_s"), rows.iter().map(|row| row.times.counted))
            .with("target", rows.iter().map(|row| get_variant_name(&Target::NAMES, &row.target)))
            .with(
                "statistic",
                rows.iter().map(|row| get_variant_name(&RepeatStatistic::NAMES, &row.statistic)),
            )
            .with("failure", rows.iter().map(|row| &*row.failure))
    }
}

impl Row for IntervalRow {
    const TABLE: &'static str = "intervals";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with(ColumnSpec::new("repeat", "Repeat"), rows.iter().map(|row| row.repeat))
            .with(ColumnSpec::new("event", "Event"), rows.iter().map(|row| row.event))
            .with("interval", rows.iter().map(|row| row.interval))
            .with(
                ColumnSpec::new("end_s", "Time").unit("s"),
                rows.iter().map(|row| row.end_seconds),
            )
            .with(
                ColumnSpec::new("per_second", "Per second"),
                rows.iter().map(|row| row.per_second),
            )
            .with("units", rows.iter().map(|row| row.unit_count))
            .with(ColumnSpec::new("value", "Value"), rows.iter().map(|row| row.sum))
            .with(ColumnSpec::new("min", "Least"), rows.iter().map(|row| row.min))
            .with(ColumnSpec::new("max", "Most"), rows.iter().map(|row| row.max))
            .with(ColumnSpec::new("std", "Deviation"), rows.iter().map(|row| row.deviation))
    }
}

impl Row for ScopeRow {
    const TABLE: &'static str = "scopes";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("repeat", rows.iter().map(|row| row.repeat))
            .with(ColumnSpec::new("event", "Event"), rows.iter().map(|row| row.event))
            .with("scope", rows.iter().map(|row| row.scope))
            .with("value", rows.iter().map(|row| row.value))
    }
}

impl Row for ToolMetricRow {
    const TABLE: &'static str = "printed";

    fn batch(rows: &[Self]) -> Batch {
        Batch::new()
            .with("repeat", rows.iter().map(|row| row.repeat))
            .with("name", rows.iter().map(|row| &*row.metric.name))
            .with("scope", rows.iter().map(|row| &*row.metric.scope))
            .with("value", rows.iter().map(|row| row.metric.value))
            .with("unit", rows.iter().map(|row| &*row.metric.unit))
    }
}
