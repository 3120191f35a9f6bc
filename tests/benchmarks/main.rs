//! `cargo bench`: every speed target, each beside its baseline in the same run.
//!
//! Set `RUNLENS_PEER` to a `drmemtrace_launcher` to measure against DynamoRIO too, and
//! `RUNLENS_AUTOPERF` to a command that runs autoperf's comparison on two folders. An argument
//! picks one part, by the name of its module.

mod analyses;
mod comparing;
mod counts;
mod frames;
mod gem5;
mod huge;
mod kernel;
mod memory;
mod predictions;
mod profiles;
mod reports;
mod scaling;
mod shapes;
mod start;
mod window;

use runlens_test_support::traces::Workload;
use runlens_test_support::{Sandbox, find_corpus};
use std::path::Path;
use std::time::{Duration, Instant};

/// That of the executable.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGE: Workload = Workload {
    threads: 16,
    instructions_per_thread: 7_500_000,
    call_every: 50_000,
    instructions_per_chunk: 2_500_000,
};
const MANY_THREADS: Workload = Workload {
    threads: 4000,
    instructions_per_thread: 10_000,
    call_every: 5000,
    instructions_per_chunk: 10_000_000,
};

fn main() {
    let mut words = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let only = words.next();
    let picked = |part: &str| only.as_ref().is_none_or(|only| only == part);
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let generated = |name: &str, workload: Workload| {
        let directory = sandbox.path(name);
        if !directory.exists() {
            workload.write(&directory);
            flush(&directory);
        }
        directory
    };
    if picked("analyses") {
        analyses::measure(&sandbox);
    }
    if picked("predictions") {
        predictions::measure(&sandbox);
    }
    if picked("reports") {
        match find_corpus("drmemtrace") {
            Some(corpus) => {
                for name in ["upstream/threadsig-x64-v5-large", "recorded/mutex"] {
                    reports::measure(&sandbox, name, &corpus.join(name));
                }
            }
            None => println!("The corpus is not here, so its traces are not measured.\n"),
        }
        reports::measure(
            &sandbox,
            "generated, 16 threads, 120 million instructions",
            &generated("large", LARGE),
        );
        reports::measure(
            &sandbox,
            "generated, 4000 threads, 40 million instructions",
            &generated("many", MANY_THREADS),
        );
    }
    if picked("frames") {
        frames::measure(&sandbox, &generated("large", LARGE), LARGE.instructions());
    }
    if picked("counts") {
        counts::measure(&sandbox);
    }
    if picked("gem5") {
        gem5::measure(&sandbox);
    }
    if picked("profiles") {
        profiles::measure(&sandbox);
    }
    if picked("comparing") {
        comparing::measure(&sandbox);
    }
    if picked("start") {
        start::measure(&sandbox);
    }
    if picked("kernel") {
        kernel::measure(&sandbox);
    }
    if picked("scaling") {
        scaling::measure(&sandbox, &Vec::from_iter(words));
    }
    if picked("huge") {
        huge::measure(&sandbox);
    }
}

/// Writing a file or a folder back in the background would disturb the measurement.
fn flush(path: &Path) {
    path.read_dir().into_iter().flatten().for_each(|entry| flush(&entry.unwrap().path()));
    std::fs::File::open(path).unwrap().sync_all().unwrap();
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
