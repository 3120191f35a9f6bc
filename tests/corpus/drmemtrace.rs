//! `runlens report` against the reports of DynamoRIO's `schedule_stats`.

use runlens_test_support::{Sandbox, corpus};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;

struct Corpus {
    directory: PathBuf,
    index: Value,
    sandbox: Sandbox,
}

impl Corpus {
    fn open() -> Self {
        let directory = corpus("drmemtrace");
        let index =
            serde_json::from_slice(&fs::read(directory.join("cases.json")).unwrap()).unwrap();
        Self { directory, index, sandbox: Sandbox::new(env!("CARGO_BIN_EXE_runlens")) }
    }

    fn list_cases(&self) -> impl Iterator<Item = &Value> {
        self.index["cases"].as_array().unwrap().iter()
    }

    fn resolve_path(&self, relative: &str) -> String {
        self.directory.join(relative).display().to_string()
    }

    /// Returns RunLens's report for `case`, with DynamoRIO's options translated to parameters.
    fn run_report(&self, case: &Value) -> String {
        let year = if case["peer_commit"] == "3502e28d" { 2025 } else { 2026 };
        let mut arguments = vec!["report".into(), format!("--set=preset=dynamorio-{year}")];
        arguments.extend(list_strings(&case["input"]).map(|input| self.resolve_path(input)));
        let mut options = list_strings(&case["options"]).peekable();
        while let Some(option) = options.next() {
            let value =
                options.next_if(|next| !next.starts_with('-') || next.parse::<i64>().is_ok());
            let setting = match (&option[1..], value) {
                ("jobs", _) => continue,
                (key @ "cpu_schedule_file", Some(path)) => {
                    format!("{key}={}", self.resolve_path(path))
                }
                (key, Some(value)) => format!("{key}={value}"),
                (key, None) => key
                    .strip_prefix("no_")
                    .map_or(format!("{key}=true"), |key| format!("{key}=false")),
            };
            arguments.push(format!("--set={setting}"));
        }
        self.sandbox.run_with(arguments).assert_success()
    }

    /// Returns the lines of `report` without wall-clock values, and with hash-ordered parts sorted.
    fn normalise_report(&self, report: &str) -> Vec<String> {
        let is_keyed = |group: &str| group.starts_with("  Thread ") || group.starts_with("    #");
        let mut groups: Vec<String> = Vec::new();
        for line in report.lines() {
            let wall_clock = list_strings(&self.index["about"]["never_compare"])
                .find(|ignored_label| parse_label(line) == *ignored_label);
            match (line.split_once(" threads: "), groups.last_mut()) {
                _ if wall_clock.is_some() => groups.extend(wall_clock.map(Into::into)),
                (Some((count, names)), _) => {
                    let mut names: Vec<_> = names.split(", ").collect();
                    names.sort_unstable();
                    groups.push(format!("{count} threads: {}", names.join(", ")));
                }
                (_, Some(group)) if is_keyed(group) && line.contains("..") => {
                    *group += &format!("\n{line}")
                }
                _ => groups.push(line.into()),
            }
        }
        for keyed_groups in groups.chunk_by_mut(|a, b| is_keyed(a) && is_keyed(b)) {
            keyed_groups.sort();
        }
        groups
    }
}

fn list_strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap())
}

fn parse_label(line: &str) -> &str {
    let (_, label) = line.trim_start().split_once(' ').unwrap_or_default();
    label.split(':').next().unwrap_or_default()
}

