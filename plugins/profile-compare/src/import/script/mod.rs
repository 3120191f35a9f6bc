//! Reads the output of `perf script`: a header for each sample, then its frames, innermost first.

mod syntax;

use super::aggregate::{EventId, Sample, SampleAggregator, WORKLOAD_COMM};
use super::context::{ReaderContext, TRUNCATED_LINE_MESSAGE};
use crate::model::UNKNOWN;
use crate::names;
use foldhash::HashMap;
use runlens_plugin_api::{Result, Severity};
use syntax::{
    Frame, SampleHeader, is_hexadecimal, parse_bare_header, parse_frame, parse_inline_frame,
    parse_labeled_header,
};

/// Maximum number of lines that are examined for a sample, after comments and side-band records.
const MAX_DETECTION_LINES: usize = 200;
const SIDE_BAND_PREFIX: &str = "PERF_RECORD_";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each header has a time or an event.
    Labeled,
    /// Headers have neither, or are absent. A blank line ends each stack.
    Bare,
}

/// `lines` are the non-blank lines at the start of a file.
pub fn detect_layout(lines: &[&str]) -> Option<Layout> {
    let is_data = |line: &&str| !line.starts_with('#') && !line.contains(SIDE_BAND_PREFIX);
    let lines: Vec<_> = lines.iter().copied().filter(is_data).take(MAX_DETECTION_LINES).collect();
    let is_stack_frame = |line: &str| {
        parse_frame(line).is_some_and(|frame| frame.module.is_some() || line.starts_with('\t'))
    };
    let is_labeled_sample = |(index, line): (usize, &&str)| {
        parse_labeled_header(line).is_some_and(|header| {
            parse_inline_frame(header.rest).is_some()
                || (lines.get(index + 1).is_some_and(|next| parse_frame(next).is_some())
                    && lines[index + 1..].iter().any(|line| is_stack_frame(line)))
        })
    };
    if lines.iter().enumerate().any(is_labeled_sample) {
        return Some(Layout::Labeled);
    }
    let has_bare_frame = |line: &&&str| {
        if line.starts_with('\t') {
            // perf pads an address to 16 columns.
            line.as_bytes().get(17) == Some(&b' ') && is_stack_frame(line)
        } else {
            parse_frame(parse_bare_header(line).rest).is_some_and(|frame| frame.module.is_some())
        }
    };
    let frame_count = lines.iter().filter(has_bare_frame).count();
    (frame_count > 0 && 3 * frame_count > lines.len()).then_some(Layout::Bare)
}

/// Returns `true` if most lines have an address and a name, as frames do in any layout.
pub fn has_addresses(lines: &[&str]) -> bool {
    let is_address = |word: &str| (12..=16).contains(&word.len()) && is_hexadecimal(word);
    let has_address = |line: &&&str| line.split_ascii_whitespace().rev().skip(1).any(is_address);
    2 * lines.iter().filter(has_address).count() > lines.len()
}

struct ScriptReader<'a> {
    samples: &'a mut SampleAggregator,
    layout: Layout,
    open_sample: Option<(Sample, EventId)>,
    stack: Vec<u32>,
    /// The innermost function that is not inlined. It has the sample's self time, as in `perf report`.
    sampled_function: Option<u32>,
    /// The symbols of consecutive frames with one address and no module, one on each line. All but
    /// the outermost are inlined, and that one too if a frame with the address and a module follows.
    pending_symbols: String,
    pending_address: String,
    /// Map from `SYMBOL\nMODULE` to the function index.
    function_indices: HashMap<String, u32>,
    /// A reused buffer for lookups in `function_indices`.
    key: String,
    has_modules: bool,
}

