//! Suites, failed runs, archives and regions in the window.

use crate::{Driver, sandbox};
use egui::{Key, Modifiers};
use runlens_test_support::{Sandbox, format_perf_stat, repository};

fn format_command(name: &str, seconds: f64) -> String {
    format_perf_stat(name, &[seconds, 1.01 * seconds, 0.99 * seconds])
}

/// Writes the files `old.txt` and `new.txt`, in which `parse` has become three times slower.
fn write_suites(sandbox: &Sandbox) {
    sandbox.write("old.txt", format_command("solve", 10.0) + &format_command("parse", 1.0));
    sandbox.write(
        "new.txt",
        format_command("parse", 3.0)
            + &format_command("solve", 10.0)
            + &format_command("load", 2.0),
    );
}

#[test]
fn suites_show_worst_pair_first() {
    let sandbox = sandbox();
    write_suites(&sandbox);
    let mut window = Driver::start(&sandbox, &[sandbox.path("old.txt"), sandbox.path("new.txt")]);
    window.click("Compare");
    window.wait_for_texts(&[
        "2 pairs by name: 1 slower, 1 same.",
        "B is 3.00 times slower",
        "Unpaired: load",
    ]);
    window.click("Swap A and B");
    window.wait_for_text("B is 3.00 times faster");
    window.click("Pair");
    window.click("solve takes as long");
    window.wait_for_text("B takes as long");
    window.click("Pair by name");
    window.wait_for_text("Every run is compared with the first.");
}

#[test]
fn saved_suites_pair_after_their_files_are_reordered() {
    let sandbox = sandbox();
    write_suites(&sandbox);
    let mut window = Driver::start(&sandbox, &[sandbox.path("old.txt"), sandbox.path("new.txt")]);
    window.press_with(Modifiers::COMMAND, Key::S);
    window.save_as(&sandbox.path("suites.runlens"));
    sandbox.write("old.txt", format_command("parse", 1.0) + &format_command("solve", 10.0));
    sandbox
        .run("compare suites.runlens --fail-if-slower 5%")
        .assert_status(4, &["parse", "from 1.000 s to 3.000 s"]);
}

#[test]
fn archive_names_its_failed_run_and_reopens_without_cache() {
    let sandbox = sandbox();
    sandbox.write("runs/1.txt", format_command("app", 1.0));
    sandbox.write("runs/2.txt", format_command("app", 2.0));
    sandbox.write("runs/3.txt", "");
    sandbox.shell("tar czf runs.tgz runs; rm -r runs").assert_success();
    let mut window = Driver::start(&sandbox, &[sandbox.path("runs.tgz")]);
    window.click("Compare");
    window.wait_for_texts(&[
        "B is 2.00 times slower",
        "A run is left out: runs/3.txt: the file is empty",
    ]);
    window.press_with(Modifiers::COMMAND, Key::S);
    window.save_as(&sandbox.path("archive.runlens"));
    assert!(
        sandbox
            .run("compare archive.runlens --no-cache")
            .assert_success()
            .starts_with("2.txt is 2.00 times slower")
    );
}

#[test]
fn click_on_region_restricts_both_runs() {
    let sandbox = sandbox();
    let directory = repository().join("tests/fixtures/regressions/gem5/roi");
    let mut window = Driver::start(&sandbox, &[directory.join("plain"), directory.join("accel")]);
    window.click("Compare");
    window.wait_for_text("B is 10.00 times faster in dump 0, but is");
    let finding = window.wait_for_text("In dump 0 (dumps=0)");
    window.click(&finding);
    window.wait_until_idle();
    assert_eq!(window.wait_for_text("B is 10.00 times faster"), "B is 10.00 times faster");
}
