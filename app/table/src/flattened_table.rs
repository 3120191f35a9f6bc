//! A view of a table in which each record field is a separate column.

use super::record::with_cell;
use super::{Cell, TableSource};
use foldhash::HashMap;
use std::borrow::Cow;

pub struct FlattenedTable<'a> {
    pub headings: Vec<Cow<'a, str>>,
    table: &'a dyn TableSource,
    record_column: Option<usize>,
    /// Map from field name to index in `headings`.
    column_by_field: HashMap<&'a str, usize>,
}

/// Returns `name`, with the prefix `field_` if it collides with a column name of `table`.
pub fn format_field_heading<'a>(table: &dyn TableSource, name: &'a str) -> Cow<'a, str> {
    if table.find_column(name).is_some() { format!("field_{name}").into() } else { name.into() }
}

impl<'a> FlattenedTable<'a> {
    /// Adds a column for each field that occurs in `rows`.
    pub fn new(table: &'a dyn TableSource, rows: impl Iterator<Item = usize>) -> Self {
        let record_column = table.find_record_column();
        let mut headings = Vec::new();
        for (column, spec) in table.columns().iter().enumerate() {
            if Some(column) != record_column {
                headings.push(Cow::from(&spec.name));
            }
        }
        let mut column_by_field = HashMap::default();
        if let Some(record_column) = record_column {
            for record in rows.filter_map(|row| table.cell(row, record_column).as_record()) {
                for (name, _) in record.iter() {
                    column_by_field.entry(name).or_insert_with(|| {
                        headings.push(format_field_heading(table, name));
                        headings.len() - 1
                    });
                }
            }
        }
        Self { headings, table, record_column, column_by_field }
    }

    /// Calls `visit` with the index in `headings` and the value of each cell of `row`.
    /// Fields that `row` does not have are skipped.
    pub fn visit_row(&self, row: usize, mut visit: impl FnMut(usize, Cell)) {
        let plain_columns =
            (0..self.table.columns().len()).filter(|&column| Some(column) != self.record_column);
        for (index, column) in plain_columns.enumerate() {
            visit(index, self.table.cell(row, column));
        }
        if let Some(column) = self.record_column
            && let Some(record) = self.table.cell(row, column).as_record()
        {
            for (name, value) in record.iter() {
                with_cell(value, |cell| visit(self.column_by_field[name], cell));
            }
        }
    }
}
