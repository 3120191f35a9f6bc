//! The column of track names.

use super::rows::Row;
use super::{Layout, TimelineView, counters, rows};
use crate::focus::Source;
use crate::theme::Palette;
use crate::widgets::{paint_badge, paint_caret, paint_fitted_name};
use crate::{colours, icons, theme};
use egui::{Align2, CursorIcon, Painter, Rect, Role, Sense, Ui, WidgetInfo, vec2};
use runlens_plugin_api::TrackKind;
use runlens_run::workspace::TrackSettings;
use runlens_table::format;
use runlens_timeline::Track;

const INDENT: f32 = 12.0;

impl TimelineView {
    /// Draws the tree of track names. Clicking a row with children expands or collapses it.
    pub(super) fn names_ui(
        &mut self,
        ui: &Ui,
        layout: &Layout,
        sources: &[Source],
        choices: &mut TrackSettings,
    ) {
        let painter = ui.painter_at(layout.body);
        let palette = Palette::from_ui(ui);
        for &(row, rect) in layout.rows.iter().filter(|(row, _)| row.lane > 0) {
            paint_stack_legend(&painter, layout, &sources[row.source], row, rect, palette);
        }
        for &(row, rect) in layout.rows.iter().filter(|(row, _)| row.lane == 0) {
            self.name_row_ui(ui, layout, (row, rect), sources, choices);
        }
    }

    fn name_row_ui(
        &mut self,
        ui: &Ui,
        layout: &Layout,
        (row, rect): (Row, Rect),
        sources: &[Source],
        choices: &mut TrackSettings,
    ) {
        let painter = ui.painter_at(layout.body);
        let palette = Palette::from_ui(ui);
        let source = &sources[row.source];
        let track = row.track.map(|track| &source.timeline.0.tracks[track]);
        let name = track.map_or(&source.name, |track| &track.name);
        let is_heading =
            track.is_none_or(|track| track.kind == TrackKind::Group && track.lanes.is_empty());
        let mut available_rect =
            rect.with_min_x(rect.left() + 8.0 + INDENT * row.depth.min(8) as f32);
        if is_heading {
            painter.rect_filled(
                rect.shrink2(vec2(0.0, 0.5)),
                0.0,
                if track.is_some() { palette.raised } else { palette.control },
            );
        } else {
            available_rect.max.x = layout.axis.pixels.min - 4.0;
        }
        let name_rect = rect.with_max_x(layout.axis.pixels.min).intersect(layout.body);
        let response = ui.interact(
            name_rect,
            ui.scope_id().with((row.source, row.track)),
            Sense::CLICK | Sense::DRAG,
        );
        self.handle_track_arrangement(ui, &response, row, layout, sources, choices);
        response.widget_info(|| WidgetInfo::labeled(Role::TreeItem, true, name));
        if let Some(is_open) = row.is_open {
            paint_caret(
                &painter,
                available_rect.with_max_x(available_rect.left() + 11.0),
                is_open,
                palette,
            );
            if response.clicked() {
                self.folds.insert(rows::get_fold_key(source, row.track), !is_open);
                self.row_cache_key = None;
                ui.ctx().request_repaint();
            }
        } else {
            self.paint_track_icon(&painter, available_rect, source, row, palette);
        }
        available_rect.min.x += 16.0;
        if track.is_none() || row.has_run_letter {
            paint_badge(
                &painter,
                available_rect.left_center() + vec2(8.0, 0.0),
                source.colour,
                &source.letter,
            );
            available_rect.min.x += 22.0;
        }
        let font = if is_heading { theme::strong_font(12.0) } else { theme::BODY };
        let local_name = strip_host_prefix(name, track, &source.timeline.0.tracks);
        let text_rect = paint_fitted_name(&painter, available_rect, local_name, font, palette.text);
        if is_heading {
            let note = self.format_heading_note(source, track);
            painter.text(
                text_rect.right_center() + vec2(8.0, 0.0),
                Align2::LEFT_CENTER,
                note,
                theme::SMALL,
                palette.faint_text,
            );
        } else if text_rect.width() > available_rect.width() - 30.0 {
            response.on_hover_text(name);
        }
    }

