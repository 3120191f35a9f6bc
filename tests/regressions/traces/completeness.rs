//! Traces that are truncated, overwritten or reachable twice, and complete ones that only look so.

use super::{create_trace, read_rows};
use crate::create_sandbox;
use runlens_test_support::kernel::{Format, Schedule};

#[test]
fn truncated_or_overwritten_trace_is_incomplete() {
    let sandbox = create_sandbox("gate");
    sandbox.run("report base.ftrace").assert_success();
    sandbox
        .run("report truncated.ftrace")
        .assert_status(3, &["truncated.ftrace:120", "is truncated"]);
    sandbox
        .run("report overwritten.ftrace")
        .assert_status(3, &["overwritten.ftrace:3", "was overwritten"]);
    // Both have less in them than the run had, so neither may pass a gate.
    for file in ["truncated.ftrace", "overwritten.ftrace"] {
        sandbox
            .run(&format!("compare --fail-if-slower 5% base.ftrace {file}"))
            .assert_status(3, &[file]);
    }
}

/// perf moves to each CPU in turn to enable its events, and again to disable them.
#[test]
fn staggered_start_and_end_give_no_diagnostic() {
    let sandbox = create_trace(
        "0 0 9 waking 18
         10 0 9 switch 9 D 18
         15 0 18 waking 9
         16 0 18 sched_migrate_task: comm=t pid=9 prio=120 orig_cpu=0 dest_cpu=1
         20 0 18 switch 18 S 0
         2200 1 9 irq_handler_exit: irq=3 ret=handled
         2300 1 9 switch 9 S 1
         9000 0 0 waking 9
         9010 0 0 switch 0 R 9
         9900 1 1 switch 1 X 9",
    );
    assert_eq!(sandbox.run("report t.txt").assert_status(0, &[]).stderr, "");
}

#[test]
fn symlink_to_a_trace_is_read_once() {
    let sandbox = create_sandbox("trace");
    let schedule = Schedule { switches: 100, cpus: 2, threads: 5, is_mixed: false };
    schedule.write(Format::Ctf, &sandbox.path("ctf/session-1/kernel"));
    std::fs::create_dir(sandbox.path("text")).unwrap();
    schedule.write(Format::Ftrace, &sandbox.path("text/monday.txt"));
    sandbox
        .shell(
            "ln -s session-1 ctf/latest; ln -s .. ctf/session-1/up; ln -s monday.txt text/latest",
        )
        .assert_success();
    for (paths, expected_host) in [("ctf", "generated"), ("text", "monday")] {
        let hosts = read_rows(&sandbox, &format!("hosts {paths}"));
        assert_eq!(hosts.len(), 1, "{paths}");
        assert_eq!(hosts[0]["events"], 100);
        assert_eq!(hosts[0]["host"], expected_host);
    }
}
