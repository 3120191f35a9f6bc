use crate::testing::{self, ReaderOutput, corrupt_bytes};
use proptest::prelude::*;

fn read_text(text: impl AsRef<[u8]>, block_bytes: usize) -> ReaderOutput {
    testing::read_files(&[("t", text.as_ref())], |directory, labels, context| {
        super::read_in_blocks(&directory.join("t"), block_bytes, labels, context)
    })
}

/// Pairs of an input line and the expected event.
const LINES: [(&str, &str); 17] = [
    (
        "  <idle>-0  (-----) [001] d.h1  7.000001: softirq_raise: vec=9 [action=RCU]",
        "7000001000 1 0 softirq_raise: vec=9 action=RCU",
    ),
    (
        "a b-12 (  10) [100] 7.5: irq_handler_entry: irq=18 name=PCIe PME",
        "7500000000 100 12 irq_handler_entry: irq=18 name=PCIe PME",
    ),
    (
        "x 10/12 [000] 7.000000009:  1 sched:sched_stat_runtime: comm=007 pid=12 runtime=9845 [ns] vruntime=3 [ns]",
        "7000000009 0 12 sched:sched_stat_runtime: comm=007 pid=12 runtime=9845 vruntime=3",
    ),
    (
        "   :-1    -1 [000] 8.0: sched:sched_waking: comm=k/0 pid=18 prio=-1 target_cpu=010",
        "8000000000 0 - sched:sched_waking: comm=k/0 pid=18 prio=-1 target_cpu=10",
    ),
    (
        "buf: sh-5 [000] 8.0: sched_wakeup:  a:1 [2]:14 [120] success=1 CPU:001",
        "8000000000 0 5 sched_wakeup: comm=a:1 [2] pid=14 prio=120 target_cpu=1",
    ),
    (
        "sh-5 [000] ..... 8.0: sys_read(fd: 10, buf: 0x7f, count: a)",
        "8000000000 0 5 sys_read: fd=0x10 buf=0x7f count=0xa",
    ),
    ("sh-5 [000] ..... 8.0: sys_read -> 0xfffffffffffffff5", "8000000000 0 5 sys_read ->: ret=-11"),
    ("sh-5 [000] ..... 8.0: sys_getpid()", "8000000000 0 5 sys_getpid:"),
    ("sh-5 [000] ..... 8.0: sys_exit(error_code: 1)", "8000000000 0 5 sys_exit: error_code=0x1"),
    (
        "sh-5 [000] ...1 8.0: sys_enter: NR 172 (29, ff)",
        "8000000000 0 5 sys_enter: id=172 args=[41,255]",
    ),
    ("sh-5 [000] ...1 8.0: sys_exit: NR 172 = -2", "8000000000 0 5 sys_exit: id=172 ret=-2"),
    (
        "sh 5 [000] 8.0: syscalls:sys_exit_read: 0x10",
        "8000000000 0 5 syscalls:sys_exit_read: ret=16",
    ),
    (
        "sh-5 [000] 8.0: block_rq_issue: 8,16 WS 4096 () 123 + 8 be,0,4 [sh]",
        "8000000000 0 5 block_rq_issue: dev=8388624 rwbs=WS bytes=4096 sector=123 nr_sector=8 text=be,0,4 [sh]",
    ),
    (
        "sh-5 [000] 8.0: print:   tracing_mark_write: B|5|a b=c",
        "8000000000 0 5 print: buf=B|5|a b=c",
    ),
    ("sh-5 [000] 8.0: do_open <-sys_open", "8000000000 0 5 do_open: text=<-sys_open"),
    (
        "sh-5 [000] 8,25: hrtimer_start: timer hrtimer=0xff, mode=A|B",
        "8250000000 0 5 hrtimer_start: text=timer hrtimer=0xff mode=A|B",
    ),
    ("sh-5 [000] 9.0: hrtimer_start: mode=1", "9000000000 0 5 hrtimer_start: mode=1"),
];

fn build_trace() -> String {
    LINES.map(|(line, _)| format!("{line}\n")).concat()
}

#[test]
fn reader_parses_all_formats_for_any_line_ending_and_block_size() {
    let expected =
        ReaderOutput { events: LINES.map(|(_, event)| event.into()).into(), problems: Vec::new() };
    assert_eq!(read_text(build_trace(), 1 << 16), expected);
    assert_eq!(
        read_text(format!("A title\n\ncpus=2\n{}", build_trace().replace('\n', "\r\n\r\n")), 5),
        expected
    );
    assert_eq!(read_text(build_trace().trim_end(), 1 << 16), expected);
}

