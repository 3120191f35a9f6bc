//! XML analyses and the critical path, beside the import of their trace.

use crate::{flush, median, time, verdict};
use runlens_test_support::analyses::{calls, example, threads};
use runlens_test_support::kernel::{Format, Schedule};
use runlens_test_support::{CommandOutput, Sandbox};

const REPEATS: usize = 5;

pub fn measure(sandbox: &Sandbox) {
    let file = |path: std::path::PathBuf| format!("analysis_file={}", path.display());
    let jobs = [
        ("state provider with a view", file(threads())),
        ("pattern of system calls", file(calls())),
        ("pattern with two views", file(example())),
        ("critical path", "tid=1005".into()),
    ];
    let mixed = |switches, threads| Schedule { switches, cpus: 8, threads, is_mixed: true };
    for (format, schedule) in [
        (Format::Ctf, mixed(250_000, 400)),
        (Format::Ftrace, mixed(250_000, 400)),
        (Format::Xml, mixed(250_000, 400)),
        (Format::Ftrace, Schedule { is_mixed: false, ..mixed(1_000_000, 400) }),
        (Format::Ctf, mixed(250_000, 10_000)),
        (Format::Ctf, mixed(2_500_000, 10_000)),
    ] {
        let path = sandbox.path("kernel");
        schedule.write(format, &path);
        flush(&path);
        let run = |setting: Option<&str>| {
            let mut command = sandbox.command();
            command
                .arg("report")
                .arg(&path)
                .args(setting.map(|setting| format!("--set={setting}")));
            time(|| drop(CommandOutput::capture(&mut command).assert_success()))
        };
        let round = |_| {
            _ = std::fs::remove_dir_all(sandbox.path("cache"));
            (run(None), jobs.each_ref().map(|(_, setting)| run(Some(setting))))
        };
        let rounds: Vec<_> = (0..REPEATS).map(round).collect();
        let (import, events) = (
            median(rounds.iter().map(|round| round.0)),
            schedule.switches * if schedule.is_mixed { 4 } else { 1 },
        );
        println!(
            "{format:?}, {events} events, {} switches, {} threads",
            schedule.switches, schedule.threads
        );
        println!("  {:<28} {import:>9.1?}", "import");
        for (place, (name, _)) in jobs.iter().enumerate() {
            let duration = median(rounds.iter().map(|round| round.1[place]));
            println!(
                "  {name:<28} {duration:>9.1?}   {:.2} of the import (target 1: {})",
                duration.div_duration_f64(import),
                verdict(duration <= import)
            );
        }
        println!();
        std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path)).unwrap();
    }
}
