//! Verdicts on the regions of two runs, such as the dumps of a simulation.

use super::duration::DurationEstimate;
use super::{MetricSet, Verdict};
use runlens_plugin_api::{Params, Region};
use serde::Serialize;
use std::collections::HashMap;

/// One region of a run against the same region of the baseline.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RegionComparison {
    pub name: String,
    pub verdict: Verdict,
    #[serde(rename = "duration")]
    pub estimate: DurationEstimate,
    /// The parameter values that select the region in the baseline and in the other run.
    #[serde(skip)]
    pub params: [Params; 2],
}

/// Returns the paired regions, and the scopes of each run's unpaired regions. `total` is the
/// estimate of the whole runs.
pub(super) fn compare_regions(
    runs: [&MetricSet; 2],
    total: &DurationEstimate,
    limit_percent: Option<f64>,
) -> (Vec<RegionComparison>, [Vec<String>; 2]) {
    let mut unpaired = runs.map(|run| Vec::from_iter(run.regions.iter().map(Some)));
    let mut comparisons = Vec::new();
    for indexes in pair_regions(runs.map(|run| &run.regions[..])) {
        let regions = [0, 1].map(|side| &runs[side].regions[indexes[side]]);
        let samples = [0, 1].map(|side| {
            runs[side].get_duration_sample(&total.name, &regions[side].scope, &total.unit)
        });
        let [Some(baseline), Some(candidate)] = samples else { continue };
        let Some(estimate) =
            DurationEstimate::new(&total.name, &total.unit, total.kind, [baseline, candidate])
        else {
            continue;
        };
        unpaired[0][indexes[0]] = None;
        unpaired[1][indexes[1]] = None;
        comparisons.push(RegionComparison {
            name: match regions.map(|region| &region.scope) {
                [a, b] if a == b => a.clone(),
                [a, b] => format!("{b} (the baseline's {a})"),
            },
            verdict: estimate.get_verdict(limit_percent),
            estimate,
            params: regions.map(|region| region.params.clone()),
        });
    }
    let list_scopes = |regions: Vec<Option<&Region>>| {
        regions.into_iter().flatten().map(|region| region.scope.clone()).collect()
    };
    (comparisons, unpaired.map(list_scopes))
}

/// Pairs by scope. If both runs have equally many regions, the remaining ones pair by index.
fn pair_regions([baseline, candidate]: [&[Region]; 2]) -> Vec<[usize; 2]> {
    let index_by_scope: HashMap<_, _> =
        candidate.iter().enumerate().map(|(index, region)| (&region.scope, index)).collect();
    let mut partners: Vec<_> =
        baseline.iter().map(|region| index_by_scope.get(&region.scope).copied()).collect();
    if baseline.len() == candidate.len() {
        let used: std::collections::HashSet<_> = partners.iter().flatten().copied().collect();
        for (index, partner) in partners.iter_mut().enumerate() {
            if partner.is_none() && !used.contains(&index) {
                *partner = Some(index);
            }
        }
    }
    let pairs = partners.into_iter().enumerate();
    pairs.filter_map(|(index, partner)| Some([index, partner?])).collect()
}

/// Returns the region that leads the headline: of those whose verdict differs from `total_verdict`,
/// the one that changed most.
pub(super) fn find_leading_region(
    regions: &[RegionComparison],
    total_verdict: Verdict,
) -> Option<&RegionComparison> {
    let differing = regions.iter().filter(|region| region.verdict != total_verdict);
    differing.max_by(|a, b| {
        a.estimate.get_relative_difference().total_cmp(&b.estimate.get_relative_difference())
    })
}