#[test]
fn reader_counts_problems_at_their_first_line() {
    let read_with = |extra: &str| read_text(build_trace() + extra + &build_trace() + extra, 100);
    read_with("garbage\n").assert_problem("warning 18 2: there is no event on a line");
    read_with("CPU:1 [LOST 120 EVENTS]\n").assert_problem("warning 18 240: the tracer lost");
    read_with("CPU:1 [7 EVENTS DROPPED]\n").assert_problem("warning 18 14: the tracer lost");
    read_with("# entries-in-buffer/entries-written: 5/9   #P:2\n")
        .assert_problem("incomplete 18 1: the start of the trace was overwritten");
    read_with("sh-5 [000] 123456: sys_getpid()\n")
        .assert_problem("error 18: the times count ticks");
    assert_eq!(read_with(" => schedule\n\tffffffff81 main (/bin/sh)\n").problems, [""; 0]);
}

#[test]
fn headers_reveal_truncated_and_overwritten_traces() {
    let read_with = |header: &str| read_text(format!("{header}\n{}", build_trace()), 100);
    for complete in [
        "# entries-in-buffer/entries-written: 17/17   #P:2",
        "# time of last sample : 9.000000",
        "# event : name = sched:sched_switch, , id = { 14 }, type = 2",
    ] {
        assert_eq!(read_with(complete).problems, [""; 0], "{complete}");
    }
    for (header, expected) in [
        ("# entries-in-buffer/entries-written: 20/20", "incomplete 18 3: the trace is truncated"),
        ("# time of last sample : 9.000002", "incomplete 18 1: the trace is truncated"),
        ("# entries-in-buffer/entries-written: 17/90", "incomplete 1 1: the start of the trace"),
        ("##### CPU 1 buffer started ####", "incomplete 1 1: the start of the trace"),
        ("instance: CPU:1 [EVENTS DROPPED]", "incomplete 1 1: the start of the trace"),
        ("CPU:1 [731 EVENTS DROPPED]", "incomplete 1 1: the start of the trace"),
        ("# event : name = a, write_backward = 1", "incomplete 1 1: the trace was recorded with"),
        ("Processed 900 events and lost 4 chunks!", "warning 1 4: the tracer lost"),
    ] {
        read_with(header).assert_problem(expected);
    }
}

#[test]
fn reader_skips_truncated_sched_switch() {
    let line = "a-1 [000] 1.0: sched_switch: prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=b next_pid=2345 next_prio=120";
    for length in 1..=line.len() - 3 {
        let actual = read_text(format!("{line}\n{}", &line[..length]), 1 << 16)
            .assert_problem("incomplete 2 1: the file ends");
        assert_eq!(actual.events.len(), 1);
    }
}

#[test]
fn detect_dialect_rejects_sampling_profile() {
    assert_eq!(
        super::detect_dialect(
            b"sh 5 [000] 8.0:  250000 cpu-clock:  ffff schedule ([kernel.kallsyms])\n"
        ),
        None
    );
    assert_eq!(
        super::detect_dialect(b"sh 5 [000] 8.0: sched:sched_waking: comm=a pid=1\n"),
        Some("perf script output")
    );
}

proptest! {
    #![proptest_config(testing::create_proptest_config())]

    #[test]
fn reader_accepts_any_task_name_in_every_dialect(prev in "[a-c0-9 :=>()\\[\\]/-]{0,15}", next in "[a-c0-9 :=>()\\[\\]/-]{0,15}") {
        let fields = |arrow| format!("prev_comm={prev} prev_pid=12 prev_prio=120 prev_state=R+ {arrow}next_comm={next} next_pid=34 next_prio=-1");
        let lines = [
            format!("{prev:>16}-12    [003] d..2.  9.000001: sched_switch: {}\n", fields("==> ")),
            format!("{prev:>16}-12 (   7) [003] d..2  9.000001: sched_switch: {}\n", fields("==> ")),
            format!("{prev:>16}    12 [003]  9.000001:   sched_switch: {}\n", fields("==> ")),
            format!("{prev:>16}-12 [003]  9.000001: sched_switch: x{prev}:12 [120] R+ ==> {next}:34 [-1]\n"),
        ];
        let event = format!("9000001000 3 12 sched_switch: {}", fields(""));
        prop_assert_eq!(read_text(lines.concat(), 1 << 16).events, [event.clone(), event.clone(), event.clone(), event.replacen("comm=", "comm=x", 1)]);
    }

    #[test]
    fn corruption_affects_only_corrupt_lines(text in corrupt_bytes(build_trace().as_bytes())) {
        let events = read_text(&text, 1 << 16).events;
        let is_intact = |line: &str| text.split_inclusive(|&byte| byte == b'\n').any(|candidate| candidate == format!("{line}\n").as_bytes());
// Only a timestamp in ticks aborts the import.
        if !read_text(&text, 1 << 16).problems.iter().any(|problem| problem.contains("ticks")) {
            prop_assert!(LINES.iter().all(|(line, event)| !is_intact(line) || events.iter().any(|candidate| candidate == event)));
        }
    }
}
