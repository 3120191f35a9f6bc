//! Tables for a comparison of many runs: metrics by run, and by the variables that differ.

use super::{MetricComparisonTable, NamedRun};
use indexmap::IndexMap;
use runlens_plugin_api::{ColumnSpec, Plot, PlotStyle};
use runlens_run::{Run, params};
use runlens_table::plot::list_distinct_values;
use runlens_table::{Cell, MemoryTable, TableSource, format};
use std::sync::Arc;

const MAX_METRIC_COLUMNS: usize = 30;
const MAX_PLOTTED_METRICS: usize = 300;
const MAX_VARIABLES: usize = 8;
/// The fixed columns of [`RunSummaryTable::points`], whose names a variable must not use.
const RESERVED_COLUMN_NAMES: [&str; 4] = ["run", "metric", "value", "unit"];

pub struct RunSummaryTable {
    /// A row for each run, with its variables and the most important metrics.
    pub table: Arc<MemoryTable>,
    /// A row for each combination of run and metric.
    pub points: Arc<MemoryTable>,
    /// The columns of `points` that can be the x axis. Numeric columns are first, and `run` is last.
    pub axes: Vec<String>,
}

/// A parameter, a property or the number in the run name, whose value differs between runs.
struct Variable {
    name: String,
    /// The value in each run.
    values: Vec<String>,
    is_numeric: bool,
}

impl Variable {
    fn get_cell(&self, run_index: usize) -> Cell<'_> {
        let value = &self.values[run_index];
        if !self.is_numeric {
            return Cell::Text(value);
        }
        value.parse().map(Cell::Int).or(value.parse().map(Cell::Real)).unwrap_or(Cell::Text(value))
    }
}

/// A metric without a scope.
struct TotalMetric {
    /// The row in the [`MetricComparisonTable`].
    row: usize,
    name: String,
    unit: String,
}

/// Returns the name and the value of each parameter and property of `run`, and of the last number
/// in its name.
fn list_attributes(run: &Run) -> Vec<(String, String)> {
    let mut attributes = Vec::new();
    for param in run.declared.iter().filter(|param| !param.is_cosmetic) {
        if let Some(value) = run.values.0.get(&param.name) {
            attributes.push((param.name.clone(), params::format_value(value)));
        }
    }
    let mut numbers = run.spec.name.split(|c: char| !c.is_ascii_digit());
    if let Some(number) = numbers.rfind(|digits| !digits.is_empty()) {
        attributes.push(("number in the name".into(), number.into()));
    }
    attributes
        .extend(run.read_properties().into_iter().map(|property| (property.name, property.value)));
    attributes
}

/// Returns the attributes that all `runs` have and whose values differ. Numeric ones are first.
fn find_variables(runs: &[NamedRun]) -> Vec<Variable> {
    let mut values_by_name = IndexMap::<String, Vec<String>>::new();
    for (run_index, named_run) in runs.iter().enumerate() {
        for (name, value) in list_attributes(named_run.run) {
            let values = values_by_name.entry(name).or_default();
            // Skips a duplicate name, and a name that an earlier run does not have.
            if values.len() == run_index {
                values.push(value);
            }
        }
    }
    let mut variables = Vec::new();
    for (name, values) in values_by_name {
        if values.len() == runs.len()
            && values.iter().any(|value| *value != values[0])
            && !RESERVED_COLUMN_NAMES.contains(&name.as_str())
        {
            let is_numeric = values.iter().all(|value| value.parse().is_ok_and(f64::is_finite));
            variables.push(Variable { name, values, is_numeric });
        }
    }
    variables.sort_by_key(|variable| !variable.is_numeric);
    variables.truncate(MAX_VARIABLES);
    variables
}

fn list_total_metrics(table: &MetricComparisonTable) -> Vec<TotalMetric> {
    let rows = (0..table.rows()).filter(|&row| table.get(row, "scope") == Cell::Text(""));
    let mut metrics = Vec::new();
    for row in rows.take(MAX_PLOTTED_METRICS) {
        let name = table.text(row, "name");
        let source = table.text(row, "source");
        let name = if source.is_empty() { name } else { format!("{name} ({source})") };
        metrics.push(TotalMetric { row, name, unit: table.text(row, "unit") });
    }
    metrics
}

fn create_column(name: &str) -> ColumnSpec {
    ColumnSpec::new(name, &format::capitalised(name))
}

impl RunSummaryTable {
    pub(super) fn new(runs: &[NamedRun], metric_table: &MetricComparisonTable) -> Self {
        let variables = find_variables(runs);
        let mut key_columns = vec![create_column("run")];
        key_columns.extend(variables.iter().map(|variable| create_column(&variable.name)));
        let metrics = list_total_metrics(metric_table);
        let column_metrics: Vec<_> = metrics
            .iter()
            .filter(|metric| key_columns.iter().all(|column| column.name != metric.name))
            .take(MAX_METRIC_COLUMNS)
            .collect();

        let metric_columns = column_metrics
            .iter()
            .map(|metric| ColumnSpec::new(&metric.name, "").unit(&metric.unit).bar());
        let mut table =
            MemoryTable::new(key_columns.iter().cloned().chain(metric_columns).collect());
        let point_columns = ["metric", "value", "unit"].map(create_column);
        let mut points = MemoryTable::new(key_columns.into_iter().chain(point_columns).collect());
        for (run_index, named_run) in runs.iter().enumerate() {
            let mut key_cells = vec![Cell::Text(named_run.name)];
            key_cells.extend(variables.iter().map(|variable| variable.get_cell(run_index)));
            let value_column =
                metric_table.find_column(&MetricComparisonTable::format_run_letter(run_index));
            let get_value = |metric: &TotalMetric| {
                value_column.map_or(Cell::Null, |column| metric_table.cell(metric.row, column))
            };
            let values = column_metrics.iter().map(|metric| get_value(metric));
            table.push(key_cells.iter().copied().chain(values));
            for metric in &metrics {
                let cells = [Cell::Text(&metric.name), get_value(metric), Cell::Text(&metric.unit)];
                points.push(key_cells.iter().copied().chain(cells));
            }
        }
        let mut axes: Vec<_> = variables.into_iter().map(|variable| variable.name).collect();
        axes.push("run".into());
        Self { table: Arc::new(table), points: Arc::new(points), axes }
    }

    /// Returns a plot of `points` against the column `axis`. It is a scatter plot if several runs
    /// have the same value in that column, and a line plot otherwise.
    pub fn create_plot(&self, axis: &str) -> Plot {
        let has_duplicates = list_distinct_values(&*self.points, axis)
            .is_ok_and(|values| values.len() < self.table.rows());
        let style = if has_duplicates { PlotStyle::Scatter } else { PlotStyle::Line };
        Plot {
            pick: Some("metric".into()),
            label: Some("run".into()),
            unit: Some("unit".into()),
            ..Plot::new("", style, axis, "value")
        }
    }
}
