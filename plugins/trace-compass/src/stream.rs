//! The event stream that every reader yields, and the merging and sorting of streams by time.

use runlens_plugin_api::{Fields, FieldsColumn, Label, Result};
use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

/// Exclusive bound on the magnitude of timestamps, so that the difference of any two fits an `i64`.
pub const TIME_LIMIT: i64 = 1 << 62;
/// Maximum number of positions by which [`sort_stream`] moves an out-of-order event.
pub const SORTING_WINDOW: usize = 1 << 17;
const CHUNK_EVENT_COUNT: usize = 4096;

/// Sentinel for a CPU number or thread id that the trace does not record.
const MISSING_ID: u32 = u32::MAX;

/// Events that the tracer reports as lost before an event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    None,
    /// Events were lost since the previous event of the same CPU.
    PrecedingEvents,
    /// The buffers wrapped, so the first events of every CPU may be missing.
    TraceStart,
}

/// The fields that all events have in common.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EventHeader {
    /// Timestamp in nanoseconds.
    pub time: i64,
    pub name: Label,
    /// Index into the hosts of the run.
    pub host: u16,
    /// Whether the tracer flags the event as occurring in a hard or soft interrupt.
    pub in_irq: bool,
    pub loss: Loss,
    cpu: u32,
    task: u32,
}

impl EventHeader {
    /// Returns `None` if `time` exceeds [`TIME_LIMIT`].
    #[inline]
    pub fn new(time: i64, name: Label, cpu: Option<i64>, task: Option<i64>) -> Option<Self> {
        let encode_id =
            |id: Option<i64>| id.and_then(|id| id.try_into().ok()).unwrap_or(MISSING_ID);
        let header = Self {
            time,
            name,
            host: 0,
            in_irq: false,
            loss: Loss::None,
            cpu: encode_id(cpu),
            task: encode_id(task),
        };
        (time.unsigned_abs() < TIME_LIMIT as u64).then_some(header)
    }

    #[inline]
    pub fn cpu(self) -> Option<u32> {
        (self.cpu != MISSING_ID).then_some(self.cpu)
    }

    /// Returns the id of the thread that the event occurred in, according to the tracer.
    #[inline]
    pub fn task(self) -> Option<i64> {
        (self.task != MISSING_ID).then_some(self.task.into())
    }
}

/// A batch of consecutive events. Row `i` of `fields` belongs to `headers[i]`.
#[derive(Debug, Default)]
pub struct Chunk {
    pub headers: Vec<EventHeader>,
    pub fields: FieldsColumn,
}

impl Chunk {
    pub fn with_capacity(event_count: usize, field_bytes: usize) -> Self {
        Self {
            headers: Vec::with_capacity(event_count),
            fields: FieldsColumn::with_capacity(event_count, field_bytes),
        }
    }

    /// Returns an empty chunk whose capacity slightly exceeds the size of this one.
    pub fn with_similar_capacity(&self) -> Self {
        Self::with_capacity(self.headers.len() * 9 / 8, self.fields.byte_count() * 9 / 8)
    }

    /// Completes the event whose fields have been pushed to `fields`.
    #[inline]
    pub fn commit(&mut self, header: EventHeader) {
        self.headers.push(header);
        self.fields.end_row();
    }

    /// Drops the fields that have been pushed since the last [`Chunk::commit`].
    pub fn discard(&mut self) {
        self.fields.truncate(self.headers.len());
    }

    pub fn events(&self) -> impl Iterator<Item = (EventHeader, Fields<'_>)> {
        self.headers.iter().enumerate().map(|(row, &header)| (header, self.fields.row(row)))
    }

    #[inline]
    fn push(&mut self, header: EventHeader, fields: Fields) {
        self.fields.extend(fields);
        self.commit(header);
    }
}

pub type Stream = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

/// Merges `streams` by time. Events with equal timestamps are ordered by stream index.
pub fn merge_streams(mut streams: Vec<Stream>) -> Stream {
    if streams.len() == 1 {
        return streams.remove(0);
    }
    let mut merger = Merger {
        cursors: streams.iter().map(|_| (Chunk::default(), 0)).collect(),
        exhausted_cursors: (0..streams.len()).collect(),
        streams,
        heap: BinaryHeap::new(),
        output: Chunk::default(),
    };
    Box::new(std::iter::from_fn(move || merger.next_chunk().transpose()))
}

/// A k-way merge.
struct Merger {
    streams: Vec<Stream>,
    /// The current chunk of each stream, and the next row in it.
    cursors: Vec<(Chunk, usize)>,
    /// Indices of the streams whose next chunk must be read.
    exhausted_cursors: Vec<usize>,
    /// The time of each stream's next event, and the stream's index.
    heap: BinaryHeap<Reverse<(i64, usize)>>,
    output: Chunk,
}

