//! Draws one frame of the window, and collects the commands that its widgets send.

use super::Workbench;
use crate::banner::{BannerKind, banner_ui, banner_with_buttons_ui};
use crate::commands::{Command, UiCommand};
use crate::dialogs::command_palette::CommandPalette;
use crate::dialogs::export::export_dialog_ui;
use crate::dialogs::help::help_dialog_ui;
use crate::dialogs::parameter::ParameterDialog;
use crate::dialogs::save::SaveDialog;
use crate::export::ExportTarget;
use crate::menu::Menus;
use crate::pages::Page;
use crate::pages::run::{run_page_ui, skipped_run_banner_ui, stale_result_banner_ui};
use crate::pages::start::start_page_ui;
use crate::requests::{FileDialogRequest, SaveTarget};
use crate::runs::OpenRun;
use egui::{Align2, CentralPanel, Context, Frame, Margin, Panel, Ui};
use runlens_views::requests::{self, Request};
use runlens_views::theme::{self, Palette};
use std::path::PathBuf;

const MAX_FAILURE_BANNERS: usize = 2;

impl Workbench {
    pub(super) fn frame_ui(&mut self, ui: &mut Ui) -> Vec<Command> {
        let mut commands = Vec::new();
        if !self.dialogs.is_any_open() {
            commands.extend(UiCommand::consume_shortcut(ui).map(Command::Ui));
        }
        let dropped_paths: Vec<PathBuf> = ui
            .input(|input| input.raw.dropped_files.iter().map(|file| file.path().into()).collect());
        if !dropped_paths.is_empty() {
            commands.push(Command::Open(dropped_paths));
        }
        self.chrome_ui(ui, &mut commands);
        CentralPanel::no_frame().frame(Frame::new().fill(Palette::from_ui(ui).panel)).show(
            ui,
            |ui| {
                commands.extend(self.inputs.queue.banner_ui(ui));
                commands.extend(self.changed_source_banner_ui(ui));
                commands.extend(self.alternative_plugin_banner_ui(ui));
                self.page_ui(ui, &mut commands);
            },
        );
        self.handle_view_requests(ui.ctx(), &mut commands);
        self.dialogs_ui(ui.ctx(), &mut commands);
        self.notifications.ui(ui.ctx());
        paint_drop_target(ui);
        commands
    }

    fn page_ui(&mut self, ui: &mut Ui, commands: &mut Vec<Command>) {
        match (self.page, self.runs.active_mut()) {
            (Page::Run, Some(run)) => {
                let previous_dock =
                    run.previous_layout_key.take().and_then(|key| self.docks.get(&key));
                let adapted_dock = previous_dock
                    .zip(run.result.as_ref())
                    .and_then(|(dock, result)| dock.adapt_to_panels(&result.panels));
                let dock = self
                    .docks
                    .entry(run.layout_key.clone())
                    .or_insert_with(|| adapted_dock.unwrap_or_default());
                run_page_ui(ui, run, dock, &mut self.tracks, commands);
            }
            (Page::Comparison, _) => {
                let failed_runs =
                    self.runs.all.iter().filter(|run| run.is_compared && run.failure.is_some());
                for run in failed_runs.take(MAX_FAILURE_BANNERS) {
                    stale_result_banner_ui(ui, run, commands);
                    skipped_run_banner_ui(ui, run, commands);
                }
                if let Some(engine) = &self.engine {
                    self.comparison_page.ui(ui, engine, &self.runs, &mut self.tracks, commands);
                }
            }
            _ => start_page_ui(
                ui,
                self.engine.as_deref(),
                &self.settings.recent,
                &self.sessions.earlier,
                commands,
            ),
        }
    }

    fn handle_view_requests(&mut self, context: &Context, commands: &mut Vec<Command>) {
        for request in requests::take(context) {
            match request {
                Request::KeepRange => commands.push(Command::Ui(UiCommand::CreateRunFromRange)),
                Request::SetThread { param, timeline, track } => {
                    self.runs.set_thread_param(&param, &timeline.0, track)
                }
                Request::Export(content) => {
                    let paths =
                        runlens_run::list_input_paths(self.runs.all.iter().map(|run| &run.spec));
                    self.dialogs.export = Some(ExportTarget::from_panel(context, content, paths));
                }
            }
        }
    }

    fn dialogs_ui(&mut self, context: &Context, commands: &mut Vec<Command>) {
        if let Some((target, extension)) = export_dialog_ui(&mut self.dialogs.export, context) {
            let file_name = format!("{}.{extension}", self.suggest_file_stem(&target));
            let request = FileDialogRequest::Save(SaveTarget::Export(target, extension), file_name);
            commands.push(Command::OpenFileDialog(request));
        }
        let dialogs = &mut self.dialogs;
        if let Some(engine) = &self.engine
            && !dialogs.file.is_browser_open()
        {
            dialogs.plugin_manager.ui(context, engine, commands);
        }
        commands.extend(dialogs.file.ui(context));
        commands.extend(ParameterDialog::ui(&mut dialogs.parameter, context));
        commands.extend(SaveDialog::ui(&mut dialogs.save, context));
        if dialogs.is_help_open {
            dialogs.is_help_open = help_dialog_ui(context);
        }
    }

