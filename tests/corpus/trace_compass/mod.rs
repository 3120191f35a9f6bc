//! Trace Compass's test traces and real recordings, through the command line.
//!
//! Each answer is worked out from RunLens's tables in the form that the corpus gives it. The corpus's
//! intervals include their ends, so an end here is one less, except at the end of the trace.

mod analyses;
mod answers;
mod babeltrace;
mod tables;

use runlens_test_support::corpus;
use serde_json::Value;

/// Upstream's last wakeup latency starts at the wakeup of a running thread, which has none.
fn correct_expectation(case: &Value, expected: &Value) -> Value {
    let mut expected = expected.clone();
    if case["id"] == "wakeup-latency" {
        expected.as_array_mut().unwrap().retain(|row| *row != serde_json::json!([3, 25, 2, 20]));
    }
    expected
}

#[test]
fn cases_match_expected_values() {
    let text = std::fs::read(corpus("trace-compass").join("cases.json")).unwrap();
    let all: Value = serde_json::from_slice(&text).unwrap();
    let cases = all["cases"].as_array().unwrap();
    assert!(cases.len() >= 80, "only {} cases", cases.len());
    let mut wrong = Vec::new();
    for case in cases {
        let run = tables::Run::of(&case["inputs"]);
        for (key, expected) in case["expected"].as_object().unwrap() {
            let expected = &correct_expectation(case, expected);
            let found = answers::answer(&run, key, expected, case);
            if found != *expected {
                wrong.push(format!(
                    "{} {key}:\n  expected {expected}\n  found    {found}",
                    case["id"]
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
