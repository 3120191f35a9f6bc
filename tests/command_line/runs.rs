//! Which runs the paths give, and how options reach them.

use crate::{metric, sandbox, scripted, with_trace};

#[test]
fn multi_run_file_requires_selection() {
    let sandbox = scripted();
    sandbox.script("input", "run before\ntime 100\nrun after\ntime 50");
    sandbox.run("report input").assert_status(2, &["2 runs (before, after)", "--run"]);
    sandbox.run("report input --run never").assert_status(2, &["Known here: before, after"]);
    assert_eq!(metric(&sandbox, "time", "input --run after"), 50);
    assert_eq!(
        sandbox.run("compare input --format json").json()["comparisons"][0]["verdict"],
        "faster"
    );
    assert_eq!(
        sandbox.run("compare input --run after --run before --format json").json()["comparisons"]
            [0]["verdict"],
        "slower"
    );
}

#[test]
fn unclaimed_directory_yields_runs_in_natural_order() {
    let sandbox = scripted();
    for number in [10, 9, 1] {
        sandbox.script(&format!("all/run{number}"), &format!("metric m{number} {number}"));
    }
    sandbox.write("all/README", "not a run");
    sandbox.run("report all").assert_status(2, &["3 runs (run1, run9, run10)"]);
    assert_eq!(metric(&sandbox, "m9", "all --run run9"), 9);
    assert_eq!(
        sandbox.run("table metrics all --as one --format json").json().as_array().unwrap().len(),
        3
    );
}

#[test]
fn claimed_directory_can_be_split() {
    let sandbox = with_trace(sandbox());
    assert_eq!(
        sandbox.run("compare trace --as each --format json").json()["comparisons"]
            .as_array()
            .unwrap()
            .len(),
        12
    );
}

#[test]
fn usage_error_states_valid_usage() {
    let sandbox = with_trace(sandbox());
    sandbox
        .run("report trace --set core=8")
        .assert_status(2, &["no parameter `core`", "cores, ", "sched_quantum"]);
    sandbox
        .run("report trace --set cores=0")
        .assert_status(2, &["`cores` takes a whole number from 1 to 4096"]);
    sandbox
        .run("report trace --set sched_block_scale=0")
        .assert_status(2, &["`sched_block_scale` takes a number"]);
    sandbox
        .run("report trace --set sched_block_scale=0,5")
        .assert_status(2, &["with a point as the decimal mark"]);
    sandbox.run("report trace --set cores").assert_status(2, &["KEY=VALUE"]);
    sandbox.run("report trace --set 2:cores=8").assert_status(2, &["names run 2"]);
    sandbox.run("report trace --plugin nope").assert_status(2, &["schedule-sim, trace-compass"]);
    sandbox.run("table nope trace").assert_status(2, &["no table `nope`", "switches"]);
    sandbox.run("compare trace").assert_status(2, &["needs two runs"]);
    sandbox
        .run("reprot trace")
        .assert_status(2, &["`reprot` is neither a path nor one of: report, "]);
    sandbox.run("report").assert_status(2, &["PATH"]);
}

#[test]
fn unreadable_input_reports_reason() {
    let sandbox = sandbox();
    sandbox.write("empty", "");
    sandbox.write("notes.trace.zip", "just text");
    sandbox.run("report missing").assert_status(1, &["missing: "]);
    sandbox.run("report empty").assert_status(1, &["the file is empty"]);
    sandbox
        .run("report notes.trace.zip")
        .assert_status(1, &["no plugin recognises this file", "drmemtrace"]);
    sandbox
        .run("report notes.trace.zip --plugin schedule-sim")
        .assert_status(1, &["no drmemtrace records"]);
}

#[test]
fn file_output_keeps_exact_integers() {
    let sandbox = scripted();
    sandbox.script("in put ü", "metric =big 9007199254740993");
    assert_eq!(
        sandbox
            .run_with(["table", "metrics", "in put ü", "--format", "csv", "-o", "out.csv"])
            .assert_success(),
        ""
    );
    let csv = std::fs::read_to_string(sandbox.path("out.csv")).unwrap();
    assert_eq!(csv, "name,scope,repeat,value,unit,error,better\n'=big,,0,9007199254740993,,,\n");
}

#[cfg(target_os = "linux")]
#[test]
fn missing_display_error_suggests_subcommands() {
    sandbox().run("").assert_status(1, &["cannot open a window", "runlens --help"]);
}
