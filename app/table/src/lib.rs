//! Typed tables with cell-level access, and their filtering, sorting, formatting and export.

pub mod arrow_file;
mod cell;
mod cell_change;
mod filter;
mod flattened_table;
pub mod format;
mod format_cell;
mod memory_table;
mod natural_order;
mod parquet_file;
pub mod plot;
pub mod print;
pub mod query;
mod record;
mod shortened_paths;
mod table;

pub use cell::{Cell, is_supported_type};
pub use cell_change::{CellChange, ChangeDirection};
pub use format_cell::format_cell;
pub use memory_table::MemoryTable;
pub use record::Record;
pub use shortened_paths::ShortenedPaths;
pub use table::Table;

use runlens_plugin_api::{ColumnSpec, Format};

/// Read access to rows and columns. Sorting, filtering, printing and the table view use this trait.
pub trait TableSource: Send + Sync {
    fn columns(&self) -> &[ColumnSpec];

    /// Returns the number of rows.
    fn rows(&self) -> usize;

    /// Returns the cell at `row` and `column`. Label and state codes are resolved to strings.
    fn cell(&self, row: usize, column: usize) -> Cell<'_>;

    /// Returns the unit of a cell if the unit of its column varies by row.
    fn get_row_unit(&self, _row: usize, _column: usize) -> Option<&str> {
        None
    }

    /// Returns the change that a cell represents, if it contains a difference or a ratio.
    fn get_change(&self, _row: usize, _column: usize) -> Option<CellChange> {
        None
    }

    /// Returns the index of the column `name`.
    fn find_column(&self, name: &str) -> Option<usize> {
        self.columns().iter().position(|column| column.name == name)
    }

    /// Returns the index of the column that contains records, if there is one.
    fn find_record_column(&self) -> Option<usize> {
        (0..self.columns().len()).find(|&column| self.cell(0, column).as_record().is_some())
    }

    /// Returns the cell at `row` in the column `name`, or [`Cell::Null`] if that column is missing.
    fn get(&self, row: usize, name: &str) -> Cell<'_> {
        self.find_column(name).map_or(Cell::Null, |column| self.cell(row, column))
    }

    /// Returns the cell at `row` in the column `name`, formatted with `Display`.
    fn text(&self, row: usize, name: &str) -> String {
        match self.get(row, name) {
            Cell::Text(text) => text.into(),
            cell => cell.to_string(),
        }
    }
}

/// The unit and origin with which timestamps are displayed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TimeAxis<'a> {
    pub unit: &'a str,
    /// The timestamp that is displayed as 0.
    pub origin: i64,
}

/// Returns the title of `column`, or its name if the title is empty.
pub fn get_column_title(column: &ColumnSpec) -> &str {
    if column.title.is_empty() { &column.name } else { &column.title }
}

/// Returns the unit of `column`, which is `axis_unit` for timestamps and durations.
pub fn get_column_unit<'a>(column: &'a ColumnSpec, axis_unit: &'a str) -> &'a str {
    if matches!(column.format, Format::Time | Format::Duration) { axis_unit } else { &column.unit }
}
