//! Verdicts, `--fail-if-slower`, and what each output format states.

use crate::create_sandbox;
use runlens_test_support::{CommandOutput, Sandbox, format_perf_stat};
use serde_json::{Value, json};

const FORMATS: [&str; 6] = ["text", "json", "markdown", "html", "csv", "tsv"];

fn run_gate(sandbox: &Sandbox, arguments: &str) -> CommandOutput {
    sandbox.run(&format!("compare --fail-if-slower 5% {arguments}"))
}

/// Returns the first comparison of a gate that must exit with `expected_status`.
#[track_caller]
fn get_comparison(sandbox: &Sandbox, arguments: &str, expected_status: i32) -> Value {
    let output = run_gate(sandbox, &format!("{arguments} --format json"))
        .assert_status(expected_status, &[]);
    serde_json::from_str::<Value>(&output.stdout).unwrap()["comparisons"][0].take()
}

#[test]
fn two_repeats_and_outlier_fail_gate() {
    let sandbox = create_sandbox("gate");
    assert_eq!(get_comparison(&sandbox, "two_old.txt two_new.txt", 4)["verdict"], "slower");
    for candidate in ["five_new.txt", "five_new_outlier.txt"] {
        run_gate(&sandbox, &format!("five_old.txt {candidate}"))
            .assert_status(4, &["too slow", "more than 5% slower"]);
    }
    let comparison = get_comparison(&sandbox, "five_old.txt five_new_outlier.txt", 4);
    assert_eq!(comparison["duration"]["ratio"], 1.51);
    assert_eq!(comparison["changes"][0]["significant"], true);
    assert_eq!(
        get_comparison(&sandbox, "five_new_outlier.txt five_old.txt", 0)["verdict"],
        "faster"
    );
}

#[test]
fn unproven_slowdown_is_inconclusive_and_exits_5() {
    let sandbox = create_sandbox("gate");
    sandbox.write("a.txt", format_perf_stat("./app", &[0.9, 1.0, 1.1]));
    sandbox.write("b.txt", format_perf_stat("./app", &[1.0, 1.12, 1.25]));
    run_gate(&sandbox, "a.txt b.txt")
        .assert_status(5, &["inconclusive", "may be more than 5% slower", "repeats of each run"]);
    let comparison = get_comparison(&sandbox, "a.txt b.txt", 5);
    assert_eq!(
        (&comparison["verdict"], &comparison["repeats_needed"]),
        (&json!("inconclusive"), &json!(19))
    );
    let findings = comparison["findings"].as_array().unwrap();
    assert!(
        findings[0]["text"].as_str().unwrap().starts_with("b.txt may be 12.0% slower than a.txt")
    );
    assert!(findings.iter().all(|finding| finding["bearing"] == "remark"), "{findings:?}");
    sandbox.run("compare a.txt b.txt").assert_success();
    run_gate(&sandbox, "b.txt a.txt").assert_success();
}

#[test]
fn estimate_past_tight_limit_never_passes() {
    let sandbox = create_sandbox("gate");
    sandbox.write("a.txt", format_perf_stat("./app", &[1.0]));
    sandbox.write("b.txt", format_perf_stat("./app", &[1.03]));
    assert_eq!(get_comparison(&sandbox, "a.txt b.txt", 0)["verdict"], "same");
    let output = sandbox
        .run("compare a.txt b.txt --fail-if-slower 1%")
        .assert_status(5, &["About 5 repeats"]);
    assert!(output.stdout.starts_with("b.txt may be 3.0% slower"), "{}", output.stdout);
}

#[test]
fn profile_has_no_assumed_interval() {
    let sandbox = create_sandbox("gate");
    let output = sandbox
        .run("compare profile_old.txt.gz profile_new.txt.gz --fail-if-slower 1%")
        .assert_status(5, &[]);
    assert!(!output.stdout.contains("interval"), "{}", output.stdout);
}

#[test]
fn separated_output_is_judged_by_elapsed_time() {
    let sandbox = create_sandbox("gate");
    let get_ratio = |arguments, status| {
        get_comparison(&sandbox, arguments, status)["duration"]["ratio"].as_f64().unwrap()
    };
    assert!((30.0..32.0).contains(&get_ratio("x_old.csv x_new.csv", 4)));
    assert!((get_ratio("x_serial.csv x_parallel.csv", 0) - 1.0 / 3.0).abs() < 0.01);
}

#[test]
fn headline_names_cpu_time_of_attached_process() {
    let sandbox = create_sandbox("gate");
    let output =
        run_gate(&sandbox, "attached_old.txt attached_new.txt").assert_status(4, &["CPU time"]);
    assert!(
        output.stdout.starts_with("attached_new.txt uses 3.00 times as much CPU time as"),
        "{}",
        output.stdout
    );
}

