//! Replays, sweeps and loops.

use super::{MS, create_trace, get_integer, read_rows};
use crate::create_sandbox;
use runlens_test_support::Sandbox;

/// Records two threads on one core. In each turn, a thread works for the first number of
/// microseconds, wakes the other, works for the second, and blocks.
fn record_turns(turns: impl Iterator<Item = [i64; 2]>) -> Sandbox {
    let mut lines = String::from("0 0 0 switch 0 R 2\n1000 0 2 switch 2 S 1\n");
    let mut now = 1000;
    for ([before, after], tid) in turns.zip([1, 2].into_iter().cycle()) {
        let partner = 3 - tid;
        lines += &format!("{} 0 {tid} waking {partner}\n", now + before);
        now += before + after;
        lines += &format!("{now} 0 {tid} switch {tid} S {partner}\n");
    }
    create_trace(&lines)
}

fn predict_two_cores(sandbox: &Sandbox, arguments: &str) -> i64 {
    let metrics =
        read_rows(sandbox, &format!("metrics {arguments} --analysis replay --set cores=2"));
    get_integer(metrics.iter().find(|row| row["name"] == "predicted wall time").unwrap(), "value")
}

#[track_caller]
fn assert_within_ten_percent(actual: i64, expected: i64) {
    assert!((actual - expected).abs() <= expected / 10, "{actual} ns, expected {expected} ns");
}

#[test]
fn replay_recognises_a_barrier_of_two_threads() {
    for turn in [[1000, 3000], [3000, 1000]] {
        let sandbox = record_turns(std::iter::repeat_n(turn, 40));
        assert_within_ten_percent(predict_two_cores(&sandbox, "t.txt"), 120 * MS);
    }
    let sandbox = record_turns(std::iter::repeat_n([1000, 3000], 40));
    let report = sandbox.run("report t.txt --analysis replay --set cores=2").assert_success();
    assert!(report.contains("are taken to meet at a barrier"), "{report}");
}

#[test]
fn replay_adds_no_barrier_to_a_bounded_queue() {
    // The producer pushes as soon as it resumes; the consumer frees a slot after each item.
    let sandbox = record_turns([[1, 4000], [1000, 3000]].into_iter().cycle().take(40));
    let report = sandbox.run("report t.txt --analysis replay --set cores=2").assert_success();
    assert!(!report.contains("barrier"), "{report}");
}

#[test]
fn replay_does_not_treat_lost_switch_in_as_sleep() {
    let sandbox = create_trace(
        "0 0 0 waking 1
         0 0 0 switch 0 R 1
         1000 0 1 switch 1 R 2
         9000 0 1 sys_getpid()
         10000 0 1 switch 1 X 0",
    );
    assert_eq!(predict_two_cores(&sandbox, "t.txt"), 2 * MS);
}

/// Recordings of `tests/programs/pair.c`, whose comments give the true times.
#[test]
fn replay_distinguishes_recorded_barrier_from_queue() {
    let sandbox = create_sandbox("trace");
    for (file, expected_percent) in [("pair_barrier.txt.gz", 75), ("pair_queue.txt.gz", 50)] {
        let threads = read_rows(&sandbox, &format!("threads {file}"));
        let members = threads.iter().filter(|row| row["name"] == "pair");
        let work: i64 = members.map(|row| get_integer(row, "cpu_ns")).sum();
        let actual = predict_two_cores(&sandbox, &format!("{file} --set process=pair"));
        assert_within_ten_percent(actual, work * expected_percent / 100);
    }
}

#[test]
fn sweep_beyond_the_thread_count_names_the_knee() {
    let sandbox = create_sandbox("trace");
    let get_knee = |values: &str| {
        let report = sandbox
            .run(&format!("report sample:workers --set sweep=cores={values}"))
            .assert_success();
        let (_, rest) = report.split_once("More cores stop helping at ").expect(&report);
        rest.split(' ').next().unwrap().parse::<u32>().unwrap()
    };
    // The sample has 16 threads.
    let knee = get_knee("1,4,64");
    let arguments = format!("sweep sample:workers --set sweep=cores={},{knee},64", knee - 1);
    let points = read_rows(&sandbox, &arguments);
    let [before, at_knee, best] = [0, 1, 2].map(|index| get_integer(&points[index], "time"));
    assert!(knee <= 16 && before > best * 105 / 100 && at_knee <= best * 105 / 100, "{knee}");
    assert_eq!(get_knee("1,4,16"), 16);
}

#[test]
fn spreadsheet_error_value_is_no_comment() {
    create_sandbox("input")
        .run("table metrics loop-error-cell.csv")
        .assert_status(1, &["loop-error-cell.csv:2", "`#DIV/0!`, a spreadsheet's error value"]);
}
