//! Bookmarks on the ruler, and their notes.

use super::axis::Axis;
use super::ruler;
use crate::focus::SelectionState;
use crate::theme::Palette;
use crate::{icons, theme, widgets};
use egui::{
    Align2, Key, Margin, Modifiers, Rect, Role, Sense, Stroke, TextEdit, Ui, WidgetInfo, pos2, vec2,
};
use runlens_plugin_api::TimeRange;
use runlens_run::workspace::Bookmark;

const MAX_FLAG_CHARACTERS: usize = 32;

#[derive(Default)]
pub struct Bookmarks {
    /// The index of the bookmark whose note is being edited.
    edited_index: Option<usize>,
    should_focus: bool,
}

impl Bookmarks {
    pub fn add(&mut self, focus: &mut SelectionState, TimeRange { start, end }: TimeRange) {
        self.edited_index = Some(focus.bookmarks.len());
        self.should_focus = true;
        focus.bookmarks.push(Bookmark { start, end, note: String::new() });
    }

    /// Handles the bookmark shortcuts. `range` is the range of a new bookmark.
    pub fn handle_keys(&mut self, ui: &Ui, focus: &mut SelectionState, range: TimeRange) {
        let pressed = |modifiers, key| ui.input_mut(|input| input.consume_key(modifiers, key));
        if pressed(Modifiers::SHIFT, Key::M) {
            self.add(focus, range);
        } else if pressed(Modifiers::NONE, Key::M) {
            focus.temporary_bookmark = (focus.temporary_bookmark != Some(range)).then_some(range);
        } else if (self.edited_index.is_some() || focus.temporary_bookmark.is_some())
            && pressed(Modifiers::NONE, Key::Delete)
        {
            match self.edited_index.take().filter(|&index| index < focus.bookmarks.len()) {
                Some(index) => drop(focus.bookmarks.remove(index)),
                None => focus.temporary_bookmark = None,
            }
        }
    }

    /// Draws the note editor. Returns `false` if no bookmark is being edited.
    pub fn editor_ui(&mut self, ui: &mut Ui, focus: &mut SelectionState) -> bool {
        self.edited_index.take_if(|index| *index >= focus.bookmarks.len());
        let Some(index) = self.edited_index else { return false };
        let field = TextEdit::singleline(&mut focus.bookmarks[index].note)
            .hint_text("A note for this mark")
            .desired_width(320.0);
        let field = ui.add(field.margin(Margin::symmetric(6, 2))).accessible_name("Note");
        if std::mem::take(&mut self.should_focus) {
            field.request_focus();
        }
        let is_entered = field.lost_focus()
            && ui.input(|input| input.key_pressed(Key::Enter) || input.key_pressed(Key::Escape));
        let is_done = ui.button("Done").clicked();
        let is_removed = widgets::button(ui, icons::X, "Remove the mark").clicked();
        if is_removed {
            focus.bookmarks.remove(index);
        }
        if is_done || is_removed || is_entered {
            self.edited_index = None;
        }
        true
    }

    /// Draws the flags. Clicking one opens its note. `area` excludes the track names.
    pub fn flags_ui(&mut self, ui: &Ui, area: Rect, axis: &Axis, focus: &mut SelectionState) {
        let painter = ui.painter_at(area);
        let palette = Palette::from_ui(ui);
        let bookmarks = focus.bookmarks.iter().enumerate().map(|(index, bookmark)| {
            (Some(index), TimeRange::new(bookmark.start, bookmark.end), &*bookmark.note)
        });
        let mut clicked = None;
        for (index, range, note) in
            bookmarks.chain(focus.temporary_bookmark.map(|range| (None, range, "")))
        {
            let colour = if index.is_some() { palette.warning } else { palette.faint_text };
            let [left, right] =
                [range.start, range.end].map(|time| axis.time_to_x(time).round() + 0.5);
            for x in [left, right] {
                painter.vline(x, area.y_range(), Stroke::new(1.0, colour));
            }
            painter.hline(left..=right, area.top() + ruler::HEIGHT - 1.0, Stroke::new(2.0, colour));
            let text = format!(
                "{} {}",
                icons::FLAG,
                String::from_iter(note.chars().take(MAX_FLAG_CHARACTERS))
            );
            let galley = painter.layout_no_wrap(
                text.trim().into(),
                theme::SMALL,
                crate::colours::get_text_colour(colour),
            );
            let flag = Align2::LEFT_TOP
                .anchor_size(pos2(left, area.top() + 3.0), galley.size() + vec2(8.0, 3.0));
            painter.rect_filled(flag, 2.0, colour);
            painter.galley(flag.min + vec2(4.0, 1.5), galley, colour);
            let response = ui.interact(
                flag.intersect(area),
                ui.scope_id().with(("mark", index)),
                Sense::CLICK,
            );
            response.widget_info(|| {
                WidgetInfo::labeled(Role::Button, true, format!("Mark {note}").trim())
            });
            let response = if note.is_empty() { response } else { response.on_hover_text(note) };
            if response.clicked() {
                clicked = Some((index, range));
            }
        }
        if let Some((index, range)) = clicked {
            self.edited_index = index;
            if range.duration() > 0 {
                focus.select_range(range);
            }
        }
    }
}