    /// Offers to reopen the active run with another plugin that matches its file.
    fn alternative_plugin_banner_ui(&mut self, ui: &mut Ui) -> Option<Command> {
        if self.page != Page::Run {
            return None;
        }
        let run = self.runs.active()?;
        let engine = self.engine.as_ref()?;
        let alternatives = &mut self.inputs.alternative_plugins;
        let index = alternatives
            .iter()
            .position(|(path, id)| run.spec.paths == [path.clone()] && *id != run.spec.plugin)?;
        let current_name = &engine.get_plugin(&run.spec.plugin).ok()?.manifest.name;
        let alternative_name = &engine.get_plugin(&alternatives[index].1).ok()?.manifest.name;
        let text =
            format!("This is opened with {current_name}. {alternative_name} can read it too.");
        let open_label = format!("Open with {alternative_name}");
        let button_index =
            banner_with_buttons_ui(ui, BannerKind::Info, &text, &["Dismiss", &open_label])?;
        let (_, plugin_id) = alternatives.remove(index);
        (button_index == 1).then_some(Command::OpenWith(run.id, plugin_id))
    }

    /// Offers to reload the runs on screen whose files have changed.
    fn changed_source_banner_ui(&self, ui: &mut Ui) -> Option<Command> {
        let is_shown = |run: &&OpenRun| match self.page {
            Page::Start => false,
            Page::Run => self.runs.active().is_some_and(|active| active.id == run.id),
            Page::Comparison => run.is_compared,
        };
        let loaded_runs = self
            .runs
            .all
            .iter()
            .filter(is_shown)
            .filter(|run| run.progress().is_none() && run.failure.is_none());
        let (ids, paths): (Vec<_>, Vec<_>) = loaded_runs
            .filter_map(|run| {
                Some((run.id, self.watcher.get_changed_source(run.result.as_ref()?)?))
            })
            .unzip();
        let text = format!("{} has changed on disk since it was read", paths.first()?.display());
        banner_ui(ui, BannerKind::Info, &text, "Reload now").then_some(Command::Reload(ids))
    }

    /// Draws the command palette, the top bar and the sidebar.
    fn chrome_ui(&mut self, ui: &mut Ui, commands: &mut Vec<Command>) {
        let frame = |margin| Frame::new().fill(Palette::from_ui(ui).chrome).inner_margin(margin);
        let bar_frame = frame(Margin::symmetric(6, 4));
        let sidebar_frame = frame(Margin::symmetric(10, 6));
        let panels = self.active_dock_mut().map(|dock| dock.list_menu_items()).unwrap_or_default();
        let engine = self.engine.as_deref();
        let menus = Menus {
            engine,
            runs: &self.runs,
            recent: &self.settings.recent,
            panels,
            message_count: self.notifications.count_problems(),
            workspace_path: self.document.path.as_deref(),
            is_modified: self.window.shows_modified_marker,
        };
        commands.extend(CommandPalette::ui(&mut self.dialogs.command_palette, ui.ctx(), &menus));
        Panel::top("top bar").frame(bar_frame).show(ui, |ui| menus.bar_ui(ui, commands));
        if !self.window.is_sidebar_hidden && !self.runs.all.is_empty() {
            let shown_runs = (self.page == Page::Comparison)
                .then(|| self.comparison_page.list_shown_runs(&self.runs));
            Panel::left("sidebar")
                .frame(sidebar_frame)
                .default_size(264.0)
                .size_range(250.0..=480.0)
                .show(ui, |ui| {
                    self.sidebar.ui(ui, &mut self.runs, engine, shown_runs.as_deref(), commands);
                });
        }
    }
}

fn paint_drop_target(ui: &Ui) {
    if ui.input(|input| input.raw.hovered_files.is_empty()) {
        return;
    }
    let (palette, rect) = (Palette::from_ui(ui), ui.ctx().content_rect());
    let painter = ui.ctx().layer_painter(egui::LayerId::new(
        egui::Order::Foreground,
        egui::Id::unique("drop target"),
    ));
    painter.rect_filled(rect, 0.0, palette.panel.gamma_multiply(0.85));
    painter.rect_stroke(rect.shrink(16.0), 8.0, (2.0, palette.accent), egui::StrokeKind::Inside);
    painter.text(
        rect.center(),
        Align2::CENTER_CENTER,
        "Drop to open",
        theme::strong_font(22.0),
        palette.strong_text,
    );
}
