//! Parameter updates from outside the form: a dropped or modified file, or a timeline thread.

use super::{OpenRun, Runs};
use crate::watcher::Watcher;
use runlens_engine::Engine;
use runlens_plugin_api::ParamKind;
use runlens_timeline::Timeline;
use serde_json::Value;
use std::path::PathBuf;

impl Runs {
    /// Sets the parameter `name` to `file` in each run that declares it. Returns `true` if any
    /// does.
    pub fn set_file_param(&mut self, engine: &Engine, name: &str, file: &Value) -> bool {
        let mut is_declared = false;
        for run in &mut self.all {
            let params = engine.list_run_params(&run.spec).unwrap_or_default();
            if params.iter().any(|param| param.name == name) {
                run.change(|spec| drop(spec.params.0.insert(name.into(), file.clone())));
                is_declared = true;
            }
        }
        is_declared
    }

    /// Sets the parameter `name` to the thread of `track` in the run that owns `timeline`. A
    /// cosmetic parameter is also set in each compared run that has a matching track.
    pub fn set_thread_param(&mut self, name: &str, timeline: &Timeline, track: usize) {
        for run in &mut self.all {
            let thread = run.result.as_ref().and_then(|result| {
                let is_cosmetic =
                    result.declared.iter().find(|param| param.name == name)?.is_cosmetic;
                let run_timeline = result.timeline.as_deref()?;
                let track_index = if std::ptr::eq(run_timeline, timeline) {
                    track
                } else if run.is_compared && is_cosmetic {
                    timeline.match_tracks(run_timeline)[track]?
                } else {
                    return None;
                };
                Some(run_timeline.tracks[track_index].name.clone())
            });
            if let Some(thread) = thread {
                run.change(|spec| drop(spec.params.0.insert(name.into(), thread.into())));
            }
        }
    }

    /// Reloads each run for which a file parameter of an analysis was modified. The import stays
    /// cached.
    pub fn reload_on_modified_params(&mut self, engine: &Engine, watcher: &Watcher) {
        let analysis_params = || engine.list_analyses().flat_map(|(_, analysis)| &analysis.params);
        let list_param_files = |run: &OpenRun| {
            let file_params = analysis_params().filter(|param| param.kind == ParamKind::File);
            Vec::from_iter(file_params.filter_map(|param| {
                run.spec.params.0.get(&param.name)?.as_str().map(PathBuf::from)
            }))
        };
        let modified_paths =
            watcher.take_modified_files(self.all.iter().flat_map(list_param_files).collect());
        for run in &mut self.all {
            if modified_paths.iter().any(|path| list_param_files(run).contains(path)) {
                run.reload();
            }
        }
    }
}
