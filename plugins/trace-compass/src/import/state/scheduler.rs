//! The effects of switches, forks and exits on threads and CPUs.

use super::model::{CurrentTask, OpenSyscall, ThreadState, TraceAnomaly};
use super::tracker::KernelTracker;
use crate::decode::{PrevState, TaskRef, WaitKind};
use crate::stream::EventHeader;
use crate::tables::InferredState;
use runlens_plugin_api::{FlowKind, Label, State};

/// The fields of a `sched_switch`.
pub struct Switch<'a> {
    pub prev: TaskRef<'a>,
    pub prev_state: PrevState,
    pub next: TaskRef<'a>,
    pub priority: Option<i64>,
}

impl KernelTracker<'_> {
    /// Returns the outgoing task, to which the event belongs. `upcoming` are the next events.
    #[inline]
    pub(super) fn handle_switch(
        &mut self,
        cpu_index: usize,
        header: EventHeader,
        Switch { prev, prev_state, next, priority }: Switch,
        upcoming: &[EventHeader],
    ) -> CurrentTask {
        self.model.hosts[self.host].coverage.count_switch(header.task(), prev.tid);
        let outgoing = self.get_or_add_task(prev, Some(cpu_index));
        let incoming = self.get_or_add_task(next, None);
        let cpu = &mut self.model.cpus[cpu_index];
        let is_late =
            cpu.late_switch_out.take() == Some(outgoing) && cpu.current == CurrentTask::Unknown;
        if cpu.current != outgoing && !is_late {
            self.infer_switch_in(cpu_index, outgoing, header.task().is_some());
        }
        let previous_start = self.model.cpus[cpu_index].slice_start;
        self.end_slice(cpu_index, self.now, false);

        let cpu = &mut self.model.cpus[cpu_index];
        cpu.current = incoming;
        cpu.switched_out = outgoing;
        cpu.slice_start = self.now;
        cpu.switch_count += 1;
        if cpu.first_switch.is_none() {
            cpu.first_switch = Some(self.now);
            self.model.hosts[self.host].coverage.last_cpu_start = Some(self.now);
        }
        cpu.interrupts.clear();
        if std::mem::take(&mut cpu.has_missing_switch) {
            self.count_anomaly(TraceAnomaly::MissingSwitch);
        }

        if let Some(thread) = outgoing.thread() {
            self.switch_out(thread, prev, prev_state, is_late);
        } else if prev_state != PrevState::Runnable {
            self.count_anomaly(TraceAnomaly::BlockedIdleTask);
        }
        if let Some(thread) = incoming.thread() {
            if let ThreadState::Running(Some(other_cpu)) = self.model.threads[thread].state {
                self.displace_thread(other_cpu, header, upcoming);
            }
            self.end_wait(thread, cpu_index, (outgoing, previous_start), priority);
            self.switch_in(thread, cpu_index, next);
        }
        self.update_kernel_span(cpu_index);
        if !self.model.vcpus.is_empty() {
            self.update_vcpus_after_switch(cpu_index, outgoing, incoming);
        }
        outgoing
    }

    /// `is_late` means that the thread's next switch-in has already been handled.
    #[inline]
    fn switch_out(
        &mut self,
        thread_index: usize,
        task: TaskRef,
        prev_state: PrevState,
        is_late: bool,
    ) {
        self.rename_thread(thread_index, task);
        let thread = &mut self.model.threads[thread_index];
        thread.switch_out_count += 1;
        thread.preemption_count += u64::from(prev_state == PrevState::Runnable);
        if is_late {
            if matches!(thread.state, ThreadState::Running(_)) {
                self.write_inferred_state(thread_index, self.now..self.now, InferredState::Running);
            }
            return;
        }
        let has_exited = prev_state == PrevState::ExitedOrParked && thread.is_exiting;
        self.expire_wakeups(thread_index, prev_state);
        let state = if has_exited { PrevState::Exited } else { prev_state };
        self.set_thread_state(thread_index, ThreadState::OffCpu(state));
    }

    #[inline]
    fn switch_in(&mut self, thread_index: usize, cpu_index: usize, task: TaskRef) {
        self.rename_thread(thread_index, task);
        let thread = &mut self.model.threads[thread_index];
        thread.switch_in_count += 1;
        let previous_cpu = thread.last_cpu.replace(cpu_index);
        thread.migration_count += u64::from(previous_cpu.is_some_and(|cpu| cpu != cpu_index));
        self.set_thread_state(thread_index, ThreadState::Running(Some(cpu_index)));
    }

    #[inline]
    fn rename_thread(&mut self, thread_index: usize, task: TaskRef) {
        let name = &mut self.model.threads[thread_index].name;
        if task.name.is_some() && task.name != name.as_deref() {
            *name = task.name.map(Into::into);
        }
    }

    /// Returns the index of the thread that `task` refers to, or `None` for the idle task. Sets its
    /// name only if it has none, since only a switch may rename a thread.
    pub(super) fn get_or_add_thread(&mut self, task: TaskRef) -> Option<usize> {
        let thread_index = self.get_or_add_task(task, None).thread()?;
        if self.model.threads[thread_index].name.is_none() {
            self.rename_thread(thread_index, task);
        }
        Some(thread_index)
    }

    pub(super) fn handle_fork(&mut self, parent_tid: i64, child_task: TaskRef, pid: Option<i64>) {
        let parent_index = self.get_or_add_thread(TaskRef { tid: parent_tid, name: None });
        let parent = parent_index.map(|index| &self.model.threads[index]);
        let source = parent.map(|parent| parent.spans.track);
        let parent_syscall = parent.and_then(|parent| parent.open_syscall);
        // If the tid belongs to a thread that has exited, it is being reused.
        if let Some(previous_index) = self.find_thread(child_task.tid, None)
            && let ThreadState::OffCpu(state @ (PrevState::Exited | PrevState::ExitedOrParked)) =
                &mut self.model.threads[previous_index].state
        {
            *state = PrevState::Exited;
            self.add_thread(child_task);
        }
        let Some(child_index) = self.get_or_add_thread(child_task) else { return };
        let child = &mut self.model.threads[child_index];
        child.parent_tid = Some(parent_tid);
        child.pid = pid.or(child.pid);
        child.open_syscall = parent_syscall.map(|open| OpenSyscall { entry_time: None, ..open });
        child.mark_creation(self.now);
        self.make_runnable(child_index);
        self.add_flow(source, child_index, FlowKind::Spawn);
    }

    /// A thread still runs after it has begun to exit, and may even do so after it is freed.
    pub(super) fn handle_exit(&mut self, tid: i64, is_freed: bool) {
        let Some(thread_index) = self.find_thread(tid, None) else { return };
        let thread = &mut self.model.threads[thread_index];
        thread.is_exiting = true;
        if is_freed && !matches!(thread.state, ThreadState::Running(Some(_))) {
            thread.open_syscall = None;
            thread.wakeup_time = None;
            thread.early_wakeup = None;
            if thread.exit_time.is_some() {
                thread.state = ThreadState::OffCpu(PrevState::Exited);
            } else {
                self.set_thread_state(thread_index, ThreadState::OffCpu(PrevState::Exited));
            }
        }
    }

    /// Sets only the attributes that are still unknown. `status` is an LTTng `lttng_process_status`.
    pub(super) fn handle_state_dump(
        &mut self,
        task: TaskRef,
        pid: Option<i64>,
        parent_tid: Option<i64>,
        status: Option<i64>,
    ) {
        let Some(thread_index) = self.get_or_add_thread(task) else { return };
        let thread = &mut self.model.threads[thread_index];
        thread.pid = thread.pid.or(pid);
        thread.parent_tid = thread.parent_tid.or(parent_tid);
        if thread.state != ThreadState::Unknown {
            return;
        }
        let state = match status {
            Some(1) => ThreadState::OffCpu(PrevState::Blocked(WaitKind::Forking)),
            Some(2) => ThreadState::OffCpu(PrevState::Runnable),
            Some(5) => ThreadState::OffCpu(PrevState::Blocked(WaitKind::Unknown)),
            Some(6) => ThreadState::Running(None),
            Some(7) => ThreadState::OffCpu(PrevState::Exited),
            _ => return,
        };
        self.set_thread_state(thread_index, state);
    }

    pub(super) fn end_thread(&mut self, thread_index: usize) {
        if self.model.hosts[self.host].decoder.encoding.is_since_4_14() {
            self.resolve_as_parked(thread_index);
        }
        self.discard_unobserved_wait(thread_index, None);
        self.discard_last_wait(thread_index);
        self.close_gap(thread_index, self.now);
        let trace_start = self.model.hosts[self.host].range.map_or(self.now, |range| range.start);
        let thread = &mut self.model.threads[thread_index];
        self.model.cpu_times.add(thread_index, thread.pending_cpu_time);
        thread.spans.finish(self.now, &mut self.writers);
        let lifetime =
            thread.exit_time.unwrap_or(self.now) - thread.creation_time.unwrap_or(trace_start);
        let wait_time = thread.runnable_time() + thread.blocked_time();
        thread.unknown_time = lifetime - thread.cpu_time - wait_time;
    }

    /// Changes the state [`PrevState::ExitedOrParked`] to parked, for a thread known to be alive.
    #[inline]
    pub(super) fn resolve_as_parked(&mut self, thread_index: usize) {
        let thread = &mut self.model.threads[thread_index];
        if thread.state == ThreadState::OffCpu(PrevState::ExitedOrParked) {
            let label = self.state_labels.waits[WaitKind::Parked as usize];
            thread.spans.replace_state(Some((State::Blocked, label)));
            thread.state = ThreadState::OffCpu(PrevState::Blocked(WaitKind::Parked));
            thread.exit_time = None;
        }
    }

    #[inline]
    pub(super) fn set_thread_state(&mut self, thread_index: usize, state: ThreadState) {
        self.resolve_as_parked(thread_index);
        self.close_gap(thread_index, self.now);
        let thread = &mut self.model.threads[thread_index];
        let has_exited =
            matches!(state, ThreadState::OffCpu(PrevState::Exited | PrevState::ExitedOrParked));
        thread.state = state;
        thread.exit_time = has_exited.then_some(self.now);
        thread.unattributed_runtime = None;
        self.update_thread_span(thread_index);
    }

    #[inline]
    pub(super) fn update_thread_span(&mut self, thread_index: usize) {
        self.update_thread_span_from(thread_index, self.now);
    }

    /// Sets the thread's span, from `time` on, according to its state, system call and CPU.
    #[inline]
    pub(super) fn update_thread_span_from(&mut self, thread_index: usize, time: i64) {
        let thread = &self.model.threads[thread_index];
        let syscall_name = thread.open_syscall.map(|open| open.syscall.name);
        let syscall_state = syscall_name.map(|name| (State::Kernel, name));
        let span_state = match thread.state {
            ThreadState::Unknown => syscall_state,
            ThreadState::Running(None) => {
                syscall_state.or(Some((State::Running, self.state_labels.running)))
            }
            ThreadState::Running(Some(cpu_index)) => {
                let cpu = &self.model.cpus[cpu_index];
                let lost_state = cpu.vcpu.and_then(|vcpu| self.model.vcpus[vcpu].get_lost_state());
                lost_state
                    .or_else(|| cpu.get_interrupt_state())
                    .or(syscall_state)
                    .or(Some((State::Running, cpu.label)))
            }
            ThreadState::OffCpu(PrevState::Runnable) => {
                Some((State::Runnable, self.state_labels.runnable))
            }
            ThreadState::OffCpu(PrevState::Blocked(wait)) => {
                Some((State::Blocked, self.get_wait_label(wait, syscall_name)))
            }
            ThreadState::OffCpu(PrevState::Exited | PrevState::ExitedOrParked) => None,
        };
        self.model.threads[thread_index].spans.set_state(time, span_state, &mut self.writers);
    }

    #[inline]
    fn get_wait_label(&mut self, wait: WaitKind, syscall_name: Option<Label>) -> Label {
        let Some(syscall_name) = syscall_name else {
            return self.state_labels.waits[wait as usize];
        };
        let labels = &self.writers.labels;
        *self.state_labels.waits_in_syscalls.entry((wait, syscall_name)).or_insert_with(|| {
            labels.label(&format!("{} in {}", wait.name(), labels.text(syscall_name)))
        })
    }
}
