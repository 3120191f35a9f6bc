//! The list of open runs, and the jobs that reload them when their specs change.

mod open_run;
mod param_updates;
mod regroup;

pub use open_run::{OpenRun, RunId};

use crate::run_views::RunViews;
use egui::Context;
use runlens_engine::{Engine, FailedRun};
use runlens_plugin_api::Diagnostic;
use runlens_run::workspace::SavedRun;
use runlens_run::{Run, RunSpec};
use runlens_views::form::FormView;
use runlens_views::task::{ArcByAddress, Task};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Additional jobs would only compete for the same cores.
const MAX_CONCURRENT_JOBS: usize = 3;
/// Time per frame for checking whether cache files were modified.
const CACHE_CHECK_BUDGET: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Runs {
    /// In the order of the list. The first compared one is the baseline.
    pub all: Vec<OpenRun>,
    active: Option<RunId>,
    last_id: u64,
    /// The index of the run whose cache files were checked last.
    last_checked_index: usize,
    /// The unreadable entries of the opened directories, each with the root of its suite.
    failed_runs: Vec<(PathBuf, FailedRun)>,
    /// The loaded runs that `likely_repeats` was computed from.
    repeat_candidates: Vec<(RunId, ArcByAddress<Run>)>,
    /// The sets of runs that look like repeats of each other.
    pub likely_repeats: Vec<Vec<RunId>>,
}

impl Runs {
    pub fn new_id(&mut self) -> RunId {
        self.last_id += 1;
        RunId(self.last_id)
    }

    /// Replaces the open runs with `saved_runs`. Runs that are already open keep their results and
    /// views.
    pub fn restore(&mut self, saved_runs: Vec<(RunId, SavedRun)>) {
        let mut old_runs = std::mem::take(&mut self.all);
        let active = self.active;
        for (id, SavedRun { source, look }) in saved_runs {
            let run = match old_runs.iter().position(|run| run.id == id) {
                Some(index) => self.all.push_mut(old_runs.swap_remove(index)),
                None => self.add(source.clone()),
            };
            if run.spec != source {
                run.change(|spec| *spec = source);
            }
            run.id = id;
            run.given_name = look.given_name;
            run.colour = look.colour;
            run.is_compared = look.compared;
            run.views.focus.bookmarks = look.marks;
        }
        self.active = active
            .filter(|id| self.all.iter().any(|run| run.id == *id))
            .or(self.all.first().map(|run| run.id));
    }

    /// Adds a run, which becomes the active one if there is none.
    pub fn add(&mut self, spec: RunSpec) -> &mut OpenRun {
        let id = self.new_id();
        let colour =
            (0..).find(|&colour| self.all.iter().all(|run| run.colour != colour)).unwrap_or(0);
        self.active.get_or_insert(id);
        self.all.push_mut(OpenRun {
            id,
            name: spec.name.clone(),
            spec,
            given_name: None,
            colour,
            is_compared: true,
            result: None,
            failure: None,
            views: RunViews::default(),
            layout_key: String::new(),
            previous_layout_key: None,
            form: FormView::default(),
            is_stale: true,
            missing_path: None,
            job: None,
        })
    }

    /// Adds and activates a copy of the active run, which shares its result until it is reloaded.
    pub fn duplicate(&mut self) -> Option<&mut OpenRun> {
        let original = self.active()?;
        let result = original.result.clone();
        let layout_key = original.layout_key.clone();
        let spec = RunSpec {
            name: original.given_name.clone().unwrap_or(original.spec.name.clone()),
            ..original.spec.clone()
        };
        self.active = None;
        let copy = self.add(spec);
        copy.result = result;
        copy.layout_key = layout_key;
        Some(copy)
    }

    pub fn close_active(&mut self) {
        let Some(position) = self.all.iter().position(|run| Some(run.id) == self.active) else {
            return;
        };
        self.all.remove(position);
        self.active = self.all.get(position).or(self.all.last()).map(|run| run.id);
    }

    pub fn activate(&mut self, id: RunId) {
        self.active = self.get_mut(id).map(|run| run.id).or(self.active);
    }

    pub fn active(&self) -> Option<&OpenRun> {
        self.all.iter().find(|run| Some(run.id) == self.active)
    }

    pub fn active_mut(&mut self) -> Option<&mut OpenRun> {
        self.get_mut(self.active?)
    }

    pub fn get_mut(&mut self, id: RunId) -> Option<&mut OpenRun> {
        self.all.iter_mut().find(|run| run.id == id)
    }

    /// Returns the loaded runs of the comparison, the baseline first.
    pub fn compared(&self) -> impl Iterator<Item = (&OpenRun, &Arc<Run>)> {
        self.all
            .iter()
            .filter(|run| run.is_compared)
            .filter_map(|run| Some((run, run.result.as_ref()?)))
    }

    /// Replaces the unreadable entries of the suite `root`.
    pub fn set_failed_runs(&mut self, root: &std::path::Path, failed_runs: &[FailedRun]) {
        self.failed_runs.retain(|(other_root, _)| other_root != root);
        self.failed_runs
            .extend(failed_runs.iter().map(|failed_run| (root.into(), failed_run.clone())));
    }

