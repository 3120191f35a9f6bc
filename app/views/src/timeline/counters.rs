//! Counter tracks, drawn as an area chart or as a stack of their child counters.

use super::axis::Axis;
use crate::focus::Source;
use crate::theme::Palette;
use crate::widgets::property_ui;
use crate::{colours, theme};
use egui::{Color32, Mesh, Painter, Rangef, Rect, RichText, Ui, pos2};
use runlens_plugin_api::{Number, TimeRange};
use runlens_table::format;
use runlens_timeline::{Counter, Timeline, Track};

const COLUMN_PIXELS: f32 = 2.0;
const CHART_ROWS: usize = 3;
const MAX_TOOLTIP_PARTS: usize = 12;

/// Returns the child counters whose sum is the counter of `track`.
pub fn iter_parts<'a>(
    timeline: &'a Timeline,
    track: &'a Track,
) -> impl Iterator<Item = (&'a Track, &'a Counter)> {
    let children: &[usize] = if track.counter.is_some() { &track.children } else { &[] };
    let children = children.iter().map(|&child| &timeline.tracks[child]);
    children.filter_map(|child| Some((child, child.counter.as_ref()?)))
}

/// Returns the height of a track's counter chart, in rows.
pub fn count_rows(timeline: &Timeline, track: &Track) -> usize {
    if iter_parts(timeline, track).next().is_some() { CHART_ROWS } else { 1 }
}

/// Returns a counter's colour: by its index if it is part of a stack, and otherwise by its name.
pub fn get_colour(timeline: &Timeline, track: &Track, palette: &Palette) -> Color32 {
    let stack =
        track.parent.into_iter().flat_map(|parent| iter_parts(timeline, &timeline.tracks[parent]));
    let index = stack.into_iter().position(|(part, _)| std::ptr::eq(part, track));
    index.map_or(colours::get_entity_colour(&track.name, palette), |index| {
        colours::get_series_colour(index, palette)
    })
}

pub fn paint(
    painter: &Painter,
    axis: &Axis,
    source: &Source,
    track: &Track,
    row: Rangef,
    palette: &Palette,
) {
    let Some(counter) = &track.counter else { return };
    let [min_value, max_value] = counter.get_extremes();
    let bottom = min_value.min(0.0);
    let top = max_value.max(0.0);
    let value_to_y = |value: f64| {
        let fraction = ((value - bottom) / (top - bottom).max(f64::MIN_POSITIVE)) as f32;
        (row.max - 3.0 - fraction.clamp(0.0, 1.0) * (row.span() - 5.0)).round()
    };
    let right = axis.time_to_x(source.end()).min(axis.pixels.max);
    let edges = (0..)
        .map(|column| axis.pixels.min + column as f32 * COLUMN_PIXELS)
        .take_while(|&x| x <= right);
    let time_at_x = |x: f32| (axis.x_to_time(x).floor() as i64).saturating_add(source.origin);
    let columns = edges.clone().map(|x| TimeRange::new(time_at_x(x), time_at_x(x + COLUMN_PIXELS)));
    let mut mesh = Mesh::default();
    let colour = get_colour(&source.timeline.0, track, palette);
    let mut stack: Vec<_> = iter_parts(&source.timeline.0, track)
        .map(|(_, part)| part.iter_extremes(columns.clone()))
        .collect();
    for (x, extremes) in edges.zip(counter.iter_extremes(columns.clone())) {
        let highs: Vec<_> = stack
            .iter_mut()
            .map(|part| part.next().flatten().map_or(0.0, |[_, high]| high.max(0.0)))
            .collect();
        let Some([low, high]) = extremes else { continue };
        let band = |from: f64, to: f64| {
            Rect::from_x_y_ranges(x..=x + COLUMN_PIXELS, value_to_y(to)..=value_to_y(from) + 1.0)
        };
        if highs.is_empty() {
            mesh.add_colored_rect(band(low.min(0.0), high.max(0.0)), colour.gamma_multiply(0.3));
            mesh.add_colored_rect(band(low, high), colour);
        }
        // The parts may peak at different times in a column, so scale them to the peak of the sum.
        let scale = high / highs.iter().sum::<f64>();
        let mut stack_top = 0.0;
        for (index, part) in highs.iter().enumerate().filter(|(_, part)| **part > 0.0) {
            let from = stack_top;
            stack_top += part * scale;
            mesh.add_colored_rect(
                band(from, stack_top),
                colours::get_series_colour(index, palette),
            );
        }
    }
    painter.add(mesh);
    let scale_label = format::quantity(if top >= -bottom { top } else { bottom }, &track.unit);
    let scale_label = painter.layout_no_wrap(scale_label, theme::SMALL, palette.faint_text);
    let label_rect =
        Rect::from_min_size(pos2(axis.pixels.min + 4.0, row.min + 1.0), scale_label.size());
    painter.rect_filled(
        label_rect.expand2((2.0, 0.0).into()),
        2.0,
        palette.panel.gamma_multiply(0.85),
    );
    painter.galley(label_rect.min, scale_label, palette.faint_text);
}

/// Returns the timeline timestamp at `x`, if the counter has a value there.
pub fn find_hovered_time(axis: &Axis, source: &Source, track: &Track, x: f32) -> Option<i64> {
    let time = Some(axis.x_to_time(x) as i64)
        .filter(|&time| time <= source.end())?
        .saturating_add(source.origin);
    track.counter.as_ref()?.at(time).map(|_| time)
}

pub fn tooltip_ui(ui: &mut Ui, source: &Source, track: &Track, time: i64) {
    let Some((since, value)) = track.counter.as_ref().and_then(|counter| counter.at(time)) else {
        return;
    };
    let format_value =
        |value: f64| format::exact(Number::Real(format::round_to_significant(value)), &track.unit);
    ui.set_width(320.0);
    ui.label(RichText::new(&track.name).font(theme::strong_font(12.5)));
    property_ui(ui, "Value", &format_value(value));
    for (part, counter) in iter_parts(&source.timeline.0, track).take(MAX_TOOLTIP_PARTS) {
        property_ui(
            ui,
            &part.name,
            &counter.at(time).map_or("–".into(), |(_, value)| format_value(value)),
        );
    }
    property_ui(ui, "Since", &format::exact(since.saturating_sub(source.origin), &source.unit));
}
