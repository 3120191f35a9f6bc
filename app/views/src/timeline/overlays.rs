//! Overlays on the lanes: the outline of the selected span or mark, the end of each compared run,
//! and the dimming of time outside a run's range.

use super::Layout;
use crate::focus::{SelectionState, Source};
use crate::theme::Palette;
use egui::{Painter, Rect, Stroke, StrokeKind, pos2};
use runlens_plugin_api::TrackKind;

pub fn paint(
    painter: &Painter,
    layout: &Layout,
    sources: &[Source],
    focus: &SelectionState,
    palette: &Palette,
) {
    if let Some(time) = focus.clicked {
        painter.vline(
            layout.axis.time_to_x(time),
            layout.body.y_range(),
            Stroke::new(1.0, palette.faint_text),
        );
    }
    for (row, rect) in &layout.rows {
        let source = &sources[row.source];
        let full_range = source.timeline.0.range;
        if source.range != full_range
            && row.track.is_some_and(|id| {
                source.timeline.0.tracks[id].kind != TrackKind::Group
                    || !source.timeline.0.tracks[id].lanes.is_empty()
            })
        {
            let [start, end] = [source.range.start, source.range.end]
                .map(|time| layout.axis.time_to_x(time.saturating_sub(source.origin)));
            for outside in [rect.with_max_x(start), rect.with_min_x(end)] {
                painter.rect_filled(outside, 0.0, palette.panel.gamma_multiply(0.85));
            }
        }
        if sources.len() > 1 && row.track.is_some() {
            painter.vline(
                layout.axis.time_to_x(source.end()) + 1.0,
                rect.y_range(),
                Stroke::new(1.5, source.colour),
            );
        }
        let selected = focus.span.as_ref().filter(|span| {
            (span.source, Some(span.track), span.lane) == (row.source, row.track, row.lane)
        });
        let marked = focus.mark.filter(|mark| {
            row.lane == 0 && row.track.is_some_and(|id| mark.track == Some((row.source, id)))
        });
        if let Some(range) = selected.map(|span| span.range()).or(marked.map(|mark| mark.range)) {
            let left = layout.axis.time_to_x(range.start);
            let right = layout.axis.time_to_x(range.end);
            let outline = Rect::from_min_max(
                pos2(left, rect.top() + 2.0),
                pos2(right.max(left + 1.0), rect.bottom() - 2.0),
            );
            painter.rect_stroke(
                outline,
                1.0,
                Stroke::new(1.5, palette.strong_text),
                StrokeKind::Outside,
            );
        }
    }
}
