//! Directory listings.

use std::path::{Path, PathBuf};

/// Returns the entries that are not hidden, in no order. An unreadable directory has none.
pub fn list_visible_entries(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    visible.map(|entry| entry.path()).collect()
}

/// Sorts in natural order, with `run-2` before `run-10`.
pub fn sort_naturally(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    paths
}

/// Returns the entries that are not hidden, in natural order.
pub fn list_sorted_entries(directory: &Path) -> Vec<PathBuf> {
    sort_naturally(list_visible_entries(directory))
}
