//! Executes commands.

use super::{Page, Workbench};
use crate::commands::{Command, UiCommand};
use crate::dialogs::parameter::ParameterDialog;
use crate::dock::Dock;
use crate::export::ExportTarget;
use crate::requests::{CloseAction, FileDialogRequest, PluginChange, SaveTarget};
use crate::runs::{OpenRun, RunId};
use crate::tab::Tab;
use egui::Context;
use runlens_base::Result;
use runlens_engine::plugins::is_library;
use runlens_engine::{Grouping, desktop};
use runlens_plugin_api::Action;
use runlens_run::workspace::is_workspace;
use runlens_run::{RunSpec, params};
use runlens_views::form::Edit;
use runlens_views::task::Task;
use std::path::PathBuf;

impl Workbench {
    pub(super) fn execute(&mut self, context: &Context, command: Command) {
        match command {
            Command::Ui(command) => self.execute_ui_command(context, command),
            Command::Open(paths) if paths.iter().any(|path| is_workspace(path)) => {
                self.confirm_and_close(context, CloseAction::Open(paths))
            }
            Command::Open(paths) => self.open_paths(context, paths),
            Command::CloseWithoutPrompt(action) => self.close_without_prompt(context, action),
            Command::SaveWorkspace { prompts_for_path, next_action } => {
                self.save(context, prompts_for_path, next_action)
            }
            Command::OverwriteWorkspace(path, next_action) => self
                .write_workspace(context, path, next_action)
                .unwrap_or_else(|error| self.notifications.add_error(context, error)),
            Command::ConfirmInstall(libraries) => {
                self.dialogs.plugin_manager.unconfirmed_changes.extend(
                    libraries
                        .into_iter()
                        .map(|path| PluginChange::Install { library: path, as_link: false }),
                )
            }
            Command::ChangePlugins(change) => {
                self.dialogs.plugin_manager.failure = None;
                self.plugin_discovery.pending_changes.push_back(change);
            }
            Command::OpenWith(id, plugin) => self.reopen_with_plugin(id, &plugin),
            Command::OpenSample { plugin, name } => self.inputs.queue.add_sample(plugin, name),
            Command::CancelDiscovery => self.inputs.queue = Default::default(),
            Command::OpenFileDialog(request) => self.dialogs.file.open(
                context,
                request.clone(),
                self.get_initial_directory(&request),
            ),
            Command::Save(target, path) => self
                .save_to_path(context, target, path)
                .unwrap_or_else(|error| self.notifications.add_error(context, error)),
            Command::ExportTab(tab) => self.update_dock(|dock| dock.export(Some(tab))),
            Command::Locate { missing_path, new_path } => {
                self.runs.locate(&missing_path, &new_path)
            }
            Command::Reload(ids) => {
                for run in self.runs.all.iter_mut().filter(|run| ids.contains(&run.id)) {
                    run.reload();
                }
            }
            Command::GroupAsRepeats(first, second) => {
                self.runs.group_as_repeats(&[first, second]);
                self.leave_empty_page();
            }
            Command::Show(id) => {
                self.runs.activate(id);
                self.page = Page::Run;
            }
            Command::Activate(id) => self.runs.activate(id),
            Command::MakeBaseline(id) => self.runs.make_baseline(id),
            Command::Combine(first, second) => self.combine_runs(context, [first, second]),
            Command::AddAnalysis(name) => self.add_analysis(name),
            Command::Edit(id, edit) => self.apply_edit(id, edit),
            Command::SetParams(id, params) => {
                if let Some(run) = self.runs.get_mut(id) {
                    run.change(|spec| spec.params.0.extend(params.0));
                }
            }
            Command::Revert(id) => {
                if let Some(run) = self.runs.get_mut(id) {
                    run.revert();
                }
            }
            Command::ShowTab(tab) => self.update_dock(|dock| dock.show(&tab)),
            Command::CloseTab(tab) => self.update_dock(|dock| dock.close(&tab)),
            Command::Plugin(action) => self.execute_plugin_action(context, action),
        }
    }

    /// Calls `update` with the dock of the current page, if it has one.
    fn update_dock(&mut self, update: impl FnOnce(&mut Dock)) {
        if let Some(dock) = self.active_dock_mut() {
            update(dock);
        }
    }

