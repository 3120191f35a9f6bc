//! `runlens table threads` on kernel traces from an empty cache, beside a tool that only reads them.

use crate::{flush, median, memory, time, verdict};
use runlens_test_support::kernel::{Format, Schedule};
use runlens_test_support::{CommandOutput, Sandbox, find_corpus};
use std::path::Path;
use std::process::Command;

const REPEATS: usize = 7;
/// Half of what KernelShark takes for two million switches.
const MAX_MEGABYTES: u64 = 250;

/// The command, and how many times faster than it the import must be.
fn baseline(format: Format) -> (&'static [&'static str], f64) {
    match format {
        Format::Xml => (&["xmllint", "--stream", "--noout"], 4.0),
        Format::Ftrace => (&["mawk", "{n[$1]++}"], 1.0 / 1.5),
        Format::Ctf => (&["babeltrace2", "-o", "dummy"], 2.0),
    }
}

pub fn measure(sandbox: &Sandbox) {
    let switches = |switches| Schedule { switches, cpus: 8, threads: 400, is_mixed: false };
    let mixed = Schedule { switches: 500_000, cpus: 128, threads: 10_000, is_mixed: true };
    for (format, plain) in
        [(Format::Xml, 1_000_000), (Format::Ftrace, 2_000_000), (Format::Ctf, 2_000_000)]
    {
        for schedule in [switches(plain), mixed] {
            let path = sandbox.path("kernel");
            schedule.write(format, &path);
            flush(&path);
            let Schedule { switches, cpus, threads, is_mixed } = schedule;
            let more = if is_mixed { ", each with a wakeup and a call" } else { "" };
            compare(
                sandbox,
                &format!("{format:?}, {switches} switches{more}, {threads} threads on {cpus} CPUs"),
                format,
                &path,
            );
            std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path)).unwrap();
        }
    }
    if let Some(corpus) = find_corpus("trace-compass") {
        compare(sandbox, "ctf/bug446190 of the corpus", Format::Ctf, &corpus.join("ctf/bug446190"));
    }
}

fn compare(sandbox: &Sandbox, name: &str, format: Format, path: &Path) {
    let create_runlens_command = || {
        let mut command = sandbox.command();
        command.args(["table", "threads"]).arg(path);
        command
    };
    let empty_cache = || drop(std::fs::remove_dir_all(sandbox.path("cache")));
    let (words, target) = baseline(format);
    let mut reference_command = Command::new(words[0]);
    reference_command.args(&words[1..]).arg(path);
    // In turns, so that all meet the same load on the machine.
    let rounds = (0..REPEATS).map(|_| {
        let baseline =
            time(|| drop(CommandOutput::capture(&mut reference_command).assert_success()));
        empty_cache();
        let [first, again] = [(); 2].map(|()| {
            time(|| drop(CommandOutput::capture(&mut create_runlens_command()).assert_success()))
        });
        [first, again, baseline]
    });
    let rounds: Vec<_> = rounds.collect();
    let [first, again, baseline] =
        [0, 1, 2].map(|part| median(rounds.iter().map(|round| round[part])));
    empty_cache();
    let (megabytes, ratio) =
        (memory::peak(&mut create_runlens_command()), baseline.div_duration_f64(first));
    println!("{name}");
    println!(
        "  import              {first:>9.1?}   {megabytes} MB (target {MAX_MEGABYTES}: {})",
        verdict(megabytes <= MAX_MEGABYTES)
    );
    println!("  from the cache      {again:>9.1?}");
    println!(
        "  {:<19} {baseline:>9.1?}   import {ratio:.2} times as fast (target {target:.2}: {})\n",
        words[0],
        verdict(ratio >= target)
    );
}
