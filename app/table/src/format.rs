//! Number formatting for tables and axes.

use crate::Cell;
pub use runlens_plugin_api::figures::*;

/// Rounds `value` to four significant digits, or to an integer if its magnitude is 1000 or more.
pub fn round_to_significant(value: f64) -> f64 {
    if value.abs() >= 1000.0 {
        value.round()
    } else {
        format!("{value:.3e}").parse().unwrap_or(value)
    }
}

/// Returns the tick interval of an axis: the first of 1, 2, 5, 10, 20, … that is at least `min_step`.
pub fn round_step(min_step: f64) -> f64 {
    let power = 10f64.powf(min_step.max(1.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].map(|multiple| multiple * power).into_iter();
    steps.find(|&step| step >= min_step).unwrap_or(10.0 * power)
}

/// Formats `cell` for a table or a list. Counts of up to 12 digits are not rounded.
pub fn format_number_cell(cell: Cell, unit: &str) -> String {
    match (cell, cell.as_f64()) {
        (Cell::Int(integer), _) if !is_scaled_unit(unit) && integer.abs() < 1_000_000_000_000 => {
            grouped(&integer.to_string())
        }
        (_, Some(value)) => short(value, unit),
        (Cell::Bool(value), _) => (if value { "yes" } else { "no" }).into(),
        (other, None) => other.to_string(),
    }
}

/// Prepends `+` to `text` if `value` is positive.
pub fn add_plus_sign(text: String, value: f64) -> String {
    if value > 0.0 { format!("+{text}") } else { text }
}
