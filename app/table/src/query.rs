//! Filtering and sorting.

pub use super::natural_order::compare_naturally;
use super::{Cell, TableSource, TimeAxis, filter};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::TimeRange;
use std::ops::Range;

/// Number of rows that are processed between two cancellation checks.
const CHUNK_ROW_COUNT: usize = 1 << 14;
/// From about 2^53 upward, different integers can convert to the same `f64`.
const MIN_INEXACT_INTEGER: f64 = 9e15;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Query {
    /// Comma-separated substrings that a row must contain, and comparisons such as `count>100`.
    pub filter: String,
    /// The unit of timestamp columns, and the timestamp that is displayed as 0.
    pub axis: (String, i64),
    /// The index of a timestamp column, and the range that its values must be in.
    pub within: Option<(usize, TimeRange)>,
    /// Whether the rows are sorted by the column of `within`, which permits a binary search.
    pub is_chronological: bool,
    pub sort: Option<Sort>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sort {
    pub column: usize,
    pub descending: bool,
}

/// The ordered row indices that result from a query.
#[derive(Debug, Clone, PartialEq)]
pub enum RowSelection {
    Range(Range<usize>),
    Indices(Vec<u32>),
}

impl RowSelection {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(rows) => rows.len(),
            Self::Indices(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the table row at `index`, which must be less than [`RowSelection::len`].
    pub fn at(&self, index: usize) -> usize {
        match self {
            Self::Range(rows) => rows.start + index,
            Self::Indices(rows) => rows[index] as usize,
        }
    }

    /// Returns the number of selected rows whose value in `column` is less than `time`.
    /// The selection must be sorted by `column`.
    pub fn count_rows_before(&self, table: &dyn TableSource, column: usize, time: i64) -> usize {
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = usize::midpoint(low, high);
            let row_time = table.cell(self.at(middle), column).as_int::<i64>();
            if row_time.is_some_and(|row_time| row_time < time) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }
}

impl Query {
    pub fn run(&self, table: &dyn TableSource, task_context: &TaskContext) -> Result<RowSelection> {
        let axis = TimeAxis { unit: &self.axis.0, origin: self.axis.1 };
        let clauses = filter::parse_filter(&self.filter, table, axis)?;
        let (row_range, time_filter) = match self.within {
            Some((column, range)) if self.is_chronological => {
                let all_rows = RowSelection::Range(0..table.rows());
                let start = all_rows.count_rows_before(table, column, range.start);
                let end = all_rows.count_rows_before(table, column, range.end);
                (start..end, None)
            }
            time_filter => (0..table.rows(), time_filter),
        };
        if clauses.is_empty() && time_filter.is_none() && self.sort.is_none() {
            return Ok(RowSelection::Range(row_range));
        }
        let end_row = row_range.end.min(u32::MAX as usize);
        let filter_chunk = |first_row: usize| {
            task_context.check()?;
            let mut buffer = String::new();
            let rows = (first_row..end_row.min(first_row + CHUNK_ROW_COUNT)).filter(|&row| {
                time_filter.is_none_or(|time_filter| is_in_time_range(table, row, time_filter))
                    && clauses.iter().all(|clause| clause.matches(table, row, &mut buffer))
            });
            Ok(rows.map(|row| row as u32).collect())
        };
        let chunks: Vec<Vec<u32>> = (row_range.start..end_row)
            .into_par_iter()
            .step_by(CHUNK_ROW_COUNT)
            .map(filter_chunk)
            .collect::<Result<_>>()?;
        let mut rows = chunks.concat();
        drop(chunks);
        if let Some(sort) = self.sort {
            sort_rows(table, &mut rows, sort, task_context)?;
        }
        Ok(RowSelection::Indices(rows))
    }
}

pub(crate) fn is_in_time_range(
    table: &dyn TableSource,
    row: usize,
    (column, range): (usize, TimeRange),
) -> bool {
    table.cell(row, column).as_int().is_some_and(|time| (range.start..range.end).contains(&time))
}

/// Sorts `rows` stably. Null values come last in both directions.
fn sort_rows(
    table: &dyn TableSource,
    rows: &mut [u32],
    Sort { column, descending }: Sort,
    task_context: &TaskContext,
) -> Result<()> {
    let get_cell = |row: u32| table.cell(row as usize, column);
    let rank_by_string = rank_strings(table, rows, column, task_context)?;
    let sign = if descending { -1.0 } else { 1.0 };
    let compute_key = |row: u32| match get_cell(row) {
        Cell::Text(text) => sign * rank_by_string[text],
        Cell::Bool(value) => sign * f64::from(value),
        // Adding 0.0 normalizes -0.0, which `total_cmp` would order before 0.0.
        cell => cell.as_f64().map_or(f64::INFINITY, |value| sign * value + 0.0),
    };
    // Storing the key as bytes avoids 4 bytes of padding per row.
    let mut keyed_rows: Vec<_> =
        rows.par_iter().map(|&row| (compute_key(row).to_ne_bytes(), row)).collect();
    task_context.check()?;
    let compute_exact_key = |(key, row): (f64, u32)| {
        (key.is_finite() && key.abs() >= MIN_INEXACT_INTEGER)
            .then(|| get_cell(row).as_int::<i128>().map(|integer| integer * sign as i128))
    };
    keyed_rows.par_sort_unstable_by(|a, b| {
        let [a, b] = [a, b].map(|&(key, row)| (f64::from_ne_bytes(key), row));
        a.0.total_cmp(&b.0)
            .then_with(|| compute_exact_key(a).cmp(&compute_exact_key(b)))
            .then(a.1.cmp(&b.1))
    });
    for (slot, (_, row)) in rows.iter_mut().zip(keyed_rows) {
        *slot = row;
    }
    Ok(())
}

/// Returns a map from each distinct string of `rows` in `column` to its rank in natural order.
fn rank_strings<'a>(
    table: &'a dyn TableSource,
    rows: &[u32],
    column: usize,
    task_context: &TaskContext,
) -> Result<HashMap<&'a str, f64>> {
    let string_sets = rows
        .par_chunks(CHUNK_ROW_COUNT)
        .try_fold(HashSet::default, |mut strings, rows| {
            task_context.check()?;
            strings
                .extend(rows.iter().filter_map(|&row| table.cell(row as usize, column).as_text()));
            Ok(strings)
        })
        .collect::<Result<Vec<_>>>()?;
    let mut strings = Vec::from_iter(string_sets.into_iter().flatten());
    strings.par_sort_unstable_by(|a, b| compare_naturally(a, b));
    strings.dedup();
    Ok(strings.into_iter().enumerate().map(|(rank, text)| (text, rank as f64)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryTable;
    use runlens_plugin_api::ColumnSpec;

    fn create_table() -> MemoryTable {
        let mut table = MemoryTable::new(vec![
            ColumnSpec::new("name", "Name"),
            ColumnSpec::new("n", "Switch count"),
        ]);
        let large_count = 1 << 60;
        for (name, count) in [
            ("Core 10", Some(large_count + 1)),
            ("core 2", None),
            ("Über", Some(large_count)),
            ("Core 1", Some(-5)),
        ] {
            table.push([Cell::Text(name), count.map_or(Cell::Null, Cell::Int)]);
        }
        table
    }

    fn run_query(query: Query) -> Vec<usize> {
        query.run(&create_table(), &TaskContext::default()).unwrap().iter().collect()
    }

    fn sort_by_column(column: usize, descending: bool) -> Vec<usize> {
        run_query(Query { sort: Some(Sort { column, descending }), ..Query::default() })
    }

    #[test]
    fn sort_uses_natural_order_for_strings() {
        assert_eq!(sort_by_column(0, false), [3, 1, 0, 2]);
    }

    #[test]
    fn sort_is_exact_for_large_integers_and_puts_nulls_last() {
        assert_eq!(sort_by_column(1, false), [3, 2, 0, 1]);
        assert_eq!(sort_by_column(1, true), [0, 2, 3, 1]);
    }

    #[test]
    fn time_range_is_half_open() {
        let within = Some((1, TimeRange::new(-5, 1 << 60)));
        assert_eq!(run_query(Query { within, ..Query::default() }), [3]);
    }
}
