//! Event counts: how files form runs, their metrics, and the findings of a comparison.

use crate::{metric, rows, sandbox};
use runlens_test_support::counts::Counting;
use runlens_test_support::{Sandbox, counts_sample};
use serde_json::{Value, json};

fn run_comparison(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&format!("compare {arguments} --format json")).json()["comparisons"][0].take()
}

fn find_change<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    comparison["changes"].as_array().unwrap().iter().find(|change| change["name"] == name).unwrap()
}

#[test]
fn comparison_of_repeats_reports_interval_and_cause() {
    let sandbox = sandbox();
    sandbox.copy(&counts_sample(), "runs");
    let result = run_comparison(&sandbox, "runs");
    let faults = find_change(&result, "page-faults");
    assert_eq!(
        (&result["verdict"], &faults["significant"], &faults["repeats"]),
        (&json!("slower"), &json!(true), &json!([10, 10]))
    );
    assert!(faults["interval"][0].as_f64() < faults["difference"].as_f64());
    assert!(
        result["findings"][1]["text"]
            .as_str()
            .unwrap()
            .starts_with("remapped.csv shows more page faults")
    );
    assert_eq!(find_change(&result, "cycles")["base"], Value::Null);
    let joined = rows(&sandbox, "repeats runs --as one");
    assert_eq!((joined.len(), &joined[19]["repeat"]), (20, &json!(19)));
}

#[test]
fn import_creates_one_run_per_command() {
    let sandbox = sandbox();
    let format_table = |command, cycles| {
        format!(
            "Performance counter stats for '{command}':\n{cycles} cycles\n0.5 seconds time elapsed\n"
        )
    };
    sandbox
        .write("log", [format_table("a", 1), format_table("b", 2), format_table("a", 3)].concat());
    let table = sandbox.run("table totals log --format csv").assert_success();
    let prefixes: Vec<_> = table.lines().map(|line| &line[..12]).collect();
    assert_eq!(prefixes, ["run,repeat,e", "a,0,cycles,1", "a,2,cycles,3", "b,1,cycles,2"]);
    assert_eq!(metric(&sandbox, "cycles", "log --run b"), 2);
    sandbox.run("report log").assert_status(2, &["this gives 2 runs (a, b)"]);
}

const SINGLE_THREAD_COUNTS: &str = "1000.00,msec,task-clock,1,100.00\n2000000000,ns,duration_time,1,100.00\n4000000,,cycles,1,100.00\n\
                          1500000,,instructions:u,1,100.00\n500000,,instructions:k,1,100.00\n8000,,branch-misses,1,50.00\n";

#[test]
fn per_parameter_normalizes_values_and_units() {
    let sandbox = sandbox();
    sandbox.write("bench_t4.csv", SINGLE_THREAD_COUNTS);
    for (per, expected) in
        [("instruction", 0.004), ("cycle", 0.002), ("second", 4000.0), ("thread", 2000.0)]
    {
        let metrics = rows(&sandbox, &format!("metrics bench_t4.csv --set per={per}"));
        let misses = metrics.iter().find(|row| row["name"] == "branch-misses").unwrap();
        assert_eq!(
            (&misses["value"], &misses["unit"]),
            (&json!(expected), &json!(format!("per {per}")))
        );
    }
    assert_eq!(metric(&sandbox, "IPC", "bench_t4.csv"), 0.5);
    assert_eq!(metric(&sandbox, "branch-misses per 1000 instructions", "bench_t4.csv"), 4.0);
    assert!(
        sandbox
            .run("report bench_t4.csv")
            .assert_status(0, &["multiplexed"])
            .stdout
            .contains("multiplexed, ran 50%")
    );
    sandbox.write("plain.csv", "3,,cs,1,100.00\n");
    sandbox
        .run("report plain.csv --set per=instruction")
        .assert_status(1, &["`per=instruction` requires a count of instructions"]);
    sandbox
        .run("report plain.csv --set per=thread")
        .assert_status(1, &["Set the parameter `threads`"]);
}

#[test]
fn top_down_metrics_are_derived_from_slot_events() {
    let sandbox = sandbox();
    sandbox.write("t.csv", "event,a\ntopdown-retiring,50\ntopdown-bad-spec,10\ntopdown-fe-bound,15\ntopdown-be-bound,125\n");
    assert_eq!(metric(&sandbox, "tma_backend_bound", "t.csv"), 62.5);
    let older = "event,a\ncycles,100\nidq_uops_not_delivered.core,40\nuops_issued.any,120\nuops_retired.retire_slots,100\nint_misc.recovery_cycles,5\n";
    sandbox.write("t.csv", older);
    assert_eq!(
        ["tma_bad_speculation", "tma_backend_bound"].map(|name| metric(&sandbox, name, "t.csv")),
        [10.0, 55.0]
    );
}

#[test]
fn findings_do_not_attribute_work_or_waiting_to_events() {
    let sandbox = sandbox();
    let write_run = |name, [seconds, cpu, work]: [u64; 3]| {
        let counts = format!(
            "{cpu}000 msec task-clock\n{work}000000000 instructions\n{work}00000000 branch-misses\n"
        );
        sandbox.write(name, format!("{counts}{seconds}.0 seconds time elapsed\n"))
    };
    write_run("a", [1, 1, 1]);
    write_run("more", [3, 3, 3]);
    write_run("waits", [3, 1, 1]);
    let text = sandbox.run("compare a more").assert_success();
    assert!(
        text.contains("more retired 3.00 times the instructions")
            && !text.contains("explains")
            && !text.contains("mispredicted"),
        "{text}"
    );
    let text = sandbox.run("compare waits a").assert_success();
    assert!(
        text.contains("waits spent most of its extra time waiting")
            && text.contains("no counted event explains it"),
        "{text}"
    );
}

