//! Tests one layout, described in both metadata languages, on streams that are encoded bit by bit.

use super::Trace;
use crate::testing::{self, ReaderOutput, corrupt_bytes};
use proptest::prelude::*;
use serde_json::{Value, json};
use std::sync::Arc;

fn read_trace(metadata: impl AsRef<[u8]>, stream: &[u8]) -> ReaderOutput {
    testing::read_files(
        &[("metadata", metadata.as_ref()), ("stream", stream)],
        |directory, labels, context| {
            Ok(crate::stream::merge_streams(
                Arc::new(Trace::open(directory, labels)?).read_streams(context)?,
            ))
        },
    )
}

fn build_tsdl(is_big_endian: bool, odd_bits: u32) -> String {
    let order = if is_big_endian { "be" } else { "le" };
    format!(
        r#"// No opening comment.
typealias integer {{ size = 8; }} := unsigned char;
typealias integer {{ size = 0x20; }} := u32;
trace {{ byte_order = {order}; packet.header := struct {{ u32 magic; }}; }};
clock {{ name = c; freq = 1000000; offset_s = 2; offset = 3; }};
variant header {{
    struct {{ integer {{ size = 11; align = 1; map = clock.c.value; }} timestamp; }} short;
    struct {{ unsigned char id; u32 timestamp; }} long;
}};
stream {{
    packet.context := struct {{ u32 timestamp_begin, content_size, packet_size; unsigned char events_discarded, cpu_id; }};
    event.header := struct {{ enum : integer {{ size = 5; }} {{ short = 0 ... 30, "long" }} id; variant header <id> v; }} align(8);
    event.context := struct {{ unsigned char _tid; }};
}};
event {{
    name = "e"; id = 1;
    fields := struct {{
        integer {{ size = 3; }} _n;
        integer {{ size = {odd_bits}; align = 1; signed = true; }} _odd;
        struct {{ integer {{ size = 8; encoding = UTF8; }} text[2]; unsigned char list[event.fields._n]; }} inner;
        floating_point {{ exp_dig = 8; mant_dig = 24; align = 32; }} real;
        string s;
    }};
}};"#
    )
}

fn build_ctf2(is_big_endian: bool, odd_bits: u32) -> String {
    let order = if is_big_endian { "big-endian" } else { "little-endian" };
    let number = |kind: &str, bits: u32, align: u32, roles: &[&str]| json!({"type": format!("fixed-length-{kind}"), "length": bits, "alignment": align, "byte-order": order, "roles": roles});
    let unsigned = |bits: u32, roles: &[&str]| {
        number("unsigned-integer", bits, if bits.is_multiple_of(8) { 8 } else { 1 }, roles)
    };
    let structure = |members: &[(&str, Value)]| {
        let members: Vec<_> = members
            .iter()
            .map(|(name, class)| json!({"name": name, "field-class": class}))
            .collect();
        json!({"type": "structure", "member-classes": members})
    };
    let (time, class) = (["default-clock-timestamp"], ["event-record-class-id"]);
    let options = json!([
        {"selector-field-ranges": [[0, 30]], "field-class": structure(&[("t", unsigned(11, &time))])},
        {"selector-field-ranges": [[31, 31]], "field-class": structure(&[("c", unsigned(8, &class)), ("t", unsigned(32, &time))])},
    ]);
    let mut header = structure(&[
        ("c", unsigned(5, &class)),
        (
            "v",
            json!({"type": "variant", "selector-field-location": {"path": ["c"]}, "options": options}),
        ),
    ]);
    header["minimum-alignment"] = 8.into();
    let context = structure(&[
        ("t", unsigned(32, &time)),
        ("content", unsigned(32, &["packet-content-length"])),
        ("total", unsigned(32, &["packet-total-length"])),
        ("lost", unsigned(8, &["discarded-event-record-counter-snapshot"])),
        ("cpu_id", "byte".into()),
    ]);
    let list = json!({"type": "dynamic-length-array", "length-field-location": {"path": [null, "n"]}, "element-field-class": "byte"});
    let payload = structure(&[
        ("n", unsigned(3, &[])),
        ("odd", number("signed-integer", odd_bits, 1, &[])),
        (
            "inner",
            structure(&[
                ("text", json!({"type": "static-length-string", "length": 2})),
                ("list", list),
            ]),
        ),
        ("real", number("floating-point-number", 32, 32, &[])),
        ("s", json!({"type": "null-terminated-string"})),
    ]);
    let fragments = [
        json!({"type": "preamble", "version": 2}),
        json!({"type": "field-class-alias", "name": "byte", "field-class": unsigned(8, &[])}),
        json!({"type": "trace-class", "packet-header-field-class": structure(&[("m", unsigned(32, &["packet-magic-number"]))])}),
        json!({"type": "clock-class", "id": "c", "frequency": 1_000_000, "offset-from-origin": {"seconds": 2, "cycles": 3}}),
        json!({"type": "data-stream-class", "default-clock-class-id": "c", "packet-context-field-class": context,
               "event-record-header-field-class": header, "event-record-common-context-field-class": structure(&[("tid", "byte".into())])}),
        json!({"type": "event-record-class", "id": 1, "name": "e", "payload-field-class": payload}),
    ];
    fragments.map(|fragment| format!("\x1e{fragment}\n")).concat()
}

