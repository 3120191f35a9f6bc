//! The findings of a sweep.

use super::axes::Axis;
use super::knee::{PointSimulator, describe_knees};
use super::points::{SeedGroup, TIME_INDEX};
use super::tables::CURVES_TABLE;
use crate::simulator::TIME_UNIT;
use runlens_plugin_api::figures::{rough, short};
use runlens_plugin_api::{Finding, Job, Result};
use runlens_plugin_common::tables::extend_report;

/// Writes the findings, and appends them to the text report.
pub fn write_findings(
    job: &mut Job,
    varied_axes: &[Axis],
    groups: &[SeedGroup],
    simulator: &PointSimulator,
) -> Result<()> {
    let mut descriptions = describe_knees(varied_axes, groups, simulator)?;
    descriptions.extend(describe_extremes(varied_axes, groups));
    descriptions.extend(describe_seed_variance(varied_axes, groups));
    for text in &descriptions {
        job.add(Finding { panel: Some(CURVES_TABLE.into()), ..Finding::new(text, 1.0) })?;
    }
    extend_report(job, descriptions)
}

fn describe_extremes(varied_axes: &[Axis], groups: &[SeedGroup]) -> Option<String> {
    let compare_times =
        |a: &&SeedGroup, b: &&SeedGroup| a.get_mean_time().total_cmp(&b.get_mean_time());
    let fastest = groups.iter().min_by(compare_times)?;
    let slowest = groups.iter().max_by(compare_times)?;
    let min_time = rough(fastest.get_mean_time(), TIME_UNIT);
    if fastest.get_mean_time() == slowest.get_mean_time() {
        return Some(format!("Every point of the sweep takes {min_time}."));
    }
    Some(format!(
        "The sweep is fastest at {} ({min_time}), and slowest at {} ({}).",
        format_settings(varied_axes, fastest),
        format_settings(varied_axes, slowest),
        rough(slowest.get_mean_time(), TIME_UNIT)
    ))
}

fn describe_seed_variance(varied_axes: &[Axis], groups: &[SeedGroup]) -> Option<String> {
    let (widest_group, relative_range) = groups
        .iter()
        .map(|group| (group, compute_relative_time_range(group)))
        .max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    if relative_range <= 0.0 {
        return None;
    }
    Some(format!(
        "The layout seed alone moves the time by up to {}, at {}.",
        short(100.0 * relative_range, "%"),
        format_settings(varied_axes, widest_group)
    ))
}

fn compute_relative_time_range(group: &SeedGroup) -> f64 {
    let time = group.statistics[TIME_INDEX];
    (time.max - time.min) / time.mean.max(1.0)
}

fn format_settings(varied_axes: &[Axis], group: &SeedGroup) -> String {
    let settings = varied_axes
        .iter()
        .zip(&group.median_point.values)
        .map(|(axis, &value)| axis.format_setting(value));
    Vec::from_iter(settings).join(" and ")
}