impl Merger {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while self.output.headers.len() < CHUNK_EVENT_COUNT {
            while let Some(stream_index) = self.exhausted_cursors.pop() {
                self.refill_cursor(stream_index)?;
            }
            let Some(mut earliest) = self.heap.peek_mut() else { break };
            let Reverse((time, stream_index)) = &mut *earliest;
            let (chunk, row) = &mut self.cursors[*stream_index];
            self.output.push(chunk.headers[*row], chunk.fields.row(*row));
            *row += 1;
            if let Some(header) = chunk.headers.get(*row) {
                *time = header.time;
            } else {
                self.exhausted_cursors.push(*stream_index);
                PeekMut::pop(earliest);
            }
        }
        if self.output.headers.is_empty() {
            return Ok(None);
        }
        let next_output = self.output.with_similar_capacity();
        Ok(Some(std::mem::replace(&mut self.output, next_output)))
    }

    fn refill_cursor(&mut self, stream_index: usize) -> Result<()> {
        let chunk = self.streams[stream_index]
            .find(|chunk| !matches!(chunk, Ok(chunk) if chunk.headers.is_empty()))
            .transpose()?
            .unwrap_or_default();
        if let Some(header) = chunk.headers.first() {
            self.heap.push(Reverse((header.time, stream_index)));
        }
        self.cursors[stream_index] = (chunk, 0);
        Ok(())
    }
}

/// Sorts `stream` by time within [`SORTING_WINDOW`]. The sort is stable.
pub fn sort_stream(stream: Stream) -> Stream {
    let mut sorter = Sorter { stream, window: VecDeque::new(), event_count: 0 };
    Box::new(std::iter::from_fn(move || sorter.next_chunk().transpose()))
}

struct Sorter {
    stream: Stream,
    /// Non-empty chunks, sorted by time.
    window: VecDeque<Chunk>,
    /// Number of events in `window`.
    event_count: usize,
}

impl Sorter {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while self.event_count - self.window.front().map_or(0, |chunk| chunk.headers.len())
            < SORTING_WINDOW
            && let Some(chunk) = self.stream.next().transpose()?
        {
            self.insert_chunk(chunk);
        }
        let Some(chunk) = self.window.pop_front() else { return Ok(None) };
        self.event_count -= chunk.headers.len();
        Ok(Some(chunk))
    }

    fn insert_chunk(&mut self, chunk: Chunk) {
        let Some(min_time) = chunk.headers.iter().map(|header| header.time).min() else { return };
        self.event_count += chunk.headers.len();
        let first_overlap = self
            .window
            .partition_point(|sorted| sorted.headers[sorted.headers.len() - 1].time <= min_time);
        if first_overlap == self.window.len()
            && chunk.headers.is_sorted_by_key(|header| header.time)
        {
            self.window.push_back(chunk);
            return;
        }
        let overlapping_chunks: Vec<_> =
            self.window.drain(first_overlap..).chain([chunk]).collect();
        let mut events: Vec<_> = overlapping_chunks.iter().flat_map(Chunk::events).collect();
        events.sort_by_key(|(header, _)| header.time);
        for chunk_events in events.chunks(CHUNK_EVENT_COUNT) {
            let mut chunk = Chunk::default();
            for &(header, fields) in chunk_events {
                chunk.push(header, fields);
            }
            self.window.push_back(chunk);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use runlens_plugin_api::Value;

    /// Each event is a timestamp and a serial number. An empty chunk precedes each chunk.
    fn create_stream(events: &[(i64, i64)], chunk_size: usize) -> Stream {
        let mut chunks = Vec::new();
        for chunk_events in events.chunks(chunk_size) {
            let mut chunk = Chunk::default();
            for &(time, serial) in chunk_events {
                chunk.fields.push(Label(0), Value::Int(serial));
                chunk.commit(EventHeader::new(time, Label(0), None, None).unwrap());
            }
            chunks.extend([Ok(Chunk::default()), Ok(chunk)]);
        }
        Box::new(chunks.into_iter())
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn sort_then_merge_equals_stable_sort(
            times in prop::collection::vec(prop::collection::vec(-50..50i64, 0..3000), 0..4),
            chunk_size in 1..2000usize,
        ) {
            let mut serials = 0..;
            let inputs: Vec<Vec<_>> =
                times.into_iter().map(|times| times.into_iter().zip(&mut serials).collect()).collect();
            let streams = inputs.iter().map(|events| sort_stream(create_stream(events, chunk_size)));
            let mut actual = Vec::new();
            for chunk in merge_streams(streams.collect()) {
                for (header, mut fields) in chunk.unwrap().events() {
                    actual.push((header.time, fields.next().unwrap().1.as_int().unwrap()));
                }
            }
            let mut expected = inputs.concat();
            expected.sort_unstable();
            prop_assert_eq!(actual, expected);
        }
    }
}
