//! Findings from the counts: increased events, additional instructions and top-down categories.

use super::pair::{CYCLE_NS, Cause, EventDelta, RunPair};
use crate::events::CYCLES;
use crate::model::IndexMap;
use crate::run::ratios::{self, IPC, TOP_DOWN_CATEGORIES};
use runlens_plugin_api::figures::{counted, round, short};
use runlens_plugin_api::{Bearing, Explanation, METRICS_PANEL};

const MAX_CAUSE_COUNT: usize = 3;
/// The minimum cost of a cause, as a fraction of the extra time and of the largest cause's cost.
pub const MIN_CAUSE_FRACTION: f64 = 0.1;
/// The minimum cost of a cause if no time differs.
const MIN_CYCLES_PER_INSTRUCTION: f64 = 0.01;
/// Instruction or cycle counts within this ratio are treated as equal.
const MAX_EQUAL_WORK_RATIO: f64 = 1.05;
/// A finding mentions multiplexing if the event was counted for a smaller percentage of the time.
const MIN_UNMENTIONED_RUNNING_PCT: f64 = 25.0;
/// The minimum reported increase of a top-down category, in percentage points.
const MIN_TOP_DOWN_INCREASE_PCT: f64 = 5.0;

/// Returns the causes whose cost could affect the time, sorted by descending cost.
pub fn select_significant_causes<'a>(pair: &RunPair<'a>) -> Vec<Cause<'a>> {
    let min_cost_ns = match (pair.time_delta, pair.instructions) {
        (Some(delta), _) => MIN_CAUSE_FRACTION * delta.compute_difference_ns(),
        (None, Some([_, instructions])) => MIN_CYCLES_PER_INSTRUCTION * instructions * CYCLE_NS,
        (None, None) => 0.0,
    };
    let causes = pair.find_causes();
    let max_cost_ns = causes.first().map_or(0.0, |cause| cause.cost_ns);
    let min_cost_ns = min_cost_ns.max(MIN_CAUSE_FRACTION * max_cost_ns);
    causes
        .into_iter()
        .take_while(|cause| cause.cost_ns >= min_cost_ns)
        .take(MAX_CAUSE_COUNT)
        .collect()
}

fn format_factor(factor: f64) -> String {
    let decimal_count = match factor {
        ..10.0 => 2,
        10.0..100.0 => 1,
        _ => 0,
    };
    format!("{factor:.decimal_count$} times")
}

fn has_different_work(pair: &RunPair) -> bool {
    pair.compute_work_ratio().ln().abs() > MAX_EQUAL_WORK_RATIO.ln()
}

fn format_evidence(pair: &RunPair, delta: &EventDelta) -> String {
    let [first, second] = delta.values.map(|value| short(value, ""));
    let mut text = format!("{} is {second} against {first}", delta.name);
    let factor = delta.values[1] / (delta.values[0] * pair.compute_work_ratio());
    if factor.is_finite() && has_different_work(pair) {
        text += &format!(" ({} as many per instruction)", format_factor(factor));
    }
    if delta.running_pct < MIN_UNMENTIONED_RUNNING_PCT {
        text += &format!(" (estimated: its counter ran {}% of the time)", delta.running_pct);
    }
    text
}

fn describe_cause(pair: &RunPair, cause: &Cause) -> String {
    let kind = cause.events[0].kind;
    let [faster, slower] = pair.names;
    let evidence: Vec<_> =
        cause.events.iter().take(2).map(|delta| format_evidence(pair, delta)).collect();
    let mut text =
        format!("{slower} shows more {} than {faster}: {}.", kind.topic, evidence.join(", and "));
    let omitted_count = cause.events.len() - evidence.len();
    if omitted_count > 0 {
        text += &format!(" {} of this kind rose too.", counted(omitted_count, "more event"));
    }
    if let Some(delta) = pair.time_delta {
        let fraction = cause.cost_ns / delta.compute_difference_ns();
        let amount =
            if fraction < 0.95 { format!("about {:.0}%", 100.0 * fraction) } else { "all".into() };
        let unit_cost = round(kind.cost_ns.unwrap_or(0.0), "ns");
        text += &format!(
            " At a typical {unit_cost} each, that would be {amount} of the extra {}.",
            delta.name
        );
    }
    text
}

