//! The import job, which reads the files of a run into tables.

mod collector;
mod config;
pub mod discovery;
mod json;
mod sidecar;
mod tasks;
#[cfg(test)]
mod tests;
mod text;

use crate::tables::{ContextSwitch, PackedValue, Screenshot, Setting};
use collector::{Collector, ParsedFile};
use discovery::{find_stats_file, has_default_name, has_gem5_output, is_json_stats_file};
use runlens_plugin_api::{Error, Job, Result};
use runlens_plugin_common::pipeline::Rows;
use runlens_plugin_common::text::BLOCK_BYTES;
use std::path::{Path, PathBuf};

pub fn import_run(job: &mut Job, paths: &[PathBuf]) -> Result<()> {
    let [path] = paths else {
        return Err(Error::new(format!(
            "the statistics of several simulations cannot form one run: expected 1 path, found {}. Compare them instead.",
            paths.len()
        )));
    };
    let Some(file) = find_stats_file(path, job.host())? else {
        let message = if path.is_dir() && has_gem5_output(path) {
            "gem5 started here but wrote no statistics: there is no stats.txt with `Begin Simulation Statistics`, and no stats.json. Check gem5's output for the failure, and run it again."
        } else {
            "no gem5 statistics found. Expected a stats.txt with `Begin Simulation Statistics`, or a stats.json."
        };
        return Err(Error::at(path, message));
    };
    let parsed = import_values(job, &file)?;
    if parsed.stats.is_empty() {
        return Err(Error::at(
            &file,
            "gem5 wrote no dump. It does so when the simulation ends, or at `m5 dumpstats`.",
        ));
    }
    parsed.stats.into_iter().try_for_each(|stat| job.add(stat))?;
    parsed.dumps.into_iter().try_for_each(|dump| job.add(dump))?;
    parsed.diagnostics.into_iter().try_for_each(|diagnostic| job.add(diagnostic))?;

    job.declare::<Setting>()?;
    job.declare::<ContextSwitch>()?;
    job.declare::<Screenshot>()?;
    // A file with a custom name may share its directory with other runs, so its sidecar files are ambiguous.
    if (path.is_dir() || has_default_name(&file))
        && let Some(directory) = file.parent()
    {
        job.host().depends_on(directory)?;
        config::import_config(job, directory)?;
        tasks::import_context_switches(job, directory)?;
        tasks::import_screenshots(job, directory)?;
    }
    Ok(())
}

/// Writes the table `values` while it parses `file`, and returns the file's other contents.
fn import_values(job: &mut Job, file: &Path) -> Result<ParsedFile> {
    let host = job.host();
    let file_bytes = file.metadata()?.len().max(1) as f32;
    let report_progress =
        |byte_count: usize| host.progress("Reading", (byte_count as f32 / file_bytes).min(1.0));
    std::thread::scope(|scope| {
        let mut rows = Rows::<PackedValue>::new(scope, job);
        let mut write_values = |values: &[PackedValue]| {
            for &value in values {
                rows.push(value);
            }
        };
        let mut collector = Collector::new(file, &mut write_values);
        if is_json_stats_file(file) {
            json::read_stats(file, &mut collector)?;
        } else {
            text::read_stats(file, BLOCK_BYTES, &mut collector, &report_progress)?;
        }
        let parsed = collector.finish();
        rows.finish()?;
        Ok(parsed)
    })
}
