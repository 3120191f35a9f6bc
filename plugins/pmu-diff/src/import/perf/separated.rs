//! `perf stat -x SEP`. Nothing is quoted, and the separator may also be the decimal mark or part of
//! an event's name, so fields are identified by their contents.

use super::row::{self, Row, RowTime, parse_ungrouped_value};
use super::timing::RowMetric;
use runlens_plugin_common::numbers::{is_digits, parse_float};
use std::borrow::Cow;

/// `last_separator` is the separator of the previous row. It is tried first, and updated.
pub fn parse_row<'a>(line: &'a str, last_separator: &mut Option<String>) -> Option<Row<'a>> {
    if let Some(separator) = last_separator
        && let Some(row) = parse_with_separator(line, separator)
    {
        return Some(row);
    }
    for separator in ["\t", ";", ",", "|"].into_iter().chain(find_custom_separator(line)) {
        if let Some(row) = parse_with_separator(line, separator) {
            *last_separator = Some(separator.into());
            return Some(row);
        }
    }
    None
}

/// Returns the text between the run time and a running percentage of 100.
fn find_custom_separator(line: &str) -> Option<&str> {
    let before = &line[..line.rfind("100.00").or(line.rfind("100,00"))?];
    let separator = &before[before.trim_end_matches(|c: char| !c.is_ascii_digit()).len()..];
    (!separator.is_empty() && !separator.contains('(')).then_some(separator)
}

/// Returns `true` if `line`, which failed to parse, has the trailing fields of a row. A line with
/// only a metric is valid.
pub fn is_malformed_row(line: &str, separator: &str) -> bool {
    let before =
        line.split_once(&format!("{separator}100.00{separator}")).map_or("", |(before, _)| before);
    before.matches(separator).count() >= 3
        && !before.contains(&separator.repeat(3))
        && !before.starts_with(separator)
        && !line.contains("tma_")
}

/// Returns `true` if `line`, which failed to parse, is unterminated program output and then a row.
pub fn has_output_before_row(line: &str) -> bool {
    let Some(head) = line.find([',', ';', '\t', '|']).map(|offset| &line[..offset]) else {
        return false;
    };
    let start = head.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').len();
    (1..head.len()).contains(&start)
        && parse_row(line[start..].trim_start_matches('.'), &mut None)
            .is_some_and(|row| row.running_pct.is_some())
}

/// Returns `true` if `line` ends inside the name of a metric, or after a value with no name.
pub fn has_truncated_metric(line: &str, separator: &str) -> bool {
    const METRIC_NAMES: [&str; 9] = [
        "CPUs utilized",
        "/sec",
        "K/sec",
        "M/sec",
        "G/sec",
        "GHz",
        "insn per cycle",
        "of all branches",
        "of all cache refs",
    ];
    let mut fields = line.rsplit(separator);
    match (fields.next(), fields.next()) {
        (Some(""), Some(value)) => !value.is_empty(),
        (Some(name), _) => {
            METRIC_NAMES.iter().any(|known| known.len() > name.len() && known.starts_with(name))
        }
        (None, _) => false,
    }
}

/// Further fields of a row are ignored.
const MAX_FIELD_COUNT: usize = 40;

/// A cursor over the fields of a line. A copy of it serves as lookahead.
#[derive(Clone, Copy)]
struct FieldCursor<'a, 's> {
    line: &'a str,
    separator: &'s str,
    /// The start offset of the next field.
    start: usize,
    /// The end offsets of the remaining fields.
    ends: &'s [usize],
}

/// Fills `ends` with the end offsets of the fields of `line`, and returns their number.
fn find_field_ends(line: &str, separator: &str, ends: &mut [usize; MAX_FIELD_COUNT]) -> usize {
    let mut field_count = 0;
    let mut push_end = |offset: usize| {
        ends[field_count.min(MAX_FIELD_COUNT - 1)] = offset;
        field_count += 1;
    };
    if let [separator_byte] = *separator.as_bytes() {
        for (offset, byte) in line.bytes().enumerate() {
            if byte == separator_byte {
                push_end(offset);
            }
        }
    } else {
        for (offset, _) in line.match_indices(separator) {
            push_end(offset);
        }
    }
    push_end(line.len());
    field_count.min(MAX_FIELD_COUNT)
}

