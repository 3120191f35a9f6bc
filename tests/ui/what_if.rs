//! Sweeps, replays and loops, by point and click.

use crate::{Driver, sandbox};
use runlens_test_support::{repository, sample};

#[test]
fn sweep_point_opens_as_run() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[sample("workers")]);
    window.click("Sweep the cores");
    window.wait_until_idle();
    window.wait_for_texts(&["Plot over Cores", "80 rows", "More cores stop helping at 11 cores"]);
    let rows = window.rect("Rows");
    window.click_at(rows.left_top() + egui::vec2(30.0, 8.0));
    window.click("Open as a run");
    window.wait_until_idle();
    window.wait_for_texts(&["workers · cores=1 sched_random_initial_layout=1", "Core 0"]);
    assert!(!window.has_text("Sweep tab") && !window.has_text("Core 1"));
}

#[test]
fn replay_opens_as_run_and_compares_with_recording() {
    let sandbox = sandbox();
    let mut window =
        Driver::start(&sandbox, &[repository().join("tests/predicted/workers.txt.gz")]);
    window.click("Run");
    window.click("Analyse: Replay on other cores");
    window.wait_until_idle();
    window.click("On 2 cores");
    window.wait_until_idle();
    window.wait_for_texts(&["On 2 cores, predicted would take", "leaves out caches"]);
    let thread = window
        .texts()
        .into_iter()
        .rfind(|text| {
            text.starts_with("predicted ")
                && text.ends_with(char::is_numeric)
                && !text.contains('|')
        })
        .unwrap();
    window.right_click(&thread);
    window.click("What if it were faster?");
    window.wait_for_text(&format!("with {thread} 2 times as fast"));
    window.command("Compare");
    window.wait_for_text("trace duration");
}

#[test]
fn loop_form_offers_best_schedule() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[sample("loop")]);
    window.wait_for_texts(&["With schedule(static) the loop takes", "Chunk size", "hand-out"]);
    assert!(!window.has_text("Time slice"));
    let button = window.wait_for_text("Open a copy with");
    window.click(&button);
    window.wait_for_text("No schedule that was tried is 1% faster");
}
