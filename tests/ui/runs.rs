//! Opening, changing, comparing and closing runs, and what happens when that goes wrong.

use crate::{Driver, sandbox, with_trace};
use egui::{Key, Modifiers};
use runlens_test_support::{sample, wait_until};
use std::path::Path;

#[test]
fn duplicated_sample_compares_with_eight_cores() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[]);
    window.click("More workers than cores");
    window.wait_until_idle();
    window.wait_for_text("Core 3");
    assert!(!window.has_text("Core 7"));
    window.click("Duplicate");
    window.click("Cores");
    window.enter("8");
    window.wait_until_idle();
    window.wait_for_text("Run workers · cores=8");
    window.click("Compare");
    assert!(window.wait_for_text("B is ").ends_with("% faster"));
    window.wait_for_text("cores |  | 4 | 8 | +4 | 2.000×");
    window.wait_for_text("Core 7");
    window.click("Swap A and B");
    window.wait_for_text("cores |  | 8 | 4 | −4 | 0.500×");
    assert!(window.wait_for_text("B is ").ends_with("slower"));
}

#[test]
fn all_samples_open() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[]);
    let texts = window.texts();
    let titles = &texts[texts.iter().position(|text| text == "Try a sample").unwrap() + 1..];
    assert_eq!(titles.len(), 9);
    for title in titles {
        window.click(title);
        window.wait_until_idle();
        window.wait_for_text("Summary tab");
        window.command("Close all runs");
    }
}

#[test]
fn trace_samples_have_threads() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[]);
    for (title, threads) in [
        ("Producers and consumers", 13),
        ("Unbalanced OpenMP loop", 4),
        ("More workers than cores", 16),
    ] {
        window.click("Start page");
        window.click(title);
        window.wait_until_idle();
        window.wait_for_text(&format!("Threads: {threads}"));
    }
}

#[test]
fn dropped_directory_opens_all_runs_and_is_remembered() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[]);
    window.drop_file(sample(""));
    window.wait_until_idle();
    window.wait_for_texts(&["Run omp-imbalance", "Run prodcons", "Run workers"]);

    let mut restarted = Driver::start(&sandbox, &[]);
    restarted.command("Close all runs");
    restarted.click("schedule-sim");
    restarted.wait_for_text("Run workers");
}

#[test]
fn typed_path_opens_or_reports_error() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[]);
    window.harness.key_press_modifiers(Modifiers::COMMAND, Key::L);
    window.wait_for_text("Open a file or folder");
    window.harness.run_steps(3);
    window.enter(sandbox.path("missing").to_str().unwrap());
    window.wait_for_text("missing: No such file");
    // Tests run in the root of the repository.
    window.enter("assets/samples/schedule-sim/prodcons/");
    window.wait_for_text("Run prodcons");
}

#[test]
fn run_can_be_renamed_and_closed() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.press(Key::F2);
    window.enter("Baseline");
    window.wait_for_text("Run Baseline");
    window.click("Menu of Baseline");
    window.click("Close");
    window.wait_for_text("Try a sample");
}

#[test]
fn invalid_parameter_is_rejected_with_valid_range() {
    let sandbox = sandbox();
    let mut window = with_trace(&sandbox);
    window.click("Cores");
    window.enter("0");
    window.wait_for_text("Enter a whole number from 1 to 4096");
    window.wait_for_text("Cores: 4");
    window.click("Raise Cores");
    window.wait_for_text("Cores: 5");
    window.click("Reset Cores");
    window.wait_for_text("Cores: 4");
}

#[test]
fn plugin_crash_is_reported_and_isolated() {
    let sandbox = sandbox().with_plugin("scripted");
    let mut window = Driver::start(&sandbox, &[sandbox.script("bad", "crash"), sample("prodcons")]);
    window.wait_for_text("plugin scripted: crashed");
    window.click("Run prodcons");
    window.wait_for_text("Threads: 13");
}

#[test]
fn previous_result_survives_failure_and_cancellation() {
    let sandbox = sandbox().with_plugin("scripted");
    let script = sandbox.script("input", "metric answer 42");
    let mut window = Driver::start(&sandbox, std::slice::from_ref(&script));
    window.click("Then");
    window.enter("panic");
    window.wait_for_text(
        "still shows its previous result. The new one failed: plugin scripted: panicked",
    );
    window.wait_for_text("Answer: 42");
    window.click("Undo the change");

    window.click("Then");
    window.enter("toil");
    let pid = || std::fs::read_to_string(script.with_extension("pid")).unwrap_or_default();
    wait_until("the worker runs", || {
        window.harness.step();
        !pid().is_empty()
    });
    window.wait_for_text("Answer: 42");
    window.click("Cancel");
    window.wait_until_idle();
    assert!(window.has_text("Answer: 42") && !window.has_text("Reset Then"));
    wait_until("the worker has gone", || !Path::new(&format!("/proc/{}", pid())).exists());
}

#[test]
fn window_rebuilds_truncated_or_overwritten_cache() {
    let sandbox = sandbox();
    let runs =
        ["base", "lock"].map(|name| runlens_test_support::fixture_path(&format!("perf/{name}")));
    let mut window = Driver::start(&sandbox, &runs);
    window.click("Compare");
    window.wait_for_text("The main cause is lock contention.");
    window.wait_until_idle();
    let rows = |window: &Driver| {
        Vec::from_iter(window.texts().into_iter().filter(|text| text.contains(" | ")))
    };
    let shown = (window.tracks(), rows(&window));
    assert!(!shown.0.is_empty() && !shown.1.is_empty());
    let damages: [fn(&Path); 2] = [
        |file| std::fs::write(file, "").unwrap(),
        |file| std::fs::write(file, vec![0xff; file.metadata().unwrap().len() as usize]).unwrap(),
    ];
    for damage in damages {
        window.wait_until_idle();
        let entries = sandbox.path("cache/runlens-store-1").read_dir().unwrap().flatten();
        let files = entries.flat_map(|entry| entry.path().read_dir()).flatten().flatten();
        files
            .map(|file| file.path())
            .filter(|file| file.extension() == Some("arrow".as_ref()))
            .for_each(|file| damage(&file));
        window.wait_until_idle();
        window.wait_for_texts(&[
            "Files in the cache were changed",
            "The main cause is lock contention.",
        ]);
        assert_eq!((window.tracks(), rows(&window)), shown);
    }
}
