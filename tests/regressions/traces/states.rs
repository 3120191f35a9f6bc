//! Thread states where switches are missing, or wakeups race with them.

use super::{MS, create_trace, get_integer, get_state_times, read_rows};
use crate::create_sandbox;
use runlens_test_support::Sandbox;

#[track_caller]
fn read_times(sandbox: &Sandbox, file: &str, tid: i64) -> [i64; 4] {
    let threads = read_rows(sandbox, &format!("threads {file}"));
    get_state_times(threads.iter().find(|row| row["tid"] == tid).unwrap())
}

/// Returns the state times of a thread of `t.txt`, in microseconds.
#[track_caller]
fn read_microseconds(sandbox: &Sandbox, tid: i64) -> [i64; 4] {
    read_times(sandbox, "t.txt", tid).map(|time| time / 1000)
}

fn read_latencies(sandbox: &Sandbox, file: &str) -> Vec<i64> {
    let wakeups = read_rows(sandbox, &format!("wakeups {file}"));
    wakeups.iter().map(|row| get_integer(row, "latency_ns")).collect()
}

/// Returns `tid state microseconds` for each step.
fn read_critical_path(sandbox: &Sandbox, file: &str, tid: i64) -> String {
    let mut steps = Vec::new();
    for row in read_rows(sandbox, &format!("critical_path {file} --set tid={tid}")) {
        let duration = get_integer(&row, "duration_ns") / 1000;
        steps.push(format!("{} {} {duration}", row["tid"], row["state"].as_str().unwrap()));
    }
    steps.join(", ")
}

#[test]
fn thread_events_end_wait_with_lost_switch_in() {
    let sandbox = create_sandbox("trace");
    assert_eq!(read_times(&sandbox, "lost_switch.txt", 100), [500 * MS, 0, 0, 0]);
    assert_eq!(read_times(&sandbox, "lost_switch.txt", 102), [0, 0, 0, 500 * MS]);
    assert_eq!(read_critical_path(&sandbox, "lost_switch.txt", 100), "100 running 500000");
}

#[test]
fn time_before_first_thread_event_is_unknown_without_runtime() {
    let create = |event: &str| {
        create_trace(&format!(
            "0 0 0 switch 0 R 1
             100 0 1 switch 1 R 2
             150 0 2 sys_getpid()
             400 0 1 {event}
             500 0 1 switch 1 S 0"
        ))
    };
    for event in ["sys_getpid()", "kmalloc: bytes_req=8", "tracing_mark_write: x", "waking 9"] {
        let sandbox = create(event);
        assert_eq!(read_microseconds(&sandbox, 1), [200, 0, 0, 300], "{event}");
        assert_eq!(read_microseconds(&sandbox, 2), [50, 0, 0, 450], "{event}");
        let expected = "1 running 100, 1 unknown 300, 1 running 100";
        assert_eq!(read_critical_path(&sandbox, "t.txt", 1), expected);
        sandbox.run("report t.txt").assert_status(0, &["50.0% of the CPUs' time is unknown"]);
    }
    let sandbox = create("runtime 1 120");
    assert_eq!(read_microseconds(&sandbox, 1), [320, 180, 0, 0]);
    let expected = "1 running 100, 1 preempted 180, 1 running 220";
    assert_eq!(read_critical_path(&sandbox, "t.txt", 1), expected);
}

#[test]
fn per_task_recording_invents_no_time() {
    let sandbox = create_sandbox("trace");
    assert_eq!(read_times(&sandbox, "own_task_only.txt", 100), [0, 0, 0, 1000 * MS]);
    assert_eq!(read_rows(&sandbox, "cpus own_task_only.txt")[0]["unknown_ns"], 1000 * MS);
    sandbox.run("report own_task_only.txt").assert_status(0, &["only some threads were recorded"]);

    // Thread 2 is first seen late, 8 is never seen to leave, and 9 is never seen to run.
    let sandbox = create_trace(
        "0 0 1 switch 1 S 0
         2000 0 1 waking 9
         2000 0 1 switch 1 R 8
         5000 1 2 switch 2 S 0
         9000 1 2 switch 2 S 0",
    );
    for tid in [1, 2, 8, 9] {
        assert_eq!(read_microseconds(&sandbox, tid), [0, 0, 0, 9000], "{tid}");
    }
}

#[test]
fn overwritten_cpu_is_unknown_before_its_first_event() {
    let sandbox = create_sandbox("trace");
    assert_eq!(read_times(&sandbox, "overwritten.txt", 100), [0, 0, MS, 9999 * MS]);
    assert_eq!(read_times(&sandbox, "overwritten.txt", 101), [MS, 0, 0, 9999 * MS]);
}

#[test]
fn reported_loss_ends_a_slice_although_the_switches_match() {
    for notice in ["CPU:0 [LOST 70 EVENTS]", "t 1 [000] 0.000899: PERF_RECORD_LOST lost 70"] {
        let sandbox = create_trace(&format!(
            "0 0 0 switch 0 R 1\n100 0 1 sys_getpid()\n{notice}\n900 0 1 switch 1 S 0"
        ));
        assert_eq!(read_microseconds(&sandbox, 1), [100, 0, 0, 800], "{notice}");
    }
}

