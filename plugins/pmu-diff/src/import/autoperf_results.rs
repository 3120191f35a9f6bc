//! autoperf's `results.csv`, which has a row for each event, interval and counting unit.

use super::source::{HEAD_BYTES, Source, parse_missing_reading, read_head};
use crate::model::{Interval, Measurement, Reading, intern_name};
use foldhash::HashMap;
use runlens_plugin_api::{Error, Number, Result};
use runlens_plugin_common::cells::{SEPARATORS, Splitter};
use runlens_plugin_common::numbers::{self, Figure};
use runlens_plugin_common::text::{Block, Parser};

/// The number of lines in which format detection searches for the header.
const MAX_PREAMBLE_LINES: usize = 100;
const MAX_HEADER_BYTES: usize = 400;
const COLUMNS: [&str; 9] =
    ["EVENT_NAME", "INDEX", "TIME", "SOCKET", "CORE", "CPU", "NODE", "UNIT", "SAMPLE_VALUE"];
/// Indices in [`COLUMNS`].
const REQUIRED_COLUMNS: [usize; 3] = [0, 1, 8];
const MALFORMED_ROW_MESSAGE: &str =
    "a row has no valid `EVENT_NAME`, `INDEX` or `SAMPLE_VALUE`, and is skipped";

fn is_header(line: &str) -> bool {
    let line =
        line[..line.floor_char_boundary(MAX_HEADER_BYTES)].to_ascii_uppercase().replace(' ', "_");
    REQUIRED_COLUMNS.into_iter().all(|column| line.contains(COLUMNS[column]))
}

pub fn has_header(lines: &[&str]) -> bool {
    lines.iter().take(MAX_PREAMBLE_LINES).any(|line| is_header(line))
}

#[derive(Clone, Copy)]
struct Layout {
    separator: u8,
    /// The index in a row of each of [`COLUMNS`].
    column_indices: [Option<usize>; 9],
}

impl Layout {
    fn from_header(header: &str) -> Option<Self> {
        SEPARATORS.into_iter().find_map(|separator| {
            let cells = Splitter::new(separator).cells(header);
            let column_indices = COLUMNS.map(|name| {
                cells.iter().position(|cell| cell.replace(' ', "_").eq_ignore_ascii_case(name))
            });
            let is_complete =
                REQUIRED_COLUMNS.into_iter().all(|column| column_indices[column].is_some());
            is_complete.then_some(Self { separator, column_indices })
        })
    }
}

/// Returns the line number of the header, and its layout.
fn read_header(source: &Source) -> Result<(u64, Layout)> {
    let head = read_head(source.path, HEAD_BYTES);
    if let Some((line_number, line)) = (1..).zip(head.lines()).find(|(_, line)| is_header(line))
        && let Some(layout) = Layout::from_header(line)
    {
        return Ok((line_number, layout));
    }
    let message =
        "invalid header: expected a comma, semicolon or tab between autoperf's column names";
    Err(Error::at(source.path, message))
}

pub fn read_measurements(source: &mut Source) -> Result<Vec<Measurement>> {
    let (header_line, layout) = read_header(source)?;
    let mut measurement = Measurement::default();
    let create_parser = move || RowParser {
        layout,
        splitter: Splitter::new(layout.separator),
        scope_indices: HashMap::default(),
    };
    source.for_each_block(create_parser, |source, block: ParsedBlock, first_line| {
        for (line_index, error) in block.errors {
            let line_number = first_line + line_index;
            match error {
                _ if line_number <= header_line => {}
                RowError::Malformed => source.report_data_loss(line_number, MALFORMED_ROW_MESSAGE),
                RowError::Truncated => source.report_truncated_row(line_number),
                RowError::AmbiguousNumber(number) => {
                    return Err(source.create_error(line_number, number.format_ambiguity_error()));
                }
            }
        }
        measurement.merge(block.measurement);
        Ok(())
    })?;
    measurement.sort_series();
    measurement.times.elapsed = compute_median_end(&measurement);
    Ok(vec![measurement])
}

/// autoperf runs the program once per group of events, so each series ends at an elapsed time.
fn compute_median_end(measurement: &Measurement) -> Option<f64> {
    let mut end_times: Vec<_> = measurement
        .events
        .values()
        .filter_map(|counts| counts.series.last()?.0.end_seconds)
        .collect();
    end_times.sort_by(f64::total_cmp);
    end_times.get(end_times.len() / 2).copied()
}

enum RowError {
    Malformed,
    Truncated,
    AmbiguousNumber(Figure),
}

#[derive(Default)]
struct ParsedBlock {
    measurement: Measurement,
    /// Each with the index of its line in the block.
    errors: Vec<(u64, RowError)>,
}

struct RowParser {
    layout: Layout,
    splitter: Splitter,
    /// Map from the text of the columns `SOCKET` to `UNIT` to a scope index of the current block.
    scope_indices: HashMap<Box<[u8]>, usize>,
}

