//! Sweeps, replays of kernel traces, and OpenMP loops.

use crate::kernel_analyses::trace;
use crate::{rows, sandbox};
use runlens_test_support::predictions::Prediction;
use runlens_test_support::{Sandbox, repository};
use serde_json::Value;
use std::collections::BTreeMap;

fn read_metric(sandbox: &Sandbox, arguments: &str, name: &str) -> Value {
    let metrics = rows(sandbox, &format!("metrics {arguments}"));
    metrics.iter().find(|row| row["name"] == name && row["scope"] == "").unwrap()["value"].clone()
}

#[test]
fn sweep_point_matches_single_simulation() {
    let sandbox = sandbox();
    let points = rows(
        &sandbox,
        "sweep sample:prodcons --set sched_quantum=9000 --set sweep=sched_random_initial_layout=1..3,cores=2,5",
    );
    assert_eq!(points.len(), 6);
    for point in points {
        let run = format!(
            "sample:prodcons --set sched_quantum=9000 --set cores={} --set sched_random_initial_layout={}",
            point["cores"], point["sched_random_initial_layout"]
        );
        for (column, name) in [
            ("time", "simulated time"),
            ("utilisation_pct", "core utilisation"),
            ("switches", "context switches"),
            ("migrations", "observed migrations"),
        ] {
            assert_eq!(point[column], read_metric(&sandbox, &run, name), "{run}");
        }
    }
}

#[test]
fn sweep_finds_knee_and_rejects_invalid_axes() {
    let sandbox = sandbox();
    let report =
        sandbox.run("report sample:workers --set sweep=cores=1..64:x2,seed=1..3").assert_success();
    assert!(report.contains("More cores stop helping at 16 cores"), "{report}");
    sandbox
        .run("table sweep sample:workers --set sweep=cores=0..4")
        .assert_status(1, &["from 1 to 4096"]);
    sandbox.run("table sweep sample:workers").assert_status(1, &["--set sweep=cores=1..8"]);
}

/// Thread 1 spawns and joins threads 2 and 3. Thread 3 ends first, and thread 2 sleeps once.
const FORK_JOIN: &str = "0 0 0 switch 0 R 1
    100 0 1 sched_process_fork: comm=t pid=1 child_comm=t child_pid=2
    100 0 1 sched_process_fork: comm=t pid=1 child_comm=t child_pid=3
    100 0 1 switch 1 S 3
    900 0 3 switch 3 X 2
    1000 0 2 switch 2 S 0
    1300 0 0 sched_waking: comm=t pid=2 prio=120 target_cpu=000
    1300 0 0 switch 0 R 2
    1400 0 2 sched_waking: comm=t pid=1 prio=120 target_cpu=000
    1400 0 2 switch 2 X 1
    1450 0 1 switch 1 X 0";

#[test]
fn replay_preserves_sleeps_and_joins_under_speedup() {
    let sandbox = trace(FORK_JOIN);
    let predict = |extra_arguments: &str| {
        read_metric(
            &sandbox,
            &format!("t.txt --analysis replay --set process=t {extra_arguments}"),
            "predicted wall time",
        )
    };
    assert_eq!(predict("--set cores=2"), 100 + 800 + 50);
    assert_eq!(predict("--set cores=2 --set faster=3"), 100 + 100 + 300 + 100 + 50);
    assert_eq!(predict("--set cores=2 --set faster=2"), 950, "it is not on the critical path");
    let comparison =
        sandbox.run("compare t.txt t.txt --analysis 2:replay --set 2:cores=2 --format json").json();
    let duration = &comparison["comparisons"][0]["changes"][0];
    assert_eq!((&duration["base"], &duration["other"]), (&1450.into(), &950.into()));
    assert!(
        sandbox
            .run("report t.txt --analysis replay")
            .assert_success()
            .contains("leaves out caches, memory bandwidth, spinning")
    );
}

fn predict_on_four_cores(events: &str, extra_arguments: &str) -> Value {
    read_metric(
        &trace(events),
        &format!("t.txt --analysis replay --set cores=4 {extra_arguments}"),
        "predicted wall time",
    )
}

#[test]
fn replay_starts_initially_runnable_threads_at_zero() {
    let events = "0 0 0 switch 0 R 1
        300 0 1 switch 1 S 2
        600 0 2 sched_waking: comm=t pid=1 prio=120 target_cpu=000
        600 0 2 switch 2 X 3
        900 0 3 switch 3 X 1
        910 0 1 switch 1 X 0";
    assert_eq!(predict_on_four_cores(events, ""), 300 + 10);
}

#[test]
fn replay_preserves_wait_after_zero_length_run() {
    let events = "0 0 0 switch 0 R 1
        100 0 1 sched_process_fork: comm=t pid=1 child_comm=t child_pid=2
        100 0 1 sched_process_fork: comm=t pid=1 child_comm=t child_pid=3
        100 0 1 switch 1 S 2
        200 0 2 sched_waking: comm=t pid=1 prio=120 target_cpu=000
        200 0 2 switch 2 X 1
        200 0 1 switch 1 S 3
        700 0 3 sched_waking: comm=t pid=1 prio=120 target_cpu=000
        700 0 3 switch 3 X 1
        750 0 1 switch 1 X 0";
    assert_eq!(predict_on_four_cores(events, ""), 100 + 500 + 50);
}