impl ScriptReader<'_> {
    fn push_function(&mut self, symbol: &str, module: &str) {
        self.key.clear();
        self.key.extend([symbol, "\n", module]);
        let index = self.function_indices.get(&self.key).copied().unwrap_or_else(|| {
            let index = self.samples.intern_function(symbol, module);
            self.function_indices.insert(self.key.clone(), index);
            index
        });
        self.stack.push(index);
    }

    fn push_pending_frames(&mut self, module: &str) {
        let mut symbols = std::mem::take(&mut self.pending_symbols);
        for symbol in symbols.lines() {
            self.push_function(symbol, module);
        }
        symbols.clear();
        self.pending_symbols = symbols;
    }

    /// Records that the last pushed function is not inlined.
    fn end_physical_frame(&mut self, module: &str) {
        if self.sampled_function.is_some() {
            return;
        }
        self.sampled_function = self.stack.last().copied();
        // User code in another pid namespace has the id 0 too.
        if let Some((sample, _)) = &mut self.open_sample
            && sample.thread == Some(0)
            && names::is_kernel(module)
        {
            sample.is_idle_task = Some(true);
        }
    }

    /// Pushes the pending frames, whose module was not printed.
    fn end_pending_frames(&mut self) {
        if !self.pending_symbols.is_empty() {
            let address = &self.pending_address;
            let is_kernel = address.len() == 16 && address.starts_with("ffff");
            let module = if is_kernel { "kernel" } else { UNKNOWN };
            self.push_pending_frames(module);
            self.end_physical_frame(module);
        }
    }

    fn add_frame(&mut self, Frame { address, symbol, module }: Frame) {
        if !self.pending_symbols.is_empty() && self.pending_address != address {
            self.end_pending_frames();
        }
        let Some(module) = module else {
            address.clone_into(&mut self.pending_address);
            self.pending_symbols.extend([symbol, "\n"]);
            return;
        };
        self.has_modules = true;
        if !self.pending_symbols.is_empty() {
            self.push_pending_frames(module);
        }
        // A failed unwind ends in addresses that are not code.
        if self.stack.is_empty() || module != UNKNOWN || symbol != UNKNOWN {
            self.push_function(symbol, module);
        }
        self.end_physical_frame(module);
    }

    fn close_sample(&mut self) {
        self.end_pending_frames();
        if let Some((sample, event)) = self.open_sample.take() {
            if self.stack.is_empty() {
                self.push_function(UNKNOWN, UNKNOWN);
            }
            let function = self.sampled_function.unwrap_or(self.stack[0]);
            self.samples.add_sample(event, sample, function, &self.stack);
        }
        self.stack.clear();
        self.sampled_function = None;
    }

    fn add_header(&mut self, SampleHeader { sample, event, rest }: SampleHeader) {
        self.close_sample();
        if let Some(record) = rest.trim_ascii_start().strip_prefix(SIDE_BAND_PREFIX) {
            return self.add_side_band_record(record, sample);
        }
        self.open_sample = Some((sample, self.samples.intern_event(event.unwrap_or("samples"))));
        if let Some(frame) = parse_inline_frame(rest) {
            self.add_frame(frame);
        }
    }

    /// Handles the lines of `--show-task-events` and `--show-lost-events`.
    fn add_side_band_record(&mut self, record: &str, header: Sample) {
        let recording = &mut self.samples.recording;
        if ["COMM exec", "FORK", "EXIT"].iter().any(|kind| record.starts_with(kind)) {
            recording.add_task_event(header.thread, header.time.unwrap_or(0));
        } else if record.starts_with("COMM") && record.contains(WORKLOAD_COMM) {
            recording.workload_pid = record.rsplit('/').next().and_then(|tid| tid.parse().ok());
        } else if record.starts_with("LOST") {
            let count = record.rsplit([' ', ':']).next().and_then(|count| count.parse().ok());
            recording.lost_record_count =
                recording.lost_record_count.saturating_add(count.unwrap_or(1));
        } else if record.starts_with("THROTTLE") {
            recording.throttle_count += 1;
        }
    }

    /// Returns `false` if `line` is not part of the format.
    fn add_line(&mut self, line: &str) -> bool {
        if line.starts_with('\t')
            && let Some(frame) = parse_frame(line)
        {
            if self.open_sample.is_none() && self.layout == Layout::Bare {
                self.add_header(parse_bare_header(""));
            }
            if self.open_sample.is_some() {
                self.add_frame(frame);
            }
        } else if line.is_empty() {
            if self.layout == Layout::Bare {
                self.close_sample();
            }
        } else if let Some(comment) = line.strip_prefix('#') {
            if let Some(command_line) = comment.strip_prefix(" cmdline :") {
                self.samples.recording.apply_command_line(command_line.split_whitespace());
            }
        } else if self.layout == Layout::Bare {
            let header = parse_bare_header(line);
            // The field `srcline` adds an indented line to each frame.
            if !header.rest.is_empty() || !line.starts_with(' ') || !line.contains([':', '[']) {
                self.add_header(header);
            }
        } else if let Some(header) = parse_labeled_header(line).filter(is_sample_header) {
            self.add_header(header);
        } else if self.open_sample.is_some()
            && let Some(frame) = parse_frame(line)
        {
            // Pasted text has spaces in place of tabs.
            self.add_frame(frame);
        } else if let Some((_, record)) = line.split_once(SIDE_BAND_PREFIX) {
            self.add_side_band_record(record, Sample::default());
        } else if self.open_sample.is_some() && !line.starts_with([' ', '\t', '|']) {
            self.close_sample();
            return false;
        }
        true
    }

    /// Returns `true` if a last line with no line terminator has all its fields.
    fn is_complete_line(&self, line: &str) -> bool {
        let header = match self.layout {
            _ if line.starts_with('\t') => None,
            Layout::Labeled => parse_labeled_header(line),
            Layout::Bare => Some(parse_bare_header(line)),
        };
        let rest = header.map_or(line, |header| header.rest);
        let is_source_line =
            line.starts_with("  ") && line.split_whitespace().count() == 1 && line.contains(':');
        is_source_line
            || line.contains(SIDE_BAND_PREFIX)
            || parse_frame(rest).is_some_and(|frame| frame.module.is_some() || !self.has_modules)
    }
}

/// Returns `false` for a message such as `Warning: ...`, which resembles an event without a time.
fn is_sample_header(header: &SampleHeader) -> bool {
    if header.sample.time.is_some() {
        return true;
    }
    let Some(event) = header.event else { return false };
    if event.starts_with(SIDE_BAND_PREFIX) {
        return false;
    }
    header.sample.thread.is_some()
        || (!event.starts_with(char::is_uppercase)
            && (header.rest.is_empty() || parse_inline_frame(header.rest).is_some()))
}

pub fn read_samples(
    context: &mut ReaderContext,
    layout: Layout,
    samples: &mut SampleAggregator,
) -> Result<()> {
    let mut reader = ScriptReader {
        samples,
        layout,
        open_sample: None,
        stack: Vec::new(),
        sampled_function: None,
        pending_symbols: String::new(),
        pending_address: String::new(),
        function_indices: HashMap::default(),
        key: String::new(),
        has_modules: false,
    };
    context.read_lines(context.path, |context, line_number, line, has_terminator| {
        if !has_terminator && !line.is_empty() && !reader.is_complete_line(line) {
            context.add_diagnostic(Severity::Incomplete, Some(line_number), TRUNCATED_LINE_MESSAGE);
            if reader.stack.is_empty() {
                reader.open_sample = None;
            }
        } else if !reader.add_line(line) {
            let message = "skipped a line that is neither a sample nor a frame";
            context.add_diagnostic(Severity::Warning, Some(line_number), message);
        }
        Ok(())
    })?;
    reader.close_sample();
    Ok(())
}
