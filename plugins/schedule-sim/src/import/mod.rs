//! The probe and import jobs, for drmemtrace traces and for CSV files of loop iteration costs.

pub mod drmemtrace;
pub mod loop_costs;

use crate::digest::{self, Input};
use drmemtrace::files;
use runlens_plugin_api::{Diagnostic, Error, Job, Property, Result, Severity};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const TRACE_CONFIDENCE: u8 = 95;

/// Returns the confidence, from 0 to 100, that this plugin can import `path`.
pub fn probe_path(job: &Job, path: &Path) -> Result<u8> {
    register_subdirectories(job, path)?;
    Ok(if files::is_trace(path) { TRACE_CONFIDENCE } else { loop_costs::probe_file(path) })
}

pub fn import_paths(job: &mut Job, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        register_subdirectories(job, path)?;
    }
    if let Some(first_path) = paths.first()
        && !files::is_trace(first_path)
        && let Some(cost_file) = loop_costs::find_cost_file(first_path)
    {
        if paths.len() > 1 {
            let message = format!(
                "a file of loop costs must be the only input of its run, but {} paths were given. \
                 Open one file, or compare them.",
                paths.len()
            );
            return Err(Error::at(&cost_file, message));
        }
        return loop_costs::import_costs(job, &cost_file);
    }
    import_trace(job, paths)
}

/// Registers the subdirectories that may hold trace files as cache dependencies. The host tracks
/// only the direct entries of `path`.
fn register_subdirectories(job: &Job, path: &Path) -> Result<()> {
    for name in files::TRACE_SUBDIRECTORIES {
        job.host().depends_on(&path.join(name))?;
    }
    Ok(())
}

fn import_trace(job: &mut Job, paths: &[PathBuf]) -> Result<()> {
    let host = job.host();
    let mut diagnostics = Vec::new();
    let trace_files = files::list_trace_files(
        paths,
        |fraction| host.progress("Listing the files", fraction),
        &mut diagnostics,
    )?;
    let inputs = drmemtrace::read_inputs(
        &trace_files,
        |fraction| host.progress("Reading the trace", fraction),
        &mut diagnostics,
    )?;
    digest::write_digest(job, &inputs)?;
    write_properties(job, &inputs)?;
    if inputs.iter().any(|input| digest::is_legacy(input.version) && !input.is_core_sharded()) {
        let message = "traces before version 6 have no system call latencies, so every call that \
                       may block counts as a short block";
        job.add(Diagnostic::new(Severity::Note, message))?;
    }
    diagnostics.into_iter().try_for_each(|diagnostic| job.add(diagnostic))
}

fn write_properties(job: &mut Job, inputs: &[Input]) -> Result<()> {
    let architectures = inputs.iter().filter_map(Input::get_architecture).map(String::from);
    write_list_property(job, "architecture", architectures.collect())?;
    let versions = inputs.iter().map(|input| input.version).filter(|&version| version > 0);
    write_list_property(
        job,
        "trace version",
        versions.map(|version| version.to_string()).collect(),
    )?;
    job.add(Property::new("trace files", inputs.len()))
}

/// Writes `values` as one comma-separated property, unless there are none.
fn write_list_property(job: &mut Job, name: &str, values: BTreeSet<String>) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    job.add(Property::new(name, Vec::from_iter(values).join(", ")))
}
