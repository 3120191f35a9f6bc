//! The timeline: the tracks of one run, or of several stacked on a shared axis.

mod alignment;
mod arranging;
mod axis;
mod bookmarks;
mod counters;
mod flows;
mod hover;
mod input;
mod lanes;
mod names;
mod overlays;
mod rows;
mod ruler;
mod search;
mod toolbar;

pub use alignment::{Origins, compute_origins};
pub use input::GESTURES;
pub use toolbar::gestures_ui;

use crate::focus::{Cursor, SelectionState, Source};
use crate::icons;
use crate::picture::is_exporting;
use crate::scroll::Scroll;
use crate::theme::{Palette, ROW_HEIGHT};
use crate::widgets::empty_state_ui;
use axis::Axis;
use egui::{Key, Mesh, Modifiers, Painter, Rect, Response, Role, Sense, Ui, WidgetInfo, vec2};
use hover::{Hover, PointerTarget};
use lanes::{Canvas, LabelColours, LanePainter};
use rows::{Folds, Row, RowCacheKey, Rows};
use runlens_plugin_api::TimeRange;
use runlens_run::workspace::{ComparisonViewState, TrackSettings};

/// With more runs than this, the default is to stack them instead of interleaving their tracks.
const MAX_INTERLEAVED_RUNS: usize = 4;
const NAMES_WIDTH: f32 = 180.0;

#[derive(Default)]
pub struct TimelineView {
    filter: String,
    should_focus_filter: bool,
    search: search::Search,
    bookmarks: bookmarks::Bookmarks,
    folds: Folds,
    /// The inputs from which `rows` and `colours` were built.
    row_cache_key: Option<RowCacheKey>,
    rows: Rows,
    /// The cursor whose track was last scrolled into view.
    cursor: Option<Cursor>,
    colours: Vec<LabelColours>,
    scroll: Scroll,
    /// `None` until the user drags the splitter.
    names_width: Option<f32>,
    drag: Option<input::Drag>,
    /// The source and track of the most recently right-clicked thread.
    context_menu_thread: Option<(Source, usize)>,
    /// Whether a popup was open in the previous frame, so that the Esc that closed it is ignored.
    had_popup: bool,
}

/// Settings and persistent state that the shell provides.
pub struct TimelineOptions<'a> {
    pub tracks: &'a mut TrackSettings,
    pub comparison: Option<&'a mut ComparisonViewState>,
    pub when_empty: Option<&'a str>,
    /// The key of a track. If set, only its descendants are shown.
    pub under: Option<&'a str>,
}

fn is_interleaved(view_state: &ComparisonViewState, sources: &[Source]) -> bool {
    sources.len() > 1 && !view_state.stacked.unwrap_or(sources.len() > MAX_INTERLEAVED_RUNS)
}

/// The geometry of one frame.
struct Layout {
    /// The entire timeline, including the ruler.
    area: Rect,
    /// The area below the ruler, including the track names.
    body: Rect,
    axis: Axis,
    /// The visible rows and their rectangles.
    rows: Vec<(Row, Rect)>,
    /// The number of leading rows that do not scroll.
    fixed_row_count: usize,
    /// The scroll offset of the remaining rows.
    offset: f64,
}

impl Layout {
    /// Returns the y coordinate of the centre of `row`, which may be off screen.
    fn get_row_centre(&self, row: usize) -> f32 {
        let offset = (row as f64 + 0.5) * f64::from(ROW_HEIGHT)
            - if row < self.fixed_row_count { 0.0 } else { self.offset };
        self.body.top() + offset.clamp(-1e4, 1e4) as f32
    }
}

