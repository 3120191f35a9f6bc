//! Compares two threads or CPUs of one run.

use crate::analysis::running_mean::RunningMean;
use crate::events;
use crate::model::IndexMap;
use crate::run::COUNT_FLOOR;
use crate::tables::ScopeRow;
use runlens_plugin_api::figures::abridged;
use runlens_plugin_api::{Batch, ColumnSpec, Error, Job, Result, Row};

pub const TABLE: &str = "scope_pair";

/// Writes [`TABLE`] for the scopes `requested_names`. An empty name selects the busiest scope that
/// remains. Returns `false`, and writes nothing, if the run has fewer than two scopes.
pub fn write_table(job: &mut Job, requested_names: [&str; 2]) -> Result<bool> {
    let labels = job.read_labels(0, ScopeRow::TABLE)?;
    let rows = ScopeRow::read_all(job, 0)?;
    let activity = compute_activity(&rows);
    if activity.len() < 2 {
        return Ok(false);
    }
    let scopes = select_scopes(activity, requested_names, &labels)?;

    let mut means_by_event = IndexMap::<u32, [RunningMean; 2]>::default();
    for (side, scope) in scopes.into_iter().enumerate() {
        for row in rows.iter().filter(|row| row.scope.0 == scope) {
            means_by_event.entry(row.event.0).or_default()[side].add_value(row.value);
        }
    }
    let mut pairs: Vec<_> = means_by_event
        .into_iter()
        .map(|(event, means)| (get_label(&labels, event), means.map(|mean| mean.mean())))
        .collect();
    pairs.sort_by(|(_, a), (_, b)| compute_distance(*b).total_cmp(&compute_distance(*a)));

    let iter_side = |side: usize| pairs.iter().map(move |(_, values)| values[side]);
    let ratios = pairs
        .iter()
        .map(|&(_, [first, second])| Some(second? / first?).filter(|ratio| ratio.is_finite()));
    let groups = pairs.iter().map(|(event, _)| events::classify_event(event).group);
    let batch = Batch::new()
        .with(ColumnSpec::new("event", "Event"), pairs.iter().map(|(event, _)| *event))
        .with(ColumnSpec::new("first", get_label(&labels, scopes[0])), iter_side(0))
        .with(ColumnSpec::new("second", get_label(&labels, scopes[1])), iter_side(1))
        .with(ColumnSpec::new("ratio", "Ratio").unit("×").bar(), ratios)
        .with(ColumnSpec::new("group", "Group"), groups);
    job.write(TABLE, batch)?;
    Ok(true)
}

fn get_label(labels: &[String], code: u32) -> &str {
    labels.get(code as usize).map_or("", String::as_str)
}

/// Returns a map from a scope's label code to the sum of its fractions of each event.
fn compute_activity(rows: &[ScopeRow]) -> IndexMap<u32, f64> {
    let mut activity = IndexMap::<u32, f64>::default();
    for event_rows in rows.chunk_by(|a, b| (a.repeat, a.event) == (b.repeat, b.event)) {
        let total = event_rows.iter().map(|row| row.value).sum::<f64>() + COUNT_FLOOR;
        for row in event_rows {
            *activity.entry(row.scope.0).or_default() += row.value / total;
        }
    }
    activity
}

/// Returns the label codes of the scopes `requested_names`.
fn select_scopes(
    mut activity: IndexMap<u32, f64>,
    requested_names: [&str; 2],
    labels: &[String],
) -> Result<[u32; 2]> {
    let scope_names = abridged(activity.keys().map(|&scope| get_label(labels, scope)));
    activity.sort_by(|_, a, _, b| b.total_cmp(a));
    let mut default_scopes =
        activity.keys().filter(|&&scope| !requested_names.contains(&get_label(labels, scope)));
    let [first, second] = requested_names.map(|name| {
        let scope = if name.is_empty() {
            default_scopes.next()
        } else {
            activity.keys().find(|&&scope| get_label(labels, scope).eq_ignore_ascii_case(name))
        };
        scope.copied().ok_or_else(|| {
            Error::new(format!(
                "the run has no thread or CPU `{name}`. Set `first_scope` and `second_scope` to two of: {scope_names}."
            ))
        })
    });
    Ok([first?, second?])
}

/// Returns the absolute log ratio of two counts, or -1 if one is missing, so that it sorts last.
fn compute_distance(values: [Option<f64>; 2]) -> f64 {
    match values {
        [Some(first), Some(second)] => ((second + COUNT_FLOOR) / (first + COUNT_FLOOR)).ln().abs(),
        _ => -1.0,
    }
}