struct BitWriter {
    bits: Vec<bool>,
    is_big_endian: bool,
}

impl BitWriter {
    fn write_bits(&mut self, value: u64, size: u32, align: usize) {
        self.bits.resize(self.bits.len().next_multiple_of(align), false);
        self.bits
            .extend((0..size).map(|bit| {
                value >> if self.is_big_endian { size - 1 - bit } else { bit } & 1 == 1
            }));
    }

    fn to_bytes(&self) -> impl Iterator<Item = u8> {
        let get_shift = |bit: usize| if self.is_big_endian { 7 - bit } else { bit };
        self.bits.chunks(8).map(move |bits| {
            bits.iter().enumerate().map(|(bit, &is_set)| u8::from(is_set) << get_shift(bit)).sum()
        })
    }
}

/// The cycles since the previous event, the bits of `odd`, and the length of `list`.
type Event = (u64, u64, u64);

/// Returns a stream with three events per packet, and the expected decoded events.
fn build_stream(events: &[Event], is_big_endian: bool, odd_bits: u32) -> (Vec<u8>, Vec<String>) {
    let mut bytes = Vec::new();
    let mut expected = Vec::new();
    let mut clock = 5000;
    for events in events.chunks(3) {
        let begin = clock;
        let mut packet = BitWriter { bits: vec![false; 18 * 8], is_big_endian };
        for &(delay, odd, length) in events {
            clock += delay;
            let header: &[_] = if delay < 1 << 11 {
                &[(1, 5, 8), (clock, 11, 1)]
            } else {
                &[(31, 5, 8), (1, 8, 8), (clock, 32, 8)]
            };
            let before =
                [(42, 8, 8), (length, 3, 32), (odd, odd_bits, 1), (b'x'.into(), 8, 8), (0, 8, 8)];
            let after = [(1.5f32.to_bits().into(), 32, 32), (b's'.into(), 8, 8), (0, 8, 8)];
            let fields = header
                .iter()
                .copied()
                .chain(before)
                .chain((0..length).map(|item| (item, 8, 8)))
                .chain(after);
            for (value, size, align) in fields {
                packet.write_bits(value, size, align);
            }
            let time = 2_000_000_000 + (clock + 3) * 1000;
            let odd = (odd << (64 - odd_bits)) as i64 >> (64 - odd_bits);
            let list = json!(Vec::from_iter(0..length));
            expected.push(format!("{time} 6 42 e: context.tid=42 n={length} odd={odd} inner.text=x inner.list={list} real=1.5 s=s"));
        }
        let content = packet.bits.len() as u64;
        let mut head = BitWriter { bits: Vec::new(), is_big_endian };
        for (value, size) in
            [(0xc1fc_1fc1, 32), (begin, 32), (content, 32), (content + 24, 32), (0, 8), (6, 8)]
        {
            head.write_bits(value, size, 8);
        }
        bytes.extend(head.to_bytes().chain(packet.to_bytes().skip(18)).chain([0xff; 3]));
    }
    (bytes, expected)
}

fn build_sample_stream() -> (Vec<u8>, Vec<String>) {
    build_stream(&[(7, 1, 2), (2047, 2, 0), (9000, 3, 7), (1, 4, 1), (2, 5, 1)], false, 13)
}

