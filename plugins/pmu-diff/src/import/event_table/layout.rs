//! Finds the header and the columns of an event table.

use crate::events;
use crate::import::source::parse_missing_reading;
use crate::model::Reading;
use runlens_plugin_common::cells::{SEPARATORS, Splitter};
use runlens_plugin_common::numbers::Figure;

/// The maximum number of lines with content before the header.
const MAX_PREAMBLE_LINES: usize = 100;
/// The number of rows under a candidate header that are inspected.
const SAMPLE_ROW_COUNT: usize = 5;
/// Headers of the column that names the rows.
const NAME_HEADERS: [&str; 7] =
    ["event", "events", "event name", "event_name", "counter", "metric", "index"];
/// Words in the header of a profile, whose function names may look like events.
const PROFILE_WORDS: [&str; 3] = ["function", "module", "symbol"];
const MISSING_VALUE_MARKERS: [&str; 7] = ["", "-", "–", "na", "n/a", "nan", "null"];

/// Returns `true` if `cell` equals one of `words`, ignoring case.
pub fn matches_any(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn is_value(cell: &str) -> bool {
    Figure::parse(cell).is_some() || parse_missing_cell(cell).is_some()
}

pub fn parse_missing_cell(cell: &str) -> Option<Reading> {
    if matches_any(cell, &MISSING_VALUE_MARKERS) {
        Some(Reading::NotCounted)
    } else {
        parse_missing_reading(cell)
    }
}

pub fn is_unit_header(cell: &str) -> bool {
    matches_any(cell, &["unit", "units"])
}

/// Returns `true` for a comment, a blank line or a Markdown rule.
pub fn is_ignored_line(line: &str) -> bool {
    line.starts_with('#') || line.chars().all(|c| c.is_whitespace() || ",;|\"-:".contains(c))
}

#[derive(Default)]
pub struct Layout {
    /// The number of lines before the header.
    pub preamble_line_count: usize,
    pub separator: u8,
    pub name_column: usize,
    pub value_columns: Vec<usize>,
}

impl Layout {
    pub fn detect(lines: &[&str]) -> Option<Self> {
        let mut splitters = SEPARATORS.map(Splitter::new);
        let mut content_lines = lines.iter().enumerate().filter(|(_, line)| !is_ignored_line(line));
        for _ in 0..MAX_PREAMBLE_LINES {
            let (preamble_line_count, line) = content_lines.next()?;
            for splitter in &mut splitters {
                let separator = splitter.separator;
                if !line.as_bytes().contains(&separator) {
                    continue;
                }
                let header = splitter.cells(line);
                let rows = content_lines
                    .clone()
                    .take(SAMPLE_ROW_COUNT)
                    .map(|(_, line)| splitter.cells(line))
                    .collect();
                if let Some((name_column, value_columns)) =
                    (TableSample { header, rows }).find_columns()
                {
                    return Some(Self {
                        preamble_line_count,
                        separator,
                        name_column,
                        value_columns,
                    });
                }
            }
        }
        None
    }
}

/// A candidate header, and the first rows under it.
struct TableSample {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl TableSample {
    /// Returns the cells of `column` that are not empty.
    fn iter_cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows
            .iter()
            .filter_map(move |row| row.get(column))
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    fn find_header(&self, names: &[&str]) -> Option<usize> {
        self.header.iter().position(|cell| matches_any(cell, names))
    }

    /// Returns the name column and the value columns, or `None` if this is not an event table.
    fn find_columns(&self) -> Option<(usize, Vec<usize>)> {
        if self.header.len() < 2 {
            return None;
        }
        let labeled_column = match self.find_header(&NAME_HEADERS) {
            Some(column) => Some(column),
            None if self.is_profile() => return None,
            // The tables that RunLens exports have a name and a scope, and are not runs.
            None if self.find_header(&["scope"]).is_some() => None,
            None => self
                .find_header(&["name"])
                .filter(|&column| self.iter_cells(column).any(events::is_known_event)),
        };
        let name_column = labeled_column.unwrap_or(0);
        let value_columns: Vec<_> = (0..self.header.len())
            .filter(|&column| column != name_column && self.is_value_column(column))
            .collect();
        let has_numbers = value_columns
            .iter()
            .any(|&column| self.iter_cells(column).any(|cell| Figure::parse(cell).is_some()));
        let has_events = match labeled_column {
            Some(column) if self.header[column].eq_ignore_ascii_case("index") => value_columns
                .iter()
                .all(|&column| events::split_statistic(&self.header[column]).0.is_some()),
            Some(column) => !self.iter_cells(column).all(is_value),
            None => value_columns.len() + 1 == self.header.len() && self.has_unlabeled_events(),
        };
        (has_numbers && has_events).then_some((name_column, value_columns))
    }

    fn is_profile(&self) -> bool {
        self.header.iter().enumerate().any(|(column, cell)| {
            let first_word = cell.split([' ', '_']).next().unwrap_or("");
            matches_any(first_word, &PROFILE_WORDS) && !self.iter_cells(column).any(is_value)
        })
    }

    fn is_value_column(&self, column: usize) -> bool {
        let has_only_text =
            self.iter_cells(column).next().is_some() && !self.iter_cells(column).any(is_value);
        !has_only_text && !is_unit_header(&self.header[column])
    }

    /// Returns `true` if the first column unambiguously names events, although its header does not
    /// say so.
    fn has_unlabeled_events(&self) -> bool {
        // A line of prose with the same number of commas may precede the actual header.
        let is_word = |cell: &String| cell.starts_with(char::is_alphabetic) && !is_value(cell);
        let is_header = |row: &Vec<String>| {
            row.len() > 1 && row[1..].iter().all(is_word) && !events::is_known_event(&row[0])
        };
        let first_header = &self.header[0];
        !self.rows.first().is_some_and(is_header)
            && self.rows.iter().all(|row| row.len() <= self.header.len())
            && (first_header.is_empty() || !is_value(first_header))
            && !events::is_known_event(first_header)
            && self.iter_cells(0).any(events::is_known_event)
    }
}
