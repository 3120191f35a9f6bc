//! A process that is killed, or a disk that fills up, leaves nothing wrong behind.
#![cfg(target_os = "linux")]

use crate::{sandbox, scripted};
use runlens_test_support::kernel::{Format, Schedule};
use runlens_test_support::{CommandOutput, Sandbox, wait_until};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::Instant;

const EXPORT: [&str; 5] = ["table", "spans", "t.txt", "-o", "out.csv"];

/// With what [`EXPORT`] writes.
fn with_kernel_trace() -> (Sandbox, String) {
    let sandbox = sandbox();
    Schedule { switches: 3000, cpus: 4, threads: 30, is_mixed: true }
        .write(Format::Ftrace, &sandbox.path("t.txt"));
    let expected = export(&sandbox);
    (sandbox, expected)
}

fn export(sandbox: &Sandbox) -> String {
    sandbox.run_with(EXPORT).assert_success();
    written(sandbox)
}

fn written(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path("out.csv")).unwrap()
}

fn start_over(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.path("cache")).unwrap();
    sandbox.write("out.csv", "old");
}

#[test]
fn kill_preserves_output_atomicity_and_cache() {
    let (sandbox, expected) = with_kernel_trace();
    start_over(&sandbox);
    let start = Instant::now();
    export(&sandbox);
    let (whole, mut random) = (start.elapsed(), fastrand::Rng::with_seed(1));
    for round in 0..24 {
        start_over(&sandbox);
        let mut app = sandbox.command().args(EXPORT).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(whole.mul_f64(random.f64()));
        let (kills_app, kills_workers) = (round % 3 != 0, round % 3 != 1);
        if kills_workers {
            let line = format!("kill -9 $(cat /proc/{}/task/*/children)", app.id());
            CommandOutput::capture(sandbox.create_command("sh").args(["-c", &line]));
        }
        if kills_app {
            app.kill().unwrap();
        }
        let output = app.wait_with_output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        match output.status.code() {
            Some(0) => assert!(written(&sandbox) == expected, "round {round}"),
            Some(code) => assert!(
                code == 1 && message.contains("SIGKILL") && written(&sandbox) == "old",
                "{message}"
            ),
            None => assert!(
                kills_app && ["old", &expected].contains(&&*written(&sandbox)),
                "round {round}"
            ),
        }
        assert!(export(&sandbox) == expected, "round {round}");
    }
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn full_disk_reports_error_and_preserves_output_and_cache() {
    let (sandbox, expected) = with_kernel_trace();
    let limited = |blocks: u32| {
        let line = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
        CommandOutput::capture(
            sandbox.create_command("sh").args(["-c", &line]).arg(&sandbox.executable).args(EXPORT),
        )
    };
    for blocks in [0, 1, 30, 100, 400] {
        start_over(&sandbox);
        limited(blocks).assert_status(1, &["Free some space"]);
        assert!(written(&sandbox) == "old" && export(&sandbox) == expected, "{blocks} blocks");
    }
    limited(100).assert_status(1, &["out.csv: File too large"]);
    assert!(written(&sandbox) == expected);
    let names = sandbox.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.as_encoded_bytes()[0] == b'.').count(), 0);
    assert!(
        sandbox.run("table spans t.txt --format csv -o /dev/stdout").assert_success() == expected
    );
    let full = fs::File::create("/dev/full").unwrap();
    CommandOutput::capture(sandbox.command().args(&EXPORT[..3]).stdout(full))
        .assert_status(1, &["No space left"]);
}

