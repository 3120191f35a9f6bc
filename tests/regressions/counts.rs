//! Regression tests for event counts: durations, failed repeats, and the names and values of events.

use crate::create_sandbox;
use runlens_test_support::Sandbox;
use serde_json::{Value, json};

fn compare_runs(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&format!("compare {arguments} --format json")).json()["comparisons"][0].take()
}

/// Returns the rows of `runlens table ARGUMENTS`, which must exit with `expected_status`.
#[track_caller]
fn read_table(sandbox: &Sandbox, arguments: &str, expected_status: i32) -> Vec<Value> {
    let output = sandbox.run(&format!("table {arguments} --format json"));
    serde_json::from_str(&output.assert_status(expected_status, &[]).stdout).unwrap()
}

/// Returns the row of the whole-run metric `name`.
#[track_caller]
fn find_row<'a>(rows: &'a [Value], name: &str) -> &'a Value {
    let row = rows.iter().find(|row| row["name"] == name && row["scope"] == "");
    row.unwrap_or_else(|| panic!("no metric `{name}` in {rows:?}"))
}

#[track_caller]
fn find_change<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    find_row(comparison["changes"].as_array().unwrap(), name)
}

#[track_caller]
fn get_metric(sandbox: &Sandbox, arguments: &str, name: &str) -> Value {
    find_row(&read_table(sandbox, &format!("counts {arguments}"), 0), name)["value"].clone()
}

#[track_caller]
fn assert_close(actual: &Value, expected: f64) {
    assert!((actual.as_f64().unwrap() / expected - 1.0).abs() < 1e-3, "{actual} is not {expected}");
}

#[track_caller]
fn assert_finding(comparison: &Value, phrase: &str) {
    let findings = comparison["findings"].to_string();
    assert!(findings.contains(phrase), "`{phrase}` is not in {findings}");
}

#[test]
fn separated_output_compares_derived_elapsed_time() {
    let sandbox = create_sandbox("gate");
    let cases = [
        ("x_old.csv x_new.csv", "slower", 31.03),
        ("x_serial.csv x_parallel.csv", "faster", 1.0 / 3.0),
    ];
    for (files, verdict, ratio) in cases {
        let comparison = compare_runs(&sandbox, files);
        assert_eq!(comparison["verdict"], verdict);
        assert_close(&find_change(&comparison, "elapsed time")["ratio"], ratio);
    }
}

#[test]
fn rounding_of_cpus_utilized_proves_no_difference() {
    let sandbox = create_sandbox("gate");
    for utilization in ["0.000", "0.002", "0.003"] {
        let row = format!("1.00,msec,task-clock,1000000,100.00,{utilization},CPUs utilized\n");
        sandbox.write(utilization, row);
    }
    assert_ne!(compare_runs(&sandbox, "0.003 0.002")["verdict"], "slower");
    assert_eq!(compare_runs(&sandbox, "x_old.csv 0.000")["verdict"], "slower");
    sandbox.run("report 0.000").assert_status(0, &["lower bound", "duration_time"]);
}

#[test]
fn attached_runs_compare_cpu_time() {
    let sandbox = create_sandbox("gate");
    let comparison = compare_runs(&sandbox, "attached_old.txt attached_new.txt");
    assert_eq!(comparison["verdict"], "slower");
    assert_eq!(comparison["changes"][0]["name"], "CPU time");
    assert_close(&comparison["changes"][0]["ratio"], 3.0);
    assert_close(&find_change(&comparison, "measuring window")["ratio"], 1.0);
    sandbox.shell("sed 's/10.003/30.003/' attached_new.txt > longer.txt").assert_success();
    assert_finding(&compare_runs(&sandbox, "attached_old.txt longer.txt"), "windows differ");
}

#[test]
fn truncated_or_crashed_run_is_incomplete_and_has_no_verdict() {
    let sandbox = create_sandbox("gate");
    for (files, phrase) in
        [("whole.txt truncated.txt", "truncated:"), ("ok.txt segfault.txt", "SIGSEGV")]
    {
        let output =
            sandbox.run(&format!("compare {files} --format json")).assert_status(3, &[phrase]);
        let result: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!(result["comparisons"][0]["verdict"], "unknown");
    }
}

#[test]
fn failed_repeat_is_excluded_from_means() {
    let sandbox = create_sandbox("gate");
    sandbox.shell("cat ok.txt segfault.txt > mixed.txt").assert_success();
    sandbox.run("report mixed.txt").assert_status(3, &["This repeat is excluded", "3 times"]);
    let rows = read_table(&sandbox, "counts mixed.txt", 3);
    assert_eq!(find_row(&rows, "elapsed time")["value"], 25_958_110.0);
}

