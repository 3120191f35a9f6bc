//! The text that `runlens report` prints.

use super::run::Run;
use crate::tables::format_duration;
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Batch, Finding, Job, Metric, Number, Result};

const MAX_THREAD_COUNT: usize = 15;

pub fn write_report(
    job: &mut Job,
    run: &Run,
    findings: &[Finding],
    metrics: &[Metric],
) -> Result<()> {
    let mut lines: Vec<_> = findings.iter().map(|finding| finding.text.clone()).collect();
    if !findings.is_empty() {
        lines.push(String::new());
    }
    lines.extend(metrics.iter().filter(|metric| metric.scope.is_empty()).map(format_metric));
    if run.has_switches() {
        lines.push(String::new());
        lines.push(format_row(
            ["CPU time", "Waiting", "Blocked", "Unknown", "Switches"].map(Into::into),
            "Thread",
        ));
    }
    for thread in run.threads.iter().take(MAX_THREAD_COUNT).filter(|thread| thread.cpu_time > 0) {
        let cells = [
            format_duration(thread.cpu_time),
            format_duration(thread.runnable_time()),
            format_duration(thread.blocked_time()),
            format_duration(thread.unknown_time),
            thread.switch_out_count.to_string(),
        ];
        lines.push(format_row(cells, &run.labels.text(thread.label)));
    }
    job.write(REPORT, Batch::new().with("text", lines))
}

fn format_metric(metric: &Metric) -> String {
    let value = match (metric.value, metric.unit.as_str()) {
        (Some(Number::Int(time)), "ns") => format_duration(time),
        (Some(value), unit) => format!("{value} {unit}"),
        (None, unit) => format!(" {unit}"),
    };
    format!("{:<24}{}", metric.name, value.trim_end())
}

fn format_row(cells: [String; 5], thread: &str) -> String {
    format!("{}  {thread}", cells.map(|cell| format!("{cell:>10}")).join("  "))
}
