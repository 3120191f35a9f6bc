//! Detects changes to plugins, to the source files of runs, and to file parameters.

use egui::Context;
use runlens_base::fingerprint::compute_fingerprint;
use runlens_engine::Config;
use runlens_engine::plugins::fingerprint;
use runlens_run::Run;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Polls the file system on a thread, which also works on network mounts, and requests a repaint
/// only after a change. The thread exits when the watcher is dropped.
pub struct Watcher {
    state: Arc<SharedState>,
}

#[derive(Default)]
struct SharedState {
    runs: Mutex<Vec<WatchedRun>>,
    files: Mutex<HashMap<PathBuf, WatchedFile>>,
    plugins_changed: AtomicBool,
}

struct WatchedRun {
    run: Weak<Run>,
    changed_source: Option<PathBuf>,
}

struct WatchedFile {
    fingerprint: u64,
    is_modified: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

// The locks are released during file system access, so that a slow disk cannot block a frame.
impl SharedState {
    fn poll_files(&self, context: &Context) {
        let paths = Vec::from_iter(lock(&self.files).keys().cloned());
        for path in paths {
            let fingerprint = compute_fingerprint(&path);
            if let Some(file) = lock(&self.files).get_mut(&path)
                && file.fingerprint != fingerprint
            {
                *file = WatchedFile { fingerprint, is_modified: true };
                context.request_repaint();
            }
        }
    }

    fn poll_runs(&self, context: &Context) {
        lock(&self.runs).retain(|entry| entry.run.strong_count() > 0);
        let unchanged_runs: Vec<_> = lock(&self.runs)
            .iter()
            .filter(|entry| entry.changed_source.is_none())
            .filter_map(|entry| entry.run.upgrade())
            .collect();
        for run in &unchanged_runs {
            let Some(path) = run.find_changed_source() else { continue };
            for entry in lock(&self.runs).iter_mut() {
                if entry.run.as_ptr() == Arc::as_ptr(run) {
                    entry.changed_source = Some(path.into());
                }
            }
            context.request_repaint();
        }
    }
}

impl Watcher {
    pub fn start(context: &Context, config: Config) -> Self {
        let state = Arc::<SharedState>::default();
        let weak_state = Arc::downgrade(&state);
        let context = context.clone();
        std::thread::spawn(move || {
            let mut plugin_fingerprint = fingerprint(&config);
            loop {
                std::thread::sleep(POLL_INTERVAL);
                let Some(state) = weak_state.upgrade() else { return };
                let new_fingerprint = fingerprint(&config);
                if new_fingerprint != plugin_fingerprint {
                    plugin_fingerprint = new_fingerprint;
                    state.plugins_changed.store(true, Ordering::Relaxed);
                    context.request_repaint();
                }
                state.poll_files(&context);
                state.poll_runs(&context);
            }
        });
        Self { state }
    }

    /// Makes `paths` the set of watched files, and returns those modified since the last call.
    pub fn take_modified_files(&self, paths: HashSet<PathBuf>) -> Vec<PathBuf> {
        let mut files = lock(&self.state.files);
        files.retain(|path, _| paths.contains(path));
        let mut modified_paths = Vec::new();
        for path in paths {
            let file = files.entry(path.clone()).or_insert_with(|| WatchedFile {
                fingerprint: compute_fingerprint(&path),
                is_modified: false,
            });
            if std::mem::take(&mut file.is_modified) {
                modified_paths.push(path);
            }
        }
        modified_paths
    }

    /// Returns `true` if the plugin directories have changed since the last call.
    pub fn take_plugins_changed(&self) -> bool {
        self.state.plugins_changed.swap(false, Ordering::Relaxed)
    }

    /// Returns a source file of `run` that has changed. The first call starts watching `run`.
    pub fn get_changed_source(&self, run: &Arc<Run>) -> Option<PathBuf> {
        let mut runs = lock(&self.state.runs);
        if let Some(entry) = runs.iter().find(|entry| entry.run.as_ptr() == Arc::as_ptr(run)) {
            return entry.changed_source.clone();
        }
        runs.push(WatchedRun { run: Arc::downgrade(run), changed_source: None });
        None
    }
}
