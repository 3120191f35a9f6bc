//! Imports files as runs. Several files are repeats of one run, and one file may contain several runs.

mod autoperf_report;
mod autoperf_results;
mod event_table;
mod format;
mod likwid;
mod metric_series;
mod perf;
mod source;
#[cfg(test)]
mod tests;

pub use format::SUPPORTED_FORMATS;

use crate::model::{IndexMap, Measurement};
use crate::tables;
use format::Format;
use runlens_plugin_api::{Diagnostic, Error, Job, Result, Severity};
use runlens_plugin_common::text::BLOCK_BYTES;
use source::Source;
use std::path::{Path, PathBuf};

/// The file that autoperf writes into its output directory.
const RESULTS_FILE_NAME: &str = "results.csv";
/// The limit exists because each run needs separate analysis jobs.
const MAX_RUN_COUNT: usize = 500;

/// Returns the plugin's confidence that it can import `path`, or 0.
pub fn probe_path(path: &Path) -> u8 {
    Format::detect(&resolve_file(path)).map_or(0, Format::get_confidence)
}

/// Returns autoperf's results file if `path` is a directory, and otherwise `path`.
fn resolve_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RESULTS_FILE_NAME) } else { path.into() }
}

fn derive_run_name(path: &Path) -> String {
    let name = if path.ends_with(RESULTS_FILE_NAME) {
        path.parent().and_then(Path::file_name)
    } else {
        path.file_stem()
    };
    name.unwrap_or_default().to_string_lossy().into()
}

struct InputFile {
    path: PathBuf,
    /// Whether it was found by listing a directory, in which case it is not a repeat of other files.
    is_separate_run: bool,
}

fn list_input_files(paths: &[PathBuf]) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for path in paths {
        let file_path = resolve_file(path);
        if file_path.exists() {
            files.push(InputFile { path: file_path, is_separate_run: false });
            continue;
        }
        let entries = path.read_dir()?.flatten().map(|entry| entry.path());
        let mut file_paths: Vec<_> =
            entries.filter(|path| Format::detect(path).is_some()).collect();
        if file_paths.is_empty() {
            let message = format!(
                "the directory contains no {RESULTS_FILE_NAME} and no other file of event counts"
            );
            return Err(Error::at(path, message));
        }
        file_paths.sort_by(|a, b| natord::compare(&derive_run_name(a), &derive_run_name(b)));
        files.extend(file_paths.into_iter().map(|path| InputFile { path, is_separate_run: true }));
    }
    Ok(files)
}

/// The executions of one run.
#[derive(Default)]
struct ImportedRun<'a> {
    /// Each with the index of its repeat.
    measurements: Vec<(u32, Measurement)>,
    /// The file of each measurement.
    files: Vec<&'a Path>,
}

impl ImportedRun<'_> {
    /// Returns the diagnostics and failures of all repeats. Equal ones are merged and counted.
    fn collect_diagnostics(&self) -> Vec<Diagnostic> {
        let iter_measurements = || self.measurements.iter().map(|(_, measurement)| measurement);
        let has_valid_repeat = iter_measurements().any(|measurement| measurement.failure.is_none());
        let mut merged = IndexMap::<_, Diagnostic>::default();
        for (measurement, file) in iter_measurements().zip(&self.files) {
            let failure = measurement.failure.as_ref().map(|failure| {
                let effect = if has_valid_repeat { " This repeat is excluded." } else { "" };
                let message = format!("{}.{effect} {}", failure.reason, failure.remedy);
                let diagnostic = Diagnostic::new(Severity::Incomplete, message).file(file);
                Diagnostic { line: Some(failure.line), ..diagnostic }
            });
            for diagnostic in measurement.diagnostics.iter().chain(&failure) {
                merged
                    .entry((diagnostic.file.clone(), diagnostic.message.clone()))
                    .and_modify(|earlier| earlier.count += diagnostic.count)
                    .or_insert_with(|| diagnostic.clone());
            }
        }
        merged.into_values().collect()
    }
}

pub fn import_paths(job: &mut Job, paths: &[PathBuf]) -> Result<()> {
    let files = list_input_files(paths)?;
    let runs = read_runs(job, &files)?;
    let has_several_runs = runs.len() > 1;
    for (title, run) in runs {
        let name = if title.is_empty() { derive_run_name(&files[0].path) } else { title };
        if has_several_runs {
            job.begin_run(&name)?;
        }
        for diagnostic in run.collect_diagnostics() {
            job.add(diagnostic)?;
        }
        tables::write_run(job, &name, &run.measurements)?;
    }
    Ok(())
}

/// Returns the runs keyed by title. The files that are repeats of one run share the empty title.
fn read_runs<'a>(job: &Job, files: &'a [InputFile]) -> Result<IndexMap<String, ImportedRun<'a>>> {
    let host = job.host();
    let report_progress = |fraction| host.progress("Reading", fraction);
    let mut runs = IndexMap::<String, ImportedRun>::default();
    let mut repeat_indices = 0..;
    for InputFile { path, is_separate_run } in files {
        host.depends_on(path)?;
        let measurements =
            format::read_measurements(Source::new(path, BLOCK_BYTES, &report_progress))?;
        let has_one_run = has_one_title(&measurements);
        for (measurement, repeat) in measurements.into_iter().zip(&mut repeat_indices) {
            let title = if has_one_run && !is_separate_run {
                String::new()
            } else if has_one_run || measurement.title.is_empty() {
                derive_run_name(path)
            } else {
                measurement.title.clone()
            };
            let run = runs.entry(title).or_default();
            run.measurements.push((repeat, measurement));
            run.files.push(path);
        }
        if runs.len() > MAX_RUN_COUNT {
            let message = format!(
                "found {} runs, but the limit is {MAX_RUN_COUNT}. Split the input.",
                runs.len()
            );
            return Err(Error::at(path, message));
        }
    }
    Ok(runs)
}

fn has_one_title(measurements: &[Measurement]) -> bool {
    // An execution that failed before its title may be a repeat of any command.
    let mut titles = measurements
        .iter()
        .filter(|measurement| measurement.failure.is_none() || !measurement.title.is_empty())
        .map(|measurement| &measurement.title);
    let first_title = titles.next();
    titles.all(|title| Some(title) == first_title)
}
