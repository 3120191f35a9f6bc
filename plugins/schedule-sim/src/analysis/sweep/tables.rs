//! The tables of a sweep.

use super::axes::{Axis, split_seed_axis};
use super::points::{MEASURES, Point, SeedGroup};
use runlens_plugin_api::{Batch, ColumnSpec, Job, Number, Result};

/// One row per simulation.
pub const POINTS_TABLE: &str = "sweep";
/// One row per seed group.
pub const MEANS_TABLE: &str = "sweep_means";
/// One row per measure and seed group.
pub const CURVES_TABLE: &str = "sweep_curves";
pub const TABLES: [&str; 3] = [POINTS_TABLE, MEANS_TABLE, CURVES_TABLE];

pub fn write_tables(
    job: &mut Job,
    axes: &[Axis],
    points: &[Point],
    groups: &[SeedGroup],
) -> Result<()> {
    job.write(POINTS_TABLE, build_points_table(axes, points))?;
    job.write(MEANS_TABLE, build_means_table(axes, groups))?;
    job.write(CURVES_TABLE, build_curves_table(axes, groups))
}

fn build_points_table(axes: &[Axis], points: &[Point]) -> Batch {
    add_measure_columns(build_axis_columns(axes, points.iter()), |index| {
        points.iter().map(|point| Some(point.measures[index])).collect()
    })
}

fn build_means_table(axes: &[Axis], groups: &[SeedGroup]) -> Batch {
    let batch = build_axis_columns(axes, groups.iter().map(|group| group.median_point))
        .with("series", groups.iter().map(|group| format_series_name(axes, group)));
    add_measure_columns(batch, |index| {
        groups.iter().map(|group| Some(group.statistics[index].mean.into())).collect()
    })
}

fn build_curves_table(axes: &[Axis], groups: &[SeedGroup]) -> Batch {
    let (_, seed_count) = split_seed_axis(axes);
    let value_title = if seed_count > 1 {
        format!("Mean and range of {seed_count} seeds")
    } else {
        "Value".into()
    };
    let rows =
        || (0..MEASURES.len()).flat_map(|index| groups.iter().map(move |group| (index, group)));
    let statistics = || rows().map(|(index, group)| group.statistics[index]);
    build_axis_columns(axes, rows().map(|(_, group)| group.median_point))
        .with("series", rows().map(|(_, group)| format_series_name(axes, group)))
        .with(ColumnSpec::new("measure", "measure"), rows().map(|(index, _)| MEASURES[index].title))
        .with("unit", rows().map(|(index, _)| MEASURES[index].unit))
        .with(ColumnSpec::new("value", &value_title), statistics().map(|row| row.mean))
        .with("least", statistics().map(|row| row.min))
        .with("most", statistics().map(|row| row.max))
}

/// Returns the setting of `group` on the second varied axis, or an empty string if there is none.
fn format_series_name(axes: &[Axis], group: &SeedGroup) -> String {
    let (varied_axes, _) = split_seed_axis(axes);
    match varied_axes.get(1) {
        Some(axis) => axis.format_setting(group.median_point.values[1]),
        None => String::new(),
    }
}

fn build_axis_columns<'a>(axes: &[Axis], points: impl Iterator<Item = &'a Point> + Clone) -> Batch {
    let mut batch = Batch::new();
    for (index, Axis { param, .. }) in axes.iter().enumerate() {
        let column = ColumnSpec::new(&param.name, &param.label).unit(&param.unit);
        batch = batch.with(column, points.clone().map(|point| Some(point.values[index])));
    }
    batch
}

/// Adds a column for each of [`MEASURES`]. `get_values` takes the index of the measure.
fn add_measure_columns(
    mut batch: Batch,
    get_values: impl Fn(usize) -> Vec<Option<Number>>,
) -> Batch {
    for (index, measure) in MEASURES.iter().enumerate() {
        let column = ColumnSpec::new(measure.column, measure.title).unit(measure.unit).bar();
        batch = batch.with(column, get_values(index));
    }
    batch
}
