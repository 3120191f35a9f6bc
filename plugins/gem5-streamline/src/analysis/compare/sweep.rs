//! Plots each stat of a sweep against the parameters that vary.

use super::differences::{Difference, DifferenceKind};
use foldhash::HashSet;
use runlens_plugin_api::{
    Batch, ColumnSpec, Input, Job, Label, Metric, Panel, Place, Plot, PlotStyle, Result, Row, View,
};
use runlens_plugin_common::tables::{read, read_floats, read_strings};

/// The table with one row for each metric of each run, and one column for each axis.
pub const BY_PARAMETER: &str = "by_parameter";
const MAX_AXIS_COUNT: usize = 3;
/// Minimum ratio of the largest to the smallest value on a logarithmic axis.
const MIN_LOGARITHMIC_RATIO: f64 = 64.0;

impl Difference {
    fn parse_numbers(&self) -> Option<Vec<f64>> {
        let parse_number = |value: &Option<String>| {
            value.as_ref()?.parse().ok().filter(|number: &f64| number.is_finite())
        };
        self.values.iter().map(parse_number).collect()
    }

    /// Returns `true` if runs share a value of `self` exactly when they share a value of `other`.
    fn varies_with(&self, other: &Self) -> bool {
        let pair_count = HashSet::from_iter(self.values.iter().zip(&other.values)).len();
        pair_count == self.count_distinct_values() && pair_count == other.count_distinct_values()
    }

    fn get_unit(&self) -> &'static str {
        match self.kind {
            DifferenceKind::Clock | DifferenceKind::Latency => "ticks",
            _ if self.name.ends_with(".size") => "bytes",
            _ => "",
        }
    }
}

/// Returns the independent parameters of a sweep over `run_count` runs.
fn select_axes(mut differences: Vec<Difference>, run_count: usize) -> Vec<Difference> {
    differences.retain(|difference| !difference.values.contains(&None));
    differences.sort_by_cached_key(|difference| {
        (
            difference.parse_numbers().is_none(),
            std::cmp::Reverse(difference.count_distinct_values()),
        )
    });
    let mut axes = Vec::<Difference>::new();
    for difference in differences {
        // A value that differs in every run beside a number, such as a file name, is not a second axis.
        let is_independent = !axes.iter().any(|axis| axis.varies_with(&difference))
            && (axes.is_empty() || difference.count_distinct_values() < run_count);
        if is_independent && axes.len() < MAX_AXIS_COUNT {
            axes.push(difference);
        }
    }
    axes
}

struct MetricRow {
    run_index: usize,
    stat: Label,
    unit: Label,
    value: f64,
}

fn read_metrics(job: &Job, run_index: usize) -> Result<Vec<MetricRow>> {
    let labels = job.labels();
    read(job, run_index, Metric::TABLE, |batch| {
        let names = read_strings(batch, "name")?;
        let scopes = read_strings(batch, "scope")?;
        let units = read_strings(batch, "unit")?;
        let mut rows = Vec::new();
        for (row, value) in read_floats(batch, "value")?.into_iter().enumerate() {
            let stat = match scopes[row] {
                "" => labels.label(names[row]),
                scope => labels.label(&format!("{scope}.{}", names[row])),
            };
            let unit = labels.label(units[row]);
            if let Some(value) = value {
                rows.push(MetricRow { run_index, stat, unit, value });
            }
        }
        Ok(rows)
    })
}

/// Returns the name of the column that separates the series in the plot of `axes[axis_index]`.
fn get_series_column(axes: &[Difference], axis_index: usize) -> Option<String> {
    (axes.len() > 1).then(|| format!("beside_{}", axis_index + 1))
}

/// Returns the values that the run at `run_index` has on all `axes` except `excluded_axis`.
fn format_series_name(axes: &[Difference], excluded_axis: &Difference, run_index: usize) -> String {
    let other_axes = axes.iter().filter(|axis| axis.name != excluded_axis.name);
    let values = other_axes
        .map(|axis| format!("{} {}", axis.name, axis.format_value(run_index).unwrap_or_default()));
    Vec::from_iter(values).join(", ")
}

fn write_table(job: &mut Job, inputs: &[Input], axes: &[Difference]) -> Result<()> {
    let mut rows = Vec::new();
    for run_index in 0..inputs.len() {
        rows.extend(read_metrics(job, run_index)?);
    }
    let labels = job.labels();
    // Builds a column from one string for each run.
    let broadcast = |format_run: &dyn Fn(usize) -> String| {
        let label_by_run =
            Vec::from_iter((0..inputs.len()).map(|run_index| labels.label(&format_run(run_index))));
        rows.iter().map(move |row| label_by_run[row.run_index])
    };
    let mut batch =
        Batch::new().with(ColumnSpec::new("stat", "Stat"), rows.iter().map(|row| row.stat)).with(
            ColumnSpec::new("run", "Run"),
            broadcast(&|run_index| inputs[run_index].name.clone()),
        );
    for (axis_index, axis) in axes.iter().enumerate() {
        let column = ColumnSpec::new(&axis.name, "").unit(axis.get_unit());
        batch = match axis.parse_numbers() {
            Some(numbers) => batch.with(column, rows.iter().map(|row| numbers[row.run_index])),
            None => batch.with(
                column,
                broadcast(&|run_index| axis.values[run_index].clone().unwrap_or_default()),
            ),
        };
        if let Some(column) = get_series_column(axes, axis_index) {
            batch = batch
                .with(&*column, broadcast(&|run_index| format_series_name(axes, axis, run_index)));
        }
    }
    let batch = batch
        .with(ColumnSpec::new("value", "Value"), rows.iter().map(|row| row.value))
        .with("unit", rows.iter().map(|row| row.unit));
    job.write(BY_PARAMETER, batch)
}

fn create_plot(x_column: &str) -> Plot {
    Plot {
        pick: Some("stat".into()),
        label: Some("run".into()),
        unit: Some("unit".into()),
        ..Plot::new(BY_PARAMETER, PlotStyle::Line, x_column, "value")
    }
}

fn is_logarithmic(axis: &Difference) -> bool {
    let Some(numbers) = axis.parse_numbers() else { return false };
    let min = numbers.iter().copied().fold(f64::MAX, f64::min);
    let max = numbers.iter().copied().fold(0.0, f64::max);
    min > 0.0 && max >= MIN_LOGARITHMIC_RATIO * min
}

/// With only two runs, the panels are hidden in the menu.
fn add_panels(job: &mut Job, axes: &[Difference], run_count: usize) -> Result<()> {
    let (plot_location, table_location) =
        if run_count > 2 { (Place::Main, Place::Below) } else { (Place::Menu, Place::Menu) };
    for (axis_index, axis) in axes.iter().enumerate() {
        let plot = Plot {
            series: get_series_column(axes, axis_index),
            logarithmic: [is_logarithmic(axis), false],
            ..create_plot(&axis.name)
        };
        let title = format!("By {}", axis.name);
        job.panel(Panel::new(
            &format!("sweep-{axis_index}"),
            &title,
            plot_location,
            View::Plot(plot),
        ))?;
    }
    if axes.is_empty() {
        job.panel(Panel::new("sweep-0", "By run", plot_location, View::Plot(create_plot("run"))))?;
    }
    job.panel(Panel::new(BY_PARAMETER, "Sweep", table_location, View::table(BY_PARAMETER)))
}

pub fn write_sweep(job: &mut Job, inputs: &[Input], differences: Vec<Difference>) -> Result<()> {
    let axes = select_axes(differences, inputs.len());
    write_table(job, inputs, &axes)?;
    add_panels(job, &axes, inputs.len())
}
