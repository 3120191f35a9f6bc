//! The default, human-readable output of `perf stat`:
//!
//! ```text
//! [time] [scope [cpus]] value [unit] event [cgroup] [# metric] [( +- x% )] [(running%)]
//! ```

use super::row::{self, Row, RowTime, Value};
use super::timing::RowMetric;
use crate::import::source::parse_missing_reading;
use crate::model::Target;
use runlens_plugin_common::numbers::{Figure, is_digits, parse_float};

const TITLE: &str = "Performance counter stats for ";
const MAX_WORD_COUNT: usize = 32;
pub const START_PREFIX: &str = "# started on";

/// A line that describes an execution, as opposed to a row of counts.
pub enum MetadataLine<'a> {
    /// `# started on`.
    Start,
    /// A command line that was pasted with the output.
    CommandLine {
        command: &'a str,
        target: Target,
    },
    Title {
        command: &'a str,
        target: Target,
        run_count: Option<u32>,
    },
    /// A line such as `0.5 seconds time elapsed`.
    Time {
        /// `time`, `user` or `sys`.
        label: &'a str,
        seconds: f64,
        error: Option<f64>,
        decimal_mark: Option<char>,
    },
}

pub fn has_title(text: &str) -> bool {
    text.contains(TITLE)
}

pub fn parse_metadata(line: &str) -> Option<MetadataLine<'_>> {
    let line = line.trim().trim_matches('"');
    if line.starts_with(START_PREFIX) {
        return Some(MetadataLine::Start);
    }
    // Most lines are rows, which this rejects early.
    if !line.contains(" sta") && !line.contains(" sec") {
        return None;
    }
    if let Some((_, subject)) = line.split_once(TITLE) {
        return Some(parse_title(subject));
    }
    if let Some((prompt, arguments)) = line.split_once("perf stat ") {
        let prompt = prompt.trim_end().trim_end_matches("sudo").trim_end();
        let is_prompt = prompt.is_empty() || prompt.ends_with(['$', '#', '%', '>', '❯']);
        return is_prompt.then(|| parse_arguments(arguments));
    }
    parse_time(line)
}

/// Parses the text after [`TITLE`], such as `'./app' (5 runs):`.
fn parse_title(subject: &str) -> MetadataLine<'_> {
    let subject = subject.trim_end_matches(':');
    let (command, run_count) =
        match subject.strip_suffix(" runs)").and_then(|rest| rest.rsplit_once(" (")) {
            Some((command, run_count)) => (command, run_count.parse().ok()),
            None => (subject, None),
        };
    let command = command.strip_circumfix('\'', '\'').unwrap_or(command);
    MetadataLine::Title { command, target: classify_subject(command), run_count }
}

/// Parses `VALUE [+- ERROR] seconds LABEL [( +- PERCENT% )]`.
fn parse_time(line: &str) -> Option<MetadataLine<'_>> {
    let (numbers, rest) = line.split_once(" seconds ")?;
    let label =
        rest.split_whitespace().next().filter(|word| ["time", "user", "sys"].contains(word))?;
    let (value, error) = numbers
        .split_once("+-")
        .map_or((numbers, None), |(value, error)| (value, parse_float(error)));
    let seconds = parse_float(value)?;
    let error = error.or_else(|| {
        let (percent, _) = rest.split_once("+-")?.1.split_once('%')?;
        Some(seconds * parse_float(percent)? / 100.0)
    });
    let decimal_mark = value.chars().rfind(|c| ".,".contains(*c));
    Some(MetadataLine::Time { label, seconds, error, decimal_mark })
}

/// Classifies the subject of a title, or the command of a command line.
fn classify_subject(subject: &str) -> Target {
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| subject.starts_with(prefix));
    let words: Vec<_> = subject.split_whitespace().take(3).collect();
    if has_prefix(&["process id '", "thread id '", "BPF program(s) '", "'BPF program(s) "]) {
        Target::Attached
    } else if has_prefix(&["system wide", "CPU(s) "]) {
        Target::Cpus
    } else if matches!(words[..], [program, _] if program.rsplit('/').next() == Some("sleep")) {
        Target::Sleep
    } else {
        Target::Command
    }
}

/// Parses the arguments of `perf stat`.
fn parse_arguments(mut arguments: &str) -> MetadataLine<'_> {
    const OPTIONS_WITH_VALUE: [&str; 10] =
        ["-e", "-r", "-x", "-I", "-o", "-C", "-p", "-t", "-M", "-G"];
    let mut is_option_value = false;
    let mut target = None;
    while let Some((word, rest)) = arguments.trim_start().split_once(' ') {
        if !is_option_value && !word.starts_with('-') {
            break;
        }
        match word.split('=').next() {
            Some("-p" | "--pid" | "-t" | "--tid" | "-G" | "--cgroup") => {
                target = Some(Target::Attached);
            }
            Some("-a" | "-aA" | "--all-cpus" | "-C" | "--cpu") => {
                target = target.or(Some(Target::Cpus));
            }
            _ => {}
        }
        arguments = rest;
        is_option_value = OPTIONS_WITH_VALUE.contains(&word);
    }
    let command = arguments.trim();
    MetadataLine::CommandLine {
        command,
        target: target.unwrap_or_else(|| classify_subject(command)),
    }
}

