//! Where RunLens keeps its cache, settings and log.

use crate::Error;
use ::directories::ProjectDirs;
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The store owns only this subdirectory, so the cache directory may hold other files.
pub const STORE_DIRECTORY: &str = "runlens-store-1";

pub fn get_platform_directories() -> Option<ProjectDirs> {
    ProjectDirs::from("", "", "RunLens")
}

/// Returns `RUNLENS_CACHE_DIR`, or else the platform's cache directory.
pub fn get_cache_directory() -> Option<PathBuf> {
    let configured = std::env::var_os("RUNLENS_CACHE_DIR").filter(|value| !value.is_empty());
    configured.map(PathBuf::from).or_else(|| Some(get_platform_directories()?.cache_dir().into()))
}

/// Returns the error for a failed write at `path` in the store.
pub fn create_storage_error(path: &Path, cause: impl Display) -> Error {
    let store = path.ancestors().find(|ancestor| ancestor.ends_with(STORE_DIRECTORY));
    let directory = store.and_then(Path::parent).unwrap_or(path);
    Error::Storage(format!("cannot write to the cache in {} ({cause})", directory.display()))
}
