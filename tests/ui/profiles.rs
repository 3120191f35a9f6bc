//! The panels of function profiles.

use crate::{Driver, sandbox};
use egui::vec2;
use runlens_test_support::profiles_sample;

#[test]
fn flame_graph_supports_search_and_zoom() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[profiles_sample().join("static.txt.gz")]);
    window.wait_for_text("Load imbalance costs");
    window.click("Find a function");
    window.enter("team_barrier");
    window.wait_for_text("32.6% of the stacks");
    let graph = window.rect("Flame graph of all");
    window.click_at(graph.center_top() + vec2(0.0, 28.0));
    window.click("Zoom out");
    window.wait_for_text("Flame graph of all");
}

#[test]
fn comparison_shows_waterfall_and_differential_flame_graph() {
    let sandbox = sandbox();
    let runs = ["guided.txt.gz", "dynamic.txt.gz"].map(|name| profiles_sample().join(name));
    let mut window = Driver::start(&sandbox, &runs);
    window.click("Compare");
    window.wait_until_idle();
    window.wait_for_text("Scheduling overhead adds");
    window.click("Waterfall tab");
    window.wait_for_text("gomp_iter_dynamic_next: +");
    window.click("Flame graph B − A tab");
    window.wait_for_texts(&["Flame graph of all", "grown"]);
}
