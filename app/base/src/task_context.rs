//! Progress reporting and cancellation for long-running tasks.

use crate::{Error, Result};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Progress {
    pub work: String,
    /// From 0 to 1, if fingerprints.
    pub fraction: Option<f32>,
}

/// The progress sink and cancellation token of one user request, such as a command or a click. Clones
/// share their state.
#[derive(Clone)]
pub struct TaskContext {
    /// The flags of this task's ancestors, followed by its own.
    cancellation_flags: Vec<Arc<AtomicBool>>,
    on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
    fingerprints: Arc<Mutex<HashMap<PathBuf, u64>>>,
    fatal_error: Arc<OnceLock<Error>>,
}

impl Default for TaskContext {
    fn default() -> Self {
        Self::new(drop)
    }
}

impl TaskContext {
    pub fn new(on_progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self {
            cancellation_flags: vec![Arc::default()],
            on_progress: Arc::new(on_progress),
            fingerprints: Arc::default(),
            fatal_error: Arc::default(),
        }
    }

    pub fn cancel(&self) {
        if let Some(flag) = self.cancellation_flags.last() {
            flag.store(true, Ordering::Relaxed);
        }
    }

    /// Returns a context for a subtask, which can be cancelled without cancelling `self`.
    pub fn create_child(&self) -> Self {
        let mut child = self.clone();
        child.cancellation_flags.push(Arc::default());
        child
    }

    /// Fails the entire request with `error`, even where the failure of one job would be tolerated.
    pub fn abort(&self, error: Error) {
        _ = self.fatal_error.set(error);
    }

    /// Returns an error if the request was aborted or cancelled.
    pub fn check(&self) -> Result<()> {
        if let Some(error) = self.fatal_error.get() {
            Err(error.clone())
        } else if self.cancellation_flags.iter().any(|flag| flag.load(Ordering::Relaxed)) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    pub fn report(&self, progress: Progress) {
        (self.on_progress)(progress);
    }

    /// Returns the fingerprint of `path`, memoized for this request, because several jobs may need that
    /// of one directory with thousands of entries.
    pub fn get_fingerprint(&self, path: &Path) -> u64 {
        let mut fingerprints = self.fingerprints.lock().unwrap_or_else(PoisonError::into_inner);
        *fingerprints
            .entry(path.into())
            .or_insert_with(|| crate::fingerprint::compute_fingerprint(path))
    }

    /// Replaces the memoized fingerprints by those that a job has recorded.
    pub fn set_fingerprints(&self, fingerprints: &[(PathBuf, u64)]) {
        self.fingerprints
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(fingerprints.iter().cloned());
    }

    /// Reports the start of a stage of unknown length.
    pub fn begin_stage(&self, work: &str) {
        self.report(Progress { work: work.into(), fraction: None });
    }
}
