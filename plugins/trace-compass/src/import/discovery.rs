//! Finds the traces under a path.

use super::read::{Format, SUPPORTED_FORMATS, ctf};
use foldhash::HashSet;
use runlens_plugin_api::{Error, Job, Result};
use runlens_plugin_common::directories;
use std::path::{Path, PathBuf};

/// LTTng nests a trace as deep as `host/session/archives/chunk/ust/uid/1000/64-bit`.
const MAX_DEPTH: usize = 8;
/// Maximum number of directory entries that are scanned under one path.
const MAX_ENTRY_COUNT: usize = 1000;

const READABLE_SCORE: u8 = 90;
/// For these formats the import only explains the conversion, so a plugin that reads them should win.
const UNSUPPORTED_FORMAT_SCORE: u8 = 60;

/// Returns the probe score of `path`, which is 0 unless it contains the traces of one run.
pub fn probe_path(job: &Job, path: &Path) -> Result<u8> {
    let scan = TraceScan::from_path(job, path)?;
    Ok(if scan.traces.is_empty() || scan.has_unrecognized_entries {
        0
    } else if scan.traces.iter().all(|(_, format)| matches!(format, Format::Binary(_))) {
        UNSUPPORTED_FORMAT_SCORE
    } else {
        READABLE_SCORE
    })
}

/// Returns the distinct traces under `paths`. Fails if one of the paths contains no trace.
pub fn find_traces(job: &Job, paths: &[PathBuf]) -> Result<Vec<(PathBuf, Format)>> {
    let mut traces = Vec::new();
    let mut canonical_paths = HashSet::default();
    for path in paths {
        let scan = TraceScan::from_path(job, path)?;
        if scan.traces.is_empty() {
            return Err(Error::at(
                path,
                format_args!("not a kernel trace: expected {SUPPORTED_FORMATS}."),
            ));
        }
        for (trace_path, format) in scan.traces {
            if canonical_paths.insert(canonicalize_path(&trace_path)) {
                traces.push((trace_path, format));
            }
        }
    }
    Ok(traces)
}

#[derive(Default)]
struct TraceScan {
    traces: Vec<(PathBuf, Format)>,
    /// Whether a subdirectory, which may be another run, has files but no CTF trace.
    has_unrecognized_entries: bool,
    /// Canonical paths of the entries that were scanned, so that a symlink to one is skipped.
    visited: HashSet<PathBuf>,
    entry_count: usize,
}

impl TraceScan {
    /// Scans a file, or else the files in a directory and the CTF traces at any depth under it.
    fn from_path(job: &Job, path: &Path) -> Result<Self> {
        let mut scan = Self::default();
        let root = if ctf::is_metadata(path) { path.parent().unwrap_or(path) } else { path };
        if root.is_dir() {
            scan.visited.insert(canonicalize_path(root));
            scan.scan_directory(job, root, 0)?;
        } else {
            scan.scan_file(path);
        }
        Ok(scan)
    }

    fn scan_file(&mut self, path: &Path) {
        if let Some(format) = Format::detect(path) {
            self.traces.push((path.into(), format));
        }
    }

    fn scan_directory(&mut self, job: &Job, directory: &Path, depth: usize) -> Result<()> {
        job.host().depends_on(directory)?;
        let entries = directories::list_visible_entries(directory);
        if entries.iter().any(|entry| ctf::is_metadata(entry)) {
            self.traces.push((directory.into(), Format::Ctf));
            return Ok(());
        }
        if depth > MAX_DEPTH || self.entry_count + entries.len() > MAX_ENTRY_COUNT {
            self.has_unrecognized_entries = true;
            return Ok(());
        }
        self.entry_count += entries.len();
        let previous_trace_count = self.traces.len();
        let mut entries = directories::sort_naturally(entries);
        // A trace keeps its real name, not that of a link such as `latest`.
        entries.sort_by_cached_key(|entry| entry.is_symlink());
        let mut has_duplicate = false;
        for entry in &entries {
            if (depth == 0 || entry.is_dir()) && !self.visited.insert(canonicalize_path(entry)) {
                has_duplicate = true;
            } else if entry.is_dir() {
                self.scan_directory(job, entry, depth + 1)?;
            } else if depth == 0 && entry.is_file() {
                self.scan_file(entry);
            }
        }
        self.has_unrecognized_entries |= depth > 0
            && !has_duplicate
            && self.traces.len() == previous_trace_count
            && entries.iter().any(|entry| entry.is_file());
        Ok(())
    }
}

/// Returns the path without symlinks, or `path` itself if it cannot be resolved.
fn canonicalize_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
