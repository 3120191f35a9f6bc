//! Suggests what to measure next if no counted event explains a difference.

use super::causes::find_top_down_increase;
use super::pair::{RunPair, TimeDelta};
use crate::events::CYCLES;
use crate::model::Target;
use crate::run::{ELAPSED, Run};

pub const OFF_CPU_ADVICE: &str =
    "What it waited for is unexplained. Record a scheduler trace next (perf sched record).";

/// Each group of hardware events, with the events to suggest for it.
const SUGGESTED_EVENTS: [(&str, &str); 5] = [
    ("speculation", "branch-misses"),
    ("caches", "cache-misses and L1-dcache-load-misses"),
    ("TLB", "dTLB-load-misses"),
    ("coherence", "loads of lines that another core has modified (perf c2c)"),
    ("front end", "L1-icache-load-misses"),
];

pub fn suggest_next_measurement(pair: &RunPair, delta: TimeDelta) -> String {
    if delta.name == ELAPSED && pair.compute_means(|run| run.find_by_topic(CYCLES)).is_some() {
        return format!(
            "{} ran no more cycles, so it waited more or ran less in parallel. Record a scheduler trace next (perf sched record).",
            pair.names[1]
        );
    }
    let missing_events = list_missing_events(pair);
    if missing_events.is_empty() {
        return "Count the top-down shares next (perf stat -M TopdownL2), or take a profile."
            .into();
    }
    let mut text = format!("Count next: {}.", missing_events.join("; "));
    if pair.runs[1].events.values().any(|event| event.kind.topic == CYCLES && event.is_unsupported)
    {
        text += " This machine offers no hardware counters, so measure on one that does.";
    }
    text
}

fn list_missing_events(pair: &RunPair) -> Vec<&'static str> {
    let mut missing_events = Vec::new();
    if pair.instructions.is_none() {
        missing_events.push("cycles and instructions");
    }
    let is_system_wide = pair.runs.iter().any(|run| run.get_target() == Target::Cpus);
    if !is_system_wide && pair.compute_means(Run::get_cpu_time).is_none() {
        missing_events.push("task-clock");
    }
    let is_back_end_bound =
        find_top_down_increase(pair).is_some_and(|increase| increase.group == "back end");
    for (group, events) in SUGGESTED_EVENTS {
        let is_counted = pair
            .iter_common_events()
            .any(|delta| delta.kind.group == group && delta.kind.cost_ns.is_some());
        let is_irrelevant = is_back_end_bound && ["speculation", "front end"].contains(&group);
        if !is_counted && !is_irrelevant {
            missing_events.push(events);
        }
    }
    missing_events
}
