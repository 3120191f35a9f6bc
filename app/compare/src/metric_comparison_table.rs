//! The metrics of all compared runs as one table.

use super::{Change, Comparison};
use foldhash::HashMap;
use runlens_plugin_api::ColumnSpec;
use runlens_table::{Cell, CellChange, TableSource};

/// A row for each metric, sorted by its best rank in any comparison.
pub struct MetricComparisonTable {
    pub comparisons: Vec<Comparison>,
    columns: Vec<ColumnSpec>,
    sources: Vec<ColumnSource>,
    /// A row-major matrix with one column per comparison: the metric's index in its `changes`.
    change_indices: Vec<Option<usize>>,
}

/// Defines how the cells of a column are computed.
#[derive(Clone, Copy)]
struct ColumnSource {
    /// The index of the comparison, or `None` for the first comparison that has the metric.
    comparison: Option<usize>,
    kind: ColumnKind,
    get_cell: fn(&Change) -> Cell,
}

#[derive(Clone, Copy, PartialEq)]
enum ColumnKind {
    Plain,
    /// A value in the unit of its row.
    Value,
    Difference,
    Ratio,
}

fn get_margin_cell(change: &Change) -> Cell<'_> {
    change.interval.map_or(Cell::Null, |[low, high]| Cell::Real((high - low) / 2.0))
}

impl MetricComparisonTable {
    /// Returns the label of the run at `run_index`: A for the baseline, then B, C, … Z, A2.
    pub fn format_run_letter(run_index: usize) -> String {
        let letter = char::from(b'A' + (run_index % 26) as u8);
        if run_index < 26 { letter.into() } else { format!("{letter}{}", run_index / 26 + 1) }
    }

    pub fn new(comparisons: Vec<Comparison>) -> Self {
        let change_indices = match &comparisons[..] {
            [comparison] => (0..comparison.changes.len()).map(Some).collect(),
            _ => Self::merge_change_indices(&comparisons),
        };
        let (columns, sources) = Self::create_columns(&comparisons).into_iter().unzip();
        Self { comparisons, columns, sources, change_indices }
    }

    fn merge_change_indices(comparisons: &[Comparison]) -> Vec<Option<usize>> {
        let mut rows = Vec::new();
        let mut row_by_key = HashMap::default();
        for (comparison_index, comparison) in comparisons.iter().enumerate() {
            for (index, change) in comparison.changes.iter().enumerate() {
                let row = *row_by_key
                    .entry((&change.name, &change.scope, &change.unit, &change.source))
                    .or_insert(rows.len());
                rows.resize_with(rows.len().max(row + 1), || vec![None; comparisons.len()]);
                rows[row][comparison_index] = Some(index);
            }
        }
        rows.sort_by_key(|change_indices| change_indices.iter().flatten().min().copied());
        rows.concat()
    }

    /// The columns for noise, source, group and note are included only if they have a value.
    fn create_columns(comparisons: &[Comparison]) -> Vec<(ColumnSpec, ColumnSource)> {
        let has_change = |predicate: fn(&Change) -> bool| {
            comparisons.iter().flat_map(|comparison| &comparison.changes).any(predicate)
        };
        let mut columns = Vec::new();
        let mut add_column = |spec, comparison, kind, get_cell: fn(&Change) -> Cell| {
            columns.push((spec, ColumnSource { comparison, kind, get_cell }))
        };

        add_column(ColumnSpec::new("name", "Metric"), None, ColumnKind::Plain, |change| {
            Cell::Text(&change.name)
        });
        add_column(ColumnSpec::new("scope", "Scope"), None, ColumnKind::Plain, |change| {
            Cell::Text(&change.scope)
        });
        if has_change(|change| !change.source.is_empty()) {
            add_column(ColumnSpec::new("source", "Source"), None, ColumnKind::Plain, |change| {
                Cell::Text(&change.source)
            });
        }
        add_column(ColumnSpec::new("unit", "Unit"), None, ColumnKind::Plain, |change| {
            Cell::Text(&change.unit)
        });
        add_column(ColumnSpec::new("A", "A"), None, ColumnKind::Value, |change| change.base.into());
        let has_noise = has_change(|change| change.interval.is_some());
        for index in 0..comparisons.len() {
            let letter = Self::format_run_letter(index + 1);
            let comparison = Some(index);
            add_column(
                ColumnSpec::new(&letter, &letter),
                comparison,
                ColumnKind::Value,
                |change| change.other.into(),
            );
            let difference = ColumnSpec::new(&format!("{letter}-A"), &format!("{letter} − A"));
            add_column(difference, comparison, ColumnKind::Difference, |change| {
                change.difference.into()
            });
            let ratio =
                ColumnSpec::new(&format!("{letter}/A"), &format!("{letter} / A")).unit("×").bar();
            add_column(ratio, comparison, ColumnKind::Ratio, |change| {
                change.ratio.map_or(Cell::Null, Cell::Real)
            });
            if has_noise {
                add_column(
                    ColumnSpec::new(&format!("{letter}_margin"), "± 95%"),
                    comparison,
                    ColumnKind::Value,
                    get_margin_cell,
                );
                add_column(
                    ColumnSpec::new(&format!("{letter}_significant"), "Significant"),
                    comparison,
                    ColumnKind::Plain,
                    |change| change.significant.map_or(Cell::Null, Cell::Bool),
                );
            }
        }
        if has_change(|change| !change.group.is_empty()) {
            add_column(ColumnSpec::new("group", "Group"), None, ColumnKind::Plain, |change| {
                Cell::Text(&change.group)
            });
        }
        if has_change(|change| !change.note.is_empty()) {
            add_column(ColumnSpec::new("note", "Note"), None, ColumnKind::Plain, |change| {
                Cell::Text(&change.note)
            });
        }
        columns
    }

    fn find_change(&self, row: usize, comparison: Option<usize>) -> Option<&Change> {
        let change_indices = self.change_indices.chunks(self.comparisons.len().max(1)).nth(row)?;
        let get_change =
            |index: usize| Some(&self.comparisons[index].changes[change_indices[index]?]);
        comparison.map_or_else(|| (0..self.comparisons.len()).find_map(get_change), get_change)
    }
}

impl TableSource for MetricComparisonTable {
    fn columns(&self) -> &[ColumnSpec] {
        &self.columns
    }

    fn rows(&self) -> usize {
        self.change_indices.len() / self.comparisons.len().max(1)
    }

    fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let source = self.sources[column];
        self.find_change(row, source.comparison).map_or(Cell::Null, source.get_cell)
    }

    fn get_row_unit(&self, row: usize, column: usize) -> Option<&str> {
        matches!(self.sources[column].kind, ColumnKind::Value | ColumnKind::Difference)
            .then_some(&self.find_change(row, None)?.unit)
    }

    fn get_change(&self, row: usize, column: usize) -> Option<CellChange> {
        let source = self.sources[column];
        if !matches!(source.kind, ColumnKind::Difference | ColumnKind::Ratio) {
            return None;
        }
        let change = self.find_change(row, source.comparison)?;
        Some(CellChange {
            log_ratio: change.compute_log_ratio(),
            is_notable: change.is_notable(),
            direction: change.get_direction(),
        })
    }
}
