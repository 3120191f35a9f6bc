//! The output of `perf stat`. Each form parses a line into a [`row::Row`], and [`reader`] groups the rows
//! into intervals and executions.

mod execution;
mod failure;
mod json;
mod line;
mod metric_only;
mod readable;
mod reader;
mod row;
mod separated;
mod timing;
mod top_down;

pub use readable::has_title;
pub use reader::read_measurements;

use failure::START_FAILURE_PREFIX;
use line::parse_row;
use metric_only::Header;
use row::{RowTime, Value};

/// Returns `true` if `lines`, the start of a file, come from `perf stat`. Any program may print
/// `9 instructions`, so such rows are accepted only if there are few other lines.
pub fn is_output(lines: &[&str]) -> bool {
    let mut row_count = 0;
    let mut other_line_count = 0;
    for line in lines.iter().filter(|line| line.contains(char::is_alphabetic)) {
        if has_title(line) {
            return true;
        }
        match parse_row(line, &mut None).filter(|row| row.has_plausible_event) {
            Some(row) if row.running_pct.is_some() || matches!(row.value, Value::Resolved(_)) => {
                return true;
            }
            Some(_) => row_count += 1,
            None if readable::parse_metadata(line).is_some()
                || line.trim_start().starts_with('#') => {}
            None => other_line_count += 1,
        }
    }
    (row_count > 0 && other_line_count <= row_count + 2)
        || is_start_failure(lines)
        || has_metric_table(lines)
}

/// Returns `true` for the output of an execution that ended before perf printed any count.
fn is_start_failure(lines: &[&str]) -> bool {
    let mut content_lines = lines.iter().filter(|line| !line.trim().is_empty()).peekable();
    content_lines.peek().is_some()
        && content_lines.all(|line| {
            line.starts_with(readable::START_PREFIX) || line.starts_with(START_FAILURE_PREFIX)
        })
}

/// Returns `true` if `lines` start with the output of `--metric-only`, which may have no title.
fn has_metric_table(lines: &[&str]) -> bool {
    let content_lines: Vec<_> =
        lines.iter().filter(|line| !line.trim().is_empty()).take(50).collect();
    let has_start_marker =
        content_lines.first().is_some_and(|line| line.starts_with(readable::START_PREFIX));
    let is_table = |[header, row]: &[&&str; 2]| {
        Header::parse(header).is_some_and(|header| {
            header.parse_row(row).is_some_and(|values| {
                let is_perf_layout = header.is_separated()
                    || values.row_time != RowTime::Total
                    || row.starts_with('{');
                is_perf_layout && (has_start_marker || header.has_known_name())
            })
        })
    };
    content_lines.array_windows().any(is_table)
        || content_lines.iter().any(|line| {
            line.starts_with('{')
                && line.contains("\" : \"")
                && metric_only::parse_json_row(line).is_some()
        })
}
