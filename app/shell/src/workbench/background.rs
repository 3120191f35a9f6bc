//! Applies the results of finished background tasks, and starts the tasks that waited for them.

use super::Workbench;
use super::open_queue::OpenResult;
use crate::pages::Page;
use egui::Context;
use runlens_engine::Engine;
use runlens_run::params;
use runlens_table::format;
use std::collections::BTreeSet;
use std::sync::Arc;

impl Workbench {
    pub(super) fn poll_background_tasks(&mut self, context: &Context) {
        self.update_plugins(context);
        if self.runs.reload_modified_caches() || self.comparison_page.is_cache_modified() {
            self.comparison_page.clear_results();
            self.notifications.add_warning(
                context,
                "Files in the cache were changed, so their results are being recomputed.",
            );
        }
        self.poll_exports(context);
        let Some(engine) = self.engine.clone() else { return };
        if let Some(warning) = engine.take_cache_warning() {
            self.notifications.add_warning(context, warning);
        }
        match self.inputs.queue.update(context, &engine) {
            Some(Ok(result)) => self.add_runs(context, result),
            Some(Err(error)) => self.notifications.add_error(context, error),
            None => {}
        }
        if !self.inputs.queue.is_busy() {
            self.apply_pending_file_params(context, &engine);
        }
        self.update_runs(context, &engine);
        self.join_loaded_batch(context);
    }

    fn poll_exports(&mut self, context: &Context) {
        self.export_tasks.retain(|task| {
            let Some(result) = task.poll() else { return true };
            match result {
                Ok(path) => {
                    self.notifications.add_info(context, format!("Saved {}", path.display()))
                }
                Err(error) => self.notifications.add_error(context, error),
            }
            false
        });
    }

    fn apply_pending_file_params(&mut self, context: &Context, engine: &Engine) {
        for (name, value) in std::mem::take(&mut self.inputs.pending_file_params) {
            if !self.runs.set_file_param(engine, &name, &value) {
                let path = params::format_value(&value);
                let message = format!(
                    "{path} is not a run, but a value for the parameter `{name}`. Open the run first."
                );
                self.notifications.add_warning(context, message);
            }
        }
    }

    fn update_runs(&mut self, context: &Context, engine: &Arc<Engine>) {
        self.runs.reload_on_modified_params(engine, &self.watcher);
        // Loading completes a run's spec, which is not an edit by the user.
        let stays_saved = self.document.path.is_some()
            && self.runs.all.iter().any(|run| run.progress().is_some())
            && !self.is_modified();
        let failures = self.runs.update(context, engine);
        if stays_saved {
            self.document.saved_snapshot = Some(self.take_snapshot());
        }
        for (id, message) in failures {
            if self.page == Page::Run && self.runs.active().is_some_and(|run| run.id == id) {
                self.notifications.add_error_without_toast(message);
            } else {
                self.notifications.add_error(context, message);
            }
        }
    }

    /// Once the pending batch is loaded, joins those of its runs that are parts of one recording.
    fn join_loaded_batch(&mut self, context: &Context) {
        let batch = &mut self.inputs.pending_batch;
        let is_loading =
            self.runs.all.iter().any(|run| batch.contains(&run.id) && run.progress().is_some());
        if !batch.is_empty() && !self.inputs.queue.is_busy() && !is_loading {
            self.runs.join_parts(&std::mem::take(batch));
            context.request_repaint();
        }
    }

    fn add_runs(&mut self, context: &Context, result: OpenResult) {
        let OpenResult { discovery, path, is_first_of_batch, may_join } = result;
        for warning in &discovery.warnings {
            self.notifications.add_warning(context, warning);
        }
        if let Some(file_param) = discovery.setting {
            self.inputs.pending_file_params.push(file_param);
            return;
        }
        for failed_run in &discovery.failed_runs {
            self.notifications
                .add_error(context, format::capitalised(&failed_run.to_diagnostic().to_string()));
        }
        if let Some(suite) = discovery.runs.first().and_then(|spec| spec.suite.as_ref()) {
            self.runs.set_failed_runs(&suite.root, &discovery.failed_runs);
        }
        let alternatives = &mut self.inputs.alternative_plugins;
        alternatives.retain(|entry| !discovery.alternative_plugins.contains(entry));
        alternatives.extend(BTreeSet::from_iter(discovery.alternative_plugins));

        let ids: Vec<_> = discovery.runs.into_iter().map(|spec| self.runs.add(spec).id).collect();
        if is_first_of_batch {
            self.inputs.pending_batch.clear();
            if self.page != Page::Comparison
                && let Some(&first_id) = ids.first()
            {
                self.runs.activate(first_id);
            }
        }
        if may_join {
            self.inputs.pending_batch.extend(ids);
        }
        if self.page == Page::Start {
            self.page = Page::Run;
        }
        if let Some(path) = path {
            self.change_settings(context, |settings| settings.add_recent_path(&path));
        }
    }
}
