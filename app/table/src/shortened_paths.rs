//! A view of a table in which private paths are shortened.

use super::{Cell, CellChange, TableSource};
use foldhash::{HashMap, HashSet};
use runlens_base::redact::shorten_paths_in_all;
use runlens_plugin_api::ColumnSpec;
use std::path::{PathBuf, is_separator};

/// Applies [`shorten_paths_in_all`] to the text cells of a table. Record fields are unchanged.
pub struct ShortenedPaths<'a> {
    table: &'a dyn TableSource,
    replacements: HashMap<&'a str, String>,
}

impl<'a> ShortenedPaths<'a> {
    /// Only the cells in `rows` are guaranteed to be shortened.
    pub fn new(
        table: &'a dyn TableSource,
        rows: impl Iterator<Item = usize>,
        paths: &[PathBuf],
    ) -> Self {
        let mut candidates = HashSet::default();
        for row in rows {
            for column in 0..table.columns().len() {
                if let Cell::Text(text) = table.cell(row, column)
                    && text.contains(is_separator)
                {
                    candidates.insert(text);
                }
            }
        }
        let candidates = Vec::from_iter(candidates);
        let shortened = shorten_paths_in_all(&candidates, paths);
        Self { table, replacements: candidates.into_iter().zip(shortened).collect() }
    }
}

impl TableSource for ShortenedPaths<'_> {
    fn columns(&self) -> &[ColumnSpec] {
        self.table.columns()
    }

    fn rows(&self) -> usize {
        self.table.rows()
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.table.cell(row, column) {
            Cell::Text(text) => {
                Cell::Text(self.replacements.get(text).map_or(text, String::as_str))
            }
            cell => cell,
        }
    }

    fn get_row_unit(&self, row: usize, column: usize) -> Option<&str> {
        self.table.get_row_unit(row, column)
    }

    fn get_change(&self, row: usize, column: usize) -> Option<CellChange> {
        self.table.get_change(row, column)
    }
}
