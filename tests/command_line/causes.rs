//! One explanation across kinds of evidence, on real recordings with a planted cause.

use crate::sandbox;
use runlens_test_support::{Sandbox, fixture_path};
use serde_json::Value;

const CAUSES: [(&str, &str); 4] = [
    ("lock", "lock contention"),
    ("sleep", "sleeping"),
    ("imbalance", "load imbalance"),
    ("crowd", "more threads than cores"),
];

fn compare(sandbox: &Sandbox, names: [&str; 2], options: &[&str]) -> Value {
    let mut command = sandbox.command();
    command.args(["compare", "--format", "json"]).args(names.map(fixture_path)).args(options);
    runlens_test_support::CommandOutput::capture(&mut command).json()["comparisons"][0].take()
}

#[track_caller]
fn assert_cause(comparison: &Value, verdict: &str, cause: &str) {
    let findings = &comparison["findings"];
    assert_eq!(comparison["verdict"], verdict, "{findings:#}");
    assert!(
        findings[0]["text"].as_str().unwrap().contains(&format!("The main cause is {cause}")),
        "{findings:#}"
    );
    assert_eq!((&findings[1]["bearing"], &findings[1]["topic"]), (&"cause".into(), &cause.into()));
}

#[test]
fn compare_ranks_injected_cause_first_for_each_source() {
    let sandbox = sandbox();
    for form in ["perf/@", "perf/@/sched.txt.gz", "tracefs/@.txt.gz"] {
        let base = form.replace('@', "base");
        for (name, cause) in CAUSES {
            let other = form.replace('@', name);
            assert_cause(&compare(&sandbox, [&base, &other], &[]), "slower", cause);
            assert_cause(&compare(&sandbox, [&other, &base], &[]), "faster", cause);
        }
        let again = compare(&sandbox, [&base, &form.replace('@', "again")], &[]);
        assert_eq!(again["verdict"], "same", "{again:#}");
        assert!(
            again["findings"]
                .as_array()
                .unwrap()
                .iter()
                .all(|finding| finding["bearing"] != "cause")
        );
    }
    for pair in [
        ["perf/base", "perf/faults"],
        ["perf/base/stat.txt", "perf/faults/stat.txt"],
        ["tracefs/short-base.txt.gz", "tracefs/short-faults.txt.gz"],
    ] {
        assert_cause(&compare(&sandbox, pair, &[]), "slower", "page faults");
    }
}

#[test]
fn compare_reports_no_cause_for_effect_only_evidence() {
    let sandbox = sandbox();
    let pairs = [
        ["perf/base/stat.txt", "perf/lock/stat.txt"],
        ["perf/base/profile.txt.gz", "perf/sleep/profile.txt.gz"],
        ["perf/base/profile.txt.gz", "perf/lock/profile.txt.gz"],
        ["tracefs/base.txt.gz", "tracefs/faults.txt.gz"],
    ];
    for pair in pairs {
        let findings = compare(&sandbox, pair, &[])["findings"].take();
        let bearings: Vec<_> = findings
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["bearing"].as_str().unwrap())
            .collect();
        assert_eq!(bearings[1], "effect", "{findings:#}");
        assert!(bearings.contains(&"unexplained") && !bearings.contains(&"cause"), "{findings:#}");
    }
}

#[test]
fn mixed_directory_is_one_run_with_best_clock() {
    let sandbox = sandbox();
    let changes = compare(&sandbox, ["perf/base", "perf/lock"], &[])["changes"].take();
    assert_eq!(
        (&changes[0]["name"], &changes[0]["repeats"]),
        (&"elapsed time".into(), &serde_json::json!([5, 5]))
    );
    let is_total = |change: &&Value| change["name"] == "CPU time" && change["scope"] == "";
    let sources: Vec<_> = changes
        .as_array()
        .unwrap()
        .iter()
        .filter(is_total)
        .map(|change| &change["source"])
        .collect();
    assert_eq!(sources.len(), 3, "each kind keeps its own: {sources:?}");
    let against_part = compare(&sandbox, ["perf/base", "perf/lock/sched.txt.gz"], &[]);
    assert_eq!(against_part["changes"][0]["name"], "trace duration");

    sandbox.copy(&fixture_path("perf/base"), "one");
    for table in ["threads", "functions", "totals"] {
        assert!(!crate::rows(&sandbox, &format!("{table} one")).is_empty());
    }
    assert_eq!(sandbox.run("report one").assert_success().matches("\n== ").count(), 2);
    sandbox.copy(&fixture_path("perf/base"), "forms");
    sandbox.write("forms/out.folded", "main;compute 300\n");
    sandbox.run("compare one forms").assert_status(0, &["out.folded: left out, as another form"]);
    sandbox.run("report one --as each").assert_status(2, &["this gives 3 runs"]);
    for (name, file) in [("a", "base"), ("b", "sleep")]
        .into_iter()
        .flat_map(|run_name| ["stat.txt", "sched.txt.gz"].map(|file| (run_name, file)))
    {
        sandbox.write(
            &format!("flat/{}.{file}", name.0),
            std::fs::read(fixture_path(&format!("perf/{}/{file}", name.1))).unwrap(),
        );
    }
    assert!(
        sandbox
            .run("compare flat")
            .assert_success()
            .lines()
            .next()
            .unwrap()
            .ends_with("The main cause is sleeping.")
    );
}

