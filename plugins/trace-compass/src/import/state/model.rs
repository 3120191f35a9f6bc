//! The tracked state of hosts, CPUs and threads, which refer to each other by index.

use super::coverage::Coverage;
use super::cpu_time::{CpuTimes, PendingCpuTime, UsageHistogram};
use super::writers::{Gauge, SpanBuilder, SpanState, TableWriters};
use crate::decode::{EventDecoder, PrevState, Syscall, TaskRef};
use crate::import::prescan::VcpuMapping;
use crate::messages::UnmatchedMessage;
use crate::tables::Statistics;
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::{Label, State, TimeRange, TrackId};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct KernelModel {
    pub hosts: Vec<HostState>,
    pub cpus: Vec<Cpu>,
    pub threads: Vec<Thread>,
    pub vcpus: Vec<Vcpu>,
    /// From the first event of any host to the last.
    pub range: Option<TimeRange>,
    /// Durations of system calls, keyed by name.
    pub syscalls: HashMap<Label, Statistics>,
    pub cpu_times: CpuTimes,
    pub wakeup_latency: Statistics,
    pub disk_latency: Statistics,
    pub message_count: u64,
    pub page_fault_count: i64,
    /// A sample of the messages whose other endpoint is not in this run.
    pub unmatched_messages: Vec<UnmatchedMessage>,
    pub track_count: u32,
}

/// An inconsistency in a syntactically valid trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TraceAnomaly {
    /// The `prev` task of a switch differs from the `next` task of the CPU's preceding switch.
    MissingSwitch,
    UnmatchedInterruptExit,
    UnmatchedMarker,
    /// The idle task is switched out in a state other than runnable.
    BlockedIdleTask,
    /// An event has no CPU, or a required field is missing.
    MissingField,
    /// An event is out of order by more than the sorting window.
    OutOfOrder,
}

pub struct HostState {
    pub decoder: EventDecoder,
    /// Reserved for the host's name.
    pub label: Label,
    /// From the host's first event to its last.
    pub range: Option<TimeRange>,
    pub event_count: u64,
    /// Total number of events, or 0 if no prescan has counted them.
    pub expected_event_count: u64,
    pub cpu_index_by_number: HashMap<u32, usize>,
    pub coverage: Coverage,
    /// CPUs without events on which a thread was queued for so long that its wait was discarded.
    pub cpus_without_events: BTreeSet<u32>,
    /// A reused `tid` maps to its latest thread.
    pub thread_index_by_tid: HashMap<i64, usize>,
    /// Keyed by device number.
    pub disks: BTreeMap<i64, Disk>,
    /// Net bytes of the pages that the kernel has allocated.
    pub memory: Gauge,
    pub markers: HostMarkers,
    pub anomaly_counts: BTreeMap<TraceAnomaly, u64>,
    /// Keyed by event name.
    pub unknown_event_counts: HashMap<Label, u64>,
    pub is_guest: bool,
    pub runs_guests: bool,
}

impl HostState {
    pub fn new(
        label: Label,
        decoder: EventDecoder,
        coverage: Coverage,
        expected_event_count: u64,
    ) -> Self {
        Self {
            decoder,
            label,
            range: None,
            event_count: 0,
            expected_event_count,
            cpu_index_by_number: HashMap::default(),
            coverage,
            cpus_without_events: BTreeSet::new(),
            thread_index_by_tid: HashMap::default(),
            disks: BTreeMap::new(),
            memory: Gauge::default(),
            markers: HostMarkers::default(),
            anomaly_counts: BTreeMap::new(),
            unknown_event_counts: HashMap::default(),
            is_guest: false,
            runs_guests: false,
        }
    }
}

/// The task that runs on a CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CurrentTask {
    /// Before the CPU's first switch, or after lost events.
    Unknown,
    Idle,
    /// Index into [`KernelModel::threads`].
    Thread(usize),
}

