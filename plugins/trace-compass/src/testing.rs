//! Helpers for the unit tests.

use crate::decode::FieldKey;
use crate::import::ReaderContext;
use crate::stream::{EventHeader, Stream};
use proptest::prelude::*;
use runlens_plugin_api::{Fields, Labels, Result};
use std::path::Path;

pub fn create_proptest_config() -> ProptestConfig {
    let rng_seed = prop::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases: 96, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// The output of a reader, formatted as strings.
#[derive(Debug, Default, PartialEq)]
pub struct ReaderOutput {
    /// `time cpu task name: key=value key=value`, with `-` for a missing value.
    pub events: Vec<String>,
    /// `severity line count: message` for each diagnostic, then `error line: message` on failure.
    pub problems: Vec<String>,
}

impl ReaderOutput {
    /// Asserts that there is exactly one problem, and that it starts with `expected_prefix`.
    #[track_caller]
    pub fn assert_problem(self, expected_prefix: &str) -> Self {
        assert!(
            matches!(&self.problems[..], [problem] if problem.starts_with(expected_prefix)),
            "{:?}",
            self.problems
        );
        self
    }
}

/// Writes `files` to a temporary directory, and reads the stream that `open_stream` returns for it.
pub fn read_files(
    files: &[(&str, &[u8])],
    open_stream: impl FnOnce(&Path, &Labels, &ReaderContext) -> Result<Stream>,
) -> ReaderOutput {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::write(directory.path().join(name), bytes).unwrap();
    }
    let labels = Labels::default();
    FieldKey::register_labels(&labels);
    let context = ReaderContext::default();
    let mut output = ReaderOutput::default();
    let result = open_stream(directory.path(), &labels, &context).and_then(|stream| {
        for chunk in stream {
            for (header, fields) in chunk?.events() {
                output.events.push(format_event(header, fields, &labels));
            }
        }
        Ok(())
    });
    for diagnostic in &context.lock().diagnostics {
        output.problems.push(format!(
            "{} {} {}: {}",
            diagnostic.severity.word(),
            diagnostic.line.unwrap_or(0),
            diagnostic.count,
            diagnostic.message
        ));
    }
    if let Err(error) = result {
        let message = error.to_string();
        let (_path, message) = message.split_once(':').unwrap();
        output.problems.push(format!("error {message}"));
    }
    output
}

fn format_event(header: EventHeader, fields: Fields, labels: &Labels) -> String {
    let format_id = |id: Option<i64>| id.map_or("-".into(), |id| id.to_string());
    let cpu = format_id(header.cpu().map(Into::into));
    let task = format_id(header.task());
    let fields: String =
        fields.map(|(name, value)| format!(" {}={value}", labels.text(name))).collect();
    format!("{} {cpu} {task} {}:{fields}", header.time, labels.text(header.name))
}

/// Returns a strategy that replaces one to four of `bytes`, and sometimes truncates them.
pub fn corrupt_bytes(bytes: &[u8]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let original = bytes.to_vec();
    let replacement = prop_oneof![any::<u8>(), prop::sample::select(original.clone())];
    let changes = prop::collection::vec((0..bytes.len(), replacement), 1..5);
    (changes, 0..4 * bytes.len()).prop_map(move |(changes, max_length)| {
        let mut corrupted = original.clone();
        for (offset, byte) in changes {
            corrupted[offset] = byte;
        }
        corrupted.truncate(max_length);
        corrupted
    })
}
