//! The plugin manager dialog, and the confirmation before a plugin is installed or removed.

use crate::commands::Command;
use crate::requests::{FileDialogRequest, PluginChange};
use egui::{Align, Context, Id, Label, Layout, Modal, RichText, ScrollArea, Ui};
use runlens_engine::Engine;
use runlens_engine::plugins::{DiscoveredPlugin, PluginStatus};
use runlens_engine::worker::Origin;
use runlens_views::theme::Palette;
use runlens_views::{icons, theme, widgets};

#[derive(Default)]
pub struct PluginManagerDialog {
    pub is_open: bool,
    /// The changes that await confirmation.
    pub unconfirmed_changes: Vec<PluginChange>,
    /// The error message of the last change, if it failed.
    pub failure: Option<String>,
}

impl PluginManagerDialog {
    pub fn has_dialog(&self) -> bool {
        self.is_open || !self.unconfirmed_changes.is_empty()
    }

    pub fn ui(&mut self, context: &Context, engine: &Engine, commands: &mut Vec<Command>) {
        if self.is_open && self.unconfirmed_changes.is_empty() {
            let modal = Modal::new(Id::unique("plugins"))
                .show(context, |ui| self.list_ui(ui, engine, commands));
            self.is_open = !modal.inner && !modal.should_close();
        }
        let Some(change) = self.unconfirmed_changes.first_mut() else { return };
        let modal =
            Modal::new(Id::unique("confirm")).show(context, |ui| confirmation_ui(ui, change));
        let decision = if modal.should_close() { Some(false) } else { modal.inner };
        if let Some(is_confirmed) = decision {
            let change = self.unconfirmed_changes.remove(0);
            if is_confirmed {
                commands.push(Command::ChangePlugins(change));
            }
            self.is_open |= is_confirmed;
        }
    }

    /// Returns `true` if the user closes the dialog.
    fn list_ui(&mut self, ui: &mut Ui, engine: &Engine, commands: &mut Vec<Command>) -> bool {
        ui.set_width(680.0);
        ui.heading("Plugins");
        let height = ui.ctx().content_rect().height() - 220.0;
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).show(ui, |ui| {
            for (index, plugin) in engine.discovered_plugins().iter().enumerate() {
                ui.separator();
                match ui.push_id(index, |ui| row_ui(ui, plugin)).inner {
                    Some(change @ PluginChange::Remove(_)) => self.unconfirmed_changes.push(change),
                    change => commands.extend(change.map(Command::ChangePlugins)),
                }
            }
        });
        ui.separator();
        if let Some(failure) = &self.failure {
            widgets::note(ui, icons::WARNING_CIRCLE, Palette::from_ui(ui).error, failure);
        }
        if let Some(directory) = engine.config().plugin_directories.first() {
            let text = RichText::new(format!("Installed in {}", directory.display())).weak();
            ui.add(Label::new(text).selectable(true));
        }
        let buttons = ui.horizontal(|ui| {
            if widgets::primary_button(ui, icons::PLUS, "Install a plugin…").clicked() {
                commands.push(Command::OpenFileDialog(FileDialogRequest::Library));
            }
            if ui.button("Look again").clicked() {
                commands.push(Command::ChangePlugins(PluginChange::Rescan));
            }
            ui.button("Done").clicked()
        });
        buttons.inner
    }
}

fn row_ui(ui: &mut Ui, plugin: &DiscoveredPlugin) -> Option<PluginChange> {
    let change = ui.horizontal(|ui| header_ui(ui, plugin)).inner;
    ui.indent("details", |ui| details_ui(ui, plugin));
    change
}

fn header_ui(ui: &mut Ui, plugin: &DiscoveredPlugin) -> Option<PluginChange> {
    let DiscoveredPlugin { origin, manifest, status, .. } = plugin;
    let name = match manifest {
        Some(manifest) if !manifest.name.is_empty() => manifest.name.clone(),
        _ => origin.get_key(),
    };
    let mut change = None;
    let mut is_enabled = *status != PluginStatus::Disabled;
    if widgets::checkbox(ui, &mut is_enabled, "", &format!("Enable {name}")).changed() {
        change = Some(PluginChange::SetEnabled { origin: origin.clone(), is_enabled });
    }
    ui.label(
        RichText::new(&name).font(theme::strong_font(13.5)).color(Palette::from_ui(ui).strong_text),
    );
    if let Some(manifest) = manifest {
        ui.weak(format!("{} {}", manifest.id, manifest.version));
    }
    if matches!(origin, Origin::Library(_)) {
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            if ui.button("Remove…").accessible_name(format!("Remove {name}")).clicked() {
                change = Some(PluginChange::Remove(origin.clone()));
            }
        });
    }
    change
}

fn details_ui(ui: &mut Ui, plugin: &DiscoveredPlugin) {
    let DiscoveredPlugin { origin, manifest, status, .. } = plugin;
    let palette = Palette::from_ui(ui);
    if let Some(manifest) = manifest {
        for format in &manifest.formats {
            ui.add(Label::new(format!("Reads {format}")).wrap());
        }
        for analysis in manifest.analyses.iter().filter(|analysis| !analysis.automatic) {
            ui.add(Label::new(format!("Offers {}", analysis.title)).wrap());
        }
    }
    let location =
        if let Origin::Library(_) = origin { origin.to_string() } else { "Bundled".into() };
    ui.add(Label::new(RichText::new(location).weak()).wrap());
    match status {
        PluginStatus::Failed(reason) => {
            widgets::note(ui, icons::WARNING_CIRCLE, palette.error, reason)
        }
        PluginStatus::TimedOut => {
            widgets::note(ui, icons::WARNING, palette.warning, "It has not answered yet")
        }
        PluginStatus::Replaced => widgets::note(
            ui,
            icons::INFO,
            palette.faint_text,
            "A library with its id is used in its place",
        ),
        PluginStatus::Ready | PluginStatus::Disabled => {}
    }
}

/// Returns `Some(true)` if the user confirms, and `Some(false)` if they cancel.
fn confirmation_ui(ui: &mut Ui, change: &mut PluginChange) -> Option<bool> {
    ui.set_width(460.0);
    let confirm_label = match change {
        PluginChange::Install { library, as_link } => {
            ui.heading("Install this plugin?");
            ui.add(Label::new(library.display().to_string()).wrap());
            let warning = "A plugin is a program. It runs with your rights, and can read, change and send your files. Install it only if you trust its author.";
            widgets::note(ui, icons::WARNING, Palette::from_ui(ui).warning, warning);
            widgets::checkbox(
                ui,
                as_link,
                "Link to it, so that each rebuild is picked up",
                "Link to it",
            );
            "Install"
        }
        PluginChange::Remove(origin) => {
            ui.heading("Delete this plugin's file?");
            ui.add(Label::new(origin.to_string()).wrap());
            "Delete"
        }
        PluginChange::SetEnabled { .. } | PluginChange::Rescan => return Some(true),
    };
    ui.horizontal(|ui| {
        let is_confirmed = ui.button(confirm_label).clicked();
        let is_cancelled = ui.button("Cancel").clicked();
        (is_confirmed || is_cancelled).then_some(is_confirmed)
    })
    .inner
}
