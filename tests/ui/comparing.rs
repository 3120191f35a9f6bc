//! A comparison by point and click.

use crate::{Driver, sandbox};
use egui::accesskit::Role;
use egui::{Key, Modifiers, vec2};
use egui_kittest::kittest::NodeT;
use runlens_test_support::{Sandbox, fixture_path};

pub fn compared(sandbox: &Sandbox, names: &[&str]) -> Driver {
    let mut window =
        Driver::start(sandbox, &Vec::from_iter(names.iter().map(|name| fixture_path(name))));
    window.click("Compare");
    window.wait_until_idle();
    window
}

#[test]
fn finding_click_opens_evidence() {
    let sandbox = sandbox();
    let mut window = compared(&sandbox, &["perf/base", "perf/sleep"]);
    window.wait_for_text("The main cause is sleeping.");
    let cause = window.wait_for_text("to sleeping: planted");
    window.click(&cause);
    window.wait_for_texts(&["State: Blocked", "Duration: 1"]);

    let mut window = compared(&sandbox, &["perf/base", "perf/faults"]);
    let count = window.wait_for_text("shows more page faults");
    window.click(&count);
    assert!(window.wait_for_text("page-faults |  | 59").ends_with(" | pmu-diff"));
    assert!(!window.has_text("elapsed time |"));
    let function = window.wait_for_text("touch_new_pages adds");
    window.click(&function);
    window.wait_for_text("touch_new_pages | +");
    window.click("Swap A and B");
    window.wait_for_text("The main cause is page faults in faults.");
}

#[test]
fn metric_ratios_are_visible_without_scrolling() {
    let sandbox = sandbox();
    let mut window = compared(&sandbox, &["perf/base", "perf/lock"]);
    let (ratio, next) = (window.rect("Sort by B / A"), window.rect("Selection tab"));
    assert!(ratio.width() > 100.0 && ratio.right() <= next.left(), "{ratio} {next}");
}

#[test]
fn timeline_interleaves_threads_and_aligns_at_event() {
    let sandbox = sandbox();
    let mut window = compared(&sandbox, &["tracefs/base.txt.gz", "tracefs/lock.txt.gz"]);
    let cpus = |window: &Driver| {
        Vec::from_iter(
            window.texts().into_iter().filter(|text| ["CPU 0", "CPU 1"].contains(&&**text)),
        )
    };
    assert_eq!(cpus(&window), ["CPU 0", "CPU 0", "CPU 1", "CPU 1"]);
    window.click("Threads tab");
    window.wait_for_text(" ↔ planted ");

    // The times of the first exit of each run on the shared axis.
    let first_exits = |window: &mut Driver| {
        let mut time = || {
            window.click("Next match");
            window.click("Mark the selection");
            window.click("Done");
        };
        (0..6).for_each(|_| time());
        window.press_with(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
        let file = tempfile::tempdir().unwrap();
        window.save_as(&file.path().join("marks.runlens"));
        let saved: serde_json::Value =
            serde_json::from_slice(&std::fs::read(file.path().join("marks.runlens")).unwrap())
                .unwrap();
        let marks = saved["view"]["comparison"]["marks"].as_array().unwrap();
        Vec::from_iter(marks[marks.len() - 6..].iter().map(|mark| mark["start"].as_i64().unwrap()))
    };
    window.click("Search the timeline");
    window.enter("sched_process_exit");
    window.wait_for_text("1 of 6");
    window.press(Key::Escape);
    window.click("Alignment");
    window.click("At the search's match");
    window.wait_until_idle();
    let mut times = first_exits(&mut window);
    times.sort();
    assert!(times[0] == times[1] && times[1] < times[2], "{times:?}");

    window.click("Interleave");
    assert_eq!(cpus(&window), ["CPU 0", "CPU 1", "CPU 0", "CPU 1"]);
}

#[test]
fn ranges_become_comparable_runs() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[fixture_path("tracefs/imbalance.txt.gz")]);
    for shares in [[0.02, 0.08], [0.5, 0.8]] {
        window.select(shares);
        window.click("Keep the range as a run, to compare it");
        window.press(Key::Escape);
    }
    window.wait_until_idle();
    window.click("Compare");
    window.wait_until_idle();
    window.wait_for_texts(&["times slower", "Length rose from", "wait for a CPU | planted"]);
}

#[test]
fn repeats_group_split_and_plot() {
    let sandbox = sandbox();
    for (name, source) in
        [("a-1", "base"), ("a-2", "again"), ("b-1", "lock"), ("b-2", "sleep"), ("b-3", "imbalance")]
    {
        sandbox.write(
            &format!("runs/{name}"),
            std::fs::read(fixture_path(&format!("perf/{source}/profile.txt.gz"))).unwrap(),
        );
    }
    let mut window = Driver::start(&sandbox, &[sandbox.path("runs")]);
    window.click("Compare");
    window.wait_until_idle();
    window.wait_for_texts(&["Plot over Number in the name", "b-3 | 3 |"]);
    window.click("Group repeats");
    window.wait_until_idle();
    window.wait_for_text("from 2 and 3 repeats");
    window.right_click("Run b");
    window.click("Take apart");
    window.wait_until_idle();
    window.wait_for_texts(&["Run a", "Run b-1", "Run b-3"]);
}

#[test]
fn controls_are_named_and_visible_at_minimum_size() {
    let sandbox = sandbox();
    let mut window = compared(&sandbox, &["perf/base", "perf/lock"]);
    window.harness.set_pixels_per_point(2.0).set_size(vec2(1280.0, 720.0));
    for page in ["Wakeup latency", "Run lock"] {
        window.command(&format!("Show the panel {page}"));
        if page.starts_with("Run") {
            window.click(page);
        }
        let controls = [
            Role::Button,
            Role::CheckBox,
            Role::ComboBox,
            Role::TextInput,
            Role::Slider,
            Role::SpinButton,
        ];
        let nodes = window
            .harness
            .root()
            .children_recursive()
            .filter(|node| controls.contains(&node.accesskit_node().role()));
        let nodes: Vec<_> = nodes
            .map(|node| (node.accesskit_node().label().unwrap_or_default(), node.rect()))
            .collect();
        assert!(nodes.len() > 25);
        for (name, rect) in nodes {
            assert!(name.contains(char::is_alphabetic), "`{name}` at {rect}");
            assert!(rect.right() <= 2560.0 && rect.bottom() <= 1440.0, "`{name}` at {rect}");
        }
    }
}
