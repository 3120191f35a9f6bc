//! Generated inputs of every format, each of which grows in one direction.

use crate::comparing::counts;
use runlens_test_support::analyses::{calls, example, threads};
use runlens_test_support::counts::Counting;
use runlens_test_support::gem5::Simulation;
use runlens_test_support::kernel::{Format, Schedule};
use runlens_test_support::perf_data::Recording;
use runlens_test_support::traces::Workload;
use std::fs;
use std::path::Path;

pub struct Shape {
    /// What the large size has.
    pub name: &'static str,
    /// Writes a file or a folder of size 1 or 10. The last argument tells the two runs apart.
    pub write: fn(&Path, u64, u64),
    /// What to do with the run `a`, besides the report and the comparison.
    pub jobs: &'static [&'static str],
}

const SCHEDULES: &[&str] = &[
    "report a --set cores=256",
    "table sweep a --set sweep=cores=1..8",
    "table spans a -o out.parquet",
];
const KERNEL: &[&str] = &[
    "report a --set tid=1005",
    "report a --set analysis_file=threads.xml",
    "report a --set analysis_file=calls.xml",
    "report a --set analysis_file=example.xml",
    "report a --analysis replay --set process=worker-5 --set cores=4",
    "table events a -o out.csv",
    "table events a -o out.json",
    "table events a -o out.parquet",
];
const COUNTS: &[&str] = &["table totals a -o out.csv", "compare a b --analysis autoperf"];
const GEM5: &[&str] =
    &["table stats a -o out.csv", "export apc a -o out.apc", "export ini a -o out.ini"];
const PROFILES: &[&str] = &["table functions a -o out.csv", "table side_by_side a b -o out.csv"];

