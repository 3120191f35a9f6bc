//! The panels of event counts, for one run and for a comparison.

use crate::{Driver, sandbox};
use egui::vec2;
use runlens_test_support::counts::Counting;
use runlens_test_support::counts_sample;

impl Driver {
    /// Returns the selected value of the combo box `name`.
    fn get_combo_box_value(&mut self, name: &str) -> String {
        use egui_kittest::kittest::{NodeT, Queryable};
        self.wait_until_idle();
        self.harness.get_by_label(name).accesskit_node().value().unwrap()
    }
}

#[test]
fn selected_row_sets_event_of_plots() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[counts_sample()]);
    window.click("Compare");
    window.wait_for_texts(&[
        "B is 5.20 times slower",
        "shows more page faults",
        "Plot over kept.csv",
    ]);
    window.click("Repeats tab");
    assert_eq!(window.get_combo_box_value("Pick Event"), "kmem:mm_page_free");
    window.click("Filter rows");
    window.enter("munmap");
    window.wait_for_text("syscalls:sys_enter_munmap | 1 | 401 | +400 | 401×");
    let rows = window.rect("Rows");
    window.click_at(rows.left_top() + vec2(30.0, 8.0));
    assert_eq!(window.get_combo_box_value("Pick Event"), "syscalls:sys_enter_munmap");
    window.click("Pick Event");
    window.enter("context");
    assert_eq!(window.get_combo_box_value("Pick Event"), "context-switches");
}

#[test]
fn normalization_applies_to_all_runs() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[counts_sample()]);
    window.click("Compare");
    window.click("Counts");
    window.click("Per second");
    window.wait_until_idle();
    window.wait_for_text("The table gives counts per second");
    assert_eq!(window.wait_for_text("page-faults | ").matches("per second").count(), 3);
}

#[test]
fn per_cpu_run_shows_heat_map_and_scope_pair() {
    let sandbox = sandbox();
    let directories = [0, 1].map(|seed| {
        let directory = sandbox.path(&format!("thread{}", seed + 1));
        Counting { events: 5, cpus: 4, intervals: 3 }.write_results(&directory, seed);
        directory
    });
    let mut window = Driver::start(&sandbox, &directories);
    let map = window.rect("Heat map");
    window.click_at(map.left_top() + vec2(30.0, 20.0 + 2.5 * 18.0));
    window.click("Over time tab");
    assert_eq!(window.get_combo_box_value("Pick Event"), "UNIT_2.SOME_EVENT_2");
    window.click("One against another tab");
    window.click("Second");
    window.click("CPU2");
    window.wait_for_text("Sort by CPU2");

    window.click("Compare");
    window.wait_until_idle();
    window.click("View");
    let menu_item = window.wait_for_text("autoperf's report");
    window.click(&menu_item);
    window.wait_for_texts(&["Threshold", "AVG.UNIT_0.SOME_EVENT_0: 0.98"]);
}