#[test]
fn replay_selects_process_by_any_thread_id() {
    let renamed = FORK_JOIN.replace("switch 3 X 2", "sched_switch: prev_comm=worker prev_pid=3 prev_prio=120 prev_state=X ==> next_comm=t next_pid=2 next_prio=120");
    for extra_arguments in ["", "--set process=3", "--set process=2"] {
        assert_eq!(predict_on_four_cores(&renamed, extra_arguments), 950, "{extra_arguments}");
    }
    assert_eq!(predict_on_four_cores(&renamed, "--set process=worker"), 800);
}

#[test]
fn replay_reports_time_used_by_other_processes() {
    let events = "0 0 0 switch 0 R 1
        100 0 1 sched_switch: prev_comm=t prev_pid=1 prev_prio=120 prev_state=R ==> next_comm=other next_pid=2 next_prio=120
        400 0 2 sched_switch: prev_comm=other prev_pid=2 prev_prio=120 prev_state=S ==> next_comm=t next_pid=1 next_prio=120
        500 0 1 switch 1 X 0";
    let report = trace(events)
        .run("report t.txt --analysis replay --set process=t --set cores=2")
        .assert_status(0, &[])
        .stdout;
    assert!(report.contains("Alone on those it would take 200 ns"), "{report}");
}

#[test]
fn replay_reports_missing_events_and_invalid_params() {
    let sandbox = trace(FORK_JOIN);
    sandbox
        .run("report t.txt --analysis replay --set process=nginx")
        .assert_status(1, &["no thread that ran matches `process=nginx`. The busiest are t."]);
    sandbox
        .run("report t.txt --analysis replay --set faster=9")
        .assert_status(1, &["no thread of t matches `faster=9`"]);
    sandbox
        .run("report t.txt --analysis replay --set cores=0")
        .assert_status(2, &["from 1 to 4096"]);
    let trace_without = |pattern: &str| {
        trace(&Vec::from_iter(FORK_JOIN.lines().filter(|line| !line.contains(pattern))).join("\n"))
    };
    trace_without("sched_waking")
        .run("report t.txt --analysis replay")
        .assert_status(1, &["has no wakeups", "Record sched_waking"]);
    trace_without("switch 2 S 0")
        .run("report t.txt --analysis replay")
        .assert_status(0, &["Record all CPUs, with a larger buffer_size_kb"]);
}

#[test]
fn replay_predicts_two_core_runs_within_ten_percent() {
    let predictions = Prediction::all(&sandbox(), &repository().join("tests/predicted"));
    assert!(predictions.len() >= 5 && Prediction::median_error(&predictions) <= 0.1);
}

/// Returns the `[start, end]` of each span on a CPU track, grouped both by thread and by CPU.
fn group_cpu_spans(sandbox: &Sandbox, run: &str) -> BTreeMap<String, Vec<[i64; 2]>> {
    let tracks = rows(sandbox, &format!("tracks {run}"));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for span in rows(sandbox, &format!("spans {run}")) {
        let [track, start, end] =
            ["track", "start", "end"].map(|column| span[column].as_i64().unwrap());
        if tracks[track as usize]["kind"] == "cpu" {
            for key in [&span["label"], &span["track"]] {
                groups.entry(key.to_string()).or_default().push([start, end]);
            }
        }
    }
    groups
}

fn sum_durations(spans: &[[i64; 2]]) -> i64 {
    spans.iter().map(|[start, end]| end - start).sum()
}

#[test]
fn replay_conserves_work_and_respects_critical_path() {
    let sandbox = sandbox();
    sandbox.copy(&repository().join("tests/predicted"), "all");
    for (program, core_count) in [("pipeline", 2), ("lock", 3), ("sleepers", 1), ("barrier", 8)] {
        let file = format!("all/{program}.txt.gz");
        let run =
            format!("{file} --analysis replay --set process=predicted --set cores={core_count}");
        let recorded = group_cpu_spans(&sandbox, &file);
        for (key, mut spans) in group_cpu_spans(&sandbox, &run) {
            spans.sort_unstable();
            assert!(spans.as_flattened().is_sorted(), "{key} of {program}");
            if key.contains("predicted") {
                assert_eq!(
                    sum_durations(&spans),
                    sum_durations(&recorded[&key]),
                    "{key} of {program}"
                );
            }
        }
        let read_time = |name| read_metric(&sandbox, &run, name).as_i64().unwrap();
        assert!(read_time("predicted wall time") >= read_time("critical path length"));
    }
}

#[test]
fn loop_reports_time_breakdown_and_best_schedule() {
    let sandbox = sandbox();
    sandbox.write("loop.csv", "iteration,cost_us\n0,4\n1,3\n2,1\n3,0\n");
    let read_breakdowns = |extra_arguments: &str| {
        let threads =
            rows(&sandbox, &format!("threads loop.csv --set threads=2 {extra_arguments}"));
        Vec::from_iter(threads.iter().map(|row| {
            ["work_ns", "handout_ns", "barrier_ns"].map(|column| row[column].as_i64().unwrap())
        }))
    };
    assert_eq!(read_breakdowns(""), [[7000, 0, 0], [1000, 0, 6000]]);
    assert_eq!(read_breakdowns("--set schedule=dynamic"), [[4000, 70, 0], [4000, 70, 0]]);
    assert!(
        sandbox
            .run("report loop.csv --set threads=2")
            .assert_success()
            .contains("The best schedule is dynamic,1")
    );
    let comparison = sandbox
        .run("compare loop.csv loop.csv --set threads=2 --set 2:schedule=dynamic")
        .assert_success();
    assert!(comparison.contains("is 41.9% faster"), "{comparison}");
    sandbox.run("report loop.csv --set threads=0").assert_status(2, &["from 1 to 4096"]);
    sandbox.run("report loop.csv --set cores=8").assert_status(0, &["cores=8 has no effect"]);
}
