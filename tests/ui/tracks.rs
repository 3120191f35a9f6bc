//! Arranging, searching and marking a timeline, and undoing that.

use crate::{Driver, sandbox};
use egui::{Key, Modifiers};
use runlens_test_support::fixture_path;

impl Driver {
    /// The names of the tracks of CPUs and of the program's threads, from the top.
    pub fn tracks(&self) -> Vec<String> {
        let is_track = |text: &String| {
            ["CPU ", "planted "]
                .iter()
                .any(|stem| text.strip_prefix(stem).is_some_and(|id| id.parse::<u32>().is_ok()))
        };
        self.texts().into_iter().filter(is_track).collect()
    }
}

/// The place of the track with this index among the program's threads, in the order of their ids.
fn place_of_thread(tracks: &[String], index: usize) -> usize {
    let mut threads = Vec::from_iter(tracks.iter().filter(|name| name.starts_with("planted")));
    threads.sort();
    tracks.iter().position(|name| name == threads[index]).unwrap()
}

#[test]
fn track_layout_applies_to_next_run_and_resets() {
    let sandbox = sandbox();
    let mut window = Driver::start(
        &sandbox,
        &["base", "lock"].map(|name| fixture_path(&format!("tracefs/{name}.txt.gz"))),
    );
    let before = window.tracks();
    window.right_click(&before[place_of_thread(&before, 0)]);
    window.click("Pin to the top");
    let [first, second] = ["CPU 0", "CPU 1"].map(|name| window.rect(name).center());
    window.drag(second, first);
    assert_eq!(window.tracks()[1..3], ["CPU 1", "CPU 0"]);
    window.right_click("CPU 0");
    window.click("Hide");

    window.click("Run lock.txt.gz");
    let other = window.tracks();
    assert_eq!((place_of_thread(&other, 0), &*other[1]), (0, "CPU 1"));
    assert!(!other.contains(&"CPU 0".into()) && !before.contains(&other[0]));
    window.click("Run base.txt.gz");
    (0..3).for_each(|_| window.press_with(Modifiers::COMMAND, Key::Z));
    assert_eq!(window.tracks(), before);
    window.press_with(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    assert_eq!(place_of_thread(&window.tracks(), 0), 0);
}

#[test]
fn search_iterates_spans_and_mark_keeps_note() {
    let sandbox = sandbox();
    let mut window = Driver::start(&sandbox, &[fixture_path("tracefs/sleep.txt.gz")]);
    window.press(Key::Slash);
    window.enter("sleeping in clock_nanosleep");
    window.wait_for_texts(&["1 of 200", "Detail: sleeping in clock_nanosleep"]);
    window.press_with(Modifiers::SHIFT, Key::Enter);
    window.wait_for_text("200 of 200");
    window.press(Key::Escape);
    window.click("Next match");
    window.press_with(Modifiers::SHIFT, Key::M);
    window.enter("the first nap");
    window.click("Mark the first nap");
    window.press(Key::Delete);
    assert!(!window.has_text("Mark the first nap"));
    window.press_with(Modifiers::COMMAND, Key::Z);
    window.wait_for_text("Mark the first nap");

    window.press_with(Modifiers::COMMAND, Key::W);
    window.wait_for_text("Try a sample");
    window.command("undo");
    window.wait_for_texts(&["Run sleep.txt.gz", "Mark the first nap"]);
}
