//! Reads the schedule that the tracer recorded: `cpu_schedule.bin.zip` or `serial_schedule.bin.gz`.

use crate::digest::Input;
use runlens_plugin_api::{Error, Result};
use runlens_plugin_common::decompress;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;

const ENTRY_BYTES: usize = 32;
/// About 30 million entries. Real schedules have one entry per few thousand instructions.
const MAX_SCHEDULE_BYTES: u64 = 1 << 30;
/// Earlier versions store instruction numbers modulo [`LEGACY_CHUNK_INSTRUCTIONS`].
const FIRST_VERSION_WITH_ABSOLUTE_NUMBERS: u64 = 5;
const LEGACY_CHUNK_INSTRUCTIONS: u64 = 10_000_000;

/// A range of one thread's instructions that ran on one CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Segment {
    pub thread: usize,
    pub timestamp: u64,
    /// The 1-based number of the first instruction, or 0 at the start of the thread.
    pub start: u64,
    /// The number of the first instruction after the segment.
    pub stop: u64,
}

/// Map from CPU id to the segments that ran on it.
pub type CpuSchedule = BTreeMap<u64, Vec<Segment>>;

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub tid: u64,
    pub timestamp: u64,
    pub cpu: u64,
    pub start: u64,
}

pub fn read_schedule(path: &Path, inputs: &[Input]) -> Result<CpuSchedule> {
    read_entries(path)
        .and_then(|entries| build_schedule(&entries, inputs))
        .map_err(|error| Error::at(path, error))
}

fn read_entries(path: &Path) -> Result<Vec<Entry>> {
    const REMEDY: &str = "Choose the cpu_schedule.bin.zip in the trace's directory.";
    let mut bytes = Vec::new();
    decompress(path)?
        .take(MAX_SCHEDULE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::new(format!("the schedule is truncated or corrupt ({error})")))?;
    if bytes.len() as u64 > MAX_SCHEDULE_BYTES {
        return Err(Error::new(format!("the schedule exceeds the limit of 1 GiB. {REMEDY}")));
    }
    let (entries, trailing_bytes) = bytes.as_chunks::<ENTRY_BYTES>();
    if !trailing_bytes.is_empty() {
        return Err(Error::new(format!(
            "the file is not a valid schedule: expected a multiple of {ENTRY_BYTES} bytes, found \
             {}. {REMEDY}",
            bytes.len()
        )));
    }
    if entries.is_empty() {
        return Err(Error::new(
            "the schedule is empty. DynamoRIO fills it only for traces compressed as zip.",
        ));
    }
    Ok(entries.iter().map(parse_entry).collect())
}

fn parse_entry(bytes: &[u8; ENTRY_BYTES]) -> Entry {
    let read_word = |index: usize| u64::from_le_bytes(bytes.as_chunks::<8>().0[index]);
    Entry { tid: read_word(0), timestamp: read_word(1), cpu: read_word(2), start: read_word(3) }
}

pub fn build_schedule(entries: &[Entry], inputs: &[Input]) -> Result<CpuSchedule> {
    let segments = resolve_segments(entries, inputs)?;
    let mut schedule = CpuSchedule::new();
    // The tid of each CPU's last entry, unless a superseded entry of another thread followed it.
    let mut last_tid_by_cpu = HashMap::new();
    for (entry, segment) in entries.iter().zip(segments) {
        let cpu_segments = schedule.entry(entry.cpu).or_default();
        let is_same_thread = last_tid_by_cpu.get(&entry.cpu) == Some(&entry.tid);
        match (segment, cpu_segments.last_mut()) {
            (None, _) if is_same_thread => {}
            (None, _) => {
                last_tid_by_cpu.remove(&entry.cpu);
            }
            (Some(next), Some(last)) if is_same_thread && last.stop == next.start => {
                last.stop = next.stop;
            }
            (Some(next), _) => {
                cpu_segments.push(next);
                last_tid_by_cpu.insert(entry.cpu, entry.tid);
            }
        }
    }
    Ok(schedule)
}

/// Returns the segment of each entry, or `None` if a later entry with the same start supersedes it.
fn resolve_segments(entries: &[Entry], inputs: &[Input]) -> Result<Vec<Option<Segment>>> {
    let entry_indices_by_thread = group_entries_by_thread(entries, inputs)?;
    let mut segments: Vec<Option<Segment>> = vec![None; entries.len()];
    for (thread, (input, mut indices)) in inputs.iter().zip(entry_indices_by_thread).enumerate() {
        let tid = input.tid;
        if indices.is_empty() {
            return Err(mismatch_error(&format!("thread {tid} is not in the schedule")));
        }
        indices.sort_by_key(|&index| (entries[index].timestamp, entries[index].start));
        let mut wraparound_offset = 0;
        let mut previous_index = None::<usize>;
        for index in indices {
            let Entry { timestamp, start, .. } = entries[index];
            if let Some(previous) = previous_index
                && start < entries[previous].start
            {
                if input.version >= FIRST_VERSION_WITH_ABSOLUTE_NUMBERS
                    || entries[previous].start <= LEGACY_CHUNK_INSTRUCTIONS / 2
                {
                    return Err(mismatch_error(&format!(
                        "the instruction numbers of thread {tid} decrease from {} to {start}",
                        entries[previous].start
                    )));
                }
                wraparound_offset += LEGACY_CHUNK_INSTRUCTIONS;
            }
            let start = start.saturating_add(wraparound_offset);
            if let Some(previous) = previous_index.replace(index) {
                let closed = segments[previous].map(|segment| Segment { stop: start, ..segment });
                segments[previous] = closed.filter(|segment| segment.start < segment.stop);
            }
            segments[index] = Some(Segment { thread, timestamp, start, stop: u64::MAX });
        }
    }
    Ok(segments)
}

/// Returns the indices in `entries` for each of `inputs`.
fn group_entries_by_thread(entries: &[Entry], inputs: &[Input]) -> Result<Vec<Vec<usize>>> {
    let thread_by_tid: HashMap<u64, usize> =
        inputs.iter().map(|input| input.tid).zip(0..).collect();
    let mut indices_by_thread = vec![Vec::new(); inputs.len()];
    for (index, entry) in entries.iter().enumerate() {
        let Some(&thread) = thread_by_tid.get(&entry.tid) else {
            return Err(mismatch_error(&format!("thread {} is not in the trace", entry.tid)));
        };
        indices_by_thread[thread].push(index);
    }
    Ok(indices_by_thread)
}

fn mismatch_error(reason: &str) -> Error {
    Error::new(format!("{reason}. Use the schedule that was recorded with this trace."))
}
