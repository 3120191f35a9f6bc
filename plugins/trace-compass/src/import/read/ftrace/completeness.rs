//! Compares the tracer's metadata about a recording with the events in the file.

use super::line::parse_timestamp;
use super::{INVALID_LINE_MESSAGE, TRUNCATED_MESSAGE};
use crate::import::read::{LOST_EVENTS_MESSAGE, ParsedBlock, parse_leading_digits};
use crate::stream::{EventHeader, Loss};
use foldhash::HashSet;
use memchr::memmem;
use runlens_plugin_api::Severity;
use runlens_plugin_common::text::{End, Extent};

const OVERWRITTEN_MESSAGE: &str =
    "the start of the trace was overwritten. Record with larger buffers.";
const OVERWRITE_MODE_MESSAGE: &str = "the trace was recorded with --overwrite, so its start may be overwritten. Record without that option.";
const MISSING_EVENTS_MESSAGE: &str = "the trace is truncated: an event that entries-in-buffer counts is missing. Copy the whole file.";
const EARLY_END_MESSAGE: &str = "the trace is truncated: it ends before the header's `time of last sample`. Copy the whole file.";
/// perf's header rounds times down to microseconds, and so may `perf script`.
const HEADER_RESOLUTION_NS: i64 = 1000;

/// A line that describes the recording.
pub enum Notice {
    /// `# entries-in-buffer/entries-written: 60/801`
    EntryCounts {
        buffered: u64,
        written: u64,
    },
    /// `##### CPU 1 buffer started ####`, which tracefs prints only after an overrun.
    BufferStarted,
    /// `CPU:1 [LOST 120 EVENTS]`, trace-cmd's `CPU:1 [120 EVENTS DROPPED]`, or perf's forms.
    Lost {
        cpu: Option<u32>,
        count: u64,
    },
    /// From `perf script --header`.
    LastSampleTime(i64),
    OverwriteMode,
}

pub struct LocatedNotice {
    pub notice: Notice,
    /// Line number within the block.
    pub line: u64,
    /// Index of the next event within the block.
    pub row: usize,
}

impl Notice {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let line = text.trim_ascii();
        // Fast path: most non-event lines are stack frames.
        if !matches!(line.first()?, b'#' | b'P') && !line.ends_with(b"]") {
            return None;
        }
        let find_after = |marker: &[u8]| Some(&line[memmem::find(line, marker)? + marker.len()..]);
        if let Some(counts) = find_after(b"entries-in-buffer/entries-written: ") {
            let (buffered, rest) = parse_leading_digits(counts)?;
            let (written, _) = parse_leading_digits(rest.strip_prefix(b"/")?)?;
            Some(Self::EntryCounts { buffered, written })
        } else if line.starts_with(b"##### CPU ") && find_after(b"buffer started").is_some() {
            Some(Self::BufferStarted)
        } else if let Some(rest) = find_after(b"CPU:")
            && find_after(b"EVENTS").is_some()
            && !line.starts_with(b"#")
        {
            // trace-cmd may print the name of the instance first.
            let cpu = parse_leading_digits(rest).and_then(|(cpu, _)| cpu.try_into().ok());
            let count = find_after(b"[LOST ").or(find_after(b"[")).and_then(parse_leading_digits);
            Some(Self::Lost { cpu, count: count.map_or(1, |(count, _)| count) })
        } else if line.starts_with(b"Processed ") {
            let (count, _) = parse_leading_digits(find_after(b" and lost ")?)?;
            Some(Self::Lost { cpu: None, count })
        } else if let Some(time) = line.strip_prefix(b"# time of last sample : ") {
            Some(Self::LastSampleTime(parse_timestamp(&[time, b":"].concat())?.0?))
        } else if line.starts_with(b"# event : ") && find_after(b"write_backward = 1").is_some() {
            Some(Self::OverwriteMode)
        } else {
            None
        }
    }
}

/// State that is carried from one block of a file to the next.
#[derive(Default)]
pub struct Completeness {
    expected_entry_count: u64,
    entry_count: u64,
    expected_end: Option<i64>,
    last_time: Option<i64>,
    is_start_overwritten: bool,
    has_marked_start: bool,
    /// CPUs that have had an event, and the latest of them.
    started_cpus: HashSet<Option<u32>>,
    last_cpu: Option<u32>,
    /// CPUs whose next event follows lost ones.
    lossy_cpus: HashSet<Option<u32>>,
}

