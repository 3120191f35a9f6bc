//! Keeps the store within its quota by evicting the least recently used entries.
//!
//! I/O errors are ignored throughout, because another instance may be evicting concurrently.

use super::STAGING_PREFIX;
use super::record::RECORD_FILE;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A sparse file whose length is the number of blocks added since the store was last measured.
/// Several instances can update a length without a lock.
const COUNTER_FILE: &str = "added";
const BLOCK_BYTES: u64 = 4096;
/// A younger entry may be the input of a job that is about to start.
const MIN_EVICTION_AGE: Duration = Duration::from_secs(30);
/// An older staging directory belongs to no running job.
const MAX_STAGING_AGE: Duration = Duration::from_hours(24);

pub fn mark_used(entry_directory: &Path) {
    if let Ok(record) = File::options().write(true).open(entry_directory.join(RECORD_FILE)) {
        _ = record.set_modified(SystemTime::now());
    }
}

/// Accounts for `new_entry`. Measuring the store is slow, so eviction runs only each time that 5% of
/// `quota_bytes` has been added.
pub fn enforce_quota(root: &Path, new_entry: &Path, quota_bytes: u64) {
    let Ok(counter) = File::options().create(true).append(true).open(root.join(COUNTER_FILE))
    else {
        return;
    };
    let added_block_count = counter.metadata().map_or(0, |metadata| metadata.len())
        + measure_directory_bytes(new_entry).div_ceil(BLOCK_BYTES);
    if added_block_count * BLOCK_BYTES >= quota_bytes / 20 {
        _ = counter.set_len(0);
        evict_entries(root, quota_bytes);
    } else {
        _ = counter.set_len(added_block_count);
    }
}

fn evict_entries(root: &Path, quota_bytes: u64) {
    let mut entries = Vec::new();
    for entry in root.read_dir().into_iter().flatten().flatten() {
        let directory = entry.path();
        if !directory.is_dir() {
            continue;
        }
        if !entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX) {
            let age = get_age(&directory.join(RECORD_FILE)).unwrap_or(Duration::MAX);
            entries.push((age, directory));
        } else if get_age(&directory).is_some_and(|age| age > MAX_STAGING_AGE) {
            _ = fs::remove_dir_all(directory);
        }
    }
    entries.sort();
    let mut total_bytes = 0;
    for (age, directory) in entries {
        total_bytes += measure_directory_bytes(&directory);
        if total_bytes > quota_bytes && age > MIN_EVICTION_AGE {
            _ = fs::remove_dir_all(directory);
        }
    }
}

fn get_age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

fn measure_directory_bytes(directory: &Path) -> u64 {
    let measure_entry = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => measure_directory_bytes(&entry.path()),
        Ok(metadata) => metadata.len().next_multiple_of(BLOCK_BYTES),
        Err(_) => 0,
    };
    directory.read_dir().into_iter().flatten().flatten().map(measure_entry).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quota_evicts_least_recently_used_entries() {
        let root = tempfile::tempdir().unwrap();
        for (name, minutes_ago) in
            [("old", 30), ("used", 40), ("recent", 10), ("new", 0), ("staging-x", 0)]
        {
            fs::create_dir(root.path().join(name)).unwrap();
            let record = File::create(root.path().join(name).join(RECORD_FILE)).unwrap();
            record.set_len(1 << 20).unwrap();
            record.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes_ago)).unwrap();
        }
        mark_used(&root.path().join("used"));
        enforce_quota(root.path(), &root.path().join("new"), 3 << 20);
        let exists = |name| root.path().join(name).exists();
        assert_eq!(
            ["old", "used", "recent", "new", "staging-x"].map(exists),
            [false, true, true, true, true]
        );
    }
}
