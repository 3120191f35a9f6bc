//! Table export as aligned text, JSON, CSV, TSV or Parquet. No format rounds values.

use super::flattened_table::{FlattenedTable, format_field_heading};
use super::record::with_cell;
use super::{Cell, TableSource, parquet_file};
use rayon::prelude::*;
use runlens_plugin_api::Value;
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::borrow::Cow;
use std::io::{self, Write};

/// Number of rows from which column widths are computed, so that output starts without a full scan.
const MAX_MEASURED_ROWS: usize = 10_000;
/// Number of rows that one parallel task formats.
const BLOCK_ROW_COUNT: usize = 1024;
/// Maximum number of formatted blocks in memory.
const MAX_BUFFERED_BLOCKS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Aligned columns.
    Text,
    /// An array of objects.
    Json,
    Csv,
    Tsv,
    Parquet,
}

/// Writes `rows` of `table` to `output` in the format `style`.
pub fn print(
    table: &dyn TableSource,
    rows: impl Iterator<Item = usize> + Clone,
    style: Style,
    output: &mut (dyn Write + Send),
) -> io::Result<()> {
    match style {
        Style::Text => write_aligned(table, rows, output),
        Style::Json => write_json(table, rows, output),
        Style::Csv => write_delimited(table, rows, b',', output),
        Style::Tsv => write_delimited(table, rows, b'\t', output),
        Style::Parquet => {
            parquet_file::write_table(table, rows, output).map_err(parquet_file::to_io_error)
        }
    }
}

/// Escapes the control characters in `text`, so that input data cannot send terminal commands.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    // Unlike `all`, a fold has no early exit and can be vectorized.
    let is_printable_ascii =
        text.bytes().fold(true, |is_printable, byte| is_printable & matches!(byte, b' '..=b'~'));
    if !is_printable_ascii && text.contains(char::is_control) {
        let escape_char =
            |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
        text.chars().map(escape_char).collect::<String>().into()
    } else {
        text.into()
    }
}

fn write_aligned(
    table: &dyn TableSource,
    mut rows: impl Iterator<Item = usize>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let column_count = table.columns().len();
    let mut layouts = vec![ColumnLayout::default(); column_count];
    let mut formatted = FormattedCells::default();
    for spec in table.columns() {
        formatted.push(Cell::Text(&spec.name));
    }
    for row in rows.by_ref().take(MAX_MEASURED_ROWS) {
        for (column, layout) in layouts.iter_mut().enumerate() {
            let cell = table.cell(row, column);
            layout.is_left_aligned |= matches!(cell, Cell::Text(_) | Cell::Record(_));
            formatted.push(cell);
        }
    }
    for (column, layout) in layouts.iter_mut().enumerate() {
        let cells = formatted.cells[column..].iter().step_by(column_count);
        layout.width = cells.map(|cell| cell.char_count).max().unwrap_or(0);
    }
    formatted.flush(&layouts, output)?;
    for row in rows {
        for column in 0..column_count {
            formatted.push(table.cell(row, column));
        }
        formatted.flush(&layouts, output)?;
    }
    Ok(())
}

#[derive(Clone, Default)]
struct ColumnLayout {
    width: usize,
    is_left_aligned: bool,
}

/// A buffer of cells in row-major order, formatted for a terminal.
#[derive(Default)]
struct FormattedCells {
    /// The concatenated cells.
    text: String,
    cells: Vec<CellExtent>,
    line_buffer: String,
}

struct CellExtent {
    /// The byte offset of the cell's end in [`FormattedCells::text`].
    end: usize,
    char_count: usize,
}

impl FormattedCells {
    fn push(&mut self, cell: Cell) {
        let start = self.text.len();
        match cell {
            Cell::Null => self.text.push('-'),
            Cell::Int(integer) => self.text.push_str(itoa::Buffer::new().format(integer)),
            Cell::Text(text) => self.text.push_str(&escape_control_characters(text)),
            cell => self.text.push_str(&escape_control_characters(&cell.to_string())),
        }
        let char_count = self.text[start..].chars().count();
        self.cells.push(CellExtent { end: self.text.len(), char_count });
    }

    /// Writes the buffered rows to `output`, and clears the buffer.
    fn flush(&mut self, layouts: &[ColumnLayout], output: &mut dyn Write) -> io::Result<()> {
        let mut start = 0;
        for row in self.cells.chunks(layouts.len().max(1)) {
            self.line_buffer.clear();
            for (cell, layout) in row.iter().zip(layouts) {
                let padding = layout.width.saturating_sub(cell.char_count);
                let (left_padding, right_padding) =
                    if layout.is_left_aligned { (0, padding) } else { (padding, 0) };
                self.line_buffer.extend(std::iter::repeat_n(' ', left_padding));
                self.line_buffer.push_str(&self.text[start..cell.end]);
                self.line_buffer.extend(std::iter::repeat_n(' ', right_padding + 2));
                start = cell.end;
            }
            writeln!(output, "{}", self.line_buffer.trim_end())?;
        }
        self.text.clear();
        self.cells.clear();
        Ok(())
    }
}

