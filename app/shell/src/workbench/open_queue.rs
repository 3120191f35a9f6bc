//! Runs input discovery on the opened paths, one at a time.

use crate::banner::{BannerKind, banner_ui};
use crate::commands::Command;
use egui::{Context, Ui};
use runlens_base::{Result, TaskContext};
use runlens_engine::{DiscoveryResult, Engine, Grouping};
use runlens_views::task::Task;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

/// Delay before the progress banner appears, so that a fast discovery does not make it flicker.
const BANNER_DELAY_SECONDS: f64 = 0.3;

enum OpenRequest {
    Path { path: PathBuf, is_first_of_batch: bool, grouping: Grouping },
    Sample { plugin: String, name: String },
}

pub struct OpenResult {
    pub discovery: DiscoveryResult,
    /// The path to add to the recent files.
    pub path: Option<PathBuf>,
    pub is_first_of_batch: bool,
    /// `true` if the runs may be parts of one recording.
    pub may_join: bool,
}

#[derive(Default)]
pub struct OpenQueue {
    pending_requests: VecDeque<OpenRequest>,
    task: Option<Task<OpenResult>>,
    /// The path or sample name of `task`.
    task_subject: String,
    /// The frame time at which `task` started, in seconds.
    task_start_time: f64,
}

impl OpenQueue {
    pub fn add_paths(&mut self, paths: Vec<PathBuf>, grouping: Grouping) {
        self.pending_requests.extend(paths.into_iter().enumerate().map(|(index, path)| {
            OpenRequest::Path { path, is_first_of_batch: index == 0, grouping }
        }));
    }

    pub fn add_sample(&mut self, plugin: String, name: String) {
        self.pending_requests.push_back(OpenRequest::Sample { plugin, name });
    }

    pub fn is_busy(&self) -> bool {
        self.task.is_some() || !self.pending_requests.is_empty()
    }

    pub fn update(
        &mut self,
        context: &Context,
        engine: &Arc<Engine>,
    ) -> Option<Result<OpenResult>> {
        let result = Task::take_if_finished(&mut self.task);
        if self.task.is_none()
            && let Some(request) = self.pending_requests.pop_front()
        {
            self.task_subject = match &request {
                OpenRequest::Path { path, .. } => path.display().to_string(),
                OpenRequest::Sample { name, .. } => name.clone(),
            };
            self.task_start_time = context.input(|input| input.time);
            let engine = engine.clone();
            self.task = Some(Task::spawn(context, move |task_context| {
                discover_runs(request, &engine, task_context)
            }));
        }
        result
    }

    pub fn banner_ui(&self, ui: &mut Ui) -> Option<Command> {
        self.task.as_ref()?;
        let remaining_delay =
            self.task_start_time + BANNER_DELAY_SECONDS - ui.input(|input| input.time);
        if remaining_delay > 0.0 {
            ui.ctx().request_repaint_after_secs(remaining_delay as f32);
            return None;
        }
        banner_ui(
            ui,
            BannerKind::Info,
            &format!("Looking for runs in {}…", self.task_subject),
            "Cancel",
        )
        .then_some(Command::CancelDiscovery)
    }
}

fn discover_runs(
    request: OpenRequest,
    engine: &Engine,
    task_context: &TaskContext,
) -> Result<OpenResult> {
    let from_sample = |sample, is_first_of_batch| OpenResult {
        discovery: DiscoveryResult { runs: vec![sample], ..DiscoveryResult::default() },
        path: None,
        is_first_of_batch,
        may_join: false,
    };
    match request {
        OpenRequest::Path { path, is_first_of_batch, grouping } => {
            if let Some(sample) = engine.resolve_sample(&path, task_context)? {
                return Ok(from_sample(sample, is_first_of_batch));
            }
            let discovery = engine.find_runs(&path, grouping, None, task_context)?;
            let path = std::path::absolute(path).ok().map(|path| path.components().collect());
            Ok(OpenResult {
                discovery,
                path,
                is_first_of_batch,
                may_join: grouping != Grouping::Each,
            })
        }
        OpenRequest::Sample { plugin, name } => {
            Ok(from_sample(engine.write_sample(&plugin, &name, task_context)?, true))
        }
    }
}
