//! The top bar, and the menu of a run.

use crate::commands::{Command, UiCommand};
use crate::dock::PanelMenuItem;
use crate::runs::{OpenRun, RunId, Runs};
use crate::tab::Tab;
use egui::{Align, Layout, MenuBar, RichText, Ui};
use runlens_engine::Engine;
use runlens_plugin_api::Action;
use runlens_views::theme::Palette;
use runlens_views::{icons, widgets};
use std::path::{Path, PathBuf};

/// The state that the menus and the command palette display in one frame.
pub struct Menus<'a> {
    pub engine: Option<&'a Engine>,
    pub runs: &'a Runs,
    pub recent: &'a [PathBuf],
    /// The panels of the current page.
    pub panels: Vec<PanelMenuItem>,
    pub message_count: usize,
    /// The workspace that saving writes to.
    pub workspace_path: Option<&'a Path>,
    pub is_modified: bool,
}

pub fn menu_items_ui(ui: &mut Ui, items: &[UiCommand], commands: &mut Vec<Command>) {
    for &command in items {
        if command.menu_item_ui(ui) {
            commands.push(Command::Ui(command));
        }
    }
}

impl Menus<'_> {
    pub fn bar_ui(&self, ui: &mut Ui, commands: &mut Vec<Command>) {
        MenuBar::new().ui(ui, |ui| {
            ui.spacing_mut().button_padding.x = 8.0;
            ui.spacing_mut().item_spacing.x = 2.0;
            ui.menu_button("File", |ui| self.file_menu_ui(ui, commands));
            ui.menu_button("Edit", |ui| {
                menu_items_ui(
                    ui,
                    &[UiCommand::Undo, UiCommand::Redo, UiCommand::ShowPalette],
                    commands,
                )
            });
            ui.menu_button("Run", |ui| match self.runs.active() {
                Some(run) => run_menu_ui(ui, run, self.runs, self.engine, commands),
                None => drop(ui.weak("No run is open")),
            });
            ui.menu_button("View", |ui| self.view_menu_ui(ui, commands));
            ui.menu_button("Help", |ui| {
                menu_items_ui(ui, &[UiCommand::ShowHelp], commands);
                if cfg!(target_os = "linux") {
                    menu_items_ui(ui, &[UiCommand::AddMenuEntry], commands);
                }
                ui.separator();
                ui.weak(format!("RunLens {}", env!("CARGO_PKG_VERSION")));
                ui.weak(format!(
                    "Faults are logged in {}",
                    runlens_base::logging::get_log_path().display()
                ));
            });
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| self.status_ui(ui, commands));
        });
    }

    /// Draws the right end of the top bar, from right to left.
    fn status_ui(&self, ui: &mut Ui, commands: &mut Vec<Command>) {
        let theme = if ui.visuals().dark_mode { icons::SUN } else { icons::MOON };
        let bell = if self.message_count > 0 {
            format!("{} {}", icons::BELL, self.message_count)
        } else {
            icons::BELL.into()
        };
        for (icon, command) in [
            (theme, UiCommand::ToggleTheme),
            (&bell, UiCommand::ShowMessages),
            (icons::HOUSE, UiCommand::ShowStartPage),
            (icons::MAGNIFYING_GLASS, UiCommand::ShowPalette),
        ] {
            if widgets::icon_button(ui, icon, command.label()).clicked() {
                commands.push(Command::Ui(command));
            }
        }
        if self.is_modified {
            ui.add_space(8.0);
            let marker = RichText::new("Modified").color(Palette::from_ui(ui).warning);
            let marker = ui.add(egui::Button::new(marker).frame(false));
            if marker.on_hover_text("There are unsaved changes. Click to save them.").clicked() {
                commands.push(Command::Ui(UiCommand::Save));
            }
        }
        if let Some(path) = self.workspace_path {
            ui.add_space(8.0);
            ui.weak(path.file_name().unwrap_or_default().display().to_string())
                .on_hover_text(path.display().to_string());
        }
    }

    fn file_menu_ui(&self, ui: &mut Ui, commands: &mut Vec<Command>) {
        menu_items_ui(
            ui,
            &[UiCommand::OpenDirectory, UiCommand::OpenFiles, UiCommand::OpenByPath],
            commands,
        );
        ui.add_enabled_ui(!self.recent.is_empty(), |ui| {
            ui.menu_button("Open recent", |ui| {
                for path in self.recent {
                    if ui.button(path.display().to_string()).clicked() {
                        commands.push(Command::Open(vec![path.clone()]));
                    }
                }
            })
        });
        ui.separator();
        ui.add_enabled_ui(!self.runs.all.is_empty(), |ui| {
            menu_items_ui(ui, &[UiCommand::Save, UiCommand::SaveAs], commands);
            ui.menu_button("Export a panel", |ui| {
                for PanelMenuItem { tab, title, is_open } in &self.panels {
                    if *is_open && ui.button(format!("{title}…")).clicked() {
                        commands.push(Command::ExportTab(tab.clone()));
                    }
                }
            });
            ui.add_enabled_ui(self.runs.compared().count() > 1, |ui| {
                menu_items_ui(ui, &[UiCommand::ExportReport], commands)
            });
            ui.separator();
            menu_items_ui(ui, &[UiCommand::CloseAll], commands);
        });
        menu_items_ui(
            ui,
            &[UiCommand::ShowPlugins, UiCommand::ShowStartPage, UiCommand::Quit],
            commands,
        );
    }

    fn view_menu_ui(&self, ui: &mut Ui, commands: &mut Vec<Command>) {
        let height = ui.ctx().content_rect().height();
        let mut toggles_ui = |ui: &mut Ui, lists_tables: bool| {
            for PanelMenuItem { tab, title, is_open } in
                self.panels.iter().filter(|item| matches!(item.tab, Tab::Table(_)) == lists_tables)
            {
                if widgets::checkbox(ui, &mut is_open.clone(), title, &format!("Show {title}"))
                    .clicked()
                {
                    commands.push(if *is_open {
                        Command::CloseTab(tab.clone())
                    } else {
                        Command::ShowTab(tab.clone())
                    });
                }
            }
        };
        let create_scroll_area = || {
            egui::ScrollArea::vertical()
                .max_height(height - 220.0)
                .min_scrolled_height(height - 220.0)
        };
        create_scroll_area().show(ui, |ui| toggles_ui(ui, false));
        if self.panels.iter().any(|item| matches!(item.tab, Tab::Table(_))) {
            ui.menu_button("Tables", |ui| create_scroll_area().show(ui, |ui| toggles_ui(ui, true)));
        }
        if !self.panels.is_empty() {
            ui.separator();
        }
        menu_items_ui(
            ui,
            &[
                UiCommand::ResetLayout,
                UiCommand::ToggleSidebar,
                UiCommand::ToggleDetails,
                UiCommand::ToggleTheme,
            ],
            commands,
        );
    }
}

