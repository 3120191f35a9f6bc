//! Snapshots of the command line's output and of every table, for all samples and fixtures. After an
//! intended change, run with `INSTA_UPDATE=always` and review the diff.

use runlens_base::TaskContext;
use runlens_engine::{Config, Engine, Grouping};
use runlens_run::Run;
use runlens_table::{Cell, TableSource};
use runlens_test_support::{Sandbox, bundled_plugins, repository};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

/// Of a longer output, a snapshot keeps this many lines and the line count.
const MAX_LINE_COUNT: usize = 40;

/// Runs the inputs of one plugin, and collects the text of its snapshots.
struct Recorder {
    sandbox: Sandbox,
    engine: Engine,
    output: String,
    schemas: BTreeSet<String>,
}

impl Recorder {
    fn new() -> Self {
        let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
        let tests = repository().join("tests");
        sandbox
            .shell(&format!("cp -R '{0}/fixtures/regressions/.' '{0}/planted' .", tests.display()))
            .assert_success();
        let config = Config {
            plugin_directories: Vec::new(),
            cache_directory: Some(sandbox.path("cache")),
            ..Config::new(sandbox.executable.clone(), bundled_plugins())
        };
        let engine = Engine::start(config, &TaskContext::default()).unwrap();
        Self { sandbox, engine, output: String::new(), schemas: BTreeSet::new() }
    }

    fn record_command(&mut self, arguments: &str) {
        let result = self.sandbox.run(arguments);
        writeln!(self.output, "$ runlens {arguments}").unwrap();
        for line in result.stdout.lines().take(MAX_LINE_COUNT) {
            writeln!(self.output, "{}", line.trim_end()).unwrap();
        }
        let line_count = result.stdout.lines().count();
        writeln!(self.output, "[{line_count} lines, exit status {}]\n", result.status.unwrap())
            .unwrap();
    }

    /// Records the report of `input`, or its comparison if it has several runs, and all its tables.
    fn record_input(&mut self, input: &str) {
        let runs = self.load_runs(input);
        let command = if runs.len() > 1 { "compare" } else { "report" };
        self.record_command(&format!("{command} {input}"));
        for run in &runs {
            writeln!(self.output, "Tables of {}:", run.spec.name).unwrap();
            for name in run.list_table_names().collect::<BTreeSet<_>>() {
                let table = &**run.get_table(name).unwrap();
                self.schemas.insert(format_schema(name, table));
                writeln!(
                    self.output,
                    "  {name}: {} rows, numbers {:08x}",
                    table.rows(),
                    hash_numbers(table)
                )
                .unwrap();
            }
            self.output.push('\n');
        }
    }

    /// Returns the runs of `input` that can be read.
    fn load_runs(&self, input: &str) -> Vec<Run> {
        let task_context = TaskContext::default();
        let specs = match self.engine.resolve_sample(Path::new(input), &task_context).unwrap() {
            Some(sample) => vec![sample],
            None => self
                .engine
                .find_runs(&self.sandbox.path(input), Grouping::ByContent, None, &task_context)
                .map_or(Vec::new(), |found| found.runs),
        };
        let parts = self.engine.split_specs(&specs, &task_context).into_iter().flatten().flatten();
        parts.filter_map(|spec| self.engine.load_run(&spec, &task_context).ok()).collect()
    }

    /// Returns the entries of the fixture directory `area`, in order.
    fn list_fixtures(&self, area: &str) -> Vec<String> {
        let entries = self.sandbox.path(area).read_dir().unwrap();
        let paths: BTreeSet<PathBuf> =
            entries.map(|entry| Path::new(area).join(entry.unwrap().file_name())).collect();
        paths.iter().map(|path| path.display().to_string()).collect()
    }
}

fn format_schema(name: &str, table: &dyn TableSource) -> String {
    let columns = table.columns().iter().map(|column| {
        format!("{} {:?} {}", column.name, column.format, column.unit).trim_end().to_owned()
    });
    format!("{name}: {}", Vec::from_iter(columns).join(", "))
}

/// Returns a hash of the numeric cells of each row, which does not depend on the order of the rows.
fn hash_numbers(table: &dyn TableSource) -> u32 {
    let hash_row = |row| {
        let mut text = String::new();
        for column in 0..table.columns().len() {
            match table.cell(row, column) {
                Cell::Int(value) => write!(text, "{value},").unwrap(),
                Cell::Real(value) => write!(text, "{value:.6e},").unwrap(),
                _ => text.push(','),
            }
        }
        runlens_base::hash_content(text.as_bytes()).unwrap() as u32
    };
    (0..table.rows()).map(hash_row).fold(0, u32::wrapping_add)
}

/// Checks the samples of `plugin`, the fixtures of `areas`, and the comparisons of `pairs`.
fn check_snapshots(name: &str, plugin: Option<&str>, areas: &[&str], pairs: &[&str]) {
    let mut recorder = Recorder::new();
    let mut inputs = Vec::new();
    if let Some(plugin) = plugin {
        let samples = &recorder.engine.get_plugin(plugin).unwrap().manifest.samples;
        inputs.extend(samples.iter().map(|sample| format!("sample:{}", sample.name)));
    }
    inputs.extend(areas.iter().flat_map(|area| recorder.list_fixtures(area)));
    for input in inputs {
        recorder.record_input(&input);
    }
    for pair in pairs {
        recorder.record_command(&format!("compare {pair}"));
    }
    let schemas = Vec::from_iter(recorder.schemas).join("\n");
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("expected");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings
        .bind(|| insta::assert_snapshot!(name, format!("{}Schemas:\n{schemas}", recorder.output)));
}

#[test]
fn event_counts_match_snapshot() {
    let pairs = [
        "counts/hybrid_d_old.txt counts/hybrid_d_new.txt",
        "counts/r_old.txt counts/r5_new.txt",
        "gate/x_old.csv gate/x_new.csv",
        "gate/attached_old.txt gate/attached_new.txt",
        "pairing/old pairing/new",
    ];
    check_snapshots("counts", Some("pmu-diff"), &["counts", "pairing"], &pairs);
}

#[test]
fn gem5_runs_match_snapshot() {
    let pairs = ["gem5/prefetcher_on gem5/prefetcher_off", "gem5/itlb_v25_0 gem5/itlb_v25_1"];
    check_snapshots("gem5", Some("gem5-streamline"), &["gem5"], &pairs);
}

#[test]
fn profiles_match_snapshot() {
    let pairs = [
        "profile/hybrid_old.txt.gz profile/hybrid_new.txt.gz",
        "profile/tail_old.data profile/tail_new.data",
    ];
    check_snapshots("profiles", Some("profile-compare"), &["profile"], &pairs);
}

#[test]
fn kernel_traces_match_snapshot() {
    check_snapshots("traces", Some("trace-compass"), &["trace", "planted/tracefs"], &[]);
}

#[test]
fn simulations_match_snapshot() {
    let pairs = [
        "sample:workers sample:workers --set 2:cores=8",
        "planted/tracefs/base.txt.gz planted/tracefs/base.txt.gz --analysis 2:replay --set 2:cores=1",
    ];
    check_snapshots("simulations", Some("schedule-sim"), &[], &pairs);
}

#[test]
fn mixed_inputs_match_snapshot() {
    let pairs = ["again", "crowd", "faults", "imbalance", "lock", "sleep"]
        .map(|name| format!("planted/perf/base planted/perf/{name}"));
    check_snapshots("mixed", None, &["gate", "input"], &pairs.each_ref().map(String::as_str));
}
