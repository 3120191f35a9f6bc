//! Which runs are compared with which, and which runs fail.

use crate::create_sandbox;
use runlens_test_support::{Sandbox, format_perf_stat, gem5_sample};
use serde_json::{Value, json};
use std::os::unix::fs::symlink;

const ONE_SECOND: [f64; 3] = [1.0, 1.01, 0.99];
const THREE_SECONDS: [f64; 3] = [3.0, 3.01, 2.99];

/// Returns the JSON report of a gate that must exit with `expected_status`.
#[track_caller]
fn run_gate(sandbox: &Sandbox, arguments: &str, expected_status: i32) -> Value {
    let output =
        sandbox.shell(&format!("runlens compare --fail-if-slower 5% --format json {arguments}"));
    serde_json::from_str(&output.assert_status(expected_status, &[]).stdout).unwrap()
}

/// Returns `BASE | OTHER | VERDICT` for each comparison.
fn list_verdicts(report: &Value) -> Vec<String> {
    let format_comparison = |comparison: &Value| {
        ["base", "other", "verdict"].map(|key| comparison[key].as_str().unwrap()).join(" | ")
    };
    report["comparisons"].as_array().unwrap().iter().map(format_comparison).collect()
}

#[test]
fn directories_and_shell_patterns_pair_by_name() {
    let sandbox = create_sandbox("pairing");
    let expected =
        ["old/a_solve.txt | new/a_solve.txt | same", "old/b_parse.txt | new/b_parse.txt | slower"];
    for arguments in ["old new", "old/* new/*", "old new --as each"] {
        assert_eq!(list_verdicts(&run_gate(&sandbox, arguments, 4)), expected);
    }
    assert_eq!(
        list_verdicts(&run_gate(&sandbox, "old old", 0))[1],
        "b_parse.txt (A) | b_parse.txt (B) | same"
    );
    assert_eq!(list_verdicts(&run_gate(&sandbox, "old new --no-pairing", 0)).len(), 3);
    let csv = sandbox.run("compare old new --format csv").assert_success();
    assert!(csv.starts_with("pair,name,") && csv.contains("\nb_parse.txt,elapsed time,"), "{csv}");
}

#[test]
fn commands_and_regions_pair_by_name() {
    let sandbox = create_sandbox("pairing");
    let report = run_gate(&sandbox, "suite_old.txt suite_new.txt", 4);
    assert_eq!(
        list_verdicts(&report)[1],
        "suite_old.txt/./bench parse | suite_new.txt/./bench parse | slower"
    );
    assert_eq!(report["comparisons"][1]["pair"], "./bench parse");
    run_gate(&sandbox, "likwid_old.txt likwid_same.txt", 0);
    let slower =
        run_gate(&sandbox, "likwid_old2.txt likwid_slower2.txt", 4)["comparisons"][1].take();
    assert!(slower["pair"].as_str().unwrap().starts_with("output"));
    assert!((slower["duration"]["ratio"].as_f64().unwrap() - 9.0).abs() < 1e-9);
}

#[test]
fn commands_pair_across_build_directories_and_orders() {
    let sandbox = create_sandbox("pairing");
    sandbox.write(
        "a.txt",
        format_perf_stat("old/bench x", &THREE_SECONDS)
            + &format_perf_stat("old/bench y", &ONE_SECOND),
    );
    sandbox.write(
        "b.txt",
        format_perf_stat("new/bench y", &THREE_SECONDS)
            + &format_perf_stat("new/bench x", &THREE_SECONDS),
    );
    let expected = ["old/bench x | new/bench x | same", "old/bench y | new/bench y | slower"];
    assert_eq!(list_verdicts(&run_gate(&sandbox, "a.txt b.txt", 4)), expected);

    sandbox.write("one.txt", format_perf_stat("old/bench y", &THREE_SECONDS));
    let report = run_gate(&sandbox, "a.txt one.txt", 4);
    assert_eq!(list_verdicts(&report), ["old/bench y | one.txt | slower"]);
    assert_eq!(report["unpaired"], json!(["old/bench x"]));
}

#[test]
fn unpaired_runs_are_listed_in_every_format() {
    let sandbox = create_sandbox("pairing");
    sandbox.write("new/added.txt", format_perf_stat("./added", &ONE_SECOND));
    for format in ["text", "json", "markdown", "html", "csv"] {
        let output = sandbox.run(&format!("compare old new --format {format}")).assert_success();
        assert!(
            output.to_lowercase().contains("unpaired") && output.contains("added.txt"),
            "{output}"
        );
    }
}

