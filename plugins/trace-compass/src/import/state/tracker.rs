//! The tracker's data, and the lookup of CPUs and threads.

use super::model::{Cpu, CurrentTask, HostState, KernelModel, Thread, TraceAnomaly};
use super::writers::TableWriters;
use crate::decode::{TaskRef, WaitKind};
use crate::import::prescan::VcpuMapping;
use crate::messages::MessageMatcher;
use foldhash::HashMap;
use runlens_plugin_api::{Label, Labels, TrackId};

/// The interned labels of the most frequent spans.
pub(super) struct StateLabels {
    pub idle: Label,
    pub running: Label,
    pub runnable: Label,
    /// Indexed by [`WaitKind`].
    pub waits: [Label; WaitKind::ALL.len()],
    /// Map from a wait and a system call to a label such as `sleeping in futex`.
    pub waits_in_syscalls: HashMap<(WaitKind, Label), Label>,
}

impl StateLabels {
    fn new(labels: &Labels) -> Self {
        Self {
            idle: labels.label("idle"),
            running: labels.label("running"),
            runnable: labels.label("runnable"),
            waits: WaitKind::ALL.map(|wait| labels.label(wait.name())),
            waits_in_syscalls: HashMap::default(),
        }
    }
}

pub struct KernelTracker<'s> {
    pub(super) writers: TableWriters<'s>,
    pub(super) model: KernelModel,
    pub(super) state_labels: StateLabels,
    vcpu_mappings: Vec<VcpuMapping>,
    /// The payload of an endpoint is the track that its flow attaches to.
    pub(super) messages: MessageMatcher<Option<TrackId>>,
    /// Timestamp of the current event.
    pub(super) now: i64,
    /// Index of the current event's host.
    pub(super) host: usize,
}

impl<'s> KernelTracker<'s> {
    pub fn new(
        writers: TableWriters<'s>,
        hosts: Vec<HostState>,
        vcpu_mappings: &[VcpuMapping],
    ) -> Self {
        let mut tracker = Self {
            state_labels: StateLabels::new(&writers.labels),
            writers,
            model: KernelModel { hosts, ..KernelModel::default() },
            vcpu_mappings: vcpu_mappings.into(),
            messages: MessageMatcher::default(),
            now: i64::MIN,
            host: 0,
        };
        for &mapping in vcpu_mappings {
            tracker.add_vcpu(mapping);
        }
        tracker
    }

    pub(super) fn count_anomaly(&mut self, anomaly: TraceAnomaly) {
        *self.model.hosts[self.host].anomaly_counts.entry(anomaly).or_default() += 1;
    }

    #[inline]
    pub(super) fn get_task_label(&self, task: CurrentTask) -> Option<Label> {
        match task {
            CurrentTask::Unknown => None,
            CurrentTask::Idle => Some(self.state_labels.idle),
            CurrentTask::Thread(thread) => Some(self.model.threads[thread].label),
        }
    }

    /// Returns the index of CPU `number` of `host`.
    #[inline]
    pub(super) fn get_or_add_cpu(&mut self, host: usize, number: u32) -> usize {
        match self.model.hosts[host].cpu_index_by_number.get(&number) {
            Some(&index) => index,
            None => self.add_cpu(host, number),
        }
    }

    #[cold]
    fn add_cpu(&mut self, host: usize, number: u32) -> usize {
        let index = self.model.cpus.len();
        let host_state = &mut self.model.hosts[host];
        host_state.cpu_index_by_number.insert(number, index);
        host_state.cpus_without_events.remove(&number);
        if host_state.coverage.is_start_overwritten {
            host_state.coverage.last_loss_time = Some(self.now);
        }
        let trace_start = host_state.range.map_or(0, |range| range.start);
        let has_guests = self.vcpu_mappings.iter().any(|mapping| mapping.host == host);
        self.model.cpus.push(Cpu::new(host, number, trace_start, has_guests, &mut self.writers));
        index
    }

    /// Resolves `task`, and adds its thread on first use. `cpu_hint` is the CPU that it probably runs on.
    #[inline]
    pub(super) fn get_or_add_task(
        &mut self,
        task: TaskRef,
        cpu_hint: Option<usize>,
    ) -> CurrentTask {
        match self.find_thread(task.tid, cpu_hint) {
            Some(thread) => CurrentTask::Thread(thread),
            None if task.tid == 0 => CurrentTask::Idle,
            None => CurrentTask::Thread(self.add_thread(task)),
        }
    }

    /// Returns the index of thread `tid`. Checking the thread on `cpu_hint` first saves a hash lookup.
    #[inline]
    pub(super) fn find_thread(&self, tid: i64, cpu_hint: Option<usize>) -> Option<usize> {
        if let Some(cpu) = cpu_hint
            && let Some(thread) = self.model.cpus[cpu].current.thread()
            && self.model.threads[thread].tid == tid
        {
            return Some(thread);
        }
        self.model.hosts[self.host].thread_index_by_tid.get(&tid).copied()
    }

    #[cold]
    pub(super) fn add_thread(&mut self, task: TaskRef) -> usize {
        let index = self.model.threads.len();
        self.model.hosts[self.host].thread_index_by_tid.insert(task.tid, index);
        let vcpu = self
            .vcpu_mappings
            .iter()
            .position(|mapping| mapping.host == self.host && mapping.tid == task.tid);
        self.model.threads.push(Thread::new(self.host, task, self.now, vcpu, &mut self.writers));
        index
    }
}
