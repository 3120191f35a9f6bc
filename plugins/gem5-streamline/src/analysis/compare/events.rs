//! The changes in event counts between two runs, ranked by their likely cost in cycles.

use crate::analysis::map::EVENT_COUNTS;
use crate::run::renames::{CYCLES, INSTRUCTIONS};
use foldhash::HashMap;
use runlens_plugin_api::{Job, Result};
use runlens_plugin_common::tables::{read, read_floats, read_strings};

/// Typical penalties in cycles. They only order the changes, and are never reported.
const L2_HIT_CYCLES: f64 = 12.0;
const L3_HIT_CYCLES: f64 = 30.0;
const MEMORY_CYCLES: f64 = 100.0;
const MISPREDICTION_CYCLES: f64 = 15.0;
const TLB_MISS_CYCLES: f64 = 30.0;
const STALL_CYCLES: f64 = 1.0;
/// Minimum cost of a named change, as a fraction of the difference in cycles.
const MIN_FRACTION_OF_DIFFERENCE: f64 = 0.05;
/// Minimum cost of a named change, as a fraction of the cycles of the slower run.
const MIN_FRACTION_OF_RUN: f64 = 0.0005;
/// A change in instructions of this fraction is named whatever its cost.
pub const NOTABLE_INSTRUCTION_FRACTION: f64 = 0.02;

/// The table `event_counts` of a run, keyed by `role.event`.
pub struct EventCounts(HashMap<String, f64>);

impl EventCounts {
    pub fn read(job: &Job, input: usize) -> Result<Self> {
        let rows = read(job, input, EVENT_COUNTS, |batch| {
            let keys = read_strings(batch, "role")?.into_iter().zip(read_strings(batch, "event")?);
            let rows = keys.zip(read_floats(batch, "count")?);
            Ok(rows
                .filter_map(|((role, event), count)| Some((format!("{role}.{event}"), count?)))
                .collect())
        })?;
        Ok(Self(rows.into_iter().collect()))
    }

    pub fn get_count(&self, role: &str, event: &str) -> Option<f64> {
        self.0.get(&format!("{role}.{event}")).copied()
    }

    pub fn compute_ipc(&self) -> Option<f64> {
        let ipc = self.get_count("cpu", INSTRUCTIONS)? / self.get_count("cpu", CYCLES)?;
        (ipc.is_finite() && ipc > 0.0).then_some(ipc)
    }
}

pub struct EventChange {
    /// A plural noun such as `L1D misses`.
    pub name: &'static str,
    /// The name of the metrics that show it.
    pub metric: &'static str,
    pub counts: [f64; 2],
    /// Positive if it makes the second run slower.
    cycles: f64,
}

/// Returns the difference between `values` as a fraction of the larger one.
pub fn compute_relative_change([a, b]: [f64; 2]) -> f64 {
    (b - a) / a.max(b).max(f64::MIN_POSITIVE)
}

/// Returns the changes that can matter for the difference between `durations`. Those in its direction
/// come first, each group by cost. Returns `None` if a run has no cycles or instructions to weigh them by.
pub fn rank_changes(runs: [&EventCounts; 2], durations: [f64; 2]) -> Option<Vec<EventChange>> {
    let get_counts =
        |role, event| Some([runs[0].get_count(role, event)?, runs[1].get_count(role, event)?]);
    let cycles = get_counts("cpu", CYCLES)?;
    let instruction_cycles = 1.0 / runs[0].compute_ipc()?.max(runs[1].compute_ipc()?);
    // A miss costs the access to the next level. That level's own misses are counted separately.
    let has_level = |role| get_counts(role, "misses").is_some();
    let l2_miss_cycles = if has_level("l3") { L3_HIT_CYCLES } else { MEMORY_CYCLES };
    let l1_miss_cycles = if has_level("l2") { L2_HIT_CYCLES } else { l2_miss_cycles };
    let mispredictions = match get_counts("cpu", "mispredicted_branches") {
        Some(_) => "mispredicted_branches",
        None => "wrong_predictions",
    };
    let events = [
        (INSTRUCTIONS, "cpu", INSTRUCTIONS, instruction_cycles),
        ("L1D misses", "l1d", "misses", l1_miss_cycles),
        ("L1I misses", "l1i", "misses", l1_miss_cycles),
        ("L2 misses", "l2", "misses", l2_miss_cycles),
        ("L3 misses", "l3", "misses", MEMORY_CYCLES),
        ("branch mispredictions", "cpu", mispredictions, MISPREDICTION_CYCLES),
        ("DTLB misses", "cpu", "dtb_misses", TLB_MISS_CYCLES),
        ("ITLB misses", "cpu", "itb_misses", TLB_MISS_CYCLES),
        ("stalls on a full reorder buffer", "cpu", "reorder_buffer_full", STALL_CYCLES),
        ("stalls on a full issue queue", "cpu", "issue_queue_full", STALL_CYCLES),
        ("stalls on a full load or store queue", "cpu", "load_store_queue_full", STALL_CYCLES),
    ];
    let time_change = compute_relative_change(durations);
    let min_fraction = (MIN_FRACTION_OF_DIFFERENCE * time_change.abs()).max(MIN_FRACTION_OF_RUN);
    let min_cycles = min_fraction * cycles[usize::from(time_change > 0.0)];
    let mut changes = Vec::new();
    for (name, role, event, penalty) in events {
        let Some(counts) = get_counts(role, event) else { continue };
        let cycles = (counts[1] - counts[0]) * penalty;
        let is_other_workload = event == INSTRUCTIONS
            && compute_relative_change(counts).abs() >= NOTABLE_INSTRUCTION_FRACTION;
        if cycles.abs() >= min_cycles || is_other_workload {
            let metric = if role == "cpu" { event } else { name };
            changes.push(EventChange { name, metric, counts, cycles });
        }
    }
    let is_opposed = |change: &EventChange| change.cycles * time_change < 0.0;
    changes.sort_by(|a, b| {
        is_opposed(a).cmp(&is_opposed(b)).then(b.cycles.abs().total_cmp(&a.cycles.abs()))
    });
    Some(changes)
}
