//! Tests on real gem5 runs from 2010 to v25: their dumps, values and topology.

mod apc;
mod cases;
mod mapping;

use cases::{as_slice, create_sandbox, get_run_directory, read_cases, read_table, run_command};
use runlens_test_support::corpus;
use serde_json::Value;
use std::collections::HashMap;

/// Map from a dump number and a stat name to the values that the dump prints for that name.
type ValueMap<'a> = HashMap<(u64, &'a str), Vec<&'a Value>>;

/// Returns `true` if `value` is the number that gem5 printed as `text`. `nan` and `inf` are null in JSON.
fn is_printed_as(value: &Value, text: &Value) -> bool {
    let text = text.as_str().unwrap_or("nan");
    match text.parse::<i64>() {
        Ok(integer) => *value == integer,
        Err(_) => value.as_f64() == text.parse().ok().filter(|float: &f64| float.is_finite()),
    }
}

fn assert_dumps_match(dumps: &[Value], case: &Value) {
    let id = &case["id"];
    assert_eq!(dumps.len(), as_slice(&case["dumps"]).len(), "{id}");
    for (actual, expected) in dumps.iter().zip(as_slice(&case["dumps"])) {
        for (column, key) in [
            ("final_tick", "final_tick"),
            ("sim_ticks", "sim_ticks"),
            ("relation", "relation"),
            ("lines", "stat_lines"),
            ("complete", "complete"),
        ] {
            assert_eq!(actual[column], expected[key], "{id}: {key}");
        }
        if expected["relation"] != "cumulative" && !expected["counted_from_tick"].is_null() {
            assert_eq!(actual["start_tick"], expected["counted_from_tick"], "{id}");
        }
    }
}

fn assert_series_match(values: &ValueMap, case: &Value) {
    for (name, texts) in case["series"].as_object().unwrap() {
        for (dump, text) in (0..).zip(as_slice(texts)) {
            let actual = values.get(&(dump, name)).and_then(|values| values.last());
            let is_match = actual.map_or(text.is_null(), |value| is_printed_as(value, text));
            assert!(is_match, "{}: {name} in {dump}", case["id"]);
        }
    }
}

fn assert_sample_matches(values: &ValueMap, names: &[Value], sample: &Value) {
    let dump = sample["dump"].as_u64().unwrap();
    let mut name = sample["name"].as_str().unwrap().to_owned();
    if sample["cells"].is_array() {
        let cells = (0..)
            .map_while(|cell| Some(values.get(&(dump, &*format!("{name}::{cell}")))?[0].clone()));
        assert_eq!(cells.collect::<Value>(), sample["cells"], "{sample}");
        name += "::0";
    } else {
        assert!(
            values[&(dump, &*name)].iter().any(|value| is_printed_as(value, &sample["text"])),
            "{sample}"
        );
    }
    let metadata = names.iter().find(|row| row["name"] == name).unwrap();
    // Of two stats with one name, only the later one's metadata is kept.
    if sample["what"] != "duplicate_name" {
        assert_eq!(
            metadata["description"],
            sample["description"].as_str().unwrap_or(""),
            "{sample}"
        );
        let unit = sample["unit"].as_str().unwrap_or("").trim_matches(['(', ')']);
        assert_eq!(metadata["unit"], unit, "{sample}");
    }
}

fn assert_topology_matches(parts: &[Value], case: &Value) {
    for (role, key) in
        [("cpu", "cpus"), ("l1i", "l1i"), ("l1d", "l1d"), ("l2", "l2"), ("memory", "memory")]
    {
        let paths = parts.iter().filter(|row| row["role"] == role).map(|row| row["path"].clone());
        assert_eq!(paths.collect::<Value>(), case["topology"][key], "{}: {role}", case["id"]);
    }
    let model =
        parts.iter().find(|row| row["role"] == "cpu").map_or(&Value::Null, |row| &row["model"]);
    assert_eq!(*model, case["topology"]["cpu_model"], "{}", case["id"]);
}

#[test]
fn runs_have_expected_dumps_values_and_topology() {
    let sandbox = create_sandbox();
    let all_cases = read_cases("runs");
    let cases: Vec<_> =
        as_slice(&all_cases).iter().filter(|case| case["dumps"].is_array()).collect();
    assert!(cases.len() >= 24);
    for case in cases {
        let [dumps, stats, names, parts] = ["dumps", "stats", "names", "parts"]
            .map(|name| read_table(&sandbox, name, &get_run_directory(case), None));
        assert_dumps_match(&dumps, case);
        assert_eq!(dumps[0]["sim_freq"], case["sim_freq"]);
        let mut values = ValueMap::new();
        for row in &stats {
            let key = (row["dump"].as_u64().unwrap(), row["name"].as_str().unwrap());
            values.entry(key).or_default().push(&row["value"]);
        }
        assert_series_match(&values, case);
        for sample in as_slice(&case["samples"]) {
            assert_sample_matches(&values, &names, sample);
        }
        assert_topology_matches(&parts, case);
    }
}