#[test]
fn gate_refuses_suites_with_no_common_name() {
    let sandbox = create_sandbox("pairing");
    for name in ["fft", "lu"] {
        sandbox.write(&format!("other/{name}.txt"), format_perf_stat(name, &ONE_SECOND));
    }
    sandbox.run("compare old other --fail-if-slower 5%").assert_status(1, &["share no run name"]);
    sandbox.run("compare old other").assert_status(0, &["share no run name"]);
}

#[test]
fn repeats_within_suites_pair_by_name() {
    let sandbox = create_sandbox("pairing");
    for (index, (short, long)) in ONE_SECOND.into_iter().zip(THREE_SECONDS).enumerate() {
        for (path, seconds) in [("a/x", long), ("a/y", short), ("b/x", long), ("b/y", long)] {
            sandbox.write(&format!("{path}-{index}.txt"), format_perf_stat(&path[2..], &[seconds]));
        }
    }
    assert_eq!(
        list_verdicts(&run_gate(&sandbox, "a b --as repeats", 4)),
        ["a/x | b/x | same", "a/y | b/y | slower"]
    );
    assert_eq!(
        list_verdicts(&run_gate(&sandbox, "suite_old.txt suite_new.txt --as repeats", 4)).len(),
        2
    );
}

#[test]
fn run_option_accepts_printed_and_repeated_names() {
    let sandbox = create_sandbox("pairing");
    let expected = ["suite_old.txt/./bench parse | suite_new.txt/./bench parse | slower"];
    for selection in [
        "--run './bench parse'",
        "--run './bench parse' --run './bench parse'",
        "--run 'suite_old.txt/./bench parse' --run 'suite_new.txt/./bench parse'",
    ] {
        assert_eq!(
            list_verdicts(&run_gate(
                &sandbox,
                &format!("suite_old.txt suite_new.txt {selection}"),
                4
            )),
            expected
        );
    }
    sandbox
        .shell("runlens report suite_new.txt --run 'suite_new.txt/./bench parse'")
        .assert_success();
}

#[test]
fn extra_recordings_and_backups_do_not_split_a_run() {
    let sandbox = create_sandbox("pairing");
    let check = |expected_unpaired: Value| {
        let report = run_gate(&sandbox, "extra-file/before extra-file/after", 4);
        let [comparison] = &report["comparisons"].as_array().unwrap()[..] else {
            panic!("{report}")
        };
        assert_eq!(
            (&comparison["duration"]["ratio"], &report["unpaired"]),
            (&json!(2.0), &expected_unpaired)
        );
    };
    check(json!(["report_faults.txt"]));
    sandbox.shell("cd extra-file/before; mv report_faults.txt faults.txt").assert_success();
    check(json!(["faults.txt", "report.txt"]));
    sandbox
        .shell(
            "cd extra-file/before; mv faults.txt report.txt.old; cp ../after/stat.txt stat.txt.old",
        )
        .assert_success();
    check(json!([]));
}

#[test]
fn failed_runs_are_named_in_every_format() {
    let sandbox = create_sandbox("pairing");
    for format in ["text", "json", "markdown", "html", "csv", "tsv"] {
        let output =
            sandbox.run(&format!("compare failed-runs --fail-if-slower 5% --format {format}"));
        let output = output.assert_status(3, &["3-empty.txt", "4-perf-refused.txt"]);
        assert!(
            output.stdout.contains("3-empty.txt") && output.stdout.contains("4-perf-refused.txt"),
            "{}",
            output.stdout
        );
    }
    assert_eq!(run_gate(&sandbox, "failed-runs/*", 3)["diagnostics"].as_array().unwrap().len(), 2);
    sandbox.write("new/b_parse.txt", "");
    assert_eq!(run_gate(&sandbox, "old new", 3)["unpaired"], json!(["b_parse.txt"]));
}

#[test]
fn unrelated_files_are_not_failed_runs() {
    let sandbox = create_sandbox("pairing");
    for name in [
        "README.txt",
        "notes.txt",
        "run.sh",
        "stderr.txt",
        "report.txt",
        "plots/time.png",
        "build.log",
    ] {
        sandbox.write(
            &format!("old/{name}"),
            if name == "stderr.txt" { "" } else { "no error occurred" },
        );
    }
    assert_eq!(run_gate(&sandbox, "old old", 0)["diagnostics"], json!([]));
}

