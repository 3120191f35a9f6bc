//! How completely a host was recorded, which decides how far its events may be extrapolated.

use crate::decode::{EventDecoder, KernelEvent};
use crate::stream::EventHeader;
use foldhash::HashMap;
use runlens_plugin_api::Fields;

/// Number of events of each host that are inspected before they are analysed.
const PRESCAN_EVENT_COUNT: usize = 4096;

#[derive(Default)]
pub struct Coverage {
    /// The buffers wrapped, so each CPU is recorded only from its own first event.
    pub is_start_overwritten: bool,
    /// End of the latest interval in which events were lost.
    pub last_loss_time: Option<i64>,
    /// Time of the latest first switch of a CPU. Until then, the tracer may still be starting.
    pub last_cpu_start: Option<i64>,
    /// User-space events carry thread ids of their PID namespace, which the kernel's need not match.
    pub has_user_space_trace: bool,
    /// Switches whose header has a thread id.
    identified_switch_count: u64,
    /// Switches away from a thread whose header names that thread, and those that name another.
    matching_id_count: u64,
    mismatching_id_count: u64,
    sample: SwitchSample,
}

/// Statistics of the switches among the first [`PRESCAN_EVENT_COUNT`] events.
#[derive(Default)]
struct SwitchSample {
    event_count: usize,
    switch_count: usize,
    /// Switches away from a thread that the preceding switches had not put on that CPU.
    inconsistent_switch_count: usize,
    has_entered_idle: bool,
    has_left_idle: bool,
    tid_by_cpu: HashMap<u32, i64>,
}

impl Coverage {
    pub fn new(has_user_space_trace: bool) -> Self {
        Self { has_user_space_trace, ..Self::default() }
    }

    pub fn needs_prescan(&self) -> bool {
        self.sample.event_count < PRESCAN_EVENT_COUNT
    }

    pub fn prescan_event(
        &mut self,
        header: EventHeader,
        fields: Fields,
        decoder: &mut EventDecoder,
    ) {
        self.sample.event_count += 1;
        let Some(KernelEvent::Switch { prev, next, .. }) = decoder.decode(header.name, fields)
        else {
            return;
        };
        let Some(cpu) = header.cpu() else { return };
        self.count_switch(header.task(), prev.tid);
        let sample = &mut self.sample;
        let expected_tid = sample.tid_by_cpu.insert(cpu, next.tid);
        sample.switch_count += 1;
        sample.inconsistent_switch_count +=
            usize::from(expected_tid.is_some_and(|tid| tid != prev.tid));
        sample.has_entered_idle |= next.tid == 0;
        sample.has_left_idle |= prev.tid == 0;
    }

    #[inline]
    pub fn count_switch(&mut self, header_tid: Option<i64>, prev_tid: i64) {
        let Some(header_tid) = header_tid else { return };
        self.identified_switch_count += 1;
        if header_tid != prev_tid {
            self.mismatching_id_count += 1;
        } else if prev_tid != 0 {
            self.matching_id_count += 1;
        }
    }

    /// Returns `true` if the tracer names the thread that each kernel event occurred in.
    #[inline]
    pub fn has_task_ids(&self) -> bool {
        self.identified_switch_count > 0
    }

    /// Returns `true` if those ids are the scheduler's. perf inside a PID namespace prints others.
    #[inline]
    pub fn has_valid_task_ids(&self) -> bool {
        self.has_task_ids() && 10 * self.mismatching_id_count <= self.matching_id_count
    }

    /// Returns `true` if the switches of some threads are not recorded, as with perf without `-a`.
    #[inline]
    pub fn is_filtered(&self) -> bool {
        let sample = &self.sample;
        sample.inconsistent_switch_count > 0
            && (10 * sample.inconsistent_switch_count >= sample.switch_count
                || (sample.has_entered_idle && !sample.has_left_idle))
    }

    /// Returns `true` if the recording is filtered and even the idle task's switches are missing.
    pub fn is_per_task(&self) -> bool {
        self.is_filtered() && !self.sample.has_left_idle
    }
}
