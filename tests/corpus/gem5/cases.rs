//! Reads the cases of the gem5 corpus, and runs `runlens` on them. Paths are JSON strings relative to the corpus.

use runlens_test_support::{CommandOutput, Sandbox, corpus};
use serde_json::Value;
use std::path::PathBuf;

pub fn resolve_path(relative_path: &Value) -> PathBuf {
    corpus("gem5").join(relative_path.as_str().unwrap())
}

pub fn read_json(relative_path: &Value) -> Value {
    serde_json::from_slice(&std::fs::read(resolve_path(relative_path)).unwrap()).unwrap()
}

/// Returns the elements of `value`, or an empty slice if it is not an array.
pub fn as_slice(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn read_cases(section: &str) -> Value {
    read_json(&"cases.json".into())[section].take()
}

pub fn get_run_directory(case: &Value) -> Value {
    format!("runs/{}", case["id"].as_str().unwrap()).into()
}

pub fn create_sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_runlens"))
}

pub fn run_command(
    sandbox: &Sandbox,
    command: &str,
    input: &Value,
    config: Option<&Value>,
) -> CommandOutput {
    let config_option =
        config.map(|path| format!("--set=config={}", resolve_path(path).display()).into());
    sandbox.run_with(
        command
            .split_whitespace()
            .map(Into::into)
            .chain([resolve_path(input)])
            .chain(config_option),
    )
}

pub fn read_table(
    sandbox: &Sandbox,
    name: &str,
    input: &Value,
    config: Option<&Value>,
) -> Vec<Value> {
    let output = run_command(sandbox, &format!("table {name} --format json"), input, config);
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{input}: {}", output.stderr))
}
