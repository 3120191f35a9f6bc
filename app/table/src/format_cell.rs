//! Cell formatting for display. [`super::print`] writes exact values instead.

use super::{Cell, TableSource, TimeAxis, get_column_unit};
use crate::format;
use runlens_plugin_api::Format;

/// Formats a cell for display: rounded, scaled, and with an explicit sign if it is a difference.
pub fn format_cell(table: &dyn TableSource, row: usize, column: usize, axis: TimeAxis) -> String {
    let cell = table.cell(row, column);
    let spec = &table.columns()[column];
    let column_unit = get_column_unit(spec, axis.unit);
    let unit = table.get_row_unit(row, column).unwrap_or(column_unit);
    match (cell, spec.format) {
        (Cell::Null, _) => return "–".into(),
        (Cell::Text(_) | Cell::Record(_), _) | (_, Format::Id) => return cell.to_string(),
        // Timestamps are not rounded, because adjacent ones differ only in their last digits.
        (Cell::Int(time), Format::Time) => {
            return format::grouped(&(time - i128::from(axis.origin)).to_string());
        }
        _ => {}
    }
    // A unit that varies by row is shown in the cell instead of the heading.
    let has_row_unit = unit != column_unit;
    let formatted = match cell.as_f64() {
        Some(value) if has_row_unit => format::short(value, unit),
        _ => format::format_number_cell(cell, unit),
    };
    match (unit, table.get_change(row, column), cell.as_f64()) {
        ("×", _, Some(ratio)) if ratio < 10.0 => format!("{ratio:.3}×"),
        ("×", _, Some(ratio)) => format!("{}×", format::short(ratio, "")),
        // A difference of percentages is in percentage points.
        ("%", Some(_), Some(difference)) => {
            format::add_plus_sign(formatted.replace('%', " pp"), difference)
        }
        (_, Some(_), Some(difference)) => format::add_plus_sign(formatted, difference),
        (_, None, Some(difference)) if spec.change => format::add_plus_sign(formatted, difference),
        (_, None, Some(value)) if has_row_unit => format::quantity(value, unit),
        _ => formatted,
    }
}
