//! Reads the context switches and the screenshots that a full-system run writes beside its statistics.

use super::sidecar::read_sidecar_file;
use crate::tables::{ContextSwitch, Screenshot};
use runlens_plugin_api::{Diagnostic, Job, Result, Severity};
use std::path::{Path, PathBuf};

/// Limits the number of tracks, since each CPU has one.
const MAX_CPU_COUNT: u32 = 65_536;

/// Returns the sorted paths of the entries of `directory` whose name satisfies `name_filter`.
fn list_entries(directory: &Path, name_filter: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| name_filter(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Parses a line such as `tick=1000500 2 cpu_id=1 next_pid=77 next_tgid=77 next_task=sh`.
fn parse_context_switch(line: &str) -> Option<ContextSwitch> {
    let (fields, name) = line.split_once("next_task=")?;
    let parse_field = |key: &str| {
        fields.split_whitespace().find_map(|field| field.strip_prefix(key)?.parse::<i64>().ok())
    };
    Some(ContextSwitch {
        tick: parse_field("tick=")?,
        cpu: parse_field("cpu_id=")?.try_into().ok().filter(|&cpu| cpu < MAX_CPU_COUNT)?,
        pid: parse_field("next_pid=")?,
        tgid: parse_field("next_tgid=")?,
        name: name.trim().into(),
    })
}

pub fn import_context_switches(job: &mut Job, directory: &Path) -> Result<()> {
    let files = list_entries(directory, |name| name.trim_end_matches(".gz").ends_with("tasks.txt"));
    let Some(file) = files.first() else { return Ok(()) };
    let mut first_malformed_line = None;
    let mut malformed_count = 0;
    for (line_number, line) in (1..).zip(read_sidecar_file(job, file)?.lines()) {
        if let Some(switch) = parse_context_switch(line) {
            job.add(switch)?;
        } else if !line.trim().is_empty() {
            first_malformed_line.get_or_insert(line_number);
            malformed_count += 1;
        }
    }
    if malformed_count > 0 {
        let message = "skipped a malformed line: expected a context switch with tick, cpu_id, next_pid, next_tgid and next_task";
        let diagnostic = Diagnostic::new(Severity::Warning, message).file(file);
        job.add(Diagnostic { line: first_malformed_line, count: malformed_count, ..diagnostic })?;
    }
    Ok(())
}

/// Lists the files `frames_*/fb.SEQUENCE.TICK.bmp.gz`.
pub fn import_screenshots(job: &mut Job, directory: &Path) -> Result<()> {
    let is_screenshot = |name: &str| name.starts_with("fb.") && name.ends_with(".bmp.gz");
    for frame_directory in list_entries(directory, |name| name.starts_with("frames_")) {
        job.host().depends_on(&frame_directory)?;
        for path in list_entries(&frame_directory, is_screenshot) {
            let path = path.to_string_lossy();
            if let Some(tick) = path.rsplit('.').nth(2).and_then(|tick| tick.parse().ok()) {
                job.add(Screenshot { tick, path: path.into() })?;
            }
        }
    }
    Ok(())
}
