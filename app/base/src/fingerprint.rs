//! Detects changes to files and directories from their metadata, without reading their content.

use rayon::prelude::*;
use std::ffi::OsString;
use std::fs::{DirEntry, Metadata};
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::Xxh3Default;

/// The bits of a fingerprint that are derived from the clock while a file has a racy mtime.
const SALT_MASK: u64 = 0xffff;
/// Minimum number of entries for which a directory is hashed in parallel.
const MIN_PARALLEL_ENTRY_COUNT: usize = 512;
/// The coarsest mtime resolution among common file systems.
const MAX_MTIME_GRANULARITY: Duration = Duration::from_secs(2);

#[derive(Default)]
struct MetadataHash {
    hash: u64,
    has_racy_mtime: bool,
}

impl MetadataHash {
    fn new(name: impl Hash, metadata: Option<&Metadata>) -> Self {
        let mut hasher = Xxh3Default::new();
        let modified = metadata.and_then(|metadata| metadata.modified().ok());
        (name, metadata.map(Metadata::len), modified).hash(&mut hasher);
        // `cp -p` and `touch -r` restore the mtime, but not the inode or the ctime.
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            metadata
                .map(|stat| (stat.dev(), stat.ino(), stat.ctime(), stat.ctime_nsec()))
                .hash(&mut hasher);
        }
        Self { hash: hasher.finish(), has_racy_mtime: modified.is_some_and(is_racy_mtime) }
    }

    /// Follows a symbolic link.
    fn from_entry(entry: &DirEntry) -> Self {
        let metadata = match entry.metadata() {
            Ok(metadata) if metadata.is_symlink() => entry.path().metadata(),
            result => result,
        };
        Self::new(entry.file_name(), metadata.ok().as_ref())
    }

    fn from_directory(directory: &Path) -> Self {
        let entries: Vec<_> = list_entries(directory).collect();
        if entries.len() < MIN_PARALLEL_ENTRY_COUNT {
            entries.iter().map(Self::from_entry).fold(Self::default(), Self::combine)
        } else {
            entries.par_iter().map(Self::from_entry).reduce(Self::default, Self::combine)
        }
    }

    /// Is commutative, so the order of directory entries does not matter.
    fn combine(self, other: Self) -> Self {
        Self {
            hash: self.hash.wrapping_add(other.hash),
            has_racy_mtime: self.has_racy_mtime || other.has_racy_mtime,
        }
    }
}

/// Returns a hash of the metadata of the file at `path`, or of the directory's entries. Returns 0 if
/// `path` does not exist. While an mtime is racy, the result is salted with the current time, so that
/// it matches no cache entry.
pub fn compute_fingerprint(path: &Path) -> u64 {
    let Ok(metadata) = path.metadata() else { return 0 };
    let MetadataHash { hash, has_racy_mtime } = if metadata.is_dir() {
        MetadataHash::from_directory(path)
    } else {
        MetadataHash::new((), Some(&metadata))
    };
    let salt = if has_racy_mtime { MetadataHash::new(SystemTime::now(), None).hash } else { 0 };
    (hash & !SALT_MASK) | (salt & SALT_MASK) | 1
}

/// Returns `true` if the fingerprint of `path` differs from `old_fingerprint`, ignoring the salt.
pub fn has_changed(path: &Path, old_fingerprint: u64) -> bool {
    (compute_fingerprint(path) ^ old_fingerprint) & !SALT_MASK != 0
}

/// Hashes the metadata of all files under `directory`, except its direct child `excluded_name`.
pub fn fingerprint_directory(directory: &Path, excluded_name: &str) -> u64 {
    let mut sum = 0_u64;
    for entry in list_entries(directory).filter(|entry| entry.file_name() != excluded_name) {
        let hash = if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            fingerprint_directory(&entry.path(), "")
        } else {
            MetadataHash::from_entry(&entry).hash
        };
        sum = sum.wrapping_add(hash);
    }
    sum
}

/// The metadata of a directory's files at the time they were memory-mapped.
pub struct MappedFiles(Vec<(OsString, Metadata)>);

impl MappedFiles {
    pub fn new(directory: &Path, excluded_name: &str) -> Self {
        let files = list_entries(directory)
            .filter(|entry| entry.file_name() != excluded_name)
            .filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)));
        Self(files.collect())
    }

    /// Returns `true` if a file was modified in place. Deleting or replacing one leaves its map valid.
    pub fn are_modified(&self, directory: &Path) -> bool {
        #[cfg(unix)]
        let get_file_id = std::os::unix::fs::MetadataExt::ino;
        #[cfg(not(unix))]
        let get_file_id = |metadata: &Metadata| metadata.created().ok();
        self.0.iter().any(|(name, old)| {
            directory.join(name).metadata().is_ok_and(|new| {
                get_file_id(&new) == get_file_id(old)
                    && (new.len() != old.len() || new.modified().ok() != old.modified().ok())
            })
        })
    }
}

/// Returns the entries of `directory`, skipping those that cannot be read.
fn list_entries(directory: &Path) -> impl Iterator<Item = DirEntry> {
    directory.read_dir().into_iter().flatten().flatten()
}

/// Returns `true` if the file system appears to store whole seconds and `modified` is so recent that
/// another write could leave it unchanged.
fn is_racy_mtime(modified: SystemTime) -> bool {
    let since_epoch = modified.duration_since(SystemTime::UNIX_EPOCH);
    let is_coarse = since_epoch.is_ok_and(|duration| duration.subsec_nanos() == 0);
    is_coarse && modified.elapsed().is_ok_and(|age| age < MAX_MTIME_GRANULARITY)
}
