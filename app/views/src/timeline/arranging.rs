//! Pinning, hiding and reordering tracks. Choices are stored by track key, so they apply to other
//! runs too.

use super::rows::{self, Row};
use super::{Layout, TimelineView};
use crate::focus::Source;
use crate::requests;
use crate::requests::Request;
use crate::theme::Palette;
use egui::{Button, CursorIcon, Rect, Response, Stroke, Ui};
use runlens_plugin_api::TrackKind;
use runlens_run::workspace::TrackSettings;

/// Draws the menu items that the run's analyses provide for a thread.
pub(super) fn thread_menu_ui(ui: &mut Ui, source: &Source, track: usize) {
    if source.timeline.0.tracks[track].kind != TrackKind::Thread {
        return;
    }
    for (param, label) in &source.thread_menu {
        if ui.button(label).clicked() {
            let param = param.clone();
            let timeline = source.timeline.clone();
            requests::send(ui.ctx(), Request::SetThread { param, timeline, track });
        }
    }
}

impl TimelineView {
    /// Handles the context menu and the dragging of a track name.
    pub(super) fn handle_track_arrangement(
        &self,
        ui: &Ui,
        response: &Response,
        row: Row,
        layout: &Layout,
        sources: &[Source],
        choices: &mut TrackSettings,
    ) {
        let is_active = response.context_menu_opened()
            || response.secondary_clicked()
            || response.dragged()
            || response.drag_stopped();
        if !is_active {
            return;
        }
        let Some(clicked_track) = row.track else { return };
        let (source, track_index) = self.rows.get_primary_track((row.source, clicked_track));
        let timeline = &sources[source].timeline.0;
        let key = &timeline.list_track_keys()[track_index];
        let track = &timeline.tracks[track_index];
        let is_pinned = choices.pinned.contains(key);
        let is_unpinned_row = |&id: &usize| {
            self.rows
                .first_row_by_track
                .get(&(source, id))
                .is_some_and(|&row| row >= self.rows.pinned_count)
        };
        let siblings = rows::list_children(timeline, track.parent, &choices.order)
            .into_iter()
            .filter(is_unpinned_row);
        let sibling_keys = if is_pinned {
            choices.pinned.clone()
        } else {
            siblings.map(|id| timeline.list_track_keys()[id].clone()).collect()
        };
        let Some(old_index) = sibling_keys.iter().position(|sibling_key| sibling_key == key) else {
            return;
        };
        let mut new_index = None;
        response.context_menu(|ui| {
            thread_menu_ui(ui, &sources[row.source], clicked_track);
            let can_pin = !track.lanes.is_empty() || track.counter.is_some();
            pin_and_hide_ui(ui, key, can_pin, choices);
            if old_index > 0 && ui.add_enabled(true, Button::new("Move up")).clicked() {
                new_index = Some(old_index - 1);
            }
            if old_index + 1 < sibling_keys.len()
                && ui.add_enabled(true, Button::new("Move down")).clicked()
            {
                new_index = Some(old_index + 1);
            }
        });
        if let Some((index, rect)) = self.find_drop_target(response, layout, sources, &sibling_keys)
            && index != old_index
        {
            ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
            ui.painter().hline(
                rect.x_range(),
                if index < old_index { rect.top() } else { rect.bottom() },
                Stroke::new(2.0, Palette::from_ui(ui).accent),
            );
            new_index = response.drag_stopped().then_some(index);
        }
        let Some(new_index) = new_index else { return };
        move_track(sibling_keys, old_index, new_index, is_pinned, choices);
    }

    /// Returns the index in `sibling_keys` and the rectangle of the row under a dragged name.
    fn find_drop_target(
        &self,
        response: &Response,
        layout: &Layout,
        sources: &[Source],
        sibling_keys: &[String],
    ) -> Option<(usize, Rect)> {
        if !response.dragged() && !response.drag_stopped() {
            return None;
        }
        let pointer = response.interact_pointer_pos()?;
        let (row, rect) =
            layout.rows.iter().find(|(_, rect)| rect.y_range().contains(pointer.y))?;
        let (source, id) = self.rows.get_primary_track((row.source, row.track?));
        let key = &sources[source].timeline.0.list_track_keys()[id];
        let index = sibling_keys.iter().position(|sibling_key| sibling_key == key)?;
        Some((index, *rect))
    }
}

fn pin_and_hide_ui(ui: &mut Ui, key: &String, can_pin: bool, choices: &mut TrackSettings) {
    let is_pinned = choices.pinned.contains(key);
    if ui
        .add_enabled(can_pin, Button::new(if is_pinned { "Unpin" } else { "Pin to the top" }))
        .clicked()
    {
        choices.pinned.retain(|other| other != key);
        if !is_pinned {
            choices.pinned.push(key.clone());
        }
    }
    if ui.button("Hide").clicked() {
        choices.pinned.retain(|other| other != key);
        choices.hidden.push(key.clone());
    }
}

/// Moves entry `old_index` of `sibling_keys` to `new_index`, and stores the order in `choices`.
fn move_track(
    mut sibling_keys: Vec<String>,
    old_index: usize,
    new_index: usize,
    is_pinned: bool,
    choices: &mut TrackSettings,
) {
    let moved = sibling_keys.remove(old_index);
    sibling_keys.insert(new_index, moved);
    if is_pinned {
        choices.pinned = sibling_keys;
    } else {
        sibling_keys.truncate(old_index.max(new_index) + 1);
        choices.order.retain(|other| !sibling_keys.contains(other));
        choices.order.splice(0..0, sibling_keys);
    }
}