impl TimelineView {
    pub fn ui(
        &mut self,
        ui: &mut Ui,
        sources: &[Source],
        focus: &mut SelectionState,
        TimelineOptions { tracks: choices, mut comparison, when_empty, under }: TimelineOptions,
    ) {
        let root = under.zip(sources.first()).and_then(|(key, source)| {
            let timeline = &source.timeline.0;
            timeline.order.iter().copied().find(|&id| timeline.tracks[id].key == key)
        });
        let end = sources.iter().map(Source::end).max();
        let Some(end) = end.filter(|&end| end > 0 && root.is_some() == under.is_some()) else {
            return empty_state_ui(
                ui,
                icons::TRAY,
                when_empty.unwrap_or("There are no spans to draw"),
            );
        };
        let zoom = if is_exporting(ui) { 1.0 } else { self.toolbar_ui(ui, sources, focus) };
        egui::Panel::bottom("footer").resizable(false).frame(egui::Frame::new()).show(ui, |ui| {
            self.footer_ui(ui, (sources, root), focus, choices, comparison.as_deref_mut());
            ui.add_space(ui.spacing().item_spacing.y);
        });
        let target_track = self.follow_cursor(sources, focus);
        let is_interleaved =
            comparison.is_some_and(|view_state| is_interleaved(view_state, sources));
        let filter = self.filter.clone();
        self.update_rows(RowCacheKey {
            sources: sources.to_vec(),
            filter,
            choices: choices.clone(),
            is_interleaved,
            root,
        });
        if self.rows.all.is_empty() {
            let message = match when_empty {
                _ if !self.filter.is_empty() => "No track has that name",
                Some(message) if root.is_some() => message,
                _ => "Every track is hidden",
            };
            return empty_state_ui(ui, icons::MAGNIFYING_GLASS, message);
        }
        let (area, _) =
            ui.allocate_exact_size(ui.available_size().max(vec2(80.0, 40.0)), Sense::hover());
        if let Some(track) = target_track {
            self.scroll_to_track(track, area);
        }
        let names_width = self.names_width.unwrap_or(NAMES_WIDTH).min(area.width() / 2.0);
        let plot = area.with_min_x((area.left() + names_width).round());
        let response = ui.interact(plot, ui.scope_id().with("tracks"), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Timeline tracks"));
        let layout = self.handle_navigation(ui, &response, area, (end, zoom), sources, focus);
        let target = self.find_pointer_target(ui, &response, &layout, sources);
        self.handle_clicks(&layout, &target, sources, focus);
        self.tracks_ui(ui, &layout, &target, sources, focus, choices);
        target.tooltip_ui(ui, &layout.axis, sources);
    }

    fn update_rows(&mut self, key: RowCacheKey) {
        if self.row_cache_key.as_ref() != Some(&key) {
            self.rows = Rows::new(&key, &self.folds);
            self.colours = key.sources.iter().map(|_| LabelColours::default()).collect();
            self.row_cache_key = Some(key);
        }
    }

    /// Scrolls the first row of `(source index, track index)` into view.
    fn scroll_to_track(&mut self, target_track: (usize, usize), area: Rect) {
        let (fixed_row_count, scroll_area) = self.split_fixed_rows(area);
        let first_row = self.rows.first_row_by_track.get(&target_track);
        if let Some(row) = first_row.and_then(|row| row.checked_sub(fixed_row_count)) {
            let visible = if fixed_row_count > 0 {
                (scroll_area.height() / ROW_HEIGHT).floor() * ROW_HEIGHT
            } else {
                scroll_area.height()
            };
            self.scroll.reveal(row as f64 * f64::from(ROW_HEIGHT), ROW_HEIGHT, visible);
        }
    }

    fn find_pointer_target<'a>(
        &self,
        ui: &Ui,
        response: &'a Response,
        layout: &Layout,
        sources: &[Source],
    ) -> PointerTarget<'a> {
        let is_hovering = self.drag.is_none() && ui.rect_contains_pointer(layout.body);
        let pointer = if is_hovering { ui.ctx().pointer_hover_pos() } else { None };
        let row = pointer
            .and_then(|pointer| layout.rows.iter().find(|(_, rect)| rect.contains(pointer)))
            .map(|(row, _)| *row);
        let hover = row
            .zip(response.hover_pos())
            .and_then(|(row, pointer)| Hover::find(sources, row, &layout.axis, pointer.x));
        PointerTarget { response, row, hover }
    }

    /// Selects the clicked span, and shows the context menu of a right-clicked thread.
    fn handle_clicks(
        &mut self,
        layout: &Layout,
        target: &PointerTarget,
        sources: &[Source],
        focus: &mut SelectionState,
    ) {
        let PointerTarget { response, hover, .. } = target;
        if response.clicked() {
            focus.deselect();
            focus.span = hover.as_ref().map(|hover| hover.span.clone());
            focus.clicked =
                response.hover_pos().map(|pointer| layout.axis.x_to_time(pointer.x).floor() as i64);
            self.cursor = focus.get_cursor();
        }
        if response.secondary_clicked() {
            self.context_menu_thread = target.find_menu_thread(sources);
        }
        if let Some((source, track)) = &self.context_menu_thread {
            response.context_menu(|ui| {
                ui.weak(&source.timeline.0.tracks[*track].name);
                arranging::thread_menu_ui(ui, source, *track);
            });
        }
    }

    /// Draws the ruler, the names, the lanes and everything on top of them.
    fn tracks_ui(
        &mut self,
        ui: &Ui,
        layout: &Layout,
        target: &PointerTarget,
        sources: &[Source],
        focus: &mut SelectionState,
        choices: &mut TrackSettings,
    ) {
        let area = layout.area;
        let plot = target.response.rect;
        let (fixed_row_count, scroll_area) = self.split_fixed_rows(area);
        let highlight = target.find_highlighted_thread(sources);
        let painter = ui.painter_at(area);
        let palette = Palette::from_ui(ui);
        ruler::paint_ruler(&painter, area, &layout.axis, sources, palette);
        self.names_ui(ui, layout, sources, choices);
        let tracks = painter.with_clip_rect(layout.body.intersect(plot));
        self.paint_lanes(&tracks, layout, sources, highlight, palette);
        overlays::paint(&tracks, layout, sources, focus, palette);
        if fixed_row_count > 0 {
            painter.hline(area.x_range(), scroll_area.top(), (1.0, palette.faint_text));
        }
        for (index, source) in sources.iter().enumerate() {
            let get_track_y = |track| {
                Some(layout.get_row_centre(*self.rows.first_row_by_track.get(&(index, track))?))
            };
            flows::paint(&tracks, layout, (index, source), get_track_y, focus, palette);
        }
        let ticks = (area.top() + ruler::HEIGHT - 5.0..=area.top() + ruler::HEIGHT).into();
        self.search.paint(&painter.with_clip_rect(plot), &layout.axis, ticks, palette);
        self.bookmarks.flags_ui(ui, plot, &layout.axis, focus);
        if !is_exporting(ui) {
            ruler::paint_selection(
                &painter.with_clip_rect(plot),
                plot,
                &layout.axis,
                focus,
                &sources[0].unit,
                palette,
            );
        }
        self.splitter_ui(ui, area, plot.left());
        self.scroll.bar_ui(ui, scroll_area, 1, self.get_scroll_height(fixed_row_count));
    }

    /// If the cursor has moved, expands its track and returns `(source index, track index)`.
    fn follow_cursor(
        &mut self,
        sources: &[Source],
        focus: &SelectionState,
    ) -> Option<(usize, usize)> {
        let has_moved = std::mem::replace(&mut self.cursor, focus.get_cursor()) != self.cursor;
        if !has_moved {
            return None;
        }
        let target_track = self.cursor?.1?;
        if !self.rows.first_row_by_track.contains_key(&target_track) {
            let (source, track) = self.rows.get_primary_track(target_track);
            rows::expand_ancestors(sources.get(source)?, track, &mut self.folds);
            self.row_cache_key = None;
        }
        Some(target_track)
    }

    /// Returns the number of pinned rows that stay fixed, and the area of the scrolling rows. Fixed
    /// rows take at most half of `area`.
    fn split_fixed_rows(&self, area: Rect) -> (usize, Rect) {
        let fixed_row_count =
            self.rows.pinned_count.min((area.height() / 2.0 / ROW_HEIGHT) as usize);
        (
            fixed_row_count,
            area.with_min_y(area.top() + ruler::HEIGHT + fixed_row_count as f32 * ROW_HEIGHT),
        )
    }

    /// Returns the content height of the scrolling rows.
    fn get_scroll_height(&self, fixed_row_count: usize) -> f64 {
        // Below fixed rows, scrolling snaps to whole rows, so add one to make the last reachable.
        (self.rows.all.len() - fixed_row_count + usize::from(fixed_row_count > 0)) as f64
            * f64::from(ROW_HEIGHT)
    }

    /// Handles the keys that focus a search field or move the selection to another track.
    fn handle_keys(&mut self, ui: &Ui, sources: &[Source], focus: &mut SelectionState) {
        let pressed = |modifiers, key| ui.input_mut(|input| input.consume_key(modifiers, key));
        self.should_focus_filter |= pressed(Modifiers::COMMAND, Key::P);
        self.search.should_focus |=
            pressed(Modifiers::NONE, Key::Slash) || pressed(Modifiers::COMMAND, Key::F);
        if ui.memory(|memory| memory.focused().is_some()) {
            return;
        }
        let Some(span) = focus.span.clone() else { return };
        let Some(row_index) = self
            .rows
            .first_row_by_track
            .get(&(span.source, span.track))
            .map(|first| first + span.lane)
        else {
            return;
        };
        let find_nearest_span = |row: &Row| {
            let source = &sources[row.source];
            let range = span.range();
            let lane = source.timeline.0.tracks[row.track?].lanes.get(row.lane)?;
            let index = lane.find_nearest_span(
                range.start.midpoint(range.end).saturating_add(source.origin),
                i64::MAX,
            )?;
            Some(source.span(row.source, row.track?, row.lane, index))
        };
        let above = pressed(Modifiers::NONE, Key::ArrowUp)
            .then(|| self.rows.all[..row_index].iter().rev().find_map(find_nearest_span));
        let below = pressed(Modifiers::NONE, Key::ArrowDown)
            .then(|| self.rows.all[row_index + 1..].iter().find_map(find_nearest_span));
        if let Some(next) = above.or(below).flatten() {
            focus.select_span(next);
        }
    }

    /// Applies this frame's navigation input and returns the resulting layout.
    fn handle_navigation(
        &mut self,
        ui: &Ui,
        response: &Response,
        area: Rect,
        (end, zoom): (i64, f32),
        sources: &[Source],
        focus: &mut SelectionState,
    ) -> Layout {
        let had_popup = std::mem::replace(&mut self.had_popup, ui.ctx().any_popup_open());
        let accepts_keys = !had_popup
            && !ui.ctx().text_edit_focused()
            && !ui.ctx().any_popup_open()
            && ui.memory(|memory| memory.allows_interaction(ui.layer_id()));
        if accepts_keys {
            input::handle_selection_keys(ui, focus, TimeRange::new(0, end));
            self.handle_keys(ui, sources, focus);
        }
        if response.double_clicked() {
            focus.view = None;
        }
        let initial_axis = Axis::new(focus.view, end, response.rect.x_range());
        let (mut axis, drag_delta) =
            input::handle_pointer(ui, response, initial_axis, focus, &mut self.drag);
        let centre = focus
            .get_selected_range()
            .map(|range| axis.time_to_x(range.start.midpoint(range.end)))
            .filter(|&x| axis.pixels.contains(x));
        let centre = centre.unwrap_or(axis.pixels.center());
        if accepts_keys {
            let pivot = response.hover_pos().map_or(centre, |pointer| pointer.x);
            axis = input::handle_navigation_keys(ui, axis, pivot);
            let time = axis.x_to_time(pivot).round() as i64;
            self.bookmarks.handle_keys(
                ui,
                focus,
                focus.get_selected_range().unwrap_or(TimeRange::new(time, time)),
            );
        }
        if zoom != 1.0 {
            axis = axis.zoomed_by(zoom, centre);
        }
        if axis != initial_axis {
            focus.view = axis.get_view();
        }
        self.layout_rows(ui, area, axis, drag_delta)
    }

    /// Applies vertical scrolling, including `drag_delta`, and lays out the visible rows.
    fn layout_rows(&mut self, ui: &Ui, area: Rect, axis: Axis, drag_delta: f32) -> Layout {
        let body = area.with_min_y(area.top() + ruler::HEIGHT);
        let wheel = if ui.rect_contains_pointer(area) {
            ui.input(|input| input.smooth_scroll_delta().y)
        } else {
            0.0
        };
        self.scroll.offset -= f64::from(wheel + drag_delta);
        let (fixed_row_count, scroll_area) = self.split_fixed_rows(area);
        self.scroll.clamp(self.get_scroll_height(fixed_row_count), scroll_area.height());
        let offset = self.scroll.offset
            - if fixed_row_count > 0 { self.scroll.offset % f64::from(ROW_HEIGHT) } else { 0.0 };
        let scrolled = Scroll { offset }
            .iter_visible_rows(scroll_area, ROW_HEIGHT)
            .map(|(index, y)| (index + fixed_row_count, y));
        let to_row_rect = |(index, y): (usize, f32)| {
            Some((
                *self.rows.all.get(index)?,
                Rect::from_x_y_ranges(body.x_range(), y..=y + ROW_HEIGHT),
            ))
        };
        let rows = Scroll::default()
            .iter_visible_rows(body, ROW_HEIGHT)
            .take(fixed_row_count)
            .chain(scrolled)
            .map_while(to_row_rect);
        Layout { area, body, axis, rows: rows.collect(), fixed_row_count, offset }
    }

    fn paint_lanes(
        &mut self,
        painter: &Painter,
        layout: &Layout,
        sources: &[Source],
        highlight: Option<&str>,
        palette: &'static Palette,
    ) {
        let mut canvas = Canvas {
            axis: layout.axis,
            palette,
            highlight,
            mesh: Mesh::default(),
            labels: Vec::new(),
        };
        for (row, rect) in &layout.rows {
            let timeline = &sources[row.source].timeline.0;
            let Some(track) = row.track.map(|track| &timeline.tracks[track]) else { continue };
            // A chart that spans several rows is painted once, from its first visible row.
            if row.lane == 0 || layout.rows[0].0 == *row {
                let top = rect.top() - row.lane as f32 * ROW_HEIGHT;
                let y_range =
                    (top..=top + counters::count_rows(timeline, track) as f32 * ROW_HEIGHT).into();
                counters::paint(
                    painter,
                    &layout.axis,
                    &sources[row.source],
                    track,
                    y_range,
                    palette,
                );
            }
            if let Some(lane) = track.lanes.get(row.lane) {
                LanePainter::new(
                    &mut canvas,
                    &mut self.colours[row.source],
                    &sources[row.source],
                    track.kind,
                    rect.y_range(),
                )
                .paint_lane(lane);
            }
        }
        canvas.paint(painter);
    }
}
