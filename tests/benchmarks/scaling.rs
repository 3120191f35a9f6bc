//! Every reader, analysis, comparison, export and panel on an input and on one ten times as large.

use crate::shapes::{SHAPES, Shape, copy_analyses};
use crate::window::{FRAME, Window};
use crate::{flush, median, time, verdict};
use runlens_test_support::Sandbox;
use std::fs;
use std::time::Duration;

const MAX_RATIO: f64 = 11.0;
/// A frame that takes longer is a freeze.
pub const LONGEST_FRAME: Duration = Duration::from_millis(100);

type Times = Vec<(String, Duration)>;

/// Takes the shapes whose names contain one of the words, or all.
pub fn measure(sandbox: &Sandbox, words: &[String]) {
    copy_analyses(&sandbox.path(""));
    let is_picked =
        |shape: &&Shape| words.is_empty() || words.iter().any(|word| shape.name.contains(word));
    for shape in SHAPES.iter().filter(is_picked) {
        let [(small, _), (large, frames)] = [1, 10].map(|size| of_size(sandbox, shape, size));
        println!("{:<70} {:>9} {:>9}  ratio", shape.name, "a tenth", "all");
        for (job, large) in &large {
            let Some((_, small)) = small.iter().find(|entry| entry.0 == *job) else { continue };
            let ratio = large.div_duration_f64(*small);
            println!(
                "  {job:<68} {small:>9.1?} {large:>9.1?} {ratio:>6.1} {}",
                verdict(ratio <= MAX_RATIO)
            );
        }
        for (title, [usual, longest]) in frames {
            let is_met = usual <= FRAME && longest <= LONGEST_FRAME;
            println!(
                "  {title:<45} a frame, and the longest {usual:>7.1?} {longest:>9.1?}        {}",
                verdict(is_met)
            );
        }
        println!();
    }
}

fn of_size(sandbox: &Sandbox, shape: &Shape, size: u64) -> (Times, Vec<(String, [Duration; 2])>) {
    let remove = |name| {
        _ = fs::remove_file(sandbox.path(name)).or_else(|_| fs::remove_dir_all(sandbox.path(name)))
    };
    for (run, name) in (0..).zip(["a", "b"]) {
        (shape.write)(&sandbox.path(name), size, run);
        flush(&sandbox.path(name));
    }
    let has_many = shape.name.contains("runs");
    let first = if has_many { "compare a" } else { "report a" };
    let jobs = [&[first, "compare a b", "compare a b -o out.html"], shape.jobs].concat();
    let round = || {
        ["cache", "out.apc"].into_iter().for_each(remove);
        Vec::from_iter(jobs.iter().map(|job| time(|| drop(sandbox.run(job).assert_success()))))
    };
    let rounds = [round(), round()];
    let best = |place: usize| rounds.iter().map(|round| round[place]).min().unwrap();
    let mut times: Times =
        (0..).zip(&jobs).map(|(place, job)| (job.to_string(), best(place))).collect();

    remove("cache");
    let (mut window, mut frames) =
        (Window::new(sandbox, vec![sandbox.path("a"), sandbox.path("b")]), Vec::new());
    for (page, command) in [("run", None), ("comparison", Some("Compare"))] {
        let mut step = |title: String, window: &mut Window, command: Option<&str>| {
            let mut longest = Duration::ZERO;
            let taken = time(|| {
                longest = command
                    .map(|command| window.command(command))
                    .unwrap_or_else(|| window.wait_until_idle())
            });
            frames.push((title, [median((0..9).map(|_| window.frame(Vec::new()))), longest]));
            taken
        };
        times.push((format!("window: the {page}"), step(page.into(), &mut window, command)));
        let panels = window.panels();
        for title in &panels {
            step(format!("{page}: {title}"), &mut window, Some(&format!("Show the panel {title}")));
        }
        let mut longest = Duration::ZERO;
        let taken = time(|| {
            for title in
                panels.iter().map(|panel| &**panel).chain(command.map(|_| "the comparison"))
            {
                longest = longest.max(window.export(title, &sandbox.path("exported")));
            }
        });
        times.push((format!("window: exporting all panels of the {page}"), taken));
        frames.push((format!("{page}: exporting"), [window.frame(Vec::new()), longest]));
    }
    ["a", "b", "cache"].into_iter().for_each(remove);
    (times, frames)
}