#[test]
fn findings_report_off_cpu_time_clock_rate_and_kernel_time() {
    let sandbox = sandbox();
    let write_run = |name, [elapsed, cpu, system, cycles, misses]: [u64; 5]| {
        let [elapsed, user, system] = [elapsed, cpu - system, system].map(|ms| ms as f64 / 1e3);
        sandbox.write(
            name,
            format!(
                "{cpu}.00 msec task-clock\n{cycles}000000 cycles\n{misses}000000 cache-misses\n\
             {elapsed:.6} seconds time elapsed\n{user:.6} seconds user\n{system:.6} seconds sys\n"
            ),
        )
    };
    write_run("a", [1000, 1000, 10, 3000, 1]);
    let cases = [
        ([5000, 1100, 10, 3300, 3], 1, "b spent most of its extra time waiting"),
        ([1500, 1500, 10, 3000, 1], 1, "b ran at a lower clock rate, 2.00 GHz against 3.00 GHz"),
        ([1500, 1500, 480, 4500, 1], 2, "Most of the extra CPU time of b is in the kernel"),
    ];
    for (values, finding_index, expected) in cases {
        write_run("b", values);
        let findings = &run_comparison(&sandbox, "a b")["findings"];
        assert!(
            findings[finding_index]["text"].as_str().unwrap().starts_with(expected),
            "{findings}"
        );
    }
}

#[test]
fn event_table_reads_units_times_and_ratios() {
    let sandbox = sandbox();
    sandbox.write("t.csv", "event,unit,a\ntask-clock,us,1500\nseconds time elapsed,,0.25\n");
    assert_eq!(
        ["CPU time", "elapsed time"].map(|name| metric(&sandbox, name, "t.csv")),
        [1.5e6, 2.5e8]
    );
    sandbox.write("t.csv", "event,a\ntask-clock,100\n");
    assert_eq!(metric(&sandbox, "CPU time", "t.csv"), 1e8);
    sandbox.write("t.csv", "event,a,a,a,b,b,b\nspeed,2.01,2.02,2.0,0.51,0.5,0.52\n");
    assert_eq!(find_change(&run_comparison(&sandbox, "t.csv"), "speed")["significant"], true);
}

#[test]
fn findings_list_unpaired_events() {
    let sandbox = sandbox();
    sandbox.write("a", "5 cs\n7 cycles\n");
    sandbox.write("b", "5 cs\n7 cycles:k\n");
    assert!(
        sandbox
            .run("compare a b")
            .assert_success()
            .contains("only a has cycles, while only b has cycles:k")
    );
}

#[test]
fn comparison_reports_disjoint_events() {
    let sandbox = sandbox();
    sandbox.write("a", "5 cs\n1.0 seconds time elapsed\n");
    sandbox.write("b", "5 cycles\n1.0 seconds time elapsed\n");
    assert!(
        sandbox.run("compare a b").assert_success().contains("The runs have no event in common")
    );
    sandbox.run("compare a b --analysis autoperf").assert_status(0, &["no event in common"]);
}

#[test]
fn autoperf_applies_threshold_window_and_statistic() {
    let sandbox = sandbox();
    let format_results = |values: [u32; 4]| {
        let rows = values.iter().enumerate().map(|(index, value)| {
            format!("e,{},0.25,0,0,{},0,cpu,{value}\n", index / 2, index % 2)
        });
        "EVENT_NAME,INDEX,TIME,SOCKET,CORE,CPU,NODE,UNIT,SAMPLE_VALUE\n".to_owned()
            + &rows.collect::<String>()
    };
    sandbox.write("a/results.csv", format_results([1, 1, 1, 3]));
    sandbox.write("b/results.csv", format_results([10, 30, 2, 100]));
    let get_first_row = |options: &str| {
        let report =
            sandbox.run(&format!("compare a b --analysis autoperf {options}")).assert_success();
        report.lines().nth(4).unwrap().to_owned()
    };
    assert_eq!(get_first_row(""), "AVG.e: 0.96 (71.0-3.0=68.0)");
    assert_eq!(get_first_row("--set threshold=0.96"), "");
    assert_eq!(get_first_row("--set window=1 --set statistic=max"), "MAX.e: 0.97 (100.0-3.0=97.0)");
    assert_eq!(get_first_row("--set statistic=STD"), "STD.e: 0.98 (59.0-1.0=58.0)");
    assert_eq!(
        get_first_row("--set statistic=MIN --set threshold=0.5"),
        "MIN.e: 0.86 (12.0-2.0=10.0)"
    );
}

#[test]
fn scope_pair_compares_selected_cpus() {
    let sandbox = sandbox();
    Counting { events: 3, cpus: 4, intervals: 2 }.write_results(&sandbox.path("a"), 0);
    let scopes = rows(&sandbox, "scopes a");
    let get_value = |row: &Value, scope: &str| {
        scopes
            .iter()
            .find(|scope_row| scope_row["event"] == row["event"] && scope_row["scope"] == scope)
            .unwrap()["value"]
            .clone()
    };
    let pair = rows(&sandbox, "scope_pair a --set first_scope=cpu3 --set second_scope=CPU1");
    assert!(
        pair.len() == 3
            && pair.iter().all(|row| row["first"] == get_value(row, "CPU3")
                && row["second"] == get_value(row, "CPU1"))
    );
    sandbox
        .run("report a --set first_scope=CPU9")
        .assert_status(1, &["no thread or CPU `CPU9`", "two of: CPU0, CPU1"]);
}
