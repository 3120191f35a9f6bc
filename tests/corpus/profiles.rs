//! Checks function profiles against the values of perf and MAQAO, and against known causes.

use runlens_test_support::{CommandOutput, Sandbox, corpus};
use serde_json::Value;
use std::collections::BTreeSet;

const SYMFS: &str = "--set symfs=recorded/symfs";

fn read_corpus_file(path: &str) -> Vec<u8> {
    std::fs::read(corpus("profiles").join(path)).unwrap()
}

fn load_cases(kind: &str) -> Vec<Value> {
    let cases_by_kind: Value = serde_json::from_slice(&read_corpus_file("cases.json")).unwrap();
    let cases = cases_by_kind[kind].as_array().unwrap();
    assert!(!cases.is_empty(), "cases.json has no cases of kind `{kind}`");
    cases.clone()
}

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_runlens"))
}

/// Runs `runlens` in the corpus directory of profiles.
fn run_command(sandbox: &Sandbox, arguments: &str) -> CommandOutput {
    CommandOutput::capture(
        sandbox.command().current_dir(corpus("profiles")).args(arguments.split_whitespace()),
    )
}

fn read_functions(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let table = run_command(sandbox, &format!("table functions {arguments} --format json")).json();
    serde_json::from_value(table).unwrap()
}

fn as_str(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Returns the row with the function and module of `expected`.
fn find_row<'a>(rows: &'a [Value], expected: &Value) -> &'a Value {
    rows.iter()
        .find(|row| row["function"] == expected["function"] && row["module"] == expected["module"])
        .unwrap_or_else(|| panic!("{expected} is not among {rows:?}"))
}

fn list_findings(comparison: &Value) -> Vec<&str> {
    let findings = comparison["findings"].as_array().unwrap();
    findings.iter().map(|finding| as_str(&finding["text"])).collect()
}

/// A column, and the key and precision of its expected value in `cases.json`.
struct ColumnCheck {
    column: &'static str,
    expected_key: &'static str,
    decimal_count: i32,
}

impl ColumnCheck {
    fn new(column: &'static str, expected_key: &'static str, decimal_count: i32) -> Self {
        Self { column, expected_key, decimal_count }
    }
}

/// Asserts that each column agrees with `expected` to half a unit of its last decimal.
fn assert_row_matches(row: &Value, expected: &Value, checks: &[ColumnCheck]) {
    for &ColumnCheck { column, expected_key, decimal_count } in checks {
        let error = row[column].as_f64().unwrap() - expected[expected_key].as_f64().unwrap();
        let tolerance = 0.501 * 10f64.powi(-decimal_count);
        assert!(error.abs() <= tolerance, "{column} of {row} differs from {expected}");
    }
}

#[test]
fn recordings_and_text_exports_match_perf() {
    let sandbox = sandbox();
    let checks = [
        ColumnCheck::new("samples", "self_samples", 9),
        ColumnCheck::new("coverage_pct", "coverage_pct", 2),
        ColumnCheck::new("total", "cpu_s", 4),
        ColumnCheck::new("time_s", "time_wrt_wall_s", 4),
        ColumnCheck::new("max_time_s", "max_time_over_threads_s", 4),
        ColumnCheck::new("threads", "threads", 9),
        ColumnCheck::new("deviation_coverage", "deviation_coverage", 2),
    ];
    let mut checked_file_count = 0;
    for case in load_cases("perf") {
        for (extension, check_count) in [
            ("data", 7),
            ("script.txt", 7),
            ("by_thread.txt", 7),
            ("by_symbol.txt", 3),
            ("children.txt", 2),
        ] {
            let input = as_str(&case["input"]).replace("data", extension);
            if !corpus("profiles").join(&input).exists() {
                continue;
            }
            let rows = read_functions(&sandbox, &format!("{input} {SYMFS}"));
            let sample_count = rows.iter().map(|row| row["samples"].as_f64().unwrap()).sum();
            assert_eq!(Some(sample_count), case["samples"].as_f64(), "{input}");
            for expected in case["functions"].as_array().unwrap() {
                // The corpus has no copy of the system's libraries and kernel.
                let is_resolvable = extension != "data"
                    || as_str(&expected["module"]).starts_with("kmeans")
                    || expected["function"] == "[unknown]";
                if is_resolvable {
                    assert_row_matches(find_row(&rows, expected), expected, &checks[..check_count]);
                }
            }
            checked_file_count += 1;
        }
    }
    assert!(checked_file_count >= 45, "{checked_file_count}");
}

