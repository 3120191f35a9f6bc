//! Merges the scanned chunks of a file, and drops the records that each chunk repeats.

use super::files::TraceFile;
use super::scan::{RecordKind, ScannedChunk};
use crate::digest::{Input, Item, ItemKind};
use runlens_plugin_api::{Diagnostic, Severity};
use std::collections::HashSet;
use std::io;
use std::mem::take;

/// Returns the digest of `file`, unless it has no thread record, and a diagnostic for any problem.
pub fn merge_chunks(
    file: &TraceFile,
    chunks: Vec<ScannedChunk>,
) -> (Option<Input>, Option<Diagnostic>) {
    let input = Input {
        file: file.path.display().to_string(),
        workload: file.workload,
        ..Input::default()
    };
    let mut merger = ChunkMerger { input, ..ChunkMerger::default() };
    let mut error = Some(io::ErrorKind::UnexpectedEof.into());
    for chunk in chunks {
        for record in chunk.records {
            merger.instructions += record.instructions;
            merger.add_record(record.kind, record.value);
        }
        merger.instructions += chunk.instructions;
        if chunk.error.is_some() {
            error = chunk.error;
            break;
        } else if let Some(has_footer) = chunk.ends_with_footer {
            error = (!has_footer).then(|| io::ErrorKind::UnexpectedEof.into());
        }
    }
    merger.push_item(ItemKind::End, 0);
    let ChunkMerger { input, current_tid, has_other_threads, .. } = merger;
    let diagnostic = if let Some(error) = error {
        let message = describe_read_error(&error, input.count_instructions());
        Some(Diagnostic::new(Severity::Incomplete, message))
    } else if current_tid.is_none() {
        let message = "the file has no thread record, so it is skipped";
        Some(Diagnostic::new(Severity::Incomplete, message))
    } else if has_other_threads {
        let message = "the file interleaves several threads, which count as one here, as in \
                       DynamoRIO. Use a trace with a file for each thread.";
        Some(Diagnostic::new(Severity::Warning, message))
    } else {
        None
    };
    (current_tid.map(|_| input), diagnostic)
}

fn describe_read_error(error: &io::Error, instructions: u64) -> String {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        format!(
            "the file is truncated after {instructions} instructions, so the result is incomplete. \
             Copy or post-process the trace again."
        )
    } else {
        format!(
            "the file is corrupt ({error}), so the result is incomplete and the {instructions} \
             instructions read from it may be wrong. Copy or post-process the trace again."
        )
    }
}

#[derive(Default)]
struct ChunkMerger {
    input: Input,
    /// The number of instructions since the last item.
    instructions: u64,
    current_tid: Option<u64>,
    /// Whether a per-thread file contains a record of another thread.
    has_other_threads: bool,
    /// Threads whose next timestamp and CPU id duplicate those of the previous chunk.
    pending_duplicates: HashSet<Option<u64>>,
}

impl ChunkMerger {
    fn add_record(&mut self, record_kind: RecordKind, value: u64) {
        match record_kind {
            RecordKind::Process if self.input.pid == 0 => self.input.pid = value,
            RecordKind::Process => {}
            RecordKind::FileType => self.input.file_type = value,
            RecordKind::ChunkEnd => {
                self.pending_duplicates.insert(self.current_tid);
                self.add_other_marker();
            }
            RecordKind::CpuId if self.pending_duplicates.remove(&self.current_tid) => {}
            RecordKind::CpuId | RecordKind::Item(ItemKind::OtherMarker) => self.add_other_marker(),
            RecordKind::Item(ItemKind::Timestamp)
                if self.pending_duplicates.contains(&self.current_tid) => {}
            RecordKind::Item(ItemKind::ThreadId) => {
                if self.current_tid.replace(value).is_none() {
                    self.input.tid = value;
                } else if self.input.is_core_sharded() {
                    self.push_item(ItemKind::ThreadId, value);
                } else {
                    self.has_other_threads |= value != self.input.tid;
                }
            }
            RecordKind::Item(ItemKind::Idle | ItemKind::Wait) if !self.input.is_core_sharded() => {}
            RecordKind::Item(kind) => {
                if kind == ItemKind::Version && self.input.version == 0 {
                    self.input.version = value;
                }
                self.push_item(kind, value);
            }
        }
    }

    /// Adds an [`ItemKind::OtherMarker`] if it is the first record of a residency.
    fn add_other_marker(&mut self) {
        let last_kind = self.input.items.last().map(|item| item.kind);
        if self.instructions == 0
            && matches!(
                last_kind,
                None | Some(ItemKind::ThreadId | ItemKind::Idle | ItemKind::Wait)
            )
        {
            self.push_item(ItemKind::OtherMarker, 0);
        }
    }

    fn push_item(&mut self, kind: ItemKind, value: u64) {
        self.input.items.push(Item { instructions: take(&mut self.instructions), kind, value });
    }
}
