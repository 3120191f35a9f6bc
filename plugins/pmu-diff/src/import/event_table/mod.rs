//! A CSV table with a row for each event and a column for each run. Columns with equal names are
//! repeats. Also reads autoperf's `timeseries.csv`, with a row per interval and a column per event.

mod layout;

use super::source::{HEAD_BYTES, Line, Source, read_head};
use crate::events;
use crate::model::{IndexMap, Interval, Measurement, Reading, intern_name};
use layout::{Layout, is_ignored_line, is_unit_header, is_value, matches_any, parse_missing_cell};
use runlens_plugin_api::{Diagnostic, Result, Severity};
use runlens_plugin_common::cells::Splitter;
use runlens_plugin_common::numbers::Figure;
use std::collections::BTreeSet;

/// Names of a spreadsheet's summary row, which is skipped.
const SUM_ROW_NAMES: [&str; 3] = ["total", "sum", "grand total"];
/// Names of the row with the elapsed time, whose default unit is seconds.
const ELAPSED_ROW_NAMES: [&str; 4] =
    ["seconds time elapsed", "time elapsed", "elapsed time", "elapsed"];
/// The maximum length of a cell that an error message quotes.
const MAX_QUOTED_BYTES: usize = 60;

enum Cell {
    /// Its decimal mark may still be ambiguous.
    Number(Figure),
    Missing(Reading),
}

struct TableRow {
    line_number: u64,
    unit: String,
    /// One for each of [`Layout::value_columns`].
    cells: Vec<Cell>,
}

struct Table {
    layout: Layout,
    header: Vec<String>,
    /// Keyed by the cell in [`Layout::name_column`].
    rows: IndexMap<String, TableRow>,
}

pub fn is_table(lines: &[&str]) -> bool {
    Layout::detect(lines).is_some()
}

pub fn read_measurements(source: &mut Source) -> Result<Vec<Measurement>> {
    let head = read_head(source.path, HEAD_BYTES);
    let layout = Layout::detect(&Vec::from_iter(head.lines())).unwrap_or_default();
    let mut splitter = Splitter::new(layout.separator);
    let mut table = Table { layout, header: Vec::new(), rows: IndexMap::default() };
    source.for_each_line(|source, line| {
        if line.number <= table.layout.preamble_line_count as u64 || is_ignored_line(line.text) {
            return Ok(());
        }
        table.add_line(source, line, splitter.cells(line.text))
    })?;
    table.build_measurements(source)
}

impl Table {
    fn add_line(&mut self, source: &mut Source, line: Line, cells: Vec<String>) -> Result<()> {
        if self.header.is_empty() || cells == self.header {
            self.header = cells;
            return Ok(());
        }
        let name_column = self.layout.name_column;
        let Some(name) = cells.get(name_column).filter(|name| !name.is_empty()) else {
            let message = format!(
                "the row has no event name in column {}. Add one, or remove the row.",
                name_column + 1
            );
            return Err(source.create_error(line.number, message));
        };
        if matches_any(name, &SUM_ROW_NAMES) {
            return Ok(());
        }
        if cells.len() > self.header.len() {
            let message = format!(
                "the row has {} cells, but the header has {}. Quote a name or a number that contains the separator.",
                cells.len(),
                self.header.len()
            );
            return Err(source.create_error(line.number, message));
        }
        let row = self.parse_row(source, line.number, &cells)?;
        let separator = char::from(self.layout.separator);
        if line.is_unterminated && line.text.matches(separator).count() + 1 < self.header.len() {
            source.report_truncated_row(line.number);
        } else if let Some(earlier_row) = self.rows.insert(name.clone(), row) {
            let message = format!(
                "duplicate event `{name}`, first on line {}. Put each repeat in a separate column with the same header.",
                earlier_row.line_number
            );
            return Err(source.create_error(line.number, message));
        }
        Ok(())
    }

    fn parse_row(&self, source: &Source, line_number: u64, cells: &[String]) -> Result<TableRow> {
        let value_cells = self.layout.value_columns.iter().map_while(|&column| cells.get(column));
        let unit_column = self.header.iter().position(|name| is_unit_header(name));
        let unit = unit_column.and_then(|column| cells.get(column)).filter(|unit| !is_value(unit));
        Ok(TableRow {
            line_number,
            unit: unit.cloned().unwrap_or_default(),
            cells: value_cells
                .map(|text| parse_cell(source, line_number, text))
                .collect::<Result<_>>()?,
        })
    }

