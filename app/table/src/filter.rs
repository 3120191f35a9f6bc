//! The table filter syntax: substrings and comparisons, separated by commas.

use super::format;
use super::natural_order::compare_naturally;
use super::record::with_cell;
use super::{Cell, TableSource, TimeAxis, get_column_title};
use runlens_base::{Error, Result};
use runlens_plugin_api::Format;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt::Write;

/// Each operator with the orderings that satisfy it. Two-character operators must match first.
const OPERATORS: [(&str, &[Ordering]); 6] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

/// Maximum number of rows that are read to determine whether a column is numeric.
const MAX_TYPE_INFERENCE_ROWS: usize = 1000;

/// One condition of a filter. Matching is case-insensitive, so strings are stored in lower case.
pub enum Clause {
    /// Matches if any cell contains `text`. Numeric cells are searched for `digits` instead, which
    /// is the substring without whitespace.
    Substring {
        text: String,
        digits: String,
    },
    Column {
        column: usize,
        predicate: Predicate,
    },
    /// Compares the field `name` of the records in `column`.
    Field {
        column: usize,
        name: String,
        predicate: Predicate,
    },
}

/// A comparison operator and its operand, in each type that the operand parses as.
pub struct Predicate {
    accepted_orderings: &'static [Ordering],
    text: String,
    integer: Option<i128>,
    float: Option<f64>,
}

pub fn parse_filter(filter: &str, table: &dyn TableSource, axis: TimeAxis) -> Result<Vec<Clause>> {
    let is_digit = |offset: usize| filter.as_bytes().get(offset).is_some_and(u8::is_ascii_digit);
    // A comma between digits is part of a number, which is then rejected as ambiguous.
    let separator_offsets = filter
        .match_indices(',')
        .map(|(offset, _)| offset)
        .filter(|&offset| !(is_digit(offset.wrapping_sub(1)) && is_digit(offset + 1)));
    let mut clauses = Vec::new();
    let mut start = 0;
    for end in separator_offsets.chain([filter.len()]) {
        let clause = filter[start..end].trim();
        if !clause.is_empty() {
            clauses.push(Clause::parse(clause, table, axis)?);
        }
        start = end + 1;
    }
    Ok(clauses)
}

/// Returns the column whose name or lower-case title equals `name`.
fn find_column_exact(table: &dyn TableSource, name: &str) -> Option<usize> {
    table.find_column(name).or_else(|| {
        table.columns().iter().position(|column| get_column_title(column).to_lowercase() == name)
    })
}

/// Returns the exact match for `prefix`, or else the first column whose name or title starts with it.
fn find_column_by_prefix(table: &dyn TableSource, prefix: &str) -> Option<usize> {
    let has_prefix = |text: &str| !prefix.is_empty() && text.to_lowercase().starts_with(prefix);
    find_column_exact(table, prefix).or_else(|| {
        let mut columns = table.columns().iter();
        columns.position(|column| has_prefix(get_column_title(column)) || has_prefix(&column.name))
    })
}

/// Returns the record field that `name` refers to. Any identifier can be a field name, so only an
/// exact column match takes precedence.
fn parse_field_name<'a>(table: &dyn TableSource, name: &'a str) -> Option<&'a str> {
    let is_identifier =
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    if !is_identifier || find_column_exact(table, name).is_some() {
        return None;
    }
    match name.strip_prefix("field_") {
        Some(field_name) if find_column_exact(table, field_name).is_some() => Some(field_name),
        _ => Some(name),
    }
}

fn is_numeric_column(table: &dyn TableSource, column: usize) -> bool {
    (0..table.rows().min(MAX_TYPE_INFERENCE_ROWS))
        .map(|row| table.cell(row, column))
        .find(|cell| *cell != Cell::Null)
        .is_some_and(|cell| cell.as_f64().is_some())
}

