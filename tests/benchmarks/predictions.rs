//! How near the predictions come to real runs on two cores, and how long a sweep takes.

use crate::{median, reports, time, verdict};
use runlens_test_support::predictions::{Loops, Prediction, clause};
use runlens_test_support::{CommandOutput, Sandbox, find_corpus, repository};
use std::process::Command;

const SCHEDULES: [&str; 6] =
    ["static", "static,1", "dynamic,1", "dynamic,64", "guided,1", "guided,64"];
const REPEATS: usize = 11;
/// Schedules that are nearer than this count as equal, however steady the runs are.
const MIN_DIFFERENCE: f64 = 1.03;

pub fn measure(sandbox: &Sandbox) {
    replays(sandbox);
    ["libgomp", "libomp"].into_iter().for_each(|runtime| loops(sandbox, runtime));
    sweep(sandbox);
}

fn replays(sandbox: &Sandbox) {
    let directory = sandbox.path("predicted");
    let recorded = CommandOutput::capture(
        Command::new(repository().join("tests/programs/record-predicted")).arg(&directory),
    );
    if recorded.status != Some(0) {
        return println!(
            "The programs are not replayed, since recording needs root and tracefs: {}",
            recorded.stderr
        );
    }
    println!("Recorded on one core; predicted and measured on two");
    let all = Prediction::all(sandbox, &directory);
    for prediction @ Prediction { program, times } in &all {
        println!(
            "  {program:<10} {:>7.1} ms {:>7.1} ms {:>+6.1}%",
            times[0] / 1e6,
            times[1] / 1e6,
            100.0 * prediction.error()
        );
    }
    let error = Prediction::median_error(&all);
    println!("  median error {:.1}% (target 10: {})\n", 100.0 * error, verdict(error <= 0.1));
}

fn loops(sandbox: &Sandbox, runtime: &str) {
    let real = Loops::build(sandbox, runtime);
    println!("Loops on two threads of {runtime}: predicted / measured ms");
    for shape in ["rising", "falling", "spikes", "tiny"] {
        sandbox.write("costs.csv", real.run("static", 1, ["costs", shape]));
        let predict = |schedule| {
            let words = format!(
                "table metrics costs.csv --set threads=2 --set runtime={runtime} {} --format json",
                clause(schedule)
            );
            sandbox.run(&words).json()[0]["value"].as_f64().unwrap()
        };
        let (predicted, mut measured) = (SCHEDULES.map(predict), SCHEDULES.map(|_| Vec::new()));
        // In turns, so that drift does not look like a difference.
        for (schedule, place) in
            SCHEDULES.into_iter().zip(0..).cycle().take(REPEATS * SCHEDULES.len())
        {
            measured[place]
                .push(real.run(schedule, 2, ["time", shape]).trim().parse::<f64>().unwrap());
        }
        measured.iter_mut().for_each(|durations| durations.sort_by(f64::total_cmp));
        let quartile = |place: usize, which: usize| measured[place][REPEATS * which / 4];
        let pairs = (0..SCHEDULES.len()).flat_map(|a| (0..SCHEDULES.len()).map(move |b| (a, b)));
        let clear: Vec<_> =
            pairs.filter(|&(a, b)| quartile(a, 3) * MIN_DIFFERENCE < quartile(b, 1)).collect();
        let missed: Vec<_> = clear
            .iter()
            .filter(|&&(a, b)| predicted[a] >= predicted[b])
            .map(|&(a, b)| (SCHEDULES[a], SCHEDULES[b]))
            .collect();
        let times = (0..SCHEDULES.len()).map(|place| {
            format!(
                "  {} {:.1}/{:.1}",
                SCHEDULES[place],
                predicted[place] / 1e6,
                quartile(place, 2) / 1e6
            )
        });
        println!("  {shape:<8}{}", String::from_iter(times));
        println!(
            "            {} of {} clear pairs in order ({}) {missed:?}",
            clear.len() - missed.len(),
            clear.len(),
            verdict(missed.is_empty())
        );
    }
    println!();
}

fn sweep(sandbox: &Sandbox) {
    let Some(trace) =
        find_corpus("drmemtrace").map(|corpus| corpus.join("upstream/threadsig-x64-v5-large"))
    else {
        return;
    };
    let sweep_duration = median((0..5).map(|_| {
        _ = std::fs::remove_dir_all(sandbox.path("cache"));
        let mut command = sandbox.command();
        command
            .args(["table", "sweep", "--set=sweep=cores=1..10,sched_random_initial_layout=1..10"])
            .arg(&trace);
        time(|| drop(CommandOutput::capture(&mut command).assert_success()))
    }));
    println!("A sweep of 100 points, with the import: {sweep_duration:.1?}");
    if let Some(Ok(peer)) =
        std::env::var_os("RUNLENS_PEER").map(|launcher| reports::peer(launcher.as_ref(), &trace))
    {
        println!("  one point in schedule_stats: {peer:.1?} ({})", verdict(sweep_duration < peer));
    }
    println!();
}
