//! The target of cargo-fuzz, for the reader that `$READER` names. `fuzz` beside it runs them all.
#![no_main]

use runlens_damage::{Subject, cases};
use std::sync::LazyLock;

static SUBJECT: LazyLock<Subject> = LazyLock::new(|| {
    let reader = std::env::var("READER").expect("READER must name a reader of readers.tsv");
    let mut reader_cases = cases().filter(|case| case.reader == reader).peekable();
    let subject = Subject::new(*reader_cases.peek().expect("there is no such reader"));
    if let Some(directory) = std::env::var_os("SEEDS").map(std::path::PathBuf::from) {
        reader_cases.enumerate().for_each(|(index, case)| {
            std::fs::write(directory.join(index.to_string()), case.seed_within(8000)).unwrap()
        });
    }
    subject
});

// Short seeds and few comparisons leave the time to the parsers.
libfuzzer_sys::fuzz_target!(init: LazyLock::force(&SUBJECT), |bytes: &[u8]| {
    SUBJECT.read(bytes, bytes.len().is_multiple_of(8))
});
