//! Reads the packets of one stream file, and the events in them.

use super::Trace;
use super::decode::{Decoder, DecoderState};
use super::model::Role;
use super::plan::StreamPlan;
use crate::import::context::{ReaderContext, TaskInfo};
use crate::import::read::LOST_EVENTS_MESSAGE;
use crate::stream::{Chunk, EventHeader, Loss};
use foldhash::HashSet;
use runlens_plugin_api::Severity;
use runlens_plugin_common::Content;
use std::path::PathBuf;
use std::sync::Arc;

const MAGIC: u64 = 0xc1fc_1fc1;
const TRUNCATED_MESSAGE: &str =
    "the stream ends in the middle of a packet, and is read up to there. Copy the trace again.";
const LOST_PACKET_MESSAGE: &str = "the tracer lost or overwrote a packet of events, so part of the run is missing. Record with larger buffers.";
const CORRUPT_HEADER_MESSAGE: &str =
    "a packet's header is corrupt, so the rest of the stream is skipped";
const CORRUPT_EVENT_MESSAGE: &str =
    "an event does not match the metadata, so the rest of its packet is skipped";

/// `bit_offset` and `end` are in bits from the start of the packet.
#[derive(Clone, Copy)]
struct Packet {
    /// In bytes from the start of the file.
    start: usize,
    bit_offset: u64,
    end: u64,
    stream_class: u64,
    cpu: Option<u64>,
    is_truncated: bool,
}

pub struct PacketReader {
    trace: Arc<Trace>,
    path: PathBuf,
    content: Content,
    reader_context: ReaderContext,
    events_per_chunk: usize,
    state: DecoderState,
    packet: Option<Packet>,
    next_packet_offset: usize,
    /// The discarded event count and the sequence number of the previous packet.
    counters: [Option<u64>; 2],
    /// Applies to the next event.
    pending_loss: Loss,
    reported_tids: HashSet<u64>,
    next_chunk: Chunk,
}

impl PacketReader {
    pub fn new(
        trace: Arc<Trace>,
        path: PathBuf,
        content: Content,
        reader_context: ReaderContext,
        events_per_chunk: usize,
    ) -> Self {
        let state = DecoderState {
            registers: vec![0; trace.plan.register_count],
            ..DecoderState::default()
        };
        Self {
            trace,
            path,
            content,
            reader_context,
            events_per_chunk,
            state,
            packet: None,
            next_packet_offset: 0,
            counters: [None; 2],
            pending_loss: Loss::None,
            reported_tids: HashSet::default(),
            next_chunk: Chunk::default(),
        }
    }

    fn report_problem(&self, severity: Severity, message: &str, count: u64) {
        if count > 0 {
            self.reader_context.add_diagnostic(severity, &self.path, None, message, count);
        }
    }

    /// Reads the header and the context of the next packet.
    fn open_packet(&mut self) -> Result<Packet, (Severity, &'static str)> {
        let start = self.next_packet_offset;
        let plan = &self.trace.plan;
        let truncated = (Severity::Incomplete, TRUNCATED_MESSAGE);
        let corrupt = (Severity::Incomplete, CORRUPT_HEADER_MESSAGE);
        let bytes = &(*self.content).as_ref()[start..];
        let available = 8 * bytes.len() as u64;
        self.state.roles = Default::default();
        let mut decoder = Decoder { bytes, bit_offset: 0, end: available, state: &mut self.state };
        let header = plan.packet_header.iter().try_for_each(|header| decoder.read(header, &mut ()));
        if decoder.state.take_role(Role::Magic).is_some_and(|magic| magic != MAGIC) {
            return Err(if start == 0 {
                (Severity::Warning, "the file is not a CTF stream, and is skipped")
            } else {
                corrupt
            });
        }
        header.ok_or(truncated)?;
        let stream_class = decoder
            .state
            .take_role(Role::StreamClass)
            .or(plan.streams.keys().min().copied())
            .ok_or(corrupt)?;
        let stream = plan.streams.get(&stream_class).ok_or(corrupt)?;
        stream
            .packet_context
            .iter()
            .try_for_each(|context| decoder.read(context, &mut ()))
            .ok_or(truncated)?;
        let bit_offset = decoder.bit_offset;
        let state = &mut self.state;
        let total = state.take_role(Role::TotalBits);
        let content = state.take_role(Role::ContentBits);
        let total = total.or(content).unwrap_or(available);
        let end = Some(content.unwrap_or(total))
            .filter(|&end| bit_offset <= end && end <= total && total > 0)
            .ok_or(corrupt)?;
        self.next_packet_offset += total.min(available).div_ceil(8) as usize;
        self.reader_context.lock().bytes_read += total.min(available) / 8;

        let cpu = state.take_role(Role::Cpu);
        let [discarded, sequence] =
            [state.take_role(Role::Discarded), state.take_role(Role::Sequence)];
        let [previous_discarded, previous_sequence] =
            std::mem::replace(&mut self.counters, [discarded, sequence]);
        // In a file that starts mid-stream, the counter includes the losses of earlier files.
        let previous_discarded =
            previous_discarded.or(sequence.is_none_or(|number| number == 0).then_some(0));
        let compute_increase = |current: Option<u64>, previous: Option<u64>| {
            current.zip(previous).map_or(0, |(current, previous)| current.saturating_sub(previous))
        };
        let lost_event_count = compute_increase(discarded, previous_discarded);
        let lost_packet_count = compute_increase(sequence, previous_sequence).saturating_sub(1);
        if lost_event_count > 0 || lost_packet_count > 0 {
            self.pending_loss = Loss::PrecedingEvents;
        } else if start == 0 && sequence.is_some_and(|number| number > 0) {
            // A snapshot, or a later file of a rotated stream.
            self.pending_loss = Loss::TraceStart;
        }
        self.report_problem(Severity::Warning, LOST_EVENTS_MESSAGE, lost_event_count);
        self.report_problem(Severity::Incomplete, LOST_PACKET_MESSAGE, lost_packet_count);
        self.report_problem(Severity::Incomplete, TRUNCATED_MESSAGE, (total > available).into());
        Ok(Packet {
            start,
            bit_offset,
            end: end.min(available),
            stream_class,
            cpu,
            is_truncated: end > available,
        })
    }

