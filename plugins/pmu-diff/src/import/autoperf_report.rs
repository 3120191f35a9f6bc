//! The report that autoperf's comparison prints, which contains the values of two runs.

use super::source::Source;
use crate::model::{IndexMap, Measurement, Reading, intern_name};
use runlens_plugin_api::{Number, Result};
use runlens_plugin_common::numbers::parse_float;

const TITLE: &str = "Events that predominantly trigger in ";
const MALFORMED_ROW_MESSAGE: &str =
    "a row does not have the form `EVENT: FRACTION (HIGH-LOW=DIFFERENCE)`, and is skipped";

/// Removes the table cells, the line number and the quote mark that a web page puts around a line.
fn strip_decoration(line: &str) -> &str {
    let is_border = |c: char| c.is_whitespace() || matches!(c, '|' | '>' | '"');
    let line = line.trim_matches(is_border);
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.starts_with(is_border) { rest.trim_start_matches(is_border) } else { line }
}

pub fn is_title(line: &str) -> bool {
    strip_decoration(line).starts_with(TITLE)
}

/// Returns `true` if `line` starts like a row. A pasted page has other text between the reports.
fn starts_like_row(line: &str) -> bool {
    line.split_once(": ").is_some_and(|(name, rest)| {
        !name.contains(' ')
            && (rest.starts_with("0.") || rest.starts_with("1.") || rest.contains('='))
    })
}

/// Parses `NAME: 0.97 (HIGH-LOW=DIFFERENCE)` into the name and `[HIGH, LOW]`.
fn parse_row(line: &str) -> Option<(&str, [f64; 2])> {
    let (name, rest) = line.trim().strip_suffix(')')?.rsplit_once(": ")?;
    let (subtraction, _) = rest.split_once('(')?.1.split_once('=')?;
    // The first minus sign may belong to an exponent.
    let values = subtraction.match_indices('-').take(2).find_map(|(offset, _)| {
        Some([parse_float(&subtraction[..offset])?, parse_float(&subtraction[offset + 1..])?])
    });
    Some((name, values?))
}

pub fn read_measurements(source: &mut Source) -> Result<Vec<Measurement>> {
    let mut runs = IndexMap::<String, Measurement>::default();
    // The indices in `runs` of the current section's high run and low run.
    let mut run_indices = None;
    source.for_each_line(|source, line| {
        let text = strip_decoration(line.text);
        let names = text.strip_prefix(TITLE).and_then(|rest| rest.split_once(" and not in "));
        if let Some((high_name, low_name)) = names {
            // The first title names the baseline last.
            let low_index = intern_name(&mut runs, low_name);
            let high_index = intern_name(&mut runs, high_name);
            run_indices = Some([high_index, low_index]);
        } else if let Some(run_indices) = run_indices
            && let Some((event, values)) = parse_row(text)
        {
            for (index, value) in run_indices.into_iter().zip(values) {
                // Concatenated reports list a run's value more than once.
                if !runs[index].events.contains_key(event) {
                    runs[index].add_total(event, Reading::Value(Number::Real(value)));
                }
            }
        } else if line.is_unterminated && starts_like_row(text) {
            source.report_truncated_row(line.number);
        } else if run_indices.is_some() && starts_like_row(text) {
            source.report_data_loss(line.number, MALFORMED_ROW_MESSAGE);
        }
        Ok(())
    })?;
    Ok(runs
        .into_iter()
        .map(|(title, run)| Measurement { title, is_reduced: true, ..run })
        .collect())
}
