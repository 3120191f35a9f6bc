//! A plugin that misbehaves is named, and harms nothing else.

use crate::{metric, scripted};
use runlens_test_support::{CommandOutput, wait_until};

#[test]
fn plugin_failure_names_plugin_and_leaves_no_result() {
    let sandbox = scripted();
    let cases = [
        ("fail", "the script said so"),
        ("panic", "panicked (the script said so)"),
        ("crash", "crashed"),
        ("exit", "exited early, with status 0"),
        ("bad-spans", "without its column `track`"),
    ];
    for (fault, message) in cases {
        sandbox.script("input", &format!("metric a 1\n{fault}"));
        // The second time shows that the failure was not stored as a result.
        for _ in 0..2 {
            let finished = sandbox
                .run("table metrics input")
                .assert_status(1, &["plugin scripted: ", message]);
            assert_eq!(finished.stdout, "");
        }
    }
    sandbox.script("input", "metric a 1");
    assert_eq!(metric(&sandbox, "a", "input"), 1);
}

#[test]
fn hung_plugin_is_terminated() {
    let sandbox = scripted();
    sandbox.script("input", "hang");
    CommandOutput::capture(
        sandbox.command().env("RUNLENS_HANG_SECONDS", "2").args(["report", "input"]),
    )
    .assert_status(1, &["plugin scripted: hung"]);
}

#[test]
fn plugin_output_is_excluded_from_result() {
    let sandbox = scripted();
    sandbox.script("input", "print\nmetric a 1");
    let finished = sandbox
        .run("table metrics input --format json")
        .assert_status(0, &["plugin scripted printed", "hello from the plugin"]);
    assert!(finished.stderr.len() < 2000);
    assert_eq!(finished.json()[0]["value"], 1);
}

#[test]
fn probe_panic_is_reported_with_unrecognized_file() {
    let sandbox = scripted();
    sandbox.write("input", "poison");
    sandbox.run("report input").assert_status(
        1,
        &["no plugin recognises", "plugin scripted: panicked (probing was poisoned)"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn worker_exits_when_parent_is_killed() {
    let sandbox = scripted();
    let pid_file = sandbox.script("input", "toil").with_extension("pid");
    let mut parent = sandbox.command().args(["report", "input"]).spawn().unwrap();
    let pid = || std::fs::read_to_string(&pid_file).unwrap_or_default();
    wait_until("the worker runs", || !pid().is_empty());
    parent.kill().unwrap();
    parent.wait().unwrap();
    // A zombie has no executable.
    wait_until("the worker has gone", || {
        !std::path::Path::new(&format!("/proc/{}/exe", pid())).exists()
    });
}

#[test]
fn plugin_over_memory_limit_is_terminated() {
    let sandbox = scripted();
    sandbox.script("input", "hoard");
    CommandOutput::capture(
        sandbox.command().env("RUNLENS_MEMORY_MB", "100").args(["report", "input"]),
    )
    .assert_status(1, &["took more than 100 MB", "RUNLENS_MEMORY_MB"]);
}

#[cfg(target_os = "linux")]
#[test]
fn plugin_child_process_ends_with_job() {
    let sandbox = scripted();
    let pid_file = sandbox.script("input", "spawn\nmetric a 1").with_extension("child");
    sandbox.run("report input").assert_success();
    let link = format!("/proc/{}/exe", std::fs::read_to_string(pid_file).unwrap());
    wait_until("it has gone", || !std::path::Path::new(&link).exists());
}

#[cfg(target_os = "linux")]
#[test]
fn window_startup_error_names_log() {
    let sandbox = crate::sandbox();
    let log = sandbox.path("state/runlens/runlens.log");
    sandbox.run("").assert_status(1, &[&format!("logged in {}", log.display())]);
    assert!(std::fs::read_to_string(log).unwrap().contains("cannot open a window"));
}
