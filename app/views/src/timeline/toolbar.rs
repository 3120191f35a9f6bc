//! The toolbar above the timeline and the footer below it.

use super::input::GESTURES;
use super::{TimelineView, alignment};
use crate::focus::{SelectionState, Source};
use crate::picture::is_exporting;
use crate::theme::Palette;
use crate::widgets::icon_button;
use crate::{colours, icons, theme, widgets};
use egui::{Popup, RichText, Sense, Ui, vec2};
use runlens_plugin_api::State;
use runlens_run::workspace::{ComparisonViewState, TrackSettings};
use runlens_timeline::get_state_title;

impl TimelineView {
    /// Draws the toolbar. Returns the zoom factor of the clicked zoom button, or 1.
    pub(super) fn toolbar_ui(
        &mut self,
        ui: &mut Ui,
        sources: &[Source],
        focus: &mut SelectionState,
    ) -> f32 {
        let mut zoom = 1.0;
        let buttons_ui = |ui: &mut Ui, (view, focus): &mut (&mut Self, &mut SelectionState)| {
            Popup::menu(&icon_button(ui, icons::QUESTION, "Timeline gestures"))
                .show(|ui| gestures_ui(ui, &GESTURES));
            if icon_button(ui, icons::ARROWS_OUT_LINE_HORIZONTAL, "Show everything").clicked() {
                focus.view = None;
            }
            for (icon, name, factor) in [
                (icons::MAGNIFYING_GLASS_PLUS, "Zoom in", 2.0),
                (icons::MAGNIFYING_GLASS_MINUS, "Zoom out", 0.5),
            ] {
                if icon_button(ui, icon, name).clicked() {
                    zoom = factor;
                }
            }
            let range = focus.get_selected_range().or(focus.mark.map(|mark| mark.range));
            let bookmark_button = ui.add_enabled_ui(range.is_some(), |ui| {
                icon_button(ui, icons::FLAG, "Mark the selection")
            });
            if bookmark_button.inner.clicked()
                && let Some(range) = range
            {
                view.bookmarks.add(focus, range);
            }
        };
        widgets::toolbar_ui(ui, &mut (self, focus), buttons_ui, |ui, (view, focus)| {
            if view.bookmarks.editor_ui(ui, focus) {
                return;
            }
            let field = widgets::filter_field_ui(ui, &mut view.filter, "Find a track");
            if std::mem::take(&mut view.should_focus_filter) {
                field.request_focus();
            }
            view.search.ui(ui, sources, focus);
        });
        zoom
    }

    /// Draws the legend, the button that restores hidden tracks, and the comparison options.
    pub(super) fn footer_ui(
        &self,
        ui: &mut Ui,
        (sources, root): (&[Source], Option<usize>),
        focus: &SelectionState,
        choices: &mut TrackSettings,
        mut view_state: Option<&mut ComparisonViewState>,
    ) {
        let controls_ui = |ui: &mut Ui, (): &mut ()| {
            if is_exporting(ui) {
                return;
            }
            if let Some(view_state) = &mut view_state {
                alignment::menu_ui(ui, &mut view_state.alignment, &self.search, sources, focus);
                let mut is_interleaved = super::is_interleaved(view_state, sources);
                if widgets::checkbox(ui, &mut is_interleaved, "Interleave", "Interleave")
                    .on_hover_text("Put each track beside its like in the other runs")
                    .changed()
                {
                    view_state.stacked = Some(!is_interleaved);
                }
            }
            let label = format!("Show {} hidden", choices.hidden.len());
            if !choices.hidden.is_empty() && widgets::button(ui, icons::EYE_SLASH, &label).clicked()
            {
                choices.hidden.clear();
            }
        };
        widgets::toolbar_ui(ui, &mut (), controls_ui, |ui, ()| {
            if sources.len() > 1 && is_exporting(ui) {
                for source in sources {
                    widgets::badge_ui(ui, source.colour, &source.letter);
                    ui.label(RichText::new(&source.name).font(theme::SMALL));
                }
            }
            if let Some(source) = sources.first() {
                let timeline = &source.timeline.0;
                for entry in timeline.legend.iter().filter(|entry| entry.track == root) {
                    legend_entry_ui(
                        ui,
                        timeline.get_label(entry.label),
                        (theme::hex(entry.colour), 1.0),
                    );
                }
            }
            for &state in State::ALL {
                let is_used =
                    sources.iter().any(|source| source.timeline.0.states.contains(&state));
                if root.is_none() && state != State::Activity && is_used {
                    legend_entry_ui(
                        ui,
                        get_state_title(state),
                        colours::get_state_colour(state, Palette::from_ui(ui)),
                    );
                }
            }
        });
    }
}

fn legend_entry_ui(ui: &mut Ui, name: &str, (colour, height_fraction): (egui::Color32, f32)) {
    let palette = Palette::from_ui(ui);
    let text = ui.painter().layout_no_wrap(name.into(), theme::SMALL, palette.faint_text);
    if ui.available_width() < text.size().x + 28.0 {
        return;
    }
    let (swatch, _) = ui.allocate_exact_size(vec2(14.0, 12.0), Sense::hover());
    ui.painter().rect_filled(
        swatch.with_min_y(swatch.bottom() - swatch.height() * height_fraction),
        1.0,
        colour,
    );
    ui.add_space(-3.0);
    ui.label(text);
}

/// Draws a grid of gestures and their effects.
pub fn gestures_ui(ui: &mut Ui, gestures: &[(impl AsRef<str>, &str)]) {
    egui::Grid::new(ui.next_auto_id()).spacing([24.0, 0.0]).min_col_width(180.0).show(ui, |ui| {
        for (gesture, effect) in gestures {
            ui.label(*effect);
            ui.weak(gesture.as_ref());
            ui.end_row();
        }
    });
}
