//! The total of each stat: as a metric with a name that all gem5 versions share, and in the stat browser.

use crate::formula::Formula;
use crate::run::names::{
    iter_ancestors, split_object, split_subname, strip_object_prefix, to_snake_case,
};
use crate::run::objects::{Object, format_scope};
use crate::run::renames::{get_name_before_v25_1, iter_quantities};
use crate::run::topology::Topology;
use crate::run::{Kind, Stats, Totals};
use crate::tables::StatInfo;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use runlens_plugin_api::{Batch, ColumnSpec, Job, Metric, Number, Result};

pub const STAT_TOTALS: &str = "stat_totals";

fn create_metric(name: &str, scope: &str, value: Option<Number>) -> Metric {
    Metric { value, ..Metric::new(name, 0.0, "").scope(scope) }
}

fn format_object_scope(object: &Object) -> String {
    format_scope(object.role.as_str(), object.index)
}

/// Returns a metric for each known quantity of `object`, with the formula that computes it.
fn build_quantity_metrics(
    stats: &Stats,
    totals: &Totals,
    object: &Object,
) -> Vec<(Metric, Formula)> {
    let scope = format_object_scope(object);
    let mut metrics = Vec::new();
    for quantity in iter_quantities(object.model) {
        if let Some(stat) = stats.find_quantity(&object.path, object.model, quantity.name) {
            metrics.push((
                create_metric(quantity.name, &scope, totals.evaluate(&stat.formula)),
                stat.formula,
            ));
        }
    }
    metrics
}

/// Returns a metric for each stat, scoped to its object. Histogram buckets and host stats are skipped.
pub fn build_stat_metrics(stats: &Stats, totals: &Totals, topology: &Topology) -> Vec<Metric> {
    let objects = Vec::from_iter(topology.iter_objects());
    let quantity_metrics: Vec<_> =
        objects.par_iter().map(|object| build_quantity_metrics(stats, totals, object)).collect();
    let mut metrics = Vec::new();
    let mut covered_stats = HashSet::default();
    for (metric, formula) in quantity_metrics.into_iter().flatten() {
        metrics.push(metric);
        if let Formula::Stat(name) = formula {
            covered_stats.insert(name);
        }
    }

    let scope_by_path =
        objects.iter().map(|object| (&*object.path, format_object_scope(object))).collect();
    let mut used_keys: HashSet<_> =
        metrics.iter().map(|metric| (metric.name.clone(), metric.scope.clone())).collect();
    let mut remaining_stats: Vec<_> = stats
        .iter()
        .filter(|(_, stat)| {
            !covered_stats.contains(&stat.name)
                && !stat.name.starts_with("host")
                && !is_bucket(&stat.name)
        })
        .collect();
    remaining_stats.par_sort_by_key(|(_, stat)| &stat.name);
    for (stat_index, stat) in remaining_stats {
        let (name, scope) = canonicalize_name(&stat.name, &scope_by_path);
        let total = totals.get_total(stat_index);
        if total.is_some() && used_keys.insert((name.clone(), scope.clone())) {
            metrics.push(create_metric(&name, &scope, total));
        }
    }
    metrics
}

fn is_bucket(name: &str) -> bool {
    split_subname(name)
        .1
        .is_some_and(|subname| subname.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
}

/// Returns the metric name and the scope for the stat `name`.
fn canonicalize_name(name: &str, scope_by_path: &HashMap<&str, String>) -> (String, String) {
    let (object, stat) = split_object(name);
    for path in iter_ancestors(object) {
        if let Some(scope) = scope_by_path.get(path)
            && let Some(stat) = strip_object_prefix(name, path)
        {
            return (to_snake_case(&get_name_before_v25_1(stat)), scope.clone());
        }
    }
    let scope = if object.is_empty() { "root".into() } else { to_snake_case(object) };
    (to_snake_case(stat), scope)
}

struct BrowserRow<'a> {
    name: &'a str,
    /// `None` for the parent row of a vector or a distribution.
    stat_index: Option<usize>,
    info: &'a StatInfo,
}

/// Writes the table of the stat browser. A vector or a distribution has a parent row above its elements.
pub fn write_stat_totals(job: &mut Job, stats: &Stats, totals: &Totals) -> Result<()> {
    let mut rows = Vec::new();
    let mut parent_names = HashSet::default();
    for (stat_index, info) in stats.iter() {
        rows.push(BrowserRow { name: &info.name, stat_index: Some(stat_index), info });
        if let (base, Some(_)) = split_subname(&info.name)
            && !stats.contains(base)
            && parent_names.insert(base)
        {
            rows.push(BrowserRow { name: base, stat_index: None, info });
        }
    }
    rows.par_sort_by_key(|row| row.name);
    let format_kind = |row: &BrowserRow| match row.stat_index.map(|index| totals.classify(index)) {
        Some(Kind::Count) => "count",
        Some(Kind::Level) => "level",
        None => "",
    };
    let batch = Batch::new()
        .with(ColumnSpec::new("name", "Stat"), rows.iter().map(|row| row.name))
        .with(
            ColumnSpec::new("total", stats.describe_totals()),
            rows.iter().map(|row| totals.get_total(row.stat_index?)),
        )
        .with(
            ColumnSpec::new("description", "Description"),
            rows.iter().map(|row| &*row.info.description),
        )
        .with(ColumnSpec::new("unit", "Unit"), rows.iter().map(|row| &*row.info.unit))
        .with(ColumnSpec::new("kind", "Kind"), rows.iter().map(format_kind));
    job.write(STAT_TOTALS, batch)
}
