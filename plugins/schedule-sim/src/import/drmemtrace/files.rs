//! Finds the files of a trace, and identifies them by their content.

use super::records::{FileFormat, NEWEST_VERSION, RecordWidth};
use rayon::prelude::*;
use runlens_plugin_api::{Diagnostic, Error, Result, Severity};
use runlens_plugin_common::{Compression, decompress, fill, zip};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// The subdirectories of the tracer's output directory, in order of preference.
pub const TRACE_SUBDIRECTORIES: [&str; 2] = ["trace", "raw"];

/// Name prefixes of the auxiliary files that the tracer writes next to the per-thread files.
const AUXILIARY_FILE_PREFIXES: [&str; 7] = [
    "cpu_schedule.bin",
    "serial_schedule.bin",
    "modules.log",
    "funclist.log",
    "encodings.bin",
    "v2p.textproto",
    "v2p.bin",
];

/// Maximum number of files per directory that a probe reads.
const MAX_PROBED_FILE_COUNT: usize = 24;
const FILES_PER_PROGRESS_UPDATE: usize = 256;

#[derive(Debug)]
pub struct TraceFile {
    pub path: PathBuf,
    pub workload: u32,
    pub size_bytes: u64,
    pub width: RecordWidth,
    /// Zip members that can be read independently. Empty if the file is read as one stream.
    pub members: Vec<zip::Member>,
}

struct FileInfo {
    format: FileFormat,
    size_bytes: u64,
    /// Empty unless the file is a zip archive with an intact central directory.
    members: Vec<zip::Member>,
}

enum Candidate {
    Trace(TraceFile),
    /// Tracer output that has not been post-processed.
    Raw,
    Unrecognized,
}

/// Returns `true` if the file or directory `path` holds a trace, post-processed or raw.
pub fn is_trace(path: &Path) -> bool {
    let mut paths = list_candidate_paths(path).unwrap_or_default();
    paths.sort_by_cached_key(|path| !has_trace_name(path));
    paths
        .iter()
        .take(MAX_PROBED_FILE_COUNT)
        .any(|path| read_file_info(path).is_ok_and(|info| info.format != FileFormat::Other))
}

