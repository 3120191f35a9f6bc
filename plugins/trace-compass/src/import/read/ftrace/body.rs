//! Parses the body of an event's line into the fields that the kernel printed it from.

use super::pairs::{PairParser, Style, parse_hexadecimal};
use super::parse_integer;
use crate::decode::FieldKey;
use memchr::memmem;
use runlens_plugin_api::{FieldsColumn, Label, Labels, Value};

/// The layout of a body. Every variant falls back to `key=value` pairs.
#[derive(Debug, Clone, Copy, PartialEq)]
enum BodyFormat {
    Pairs,
    /// `bash:27384 [120] S ==> ls:27516 [120]`
    Switch,
    /// `bash:27533 [120] CPU:001`
    Wakeup,
    /// `NR 172 (29, c350)` and `NR 172 = 0`, unless it is the entry of `exit`.
    RawSyscall,
    /// `(fd: 3, count: 1)`
    SyscallEntry,
    /// `0x24`
    SyscallExit,
    /// `254,0 WS 4096 () 12345 + 8 [comm]`
    Block,
    /// Arbitrary text that a program wrote to `trace_marker`.
    Marker,
}

/// Parser for the bodies of the events of one name.
pub struct BodyParser {
    pub name: Label,
    format: BodyFormat,
    pairs: PairParser,
    /// Parser for system call arguments.
    arguments: PairParser,
}

impl BodyParser {
    pub fn new(name: &[u8], labels: &Labels) -> Self {
        let name = String::from_utf8_lossy(name);
        let format = match name.rsplit(':').next().unwrap_or_default() {
            "sched_switch" => BodyFormat::Switch,
            "sched_wakeup" | "sched_wakeup_new" | "sched_waking" => BodyFormat::Wakeup,
            "sys_enter" | "sys_exit" => BodyFormat::RawSyscall,
            "tracing_mark_write" | "print" => BodyFormat::Marker,
            "sys_exit_group" => BodyFormat::SyscallEntry,
            name if name.ends_with(" ->") || name.starts_with("sys_exit_") => {
                BodyFormat::SyscallExit
            }
            name if name.starts_with("sys_") => BodyFormat::SyscallEntry,
            name if name.starts_with("block_") => BodyFormat::Block,
            _ => BodyFormat::Pairs,
        };
        let [pairs, arguments] = [Style::Event, Style::Arguments].map(PairParser::new);
        Self { name: labels.label(&name), format, pairs, arguments }
    }

    /// Returns `true` if the event's fields repeat the task name from the start of its line.
    pub fn has_task_fields(&self) -> bool {
        self.format == BodyFormat::Switch
    }

    #[inline]
    pub fn parse(&mut self, text: &[u8], labels: &Labels, fields: &mut FieldsColumn) {
        let mut push = |key: FieldKey, value: Value| fields.push(key.label(), value);
        // Each parser adds its fields only after it has matched the entire body.
        let matched = match self.format {
            BodyFormat::Switch if !text.starts_with(b"prev_comm=") => parse_switch(text, &mut push),
            BodyFormat::Wakeup if !text.starts_with(b"comm=") => parse_wakeup(text, &mut push),
            BodyFormat::RawSyscall if text.starts_with(b"NR ") => {
                parse_raw_syscall(&text[3..], &mut push)
            }
            BodyFormat::SyscallExit => {
                parse_hexadecimal(text).map(|bits| push(FieldKey::Ret, Value::Int(bits as i64)))
            }
            BodyFormat::Block => parse_block_request(text, &mut push),
            BodyFormat::Marker => {
                return push(
                    FieldKey::Buf,
                    Value::Text(text.strip_prefix(b"tracing_mark_write: ").unwrap_or(text)),
                );
            }
            BodyFormat::SyscallEntry | BodyFormat::RawSyscall if !has_raw_fields(text) => {
                return self.arguments.parse(
                    strip_parentheses(text).unwrap_or(text),
                    labels,
                    fields,
                );
            }
            _ => None,
        };
        if matched.is_none() {
            self.pairs.parse(text, labels, fields);
        }
    }
}

/// Returns `true` for a system call as `trace-cmd report -R` and the option `fields` print it.
fn has_raw_fields(text: &[u8]) -> bool {
    ["id=", "__syscall_nr=", "[FAILED TO PARSE]"]
        .iter()
        .any(|start| text.starts_with(start.as_bytes()))
}

fn strip_parentheses(text: &[u8]) -> Option<&[u8]> {
    text.strip_circumfix(b"(", b")")
}

