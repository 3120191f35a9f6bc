//! Kernel traces with missing or racing events, and the predictions made from traces.

mod completeness;
mod generator;
mod partition;
mod predictions;
mod states;

use runlens_test_support::Sandbox;
use serde_json::Value;

const MS: i64 = 1_000_000;

/// Returns the rows of a table, given what follows `runlens table`. The run may be incomplete.
#[track_caller]
fn read_rows(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let output = sandbox.run(&format!("table {arguments} --format json"));
    assert!(matches!(output.status, Some(0 | 3)), "{arguments}: {}", output.stderr);
    serde_json::from_str(&output.stdout).unwrap()
}

#[track_caller]
fn get_integer(row: &Value, column: &str) -> i64 {
    row[column].as_i64().unwrap_or_else(|| panic!("`{column}` is not an integer in {row}"))
}

/// Returns the CPU, runnable, blocked and unknown time in a row of `threads`.
#[track_caller]
fn get_state_times(row: &Value) -> [i64; 4] {
    ["cpu_ns", "runnable_ns", "blocked_ns", "unknown_ns"].map(|column| get_integer(row, column))
}

/// Converts lines of `microseconds cpu tid event` to ftrace text. The events `switch PREV STATE NEXT`,
/// `waking TID`, `wakeup TID` and `runtime TID MICROSECONDS` are expanded; other lines are kept.
fn format_trace(lines: &str) -> String {
    let format_line = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let Ok(time) = words[0].parse::<i64>() else { return format!("{}\n", line.trim()) };
        let event = match words[3..] {
            ["switch", prev, state, next] => format!(
                "sched_switch: prev_comm=t prev_pid={prev} prev_prio=120 prev_state={state} ==> next_comm=t next_pid={next} next_prio=120"
            ),
            [stage @ ("waking" | "wakeup"), tid] => {
                format!("sched_{stage}: comm=t pid={tid} prio=120 target_cpu={:0>3}", words[1])
            }
            ["runtime", tid, duration] => {
                format!("sched_stat_runtime: comm=t pid={tid} runtime={duration}000 [ns]")
            }
            _ => words[3..].join(" "),
        };
        let (seconds, microseconds) = (time / 1_000_000, time % 1_000_000);
        format!("t-{} [{:0>3}] {seconds}.{microseconds:06}: {event}\n", words[2], words[1])
    };
    lines.lines().map(format_line).collect()
}

/// Creates a sandbox with the trace `t.txt`, from the lines of [`format_trace`].
fn create_trace(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    sandbox.write("t.txt", format_trace(lines));
    sandbox
}
