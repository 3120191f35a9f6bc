//! The state that a worker's job shares with its heartbeat thread.

use super::WorkerMessage;
use runlens_base::Progress;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub(super) struct HeartbeatState {
    /// Whether a host operation has finished since the last heartbeat.
    was_active: AtomicBool,
    /// The number of calls of [`Self::with_watchdog_suspended`] in progress.
    suspension_count: AtomicUsize,
    progress: Mutex<Option<Progress>>,
}

impl HeartbeatState {
    /// Runs `operation` with the hang watchdog suspended, so host I/O does not count toward
    /// `hang_timeout`.
    pub(super) fn with_watchdog_suspended<T>(&self, operation: impl FnOnce() -> T) -> T {
        self.suspension_count.fetch_add(1, Ordering::Relaxed);
        let result = operation();
        self.was_active.store(true, Ordering::Relaxed);
        self.suspension_count.fetch_sub(1, Ordering::Relaxed);
        result
    }

    pub(super) fn set_progress(&self, progress: Progress) {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress);
    }

    /// Returns the next heartbeat, and resets the activity and progress.
    pub(super) fn take_message(&self) -> WorkerMessage {
        WorkerMessage::Heartbeat {
            is_active: self.was_active.swap(false, Ordering::Relaxed)
                || self.suspension_count.load(Ordering::Relaxed) > 0,
            progress: self.progress.lock().unwrap_or_else(PoisonError::into_inner).take(),
        }
    }
}