pub const SHAPES: &[Shape] = &[
    Shape {
        name: "drmemtrace, 40 million instructions",
        write: |path, size, run| workload(16, 250_000 * size + 1000 * run).write(path),
        jobs: SCHEDULES,
    },
    Shape {
        name: "drmemtrace, 10,000 threads",
        write: |path, size, run| workload(1000 * size, 2000 + 100 * run).write(path),
        jobs: SCHEDULES,
    },
    Shape {
        name: "loop, a million iterations",
        write: |path, size, run| {
            lines(path, "cost\n", 100_000 * size, |at| (at * 7919 % 1000 + 100 * run).to_string())
        },
        jobs: &[
            "report a --set schedule=dynamic --set threads=256",
            "table chunks a --set schedule=dynamic -o out.csv",
        ],
    },
    Shape {
        name: "ftrace, 2 million events",
        write: |path, size, run| kernel(Format::Ftrace, path, 50_000 * size + run, 8, 400),
        jobs: KERNEL,
    },
    Shape {
        name: "CTF, 10,000 threads on 256 CPUs",
        write: |path, size, run| {
            kernel(Format::Ctf, path, 25_000 * size + run, 256 * size / 10, 1000 * size)
        },
        jobs: KERNEL,
    },
    Shape {
        name: "XML trace, a million events",
        write: |path, size, run| kernel(Format::Xml, path, 25_000 * size + run, 64, 1000),
        jobs: &[],
    },
    Shape {
        name: "markers, 100,000 deep",
        write: |path, size, run| {
            let depth = 10_000 * size;
            lines(path, "# tracer: nop\n", 2 * depth, |at| {
                let mark = if at < depth { format!("B|1|level {at}") } else { "E|1".into() };
                format!("app-1 [000] ..... 1.{:06}: tracing_mark_write: {mark}", at * (2 + run))
            })
        },
        jobs: &[],
    },
    Shape {
        name: "perf stat, a million metrics",
        write: |path, size, run| fs::write(path, counts(run, 100_000 * size)).unwrap(),
        jobs: COUNTS,
    },
    Shape {
        name: "perf stat, 256 CPUs in 100 intervals",
        write: |path, size, run| {
            Counting { events: 40, cpus: 256, intervals: 10 * size as u32 }.write_perf(path, run)
        },
        jobs: COUNTS,
    },
    Shape {
        name: "autoperf, 10,000 events",
        write: |path, size, run| {
            Counting { events: 1000 * size as u32, cpus: 8, intervals: 20 }.write_results(path, run)
        },
        jobs: COUNTS,
    },
    Shape {
        name: "gem5, 2,000 dumps",
        write: |path, size, run| simulation(16, 200 * size, run).write(path),
        jobs: GEM5,
    },
    Shape {
        name: "gem5, 2,560 cores",
        write: |path, size, run| simulation(256 * size, 10, run).write(path),
        jobs: GEM5,
    },
    Shape {
        name: "folded stacks, 200,000 functions",
        write: |path, size, run| {
            lines(path, "", 20_000 * size, |at| {
                format!("main;part_{};work_{at} {}", at % 100, 1 + at % 50 + run)
            })
        },
        jobs: PROFILES,
    },
    Shape {
        name: "folded stacks, 2,000 deep",
        write: |path, size, run| {
            let frames =
                |at| (0..200 * size).map(move |depth| format!("call_{};", depth % (at + 1)));
            lines(path, "", 200, |at| {
                format!("{}leaf {}", String::from_iter(frames(at)), 1 + at + run)
            })
        },
        jobs: PROFILES,
    },
    Shape {
        name: "folded stacks, names of 100,000 letters",
        write: |path, size, run| {
            lines(path, "", 200, |at| {
                format!("main;f{at}_{} {}", "long_name_".repeat(1000 * size as usize), 1 + at + run)
            })
        },
        jobs: PROFILES,
    },
    Shape {
        name: "perf script, 10,000 threads",
        write: |path, size, run| {
            lines(path, "", 30_000 * size, |at| {
                let (tid, time) = (1000 + at % (1000 * size), (at * (10 + run)) as f64 / 1e6);
                format!(
                    "app {tid} {time:.6}: 250000 cpu-clock:\n\t 1234 work_{}+0x10 (/bin/app)\n\t 1000 main+0x20 (/bin/app)\n",
                    at % 997
                )
            })
        },
        jobs: PROFILES,
    },
    Shape {
        name: "perf.data, 10,000 processes",
        write: |path, size, run| {
            Recording {
                processes: 1000 * size,
                modules: 100,
                samples: (100_000 + 5000 * run) * size,
            }
            .write(path)
        },
        jobs: PROFILES,
    },
    Shape {
        name: "MAQAO's CSV, 100,000 functions",
        write: |path, size, run| {
            let heading = "function_id;module;function_name;time_p;time_s;nb_threads;\n";
            lines(path, heading, 10_000 * size, |at| {
                format!(
                    "{at};lib{}.so;work_{at};{};{};8;",
                    at % 50,
                    0.01 / size as f64,
                    1 + at % 50 + run
                )
            })
        },
        jobs: PROFILES,
    },
    Shape {
        name: "MAQAO's page, 100,000 functions",
        write: |path, size, run| {
            let heading = "<html><table id=compared_functions_table><tr><th>Name<th>Module<th>Coverage (%)<th>Time (s)\n";
            lines(path, heading, 10_000 * size, |at| {
                let end = if at + 1 == 10_000 * size { "</table>" } else { "" };
                format!(
                    "<tr><td>work_{at}<td>lib{}.so<td>{}<td>{}{end}",
                    at % 50,
                    0.01 / size as f64,
                    1 + at % 50 + run
                )
            })
        },
        jobs: PROFILES,
    },
    Shape {
        name: "a folder of 200 runs",
        write: |path, size, run| {
            fs::create_dir_all(path).unwrap();
            (0..10 * size).for_each(|at| {
                fs::write(path.join(format!("run-{at}.csv")), counts(at + 100 * run, 500)).unwrap()
            })
        },
        jobs: &["table by_run a b -o out.csv"],
    },
];

/// Puts the files that jobs name into a folder.
pub fn copy_analyses(directory: &Path) {
    for (file, name) in
        [(threads(), "threads.xml"), (calls(), "calls.xml"), (example(), "example.xml")]
    {
        fs::copy(file, directory.join(name)).unwrap();
    }
}

fn workload(threads: u64, instructions_per_thread: u64) -> Workload {
    Workload {
        threads,
        instructions_per_thread,
        call_every: 1000,
        instructions_per_chunk: 1_000_000,
    }
}

fn kernel(format: Format, path: &Path, switches: u64, cpus: u64, threads: u64) {
    let [switches, cpus, threads] = [switches, cpus, threads].map(|count| count as usize);
    Schedule { switches, cpus, threads, is_mixed: true }.write(format, path);
}

fn simulation(cores: u64, dumps: u64, run: u64) -> Simulation {
    Simulation { cores, dumps, l2_kib: 512 << run, ..Simulation::default() }
}

fn lines(path: &Path, heading: &str, count: u64, line: impl Fn(u64) -> String) {
    fs::write(path, heading.to_owned() + &String::from_iter((0..count).map(|at| line(at) + "\n")))
        .unwrap();
}
