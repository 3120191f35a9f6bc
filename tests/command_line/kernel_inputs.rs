//! Kernel traces: their formats, how they form runs, and what bad ones give.

use crate::{metric, rows, sandbox};
use runlens_test_support::kernel::{Format, Schedule};
use runlens_test_support::{Sandbox, kernel_sample};
use serde_json::json;
use std::collections::BTreeMap;

const SCHEDULE: Schedule = Schedule { switches: 6000, cpus: 5, threads: 30, is_mixed: true };

fn with_guest(sandbox: Sandbox) -> Sandbox {
    sandbox.copy(&kernel_sample("noisy-neighbour"), "vm");
    sandbox
}

#[test]
fn schedule_times_are_equal_across_formats() {
    let sandbox = sandbox();
    let tables =
        [("x", Format::Xml), ("f", Format::Ftrace), ("c", Format::Ctf)].map(|(name, format)| {
            let truth = SCHEDULE.write(format, &sandbox.path(name));
            let threads = rows(&sandbox, &format!("threads {name}"));
            let times = threads
                .iter()
                .map(|row| (row["tid"].as_i64().unwrap(), row["cpu_ns"].as_i64().unwrap()));
            assert_eq!(times.collect::<BTreeMap<_, _>>(), truth, "{format:?}");
            sandbox.run(&format!("table wakeups {name}")).assert_success()
        });
    assert!(tables[0].lines().count() > 6000 && tables[0] == tables[1] && tables[1] == tables[2]);
}

#[test]
fn import_sorts_unordered_lines() {
    let sandbox = sandbox();
    SCHEDULE.write(Format::Ftrace, &sandbox.path("t.txt"));
    let text = std::fs::read_to_string(sandbox.path("t.txt")).unwrap();
    let mut by_cpu: Vec<_> = text.split_inclusive('\n').collect();
    by_cpu.sort_by_key(|line| line.split('[').nth(1).map(|rest| &rest[..3]));
    sandbox.write("by-cpu/t.txt", by_cpu.concat());
    // The first four events share one time and one CPU, so their order is kept.
    assert_eq!(
        sandbox.run("table threads by-cpu").assert_success(),
        sandbox.run("table threads t.txt").assert_success()
    );
}

#[test]
fn directory_or_its_files_import_as_one_run() {
    let sandbox = with_guest(sandbox());
    let threads = sandbox.run("table threads vm").assert_success();
    assert_eq!(
        threads,
        sandbox.run("table threads vm/guest.xml.gz vm/host.xml.gz vm").assert_success()
    );
    assert!(
        threads.contains("\nguest   410  server") && threads.contains("\nhost   3300  batch job"),
        "{threads}"
    );
    sandbox.run("table threads vm --as each").assert_status(2, &["this gives 2 runs"]);
    sandbox
        .run("report vm/guest.xml.gz")
        .assert_status(0, &["this is a guest", "Open it as one run"]);
}

#[test]
fn ctf_discovery_finds_trace_and_keeps_other_runs() {
    let sandbox = crate::with_trace(sandbox());
    SCHEDULE.write(Format::Ctf, &sandbox.path("session/kernel"));
    for path in ["session", "session/kernel/metadata"] {
        assert_eq!(metric(&sandbox, "events", path), 24_000);
    }
    sandbox.copy(&sandbox.path("trace"), "session/simulated");
    sandbox.run("report session").assert_status(2, &["this gives 2 runs (kernel, simulated)"]);
}

#[test]
fn binary_recording_error_suggests_conversion() {
    let sandbox = sandbox();
    let input =
        sandbox.write("my trace.dat", b"\x17\x08\x44tracing6\0\0\x08").display().to_string();
    sandbox
        .run_with(["report", &input])
        .assert_status(1, &[&format!("trace-cmd report -t -i '{input}' > '{input}.txt'")]);
    let header =
        [&b"PERFILE2"[..], &[104u64, 0, 0, 0, 56, 0].map(u64::to_le_bytes).concat()].concat();
    sandbox.write("sched/perf.data", [&header[..], b"name: sched_switch\n"].concat());
    sandbox.run("report sched").assert_status(1, &["perf script --ns -i "]);
    sandbox.write("samples.data", &header);
    sandbox
        .run("report samples.data")
        .assert_status(1, &["plugin profile-compare", "header is truncated"]);
    SCHEDULE.write(Format::Ftrace, &sandbox.path("sched/perf.txt"));
    sandbox.run("report sched").assert_status(0, &["perf.data: skipped"]);
}

#[test]
fn truncated_files_import_partially_and_exit_3() {
    let sandbox = sandbox();
    let packed = std::fs::read(kernel_sample("pipeline").join("pipeline.txt.gz")).unwrap();
    sandbox.write("cut.gz", &packed[..packed.len() / 2]);
    let report =
        sandbox.run("report cut.gz").assert_status(3, &["cannot be read to its end"]).stdout;
    assert!(report.contains("used the most CPU time") && report.contains("INCOMPLETE: "));
    sandbox.write("cut.xml", "<trace>\n<event timestamp='1' name='a'/>\n<event times");
    assert_eq!(
        sandbox
            .run("table events cut.xml --format csv")
            .assert_status(3, &["cut.xml:3: the file ends"])
            .stdout,
        "time,cpu,thread,name\n1,,,a\n"
    );
}

