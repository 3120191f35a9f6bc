//! Reads drmemtrace files into a digest.
//!
//! [`files`] lists the files, [`scan`] reads their chunks in parallel, and [`merge`] joins the
//! chunks of each file into one [`Input`].

pub mod cpu_schedule;
pub mod files;
mod merge;
mod records;
mod scan;
#[cfg(test)]
mod tests;

use crate::digest::Input;
use files::TraceFile;
use rayon::prelude::*;
use runlens_plugin_api::{Diagnostic, Error, Result, Severity};
use runlens_plugin_common::{decompress, zip};
use scan::ScannedChunk;
use std::cmp::Reverse;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};

const TYPICAL_COMPRESSION_RATIO: u64 = 20;
const BYTES_PER_PROGRESS_UPDATE: u64 = 32 << 20;

/// An independently readable part of a file: a zip member, or the entire file.
struct Chunk<'a> {
    file: &'a TraceFile,
    member: Option<&'a zip::Member>,
    /// The index among the chunks of all files.
    index: usize,
}

impl Chunk<'_> {
    /// Returns the uncompressed size, which is exact only for a zip member.
    fn estimate_size_bytes(&self) -> u64 {
        match self.member {
            Some(member) => member.inflated_bytes,
            None => self.file.size_bytes.saturating_mul(TYPICAL_COMPRESSION_RATIO),
        }
    }

    /// Holds the file open only during the call, so that large traces stay within the file
    /// descriptor limit.
    fn scan_records(&self, buffer: &mut Vec<u8>, on_bytes_read: &dyn Fn(usize)) -> ScannedChunk {
        let path = &self.file.path;
        let reader = match self.member {
            Some(member) => File::open(path).and_then(|file| member.open(file)),
            None => decompress(path),
        };
        scan::scan_chunk(reader, self.file.width, buffer, on_bytes_read)
    }
}

/// Reads `files` in parallel. A truncated or corrupt file is read up to the error, which is added
/// to `diagnostics`.
pub fn read_inputs(
    files: &[TraceFile],
    report_progress: impl Fn(f32) + Sync,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<Input>> {
    let mut scanned_chunks = scan_chunks(list_chunks(files), report_progress).into_iter();
    let mut inputs = Vec::new();
    for file in files {
        let chunk_count = file.members.len().max(1);
        let (input, diagnostic) =
            merge::merge_chunks(file, scanned_chunks.by_ref().take(chunk_count).collect());
        if let Some(diagnostic) = diagnostic {
            diagnostics.push(diagnostic.file(&file.path));
        }
        inputs.extend(input);
    }
    validate_inputs(&inputs, diagnostics)?;
    Ok(inputs)
}

fn list_chunks(files: &[TraceFile]) -> Vec<Chunk<'_>> {
    let mut chunks = Vec::new();
    for file in files {
        if file.members.is_empty() {
            chunks.push(Chunk { file, member: None, index: chunks.len() });
        }
        for member in &file.members {
            chunks.push(Chunk { file, member: Some(member), index: chunks.len() });
        }
    }
    chunks
}

/// Scans `chunks` in parallel, and returns the results in the order of [`Chunk::index`].
fn scan_chunks(mut chunks: Vec<Chunk>, report_progress: impl Fn(f32) + Sync) -> Vec<ScannedChunk> {
    // Starting with the largest chunks balances the load of the worker threads.
    chunks.sort_by_key(|chunk| Reverse(chunk.estimate_size_bytes()));

    let total_bytes = chunks.iter().map(|chunk| chunk.estimate_size_bytes() as f32).sum::<f32>();
    let bytes_read = AtomicU64::new(0);
    let on_bytes_read = |byte_count: usize| {
        let previous = bytes_read.fetch_add(byte_count as u64, Ordering::Relaxed);
        if previous % BYTES_PER_PROGRESS_UPDATE + byte_count as u64 >= BYTES_PER_PROGRESS_UPDATE {
            report_progress((previous as f32 / total_bytes).min(1.0));
        }
    };
    let mut results: Vec<_> = chunks
        .iter()
        .par_bridge()
        .map_init(Vec::new, |buffer, chunk| {
            (chunk.index, chunk.scan_records(buffer, &on_bytes_read))
        })
        .collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, scanned_chunk)| scanned_chunk).collect()
}

/// Returns an error if `inputs` is empty or cannot form one run.
fn validate_inputs(inputs: &[Input], diagnostics: &[Diagnostic]) -> Result<()> {
    let Some(first) = inputs.first() else {
        let cause =
            diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Incomplete);
        return Err(Error::new(cause.map_or("no trace files".into(), ToString::to_string)));
    };
    for input in inputs {
        let reason = if input.is_core_sharded() != first.is_core_sharded() {
            "per-core files and per-thread files cannot form one run. Open them separately."
        } else if input.is_core_sharded() && input.workload != first.workload {
            "a core-sharded trace is a complete schedule. Open it without other workloads."
        } else if input.is_whole_system() && !input.is_core_sharded() {
            "a whole-system trace cannot be rescheduled. Open its core-sharded files."
        } else {
            continue;
        };
        return Err(Error::new(format!("{}: {reason}", input.file)));
    }
    Ok(())
}
