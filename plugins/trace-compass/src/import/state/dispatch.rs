//! Passes each event to its handler, and begins and ends the trace of each host.

use super::model::{CurrentTask, HostState, KernelModel, TraceAnomaly};
use super::scheduler::Switch;
use super::tracker::KernelTracker;
use crate::decode::{KernelEvent, MessageKey, TaskRef};
use crate::messages::{Endpoint, Message};
use crate::stream::{Chunk, EventHeader, Loss};
use crate::tables::MessageRow;
use runlens_plugin_api::{Fields, Flow, FlowKind, Label, Result, TimeRange, TrackId};

impl KernelTracker<'_> {
    /// Returns the label of the thread that each event of `chunk` occurred in.
    pub fn process_chunk(&mut self, chunk: &Chunk) -> Vec<Option<Label>> {
        self.prescan_chunk(chunk);
        let mut thread_labels = Vec::with_capacity(chunk.headers.len());
        for (row, (header, fields)) in chunk.events().enumerate() {
            self.host = header.host as usize;
            let owner = if header.time < self.now {
                self.count_anomaly(TraceAnomaly::OutOfOrder);
                CurrentTask::Unknown
            } else {
                self.process_event(header, fields, &chunk.headers[row + 1..])
            };
            let host = &mut self.model.hosts[self.host];
            host.event_count += 1;
            if host.event_count == host.expected_event_count {
                self.end_host();
            }
            thread_labels.push(self.get_task_label(owner));
        }
        thread_labels
    }

    fn prescan_chunk(&mut self, chunk: &Chunk) {
        if !self.model.hosts.iter().any(|host| host.coverage.needs_prescan()) {
            return;
        }
        for (row, &header) in chunk.headers.iter().enumerate() {
            let HostState { coverage, decoder, .. } = &mut self.model.hosts[header.host as usize];
            coverage.is_start_overwritten |= header.loss == Loss::TraceStart;
            if coverage.needs_prescan() {
                coverage.prescan_event(header, chunk.fields.row(row), decoder);
            }
        }
    }

    pub fn finish(mut self) -> Result<KernelModel> {
        for index in 0..self.model.hosts.len() {
            self.host = index;
            let host = &self.model.hosts[index];
            if host.event_count != host.expected_event_count {
                self.end_host();
            }
        }
        self.finish_physical_spans();
        self.model.cpu_times.flush();
        let ranges = self.model.hosts.iter().filter_map(|host| host.range);
        self.model.range = ranges.reduce(|union, range| {
            TimeRange::new(union.start.min(range.start), union.end.max(range.end))
        });
        self.model.unmatched_messages = self.messages.sample_unmatched_messages();
        self.model.track_count = self.writers.track_count;
        self.writers.finish()?;
        Ok(self.model)
    }

    /// Returns the task that the event occurred in. `upcoming` are the following events of the chunk.
    #[inline]
    fn process_event(
        &mut self,
        header: EventHeader,
        fields: Fields,
        upcoming: &[EventHeader],
    ) -> CurrentTask {
        self.now = header.time;
        match &mut self.model.hosts[self.host].range {
            Some(range) => range.end = header.time,
            None => self.begin_host(),
        }
        let cpu = header.cpu().map(|number| self.get_or_add_cpu(self.host, number));
        if let (Loss::PrecedingEvents, Some(cpu)) = (header.loss, cpu) {
            self.handle_lost_events(cpu);
        }
        let Some(event) = self.model.hosts[self.host].decoder.decode(header.name, fields) else {
            self.count_anomaly(TraceAnomaly::MissingField);
            return CurrentTask::Unknown;
        };
        if let (KernelEvent::Switch { prev, prev_state, next, priority }, Some(cpu)) = (event, cpu)
        {
            let switch = Switch { prev, prev_state, next, priority };
            return self.handle_switch(cpu, header, switch, upcoming);
        }
        let owner = self.find_owner(header, cpu, &event);
        self.dispatch_event(header, event, cpu, owner);
        owner
    }

    /// Handles every event except a switch on a known CPU.
    #[inline]
    fn dispatch_event(
        &mut self,
        header: EventHeader,
        event: KernelEvent,
        cpu: Option<usize>,
        owner: CurrentTask,
    ) {
        let thread = owner.thread();
        match event {
            KernelEvent::Wakeup { task, target_cpu, stage, in_irq } => {
                let source = self.get_source_track(cpu, owner, header.in_irq || in_irq);
                self.handle_wakeup(task, stage, target_cpu, cpu, source);
            }
            KernelEvent::Runtime { tid, duration } => self.account_runtime(tid, duration, cpu),
            KernelEvent::Migrate { task, origin_cpu, destination_cpu } => {
                self.handle_migration(task, origin_cpu, destination_cpu);
            }
            KernelEvent::Fork { parent_tid, child, pid } => {
                self.handle_fork(parent_tid, child, pid)
            }
            KernelEvent::Exit { tid } => self.handle_exit(tid, false),
            KernelEvent::Free { tid } => self.handle_exit(tid, true),
            KernelEvent::StateDump { task, pid, parent_tid, status } => {
                self.handle_state_dump(task, pid, parent_tid, status);
            }
            KernelEvent::SyscallEntry(syscall) if let Some(thread) = thread => {
                self.handle_syscall_entry(thread, syscall);
            }
            KernelEvent::SyscallReturn { syscall, result } if let Some(thread) = thread => {
                self.handle_syscall_return(thread, syscall, result);
            }
            KernelEvent::InterruptEntry { is_soft, name, .. } if let Some(cpu) = cpu => {
                self.handle_interrupt_entry(cpu, is_soft, name);
            }
            KernelEvent::InterruptExit { is_soft } if let Some(cpu) = cpu => {
                self.handle_interrupt_exit(cpu, is_soft);
            }
            KernelEvent::Marker(text) => self.handle_marker(thread, text),
            KernelEvent::Memory { bytes } => {
                self.model.hosts[self.host].memory.add(header.time, bytes, &mut self.writers);
            }
            KernelEvent::PageFault => self.model.page_fault_count += 1,
            KernelEvent::Block { device, event } => self.handle_block_event(device, event),
            KernelEvent::KvmEntry { .. } => self.handle_kvm_entry(thread),
            KernelEvent::KvmExit { reason } => self.handle_kvm_exit(thread, reason),
            KernelEvent::Message { key, is_sent } => {
                self.model.hosts[self.host].is_guest |=
                    event.as_vm_sync().is_some_and(|sync| sync.is_in_guest);
                let track = self.get_source_track(cpu, owner, header.in_irq);
                self.handle_message(key, is_sent, track);
            }
            // These require a CPU.
            KernelEvent::Switch { .. }
            | KernelEvent::InterruptEntry { .. }
            | KernelEvent::InterruptExit { .. } => self.count_anomaly(TraceAnomaly::MissingField),
            KernelEvent::Unknown => {
                *self.model.hosts[self.host]
                    .unknown_event_counts
                    .entry(header.name)
                    .or_default() += 1;
            }
            KernelEvent::Ignored
            | KernelEvent::Handler { .. }
            | KernelEvent::SyscallEntry(_)
            | KernelEvent::SyscallReturn { .. } => {}
        }
    }

    /// Returns the task that an event occurred in, and takes the event as evidence that it runs.
    #[inline]
    fn find_owner(
        &mut self,
        header: EventHeader,
        cpu: Option<usize>,
        event: &KernelEvent,
    ) -> CurrentTask {
        if let Some(tid) = header.task() {
            let owner = self.get_or_add_task(TaskRef { tid, name: None }, cpu);
            if let Some(cpu) = cpu {
                self.observe_task(cpu, owner, event);
            }
            return owner;
        }
        let Some(cpu) = cpu else { return CurrentTask::Unknown };
        let cpu = &mut self.model.cpus[cpu];
        let names_another_thread = matches!(event, KernelEvent::Runtime { .. });
        if !self.model.hosts[self.host].coverage.has_task_ids() && !names_another_thread {
            cpu.confirmed_until = self.now;
        }
        cpu.current
    }

    /// Returns the track that an event's flow attaches to: its thread's, but the CPU's in an interrupt.
    fn get_source_track(
        &self,
        cpu: Option<usize>,
        owner: CurrentTask,
        in_irq: bool,
    ) -> Option<TrackId> {
        match (cpu.map(|cpu| &self.model.cpus[cpu]), owner.thread()) {
            (Some(cpu), _) if !cpu.interrupts.is_empty() => Some(cpu.kernel_spans.track),
            (Some(cpu), _) if in_irq => Some(cpu.track),
            (_, Some(thread)) => Some(self.model.threads[thread].spans.track),
            (cpu, None) => cpu.map(|cpu| cpu.track),
        }
    }

    fn handle_message(&mut self, key: MessageKey, is_sent: bool, track: Option<TrackId>) {
        let endpoint = Endpoint { host: self.host as u32, time: self.now, payload: track };
        let Some(Message { sender, receiver }) = self.messages.add_endpoint(key, is_sent, endpoint)
        else {
            return;
        };
        self.writers.messages.push(MessageRow {
            sender: self.model.hosts[sender.host as usize].label,
            send_time: sender.time,
            receiver: self.model.hosts[receiver.host as usize].label,
            receive_time: receiver.time,
        });
        self.model.message_count += 1;
        if let (Some(source), Some(target)) = (sender.payload, receiver.payload) {
            self.writers.flows.push(Flow {
                from: (source, sender.time),
                to: (target, receiver.time),
                kind: FlowKind::Message,
            });
        }
    }

    #[cold]
    fn begin_host(&mut self) {
        let range = TimeRange::new(self.now, self.now);
        self.model.hosts[self.host].range = Some(range);
        self.model.range.get_or_insert(range);
        self.begin_vcpus();
    }

    /// Closes all open spans of the current host, after its last event.
    #[cold]
    fn end_host(&mut self) {
        for cpu in 0..self.model.cpus.len() {
            if self.model.cpus[cpu].host == self.host {
                self.end_last_slice(cpu);
                self.model.cpus[cpu].kernel_spans.finish(self.now, &mut self.writers);
            }
        }
        for thread in 0..self.model.threads.len() {
            if self.model.threads[thread].host == self.host {
                self.end_thread(thread);
            }
        }
        self.end_markers();
        self.end_vcpus();
    }
}