    /// Reads events until the chunk is full or the packet ends. Returns `None` at a corrupt event.
    fn read_events(&mut self, packet: &mut Packet, stream: &StreamPlan) -> Option<()> {
        let bytes = &(*self.content).as_ref()[packet.start..];
        let mut decoder = Decoder {
            bytes,
            bit_offset: packet.bit_offset,
            end: packet.end,
            state: &mut self.state,
        };
        let chunk = &mut self.next_chunk;
        while packet.bit_offset < packet.end && chunk.headers.len() < self.events_per_chunk {
            stream.event_header.iter().try_for_each(|header| decoder.read(header, &mut ()))?;
            let event = match decoder.state.take_role(Role::EventClass) {
                Some(id) => stream.events.get(&id)?,
                None => stream.events.get(&0).or(stream.events.values().next())?,
            };
            for scope in stream.common_context.iter().chain(&event.scopes) {
                decoder.read(scope, &mut chunk.fields)?;
            }
            // A zero-sized event would cause an infinite loop.
            packet.bit_offset =
                Some(decoder.bit_offset).filter(|&bit_offset| bit_offset > packet.bit_offset)?;
            let state = &mut *decoder.state;
            let cpu = state.take_role(Role::Cpu).or(packet.cpu);
            let task = state.take_role(Role::Task);
            let process = state.take_role(Role::Process);
            let to_signed = |id: Option<u64>| id.map(|id| id as i64);
            let mut header = EventHeader::new(
                stream.clock.to_nanoseconds(state.clock)?,
                event.name,
                to_signed(cpu),
                to_signed(task),
            )?;
            header.loss = std::mem::replace(&mut self.pending_loss, Loss::None);
            chunk.commit(header);
            if let Some(tid) = task.filter(|&tid| self.reported_tids.insert(tid)) {
                let name = Some(state.task_name.clone()).filter(|name| !name.is_empty());
                self.reader_context.record_task(
                    tid as i64,
                    TaskInfo { name, pid: to_signed(process).filter(|&pid| pid > 0) },
                );
            }
        }
        Some(())
    }
}

impl Iterator for PacketReader {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        let trace = self.trace.clone();
        while self.next_chunk.headers.len() < self.events_per_chunk {
            let mut packet = match self.packet.take() {
                Some(packet) => packet,
                None if self.next_packet_offset >= (*self.content).as_ref().len() => break,
                None => match self.open_packet() {
                    Ok(packet) => packet,
                    Err((severity, message)) => {
                        self.report_problem(severity, message, 1);
                        self.next_packet_offset = usize::MAX;
                        break;
                    }
                },
            };
            let stream = trace.plan.streams.get(&packet.stream_class)?;
            if self.read_events(&mut packet, stream).is_some() {
                self.packet = (packet.bit_offset < packet.end).then_some(packet);
            } else {
                self.next_chunk.discard();
                self.pending_loss = Loss::PrecedingEvents;
                self.report_problem(
                    Severity::Incomplete,
                    CORRUPT_EVENT_MESSAGE,
                    (!packet.is_truncated).into(),
                );
            }
        }
        let empty = self.next_chunk.with_similar_capacity();
        Some(std::mem::replace(&mut self.next_chunk, empty))
            .filter(|chunk| !chunk.headers.is_empty())
    }
}
