//! Parses a `PERF_RECORD_SAMPLE` up to its call chain. The library's parser is several times slower.

use super::cursor::Cursor;
use linux_perf_event_reader::{PerfEventAttr, ReadFormat, SampleFormat};

const FORMAT_LOST: ReadFormat = ReadFormat::from_bits_retain(1 << 4);

pub struct CounterValue {
    pub id: u64,
    pub value: u64,
}

pub struct SampleFields<'a> {
    pub address: Option<u64>,
    pub pid: Option<i32>,
    pub tid: Option<i32>,
    pub time: Option<u64>,
    pub period: Option<u64>,
    /// The values of `PERF_SAMPLE_READ` that have an id.
    pub counters: Vec<CounterValue>,
    /// The 64-bit addresses, from the innermost.
    pub call_chain: Cursor<'a>,
}

/// Reads a field if `is_present`. The outer `None` means that the record is too short.
#[inline]
fn read_optional(body: &mut Cursor, is_present: bool) -> Option<Option<u64>> {
    if is_present { body.read_u64().map(Some) } else { Some(None) }
}

impl<'a> SampleFields<'a> {
    /// Returns `None` if `body` is too short.
    #[inline]
    pub fn parse(mut body: Cursor<'a>, attribute: &PerfEventAttr) -> Option<Self> {
        let has_field = |field| attribute.sample_format.contains(field);
        read_optional(&mut body, has_field(SampleFormat::IDENTIFIER))?;
        let address = read_optional(&mut body, has_field(SampleFormat::IP))?;
        let (pid, tid) = if has_field(SampleFormat::TID) {
            (Some(body.read_u32()? as i32), Some(body.read_u32()? as i32))
        } else {
            (None, None)
        };
        let time = read_optional(&mut body, has_field(SampleFormat::TIME))?;
        for unused in
            [SampleFormat::ADDR, SampleFormat::ID, SampleFormat::STREAM_ID, SampleFormat::CPU]
        {
            read_optional(&mut body, has_field(unused))?;
        }
        let period = read_optional(&mut body, has_field(SampleFormat::PERIOD))?;
        let counters = if has_field(SampleFormat::READ) {
            parse_counters(&mut body, attribute.read_format)?
        } else {
            Vec::new()
        };
        let frame_count =
            read_optional(&mut body, has_field(SampleFormat::CALLCHAIN))?.unwrap_or(0);
        let call_chain = body.split_off(frame_count.checked_mul(8)?)?;
        Some(Self { address, pid, tid, time, period, counters, call_chain })
    }
}

/// Parses a `struct read_format`.
fn parse_counters(body: &mut Cursor, format: ReadFormat) -> Option<Vec<CounterValue>> {
    let is_group = format.contains(ReadFormat::GROUP);
    // A group starts with its size, and a single counter with its value.
    let first_word = body.read_u64()?;
    read_optional(body, format.contains(ReadFormat::TOTAL_TIME_ENABLED))?;
    read_optional(body, format.contains(ReadFormat::TOTAL_TIME_RUNNING))?;
    let mut counters = Vec::new();
    let counter_count = if is_group { first_word } else { 1 };
    for _ in 0..counter_count {
        let value = read_optional(body, is_group)?.unwrap_or(first_word);
        let id = read_optional(body, format.contains(ReadFormat::ID))?;
        read_optional(body, format.contains(FORMAT_LOST))?;
        if let Some(id) = id {
            counters.push(CounterValue { id, value });
        }
    }
    Some(counters)
}

#[cfg(test)]
mod tests {
    use super::*;
    use linux_perf_event_reader::{
        Endianness, EventRecord, RawData, RawEventRecord, RecordParseInfo, RecordType,
    };
    use proptest::prelude::*;

    /// Every field up to the call chain, except for `PERF_SAMPLE_READ`.
    const FIELDS: u64 = 0x1_03ef;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn parse_agrees_with_the_library(
            format: u64,
            is_little_endian: bool,
            // The library overflows on a call chain length of 2^61 or more.
            words in prop::collection::vec(prop_oneof![0..4u64, any::<u64>().prop_map(|word| word >> 4)], 0..14),
        ) {
            let attribute = [64 << 32, 0, 0, format & FIELDS | 1, 0, 0, 0, 0].map(u64::to_le_bytes).concat();
            let (attribute, _) = PerfEventAttr::parse::<_, byteorder::LittleEndian>(&attribute[..]).unwrap();
            let (endianness, encode) = if is_little_endian {
                (Endianness::LittleEndian, u64::to_le_bytes as fn(_) -> _)
            } else {
                (Endianness::BigEndian, u64::to_be_bytes as _)
            };
            let bytes = Vec::from_iter(words.into_iter().flat_map(encode));
            let record = RawEventRecord::new(RecordType::SAMPLE, 2, RawData::Single(&bytes), RecordParseInfo::new(&attribute, endianness));
            let actual = SampleFields::parse(Cursor { bytes: &bytes, is_little_endian }, &attribute);
            prop_assert_eq!(actual.is_some(), record.parse().is_ok());
            if let (Some(mut actual), Ok(EventRecord::Sample(expected))) = (actual, record.parse()) {
                prop_assert_eq!((actual.pid, actual.tid, actual.address), (expected.pid, expected.tid, expected.ip));
                prop_assert_eq!((actual.time, actual.period), (expected.timestamp, expected.period));
                let chain = expected.callchain.iter().flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)));
                prop_assert!(std::iter::from_fn(|| actual.call_chain.read_u64()).eq(chain));
            }
        }
    }
}
