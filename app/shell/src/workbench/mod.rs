//! The state of the window, and its update in each frame.

mod background;
mod closing;
mod execute;
mod frame;
mod open_queue;
mod plugins;
mod saving;

use crate::commands::Command;
use crate::dialogs::Dialogs;
use crate::dialogs::parameter::ParameterDialog;
use crate::dock::Dock;
use crate::document::{Document, Snapshot};
use crate::history::History;
use crate::notifications::Notifications;
use crate::pages::Page;
use crate::pages::comparison::ComparisonPage;
use crate::requests::PluginChange;
use crate::runs::{RunId, Runs};
use crate::sessions::Sessions;
use crate::settings::Settings;
use crate::sidebar::Sidebar;
use crate::watcher::Watcher;
use egui::{Context, Ui};
use open_queue::OpenQueue;
use runlens_engine::{Config, Engine};
use runlens_run::RunSpec;
use runlens_run::workspace::TrackSettings;
use runlens_views::task::Task;
use runlens_views::theme;
use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

pub struct Workbench {
    /// `None` until the plugins have been discovered.
    engine: Option<Arc<Engine>>,
    plugin_discovery: PluginDiscovery,
    inputs: InputState,
    runs: Runs,
    page: Page,
    /// Map from `OpenRun::layout_key` to the dock that those runs share.
    docks: HashMap<String, Dock>,
    comparison_page: ComparisonPage,
    sidebar: Sidebar,
    dialogs: Dialogs,
    notifications: Notifications,
    /// Each task returns the path that it has written.
    export_tasks: Vec<Task<PathBuf>>,
    settings: Settings,
    tracks: TrackSettings,
    document: Document,
    sessions: Sessions,
    history: History<Snapshot>,
    watcher: Watcher,
    window: WindowState,
}

struct PluginDiscovery {
    /// Creates the engine, at startup or after a plugin change.
    task: Option<Task<Engine>>,
    pending_changes: VecDeque<PluginChange>,
}

/// The paths that are being opened, and the results of input discovery that are still needed.
#[derive(Default)]
struct InputState {
    queue: OpenQueue,
    /// The runs of the last batch of opened paths, until all of them are loaded.
    pending_batch: Vec<RunId>,
    /// File parameters from opened paths, as name and value. They are set once `queue` is idle.
    pending_file_params: Vec<(String, serde_json::Value)>,
    /// Paths, each with the id of a plugin that matches it and was not selected.
    alternative_plugins: Vec<(PathBuf, String)>,
}

#[derive(Default)]
struct WindowState {
    title: String,
    is_sidebar_hidden: bool,
    shows_modified_marker: bool,
    /// Set once the user has saved or declined to, so that the window closes without asking again.
    is_quit_confirmed: bool,
}

impl Workbench {
    /// Call it before the first frame. If `settings_path` is `None`, no state is persisted. If
    /// `paths` is empty, the latest session is restored.
    pub fn new(
        context: &Context,
        config: Config,
        settings_path: Option<PathBuf>,
        paths: Vec<PathBuf>,
    ) -> Self {
        let session_directory = settings_path.as_ref().map(|path| path.with_file_name("sessions"));
        let sessions = Sessions::new(context, session_directory);
        let settings = Settings::load(settings_path);
        theme::install(context);
        context.set_theme(settings.theme());
        let paths = if paths.is_empty() { Vec::from_iter(sessions.find_latest()) } else { paths };
        let mut workbench = Self {
            engine: None,
            watcher: Watcher::start(context, config.clone()),
            plugin_discovery: PluginDiscovery {
                task: Some(Task::spawn(context, move |task_context| {
                    Engine::start(config, task_context)
                })),
                pending_changes: VecDeque::new(),
            },
            inputs: InputState::default(),
            runs: Runs::default(),
            page: Page::Start,
            docks: HashMap::new(),
            comparison_page: ComparisonPage::default(),
            sidebar: Sidebar::default(),
            dialogs: Dialogs::default(),
            notifications: Notifications::default(),
            export_tasks: Vec::new(),
            settings,
            tracks: TrackSettings::default(),
            document: Document::default(),
            sessions,
            history: History::new(Snapshot::default()),
            window: WindowState::default(),
        };
        workbench.execute(context, Command::Open(paths));
        workbench
    }

    /// Adds a run with its parameters, and shows it.
    pub fn open_run(&mut self, spec: RunSpec) {
        let id = self.runs.add(spec).id;
        self.runs.activate(id);
        self.page = Page::Run;
    }

    /// Returns `true` while plugins are being discovered or any run is being opened or computed.
    pub fn is_busy(&self) -> bool {
        self.plugin_discovery.task.is_some()
            || !self.plugin_discovery.pending_changes.is_empty()
            || self.inputs.queue.is_busy()
            || !self.export_tasks.is_empty()
            || self.sessions.is_scanning()
            || self.dialogs.parameter.as_ref().is_some_and(ParameterDialog::is_resolved)
            || (self.page == Page::Comparison && self.comparison_page.is_busy())
            || self.runs.all.iter().any(|run| run.progress().is_some())
    }

    /// Runs one frame: polls the background tasks, draws, and executes the resulting commands.
    pub fn ui(&mut self, ui: &mut Ui) {
        let context = ui.ctx().clone();
        self.poll_background_tasks(&context);
        for command in self.frame_ui(ui) {
            self.execute(&context, command);
            context.request_repaint();
        }
        self.record_changes(&context);
    }

    /// Returns the dock of the current page.
    fn active_dock_mut(&mut self) -> Option<&mut Dock> {
        match self.page {
            Page::Start => None,
            Page::Run => self.docks.get_mut(&self.runs.active()?.layout_key),
            Page::Comparison => Some(&mut self.comparison_page.dock),
        }
    }

    fn change_settings(&mut self, context: &Context, change: impl FnOnce(&mut Settings)) {
        if let Err(error) = self.settings.change(change) {
            self.notifications.add_warning(
                context,
                format!("The theme and the recent files could not be saved: {error}"),
            );
        }
    }
}