#[test]
fn simulation_without_statistics_is_a_failed_run() {
    let sandbox = create_sandbox("pairing");
    for name in ["sweep/a", "sweep/b"] {
        sandbox.copy(&gem5_sample(), name);
    }
    sandbox.write(
        "sweep/crashed/config.ini",
        std::fs::read(gem5_sample().join("config.ini")).unwrap(),
    );
    std::fs::create_dir(sandbox.path("sweep/queued")).unwrap();
    symlink("absent", sandbox.path("sweep/unmounted")).unwrap();
    sandbox
        .run("compare sweep --fail-if-slower 5%")
        .assert_status(3, &["crashed", "queued", "unmounted"]);
}

#[test]
fn failed_baseline_is_named_and_disables_gate() {
    let sandbox = create_sandbox("pairing");
    sandbox.write("failed-baseline/4-patch.txt", format_perf_stat("./bench", &THREE_SECONDS));
    for paths in ["failed-baseline", "failed-baseline/*"] {
        let report = run_gate(&sandbox, paths, 3);
        let diagnostic = &report["diagnostics"][1];
        assert!(diagnostic["file"].as_str().unwrap().ends_with("1-baseline.txt"), "{diagnostic}");
        assert!(
            diagnostic["message"].as_str().unwrap().contains("2-patch.txt takes its role"),
            "{diagnostic}"
        );
    }
    sandbox.run("compare failed-baseline --run 2-patch.txt --run 3-patch.txt").assert_success();
}

#[test]
fn workspace_finds_runs_by_name() {
    let sandbox = create_sandbox("pairing");
    let report = run_gate(&sandbox, "reordered/suite.runlens", 0);
    assert_eq!(list_verdicts(&report), ["./bench solve | ./bench parse | faster"]);
    assert_eq!(report["comparisons"][0]["duration"]["base"], 10_010_000_000.0);
    for commands in [&["./bench parse"][..], &["./bench parse", "./bench load"]] {
        sandbox.write(
            "reordered/suite.txt",
            String::from_iter(
                commands.iter().map(|command| format_perf_stat(command, &ONE_SECOND)),
            ),
        );
        sandbox
            .run("compare reordered/suite.runlens")
            .assert_status(1, &["`./bench solve` is no longer there"]);
    }
}

#[test]
fn latest_link_is_read_once() {
    let sandbox = create_sandbox("pairing");
    for name in ["sweep/run_a", "sweep/run_b"] {
        sandbox.copy(&gem5_sample(), name);
    }
    symlink("run_b", sandbox.path("sweep/latest")).unwrap();
    assert_eq!(list_verdicts(&run_gate(&sandbox, "sweep", 0)), ["run_a | run_b | same"]);
    assert_eq!(list_verdicts(&run_gate(&sandbox, "sweep/*", 0)), ["run_a | run_b | same"]);
    symlink("b_parse.txt", sandbox.path("old/0-latest.txt")).unwrap();
    assert_eq!(
        list_verdicts(&run_gate(&sandbox, "old", 0)),
        ["a_solve.txt | b_parse.txt | faster"]
    );
}

#[test]
fn runs_with_different_configurations_are_not_repeats() {
    let sandbox = create_sandbox("pairing");
    let config = std::fs::read_to_string(gem5_sample().join("config.ini")).unwrap();
    for width in [2, 4, 8] {
        sandbox.copy(&gem5_sample(), &format!("sweep/width_{width}"));
        sandbox.write(
            &format!("sweep/width_{width}/config.ini"),
            format!("{config}\n[system.extra]\nwidth={width}\n"),
        );
        sandbox.write(
            &format!("threads/t{width}.txt"),
            format_perf_stat(&format!("./app -j {width}"), &[1.0]),
        );
    }
    let expected = ["width_2 | width_4 | same", "width_2 | width_8 | same"];
    assert_eq!(list_verdicts(&run_gate(&sandbox, "sweep --as repeats", 0)), expected);
    sandbox.shell("rm sweep/*/config.*").assert_success();
    assert_eq!(list_verdicts(&run_gate(&sandbox, "sweep --as repeats", 0)), expected);
    sandbox.run("compare threads --as repeats").assert_status(0, &["not all repeats"]);
    for count in [2, 4] {
        sandbox.write(&format!("omp/app_t{count}.txt"), format_perf_stat("./app", &[1.0]));
    }
    sandbox.run("compare omp --as repeats").assert_status(0, &["not all repeats"]);
}

#[test]
fn runs_with_equal_file_and_directory_names_get_distinct_names() {
    let sandbox = create_sandbox("pairing");
    for directory in ["x", "y"] {
        sandbox.write(&format!("{directory}/out/stat.txt"), format_perf_stat("./app", &ONE_SECOND));
    }
    assert_eq!(
        list_verdicts(&run_gate(&sandbox, "x/out y/out", 0)),
        ["x/out/stat.txt | y/out/stat.txt | same"]
    );
}
