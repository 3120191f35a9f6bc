//! Archives as directories. A member has the virtual path `ARCHIVE/MEMBER`, which runs and workspaces
//! keep. It resolves to an extracted copy in the store.

use runlens_base::Error;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// `ARCHIVE/*` is the virtual path of the directory of all members. `ARCHIVE` is the file itself.
pub const ALL_MEMBERS: &str = "*";

/// An extracted archive.
#[derive(Debug, Clone)]
pub struct Mount {
    /// It lies in another mount's directory if archives are nested.
    pub archive: PathBuf,
    /// The fingerprint of `archive` when it was extracted.
    pub fingerprint: u64,
    /// Holds the members. It has the name of `archive`, without the extension.
    pub directory: PathBuf,
    pub summary: ExtractionSummary,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExtractionSummary {
    pub byte_count: u64,
    /// One message for each member that could not be extracted.
    pub errors: Vec<String>,
}

/// Returns `true` if `path` exists, or is the virtual path of a member of an existing file.
pub fn is_reachable(path: &Path) -> bool {
    path.exists() || path.ancestors().any(Path::is_file)
}

/// Returns the virtual path of `path`. In `mounts`, an archive precedes those nested in it.
pub fn to_virtual_path(mounts: &[Mount], path: &Path) -> PathBuf {
    mounts.iter().rfold(path.to_owned(), |path, mount| match path.strip_prefix(&mount.directory) {
        Ok(member) => mount.archive.join(member).components().collect(),
        Err(_) => path,
    })
}

/// As [`to_virtual_path`], but the result always resolves to `path` again.
pub fn to_resolvable_path(mounts: &[Mount], path: &Path) -> PathBuf {
    let virtual_path = to_virtual_path(mounts, path);
    let is_root = mounts.iter().any(|mount| mount.directory == path);
    if is_root { virtual_path.join(ALL_MEMBERS) } else { virtual_path }
}

/// Replaces the paths of extracted members in `text` by their virtual paths.
pub fn to_virtual_text(mounts: &[Mount], text: &str) -> String {
    mounts.iter().rfold(text.to_owned(), |text, mount| {
        text.replace(&*mount.directory.to_string_lossy(), &mount.archive.to_string_lossy())
    })
}

pub fn to_virtual_error(mounts: &[Mount], error: Error) -> Error {
    match error {
        Error::Failed(text) => Error::Failed(to_virtual_text(mounts, &text)),
        error => error,
    }
}
