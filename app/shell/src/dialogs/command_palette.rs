//! The command palette: a fuzzy search over all commands, panels, runs and samples.

use crate::commands::{Command, UiCommand};
use crate::dock::PanelMenuItem;
use crate::menu::Menus;
use crate::tab::Tab;
use egui::{Align2, Button, Context, Id, Key, Modal, Modifiers, ScrollArea, TextEdit, Ui, vec2};
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use runlens_views::theme::ROW_HEIGHT;

#[derive(Default)]
pub struct CommandPalette {
    query: String,
    selected_index: usize,
}

struct Entry {
    text: String,
    shortcut: String,
    command: Command,
}

impl AsRef<str> for Entry {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

fn list_entries(context: &Context, menus: &Menus) -> Vec<Entry> {
    let mut entries = Vec::new();
    for &command in UiCommand::ALL.iter().filter(|&&command| command != UiCommand::ShowPalette) {
        let shortcut = command.format_shortcut(context).unwrap_or_default();
        entries.push(Entry {
            text: command.title().into(),
            shortcut,
            command: Command::Ui(command),
        });
    }
    let mut add_entry =
        |text, command| entries.push(Entry { text, shortcut: String::new(), command });
    for PanelMenuItem { tab, title, is_open } in &menus.panels {
        let kind = if matches!(tab, Tab::Table(_)) { "table" } else { "panel" };
        add_entry(format!("Show the {kind} {title}"), Command::ShowTab(tab.clone()));
        if *is_open {
            add_entry(format!("Export {title}…"), Command::ExportTab(tab.clone()));
        }
    }
    for run in &menus.runs.all {
        add_entry(format!("Go to the run {}", run.name), Command::Show(run.id));
    }
    for path in menus.recent {
        add_entry(format!("Open {}", path.display()), Command::Open(vec![path.clone()]));
    }
    for plugin in menus.engine.iter().flat_map(|engine| engine.plugins()) {
        for sample in &plugin.manifest.samples {
            let command = Command::OpenSample {
                plugin: plugin.manifest.id.clone(),
                name: sample.name.clone(),
            };
            add_entry(format!("Sample: {}", sample.title), command);
        }
    }
    entries
}

impl CommandPalette {
    /// Draws the palette in `slot`, and returns the selected command. Selecting or cancelling
    /// empties `slot`.
    pub fn ui(slot: &mut Option<Self>, context: &Context, menus: &Menus) -> Option<Command> {
        let palette = slot.as_mut()?;
        let id = Id::unique("palette");
        let area = Modal::default_area(id).anchor(Align2::CENTER_TOP, vec2(0.0, 80.0));
        let modal = Modal::new(id)
            .area(area)
            .show(context, |ui| palette.list_ui(ui, list_entries(context, menus)));
        slot.take_if(|_| modal.should_close() || modal.inner.is_some());
        modal.inner
    }

    fn list_ui(&mut self, ui: &mut Ui, entries: Vec<Entry>) -> Option<Command> {
        ui.set_width(520.0);
        let [up, down, enter] = [Key::ArrowUp, Key::ArrowDown, Key::Enter]
            .map(|key| ui.input_mut(|input| input.consume_key(Modifiers::NONE, key)));
        let field = TextEdit::singleline(&mut self.query)
            .hint_text("Type a command, a panel or a run")
            .desired_width(f32::INFINITY);
        let field = ui.add(field.margin(egui::Margin::symmetric(8, 6))).accessible_name("Command");
        field.request_focus();
        let pattern = Pattern::parse(&self.query, CaseMatching::Ignore, Normalization::Smart);
        let mut matches = pattern.match_list(entries, &mut Matcher::new(Config::DEFAULT));
        let moved_index = (self.selected_index + usize::from(down)).saturating_sub(up.into());
        self.selected_index =
            if field.changed() { 0 } else { moved_index.min(matches.len().saturating_sub(1)) };
        let mut chosen_index = (enter && !matches.is_empty()).then_some(self.selected_index);
        ScrollArea::vertical()
            .max_height(340.0)
            .min_scrolled_height(340.0)
            .auto_shrink(false)
            .show(ui, |ui| {
                ui.spacing_mut().item_spacing.y = 0.0;
                for (index, (entry, _)) in matches.iter().enumerate() {
                    let row = Button::selectable(index == self.selected_index, &*entry.text)
                        .shortcut_text(&*entry.shortcut)
                        .truncate();
                    let row = ui
                        .add_sized([ui.available_width(), ROW_HEIGHT + 2.0], row)
                        .accessible_name(&*entry.text);
                    if index == self.selected_index && (up || down || field.changed()) {
                        row.scroll_to_me(None);
                    }
                    if row.clicked() {
                        chosen_index = Some(index);
                    }
                }
                if matches.is_empty() {
                    ui.weak("Nothing has that name");
                }
            });
        Some(matches.swap_remove(chosen_index?).0.command)
    }
}
