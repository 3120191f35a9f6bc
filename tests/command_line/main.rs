//! The executable, run as people run it.

mod cache;
mod causes;
mod compare;
mod counts;
mod critical_path;
mod documents;
mod faults;
mod gem5;
mod interruptions;
mod kernel_analyses;
mod kernel_inputs;
mod limits;
mod manual;
mod plugins;
mod profiles;
mod runs;
mod traces;
mod what_if;
mod xml_analyses;

use runlens_test_support::{Sandbox, sample};

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_runlens"))
}

/// With the `scripted` plugin installed.
fn scripted() -> Sandbox {
    sandbox().with_plugin("scripted")
}

/// With a real trace in the folder `trace`.
fn with_trace(sandbox: Sandbox) -> Sandbox {
    sandbox.copy(&sample("prodcons"), "trace");
    sandbox
}

/// The rows of a table, given what follows `runlens table`.
#[track_caller]
fn rows(sandbox: &Sandbox, arguments: &str) -> Vec<serde_json::Value> {
    serde_json::from_value(sandbox.run(&format!("table {arguments} --format json")).json()).unwrap()
}

/// The value of a whole-run metric, given what follows `runlens table metrics`.
#[track_caller]
fn metric(sandbox: &Sandbox, name: &str, arguments: &str) -> serde_json::Value {
    let rows = rows(sandbox, &format!("metrics {arguments}"));
    rows.iter().find(|row| row["name"] == name && row["scope"] == "").unwrap()["value"].clone()
}
