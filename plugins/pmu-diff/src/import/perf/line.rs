//! Dispatches a line to the parser of its output form.

use super::row::Row;
use super::{json, readable, separated};

/// `last_separator` is the separator of the previous `-x` row, and is updated.
pub fn parse_row<'a>(line: &'a str, last_separator: &mut Option<String>) -> Option<Row<'a>> {
    match line.trim_start().as_bytes().first()? {
        b'{' => json::parse_row(line),
        b'#' => None,
        _ => separated::parse_row(line, last_separator).or_else(|| readable::parse_row(line)),
    }
}
