//! Findings about the validity of a comparison.

use super::pair::RunPair;
use super::times::format_time_pair;
use crate::model::{Target, get_with_hint};
use crate::run::{IndexedEvent, Run};
use runlens_plugin_api::figures::{abridged, counted, short};

const MAX_LISTED_EVENT_COUNT: usize = 3;

/// Returns the reason that the counts cannot be compared, if there is one.
pub fn describe_incomparable_runs(pair: &RunPair) -> Option<String> {
    if let Some(side) = pair.runs.iter().position(|run| run.has_failed) {
        let reason = &pair.runs[side].repeats[0].failure;
        return Some(format!("The counts of {} are not comparable: {reason}.", pair.names[side]));
    }
    if has_only_metrics(pair) {
        return None;
    }
    if pair.iter_common_events().next().is_none() {
        let [first, second] = pair.runs.map(|run| counted(run.iter_events().count(), "event"));
        return Some(format!(
            "The runs have no event in common: {} counted {first}, and {} {second}. Count the same events in both.",
            pair.names[0], pair.names[1]
        ));
    }
    let side = pair.runs.iter().position(|run| run.may_be_summed)?;
    Some(format!(
        "The counts of {} may be sums over the runs of perf stat -r, so none is named as a cause.",
        pair.names[side]
    ))
}

pub fn has_only_metrics(pair: &RunPair) -> bool {
    pair.runs.iter().all(|run| run.events.is_empty())
}

/// `normalization` is a phrase such as `in total` or `per thread, of 8`.
pub fn list_caveats(pair: &RunPair, normalization: Option<&str>) -> Vec<String> {
    let mut caveats = Vec::new();
    caveats.extend(describe_windows(pair));
    caveats.extend(describe_mode_mismatch(pair));
    caveats.extend(describe_unpaired_events(pair));
    let has_times =
        pair.compute_means(|run| run.get_elapsed().or_else(|| run.get_cpu_time())).is_some();
    if has_times && !pair.is_noise_known() {
        caveats.push("To tell these changes from noise, measure each run several times.".into());
    }
    if let Some(normalization) = normalization
        && normalization != "in total"
    {
        let divisor = normalization.split(',').next().unwrap_or(normalization);
        caveats.push(format!("The table gives counts {divisor}. These sentences give totals."));
    }
    caveats
}

/// Returns a caveat if the measuring window could account for the verdict.
fn describe_windows(pair: &RunPair) -> Option<String> {
    let windows = pair.compute_means(Run::get_window)?;
    let cpu_times = pair.compute_means(Run::get_cpu_time)?;
    let exceeds_ratio = |[a, b]: [f64; 2], ratio: f64| a.max(b) > ratio * a.min(b);
    let [first, second] = pair.names;
    match pair.runs.map(Run::get_target) {
        [Target::Attached, Target::Attached] if exceeds_ratio(windows, 1.05) => Some(format!(
            "The measuring windows differ, and the totals grow with them: {second} used {:.2} CPUs for {}, and {first} {:.2} CPUs for {}.",
            cpu_times[1] / windows[1],
            short(windows[1], "ns"),
            cpu_times[0] / windows[0],
            short(windows[0], "ns"),
        )),
        [Target::Unknown, Target::Unknown]
            if !exceeds_ratio(windows, 1.01) && exceeds_ratio(cpu_times, 1.2) =>
        {
            Some(format!(
                "The files do not say what perf measured. If it was attached with -p or -t, the elapsed time is only the measuring window, and the CPU time of {second} is {}.",
                format_time_pair(cpu_times)
            ))
        }
        _ => None,
    }
}

/// Names the events that one run counted only in user mode, and the other in the kernel too.
fn describe_mode_mismatch(pair: &RunPair) -> Option<String> {
    for [user_side, full_side] in [[0, 1], [1, 0]] {
        let events = pair.runs[user_side].iter_events().filter(|entry| {
            entry.event.is_user_only
                && get_with_hint(&pair.runs[full_side].events, entry.name, entry.index)
                    .is_some_and(|other| other.is_run_total() && !other.is_user_only)
        });
        let names = abridged(events.map(|entry| entry.name));
        if !names.is_empty() {
            return Some(format!(
                "{} counted {names} in user mode only (:u), and {} in the kernel too, which may account for part of the difference.",
                pair.names[user_side], pair.names[full_side]
            ));
        }
    }
    None
}

/// Names the events that only one of the runs counted.
fn describe_unpaired_events(pair: &RunPair) -> Option<String> {
    let mut clauses = Vec::new();
    for side in [0, 1] {
        let other_events = &pair.runs[1 - side].events;
        let is_unpaired =
            |entry: &IndexedEvent| get_with_hint(other_events, entry.name, entry.index).is_none();
        let names: Vec<_> =
            pair.runs[side].iter_events().filter(is_unpaired).map(|entry| entry.name).collect();
        if names.is_empty() {
            continue;
        }
        let (listed, omitted) = names.split_at(names.len().min(MAX_LISTED_EVENT_COUNT));
        let mut clause = format!("only {} has {}", pair.names[side], listed.join(", "));
        if !omitted.is_empty() {
            clause += &format!(" and {} more", omitted.len());
        }
        clauses.push(clause);
    }
    (!clauses.is_empty()).then(|| format!("Events pair by name, and {}.", clauses.join(", while ")))
}
