//! Line, scatter and bar plots of columns against an x column.

use super::scale::Scale;
use super::{
    BarStack, create_bar_chart, create_plot, format_axis_label, get_title_and_unit, legend_ui,
    padded_ui,
};
use crate::focus::Subject;
use crate::picker::picker_ui;
use crate::task::{ArcByAddress, AsyncMemo};
use crate::theme::Palette;
use crate::widgets::empty_state_ui;
use crate::{colours, icons, theme, widgets};
use egui::{Align2, Color32, RichText, Ui};
use egui_plot::{Line, LineStyle, PlotUi, Points, Text, VLine};
use runlens_plugin_api::{Plot, PlotStyle};
use runlens_table::plot::{Curve, Curves};
use runlens_table::{TableSource, plot};
use std::sync::Arc;

/// A line with more points than this is drawn without point markers.
const MAX_POINTS_WITH_MARKERS: usize = 60;
const HOVER_RADIUS_PIXELS: f32 = 14.0;

#[derive(Default)]
pub struct PlotView {
    curves: AsyncMemo<(ArcByAddress<dyn TableSource>, Plot, Subject), Curves>,
    /// The timeline range to which the x bounds were last set.
    synced_view: Option<(f64, f64)>,
    /// The row of the point that was clicked last.
    pub clicked: Option<usize>,
}

/// Settings from the plot's panel and run.
#[derive(Default)]
pub struct PlotOptions<'a> {
    pub axis: &'a str,
    pub when_empty: Option<&'a str>,
    /// The name and colour of each compared run.
    pub runs: &'a [(String, Color32)],
    /// If `x` is a time column, the timeline's visible range and selected range, in `x` values.
    pub view: Option<(f64, f64)>,
    pub range: Option<(f64, f64)>,
}

