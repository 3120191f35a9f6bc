//! The metrics at the top of a run's summary.

use crate::formula::{Formula, add};
use crate::run::objects::Role;
use crate::run::renames::{CYCLES, INSTRUCTIONS};
use crate::run::topology::Topology;
use crate::run::{Stats, Totals, Windows};
use crate::tables::{Dump, sum_nanoseconds};
use rayon::prelude::*;
use runlens_plugin_api::{Batch, Better, Job, Metric, Number, Result};

pub const DURATION: &str = "simulated time";
/// The table of the counts behind the summary, with the columns `role`, `event` and `count`.
pub const EVENT_COUNTS: &str = "event_counts";
const CACHE_QUANTITIES: &[&str] = &["hits", "misses"];
const QUANTITIES: [(Role, &[&str]); 6] = [
    (
        Role::Cpu,
        &[
            INSTRUCTIONS,
            CYCLES,
            "mispredicted_branches",
            "wrong_predictions",
            "itb_misses",
            "dtb_misses",
            "reorder_buffer_full",
            "issue_queue_full",
            "load_store_queue_full",
        ],
    ),
    (Role::L1i, CACHE_QUANTITIES),
    (Role::L1d, CACHE_QUANTITIES),
    (Role::L2, CACHE_QUANTITIES),
    (Role::L3, CACHE_QUANTITIES),
    (Role::Memory, &["bytes_read", "bytes_written"]),
];

