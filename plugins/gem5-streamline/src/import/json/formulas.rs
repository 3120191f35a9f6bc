//! The formulas of caches, which gem5 prints in `stats.txt` and omits from `stats.json`.

use super::values::{ValueList, list_elements, parse_number};
use crate::formula::add;
use indexmap::IndexMap;
use runlens_plugin_api::Number;
use serde_json::{Value, json};

/// The commands that gem5 sums into `demandHits` and `demandMisses`.
const DEMAND_COMMANDS: [&str; 6] =
    ["ReadReq", "WriteReq", "WriteLineReq", "ReadExReq", "ReadCleanReq", "ReadSharedReq"];
/// The commands that `overallHits` and `overallMisses` add to those.
const PREFETCH_COMMANDS: [&str; 3] = ["SoftPFReq", "HardPFReq", "SoftPFExReq"];
/// The suffix of each formula's name, and the vectors of a command that it sums.
const SUMS: [(&str, &[&str]); 6] = [
    ("Hits", &["hits"]),
    ("Misses", &["misses"]),
    ("Accesses", &["hits", "misses"]),
    ("MissLatency", &["missLatency"]),
    ("MshrHits", &["mshrHits"]),
    ("MshrMisses", &["mshrMisses"]),
];

/// Returns the sum of `vectors` over `commands` for each requestor, or `None` if the cache has none of them.
fn sum_by_requestor(
    cache: &Value,
    commands: &[&str],
    vectors: &[&str],
) -> Option<IndexMap<String, Number>> {
    let mut sums = None::<IndexMap<_, _>>;
    for command in commands {
        for vector in vectors.iter().filter_map(|vector| cache[command].get(vector)) {
            let sums = sums.get_or_insert_default();
            for (requestor, element) in list_elements(vector) {
                let count = parse_number(element.get("value").unwrap_or(element));
                if let Some(count) = count
                    && count.as_f64() != 0.0
                    && requestor != "total"
                {
                    let sum = sums.entry(requestor).or_insert(Number::Int(0));
                    *sum = add(*sum, count);
                }
            }
        }
    }
    sums
}

impl ValueList {
    /// Adds the formulas of the object `node`, if it is a cache and does not have them.
    pub(super) fn add_cache_formulas(&mut self, path: &str, node: &Value) {
        let has_child = |key: &&str| node.get(key).is_some();
        let create_metadata = |unit| json!({ "unit": unit, "description": "Computed by RunLens" });
        let ruby_counts =
            ["m_demand_hits", "m_demand_misses"].map(|key| parse_number(&node[key]["value"]));
        if let [Some(hits), Some(misses)] = ruby_counts
            && !has_child(&"m_demand_accesses")
        {
            self.add_value(
                &format!("{path}.m_demand_accesses"),
                add(hits, misses),
                &create_metadata("Count"),
            );
        }
        let has_commands = DEMAND_COMMANDS.iter().any(has_child);
        if !has_commands && !["blockedCycles", "writebacks"].iter().all(has_child) {
            return;
        }
        let all_commands = [&DEMAND_COMMANDS[..], &PREFETCH_COMMANDS].concat();
        for (prefix, commands) in [("demand", &DEMAND_COMMANDS[..]), ("overall", &all_commands)] {
            let mut totals = [None; SUMS.len()];
            for ((suffix, vectors), total) in SUMS.iter().zip(&mut totals) {
                let name = format!("{prefix}{suffix}");
                if has_child(&&*name) {
                    continue;
                }
                let metadata =
                    create_metadata(if *suffix == "MissLatency" { "Tick" } else { "Count" });
                let sums = sum_by_requestor(node, commands, vectors);
                for (requestor, &sum) in sums.iter().flatten() {
                    self.add_value(&format!("{path}.{name}::{requestor}"), sum, &metadata);
                }
                *total = sums.map(|sums| sums.into_values().fold(Number::Int(0), add));
                // An absent count would be read as zero, so an unknown one is written as missing.
                if let Some(value) = total.or((!has_commands).then_some(Number::Real(f64::NAN))) {
                    self.add_value(&format!("{path}.{name}::total"), value, &metadata);
                }
            }
            if let [_, Some(misses), Some(accesses), ..] = totals {
                let rate = Number::Real(misses.as_f64() / accesses.as_f64());
                self.add_value(
                    &format!("{path}.{prefix}MissRate::total"),
                    rate,
                    &create_metadata("Ratio"),
                );
            }
        }
    }
}
