//! A row of `perf stat`, and predicates on its fields, shared by the three output forms.

use super::timing::RowMetric;
use crate::events;
use crate::import::source::parse_missing_reading;
use crate::model::Reading;
use runlens_plugin_common::numbers::{Figure, is_digits};
use std::borrow::Cow;

const UNITS: [&str; 14] = [
    "msec", "ns", "us", "usec", "sec", "Joules", "Watts", "mWatts", "MiB", "MB", "Bytes", "C", "M",
    "MHz",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RowTime {
    /// The row covers the entire execution.
    Total,
    /// The end of an interval, in seconds.
    IntervalEnd(f64),
    /// The sum of the intervals.
    Summary,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value {
    Resolved(Reading),
    /// A number whose `.` or `,` may be a decimal mark or a group separator.
    Unresolved(Figure),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Row<'a> {
    pub row_time: RowTime,
    /// With the cgroup, if there is one.
    pub scope: Cow<'a, str>,
    pub is_thread_scope: bool,
    /// Whether it counts a cgroup other than the root, which includes idle time.
    pub is_cgroup_scope: bool,
    pub value: Value,
    pub unit: Cow<'a, str>,
    pub event: Cow<'a, str>,
    pub running_pct: Option<f64>,
    pub plus_minus_pct: Option<f64>,
    pub decimal_mark: Option<char>,
    /// Only parsed outside intervals.
    pub metric: Option<RowMetric>,
    /// In `-x`, the number of fields after the running percentage. A complete row has 2.
    pub metric_field_count: usize,
    /// Whether its format rules out that the measured program printed it.
    pub has_perf_format: bool,
    /// Whether its event, unit and value are plausible for perf.
    pub has_plausible_event: bool,
}

impl<'a> Row<'a> {
    pub fn new(
        row_time: RowTime,
        value: Value,
        unit: impl Into<Cow<'a, str>>,
        event: impl Into<Cow<'a, str>>,
    ) -> Self {
        Self {
            row_time,
            scope: "".into(),
            is_thread_scope: false,
            is_cgroup_scope: false,
            metric: None,
            metric_field_count: 0,
            value,
            unit: unit.into(),
            event: event.into(),
            running_pct: None,
            plus_minus_pct: None,
            decimal_mark: None,
            has_perf_format: true,
            has_plausible_event: true,
        }
    }

    pub fn add_cgroup(&mut self, cgroup: &str) {
        if !cgroup.is_empty() {
            self.is_cgroup_scope = cgroup != "/";
            self.scope = format!("{} {cgroup}", self.scope).trim_start().to_owned().into();
        }
    }
}

/// Parses a value of `-x` or `-j`, whose digits are not grouped.
pub fn parse_ungrouped_value(text: &str) -> Option<Value> {
    let number = Figure::parse(text).map(|number| Reading::Value(number.ungrouped()));
    number.or_else(|| parse_missing_reading(text)).map(Value::Resolved)
}

pub fn is_unit(word: &str) -> bool {
    UNITS.contains(&word)
}

/// Matches the end of an interval, which has nine decimals.
pub fn is_timestamp(word: &str) -> bool {
    word.split_once('.').is_some_and(|(seconds, decimals)| {
        is_digits(seconds) && is_digits(decimals) && decimals.len() == 9
    })
}

pub fn is_cpu(word: &str) -> bool {
    word.strip_prefix("CPU").is_some_and(is_digits)
}

/// Matches a scope such as `S0-D0-C1` or `N0`, which is followed by its CPU count.
pub fn is_aggregate(word: &str) -> bool {
    let is_part = |part: &str| is_digits(part.trim_start_matches(|c: char| c.is_ascii_uppercase()));
    word.starts_with(['S', 'N']) && word.split('-').all(|part| is_part(part) && !is_digits(part))
}

/// Matches `COMM-TID`, or its last word if `COMM` contains spaces.
pub fn is_thread_name(word: &str) -> bool {
    word.rsplit_once('-').is_some_and(|(_, id)| is_digits(id))
}

pub fn is_valid_event_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.contains(|c: char| c.is_ascii_alphabetic())
}

/// Returns `true` if `word` is recognizable as an event without any context.
pub fn is_unambiguous_event(word: &str) -> bool {
    let is_raw = word
        .strip_prefix('r')
        .is_some_and(|code| code.len() >= 3 && code.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let is_qualified =
        word.trim_end_matches(['.', ':']).contains(['_', '/']) && word.contains(['.', ':', '/']);
    let has_valid_characters =
        word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/=,".contains(&byte));
    has_valid_characters
        && (is_raw
            || (is_qualified && word.matches('/').count().is_multiple_of(2))
            || events::is_known_event(word))
}
