//! The answer under each key of a case. `expected` only says which threads, times and ranges are
//! asked for, except where the corpus gives a tolerance.

mod hosts;
mod kernel;
mod reading;

use super::tables::Run;
use hosts::{clocks, virtual_machine};
use kernel::{disks, kernel, latency};
use reading::{parsing, scheduling};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// An answer for each key of an object.
pub fn each_key(asked: &Value, answer: impl Fn(&str, &Value) -> Value) -> Value {
    asked
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| (key.clone(), answer(key, value)))
        .collect::<Map<_, _>>()
        .into()
}

fn each_item(asked: &Value, answer: impl Fn(&Value) -> Value) -> Value {
    asked.as_array().unwrap().iter().map(answer).collect()
}

fn number(key: &str) -> i64 {
    key.parse().unwrap()
}

fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub fn counts(values: impl IntoIterator<Item = Value>) -> Value {
    let mut counts = BTreeMap::<_, i64>::new();
    values.into_iter().for_each(|value| *counts.entry(format_value(&value)).or_default() += 1);
    json!(counts)
}

pub fn answer(run: &Run, key: &str, expected: &Value, case: &Value) -> Value {
    let found = match case["kind"].as_str().unwrap() {
        "vm" => {
            virtual_machine(run, key, expected, case).or_else(|| clocks(run, key, expected, case))
        }
        "xml-analysis" | "xml-view" => super::analyses::analysis(run, key, expected, case),
        "xml-validate" => super::analyses::validity(key, expected, case),
        "critical-path" => super::analyses::critical_path(run, key),
        "sync" => clocks(run, key, expected, case),
        "io" => disks(run, key, expected),
        "latency" => latency(run, key),
        "kernel" | "cpu-usage" => kernel(run, key, expected, case),
        _ => parsing(run, key, expected, case).or_else(|| scheduling(run, key, expected, case)),
    };
    found.unwrap_or_else(|| panic!("nothing answers `{key}` of {}", case["id"]))
}