#[test]
fn threads_pair_by_name_and_order_not_tid() {
    let sandbox = sandbox();
    for name in ["base", "imbalance"] {
        sandbox
            .write(name, std::fs::read(fixture_path(&format!("tracefs/{name}.txt.gz"))).unwrap());
    }
    let rows = crate::rows(&sandbox, "thread_changes base imbalance");
    let list_threads = |run: &str| {
        let mut threads = crate::rows(&sandbox, &format!("threads {run}"));
        threads.retain(|thread| thread["name"] == "planted");
        threads.sort_by_key(|thread| thread["tid"].as_i64());
        threads
    };
    assert_eq!(list_threads("base").len(), 3);
    for (a, b) in list_threads("base").iter().zip(&list_threads("imbalance")).skip(1) {
        let name = format!("planted {} ↔ planted {}", a["tid"], b["tid"]);
        let row = rows.iter().find(|row| row["thread"] == *name).unwrap();
        assert_eq!(
            row["running_B-A"],
            b["cpu_ns"].as_i64().unwrap() - a["cpu_ns"].as_i64().unwrap()
        );
    }
}

#[test]
fn ranges_compare_by_thread_activity() {
    let (sandbox, trace) = (sandbox(), "tracefs/imbalance.txt.gz");
    let halves =
        compare(&sandbox, [trace, trace], &["--range", "1:5ms..25ms", "--range", "2:200ms..220ms"]);
    assert_eq!(
        (&halves["verdict"], &halves["changes"][0]["base"]),
        (&"same".into(), &20_000_000.into())
    );
    let cpu = halves["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|change| change["name"] == "CPU time" && change["scope"] == "planted")
        .unwrap();
    assert!(
        (0.45..0.6).contains(&cpu["ratio"].as_f64().unwrap()),
        "one of the two threads has ended: {cpu}"
    );

    sandbox.write("t", std::fs::read(fixture_path(trace)).unwrap());
    sandbox.run("compare t t --range 9s..10s").assert_status(2, &["the range must lie within"]);
    sandbox.run("compare t t --range 3:0..1").assert_status(2, &["--range names run 3"]);
    sandbox
        .run("compare t t --range soon..later")
        .assert_status(2, &["`soon` is not a valid time in ns"]);
}

#[test]
fn grouped_repeats_have_uncertainty() {
    let sandbox = sandbox();
    let stat = |seconds: f64| {
        format!(
            " Performance counter stats for 'x':\n\n 100 page-faults\n\n {seconds} seconds time elapsed\n"
        )
    };
    for (index, step) in [0.0, 0.01, 0.02, 0.03].into_iter().enumerate() {
        sandbox.write(&format!("runs/new-{index}.txt"), stat(1.2 + step));
        sandbox.write(&format!("runs/base-{index}.txt"), stat(1.0 + step));
    }
    let all = sandbox.run("compare runs --as repeats --format json").json();
    let [comparison] = &all["comparisons"].as_array().unwrap()[..] else { panic!("{all:#}") };
    assert_eq!((&comparison["base"], &comparison["other"]), (&"base".into(), &"new".into()));
    let duration = &comparison["changes"][0];
    assert_eq!(
        (&duration["repeats"], &duration["significant"]),
        (&serde_json::json!([4, 4]), &true.into())
    );
    assert!(
        (duration["difference"].as_f64().unwrap() / duration["base"].as_f64().unwrap()
            - 0.2 / 1.015)
            .abs()
            < 1e-9
    );
    assert_eq!(crate::rows(&sandbox, "by_run runs").len(), 8);
}