/// The text of a row before the column `SOCKET`, and its parsed values.
#[derive(Clone, Copy)]
struct RowPrefix<'a> {
    text: &'a [u8],
    event_index: usize,
    interval: Interval,
}

impl Parser for RowParser {
    type Output = ParsedBlock;

    fn parse(&mut self, block: Block) -> ParsedBlock {
        let mut output = ParsedBlock::default();
        let mut prefix = None;
        let mut line_start = 0;
        self.scope_indices.clear();
        let line_ends = memchr::memchr_iter(b'\n', block.text).chain([block.text.len()]);
        for (line_index, line_end) in (0..).zip(line_ends) {
            let line = block.text[line_start..line_end].trim_ascii_end();
            line_start = line_end + 1;
            if self.add_row_fast(line, prefix, &mut output.measurement).is_some() {
                continue;
            }
            prefix = match self.add_row(line, &mut output.measurement) {
                Ok(prefix) => prefix,
                Err(error) => {
                    let is_unterminated = line_end == block.text.len();
                    let error = if is_unterminated { RowError::Truncated } else { error };
                    output.errors.push((line_index, error));
                    None
                }
            };
        }
        output
    }
}

impl RowParser {
    /// The fast path, for a row that consists of the previous row's `prefix`, a known scope and an
    /// integer. Returns `None`, and adds nothing, for any other row.
    #[inline]
    fn add_row_fast(
        &self,
        line: &[u8],
        prefix: Option<RowPrefix>,
        measurement: &mut Measurement,
    ) -> Option<()> {
        let RowPrefix { text, event_index, interval } = prefix?;
        let mut rest = line.strip_prefix(text)?;
        let mut value = 0;
        let mut scale = 1;
        while let [before @ .., digit @ b'0'..=b'9'] = rest {
            if scale >= 10i64.pow(18) {
                return None;
            }
            value += i64::from(digit - b'0') * scale;
            scale *= 10;
            rest = before;
        }
        if scale == 1 {
            return None;
        }
        let scope_index = *self.scope_indices.get(rest)?;
        let reading = Reading::Value(Number::Int(value));
        measurement.add_reading(event_index, interval, Some(scope_index), reading);
        Some(())
    }

    /// Returns the row's prefix if [`Self::add_row_fast`] can use it.
    fn add_row<'a>(
        &mut self,
        line: &'a [u8],
        measurement: &mut Measurement,
    ) -> std::result::Result<Option<RowPrefix<'a>>, RowError> {
        let text = String::from_utf8_lossy(line);
        let cells = self.splitter.cells(&text);
        let [event, index, time, socket, _, cpu, _, unit, value] = self
            .layout
            .column_indices
            .map(|index| index.and_then(|index| cells.get(index)).map_or("", String::as_str));
        if cells.is_empty() || text.starts_with('#') || event.eq_ignore_ascii_case(COLUMNS[0]) {
            return Ok(None);
        }
        let index = match numbers::parse_float(index) {
            Some(index) if index == f64::from(index as u32) && !event.is_empty() => index as u32,
            _ => return Err(RowError::Malformed),
        };
        let reading = self.parse_reading(value)?;
        let is_core = unit.is_empty() || unit.eq_ignore_ascii_case("cpu");
        let scope = if is_core { format!("CPU{cpu}") } else { format!("S{socket} {unit}") };
        let event_index = intern_name(&mut measurement.events, event);
        let scope_index = intern_name(&mut measurement.scopes, &scope);
        let interval = Interval { index, end_seconds: numbers::parse_float(time) };
        measurement.add_reading(event_index, interval, Some(scope_index), reading);

        let Some(scope_range) = self.find_scope_range(line, &cells) else { return Ok(None) };
        let text = &line[..scope_range.start];
        self.scope_indices.insert(line[scope_range].into(), scope_index);
        Ok(Some(RowPrefix { text, event_index, interval }))
    }

    fn parse_reading(&self, cell: &str) -> std::result::Result<Reading, RowError> {
        let Some(number) = Figure::parse(cell) else {
            return parse_missing_reading(cell).ok_or(RowError::Malformed);
        };
        let decimal_mark = (self.layout.separator == b',').then_some('.');
        number.resolve(decimal_mark).map(Reading::Value).ok_or(RowError::AmbiguousNumber(number))
    }

    /// Returns the byte range of the columns `SOCKET` to `UNIT`. Returns `None` unless the columns
    /// are in the default order and none of the last six contains a separator.
    fn find_scope_range(&self, line: &[u8], cells: &[String]) -> Option<std::ops::Range<usize>> {
        let Layout { separator, column_indices } = self.layout;
        let has_default_layout = cells.len() == COLUMNS.len()
            && column_indices.into_iter().eq((0..COLUMNS.len()).map(Some))
            && cells[3..].iter().all(|cell| !cell.as_bytes().contains(&separator));
        let mut field_starts = memchr::memrchr_iter(separator, line).map(|offset| offset + 1);
        let value_start = field_starts.next()?;
        let socket_start = field_starts.nth(4)?;
        (has_default_layout && value_start < line.len()).then_some(socket_start..value_start)
    }
}
