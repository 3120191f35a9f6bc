//! Parses `stats.txt`: lines of `NAME VALUE [PDF% CDF%] [# DESCRIPTION] [(UNIT)]` between the markers
//! that begin and end each dump. Blocks of the file are parsed in parallel.

use super::collector::{Collector, StatInterner};
use crate::tables::PackedValue;
use foldhash::HashMap;
use runlens_plugin_api::{Error, Number, Result, Severity};
use runlens_plugin_common::text::{self, Block, End, Parser, decode_lossy};
use std::path::Path;

pub const BEGIN_MARKER: &str = "Begin Simulation Statistics";
const END_MARKER: &str = "End Simulation Statistics";
const MALFORMED_LINE_MESSAGE: &str = "skipped a malformed line: expected a stat name and a value";
const BASE_UNITS: [&str; 12] = [
    "Count",
    "Tick",
    "Cycle",
    "Second",
    "Byte",
    "Bit",
    "Ratio",
    "Joule",
    "Watt",
    "Volt",
    "Celsius",
    "Unspecified",
];

/// Reads `file` into `collector`, and calls `report_progress` with the number of bytes read so far.
pub fn read_stats(
    file: &Path,
    block_bytes: usize,
    collector: &mut Collector,
    report_progress: &dyn Fn(usize),
) -> Result<()> {
    let interner = collector.interner.clone();
    let create_parser = move || LineParser::new(interner.clone());
    let reader = text::open(file, None).map_err(|error| Error::at(file, error))?;
    let mut byte_count = 0;
    for (block, extent) in text::parse(reader, block_bytes, create_parser) {
        collect_block(block, extent.first_line, collector)?;
        byte_count += extent.bytes;
        report_progress(byte_count);
        let line = extent.first_line + extent.lines;
        match extent.end {
            Some(End::ReadError(error)) => {
                let message = format!("the file cannot be read to its end ({error})");
                collector.add_diagnostic(Severity::Incomplete, Some(line), &message);
            }
            Some(End::Overlong) => {
                return Err(Error::new(format!(
                    "{}:{line}: the line is longer than 16 MiB; expected one stat per line. Check that gem5 wrote this file.",
                    file.display()
                )));
            }
            Some(End::Complete) | None => {}
        }
    }
    Ok(())
}

/// Passes the values and the markers of `block` to `collector`, in file order.
fn collect_block(block: ParsedBlock, first_line: u64, collector: &mut Collector) -> Result<()> {
    let mut value_count = 0;
    let mut stat_line_count = 0;
    for marker in block.markers {
        let values = &block.values[value_count..marker.value_count];
        collector.add_values(values, marker.stat_line_count - stat_line_count)?;
        value_count = marker.value_count;
        stat_line_count = marker.stat_line_count;
        let line = first_line + marker.line_index;
        match marker.kind {
            MarkerKind::BeginDump { label } => collector.begin_dump(line, &label),
            MarkerKind::EndDump => collector.end_dump(),
            MarkerKind::Malformed if collector.is_in_dump() => {
                collector.add_diagnostic(Severity::Warning, Some(line), MALFORMED_LINE_MESSAGE);
            }
            MarkerKind::Malformed => {}
        }
    }
    collector.add_values(&block.values[value_count..], block.stat_line_count - stat_line_count)
}

enum MarkerKind {
    BeginDump { label: String },
    EndDump,
    Malformed,
}

/// A line that is neither a stat nor blank.
struct Marker {
    kind: MarkerKind,
    /// The 0-based index of the line in its block.
    line_index: u64,
    /// The number of values before it in its block.
    value_count: usize,
    /// The number of stat lines before it in its block.
    stat_line_count: u64,
}

#[derive(Default)]
struct ParsedBlock {
    values: Vec<PackedValue>,
    stat_line_count: u64,
    markers: Vec<Marker>,
}

impl ParsedBlock {
    fn add_marker(&mut self, line: &[u8], line_index: u64, has_newline: bool) {
        let line = decode_lossy(line);
        let kind = match line.split_once(BEGIN_MARKER) {
            Some((_, rest)) => {
                let label = rest.split("-----").next().unwrap_or_default();
                let label = label.trim().trim_end_matches('-').trim_start_matches(':').trim();
                MarkerKind::BeginDump { label: label.into() }
            }
            None if line.contains(END_MARKER) => MarkerKind::EndDump,
            None if line.trim().is_empty() || !has_newline => return,
            None => MarkerKind::Malformed,
        };
        self.markers.push(Marker {
            kind,
            line_index,
            value_count: self.values.len(),
            stat_line_count: self.stat_line_count,
        });
    }
}

/// The parser's cache entry for the lines with one name.
struct LineTemplate {
    /// The name and one space.
    prefix: Box<[u8]>,
    /// The stat index of each value on the line.
    stat_indices: Vec<u32>,
    /// Whether the line is a row of `|`-separated cells.
    is_row: bool,
    /// The index of the template that followed this one most recently.
    next_index: usize,
    /// The description and the unit, from the last line that took the slow path.
    annotation: Box<[u8]>,
}

/// Each dump lists nearly the same names in the same order, so the parser predicts the next name and
/// uses the hash map only after a misprediction.
struct LineParser {
    interner: StatInterner,
    templates: Vec<LineTemplate>,
    /// Map from a name and [`LineTemplate::is_row`] to an index into `templates`.
    template_indices: HashMap<(Box<[u8]>, bool), usize>,
    previous_index: usize,
}

impl Parser for LineParser {
    type Output = ParsedBlock;

