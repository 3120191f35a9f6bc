//! What the end-to-end tests and the benchmarks share.

pub mod analyses;
pub mod counts;
pub mod gem5;
pub mod guest;
pub mod kernel;
pub mod perf_data;
pub mod predictions;
mod sandbox;
pub mod traces;

pub use sandbox::{CommandOutput, Sandbox};

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The ids of the plugins that the executable has built in, which are the names of their folders.
pub fn bundled_plugins() -> Vec<String> {
    let directories = repository().join("plugins").read_dir().unwrap();
    let mut ids: Vec<_> = directories
        .map(|directory| directory.unwrap().file_name().into_string().unwrap())
        .collect();
    ids.retain(|id| id != "common");
    ids.sort();
    ids
}

/// A DynamoRIO trace that is built into the executable.
pub fn sample(name: &str) -> PathBuf {
    repository().join("assets/samples/schedule-sim").join(name)
}

/// A folder of kernel traces that is built into the executable.
pub fn kernel_sample(name: &str) -> PathBuf {
    repository().join("assets/samples/trace-compass").join(name)
}

/// Two files of `perf stat` output that are built into the executable.
pub fn counts_sample() -> PathBuf {
    repository().join("assets/samples/pmu-diff/buffers")
}

/// A gem5 run that is built into the executable.
pub fn gem5_sample() -> PathBuf {
    repository().join("assets/samples/gem5-streamline/phases")
}

/// A shared library that is an example target, built in the same profile as `executable`.
pub fn example_library(executable: &Path, name: &str) -> PathBuf {
    // `cargo test --test NAME` does not build examples.
    static BUILT: std::sync::Once = std::sync::Once::new();
    let directory = executable.parent().unwrap();
    BUILT.call_once(|| {
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args(["build", "--workspace", "--examples", "--locked"]);
        CommandOutput::capture(cargo.args(directory.ends_with("release").then_some("--release")))
            .assert_success();
    });
    directory.join("examples").join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"))
}

/// Polls until a condition holds. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// An area of the reference corpus, if the corpus is there.
pub fn find_corpus(area: &str) -> Option<PathBuf> {
    let root = std::env::var_os("RUNLENS_CORPUS")
        .map_or(repository().join("../shared/corpus"), PathBuf::from);
    root.join(area).canonicalize().ok()
}

/// A suite that needs the corpus fails without it.
pub fn corpus(area: &str) -> PathBuf {
    find_corpus(area).expect("the corpus is at neither $RUNLENS_CORPUS nor ../shared/corpus")
}

/// A recording of `tests/programs/planted.c`, such as `perf/lock` or `tracefs/lock.txt.gz`.
pub fn fixture_path(name: &str) -> PathBuf {
    repository().join("tests/planted").join(name)
}

/// Three profiles of one OpenMP loop: `dynamic.txt.gz`, `guided.txt.gz` and `static.txt.gz`.
pub fn profiles_sample() -> PathBuf {
    repository().join("assets/samples/profile-compare/schedules")
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// Returns the output of `perf stat --append` for executions of `command` that last `durations_s`.
pub fn format_perf_stat(command: &str, durations_s: &[f64]) -> String {
    let format_execution = |seconds: &f64| {
        let milliseconds = seconds * 1e3;
        format!(
            " Performance counter stats for '{command}':\n\n {milliseconds:.2} msec task-clock\n\n {seconds:.9} seconds time elapsed\n\n"
        )
    };
    durations_s.iter().map(format_execution).collect()
}