    /// Returns the decimal marks of the numbers that can be read in only one way.
    fn collect_decimal_marks(&self) -> BTreeSet<char> {
        let marks = self.rows.values().flat_map(|row| &row.cells).filter_map(|cell| match cell {
            Cell::Number(number) => number.proven_mark(),
            Cell::Missing(_) => None,
        });
        marks.collect()
    }

    /// Returns the decimal mark of `number`, or `None` if the table does not determine it.
    fn choose_decimal_mark(&self, number: Figure, known_marks: &BTreeSet<char>) -> Option<char> {
        match known_marks.len() {
            // With commas as separators, a point is the decimal mark. A comma remains ambiguous.
            0 if self.layout.separator == b',' && matches!(number, Figure::Ambiguous('.', _)) => {
                Some('.')
            }
            1 => known_marks.first().copied(),
            _ => None,
        }
    }

    fn build_measurements(&self, source: &mut Source) -> Result<Vec<Measurement>> {
        let decimal_marks = self.collect_decimal_marks();
        let is_time_series = self
            .header
            .get(self.layout.name_column)
            .is_some_and(|name| name.eq_ignore_ascii_case("index"));
        let column_names: Vec<_> = self
            .layout
            .value_columns
            .iter()
            .filter_map(|&column| self.header.get(column))
            .map(String::as_str)
            .collect();
        let titles = if is_time_series { &[""] } else { &column_names[..] };
        let mut measurements: Vec<_> = titles
            .iter()
            .map(|title| Measurement { is_reduced: true, ..Measurement::with_title(title) })
            .collect();
        for (row_index, (name, row)) in (0..).zip(&self.rows) {
            let is_elapsed = matches_any(name, &ELAPSED_ROW_NAMES);
            let unit = resolve_unit(source, name, row, is_elapsed)?;
            for (column, cell) in row.cells.iter().enumerate() {
                let reading = match *cell {
                    Cell::Missing(reading) => reading,
                    Cell::Number(number) => {
                        let value =
                            number.resolve(self.choose_decimal_mark(number, &decimal_marks));
                        Reading::Value(value.ok_or_else(|| {
                            source.create_error(row.line_number, number.format_ambiguity_error())
                        })?)
                    }
                };
                if is_time_series {
                    let event_index =
                        intern_name(&mut measurements[0].events, column_names[column]);
                    let interval = Interval { index: row_index, end_seconds: None };
                    measurements[0].add_reading(event_index, interval, None, reading);
                } else if !is_elapsed {
                    measurements[column].add_total(name, reading);
                    measurements[column].events[name].unit = unit.into();
                } else if let Reading::Value(time) = reading {
                    let unit_seconds = events::parse_time_unit(unit).unwrap_or(1e9) / 1e9;
                    measurements[column].times.elapsed = Some(time.as_f64() * unit_seconds);
                }
            }
        }
        Ok(measurements)
    }
}

fn parse_cell(source: &Source, line_number: u64, text: &str) -> Result<Cell> {
    if let Some(number) = Figure::parse(text) {
        return Ok(Cell::Number(number));
    }
    parse_missing_cell(text).map(Cell::Missing).ok_or_else(|| {
        let text = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
        let message = format!(
            "`{text}` is not a valid number. Leave the cell empty if the value is unknown."
        );
        source.create_error(line_number, message)
    })
}

/// Returns the unit of the row `name`. A clock without a unit gets `msec` and a warning.
fn resolve_unit<'a>(
    source: &mut Source,
    name: &str,
    row: &'a TableRow,
    is_elapsed: bool,
) -> Result<&'a str> {
    let unit = &*row.unit;
    if unit.is_empty() {
        if events::split_statistic(name).0.is_none()
            && events::classify_event(name).topic == events::CPU_TIME
        {
            let message = format!(
                "{name} has no unit, and is taken as msec. Add a column `unit` if it is not."
            );
            let warning = Diagnostic::new(Severity::Warning, message).file(source.path);
            source.diagnostics.push(Diagnostic { line: Some(row.line_number), ..warning });
            return Ok("msec");
        }
    } else if (is_elapsed || events::is_time(name)) && events::parse_time_unit(unit).is_none() {
        let message = format!(
            "`{unit}` is not a valid unit for {name}: expected s, ms, us, ns, min or h. Correct the column `unit`."
        );
        return Err(source.create_error(row.line_number, message));
    }
    Ok(unit)
}
