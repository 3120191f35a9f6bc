//! Runs each job in a worker: a child process of the same executable.
//!
//! The parent writes a [`JobRequest`] into the job's staging directory. The worker's standard *input* is
//! the write end of a private pipe for its [`WorkerMessage`]s, so a plugin's output cannot corrupt them.
//! The worker sends periodic heartbeats, and exits when that fails because the parent has exited.

mod callbacks;
mod child;
mod heartbeat;
mod limits;
mod loader;
mod output;
mod parent;
mod unknown_fields;

pub use crate::origin::{Bundled, Origin};
pub use child::main;
pub(crate) use parent::run_task;

use runlens_base::Progress;
use runlens_plugin_api::protocol::Request;
use runlens_run::store::LayerRef;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// The first argument of a worker. The staging directory and an optional memory limit follow.
pub const WORKER_ARGUMENT: &str = "--worker";

const REQUEST_FILE: &str = "request.json";
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobRequest {
    pub origin: Origin,
    pub request: Request,
    /// Additional queries to bundled plugins, batched because a process start costs more than a query.
    pub batched_requests: Vec<(Origin, Request)>,
    /// The layers of each run that the job may read.
    pub inputs: Vec<Vec<LayerRef>>,
    /// Paths that the result depends on, even if the plugin does not declare them.
    pub watched_paths: Vec<PathBuf>,
}

/// A job and the fingerprints of its watched paths, which are too expensive to compute again.
type Task<'a> = (&'a JobRequest, &'a [(PathBuf, u64)]);

impl JobRequest {
    pub(crate) fn new(origin: Origin, request: Request) -> Self {
        Self {
            origin,
            request,
            batched_requests: Vec::new(),
            inputs: Vec::new(),
            watched_paths: Vec::new(),
        }
    }
}

/// A line of JSON from the worker.
#[derive(Debug, Serialize, Deserialize)]
enum WorkerMessage {
    /// `is_active` is `true` if the plugin has called the host since the last heartbeat.
    Heartbeat {
        is_active: bool,
        progress: Option<Progress>,
    },
    Failed(String),
    /// The message of an [`runlens_base::Error::Storage`].
    StorageFailed(String),
    Done,
}
