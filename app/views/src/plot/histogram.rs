//! A histogram of one column.

use super::{
    BarStack, compute_integer_marks, create_bar_chart, create_plot, format_axis_label,
    get_title_and_unit, legend_ui, padded_ui,
};
use crate::picker::picker_ui;
use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::Palette;
use crate::widgets::empty_state_ui;
use crate::{colours, icons, theme, widgets};
use egui::{Color32, Label, RichText, Ui};
use runlens_plugin_api::{Histogram, TimeRange};
use runlens_table::plot::{Bins, HistogramQuery, Statistics};
use runlens_table::{TableSource, format, plot};
use std::sync::Arc;

const ALL: &str = "All";

#[derive(Default)]
pub struct HistogramView {
    /// The user's override of the plugin's `logarithmic` setting.
    logarithmic: Option<bool>,
    picked: Option<String>,
    bins: AsyncMemo<(ArcByAddress<dyn TableSource>, Histogram, HistogramQuery), Bins>,
}

/// Settings from the histogram's panel and run.
pub struct HistogramOptions<'a> {
    pub axis: &'a str,
    /// The selected range.
    pub range: Option<TimeRange>,
    /// Whether rows link to timeline locations.
    pub is_linked: bool,
    pub when_empty: Option<&'a str>,
    /// The name and colour of each run, if the series are runs. Bars are then grouped, not stacked.
    pub runs: &'a [(String, Color32)],
}

impl HistogramView {
    /// Returns the row to navigate to: the maximum of the clicked bin, or the overall maximum.
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        table: &Arc<dyn TableSource>,
        spec: &Histogram,
        HistogramOptions { axis, range, is_linked, when_empty, runs }: HistogramOptions,
    ) -> Option<usize> {
        let range = if spec.time.is_some() { range } else { None };
        let query = HistogramQuery {
            logarithmic: self.logarithmic.unwrap_or(spec.logarithmic),
            picked: self.picked.clone(),
            range,
        };
        self.bins.update(
            ui.ctx(),
            (ArcByAddress(table.clone()), spec.clone(), query.clone()),
            table.rows(),
            |(table, spec, query), task_context| {
                plot::build_histogram(&*table.0, spec, query, task_context)
            },
        );
        let result = self.bins.value()?.as_ref();
        let bins = result
            .inspect_err(|error| empty_state_ui(ui, icons::WARNING, &error.to_string()))
            .ok()?;
        let value = get_title_and_unit(&**table, &spec.value, axis);
        let mut worst_row = None;
        let scale_buttons_ui = |ui: &mut Ui, _: &mut ()| {
            if crate::picture::is_exporting(ui) {
                return;
            }
            for (text, logarithmic) in [("Logarithmic", true), ("Linear", false)] {
                if ui.selectable_label(query.logarithmic == logarithmic, text).clicked() {
                    self.logarithmic = Some(logarithmic);
                }
            }
            if is_linked && let Some((_, &(max_value, row))) = bins.largest.last_key_value() {
                let button = ui.button(format!("Worst: {}", format::quantity(max_value, value.1)));
                worst_row =
                    button.on_hover_text("Show it on the timeline").clicked().then_some(row);
            }
        };
        widgets::toolbar_ui(ui, &mut (), scale_buttons_ui, |ui, ()| {
            if let Some(pick) = &spec.pick {
                let (title, _) = get_title_and_unit(&**table, pick, axis);
                ui.weak(title);
                let choices = [ALL].into_iter().chain(bins.choices.iter().map(String::as_str));
                if let Some(choice) =
                    picker_ui(ui, title, self.picked.as_deref().unwrap_or(ALL), 160.0, choices)
                {
                    self.picked = (choice != ALL).then(|| choice.into());
                }
            }
        });
        if bins.series.is_empty() {
            let scope = if range.is_some() { "the selected range" } else { "this run" };
            let default_message = format!("No {} to show in {scope}", spec.rows.to_lowercase());
            let message = if table.rows() == 0 { when_empty } else { None };
            empty_state_ui(ui, icons::TRAY, message.unwrap_or(&default_message));
            return None;
        }
        let clicked = padded_ui(ui, |ui| {
            if runs.is_empty() {
                statistics_ui(ui, bins, value.1, range.is_some());
            }
            let series_colours = assign_series_colours(bins, runs, Palette::from_ui(ui));
            legend_ui(ui, &series_colours);
            bins_ui(ui, bins, value, &spec.rows, (&series_colours, !runs.is_empty()), is_linked)
        });
        worst_row.or(clicked.and_then(|bin| bins.largest.get(&bin)).map(|&(_, row)| row))
    }
}