#[test]
fn csv_directories_match_maqao() {
    let sandbox = sandbox();
    let checks = [
        ColumnCheck::new("coverage_pct", "coverage_pct", 4),
        ColumnCheck::new("time_s", "time_s", 4),
        ColumnCheck::new("max_time_s", "max_s", 4),
        ColumnCheck::new("deviation_coverage", "deviation_coverage", 4),
        ColumnCheck::new("threads", "threads", 9),
    ];
    for case in load_cases("maqao_csv") {
        let input = as_str(&case["input"]);
        let rows = read_functions(&sandbox, input);
        assert_eq!(rows.len(), case["functions"]);
        for expected in case["top"].as_array().unwrap() {
            assert_row_matches(find_row(&rows, expected), expected, &checks);
        }
        let metrics = run_command(&sandbox, &format!("table metrics {input} --format json")).json();
        assert_row_matches(&metrics[0], &case, &[ColumnCheck::new("value", "wall_s", 9)]);
    }
}

#[test]
fn maqao_pages_import_all_runs_and_skip_loops() {
    let sandbox = sandbox();
    for case in load_cases("maqao_html") {
        let rows = read_functions(&sandbox, as_str(&case["input"]));
        let functions: BTreeSet<_> =
            rows.iter().map(|row| (as_str(&row["function"]), as_str(&row["module"]))).collect();
        let runs: BTreeSet<_> = rows.iter().map(|row| as_str(&row["run"])).collect();
        let function_count = if runs.len() == 1 { rows.len() } else { functions.len() };
        assert_eq!(function_count, case["function_rows"]);
        assert_eq!(runs.len(), case["runs"].as_array().unwrap().len());
        if let Some(expected) = case["first_function"].as_object() {
            let (_, coverage) =
                expected.iter().find(|(header, _)| header.starts_with("Coverage")).unwrap();
            assert_eq!(rows[0]["function"], expected["Name"]);
            assert_eq!(rows[0]["coverage_pct"].as_f64(), as_str(coverage).parse().ok());
        }
    }
    let page_rows = read_functions(&sandbox, "maqao/nbody_omp/fcts_and_loops.html --run R8");
    let csv_rows = read_functions(&sandbox, "maqao/nbody_omp/t8");
    let checks = ["coverage_pct", "time_s", "max_time_s", "threads"]
        .map(|column| ColumnCheck::new(column, column, 2));
    assert_row_matches(&page_rows[0], &csv_rows[0], &checks);
}

#[test]
fn k_means_page_reports_scheduling_overhead_and_merges_clones() {
    let sandbox = sandbox();
    let result = run_command(&sandbox, "compare written/kmeans_compare.html --format json").json();
    let dynamic = list_findings(&result["comparisons"][0]);
    let guided = list_findings(&result["comparisons"][1]);
    assert!(dynamic[0].contains("from 29.02 s to 39.95 s"), "{dynamic:?}");
    assert!(dynamic[1].starts_with("Scheduling overhead adds 16"), "{dynamic:?}");
    assert!(guided[1].starts_with("k_means adds 4.5 s"), "{guided:?}");
    let rows = read_functions(&sandbox, "written/kmeans_compare.html");
    assert_eq!(rows.len(), 20);
    assert_eq!(rows[0]["gflops"], 35.11);
    assert_eq!(rows[0]["deviation_time"], 1.86);
}

