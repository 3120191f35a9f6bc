//! Access to the columns that a plot specification names.

use crate::{Cell, TableSource};
use runlens_base::{Error, Result};
use std::borrow::Cow;

/// Returns the index of the column `name`, or an error if `table` does not have it.
pub(super) fn resolve_column(table: &dyn TableSource, name: &str) -> Result<usize> {
    table.find_column(name).ok_or_else(|| {
        Error::Failed(format!(
            "The plot refers to a column `{name}` that is missing from the plugin's table"
        ))
    })
}

pub(super) fn resolve_optional_column(
    table: &dyn TableSource,
    name: &Option<String>,
) -> Result<Option<usize>> {
    name.as_deref().map(|name| resolve_column(table, name)).transpose()
}

/// Returns a cell as a string, which is empty if `column` is `None`.
pub(super) fn get_text(table: &dyn TableSource, row: usize, column: Option<usize>) -> Cow<'_, str> {
    match column.map_or(Cell::Null, |column| table.cell(row, column)) {
        Cell::Text(text) => text.into(),
        cell => cell.to_string().into(),
    }
}

/// Distinct strings in insertion order.
#[derive(Default)]
pub(super) struct StringInterner<'a> {
    pub strings: indexmap::IndexSet<Cow<'a, str>, foldhash::fast::RandomState>,
}

impl<'a> StringInterner<'a> {
    /// Returns the index of `text`, and inserts it if it is new.
    pub fn intern(&mut self, text: Cow<'a, str>) -> usize {
        self.strings.insert_full(text).0
    }

    pub fn into_vec(self) -> Vec<String> {
        self.strings.into_iter().map(Into::into).collect()
    }
}

/// Returns the distinct values of the column `name`, in order of first occurrence.
pub fn list_distinct_values(table: &dyn TableSource, name: &str) -> Result<Vec<String>> {
    let column = resolve_column(table, name)?;
    let mut values = StringInterner::default();
    for row in 0..table.rows() {
        values.intern(get_text(table, row, Some(column)));
    }
    Ok(values.into_vec())
}