impl<'a> FieldCursor<'a, '_> {
    /// Consumes the shortest sequence of at most `max_count` fields whose text satisfies `is_complete`.
    #[inline]
    fn next_joined(
        &mut self,
        max_count: usize,
        is_complete: impl Fn(&str) -> bool,
    ) -> Option<&'a str> {
        let get_text = |end: usize| {
            let field = self.line[self.start..end].trim_ascii();
            field.strip_prefix('"').map_or(field, |rest| rest.trim_matches([' ', '"']))
        };
        let mut candidates = self.ends.iter().take(max_count).map(|&end| get_text(end)).enumerate();
        let (last_index, text) = candidates.find(|(_, text)| is_complete(text))?;
        self.start = self.ends[last_index] + self.separator.len();
        self.ends = &self.ends[last_index + 1..];
        Some(text)
    }

    #[inline]
    fn next_if(&mut self, predicate: impl Fn(&str) -> bool) -> Option<&'a str> {
        self.next_joined(1, predicate)
    }

    #[inline]
    fn next_field(&mut self) -> Option<&'a str> {
        self.next_if(|_| true)
    }

    /// Consumes a number. If the separator is a comma, the next field is its decimals if
    /// `is_decimals(integer_part, next_field)` returns `true`.
    fn next_number(&mut self, is_decimals: impl Fn(&str, &str) -> bool) -> Option<Cow<'a, str>> {
        let text = self.next_field()?;
        if self.separator == ","
            && is_digits(text)
            && let Some(decimals) = self.next_if(|field| is_decimals(text, field))
        {
            return Some(format!("{text}.{decimals}").into());
        }
        Some(text.into())
    }

    /// Consumes the timestamp or the word `summary`, if the row has one.
    #[inline]
    fn next_row_time(&mut self) -> Option<RowTime> {
        let mut lookahead = *self;
        let row_time = match lookahead.next_field()? {
            "summary" => RowTime::Summary,
            time if time.contains('.')
                && lookahead.next_if(|next| is_scope(next) || is_value(next)).is_some() =>
            {
                RowTime::IntervalEnd(time.parse().ok().filter(|time: &f64| time.is_finite())?)
            }
            _ => return Some(RowTime::Total),
        };
        self.next_field();
        Some(row_time)
    }

    /// Consumes the scope and its CPU count. Returns an empty string if the row has no scope.
    #[inline]
    fn next_scope(&mut self) -> Option<&'a str> {
        let mut lookahead = *self;
        if lookahead.next_if(is_value).is_some() {
            return Some("");
        }
        let scope = self.next_joined(MAX_FIELD_COUNT, is_scope)?;
        if row::is_aggregate(scope) {
            self.next_if(is_digits)?;
        }
        Some(scope)
    }

    #[inline]
    fn next_unit_and_event(&mut self) -> Option<(&'a str, &'a str)> {
        let unit = self.next_if(|unit| {
            !unit.contains(' ') && !unit.starts_with(|c: char| c.is_ascii_digit())
        })?;
        // Modifiers and the names of tracepoints contain colons.
        let mut lookahead = *self;
        let is_name_part =
            |field: &str| self.separator == ":" && field.starts_with(char::is_alphabetic);
        let part_count = std::iter::from_fn(|| lookahead.next_if(is_name_part)).count();
        let event = self.next_joined(MAX_FIELD_COUNT, |event| {
            event.bytes().filter(|&byte| byte == b'/').count() % 2 == 0
                && (part_count < 2 || event.split(':').count() >= part_count)
        });
        Some(match event {
            Some(event) if !event.is_empty() => (unit, event),
            // The oldest versions print no unit.
            _ => ("", unit),
        })
    }

    /// Consumes the cgroup, the percentages and the metric into `row`. Returns the run time field.
    #[inline]
    fn read_trailing_fields(&mut self, row: &mut Row) -> Option<&'a str> {
        let cgroup = self.next_if(|field| !field.starts_with(|c: char| c.is_ascii_digit()));
        row.add_cgroup(cgroup.unwrap_or(""));
        let mut lookahead = *self;
        if let Some(percent) = lookahead.next_number(|_, next| next.ends_with('%'))
            && percent.ends_with('%')
        {
            row.plus_minus_pct = parse_float(percent.trim_end_matches('%'));
            *self = lookahead;
        }
        let run_time = self.next_if(is_digits)?;
        let is_decimals = |integer_part: &str, next: &str| {
            is_digits(next) && next.len() == 2 && (integer_part != "100" || next == "00")
        };
        row.running_pct = self.next_number(is_decimals).and_then(|percent| parse_float(&percent));
        if row.running_pct.is_some() {
            row.metric_field_count = self.ends.len();
            if row.row_time == RowTime::Total
                && let Some(value) = self.next_field()
                && let Some(unit) = self.next_field()
            {
                row.metric = RowMetric::parse(value, unit);
            }
        }
        Some(run_time)
    }
}

#[inline]
fn is_value(field: &str) -> bool {
    field.starts_with(|c: char| c.is_ascii_digit() || c == '<')
        && parse_ungrouped_value(field).is_some()
}

#[inline]
fn is_scope(field: &str) -> bool {
    row::is_cpu(field) || row::is_aggregate(field) || row::is_thread_name(field)
}

fn parse_with_separator<'a>(line: &'a str, separator: &str) -> Option<Row<'a>> {
    let line = line.trim_start_matches(' ');
    let mut ends = [0; MAX_FIELD_COUNT];
    let field_count = find_field_ends(line, separator, &mut ends);
    let mut fields = FieldCursor { line, separator, start: 0, ends: &ends[..field_count] };
    let row_time = fields.next_row_time()?;
    let scope = fields.next_scope()?;
    let value_text = fields.next_number(|_, next| is_digits(next) && next.len() != 3)?;
    let value = parse_ungrouped_value(&value_text)?;
    let (unit, event) = fields.next_unit_and_event()?;
    if !row::is_valid_event_name(event) {
        return None;
    }
    let mut row = Row::new(row_time, value, unit, event);
    row.scope = scope.into();
    row.is_thread_scope = row::is_thread_name(scope);
    let run_time = fields.read_trailing_fields(&mut row);

    // Unterminated program output may prefix digits to the first row. A clock equals its run time,
    // which identifies the actual value.
    if unit == "msec"
        && row.plus_minus_pct.is_none()
        && row_time == RowTime::Total
        && scope.is_empty()
        && let Some(run_time_ns) = run_time.and_then(parse_float)
    {
        let clock_text = format!("{:.2}", run_time_ns / 1e6);
        if clock_text != "0.00" && value_text.ends_with(&clock_text) {
            row.value = parse_ungrouped_value(&clock_text)?;
        }
    }
    // A row of another tool's table may have numbers in the same fields, but it has an unknown unit,
    // or a count without a run time.
    let has_known_unit = unit.is_empty() || row::is_unit(unit);
    row.has_plausible_event =
        has_known_unit && (run_time != Some("0") || value_text.starts_with(['<', '0']));
    let has_running_pct = row.running_pct.is_some_and(|percent| (0.0..=101.0).contains(&percent));
    (has_running_pct || has_known_unit && row::is_unambiguous_event(event)).then_some(row)
}