proptest! {
    #![proptest_config(testing::create_proptest_config())]

    #[test]
    fn both_languages_decode_any_width_in_either_byte_order(
        events in prop::collection::vec((0..2600u64, any::<u64>(), 0..8u64), 1..10),
        is_big_endian: bool,
        odd_bits in 1..=64u32,
    ) {
        let (bytes, events) = build_stream(&events, is_big_endian, odd_bits);
        let expected = ReaderOutput { events, problems: Vec::new() };
        prop_assert_eq!(&read_trace(build_tsdl(is_big_endian, odd_bits), &bytes), &expected);
        prop_assert_eq!(&read_trace(build_ctf2(is_big_endian, odd_bits), &bytes), &expected);
    }

    #[test]
    fn corrupt_stream_decodes_identically_in_both_languages(bytes in corrupt_bytes(&build_sample_stream().0)) {
        prop_assert_eq!(read_trace(build_tsdl(false, 13), &bytes), read_trace(build_ctf2(false, 13), &bytes));
    }

    #[test]
    fn corrupt_metadata_yields_events_or_diagnostic(tsdl in corrupt_bytes(build_tsdl(false, 13).as_bytes()), json in corrupt_bytes(build_ctf2(false, 13).as_bytes())) {
        for actual in [tsdl, json].map(|metadata| read_trace(metadata, &build_sample_stream().0)) {
            prop_assert!(!actual.events.is_empty() || !actual.problems.is_empty());
        }
    }
}

#[test]
fn reader_returns_complete_events_of_truncated_stream() {
    let (bytes, events) = build_sample_stream();
    let second_packet = memchr::memmem::rfind(&bytes, &bytes[..4]).unwrap();
    for length in (1..bytes.len()).filter(|&length| length != second_packet) {
        let actual = read_trace(build_tsdl(false, 13), &bytes[..length])
            .assert_problem("incomplete 0 1: the stream ends");
        assert!(
            events.starts_with(&actual.events)
                && (length < second_packet || actual.events.len() >= 3)
        );
    }
}

#[test]
fn reader_skips_rest_of_packet_after_unknown_event() {
    let (mut bytes, events) = build_sample_stream();
    bytes[18] ^= 2;
    assert_eq!(
        read_trace(build_tsdl(false, 13), &bytes)
            .assert_problem("incomplete 0 1: an event does not match")
            .events,
        events[3..]
    );
}

#[test]
fn discarded_events_are_counted_once() {
    let (mut bytes, _) = build_sample_stream();
    let second_packet = memchr::memmem::rfind(&bytes, &bytes[..4]).unwrap();
    (bytes[16], bytes[second_packet + 16]) = (4, 9);
    read_trace(build_tsdl(false, 13), &bytes).assert_problem("warning 0 9: the tracer lost");
}

#[test]
fn reader_accepts_packetized_metadata() {
    for (text, major, header_bytes) in
        [(build_tsdl(false, 13), 1, 37), (build_ctf2(false, 13), 2, 44)]
    {
        let packet = |fragment: &[u8]| {
            let bits = |bytes: usize| (8 * bytes as u32).to_be_bytes();
            let sizes =
                [bits(header_bytes + fragment.len()), bits(header_bytes + fragment.len() + 5)]
                    .concat();
            let header = [
                &0x75d1_1d57u32.to_be_bytes()[..],
                &[0; 20],
                &sizes,
                &[0, 0, 0, major, 0, 0, 0, 0],
                &bits(44),
            ]
            .concat();
            [&header[..header_bytes], fragment, &[0; 5]].concat()
        };
        assert_eq!(
            read_trace(
                text.as_bytes().chunks(100).flat_map(packet).collect::<Vec<_>>(),
                &build_sample_stream().0
            )
            .events,
            build_sample_stream().1
        );
    }
}

#[test]
fn reader_rejects_invalid_and_oversized_metadata_with_line() {
    read_trace(build_tsdl(false, 13).replace("string s;", "strung s;"), &[])
        .assert_problem("error 22: `strung` is not a defined type");
    read_trace(build_ctf2(false, 13).replace("null-terminated", "open"), &[])
        .assert_problem("error 6: `open-string` is not a valid field class type");
    let read_nested = |members: &str, levels: usize| {
        let types: String = (0..levels)
            .map(|level| format!("typedef struct {{ t{level} {members}; }} t{};", level + 1))
            .collect();
        read_trace(
            format!(
                "/* CTF 1.8 */ typedef string t0; {types} event {{ name = e; fields := t{levels}; }};"
            ),
            &[],
        )
    };
    read_nested("a", 100).assert_problem("error 1: types nest more than 64 deep");
    read_nested("a, b", 60)
        .assert_problem("error  in the event `e`, there are more than 10000 fields");
    read_trace(format!("/* CTF 1.8 */ {}", "struct {".repeat(100_000)), &[])
        .assert_problem("error 1: types nest more than 64 deep");
}