impl Completeness {
    /// Adds the problems that `notices` imply, and marks the events that follow a loss.
    pub fn check_block(
        &mut self,
        parsed: &mut ParsedBlock,
        notices: Vec<LocatedNotice>,
        extent: &Extent,
    ) {
        let mut next_row = 0;
        for LocatedNotice { notice, line, row } in notices {
            self.mark_events(&mut parsed.chunk.headers[next_row..row]);
            next_row = row;
            self.apply_notice(notice, line, parsed);
        }
        self.mark_events(&mut parsed.chunk.headers[next_row..]);
        if self.is_start_overwritten
            && !self.has_marked_start
            && let Some(first) = parsed.chunk.headers.first_mut()
        {
            first.loss = Loss::TraceStart;
            self.has_marked_start = true;
        }
        let count_problems = |message: &str| -> u64 {
            let matches = parsed.problems.iter().filter(|problem| problem.message == message);
            matches.map(|problem| problem.count).sum()
        };
        // An invalid line has a separate warning, so it does not count as missing.
        self.entry_count +=
            parsed.chunk.headers.len() as u64 + count_problems(INVALID_LINE_MESSAGE);
        if matches!(extent.end, Some(End::Complete)) && count_problems(TRUNCATED_MESSAGE) == 0 {
            self.check_end(parsed, extent.lines.saturating_sub(1));
        }
    }

    fn mark_events(&mut self, headers: &mut [EventHeader]) {
        for header in headers {
            self.last_time = self.last_time.max(Some(header.time));
            let cpu = header.cpu();
            if cpu != self.last_cpu {
                self.last_cpu = cpu;
                self.started_cpus.insert(cpu);
            }
            if !self.lossy_cpus.is_empty() && self.lossy_cpus.remove(&cpu) {
                header.loss = Loss::PrecedingEvents;
            }
        }
    }

    fn apply_notice(&mut self, notice: Notice, line: u64, parsed: &mut ParsedBlock) {
        let mut overwritten_message = None;
        match notice {
            Notice::EntryCounts { buffered, written } => {
                self.expected_entry_count = self.expected_entry_count.saturating_add(buffered);
                if buffered < written {
                    overwritten_message = Some(OVERWRITTEN_MESSAGE);
                }
            }
            Notice::BufferStarted => overwritten_message = Some(OVERWRITTEN_MESSAGE),
            Notice::OverwriteMode => overwritten_message = Some(OVERWRITE_MODE_MESSAGE),
            Notice::LastSampleTime(time) => self.expected_end = Some(time),
            Notice::Lost { cpu: None, count } => {
                parsed.count_problem(Severity::Warning, LOST_EVENTS_MESSAGE, || line, count)
            }
            Notice::Lost { cpu, count } => {
                self.lossy_cpus.insert(cpu);
                if self.started_cpus.contains(&cpu) {
                    parsed.count_problem(Severity::Warning, LOST_EVENTS_MESSAGE, || line, count);
                } else {
                    overwritten_message = Some(OVERWRITTEN_MESSAGE);
                }
            }
        }
        if let Some(message) = overwritten_message
            && !std::mem::replace(&mut self.is_start_overwritten, true)
        {
            parsed.count_problem(Severity::Incomplete, message, || line, 1);
        }
    }

    fn check_end(&self, parsed: &mut ParsedBlock, last_line: u64) {
        let missing_count = self.expected_entry_count.saturating_sub(self.entry_count);
        let ends_early = self.expected_end.is_some_and(|expected| {
            self.last_time.is_none_or(|time| time < expected - HEADER_RESOLUTION_NS)
        });
        if missing_count > 0 {
            parsed.count_problem(
                Severity::Incomplete,
                MISSING_EVENTS_MESSAGE,
                || last_line,
                missing_count,
            );
        } else if ends_early {
            parsed.count_problem(Severity::Incomplete, EARLY_END_MESSAGE, || last_line, 1);
        }
    }
}
