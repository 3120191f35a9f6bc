//! Ratios that are derived from a run's events: IPC, miss rates and the top-down categories.

use super::{COUNT_FLOOR, KnownEvent, RepeatValues, Run};
use crate::events::{CYCLES, INSTRUCTIONS};
use runlens_plugin_api::Better;

pub const IPC: &str = "IPC";
/// The noise floor of a top-down category, in percentage points.
const TOP_DOWN_FLOOR_PCT: f64 = 1.0;

/// A category of the first level of top-down analysis.
pub struct TopDownCategory {
    pub name: &'static str,
    pub group: &'static str,
    /// The canonical name of the event that counts its pipeline slots.
    slot_event: &'static str,
}

pub const TOP_DOWN_CATEGORIES: [TopDownCategory; 4] = [
    TopDownCategory {
        name: "tma_frontend_bound",
        group: "front end",
        slot_event: "topdown_fe_bound",
    },
    TopDownCategory {
        name: "tma_bad_speculation",
        group: "speculation",
        slot_event: "topdown_bad_spec",
    },
    TopDownCategory {
        name: "tma_backend_bound",
        group: "back end",
        slot_event: "topdown_be_bound",
    },
    TopDownCategory { name: "tma_retiring", group: "work", slot_event: "topdown_retiring" },
];

pub struct Ratio {
    pub name: String,
    pub group: &'static str,
    pub unit: &'static str,
    pub values: RepeatValues,
    pub noise_floor: f64,
    pub better: Option<Better>,
}

impl Ratio {
    fn new(name: &str, group: &'static str, unit: &'static str, values: RepeatValues) -> Self {
        Self { name: name.into(), group, unit, values, noise_floor: 0.0, better: None }
    }

    /// Returns `scale * misses / total`, with the noise floor of `misses` scaled likewise.
    fn from_misses(
        name: &str,
        group: &'static str,
        unit: &'static str,
        misses: &RepeatValues,
        total: &RepeatValues,
        scale: f64,
    ) -> Self {
        Self {
            noise_floor: COUNT_FLOOR * scale / total.mean().unwrap_or(1.0).max(1.0),
            better: Some(Better::Lower),
            ..Self::new(name, group, unit, misses.divide_by(total).scale(scale))
        }
    }
}

/// Returns each ratio whose events `run` has counted.
pub fn compute_ratios(run: &Run) -> Vec<Ratio> {
    let instructions = run.find_by_topic(INSTRUCTIONS);
    let cycles = run.find_by_topic(CYCLES);
    let cpu_time = run.get_cpu_time();
    let cpus_in_use = if run.may_be_summed {
        RepeatValues::default()
    } else {
        cpu_time.divide_by(&run.get_window())
    };
    let mut ratios = vec![
        Ratio {
            better: Some(Better::Higher),
            ..Ratio::new(IPC, "work", "", instructions.divide_by(&cycles))
        },
        Ratio::new("CPUs in use", "time", "", cpus_in_use),
        Ratio::new("clock rate", "time", "GHz", run.get_cycles_in_all_modes().divide_by(&cpu_time)),
        Ratio::from_misses(
            "branch miss rate",
            "speculation",
            "%",
            &run.find_by_topic("mispredicted branches"),
            &run.find_by_topic("branches"),
            100.0,
        ),
        Ratio::from_misses(
            "cache miss rate",
            "caches",
            "%",
            &run.find_by_name("cache_misses"),
            &run.find_by_name("cache_references"),
            100.0,
        ),
    ];
    for (category, values) in TOP_DOWN_CATEGORIES.iter().zip(compute_top_down(run, &cycles)) {
        ratios.push(Ratio {
            noise_floor: TOP_DOWN_FLOOR_PCT,
            better: Some(if category.group == "work" { Better::Higher } else { Better::Lower }),
            ..Ratio::new(category.name, category.group, "%", values)
        });
    }
    for KnownEvent { name, event, .. } in run.iter_known_events() {
        if event.kind.has_ratio {
            let name = format!("{name} per 1000 instructions");
            ratios.push(Ratio::from_misses(
                &name,
                event.kind.group,
                "",
                &event.values,
                &instructions,
                1000.0,
            ));
        }
    }
    ratios.retain(|ratio| !ratio.values.is_empty());
    ratios
}

/// Returns the percentages of [`TOP_DOWN_CATEGORIES`]. The sources, in order of preference, are
/// perf's printed metrics, the slot events of Ice Lake and later, and the formulas for older cores.
fn compute_top_down(run: &Run, cycles: &RepeatValues) -> [RepeatValues; 4] {
    let slots = TOP_DOWN_CATEGORIES.map(|category| run.find_by_name(category.slot_event));
    let total_slots = slots[1..].iter().fold(slots[0].clone(), |sum, part| sum.add(part));
    let formula_results = compute_four_wide_top_down(run, cycles);
    std::array::from_fn(|index| {
        let name = TOP_DOWN_CATEGORIES[index].name;
        let rows = run
            .tool_metrics
            .iter()
            .filter(|row| row.metric.name == name && row.metric.scope.is_empty());
        RepeatValues::from_iter(rows.map(|row| (row.repeat, row.metric.value)))
            .or_else(|| slots[index].divide_by(&total_slots).scale(100.0))
            .or_else(|| formula_results[index].clone())
    })
}

/// Applies Intel's formulas for cores with four slots per cycle.
fn compute_four_wide_top_down(run: &Run, cycles: &RepeatValues) -> [RepeatValues; 4] {
    const SLOTS_PER_CYCLE: f64 = 4.0;
    let to_percent = |slots: RepeatValues| slots.divide_by(cycles).scale(100.0 / SLOTS_PER_CYCLE);
    let front_end = to_percent(run.find_by_name("idq_uops_not_delivered_core"));
    let retiring = to_percent(run.find_by_name("uops_retired_retire_slots"));
    let recovery_cycles = run.find_by_name("int_misc_recovery_cycles");
    let used_slots = run
        .find_by_name("uops_issued_any")
        .zip_with(&recovery_cycles, |issued, recovery| issued + SLOTS_PER_CYCLE * recovery);
    let speculation =
        to_percent(used_slots).zip_with(&retiring, |used, retiring| (used - retiring).max(0.0));
    let back_end = front_end
        .add(&speculation)
        .zip_with(&retiring, |lost, retiring| (100.0 - lost - retiring).max(0.0));
    if back_end.is_empty() {
        Default::default()
    } else {
        [front_end, speculation, back_end, retiring]
    }
}
