//! Describes the dumps that a run's summary covers, and the regions among them.

use super::headline::DURATION;
use crate::run::Stats;
use crate::run::regions::Region;
use crate::run::renames::INSTRUCTIONS;
use crate::run::selection::{DUMPS_PARAM, describe_dumps};
use crate::run::topology::Topology;
use crate::tables::{Dump, sum_nanoseconds};
use runlens_plugin_api::figures::{abridged, counted, quantity};
use runlens_plugin_api::{self as api, Better, Finding, Metric, Params, Property};

/// Names the dumps that the summary covers. It is absent if those are all complete dumps.
pub const COVERAGE_PROPERTY: &str = "summary covers";

#[derive(Default)]
pub struct RegionSummary {
    /// The regions that get a separate verdict.
    pub regions: Vec<api::Region>,
    pub metrics: Vec<Metric>,
    pub findings: Vec<Finding>,
    pub coverage: Option<Property>,
}

/// `covered_dumps` are the dumps of the run's duration, in ascending order.
pub fn summarize_regions(
    stats: &Stats,
    topology: &Topology,
    covered_dumps: &[&Dump],
    regions: &[Region],
) -> RegionSummary {
    let mut summary = RegionSummary::default();
    let create_finding = |text: String, weight| Finding {
        panel: Some("dumps".into()),
        ..Finding::new(text, weight)
    };
    let selected_count = stats.iter_selected_dumps().count();
    if covered_dumps.len() < selected_count {
        let text = format!(
            "The summary covers the {} of {} in which those CPUs ran.",
            covered_dumps.len(),
            counted(selected_count, "dump")
        );
        summary.findings.push(create_finding(text, 0.7));
    }
    let is_partial = covered_dumps.len() < stats.iter_complete_dumps().count();
    if is_partial {
        let description = describe_dumps(covered_dumps, regions);
        summary.coverage = Some(Property::new(COVERAGE_PROPERTY, description));
    }
    if stats.has_partial_selection() {
        let selection = describe_dumps(&Vec::from_iter(stats.iter_selected_dumps()), regions);
        summary
            .findings
            .push(create_finding(format!("Totals and charts cover only {selection}."), 0.9));
    }

    let mut descriptions = Vec::new();
    for region in regions {
        let dumps = region.dump_numbers.iter().map(|&number| &stats.dumps[number as usize]);
        let is_covered = |dump: &&Dump| {
            covered_dumps.binary_search_by_key(&dump.number, |covered| covered.number).is_ok()
        };
        let is_selected = dumps.clone().all(|dump| dump.is_selected);
        let dumps = Vec::from_iter(dumps.filter(is_covered));
        // A run's only dump can still pair with a region of another run by its label.
        let is_only_labelled_dump =
            !is_partial && matches!(dumps[..], [only] if !only.label.is_empty());
        if !is_selected || (dumps.len() == covered_dumps.len() && !is_only_labelled_dump) {
            continue;
        }
        let Some(nanoseconds) = sum_nanoseconds(&dumps) else { continue };
        let params = Params([(DUMPS_PARAM.into(), region.format_selection().into())].into());
        summary.regions.push(api::Region::new(&region.name, params));
        let duration = Metric::new(DURATION, nanoseconds, "ns").better(Better::Lower);
        summary.metrics.push(duration.scope(&region.name));
        if let Some(count) = region.instruction_count
            && topology.excluded_cpus.is_empty()
        {
            summary.metrics.push(Metric::new(INSTRUCTIONS, count, "").scope(&region.name));
        }
        descriptions.push(format!("{} ({})", region.name, quantity(nanoseconds, "ns")));
    }
    if descriptions.len() > 1 {
        let text = format!(
            "The summary adds up {} regions: {}. The parameter `{DUMPS_PARAM}` selects one.",
            descriptions.len(),
            abridged(&descriptions)
        );
        summary.findings.push(create_finding(text, 0.6));
    }
    summary
}