    /// Returns a diagnostic for each run that the comparison lacks because it cannot be read.
    pub fn list_failures(&self) -> Vec<Diagnostic> {
        let compared_runs = || self.all.iter().filter(|run| run.is_compared);
        let mut diagnostics = Vec::new();
        for (root, failed_run) in &self.failed_runs {
            if compared_runs()
                .any(|run| run.spec.suite.as_ref().is_some_and(|suite| suite.root == *root))
            {
                diagnostics.push(failed_run.to_diagnostic());
            }
        }
        for run in compared_runs().filter(|run| run.result.is_none()) {
            if let Some(error) = &run.failure {
                let failed_run = FailedRun {
                    path: run.name.clone().into(),
                    reason: error.to_string(),
                    is_first: false,
                };
                diagnostics.push(failed_run.to_diagnostic());
            }
        }
        diagnostics
    }

    pub fn make_baseline(&mut self, id: RunId) {
        if let Some(position) = self.all.iter().position(|run| run.id == id) {
            self.all[position].is_compared = true;
            self.all[..=position].rotate_right(1);
        }
    }

    /// Discards and reloads each result whose cache files were modified. Returns `true` if there
    /// was one.
    pub fn reload_modified_caches(&mut self) -> bool {
        if !self.detect_modified_cache() {
            return false;
        }
        for run in self.all.iter_mut().filter(|run| run.is_cache_modified()) {
            let marks = std::mem::take(&mut run.views).focus.bookmarks;
            run.views.focus.bookmarks = marks;
            run.result = None;
            run.reload();
        }
        true
    }

    /// Checks the active run, and the others round-robin within `CACHE_CHECK_BUDGET`.
    fn detect_modified_cache(&mut self) -> bool {
        let start_time = Instant::now();
        for _ in 0..self.all.len() {
            if start_time.elapsed() >= CACHE_CHECK_BUDGET {
                break;
            }
            self.last_checked_index = (self.last_checked_index + 1) % self.all.len();
            let run = &self.all[self.last_checked_index];
            if Some(run.id) != self.active && run.is_cache_modified() {
                return true;
            }
        }
        self.active().is_some_and(OpenRun::is_cache_modified)
    }

    /// Collects finished jobs and starts queued ones. Returns the error message of each failed job.
    pub fn update(&mut self, context: &Context, engine: &Arc<Engine>) -> Vec<(RunId, String)> {
        let mut failures = Vec::new();
        let mut siblings = Vec::new();
        for run in &mut self.all {
            match Task::take_if_finished(&mut run.job) {
                Some(Ok(loaded)) => {
                    run.set_result(loaded.run);
                    siblings.push((run.id, loaded.siblings));
                }
                Some(Err(error)) => {
                    failures.push((run.id, format!("{}: {error}", run.name)));
                    run.set_failure(error);
                }
                None => {}
            }
        }
        // The runs of one file stay adjacent, so that the first file remains the baseline's.
        for (id, specs) in siblings {
            let index = self.all.iter().position(|run| run.id == id).map_or(0, |index| index + 1);
            self.insert_runs(index, specs);
        }
        self.start_queued_jobs(context, engine);
        self.assign_names();
        self.update_likely_repeats();
        failures
    }

    fn insert_runs(&mut self, index: usize, specs: Vec<RunSpec>) {
        let run_count = specs.len();
        for spec in specs {
            self.add(spec);
        }
        self.all[index..].rotate_right(run_count);
    }

    /// Starts jobs up to `MAX_CONCURRENT_JOBS`. The active run is exempt from that limit.
    fn start_queued_jobs(&mut self, context: &Context, engine: &Arc<Engine>) {
        let mut job_count = self.all.iter().filter(|run| run.job.is_some()).count();
        for run in self.all.iter_mut().filter(|run| run.is_stale) {
            if job_count < MAX_CONCURRENT_JOBS || Some(run.id) == self.active {
                run.start_job(context, engine);
                job_count += 1;
            }
        }
    }

    /// Assigns unique names. Duplicates are numbered in the order in which their runs were opened.
    fn assign_names(&mut self) {
        let qualified_names =
            RunSpec::qualify_names(&Vec::from_iter(self.all.iter().map(OpenRun::get_shown_spec)));
        let get_name = |(run, name): (&OpenRun, String)| {
            run.given_name.clone().unwrap_or_else(|| run.format_automatic_name(name))
        };
        let names: Vec<_> = self.all.iter().zip(qualified_names).map(get_name).collect();
        let mut runs: Vec<_> = self.all.iter_mut().zip(names).collect();
        runs.sort_by_key(|(run, _)| run.id.0);
        let mut count_by_name = std::collections::HashMap::new();
        for (run, name) in runs {
            let count =
                *count_by_name.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            run.name = if count > 1 { format!("{name} ({count})") } else { name };
        }
    }
}
