//! Background tasks that keep work off the UI thread.

use egui::Context;
use runlens_base::{Error, Progress, Result, TaskContext};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Arc, Mutex, PoisonError};

/// A computation on a dedicated thread. Dropping the task cancels it.
pub struct Task<T> {
    task_context: TaskContext,
    progress: Arc<Mutex<Progress>>,
    result: Receiver<Result<T>>,
}

impl<T: Send + 'static> Task<T> {
    /// Starts `work`, and requests a repaint on each progress update and on completion.
    pub fn spawn(
        context: &Context,
        work: impl FnOnce(&TaskContext) -> Result<T> + Send + 'static,
    ) -> Self {
        let progress = Arc::new(Mutex::new(Progress::default()));
        let shared_progress = progress.clone();
        let progress_context = context.clone();
        let completion_context = context.clone();
        let task_context = TaskContext::new(move |progress| {
            *shared_progress.lock().unwrap_or_else(PoisonError::into_inner) = progress;
            progress_context.request_repaint();
        });
        let (sender, result) = mpsc::sync_channel(1);
        let thread_task_context = task_context.clone();
        // If spawning fails, `sender` is dropped, and `poll` and `wait` return an error.
        _ = std::thread::Builder::new().name("task".into()).spawn(move || {
            if sender.send(work(&thread_task_context)).is_ok() {
                completion_context.request_repaint();
            }
        });
        Self { task_context, progress, result }
    }

    /// If the task in `slot` has finished, clears `slot` and returns the result.
    pub fn take_if_finished(slot: &mut Option<Self>) -> Option<Result<T>> {
        let result = slot.as_ref()?.poll()?;
        *slot = None;
        Some(result)
    }

    pub fn wait(self) -> Result<T> {
        self.result.recv().unwrap_or_else(|_| Err(thread_failure_error()))
    }

    pub fn poll(&self) -> Option<Result<T>> {
        match self.result.try_recv() {
            Ok(result) => Some(result),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(thread_failure_error())),
        }
    }

    pub fn get_progress(&self) -> Progress {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn thread_failure_error() -> Error {
    Error::Failed("internal error: a background task panicked or could not start".into())
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.task_context.cancel();
    }
}

/// A value memoized by key. The previous value stays available while the next is computed.
pub struct AsyncMemo<K, T> {
    key: Option<K>,
    task: Option<Task<T>>,
    value: Option<Result<T>>,
}

impl<K, T> Default for AsyncMemo<K, T> {
    fn default() -> Self {
        Self { key: None, task: None, value: None }
    }
}

impl<K: PartialEq + Clone + Send + 'static, T: Send + 'static> AsyncMemo<K, T> {
    /// Recomputes the value if `key` has changed: synchronously if `item_count` is small, to avoid
    /// flicker, and otherwise in the background.
    pub fn update(
        &mut self,
        context: &Context,
        key: K,
        item_count: usize,
        compute: fn(&K, &TaskContext) -> Result<T>,
    ) {
        const MAX_SYNCHRONOUS_ITEMS: usize = 2000;
        self.value = Task::take_if_finished(&mut self.task).or(self.value.take());
        if self.key.as_ref() == Some(&key) {
            return;
        }
        self.key = Some(key.clone());
        if item_count <= MAX_SYNCHRONOUS_ITEMS {
            self.task = None;
            self.value = Some(compute(&key, &TaskContext::default()));
        } else {
            self.task = Some(Task::spawn(context, move |task_context| compute(&key, task_context)));
        }
    }

    pub fn value(&self) -> Option<&Result<T>> {
        self.value.as_ref()
    }

    pub fn key(&self) -> Option<&K> {
        self.key.as_ref()
    }

    pub fn is_pending(&self) -> bool {
        self.task.is_some()
    }
}

/// An `Arc` that is compared by address, for use in cache keys.
pub struct ArcByAddress<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for ArcByAddress<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> PartialEq for ArcByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
