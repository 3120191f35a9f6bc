//! The `loop` analysis: an OpenMP loop under any `schedule` clause.
//!
//! The iteration costs come from a file or from one of the [`shapes`]. The [`model`] of the runtime
//! runs the selected clause for the [`timeline`], and other clauses as [`trials`] for comparison.

mod model;
mod panels;
mod shapes;
mod summary;
mod tables;
mod timeline;
mod trials;

use crate::import::loop_costs::{COST_COLUMN, COSTS_TABLE, MAX_COST_NS, MAX_ITERATION_COUNT};
use model::{Clause, ScheduleKind, Team};
use runlens_plugin_api::figures::counted;
use runlens_plugin_api::{Analysis, Error, Job, Param, ParamKind, Result, RunInfo};
use serde::Deserialize;
use shapes::SHAPES;
use trials::Trial;

pub const NAME: &str = "loop";
const MAX_TOTAL_COST_NS: f64 = 1e15;

#[derive(Deserialize)]
pub struct Options {
    #[serde(flatten)]
    clause: Clause,
    #[serde(flatten)]
    team: Team,
    shape: String,
    #[serde(rename = "iterations")]
    iteration_count: usize,
    #[serde(rename = "cost_ns")]
    mean_cost_ns: f64,
}

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "OpenMP loop")
        .automatic()
        .reading(&[COSTS_TABLE])
        .writing(&tables::TABLES);
    analysis.params = build_params();
    analysis
}

fn build_params() -> Vec<Param> {
    let integer_range = |min, max: usize| ParamKind::Int { min, max: max as i64 };
    let time_param = |name, label, max, default: f64| {
        Param::new(name, label, ParamKind::Real { min: 0.0, max }, default).unit("ns")
    };
    let kinds = ScheduleKind::ALL.map(|kind| (kind.as_str(), kind.as_str()));
    let runtimes = [("libgomp", "GCC's libgomp"), ("libomp", "LLVM's libomp")];
    let shapes = [("file", "From the file")]
        .into_iter()
        .chain(SHAPES.map(|shape| (shape.name, shape.label)));
    vec![
        Param::new("schedule", "Schedule", ParamKind::choice(kinds), "static")
            .help("As in the schedule clause"),
        Param::new("chunk", "Chunk size", integer_range(0, MAX_ITERATION_COUNT), 0)
            .help("0 leaves it out of the clause"),
        Param::new("threads", "Threads", integer_range(1, 4096), 4)
            .help("Each has a core to itself"),
        Param::new("runtime", "Runtime", ParamKind::choice(runtimes), "libgomp")
            .help("They cut guided chunks differently"),
        Param::new("shape", "Costs", ParamKind::choice(shapes), "file")
            .help("How the cost changes over the iterations"),
        Param::new("iterations", "Iterations", integer_range(1, MAX_ITERATION_COUNT), 10_000)
            .help("Of a shape"),
        time_param("cost_ns", "Mean cost", MAX_COST_NS, 1000.0).help("Of an iteration of a shape"),
        time_param("handout_ns", "Hand-out", 1e9, 10.0).help(
            "What getting a dynamic or guided chunk takes if no other thread has had one since",
        ),
        time_param("contention_ns", "Contention", 1e9, 50.0)
            .help("What it takes more if one has. The other threads queue meanwhile"),
    ]
}

pub fn run_analysis(job: &mut Job, options: &Options) -> Result<()> {
    let mut info = RunInfo::default();
    let costs = match SHAPES.iter().find(|shape| shape.name == options.shape) {
        Some(shape) => shape.generate_costs(options.iteration_count, options.mean_cost_ns),
        None => {
            info.unused_params = vec!["iterations".into(), "cost_ns".into()];
            read_imported_costs(job)?
        }
    };
    let prefix_sums = compute_prefix_sums(&costs)?;
    let Options { clause, team, .. } = *options;

    let threads = timeline::write_timeline(job, &team, clause, &prefix_sums)?;
    let selected = Trial::new(clause, &threads);
    let trials = trials::run_trials(job, &team, clause, &prefix_sums);
    tables::write_threads_table(job, &threads, selected.duration)?;
    tables::write_schedules_table(job, &trials)?;
    summary::write_metrics(job, &selected, costs.len())?;
    summary::write_findings(job, &selected, &trials[0])?;
    panels::write_panels(job, trials[0].clause)?;

    info.caption = Some(format!("schedule({clause}) on {}", counted(threads.len(), "thread")));
    info.duration_metric = Some(summary::DURATION_METRIC.into());
    info.exact = Some(true);
    job.describe(info)
}

fn read_imported_costs(job: &Job) -> Result<Vec<f64>> {
    runlens_plugin_common::tables::read(job, 0, COSTS_TABLE, |batch| {
        Ok(batch.values::<f64>(COST_COLUMN)?.into())
    })
}

/// Returns the total cost before each iteration, followed by the cost of the entire loop.
fn compute_prefix_sums(costs: &[f64]) -> Result<Vec<f64>> {
    let mut prefix_sums = Vec::with_capacity(costs.len() + 1);
    let mut total_ns = 0.0;
    prefix_sums.push(total_ns);
    for cost in costs {
        total_ns += cost;
        prefix_sums.push(total_ns);
    }
    if total_ns > MAX_TOTAL_COST_NS {
        return Err(Error::new(format!(
            "the loop's iterations take {total_ns:.0} ns in total, which is more than 10^15 ns. \
             Check the unit of their costs."
        )));
    }
    Ok(prefix_sums)
}
