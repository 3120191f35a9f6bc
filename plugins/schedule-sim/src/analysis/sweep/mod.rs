//! The `sweep` analysis: simulates one trace for many values of one or two parameters, and of the
//! layout seed.

mod axes;
mod findings;
mod knee;
mod panels;
mod params;
mod points;
mod tables;

pub use params::create_core_sweep_button;

use crate::digest::{self, Input};
use crate::options::Options;
use crate::simulator::stats::CoreStats;
use crate::simulator::{ScheduleSource, Simulation};
use axes::Axis;
use knee::PointSimulator;
use params::SweepRequest;
use points::{Point, SeedGroup};
use rayon::prelude::*;
use runlens_plugin_api::{Analysis, Error, Job, Number, Params, Result};
use std::sync::atomic::{AtomicUsize, Ordering};

pub const NAME: &str = "sweep";

pub fn create_analysis() -> Analysis {
    let mut analysis = Analysis::new(NAME, "Sweep")
        .when_set(&params::TRIGGER_PARAMS)
        .reading(&[digest::INPUTS_TABLE, digest::ITEMS_TABLE])
        .writing(&tables::TABLES);
    analysis.params = params::build_params();
    analysis
}

pub fn run_analysis(job: &mut Job, params: &Params) -> Result<()> {
    let axes = axes::parse_axes(&params.parse::<SweepRequest>()?.format_spec())?;
    let base_options = params.parse::<Options>()?;
    let inputs = digest::read_digest(job)?;
    validate_sweep(&base_options, &inputs, &axes)?;

    let point_count = axes::count_points(&axes);
    let completed_count = AtomicUsize::new(0);
    let host = job.host();
    let report_progress = || {
        let completed = completed_count.load(Ordering::Relaxed);
        let message = format!("Sweeping: {completed} of {point_count} points");
        host.progress(&message, completed as f32 / point_count as f32);
    };
    let simulate_values = |values| simulate_point(&inputs, params, &axes, values, report_progress);
    let simulate_index = |index| {
        let point = simulate_values(axes::get_point_values(&axes, index));
        completed_count.fetch_add(1, Ordering::Relaxed);
        point
    };
    let points =
        (0..point_count).into_par_iter().map(simulate_index).collect::<Result<Vec<_>>>()?;

    let (varied_axes, seed_count) = axes::split_seed_axis(&axes);
    let groups: Vec<_> = points.chunks(seed_count).map(SeedGroup::new).collect();
    tables::write_tables(job, &axes, &points, &groups)?;
    panels::write_panels(job, &axes, varied_axes)?;
    let simulator = PointSimulator { thread_count: inputs.len(), simulate: &simulate_values };
    findings::write_findings(job, varied_axes, &groups, &simulator)
}

fn validate_sweep(base_options: &Options, inputs: &[Input], axes: &[Axis]) -> Result<()> {
    if base_options.cpu_schedule_file.is_some() || inputs.iter().any(Input::is_core_sharded) {
        return Err(Error::new(
            "the run has a recorded schedule, so there is nothing to sweep. Open the trace's \
             per-thread files, with no cpu_schedule_file.",
        ));
    }
    if base_options.sched_random_initial_layout == 0 && !axes.iter().any(Axis::is_seed) {
        return Err(Error::new(
            "sched_random_initial_layout=0 takes the seed from the clock, but a sweep needs a \
             fixed seed. Set a value above 0.",
        ));
    }
    Ok(())
}

/// Simulates `base_params` with the parameter of each of `axes` set to its entry in `values`.
fn simulate_point(
    inputs: &[Input],
    base_params: &Params,
    axes: &[Axis],
    values: Vec<Number>,
    report_progress: impl Fn(),
) -> Result<Point> {
    let mut params = base_params.clone();
    for (axis, value) in axes.iter().zip(&values) {
        params.0.insert(axis.param.name.clone(), serde_json::to_value(value)?);
    }
    // A sweep prints no report, so its schedule lines and switch lists are kept minimal.
    let options = Options { schedule_stats_print_every: u64::MAX, verbose: 0, ..params.parse()? };
    let outcome =
        Simulation::new(inputs, &options, ScheduleSource::Simulated).run(&mut |log, _| {
            log.clear();
            report_progress();
            Ok(())
        })?;
    let counts = CoreStats::sum(&outcome.cores).counts;
    let measures = [
        outcome.end.into(),
        outcome.compute_utilisation().into(),
        counts.switches.into(),
        counts.observed_migrations.into(),
    ];
    Ok(Point { values, measures })
}