/// Returns the trace files of all workloads. Each directory in `paths` is one workload, and so are
/// consecutive files with the same parent and program name, as a shell glob lists them.
pub fn list_trace_files(
    paths: &[PathBuf],
    report_progress: impl Fn(f32) + Sync,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<TraceFile>> {
    let mut files = Vec::new();
    let mut workload = 0;
    for (index, path) in paths.iter().enumerate() {
        if index > 0 && !is_same_workload(&paths[index - 1], path) {
            workload += 1;
        }
        files.extend(list_workload_files(path, workload, &report_progress, diagnostics)?);
    }
    Ok(files)
}

/// Returns the trace files at `path`, or an error if there are none.
fn list_workload_files(
    path: &Path,
    workload: u32,
    report_progress: impl Fn(f32),
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<TraceFile>> {
    let candidate_paths = list_candidate_paths(path).map_err(|error| Error::at(path, error))?;
    let mut candidates = Vec::new();
    for batch in candidate_paths.chunks(FILES_PER_PROGRESS_UPDATE) {
        report_progress(candidates.len() as f32 / candidate_paths.len() as f32);
        candidates.par_extend(batch.par_iter().map(|path| classify_file(path, workload)));
    }

    let mut files = Vec::new();
    let mut first_raw_path = None;
    for (candidate_path, candidate) in candidate_paths.iter().zip(candidates) {
        match candidate.map_err(|error| Error::at(candidate_path, error))? {
            Candidate::Trace(file) => files.push(file),
            Candidate::Raw => first_raw_path = first_raw_path.or(Some(candidate_path)),
            Candidate::Unrecognized => diagnostics.push(describe_unrecognized_file(candidate_path)),
        }
    }
    match first_raw_path {
        None if files.is_empty() => return Err(no_trace_error(path)),
        Some(raw_path) if files.is_empty() => return Err(raw_output_error(raw_path)),
        Some(raw_path) => {
            let message = "skipped raw tracer output next to the post-processed trace";
            diagnostics.push(Diagnostic::new(Severity::Warning, message).file(raw_path));
        }
        None => {}
    }
    Ok(files)
}

/// Returns the directory that holds the trace files, or `None` if `path` is not a directory.
fn find_trace_directory(path: &Path) -> Option<PathBuf> {
    // Failed post-processing leaves `trace` empty. Falling back to `raw` yields a specific error.
    for name in TRACE_SUBDIRECTORIES {
        let directory = path.join(name);
        if directory.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Some(directory);
        }
    }
    path.read_dir().is_ok().then(|| path.into())
}

/// Returns the files that may be threads or cores, in the bytewise order that numbers them.
fn list_candidate_paths(path: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(directory) = find_trace_directory(path) else { return Ok(vec![path.into()]) };
    let mut paths = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_auxiliary = AUXILIARY_FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        // A dangling symlink counts as a file, so that the missing thread is reported.
        let is_file = entry.file_type()?.is_file()
            || entry.path().metadata().map_or(true, |target| target.is_file());
        if !is_auxiliary && !name.starts_with('.') && is_file {
            paths.push(entry.path());
        }
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

fn read_file_info(path: &Path) -> io::Result<FileInfo> {
    let file = File::open(path)?;
    let size_bytes = file.metadata()?.len();
    let members = match Compression::detect(&file)? {
        Compression::Zip => zip::list_members(&file, size_bytes).unwrap_or_default(),
        _ => Vec::new(),
    };
    if !zip::is_single_stream(&members) {
        return Ok(FileInfo { format: FileFormat::Other, size_bytes, members: Vec::new() });
    }
    let mut reader = match members.first() {
        Some(member) if member.inflated_bytes >= FileFormat::HEADER_BYTES as u64 => {
            member.open(file)?
        }
        _ => decompress(path)?,
    };
    let mut header = [0; FileFormat::HEADER_BYTES];
    let (length, _) = fill(&mut reader, &mut header);
    Ok(FileInfo { format: FileFormat::detect(&header[..length]), size_bytes, members })
}

fn classify_file(path: &Path, workload: u32) -> Result<Candidate> {
    let FileInfo { format, size_bytes, mut members } = read_file_info(path)?;
    let (width, version) = match format {
        FileFormat::Trace { width, version } => (width, version),
        FileFormat::Raw => return Ok(Candidate::Raw),
        FileFormat::Other => return Ok(Candidate::Unrecognized),
    };
    if version > NEWEST_VERSION {
        return Err(Error::new(format!(
            "the trace has format version {version}, and {NEWEST_VERSION} is the newest that this \
             plugin supports. Update RunLens."
        )));
    }
    // Members that split a record cannot be read independently.
    if members.iter().any(|member| member.inflated_bytes % width as u64 != 0) {
        members.clear();
    }
    Ok(Candidate::Trace(TraceFile { path: path.into(), workload, size_bytes, width, members }))
}

/// Distinguishes a truncated trace file from an unrelated file when the content is inconclusive.
fn has_trace_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split('.').skip(1).any(|extension| matches!(extension, "trace" | "memtrace" | "raw"))
}

fn is_same_workload(first: &Path, second: &Path) -> bool {
    first != second
        && first.is_file()
        && second.is_file()
        && first.parent() == second.parent()
        && get_program_prefix(first) == get_program_prefix(second)
}

/// Returns the first two components of the file name: `drmemtrace.<program>`.
fn get_program_prefix(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    Some(name.split('.').take(2).collect::<Vec<_>>().join("."))
}

fn describe_unrecognized_file(path: &Path) -> Diagnostic {
    let diagnostic = if has_trace_name(path) {
        let message = "the file is empty or truncated before its header, so the result is \
                       incomplete. Copy or post-process the trace again.";
        Diagnostic::new(Severity::Incomplete, message)
    } else {
        Diagnostic::new(Severity::Note, "not a trace file, so it is skipped")
    };
    diagnostic.file(path)
}

fn no_trace_error(path: &Path) -> Error {
    let message = "no drmemtrace records found. Open the `drmemtrace.*.dir` directory that the \
                   tracer wrote, or a file from its `trace` subdirectory.";
    Error::at(path, message)
}

fn raw_output_error(path: &Path) -> Error {
    let message = "the file is raw tracer output, which has not been post-processed into a trace. \
                   Run `drraw2trace -indir DIR` (raw2trace) on the tracer's output directory, on \
                   the machine with the traced binaries, then open that directory.";
    Error::at(path, message)
}
