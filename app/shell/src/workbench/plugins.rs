//! Keeps the engine synchronized with the plugin directories.

use super::Workbench;
use crate::requests::PluginChange;
use egui::Context;
use runlens_base::{Result, TaskContext};
use runlens_engine::Engine;
use runlens_engine::plugins::PluginStatus;
use runlens_plugin_api::Manifest;
use runlens_run::RunSpec;
use runlens_views::task::Task;
use std::sync::Arc;

impl Workbench {
    pub(super) fn update_plugins(&mut self, context: &Context) {
        match Task::take_if_finished(&mut self.plugin_discovery.task) {
            Some(Ok(engine)) => self.replace_engine(context, engine),
            Some(Err(error)) if self.dialogs.plugin_manager.is_open => {
                self.dialogs.plugin_manager.failure = Some(error.to_string())
            }
            Some(Err(error)) => self.notifications.add_error(context, error),
            None => {}
        }
        if self.watcher.take_plugins_changed() {
            self.plugin_discovery.pending_changes.push_back(PluginChange::Rescan);
        }
        if self.plugin_discovery.task.is_none()
            && let Some(engine) = self.engine.clone()
            && let Some(change) = self.plugin_discovery.pending_changes.pop_front()
        {
            self.plugin_discovery.task = Some(Task::spawn(context, move |task_context| {
                apply_plugin_change(&change, &engine, task_context)
            }));
        }
    }

    /// Switches to `engine`, and reloads the runs that use a plugin that has changed.
    fn replace_engine(&mut self, context: &Context, engine: Engine) {
        let old_engine = self.engine.as_deref();
        if old_engine.is_some_and(|old| old.discovered_plugins() == engine.discovered_plugins()) {
            return;
        }
        if engine.has_timed_out_plugins() {
            self.plugin_discovery.pending_changes.push_back(PluginChange::Rescan);
        } else if !self.dialogs.plugin_manager.is_open {
            // The problems of an engine with timed-out plugins were never reported.
            let reported_problems = match old_engine {
                Some(old) if !old.has_timed_out_plugins() => old.list_startup_problems(),
                _ => Vec::new(),
            };
            for problem in engine.list_startup_problems() {
                if !reported_problems.contains(&problem) {
                    self.notifications.add_warning(context, problem);
                }
            }
        }
        let changed_manifests: Vec<_> = engine
            .discovered_plugins()
            .iter()
            .filter(|plugin| plugin.status == PluginStatus::Ready)
            .filter(|plugin| {
                old_engine.is_some_and(|old| !old.discovered_plugins().contains(plugin))
            })
            .filter_map(|plugin| plugin.manifest.as_ref())
            .collect();
        for run in &mut self.runs.all {
            if changed_manifests.iter().any(|manifest| uses_plugin(&run.spec, manifest)) {
                run.reload();
            }
        }
        self.engine = Some(Arc::new(engine));
    }
}

fn uses_plugin(spec: &RunSpec, manifest: &Manifest) -> bool {
    spec.list_parts().any(|part| part.plugin == manifest.id)
        || manifest.analyses.iter().any(|analysis| spec.analyses.contains(&analysis.name))
}

/// Applies `change`, and returns a new engine with the resulting set of plugins.
fn apply_plugin_change(
    change: &PluginChange,
    engine: &Engine,
    task_context: &TaskContext,
) -> Result<Engine> {
    match change {
        PluginChange::Install { library, as_link } => {
            engine.install_plugin(library, *as_link, task_context)?;
        }
        PluginChange::Remove(origin) => engine.remove_plugin(origin)?,
        PluginChange::SetEnabled { origin, is_enabled } => {
            engine.set_plugin_enabled(origin, *is_enabled)?
        }
        PluginChange::Rescan => {}
    }
    engine.rediscover_plugins(task_context)
}