/// Removes whitespace, and replaces the Unicode minus sign with `-`.
fn normalize_number(text: &str) -> String {
    text.replace(char::is_whitespace, "").replace('−', "-")
}

impl Clause {
    fn parse(clause: &str, table: &dyn TableSource, axis: TimeAxis) -> Result<Self> {
        let record_column = table.find_record_column();
        for (operator, accepted_orderings) in OPERATORS {
            let Some((name, operand)) = clause.split_once(operator) else { continue };
            let name = name.trim().to_lowercase();
            let operand = operand.trim();
            if let Some(column) = record_column
                && let Some(field_name) = parse_field_name(table, &name)
            {
                let predicate = Predicate::new(accepted_orderings, operand, "");
                return Ok(Self::Field { column, name: field_name.into(), predicate });
            }
            // A substring such as `vector<int>` contains operators, but starts with no column name.
            let Some(column) = find_column_by_prefix(table, &name) else { continue };
            let spec = &table.columns()[column];
            let mut predicate = Predicate::new(
                accepted_orderings,
                operand,
                super::get_column_unit(spec, axis.unit),
            );
            if spec.format == Format::Time {
                predicate.resolve_relative_time(axis.origin);
            }
            if predicate.float.is_none() && is_numeric_column(table, column) {
                return Err(Error::Usage(format!(
                    "{} needs a number to compare with, such as 1500 or 1.5k, but found `{operand}`",
                    get_column_title(spec)
                )));
            }
            return Ok(Self::Column { column, predicate });
        }
        Ok(Self::Substring { text: clause.to_lowercase(), digits: normalize_number(clause) })
    }

    /// Returns `true` if `row` satisfies the clause. `buffer` is scratch space for formatting.
    pub fn matches(&self, table: &dyn TableSource, row: usize, buffer: &mut String) -> bool {
        match self {
            Self::Substring { text, digits } => (0..table.columns().len()).any(|column| {
                let cell = table.cell(row, column);
                match cell.as_f64() {
                    // Formatting a number is slow, so skip it if the substring contains a letter.
                    Some(_) => {
                        !digits.contains(char::is_alphabetic)
                            && format_lowercase(cell, buffer).contains(digits)
                    }
                    None => format_lowercase(cell, buffer).contains(text),
                }
            }),
            Self::Column { column, predicate } => {
                predicate.matches(table.cell(row, *column), buffer)
            }
            Self::Field { column, name, predicate } => table
                .cell(row, *column)
                .as_record()
                .and_then(|record| record.get(name))
                .is_some_and(|value| with_cell(value, |cell| predicate.matches(cell, buffer))),
        }
    }
}

impl Predicate {
    fn new(accepted_orderings: &'static [Ordering], operand: &str, unit: &str) -> Self {
        let digits = normalize_number(operand);
        let integer = match digits.strip_prefix("0x") {
            Some(hex_digits) => i128::from_str_radix(hex_digits, 16).ok(),
            None => digits.parse().ok(),
        };
        let float = format::parse(&digits, unit).or(integer.map(|integer| integer as f64));
        Self { accepted_orderings, text: operand.to_lowercase(), integer, float }
    }

    /// Treats an operand below `origin / 2` as relative to `origin`, and makes it absolute.
    fn resolve_relative_time(&mut self, origin: i64) {
        if let Some(time) = self.float
            && origin > 0
            && time < origin as f64 / 2.0
        {
            let absolute_time =
                self.integer.unwrap_or(time.round() as i128).saturating_add(origin.into());
            self.integer = Some(absolute_time);
            self.float = Some(absolute_time as f64);
        }
    }

