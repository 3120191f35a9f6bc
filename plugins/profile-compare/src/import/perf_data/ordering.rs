//! Decompresses records and sorts them by time. perf writes each CPU's buffer in turn.

use super::cursor::Cursor;
use super::framing::{Record, kind, read_record};
use super::header::Header;
use std::borrow::Cow;
use zstd::stream::raw::{Decoder, Operation};

const DECOMPRESSION_CHUNK_BYTES: usize = 1 << 16;
/// A compressed record holds a part of one ring buffer, which is far smaller than this.
const MAX_DECOMPRESSED_RECORD_BYTES: usize = 256 << 20;

struct QueuedRecord<'a> {
    time: u64,
    body: Cow<'a, [u8]>,
    event_index: u32,
    kind: u8,
    misc: u16,
}

/// A record of the kernel, with the index of its event in [`Header::events`].
pub struct EventRecord<'a> {
    pub record: Record<'a>,
    pub event_index: usize,
}

pub struct RecordSorter<'a, F> {
    header: &'a Header,
    is_little_endian: bool,
    consume: F,
    queue: Vec<QueuedRecord<'a>>,
    /// The time of the previous record, which a record without a time inherits.
    last_time: u64,
    max_time: u64,
    /// No record that follows the next `FINISHED_ROUND` is older than this.
    previous_round_max_time: u64,
}

impl<'a, F: FnMut(EventRecord)> RecordSorter<'a, F> {
    /// Creates a sorter that passes each record that matters to a profile to `consume`.
    pub fn new(header: &'a Header, is_little_endian: bool, consume: F) -> Self {
        Self {
            header,
            is_little_endian,
            consume,
            queue: Vec::new(),
            last_time: 0,
            max_time: 0,
            previous_round_max_time: 0,
        }
    }

    /// Reads the records of one file. Returns `None` if they are truncated or corrupt.
    pub fn read_stream(&mut self, bytes: &'a [u8]) -> Option<()> {
        let mut stream = Cursor { bytes, is_little_endian: self.is_little_endian };
        let mut decoder = None;
        // A record may continue in the next compressed record.
        let mut decompressed = Vec::new();
        while !stream.bytes.is_empty() {
            let mut record = read_record(&mut stream)?;
            match record.kind {
                // The files of a directory are read in sequence, so none may be released early.
                kind::FINISHED_ROUND if !self.header.is_directory_format => {
                    let time = std::mem::replace(&mut self.previous_round_max_time, self.max_time);
                    self.release_until(time);
                }
                kind::COMPRESSED | kind::COMPRESSED2 => {
                    if record.kind == kind::COMPRESSED2 {
                        let length = record.body.read_u64()?;
                        record.body = record.body.split_off(length)?;
                    }
                    if decoder.is_none() {
                        decoder = Decoder::new().ok();
                    }
                    self.decompress(decoder.as_mut()?, record.body.bytes, &mut decompressed)?;
                }
                _ => self.enqueue(record, || Cow::Borrowed(record.body.bytes)),
            }
        }
        decompressed.is_empty().then_some(())
    }

    fn decompress(
        &mut self,
        decoder: &mut Decoder,
        mut input: &[u8],
        output: &mut Vec<u8>,
    ) -> Option<()> {
        let mut remaining_bytes = MAX_DECOMPRESSED_RECORD_BYTES;
        loop {
            let offset = output.len();
            output.resize(offset + DECOMPRESSION_CHUNK_BYTES, 0);
            let status = decoder.run_on_buffers(input, &mut output[offset..]).ok()?;
            output.truncate(offset + status.bytes_written);
            input = &input[status.bytes_read..];
            remaining_bytes = remaining_bytes.checked_sub(status.bytes_written)?;

            let mut stream = Cursor { bytes: output, is_little_endian: self.is_little_endian };
            while let Some(record) = read_record(&mut stream) {
                self.enqueue(record, || Cow::Owned(record.body.bytes.into()));
            }
            let unread_bytes = stream.bytes.len();
            if unread_bytes > usize::from(u16::MAX) {
                return None;
            }
            output.drain(..output.len() - unread_bytes);
            if input.is_empty() && status.bytes_written < DECOMPRESSION_CHUNK_BYTES {
                return Some(());
            }
        }
    }

    #[inline]
    fn enqueue(&mut self, record: Record, get_body: impl FnOnce() -> Cow<'a, [u8]>) {
        use kind::{COMM, EXIT, FORK, LOST, LOST_SAMPLES, MMAP, MMAP2, SAMPLE, THROTTLE};
        if !matches!(
            record.kind,
            SAMPLE | MMAP | MMAP2 | COMM | FORK | EXIT | LOST | LOST_SAMPLES | THROTTLE
        ) {
            return;
        }
        // Samples have their id and time near the start, and other records at the end.
        let read_field = |offset_in_sample: Option<u8>, offset_from_end: Option<u8>| {
            let offset = match record.kind {
                SAMPLE => offset_in_sample?.into(),
                _ => record.body.bytes.len().checked_sub(offset_from_end?.into())?,
            };
            record.body.get_range(offset as u64, 8)?.read_u64()
        };
        let mut event_index = 0;
        if let [first, _, ..] = &self.header.events[..] {
            let offsets = first.parse_info.id_parse_info;
            let id = read_field(
                offsets.sample_record_id_offset_from_start,
                offsets.nonsample_record_id_offset_from_end,
            );
            event_index =
                id.and_then(|id| self.header.event_index_by_id.get(&id).copied()).unwrap_or(0);
        }
        let offsets = &self.header.events[event_index].parse_info;
        let time = read_field(
            offsets.sample_record_time_offset_from_start,
            offsets.nonsample_record_time_offset_from_end,
        );
        self.last_time = time.unwrap_or(self.last_time);
        self.max_time = self.max_time.max(self.last_time);
        self.queue.push(QueuedRecord {
            time: self.last_time,
            body: get_body(),
            event_index: event_index as u32,
            kind: record.kind as u8,
            misc: record.misc,
        });
    }

    /// Passes on the queued records up to `time`, in order.
    pub fn release_until(&mut self, time: u64) {
        self.queue.sort_by_key(|queued| queued.time);
        let count = self.queue.partition_point(|queued| queued.time <= time);
        for queued in self.queue.drain(..count) {
            let body = Cursor { bytes: &queued.body, is_little_endian: self.is_little_endian };
            let record = Record { kind: queued.kind.into(), misc: queued.misc, body };
            (self.consume)(EventRecord { record, event_index: queued.event_index as usize });
        }
    }
}
