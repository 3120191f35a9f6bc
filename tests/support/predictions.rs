//! Predictions beside real runs: of `tests/programs/predicted.c`, and of `loops.c`.

use crate::{CommandOutput, Sandbox, repository};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Prediction {
    pub program: String,
    /// In nanoseconds. The second is a median.
    pub times: [f64; 2],
}

impl Prediction {
    /// For a folder that `record-predicted` has written.
    pub fn all(sandbox: &Sandbox, directory: &Path) -> Vec<Self> {
        let of = |line: &str| {
            let (program, times) = line.split_once('\t').unwrap();
            let mut times: Vec<i64> = times.split('\t').map(|time| time.parse().unwrap()).collect();
            times.sort_unstable();
            let mut command = sandbox.command();
            command.args([
                "table",
                "metrics",
                "--format=json",
                "--analysis=replay",
                "--set=process=predicted",
                "--set=cores=2",
            ]);
            let metrics =
                CommandOutput::capture(command.arg(directory.join(format!("{program}.txt.gz"))))
                    .json();
            let row = metrics
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["name"] == "predicted wall time")
                .unwrap();
            Self {
                program: program.into(),
                times: [row["value"].as_f64().unwrap(), times[times.len() / 2] as f64],
            }
        };
        std::fs::read_to_string(directory.join("measured.tsv")).unwrap().lines().map(of).collect()
    }

    pub fn error(&self) -> f64 {
        self.times[0] / self.times[1] - 1.0
    }

    pub fn median_error(all: &[Self]) -> f64 {
        let mut errors: Vec<_> = all.iter().map(|prediction| prediction.error().abs()).collect();
        errors.sort_by(f64::total_cmp);
        errors[(errors.len() - 1) / 2].midpoint(errors[errors.len() / 2])
    }
}

/// `loops.c`, linked to `libgomp` or `libomp`.
pub struct Loops(PathBuf);

impl Loops {
    pub fn build(sandbox: &Sandbox, runtime: &str) -> Self {
        let (object, program) = (sandbox.path("loops.o"), sandbox.path(runtime));
        let source = repository().join("tests/programs/loops.c");
        CommandOutput::capture(
            Command::new("gcc").args(["-O1", "-fopenmp", "-c", "-o"]).arg(&object).arg(source),
        )
        .assert_success();
        let library = if runtime == "libomp" { "-l:libomp.so.5" } else { "-lgomp" };
        CommandOutput::capture(
            Command::new("gcc").arg(&object).args([library, "-o"]).arg(&program),
        )
        .assert_success();
        Self(program)
    }

    pub fn run(&self, schedule: &str, threads: usize, arguments: [&str; 2]) -> String {
        let mut command = Command::new(&self.0);
        command
            .env("OMP_SCHEDULE", schedule)
            .env("OMP_NUM_THREADS", threads.to_string())
            .env("OMP_PROC_BIND", "true");
        CommandOutput::capture(command.args(arguments)).assert_success()
    }
}

/// The options that say the same as a value of `OMP_SCHEDULE`.
pub fn clause(schedule: &str) -> String {
    let (kind, chunk) = schedule.split_once(',').unwrap_or((schedule, "0"));
    format!("--set schedule={kind} --set chunk={chunk}")
}