fn read_composed_case(id: &str) -> Value {
    as_slice(&read_cases("composed")).iter().find(|case| case["id"] == id).unwrap().clone()
}

#[test]
fn truncated_value_is_skipped() {
    let sandbox = create_sandbox();
    let case = read_composed_case("truncated-mid-value");
    assert_dumps_match(&read_table(&sandbox, "dumps", &case["file"], None), &case);
    let stats = read_table(&sandbox, "stats", &case["file"], None);
    assert!(!stats.iter().any(|row| row["dump"] == 2 && row["name"] == "system.cpu.numCycles"));
    let report = run_command(&sandbox, "report", &case["file"], None)
        .assert_status(3, &["a dump has no end"]);
    assert!(report.stdout.contains("15.34 µs"));
}

#[test]
fn truncated_gzip_keeps_complete_dumps() {
    let sandbox = create_sandbox();
    let case = read_composed_case("truncated-gzip");
    run_command(&sandbox, "report", &case["file"], None)
        .assert_status(3, &["cannot be read to its end"]);
    let (complete, incomplete): (Vec<_>, Vec<_>) =
        read_table(&sandbox, "dumps", &case["file"], None)
            .into_iter()
            .partition(|row| row["complete"] == true);
    assert_eq!(case["complete_dumps"], complete.len());
    assert_eq!(case["incomplete_dumps"], incomplete.len());
    assert_eq!(complete.last().unwrap()["final_tick"], case["last_complete_final_tick"]);
}

#[test]
fn labels_and_compact_layout_do_not_change_values() {
    let sandbox = create_sandbox();
    let read_stats = |input: &Value| read_table(&sandbox, "stats", input, None);
    let labelled = read_composed_case("labelled-dumps");
    let dumps = read_table(&sandbox, "dumps", &labelled["file"], None);
    assert_eq!(Value::from_iter(dumps.iter().map(|row| row["label"].clone())), labelled["labels"]);
    assert!(read_stats(&labelled["file"]) == read_stats(&"runs/v24-stdlib-o3-2dumps".into()));
    let compact = read_composed_case("no-spaces-no-descriptions");
    assert!(read_stats(&compact["file"]) == read_stats(&"runs/v20-ruby-2cpu".into()));
}

#[test]
fn empty_and_malformed_files_are_reported() {
    let sandbox = create_sandbox();
    run_command(&sandbox, "report", &"runs/empty".into(), None)
        .assert_status(1, &["gem5 wrote no dump"]);
    run_command(&sandbox, "report", &"runs/2012-o3-merge-conflict".into(), None).assert_status(
        0,
        &[
            ":3: skipped a malformed line: expected a stat name and a value (30 times)",
            "two values for",
        ],
    );
}

#[test]
fn stats_json_has_expected_values() {
    let sandbox = create_sandbox();
    let case = read_cases("stats_json");
    let rows = read_table(&sandbox, "stats", &case["file"], None);
    for (name, expected) in case["values"].as_object().unwrap() {
        let row = rows.iter().find(|row| row["name"] == *name).unwrap();
        assert_eq!(row["value"].as_f64(), expected.as_f64());
    }
    assert_eq!(read_table(&sandbox, "dumps", &case["file"], None)[0]["end_tick"], case["end_tick"]);
}

#[test]
fn real_dumps_form_the_expected_regions() {
    let sandbox = create_sandbox();
    for (input, expected) in [
        ("runs/2017-dram-28dumps", &["periodic dumps"; 28][..]),
        ("runs/v21-timing-6dumps", &["dump 0", "dump 1", "dump 2", "dump 3", "dump 4", ""]),
        ("runs/v24-stdlib-o3-2dumps", &["", "dump 1"]),
        ("runs/v24-stdlib-8core-2dumps", &["dump 0", "dump 1"]),
        ("composed/labelled-dumps.txt.gz", &["warm-up done", "end of ROI : phase 1"]),
    ] {
        let dumps = read_table(&sandbox, "dumps", &input.into(), None);
        let regions = Vec::from_iter(dumps.iter().map(|dump| dump["region"].as_str().unwrap()));
        assert_eq!(regions, expected, "{input}");
    }
}

#[test]
fn config_ini_and_config_json_of_one_run_agree() {
    let sandbox = create_sandbox();
    for name in ["2015-o3-9dumps", "v19-switch-o3", "v25-o3"] {
        let source = corpus("gem5").join("runs").join(name);
        for format in ["ini", "json"] {
            for file in ["stats.txt.gz", &format!("config.{format}")] {
                let content = std::fs::read(source.join(file)).unwrap();
                sandbox.write(&format!("{name}/{format}/{file}"), content);
            }
        }
        let report = sandbox.run(&format!("compare {name}/ini {name}/json")).assert_success();
        assert!(report.contains("The configurations agree."), "{report}");
    }
}
