//! The analysis of one run.

pub mod findings;
mod metrics;
pub mod panels;

use crate::analysis::breakdown::Breakdown;
use crate::model::Function;
use crate::{names, tables};
use runlens_plugin_api::figures::{counted, quantity};
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{
    Analysis, Batch, ColumnSpec, Finding, Job, Param, ParamKind, Property, Result, RunInfo,
};
use serde::Deserialize;
use std::collections::BTreeMap;

pub const NAME: &str = "profile";
const MAX_REPORTED_FUNCTIONS: usize = 25;

#[derive(Deserialize)]
pub struct Options {
    /// Map from a function name or pairing key to the key that replaces it.
    pairs: BTreeMap<String, String>,
}

pub fn create_analysis() -> Analysis {
    let mut analysis =
        Analysis::new(NAME, "Function profile").automatic().reading(&tables::IMPORTED_TABLES);
    let pairs = Param::new("pairs", "Manual pairings", ParamKind::Map, serde_json::json!({}))
        .shared()
        .cosmetic()
        .help("Maps a function to the name under which it pairs. Applies to all open runs.");
    analysis.params = vec![pairs];
    analysis
}

pub fn analyse(job: &mut Job, options: &Options) -> Result<()> {
    let profile = tables::read_profile(job, 0)?;
    let uses_wall_shares = profile.metadata.is_maqao();
    let breakdown = Breakdown::new(profile, uses_wall_shares);
    let metadata = &breakdown.profile.metadata;
    let functions = &breakdown.profile.functions;
    let sampled = &functions[..functions.partition_point(|function| function.coverage.is_some())];
    let get_key = |function: &Function| {
        let key = names::get_pairing_key(function);
        options.pairs.get(&function.name).or(options.pairs.get(&key)).cloned().unwrap_or(key)
    };
    let keys: Vec<_> = sampled.iter().map(get_key).collect();
    write_function_list(job, &breakdown, sampled, &keys)?;
    let mut info = RunInfo::default();
    metrics::write_metrics(job, &breakdown, &keys, &mut info)?;

    let findings = findings::list_findings(&breakdown);
    write_report(job, &breakdown, sampled, &findings)?;
    for (rank, text) in (1..).zip(findings) {
        job.add(Finding::new(text, 1.0 / f64::from(rank)))?;
    }
    write_properties(job, &breakdown)?;
    panels::write_panels(job, &breakdown)?;

    let mut caption = counted(sampled.len(), "function");
    if let Some(thread_count) = get_thread_count(&breakdown) {
        caption += &format!(", {}", counted(thread_count, "thread"));
    }
    info.caption = Some(caption);
    if metadata.event_choices.len() < 2 {
        info.unused_params.push("event".into());
    }
    if metadata.is_maqao() {
        info.unused_params.push("symfs".into());
    }
    job.describe(info)
}

/// Returns the number of threads, or for a MAQAO profile the number of workers.
fn get_thread_count(breakdown: &Breakdown) -> Option<usize> {
    let metadata = &breakdown.profile.metadata;
    let worker_count = breakdown.threads.worker_count?;
    Some(if metadata.is_maqao() { worker_count } else { metadata.threads.len() })
}

fn write_properties(job: &mut Job, breakdown: &Breakdown) -> Result<()> {
    let metadata = &breakdown.profile.metadata;
    if !metadata.event.is_empty() {
        job.add(Property::new("event", metadata.event.clone()))?;
    }
    if let Some(sample_count) = metadata.sample_count
        && breakdown.get_mean_period().is_some()
    {
        job.add(Property::new("samples", sample_count.to_string()))?;
    }
    if let Some(thread_count) = get_thread_count(breakdown) {
        job.add(Property::new("threads", thread_count.to_string()))?;
    }
    Ok(())
}

fn write_function_list(
    job: &mut Job,
    breakdown: &Breakdown,
    functions: &[Function],
    keys: &[String],
) -> Result<()> {
    let metadata = &breakdown.profile.metadata;
    let mut columns = vec![tables::COVERAGE];
    if metadata.is_maqao() {
        columns.push(tables::WALL_SHARE);
    } else {
        columns.extend([tables::TOTAL, tables::WALL_SHARE]);
    }
    columns.extend(tables::THREAD_COLUMNS);
    columns.push(tables::SAMPLE_COUNT);
    let batch = Batch::new()
        .with(ColumnSpec::new("function", "Function"), functions.iter().map(|row| &*row.name));
    let categories = breakdown.categories[..functions.len()].iter();
    let batch = tables::append_columns(batch, columns, metadata, functions.iter())
        .with(ColumnSpec::new("module", "Module"), functions.iter().map(|row| &*row.module))
        .with(
            ColumnSpec::new("category", "Category"),
            categories.map(|category| category.get_label()),
        )
        .with(ColumnSpec::new("key", "Pairs as"), keys.iter().map(String::as_str))
        .with(ColumnSpec::new("source", "Source"), functions.iter().map(|row| &*row.source));
    job.write(tables::FUNCTION_LIST, batch)
}

fn write_report(
    job: &mut Job,
    breakdown: &Breakdown,
    functions: &[Function],
    findings: &[String],
) -> Result<()> {
    let metadata = &breakdown.profile.metadata;
    let mut totals = Vec::new();
    if let Some(seconds) = metadata.wall_time {
        totals.push(format!("The wall time is {}.", quantity(seconds, "s")));
    }
    if let Some(seconds) = metadata.measuring_window {
        totals.push(format!("The measuring window is {}.", quantity(seconds, "s")));
    }
    if metadata.has_cpu_time() {
        totals.push(format!("The sampled CPU time is {}.", quantity(breakdown.total_amount, "s")));
    }
    let mut lines = Vec::new();
    if !totals.is_empty() {
        lines.push(totals.join(" "));
    }
    lines.extend_from_slice(findings);
    lines.push(String::new());
    for function in functions.iter().take(MAX_REPORTED_FUNCTIONS) {
        let time = match breakdown.get_amount(function) {
            Some(seconds) if metadata.is_timed() => quantity(seconds, "s"),
            _ => String::new(),
        };
        let coverage = function.coverage.unwrap_or(0.0);
        let mut line = format!("{coverage:>7.2}% {time:>10}  {}", function.name);
        if !function.module.is_empty() {
            line += &format!("  ({})", function.module);
        }
        lines.push(line);
    }
    job.write(REPORT, Batch::new().with("text", lines))
}