#[test]
fn diagnostic_belongs_to_its_run_only() {
    let sandbox = create_sandbox("gate");
    sandbox
        .shell("(sed 's,./bench,good,' ok.txt; sed 's,./bench,bad,' segfault.txt) > suite.txt")
        .assert_success();
    assert!(sandbox.run("report suite.txt --run good").assert_status(0, &[]).stderr.is_empty());
    sandbox.run("report suite.txt --run bad").assert_status(3, &["SIGSEGV"]);
}

#[test]
fn single_run_has_property_measured() {
    let cases =
        [("ok.txt", "gate", "./bench"), ("likwid-rounded/a.csv", "counts", "kernel, CLOCK")];
    for (file, area, expected) in cases {
        let rows = read_table(&create_sandbox(area), &format!("properties {file}"), 0);
        let values: Vec<_> =
            rows.iter().filter(|row| row["name"] == "measured").map(|row| &row["value"]).collect();
        assert_eq!(values, [expected]);
    }
}

#[test]
fn mean_of_integer_repeats_is_exact() {
    let sandbox = create_sandbox("counts");
    sandbox.write("repeats.csv", "event,a,a,a,a,a\ncs,7,7,8,7,7\n");
    assert_eq!(get_metric(&sandbox, "repeats.csv", "context-switches"), 7.2);
}

#[test]
fn hybrid_values_are_weighted_by_running_time() {
    let sandbox = create_sandbox("counts");
    assert_close(&get_metric(&sandbox, "hybrid_topdown.txt", "tma_backend_bound"), 79.65);
    let comparison = compare_runs(&sandbox, "hybrid_d_old.txt hybrid_d_new.txt");
    let loads = find_change(&comparison, "LLC-loads");
    assert_close(&loads["base"], 4.053e6);
    assert_eq!(loads["note"], "multiplexed, ran 89.8%");
    assert_finding(&comparison, "1.50 times the instructions");
    sandbox.shell("sed 's,./prog,system wide,' hybrid_d_old.txt > wide.txt").assert_success();
    assert_eq!(get_metric(&sandbox, "wide.txt", "LLC-loads"), 24_000_000);
}

#[test]
fn hybrid_total_is_at_least_the_raw_counts() {
    let sandbox = create_sandbox("counts");
    let rows =
        "1.00 msec task-clock\n4000 cpu_atom/cycles/ (60.00%)\n3000 cpu_core/cycles/ (60.00%)\n";
    sandbox.write("overlap.txt", rows);
    let rows = read_table(&sandbox, "counts overlap.txt", 0);
    let cycles = find_row(&rows, "cycles");
    assert_eq!(cycles["value"], 4200);
    assert!(cycles["note"].as_str().unwrap().starts_with("lower bound"));
    assert!(rows.iter().all(|row| row["name"] != "clock rate"));
}

#[test]
fn aliases_and_user_mode_events_pair() {
    let sandbox = create_sandbox("counts");
    for name in ["cpu-cycles", "cpu/cycles/", "cycles:pp", "cpu-cycles:u", "cpu/cpu-cycles/uH"] {
        sandbox
            .shell(&format!("sed 's,cpu-cycles,{name},' event-alias/new.txt > new.txt"))
            .assert_success();
        let comparison = compare_runs(&sandbox, "event-alias/old.txt new.txt");
        assert_close(&find_change(&comparison, "cycles")["ratio"], 2.0);
        let has_caveat = comparison["findings"].to_string().contains("cycles in user mode only");
        assert_eq!(has_caveat, name.ends_with(":u") || name.ends_with("uH"), "{name}");
    }
    sandbox.write("both.txt", "9 cycles\n5 cycles:u\n");
    assert_eq!(get_metric(&sandbox, "both.txt", "cycles:u"), 5);
}

#[test]
fn scheduler_events_in_user_mode_are_missing() {
    let sandbox = create_sandbox("counts");
    sandbox.write("user.txt", "0 context-switches:u\n0 migrations:u\n0 major-faults:u\n");
    let rows = read_table(&sandbox, "counts user.txt", 0);
    for name in ["context-switches", "cpu-migrations"] {
        let row = find_row(&rows, name);
        assert_eq!(
            [&row["value"], &row["note"]],
            [&Value::Null, &json!("not measured in user mode (:u)")]
        );
    }
    assert_eq!(find_row(&rows, "major-faults")["value"], 0);
}

#[test]
fn multiplexed_cause_is_named_with_its_running_time() {
    let comparison = compare_runs(&create_sandbox("counts"), "multiplexed/a.txt multiplexed/b.txt");
    assert_finding(
        &comparison,
        "branch-misses is 190.0M against 1.000M (estimated: its counter ran 1% of",
    );
}