impl CurrentTask {
    #[inline]
    pub fn thread(self) -> Option<usize> {
        if let Self::Thread(thread) = self { Some(thread) } else { None }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct OpenInterrupt {
    pub is_soft: bool,
    pub name: Label,
}

/// The data needed to backdate a slice whose switch-in is missing.
#[derive(Debug, Clone, Copy)]
pub struct OpenStart {
    /// Lower bound of the start: the end of the last known state of the CPU and of the thread.
    pub earliest: i64,
    /// The thread's preceding wait, which has not been written.
    pub wait: SpanState,
    pub wait_start: i64,
}

pub struct Cpu {
    pub host: usize,
    pub number: u32,
    /// The label `CPU {number}`.
    pub label: Label,
    /// The track of the threads that ran on this CPU.
    pub track: TrackId,
    /// The track of this CPU's interrupts and system calls.
    pub kernel_spans: SpanBuilder,
    pub current: CurrentTask,
    pub slice_start: i64,
    /// Time of the last event that showed `current` on this CPU.
    pub confirmed_until: i64,
    /// Whether an event has shown the current task, or that events were lost.
    pub is_observed: bool,
    /// Whether the current slice began without a switch.
    pub is_start_inferred: bool,
    pub open_start: Option<OpenStart>,
    /// Whether an event has contradicted the last switch.
    pub has_missing_switch: bool,
    /// The `prev` task of the last switch.
    pub switched_out: CurrentTask,
    /// A thread that already runs elsewhere, and whose switch-out here is about to follow.
    pub late_switch_out: Option<CurrentTask>,
    /// Stack of nested interrupts, with the innermost last.
    pub interrupts: Vec<OpenInterrupt>,
    pub first_switch: Option<i64>,
    pub switch_count: u64,
    pub busy_time: i64,
    pub idle_time: i64,
    pub usage: UsageHistogram,
    /// Index into [`KernelModel::vcpus`], for a guest's CPU.
    pub vcpu: Option<usize>,
    /// The track of the host and guest threads that really ran, for the CPU of a host with guests.
    pub physical_spans: Option<SpanBuilder>,
}

impl Cpu {
    pub fn new(
        host: usize,
        number: u32,
        trace_start: i64,
        has_guests: bool,
        writers: &mut TableWriters,
    ) -> Self {
        Self {
            host,
            number,
            label: writers.labels.label(&format!("CPU {number}")),
            track: writers.add_track(),
            kernel_spans: SpanBuilder::new(writers),
            current: CurrentTask::Unknown,
            slice_start: trace_start,
            confirmed_until: i64::MIN,
            is_observed: false,
            is_start_inferred: false,
            open_start: None,
            has_missing_switch: false,
            switched_out: CurrentTask::Unknown,
            late_switch_out: None,
            interrupts: Vec::new(),
            first_switch: None,
            switch_count: 0,
            busy_time: 0,
            idle_time: 0,
            usage: UsageHistogram::default(),
            vcpu: None,
            physical_spans: has_guests.then(|| SpanBuilder::new(writers)),
        }
    }

    /// Returns the span state of the innermost open interrupt.
    #[inline]
    pub fn get_interrupt_state(&self) -> SpanState {
        self.interrupts.last().map(|interrupt| (State::Interrupt, interrupt.name))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Unknown,
    /// Contains the index of the CPU, unless only the state dump shows that the thread runs.
    Running(Option<usize>),
    OffCpu(PrevState),
}

#[derive(Debug, Clone, Copy)]
pub struct OpenSyscall {
    pub syscall: Syscall,
    /// `None` if the thread was forked within the system call.
    pub entry_time: Option<i64>,
}

/// A `sched_waking` of a thread that was still on another CPU.
///
/// Either the thread cancels its sleep, or it completes the switch-out and is runnable at once. Only
/// later events distinguish them: in the first case, another `sched_waking` ends the next sleep.
#[derive(Debug, Clone, Copy)]
pub struct EarlyWakeup {
    pub time: i64,
    pub source: Option<TrackId>,
}

pub struct Thread {
    pub host: usize,
    pub tid: i64,
    pub name: Option<Vec<u8>>,
    pub pid: Option<i64>,
    pub parent_tid: Option<i64>,
    pub first_seen: i64,
    /// Reserved for the thread's display name.
    pub label: Label,
    pub spans: SpanBuilder,
    pub state: ThreadState,
    pub is_exiting: bool,
    pub open_syscall: Option<OpenSyscall>,
    /// The system call that returned last, unless another has been entered since.
    pub last_returned_syscall: Option<Syscall>,
    pub wakeup_time: Option<i64>,
    pub early_wakeup: Option<EarlyWakeup>,
    /// Set if the thread was forked within the trace.
    pub creation_time: Option<i64>,
    pub exit_time: Option<i64>,
    /// End of the thread's last slice.
    pub slice_end: Option<i64>,
    pub has_missing_switch_out: bool,
    /// End and sum of what `sched_stat_runtime` has reported while the thread was on no known CPU.
    pub unattributed_runtime: Option<(i64, i64)>,
    /// Start of the open interval in which the state is unknown, if it was known before.
    pub gap_start: Option<i64>,
    /// Sum of those intervals, except those that begin while the tracer is starting.
    pub gap_time: i64,
    /// The part of the lifetime within the trace that is neither CPU time nor a wait.
    pub unknown_time: i64,
    /// Number of the CPU that the thread is queued on, if that CPU had no event by then.
    pub unobserved_queue_cpu: Option<u32>,
    pub last_cpu: Option<usize>,
    pub cpu_time: i64,
    pub pending_cpu_time: PendingCpuTime,
    pub usage: UsageHistogram,
    pub switch_in_count: u64,
    pub switch_out_count: u64,
    /// Number of switch-outs in the runnable state.
    pub preemption_count: u64,
    pub migration_count: u64,
    pub wakeup_latency: Statistics,
    /// Bytes transferred by system calls, indexed by [`IoDirection`](crate::decode::IoDirection).
    pub io_bytes: [Gauge; 2],
    pub marker_track: Option<TrackId>,
    pub open_markers: Vec<OpenMarker>,
    /// Index into [`KernelModel::vcpus`], for a host thread that runs a guest's CPU.
    pub vcpu: Option<usize>,
    /// The part of a guest thread's `cpu_time` in which it did not really run.
    pub lost_time: LostTime,
}

impl Thread {
    pub fn new(
        host: usize,
        task: TaskRef,
        first_seen: i64,
        vcpu: Option<usize>,
        writers: &mut TableWriters,
    ) -> Self {
        Self {
            host,
            tid: task.tid,
            name: task.name.map(Into::into),
            pid: None,
            parent_tid: None,
            first_seen,
            label: writers.labels.reserve(),
            spans: SpanBuilder::new(writers),
            state: ThreadState::Unknown,
            is_exiting: false,
            open_syscall: None,
            last_returned_syscall: None,
            wakeup_time: None,
            early_wakeup: None,
            creation_time: None,
            exit_time: None,
            slice_end: None,
            has_missing_switch_out: false,
            unattributed_runtime: None,
            gap_start: None,
            gap_time: 0,
            unknown_time: 0,
            unobserved_queue_cpu: None,
            last_cpu: None,
            cpu_time: 0,
            pending_cpu_time: PendingCpuTime::default(),
            usage: UsageHistogram::default(),
            switch_in_count: 0,
            switch_out_count: 0,
            preemption_count: 0,
            migration_count: 0,
            wakeup_latency: Statistics::default(),
            io_bytes: Default::default(),
            marker_track: None,
            open_markers: Vec::new(),
            vcpu,
            lost_time: LostTime::default(),
        }
    }

    pub fn has_switched(&self) -> bool {
        self.switch_in_count + self.switch_out_count > 0
    }

    pub fn runnable_time(&self) -> i64 {
        self.spans.get_total_time(State::Runnable)
    }

    pub fn blocked_time(&self) -> i64 {
        self.spans.get_total_time(State::Blocked)
    }

    /// Starts the lifetime at `now`, unless an earlier event has named the thread.
    pub fn mark_creation(&mut self, now: i64) {
        if self.first_seen == now && self.state == ThreadState::Unknown {
            self.creation_time = Some(now);
        }
    }

    /// Makes the state unknown from `start`. The caller ends or discards the open span.
    pub fn forget_state(&mut self, start: i64) {
        self.state = ThreadState::Unknown;
        self.gap_start = Some(start);
        self.open_syscall = None;
        self.wakeup_time = None;
        self.early_wakeup = None;
    }

    /// Makes the open wait unknown, back to its start.
    #[cold]
    pub fn discard_wait(&mut self) {
        self.spans.replace_state(None);
        self.forget_state(self.spans.start());
    }
}

/// Time in which a guest's CPU did not run.
#[derive(Debug, Clone, Copy, Default)]
pub struct LostTime {
    /// The CPU's host thread was in the hypervisor.
    pub hypervisor: i64,
    /// The CPU's host thread was switched out.
    pub preempted: i64,
}

impl LostTime {
    pub fn total(self) -> i64 {
        self.hypervisor.saturating_add(self.preempted)
    }

    /// Caps the total at `duration`, for a slice that ended before the lost time was counted.
    pub fn limit_to(self, duration: i64) -> Self {
        let preempted = self.preempted.min(duration);
        Self { preempted, hypervisor: self.hypervisor.min(duration - preempted) }
    }

    pub fn add(&mut self, other: &Self) {
        self.hypervisor = self.hypervisor.saturating_add(other.hypervisor);
        self.preempted = self.preempted.saturating_add(other.preempted);
    }
}

/// A guest's CPU, and the state of the host thread that runs it.
pub struct Vcpu {
    pub mapping: VcpuMapping,
    pub spans: SpanBuilder,
    /// Reserved for the display name.
    pub label: Label,
    /// Index into [`KernelModel::cpus`].
    pub guest_cpu: usize,
    /// Index of the CPU that the host thread runs on.
    pub host_cpu: Option<usize>,
    /// Whether the host thread is known to be between `kvm_entry` and `kvm_exit`.
    pub is_in_guest_mode: bool,
    /// Span label with the exit reason, set from `kvm_exit` until the next `kvm_entry`.
    pub exit_label: Option<Label>,
    /// Span label, set while the host thread is switched out.
    pub preemption_label: Option<Label>,
    /// Whether the guest's trace has begun and not ended.
    pub is_traced: bool,
    /// Lost time in the guest's current slice, up to `accounted_until`.
    pub lost_time: LostTime,
    pub accounted_until: i64,
}

impl Vcpu {
    /// Returns the span state of the guest's current thread, or `None` if it really runs.
    #[inline]
    pub fn get_lost_state(&self) -> SpanState {
        let preempted = self.preemption_label.map(|label| (State::Stolen, label));
        preempted.or(self.exit_label.map(|label| (State::Hypervisor, label)))
    }

    pub fn account_lost_time(&mut self, now: i64) {
        let start = std::mem::replace(&mut self.accounted_until, now);
        match self.get_lost_state() {
            Some((State::Stolen, _)) => self.lost_time.preempted += now - start,
            Some(_) => self.lost_time.hypervisor += now - start,
            None => {}
        }
    }

    /// Returns the time that was lost since the previous call.
    pub fn take_lost_time(&mut self, now: i64) -> LostTime {
        self.account_lost_time(now);
        std::mem::take(&mut self.lost_time)
    }
}

/// A block device. Its requests are identified by their first sector.
pub struct Disk {
    pub name: Option<String>,
    /// Reserved for the display name.
    pub label: Label,
    /// Requests that are inserted and not yet issued.
    pub waiting_requests: HashSet<i64>,
    /// Map from a request in the driver to the time at which it was issued.
    pub issued_requests: HashMap<i64, i64>,
    pub waiting_queue_length: Gauge,
    pub driver_queue_length: Gauge,
    /// Bytes transferred, indexed by [`IoDirection`](crate::decode::IoDirection).
    pub io_bytes: [Gauge; 2],
    pub latency: Statistics,
}

impl Disk {
    pub fn new(label: Label) -> Self {
        Self {
            name: None,
            label,
            waiting_requests: HashSet::default(),
            issued_requests: HashMap::default(),
            waiting_queue_length: Gauge::default(),
            driver_queue_length: Gauge::default(),
            io_bytes: Default::default(),
            latency: Statistics::default(),
        }
    }
}

/// A slice that a marker has begun.
#[derive(Debug, Clone, Copy)]
pub struct OpenMarker {
    pub start: i64,
    pub label: Label,
}

/// The markers of a host that belong to no single thread.
#[derive(Default)]
pub struct HostMarkers {
    pub track: Option<TrackId>,
    /// Keyed by process and counter name.
    pub counters: BTreeMap<(String, String), TrackId>,
    /// Keyed by the text that follows `S|` in the marker, and `F|` in the one that ends the slice.
    pub async_slices: HashMap<String, OpenMarker>,
}
