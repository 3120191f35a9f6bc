//! The trace readers. Each parses one format into named events with fields, without interpreting them.

mod binary;
pub mod ctf;
pub mod ftrace;
pub mod xml;

use crate::import::context::ReaderContext;
use crate::stream::Chunk;
use binary::BinaryFormat;
use runlens_plugin_api::{Error, Result, Severity};
use runlens_plugin_common::text::{self, End, Extent};
use std::path::Path;

pub const SUPPORTED_FORMATS: &str =
    "kernel traces as Trace Compass XML, CTF, ftrace text or perf script output";

const LOST_EVENTS_MESSAGE: &str = "the tracer lost an event, so some states are unknown. Record with larger buffers, or fewer events.";

/// Number of bytes read for format detection.
const HEAD_BYTES: usize = 1 << 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Xml,
    /// One event per line. Holds the name of the dialect.
    Text(&'static str),
    Ctf,
    Binary(BinaryFormat),
}

impl Format {
    /// Detects the format of the file at `path` from its content.
    pub fn detect(path: &Path) -> Option<Self> {
        // A short prefix rules out most other files, some of which are slow to decompress.
        let start = text::read_head(path, 512);
        if let Some(binary) = BinaryFormat::detect(path, &start) {
            return Some(Self::Binary(binary));
        } else if text::is_binary(&start) {
            return None;
        }
        let head = text::read_head(path, HEAD_BYTES);
        if xml::is_trace(&head) {
            Some(Self::Xml)
        } else {
            ftrace::detect_dialect(&text::normalize_whitespace(&head)).map(Self::Text)
        }
    }
}

/// All occurrences of one diagnostic in a block.
struct Problem {
    severity: Severity,
    message: &'static str,
    first_line: u64,
    count: u64,
}

/// A text reader's output for one block. Line numbers count from 0 at the start of the block.
#[derive(Default)]
struct ParsedBlock {
    chunk: Chunk,
    problems: Vec<Problem>,
    /// The line and the message of an error that aborts the import.
    failure: Option<(u64, String)>,
}

impl ParsedBlock {
    /// `find_line` is called only for the first occurrence of `message`.
    fn count_problem(
        &mut self,
        severity: Severity,
        message: &'static str,
        find_line: impl FnOnce() -> u64,
        count: u64,
    ) {
        match self.problems.iter_mut().find(|problem| problem.message == message) {
            Some(problem) => problem.count = problem.count.saturating_add(count),
            None => {
                self.problems.push(Problem { severity, message, first_line: find_line(), count })
            }
        }
    }
}

/// Returns the events of `parsed`, and records its problems in `context` with absolute line numbers.
fn finish_block(
    parsed: ParsedBlock,
    extent: Extent,
    path: &Path,
    context: &ReaderContext,
) -> Result<Chunk> {
    let Extent { first_line, lines, bytes, end } = extent;
    let make_error = |line: u64, message| {
        Error::new(format!("{}:{}: {message}", path.display(), first_line + line))
    };
    if let Some(End::Overlong) = end {
        let mib = text::MAX_RECORD_BYTES >> 20;
        return Err(make_error(
            0,
            format!(
                "more than {mib} MiB follow without a break between events. Check that the file is a trace."
            ),
        ));
    } else if let Some((line, message)) = parsed.failure {
        return Err(make_error(line, message));
    }
    for problem in parsed.problems {
        let line = Some(first_line + problem.first_line);
        context.add_diagnostic(problem.severity, path, line, problem.message, problem.count);
    }
    if let Some(End::ReadError(cause)) = end {
        context.add_diagnostic(
            Severity::Incomplete,
            path,
            Some(first_line + lines),
            &format_read_error(&cause),
            1,
        );
    }
    context.lock().bytes_read += bytes as u64;
    Ok(parsed.chunk)
}

fn format_read_error(cause: &std::io::Error) -> String {
    format!("the file cannot be read to its end ({cause}). Copy or compress it again.")
}

/// Returns the value of the leading decimal digits of `text`, and the remainder. Returns `None` if
/// there are no digits, or the value overflows `u64`.
#[inline(always)]
fn parse_leading_digits(text: &[u8]) -> Option<(u64, &[u8])> {
    let mut number = 0u64;
    let mut rest = text;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        rest = after;
    }
    match text.len() - rest.len() {
        0 => None,
        1..20 => Some((number, rest)),
        length => Some((parse_trimmed(&text[..length])?, rest)),
    }
}

#[cold]
fn parse_trimmed<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// Equivalent to [`slice::starts_with`], but avoids a `memcmp` call for prefixes of 4 to 16 bytes.
#[inline(always)]
fn has_prefix(text: &[u8], prefix: &[u8]) -> bool {
    fn get_ends<const N: usize>(bytes: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
        bytes.first_chunk().zip(bytes.last_chunk())
    }
    text.get(..prefix.len()).is_some_and(|start| match prefix.len() {
        4..8 => get_ends::<4>(start) == get_ends::<4>(prefix),
        8..=16 => get_ends::<8>(start) == get_ends::<8>(prefix),
        _ => start == prefix,
    })
}

/// Parses `text` as a decimal integer with an optional minus sign and no other characters.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (digits, is_negative) =
        text.strip_prefix(b"-").map_or((text, false), |digits| (digits, true));
    match parse_leading_digits(digits)? {
        (number, []) if is_negative => 0i64.checked_sub_unsigned(number),
        (number, []) => number.try_into().ok(),
        _ => None,
    }
}
