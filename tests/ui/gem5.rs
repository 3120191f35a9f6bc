//! The panels of gem5 statistics.

use crate::{Driver, sandbox};
use egui::vec2;
use runlens_test_support::gem5::Simulation;
use runlens_test_support::{gem5_sample, repository};

#[test]
fn stat_click_plots_time_series_or_buckets() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[gem5_sample()]);
    window.wait_for_text("Click a stat in the Stats panel");
    window.click("simInsts");
    window.wait_until_idle();
    window.wait_for_text("Plot over Simulated time");
    window.click("Search");
    window.enter("cpu1 numCommitted");
    window.click("system.cpu1.commit.numCommittedDist");
    window.wait_until_idle();
    window.wait_for_text("Plot over system.cpu1.commit.numCommittedDist");
}

#[test]
fn mapping_fix_is_saved_to_config() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[gem5_sample()]);
    window.click("Mapping tab");
    let rows = window.rect("Rows");
    window.click_at(rows.left_top() + vec2(30.0, 8.0));
    window.click("Pick its stat…");
    window.enter("cpu1 ipc");
    window.click("system.cpu1.ipc");
    window.click("Apply");
    window.wait_until_idle();
    window.wait_for_text("| 0 | renamed | you chose it | system.cpu0.ipc");
    window.click("Save the config…");
    let file = sandbox.path("mine.ini");
    window.enter(file.to_str().unwrap());
    window.wait_until_idle();
    assert!(std::fs::read_to_string(file).unwrap().contains("system.cpu#.ipc"));
}

#[test]
fn sweep_plot_uses_varying_parameter() {
    let sandbox = sandbox();
    for l2_kib in [256, 512, 1024] {
        Simulation { l2_kib, ..Simulation::default() }
            .write(&sandbox.path(&format!("all/{l2_kib}")));
    }
    let mut window = Driver::start(&sandbox, &[sandbox.path("all")]);
    window.click("Compare");
    window.wait_until_idle();
    window.click("By l2.size tab");
    window.wait_for_text("Plot over l2.size");
}

#[test]
fn dump_click_selects_dump_and_button_restores_all() {
    let sandbox = sandbox();
    let run = repository().join("tests/fixtures/regressions/gem5/roi/plain");
    let mut window = Driver::start(&sandbox, &[run]);
    window.wait_for_text("The summary adds up 2 regions");
    window.click("Dumps tab");
    let rows = window.rect("Rows");
    window.click_at(rows.left_top() + vec2(30.0, 8.0));
    window.wait_for_text("Totals and charts cover only dump 0.");
    window.click("All dumps");
    window.wait_for_text("The summary adds up 2 regions");
}
