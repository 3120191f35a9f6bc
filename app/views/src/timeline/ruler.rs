//! The ruler, the grid under the tracks, and the selected range over them.

use super::axis::Axis;
use crate::focus::{SelectionState, Source};
use crate::theme;
use crate::theme::Palette;
use crate::widgets::paint_fitted_text;
use egui::{Align2, Painter, Rect, Stroke, pos2, vec2};
use runlens_table::format;

pub const HEIGHT: f32 = 24.0;

/// `area` is the entire timeline, including the ruler and the track names.
pub fn paint_ruler(
    painter: &Painter,
    area: Rect,
    axis: &Axis,
    sources: &[Source],
    palette: &Palette,
) {
    let ruler = area.with_max_y(area.top() + HEIGHT);
    let unit = &sources[0].unit;
    painter.rect_filled(ruler, 0.0, palette.raised);
    let (base, ticks) = axis.compute_ticks(unit);
    // Compared runs have different origins, so their ruler shows relative time only.
    let origin = if let [only] = sources { only.origin.saturating_add(base) } else { base };
    let corner_text = match origin {
        0 if format::is_scaled_unit(unit) => "Time".into(),
        0 => format!("Time in {unit}"),
        origin => format!("{} +", format::exact(origin, unit)),
    };
    let corner_rect = ruler.with_max_x(axis.pixels.min).shrink2(vec2(8.0, 0.0));
    paint_fitted_text(
        painter,
        corner_rect,
        Align2::LEFT_CENTER,
        &corner_text,
        theme::SMALL,
        palette.faint_text,
    );
    let painter = painter.with_clip_rect(area.with_min_x(axis.pixels.min - 1.0));
    for (time, label) in ticks {
        let x = axis.time_to_x(time).round() + 0.5;
        painter.vline(x, ruler.top() + 6.0..=ruler.bottom(), Stroke::new(1.0, palette.hover));
        painter.vline(
            x,
            ruler.bottom()..=area.bottom(),
            Stroke::new(1.0, palette.line.gamma_multiply(0.6)),
        );
        let label = painter.layout_no_wrap(label, theme::SMALL, palette.faint_text);
        let label_rect =
            Align2::LEFT_CENTER.anchor_size(pos2(x + 5.0, ruler.center().y), label.size());
        if x >= axis.pixels.min && label_rect.right() <= area.right() {
            painter.galley(label_rect.min, label, palette.faint_text);
        }
    }
}

/// `area` covers the ruler and the tracks, and excludes the track names.
pub fn paint_selection(
    painter: &Painter,
    area: Rect,
    axis: &Axis,
    focus: &SelectionState,
    unit: &str,
    palette: &Palette,
) {
    let edge = Stroke::new(1.0, palette.accent);
    for time in focus.mark.iter().flat_map(|mark| [mark.range.start, mark.range.end]) {
        painter.vline(axis.time_to_x(time), area.y_range(), Stroke::new(1.0, palette.strong_text));
    }
    let Some(range) = focus.range else { return };
    let band = Rect::from_x_y_ranges(
        axis.time_to_x(range.start)..=axis.time_to_x(range.end),
        area.y_range(),
    );
    painter.rect_filled(band, 0.0, palette.selected);
    painter.vline(band.left(), area.y_range(), edge);
    painter.vline(band.right(), area.y_range(), edge);
    if band.intersects(area) {
        let galley = painter.layout_no_wrap(
            format::exact(range.duration(), unit),
            theme::SMALL,
            palette.on_accent,
        );
        let half_width = galley.size().x / 2.0 + 6.0;
        let x = band
            .intersect(area)
            .center()
            .x
            .min(area.right() - half_width)
            .max(area.left() + half_width);
        let tag = Rect::from_center_size(
            pos2(x, area.top() + HEIGHT / 2.0),
            vec2(2.0 * half_width, 17.0),
        );
        painter.rect_filled(tag, 4.0, palette.accent);
        painter.galley(tag.center() - galley.size() / 2.0, galley, palette.on_accent);
    }
}