    fn parse(&mut self, block: Block) -> ParsedBlock {
        let mut parsed = ParsedBlock {
            values: Vec::with_capacity(block.text.len() / 64),
            ..ParsedBlock::default()
        };
        let mut start = 0;
        let mut line_index = 0;
        for end in memchr::memchr_iter(b'\n', block.text) {
            let line = &block.text[start..end];
            if let Some(value) = self.parse_predicted_line(line) {
                parsed.values.push(value);
                parsed.stat_line_count += 1;
            } else if self.parse_stat_line(line.trim_ascii(), &mut parsed.values).is_some() {
                parsed.stat_line_count += 1;
            } else {
                parsed.add_marker(line, line_index, true);
            }
            start = end + 1;
            line_index += 1;
        }
        // A line without a newline may have lost digits, so it yields no value.
        parsed.add_marker(&block.text[start..], line_index, false);
        parsed
    }
}

impl LineParser {
    fn new(interner: StatInterner) -> Self {
        Self {
            interner,
            templates: Vec::new(),
            template_indices: HashMap::default(),
            previous_index: 0,
        }
    }

    /// The fast path. Returns `None` unless `line` has the predicted name and a single value.
    #[inline]
    fn parse_predicted_line(&mut self, line: &[u8]) -> Option<PackedValue> {
        let predicted_index = self.templates.get(self.previous_index)?.next_index;
        let template = self.templates.get(predicted_index).filter(|template| !template.is_row)?;
        let (value, _) = parse_number(line.strip_prefix(&*template.prefix)?)?;
        self.previous_index = predicted_index;
        Some(PackedValue::new(*template.stat_indices.first()?, value))
    }

    /// The slow path. Appends the values of `line` to `values`, or returns `None` if it is not a stat.
    fn parse_stat_line(&mut self, line: &[u8], values: &mut Vec<PackedValue>) -> Option<()> {
        let name_length =
            line.iter().position(|&byte| byte.is_ascii_whitespace() || byte == b'|')?;
        let (name, rest) = line.split_at(name_length);
        name.first().filter(|first| first.is_ascii_alphabetic() || **first == b'_')?;
        let is_row = rest.trim_ascii_start().starts_with(b"|");
        let (cells, annotation) = if is_row {
            let (row, annotation) = split_annotation(rest);
            let cells =
                row.split(|&byte| byte == b'|').skip(1).map(|cell| Some(parse_number(cell)?.0));
            (cells.collect::<Option<_>>()?, annotation)
        } else {
            // The percentages before the annotation differ from dump to dump.
            let (value, rest) = parse_number(rest)?;
            (vec![value], split_annotation(rest).1)
        };
        let index = self.advance_to_template(name, is_row, annotation);
        let template = &mut self.templates[index];
        if template.stat_indices.len() < cells.len() || *template.annotation != *annotation {
            template.annotation = annotation.into();
            let name = decode_lossy(name);
            let annotation = decode_lossy(annotation);
            let (description, unit) = parse_annotation(&annotation);
            let format_name =
                |cell| if is_row { format!("{name}::{cell}") } else { name.to_string() };
            template.stat_indices = (0..cells.len())
                .map(|cell| self.interner.intern(&format_name(cell), unit, description))
                .collect();
        }
        let pairs = template.stat_indices.iter().zip(cells);
        values.extend(pairs.map(|(&stat_index, value)| PackedValue::new(stat_index, value)));
        Some(())
    }

    /// Finds or creates the template for `name`, records it as the previous one's successor, and returns its index.
    fn advance_to_template(&mut self, name: &[u8], is_row: bool, annotation: &[u8]) -> usize {
        let new_index = self.templates.len();
        let index = *self.template_indices.entry((name.into(), is_row)).or_insert(new_index);
        if index == new_index {
            self.templates.push(LineTemplate {
                prefix: [name, b" "].concat().into(),
                stat_indices: Vec::new(),
                is_row,
                next_index: 0,
                annotation: annotation.into(),
            });
        }
        self.templates[self.previous_index].next_index = index;
        self.previous_index = index;
        index
    }
}

/// Splits `text` at the start of the description or the unit.
fn split_annotation(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| b"#(".contains(byte)).unwrap_or(text.len()))
}

/// Skips leading whitespace, and returns the number and the rest of `text`.
#[inline]
fn parse_number(mut text: &[u8]) -> Option<(Number, &[u8])> {
    while let Some((b"        ", rest)) = text.split_first_chunk() {
        text = rest;
    }
    let text = text.trim_ascii_start();
    let mut integer = 0i64;
    let mut rest = text;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        integer = integer.wrapping_mul(10).wrapping_add((digit - b'0').into());
        rest = after;
    }
    // Up to 18 digits cannot overflow.
    if (1..19).contains(&(text.len() - rest.len()))
        && rest.first().is_none_or(u8::is_ascii_whitespace)
    {
        return Some((Number::Int(integer), rest));
    }
    let (token, rest) =
        text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    let token = str::from_utf8(token).ok()?;
    let parse_float =
        || token.parse().ok().or((token == "no_value").then_some(f64::NAN)).map(Number::Real);
    Some((token.parse().ok().map(Number::Int).or_else(parse_float)?, rest))
}

/// Splits `# DESCRIPTION (UNIT)` into the description and the unit. Before gem5 21, there is no unit, and
/// parentheses belong to the description.
fn parse_annotation(annotation: &str) -> (&str, &str) {
    let text = annotation.trim().trim_start_matches('#').trim_start();
    let mut depth = 0;
    let opening_offset = text.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth <= 0
    });
    if text.ends_with(')')
        && let Some(offset) = opening_offset
    {
        let unit = text[offset..].trim_matches(['(', ')']);
        if unit.split(['/', '(', ')']).all(|word| word.is_empty() || BASE_UNITS.contains(&word)) {
            return (text[..offset].trim_end(), unit);
        }
    }
    (text, "")
}
