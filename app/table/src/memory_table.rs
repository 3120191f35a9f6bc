//! A small computed table that owns its cells.

use crate::{Cell, TableSource};
use runlens_plugin_api::ColumnSpec;

#[derive(Debug, Default)]
pub struct MemoryTable {
    columns: Vec<ColumnSpec>,
    rows: Vec<Vec<OwnedCell>>,
}

#[derive(Debug)]
enum OwnedCell {
    Text(Box<str>),
    Other(Cell<'static>),
}

impl From<Cell<'_>> for OwnedCell {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Text(text) => Self::Text(text.into()),
            Cell::Record(record) => Self::Text(record.to_string().into()),
            Cell::Null => Self::Other(Cell::Null),
            Cell::Bool(value) => Self::Other(Cell::Bool(value)),
            Cell::Int(value) => Self::Other(Cell::Int(value)),
            Cell::Real(value) => Self::Other(Cell::Real(value)),
        }
    }
}

impl MemoryTable {
    pub fn new(columns: Vec<ColumnSpec>) -> Self {
        Self { columns, rows: Vec::new() }
    }

    /// Appends a row.
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        self.rows.push(cells.into_iter().map(OwnedCell::from).collect());
    }
}

impl TableSource for MemoryTable {
    fn columns(&self) -> &[ColumnSpec] {
        &self.columns
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.rows.get(row).and_then(|cells| cells.get(column)) {
            Some(OwnedCell::Text(text)) => Cell::Text(text),
            Some(OwnedCell::Other(cell)) => *cell,
            None => Cell::Null,
        }
    }
}
