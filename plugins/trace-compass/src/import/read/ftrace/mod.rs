//! Reader for the text output of tracefs, `trace-cmd report` and `perf script`.

mod body;
mod completeness;
mod line;
mod pairs;

use super::{ParsedBlock, Problem, finish_block, has_prefix, parse_integer, parse_leading_digits};
use crate::decode::is_known_event;
use crate::import::context::{ReaderContext, TaskInfo};
use crate::stream::{Chunk, EventHeader, Stream};
use body::BodyParser;
use completeness::{Completeness, LocatedNotice, Notice};
use foldhash::HashMap;
use line::Line;
use runlens_plugin_api::{Error, Labels, Result, Severity};
use runlens_plugin_common::text::{self, Block, End, Parser};
use std::path::Path;

/// Name of the dialect whose lines have a flags column.
pub const FTRACE_DIALECT: &str = "ftrace text";
const INVALID_LINE_MESSAGE: &str = "there is no event on a line, so the line is skipped";
const TRUNCATED_MESSAGE: &str =
    "the file ends in the middle of an event, which is skipped. Copy the file again.";
const LATENCY_FORMAT_MESSAGE: &str = "this is the latency format, which truncates task names. Turn off the option latency-format, or run trace-cmd report without -l.";

/// Returns the name of the dialect, or `None` if `head` is not the start of a kernel trace.
pub fn detect_dialect(head: &[u8]) -> Option<&'static str> {
    let is_event = |text: &&[u8]| !text.trim_ascii_start().starts_with(b"#");
    let mut lines =
        head.split(|&byte| byte == b'\n').filter(is_event).filter_map(Line::parse).peekable();
    match lines.peek() {
        // A profile's samples are printed in the same way, but are not kernel events.
        Some(line) if line.is_from_perf => lines
            .any(|line| is_known_event(&String::from_utf8_lossy(line.name)))
            .then_some("perf script output"),
        Some(_) => Some(FTRACE_DIALECT),
        None => (head.starts_with(b"# tracer: nop")
            || head.split(|&byte| byte == b'\n').any(line::has_latency_format))
        .then_some(FTRACE_DIALECT),
    }
}

pub fn read_events(path: &Path, labels: &Labels, context: &ReaderContext) -> Result<Stream> {
    read_in_blocks(path, text::BLOCK_BYTES, labels, context)
}

fn read_in_blocks(
    path: &Path,
    block_bytes: usize,
    labels: &Labels,
    context: &ReaderContext,
) -> Result<Stream> {
    let text = text::open(path, None).map_err(|error| Error::at(path, error))?;
    let path = path.to_owned();
    let labels = labels.clone();
    let context = context.clone();
    let create_parser = move || LineParser { labels: labels.clone(), ..LineParser::default() };
    let mut has_events = false;
    let mut completeness = Completeness::default();
    Ok(Box::new(text::parse(text, block_bytes, create_parser).map(move |(lines, extent)| {
        let ParsedLines { mut parsed, preamble, tasks, notices } = lines;
        // Invalid lines before the file's first event are a heading, and cause no warning.
        if has_events && let Some((first_line, count)) = preamble {
            let problem = Problem {
                severity: Severity::Warning,
                message: INVALID_LINE_MESSAGE,
                first_line,
                count,
            };
            parsed.problems.insert(0, problem);
        }
        completeness.check_block(&mut parsed, notices, &extent);
        has_events |= !parsed.chunk.headers.is_empty();
        for (tid, task) in tasks {
            context.record_task(tid, task);
        }
        finish_block(parsed, extent, &path, &context)
    })))
}

#[derive(Default)]
struct ParsedLines {
    parsed: ParsedBlock,
    /// The first line number and the count of the invalid lines before the block's first event.
    preamble: Option<(u64, u64)>,
    tasks: Vec<(i64, TaskInfo)>,
    notices: Vec<LocatedNotice>,
}

impl ParsedLines {
    fn add_notice(&mut self, notice: Notice, line: u64) {
        self.notices.push(LocatedNotice { notice, line, row: self.parsed.chunk.headers.len() });
    }
}

#[derive(Default)]
struct LineParser {
    labels: Labels,
    /// Each event name with its parser.
    body_parsers: Vec<(Box<[u8]>, BodyParser)>,
    parser_index_by_name: HashMap<Box<[u8]>, usize>,
    last_parser_index: usize,
    /// For each thread, whether its name and its pid have been reported.
    tasks: HashMap<i64, (bool, bool)>,
    next_chunk: Chunk,
}

impl Parser for LineParser {
    type Output = ParsedLines;

    fn parse(&mut self, block: Block) -> ParsedLines {
        let mut lines = ParsedLines::default();
        lines.parsed.chunk = std::mem::take(&mut self.next_chunk);
        let mut start = 0;
        let mut line_number = 0;
        for end in memchr::memchr_iter(b'\n', block.text) {
            let text = &block.text[std::mem::replace(&mut start, end + 1)..end];
            if self.parse_event(text, line_number, &mut lines).is_none() {
                parse_non_event(text, line_number, &mut lines);
            }
            line_number += 1;
        }
        // An unterminated last line can be complete, or truncated in the middle of a number.
        let last = block.text[start..].trim_ascii();
        if !last.is_empty() && matches!(block.end, Some(End::Complete)) {
            let event_count = lines.parsed.chunk.headers.len();
            let is_complete = match self.parse_event(last, line_number, &mut lines) {
                Some(()) => last.ends_with(b")") || is_last_event_complete(&lines.parsed.chunk),
                None => Notice::parse(last).is_some() || is_comment(last),
            };
            if !is_complete {
                lines.parsed.chunk.headers.truncate(event_count);
                lines.parsed.chunk.discard();
                lines.parsed.count_problem(
                    Severity::Incomplete,
                    TRUNCATED_MESSAGE,
                    || line_number,
                    1,
                );
            }
        }
        self.next_chunk = lines.parsed.chunk.with_similar_capacity();
        lines
    }
}

