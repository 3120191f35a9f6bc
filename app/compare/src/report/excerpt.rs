//! The first rows of a comparison's tables, formatted for display.

use crate::{ComparisonResult, MetricComparisonTable, NamedRun, compute_thread_changes};
use runlens_plugin_api::{Place, View};
use runlens_table::{Cell, MemoryTable, TableSource, TimeAxis, format_cell, get_column_title};

const MAX_UNSCOPED_METRICS: usize = 40;
const MAX_SCOPED_METRICS: usize = 10;
/// With more runs, the table of metrics is omitted.
const MAX_RUNS_WITH_METRICS: usize = 4;
const MAX_ROWS: usize = 15;
/// Maximum number of columns that fit the width of a page.
const MAX_COLUMNS: usize = 14;

/// Selected rows and columns of a table, as strings.
pub(super) struct Excerpt {
    pub title: String,
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
    pub omitted_row_count: usize,
}

pub(super) struct Heading {
    pub text: String,
    pub is_numeric: bool,
}

impl Excerpt {
    /// Omits empty columns, and the `unit` column because formatted values include their unit.
    fn new(name: &str, table: &dyn TableSource, rows: &[usize], max_columns: usize) -> Self {
        let has_cell = |column: usize, predicate: fn(Cell) -> bool| {
            rows.iter().any(|&row| predicate(table.cell(row, column)))
        };
        let is_included = |&column: &usize| {
            table.columns()[column].name != "unit"
                && has_cell(column, |cell| !matches!(cell, Cell::Null | Cell::Text("")))
        };
        let columns: Vec<_> =
            (0..table.columns().len()).filter(is_included).take(max_columns).collect();
        let create_heading = |&column: &usize| Heading {
            text: get_column_title(&table.columns()[column]).into(),
            is_numeric: has_cell(column, |cell| cell.as_f64().is_some()),
        };
        let format_row = |&row: &usize| {
            columns
                .iter()
                .map(|&column| format_cell(table, row, column, TimeAxis::default()))
                .collect()
        };
        Self {
            title: name.into(),
            headings: columns.iter().map(create_heading).collect(),
            rows: rows.iter().map(format_row).collect(),
            omitted_row_count: table.rows() - rows.len(),
        }
    }

    fn from_first_rows(name: &str, table: &dyn TableSource, max_rows: usize) -> Self {
        Self::new(name, table, &Vec::from_iter(0..table.rows().min(max_rows)), MAX_COLUMNS)
    }

    pub fn from_table(table: &dyn TableSource) -> Self {
        Self::new("", table, &Vec::from_iter(0..table.rows()), usize::MAX)
    }
}

/// Returns the rows of the most important unscoped metrics, followed by those of scoped metrics.
pub fn select_top_rows(table: &MetricComparisonTable) -> Vec<usize> {
    let is_unscoped = |row: &usize| table.get(*row, "scope") == Cell::Text("");
    let unscoped = (0..table.rows()).filter(is_unscoped).take(MAX_UNSCOPED_METRICS);
    let scoped = (0..table.rows()).filter(|row| !is_unscoped(row)).take(MAX_SCOPED_METRICS);
    unscoped.chain(scoped).collect()
}

/// Returns the change in each thread's times, or `None` if there is nothing to compare. It covers
/// `runs` up to the first that has no timeline or has a different time unit.
pub fn create_thread_table(runs: &[NamedRun]) -> Option<MemoryTable> {
    let unit = runs.first()?.run.get_axis_unit();
    let slices: Vec<_> = runs
        .iter()
        .take_while(|named_run| named_run.run.get_axis_unit() == unit)
        .map_while(|named_run| named_run.run.get_timeline_slice())
        .collect();
    if slices.len() < 2 {
        return None;
    }
    let table = compute_thread_changes(&slices, unit);
    (table.rows() > 0).then_some(table)
}

pub(super) fn list_excerpts(result: &ComparisonResult, runs: &[NamedRun]) -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    if runs.len() > 2 {
        excerpts.push(Excerpt::from_first_rows("By run", &*result.by_run.table, usize::MAX));
    }
    if runs.len() <= MAX_RUNS_WITH_METRICS {
        let rows = select_top_rows(&result.table);
        excerpts.push(Excerpt::new("Metrics", &*result.table, &rows, usize::MAX));
    }
    if let Some(table) = create_thread_table(runs) {
        excerpts.push(Excerpt::from_first_rows("Threads", &table, MAX_ROWS));
    }
    for run in &result.details {
        for panel in &run.panels {
            if let View::Table { table: table_name, .. } = &panel.view
                && panel.place != Place::Menu
                && let Some(table) = run.get_table(table_name)
            {
                excerpts.push(Excerpt::from_first_rows(&panel.title, &**table, MAX_ROWS));
            }
        }
    }
    excerpts.retain(|excerpt| !excerpt.rows.is_empty());
    excerpts
}