#[test]
fn full_disk_is_the_only_error_at_every_stage() {
    let (sandbox, _) = with_kernel_trace();
    // Earlier commands leave the results of the earlier stages in the cache.
    let stages = [
        ("true", "plugins"),
        ("runlens plugins", "report t.txt"),
        ("runlens plugins", "report sample:phases"),
        ("runlens plugins", "report t.txt --plugin trace-compass"),
        ("runlens report t.txt", "report t.txt --analysis replay"),
        ("runlens table metrics sample:buffers", "compare sample:buffers"),
    ];
    for (preparation, command) in stages {
        sandbox.shell(&format!("rm -rf cache; {preparation}"));
        // With 0 blocks the parent's write fails, and with 1 the worker's.
        for block_count in [0, 1] {
            let finished = sandbox.shell(&format!("ulimit -f {block_count}; runlens {command}"));
            let errors = finished.assert_status(1, &["Free some space"]).stderr;
            assert_eq!(errors.lines().count(), 1, "{command}: {errors}");
            assert!(errors.starts_with("error: cannot write to the cache"), "{command}: {errors}");
        }
    }
}

fn list_entry_names(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = sandbox.path(directory).read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().display().to_string()).collect()
}

/// Starts `runlens ARGUMENTS --no-cache` with `tmp` as its temporary directory, through `env ENV_OPTION`.
fn spawn_without_cache(sandbox: &Sandbox, env_option: &str, arguments: &str) -> Child {
    fs::create_dir_all(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.create_command("env");
    command.arg(env_option).arg(&sandbox.executable).args(arguments.split(' ')).arg("--no-cache");
    command.env("TMPDIR", sandbox.path("tmp")).stderr(Stdio::piped()).spawn().unwrap()
}

fn send_signal(sandbox: &Sandbox, process: &Child, signal: i32) {
    sandbox.shell(&format!("kill -{signal} {}", process.id())).assert_success();
}

/// SIGHUP, SIGINT and SIGTERM.
const TERMINATION_SIGNALS: [i32; 3] = [1, 2, 15];

#[test]
fn signal_during_a_job_leaves_no_files_and_no_worker() {
    let sandbox = scripted();
    sandbox.script("input", "rows 1000\ntoil");
    for signal in TERMINATION_SIGNALS {
        let pid_file = sandbox.write("input.pid", "");
        let process = spawn_without_cache(&sandbox, "--default-signal", "report input");
        wait_until("the job runs", || pid_file.metadata().unwrap().len() > 0);
        assert_eq!(list_entry_names(&sandbox, "tmp").len(), 1);
        send_signal(&sandbox, &process, signal);
        let output = process.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert!(!String::from_utf8(output.stderr).unwrap().contains("error"));
        assert_eq!(list_entry_names(&sandbox, "tmp"), [""; 0]);
        let status_file = format!("/proc/{}/stat", fs::read_to_string(pid_file).unwrap());
        wait_until("the worker is dead", || {
            !fs::read_to_string(&status_file).is_ok_and(|status| !status.contains(") Z "))
        });
    }
}

#[test]
fn signal_during_output_keeps_the_old_file_and_leaves_no_temporary_file() {
    let sandbox = scripted();
    sandbox.script("input", "rows 5000000");
    for signal in TERMINATION_SIGNALS {
        let old_file = sandbox.write("results/out.json", "old");
        let arguments = "table numbers input -o results/out.json";
        let mut process = spawn_without_cache(&sandbox, "--default-signal", arguments);
        wait_until("the output is being written", || {
            list_entry_names(&sandbox, "results").len() == 2
        });
        send_signal(&sandbox, &process, signal);
        assert_eq!(process.wait().unwrap().signal(), Some(signal));
        assert_eq!(list_entry_names(&sandbox, "results"), ["out.json"]);
        assert_eq!(fs::read_to_string(old_file).unwrap(), "old");
        assert_eq!(list_entry_names(&sandbox, "tmp"), [""; 0]);
    }
}

#[test]
fn ignored_hangup_stays_ignored() {
    let sandbox = scripted();
    sandbox.script("input", "rows 500000");
    fs::create_dir(sandbox.path("results")).unwrap();
    let arguments = "table numbers input -o results/out.json";
    let mut process = spawn_without_cache(&sandbox, "--ignore-signal=HUP", arguments);
    wait_until("the output is created", || !list_entry_names(&sandbox, "results").is_empty());
    send_signal(&sandbox, &process, 1);
    assert!(process.wait().unwrap().success());
}
