//! Times RunLens, from an empty cache, and perf on pairs of large recordings. Recording them takes
//! two minutes.

use crate::{flush, median, memory, time, verdict};
use runlens_test_support::{CommandOutput, Sandbox, repository};
use std::process::Command;
use std::time::Duration;

const REPEAT_COUNT: usize = 3;

struct Benchmark {
    arguments: &'static str,
    perf_command: &'static str,
    /// Minimum ratio of perf's time to RunLens's.
    target_speed_up: f64,
}

const BENCHMARKS: [Benchmark; 2] = [
    Benchmark {
        arguments: "compare a.data b.data",
        perf_command: "perf diff a.data b.data",
        target_speed_up: 2.0,
    },
    Benchmark {
        arguments: "report a.data",
        perf_command: "perf report --stdio -i a.data",
        target_speed_up: 30.0,
    },
];

struct Workload {
    /// The name of a C file in `tests/programs`, without its extension.
    program: &'static str,
    stack_variety: &'static str,
    /// The program's argument for `a.data` and for `b.data`.
    round_counts: [u32; 2],
}

const WORKLOADS: [Workload; 2] = [
    Workload { program: "callers", stack_variety: "many", round_counts: [200, 220] },
    Workload { program: "collatz", stack_variety: "few", round_counts: [300, 450] },
];

/// Runs `command_line` in a shell, and returns its wall time.
fn run_shell(sandbox: &Sandbox, command_line: &str) -> Duration {
    let mut command = Command::new("sh");
    command.args(["-c", command_line]).current_dir(sandbox.path("")).env("HOME", sandbox.path(""));
    time(|| drop(CommandOutput::capture(&mut command).assert_success()))
}

fn clear_cache(sandbox: &Sandbox) {
    drop(std::fs::remove_dir_all(sandbox.path("cache")));
}

/// Writes `a.data` and `b.data`.
fn record_workload(sandbox: &Sandbox, workload: &Workload) {
    let program = workload.program;
    let source = std::fs::read(repository().join(format!("tests/programs/{program}.c"))).unwrap();
    sandbox.write("program.c", source);
    run_shell(
        sandbox,
        &format!("cc -O1 -g -fno-omit-frame-pointer -fopenmp program.c -o {program}"),
    );
    let recordings = [("a.data", "static"), ("b.data", "guided")];
    for ((file_name, schedule), round_count) in recordings.into_iter().zip(workload.round_counts) {
        let command_line = format!(
            "OMP_SCHEDULE={schedule} perf record -q -e cpu-clock -c 20000 -g -o {file_name} ./{program} {round_count}"
        );
        run_shell(sandbox, &command_line);
        flush(&sandbox.path(file_name));
    }
}

fn run_benchmark(sandbox: &Sandbox, benchmark: &Benchmark) {
    let Benchmark { arguments, perf_command, target_speed_up } = *benchmark;
    let mut runlens_times = Vec::new();
    let mut perf_times = Vec::new();
    for _ in 0..REPEAT_COUNT {
        clear_cache(sandbox);
        runlens_times.push(time(|| drop(sandbox.run(arguments).assert_success())));
        perf_times.push(run_shell(sandbox, perf_command));
    }
    let runlens_time = median(runlens_times);
    let perf_time = median(perf_times);
    clear_cache(sandbox);
    let peak_megabytes = memory::peak(sandbox.command().args(arguments.split(' ')));
    let speed_up = perf_time.div_duration_f64(runlens_time);
    println!("  {arguments:<34} {runlens_time:>9.1?}   {peak_megabytes} MB");
    println!(
        "  {perf_command:<34} {perf_time:>9.1?}   {speed_up:.1} times (target {target_speed_up}: {})",
        verdict(speed_up >= target_speed_up)
    );
}

pub fn measure(sandbox: &Sandbox) {
    for workload in &WORKLOADS {
        record_workload(sandbox, workload);
        let megabytes = sandbox.path("a.data").metadata().unwrap().len() / 1_000_000;
        println!("perf.data of {megabytes} MB, with {} different stacks", workload.stack_variety);
        for benchmark in &BENCHMARKS {
            run_benchmark(sandbox, benchmark);
        }
    }
}
