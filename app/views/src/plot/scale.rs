//! Maps the values of one plot axis to positions and labels.

use super::compute_integer_marks;
use egui_plot::{GridInput, GridMark};
use runlens_table::format;

#[derive(Clone, Copy)]
pub struct Scale<'a> {
    pub unit: &'a str,
    /// On a logarithmic scale, the power of ten at which zero is drawn.
    zero_position: Option<f64>,
    /// For a categorical axis, the labels of the values 0, 1, 2 and so on.
    categories: &'a [String],
    is_integer: bool,
}

impl<'a> Scale<'a> {
    pub fn new(
        unit: &'a str,
        is_logarithmic: bool,
        categories: &'a [String],
        values: impl Iterator<Item = f64> + Clone,
    ) -> Self {
        let min_positive =
            values.clone().filter(|&value| value > 0.0).reduce(f64::min).unwrap_or(1.0);
        let zero_position = is_logarithmic.then(|| min_positive.log10().floor() - 1.0);
        Self {
            unit,
            zero_position,
            categories,
            is_integer: is_logarithmic || values.into_iter().all(|value| value.fract() == 0.0),
        }
    }

    pub fn to_position(self, value: f64) -> f64 {
        self.zero_position.map_or(value, |zero_position| value.log10().max(zero_position))
    }

    /// Returns the tick label at `position`.
    pub fn format_tick(self, position: f64) -> String {
        match self.zero_position {
            _ if !self.categories.is_empty() && position < 0.0 => String::new(),
            _ if !self.categories.is_empty() => self.format_value(position),
            Some(zero_position) if position < zero_position => String::new(),
            Some(zero_position) if position == zero_position => "0".into(),
            Some(_) => format::round(10f64.powf(position), self.unit),
            None => format::round(position, self.unit),
        }
    }

    pub fn format_value(self, value: f64) -> String {
        match self.categories {
            [] => format::quantity(value, self.unit),
            categories => categories.get(value as usize).cloned().unwrap_or_default(),
        }
    }

    /// Returns grid marks about `spacing_pixels` apart.
    pub fn compute_marks(self, input: GridInput, spacing_pixels: f64) -> Vec<GridMark> {
        if self.is_integer {
            compute_integer_marks(input, spacing_pixels)
        } else {
            egui_plot::log_grid_spacer(10)(input)
        }
    }
}
