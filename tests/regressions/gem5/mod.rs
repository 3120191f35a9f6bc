//! gem5 statistics: regions, configurations, derived statistics and the sentences of a comparison.

mod configurations;
mod discovery;
mod regions;
mod sentences;
mod statistics;

use runlens_test_support::Sandbox;
use serde_json::Value;

fn create_sandbox() -> Sandbox {
    crate::create_sandbox("gem5")
}

/// Returns the rows that `runlens table ARGUMENTS` prints.
#[track_caller]
fn read_table(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.run(&format!("table {arguments} --format json")).json()).unwrap()
}

/// Returns the value of the metric `name` of `scope`, or `None` if the run has no such value.
#[track_caller]
fn read_metric(sandbox: &Sandbox, arguments: &str, scope: &str, name: &str) -> Option<f64> {
    let metrics = read_table(sandbox, &format!("metrics {arguments}"));
    metrics.iter().find(|row| row["name"] == name && row["scope"] == scope)?["value"].as_f64()
}

/// Formats a dump at `final_tick` whose statistics were reset at `reset_tick`.
fn format_dump(label: &str, [reset_tick, final_tick]: [u64; 2], lines: &str) -> String {
    let label = if label.is_empty() { String::new() } else { format!(": {label} ") };
    format!(
        "\n---------- Begin Simulation Statistics {label}----------\nsimTicks {}\nfinalTick {final_tick}\n\
         simFreq 1000000000000\n{lines}\n---------- End Simulation Statistics   ----------\n",
        final_tick - reset_tick
    )
}

fn format_cpu(cycle_count: u64, instruction_count: u64) -> String {
    format!(
        "system.cpu.numCycles {cycle_count}\nsystem.cpu.commitStats0.numInsts {instruction_count}\n"
    )
}

/// Returns the sentences that follow the verdict of `runlens compare ARGUMENTS`.
#[track_caller]
fn read_sentences(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let report = sandbox.run(&format!("compare {arguments} --format json")).json();
    let findings = report["comparisons"][0]["findings"].as_array().unwrap();
    findings[1..].iter().map(|finding| finding["text"].as_str().unwrap().to_owned()).collect()
}
