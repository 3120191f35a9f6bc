//! `runlens compare`.

use crate::{metric, sandbox, scripted};
use runlens_test_support::sample;
use serde_json::{Value, json};

#[test]
fn verdict_follows_core_count() {
    let sandbox = sandbox();
    sandbox.copy(&sample("workers"), "trace");
    let result = sandbox.run("compare trace trace trace --set 2:cores=8 --format json").json();
    let (doubled, same) = (&result["comparisons"][0], &result["comparisons"][1]);
    assert_eq!((&doubled["verdict"], &same["verdict"]), (&json!("faster"), &json!("same")));
    let duration = &doubled["changes"][0];
    assert_eq!(
        (&duration["name"], &duration["scope"], &duration["significant"]),
        (&json!("simulated time"), &json!(""), &json!(true))
    );
    assert_eq!(duration["base"], metric(&sandbox, "simulated time", "trace"));
    assert_eq!(duration["other"], metric(&sandbox, "simulated time", "trace --set cores=8"));
    assert_eq!(doubled["changes"][1]["name"], "time waiting for a core");
    assert_eq!(doubled["findings"][1]["text"], "Same input, other parameters: cores 4 → 8.");
    assert!(
        same["changes"].as_array().unwrap().iter().all(|change| change["significant"] == false)
    );
}

#[test]
fn per_run_setting_overrides_global_setting() {
    let sandbox = sandbox();
    sandbox.copy(&sample("workers"), "trace");
    let csv = sandbox
        .run("compare trace trace --set 1:cores=2 --set cores=6 --format csv")
        .assert_success();
    assert!(
        csv.starts_with("name,scope,unit,A,B,B-A,B/A\n") && csv.contains("\ncores,,,2,6,4,3\n"),
        "{csv}"
    );
}

#[test]
fn verdict_reports_size_threshold_without_uncertainty() {
    let sandbox = scripted();
    sandbox.script("a", "time 1000\nmetric only_a 1");
    sandbox.script("b", "time 1100");
    sandbox.script("untimed", "metric other 1");
    let result = sandbox.run("compare a b untimed --format json").json();
    let (slower, unknown) = (&result["comparisons"][0], &result["comparisons"][1]);
    let text = "b is 10.0% slower than a: time rose from 1.000 µs to 1.100 µs. Noise is unknown, so this goes by size alone.";
    assert_eq!(
        (&slower["findings"][0]["text"], &slower["changes"][0]["significant"]),
        (&json!(text), &Value::Null)
    );
    assert_eq!(
        (&slower["changes"][1]["base"], &slower["changes"][1]["other"]),
        (&json!(1), &Value::Null)
    );
    assert_eq!(unknown["verdict"], "unknown");
}

#[test]
fn gate_fails_only_above_limit() {
    let sandbox = scripted();
    sandbox.script("a", "time 1000");
    sandbox.script("b", "time 1100");
    sandbox.script("untimed", "metric other 1");
    sandbox.run("compare a b --fail-if-slower 5%").assert_status(4, &["more than 5% slower"]);
    sandbox.run("compare a b --fail-if-slower 10%").assert_success();
    sandbox.run("compare b a --fail-if-slower 0").assert_success();
    sandbox.run("compare a untimed --fail-if-slower 5%").assert_status(1, &["cannot judge"]);
}

#[test]
fn analysis_accepts_all_runs() {
    let sandbox = scripted();
    sandbox.script("a", "time 1");
    assert_eq!(sandbox.run("compare a a a --analysis count").assert_success(), "3 runs\n");
}

#[test]
fn compare_reports_unequal_work() {
    let sandbox = sandbox();
    sandbox.copy(&sample("prodcons"), "a");
    sandbox.copy(&sample("workers"), "b");
    assert!(
        sandbox
            .run("compare a b")
            .assert_success()
            .contains("The counts differ: instructions rose from 1.949M to 6.400M")
    );
}
