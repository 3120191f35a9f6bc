//! The cells of a heat map.

use super::columns::{StringInterner, get_text, resolve_column};
use crate::TableSource;
use crate::query::compare_naturally;
use runlens_base::{Result, TaskContext};
use runlens_plugin_api::HeatMap;

/// The column index, the mean value, and the first table row that contributes to that mean.
type HeatMapCell = (usize, f64, usize);

#[derive(Debug, Default)]
pub struct Heat {
    /// The column names in natural order.
    pub columns: Vec<String>,
    /// The name and the cells of each row. Rows are in table order, and cells in column order.
    pub rows: Vec<(String, Vec<HeatMapCell>)>,
    /// The minimum and the maximum value.
    pub extremes: [f64; 2],
}

/// The value of one table row, and its position in the heat map before columns are sorted.
struct Sample {
    row_index: usize,
    column_index: usize,
    value: f64,
    table_row: usize,
}

/// Builds a heat map. Table rows that map to the same cell are averaged.
pub fn build_heat_map(
    table: &dyn TableSource,
    spec: &HeatMap,
    task_context: &TaskContext,
) -> Result<Heat> {
    let y_column = resolve_column(table, &spec.row)?;
    let x_column = resolve_column(table, &spec.column)?;
    let value_column = resolve_column(table, &spec.value)?;
    let mut row_names = StringInterner::default();
    let mut column_names = StringInterner::default();
    let mut samples = Vec::new();
    for table_row in 0..table.rows() {
        task_context.check()?;
        if let Some(value) = table.cell(table_row, value_column).as_f64() {
            samples.push(Sample {
                row_index: row_names.intern(get_text(table, table_row, Some(y_column))),
                column_index: column_names.intern(get_text(table, table_row, Some(x_column))),
                value,
                table_row,
            });
        }
    }
    let unsorted_names = column_names.strings.clone();
    column_names.strings.sort_by(|a, b| compare_naturally(a, b));
    let sorted_indices: Vec<_> =
        unsorted_names.into_iter().map(|name| column_names.intern(name)).collect();
    let get_position = |sample: &Sample| (sample.row_index, sorted_indices[sample.column_index]);
    samples.sort_by_key(get_position);

    let mut heat = Heat {
        columns: column_names.into_vec(),
        rows: row_names.into_vec().into_iter().map(|name| (name, Vec::new())).collect(),
        extremes: [f64::INFINITY, f64::NEG_INFINITY],
    };
    for group in samples.chunk_by(|a, b| get_position(a) == get_position(b)) {
        let mean = group.iter().map(|sample| sample.value).sum::<f64>() / group.len() as f64;
        let (row_index, column_index) = get_position(&group[0]);
        let (_, cells) = &mut heat.rows[row_index];
        cells.push((column_index, mean, group[0].table_row));
        heat.extremes = [heat.extremes[0].min(mean), heat.extremes[1].max(mean)];
    }
    Ok(heat)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cell, MemoryTable};

    #[test]
    fn heat_map_sorts_columns_and_averages_duplicates() {
        let mut table = MemoryTable::new(["r", "c", "v"].map(Into::into).into());
        for (column, value) in [("CPU10", 1), ("CPU2", 4), ("CPU10", 3)] {
            table.push([Cell::Text("e"), Cell::Text(column), Cell::Int(value)]);
        }
        let heat =
            build_heat_map(&table, &HeatMap::new("", "r", "c", "v"), &TaskContext::default())
                .unwrap();
        assert_eq!(heat.columns, ["CPU2", "CPU10"]);
        assert_eq!(
            (&heat.rows[0].1[..], heat.extremes),
            (&[(0, 4.0, 1), (1, 2.0, 0)][..], [2.0, 4.0])
        );
    }
}
