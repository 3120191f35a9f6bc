//! The timeline, the tables and the dock.

use crate::{Driver, sandbox, with_trace};
use egui::{Key, OutputCommand, pos2, vec2};
use runlens_test_support::{sample, wait_until};

#[test]
fn click_selects_span_and_keys_navigate_track() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    let at = pos2(window.rect("Timeline tracks").left() + 5.0, window.rect("W0.T5269").center().y);
    window.click_at(at);
    window.wait_for_texts(&["State: Running", "Start: 0 ticks", "Left the core: System call 202"]);
    window.press(Key::Period);
    window.wait_for_text("State: Blocked");
    window.press(Key::Escape);
    window.wait_for_text("Whole run");
}

#[test]
fn dragged_range_updates_totals_and_tables() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.click("Switches tab");
    window.wait_for_text("91 rows");
    window.wait_for_text("W0.T5298 | 274014 | 318 | 5082000");
    let tracks = window.rect("Timeline tracks");
    window.drag(tracks.lerp_inside([0.9, 0.5]), tracks.lerp_inside([0.95, 0.5]));
    window.wait_for_text("0 of 91 rows in the selected range");
    window.wait_for_text("No row lies in the selected range");
    // Only one thread is left by then, and it is blocked all the time.
    assert!(
        window.wait_for_text("W0.T5295 | ").ends_with("| 0.0%") && !window.has_text("W0.T5298 | ")
    );
    window.click("Deselect");
    assert_eq!(window.wait_for_text("91 rows"), "91 rows");
}

#[test]
fn zoom_narrows_dragged_range() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    let tracks = window.rect("Timeline tracks");
    let select_half = |window: &mut Driver| {
        window.drag(tracks.lerp_inside([0.25, 0.9]), tracks.lerp_inside([0.75, 0.9]));
        let caption = window.wait_for_text("Range of");
        window.press(Key::Escape);
        caption
    };
    assert_eq!(select_half(&mut window), "Range of 3.086M ticks");
    window.click("Zoom in");
    assert_eq!(select_half(&mut window), "Range of 1.543M ticks");
    window.click("Show everything");
    assert_eq!(select_half(&mut window), "Range of 3.086M ticks");
}

#[test]
fn table_sorts_filters_and_copies_rows() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.click("Sort by Instructions");
    window.click("Filter rows");
    window.enter("instr>400000");
    window.wait_for_text("2 of 4 rows");
    let copy = window.rect("Copy the table as shown, up to a million rows").center();
    window.harness.hover_at(copy);
    window.harness.drag_at(copy);
    window.harness.drop_at(copy);
    let mut copied = String::new();
    wait_until("the table is copied", || {
        window.harness.step();
        if let Some(OutputCommand::CopyText(text)) =
            window.harness.output().platform_output.commands.first()
        {
            copied = text.clone();
        }
        !copied.is_empty()
    });
    let starts: Vec<_> =
        copied.lines().map(|line| line.split('\t').take(2).collect::<Vec<_>>()).collect();
    assert_eq!(starts, [["core", "instructions"], ["1", "761288"], ["3", "513557"]]);
}

#[test]
fn table_scrolls_to_last_of_twenty_million_rows() {
    let sandbox = sandbox().with_plugin("scripted");
    let mut window = Driver::start(&sandbox, &[sandbox.script("input", "rows 20000000")]);
    window.click("Rows");
    window.press(Key::End);
    window.wait_for_texts(&["19999997", "19999998", "19999999"]);
}

#[test]
fn panel_floats_closes_and_reopens() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    let docked = window.rect("Summary tab");
    window.drag(
        docked.left_center() + vec2(20.0, 0.0),
        window.harness.ctx.content_rect().lerp_inside([0.3, 0.2]),
    );
    assert!(window.rect("Summary tab").left() < docked.left() - 300.0);
    for is_open in [false, true] {
        window.click("View");
        window.click("Show Summary");
        window.wait_until_idle();
        assert_eq!(window.has_text("Findings"), is_open);
    }
    window.click("View");
    window.click("Reset the layout");
    assert_eq!(window.rect("Summary tab"), docked);
}

#[test]
fn panels_render_in_both_themes_and_become_idle() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    let panels = [
        ("Report", "1949379 instructions"),
        ("Threads", "13 rows"),
        ("Run lengths", "Context switches by instructions"),
        ("Call latencies", "System calls by traced latency"),
        ("Cores per thread", "Threads by cores used"),
        ("Timeline", "Waiting for a core"),
    ];
    for _ in 0..2 {
        for (title, content) in panels {
            window.click(&format!("{title} tab"));
            window.wait_for_text(content);
            window.wait_until_idle();
            assert!(
                !window.harness.ctx.has_requested_repaint(),
                "{title}: {:?}",
                window.harness.ctx.repaint_causes()
            );
        }
        let theme = window.harness.ctx.theme();
        window.click("Switch between dark and light");
        assert_ne!(window.harness.ctx.theme(), theme);
    }
}

#[test]
fn second_plugin_adds_analysis_and_plot() {
    let sandbox = sandbox().with_plugin("scripted");
    let mut window = Driver::start(&sandbox, &[sample("workers")]);
    window.click("Run");
    window.click("Analyse: Busy time");
    window.wait_for_text("Plot over index");
}

#[test]
fn finding_selects_range_and_button_creates_run() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.click("For the last 12% of the run, only W0.T5295 is left.");
    window.wait_for_text("Range of");
    window.click("Open a copy with 8 cores");
    window.wait_for_text("Cores: 8");
}
