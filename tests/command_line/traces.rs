//! drmemtrace traces that are large, mixed with other files, truncated or corrupt.

use crate::{metric, sandbox, with_trace};
use runlens_test_support::traces::Workload;
use runlens_test_support::{CommandOutput, sample};
use std::fs;

const THREAD_FILE: &str = "trace/drmemtrace.prodcons.05295.3576.trace.zip";

#[test]
fn schedule_tables_are_consistent() {
    let sandbox = with_trace(sandbox());
    let read_table = |name: &str| {
        sandbox
            .run(&format!("table {name} trace --set sched_quantum=5k --format json"))
            .json()
            .as_array()
            .unwrap()
            .clone()
    };
    let sum_column = |rows: &[serde_json::Value], column: &str| {
        rows.iter().map(|row| row[column].as_i64().unwrap()).sum::<i64>()
    };
    let cores = read_table("cores");
    let threads = read_table("threads");
    let mut spans = read_table("spans");
    assert_eq!(
        (sum_column(&cores, "instructions"), sum_column(&threads, "running")),
        (1_949_379, 1_949_379)
    );
    assert_eq!(sum_column(&cores, "switches"), read_table("switches").len() as i64);
    assert!(spans.iter().any(|span| span["reason"] == "Time slice used up"));
    spans.retain(|span| span["state"] == "blocked");
    assert_eq!(
        sum_column(&spans, "end") - sum_column(&spans, "start"),
        sum_column(&threads, "blocked")
    );
}

#[cfg(unix)]
#[test]
fn import_stays_within_file_descriptor_limit() {
    let sandbox = sandbox();
    let workload = Workload {
        threads: 2500,
        instructions_per_thread: 60,
        call_every: 40,
        instructions_per_chunk: 1000,
    };
    workload.write(&sandbox.path("many"));
    let mut limited_command = std::process::Command::new("sh");
    limited_command
        .args(["-c", r#"ulimit -n 200 && RAYON_NUM_THREADS=8 exec "$0" report --no-cache "$1""#])
        .arg(&sandbox.executable)
        .arg(sandbox.path("many"));
    let report =
        CommandOutput::capture(limited_command.env("RUNLENS_PLUGIN_PATH", sandbox.path("plugins")))
            .assert_success();
    assert!(report.contains(" 2500 threads: ") && report.contains(" 150000 instructions\n"));
}

#[test]
fn report_is_independent_of_chunk_size() {
    let sandbox = sandbox();
    let reports = [1_000_000, 777].map(|instructions_per_chunk| {
        Workload {
            threads: 6,
            instructions_per_thread: 9000,
            call_every: 700,
            instructions_per_chunk,
        }
        .write(&sandbox.path("trace"));
        sandbox.run("report trace --set verbose=2").assert_success()
    });
    assert_eq!(reports[0], reports[1]);
}

#[test]
fn import_groups_workloads_by_directory() {
    let sandbox = with_trace(sandbox());
    sandbox.copy(&sample("omp-imbalance"), "omp");
    let combined_report = sandbox.run("report trace omp").assert_success();
    assert!(
        combined_report.contains("17 threads: W0.T5269") && combined_report.contains("W1.T5523")
    );
    let files = fs::read_dir(sandbox.path("trace")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        files.filter(|path| path.to_string_lossy().ends_with(".trace.zip")).collect();
    files.sort();
    assert_eq!(
        sandbox.run_with(["report".into()].into_iter().chain(files)).assert_success(),
        sandbox.run("report trace").assert_success()
    );
}

#[test]
fn import_skips_unrelated_files() {
    let sandbox = with_trace(sandbox());
    let expected_report = sandbox.run("report trace").assert_success();
    sandbox.write("trace/README.txt", "notes");
    sandbox.write("trace/.DS_Store", "x");
    assert_eq!(
        sandbox.run("report trace").assert_status(0, &["README.txt: not a trace file"]).stdout,
        expected_report
    );
}

#[test]
fn truncated_thread_file_marks_run_incomplete() {
    let sandbox = with_trace(sandbox());
    let bytes = fs::read(sandbox.path(THREAD_FILE)).unwrap();
    for length in [0, 3, 40, 200, bytes.len() / 2, bytes.len() - 200, bytes.len() - 1] {
        sandbox.write(THREAD_FILE, &bytes[..length]);
        let report = sandbox.run("report trace").assert_status(3, &["05295", "truncated"]).stdout;
        assert!(report.lines().last().unwrap().starts_with("INCOMPLETE: "));
    }
    let comparison = sandbox.run("compare trace trace --format json").assert_status(3, &[]).stdout;
    assert!(comparison.contains("\"incomplete\": true"));
}

#[test]
fn corrupt_thread_file_marks_run_incomplete() {
    let sandbox = with_trace(sandbox());
    let bytes = fs::read(sandbox.path(THREAD_FILE)).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        let mut corrupt_bytes = bytes.clone();
        corrupt_bytes[random.usize(100..bytes.len() - 200)] ^= 1 << random.u8(..8);
        sandbox.write(THREAD_FILE, corrupt_bytes);
        sandbox.run("report trace").assert_status(3, &["05295", "incomplete"]);
    }
}

#[test]
fn cpu_schedule_file_must_match_trace() {
    let sandbox = with_trace(sandbox());
    sandbox.copy(&sample("omp-imbalance"), "omp");
    assert_eq!(
        metric(&sandbox, "cores", "omp --set cpu_schedule_file=omp/cpu_schedule.bin.zip"),
        2
    );
    sandbox
        .run("report omp --set cpu_schedule_file=omp/cpu_schedule.bin.zip --set cores=9")
        .assert_status(0, &["cores=9 has no effect"]);
    sandbox
        .run("report omp --set cpu_schedule_file=trace/cpu_schedule.bin.zip")
        .assert_status(1, &["is not in the trace"]);
    sandbox
        .run("report omp --set cpu_schedule_file=missing.zip")
        .assert_status(1, &["missing.zip: "]);
}

#[test]
fn output_overwrites_report_but_not_trace_file() {
    let sandbox = with_trace(sandbox());
    for _ in 0..2 {
        sandbox.run("report trace -o trace/report.txt").assert_success();
    }
    sandbox.run(&format!("report trace -o {THREAD_FILE}")).assert_status(2, &["is an input"]);
    assert_eq!(metric(&sandbox, "threads", "trace"), 13);
}
