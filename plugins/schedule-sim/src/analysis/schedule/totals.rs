//! Metrics, and the tables with a row per core and per thread.

use super::names::format_core_name;

use crate::simulator::stats::CoreStats;
use crate::simulator::{Outcome, ScheduleSource, Simulation, TIME_UNIT};
use runlens_plugin_api::{Batch, Better, ColumnSpec, Format, Job, Metric, Result};

pub const DURATION_METRIC: &str = "simulated time";
const WAITING_METRIC: &str = "time waiting for a core";
const BLOCKED_METRIC: &str = "time blocked";

pub fn write_totals(job: &mut Job, simulation: &Simulation, outcome: &Outcome) -> Result<()> {
    write_metrics(job, simulation, outcome)?;
    job.write("cores", build_cores_table(simulation, outcome))?;
    job.write("threads", build_threads_table(simulation, outcome))
}

fn write_metrics(job: &mut Job, simulation: &Simulation, outcome: &Outcome) -> Result<()> {
    let counts = CoreStats::sum(&outcome.cores).counts;
    let count_metric = |name, value: u64| Metric::new(name, value, "");
    let time_metric = |name, value: u64| Metric::new(name, value, TIME_UNIT).better(Better::Lower);
    let mut metrics = vec![
        time_metric(DURATION_METRIC, outcome.end),
        time_metric(WAITING_METRIC, outcome.sum_thread_ticks(|thread| thread.ready)),
        time_metric(BLOCKED_METRIC, outcome.sum_thread_ticks(|thread| thread.blocked)),
        Metric::new("core utilisation", outcome.compute_utilisation(), "%").better(Better::Higher),
        count_metric("cores", outcome.cores.len() as u64),
        count_metric("threads", simulation.threads.len() as u64),
        count_metric("instructions", counts.instructions),
        count_metric("context switches", counts.switches).better(Better::Lower),
        count_metric("voluntary context switches", counts.voluntary_switches),
        count_metric("direct context switches", counts.direct_switches),
        count_metric("observed migrations", counts.observed_migrations).better(Better::Lower),
        count_metric("system calls", counts.syscalls),
        count_metric("maybe-blocking system calls", counts.maybe_blocking_syscalls),
    ];
    if matches!(simulation.source, ScheduleSource::Simulated) {
        metrics.extend([
            count_metric("quantum preemptions", counts.preemptions).better(Better::Lower),
            count_metric("work steals", counts.steals),
            count_metric("rebalances", counts.rebalances),
        ]);
    }
    for (thread, totals) in simulation.threads.iter().zip(&outcome.threads) {
        let name = thread.format_name();
        metrics.extend(
            [
                time_metric(WAITING_METRIC, totals.ready),
                time_metric(BLOCKED_METRIC, totals.blocked),
            ]
            .map(|metric| metric.scope(&name)),
        );
    }
    for (&id, core) in simulation.core_ids.iter().zip(&outcome.cores) {
        metrics.push(
            count_metric("instructions", core.counts.instructions).scope(&format_core_name(id)),
        );
    }
    metrics.into_iter().try_for_each(|metric| job.add(metric))
}

fn build_cores_table(simulation: &Simulation, outcome: &Outcome) -> Batch {
    let column = ColumnSpec::new;
    let counts = || outcome.cores.iter().map(|core| &core.counts);
    Batch::new()
        .with(column("core", "Core").format(Format::Id), simulation.core_ids.iter().copied())
        .with(column("instructions", "Instructions").bar(), counts().map(|core| core.instructions))
        .with(
            column("busy_pct", "Busy").unit("%"),
            counts().map(|core| core.compute_busy_percent()),
        )
        .with(column("idles", "Idle").format(Format::Duration), counts().map(|core| core.idles))
        .with(
            column("threads", "Threads"),
            outcome.cores.iter().map(|core| core.threads.len() as u64),
        )
        .with(column("switches", "Switches"), counts().map(|core| core.switches))
        .with(
            column("voluntary_switches", "Voluntary"),
            counts().map(|core| core.voluntary_switches),
        )
        .with(column("preemptions", "Preemptions"), counts().map(|core| core.preemptions))
        .with(
            column("observed_migrations", "Migrations in"),
            counts().map(|core| core.observed_migrations),
        )
        .with(column("steals", "Steals"), counts().map(|core| core.steals))
        .with(column("calls", "System calls"), counts().map(|core| core.syscalls))
        .with(
            column("waits", "Replay waits").format(Format::Duration),
            counts().map(|core| core.waits),
        )
}

fn build_threads_table(simulation: &Simulation, outcome: &Outcome) -> Batch {
    let column = ColumnSpec::new;
    let duration_column = |name, title| column(name, title).format(Format::Duration).bar();
    let totals = || outcome.threads.iter();
    Batch::new()
        .with(
            column("thread", "Thread"),
            simulation.threads.iter().map(|thread| thread.format_name()),
        )
        .with(duration_column("running", "Running"), totals().map(|thread| thread.running))
        .with(duration_column("waiting", "Waiting for a core"), totals().map(|thread| thread.ready))
        .with(duration_column("blocked", "Blocked"), totals().map(|thread| thread.blocked))
        .with(column("end", "Ends at").format(Format::Time), totals().map(|thread| thread.end))
        .with(column("switches", "Switches"), totals().map(|thread| thread.switches))
        .with(column("migrations", "Migrations"), totals().map(|thread| thread.migrations))
        .with(
            column("cores", "Cores used"),
            CoreStats::count_cores_per_thread(&outcome.cores, simulation.threads.len()),
        )
        .with(column("calls", "System calls"), totals().map(|thread| thread.syscalls))
        .with(
            column("workload", "Workload").format(Format::Id),
            simulation.threads.iter().map(|thread| thread.workload),
        )
        .with(
            column("tid", "Thread id").format(Format::Id),
            simulation.threads.iter().map(|thread| thread.tid),
        )
}
