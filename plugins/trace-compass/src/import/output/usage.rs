//! CPU usage over time, by thread and by CPU.

use super::run::Run;
use crate::import::state::UsageHistogram;
use runlens_plugin_api::{Batch, ColumnSpec, Format, Job, Plot, PlotStyle, Result};
use std::sync::Arc;

/// Together with the series `others`, this is the number of plot colours.
const MAX_THREAD_SERIES_COUNT: usize = 6;
const MAX_CPU_SERIES_COUNT: usize = 64;

pub struct UsagePlots {
    pub by_thread: Plot,
    pub by_cpu: Plot,
}

struct Series<'a> {
    name: Arc<str>,
    usage: &'a UsageHistogram,
}

/// Guests are excluded, since their time is also their host's and would count twice.
pub fn write_usage_tables(job: &mut Job, run: &Run) -> Result<UsagePlots> {
    let thread_series: Vec<_> = run
        .threads
        .iter()
        .filter(|thread| !run.is_mapped_guest(thread.host) && thread.cpu_time > 0)
        .map(|thread| Series { name: run.labels.text(thread.label), usage: &thread.usage })
        .collect();
    let cpu_series: Vec<_> = run
        .cpus
        .iter()
        .filter(|cpu| !run.is_mapped_guest(cpu.host))
        .map(|cpu| Series { name: run.format_cpu_title(cpu).into(), usage: &cpu.usage })
        .collect();
    Ok(UsagePlots {
        by_thread: write_usage_table(
            job,
            run,
            "usage_by_thread",
            &thread_series,
            MAX_THREAD_SERIES_COUNT,
        )?,
        by_cpu: write_usage_table(job, run, "usage_by_cpu", &cpu_series, MAX_CPU_SERIES_COUNT)?,
    })
}

/// Writes a column for each of the first `max_series_count` series, and one for the sum of the rest.
/// Values are percentages of one CPU.
fn write_usage_table(
    job: &mut Job,
    run: &Run,
    table: &str,
    all_series: &[Series],
    max_series_count: usize,
) -> Result<Plot> {
    let duration = run.model.range.map_or(0, |range| range.duration());
    let shift = UsageHistogram::get_min_shift(duration);
    let bucket_starts: Vec<i64> = (0..duration).step_by(1 << shift).collect();
    let mut batch = Batch::new().with(
        ColumnSpec::new("offset_ns", "Time from the start").format(Format::Duration),
        bucket_starts.iter().copied(),
    );
    let (named, others) = all_series.split_at(all_series.len().min(max_series_count));
    let mut columns: Vec<_> =
        named.iter().map(|series| (&*series.name, std::slice::from_ref(series))).collect();
    if !others.is_empty() {
        columns.push(("others", others));
    }
    for &(name, members) in &columns {
        let mut percentages = vec![0.0; bucket_starts.len()];
        for (bucket, time) in members.iter().flat_map(|series| series.usage.iter_with_shift(shift))
        {
            let bucket_width = (duration - bucket_starts[bucket]).min(1 << shift);
            percentages[bucket] += 100.0 * time as f64 / bucket_width as f64;
        }
        batch = batch.with(ColumnSpec::new(name, "").unit("%"), percentages);
    }
    job.write(table, batch)?;
    Ok(Plot {
        table: table.into(),
        style: PlotStyle::Bars,
        x: "offset_ns".into(),
        y: columns.iter().map(|&(name, _)| name.into()).collect(),
        ..Plot::default()
    })
}
