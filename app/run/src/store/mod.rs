//! The cache of job results. Each has a directory, named by a hash of the job's request and build.
//!
//! A job writes into a staging directory, which is renamed once it is complete. Committed files are
//! never modified, only unlinked, so their memory maps stay valid whatever another instance does.

mod layer;
mod location;
mod quota;
pub mod record;

pub use layer::{Layer, LayerRef};

use location::Location;
use record::Record;
use runlens_base::cleanup::TemporaryPath;
use runlens_base::directories::create_storage_error;
use runlens_base::permissions::create_private_directories;
use runlens_base::{Result, TaskContext};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const STAGING_PREFIX: &str = "staging-";

pub struct Store {
    pub location: Location,
    quota_bytes: u64,
    opens_timelines: bool,
}

/// The result of a finished job.
pub struct Entry {
    pub directory: PathBuf,
    pub record: Record,
    pub layers: Vec<Layer>,
}

impl Store {
    pub fn open(
        cache_directory: Option<&Path>,
        quota_bytes: u64,
        opens_timelines: bool,
    ) -> Result<Self> {
        let store = Self { location: Location::new(cache_directory), quota_bytes, opens_timelines };
        store.location.write_with_fallback(|| store.create_staging_directory())?;
        Ok(store)
    }

    /// Returns the entry for `key`, unless it is missing or corrupt or its inputs have changed.
    pub fn find_entry(&self, key: u128, task_context: &TaskContext) -> Option<Entry> {
        let entry = self
            .location
            .list_roots()
            .find_map(|root| self.open_current_entry(get_entry_path(&root, key), task_context));
        if entry.is_some() {
            tracing::debug!("cache hit");
        }
        entry
    }

    /// Logs why the entry in `directory` cannot be used, if it cannot.
    fn open_current_entry(&self, directory: PathBuf, task_context: &TaskContext) -> Option<Entry> {
        let record = match Record::read(&directory) {
            Ok(record) => record,
            Err(_) if !directory.exists() => {
                tracing::debug!("cache miss: no entry for this build, request and inputs");
                return None;
            }
            Err(error) => {
                tracing::warn!(%error, "cache miss: the entry is corrupt");
                return None;
            }
        };
        if let Some(path) = record.find_changed_dependency(task_context) {
            tracing::debug!(?path, "cache miss: an input has changed");
            return None;
        }
        let entry = self
            .open_entry(directory, record)
            .inspect_err(|error| tracing::warn!(%error, "cache miss: the entry cannot be mapped"))
            .ok()?;
        quota::mark_used(&entry.directory);
        Some(entry)
    }

    /// Creates an empty directory for a job. It is removed unless it is committed.
    pub fn create_staging_directory(&self) -> Result<TemporaryPath> {
        create_staging_directory(&self.location.get_write_root()?)
    }

    pub fn commit(&self, key: u128, staging: TemporaryPath, record: Record) -> Result<Entry> {
        let root = staging.path().parent().unwrap_or(staging.path());
        let directory = get_entry_path(root, key);
        let mut entry = self.open_entry(staging.path().into(), record)?;
        let is_stored = || {
            let existing = self.find_entry(key, &TaskContext::default());
            existing.is_some_and(|existing| {
                existing.directory == directory
                    && existing.record.compute_version() == entry.record.compute_version()
            })
        };
        // An existing entry is stale, unless another job has just stored the same result.
        if fs::rename(staging.path(), &directory).is_err() && !is_stored() {
            let stale = create_staging_directory(root)?;
            _ = fs::rename(&directory, stale.path().join("entry"));
            if let Err(error) = fs::rename(staging.path(), &directory)
                && !matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::NotFound)
                && !directory.exists()
            {
                return Err(create_storage_error(root, error));
            }
        }
        for layer in &mut entry.layers {
            layer.reference.directory = directory.clone();
        }
        entry.directory = directory;
        quota::enforce_quota(root, &entry.directory, self.quota_bytes);
        Ok(entry)
    }

    /// Returns the persistent Boolean that [`Self::set_flag`] has stored for `key`.
    pub fn is_flagged(&self, key: u128) -> bool {
        self.get_flag_path(key).is_ok_and(|path| path.exists())
    }

    pub fn set_flag(&self, key: u128, is_set: bool) {
        if let Ok(path) = self.get_flag_path(key) {
            _ = if is_set { fs::write(path, "") } else { fs::remove_file(path) };
        }
    }

    fn get_flag_path(&self, key: u128) -> Result<PathBuf> {
        Ok(get_entry_path(&self.location.get_write_root()?, key).with_extension("flag"))
    }

    fn open_entry(&self, directory: PathBuf, record: Record) -> Result<Entry> {
        let mut layers = Vec::new();
        for (part_index, part) in record.parts.iter().enumerate() {
            let layer = layers.push_mut(Layer::open(&directory, &record, part_index)?);
            if self.opens_timelines
                && let Some(index) = &part.index
            {
                layer.open_timeline(index)?;
            }
        }
        Ok(Entry { directory, record, layers })
    }
}

fn get_entry_path(root: &Path, key: u128) -> PathBuf {
    root.join(format!("{key:032x}"))
}

fn create_staging_directory(root: &Path) -> Result<TemporaryPath> {
    // `root` may have been deleted since the last job. It is private because entries describe the
    // user's programs.
    let create = |path: &Path| create_private_directories(root).and_then(|()| fs::create_dir(path));
    match TemporaryPath::create(root, STAGING_PREFIX, create) {
        Ok((staging, ())) => Ok(staging),
        Err(error) => Err(create_storage_error(root, error)),
    }
}
