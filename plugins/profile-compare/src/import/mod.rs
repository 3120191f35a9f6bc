//! The import job, which reads a profile into tables, and a reader for each format.

mod aggregate;
mod context;
mod folded;
mod format;
mod maqao;
mod perf_data;
mod report;
mod script;
#[cfg(test)]
mod tests;

pub use format::{Format, detect_format};

use crate::tables;
use context::{Options, ReaderContext};
use runlens_plugin_api::{Error, Job, Param, ParamKind, Result};
use std::path::{Path, PathBuf};

pub fn create_params() -> Vec<Param> {
    let symfs = Param::new("symfs", "Binaries", ParamKind::File, serde_json::Value::Null)
        .shared()
        .cosmetic()
        .help(
            "For perf.data: one recorded binary, or a directory that contains the recorded \
             binaries directly or under their original paths",
        );
    let event = Param::new("event", "Event", ParamKind::Text, "")
        .choices_from(tables::EVENTS, "event")
        .help("The sampled event to show. The default is the event that best measures time.");
    vec![symfs, event]
}

pub fn import_profiles(job: &mut Job, paths: &[PathBuf], options: &Options) -> Result<()> {
    let [path] = paths else {
        return Err(Error::new(format!(
            "expected one profile for a run, found {} paths. Compare them instead.",
            paths.len()
        )));
    };
    if let Some(symfs) = &options.symfs {
        symfs.metadata().map_err(|error| Error::at(symfs, error))?;
    }
    let format = detect_format(path);
    if !path.is_dir() || format.is_some() {
        return import_file(job, path, format, options, false);
    }
    // The probe does not match a directory of profiles, but the bundled sample is one.
    let mut files: Vec<_> = path.read_dir()?.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| detect_format(file).is_some());
    files.sort();
    if files.is_empty() {
        return Err(Error::at(
            path,
            "the directory contains no profile: expected output of perf or MAQAO, or folded stacks",
        ));
    }
    for file in &files {
        import_file(job, file, detect_format(file), options, true)?;
    }
    Ok(())
}

fn import_file(
    job: &mut Job,
    path: &Path,
    format: Option<Format>,
    options: &Options,
    is_directory_entry: bool,
) -> Result<()> {
    let host = job.host();
    let report_progress = |fraction| host.progress("Reading", fraction);
    let mut context = ReaderContext::new(path, options, &report_progress);
    let profiles = format::read_profiles(&mut context, format)?;
    for dependency in &context.dependencies {
        host.depends_on(dependency)?;
    }
    let has_several_runs = profiles.len() > 1;
    for mut profile in profiles {
        if !has_several_runs {
            profile.metadata.label = path.file_name().unwrap_or_default().to_string_lossy().into();
        }
        if has_several_runs || is_directory_entry {
            job.begin_run(&profile.metadata.label)?;
        }
        for diagnostic in &context.diagnostics {
            job.add(diagnostic.clone())?;
        }
        tables::write_profile(job, profile)?;
    }
    Ok(())
}
