//! The output of a host's readers other than events.

use foldhash::HashMap;
use runlens_plugin_api::{Diagnostic, Severity};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A handle to the [`ReaderMetadata`] that the reader threads of one host share.
#[derive(Clone, Default)]
pub struct ReaderContext(Arc<Mutex<ReaderMetadata>>);

#[derive(Default)]
pub struct ReaderMetadata {
    pub diagnostics: Vec<Diagnostic>,
    /// Keyed by thread id.
    pub tasks: HashMap<i64, TaskInfo>,
    pub bytes_read: u64,
}

/// The attributes of a thread that the tracer records in event headers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TaskInfo {
    pub name: Option<Vec<u8>>,
    pub pid: Option<i64>,
}

impl ReaderContext {
    pub fn lock(&self) -> MutexGuard<'_, ReaderMetadata> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `count` occurrences of `message` in `file`. Only the first `line` is kept.
    pub fn add_diagnostic(
        &self,
        severity: Severity,
        file: &Path,
        line: Option<u64>,
        message: &str,
        count: u64,
    ) {
        let diagnostic =
            Diagnostic { line, count, ..Diagnostic::new(severity, message).file(file) };
        let diagnostics = &mut self.lock().diagnostics;
        let duplicate = diagnostics.iter_mut().find(|existing| {
            existing.file == diagnostic.file && existing.message == diagnostic.message
        });
        match duplicate {
            Some(existing) => existing.count = existing.count.saturating_add(count),
            None => diagnostics.push(diagnostic),
        }
    }

    /// Sets the attributes of thread `tid` that are still unknown.
    pub fn record_task(&self, tid: i64, task: TaskInfo) {
        let mut metadata = self.lock();
        let existing = metadata.tasks.entry(tid).or_default();
        existing.name = existing.name.take().or(task.name);
        existing.pid = existing.pid.or(task.pid);
    }
}
