//! Saving, reopening and restoring.

use crate::{Driver, sandbox};
use egui::{Key, Modifiers};
use runlens_test_support::{Sandbox, fixture_path, repository, wait_until};
use serde_json::Value;
use std::path::Path;

fn json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Of each path, only the last part is kept.
fn without_paths(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (key, without_paths(value))).collect()
        }
        Value::Array(list) => list.into_iter().map(without_paths).collect(),
        Value::String(text) if text.contains("/planted/") => text.rsplit("/planted/").next().into(),
        other => other,
    }
}

/// Two runs in `project/data`, compared and saved as `project/work.runlens`.
fn saved(sandbox: &Sandbox) -> Driver {
    let runs = ["base", "lock"].map(|name| {
        sandbox.copy(&fixture_path(&format!("perf/{name}")), &format!("project/data/{name}"))
    });
    let mut window = Driver::start(sandbox, &runs);
    window.click("Compare");
    window.wait_until_idle();
    window.press_with(Modifiers::COMMAND, Key::S);
    window.save_as(&sandbox.path("project/work"));
    window
}

/// The file was saved by the first RunLens with workspaces. It must never change.
#[test]
fn format_1_workspace_round_trips() {
    let (sandbox, file) = (sandbox(), repository().join("tests/workspaces/format-1.runlens"));
    let mut window = Driver::start(&sandbox, std::slice::from_ref(&file));
    window.wait_for_texts(&[
        "The main cause is lock contention.",
        "Run with a lock",
        "Mark hand-over",
        "Show 1 hidden",
        " ↔ planted ",
    ]);
    assert!(window.tracks()[0].starts_with("planted") && !window.has_text("Metrics tab"));
    window.wait_for_text("is left out: there is no plugin `not-installed`");

    window.press_with(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    window.save_as(&sandbox.path("again.runlens"));
    assert_eq!(without_paths(json(&sandbox.path("again.runlens"))), without_paths(json(&file)));
}

#[test]
fn moved_workspace_opens_and_locates_missing_files() {
    let sandbox = sandbox();
    drop(saved(&sandbox));
    let rename =
        |from: &str, to: &str| std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    std::fs::copy(sandbox.path("project/work.runlens"), sandbox.path("alone.runlens")).unwrap();
    Driver::start(&sandbox, &[sandbox.path("alone.runlens")])
        .wait_for_text("The main cause is lock contention.");
    rename("project", "moved");
    Driver::start(&sandbox, &[sandbox.path("moved/work.runlens")])
        .wait_for_text("The main cause is lock contention.");

    rename("moved/data", "elsewhere");
    let mut window = Driver::start(&sandbox, &[sandbox.path("moved/work.runlens")]);
    window.click("Show the run");
    window.click("Locate…");
    window.wait_for_text("Where is it now?");
    window.enter(&sandbox.path("elsewhere/base/profile.txt.gz").display().to_string());
    window.wait_until_idle();
    window.click("Compare");
    window.wait_for_text("The main cause is lock contention.");
}

#[test]
fn newer_or_corrupt_workspace_is_rejected_unmodified() {
    let sandbox = sandbox();
    let files = [
        (r#"{"format": "runlens workspace", "version": 2, "runs": 7}"#, "from a newer RunLens"),
        (
            r#"{"format": "runlens workspace", "version": 1, "runs": ["#,
            "a damaged one (EOF while parsing a list at line 1",
        ),
    ];
    for (text, expected_message) in files {
        let file = sandbox.write("odd.runlens", text);
        let mut window = Driver::start(&sandbox, &[fixture_path("perf/base"), file.clone()]);
        // The toast may have expired while the run was loading.
        window.click("Messages");
        window.wait_for_texts(&[expected_message, "Run base"]);
        window.press_with(Modifiers::COMMAND, Key::S);
        window.wait_for_text("Save as");
        assert_eq!(std::fs::read_to_string(file).unwrap(), text);
    }
}

#[test]
fn session_is_restored_after_crash_and_offered_after_close() {
    let sandbox = sandbox();
    let mut window = saved(&sandbox);
    window.press(Key::F2);
    window.enter("not saved");
    wait_until("the session is written", || {
        window.harness.run_steps(1);
        let mut files = sandbox.path("sessions").read_dir().unwrap().flatten();
        files.any(|file| {
            file.path().extension().is_some()
                && json(&file.path())["runs"][0]["given_name"] == "not saved"
        })
    });
    drop(window);
    let mut window = Driver::start(&sandbox, &[]);
    window.wait_for_texts(&["Run not saved", "The main cause is lock contention.", "work.runlens"]);
    assert!(json(&sandbox.path("project/work.runlens"))["runs"][0]["given_name"].is_null());

    window.command("Close all runs");
    window.click("Don't save");
    window.harness.state_mut().as_mut().unwrap().close().unwrap();
    let mut window = Driver::start(&sandbox, &[]);
    window.click("not saved, lock");
    window.wait_for_text("The main cause is lock contention.");
}

#[test]
fn modified_source_offers_reload() {
    let sandbox = sandbox();
    let mut window = saved(&sandbox);
    sandbox.copy(&fixture_path("perf/sleep"), "project/data/lock");
    window.wait_for_text("has changed on disk");
    window.click("Reload now");
    window.wait_until_idle();
    window.wait_for_text("The main cause is sleeping.");
    assert!(!window.has_text("has changed on disk"));
}

#[test]
fn sample_argument_opens_that_sample() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &["sample:phases".into(), "sample:missing".into()]);
    window.wait_for_texts(&["Run phases", "there is no sample `missing`"]);
    assert!(!window.has_text("No such file"));
}

#[test]
fn cache_that_becomes_unwritable_is_replaced_with_a_warning() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[]);
    std::fs::remove_dir_all(sandbox.path("cache")).unwrap();
    sandbox.write("cache", "not a directory");
    window.press_with(Modifiers::COMMAND, Key::L);
    window.enter(&fixture_path("perf/base").display().to_string());
    window.wait_for_texts(&["New results go to a temporary cache", "Run base"]);
}
