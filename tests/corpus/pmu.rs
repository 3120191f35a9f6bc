//! Recorded counter files in every form, workloads with known causes, and autoperf's reports.

use runlens_test_support::{Sandbox, corpus};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};

fn load_cases(section: &str, min_count: usize) -> Vec<Value> {
    let all: Value =
        serde_json::from_slice(&std::fs::read(corpus("pmu").join("cases.json")).unwrap()).unwrap();
    let cases = all[section].as_array().unwrap().clone();
    assert!(cases.len() >= min_count, "only {} cases of {section}", cases.len());
    cases
}

/// Runs `command` on the files that `case` names under `keys`, and returns its standard output.
fn run_on_case(command: &str, case: &Value, keys: &[&str]) -> String {
    let files =
        keys.iter().filter_map(|&key| case[key].as_str()).map(|name| corpus("pmu").join(name));
    let arguments =
        command.split_whitespace().map(Into::into).chain(files.filter(|path| path.exists()));
    Sandbox::new(env!("CARGO_BIN_EXE_runlens")).run_with(arguments).assert_success()
}

fn read_table(name: &str, case: &Value) -> Vec<Value> {
    serde_json::from_str(&run_on_case(&format!("table {name} --format json"), case, &["input"]))
        .unwrap()
}

fn run_comparison(options: &str, case: &Value) -> Value {
    let text =
        run_on_case(&format!("compare --format json {options}"), case, &["a", "b", "values"]);
    serde_json::from_str::<Value>(&text).unwrap()["comparisons"][0].take()
}

fn is_close(actual: &Value, expected: &Value, tolerance: f64) -> bool {
    actual
        .as_f64()
        .zip(expected.as_f64())
        .is_some_and(|(a, b)| (a - b).abs() <= tolerance * b.abs())
}