#[test]
fn incomplete_run_exits_3_and_is_named_in_every_format() {
    let sandbox = create_sandbox("gate");
    let pairs = [
        ("whole.txt", "truncated.txt"),
        ("ok.txt", "segfault.txt"),
        ("base.ftrace", "truncated.ftrace"),
        ("base.ftrace", "overwritten.ftrace"),
    ];
    for (complete, incomplete) in pairs {
        for format in FORMATS {
            let output = run_gate(&sandbox, &format!("{complete} {incomplete} --format {format}"))
                .assert_status(3, &[incomplete]);
            let is_named = |line: &str| {
                line.contains(incomplete) && line.to_lowercase().contains("incomplete")
            };
            assert!(output.stdout.lines().any(is_named), "{format}: {}", output.stdout);
        }
        run_gate(&sandbox, &format!("{incomplete} {complete}")).assert_status(3, &[incomplete]);
    }
    assert_eq!(get_comparison(&sandbox, "ok.txt segfault.txt", 3)["verdict"], "unknown");
}

#[test]
fn warnings_reach_documents_without_absolute_paths() {
    let sandbox = create_sandbox("profile");
    let directory = sandbox.path("").display().to_string();
    sandbox.write("binaries/readme", "");
    for format in ["json", "markdown", "html"] {
        let arguments = format!(
            "compare tail_old.data lost_samples.data --set 2:symfs=binaries --format {format}"
        );
        let output = sandbox.run(&arguments).assert_status(0, &["warning", "lost"]);
        let document = output.stdout.replace('\\', "");
        assert!(
            document.to_lowercase().contains("warning") && document.contains("lost_samples.data"),
            "{document}"
        );
        assert!(!document.contains(directory.trim_end_matches('/')), "{document}");
    }
}

#[test]
fn means_and_intervals_equal_reference_values() {
    let sandbox = create_sandbox("gate");
    let format_counts = |counts: [u32; 5]| {
        counts.map(|count| format!(" Performance counter stats for 'x':\n {count} page-faults\n 1.0 seconds time elapsed\n")).concat()
    };
    sandbox.write("a.txt", format_counts([9, 5, 8, 7, 7]));
    sandbox.write("b.txt", format_counts([1, 11, 3, 14, 7]));
    let csv = sandbox.run("compare a.txt b.txt --format csv").assert_success();
    assert!(csv.contains("page-faults,,,7.2,7.2,0"), "{csv}");

    // SciPy's `ttest_ind(b, a, equal_var=False).confidence_interval()`.
    sandbox.write("a.txt", format_perf_stat("x", &[1.0, 1.02]));
    sandbox.write("b.txt", format_perf_stat("x", &[2.0, 2.095]));
    let interval = get_comparison(&sandbox, "a.txt b.txt", 4)["changes"][0]["interval"].take();
    let margin_seconds = (interval[1].as_f64().unwrap() - interval[0].as_f64().unwrap()) / 2e9;
    assert!((margin_seconds - 0.51005755603).abs() < 1e-9, "{margin_seconds}");
}

#[test]
fn region_leads_headline_and_fails_gate() {
    let sandbox = create_sandbox("gem5");
    let output = run_gate(&sandbox, "roi/plain roi/accel").assert_status(4, &[]);
    assert!(
        output.stdout.starts_with("accel is 10.00 times faster than plain in dump 0, but is 6."),
        "{}",
        output.stdout
    );
    let comparison = get_comparison(&sandbox, "roi/accel roi/plain", 4);
    assert_eq!(
        (&comparison["verdict"], &comparison["regions"][0]["verdict"]),
        (&json!("faster"), &json!("slower"))
    );
    assert!(comparison["gate"]["reason"].as_str().unwrap().contains("in dump 0"));
    assert_eq!(
        get_comparison(&sandbox, "roi/plain roi/accel --set dumps=0", 0)["verdict"],
        "faster"
    );
}

#[test]
fn every_complete_fixture_is_same_as_itself() {
    let mut compared_count = 0;
    for area in ["counts", "gate", "gem5", "profile", "trace"] {
        let sandbox = create_sandbox(area);
        let entries: Vec<_> =
            sandbox.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        for name in entries.iter().map(|name| name.to_str().unwrap()) {
            let output = sandbox.run(&format!("compare {name} {name} --format json"));
            // Some fixtures are incomplete, or no runs at all.
            if output.status != Some(0) {
                continue;
            }
            for comparison in output.json()["comparisons"].as_array().unwrap() {
                let expected = if comparison["duration"].is_null() { "unknown" } else { "same" };
                assert_eq!(comparison["verdict"], expected, "{area}/{name}");
                for change in comparison["changes"].as_array().unwrap() {
                    let is_unchanged =
                        change["difference"].as_f64().is_none_or(|difference| difference == 0.0);
                    assert!(
                        is_unchanged && change["significant"] != true,
                        "{area}/{name}: {change}"
                    );
                }
                let findings = comparison["findings"].as_array().unwrap();
                assert!(
                    findings.iter().all(|finding| finding["share"].is_null()),
                    "{area}/{name}: {findings:?}"
                );
                compared_count += 1;
            }
        }
    }
    assert!(compared_count >= 70, "only {compared_count} comparisons");
}
