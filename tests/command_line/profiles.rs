//! Function profiles: pairing, ranking and the findings of a comparison.

use crate::{rows, sandbox};
use runlens_test_support::{Sandbox, profiles_sample};
use serde_json::Value;

/// A row of MAQAO's function table.
struct MaqaoFunction {
    name: &'static str,
    source: &'static str,
    seconds: u32,
    thread_count: u32,
}

impl MaqaoFunction {
    fn new(name: &'static str, seconds: u32, thread_count: u32) -> Self {
        Self { name, source: "", seconds, thread_count }
    }
}

fn write_maqao_run(sandbox: &Sandbox, directory: &str, functions: &[MaqaoFunction]) {
    let wall_seconds: u32 = functions.iter().map(|function| function.seconds).sum();
    let mut csv = String::from(
        "function_id;module;function_name;source_info;time_p;time_s;time_s_max;nb_threads;\n",
    );
    for MaqaoFunction { name, source, seconds, thread_count } in functions {
        let coverage = f64::from(100 * seconds) / f64::from(wall_seconds);
        csv += &format!("1;app;{name};{source};{coverage};{seconds};{seconds};{thread_count};\n");
    }
    sandbox.write(&format!("{directory}/lprof_functions.csv"), csv);
}

/// Returns `FUNCTION CHANGE` for each row of the table `side_by_side`.
fn list_changes(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let format_row = |row: &Value| {
        format!("{} {}", row["function"].as_str().unwrap(), row["change_B"].as_f64().unwrap())
    };
    rows(sandbox, &format!("side_by_side {arguments}")).iter().map(format_row).collect()
}

#[test]
fn compare_identifies_cause_of_each_loop_schedule() {
    let sandbox = sandbox();
    sandbox.copy(&profiles_sample(), "p");
    let check_schedule = |schedule: &str, expected_cause: &str, expected_function: &str| {
        let arguments = format!("compare p/guided.txt.gz p/{schedule}.txt.gz --format json");
        let comparison = sandbox.run(&arguments).json()["comparisons"][0].take();
        let findings = &comparison["findings"];
        assert!(findings[1]["text"].as_str().unwrap().starts_with(expected_cause), "{findings}");
        assert_eq!(comparison["verdict"], "slower");
        let changes = comparison["changes"].as_array().unwrap();
        let largest_change = changes.iter().find(|change| change["scope"] != "").unwrap();
        assert_eq!(largest_change["scope"], expected_function);
        assert_eq!(largest_change["significant"], true);
    };
    check_schedule("dynamic", "Scheduling overhead adds", "gomp_iter_dynamic_next");
    check_schedule("static", "In static.txt.gz, load imbalance", "gomp_team_barrier_wait_end");
}

#[test]
fn clones_pair_by_source_lines_sum_or_parameter() {
    let sandbox = sandbox();
    let create_clone =
        |name, source, seconds| MaqaoFunction { name, source, seconds, thread_count: 2 };
    write_maqao_run(
        &sandbox,
        "a",
        &[
            create_clone("f.extracted.18", "m.c:114-126", 25),
            create_clone("f.extracted", "m.c:140-150", 2),
        ],
    );
    for (directory, source) in [("b", "m.c:113-125"), ("moved", "m.c:513-525")] {
        let clones = [
            create_clone("f.extracted", source, 31),
            create_clone("f.extracted.3", "m.c:139-149", 1),
        ];
        write_maqao_run(&sandbox, directory, &clones);
    }
    write_maqao_run(&sandbox, "renamed", &[MaqaoFunction::new("g", 30, 2)]);
    assert_eq!(list_changes(&sandbox, "a b"), ["f at m.c:114-126 6", "f at m.c:140-150 -1"]);
    assert_eq!(list_changes(&sandbox, "a moved"), ["f 5"]);
    assert_eq!(list_changes(&sandbox, "a renamed"), ["g 30", "f -27"]);
    assert_eq!(list_changes(&sandbox, "a renamed --set pairs=g=f"), ["f 3"]);
}

#[test]
fn scaling_reports_efficiency_and_serial_part() {
    let sandbox = sandbox();
    for (run_index, thread_count) in [1, 4].into_iter().enumerate() {
        let functions = [
            MaqaoFunction::new("solve", 40 / thread_count, thread_count),
            MaqaoFunction::new("load", 10, 1),
        ];
        write_maqao_run(&sandbox, &format!("run/shared/lprof_npsu_run_{run_index}"), &functions);
    }
    let text = sandbox.run("compare run").assert_success();
    let phrases = [
        "run_1 on 4 threads has a speed-up of 2.50",
        "1.60 times faster still",
        "a serial part of 10 s, mostly load",
    ];
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{text}");
    assert_eq!(rows(&sandbox, "efficiency run")[1]["efficiency_pct"], 62.5);
}

#[test]
fn page_without_table_fails_alone_and_is_skipped_in_directory() {
    let sandbox = sandbox();
    sandbox.write("all/index.html", "<html><body>Global</body></html>");
    sandbox.write("all/stacks", "main;f 3\nmain;g 1\n");
    sandbox.run("report all/index.html").assert_status(1, &["no function table"]);
    assert_eq!(rows(&sandbox, "functions all")[0]["coverage_pct"], 75.0);
}

#[test]
fn folded_format_is_detected_with_long_first_stack() {
    let sandbox = sandbox();
    sandbox.write("long", format!("main;{} 3\nmain;short 1\n", "template_".repeat(20_000)));
    let table = sandbox.run("table functions long --format json").json();
    let coverages =
        table.as_array().unwrap().iter().map(|row| row["coverage_pct"].as_f64().unwrap());
    assert_eq!(Vec::from_iter(coverages.filter(|&coverage| coverage > 0.0)), [75.0, 25.0]);
}
