//! Parses the lines of `perf script`, whichever fields were printed.

use crate::import::aggregate::{Sample, is_idle_comm};
use crate::model::UNKNOWN;

/// perf pads a period to 10 columns and an address to 16, after a space. A thread id has fewer.
const PERIOD_WIDTH: usize = 11;
const ADDRESS_WIDTH: usize = 16;

/// `[COMM] [[PID/]TID] [[CPU]] [MISC] [TIME:] [PERIOD] [EVENT:] [REST]`
pub struct SampleHeader<'a> {
    pub sample: Sample,
    pub event: Option<&'a str>,
    /// The frame of a sample without a stack, the fields of a tracepoint, or a side-band record.
    pub rest: &'a str,
}

/// `ADDRESS SYMBOL[+OFFSET] [(MODULE)]`
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub address: &'a str,
    pub symbol: &'a str,
    /// `None` for an inlined function, and for all frames if the field `dso` was not printed.
    pub module: Option<&'a str>,
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_once([' ', '\t']).unwrap_or((text, ""))
}

pub fn is_hexadecimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn parse_nanoseconds(word: &str) -> Option<u64> {
    let (seconds, fraction) = word.split_once(['.', ','])?;
    let scale = 10u64.pow(9u32.checked_sub(fraction.len().try_into().ok()?)?);
    let nanoseconds = seconds.parse::<u64>().ok()?.checked_mul(1_000_000_000)?;
    nanoseconds.checked_add(fraction.parse::<u64>().ok()? * scale)
}

fn parse_period(word: &str) -> Option<f64> {
    word.parse::<u64>().ok().map(|period| period as f64)
}

/// Parses `[COMM] [[PID/]TID] [[CPU]] [MISC]`.
fn parse_task(text: &str) -> Sample {
    let is_misc = |word: &str| word.bytes().all(|flag| b"KUHGgMESp".contains(&flag));
    let id =
        text.split_ascii_whitespace().rev().find(|word| !word.starts_with('[') && !is_misc(word));
    let thread = id.filter(|id| !id.starts_with(char::is_alphabetic));
    let (comm, _) = split_word(text);
    Sample {
        thread: thread.and_then(|id| id.rsplit('/').next()?.parse().ok()),
        is_idle_task: id.map(|_| is_idle_comm(comm)),
        count: 1,
        ..Sample::default()
    }
}

/// Parses `TASK [PERIOD]`, where only its width distinguishes a period from a thread id.
fn parse_task_and_period(text: &str) -> Sample {
    let text = text.trim_end();
    let word = text.rsplit(' ').next().unwrap_or(text);
    let task = text[..text.len() - word.len()].trim_end();
    let width = text.len() - task.len() + usize::from(task.is_empty());
    match parse_period(word) {
        Some(period) if width >= PERIOD_WIDTH || task.ends_with(']') => {
            Sample { weight: Some(period), ..parse_task(task) }
        }
        _ => parse_task(text),
    }
}

fn parse_timed_header(line: &str) -> Option<SampleHeader<'_>> {
    let (task, time, after_time) = line.match_indices(':').take(8).find_map(|(offset, _)| {
        let word = line[..offset].rsplit([' ', '\t']).next()?;
        Some((&line[..offset - word.len()], parse_nanoseconds(word)?, &line[offset + 1..]))
    })?;
    let mut sample = Sample { time: Some(time), ..parse_task(task) };
    let (word, after_word) = split_word(after_time);
    let period = parse_period(word);
    let after_period = if period.is_some() { after_word } else { after_time };
    let (event, rest) = split_word(after_period);
    if let Some(event) = event.strip_suffix(':').filter(|event| !event.starts_with("PERF_RECORD_"))
    {
        sample.weight = period;
        return Some(SampleHeader { sample, event: Some(event), rest });
    }
    // Without an event, a number is the address unless nothing or an address follows it.
    if period.is_some() && (event.is_empty() || parse_inline_frame(after_period).is_some()) {
        sample.weight = period;
        return Some(SampleHeader { sample, event: None, rest: after_period });
    }
    Some(SampleHeader { sample, event: None, rest: after_time })
}

fn parse_untimed_header(line: &str) -> Option<SampleHeader<'_>> {
    let (before, rest) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
    let event = before.rsplit(' ').next().filter(|event| event.starts_with(char::is_alphabetic))?;
    let sample = parse_task_and_period(&before[..before.len() - event.len()]);
    Some(SampleHeader { sample, event: Some(event), rest })
}

/// Parses a header that has a time or an event.
pub fn parse_labeled_header(line: &str) -> Option<SampleHeader<'_>> {
    parse_timed_header(line).or_else(|| parse_untimed_header(line))
}

/// Parses a header that has neither a time nor an event.
pub fn parse_bare_header(line: &str) -> SampleHeader<'_> {
    let mut rest = line;
    while !rest.is_empty() {
        let (word, after_word) = split_word(rest);
        let width = rest.len() - rest.trim_ascii_start().len() + word.len();
        let is_comm =
            rest.len() == line.len() && after_word.trim_start().starts_with(char::is_numeric);
        if width >= ADDRESS_WIDTH && !is_comm && parse_inline_frame(rest).is_some() {
            break;
        }
        rest = after_word;
    }
    SampleHeader {
        sample: parse_task_and_period(&line[..line.len() - rest.len()]),
        event: None,
        rest,
    }
}

pub fn parse_frame(line: &str) -> Option<Frame<'_>> {
    let (address, rest) = split_word(line);
    let rest = rest.trim_ascii();
    if !is_hexadecimal(address) || rest.is_empty() {
        return None;
    }
    let (symbol, module) = match rest.strip_suffix(')') {
        Some(inner) => {
            let inner = inner.strip_suffix(" (deleted)").unwrap_or(inner);
            match inner.rsplit_once(" (").or_else(|| Some((UNKNOWN, inner.strip_prefix('(')?))) {
                Some((symbol, "inlined")) => (symbol, None),
                Some((symbol, module)) => match symbol.strip_suffix(" (inlined)") {
                    Some(symbol) => (symbol, None),
                    None => (symbol, Some(module)),
                },
                None => (rest, None),
            }
        }
        None => (rest, None),
    };
    let symbol = symbol.rsplit_once("+0x").map_or(symbol, |(name, _)| name);
    Some(Frame { address, symbol, module })
}

/// Parses the frame at the end of a header, where a tracepoint's fields may resemble one.
pub fn parse_inline_frame(rest: &str) -> Option<Frame<'_>> {
    parse_frame(rest).filter(|frame| frame.module.is_some() || frame.address.len() >= 6)
}