    fn matches(&self, cell: Cell, buffer: &mut String) -> bool {
        let text = &self.text;
        let ordering = match (cell, self.integer) {
            (Cell::Null, _) => None,
            (Cell::Int(value), Some(operand)) => Some(value.cmp(&operand)),
            (Cell::Int(_) | Cell::Real(_), _) => {
                cell.as_f64().zip(self.float).and_then(|(a, b)| a.partial_cmp(&b))
            }
            (Cell::Bool(value), _) => {
                Some(value.cmp(&matches!(text.as_str(), "yes" | "true" | "1")))
            }
            // An integer is compared with the trailing digits of a string: `core=1` matches `Core 1`.
            (cell, Some(_)) => format_lowercase(cell, buffer)
                .rsplit(|c: char| !c.is_ascii_digit())
                .next()
                .map(|trailing_digits| compare_naturally(trailing_digits, text)),
            (cell, None) => Some(compare_naturally(format_lowercase(cell, buffer), text)),
        };
        ordering.is_some_and(|ordering| self.accepted_orderings.contains(&ordering))
    }
}

/// Replaces the contents of `buffer` with `cell` in lower case.
fn format_lowercase<'a>(cell: Cell, buffer: &'a mut String) -> &'a str {
    buffer.clear();
    let _ = match cell {
        Cell::Bool(_) => buffer.write_str(&format::format_number_cell(cell, "")),
        _ => write!(buffer, "{cell}"),
    };
    if buffer.is_ascii() {
        buffer.make_ascii_lowercase()
    } else {
        *buffer = buffer.to_lowercase()
    }
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryTable;
    use runlens_plugin_api::ColumnSpec;

    fn filter_rows(filter: &str, origin: i64) -> Result<Vec<usize>> {
        let time = ColumnSpec::new("time", "Time").format(Format::Time);
        let latency = ColumnSpec::new("latency_us", "Traced latency").unit("us");
        let mut table = MemoryTable::new(vec!["core".into(), time, latency, "voluntary".into()]);
        for (core, time, latency, voluntary) in [
            ("Core 1", 200_000, 900, true),
            ("Core 11", 1 << 60, 1500, false),
            ("Über<int>", 1, 1, true),
        ] {
            table.push([
                Cell::Text(core),
                Cell::Int(time),
                Cell::Int(latency),
                Cell::Bool(voluntary),
            ]);
        }
        let clauses = parse_filter(filter, &table, TimeAxis { unit: "ticks", origin })?;
        Ok((0..3)
            .filter(|&row| {
                clauses.iter().all(|clause| clause.matches(&table, row, &mut String::new()))
            })
            .collect())
    }

    #[test]
    fn filter_matches_substrings_and_comparisons() {
        let cases: [(&str, &[usize]); 14] = [
            ("CORE 1", &[0, 1]),
            ("core 1, yes", &[0]),
            ("über<int", &[2]),
            ("200 000", &[0]),
            ("core=1", &[0]),
            ("core = core 11", &[1]),
            ("time > 200\u{2009}000", &[1]),
            ("time>=0.2M", &[0, 1]),
            ("time>1152921504606846975", &[1]),
            ("latency>1ms", &[1]),
            ("traced latency <= 900 us", &[0, 2]),
            ("vol=yes, time!=1", &[0]),
            ("vol=no", &[1]),
            (" , ", &[0, 1, 2]),
        ];
        for (filter, expected_rows) in cases {
            assert_eq!(filter_rows(filter, 0).unwrap(), expected_rows, "{filter}");
        }
    }

    #[test]
    fn time_operand_is_relative_to_origin_unless_absolute() {
        let origin = (1 << 60) - 1500;
        assert_eq!(filter_rows("time>1k", origin).unwrap(), [1]);
        assert_eq!(filter_rows("time>2k", origin).unwrap(), [0; 0]);
        assert_eq!(filter_rows(&format!("time>{origin}"), origin).unwrap(), [1]);
    }

    #[test]
    fn filter_rejects_invalid_number() {
        for filter in ["time>soon", "time>200,000", "time>"] {
            assert!(
                filter_rows(filter, 0).unwrap_err().to_string().starts_with("Time needs a number"),
                "{filter}"
            );
        }
    }
}
