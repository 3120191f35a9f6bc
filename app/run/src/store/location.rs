//! Chooses the store's directory: the cache, or a temporary directory if the cache cannot be written.

use runlens_base::cleanup::TemporaryPath;
use runlens_base::directories::{STORE_DIRECTORY, create_storage_error};
use runlens_base::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Location {
    /// `None` if the cache is disabled.
    persistent_root: Option<PathBuf>,
    /// Once set, it receives all new entries.
    temporary_root: OnceLock<TemporaryPath>,
    /// The error that made `persistent_root` unusable.
    persistent_error: OnceLock<Error>,
    has_warned: AtomicBool,
}

impl Location {
    pub fn new(cache_directory: Option<&Path>) -> Self {
        Self {
            persistent_root: cache_directory.map(|directory| directory.join(STORE_DIRECTORY)),
            temporary_root: OnceLock::new(),
            persistent_error: OnceLock::new(),
            has_warned: AtomicBool::new(false),
        }
    }

    /// Returns the directories that may hold entries, the most recently written first.
    pub fn list_roots(&self) -> impl Iterator<Item = PathBuf> {
        let temporary_root = self.temporary_root.get();
        let temporary_root = temporary_root.map(|directory| directory.path().join(STORE_DIRECTORY));
        temporary_root.into_iter().chain(self.persistent_root.clone())
    }

    /// Returns the directory for new entries, which need not exist yet.
    pub fn get_write_root(&self) -> Result<PathBuf> {
        if let (Some(root), None) = (&self.persistent_root, self.persistent_error.get()) {
            return Ok(root.clone());
        }
        let directory = match self.temporary_root.get() {
            Some(directory) => directory,
            None => {
                let created = TemporaryPath::create_directory()
                    .map_err(|error| create_storage_error(&std::env::temp_dir(), error))?;
                self.temporary_root.get_or_init(|| created)
            }
        };
        Ok(directory.path().join(STORE_DIRECTORY))
    }

    /// Runs `write`, which writes into the store. If it fails with [`Error::Storage`] in the cache,
    /// switches to a temporary directory and runs it again.
    pub fn write_with_fallback<T>(&self, write: impl Fn() -> Result<T>) -> Result<T> {
        if self.persistent_root.is_some() && self.persistent_error.get().is_none() {
            match write() {
                Err(error @ Error::Storage(_)) => _ = self.persistent_error.set(error),
                result => return result,
            }
        }
        write().map_err(|error| {
            let Error::Storage(mut message) = error else { return error };
            if let Some(persistent_error) = self.persistent_error.get() {
                message = format!("{persistent_error}, and {message}");
            }
            let variables =
                if self.persistent_root.is_some() { "RUNLENS_CACHE_DIR" } else { "TMPDIR" };
            self.has_warned.store(true, Ordering::Relaxed);
            Error::Storage(format!(
                "{message}. Free some space, or set {variables} to a writable directory."
            ))
        })
    }

    /// Returns a warning, once, after the switch to a temporary directory.
    pub fn take_warning(&self) -> Option<String> {
        let error = self.persistent_error.get()?;
        let is_first = !self.has_warned.swap(true, Ordering::Relaxed);
        is_first.then(|| format!("{error}. New results go to a temporary cache and are not kept."))
    }
}
