//! Comparing many runs, and runs with many metrics, through the command line and the window.

use crate::window::{FRAME, Window};
use crate::{median, time, verdict};
use runlens_test_support::{Sandbox, fixture_path};
use std::fmt::Write;
use std::time::Duration;

pub fn measure(sandbox: &Sandbox) {
    let causes = ["base", "lock", "sleep", "imbalance", "crowd"].iter().cycle();
    for (index, cause) in (0..100).zip(causes) {
        sandbox.write(
            &format!("traces/run-{index}/t.gz"),
            std::fs::read(fixture_path(&format!("tracefs/{cause}.txt.gz"))).unwrap(),
        );
        sandbox.write(&format!("counts/run-{index}.csv"), counts(index, 1000));
    }
    (0..2).for_each(|index| {
        _ = sandbox.write(&format!("wide/run-{index}.csv"), counts(index, 100_000))
    });
    for (directory, title) in [
        ("traces", "100 kernel traces"),
        ("counts", "100 runs of 1,000 metrics"),
        ("wide", "2 runs of 100,000 metrics"),
    ] {
        let empty_cache = || drop(std::fs::remove_dir_all(sandbox.path("cache")));
        let printed = median((0..3).map(|_| {
            empty_cache();
            time(|| drop(sandbox.run(&format!("compare {directory}")).assert_success()))
        }));
        empty_cache();
        let (mut window, mut longest) =
            (Window::new(sandbox, vec![sandbox.path(directory)]), Duration::ZERO);
        let opened = time(|| _ = window.wait_until_idle());
        let [compared, swapped] = ["Compare", "Swap A and B"]
            .map(|command| time(|| longest = longest.max(window.command(command))));
        let frame = median((0..100).map(|_| window.frame(Vec::new())));
        println!("{title}: runlens compare {printed:.2?}");
        println!("  in the window: open {opened:.2?}, compare {compared:.2?}, swap {swapped:.2?}");
        println!(
            "  a frame {frame:.1?} (target {FRAME:?}: {}), the longest {longest:.1?}",
            verdict(frame <= FRAME)
        );
    }
}

/// As `perf stat -x,` writes them.
pub fn counts(run: u64, events: u64) -> String {
    let mut random = fastrand::Rng::with_seed(run);
    let mut text = format!("{},ns,duration_time,1,100.00,,\n", 1_000_000_000 + 20_000_000 * run);
    (0..events).for_each(|event| {
        writeln!(text, "{},,event_{event},1000,100.00,,", 1000 * event + random.u64(..100_000))
            .unwrap()
    });
    text
}
