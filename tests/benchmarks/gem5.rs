//! `runlens report` on gem5 statistics from an empty cache, compared with mawk, which only reads them.

use crate::{flush, median, memory, time, verdict};
use runlens_test_support::gem5::Simulation;
use runlens_test_support::{CommandOutput, Sandbox};
use std::process::Command;

const REPEAT_COUNT: usize = 5;
/// The target speedup over mawk: 10 times the speed of gem5's script, which takes 4.1 times as long as mawk.
const TARGET_SPEEDUP: f64 = 10.0 / 4.1;

pub fn measure(sandbox: &Sandbox) {
    for (cores, dumps) in [(32, 6000), (2000, 100), (4, 10)] {
        Simulation { cores, dumps, ..Simulation::default() }.write(&sandbox.path("gem5/run"));
        println!("gem5, {dumps} dumps of {cores} cores");
        compare_with_mawk(sandbox, "report gem5/run", &["gem5/run/stats.txt".into()], dumps >= 100);
    }
    let mut files = Vec::new();
    for step in 1..=100 {
        let directory = format!("gem5/sweep/{step}");
        let simulation = Simulation { cores: 64, l2_kib: 64 * step, ..Simulation::default() };
        simulation.write(&sandbox.path(&directory));
        files.push(directory + "/stats.txt");
    }
    println!("gem5, a sweep of 100 directories");
    compare_with_mawk(sandbox, "compare gem5/sweep", &files, false);
    std::fs::remove_dir_all(sandbox.path("gem5")).unwrap();
}

fn compare_with_mawk(sandbox: &Sandbox, command: &str, files: &[String], has_target: bool) {
    flush(&sandbox.path("gem5"));
    let clear_cache = || drop(std::fs::remove_dir_all(sandbox.path("cache")));
    let time_runlens = |options: &str| {
        time(|| drop(sandbox.run(&format!("{command} {options}")).assert_success()))
    };
    let mut mawk = Command::new("mawk");
    mawk.arg("{n[$1]++}").args(files).current_dir(sandbox.path(""));
    let rounds = (0..REPEAT_COUNT).map(|_| {
        clear_cache();
        [
            time(|| drop(CommandOutput::capture(&mut mawk).assert_success())),
            time_runlens(""),
            time_runlens("--set added=simInsts=work"),
        ]
    });
    let rounds: Vec<_> = rounds.collect();
    let [baseline, cold, remapped] =
        std::array::from_fn(|index| median(rounds.iter().map(|round| round[index])));
    clear_cache();
    let megabytes = memory::peak(sandbox.command().args(command.split(' ')));
    let speedup = baseline.div_duration_f64(cold);
    let target = has_target
        .then(|| format!(" (target {TARGET_SPEEDUP:.2}: {})", verdict(speedup >= TARGET_SPEEDUP)));
    println!("  RunLens {cold:>9.1?}   {megabytes} MB, then another mapping {remapped:.1?}");
    println!(
        "  mawk    {baseline:>9.1?}   RunLens {speedup:.2} times as fast{}\n",
        target.unwrap_or_default()
    );
}
