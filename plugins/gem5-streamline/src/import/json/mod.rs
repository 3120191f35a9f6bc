//! Parses `stats.json`, which contains one dump as a tree, into the stats that `stats.txt` would print.

mod distribution;
mod formulas;
mod values;

use super::collector::Collector;
use crate::formula::add;
use runlens_plugin_api::{Error, Number, Result};
use runlens_plugin_common::text;
use serde_json::Value;
use std::path::Path;
use values::{ValueList, list_elements, list_members, parse_number};

pub fn read_stats(file: &Path, collector: &mut Collector) -> Result<()> {
    let root = parse_file(file)?;
    let mut list = ValueList { interner: collector.interner.clone(), values: Vec::new() };
    list.add_node("", &root);
    list.add_missing_ticks(&root);
    collector.begin_dump(0, "");
    collector.add_values(&list.values, list.values.len() as u64)?;
    collector.end_dump();
    Ok(())
}

fn parse_file(file: &Path) -> Result<Value> {
    let contents = text::read_to_string(file).map_err(|error| Error::at(file, error))?;
    let mut json = text::without_heading(contents, &["{"]);
    // Python writes these literals, which JSON does not allow.
    for literal in [": NaN", ": Infinity", ": -Infinity"] {
        json = json.replace(literal, ": null");
    }
    serde_json::from_str(&json).map_err(|error| {
        Error::new(format!(
            "{}:{}: the JSON is truncated or malformed ({error}). Wait until gem5 has written the file, or open stats.txt.",
            file.display(),
            error.line()
        ))
    })
}

impl ValueList {
    /// Derives `finalTick` and `simTicks` from the time range of `root`, if it has no `finalTick`.
    fn add_missing_ticks(&mut self, root: &Value) {
        let get_tick = |key| match parse_number(root.get(key)?)? {
            Number::Int(tick) => Some(tick),
            Number::Real(_) => None,
        };
        if root.get("finalTick").is_none()
            && let Some(end) = get_tick("simulated_end_time")
        {
            let start = get_tick("simulated_begin_time").unwrap_or(0);
            self.add_value("finalTick", Number::Int(end), &Value::Null);
            self.add_value("simTicks", Number::Int(end.saturating_sub(start)), &Value::Null);
        }
    }

    fn add_node(&mut self, path: &str, node: &Value) {
        if node.is_array() || node["type"] == "SimObjectVector" {
            let objects = list_members(node.get("value").unwrap_or(node));
            for (index, object) in &objects {
                // gem5 omits the index of an only object.
                let suffix = if objects.len() > 1 { index } else { "" };
                self.add_node(&format!("{path}{suffix}"), object);
            }
            return;
        }
        match node.get("value") {
            Some(Value::Null) => self.add_value(path, Number::Real(f64::NAN), node),
            Some(value @ Value::Number(_)) => {
                if let Some(value) = parse_number(value) {
                    self.add_value(path, value, node);
                }
            }
            Some(_) if node["type"].is_string() => {
                if !self.add_distribution(path, node) {
                    self.add_vector(path, node);
                }
            }
            None if node["type"] == "Vector" => self.add_vector(path, node),
            _ => self.add_group(path, node),
        }
    }

    fn add_group(&mut self, path: &str, node: &Value) {
        self.add_cache_formulas(path, node);
        for (key, child) in list_members(node) {
            if child.is_object() || child.is_array() {
                let child_path = if path.is_empty() { key } else { format!("{path}.{key}") };
                self.add_node(&child_path, child);
            }
        }
    }

    /// Adds a vector or a sparse histogram, with the sum that `stats.txt` would print.
    fn add_vector(&mut self, path: &str, node: &Value) {
        let mut sum = None;
        let elements = list_elements(node);
        let get_metadata = |element| if node.get("description").is_some() { node } else { element };
        for (key, element) in &elements {
            let Some(value) = parse_number(element.get("value").unwrap_or(element)) else {
                self.add_node(&format!("{path}_{key}"), element);
                continue;
            };
            sum = Some(add(sum.unwrap_or(Number::Int(0)), value));
            self.add_value(&format!("{path}::{key}"), value, get_metadata(element));
        }
        let sum_name = if node["type"] == "SparseHist" { "samples" } else { "total" };
        if let Some(sum) = sum
            && elements.iter().all(|(key, _)| key != sum_name)
        {
            self.add_value(&format!("{path}::{sum_name}"), sum, get_metadata(elements[0].1));
        }
    }
}
