//! Scrolling with an `f64` offset. egui's `f32` offset is imprecise beyond a few million rows.

use crate::theme::Palette;
use egui::{Rect, Sense, Ui, Vec2};

const BAR_WIDTH: f32 = 10.0;
const MIN_HANDLE_LENGTH: f32 = 24.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Scroll {
    pub offset: f64,
}

impl Scroll {
    pub fn clamp(&mut self, content_length: f64, visible_length: f32) {
        self.offset = self.offset.min(content_length - f64::from(visible_length)).max(0.0);
    }

    /// Returns the index and top y coordinate of each visible row, for rows of equal `height`.
    pub fn iter_visible_rows(
        self,
        view: Rect,
        height: f32,
    ) -> impl Iterator<Item = (usize, f32)> + Clone {
        let first = (self.offset / f64::from(height)) as usize;
        let top = (view.top() - (self.offset % f64::from(height)) as f32).round();
        let tops = (0..).map(move |slot| top + slot as f32 * height);
        (first..).zip(tops.take_while(move |&y| y < view.bottom()))
    }

    /// Scrolls the minimum distance that makes `start..start + length` visible.
    pub fn reveal(&mut self, start: f64, length: f32, visible_length: f32) {
        self.offset = self.offset.max(start + f64::from(length - visible_length)).min(start);
    }

    /// Draws the horizontal (`axis` 0) or vertical (`axis` 1) scroll bar if the content overflows.
    pub fn bar_ui(&mut self, ui: &Ui, view: Rect, axis: usize, content_length: f64) {
        let visible_length = view.size()[axis];
        let max_offset = content_length - f64::from(visible_length);
        if max_offset <= 0.0
            || crate::picture::is_exporting(ui)
            || visible_length <= MIN_HANDLE_LENGTH
        {
            return;
        }
        let mut track = view;
        track.min[1 - axis] = view.max[1 - axis] - BAR_WIDTH;
        let length = (visible_length * (f64::from(visible_length) / content_length) as f32)
            .max(MIN_HANDLE_LENGTH);
        let travel = f64::from(visible_length - length);
        let handle_start = |offset: f64| track.min[axis] + (offset / max_offset * travel) as f32;
        let response =
            ui.interact(track, ui.scope_id().with(("bar", axis)), Sense::CLICK | Sense::DRAG);
        response
            .widget_info(|| egui::WidgetInfo::labeled(egui::Role::ScrollBar, true, "Scroll bar"));
        if let Some(pointer) = response.interact_pointer_pos() {
            let pointer_offset = pointer[axis] - handle_start(self.offset);
            // The pointer keeps its offset in the handle. A press outside the handle centres it.
            if ui.input(|input| input.pointer.any_pressed()) {
                let grab_offset = if (0.0..length).contains(&pointer_offset) {
                    pointer_offset
                } else {
                    length / 2.0
                };
                ui.data_mut(|data| data.insert_temp(response.id, grab_offset));
            }
            let grab_offset = ui.data(|data| data.get_temp(response.id)).unwrap_or(length / 2.0);
            if (pointer_offset - grab_offset).abs() > 0.5 {
                self.offset = (f64::from(pointer[axis] - grab_offset - track.min[axis]) / travel
                    * max_offset)
                    .clamp(0.0, max_offset);
                ui.ctx().request_repaint();
            }
        }
        let mut handle = track;
        handle.min[axis] = handle_start(self.offset);
        handle.max[axis] = handle.min[axis] + length;
        let opacity = if response.hovered() || response.dragged() { 0.8 } else { 0.4 };
        ui.painter().rect_filled(
            handle.shrink2(Vec2::splat(2.0)),
            3.0,
            Palette::from_ui(ui).faint_text.gamma_multiply(opacity),
        );
    }
}

/// Scroll offsets for both axes. `size` parameters are the size of the content.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScrollPane {
    pub x: Scroll,
    pub y: Scroll,
}

impl ScrollPane {
    /// Pads `size` so that the content can scroll clear of the other axis's scroll bar.
    fn pad_for_bars(view: Rect, size: [f64; 2]) -> [f64; 2] {
        let has_bar = |axis: usize| size[axis] > f64::from(view.size()[axis]);
        [0, 1].map(|axis| size[axis] + if has_bar(1 - axis) { BAR_WIDTH.into() } else { 0.0 })
    }

    /// Applies mouse wheel input while the pointer is in `view`.
    pub fn handle_wheel(&mut self, ui: &Ui, view: Rect, size: [f64; 2]) {
        let is_inside = ui.rect_contains_pointer(view);
        let wheel =
            if is_inside { ui.input(|input| input.smooth_scroll_delta()) } else { Vec2::ZERO };
        let size = Self::pad_for_bars(view, size);
        for (axis, scroll) in [&mut self.x, &mut self.y].into_iter().enumerate() {
            scroll.offset -= f64::from(wheel[axis]);
            scroll.clamp(size[axis], view.size()[axis]);
        }
    }

    /// Draws the scroll bars. Call it after drawing the content, so that they are on top.
    pub fn bars_ui(&mut self, ui: &Ui, view: Rect, size: [f64; 2]) {
        let size = Self::pad_for_bars(view, size);
        self.x.bar_ui(ui, view, 0, size[0]);
        self.y.bar_ui(ui, view, 1, size[1]);
    }
}