    /// Paints a pin for a pinned track, or else a thread's colour swatch.
    fn paint_track_icon(
        &self,
        painter: &Painter,
        available_rect: Rect,
        source: &Source,
        row: Row,
        palette: &Palette,
    ) {
        let Some(id) = row.track else { return };
        let timeline = &source.timeline.0;
        if self.rows.first_row_by_track[&(row.source, id)] < self.rows.pinned_count {
            painter.text(
                available_rect.left_center(),
                Align2::LEFT_CENTER,
                icons::PUSH_PIN,
                theme::SMALL,
                palette.accent,
            );
        } else if timeline.tracks[id].kind == TrackKind::Thread {
            painter.rect_filled(
                Rect::from_center_size(
                    available_rect.left_center() + vec2(5.0, 0.0),
                    vec2(8.0, 8.0),
                ),
                2.0,
                colours::get_entity_colour(&timeline.list_track_keys()[id], palette),
            );
        }
    }

    /// Returns the text after a heading: a group's track count, or a run's duration.
    fn format_heading_note(&self, source: &Source, track: Option<&Track>) -> String {
        let is_interleaved = self.row_cache_key.as_ref().is_some_and(|key| key.is_interleaved);
        let is_leaf = |&child: &usize| source.timeline.0.tracks[child].children.is_empty();
        match track {
            None if is_interleaved => "tracks that the first run lacks".into(),
            None => format::quantity(source.range.duration() as f64, &source.unit),
            Some(track) if track.children.iter().all(is_leaf) => track.children.len().to_string(),
            Some(_) => String::new(),
        }
    }

    pub(super) fn splitter_ui(&mut self, ui: &Ui, area: Rect, x: f32) {
        let name_rect = Rect::from_x_y_ranges(x - 6.0..=x - 1.0, area.y_range());
        let response = ui
            .interact(name_rect, ui.scope_id().with("splitter"), Sense::DRAG)
            .on_hover_and_drag_cursor(CursorIcon::ResizeColumn);
        response.widget_info(|| WidgetInfo::labeled(Role::Splitter, true, "Width of the names"));
        if let Some(pointer) = response.interact_pointer_pos() {
            self.names_width = Some((pointer.x - area.left() + 3.0).max(60.0));
        }
    }
}

/// Paints the names of the parts of a stacked counter, split over the two rows below its name.
fn paint_stack_legend(
    painter: &Painter,
    layout: &Layout,
    source: &Source,
    row: Row,
    rect: Rect,
    palette: &Palette,
) {
    let timeline = &source.timeline.0;
    let parts: Vec<_> = row
        .track
        .into_iter()
        .flat_map(|track| counters::iter_parts(timeline, &timeline.tracks[track]))
        .collect();
    let row_parts =
        parts.chunks(parts.len().div_ceil(2).max(1)).nth(row.lane - 1).unwrap_or_default();
    let mut available_rect = rect
        .with_min_x(rect.left() + 24.0 + INDENT * row.depth.min(8) as f32)
        .with_max_x(layout.axis.pixels.min - 4.0);
    for (index, (part, _)) in row_parts.iter().enumerate() {
        let part_rect = available_rect.with_max_x(
            available_rect.left() + available_rect.width() / (row_parts.len() - index) as f32,
        );
        let colour = counters::get_colour(timeline, part, palette);
        let text_rect = paint_fitted_name(painter, part_rect, &part.name, theme::SMALL, colour);
        available_rect.min.x = text_rect.right() + 6.0;
    }
}

/// Removes the `host: ` prefix from `name` if the root of `track` is that host's heading.
fn strip_host_prefix<'a>(name: &'a str, track: Option<&Track>, tracks: &[Track]) -> &'a str {
    let root = std::iter::successors(track, |track| Some(&tracks[track.parent?])).last();
    root.and_then(|root| name.strip_prefix(&root.name)?.strip_prefix(": ")).unwrap_or(name)
}
