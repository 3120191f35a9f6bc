//! The findings of one run.

use crate::analysis::breakdown::{Breakdown, name_unsampled_time};
use crate::analysis::categories::Category;
use crate::model::SampledModes;
use crate::tables;
use runlens_plugin_api::figures::{capitalised, rough};

/// Minimum fraction of the run that a category must take to be reported.
const MIN_REPORTED_FRACTION: f64 = 0.05;
/// Unsampled time of fewer sampling periods may be an artifact of sampling.
pub const MIN_UNSAMPLED_PERIODS: f64 = 5.0;

/// Returns the findings, the most important first.
pub fn list_findings(breakdown: &Breakdown) -> Vec<String> {
    let metadata = &breakdown.profile.metadata;
    let total_name = if metadata.has_cpu_time() { " of the CPU time" } else { "" };
    // A cause precedes the waiting that results from it.
    let mut ranked: Vec<_> = (breakdown.threads.wait_causes.iter())
        .map(|cause| (f64::INFINITY, capitalised(&cause.description) + "."))
        .collect();
    for (category, amount) in Category::ALL.into_iter().zip(breakdown.sum_by_category()) {
        let fraction = (amount / breakdown.total_amount).min(1.0);
        if category == Category::Work || amount <= MIN_REPORTED_FRACTION * breakdown.total_amount {
            continue;
        }
        let part =
            format!("{} ({:.0}%{total_name})", rough(amount, &metadata.unit), 100.0 * fraction);
        let text = match category {
            Category::Dispatch => format!(
                "Scheduling overhead: handing out work takes {part}. Larger chunks make it rarer."
            ),
            Category::Unnamed => format!(
                "The OpenMP runtime takes {part}. It has no symbols, so that may be waiting or handing out work."
            ),
            _ => format!("{part} goes to {}.", category.get_label()),
        };
        ranked.push((fraction, text));
    }
    ranked.extend(describe_unsampled_time(breakdown));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut texts: Vec<_> = ranked.into_iter().map(|(_, text)| text).collect();
    if let Some(hottest) = breakdown.profile.functions.first()
        && let Some(coverage) = hottest.coverage
    {
        texts.push(format!("{} has {coverage:.1}% of the samples.", tables::format_name(hottest)));
    }
    texts.extend(metadata.describe_estimate());
    texts
}

/// Returns the unsampled fraction of the wall time and its finding, if it is significant.
fn describe_unsampled_time(breakdown: &Breakdown) -> Option<(f64, String)> {
    let metadata = &breakdown.profile.metadata;
    let seconds = breakdown.get_unsampled_time()?;
    let fraction = seconds / metadata.wall_time?;
    if fraction <= MIN_REPORTED_FRACTION
        || seconds < MIN_UNSAMPLED_PERIODS * breakdown.get_mean_period()?
    {
        return None;
    }
    let reason = match metadata.sampled_modes {
        SampledModes::All => String::new(),
        SampledModes::UserOnly => format!(": {} samples only user mode", metadata.event),
        SampledModes::KernelOnly => format!(": {} samples only the kernel", metadata.event),
    };
    let text = format!(
        "{} ({:.0}% of the wall time) is {}{reason}.",
        rough(seconds, "s"),
        100.0 * fraction,
        name_unsampled_time(metadata)
    );
    Some((fraction, text))
}
