//! Plot views, and the `egui_plot` helpers that they share.

mod flame;
mod heat;
mod histogram;
mod scale;
mod series;
mod waterfall;

pub use flame::FlameView;
pub use heat::HeatView;
pub use histogram::{HistogramOptions, HistogramView};
pub use series::{PlotOptions, PlotView};
pub use waterfall::waterfall_ui;

use crate::theme;
use crate::theme::Palette;
use egui::{Color32, Label, RichText, Ui};
use egui_plot::{Bar, BarChart, GridInput, GridMark};
use runlens_table::{TableSource, format, get_column_title, get_column_unit};
use std::collections::BTreeMap;

/// Returns the title and the unit of column `name`. `axis` is the unit of time columns.
fn get_title_and_unit<'a>(
    table: &'a dyn TableSource,
    name: &'a str,
    axis: &'a str,
) -> (&'a str, &'a str) {
    let Some(spec) = table.find_column(name).map(|column| &table.columns()[column]) else {
        return (name, "");
    };
    (get_column_title(spec), get_column_unit(spec, axis))
}

fn format_axis_label((title, unit): (&str, &str)) -> RichText {
    let text = if unit.is_empty() || format::is_scaled_unit(unit) {
        title.into()
    } else {
        format!("{title} ({unit})")
    };
    RichText::new(text).font(theme::SMALL).weak()
}

fn create_plot<'a>(ui: &Ui, id: impl egui::AsIdSalt) -> egui_plot::Plot<'a> {
    let plot = egui_plot::Plot::new(id)
        .show_background(false)
        .grid_color(Palette::from_ui(ui).hover)
        .y_axis_min_width(36.0);
    plot.allow_scroll([true, false]).show_crosshair(false)
}

/// Draws a legend above the plot, where it covers no data. A single series gets no legend.
fn legend_ui(ui: &mut Ui, names: &[(&str, Color32)]) {
    const MAX_ENTRIES: usize = 16;
    let count = names.len();
    if count < 2 {
        return;
    }
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = egui::vec2(12.0, 0.0);
        ui.spacing_mut().interact_size.y = 18.0;
        for &(name, colour) in names.iter().take(MAX_ENTRIES) {
            let text = RichText::new(name).font(theme::strong_font(11.5)).color(colour);
            ui.add(Label::new(text).extend());
        }
        if count > MAX_ENTRIES {
            ui.label(
                RichText::new(format!("and {} more", count - MAX_ENTRIES))
                    .font(theme::SMALL)
                    .weak(),
            );
        }
    });
}

fn padded_ui<T>(ui: &mut Ui, content: impl FnOnce(&mut Ui) -> T) -> T {
    egui::Frame::new()
        .inner_margin(egui::Margin { left: 8, right: 24, top: 2, bottom: 4 })
        .show(ui, content)
        .inner
}

/// Creates a bar chart that shows each bar's name as its tooltip.
fn create_bar_chart(name: &str, bars: Vec<Bar>, colour: Color32) -> BarChart {
    BarChart::new(name, bars).color(colour).element_formatter(Box::new(|bar, _| bar.name.clone()))
}

/// Stacks bars with equal x. Maps the bits of x to the current height of the stack.
#[derive(Default)]
struct BarStack(BTreeMap<u64, f64>);

impl BarStack {
    fn push_bar(&mut self, x: f64, height: f64, width: f64, colour: Color32) -> Bar {
        let top = self.0.entry(x.to_bits()).or_default();
        let below = std::mem::replace(top, *top + height);
        Bar::new(x, height).base_offset(below).width(width).fill(colour).stroke((0.0, colour))
    }
}

/// Returns grid marks at round integers, about `spacing_pixels` apart.
fn compute_integer_marks(input: GridInput, spacing_pixels: f64) -> Vec<GridMark> {
    // egui_plot asks for marks down to a step of 8 pixels.
    let step = format::round_step(input.base_step_size * spacing_pixels / 8.0);
    let indices = (input.bounds.0 / step).ceil() as i64..=(input.bounds.1 / step).floor() as i64;
    // `step_size` determines the opacity of a mark.
    indices
        .take(500)
        .map(|index| GridMark {
            value: index as f64 * step,
            step_size: input.base_step_size * 20.0,
        })
        .collect()
}