fn statistics_ui(ui: &mut Ui, bins: &Bins, unit: &str, has_range: bool) {
    let Some(Statistics { count, mean, median, p99 }) = bins.statistics else { return };
    let [mean, median, p99] = [mean, median, p99].map(|value| format::short(value, unit));
    let count = format::exact(count as u64, "");
    let scope = if has_range { "the selected range" } else { "all" };
    let text = format!("{count} in {scope} · median {median} · mean {mean} · 99% within {p99}");
    ui.add(Label::new(RichText::new(text).font(theme::SMALL).weak()).truncate());
}

/// Returns the name and colour of each series. A series named after a run has the run's colour.
fn assign_series_colours<'a>(
    bins: &'a Bins,
    runs: &[(String, Color32)],
    palette: &Palette,
) -> Vec<(&'a str, Color32)> {
    let mut series_colours = Vec::new();
    for (index, name) in bins.series.keys().enumerate() {
        let run = runs.iter().find(|(run_name, _)| run_name == name);
        let colour = run.map_or(colours::get_series_colour(index, palette), |&(_, colour)| colour);
        series_colours.push((name.as_str(), colour));
    }
    series_colours
}

/// Draws the bars, with bin indices as x coordinates. Returns the index of the clicked bin.
fn bins_ui(
    ui: &mut Ui,
    bins: &Bins,
    (title, unit): (&str, &str),
    row_noun: &str,
    (series_colours, is_grouped): (&[(&str, Color32)], bool),
    is_linked: bool,
) -> Option<i64> {
    let format_edge = |bin: i64| format::round(bins.get_bin_start(bin), unit);
    // Bins of width 1 hold one integer each, so their label is centred under the bar.
    let offset = if bins.width == Some(1.0) { 0.0 } else { 0.5 };
    let hint = if is_linked { "\nClick to see the longest" } else { "" };
    let mut stack = BarStack::default();
    let mut charts = Vec::new();
    for (index, (name, counts)) in bins.series.iter().enumerate() {
        let colour = series_colours[index].1;
        let count = series_colours.len() as f64;
        let (shift, width) = if is_grouped {
            (0.9 * ((index as f64 + 0.5) / count - 0.5), 0.9 / count)
        } else {
            (0.0, 0.9)
        };
        let bar = |(&bin, &count): (&i64, &u64)| {
            let values = if offset == 0.0 {
                format_edge(bin)
            } else {
                format!("{} to {}", format_edge(bin), format_edge(bin + 1))
            };
            let text = format!(
                "{name}\n{title}: {values}\n{row_noun}: {}{hint}",
                format::exact(count, "")
            );
            stack
                .push_bar(bin as f64 + offset + shift, count as f64, width, colour)
                .name(text.trim())
        };
        charts.push(create_bar_chart(name, counts.iter().map(bar).collect(), colour));
    }
    let first = *bins.largest.keys().next()? as f64;
    let last = *bins.largest.keys().last()? as f64;
    let plot = create_plot(ui, ("histogram", bins.width.map(f64::to_bits)))
        .include_x(first - 1.0 + 2.0 * offset)
        .include_x((last + 1.5).max(first + 5.0))
        .allow_zoom([true, false])
        .allow_drag([true, false])
        .show_grid([false, true])
        .x_grid_spacer(|input| compute_integer_marks(input, 56.0))
        .y_grid_spacer(|input| compute_integer_marks(input, 28.0))
        .x_axis_formatter(|mark, _| format_edge(mark.value.round() as i64))
        .y_axis_formatter(|mark, _| format::round(mark.value, ""))
        .label_formatter(|_| None)
        .x_axis_label(format_axis_label((title, unit)))
        .y_axis_label(format_axis_label((row_noun, "")));
    let output = plot.show(ui, |plot| {
        for chart in charts {
            plot.bar_chart(chart);
        }
        plot.pointer_coordinate()
    });
    let response =
        output.response.accessible_name(format!("{row_noun} by {}", title.to_lowercase()));
    if !is_linked || !response.clicked() {
        return None;
    }
    // Outliers have very short bars, so a click at any height selects the bin.
    output.inner.map(|pointer| (pointer.x + 0.5 - offset).floor() as i64)
}
