//! Times `runlens compare` on two runs of event counts with an empty cache. The references are mawk,
//! which only reads the files, and autoperf if `RUNLENS_AUTOPERF` is set.

use crate::{flush, median, memory, time, verdict};
use runlens_test_support::counts::Counting;
use runlens_test_support::{CommandOutput, Sandbox};
use std::process::Command;

const ROUND_COUNT: usize = 7;
/// The target is a speedup of 20 over autoperf's script, which takes 11.7 times as long as mawk.
const MIN_SPEEDUP_OVER_MAWK: f64 = 20.0 / 11.7;
/// A fifth of autoperf's peak memory.
const MAX_MEGABYTES: u64 = 300;

pub fn measure(sandbox: &Sandbox) {
    let shapes = [(2000, 56, 40), (40, 448, 250), (20, 4, 40)];
    for (index, (events, cpus, intervals)) in shapes.into_iter().enumerate() {
        let counting = Counting { events, cpus, intervals };
        for (seed, name) in (0..).zip(["a", "b"]) {
            counting.write_results(&sandbox.path(name), seed);
            flush(&sandbox.path(name));
        }
        println!("autoperf results, {events} events on {cpus} CPUs in {intervals} intervals");
        measure_comparison(sandbox, ["a/results.csv", "b/results.csv"], index == 0);
        if index == 0
            && let Some(autoperf_path) = std::env::var_os("RUNLENS_AUTOPERF")
        {
            let mut command = Command::new(autoperf_path);
            command.args(["a", "b"]).current_dir(sandbox.path(""));
            let mut megabytes = 0;
            let duration = time(|| megabytes = memory::peak(&mut command));
            println!("  autoperf            {duration:>9.1?}   {megabytes} MB\n");
        }
    }
    for (seed, name) in (0..).zip(["a/results.csv", "b/results.csv"]) {
        Counting { events: 40, cpus: 64, intervals: 400 }.write_perf(&sandbox.path(name), seed);
    }
    println!("perf stat -x, 40 events on 64 CPUs in 400 intervals");
    measure_comparison(sandbox, ["a/results.csv", "b/results.csv"], false);
    for name in ["a", "b"] {
        std::fs::remove_dir_all(sandbox.path(name)).unwrap();
    }
}

fn measure_comparison(sandbox: &Sandbox, files: [&str; 2], has_target: bool) {
    let clear_cache = || drop(std::fs::remove_dir_all(sandbox.path("cache")));
    let time_compare = |options: &str| {
        time(|| {
            drop(sandbox.run(&format!("compare {} {options}", files.join(" "))).assert_success())
        })
    };
    let mut mawk = Command::new("mawk");
    mawk.args(["-F,", "{n[$1]++}"]).args(files).current_dir(sandbox.path(""));
    let rounds = (0..ROUND_COUNT).map(|_| {
        let baseline = time(|| drop(CommandOutput::capture(&mut mawk).assert_success()));
        clear_cache();
        let cold_cache = time_compare("");
        let per_second = time_compare("--set per=second");
        clear_cache();
        [
            baseline,
            cold_cache,
            per_second,
            time_compare("--analysis autoperf"),
            time_compare("--analysis autoperf --set threshold=0.9"),
        ]
    });
    let rounds: Vec<_> = rounds.collect();
    let [baseline, cold_cache, per_second, report, threshold] =
        std::array::from_fn(|index| median(rounds.iter().map(|round| round[index])));
    clear_cache();
    let megabytes = memory::peak(sandbox.command().arg("compare").args(files));
    let speedup = baseline.div_duration_f64(cold_cache);
    let is_met = speedup >= MIN_SPEEDUP_OVER_MAWK && megabytes <= MAX_MEGABYTES;
    let target = if has_target {
        format!(" (targets {MIN_SPEEDUP_OVER_MAWK:.2} and {MAX_MEGABYTES} MB: {})", verdict(is_met))
    } else {
        String::new()
    };
    println!(
        "  compare             {cold_cache:>9.1?}   {megabytes} MB, then per second {per_second:.1?}"
    );
    println!("  autoperf's report   {report:>9.1?}   then another threshold {threshold:.1?}");
    println!(
        "  mawk                {baseline:>9.1?}   compare {speedup:.2} times as fast{target}\n"
    );
}
