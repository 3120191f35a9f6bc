//! Parses event names, and classifies them with the patterns in `events.tsv`.

use regex::bytes::{RegexSet, RegexSetBuilder};
use std::borrow::Cow;
use std::sync::LazyLock;

pub const INSTRUCTIONS: &str = "instructions";
pub const CYCLES: &str = "cycles";
pub const CPU_TIME: &str = "CPU time";
pub const MODE_TIME: &str = "CPU time by mode";
/// The prefixes that autoperf adds to an event's name.
pub const STATISTICS: [&str; 4] = ["AVG", "MIN", "MAX", "STD"];

#[derive(Debug, PartialEq)]
pub struct EventKind {
    /// A noun phrase for the counted quantity, used in findings. Empty for unknown events.
    pub topic: &'static str,
    pub group: &'static str,
    /// The typical cost of one occurrence.
    pub cost_ns: Option<f64>,
    /// Whether it is also reported per thousand instructions.
    pub has_ratio: bool,
}

/// An event's name in the form that the patterns of `events.tsv` match.
pub struct CanonicalName {
    pub event: String,
    /// perf's modifier letters, such as `u`.
    pub modifiers: String,
}

static UNKNOWN_KIND: EventKind =
    EventKind { topic: "", group: "other", cost_ns: None, has_ratio: false };

/// The rows of `events.tsv`, and their patterns in the same order.
static KINDS: LazyLock<(Vec<EventKind>, RegexSet)> = LazyLock::new(|| {
    let lines = include_str!("events.tsv")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (kinds, patterns): (_, Vec<_>) = lines.map(parse_kind).unzip();
    let patterns = RegexSetBuilder::new(patterns).unicode(false).build();
    (kinds, patterns.expect("events.tsv has valid patterns"))
});

/// Parses a line of `events.tsv` into its kind and its anchored pattern.
fn parse_kind(line: &'static str) -> (EventKind, String) {
    let [topic, group, cost, ratio, pattern] = Vec::from_iter(line.split('\t'))[..] else {
        panic!("invalid line `{line}` in events.tsv: expected 5 fields");
    };
    let kind = EventKind { topic, group, cost_ns: cost.parse().ok(), has_ratio: ratio == "k" };
    (kind, format!("^(?:{pattern})$"))
}

/// Splits `AVG.cycles` into autoperf's statistic and the event.
pub fn split_statistic(name: &str) -> (Option<&str>, &str) {
    let prefixed = name.split_once('.').filter(|(prefix, _)| STATISTICS.contains(prefix));
    prefixed.map_or((None, name), |(prefix, event)| (Some(prefix), event))
}

/// Splits `cpu_atom/cycles:u/` into the core PMU and `cycles:u`.
pub fn split_core_pmu(name: &str) -> Option<(&str, String)> {
    let (pmu, rest) = name
        .split_once('/')
        .filter(|(pmu, _)| pmu.starts_with("cpu") || pmu.starts_with("armv"))?;
    let (event, modifiers) = rest.split_once('/')?;
    Some((pmu, if modifiers.is_empty() { event.into() } else { format!("{event}:{modifiers}") }))
}

/// Splits `cycles:u` into the event and its modifiers.
fn split_modifiers(name: &str) -> (&str, &str) {
    let is_modifiers =
        |(_, letters): &(&str, &str)| letters.chars().all(|c| "ukhIGHpPSDWebRX".contains(c));
    name.rsplit_once(':').filter(is_modifiers).unwrap_or((name, ""))
}

/// Strips the statistic and the core PMU from `name`, lowercases it, and replaces `-.:` with `_`.
pub fn canonicalize_name(name: &str) -> CanonicalName {
    let name = split_statistic(name).1;
    let name = split_core_pmu(name).map_or(Cow::Borrowed(name), |(_, event)| event.into());
    let (event, modifiers) = split_modifiers(&name);
    let normalize_char =
        |c: char| if matches!(c, '-' | '.' | ':') { '_' } else { c.to_ascii_lowercase() };
    CanonicalName {
        event: event.chars().map(normalize_char).collect(),
        modifiers: modifiers.into(),
    }
}

/// Returns `true` if `modifiers` exclude the kernel, as perf's default does without root.
pub fn is_user_only(modifiers: &str) -> bool {
    modifiers.contains('u') && !modifiers.contains('k')
}

/// Returns `true` for `task-clock` and `cpu-clock`, with any modifiers.
pub fn is_clock(name: &str) -> bool {
    matches!(name.split([':', '/']).next(), Some("task-clock" | "cpu-clock"))
}

/// Returns `true` if the event `name` is a time.
pub fn is_time(name: &str) -> bool {
    matches!(classify_event(name).topic, CPU_TIME | "wall time" | MODE_TIME)
}

/// Converts the `value` of a clock event to milliseconds. If `unit` is absent, old versions of perf
/// print fractional milliseconds, and some new ones integer nanoseconds.
pub fn convert_clock_to_ms(value: f64, unit: &str) -> f64 {
    match parse_time_unit(unit) {
        Some(nanoseconds) => value * (nanoseconds / 1e6),
        None if value.fract() == 0.0 => value / 1e6,
        None => value,
    }
}

