//! Interprets the records of a recording, in time order.

use super::address_spaces::{AddressSpaces, Mapping};
use super::cursor::Cursor;
use super::framing::{Record, kind};
use super::header::Header;
use super::ordering::EventRecord;
use super::sample::SampleFields;
use super::symbols::Binary;
use crate::import::aggregate::{EventId, Sample, SampleAggregator, WORKLOAD_COMM};
use crate::model::SampledModes;
use foldhash::HashMap;
use linux_perf_event_reader::{
    self as library, AttrFlags, CpuMode, Mmap2FileId, RawData, RawEventRecord, RecordType,
    SamplingPolicy,
};

const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
/// The offset of `build_id_size` in the body of a `PERF_RECORD_MMAP2`.
const BUILD_ID_SIZE_OFFSET: usize = 32;

pub struct RecordHandler<'a> {
    header: &'a Header,
    samples: &'a mut SampleAggregator,
    address_spaces: &'a mut AddressSpaces,
    /// By index in [`Header::events`].
    event_ids: Vec<EventId>,
    /// The previous value of each counter that samples read, keyed by its id and, for inherited
    /// counters, the thread.
    counter_values: HashMap<(u64, Option<i64>), u64>,
    stack: Vec<u32>,
}

impl<'a> RecordHandler<'a> {
    pub fn new(
        header: &'a Header,
        samples: &'a mut SampleAggregator,
        address_spaces: &'a mut AddressSpaces,
    ) -> Self {
        let mut event_ids = Vec::new();
        for event in &header.events {
            let id = samples.intern_event(&event.get_name());
            if event.attribute.flags.contains(AttrFlags::EXCLUDE_KERNEL) {
                samples.get_event_mut(id).sampled_modes = SampledModes::UserOnly;
            } else if event.attribute.flags.contains(AttrFlags::EXCLUDE_USER) {
                samples.get_event_mut(id).sampled_modes = SampledModes::KernelOnly;
            }
            event_ids.push(id);
        }
        let counter_values = HashMap::default();
        Self { header, samples, address_spaces, event_ids, counter_values, stack: Vec::new() }
    }

    /// Returns `None` if the record is corrupt.
    #[inline]
    pub fn handle_record(
        &mut self,
        EventRecord { record, event_index }: EventRecord,
    ) -> Option<()> {
        match record.kind {
            kind::SAMPLE => self.handle_sample(record, event_index),
            _ => self.handle_side_band_record(record, event_index),
        }
    }

    #[inline]
    fn handle_sample(&mut self, record: Record, event_index: usize) -> Option<()> {
        let attribute = &self.header.events[event_index].attribute;
        let fields = SampleFields::parse(record.body, attribute)?;
        let Some(address) = fields.address else { return Some(()) };
        let is_kernel = CpuMode::from_misc(record.misc) != CpuMode::User;
        let pid = fields.pid.unwrap_or(-1);
        self.address_spaces.resolve_stack(
            pid,
            address,
            is_kernel,
            fields.call_chain,
            self.samples,
            &mut self.stack,
        );
        let fixed_period = match attribute.sampling_policy {
            SamplingPolicy::Period(period) => Some(period.get()),
            _ => None,
        };
        let thread = fields.tid.map(i64::from);
        let sample = Sample {
            thread,
            time: fields.time,
            weight: fields.period.or(fixed_period).map(|period| period as f64),
            count: 1,
            is_idle_task: thread.map(|id| id == 0 && is_kernel),
        };
        if fields.counters.is_empty() {
            self.samples.add_sample(
                self.event_ids[event_index],
                sample,
                self.stack[0],
                &self.stack,
            );
        }
        // With the modifier `S`, each counter's increase is the period of a sample of its event.
        let owner = if attribute.flags.contains(AttrFlags::INHERIT) { thread } else { None };
        for counter in fields.counters {
            let Some(&index) = self.header.event_index_by_id.get(&counter.id) else { continue };
            let previous = self.counter_values.insert((counter.id, owner), counter.value);
            let increase = counter.value.saturating_sub(previous.unwrap_or(0));
            if increase > 0 {
                let sample = Sample { weight: Some(increase as f64), ..sample };
                self.samples.add_sample(self.event_ids[index], sample, self.stack[0], &self.stack);
            }
        }
        Some(())
    }

    fn handle_side_band_record(&mut self, record: Record, event_index: usize) -> Option<()> {
        let Record { kind, misc, mut body } = record;
        let recording = &mut self.samples.recording;
        if kind == kind::LOST_SAMPLES {
            recording.lost_sample_count =
                recording.lost_sample_count.saturating_add(body.read_u64()?);
            return Some(());
        } else if kind == kind::MMAP2 && has_overlong_build_id(misc, body) {
            return None;
        }
        let parse_info = self.header.events[event_index].parse_info;
        let raw =
            RawEventRecord::new(RecordType(kind), misc, RawData::Single(body.bytes), parse_info);
        match raw.parse().ok()? {
            library::EventRecord::Mmap(map) if map.is_executable => {
                let binary =
                    Binary { path: map.path.as_slice().into(), build_id: None, inode: None };
                let mapping = Mapping::new(map.address, map.length, map.page_offset);
                self.address_spaces.add_mapping(map.pid, binary, mapping);
            }
            library::EventRecord::Mmap2(map) => {
                let (build_id, inode) = match map.file_id {
                    Mmap2FileId::BuildId(id) => (Some(id), None),
                    Mmap2FileId::InodeAndVersion(file) => (None, Some(file.inode)),
                };
                let binary = Binary { path: map.path.as_slice().into(), build_id, inode };
                let mapping = Mapping::new(map.address, map.length, map.page_offset);
                self.address_spaces.add_mapping(map.pid, binary, mapping);
            }
            library::EventRecord::Fork(fork) => {
                recording.add_task_event(Some(fork.pid.into()), fork.timestamp);
                if fork.pid != fork.ppid {
                    self.address_spaces.start_process(fork.pid, Some(fork.ppid));
                }
            }
            library::EventRecord::Comm(comm) if comm.is_execve => {
                recording.add_task_event(Some(comm.pid.into()), raw.timestamp().unwrap_or(0));
                self.address_spaces.start_process(comm.pid, None);
            }
            library::EventRecord::Comm(comm)
                if *comm.name.as_slice() == *WORKLOAD_COMM.as_bytes() =>
            {
                recording.workload_pid = Some(comm.pid.into());
            }
            library::EventRecord::Exit(exit) => {
                recording.add_task_event(Some(exit.pid.into()), exit.timestamp)
            }
            library::EventRecord::Lost(lost) => {
                recording.lost_record_count =
                    recording.lost_record_count.saturating_add(lost.count);
            }
            library::EventRecord::Throttle(_) => recording.throttle_count += 1,
            _ => {}
        }
        Some(())
    }
}

/// The library's parser panics on a build id of more than 20 bytes.
fn has_overlong_build_id(misc: u16, body: Cursor) -> bool {
    misc & MISC_MMAP_BUILD_ID != 0 && body.bytes.get(BUILD_ID_SIZE_OFFSET) > Some(&20)
}