#[test]
fn repeated_runs_use_their_stated_errors() {
    let sandbox = create_sandbox("counts");
    for files in ["r_old.txt r5_new.txt", "r_old.txt r_new.txt", "r_old.csv r_new.csv"] {
        let comparison = compare_runs(&sandbox, files);
        assert_eq!(find_change(&comparison, "cache-misses")["significant"], true);
        assert_finding(&comparison, "more last-level cache misses");
        sandbox.run(&format!("compare {files} --fail-if-slower 5%")).assert_status(4, &[]);
    }
    assert_eq!(compare_runs(&sandbox, "r_drift_old.txt r_drift_new.txt")["verdict"], "same");
}

#[test]
fn sum_of_repeated_runs_is_divided_or_marked() {
    let sandbox = create_sandbox("counts");
    assert_eq!(get_metric(&sandbox, "r_sum.txt", "page-faults"), 50.4);
    let comparison = compare_runs(&sandbox, "r_sum.txt r_sum.csv");
    let faults = find_change(&comparison, "page-faults");
    assert_eq!(faults["significant"], Value::Null);
    assert_eq!(faults["note"], "may be the sum over perf stat -r");
}

#[test]
fn system_wide_clock_is_not_cpu_time() {
    let comparison = compare_runs(&create_sandbox("counts"), "wide_old.txt wide_new.txt");
    assert!(!comparison.to_string().contains("CPU time"), "{comparison}");
    assert_eq!(find_change(&comparison, "cpu-clock")["note"], "includes idle time");
}

#[test]
fn metric_only_output_imports_metrics() {
    let sandbox = create_sandbox("counts");
    for file in ["metric_only.txt", "metric_only.csv"] {
        let rows = read_table(&sandbox, &format!("counts {file}"), 0);
        let names = ["GHz", "insn per cycle", "branch-misses of all branches"];
        assert_eq!(
            names.map(|name| find_row(&rows, name)["value"].as_f64().unwrap()),
            [3.006, 2.0, 0.5]
        );
    }
}

#[test]
fn likwid_event_on_two_counters_has_two_rows() {
    let rows = read_table(&create_sandbox("counts"), "totals likwid-twice/run.txt", 0);
    let values: Vec<_> = rows[2..].iter().map(|row| row["value"].as_u64().unwrap()).collect();
    assert_eq!(values, [3_000_000_000, 1_500_000_000]);
}

#[test]
fn likwid_region_has_unrounded_runtime() {
    let comparison =
        compare_runs(&create_sandbox("counts"), "likwid-rounded/a.csv likwid-rounded/b.csv");
    let elapsed = find_change(&comparison, "elapsed time");
    assert_close(&elapsed["base"], 149e3);
    assert_close(&elapsed["other"], 151e3);
    assert_eq!(comparison["verdict"], "same");
}

#[test]
fn likwid_mpirun_and_timeline_are_read() {
    let sandbox = create_sandbox("counts");
    assert_eq!(get_metric(&sandbox, "likwid-mpirun/run.txt", "IPC"), 1.5);
    assert_close(&get_metric(&sandbox, "likwid-mpirun/run.txt", "elapsed time"), 1.3e9);
    let rows = read_table(&sandbox, "intervals likwid-timeline/run.txt", 0);
    let values: Vec<_> =
        rows.iter().filter(|row| row["event"] == "CPI").map(|row| &row["value"]).collect();
    assert_eq!(values, [0.8, 0.9]);
    assert_close(&get_metric(&sandbox, "likwid-timeline/run.txt", "elapsed time"), 2e9);
}

#[test]
fn time_units_are_converted_or_rejected() {
    let sandbox = create_sandbox("counts");
    assert_close(&get_metric(&sandbox, "unit-sec.csv --run old", "CPU time"), 12.5e9);
    for unit in ["MSEC", "milliseconds"] {
        sandbox.write(
            "unit.csv",
            format!("event,unit,a\ntask-clock,{unit},12500\nelapsed,{unit},13000\n"),
        );
        assert_close(&get_metric(&sandbox, "unit.csv", "CPU time"), 12.5e9);
        assert_close(&get_metric(&sandbox, "unit.csv", "elapsed time"), 13e9);
    }
    for event in ["task-clock", "elapsed", "duration_time"] {
        sandbox.write("unit.csv", format!("event,unit,a\n{event},jiffies,12\n"));
        sandbox
            .run("report unit.csv")
            .assert_status(1, &["unit.csv:2: `jiffies` is not a valid unit"]);
    }
}

#[test]
fn profile_table_is_not_read_as_counts() {
    let sandbox = create_sandbox("counts");
    sandbox
        .write("functions.csv", "Name,Module,Time\nlock_acquire,app,1.5\ncache_lookup,app,0.5\n");
    for file in ["maqao-header-words.csv", "functions.csv"] {
        let output = sandbox.run(&format!("table totals {file}"));
        assert_ne!(output.status, Some(0), "{}", output.stdout);
    }
}
