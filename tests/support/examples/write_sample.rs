//! Writes the generated samples again.

use runlens_test_support::traces::Workload;
use runlens_test_support::{gem5, gem5_sample, guest, gzip, kernel_sample, sample};

fn main() {
    let workload = Workload {
        threads: 16,
        instructions_per_thread: 400_000,
        call_every: 25_000,
        instructions_per_chunk: 10_000_000,
    };
    workload.write(&sample("workers"));

    // A row of the Mandelbrot set, 1,024 points wide, at 2 ns a step.
    let steps = |x: f64, y: f64| {
        let next = |&(a, b): &(f64, f64)| {
            (a * a + b * b < 4.0).then_some((a * a - b * b + x, 2.0 * a * b + y))
        };
        std::iter::successors(Some((0.0, 0.0)), next).take(200).count()
    };
    let row = |row: u32| {
        let point =
            |column: u32| steps(f64::from(column) / 400.0 - 2.0, f64::from(row) / 400.0 - 1.25);
        format!("{row},{}\n", 2 * (0..1024).map(point).sum::<usize>())
    };
    std::fs::create_dir_all(sample("loop")).unwrap();
    std::fs::write(
        sample("loop").join("fractal.csv"),
        "iteration,cost_ns\n".to_owned() + &String::from_iter((0..1000).map(row)),
    )
    .unwrap();

    let (pair, directory) = (guest::noisy_neighbour(), kernel_sample("noisy-neighbour"));
    std::fs::create_dir_all(&directory).unwrap();
    for (name, trace) in [("host.xml.gz", pair.host), ("guest.xml.gz", pair.guest)] {
        std::fs::write(directory.join(name), gzip(&trace)).unwrap();
    }

    let (directory, stats) = (gem5_sample(), gem5_sample().join("stats.txt"));
    gem5::Simulation { dumps: 90, ..Default::default() }.write(&directory);
    std::fs::write(directory.join("stats.txt.gz"), gzip(&std::fs::read(&stats).unwrap())).unwrap();
    std::fs::remove_file(stats).unwrap();
}