#[test]
fn known_differences_have_expected_verdict_function_and_cause() {
    let sandbox = sandbox();
    for case in load_cases("compare") {
        let inputs = format!("{} {}", as_str(&case["a"]), as_str(&case["b"]));
        let result =
            run_command(&sandbox, &format!("compare {inputs} {SYMFS} --format json")).json();
        let comparison = &result["comparisons"][0];
        let (expected_verdict, expected_cause) = match as_str(&case["verdict"]) {
            "no change" => ("same", "No function differs"),
            "slower" => ("slower", "Scheduling overhead adds"),
            _ if as_str(&case["cause"]).starts_with("Sleeping") => ("slower", "load imbalance"),
            _ => ("faster", "load imbalance"),
        };
        let findings = list_findings(comparison);
        assert_eq!(comparison["verdict"], expected_verdict, "{case}: {findings:?}");
        let has_cause =
            findings[1..].iter().take(2).any(|finding| finding.contains(expected_cause));
        assert!(has_cause, "{case}: {findings:?}");
        if expected_verdict == "same" {
            continue;
        }
        let changes = comparison["changes"].as_array().unwrap();
        let largest_change = changes.iter().find(|change| change["scope"] != "").unwrap();
        let (expected_function, expected_seconds) =
            case["largest_cpu_changes_s"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(largest_change["scope"], **expected_function);
        let error =
            largest_change["difference"].as_f64().unwrap() - expected_seconds.as_f64().unwrap();
        assert!(error.abs() < 1e-4, "{largest_change}");
    }
}

#[test]
fn missing_or_mismatched_binary_is_not_symbolized() {
    let sandbox = sandbox();
    sandbox.write("other/kmeans", read_corpus_file("recorded/symfs/opt/demo/km/kmeans-dso"));
    for (option, phrase) in [
        (String::new(), "no copy was found"),
        (format!("--set symfs={}", sandbox.path("other").display()), "only another build"),
    ] {
        let arguments = format!("table functions recorded/static.data {option} --format csv");
        let table = run_command(&sandbox, &arguments).assert_status(0, &[phrase, "symfs"]).stdout;
        assert!(table.contains(",[unknown],kmeans,"), "{table}");
        assert_eq!(table.matches(",kmeans,").count(), 1, "{table}");
    }
}

#[test]
fn truncated_recording_keeps_complete_records_in_each_layout() {
    let sandbox = sandbox();
    for (name, kept_percent) in
        [("static", 60), ("static_pipe", 60), ("static_zstd", 80), ("static_two_events", 80)]
    {
        let bytes = read_corpus_file(&format!("recorded/{name}.data"));
        let path = sandbox.write(name, &bytes[..(bytes.len() * kept_percent / 100) | 1]);
        let arguments = format!("report {} {SYMFS}", path.display());
        let report = run_command(&sandbox, &arguments).assert_status(3, &["truncated"]).stdout;
        assert!(report.contains(" ms  nearest  (kmeans)"), "{report}");
    }
}

#[test]
fn corrupt_record_keeps_preceding_samples() {
    const SAMPLE: u8 = 9;
    let sandbox = sandbox();
    let original = read_corpus_file("recorded/static.data");
    let get_record_size = |offset: usize| {
        usize::from(u16::from_le_bytes([original[offset + 6], original[offset + 7]]))
    };
    let data_offset = u64::from_le_bytes(original[40..48].try_into().unwrap()) as usize;
    let record_offsets =
        std::iter::successors(Some(data_offset), |&offset| Some(offset + get_record_size(offset)));
    let sample_offsets: Vec<_> =
        record_offsets.filter(|&offset| original[offset] == SAMPLE).take(101).collect();
    let run_with_zero_size = |offset: usize| {
        let mut bytes = original.clone();
        bytes[offset + 6..offset + 8].fill(0);
        let path = sandbox.write("corrupt.data", bytes);
        run_command(&sandbox, &format!("table properties {} --format csv", path.display()))
    };
    let properties =
        run_with_zero_size(sample_offsets[100]).assert_status(3, &["truncated or corrupt"]).stdout;
    assert!(properties.contains("\nsamples,100\n"), "{properties}");
    run_with_zero_size(sample_offsets[0]).assert_status(1, &["corrupt before its first sample"]);
}

#[test]
fn pasted_maqao_comparison_matches_page() {
    let sandbox = sandbox();
    let pasted = corpus("profiles").join("../../faults/input/pasted/maqao-comparison.txt");
    let markdown = std::fs::read_to_string(&pasted).unwrap();
    // A browser separates cells with tabs, and has no line under the header row.
    let rows = markdown.lines().filter(|line| !line.starts_with("|---"));
    let tabbed: String =
        rows.map(|line| line.trim_matches(['|', ' ']).replace(" | ", "\t") + "\r\n").collect();
    let copied = sandbox.write("copied.txt", tabbed);
    let expected = read_functions(&sandbox, "written/kmeans_compare.html");
    assert_eq!(expected.len(), 20);
    for input in [pasted, copied, "maqao/kmeans/functions.tsv".into()] {
        assert_eq!(read_functions(&sandbox, &input.display().to_string()), expected, "{input:?}");
    }
}
