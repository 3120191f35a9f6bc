//! Flow arrows: all visible flows if they are sparse, and always those of the selected span.

use super::Layout;
use crate::focus::{SelectionState, Source};
use crate::theme::{Palette, ROW_HEIGHT};
use egui::{Color32, Painter, Pos2, Shape, Stroke, pos2};
use runlens_plugin_api::{Flow, TrackId};

/// With fewer pixels than this for each flow in view, arrows would hide the spans.
const PIXELS_PER_FLOW: f32 = 6.0;
const MAX_SELECTED_SPAN_FLOWS: usize = 200;

/// `get_track_y` returns the centre of a track's row, even off screen, or `None` if it is hidden.
pub fn paint(
    painter: &Painter,
    layout: &Layout,
    (index, source): (usize, &Source),
    get_track_y: impl Fn(usize) -> Option<f32>,
    focus: &SelectionState,
    palette: &Palette,
) {
    let Some(flows) = &source.timeline.0.flows else { return };
    let to_screen = |(track, time): (TrackId, i64)| {
        Some(pos2(
            layout.axis.time_to_x(time.saturating_sub(source.origin)).round() + 0.5,
            get_track_y(track.0 as usize)?,
        ))
    };
    let get_endpoints = |flow: Flow| {
        Some([to_screen(flow.from)?, to_screen(flow.to)?]).filter(|[from, to]| from != to)
    };
    let mut visible_range = layout.axis.get_visible_range().shifted(source.origin);
    visible_range.end = visible_range.end.saturating_add(1);
    let visible_flows = flows.iter_arriving_flows(visible_range);
    // With interleaved runs, arrows would cross the rows of other runs and be unreadable.
    if layout.rows.iter().all(|(row, _)| !row.has_run_letter)
        && visible_flows.len() as f32 * PIXELS_PER_FLOW <= layout.axis.pixels.span()
    {
        let is_on_screen =
            |ends: &[Pos2; 2]| ends.iter().all(|end| layout.body.y_range().contains(end.y));
        for ends in visible_flows.filter_map(get_endpoints).filter(is_on_screen) {
            paint_arrow(painter, ends, 1.0, palette.strong_text.gamma_multiply(0.55));
        }
    }
    if let Some(span) = focus.span.as_ref().filter(|span| span.source == index) {
        for ends in flows
            .iter_track_flows(span.track, span.span().range())
            .take(MAX_SELECTED_SPAN_FLOWS)
            .filter_map(get_endpoints)
        {
            paint_arrow(painter, ends, 1.5, palette.strong_text);
        }
    }
}

fn paint_arrow(painter: &Painter, [from, to]: [Pos2; 2], width: f32, colour: Color32) {
    let direction = (to - from).normalized();
    let base = to - direction * (0.3 * ROW_HEIGHT);
    let normal = direction.rot90() * 3.0;
    painter.circle_filled(from, 1.0 + width, colour);
    painter.line_segment([from, base], Stroke::new(width, colour));
    painter.add(Shape::convex_polygon(
        vec![to, base + normal, base - normal],
        colour,
        Stroke::NONE,
    ));
}
