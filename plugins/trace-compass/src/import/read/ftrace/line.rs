//! Parses the columns that precede an event's body.
//!
//! ```text
//!   task name-123  (  120) [001] d..2.   497.247492: sched_switch: …      tracefs and trace-cmd
//!   task name  120/123     [001]         497.247492: sched:sched_switch: …    perf script
//! ```
//!
//! A task name can contain any character, so parsing starts at the CPU column and proceeds outward.

use super::parse_leading_digits;

pub struct Line<'a> {
    /// The task name, with its padding.
    pub task: &'a [u8],
    /// -1 if perf could not resolve the thread.
    pub tid: i64,
    pub pid: Option<i64>,
    pub cpu: i64,
    /// In nanoseconds. `None` if the trace clock counts ticks.
    pub time: Option<i64>,
    /// A system call's exit keeps its arrow: `sys_read ->`.
    pub name: &'a [u8],
    pub body: &'a [u8],
    pub is_from_perf: bool,
    /// From the third character of the flags column, if there is one.
    pub in_irq: bool,
}

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        memchr::memchr_iter(b'[', text)
            .find_map(|bracket| Self::parse_around_cpu(&text[..bracket], &text[bracket + 1..]))
    }

    #[inline(always)]
    fn parse_around_cpu(before: &'a [u8], after: &'a [u8]) -> Option<Self> {
        let (cpu, rest) =
            parse_leading_digits(after).filter(|(_, rest)| after.len() - rest.len() >= 3)?;
        let rest = rest.strip_prefix(b"]")?.trim_ascii_start();
        let in_irq = matches!(rest.get(2), Some(b'h' | b'H' | b's' | b'z' | b'Z'));
        let after_flags =
            || Some(rest[rest.iter().take(8).position(|&byte| byte == b' ')?..].trim_ascii_start());
        let (time, rest) = parse_timestamp(rest).or_else(|| parse_timestamp(after_flags()?))?;
        let (name, body) = split_event(rest.trim_ascii())?;

        let mut before = before.trim_ascii_end();
        let mut pid = None;
        if let Some(inside) = before.strip_suffix(b")") {
            let opening = inside.iter().rposition(|&byte| byte == b'(')?;
            pid = parse_trailing_digits(&inside[opening..]).map(|(_, pid)| pid);
            before = inside[..opening].trim_ascii_end();
        }
        let (task, tid, is_from_perf) = match parse_trailing_digits(before)? {
            ([.., b' ' | b'/', b'-'], 1) if before.trim_ascii_start().starts_with(b":-1") => {
                (&b""[..], -1, true)
            }
            ([task @ .., b'-'], tid) => (task, tid, false),
            ([ids @ .., b'/'], tid) => {
                let (task, process) = parse_trailing_digits(ids)?;
                pid = Some(process);
                (task, tid, true)
            }
            (task @ ([] | [.., b' ' | b'\t']), tid) => (task, tid, true),
            _ => return None,
        };
        Some(Self {
            task,
            tid,
            pid,
            cpu: cpu.try_into().ok()?,
            time,
            name,
            body,
            is_from_perf,
            in_irq,
        })
    }
}

/// Returns `true` for an event in the latency format: `bash-27384   0d..2. 497.247492: …`.
pub fn has_latency_format(text: &[u8]) -> bool {
    let words: Vec<_> =
        text.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).take(8).collect();
    words.array_windows().any(|&[task, cpu, time]| {
        matches!(parse_trailing_digits(task), Some(([.., b'-'], _)))
            && parse_leading_digits(cpu)
                .is_some_and(|(_, flags)| (4..=6).contains(&flags.len()) && flags.contains(&b'.'))
            && (parse_timestamp(time).is_some()
                || matches!(parse_leading_digits(time), Some((_, [b'u', b's', ..]))))
    })
}

/// Returns the text before the trailing decimal digits of `text`, and their value.
#[inline(always)]
fn parse_trailing_digits(text: &[u8]) -> Option<(&[u8], i64)> {
    let (rest, digits) = text.split_at(
        text.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |offset| offset + 1),
    );
    Some((rest, parse_leading_digits(digits)?.0.try_into().ok()?))
}

/// Parses `SECONDS.FRACTION:` to nanoseconds with integer arithmetic, and returns the remainder.
/// The time is `None` for a tick count, which has no fraction.
#[inline(always)]
pub fn parse_timestamp(text: &[u8]) -> Option<(Option<i64>, &[u8])> {
    const SCALES: [u64; 10] =
        [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    match parse_leading_digits(text)? {
        (_, [b':', rest @ ..]) => Some((None, rest)),
        (seconds, [b'.' | b',', decimals @ ..]) => {
            let (fraction, rest) = parse_leading_digits(decimals)?;
            let nanoseconds = fraction * SCALES.get(decimals.len() - rest.len())?;
            let time = seconds.checked_mul(1_000_000_000)?.checked_add(nanoseconds)?;
            Some((Some(time.try_into().ok()?), rest.strip_prefix(b":")?))
        }
        _ => None,
    }
}

/// Splits `text` into the event's name and its body.
#[inline(always)]
fn split_event(text: &[u8]) -> Option<(&[u8], &[u8])> {
    // perf may print the period first, and trace-cmd the time since the last event.
    let text = match text.strip_prefix(b"(+").and_then(parse_leading_digits) {
        Some((_, [b')', rest @ ..])) => rest.trim_ascii_start(),
        _ => text,
    };
    let text = match parse_leading_digits(text) {
        Some((_, [b' ', rest @ ..])) => rest.trim_ascii_start(),
        _ => text,
    };
    let length = memchr::memchr2(b' ', b'(', text).unwrap_or(text.len());
    let (name, body) = match text.split_at(length) {
        ([name @ .., b':'], body) => (name, body),
        (_, [b' ', b'-', b'>', body @ ..]) => (&text[..length + 3], body),
        parts => parts,
    };
    (!name.is_empty()).then(|| (name, body.trim_ascii_start()))
}