fn get_entries(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

#[test]
fn import_matches_expected_totals() {
    for case in load_cases("parse", 80) {
        let tables =
            ["totals", "repeats", "scopes", "intervals"].map(|name| read_table(name, &case));
        assert_eq!(tables[1].len(), case["runs"].as_array().unwrap().len(), "{}", case["input"]);
        for (repeat, expected) in case["runs"].as_array().unwrap().iter().enumerate() {
            let repeat_rows = tables
                .each_ref()
                .map(|rows| Vec::from_iter(rows.iter().filter(|row| row["repeat"] == repeat)));
            check_repeat(&format!("{} {repeat}", case["input"]), expected, repeat_rows);
        }
        for (event, expected) in
            get_entries(&case["both_core_types"]).iter().filter(|(key, _)| !key.contains("wrongly"))
        {
            let row = tables[0].iter().find(|row| row["event"] == *event).unwrap();
            assert!(is_close(&row["value"], expected, 1e-9), "{}: {row}", case["input"]);
        }
    }
}

fn check_repeat(
    name: &str,
    expected: &Value,
    [totals, repeats, scopes, intervals]: [Vec<&Value>; 4],
) {
    let collect_column = |name: &str, predicate: fn(&Value) -> bool| -> Map<_, _> {
        let printed = totals.iter().filter(|row| row["rows"] != 0 && predicate(&row[name]));
        printed.map(|row| (row["event"].as_str().unwrap().into(), row[name].clone())).collect()
    };
    let matches_expected = |actual: Map<_, _>, expected: &Value| {
        let expected = get_entries(expected);
        actual.len() == expected.len()
            && actual.iter().all(|(event, value)| {
                expected.get(event).is_some_and(|expected| is_close(value, expected, 1e-12))
            })
    };
    let collect_distinct = |rows: &[&Value], key: &str| {
        BTreeSet::from_iter(rows.iter().map(|row| row[key].to_string()))
    };
    let values = collect_column("value", Value::is_number);
    for (key, value) in get_entries(expected) {
        let is_match = match &*key {
            "totals" => matches_expected(values.clone(), &value),
            "values" => {
                get_entries(&value).iter().all(|(event, expected)| values[event] == expected[0])
            }
            "rows" => value == totals.iter().map(|row| row["rows"].as_u64().unwrap()).sum::<u64>(),
            "not_supported_rows" => {
                matches_expected(collect_column("not_supported", |count| *count != 0), &value)
            }
            "not_counted_rows" => {
                matches_expected(collect_column("not_counted", |count| *count != 0), &value)
            }
            "plus_minus_pct" => matches_expected(collect_column(&key, Value::is_number), &value),
            "lowest_running_pct" => matches_expected(
                collect_column("running_pct", |cell| {
                    cell.as_f64().is_some_and(|percent| percent < 100.0)
                }),
                &value,
            ),
            "elapsed_s" | "user_s" | "sys_s" => is_close(&repeats[0][&key], &value, 1e-12),
            "repeats" => repeats[0]["runs"] == value,
            "region" | "group" => {
                repeats[0]["title"].as_str().unwrap().contains(value.as_str().unwrap_or_default())
            }
            "scopes" | "cgroups" => match &value {
                Value::Array(names) => {
                    collect_distinct(&scopes, "scope")
                        == names.iter().map(Value::to_string).collect()
                }
                count => *count == collect_distinct(&scopes, "scope").len(),
            },
            // An interval in which nothing was counted has no row.
            "intervals" => {
                value
                    == intervals
                        .iter()
                        .map(|row| row["interval"].as_u64().unwrap() + 1)
                        .max()
                        .unwrap()
            }
            "summary_rows_not_to_add" => {
                get_entries(&value).iter().all(|(event, sum)| is_close(&values[event], sum, 1e-3))
            }
            other => panic!("{name}: unknown key `{other}` in cases.json"),
        };
        assert!(is_match, "{name}: {key} is not {value}\n{totals:?}\n{repeats:?}");
    }
}

fn find_significant_changes(comparison: &Value) -> BTreeMap<&str, &Value> {
    let changes = comparison["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|change| change["significant"] == true);
    changes.map(|change| (change["name"].as_str().unwrap(), change)).collect()
}

fn get_finding_texts(comparison: &Value) -> Vec<&str> {
    comparison["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["text"].as_str().unwrap())
        .collect()
}

#[test]
fn comparison_reports_only_known_causes() {
    let expected_findings = [
        ("handoff_t2", "more threads waiting for each other"),
        ("remap", "more page faults"),
        ("bytewise", "more system calls"),
        ("sorted_vs_branchy", "more mispredicted branches"),
        ("stream_vs_chase", "more last-level cache misses"),
        ("private_t2", "No event differs"),
        ("shared_t1", "No event differs"),
    ];
    for case in load_cases("explain", 18) {
        let comparison =
            run_comparison(if case["values"].is_string() { "--set exact=true" } else { "" }, &case);
        let actual = find_significant_changes(&comparison);
        let texts = get_finding_texts(&comparison);
        let name = case["b"].as_str().or(case["values"].as_str()).unwrap();
        for (event, means) in get_entries(&case["must_report"]) {
            let change =
                actual.get(&*event).unwrap_or_else(|| panic!("{name}: {event} is not significant"));
            assert!(
                is_close(&change["base"], &means[0], 1e-3)
                    && is_close(&change["other"], &means[1], 1e-3),
                "{change}"
            );
        }
        for event in case["must_not_report"].as_array().into_iter().flatten() {
            assert!(
                !actual.contains_key(event.as_str().unwrap()),
                "{name}: {event} is significant"
            );
        }
        let expected_finding = expected_findings
            .iter()
            .find(|(pattern, _)| name.contains(pattern))
            .map_or("no counted event explains it", |(_, expected_finding)| expected_finding);
        assert!(texts[1].contains(expected_finding), "{name}: {texts:#?}");
        if !case["cycles_ratio"].is_number() {
            continue;
        }
        for event in ["cycles", "instructions"] {
            let change = comparison["changes"]
                .as_array()
                .unwrap()
                .iter()
                .find(|change| change["name"] == event)
                .unwrap();
            assert!(
                is_close(&change["ratio"], &case[format!("{event}_ratio")], 0.005),
                "{name}: {change}"
            );
            assert!(
                actual.is_empty() && texts.iter().any(|text| text.contains("tma_backend_bound")),
                "{texts:#?}"
            );
        }
    }
}

#[test]
fn identical_runs_have_no_significant_change() {
    for case in load_cases("no_difference", 7) {
        let comparison = run_comparison("", &case);
        // The medians of these noisy pairs are 6% to 19% apart, which ten repeats cannot settle.
        let path = case["a"].as_str().unwrap();
        let is_noisy = ["handoff_t2.csv", "private_t2.csv", "reuse_t1.csv"]
            .iter()
            .any(|name| path.ends_with(name));
        assert_eq!(comparison["verdict"], if is_noisy { "inconclusive" } else { "same" }, "{path}");
        assert!(
            find_significant_changes(&comparison).is_empty(),
            "{}: {:#?}",
            case["a"],
            find_significant_changes(&comparison)
        );
    }
}

/// Returns the lines of `report`, with rows of equal fractions sorted by name.
fn sort_tied_rows(report: &str) -> Vec<&str> {
    let mut lines: Vec<_> = report.trim_end().lines().collect();
    let parse_fraction = |line: &str| {
        let (high, low) = line.split_once(" (")?.1.split_once('=')?.0.split_once('-')?;
        let [high, low] = [high.parse::<f64>().ok()?, low.parse().ok()?];
        Some(high / (high + low))
    };
    for ties in lines
        .chunk_by_mut(|a, b| parse_fraction(a).is_some() && parse_fraction(a) == parse_fraction(b))
    {
        ties.sort();
    }
    lines
}

#[test]
fn autoperf_report_matches_reference_exactly() {
    let mut row_count = 0;
    for case in load_cases("autoperf", 4).into_iter().chain(load_cases("published_reports", 4)) {
        let Some(expected) = case["expected_report"].as_str() else { continue };
        let expected = std::fs::read_to_string(corpus("pmu").join(expected)).unwrap();
        let report = run_on_case("compare --analysis autoperf", &case, &["a", "b", "values"]);
        assert_eq!(
            sort_tied_rows(&report),
            sort_tied_rows(&expected),
            "{}",
            case["expected_report"]
        );
        if case["values"].is_string() {
            row_count += report.lines().filter(|line| line.starts_with("AVG.")).count();
            assert_eq!(
                run_on_case("compare --analysis autoperf", &case, &["expected_report"]),
                report
            );
        }
    }
    assert_eq!(row_count, 468);
}

#[test]
fn pasted_autoperf_page_matches_published_values() {
    let page = corpus("pmu").join("../../faults/input/pasted/autoperf-report.txt");
    let page = std::fs::read_to_string(page).unwrap();
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let reports = ["thread1", "thread2", "thread4"].map(|name| {
        let path = corpus("pmu").join(format!("autoperf/published/{name}_vs_thread8.txt"));
        std::fs::read_to_string(path).unwrap()
    });
    sandbox.write("published.txt", reports.join("\n"));
    let expected = sandbox.run("table totals published.txt --format csv").assert_success();
    assert!(expected.lines().count() > 468);
    let numbered_lines = (1..)
        .zip(page.lines())
        .map(|(number, line)| format!("{number}\t{}\t\n", line.trim_matches(['|', ' '])));
    for text in [page.clone(), numbered_lines.collect()] {
        sandbox.write("page.txt", text);
        assert_eq!(sandbox.run("table totals page.txt --format csv").assert_success(), expected);
    }
}

#[test]
fn repeated_runs_have_elapsed_time_in_every_version() {
    let cases = [
        ("human_repeat.txt", "last run", 0.16425),
        ("comma_repeat.csv", "last run", 0.161633),
        ("v63_human_repeat.txt", "sum", 0.1161),
        ("v63_json_repeat.json", "possible sum", 0.095298),
    ];
    for (name, statistic, elapsed) in cases {
        let repeats =
            read_table("repeats", &serde_json::json!({"input": format!("recorded/forms/{name}")}));
        assert_eq!(repeats[0]["statistic"], statistic, "{name}");
        assert!(is_close(&repeats[0]["elapsed_s"], &elapsed.into(), 1e-5), "{name}: {repeats:?}");
    }
}

#[test]
fn autoperf_results_match_reference_series() {
    let case = load_cases("autoperf", 4)
        .into_iter()
        .find(|case| case["expected_series"].is_string())
        .unwrap();
    let totals = read_table("totals", &case);
    assert_eq!(case["rows"], totals.iter().map(|row| row["rows"].as_u64().unwrap()).sum::<u64>());
    assert_eq!(case["events"], totals.len());
    assert_eq!(case["events_not_all_zero"], totals.iter().filter(|row| row["value"] != 0).count());
    // With no threshold, comparing a run with its series lists each event with both values.
    let report = run_on_case(
        "compare --analysis autoperf --set threshold=0",
        &case,
        &["input", "expected_series"],
    );
    let rows: Vec<_> = report.lines().filter(|line| line.starts_with("AVG.")).collect();
    assert!(rows.len() == 10 && rows.iter().all(|row| row.ends_with("=0.0)")), "{report}");
}

#[test]
fn comparison_finds_contention_in_published_data() {
    let case = load_cases("published_reports", 4).pop().unwrap();
    let totals = run_comparison("", &case);
    let texts = get_finding_texts(&totals);
    assert!(
        texts[1].starts_with("thread8 shows more cache-line contention between cores")
            && texts[1].contains("HITM"),
        "{texts:#?}"
    );
    assert!(
        texts.iter().any(|text| text.contains("28.1 times the instructions"))
            && find_significant_changes(&totals).is_empty()
    );
    let changes = totals["changes"].as_array().unwrap();
    assert!(
        changes[..100].iter().all(|change| ["base", "other"]
            .iter()
            .any(|side| change[side].as_f64() > Some(1000.0)))
    );

    let per_instruction = run_comparison("--set per=instruction", &case);
    let events = per_instruction["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|change| change["unit"] == "per instruction");
    let increased_events = events.filter(|change| {
        change["other"].as_f64().unwrap() > 19.0 * change["base"].as_f64().unwrap()
    });
    assert_eq!(case["rows_in_b_still_over_19x_per_instruction"], increased_events.count());
}
