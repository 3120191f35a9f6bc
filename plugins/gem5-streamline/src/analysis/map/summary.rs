//! Writes a run's summary: its report, metrics, findings, properties and topology.

use super::headline::{Coverage, DURATION};
use super::metrics::{build_stat_metrics, write_stat_totals};
use super::regions::summarize_regions;
use crate::run::names::mask_indices;
use crate::run::objects::{Role, find_cpu_paths};
use crate::run::regions::Region;
use crate::run::selection::describe_dumps;
use crate::run::topology::Topology;
use crate::run::{Stats, Totals};
use crate::tables::Relation;
use runlens_plugin_api::figures::{abridged, counted, quantity, short};
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Batch, Finding, Job, Metric, Property, Result, RunInfo};
use std::collections::BTreeSet;

/// The table of the run's CPUs, caches and memories.
pub const PARTS: &str = "parts";

pub fn write_summary(
    job: &mut Job,
    stats: &Stats,
    totals: &Totals,
    topology: &Topology,
    regions: &[Region],
) -> Result<()> {
    let coverage = Coverage::new(stats, totals, topology)?;
    coverage.write_event_counts(job)?;
    let region_summary = summarize_regions(stats, topology, &coverage.dumps, regions);
    let mut metrics = coverage.build_metrics();
    let mut findings = describe_excluded_cpus(topology);
    findings.extend(region_summary.findings);
    findings.extend(describe_dump_relations(stats));
    let mut properties = build_properties(stats, topology);
    properties.extend(region_summary.coverage);
    job.write(REPORT, Batch::new().with("text", format_report(&findings, &metrics, &properties)))?;

    metrics.extend(region_summary.metrics);
    metrics
        .into_iter()
        .chain(build_stat_metrics(stats, totals, topology))
        .try_for_each(|metric| job.add(metric))?;
    findings.into_iter().try_for_each(|finding| job.add(finding))?;
    properties.into_iter().try_for_each(|property| job.add(property))?;
    write_stat_totals(job, stats, totals)?;
    write_parts(job, topology)?;

    let mut info = RunInfo::default();
    let cpu_families: BTreeSet<_> = find_cpu_paths(stats).into_iter().map(mask_indices).collect();
    if cpu_families.len() < 2 {
        info.unused_params.push("cpus".into());
    }
    job.write("cpu_families", Batch::new().with("family", cpu_families))?;
    info.caption = Some(format_caption(stats, topology, regions));
    info.regions = region_summary.regions;
    info.axis = Some("ns".into());
    info.duration_metric = Some(DURATION.into());
    info.exact = Some(true);
    job.describe(info)
}

fn format_report(findings: &[Finding], metrics: &[Metric], properties: &[Property]) -> Vec<String> {
    let mut lines = Vec::from_iter(findings.iter().map(|finding| finding.text.clone()));
    for metric in metrics {
        let value =
            metric.value.map_or("–".into(), |value| quantity(value.as_f64(), &metric.unit));
        lines.push(format!("{:<44} {value}", metric.name));
    }
    lines.push(String::new());
    lines.extend(
        properties.iter().map(|property| format!("{:<44} {}", property.name, property.value)),
    );
    lines
}

fn format_caption(stats: &Stats, topology: &Topology, regions: &[Region]) -> String {
    let mut caption = counted(stats.dumps.len(), "dump");
    if stats.has_partial_selection() {
        let selection = describe_dumps(&Vec::from_iter(stats.iter_selected_dumps()), regions);
        caption = format!("{selection} of {caption}");
    }
    if let Some(cpu) = topology.iter_role(Role::Cpu).next() {
        let noun = format!("{} CPU", cpu.model.as_str());
        caption = format!("{caption}, {}", counted(topology.get_slots(Role::Cpu).len(), &noun));
    }
    caption
}

fn write_parts(job: &mut Job, topology: &Topology) -> Result<()> {
    let objects = Vec::from_iter(topology.iter_objects());
    let batch = Batch::new()
        .with("role", objects.iter().map(|object| object.role.as_str()))
        .with("index", objects.iter().map(|object| object.index as u32))
        .with("path", objects.iter().map(|object| &*object.path))
        .with("model", objects.iter().map(|object| object.model.as_str()));
    job.write(PARTS, batch)
}

fn format_families(topology: &Topology, role: Role) -> String {
    abridged(BTreeSet::from_iter(topology.iter_role(role).map(|object| mask_indices(&object.path))))
}

fn describe_excluded_cpus(topology: &Topology) -> Vec<Finding> {
    let selected_families = format_families(topology, Role::Cpu);
    let mut findings = Vec::new();
    for family in &topology.excluded_cpus {
        let text = format!(
            "The CPUs shown are {selected_families}. Those of {} ran {} instructions, and are left out.",
            family.name,
            short(family.instruction_count, "")
        );
        findings.push(Finding::new(text, 0.8));
    }
    findings
}

fn describe_dump_relations(stats: &Stats) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (relation, description) in [
        (Relation::Cumulative, "counted on from the one before, which is taken off"),
        (Relation::ResetWithGap, "began after a stretch that no dump covers"),
    ] {
        let dump_count =
            stats.iter_selected_dumps().filter(|dump| dump.relation == relation).count();
        if dump_count > 0 {
            let text =
                format!("{dump_count} of {} {description}.", counted(stats.dumps.len(), "dump"));
            findings.push(Finding { panel: Some("dumps".into()), ..Finding::new(text, 0.5) });
        }
    }
    findings
}

fn build_properties(stats: &Stats, topology: &Topology) -> Vec<Property> {
    let mut properties = Vec::new();
    for role in Role::ALL {
        let object_count = topology.iter_role(role).count();
        if object_count > 0 {
            let value = format!("{object_count} × {}", format_families(topology, role));
            properties.push(Property::new(role.display_name(), value));
        }
    }
    properties.push(Property::new("dumps", stats.dumps.len()));
    properties.push(Property::new("stats", stats.iter().count()));
    properties
}
