//! A kernel trace of 100 million events, beside one of a million: import, reopening and browsing.

use crate::frames::FRAMES;
use crate::scaling::LONGEST_FRAME;
use crate::window::Window;
use crate::{flush, median, memory, time, verdict};
use egui::{Event, Key, Modifiers, pos2};
use runlens_test_support::Sandbox;
use runlens_test_support::kernel::{Format, Schedule};
use std::time::Duration;

const MAX_MEGABYTES: u64 = 2000;

pub fn measure(sandbox: &Sandbox) {
    let [small, large] = [1_000_000, 100_000_000].map(|events| of_size(sandbox, events));
    for (name, (small, large)) in
        ["pan", "zoom", "hover", "range totals"].iter().zip(small.iter().zip(large))
    {
        let ratio = large.div_duration_f64(*small);
        println!(
            "  {name:<14} {small:>9.1?} {large:>9.1?}  {ratio:.2} (target 2: {})",
            verdict(ratio <= 2.0)
        );
    }
}

fn of_size(sandbox: &Sandbox, events: usize) -> [Duration; 4] {
    let path = sandbox.path("huge");
    Schedule { switches: events / 4, cpus: 64, threads: 2000, is_mixed: true }
        .write(Format::Ctf, &path);
    flush(&path);
    let mut megabytes = 0;
    let import =
        time(|| megabytes = memory::peak(sandbox.command().args(["table", "threads", "huge"])));
    flush(&sandbox.path("cache"));
    let printed = time(|| drop(sandbox.run("table threads huge").assert_success()));
    let mut window = Window::new(sandbox, vec![path.clone()]);
    let reopened = time(|| _ = window.wait_until_idle());
    println!("CTF, {events} events");
    println!(
        "  import {import:.2?}, {megabytes} MB (target {MAX_MEGABYTES}: {})",
        verdict(megabytes <= MAX_MEGABYTES)
    );
    let is_large = events > 1_000_000;
    let share = import.div_duration_f64(printed.max(reopened));
    let target = if is_large {
        format!(" (target 1/50: {})", verdict(share >= 50.0))
    } else {
        String::new()
    };
    println!("  again {printed:.1?}, in the window {reopened:.1?}: 1/{share:.0}{target}");

    let at = |index: usize| pos2(600.0 + index as f32 % 300.0, 110.0);
    let hover = median((0..FRAMES).map(|index| window.frame(vec![Event::PointerMoved(at(index))])));
    let zoom = median((0..FRAMES).map(|index| {
        window.frame(vec![Event::Zoom(if index < FRAMES / 2 + 10 { 1.05 } else { 1.0 / 1.05 })])
    }));
    let pan = median((0..FRAMES).map(|index| window.panning_frame(index)));
    let mut longest = Duration::ZERO;
    let totals = median((0..9).map(|index| {
        let frame = window.drag(at(20 * index), pos2(1000.0 + 20.0 * index as f32, 110.0));
        longest = longest.max(frame).max(window.wait_until_idle());
        window.press(Key::Escape, Modifiers::NONE);
        frame
    }));
    longest = longest.max(window.command("Show the panel Events"));
    let mut step = |name: &str, control: &str, typed: &str| {
        let place =
            window.controls().into_iter().rfind(|entry| entry.0 == control).expect(control).1;
        let (done, is_done) = std::sync::mpsc::channel::<()>();
        let watcher = std::thread::spawn(move || {
            let is_working = || is_done.recv_timeout(Duration::from_millis(20)).is_err();
            std::iter::from_fn(|| is_working().then(|| memory::anonymous("self") / 1000)).max()
        });
        let taken = time(|| {
            let frames = [
                window.drag(place, place),
                window.frame(vec![Event::Text(typed.into())]),
                window.wait_until_idle(),
            ];
            longest = frames.into_iter().fold(longest, Duration::max);
        });
        done.send(()).unwrap();
        let megabytes = watcher.join().unwrap().unwrap_or(0);
        println!("  {name} {taken:.2?}, {megabytes} MB: {}", verdict(megabytes <= MAX_MEGABYTES));
    };
    step("sort the events", "Sort by CPU", "");
    step("filter them", "Filter rows", "next_tid=1005");
    println!(
        "  the longest frame {longest:.1?} (target {LONGEST_FRAME:?}: {})",
        verdict(longest <= LONGEST_FRAME)
    );
    for directory in [path, sandbox.path("cache")] {
        std::fs::remove_dir_all(directory).unwrap();
    }
    [pan, zoom, hover, totals]
}
