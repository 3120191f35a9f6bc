//! A stored table, backed by Arrow record batches.

use crate::{Cell, Record, TableSource};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use runlens_plugin_api::{ColumnSpec, Format, State};
use std::sync::Arc;

#[derive(Default)]
pub struct Table {
    columns: Vec<ColumnSpec>,
    chunks: Vec<Chunk>,
    row_count: usize,
}

#[derive(Clone)]
struct Chunk {
    first_row: usize,
    batch: RecordBatch,
    /// Indexed by table column. `None` if the chunk's source table does not have that column.
    arrays: Vec<Option<(ArrayRef, Format)>>,
    /// The string table that resolves the chunk's labels.
    strings: Option<Arc<Table>>,
}

impl Table {
    pub fn new(
        columns: Vec<ColumnSpec>,
        batches: Vec<RecordBatch>,
        strings: Option<Arc<Table>>,
    ) -> Self {
        let mut table = Self { columns, ..Self::default() };
        for batch in batches {
            let find_array = |column: &ColumnSpec| {
                Some((batch.column_by_name(&column.name)?.clone(), column.format))
            };
            let arrays = table.columns.iter().map(find_array).collect();
            table.push_chunk(Chunk { first_row: 0, batch, arrays, strings: strings.clone() });
        }
        table
    }

    /// Returns the rows of all `tables`, with the union of their columns.
    pub fn concatenate(tables: &[&Arc<Table>]) -> Self {
        let mut combined = Self::default();
        for column in tables.iter().flat_map(|table| &table.columns) {
            if combined.find_column(&column.name).is_none() {
                combined.columns.push(column.clone());
            }
        }
        for table in tables {
            for chunk in &table.chunks {
                let find_array =
                    |column: &ColumnSpec| chunk.arrays[table.find_column(&column.name)?].clone();
                let arrays = combined.columns.iter().map(find_array).collect();
                combined.push_chunk(Chunk { arrays, ..chunk.clone() });
            }
        }
        combined
    }

    /// Concatenates the tables of several runs, and prepends a `run` column with the run names.
    pub fn from_runs(tables: &[(&str, &Arc<Self>)]) -> Self {
        let mut combined =
            Self::concatenate(&Vec::from_iter(tables.iter().map(|(_, table)| *table)));
        if combined.find_column("run").is_none() {
            combined.columns.insert(0, "run".into());
            let run_names =
                tables.iter().flat_map(|(name, table)| table.chunks.iter().map(move |_| name));
            for (chunk, run_name) in combined.chunks.iter_mut().zip(run_names) {
                let array = StringArray::new_repeated(run_name, chunk.batch.num_rows());
                chunk.arrays.insert(0, Some((Arc::new(array), Format::Plain)));
            }
        }
        combined
    }

    fn push_chunk(&mut self, chunk: Chunk) {
        let first_row = self.row_count;
        self.row_count += chunk.batch.num_rows();
        self.chunks.push(Chunk { first_row, ..chunk });
    }

    pub fn iter_batches(&self) -> impl Iterator<Item = &RecordBatch> {
        self.chunks.iter().map(|chunk| &chunk.batch)
    }

    fn get_string_table(&self) -> Option<&Table> {
        self.chunks.first()?.strings.as_deref()
    }

    /// Returns the string for the code `label`, or an empty string if the code is invalid.
    pub fn get_label(&self, label: u32) -> &str {
        self.get_string_table().map_or("", |strings| strings.get_string(label as usize))
    }

    /// Returns the number of rows in the string table.
    pub fn label_count(&self) -> u32 {
        self.get_string_table().map_or(0, |strings| strings.row_count as u32)
    }

    /// Returns the raw label or state code at `row` in the column `name`.
    pub fn get_code(&self, row: usize, name: &str) -> Option<u32> {
        let chunk = self.chunks.iter().rfind(|chunk| chunk.first_row <= row)?;
        let (array, _) = chunk.arrays[self.find_column(name)?].as_ref()?;
        Cell::from_array(array, row - chunk.first_row).as_int()
    }

    /// Returns the first row whose label in `column` is not in the string table.
    pub fn find_invalid_label(&self, column: usize) -> Option<usize> {
        let label_count = self.get_string_table().map_or(0, |strings| strings.row_count);
        let (row, _) = self.find_invalid_code(column, label_count)?;
        Some(row)
    }

    /// Returns the first row whose code in `column` is outside `0..code_count`, and that code.
    pub fn find_invalid_code(&self, column: usize, code_count: usize) -> Option<(usize, i128)> {
        self.chunks.iter().find_map(|chunk| {
            let (array, _) = chunk.arrays[column].as_ref()?;
            (0..array.len()).find_map(|row| match Cell::from_array(array, row) {
                Cell::Int(code) if !(0..code_count as i128).contains(&code) => {
                    Some((chunk.first_row + row, code))
                }
                _ => None,
            })
        })
    }

    /// Returns the string at `row`, where `self` is a string table.
    pub(crate) fn get_string(&self, row: usize) -> &str {
        self.get(row, "text").as_text().unwrap_or_default()
    }
}

impl TableSource for Table {
    fn columns(&self) -> &[ColumnSpec] {
        &self.columns
    }

    fn rows(&self) -> usize {
        self.row_count
    }

    fn get_row_unit(&self, row: usize, column: usize) -> Option<&str> {
        if self.columns[column].name == "value" { self.get(row, "unit").as_text() } else { None }
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        if row >= self.row_count {
            return Cell::Null;
        }
        let chunk = &self.chunks[self.chunks.partition_point(|chunk| chunk.first_row <= row) - 1];
        let Some(Some((array, format))) = chunk.arrays.get(column) else { return Cell::Null };
        let offset = row - chunk.first_row;
        if *format == Format::Scalar {
            let resolve_label = |label| {
                chunk.strings.as_ref().map_or(Cell::Null, |strings| strings.get(label, "text"))
            };
            return Cell::from_scalar_array(array, offset, resolve_label).unwrap_or(Cell::Null);
        }
        let cell = Cell::from_array(array, offset);
        match (format, cell.as_int::<usize>(), &chunk.strings) {
            (Format::Label, Some(label), Some(strings)) => strings.get(label, "text"),
            (Format::State, Some(code), _) => {
                Cell::Text(State::from_code(code.try_into().unwrap_or(0)).word())
            }
            (.., strings) => match cell {
                Cell::Record(record) => {
                    Cell::Record(Record { strings: strings.as_deref(), ..record })
                }
                cell => cell,
            },
        }
    }
}
