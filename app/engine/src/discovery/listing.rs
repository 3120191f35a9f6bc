//! The entries of a directory that are worth probing.

use crate::archive::strip_archive_extension;
use runlens_run::RunSpec;
use runlens_table::query::compare_naturally;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

/// perf renames an earlier recording to `*.old`. Editors and `patch` use the others.
const BACKUP_SUFFIXES: [&str; 4] = [".old", ".bak", ".orig", "~"];

/// Returns the entries of `directory` that are not hidden, in no order.
pub fn list_visible_entries(directory: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    let entries = directory.read_dir()?.flatten();
    Ok(entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path()))
}

/// Returns the visible files, directories and dangling links of `directory`, in natural order.
pub fn list_sorted_entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let is_special = |path: &Path| {
        path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
    };
    let mut paths: Vec<_> =
        list_visible_entries(directory)?.filter(|path| !is_special(path)).collect();
    paths.sort_by(|a, b| compare_naturally(&a.to_string_lossy(), &b.to_string_lossy()));
    Ok(paths)
}

/// Removes and returns the backups and archives that lie beside their originals.
pub fn remove_copies(paths: &mut Vec<PathBuf>) -> Vec<PathBuf> {
    let names: HashSet<_> = paths.iter().map(|path| RunSpec::get_file_name(path)).collect();
    let is_copy = |path: &mut PathBuf| {
        let name = RunSpec::get_file_name(path);
        let mut originals = BACKUP_SUFFIXES.iter().filter_map(|suffix| name.strip_suffix(suffix));
        let is_backup = path.is_file() && originals.any(|original| names.contains(original));
        is_backup
            || strip_archive_extension(path).is_some_and(|stem| path.with_file_name(stem).is_dir())
    };
    paths.extract_if(.., is_copy).collect()
}

/// Returns the innermost entry that holds all of `directory`, as `results/` in `results.tar.gz`.
pub fn descend_single_entries(directory: &Path) -> PathBuf {
    let mut path = directory.to_owned();
    while let Ok(entries) = list_visible_entries(&path).map(|entries| Vec::from_iter(entries.take(2)))
        && let [entry] = &entries[..]
        // A directory with a single file is kept, since it may be what a plugin claims.
        && (entry.is_dir() || path == directory)
    {
        path = entry.clone();
    }
    path
}
