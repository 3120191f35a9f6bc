//! Resolves gem5's stock stat configs against the real runs.

use super::cases::{
    as_slice, create_sandbox, get_run_directory, read_cases, read_json, read_table,
};
use serde_json::Value;
use std::collections::BTreeSet;

/// Returns `line` without the object paths in which the versions of a stock config differ.
fn normalize_line(line: &Value) -> String {
    let line =
        line.as_str().unwrap().replace("il1_cache#", "icache").replace("dl1_cache#", "dcache");
    let mut rest = &*line;
    for prefix in ["system.", "cluster.", "cpu#.", "l2_cache#.", "memsys.mem_ctrls.", "physmem."] {
        rest = rest.strip_prefix(prefix).unwrap_or(rest);
    }
    rest.into()
}

/// Returns `true` if the `rows` of one config line have the targets and the last values of `expected`.
fn has_expected_targets(rows: &[Value], expected: &Value) -> bool {
    let resolved_rows = Vec::from_iter(rows.iter().filter(|row| !row["target"].is_null()));
    if expected["kind"] == "none" {
        return resolved_rows.is_empty();
    }
    let targets = Value::from_iter(resolved_rows.iter().map(|row| row["target"].clone()));
    let mut pairs = resolved_rows.iter().zip(as_slice(&expected["last_dump"]));
    targets == expected["targets"]
        && pairs.all(|(row, value)| row["last"].as_f64() == value.as_f64())
}

fn has_expected_status(rows: &[Value], expected: &Value) -> bool {
    let status = match expected["kind"].as_str().unwrap() {
        "same" => "exact",
        "zero_omitted" => "zero",
        "none" => "absent",
        kind => kind,
    };
    rows.iter().any(|row| row["status"] == status)
}

#[test]
fn stock_config_lines_resolve_to_equivalent_stats() {
    let sandbox = create_sandbox();
    let cases = read_cases("runs");
    let mut mismatches = BTreeSet::new();
    let mut line_count = 0;
    let configs = ["atomic", "o3"]
        .map(|model| ["after", "before", "2013"].map(|version| (model, version)))
        .concat();
    for case in as_slice(&cases).iter().filter(|case| case["mapping_file"].is_string()) {
        let expected_mappings = read_json(&case["mapping_file"]);
        for &(model, version) in &configs {
            let config = format!("stat-configs/{model}.{version}.ini").into();
            let table = read_table(&sandbox, "mapping", &get_run_directory(case), Some(&config));
            let lines: Vec<_> = table.chunk_by(|_, next| next["index"] != 0).collect();
            let fits_cpu_model = case["stock_config_scores"][model]["fits_cpu_model"] == true;
            let checks_status = fits_cpu_model && version == "after";
            for expected in as_slice(&expected_mappings[model]) {
                let expected_line = normalize_line(&expected["line"]);
                let Some(rows) =
                    lines.iter().find(|rows| normalize_line(&rows[0]["line"]) == expected_line)
                else {
                    assert_ne!(version, "after", "{expected}");
                    continue;
                };
                line_count += 1;
                if !has_expected_targets(rows, expected)
                    || (checks_status && !has_expected_status(rows, expected))
                {
                    mismatches.insert(format!(
                        "{} {model} (fits: {fits_cpu_model}): {} {} {}\n   found {} {}",
                        case["id"],
                        expected["line"],
                        expected["kind"],
                        expected["targets"][0],
                        rows[0]["status"],
                        rows[0]["target"]
                    ));
                }
            }
        }
    }
    assert!(line_count > 3000, "{line_count} lines");
    assert!(mismatches.is_empty(), "{}", Vec::from_iter(mismatches).join("\n"));
}
