//! Tracks temporary files and worker processes, so that none outlives this process when it exits
//! without running destructors.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

/// Removing a directory fails if another thread or a dying worker adds a file to it meanwhile.
const MAX_REMOVAL_ATTEMPTS: usize = 20;
const REMOVAL_RETRY_INTERVAL: Duration = Duration::from_millis(10);

struct Registry {
    paths: BTreeSet<PathBuf>,
    worker_ids: BTreeSet<u32>,
}

fn lock_registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { paths: BTreeSet::new(), worker_ids: BTreeSet::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or directory that is removed on drop and by [`shut_down`]. Rename it to keep it.
pub struct TemporaryPath(PathBuf);

impl TemporaryPath {
    /// Calls `create` with an unused path in `parent` whose name starts with `prefix`.
    pub fn create<T>(
        parent: &Path,
        prefix: &str,
        create: impl FnMut(&Path) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let mut registry = lock_registry();
        let mut builder = tempfile::Builder::new();
        let created = builder.prefix(prefix).disable_cleanup(true).make_in(parent, create)?;
        let (value, path) = created.into_parts();
        registry.paths.insert(path.to_path_buf());
        Ok((Self(path.to_path_buf()), value))
    }

    /// Creates a directory in the system's temporary directory that only its owner can access.
    pub fn create_directory() -> io::Result<Self> {
        let create = |path: &Path| crate::permissions::get_private_directory_builder().create(path);
        Ok(Self::create(&std::env::temp_dir(), "runlens-", create)?.0)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        _ = remove_path(&self.0);
        lock_registry().paths.remove(&self.0);
    }
}

fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Kills the worker `_leader` and, on Unix, every process that its plugin has started.
pub fn kill_process_group(_leader: u32) {
    #[cfg(unix)]
    if let Some(leader) = rustix::process::Pid::from_raw(_leader as i32) {
        _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
    }
}

pub fn register_worker(process_id: u32) {
    lock_registry().worker_ids.insert(process_id);
}

pub fn unregister_worker(process_id: u32) {
    lock_registry().worker_ids.remove(&process_id);
}

/// Kills all workers and removes all temporary paths. The process must exit next: from here on, a
/// thread that creates or releases one of them blocks, so it reports no error for the killed job.
pub fn shut_down() {
    let registry = lock_registry();
    for &process_id in &registry.worker_ids {
        kill_process_group(process_id);
    }
    for path in &registry.paths {
        for _ in 0..MAX_REMOVAL_ATTEMPTS {
            if remove_path(path).is_ok() {
                break;
            }
            std::thread::sleep(REMOVAL_RETRY_INTERVAL);
        }
    }
    std::mem::forget(registry);
}
