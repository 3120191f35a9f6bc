//! One open run: its requested spec, its loaded result, and the job that loads it.

use crate::run_views::RunViews;
use egui::Context;
use runlens_base::{Error, Progress};
use runlens_engine::Engine;
use runlens_plugin_api::Place;
use runlens_run::workspace::{RunViewState, SavedRun};
use runlens_run::{Run, RunSpec, params, virtual_paths};
use runlens_table::format;
use runlens_views::focus::Source;
use runlens_views::form::FormView;
use runlens_views::task::Task;
use std::path::PathBuf;
use std::sync::Arc;

/// Maximum number of user-set parameters in a run's automatic name.
const MAX_PARAMS_IN_NAME: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RunId(pub(super) u64);

pub struct OpenRun {
    pub id: RunId,
    /// The requested spec. `result` may still be that of an older one.
    pub spec: RunSpec,
    /// The name that the user gave it.
    pub given_name: Option<String>,
    /// Unique among the open runs.
    pub name: String,
    /// An index into the series colours.
    pub colour: usize,
    pub is_compared: bool,
    pub result: Option<Arc<Run>>,
    pub failure: Option<Error>,
    /// After a failure, a path of `spec` that does not exist.
    pub missing_path: Option<PathBuf>,
    pub views: RunViews,
    /// The key of the run's dock. Runs of one plugin that have the same panels share a dock.
    pub layout_key: String,
    /// The `layout_key` with which the run was last drawn. Cleared when it is drawn again.
    pub previous_layout_key: Option<String>,
    pub form: FormView,
    pub(super) is_stale: bool,
    pub(super) job: Option<Task<LoadResult>>,
}

pub(super) struct LoadResult {
    pub(super) run: Run,
    /// The other runs that the same files contain.
    pub(super) siblings: Vec<RunSpec>,
}

impl OpenRun {
    /// Updates `spec` and schedules a reload. The old result stays until the new one is ready.
    pub fn change(&mut self, change: impl FnOnce(&mut RunSpec)) {
        change(&mut self.spec);
        self.reload();
    }

    /// Cancels the current job and schedules a new one.
    pub fn reload(&mut self) {
        self.is_stale = true;
        self.job = None;
        self.failure = None;
    }

    /// Cancels the job, and restores the spec of the displayed result.
    pub fn revert(&mut self) {
        self.is_stale = false;
        self.job = None;
        self.failure = self.result.is_none().then_some(Error::Cancelled);
        if let Some(result) = &self.result {
            self.spec = result.spec.clone();
        }
    }

    pub fn create_timeline_source(&self) -> Option<Source> {
        Source::from_run(self.result.as_ref()?, "", "", egui::Color32::TRANSPARENT)
    }

    pub fn to_saved_run(&self) -> SavedRun {
        let given_name = self.given_name.clone();
        let marks = self.views.focus.bookmarks.clone();
        SavedRun {
            source: self.spec.clone(),
            look: RunViewState {
                given_name,
                colour: self.colour,
                compared: self.is_compared,
                marks,
            },
        }
    }

    /// Returns `true` while the first result is being loaded.
    pub fn is_awaiting_first_result(&self) -> bool {
        self.result.is_none() && (self.is_stale || self.job.is_some())
    }

    /// Returns `Some` while a job is running or queued.
    pub fn progress(&self) -> Option<Progress> {
        let waiting = || self.is_stale.then(|| Progress { work: "Waiting".into(), fraction: None });
        self.job.as_ref().map(Task::get_progress).or_else(waiting)
    }

    /// Returns the spec of the displayed result, which a failed reload does not change.
    pub(super) fn get_shown_spec(&self) -> &RunSpec {
        self.result.as_ref().map_or(&self.spec, |result| &result.spec)
    }

    /// Returns `name` with the range and the parameters that the user has set.
    pub(super) fn format_automatic_name(&self, name: String) -> String {
        let spec = self.get_shown_spec();
        let format_param = |(name, value): (&String, &serde_json::Value)| {
            let value = params::format_value(value);
            format!("{name}={}", value.rsplit(std::path::is_separator).next().unwrap_or_default())
        };
        let is_excluded = |name: &String| {
            let mut declared = self.result.iter().flat_map(|result| &result.declared);
            declared.any(|param| param.name == *name && (param.is_shared || param.is_cosmetic))
        };
        let mut name_params = spec.params.0.iter().filter(|(name, _)| !is_excluded(name));
        let range = spec.range.zip(self.result.as_ref()).map(|(range, run)| {
            [range.start, range.end]
                .map(|time| format::round(time as f64, run.get_axis_unit()))
                .join(" to ")
        });
        let details: Vec<_> = range
            .into_iter()
            .chain(name_params.by_ref().take(MAX_PARAMS_IN_NAME).map(format_param))
            .collect();
        let ellipsis = if name_params.next().is_some() { " …" } else { "" };
        if details.is_empty() { name } else { format!("{name} · {}{ellipsis}", details.join(" ")) }
    }

    pub(super) fn is_cache_modified(&self) -> bool {
        self.result.as_ref().is_some_and(|result| result.is_cache_modified())
    }

    pub(super) fn set_result(&mut self, result: Run) {
        self.spec = result.spec.clone();
        let docked_panels = result.panels.iter().filter(|panel| panel.place != Place::Menu);
        let layout_key =
            docked_panels.fold(self.spec.plugin.clone(), |key, panel| key + " " + &panel.id);
        let previous_key = std::mem::replace(&mut self.layout_key, layout_key);
        self.previous_layout_key.get_or_insert(previous_key);
        self.result = Some(Arc::new(result));
    }

    pub(super) fn set_failure(&mut self, error: Error) {
        let mut paths = self.spec.list_paths_mut().into_iter();
        self.missing_path = paths.find(|path| !virtual_paths::is_reachable(path)).cloned();
        self.failure = Some(error);
    }

    pub(super) fn start_job(&mut self, context: &Context, engine: &Arc<Engine>) {
        let engine = engine.clone();
        let spec = self.spec.clone();
        self.is_stale = false;
        self.job = Some(Task::spawn(context, move |task_context| {
            let mut siblings = engine.split_spec(&spec, task_context)?;
            let run = engine
                .load_run(&RunSpec { is_picked: true, ..siblings.remove(0) }, task_context)?;
            Ok(LoadResult { run, siblings })
        }));
    }
}
