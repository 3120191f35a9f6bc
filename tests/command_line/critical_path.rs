//! The critical path analysis.

use crate::kernel_analyses::trace;
use crate::{rows, sandbox};
use runlens_test_support::kernel::{Format, Schedule};
use runlens_test_support::{Sandbox, fixture_path};

/// Returns `tid start-end state` for each step of the path.
fn format_path(sandbox: &Sandbox, arguments: &str) -> String {
    let format_step = |row: &serde_json::Value| {
        format!("{} {}-{} {}", row["tid"], row["start"], row["end"], row["state"].as_str().unwrap())
    };
    Vec::from_iter(rows(sandbox, &format!("critical_path {arguments}")).iter().map(format_step))
        .join(", ")
}

#[test]
fn wait_reason_is_innermost_wakeup_context() {
    let cases = [
        ("softirq_entry: vec=4 [action=BLOCK]", "block_device"),
        ("softirq_entry: vec=1 [action=TIMER]", "timer"),
        ("softirq_entry: vec=3 [action=NET_RX]", "network"),
        ("softirq_entry: vec=7 [action=SCHED]", "interrupted"),
        ("irq_handler_entry: irq=0 name=timer", "interrupted"),
        ("irq_handler_entry: irq=9 name=acpi", "blocked"),
        ("hrtimer_expire_entry: hrtimer=0 function=hrtimer_wakeup now=1", "timer"),
    ];
    for (context, state) in cases {
        let sandbox = trace(&format!(
            "10 0 1 switch 1 S 2
             15 0 2 softirq_entry: vec=9 [action=RCU]
             20 0 2 {context}
             30 0 2 sched_waking: comm=t pid=1 prio=120 target_cpu=000
             35 0 2 sched_wakeup: comm=t pid=1 prio=120 target_cpu=000
             40 0 2 switch 2 R 1"
        ));
        assert_eq!(
            format_path(&sandbox, "t.txt --set tid=1"),
            format!("1 10-30 {state}, 1 30-40 preempted"),
            "{context}"
        );
    }
}

#[test]
fn irq_flagged_wakeup_does_not_link_to_interrupted_thread() {
    let sandbox = trace(
        "10 0 1 switch 1 S 2
         30 0 2 sched_waking: comm=t pid=1 prio=120 target_cpu=000
         40 0 2 switch 2 R 1",
    );
    assert_eq!(format_path(&sandbox, "t.txt --set tid=1"), "2 10-30 running, 1 30-40 preempted");
    let text = std::fs::read_to_string(sandbox.path("t.txt")).unwrap();
    sandbox.write("t.txt", text.replace("] 0.000000030", "] d.h2. 0.000000030"));
    assert_eq!(format_path(&sandbox, "t.txt --set tid=1"), "1 10-30 blocked, 1 30-40 preempted");
}

#[test]
fn path_follows_fork_to_parent_with_reused_tid() {
    let sandbox = trace(
        "1 0 3 switch 3 X 1
         10 0 1 switch 1 S 2
         20 0 2 sched_process_fork: comm=t pid=2 child_comm=t child_pid=3
         30 0 2 switch 2 S 3
         50 0 3 sched_wakeup: comm=t pid=1 prio=120 target_cpu=000
         60 0 3 switch 3 S 1",
    );
    assert_eq!(
        format_path(&sandbox, "t.txt --set tid=1"),
        "1 1-10 running, 2 10-20 running, 3 20-30 preempted, 3 30-50 running, 1 50-60 preempted"
    );
    assert_eq!(rows(&sandbox, "critical_path_totals t.txt --set tid=1")[0]["thread"], "t 3 (2)");
}

#[test]
fn path_is_contiguous_and_equal_across_formats() {
    let sandbox = sandbox();
    let paths = [Format::Xml, Format::Ftrace, Format::Ctf].map(|format| {
        Schedule { switches: 3000, cpus: 3, threads: 12, is_mixed: true }
            .write(format, &sandbox.path(&format!("{format:?}")));
        format_path(&sandbox, &format!("{format:?} --set tid=1005"))
    });
    assert!(paths[0] == paths[1] && paths[0] == paths[2]);
    let steps = rows(&sandbox, "critical_path Ctf --set tid=1005");
    assert!(steps.len() > 500 && steps.windows(2).all(|pair| pair[0]["end"] == pair[1]["start"]));
}

#[test]
fn thread_selection_reports_missing_unknown_and_ambiguous_threads() {
    let sandbox = trace("10 0 1 switch 1 S 2\n20 0 2 switch 2 S 1");
    sandbox.run("table critical_path t.txt").assert_status(1, &["--set tid=N"]);
    sandbox
        .run("table critical_path t.txt --set tid=7")
        .assert_status(1, &["no thread has the id 7"]);
    sandbox
        .run("table critical_path t.txt --set thread=t")
        .assert_status(0, &["several threads", "has no wakeups"]);
}

#[test]
fn compare_reports_path_change_by_thread_and_state() {
    let mut arguments: Vec<std::path::PathBuf> =
        vec!["compare".into(), "--set=thread=planted".into()];
    arguments.extend(["tracefs/base.txt.gz", "tracefs/sleep.txt.gz"].map(fixture_path));
    let text = sandbox().run_with(arguments).assert_success();
    assert!(
        text.contains("On the critical path of sleep.txt.gz, \"planted blocked\" takes"),
        "{text}"
    );
}