fn parse_total(report: &str, label: &str) -> u64 {
    let line = report
        .lines()
        .find(|line| parse_label(line) == label)
        .unwrap_or_else(|| panic!("no line `{label}`"));
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn report_matches_deterministic_cases() {
    let corpus = Corpus::open();
    let cases: Vec<_> = corpus
        .list_cases()
        .filter(|case| case["deterministic"] == true && case["mode"] != "serial")
        .collect();
    assert!(cases.len() >= 60);
    let describe_mismatch = |case: &&Value| {
        let reference =
            fs::read_to_string(corpus.resolve_path(case["expected"].as_str().unwrap())).unwrap();
        let actual = corpus.normalise_report(&corpus.run_report(case));
        let expected = corpus.normalise_report(&reference);
        let index = (0..actual.len().max(expected.len()))
            .find(|&index| actual.get(index) != expected.get(index))?;
        Some(format!(
            "{}, part {index}: {:?} should be {:?}",
            case["id"],
            actual.get(index),
            expected.get(index)
        ))
    };
    let mismatches: Vec<_> = cases.iter().filter_map(describe_mismatch).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn report_matches_exact_fields_of_nondeterministic_cases() {
    let corpus = Corpus::open();
    let cases: Vec<_> = corpus.list_cases().filter(|case| case["deterministic"] == false).collect();
    assert!(cases.len() >= 22);
    for case in cases {
        let report = corpus.run_report(case);
        for (field, value) in case["exact"].as_object().unwrap() {
            assert_eq!(parse_total(&report, field), *value, "{field} of {}", case["id"]);
        }
    }
}

#[test]
fn preset_2025_matches_upstream_template() {
    let corpus = Corpus::open();
    let report =
        corpus.run_report(corpus.list_cases().find(|case| case["id"] == "v4-2025").unwrap());
    let pattern = fs::read_to_string(corpus.resolve_path("expected/v4-2025.pattern")).unwrap();
    assert!(
        regex::Regex::new(&format!("(?s)^{pattern}\n$")).unwrap().is_match(&report),
        "{report}"
    );
    assert_eq!(
        (parse_total(&report, "instructions"), parse_total(&report, "total context switches")),
        (638_938, 6)
    );
}

#[test]
fn default_preset_drops_no_instructions() {
    let corpus = Corpus::open();
    let trace = corpus.resolve_path("recorded/mutex-41-threads");
    let run_with_preset = |preset: &str| {
        corpus.sandbox.run_with([
            "report",
            &trace,
            "--set=cores=8",
            "--set=sched_block_max_us=50",
            preset,
        ])
    };
    assert_eq!(
        parse_total(&run_with_preset("--set=preset=none").assert_success(), "instructions"),
        862_892
    );
    run_with_preset("--set=preset=dynamorio-2026")
        .assert_status(0, &["the early exit dropped 66031 of 862892 instructions"]);
}

#[test]
fn import_rejects_raw_tracer_output() {
    let corpus = Corpus::open();
    for case in corpus.index["must_refuse"].as_array().unwrap() {
        let directory = corpus.resolve_path(list_strings(&case["input"]).next().unwrap());
        let file = fs::read_dir(&directory).unwrap().next().unwrap().unwrap().path();
        let renamed = corpus.sandbox.write("renamed.bin", fs::read(&file).unwrap());
        let unprocessed = corpus.sandbox.copy(directory.as_ref(), "app.dir/raw").with_file_name("");
        for path in [directory.into(), file, renamed, unprocessed] {
            corpus
                .sandbox
                .run_with(["report".as_ref(), path.as_os_str()])
                .assert_status(1, &["raw2trace", "post-processed"]);
        }
    }
}

#[test]
fn truncated_file_is_incomplete_in_every_compression_format() {
    let corpus = Corpus::open();
    let files = [
        "upstream/single-files/drmemtrace.small.x64.trace",
        "upstream/single-files/offline-legacy-trace.gz",
        "upstream/simple-app-x64-v6-chunks/drmemtrace.simple_app.1674735.1533.trace.zip",
        "upstream/chase-x64-snappy/chase.20190225.185346.23699.memtrace.sz",
        "recorded/mutex-lz4/drmemtrace.mutex.05902.9235.trace.lz4",
    ];
    for file in files {
        let bytes = fs::read(corpus.resolve_path(file)).unwrap();
        let complete_count = parse_total(
            &corpus.sandbox.run_with(["report", &corpus.resolve_path(file)]).assert_success(),
            "instructions",
        );
        for length in [bytes.len() / 2, bytes.len() / 24 * 12, bytes.len() * 9 / 10] {
            corpus.sandbox.write("partial", &bytes[..length]);
            let report =
                corpus.sandbox.run("report partial").assert_status(3, &["truncated"]).stdout;
            assert!(report.contains("INCOMPLETE"), "{file} at {length}");
            assert!(
                (1..complete_count).contains(&parse_total(&report, "instructions")),
                "{file} at {length}"
            );
        }
    }
}