fn split_first(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.iter()
        .position(|&byte| byte == separator)
        .map(|offset| (&text[..offset], &text[offset + 1..]))
}

fn split_last(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.iter()
        .rposition(|&byte| byte == separator)
        .map(|offset| (&text[..offset], &text[offset + 1..]))
}

/// Returns the name, the thread id and the priority in `name:123 [120]`.
fn parse_task(text: &[u8]) -> Option<[Value<'_>; 3]> {
    let (rest, priority) = split_last(text.strip_suffix(b"]")?, b'[')?;
    let (name, tid) = split_last(rest.strip_suffix(b" ")?, b':')?;
    Some([Value::Text(name), Value::Int(parse_integer(tid)?), Value::Int(parse_integer(priority)?)])
}

fn parse_switch(text: &[u8], push: &mut impl FnMut(FieldKey, Value)) -> Option<()> {
    use FieldKey::*;
    // `trace-cmd report -w` adds ` Latency: 13.400 usecs`.
    let text = &text[..=memchr::memrchr(b']', text)?];
    let mut arrows =
        memchr::memchr_iter(b'>', text).filter(|&offset| text[..offset].ends_with(b" =="));
    let (prev, state, next) = arrows.find_map(|offset| {
        let (prev, state) = split_last(&text[..offset - 3], b' ')?;
        Some((parse_task(prev)?, state, parse_task(text[offset + 1..].strip_prefix(b" ")?)?))
    })?;
    let values = prev.into_iter().chain([Value::Text(state)]).chain(next);
    let keys = [PrevComm, PrevPid, PrevPrio, PrevState, NextComm, NextPid, NextPrio];
    for (key, value) in keys.into_iter().zip(values) {
        push(key, value);
    }
    Some(())
}

fn parse_wakeup(text: &[u8], push: &mut impl FnMut(FieldKey, Value)) -> Option<()> {
    let (rest, cpu) = split_last(text, b':').filter(|(rest, _)| rest.ends_with(b"CPU"))?;
    let woken = parse_task(&rest[..=memchr::memrchr(b']', rest)?])?;
    let values = woken.into_iter().chain([Value::Int(parse_integer(cpu)?)]);
    let keys = [FieldKey::Comm, FieldKey::Pid, FieldKey::Prio, FieldKey::TargetCpu];
    for (key, value) in keys.into_iter().zip(values) {
        push(key, value);
    }
    Some(())
}

fn parse_raw_syscall(text: &[u8], push: &mut impl FnMut(FieldKey, Value)) -> Option<()> {
    let (id, rest) = split_first(text, b' ')?;
    let id = parse_integer(id)?;
    let json;
    let (key, value) = match rest.strip_prefix(b"= ") {
        Some(result) => (FieldKey::Ret, Value::Int(parse_integer(result)?)),
        None => {
            let arguments = strip_parentheses(rest)?
                .split(|&byte| byte == b',')
                .map(|digits| parse_hexadecimal(digits.trim_ascii()));
            json = serde_json::to_vec(&arguments.collect::<Option<Vec<_>>>()?).ok()?;
            (FieldKey::Args, Value::Json(&json))
        }
    };
    push(FieldKey::Id, Value::Int(id));
    push(key, value);
    Some(())
}

fn parse_block_request(text: &[u8], push: &mut impl FnMut(FieldKey, Value)) -> Option<()> {
    let (major, rest) = split_first(text, b',')?;
    let (minor, rest) = split_first(rest, b' ')?;
    let (flags, rest) = split_first(rest, b' ')?;
    let device = parse_integer(major)?.checked_mul(1 << 20)? | parse_integer(minor)?;
    let plus = memmem::find(rest, b" + ")?;
    let (before, sector) = split_last(&rest[..plus], b' ').unwrap_or((b"", &rest[..plus]));
    let (count, tail) = split_first(&rest[plus + 3..], b' ').unwrap_or((&rest[plus + 3..], b""));
    let sector = super::parse_leading_digits(sector)?.0;
    let count = parse_integer(count)?;
    push(FieldKey::Dev, Value::Int(device));
    push(FieldKey::Rwbs, Value::Text(flags));
    if let Some(bytes) = split_first(before, b' ').and_then(|(bytes, _)| parse_integer(bytes)) {
        push(FieldKey::Bytes, Value::Int(bytes));
    }
    push(FieldKey::Sector, Value::Unsigned(sector));
    push(FieldKey::NrSector, Value::Int(count));
    push(FieldKey::Text, Value::Text(tail));
    Some(())
}
