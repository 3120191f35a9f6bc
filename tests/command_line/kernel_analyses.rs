//! The thread states, tables and diagnostics that the import derives from kernel events.

use crate::{rows, sandbox};
use runlens_test_support::{Sandbox, guest, kernel_sample};
use serde_json::{Value, json};

fn as_integer(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

/// Writes `t.txt` from lines of `time cpu tid event`. `switch 1 S 2` abbreviates a `sched_switch`.
pub fn trace(lines: &str) -> Sandbox {
    let format_line = |line: &str| {
        let [time, cpu, tid, event] = line.trim().splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let event = match event.split(' ').collect::<Vec<_>>()[..] {
            ["switch", prev, state, next] => format!(
                "sched_switch: prev_comm=t prev_pid={prev} prev_prio=120 prev_state={state} ==> next_comm=t next_pid={next} next_prio=120"
            ),
            _ => event.into(),
        };
        format!("t-{tid} [{cpu:0>3}] 0.{time:0>9}: {event}\n")
    };
    let sandbox = sandbox();
    sandbox.write("t.txt", lines.trim().lines().map(format_line).collect::<String>());
    sandbox
}

/// Returns `start-end label` for each span of the track whose key ends with `key_suffix`.
fn format_spans(sandbox: &Sandbox, key_suffix: &str, arguments: &str) -> String {
    let track = rows(sandbox, &format!("tracks t.txt {arguments}"))
        .iter()
        .position(|row| row["key"].as_str().unwrap().ends_with(key_suffix));
    let spans = rows(sandbox, &format!("spans t.txt {arguments}"))
        .into_iter()
        .filter(|row| row["track"] == track.unwrap());
    spans
        .map(|row| format!("{}-{} {}", row["start"], row["end"], row["label"].as_str().unwrap()))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn interrupts_nest_in_syscalls_and_their_wakeups_start_on_cpu_track() {
    let sandbox = trace(
        "10 0 2 switch 2 S 1
         15 0 1 irq_handler_exit: irq=3 ret=handled
         20 0 1 sys_enter: NR 0 (3)
         30 0 1 softirq_entry: vec=4 [action=BLOCK]
         40 0 1 irq_handler_entry: irq=3 name=disk
         45 0 1 sched_waking: comm=t pid=2 prio=120 target_cpu=000
         50 0 1 irq_handler_exit: irq=3 ret=handled
         60 0 1 softirq_exit: vec=4 [action=BLOCK]
         70 0 1 switch 1 D 2
         75 0 2 sched_waking: comm=t pid=1 prio=120 target_cpu=000
         80 0 2 switch 2 R+ 1
         90 0 1 sys_exit: NR 0 = 12
         99 0 1 unheard_of: a=1",
    );
    sandbox
        .run("report t.txt")
        .assert_status(0, &["an interrupt's exit has no entry", "unheard_of", "given by number"]);
    assert_eq!(
        format_spans(&sandbox, "/t 1", "--set architecture=x86_64"),
        "10-20 CPU 0, 20-30 read, 30-40 soft IRQ BLOCK, 40-50 IRQ 3 disk, 50-60 soft IRQ BLOCK, 60-70 read, \
         70-75 uninterruptible in read, 75-80 runnable, 80-90 read, 90-99 CPU 0"
    );
    let tracks = rows(&sandbox, "tracks t.txt");
    let get_track_name = |track: &Value| tracks[as_integer(track) as usize]["name"].clone();
    let flows: Vec<_> = rows(&sandbox, "flows t.txt")
        .iter()
        .map(|row| {
            json!([
                get_track_name(&row["from_track"]),
                get_track_name(&row["to_track"]),
                row["to_time"]
            ])
        })
        .collect();
    assert_eq!(flows, [json!(["kernel on CPU 0", "t 2", 45]), json!(["t 2", "t 1", 75])]);
    let calls = rows(&sandbox, "syscalls t.txt");
    assert_eq!(
        calls,
        [
            json!({"time": 20, "duration_ns": 70, "name": "call 0", "thread": "t 1", "tid": 1, "ret": 12})
        ]
    );
}

#[test]
fn missing_switch_is_reported_and_import_continues() {
    let sandbox =
        trace("10 0 0 switch 0 R 1\n30 0 2 switch 2 S 3\n40 0 3 switch 3 S 0\n50 1 4 sys_getpid()");
    sandbox
        .run("report t.txt")
        .assert_status(0, &["a switch takes another thread", "time is unknown"]);
    assert_eq!(format_spans(&sandbox, "/CPU 0", ""), "30-40 t 3");
}

#[test]
fn reused_tid_is_new_thread_and_resumed_thread_was_parked() {
    let sandbox = trace(
        "10 0 1 switch 1 Z 2
         20 0 2 sched_process_fork: comm=t pid=2 child_comm=t child_pid=1
         30 0 2 switch 2 64 1
         45 0 1 switch 1 R 2",
    );
    assert_eq!(
        format_spans(&sandbox, "/t 1 (2)", ""),
        "20-30 runnable, 30-45 CPU 0, 45-45 runnable"
    );
    assert_eq!(format_spans(&sandbox, "/t 2", ""), "10-30 CPU 0, 30-45 parked, 45-45 CPU 0");
}

#[test]
fn markers_produce_slices_counters_and_instants() {
    let markers = [
        "E",
        "B|1|outer",
        "B|1|inner|k=v",
        "C|1|depth|2.5",
        "E|1",
        "hello | world",
        "S|1|load|7",
        "F|1|load|7",
    ];
    let sandbox = trace(
        &(1..)
            .zip(markers)
            .map(|(time, marker)| format!("{time} 0 1 tracing_mark_write: {marker}\n"))
            .collect::<String>(),
    );
    assert_eq!(
        format_spans(&sandbox, "/t 1/Markers", ""),
        "3-5 inner, 6-6 hello | world, 2-8 outer"
    );
    assert_eq!(format_spans(&sandbox, "/Slices", ""), "7-8 load");
    assert_eq!(rows(&sandbox, "counters t.txt")[0]["value"], 2.5);
    sandbox
        .run("report t.txt")
        .assert_status(0, &["a marker that begins or ends a slice has no partner"]);
}

#[test]
fn syscall_stats_use_sample_standard_deviation() {
    let format_call = |start: i64, duration| {
        format!("{start} 0 1 sys_read(fd: 0)\n{} 0 1 sys_read -> 0x10\n", start + duration)
    };
    let sandbox =
        trace(&[format_call(100, 10), format_call(200, 60), format_call(300, 20)].concat());
    let expected = json!({"name": "read", "count": 3, "total_ns": 90, "min_ns": 10, "mean_ns": 30, "stdev_ns": 26, "max_ns": 60, "max_time": 200, "thread": "t 1"});
    assert_eq!(rows(&sandbox, "syscall_stats t.txt"), [expected]);
    assert_eq!(rows(&sandbox, "threads t.txt")[0]["read_bytes"], 48);
}

#[test]
fn guest_lost_time_is_exact_despite_clock_drift() {
    let sandbox = sandbox();
    sandbox.copy(&kernel_sample("noisy-neighbour"), "vm");
    let threads = rows(&sandbox, "threads vm");
    for (tid, [running, vmm, preempted]) in guest::noisy_neighbour().truth {
        let thread = threads.iter().find(|row| row["tid"] == tid).unwrap();
        assert_eq!(
            [as_integer(&thread["vmm_ns"]), as_integer(&thread["preempted_ns"])],
            [vmm, preempted]
        );
        assert!((as_integer(&thread["running_ns"]) - running).abs() < 200, "{thread}");
    }
    let clock = &rows(&sandbox, "clocks vm")[0];
    assert_eq!((&clock["quality"], &clock["early_after"]), (&json!("accurate"), &json!(0)));
    assert!(
        (clock["drift_ppm"].as_f64().unwrap() - guest::DRIFT_PPM as f64).abs() < 3.0,
        "{clock}"
    );
    sandbox
        .run("report vm --set synchronise=false")
        .assert_status(0, &["would arrive before being sent"]);
}

/// Each thread of the recording wrote its `/proc/PID/schedstat` as its last marker.
#[test]
fn thread_times_match_schedstat() {
    let sandbox = sandbox();
    sandbox.copy(&kernel_sample("pipeline"), "run");
    let [events, tracks, spans] =
        ["events", "tracks", "spans"].map(|table| rows(&sandbox, &format!("{table} run")));
    let markers: Vec<_> = events
        .iter()
        .filter_map(|event| Some((event, event["buf"].as_str()?.strip_prefix("schedstat ")?)))
        .collect();
    assert_eq!(markers.len(), 4);
    for (marker, schedstat) in markers {
        let values: Vec<i64> = schedstat.split(' ').map(|value| value.parse().unwrap()).collect();
        let [expected_run_time, expected_wait_time, expected_switch_count] = values[..] else {
            panic!("expected three values in schedstat `{schedstat}`")
        };
        let thread = marker["thread"].as_str().unwrap();
        let switch_in_times: Vec<_> = events
            .iter()
            .filter(|event| event["name"] == "sched_switch")
            .filter(|event| thread.ends_with(&format!(" {}", event["next_pid"])))
            .map(|event| as_integer(&event["time"]))
            .filter(|&time| time < as_integer(&marker["time"]))
            .collect();
        assert_eq!(switch_in_times.len() as i64, expected_switch_count, "{thread}");

        // The values of `schedstat` end at the thread's last switch-in.
        let end = *switch_in_times.last().unwrap();
        let track = tracks.iter().position(|track| track["name"] == thread).unwrap();
        let sum_time = |states: &[&str]| -> i64 {
            spans
                .iter()
                .filter(|span| span["track"] == track && as_integer(&span["end"]) <= end)
                .filter(|span| states.iter().any(|state| span["state"] == *state))
                .map(|span| as_integer(&span["end"]) - as_integer(&span["start"]))
                .sum()
        };
        let run_time = sum_time(&["running", "kernel", "interrupt"]);
        let wait_time = sum_time(&["runnable"]);
        let context =
            format!("{thread}: ran {run_time}, waited {wait_time}, schedstat {schedstat}");
        // The kernel gives a switch that follows a wakeup the wakeup's timestamp, which moved some
        // microseconds per switch from waiting to running in this recording. The sum is unaffected.
        let expected_sum = expected_run_time + expected_wait_time;
        assert!((run_time + wait_time - expected_sum).abs() < expected_sum / 50, "{context}");
        assert!((run_time - expected_run_time).abs() < 20_000 * expected_switch_count, "{context}");
    }
}