#[test]
fn migration_does_not_end_a_sleep() {
    let sandbox = create_sandbox("trace");
    assert_eq!(read_times(&sandbox, "migrated_asleep.txt", 100), [9_990_000, 10_000, 1000 * MS, 0]);
}

#[test]
fn wakeup_before_the_switch_out_makes_the_thread_runnable() {
    let sandbox = create_sandbox("trace");
    let file = "waking_before_switch.txt";
    assert_eq!(read_times(&sandbox, file, 100), [2 * MS, 100 * MS, 0, 0]);
    assert_eq!(read_latencies(&sandbox, file), [100 * MS]);
    let expected = "100 running 998, 101 running 2, 100 preempted 100000, 100 running 1000";
    assert_eq!(read_critical_path(&sandbox, file, 100), expected);
    assert_eq!(read_rows(&sandbox, &format!("flows {file}")).len(), 1);
}

#[test]
fn later_events_decide_whether_an_early_wakeup_was_consumed() {
    for (before, after, expected_waits) in [
        ("", "20 1 2 wakeup 1\n", [990, 0]),
        ("", "700 1 2 waking 1\n", [300, 690]),
        ("9 1 2 wakeup 1\n", "", [0, 990]),
    ] {
        let sandbox = create_trace(&format!(
            "0 0 0 switch 0 R 1\n0 1 0 switch 0 R 2\n8 1 2 waking 1\n\
             {before}10 0 1 switch 1 S 3\n{after}1000 0 3 switch 3 R 1"
        ));
        assert_eq!(read_microseconds(&sandbox, 1)[1..3], expected_waits, "{before}{after}");
    }
}

#[test]
fn wakeup_of_a_thread_that_runs_afterwards_has_no_latency() {
    let sandbox = create_sandbox("trace");
    for file in ["wake_while_running.txt", "stale_waking.txt"] {
        assert_eq!(read_latencies(&sandbox, file), [0; 0], "{file}");
    }
    // The CPU idles throughout, so the thread cannot have been runnable.
    let sandbox = create_trace(
        "0 0 0 switch 0 R 1\n0 1 0 switch 0 R 2\n8 1 2 waking 1\n10 0 1 switch 1 S 0\n90010 0 0 switch 0 R 1",
    );
    assert_eq!(read_microseconds(&sandbox, 1), [10, 0, 90_000, 0]);
    assert_eq!(read_latencies(&sandbox, "t.txt"), [0; 0]);
}

#[test]
fn clock_skew_and_events_inside_a_switch_lose_no_time() {
    let sandbox = create_trace(
        "0 0 0 switch 0 R 1
         0 1 0 switch 0 R 2
         500 1 2 switch 2 S 1
         501 1 2 tlb_flush: pages=1
         502 0 1 switch 1 R 0
         900 1 1 switch 1 S 0",
    );
    assert_eq!(read_microseconds(&sandbox, 1), [900, 0, 0, 0]);
    assert_eq!(read_microseconds(&sandbox, 2), [500, 0, 400, 0]);
    assert_eq!(read_critical_path(&sandbox, "t.txt", 1), "1 running 900");
}

#[test]
fn header_ids_of_another_pid_namespace_are_no_evidence() {
    let sandbox =
        create_trace("0 0 0 switch 0 R 501\n100 0 7 sys_getpid()\n300 0 7 switch 501 S 0");
    assert_eq!(read_microseconds(&sandbox, 501), [300, 0, 0, 0]);
}

#[test]
fn unmarked_timer_wakeup_does_not_blame_the_interrupted_thread() {
    let mut lines = String::from("0 0 0 switch 0 R 1\n");
    // Thread 1 sleeps for 900 µs five times. The last sleep ends while thread 2 runs.
    for (start, other) in [(0, 0), (1000, 0), (2000, 0), (3000, 0), (4000, 2)] {
        lines += &format!("{} 0 1 switch 1 S {other}\n", start + 100);
        lines +=
            &format!("{0} 0 {other} waking 1\n{0} 0 {other} switch {other} R 1\n", start + 1000);
    }
    let expected = ["1 running 100, 1 blocked 900"; 5].join(", ");
    assert_eq!(read_critical_path(&create_trace(&lines), "t.txt", 1), expected);
}

#[test]
fn comparison_blames_no_cause_for_a_gap() {
    let create = |end: i64| {
        super::format_trace(&format!(
            "0 0 0 switch 0 R 1\n10000 0 1 switch 1 S 0\n{end} 0 1 sys_getpid()\n{} 0 1 switch 1 X 0",
            end + 10_000
        ))
    };
    let sandbox = create_sandbox("trace");
    sandbox.write("a.txt", create(11_000));
    sandbox.write("b.txt", create(90_000));
    let report = sandbox.run("compare a.txt b.txt").assert_success();
    assert!(report.contains("the trace does not show what holds up t 1"), "{report}");
}