/// The dumps that the summary covers, and their counts. Where CPUs were switched, these are the selected
/// dumps in which the shown CPUs ran.
pub struct Coverage<'a> {
    pub dumps: Vec<&'a Dump>,
    /// Each quantity of [`QUANTITIES`] that the run has, summed over the objects of its role.
    counts: Vec<((Role, &'static str), Number)>,
    /// The instructions of the CPUs that are not shown. The caches have served those too.
    excluded_instruction_count: f64,
}

impl<'a> Coverage<'a> {
    pub fn new(stats: &'a Stats, totals: &Totals, topology: &Topology) -> Result<Self> {
        let find_formulas = |role, quantity| {
            let objects = topology.iter_role(role);
            let matches = objects
                .filter_map(|object| stats.find_quantity(&object.path, object.model, quantity));
            Vec::from_iter(matches.map(|stat| stat.formula))
        };
        let keys = QUANTITIES.iter().flat_map(|&(role, quantities)| {
            quantities.iter().map(move |&quantity| (role, quantity))
        });
        let formulas_by_key: Vec<_> = Vec::from_iter(keys)
            .into_par_iter()
            .map(|key| (key, find_formulas(key.0, key.1)))
            .collect();
        // A KVM CPU runs on the host and bypasses the caches.
        let excluded_cpus = topology.iter_excluded_cpu_paths();
        let excluded_instructions = Vec::from_iter(
            excluded_cpus
                .filter(|cpu| !stats.contains(&format!("{cpu}.numVMExits")))
                .filter_map(|cpu| stats.find_cpu_quantity(cpu, INSTRUCTIONS)),
        );

        let mut dumps = Vec::from_iter(stats.iter_selected_dumps());
        let mut active_windows = None;
        if !topology.excluded_cpus.is_empty() {
            let formulas = formulas_by_key.iter().flat_map(|(_, formulas)| formulas);
            let windows = Windows::new(stats, formulas.chain(&excluded_instructions))?;
            let instructions = Formula::sum(find_formulas(Role::Cpu, INSTRUCTIONS));
            let is_active = |&index: &usize| {
                windows.evaluate(&instructions, index).is_some_and(|count| count.as_f64() > 0.0)
            };
            let indices = Vec::from_iter((0..dumps.len()).filter(is_active));
            if (1..dumps.len()).contains(&indices.len()) {
                dumps = indices.iter().map(|&index| dumps[index]).collect();
                active_windows = Some((windows, indices));
            }
        }
        let evaluate_formula = |formula: &Formula| match &active_windows {
            Some((windows, indices)) => {
                indices.iter().filter_map(|&index| windows.evaluate(formula, index)).reduce(add)
            }
            None => totals.evaluate(formula),
        };
        let sum_formulas =
            |formulas: &[Formula]| formulas.iter().filter_map(evaluate_formula).reduce(add);
        let counts = formulas_by_key
            .iter()
            .filter_map(|(key, formulas)| Some((*key, sum_formulas(formulas)?)));
        Ok(Self {
            dumps,
            counts: counts.collect(),
            excluded_instruction_count: sum_formulas(&excluded_instructions)
                .map_or(0.0, Number::as_f64),
        })
    }

    fn get_count(&self, role: Role, quantity: &str) -> Option<Number> {
        self.counts.iter().find(|(key, _)| *key == (role, quantity)).map(|&(_, count)| count)
    }

    pub fn write_event_counts(&self, job: &mut Job) -> Result<()> {
        let batch = Batch::new()
            .with("role", self.counts.iter().map(|((role, _), _)| role.as_str()))
            .with("event", self.counts.iter().map(|((_, quantity), _)| *quantity))
            .with("count", self.counts.iter().map(|&(_, count)| Some(count)));
        job.write(EVENT_COUNTS, batch)
    }

    pub fn build_metrics(&self) -> Vec<Metric> {
        let get_float = |role, quantity| self.get_count(role, quantity).map(Number::as_f64);
        let mut metrics = Vec::new();
        let mut push_metric = |name: &str, value: Option<Number>, unit: &str, better| {
            if let Some(value) = value.filter(|value| value.as_f64().is_finite()) {
                metrics.push(Metric { better, ..Metric::new(name, value, unit) });
            }
        };
        let compute_ratio = |numerator: Option<f64>, denominator: Option<f64>, scale: f64| {
            Some(Number::Real(scale * numerator? / denominator?))
        };
        let lower = Some(Better::Lower);
        // Without ticks the duration is unknown, not zero.
        let has_ticks = |dump: &&Dump| dump.final_tick.or(dump.sim_ticks).is_some();
        let nanoseconds =
            if self.dumps.iter().any(has_ticks) { sum_nanoseconds(&self.dumps) } else { None };
        let instructions = get_float(Role::Cpu, INSTRUCTIONS);
        push_metric(DURATION, nanoseconds.map(Number::Real), "ns", lower);
        push_metric(INSTRUCTIONS, self.get_count(Role::Cpu, INSTRUCTIONS), "", None);
        push_metric(CYCLES, self.get_count(Role::Cpu, CYCLES), "", lower);
        let ipc = compute_ratio(instructions, get_float(Role::Cpu, CYCLES), 1.0);
        push_metric("IPC", ipc, "", Some(Better::Higher));
        let all_instructions = instructions.map(|count| count + self.excluded_instruction_count);
        for role in [Role::L1i, Role::L1d, Role::L2, Role::L3] {
            let name = role.as_str().to_uppercase();
            let misses = get_float(role, "misses");
            let accesses = misses.zip(get_float(role, "hits")).map(|(misses, hits)| misses + hits);
            push_metric(
                &format!("{name} miss rate"),
                compute_ratio(misses, accesses, 100.0),
                "%",
                lower,
            );
            let rate = compute_ratio(misses, all_instructions, 1000.0);
            push_metric(&format!("{name} misses per 1000 instructions"), rate, "", lower);
        }
        for (name, quantity) in
            [("mispredictions", "mispredicted_branches"), ("DTLB misses", "dtb_misses")]
        {
            let rate = compute_ratio(get_float(Role::Cpu, quantity), instructions, 1000.0);
            push_metric(&format!("{name} per 1000 instructions"), rate, "", lower);
        }
        for (name, quantity) in [("read", "bytes_read"), ("write", "bytes_written")] {
            let traffic = self.get_count(Role::Memory, quantity);
            push_metric(&format!("memory {name} traffic"), traffic, "bytes", None);
            let bandwidth = compute_ratio(traffic.map(Number::as_f64), nanoseconds, 1e3);
            push_metric(&format!("memory {name} bandwidth"), bandwidth, "MB/s", None);
        }
        metrics
    }
}