/// Draws the menu of `run`, in the top bar or as a context menu.
pub fn run_menu_ui(
    ui: &mut Ui,
    run: &OpenRun,
    runs: &Runs,
    engine: Option<&Engine>,
    commands: &mut Vec<Command>,
) {
    let first_command_index = commands.len();
    menu_items_ui(
        ui,
        &[UiCommand::Rename, UiCommand::Duplicate, UiCommand::Reload, UiCommand::Close],
        commands,
    );
    ui.separator();
    let is_first = runs.all.first().is_some_and(|first| first.id == run.id);
    if ui.add_enabled(!is_first, egui::Button::new("Use as the baseline")).clicked() {
        commands.push(Command::MakeBaseline(run.id));
    }
    let other_runs = || runs.all.iter().filter(|other| other.spec.paths != run.spec.paths);
    let combinable_runs = Vec::from_iter(other_runs());
    if let Some(id) = run_submenu_ui(ui, "Open as one run with", &combinable_runs) {
        commands.push(Command::Combine(run.id, id));
    }
    let same_plugin_runs =
        Vec::from_iter(other_runs().filter(|other| other.spec.plugin == run.spec.plugin));
    if let Some(id) = run_submenu_ui(ui, "Group as repeats with", &same_plugin_runs) {
        commands.push(Command::GroupAsRepeats(run.id, id));
    }
    ui.add_enabled_ui(run.spec.sample.is_none(), |ui| {
        menu_items_ui(ui, &[UiCommand::SplitRun], commands)
    });
    let can_reopen =
        run.spec.sample.is_none() && run.spec.evidence.is_empty() && run.spec.repeats.is_empty();
    ui.add_enabled_ui(can_reopen, |ui| {
        ui.menu_button("Open with", |ui| open_with_ui(ui, run, engine, commands))
    });
    let has_timeline = run.result.as_ref().is_some_and(|result| result.timeline.is_some());
    ui.add_enabled_ui(has_timeline, |ui| {
        menu_items_ui(ui, &[UiCommand::CreateRunFromRange], commands)
    });
    if let Some(engine) = engine {
        plugin_items_ui(ui, run, engine, commands);
    }
    // These commands apply to the active run, so `run` must be activated first.
    if commands.len() > first_command_index {
        commands.insert(first_command_index, Command::Activate(run.id));
    }
}

/// Draws a submenu that lists `runs`, and returns the one that was clicked.
fn run_submenu_ui(ui: &mut Ui, title: &str, runs: &[&OpenRun]) -> Option<RunId> {
    let mut clicked_id = None;
    ui.add_enabled_ui(!runs.is_empty(), |ui| {
        ui.menu_button(title, |ui| {
            egui::ScrollArea::vertical().max_height(400.0).show(ui, |ui| {
                for run in runs {
                    if ui.button(&run.name).clicked() {
                        clicked_id = Some(run.id);
                    }
                }
            })
        })
    });
    clicked_id
}

fn open_with_ui(ui: &mut Ui, run: &OpenRun, engine: Option<&Engine>, commands: &mut Vec<Command>) {
    for plugin in engine.iter().flat_map(|engine| engine.plugins()) {
        let manifest = &plugin.manifest;
        let is_alternative = !manifest.formats.is_empty() && manifest.id != run.spec.plugin;
        if is_alternative && ui.button(&manifest.name).clicked() {
            commands.push(Command::OpenWith(run.id, manifest.id.clone()));
        }
    }
}

/// Draws the analyses and the exports that are available for `run` once it is loaded.
fn plugin_items_ui(ui: &mut Ui, run: &OpenRun, engine: &Engine, commands: &mut Vec<Command>) {
    let Some(result) = &run.result else { return };
    for (plugin, analysis) in engine.list_analyses() {
        let is_applied = run.spec.analyses.contains(&analysis.name)
            || (analysis.automatic
                && run.spec.list_parts().any(|part| part.plugin == plugin.manifest.id));
        let has_inputs = analysis.reads.iter().all(|table| result.get_table(table).is_some());
        let is_available = !is_applied && !analysis.compares && has_inputs;
        if is_available && ui.button(format!("Analyse: {}", analysis.title)).clicked() {
            commands.push(Command::AddAnalysis(analysis.name.clone()));
        }
    }
    let Ok(plugin) = engine.get_plugin(&run.spec.plugin) else { return };
    for export in &plugin.manifest.exports {
        if ui.button(format!("Export: {}…", export.title)).clicked() {
            commands.push(Command::Plugin(Action::Export { name: export.name.clone() }));
        }
    }
}
