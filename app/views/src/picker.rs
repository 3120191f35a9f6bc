//! A searchable drop-down list for up to thousands of choices.

use crate::theme::ROW_HEIGHT;
use crate::widgets;
use egui::{Key, PopupCloseBehavior, ScrollArea, Ui};

const MAX_CHOICES_WITHOUT_SEARCH: usize = 12;

/// Returns the choice selected in this frame. `name` is the accessible name.
pub fn picker_ui<'a>(
    ui: &mut Ui,
    name: &str,
    current: &str,
    width: f32,
    choices: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    if crate::picture::is_exporting(ui) {
        ui.strong(current);
        return None;
    }
    let list = widgets::create_drop_down(name, current).width(width).truncate().height(360.0);
    let list = list.close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    let search_id = ui.scope_id().with((name, "search"));
    let output = ui.allocate_ui((width, ROW_HEIGHT).into(), |ui| {
        list.show_ui(ui, |ui| {
            let mut choices: Vec<_> = choices.collect();
            let mut chosen = None;
            if choices.len() > MAX_CHOICES_WITHOUT_SEARCH {
                let mut search: String =
                    ui.data(|data| data.get_temp(search_id)).unwrap_or_default();
                let field =
                    ui.horizontal(|ui| widgets::filter_field_ui(ui, &mut search, "Search")).inner;
                let query = search.to_lowercase();
                choices.retain(|choice| choice.to_lowercase().contains(query.trim()));
                if ui.input(|input| input.key_pressed(Key::Enter)) {
                    chosen = choices.first().copied();
                }
                field.request_focus();
                ui.data_mut(|data| data.insert_temp(search_id, search));
            }
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
            let area = ScrollArea::vertical().max_height(300.0).auto_shrink([false, true]);
            area.show_rows(ui, ROW_HEIGHT, choices.len(), |ui, rows| {
                for &choice in &choices[rows] {
                    if ui.selectable_label(choice == current, choice).clicked() {
                        chosen = Some(choice);
                    }
                }
            });
            if chosen.is_some() {
                ui.close();
            }
            chosen
        })
    });
    output.inner.response.accessible_name(name);
    if output.inner.inner.is_none() {
        ui.data_mut(|data| data.remove::<String>(search_id));
    }
    output.inner.inner.flatten()
}