/// If `is_off_cpu`, most of the extra time was spent off the CPU, so no event accounts for it.
pub fn create_cause_finding(pair: &RunPair, cause: &Cause, is_off_cpu: bool) -> Explanation {
    let text = describe_cause(pair, cause);
    let main_event = &cause.events[0];
    let finding = match pair.time_delta {
        _ if is_off_cpu && cause.is_context_switch() => Explanation::new(Bearing::Effect, text),
        Some(delta) if !is_off_cpu => {
            let fraction = (cause.cost_ns / delta.compute_difference_ns()).min(1.0);
            Explanation::new(Bearing::Cause, text)
                .accounting_for(main_event.kind.topic, pair.sign * fraction)
        }
        _ => Explanation::new(Bearing::Remark, text),
    };
    finding.shown_in(METRICS_PANEL, main_event.name)
}

/// Describes a difference in instructions, or else in the cycles for equal instructions.
pub fn describe_work(pair: &RunPair) -> Option<String> {
    let [faster, slower] = pair.names;
    let instructions = pair.instructions?;
    let cycles =
        pair.compute_means(|run| run.find_by_topic(CYCLES)).filter(|[a, b]| a.min(*b) > 0.0);
    let ipc = cycles.map(|cycles| {
        format!(
            "{IPC} is {:.2} against {:.2}",
            instructions[1] / cycles[1],
            instructions[0] / cycles[0]
        )
    });
    if has_different_work(pair) {
        let [first, second] = instructions.map(|count| short(count, ""));
        let ipc = ipc.map_or(String::new(), |ipc| format!(" Its {ipc}."));
        return Some(format!(
            "{slower} retired {} the instructions of {faster}, {second} against {first}, so events are judged per instruction.{ipc}",
            format_factor(pair.compute_work_ratio())
        ));
    }
    let cycle_ratio = cycles
        .map(|[first, second]| second / first)
        .filter(|&ratio| ratio > MAX_EQUAL_WORK_RATIO)?;
    Some(format!(
        "{slower} took {} the cycles for the same number of instructions: its {}.",
        format_factor(cycle_ratio),
        ipc?
    ))
}

pub struct TopDownIncrease {
    name: &'static str,
    pub group: &'static str,
    percents: [f64; 2],
}

/// Returns the top-down category, other than retiring, with the largest significant increase.
pub fn find_top_down_increase(pair: &RunPair) -> Option<TopDownIncrease> {
    let ratios = pair.runs.map(ratios::compute_ratios);
    let get_percent =
        |side: usize, name| ratios[side].iter().find(|ratio| ratio.name == name)?.values.mean();
    let get_difference = |increase: &TopDownIncrease| increase.percents[1] - increase.percents[0];
    TOP_DOWN_CATEGORIES
        .iter()
        .filter(|category| category.group != "work" && !pair.is_within_noise(category.name))
        .filter_map(|category| {
            let percents = [get_percent(0, category.name)?, get_percent(1, category.name)?];
            Some(TopDownIncrease { name: category.name, group: category.group, percents })
        })
        .filter(|increase| get_difference(increase) >= MIN_TOP_DOWN_INCREASE_PCT)
        .max_by(|a, b| get_difference(a).total_cmp(&get_difference(b)))
}

pub fn describe_top_down(pair: &RunPair) -> Option<String> {
    let TopDownIncrease { name, group, percents: [first, second] } = find_top_down_increase(pair)?;
    let location = if group == "speculation" {
        "to bad speculation".into()
    } else {
        format!("in the {group}")
    };
    Some(format!(
        "{} loses more of the pipeline's slots {location}: {name} is {second:.1}% against {first:.1}%.",
        pair.names[1]
    ))
}

/// Summarizes, by group, the increased events that are not in `reported_events`.
pub fn describe_other_increases(pair: &RunPair, reported_events: &[&str]) -> Option<String> {
    let mut increases_by_group = IndexMap::<_, Vec<_>>::default();
    for delta in pair.find_increases() {
        if !reported_events.contains(&delta.name) {
            increases_by_group.entry(delta.kind.group).or_default().push(delta);
        }
    }
    let mut clauses = Vec::new();
    for (group, increases) in increases_by_group.iter().take(MAX_CAUSE_COUNT) {
        let evidence = format_evidence(pair, &increases[0]);
        clauses.push(match increases.len() {
            1 => evidence,
            count => format!("{count} events of the group {group}, of which {evidence}"),
        });
    }
    let prefix = if reported_events.is_empty() { "Higher" } else { "Also higher" };
    (!clauses.is_empty()).then(|| format!("{prefix} in {}: {}.", pair.names[1], clauses.join("; ")))
}
