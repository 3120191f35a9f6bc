//! CTF 1.8 against babeltrace2, event by event.

use runlens_test_support::{CommandOutput, Sandbox, corpus};
use serde_json::Value;
use std::process::Command;

/// The time, the name and the bits of the integer fields of each event, in one order.
fn sorted(mut events: Vec<(i64, String, Vec<i64>)>) -> Vec<(i64, String, Vec<i64>)> {
    events.sort();
    events
}

#[test]
fn events_match_babeltrace() {
    let line = regex::Regex::new(
        r"(?m)^\[(\d+)\.(\d{9})\] (?:\S+ )?(\S+): (?:\{ cpu_id = \d+ \}(?:, )?)?(.*)$",
    )
    .unwrap();
    let value = regex::Regex::new(r#""(?:[^"\\]|\\.)*"|= (?:0x([0-9A-F]+)|(-?\d+))"#).unwrap();
    for name in
        ["ctf/bug446190", "ctf/flipping-endianness", "ctf/perf-taskset2", "recorded/perf-ctf"]
    {
        let trace = corpus("trace-compass").join(name);
        let mut peer = Command::new("babeltrace2");
        let printed =
            peer.args(["--clock-seconds", "--no-delta"]).arg(&trace).output().unwrap().stdout;
        let printed = String::from_utf8_lossy(&printed);
        let expected = line.captures_iter(&printed).map(|event| {
            let integers = value.captures_iter(&event[4]).filter_map(|found| {
                match (found.get(1), found.get(2)) {
                    (Some(hex), _) => i128::from_str_radix(hex.as_str(), 16).ok(),
                    (_, Some(octal)) if octal.as_str().starts_with('0') => {
                        i128::from_str_radix(octal.as_str(), 8).ok()
                    }
                    (_, decimal) => decimal?.as_str().parse().ok(),
                }
            });
            (
                format!("{}{}", &event[1], &event[2]).parse().unwrap(),
                event[3].into(),
                integers.map(|int| int as i64).collect(),
            )
        });

        let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
        let events = CommandOutput::capture(
            sandbox.command().args(["table", "events", "--format=json"]).arg(&trace),
        )
        .json();
        let actual = events.as_array().unwrap().iter().map(|event| {
            let fields = event
                .as_object()
                .unwrap()
                .iter()
                .skip_while(|(key, _)| *key != "name")
                .map(|(_, value)| value);
            let values = fields.flat_map(|value| {
                value.as_array().map_or(std::slice::from_ref(value), |items| items)
            });
            let integers =
                values.filter_map(Value::as_number).filter_map(|number| number.as_i128());
            (
                event["time"].as_i64().unwrap(),
                event["name"].as_str().unwrap().into(),
                integers.map(|int| int as i64).collect(),
            )
        });

        let (expected, actual) = (sorted(expected.collect()), sorted(actual.collect()));
        assert!(
            expected.len() >= 1500 && expected.len() == actual.len(),
            "{name}: {} and {} events",
            expected.len(),
            actual.len()
        );
        expected
            .iter()
            .zip(&actual)
            .for_each(|(expected, actual)| assert_eq!(expected, actual, "{name}"));
    }
}