/// Returns the value at the start of `words`, and the number of words that it spans.
fn parse_value(words: &[&str]) -> Option<(Value, usize)> {
    if let ["<not", _, ..] = words
        && let Some(reading) = parse_missing_reading(&words[..2].join(" "))
    {
        return Some((Value::Resolved(reading), 2));
    }
    if words.first()?.starts_with('-') {
        return None;
    }
    // Some locales separate groups of digits with spaces.
    let is_digit_group = |word: &str| {
        word.split(['.', ',']).next().is_some_and(|digits| digits.len() == 3 && is_digits(digits))
    };
    let groups = words.array_windows().take_while(|[previous, next]| {
        previous.len() <= 3 && is_digits(previous) && is_digit_group(next)
    });
    let word_count = 1 + groups.count();
    let number = Figure::parse(&words[..word_count].join(" "))?;
    Some((Value::Unresolved(number), word_count))
}

/// The text of the percentages at the end of a row.
#[derive(Default)]
struct Percentages<'a> {
    running: Option<&'a str>,
    plus_minus: Option<&'a str>,
}

/// Splits `( +- 1.5% )` and `(50.00%)` off the end of `line`.
fn split_percentages(line: &str) -> (&str, Percentages<'_>) {
    let mut rest = line.trim();
    let mut percentages = Percentages::default();
    while let Some(unclosed) = rest.strip_suffix([')', ']'])
        && let Some(without_sign) = unclosed.trim_end().strip_suffix('%')
        && let Some((before, percent)) = without_sign.rsplit_once(['(', '['])
    {
        match percent.trim().strip_prefix("+-") {
            Some(percent) => percentages.plus_minus = Some(percent),
            None => percentages.running = Some(percent),
        }
        rest = before.trim_end();
    }
    (rest, percentages)
}

/// Returns the words of the scope, and the words from the value on.
fn split_scope<'w, 'a>(words: &'w [&'a str]) -> Option<(&'w [&'a str], &'w [&'a str])> {
    let first_word = *words.first()?;
    if row::is_cpu(first_word) {
        return Some(words.split_at(1));
    }
    if row::is_aggregate(first_word) {
        // The second word is the CPU count.
        return Some((&words[..1], words.get(2..)?));
    }
    let is_scope_end = |&index: &usize| {
        row::is_thread_name(words[index]) && parse_value(&words[index + 1..]).is_some()
    };
    Some(words.split_at((0..words.len()).find(is_scope_end).map_or(0, |index| index + 1)))
}

/// The words after a row's value. An absent one is empty.
struct EventFields<'a> {
    unit: &'a str,
    event: &'a str,
    cgroup: &'a str,
}

fn parse_event_fields<'a>(words: &[&'a str]) -> Option<EventFields<'a>> {
    let fields = match *words {
        [event] => EventFields { unit: "", event, cgroup: "" },
        // Before 2018, the unit followed the name.
        [event, "(msec)"] => EventFields { unit: "msec", event, cgroup: "" },
        [unit, event]
            if row::is_unit(unit) || (!event.starts_with('/') && event.ends_with('/')) =>
        {
            EventFields { unit, event, cgroup: "" }
        }
        [event, cgroup] => EventFields { unit: "", event, cgroup },
        [unit, event, cgroup] if row::is_unit(unit) => EventFields { unit, event, cgroup },
        _ => return None,
    };
    row::is_valid_event_name(fields.event).then_some(fields)
}

pub fn parse_row(line: &str) -> Option<Row<'_>> {
    let (rest, Percentages { running, plus_minus }) = split_percentages(line);
    let (rest, metric) = rest.split_once(" #").unwrap_or((rest, ""));
    let words: Vec<_> = rest.split_whitespace().take(MAX_WORD_COUNT).collect();
    let (row_time, words) = match &words[..] {
        [time, rest @ ..] if row::is_timestamp(time) && rest.len() > 1 => {
            (RowTime::IntervalEnd(time.parse().ok()?), rest)
        }
        words => (RowTime::Total, words),
    };
    let (scope_words, words) = split_scope(words)?;
    let (value, value_word_count) = parse_value(words)?;
    let EventFields { unit, event, cgroup } = parse_event_fields(&words[value_word_count..])?;

    let mut row = Row::new(row_time, value, unit, event);
    row.scope = scope_words.join(" ").into();
    row.is_thread_scope = row::is_thread_name(&row.scope);
    row.add_cgroup(cgroup);
    row.running_pct = running.and_then(parse_float);
    row.plus_minus_pct = plus_minus.and_then(parse_float);
    let percent = running.or(plus_minus);
    let value_mark =
        if let Value::Unresolved(number) = value { number.proven_mark() } else { None };
    row.decimal_mark =
        percent.and_then(|percent| percent.chars().find(|c| ".,".contains(*c))).or(value_mark);
    if row_time == RowTime::Total
        && let Some((value, unit)) = metric.trim_start().split_once(' ')
    {
        row.metric = RowMetric::parse(value, unit);
    }
    row.has_perf_format = row_time != RowTime::Total;
    let has_perf_marker = percent.is_some() || matches!(value, Value::Resolved(_));
    row.has_plausible_event = has_perf_marker
        || (cgroup.is_empty() || !metric.is_empty()) && row::is_unambiguous_event(event);
    Some(row)
}
