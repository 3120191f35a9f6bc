//! Compares the reader with a naive count of random records, at both widths and truncated at any
//! offset.

use super::records::{FileFormat, RecordWidth};
use super::*;
use crate::digest::{Item, ItemKind};
use proptest::prelude::*;
use std::io::Cursor;

/// Type, size and value.
type Record = (u16, u16, u64);

const HEADER: [Record; 5] = [(25, 0, 7), (28, 12, 7), (22, 4, 42), (24, 4, 40), (28, 2, 1000)];
const FOOTER: [Record; 2] = [(23, 4, 42), (26, 0, 0)];

fn encode_records(records: &[Record], width: RecordWidth) -> Vec<u8> {
    let bytes = |&(record_type, size, value): &Record| {
        [
            &record_type.to_le_bytes()[..],
            &size.to_le_bytes(),
            &value.to_le_bytes()[..width as usize - 4],
        ]
        .concat()
    };
    records.iter().flat_map(bytes).collect()
}

fn build_digest(chunks: &[&[u8]], width: RecordWidth) -> (Option<Input>, Option<String>) {
    let file =
        TraceFile { path: "t".into(), workload: 0, size_bytes: 0, width, members: Vec::new() };
    let scan = |bytes: &&[u8]| {
        scan::scan_chunk(Ok(Box::new(Cursor::new(bytes.to_vec()))), width, &mut Vec::new(), &drop)
    };
    let (input, diagnostic) = merge::merge_chunks(&file, chunks.iter().map(scan).collect());
    (input, diagnostic.map(|diagnostic| diagnostic.message))
}

/// Returns the number of instructions before each system call, and after the last.
fn compute_expected_run_lengths(records: &[Record]) -> Vec<u64> {
    let mut run_lengths = vec![0];
    let mut last_address = None;
    for &(record_type, size, value) in records {
        let is_counted = match record_type {
            10..=16 | 31 | 48 | 49 | 51 => size != 0,
            30 => size != 0 && last_address != Some(value),
            _ => false,
        };
        if matches!(record_type, 10..=16 | 29..=31 | 48 | 49 | 51) && size != 0 {
            last_address = Some(value);
        }
        *run_lengths.last_mut().unwrap() +=
            if record_type == 17 { size.into() } else { u64::from(is_counted) };
        if record_type == 28 && size == 25 {
            run_lengths.push(0);
        }
    }
    run_lengths
}

fn measure_run_lengths(input: &Input) -> Vec<u64> {
    let groups = input.items.split_inclusive(|item| item.kind == ItemKind::Syscall);
    groups.map(|items| items.iter().map(|item| item.instructions).sum()).collect()
}

fn body_strategy() -> impl Strategy<Value = Vec<Record>> {
    let common =
        (prop::sample::select(&[0, 1, 10, 13, 16, 29, 31, 47, 48, 49, 51][..]), 0..9u16, 0..3u64);
    let rare = prop_oneof![
        Just((28, 25, 1)),
        Just((28, 29, 1)),
        Just((28, 281, 1)),
        Just((0, 2570, 1)),
        Just((17, 3, 0)),
        (Just(30), 0..2u16, 0..3u64)
    ];
    prop::collection::vec(prop_oneof![60 => common, 1 => rare], 0..20_000)
}

