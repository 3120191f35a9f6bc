//! The elements of a vector or the buckets of a distribution, summed over the selected dumps.

use crate::collections::IndexMap;
use crate::formula::Formula;
use crate::run::names::format_bucket_name;
use crate::run::{Kind, Sign, Stats, Windows, list_terms};
use foldhash::HashMap;
use runlens_plugin_api::{Batch, ColumnSpec, Number, Result};

/// The subnames of a distribution that are not buckets.
const SUMMARY_SUBNAMES: [&str; 10] = [
    "samples",
    "mean",
    "gmean",
    "stdev",
    "min_value",
    "max_value",
    "total",
    "bucket_size",
    "min_bucket",
    "max_bucket",
];

/// The buckets of one dump, as a term of the total.
struct Term {
    sign: Sign,
    buckets: Vec<(String, Number)>,
}

/// Returns the bucket names of the stat `base` in the column `x`, and their totals in `y`.
pub fn build_bars(stats: &Stats, base: &str, mut subnames: Vec<&str>) -> Result<Batch> {
    sort_subnames(&mut subnames);
    let create_formula = |subname: &&str| Formula::Stat(format!("{base}::{subname}"));
    let formulas = Vec::from_iter(subnames.iter().map(create_formula));
    let windows = Windows::from_complete_dumps(stats, &formulas)?;
    subnames.retain(|subname| !SUMMARY_SUBNAMES.contains(subname));
    let mut terms = Vec::new();
    for (window, sign) in list_terms(&windows.dumps) {
        let buckets = Vec::from_iter(
            subnames.iter().filter_map(|subname| read_bucket(&windows, window, base, subname)),
        );
        if !buckets.is_empty() {
            terms.push(Term { sign, buckets });
        }
    }
    // Neither ratios nor buckets of different widths can be summed, so only the last term is shown for those.
    let is_count = subnames
        .first()
        .is_none_or(|subname| windows.classify(&create_formula(subname)) == Kind::Count);
    let is_summable = terms.len() < 2 || (is_count && have_same_bucket_widths(&terms));
    if !is_summable {
        terms.drain(..terms.len() - 1);
    }
    let mut totals = sum_terms(terms);
    if stats.contains(&format!("{base}::samples")) {
        totals.sort_by(|a, _, b, _| {
            (a == "overflows")
                .cmp(&(b == "overflows"))
                .then(parse_lower_bound(a).total_cmp(&parse_lower_bound(b)))
        });
    }
    let title = if is_summable { stats.describe_totals() } else { "Since the last reset" };
    Ok(Batch::new()
        .with(ColumnSpec::new("x", base), totals.keys().cloned())
        .with(ColumnSpec::new("y", title), totals.values().map(|&total| Some(total))))
}

fn sort_subnames(subnames: &mut [&str]) {
    let get_rank = |subname: &str| match subname {
        "underflows" => -1,
        "overflows" => 1,
        _ => 0,
    };
    subnames.sort_by(|a, b| {
        get_rank(a)
            .cmp(&get_rank(b))
            .then(parse_lower_bound(a).total_cmp(&parse_lower_bound(b)))
            .then(natord::compare(a, b))
    });
}

/// Returns the lower bound of a bucket such as `8-15` or `1e+06-2e+06`, or 0 if `bucket` is not numeric.
fn parse_lower_bound(bucket: &str) -> f64 {
    let mut ends = bucket.match_indices('-').map(|(offset, _)| offset).chain([bucket.len()]);
    ends.find_map(|end| bucket[..end].parse().ok()).unwrap_or(0.0)
}

/// Returns the display name and the printed value of the bucket `base::subname`.
fn read_bucket(
    windows: &Windows,
    window: usize,
    base: &str,
    subname: &str,
) -> Option<(String, Number)> {
    let get_printed = |subname| windows.get_printed(&format!("{base}::{subname}"), window);
    let value = get_printed(subname).filter(|value| value.as_f64().is_finite())?;
    // A Ruby histogram names its buckets by index.
    let name = match (get_printed("bucket_size").map(Number::as_f64), subname.parse::<f64>()) {
        (Some(size), Ok(index)) => format_bucket_name(
            get_printed("min_bucket").map_or(0.0, Number::as_f64) + index * size,
            size,
        ),
        _ => subname.into(),
    };
    Some((name, value))
}

/// Returns `true` if all numeric buckets with the same lower bound have the same name.
fn have_same_bucket_widths(terms: &[Term]) -> bool {
    let mut name_by_lower_bound = HashMap::default();
    terms
        .iter()
        .flat_map(|term| &term.buckets)
        .filter(|(name, _)| name.starts_with(|c: char| c.is_ascii_digit()))
        .all(|(name, _)| {
            *name_by_lower_bound.entry(parse_lower_bound(name).to_bits()).or_insert(name) == name
        })
}

fn sum_terms(terms: Vec<Term>) -> IndexMap<String, Number> {
    let mut totals = IndexMap::default();
    for term in terms {
        for (name, value) in term.buckets {
            let total = totals.entry(name).or_insert(Number::Int(0));
            *total = term.sign.apply(*total, value);
        }
    }
    totals
}