    fn reopen_with_plugin(&mut self, id: RunId, plugin_id: &str) {
        let Some(run) = self.runs.get_mut(id) else { return };
        let spec = RunSpec {
            name: run.spec.name.clone(),
            ..RunSpec::new(plugin_id, run.spec.paths.clone())
        };
        self.runs.replace(&[id], vec![spec]);
    }

    /// Adds the analysis `name` to the active run, or to a copy if the analysis creates a run.
    fn add_analysis(&mut self, name: String) {
        if let Some(engine) = &self.engine
            && engine.get_analysis(&name).is_ok_and(|(_, analysis)| analysis.makes_run)
            && let Some(copy) = self.runs.duplicate()
        {
            copy.spec.name += &format!(" ({name})");
        }
        self.update_active_spec(|spec| spec.analyses.push(name));
    }

    /// Opens workspaces, plugin libraries and data. A workspace replaces what is open.
    pub(super) fn open_paths(&mut self, context: &Context, paths: Vec<PathBuf>) {
        let (workspaces, data): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| is_workspace(path));
        for path in workspaces {
            self.open_workspace(context, &path)
                .unwrap_or_else(|error| self.notifications.add_error(context, error));
        }
        let (libraries, data) = data.into_iter().partition(|path: &PathBuf| is_library(path));
        self.execute(context, Command::ConfirmInstall(libraries));
        self.inputs.queue.add_paths(data, Grouping::ByContent);
    }

    fn execute_ui_command(&mut self, context: &Context, command: UiCommand) {
        match command {
            UiCommand::OpenDirectory => {
                self.execute(context, Command::OpenFileDialog(FileDialogRequest::Directories))
            }
            UiCommand::OpenFiles => {
                self.execute(context, Command::OpenFileDialog(FileDialogRequest::Files))
            }
            UiCommand::OpenByPath => self.dialogs.file.browse(
                FileDialogRequest::Files,
                self.get_initial_directory(&FileDialogRequest::Files),
            ),
            UiCommand::ShowStartPage => self.page = Page::Start,
            UiCommand::Quit => context.send_viewport_cmd(egui::ViewportCommand::Close),
            UiCommand::Rename => {
                self.window.is_sidebar_hidden = false;
                if let Some(run) = self.runs.active() {
                    self.sidebar.start_rename(run);
                }
            }
            UiCommand::Duplicate => {
                if self.runs.duplicate().is_some() && self.page == Page::Start {
                    self.page = Page::Run;
                }
            }
            UiCommand::Reload => self.update_active_spec(|_| {}),
            UiCommand::Close => self.close_active_run(context),
            UiCommand::CloseAll => self.confirm_and_close(context, CloseAction::CloseAll),
            UiCommand::Save | UiCommand::SaveAs if self.runs.all.is_empty() => {
                self.notifications.add_info(context, "There is no run to save".into())
            }
            UiCommand::Save | UiCommand::SaveAs => {
                self.save(context, command == UiCommand::SaveAs, None)
            }
            UiCommand::Undo | UiCommand::Redo => self.step_history(command == UiCommand::Redo),
            UiCommand::ExportPanel => self.update_dock(|dock| dock.export(None)),
            UiCommand::ExportReport => self.export_report(context),
            UiCommand::CreateRunFromRange => self.create_runs_from_selection(context),
            UiCommand::GroupRepeats => {
                for ids in self.runs.likely_repeats.clone() {
                    self.runs.group_as_repeats(&ids);
                }
                self.leave_empty_page();
            }
            UiCommand::SplitRun => self.split_active_run(context),
            UiCommand::ShowPalette => self.dialogs.command_palette = Some(Default::default()),
            UiCommand::ToggleDetails => self.update_dock(|dock| dock.toggle(&Tab::Selection)),
            UiCommand::Compare => self.page = Page::Comparison,
            UiCommand::Swap => {
                if let Some(&candidate_id) = self.comparison_page.list_shown_runs(&self.runs).get(1)
                {
                    self.runs.make_baseline(candidate_id);
                }
            }
            UiCommand::ToggleSidebar => self.window.is_sidebar_hidden ^= true,
            UiCommand::ToggleTheme => {
                let dark = Some(context.theme() == egui::Theme::Light);
                self.change_settings(context, |settings| settings.dark = dark);
                context.set_theme(self.settings.theme());
            }
            UiCommand::ResetLayout => self.update_dock(Dock::reset),
            UiCommand::ShowPlugins => {
                self.dialogs.plugin_manager.is_open = true;
                self.dialogs.plugin_manager.failure = None;
            }
            UiCommand::AddMenuEntry => match desktop::set_menu_entry(true) {
                Ok(file) => {
                    self.notifications.add_info(context, format!("Added {}", file.display()))
                }
                Err(error) => self.notifications.add_error(context, error),
            },
            UiCommand::ShowMessages => self.notifications.is_list_open ^= true,
            UiCommand::ShowHelp => self.dialogs.is_help_open = true,
        }
    }

    fn export_report(&mut self, context: &Context) {
        let input = self
            .engine
            .as_ref()
            .and_then(|engine| self.comparison_page.create_input(engine, &self.runs));
        match input {
            Some(input) => self.dialogs.export = Some(ExportTarget::Report(input)),
            None => self.notifications.add_info(context, "A comparison needs two runs".into()),
        }
    }

    /// Executes an action from a button or a finding of the active run's plugin.
    fn execute_plugin_action(&mut self, context: &Context, action: Action) {
        match action {
            Action::SetParams { params } => {
                self.update_active_spec(|spec| spec.params.0.extend(params.0))
            }
            Action::OpenRun { params } => {
                self.runs.duplicate();
                self.execute_plugin_action(context, Action::SetParams { params });
            }
            Action::SelectRange(range) => {
                let Some(run) = self.runs.active_mut() else { return };
                let range = range.shifted(
                    run.create_timeline_source().map_or(0, |source| source.origin).saturating_neg(),
                );
                run.views.focus.select_range(range);
                run.views.focus.reveal(range);
            }
            Action::ShowPanel { id } => self.execute(context, Command::ShowTab(Tab::Panel(id))),
            Action::Edit { param, key, value } => {
                let run = self.runs.active().and_then(|run| Some((run.id, run.result.clone()?)));
                self.dialogs.parameter = run.map(|(id, run)| {
                    ParameterDialog::new(id, run, param, key.into_iter().chain([value]))
                });
            }
            Action::Export { name } => {
                let Some(run) = self.runs.active() else { return };
                let file_name =
                    format!("{}.{name}", run.spec.name.replace(std::path::is_separator, "_"));
                self.execute(
                    context,
                    Command::OpenFileDialog(FileDialogRequest::Save(
                        SaveTarget::PluginExport(run.id, name),
                        file_name,
                    )),
                );
            }
            Action::OpenRow { .. } | Action::Unknown => {}
        }
    }

    /// Switches to a page that has content for the current number of runs.
    pub(super) fn leave_empty_page(&mut self) {
        self.page = match (self.runs.all.len(), self.page) {
            (0, _) => Page::Start,
            (1, _) | (_, Page::Start) => Page::Run,
            (_, page) => page,
        };
    }

    fn save_to_path(&mut self, context: &Context, target: SaveTarget, path: PathBuf) -> Result<()> {
        let is_plugin_export = matches!(target, SaveTarget::PluginExport(..));
        self.runs
            .all
            .iter()
            .flat_map(|run| &run.result)
            .try_for_each(|run| run.ensure_not_input(&path, is_plugin_export))?;
        let task = match target {
            SaveTarget::Workspace(next_action) => return self.save_as(context, path, next_action),
            SaveTarget::Export(target, extension) => {
                Some(Task::spawn(context, move |task_context| {
                    target.write(&path, extension, task_context).map(|()| path)
                }))
            }
            SaveTarget::PluginExport(id, name) => {
                let run = self.runs.get_mut(id).and_then(|run| run.result.clone());
                self.engine.clone().zip(run).map(|(engine, run)| {
                    Task::spawn(context, move |task_context| {
                        engine.export(&name, &run, &path, task_context).map(|()| path)
                    })
                })
            }
        };
        self.export_tasks.extend(task);
        Ok(())
    }

    /// Returns the suggested file name for `target`, without an extension.
    pub(super) fn suggest_file_stem(&mut self, target: &ExportTarget) -> String {
        let title = self
            .active_dock_mut()
            .map(|dock| std::mem::take(&mut dock.exported_title))
            .filter(|title| !title.is_empty());
        let name = match target {
            ExportTarget::Report(_) => "comparison".into(),
            ExportTarget::Table { .. } | ExportTarget::Picture(_) => {
                title.unwrap_or("table".into())
            }
        };
        name.to_lowercase()
            .split(|character: char| !character.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-")
    }

    fn create_runs_from_selection(&mut self, context: &Context) {
        let get_selected_range = |run: &OpenRun| {
            Some((
                run.id,
                run.create_timeline_source()?
                    .slice_within(Some(run.views.focus.get_selected_range()?))
                    .range,
            ))
        };
        let ranges = match self.page {
            Page::Comparison => self.comparison_page.take_selected_ranges(&self.runs),
            _ => Vec::from_iter(self.runs.active().and_then(get_selected_range)),
        };
        let mut created_count = 0;
        for (id, range) in ranges {
            if self.runs.add_range_run(id, range).is_some() {
                created_count += 1;
            }
        }
        match (created_count, self.page) {
            (0, _) => self.notifications.add_info(context, "Drag on the timeline to select a range first".into()),
            (_, Page::Run) => self.notifications.add_info(context, "The range is now in the list of runs. Keep another, of any run, and click Compare.".into()),
            _ => {}
        }
    }

    /// Splits the active run into its repeats, its evidence parts, its paths or its directory
    /// entries.
    fn split_active_run(&mut self, context: &Context) {
        let Some((id, spec)) = self.runs.active().map(|run| (run.id, run.spec.clone())) else {
            return;
        };
        let split_by_path = |part: RunSpec| {
            part.paths.clone().into_iter().map(move |path| RunSpec {
                params: part.params.clone(),
                ..RunSpec::new(&part.plugin, vec![path])
            })
        };
        let split_specs: Vec<_> = if spec.repeats.is_empty() {
            spec.list_parts().flat_map(split_by_path).collect()
        } else {
            spec.list_executions().collect()
        };
        if split_specs.len() > 1 {
            self.runs.replace(&[id], split_specs);
        } else if spec.sample.is_none() && spec.paths.iter().all(|path| path.is_dir()) {
            self.runs.replace(&[id], Vec::new());
            self.inputs.queue.add_paths(spec.paths, Grouping::Each);
            self.leave_empty_page();
        } else {
            self.notifications.add_info(context, format!("{} has no parts", spec.name));
        }
    }

    fn update_active_spec(&mut self, change: impl FnOnce(&mut RunSpec)) {
        if let Some(run) = self.runs.active_mut() {
            run.change(change);
        }
    }

    fn apply_edit(&mut self, id: RunId, edit: Edit) {
        let Some(run) = self.runs.get_mut(id) else { return };
        let (name, value) = match edit {
            Edit::Set(name, value) => (name, Some(value)),
            Edit::Add(name, entries) => {
                return run.change(|spec| params::merge_value(&mut spec.params, &name, entries));
            }
            Edit::Reset(name) => (name, None),
            Edit::PickFile(_) => return,
        };
        let has_shared_param = |run: &OpenRun| {
            let mut declared = run.result.iter().flat_map(|result| &result.declared);
            declared.any(|param| param.name == name && param.is_shared)
        };
        let is_shared = has_shared_param(run);
        for run in self
            .runs
            .all
            .iter_mut()
            .filter(|run| run.id == id || (is_shared && has_shared_param(run)))
        {
            run.change(|spec| match &value {
                Some(value) => drop(spec.params.0.insert(name.clone(), value.clone())),
                None => drop(spec.params.0.remove(&name)),
            });
        }
    }

    fn combine_runs(&mut self, context: &Context, ids: [RunId; 2]) {
        let specs: Vec<_> =
            ids.into_iter().filter_map(|id| Some(self.runs.get_mut(id)?.spec.clone())).collect();
        match RunSpec::combine(&specs) {
            Ok(spec) => self.open_run(spec),
            Err(error) => self.notifications.add_error(context, error),
        }
    }

    /// Returns the initial directory of a file dialog: that of the run, missing path or workspace,
    /// or else that of the most recent path.
    fn get_initial_directory(&self, request: &FileDialogRequest) -> PathBuf {
        let related_path = match request {
            FileDialogRequest::Param(id, _) => self
                .runs
                .all
                .iter()
                .find(|run| run.id == *id)
                .and_then(|run| run.spec.paths.first()),
            FileDialogRequest::Relocate(missing) => Some(missing),
            FileDialogRequest::Directories
            | FileDialogRequest::Files
            | FileDialogRequest::Library
            | FileDialogRequest::Save(..) => self.document.path.as_ref(),
        };
        let get_recent_directory = || self.settings.recent.first()?.parent();
        let directory = related_path
            .and_then(|path| path.ancestors().find(|path| path.is_dir()))
            .or_else(get_recent_directory);
        directory.map(Into::into).or(std::env::current_dir().ok()).unwrap_or_default()
    }
}
