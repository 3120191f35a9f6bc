//! Recognizes gem5's output directories and statistics files.

use super::config::find_config_file;
use super::text::BEGIN_MARKER;
use runlens_plugin_api::{Host, Result};
use runlens_plugin_common::text::{decode_lossy, heading_length, read_head};
use std::path::{Path, PathBuf};

const DEFAULT_FILE_NAMES: [&str; 3] = ["stats.txt", "stats.txt.gz", "stats.json"];
const PROBE_BYTES: usize = 1 << 14;
/// Maximum number of directory entries that are probed for statistics with a custom file name.
const MAX_PROBED_ENTRY_COUNT: usize = 50;
/// Maximum number of directory levels that are searched for other runs beside a configuration.
const MAX_SEARCH_DEPTH: usize = 3;
const CONFIG_MARKERS: [&str; 7] = [
    "type=Root",
    "type=System",
    "eventq_index",
    "\"cxx_class\"",
    "\"Root\"",
    "\"System\"",
    "[system.cpu",
];

fn read_prefix(file: &Path) -> String {
    decode_lossy(&read_head(file, PROBE_BYTES)).into_owned()
}

fn is_json_prefix(prefix: &str) -> bool {
    let data = &prefix[heading_length(prefix.as_bytes(), &["{"])..];
    data.trim_start().starts_with('{')
        && data.contains("\"simulated_")
        && !prefix.contains(BEGIN_MARKER)
}

pub fn is_json_stats_file(file: &Path) -> bool {
    is_json_prefix(&read_prefix(file))
}

pub fn has_default_name(file: &Path) -> bool {
    DEFAULT_FILE_NAMES.iter().any(|name| file.ends_with(name))
}

/// gem5 creates the file at startup, so an empty file is recognized by its name.
fn is_stats_file(file: &Path) -> bool {
    let prefix = read_prefix(file);
    file.is_file()
        && (prefix.contains(BEGIN_MARKER)
            || is_json_prefix(&prefix)
            || (prefix.trim().is_empty() && has_default_name(file)))
}

/// Returns `path` if it is a statistics file, or the statistics file in the directory `path`.
pub fn find_stats_file(path: &Path, host: Host) -> Result<Option<PathBuf>> {
    if !path.is_dir() {
        return Ok(is_stats_file(path).then(|| path.into()));
    }
    let mut files = Vec::from(DEFAULT_FILE_NAMES.map(|name| path.join(name)));
    if !files.iter().any(|file| file.exists()) && find_config_file(path).is_some() {
        let entries = path.read_dir()?.flatten().take(MAX_PROBED_ENTRY_COUNT);
        files = entries.map(|entry| entry.path()).filter(|file| is_stats_file(file)).collect();
        // Several files with custom names are separate runs.
        if files.len() > 1 {
            return Ok(None);
        }
    }
    for file in &files {
        host.depends_on(file)?;
    }
    files.retain(|file| is_stats_file(file));
    // The first nonempty file takes precedence.
    Ok(files.into_iter().min_by_key(|file| read_head(file, 64).trim_ascii().is_empty()))
}

/// Returns `true` if gem5 has started in `directory`: it has gem5's configuration or its redirected output.
pub fn has_gem5_output(directory: &Path) -> bool {
    let contains_marker = |file: &Path, markers: &[&str]| {
        let prefix = read_prefix(file);
        markers.iter().any(|marker| prefix.contains(marker))
    };
    let mut logs = ["simout", "simout.txt"].into_iter().map(|name| directory.join(name));
    find_config_file(directory).is_some_and(|file| contains_marker(&file, &CONFIG_MARKERS))
        || logs.any(|log| log.is_file() && contains_marker(&log, &["gem5 Simulator System"]))
}

/// Returns `true` if `path` is an output directory of gem5 with no statistics and no other runs in it.
pub fn is_failed_run(path: &Path, host: Host) -> Result<bool> {
    if !path.is_dir() || !has_gem5_output(path) {
        return Ok(false);
    }
    host.depends_on(path)?;
    Ok(!contains_run(path, MAX_SEARCH_DEPTH)?)
}

/// Returns `true` if an entry of `directory`, down to `depth` levels, is a run.
fn contains_run(directory: &Path, depth: usize) -> Result<bool> {
    for entry in directory.read_dir()? {
        let path = entry?.path();
        let is_run = if path.is_dir() {
            has_gem5_output(&path) || (depth > 1 && contains_run(&path, depth - 1).unwrap_or(false))
        } else {
            path.is_file() && is_stats_file(&path)
        };
        if is_run {
            return Ok(true);
        }
    }
    Ok(false)
}