#[test]
fn trace_without_switches_warns_and_keeps_events() {
    let sandbox = sandbox();
    let fields = "<field name='name' value='=cmd()' type='string'/><field name='list' value='1,2' type='intArray'/>";
    sandbox.write("t.xml", format!("<trace><event timestamp='9007199254740993' name='a'>{fields}</event><event timestamp='9007199254740994' name='b'/></trace>"));
    sandbox
        .run("report t.xml")
        .assert_status(0, &["no sched_switch events", "no analysis uses a, b (2 events)"]);
    let first = json!({"time": 9007199254740993i64, "cpu": null, "thread": null, "name": "a", "field_name": "=cmd()", "list": [1, 2]});
    assert_eq!(rows(&sandbox, "events t.xml")[0], first);
    let csv = "time,cpu,thread,name,field_name,list\n9007199254740993,,,a,'=cmd(),\"[1,2]\"\n9007199254740994,,,b,,\n";
    assert_eq!(sandbox.run("table events t.xml --format csv").assert_success(), csv);
}

#[test]
fn traces_compare_by_totals_and_thread_name() {
    let sandbox = sandbox();
    SCHEDULE.write(Format::Ftrace, &sandbox.path("a.txt"));
    Schedule { switches: 9000, ..SCHEDULE }.write(Format::Ctf, &sandbox.path("b"));
    let comparison = sandbox.run("compare a.txt b --format json").json()["comparisons"][0].clone();
    assert_eq!(comparison["verdict"], "slower");
    let change = |name: &str, scope: &str| {
        let mut changes = comparison["changes"].as_array().unwrap().iter();
        changes.find(|change| change["name"] == name && change["scope"] == scope).unwrap()
    };
    assert_eq!(
        (&change("context switches", "")["base"], &change("context switches", "")["other"]),
        (&json!(6000), &json!(9000))
    );
    assert!(change("CPU time", "worker-3")["difference"].is_i64());
}

#[test]
fn duplicate_run_names_include_directory() {
    let sandbox = sandbox();
    sandbox.write("old/t.txt", CALL_AND_SWITCH);
    sandbox.write("new/t.txt", CALL_AND_SWITCH);
    let text = sandbox.run("compare old/t.txt new/t.txt").assert_success();
    assert!(text.contains("A = old/t.txt\nB = new/t.txt"), "{text}");
}

const CALL_AND_SWITCH: &str = "\
a-7 [000] 5.000001: sys_enter: NR 1 (1, 2, 3, 0, 0, 0)
a-7 [000] 5.000004: sys_exit: NR 1 = 2
a-7 [000] 5.000009: sched_switch: a:7 [120] S ==> b:8 [120]
";

#[test]
fn import_is_independent_of_tracer_print_options() {
    let sandbox = sandbox();
    let tables = |text: String| {
        sandbox.write("t.txt", text);
        ["threads", "syscalls", "diagnostics"]
            .map(|table| rows(&sandbox, &format!("{table} t.txt")))
    };
    let (plain, with) =
        (tables(CALL_AND_SWITCH.into()), |old, new| CALL_AND_SWITCH.replace(old, new));
    let fields = "prev_comm=a prev_pid=0x7 (7) prev_prio=0x78 (120) prev_state=0x1 (1) next_comm=b next_pid=0x8 (8) next_prio=0x78 (120)";
    for text in [
        with(
            "b:8 [120]\n",
            "b:8 [120] Latency: 1.200 usecs\n\nAverage wakeup latency: 1.200 usecs\n",
        ),
        with(": s", ": (+3)   s"),
        with("NR 1 (1, 2, 3, 0, 0, 0)", "id=1 args=ARRAY[01, 00]")
            .replace("NR 1 = 2", "id=1 ret=2"),
        with("a:7 [120] S ==> b:8 [120]", fields),
        format!("swapper 0 [000] 0.000000: PERF_RECORD_FORK(1:1):(0:0)\n{CALL_AND_SWITCH}"),
    ] {
        assert_eq!(tables(text.clone()), plain, "{text}");
    }
    sandbox.write("t.txt", with(" [000]", "   0d..2."));
    sandbox.run("report t.txt").assert_status(1, &["t.txt:1: this is the latency format"]);
}

#[test]
fn syscall_recorded_by_name_and_number_counts_once() {
    let sandbox = sandbox();
    let both = CALL_AND_SWITCH.replacen(
        "a-7 [000] 5.000004",
        "a-7 [000] 5.000003: sys_write -> 0x2\na-7 [000] 5.000004",
        1,
    );
    sandbox.write("t.txt", format!("a-7 [000] 5.000000: sys_write(fd: 1)\n{both}"));
    let calls = rows(&sandbox, "syscalls t.txt");
    assert_eq!(
        (calls.len(), &calls[0]["name"], &calls[0]["duration_ns"]),
        (1, &json!("write"), &json!(3000))
    );
    assert!(rows(&sandbox, "diagnostics t.txt").is_empty());
    let written = rows(&sandbox, "counters t.txt --set architecture=x86_64");
    assert_eq!(written.last().unwrap()["value"], 2.0);
}

#[test]
fn unrecorded_cpu_time_is_not_wait_time() {
    let sandbox = sandbox();
    let trace = "\
a-7 [000] 5.000: sched_wakeup: comm=b pid=8 prio=120 target_cpu=001
a-7 [000] 5.000: sched_wakeup: comm=c pid=9 prio=120 target_cpu=000
a-7 [000] 5.002: sched_switch: a:7 [120] S ==> c:9 [120]
c-9 [000] 5.200: sched_switch: c:9 [120] S ==> b:8 [120]
";
    sandbox.write("t.txt", trace);
    sandbox
        .run("report t.txt")
        .assert_status(0, &["threads are queued on CPU 1, of which the trace has no event"]);
    assert_eq!(metric(&sandbox, "wait for a CPU", "t.txt"), 2_000_000);
    assert_eq!(rows(&sandbox, "wakeups t.txt").len(), 1);
}