/// Calls `format_block` on blocks of `rows` in parallel, and writes the results in order.
fn write_blocks<Row: Sync>(
    mut rows: impl Iterator<Item = Row>,
    output: &mut dyn Write,
    format_block: impl Fn(&[Row], &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let mut buffers = vec![Vec::new(); MAX_BUFFERED_BLOCKS];
    loop {
        let batch = Vec::from_iter(rows.by_ref().take(MAX_BUFFERED_BLOCKS * BLOCK_ROW_COUNT));
        if batch.is_empty() {
            return Ok(());
        }
        batch
            .par_chunks(BLOCK_ROW_COUNT)
            .zip(&mut buffers)
            .try_for_each(|(block, buffer)| format_block(block, buffer))?;
        for buffer in &mut buffers {
            output.write_all(buffer)?;
            buffer.clear();
        }
    }
}

/// Serializes a row as an object, with each record field as a separate key.
struct JsonRow<'a> {
    table: &'a dyn TableSource,
    row: usize,
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (column, spec) in self.table.columns().iter().enumerate() {
            let cell = self.table.cell(self.row, column);
            let Some(record) = cell.as_record() else {
                map.serialize_entry(&spec.name, &cell)?;
                continue;
            };
            for (name, value) in record.iter() {
                map.serialize_key(&format_field_heading(self.table, name))?;
                if let Value::Json(json) = value
                    && let Ok(nested) = serde_json::from_slice::<serde_json::Value>(json)
                {
                    map.serialize_value(&nested)?;
                } else {
                    with_cell(value, |cell| map.serialize_value(&cell))?;
                }
            }
        }
        map.end()
    }
}

fn write_json(
    table: &dyn TableSource,
    rows: impl Iterator<Item = usize>,
    output: &mut dyn Write,
) -> io::Result<()> {
    output.write_all(b"[")?;
    write_blocks(rows.enumerate(), output, |block, buffer| {
        for &(index, row) in block {
            buffer.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
            serde_json::to_writer(&mut *buffer, &JsonRow { table, row })?;
        }
        Ok(())
    })?;
    output.write_all(b"\n]\n")
}

fn write_delimited(
    table: &dyn TableSource,
    rows: impl Iterator<Item = usize> + Clone,
    delimiter: u8,
    output: &mut dyn Write,
) -> io::Result<()> {
    let flattened = FlattenedTable::new(table, rows.clone());
    // `None` represents the header row.
    let rows_with_header = [None].into_iter().chain(rows.map(Some));
    write_blocks(rows_with_header, output, |block, buffer| {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(buffer);
        let mut fields = vec![String::new(); flattened.headings.len()];
        for &row in block {
            if let Some(row) = row {
                flattened.visit_row(row, |column, cell| set_csv_field(&mut fields[column], cell));
            } else {
                for (field, heading) in fields.iter_mut().zip(&flattened.headings) {
                    set_csv_field(field, Cell::Text(heading));
                }
            }
            writer.write_record(&fields)?;
            for field in &mut fields {
                field.clear();
            }
        }
        writer.flush()
    })
}

fn set_csv_field(field: &mut String, cell: Cell) {
    field.clear();
    match cell {
        Cell::Text(text) => {
            // A leading apostrophe prevents a spreadsheet from evaluating the string as a formula.
            if text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err() {
                field.push('\'');
            }
            field.push_str(text);
        }
        Cell::Int(integer) => field.push_str(itoa::Buffer::new().format(integer)),
        cell => field.push_str(&cell.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryTable;

    fn print_sample_table(style: Style) -> String {
        let mut table = MemoryTable::new(vec!["name".into(), "value".into()]);
        table.push([Cell::Text("=cmd(), \"x\""), Cell::Int(u64::MAX.into())]);
        table.push([Cell::Text("\x1b[2J"), Cell::Null]);
        table.push([Cell::Text("-1"), Cell::Real(-0.5)]);
        let mut output = Vec::new();
        print(&table, 0..3, style, &mut output).unwrap();
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn csv_escapes_formulas_and_writes_null_as_empty() {
        let expected =
            "name,value\n\"'=cmd(), \"\"x\"\"\",18446744073709551615\n\x1b[2J,\n-1,-0.5\n";
        assert_eq!(print_sample_table(Style::Csv), expected);
    }

    #[test]
    fn json_preserves_integers_and_nulls() {
        let rows: serde_json::Value =
            serde_json::from_str(&print_sample_table(Style::Json)).unwrap();
        assert_eq!(rows[0]["value"].as_u64(), Some(u64::MAX));
        assert_eq!(rows[0]["name"], "=cmd(), \"x\"");
        assert!(rows[1]["value"].is_null());
    }

    #[test]
    fn csv_preserves_row_order_across_blocks() {
        let mut table = MemoryTable::new(vec!["n".into()]);
        for row in 0..40_000 {
            table.push([Cell::Int(row)]);
        }
        let mut output = Vec::new();
        print(&table, 0..40_000, Style::Csv, &mut output).unwrap();
        let rows = String::from_iter((0..40_000).map(|row| format!("{row}\n")));
        assert!(output == format!("n\n{rows}").as_bytes());
    }

    #[test]
    fn text_aligns_columns_and_escapes_control_characters() {
        let text = print_sample_table(Style::Text);
        assert_eq!(text.lines().nth(2), Some("\\u{1b}[2J                       -"));
    }
}
