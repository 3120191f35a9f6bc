//! The series of a line, bar or scatter plot.

use super::columns::{StringInterner, get_text, resolve_column, resolve_optional_column};
use crate::{TableSource, get_column_title};
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::{Plot, PlotStyle};

const MAX_POINTS: usize = 4000;
/// Higher than [`MAX_POINTS`], because downsampling along x distorts a scatter plot.
const MAX_SCATTER_POINTS: usize = 40_000;

/// The coordinates `[x, y]` and the source row.
type Point = ([f64; 2], usize);

#[derive(Debug, Default)]
pub struct Curves {
    pub series: Vec<Curve>,
    /// The distinct values of the `pick` column.
    pub choices: Vec<String>,
    /// The selected element of `choices`.
    pub picked: String,
    /// The unit of y, if it depends on `picked`.
    pub unit: Option<String>,
    /// If the x column contains strings, the string that each of x = 0, 1, 2, … represents.
    pub categories: Vec<String>,
}

#[derive(Debug)]
pub struct Curve {
    pub name: String,
    /// Sorted by x.
    pub points: Vec<Point>,
}

/// Builds the series for the rows whose `pick` value equals `picked`, by default the first choice.
pub fn build_curves(
    table: &dyn TableSource,
    spec: &Plot,
    picked: Option<&str>,
    task_context: &TaskContext,
) -> Result<Curves> {
    let x_column = resolve_column(table, &spec.x)?;
    let y_columns: Vec<_> =
        spec.y.iter().map(|name| resolve_column(table, name)).collect::<Result<_>>()?;
    let series_column = resolve_optional_column(table, &spec.series)?;
    let pick_column = resolve_optional_column(table, &spec.pick)?;
    let unit_column = resolve_optional_column(table, &spec.unit)?;

    let mut choices = StringInterner::default();
    let mut categories = StringInterner::default();
    let mut series_names = StringInterner::default();
    let mut unit = None;
    // One curve for each combination of series name and y column.
    let mut points_by_curve = Vec::<Vec<Point>>::new();
    for row in 0..table.rows() {
        task_context.check()?;
        let x_cell = table.cell(row, x_column);
        let has_x = x_cell.as_f64().is_some() || x_cell.as_text().is_some();
        if !has_x || y_columns.iter().all(|&column| table.cell(row, column).as_f64().is_none()) {
            continue;
        }
        let choice_index = choices.intern(get_text(table, row, pick_column));
        let is_selected = match (picked, pick_column) {
            (Some(picked), Some(_)) => picked == choices.strings[choice_index],
            _ => choice_index == 0,
        };
        if !is_selected {
            continue;
        }
        let x = x_cell
            .as_f64()
            .unwrap_or_else(|| categories.intern(get_text(table, row, Some(x_column))) as f64);
        let first_curve =
            series_names.intern(get_text(table, row, series_column)) * y_columns.len();
        let curve_count = points_by_curve.len().max(first_curve + y_columns.len());
        points_by_curve.resize_with(curve_count, Vec::new);
        for (points, &y_column) in points_by_curve[first_curve..].iter_mut().zip(&y_columns) {
            if let Some(y) = table.cell(row, y_column).as_f64() {
                points.push(([x, y], row));
            }
        }
        if unit.is_none() && unit_column.is_some() {
            unit = Some(get_text(table, row, unit_column).into());
        }
    }

    let max_points = if spec.style == PlotStyle::Scatter { MAX_SCATTER_POINTS } else { MAX_POINTS };
    let mut series = Vec::new();
    for (index, mut points) in points_by_curve.into_iter().enumerate() {
        let series_name = &series_names.strings[index / y_columns.len()];
        let column_title = get_column_title(&table.columns()[y_columns[index % y_columns.len()]]);
        let name = match (series_name.is_empty(), y_columns.len()) {
            (true, _) => column_title.into(),
            (false, 1) => series_name.to_string(),
            (false, _) => format!("{series_name}: {column_title}"),
        };
        points.sort_by(|([a, _], _), ([b, _], _)| a.total_cmp(b));
        if points.len() > max_points {
            points = downsample_points(&points, max_points);
        }
        series.push(Curve { name, points });
    }
    let choices = choices.into_vec();
    let picked = picked.or(choices.first().map(String::as_str)).unwrap_or_default().into();
    Ok(Curves { series, choices, picked, unit, categories: categories.into_vec() })
}

/// Splits `points` into at most `max_points / 2` chunks, and keeps each chunk's minimum and maximum.
fn downsample_points(points: &[Point], max_points: usize) -> Vec<Point> {
    let mut downsampled = Vec::new();
    for chunk in points.chunks(points.len().div_ceil(max_points / 2)) {
        let compare_y = |a: &usize, b: &usize| chunk[*a].0[1].total_cmp(&chunk[*b].0[1]);
        let min_index = (0..chunk.len()).min_by(compare_y).unwrap_or_default();
        let max_index = (0..chunk.len()).max_by(compare_y).unwrap_or_default();
        downsampled.extend([chunk[min_index.min(max_index)], chunk[min_index.max(max_index)]]);
    }
    downsampled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cell, MemoryTable};

    #[test]
    fn downsampling_preserves_spike() {
        let mut table = MemoryTable::new(vec!["x".into(), "y".into()]);
        for x in 0..50_000 {
            table.push([Cell::Int(x), Cell::Int(if x == 31_337 { 99 } else { 1 })]);
        }
        let spec = Plot::new("", PlotStyle::Line, "x", "y");
        let points =
            &build_curves(&table, &spec, None, &TaskContext::default()).unwrap().series[0].points;
        assert!(points.len() <= MAX_POINTS && points.contains(&([31_337.0, 99.0], 31_337)));
    }

    #[test]
    fn pick_filters_rows_and_strings_become_categories() {
        let mut table = MemoryTable::new(["event", "host", "run", "y"].map(Into::into).into());
        for (strings, y) in [
            (["a", "h", "one"], 1),
            (["b", "h", "one"], 2),
            (["b", "g", "one"], 3),
            (["b", "h", "two"], 4),
        ] {
            table.push(strings.map(Cell::Text).into_iter().chain([Cell::Int(y)]));
        }
        let spec = Plot {
            pick: Some("event".into()),
            series: Some("host".into()),
            ..Plot::new("", PlotStyle::Line, "run", "y")
        };
        let [default, picked] = [None, Some("b")]
            .map(|picked| build_curves(&table, &spec, picked, &TaskContext::default()).unwrap());
        assert_eq!(default.picked, "a");
        assert_eq!(default.series.len(), 1);
        assert_eq!(default.choices, ["a", "b"]);
        assert_eq!(picked.series[0].name, "h");
        assert_eq!(picked.series[0].points, [([0.0, 2.0], 1), ([1.0, 4.0], 3)]);
        assert_eq!(picked.categories, ["one", "two"]);
    }
}