/// The inputs of one repaint.
struct Chart<'a> {
    curves: &'a Curves,
    spec: &'a Plot,
    table: &'a dyn TableSource,
    /// The titles of the x and y axes.
    titles: [&'a str; 2],
    scales: [Scale<'a>; 2],
    /// Each series' name and colour.
    series_colours: Vec<(&'a str, Color32)>,
    palette: &'a Palette,
}

struct ChartPoint {
    series_index: usize,
    values: [f64; 2],
    row: usize,
}

impl PlotView {
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        table: &Arc<dyn TableSource>,
        spec: &Plot,
        options: PlotOptions,
        subject: &mut Subject,
    ) {
        let picked = if spec.pick.is_some() { subject.clone() } else { None };
        let key = (ArcByAddress(table.clone()), spec.clone(), picked);
        self.curves.update(ui.ctx(), key, table.rows(), |(table, spec, picked), task_context| {
            plot::build_curves(&*table.0, spec, picked.as_deref(), task_context)
        });
        let curves = match self.curves.value() {
            Some(Ok(curves)) if !curves.choices.is_empty() => curves,
            Some(Ok(_)) => {
                return empty_state_ui(
                    ui,
                    icons::TRAY,
                    options.when_empty.unwrap_or("There are no points to plot"),
                );
            }
            Some(Err(error)) => return empty_state_ui(ui, icons::WARNING, &error.to_string()),
            None => return,
        };
        if let Some(pick) = &spec.pick {
            subject_picker_ui(ui, get_title_and_unit(&**table, pick, "").0, curves, subject);
        }
        if curves
            .series
            .iter()
            .all(|curve| curve.points.iter().all(|(point, _)| !point[1].is_finite()))
        {
            let message = match options.when_empty {
                Some(message) if spec.pick.is_none() => message.into(),
                _ => format!("{} has no points here. Pick another.", curves.picked),
            };
            return empty_state_ui(ui, icons::TRAY, &message);
        }

        let chart = Chart::new(curves, spec, &**table, &options, Palette::from_ui(ui));
        let has_moved = std::mem::replace(&mut self.synced_view, options.view) != options.view;
        padded_ui(ui, |ui| chart.ui(ui, &options, has_moved, subject, &mut self.clicked));
    }
}

fn subject_picker_ui(ui: &mut Ui, title: &str, curves: &Curves, subject: &mut Subject) {
    widgets::toolbar_ui(
        ui,
        &mut (),
        |_, ()| {},
        |ui, ()| {
            let choices = curves.choices.iter().map(String::as_str);
            if let Some(choice) =
                picker_ui(ui, &format!("Pick {title}"), &curves.picked, 320.0, choices)
            {
                *subject = Some(choice.into());
                ui.ctx().request_repaint();
            }
        },
    );
}

impl<'a> Chart<'a> {
    fn new(
        curves: &'a Curves,
        spec: &'a Plot,
        table: &'a dyn TableSource,
        options: &PlotOptions<'a>,
        palette: &'a Palette,
    ) -> Self {
        let (x_title, x_unit) = get_title_and_unit(table, &spec.x, options.axis);
        let (y_title, y_unit) =
            spec.y.first().map_or(("", ""), |name| get_title_and_unit(table, name, options.axis));
        let y_title = if spec.y.len() == 1 { y_title } else { "" };
        let y_unit = curves.unit.as_deref().unwrap_or(y_unit);
        let values = |axis: usize| {
            curves
                .series
                .iter()
                .flat_map(move |curve| curve.points.iter().map(move |(point, _)| point[axis]))
        };
        // With a diagonal, both scales use all values, so that zero has the same position.
        let shared =
            |axis: usize| values(axis).chain(values(1 - axis).filter(|_| spec.has_diagonal));
        let scales = [
            Scale::new(x_unit, spec.logarithmic[0], &curves.categories, shared(0)),
            Scale::new(y_unit, spec.logarithmic[1], &[], shared(1)),
        ];
        let mut series_colours = Vec::new();
        for (index, curve) in curves.series.iter().enumerate() {
            let run = options.runs.iter().find(|(name, _)| *name == curve.name);
            let default_colour = colours::get_series_colour(options.runs.len() + index, palette);
            series_colours.push((&*curve.name, run.map_or(default_colour, |&(_, colour)| colour)));
        }
        Self { curves, spec, table, titles: [x_title, y_title], scales, series_colours, palette }
    }

    /// Draws the legend and the plot. `has_moved` is `true` if the timeline's view has changed.
    fn ui(
        &self,
        ui: &mut Ui,
        options: &PlotOptions,
        has_moved: bool,
        subject: &mut Subject,
        clicked_row: &mut Option<usize>,
    ) {
        let Self { curves, spec, table, scales, palette, .. } = *self;
        let [x_title, y_title] = self.titles;
        let table_address = std::ptr::from_ref(table).cast::<()>();
        let plot = create_plot(ui, ("plot", &curves.picked, &spec.x, table_address))
            .x_grid_spacer(move |input| scales[0].compute_marks(input, 64.0))
            .y_grid_spacer(move |input| scales[1].compute_marks(input, 28.0))
            .x_axis_formatter(move |mark, _| scales[0].format_tick(mark.value))
            .y_axis_formatter(move |mark, _| scales[1].format_tick(mark.value))
            .label_formatter(|_| None)
            .x_axis_label(format_axis_label((x_title, scales[0].unit)))
            .y_axis_label(format_axis_label((y_title, scales[1].unit)));
        let plot = if spec.logarithmic[1] { plot } else { plot.include_y(0.0) };
        legend_ui(ui, &self.series_colours);
        let output = plot.show(ui, |plot| {
            match options.view {
                Some((start, end)) if has_moved => plot.set_plot_bounds_x(start..=end),
                None if has_moved => plot.set_auto_bounds(true),
                _ => {}
            }
            self.draw(plot, subject.as_deref());
            for edge in options.range.into_iter().flat_map(<[f64; 2]>::from) {
                plot.vline(VLine::new("", edge).color(palette.accent).allow_hover(false));
            }
            self.find_hovered_point(plot)
        });
        let response = output.response.accessible_name(format!("Plot over {x_title}"));
        if let Some(ChartPoint { series_index, values, row }) = output.inner {
            *clicked_row = response.clicked().then_some(row);
            let name = self.get_label(row).unwrap_or(self.series_colours[series_index].0);
            if response.clicked() && spec.pick.is_none() && spec.label.is_some() {
                *subject = Some(name.into());
                ui.ctx().request_repaint();
            }
            let [x_text, y_text] = [0, 1].map(|axis| scales[axis].format_value(values[axis]));
            let y_title = if y_title.is_empty() { name } else { y_title };
            response.on_hover_text_at_pointer(format!(
                "{name}\n{x_title}: {x_text}\n{y_title}: {y_text}"
            ));
        }
    }

    fn to_position(&self, point: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.scales[axis].to_position(point[axis]))
    }

    fn get_label(&self, row: usize) -> Option<&'a str> {
        self.table.get(row, self.spec.label.as_ref()?).as_text()
    }

    fn iter_points(&self) -> impl Iterator<Item = ChartPoint> {
        let series = self.curves.series.iter().enumerate();
        series.flat_map(|(series_index, curve)| {
            curve.points.iter().map(move |&(values, row)| ChartPoint { series_index, values, row })
        })
    }

    /// Returns the point nearest to the pointer. Bar charts use `egui_plot`'s tooltips instead.
    fn find_hovered_point(&self, plot: &PlotUi) -> Option<ChartPoint> {
        if self.spec.style == PlotStyle::Bars {
            return None;
        }
        let pointer = plot.response().hover_pos()?;
        let distance =
            |point| plot.screen_from_plot(self.to_position(point).into()).distance(pointer);
        self.iter_points()
            .map(|point| (distance(point.values), point))
            .filter(|(distance, _)| *distance <= HOVER_RADIUS_PIXELS)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, point)| point)
    }

    fn draw(&self, plot: &mut PlotUi, subject: Option<&str>) {
        if self.spec.has_diagonal {
            let coordinates =
                || self.iter_points().flat_map(|point| self.to_position(point.values));
            let ends = [coordinates().reduce(f64::min), coordinates().reduce(f64::max)]
                .into_iter()
                .flatten();
            let line = Line::new("", Vec::from_iter(ends.map(|end| [end, end])))
                .style(LineStyle::dashed_loose());
            plot.line(line.color(self.palette.faint_text).allow_hover(false));
        }
        let mut stack = BarStack::default();
        for (curve, &(name, colour)) in self.curves.series.iter().zip(&self.series_colours) {
            let points: Vec<_> =
                curve.points.iter().map(|&(point, _)| self.to_position(point)).collect();
            let create_markers =
                |points| Points::new(name, points).color(colour).radius(2.5).allow_hover(false);
            self.draw_error_bars(plot, curve, name, colour);
            match self.spec.style {
                PlotStyle::Line => {
                    for segment in points.split(|point| !point[1].is_finite()) {
                        plot.line(
                            Line::new(name, segment.to_vec())
                                .color(colour)
                                .width(1.5)
                                .allow_hover(false),
                        );
                        plot.points(create_markers(if points.len() <= MAX_POINTS_WITH_MARKERS {
                            segment.to_vec()
                        } else {
                            Vec::new()
                        }));
                    }
                }
                PlotStyle::Scatter => plot.points(create_markers(points)),
                PlotStyle::Bars => {
                    let gaps =
                        points.array_windows().map(|[a, b]| b[0] - a[0]).filter(|&gap| gap > 0.0);
                    let width = 0.9 * gaps.reduce(f64::min).unwrap_or(1.0);
                    let bar = |(&[x, y], (point, _)): (&[f64; 2], &([f64; 2], usize))| {
                        let [x_text, y_text] =
                            [0, 1].map(|axis| self.scales[axis].format_value(point[axis]));
                        stack
                            .push_bar(x, y, width, colour)
                            .name(format!("{name}\n{x_text}: {y_text}"))
                    };
                    plot.bar_chart(create_bar_chart(
                        name,
                        points.iter().zip(&curve.points).map(bar).collect(),
                        colour,
                    ));
                }
            }
        }
        if let Some(subject) = subject {
            self.highlight_subject(plot, subject);
        }
    }

    fn draw_error_bars(&self, plot: &mut PlotUi, curve: &Curve, name: &str, colour: Color32) {
        let Some(spread_columns) = &self.spec.spread else { return };
        for ([x, _], row) in &curve.points {
            let ends = spread_columns.iter().filter_map(|column| {
                Some(self.to_position([*x, self.table.get(*row, column).as_f64()?]))
            });
            plot.line(
                Line::new(name, Vec::from_iter(ends))
                    .color(colour.gamma_multiply(0.5))
                    .width(4.0)
                    .allow_hover(false),
            );
        }
    }

    /// Circles and labels the first points whose label is `subject`.
    fn highlight_subject(&self, plot: &mut PlotUi, subject: &str) {
        let is_subject = |point: &ChartPoint| self.get_label(point.row) == Some(subject);
        let colour = self.palette.strong_text;
        for point in self.iter_points().filter(is_subject).take(8) {
            let position = self.to_position(point.values);
            plot.points(
                Points::new("", vec![position])
                    .color(colour)
                    .filled(false)
                    .radius(6.0)
                    .allow_hover(false),
            );
            let is_right =
                plot.screen_from_plot(position.into()).x > plot.response().rect.center().x;
            let text = RichText::new(format!("    {subject}    ")).font(theme::SMALL).color(colour);
            let anchor = if is_right { Align2::RIGHT_CENTER } else { Align2::LEFT_CENTER };
            plot.text(Text::new("", position.into(), text).anchor(anchor).allow_hover(false));
        }
    }
}
