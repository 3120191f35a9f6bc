//! Compares the chunks of simulated loops with those of the real OpenMP runtimes. Requires GCC and
//! libomp.

use runlens_test_support::Sandbox;
use runlens_test_support::predictions::{Loops, clause};

fn assert_chunks_match(runtime: &str) {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let reference_program = Loops::build(&sandbox, runtime);
    let mut random = fastrand::Rng::with_seed(10);
    for case in 0..150 {
        let kind = ["static", "guided", "dynamic", "guided"][case % 4];
        let schedule = [
            kind.into(),
            format!("{kind},{}", random.usize(1..6)),
            format!("{kind},{}", random.usize(1..200)),
        ][case % 3]
            .clone();
        let thread_count = random.usize(1..13);
        let scale = random.usize(..3);
        let iteration_count = random.usize(1..[20, 300, 5000][scale]);
        // Only a static schedule determines which thread gets a chunk.
        let normalise_chunk =
            |[first, size, thread]: [i64; 3]| (first, size, (kind == "static").then_some(thread));
        let parse_chunk = |line: &str| {
            Vec::from_iter(line.split(' ').map(|field| field.parse().unwrap())).try_into().unwrap()
        };
        let mut expected: Vec<_> = reference_program
            .run(&schedule, thread_count, ["chunks", &iteration_count.to_string()])
            .lines()
            .map(parse_chunk)
            .map(normalise_chunk)
            .collect();
        expected.sort_unstable();
        let options = format!(
            "{} --set runtime={runtime} --set threads={thread_count} --set iterations={iteration_count}",
            clause(&schedule)
        );
        let rows = sandbox
            .run(&format!("table chunks sample:loop --set shape=random {options} --format json"))
            .json();
        let actual =
            rows.as_array().unwrap().iter().map(|row| {
                ["first", "iterations", "thread"].map(|field| row[field].as_i64().unwrap())
            });
        assert_eq!(Vec::from_iter(actual.map(normalise_chunk)), expected, "{options}");
    }
}

#[test]
fn loop_chunks_match_libgomp() {
    assert_chunks_match("libgomp");
}

#[test]
fn loop_chunks_match_libomp() {
    assert_chunks_match("libomp");
}