impl LineParser {
    /// Adds the event in `text` to `lines`. Returns `None` if the line is not an event.
    #[inline]
    fn parse_event(
        &mut self,
        text: &[u8],
        line_number: u64,
        lines: &mut ParsedLines,
    ) -> Option<()> {
        if text.starts_with(b"#") {
            return None;
        }
        let line = Line::parse(text)?;
        let Some(time) = line.time else {
            let message = "the times count ticks, not seconds. Record with a trace_clock such as `local` or `mono`.";
            lines.parsed.failure.get_or_insert((line_number, message.into()));
            return Some(());
        };
        if line.name == b"PERF_RECORD_LOST" {
            let count = line.body.rsplit(|&byte| byte == b' ').next().and_then(parse_integer);
            let count = count.map_or(1, i64::unsigned_abs);
            lines.add_notice(Notice::Lost { cpu: line.cpu.try_into().ok(), count }, line_number);
            return Some(());
        } else if time == 0 && line.name.starts_with(b"PERF_RECORD_") {
            // perf synthesizes these records for the threads that exist when it starts.
            return Some(());
        }
        if !self
            .body_parsers
            .get(self.last_parser_index)
            .is_some_and(|(name, _)| name.len() == line.name.len() && has_prefix(line.name, name))
        {
            self.last_parser_index =
                self.parser_index_by_name.get(line.name).copied().unwrap_or_else(|| {
                    self.body_parsers
                        .push((line.name.into(), BodyParser::new(line.name, &self.labels)));
                    *self
                        .parser_index_by_name
                        .entry(line.name.into())
                        .or_insert(self.body_parsers.len() - 1)
                });
        }
        let body_parser = &mut self.body_parsers[self.last_parser_index].1;
        let mut header = EventHeader::new(time, body_parser.name, Some(line.cpu), Some(line.tid))?;
        header.in_irq = line.in_irq;
        body_parser.parse(line.body, &self.labels, &mut lines.parsed.chunk.fields);
        lines.parsed.chunk.commit(header);
        if line.pid.is_some() || !body_parser.has_task_fields() {
            let is_named = !line.task.trim_ascii_start().starts_with(b"<") && line.tid > 0;
            let previous = self.tasks.entry(line.tid).or_default();
            let reported = (previous.0 || is_named, previous.1 || line.pid.is_some());
            if std::mem::replace(previous, reported) != reported {
                let name = is_named.then(|| line.task.trim_ascii().into());
                lines.tasks.push((line.tid, TaskInfo { name, pid: line.pid }));
            }
        }
        Some(())
    }
}

/// Returns `true` if the last event has the final field of the previous event of the same name, or
/// any field if there is no such event.
fn is_last_event_complete(chunk: &Chunk) -> bool {
    let Some((last, earlier)) = chunk.headers.split_last() else { return true };
    let list_field_names = |row| {
        chunk
            .fields
            .row(row)
            .filter(|(_, value)| value.as_text() != Some(b""))
            .map(|(name, _)| name)
    };
    let previous_row = earlier.iter().rposition(|header| header.name == last.name);
    let expected = previous_row.and_then(|previous_row| list_field_names(previous_row).last());
    list_field_names(earlier.len()).any(|name| expected.is_none_or(|expected| name == expected))
}

/// Returns `true` for a line that tracers print beside the events.
fn is_comment(text: &[u8]) -> bool {
    let line = text.trim_ascii();
    // Stacks follow their events as `=> function` in ftrace, and after a tab in perf.
    let prefixes = [
        "#",
        "=>",
        "cpus=",
        "version =",
        "CPU ",
        "TRACE:",
        "Average wakeup latency:",
        "Maximum Latency:",
        "Minimum Latency:",
        "RT task timings:",
    ];
    line.is_empty()
        || text.starts_with(b"\t")
        || prefixes.iter().any(|prefix| line.starts_with(prefix.as_bytes()))
}

fn parse_non_event(text: &[u8], line_number: u64, lines: &mut ParsedLines) {
    if let Some(notice) = Notice::parse(text) {
        return lines.add_notice(notice, line_number);
    } else if is_comment(text) {
        return;
    }
    let parsed = &mut lines.parsed;
    if line::has_latency_format(text) {
        parsed.failure.get_or_insert((line_number, LATENCY_FORMAT_MESSAGE.into()));
    } else if parsed.chunk.headers.is_empty() {
        lines.preamble.get_or_insert((line_number, 0)).1 += 1;
    } else {
        parsed.count_problem(Severity::Warning, INVALID_LINE_MESSAGE, || line_number, 1);
    }
}

#[cfg(test)]
mod tests;
