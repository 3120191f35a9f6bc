//! Regression tests: profiles.

mod cpu_time;
mod duration;
mod formats;
mod invariants;
mod symbols;

use runlens_test_support::Sandbox;
use serde_json::Value;

fn create_sandbox() -> Sandbox {
    crate::create_sandbox("profile")
}

fn read_table(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.run(&format!("table {arguments} --format json")).json()).unwrap()
}

/// Returns `column` in the row of `function`.
#[track_caller]
fn get_cell(rows: &[Value], function: &str, column: &str) -> f64 {
    let row = rows.iter().find(|row| row["function"] == function);
    row.and_then(|row| row[column].as_f64())
        .unwrap_or_else(|| panic!("no {column} of {function} in {rows:#?}"))
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{actual} != {expected}");
}

#[track_caller]
fn assert_contains(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}");
}

#[track_caller]
fn assert_not_contains(text: &str, phrase: &str) {
    assert!(!text.contains(phrase), "`{phrase}` is in:\n{text}");
}

fn compare_runs(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&format!("compare {arguments} --format json")).json()["comparisons"][0].take()
}

/// Returns the findings of `comparison`, one on each line.
fn join_findings(comparison: &Value) -> String {
    let findings = comparison["findings"].as_array().unwrap().iter();
    findings.map(|finding| finding["text"].as_str().unwrap().to_owned() + "\n").collect()
}

/// Builds the text of `perf script` from intervals in which a thread runs one function.
#[derive(Default)]
struct ScriptBuilder {
    /// The time in milliseconds, the thread and the function of each sample.
    samples: Vec<(u64, u32, String)>,
}

impl ScriptBuilder {
    fn add_samples(
        &mut self,
        thread: u32,
        function: &str,
        milliseconds: impl Iterator<Item = u64>,
    ) {
        self.samples.extend(milliseconds.map(|time| (time, thread, function.into())));
    }

    /// `event` is a period of one millisecond and the event's name.
    fn format_event(mut self, event: &str) -> String {
        self.samples.sort();
        let format_sample = |(time, thread, function): &(u64, u32, String)| {
            let (seconds, milliseconds) = (10 + time / 1000, time % 1000);
            format!(
                "app {thread} {seconds}.{milliseconds:03}000: {event}:\n\t401000 {function}+0x1 (/app)\n\t400000 main+0x1 (/app)\n\n"
            )
        };
        self.samples.iter().map(format_sample).collect()
    }

    fn format(self) -> String {
        self.format_event("1000000 cpu-clock")
    }
}