fn width_strategy() -> impl Strategy<Value = RecordWidth> {
    prop_oneof![Just(RecordWidth::Bits32), Just(RecordWidth::Bits64)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn scan_counts_instructions_between_syscalls(
        body in body_strategy(),
        width in width_strategy(),
    ) {
        let bytes = encode_records(&[&HEADER[..], &body, &FOOTER].concat(), width);
        prop_assert_eq!(FileFormat::detect(&bytes), FileFormat::Trace { width, version: 7 });
        let (input, diagnostic) = build_digest(&[&bytes], width);
        prop_assert_eq!(diagnostic, None);
        prop_assert_eq!(measure_run_lengths(&input.unwrap()), compute_expected_run_lengths(&body));
    }

    #[test]
    fn truncated_file_yields_complete_records_and_diagnostic(
        body in body_strategy(),
        width in width_strategy(),
        truncation: prop::sample::Index,
    ) {
        let records = [&HEADER[..], &body, &FOOTER].concat();
        let bytes = encode_records(&records, width);
        let length = truncation.index(bytes.len());
        let (input, diagnostic) = build_digest(&[&bytes[..length]], width);
        prop_assert!(diagnostic.unwrap().contains("truncated"));
        let complete_records = &records[..length / width as usize];
        let has_thread_record = complete_records.len() > 2;
        let expected = has_thread_record.then(|| compute_expected_run_lengths(complete_records));
        prop_assert_eq!(input.as_ref().map(measure_run_lengths), expected);
    }

    #[test]
    fn random_bytes_are_reported_as_corrupt(
        noise in prop::collection::vec(any::<u8>(), 600..2000),
        width in width_strategy(),
    ) {
        let bytes = [encode_records(&HEADER, width), noise].concat();
        let (_, diagnostic) = build_digest(&[&bytes], width);
        prop_assert!(diagnostic.unwrap().contains("corrupt"));
    }
}

#[test]
fn merge_drops_duplicate_chunk_timestamp() {
    let first = encode_records(
        &[&HEADER[..], &[(28, 3, 0), (10, 4, 1), (28, 21, 0)]].concat(),
        RecordWidth::Bits64,
    );
    let chunk_header = [(28, 22, 9), (28, 2, 1000), (28, 3, 0), (10, 4, 2), (28, 2, 2000)];
    let second = encode_records(&[&chunk_header[..], &FOOTER].concat(), RecordWidth::Bits64);
    let items = build_digest(&[&first, &second], RecordWidth::Bits64).0.unwrap().items;
    let timestamps: Vec<_> =
        items.into_iter().filter(|item| item.kind == ItemKind::Timestamp).collect();
    let timestamp = |instructions, value| Item { instructions, kind: ItemKind::Timestamp, value };
    assert_eq!(timestamps, [timestamp(0, 1000), timestamp(2, 2000)]);
}

#[test]
fn merge_requires_footer_in_last_chunk() {
    let first = encode_records(&[&HEADER[..], &FOOTER].concat(), RecordWidth::Bits64);
    let second = encode_records(&[(25, 0, 7), (10, 4, 1)], RecordWidth::Bits64);
    assert!(build_digest(&[&first, &second], RecordWidth::Bits64).1.unwrap().contains("truncated"));
}

#[test]
fn merge_warns_about_second_thread() {
    let bytes = encode_records(
        &[&HEADER[..], &[(22, 4, 43), (10, 4, 1)], &FOOTER].concat(),
        RecordWidth::Bits64,
    );
    assert!(build_digest(&[&bytes], RecordWidth::Bits64).1.unwrap().contains("several threads"));
}

#[test]
fn reader_accepts_version_8_and_rejects_version_9() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read_with_version = |version| {
        let records = [
            &[(25, 0, version), (28, 12, version)],
            &HEADER[2..],
            &[(10, 4, 1), (51, 2, 5), (0, 8, 9)],
            &FOOTER,
        ];
        std::fs::write(&file, encode_records(&records.concat(), RecordWidth::Bits64)).unwrap();
        let mut diagnostics = Vec::new();
        let inputs = read_inputs(
            &files::list_trace_files(&[file.path().into()], drop, &mut diagnostics)?,
            drop,
            &mut diagnostics,
        )?;
        Result::Ok((measure_run_lengths(&inputs[0]), diagnostics.len()))
    };
    assert_eq!(read_with_version(8).unwrap(), (vec![2], 0));
    assert!(
        read_with_version(9)
            .unwrap_err()
            .to_string()
            .contains("format version 9, and 8 is the newest")
    );
}
