//! Mouse and keyboard input of the timeline.

use super::axis::Axis;
use crate::focus::SelectionState;
use egui::{CursorIcon, InputState, Key, Modifiers, PointerButton, Response, Ui};
use runlens_plugin_api::TimeRange;

/// Each gesture and its effect, for the help popup and the list of shortcuts.
pub const GESTURES: [(&str, &str); 20] = [
    ("Ctrl+wheel, W / S, + / −", "Zoom"),
    ("Shift+wheel, Shift+drag, middle-drag, A / D", "Pan"),
    ("Wheel", "Scroll the tracks"),
    ("Double-click", "Show everything"),
    ("Click", "Select a span"),
    ("Drag", "Select a range, or move its edge"),
    ("F", "Zoom to the selection"),
    (", / .", "Previous / next span"),
    ("[ / ]", "Follow an arrow back / forward"),
    ("Up / Down", "The span on the track above / below"),
    ("/, Enter, Shift+Enter", "Search, next / previous match"),
    ("Ctrl+P", "Find a track"),
    ("M, Shift+M", "Passing mark, lasting mark with a note"),
    ("Right-click a track's name", "Pin, hide or move it"),
    ("Right-click a thread", "Analyse it"),
    ("Drag a track's name", "Reorder"),
    ("R", "Turn the span into a range"),
    ("Ctrl+A", "Select everything"),
    ("Esc", "Deselect"),
    ("Hover a thread's name or its span on a core", "Pick it out on every core"),
];

const EDGE_GRAB_PIXELS: f32 = 5.0;

#[derive(Debug, Clone, Copy)]
pub enum Drag {
    Pan,
    /// Selects from this time to the pointer.
    Select(i64),
}

/// Applies pointer gestures. Returns the new axis and the vertical scroll distance.
pub fn handle_pointer(
    ui: &Ui,
    response: &Response,
    mut axis: Axis,
    focus: &mut SelectionState,
    drag: &mut Option<Drag>,
) -> (Axis, f32) {
    let time_at = |x: f32| axis.x_to_time(axis.pixels.clamp(x)).round() as i64;
    // If `x` is on an edge of the selected range, the other edge is the anchor of the drag.
    let find_opposite_edge = |x: f32| {
        let TimeRange { start, end } = focus.range?;
        [(end, start), (start, end)]
            .into_iter()
            .find(|&(edge, _)| (axis.time_to_x(edge) - x).abs() <= EDGE_GRAB_PIXELS)
            .map(|(_, opposite_edge)| opposite_edge)
    };
    if response.hover_pos().and_then(|pointer| find_opposite_edge(pointer.x)).is_some() {
        ui.ctx().set_cursor_icon(CursorIcon::ResizeHorizontal);
    }
    let (origin, shift) = ui.input(|input| (input.pointer.press_origin(), input.modifiers.shift));
    if response.drag_started()
        && let Some(origin) = origin
    {
        let is_pan = shift || !response.drag_started_by(PointerButton::Primary);
        *drag = Some(if is_pan {
            Drag::Pan
        } else {
            Drag::Select(find_opposite_edge(origin.x).unwrap_or(time_at(origin.x)))
        });
    }
    let mut scroll = 0.0;
    match (*drag, response.interact_pointer_pos()) {
        (Some(Drag::Select(anchor)), Some(pointer)) => {
            let time = time_at(pointer.x);
            focus.deselect();
            focus.range =
                (time != anchor).then(|| TimeRange::new(anchor.min(time), anchor.max(time)));
        }
        (Some(Drag::Pan), _) => {
            ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
            axis = axis.panned_by(response.drag_delta().x);
            scroll = response.drag_delta().y;
        }
        _ => {}
    }
    if !response.dragged() {
        *drag = None;
    }
    if let Some(pointer) = response.hover_pos() {
        let (zoom, wheel) = ui.input(|input| (input.zoom_delta(), input.smooth_scroll_delta()));
        if zoom != 1.0 || wheel.x != 0.0 {
            axis = axis.zoomed_by(zoom, pointer.x).panned_by(wheel.x);
        }
    }
    (axis, scroll)
}

/// Returns `true` if `key` was pressed in this frame, ignoring auto-repeat.
fn is_initial_press(input: &InputState, key: Key) -> bool {
    input.events.iter().any(|event| match *event {
        egui::Event::Key { key: event_key, pressed, repeat, .. } => {
            event_key == key && pressed && !repeat
        }
        _ => false,
    })
}

/// Zooms around `pivot` and pans, continuously while a key is held.
pub fn handle_navigation_keys(ui: &Ui, axis: Axis, pivot: f32) -> Axis {
    let held_frames = |input: &InputState, keys: &[Key]| match keys {
        _ if input.modifiers.command || input.modifiers.alt => 0.0,
        _ if keys.iter().any(|&key| is_initial_press(input, key)) => 6.0,
        _ if keys.iter().any(|&key| input.key_down(key)) => input.stable_dt.min(0.1) * 60.0,
        _ => 0.0,
    };
    let (zoom, pan) = ui.input(|input| {
        let zoom = held_frames(input, &[Key::W, Key::Plus, Key::Equals])
            - held_frames(input, &[Key::S, Key::Minus]);
        (zoom, held_frames(input, &[Key::A]) - held_frames(input, &[Key::D]))
    });
    if zoom == 0.0 && pan == 0.0 {
        return axis;
    }
    ui.ctx().request_repaint();
    axis.zoomed_by(1.06f32.powf(zoom), pivot).panned_by(14.0 * pan)
}

pub fn handle_selection_keys(ui: &Ui, focus: &mut SelectionState, full_range: TimeRange) {
    let pressed = |modifiers, key| ui.input_mut(|input| input.consume_key(modifiers, key));
    if pressed(Modifiers::COMMAND, Key::A) {
        focus.select_range(full_range);
    } else if (focus.get_selected_range().is_some() || focus.row.is_some())
        && pressed(Modifiers::NONE, Key::Escape)
    {
        focus.deselect();
    }
    if let Some(selected) = focus.get_selected_range() {
        if pressed(Modifiers::NONE, Key::F) {
            focus.zoom_to(selected);
        } else if pressed(Modifiers::NONE, Key::R) {
            focus.select_range(selected);
        }
    }
    for (key, offset) in [(Key::Comma, -1), (Key::Period, 1)] {
        if let Some(span) = &focus.span
            && pressed(Modifiers::NONE, key)
        {
            focus.select_span(span.offset_by(offset));
        }
    }
    let Some(span) = &focus.span else { return };
    let back = pressed(Modifiers::NONE, Key::OpenBracket)
        .then(|| span.find_span_at(span.find_incoming_flow()?.from));
    let forward = pressed(Modifiers::NONE, Key::CloseBracket)
        .then(|| span.find_span_at(span.find_outgoing_flow()?.to));
    if let Some(next) = back.or(forward).flatten() {
        focus.select_span(next);
    }
}