/// Returns the length of the time unit `unit` in nanoseconds. Case is ignored.
pub fn parse_time_unit(unit: &str) -> Option<f64> {
    let unit = unit.trim_matches(['[', ']', '(', ')', '.']).to_lowercase();
    let singular =
        unit.strip_suffix('s').filter(|singular| singular.chars().count() > 1).unwrap_or(&unit);
    Some(match singular {
        "ns" | "nsec" | "nanosec" | "nanosecond" => 1.0,
        "us" | "µs" | "μs" | "usec" | "µsec" | "μsec" | "microsec" | "microsecond" => 1e3,
        "ms" | "msec" | "millisec" | "millisecond" => 1e6,
        "s" | "sec" | "second" => 1e9,
        "min" | "minute" => 6e10,
        "h" | "hr" | "hour" => 3.6e12,
        _ => return None,
    })
}

/// Returns `true` if `name` counts only user mode, but its event occurs only in the kernel.
pub fn is_invisible_in_user_mode(name: &str) -> bool {
    let (event, modifiers) = split_modifiers(name);
    let is_scheduler_event = || {
        matches!(resolve_alias(event), "context-switches" | "cpu-migrations" | "cgroup-switches")
            || event.starts_with("sched:")
    };
    is_user_only(modifiers) && is_scheduler_event()
}

/// Returns the usual name of one of perf's generic events, or `event` itself.
fn resolve_alias(event: &str) -> &str {
    match event {
        "cpu-cycles" | "cpu_cycles" => "cycles",
        "branch-instructions" => "branches",
        "idle-cycles-frontend" => "stalled-cycles-frontend",
        "idle-cycles-backend" => "stalled-cycles-backend",
        "cs" => "context-switches",
        "migrations" => "cpu-migrations",
        "faults" => "page-faults",
        _ => event,
    }
}

/// Returns the event of `name` without its alias and the PMU `cpu`, and its modifiers. Returns `None`
/// if `name` already has that form and no modifiers.
pub fn normalize_name(name: &str) -> Option<(String, String)> {
    let without_pmu = match split_core_pmu(name) {
        Some(("cpu", event)) if !event.contains('=') => Cow::Owned(event),
        Some(_) => return None,
        None => Cow::Borrowed(name),
    };
    let (event, modifiers) = split_modifiers(&without_pmu);
    let event = resolve_alias(event);
    (event != name).then(|| (event.into(), modifiers.into()))
}

/// Returns the kind of the first pattern that matches `name`.
pub fn classify_event(name: &str) -> &'static EventKind {
    let (kinds, patterns) = &*KINDS;
    patterns
        .matches(canonicalize_name(name).event.as_bytes())
        .iter()
        .next()
        .map_or(&UNKNOWN_KIND, |index| &kinds[index])
}

pub fn is_known_event(name: &str) -> bool {
    !name.contains(' ') && !classify_event(name).topic.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_time_unit_accepts_symbols_and_words() {
        let units =
            ["s", "SEC", "Seconds", "ms", "MSEC", "milliseconds", "µs", "usecs", "ns", "min"];
        let expected = [1e9, 1e9, 1e9, 1e6, 1e6, 1e6, 1e3, 1e3, 1.0, 6e10];
        assert_eq!(units.map(parse_time_unit), expected.map(Some));
        assert_eq!(["", "m", "ticks", "Joules"].map(parse_time_unit), [None; 4]);
    }

    #[test]
    fn classify_event_accepts_names_of_every_tool() {
        let groups = [
            (
                "work",
                &["instructions:u", "AVG.INST_RETIRED.ANY_P", "cpu_core/instructions/u", "Ir"][..],
            ),
            ("time", &["cpu_atom/cpu-cycles:k/", "CPU_CLK_UNHALTED_CORE", "msr/tsc/"]),
            ("front end", &["L1-icache-load-misses", "IDQ.DSB_UOPS", "stalled-cycles-frontend"]),
            ("speculation", &["branch-misses", "Bcm", "MACHINE_CLEARS.COUNT"]),
            ("caches", &["LLC-load-misses", "l1d.replacement", "L2_TRANS_L2_WB"]),
            ("TLB", &["dTLB-load-misses", "FRONTEND_RETIRED.ITLB_MISS"]),
            ("coherence", &["MEM_LOAD_L3_HIT_RETIRED.XSNP_HITM", "l2_rqsts.all_rfo"]),
            ("memory", &["UNC_M_CAS_COUNT.RD", "imc/event=0x04,umask=0x0f/"]),
            ("interconnect", &["UNC_UPI_TxL_FLITS.ALL_DATA", "UNC_CHA_VERT_RING_IV_IN_USE.UP"]),
            (
                "operating system",
                &["cs", "syscalls:sys_enter_write", "tlb:tlb_flush", "page-faults:u"],
            ),
            ("other", &["r08d1", "my_switches"]),
        ];
        for (group, names) in groups {
            for name in names {
                assert_eq!(classify_event(name).group, group, "{name}");
            }
        }
    }
}
