//! Compares exported captures with those of gem5's conversion script, frame by frame.

use super::cases::{as_slice, create_sandbox, read_cases, read_json, resolve_path, run_command};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

const COUNTER_FRAME_TYPE: u8 = 4;
/// The lines of `captured.xml` before the first counter.
const HEADER_LINE_COUNT: usize = 4;

/// Decodes a sequence of signed LEB128 integers.
fn decode_integers(bytes: &[u8]) -> Vec<i64> {
    let decode_integer = |bytes: &[u8]| {
        let sign = if bytes[bytes.len() - 1] & 0x40 == 0 { 0 } else { -1 };
        bytes.iter().rev().fold(sign, |value, byte| value << 7 | i64::from(byte & 0x7f))
    };
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(decode_integer).collect()
}

struct Capture {
    session_xml: String,
    captured_xml: String,
    /// For each counter key, the map from a core and a time to the value.
    samples_by_key: BTreeMap<i64, BTreeMap<(i64, i64), i64>>,
    other_frames: Vec<Vec<u8>>,
}

impl Capture {
    fn read(directory: &Path) -> Self {
        let mut capture = Self {
            session_xml: std::fs::read_to_string(directory.join("session.xml")).unwrap(),
            captured_xml: std::fs::read_to_string(directory.join("captured.xml")).unwrap(),
            samples_by_key: BTreeMap::new(),
            other_frames: Vec::new(),
        };
        let bytes = std::fs::read(directory.join("0000000000")).unwrap();
        let mut remaining = &bytes[..];
        while let Some((length, rest)) = remaining.split_first_chunk() {
            let (frame, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
            if frame[0] == COUNTER_FRAME_TYPE
                && let [_, _, time, core, key, value] = decode_integers(frame)[..]
            {
                capture.samples_by_key.entry(key).or_default().insert((core, time), value);
            } else {
                capture.other_frames.push(frame.to_vec());
            }
            remaining = rest;
        }
        capture
    }

    fn get_header_lines(&self) -> Vec<&str> {
        self.captured_xml.lines().take(HEADER_LINE_COUNT).collect()
    }

    fn get_first_core_values(&self, key: i64) -> Vec<i64> {
        let samples = self.samples_by_key[&key].iter();
        samples.filter(|((core, _), _)| *core == 0).map(|(_, &value)| value).collect()
    }
}

/// Returns the keys of the counters that the script resolves and writes correctly. It truncates ratios and
/// corrupts negative values.
fn list_comparable_keys(case: &Value) -> Vec<i64> {
    let decoded = read_json(&case["decoded"]);
    as_slice(&decoded["counters"])
        .iter()
        .filter(|counter| counter["description"] != "")
        .filter(|counter| {
            counter["name"] != "system_cpu_ipc" && counter["name"] != "system_probe_drift"
        })
        .map(|counter| counter["key"].as_i64().unwrap())
        .collect()
}

#[test]
fn decode_integers_matches_reference_encodings() {
    for case in as_slice(&read_cases("apc_integers")) {
        let hex = case["hex"].as_str().unwrap().replace(' ', "");
        let bytes =
            (0..hex.len() / 2).map(|index| u8::from_str_radix(&hex[2 * index..][..2], 16).unwrap());
        assert_eq!(case["value"], decode_integers(&Vec::from_iter(bytes))[0]);
    }
}

#[test]
fn exported_capture_matches_reference_script() {
    let cases = read_cases("apc");
    assert_eq!(as_slice(&cases).len(), 4);
    for case in as_slice(&cases) {
        let sandbox = create_sandbox();
        run_command(&sandbox, "export apc -o out.apc", &case["inputs"], Some(&case["stat_config"]))
            .assert_success();
        let actual = Capture::read(&sandbox.path("out.apc"));
        let expected = Capture::read(&resolve_path(&case["output"]));
        assert_eq!(actual.other_frames, expected.other_frames, "{}", case["id"]);
        assert_eq!(actual.session_xml, expected.session_xml);
        assert_eq!(actual.get_header_lines(), expected.get_header_lines());

        let keys = list_comparable_keys(case);
        assert!(keys.len() >= 3);
        for key in keys {
            let attribute = format!("key=\"{key:#010x}\"");
            let element =
                expected.captured_xml.lines().find(|line| line.contains(&attribute)).unwrap();
            assert!(actual.captured_xml.contains(element), "{element}");
            assert_eq!(
                actual.samples_by_key.get(&key),
                expected.samples_by_key.get(&key),
                "{}: {element}",
                case["id"]
            );
        }
        if case["id"] == "tiny" {
            assert_eq!(
                [2, 3, 6, 7].map(|key| actual.get_first_core_values(key)),
                [vec![750, 1750, 2750], vec![30, 31, 32], vec![5, -7], vec![9, 9, 9]]
            );
        }
    }
}
