//! Determines which thread is on each CPU, also where switches are missing.
//!
//! A slice normally lasts from one switch to the next. Where an event contradicts that, the slice ends
//! at the last event of its thread, and the next begins at the first event of the new thread. The time
//! between them is unknown, on the CPU and in both threads.

use super::cpu_time::PendingCpuTime;
use super::model::{CurrentTask, OpenStart, ThreadState};
use super::tracker::KernelTracker;
use crate::decode::{KernelEvent, PrevState};
use crate::stream::EventHeader;
use crate::tables::{InferredState, InferredStateRow, SpanRow};
use runlens_plugin_api::State;
use std::ops::Range;

/// Maximum time after `sched_switch` in which the previous thread still emits events, such as `tlb_flush`.
const MAX_SWITCH_DURATION_NS: i64 = 1_000_000;
/// Maximum time by which a switch-in may precede the thread's switch-out on another CPU, because the
/// clock is coarse or differs between CPUs.
const MAX_CLOCK_SKEW_NS: i64 = 50_000;
const MAX_LOOKAHEAD_EVENT_COUNT: usize = 256;

impl KernelTracker<'_> {
    /// Takes the thread id in the header of an event other than a switch as evidence that `task` runs.
    #[inline]
    pub(super) fn observe_task(
        &mut self,
        cpu_index: usize,
        task: CurrentTask,
        event: &KernelEvent,
    ) {
        let cpu = &mut self.model.cpus[cpu_index];
        if cpu.current == task {
            cpu.confirmed_until = self.now;
            return;
        }
        let coverage = &self.model.hosts[self.host].coverage;
        let is_arbitrary_event = matches!(
            event,
            KernelEvent::Ignored
                | KernelEvent::Unknown
                | KernelEvent::Marker(_)
                | KernelEvent::Memory { .. }
        );
        let is_within_switch = cpu.switched_out == task
            && cpu.confirmed_until <= cpu.slice_start
            && self.now - cpu.slice_start <= MAX_SWITCH_DURATION_NS;
        let is_unreliable =
            is_arbitrary_event && (is_within_switch || coverage.has_user_space_trace);
        if coverage.has_valid_task_ids() && !is_unreliable && cpu.late_switch_out != Some(task) {
            self.infer_switch_in(cpu_index, task, true);
        }
    }

    /// Puts `task` on a CPU without a switch. `is_in_header` is `true` if the event's header names it.
    #[cold]
    pub(super) fn infer_switch_in(
        &mut self,
        cpu_index: usize,
        task: CurrentTask,
        is_in_header: bool,
    ) {
        let cpu = &mut self.model.cpus[cpu_index];
        cpu.has_missing_switch |= cpu.switch_count > 0;
        let is_first = !std::mem::replace(&mut cpu.is_observed, true);
        self.vacate_cpu(cpu_index);
        if let Some(thread) = task.thread() {
            if let ThreadState::Running(Some(other_cpu)) = self.model.threads[thread].state {
                self.vacate_cpu(other_cpu);
            }
            self.resolve_as_parked(thread);
            self.discard_unobserved_wait(thread, None);
        }

        // On a CPU that is recorded throughout, the first thread has run since the trace began.
        let coverage = &self.model.hosts[self.host].coverage;
        let is_from_trace_start = is_first
            && !coverage.is_start_overwritten
            && !coverage.is_filtered()
            && task.thread().is_none_or(|thread| self.may_have_run_from_start(thread));
        let cpu = &mut self.model.cpus[cpu_index];
        let earliest = cpu.slice_start;
        cpu.current = task;
        cpu.confirmed_until = self.now;
        if !is_from_trace_start {
            cpu.slice_start = self.now;
            if let Some(vcpu) = cpu.vcpu {
                self.model.vcpus[vcpu].take_lost_time(self.now);
            }
        }
        if let Some(thread) = task.thread() {
            if is_from_trace_start {
                self.begin_first_slice(cpu_index, thread, is_in_header);
            } else {
                self.begin_inferred_slice(cpu_index, thread, earliest);
            }
        }
        self.update_kernel_span(cpu_index);
        if !self.model.vcpus.is_empty() {
            self.update_vcpus_after_switch(cpu_index, CurrentTask::Unknown, task);
        }
    }

    /// Without a header, the slice counts as CPU time, but the thread's track starts at the switch,
    /// as in Trace Compass.
    fn begin_first_slice(&mut self, cpu: usize, thread_index: usize, is_in_header: bool) {
        self.keep_wakeup_as_early(thread_index);
        let thread = &mut self.model.threads[thread_index];
        thread.state = ThreadState::Running(Some(cpu));
        thread.gap_start = None;
        if is_in_header {
            let slice_start = self.model.cpus[cpu].slice_start;
            // A state that was only assumed so far is replaced. System call spans that were written remain.
            let start = if thread.spans.is_empty() {
                slice_start
            } else {
                thread.spans.start().max(slice_start)
            };
            thread.spans.replace_span(None, start);
            self.model.cpus[cpu].is_start_inferred = true;
            self.update_thread_span_from(thread_index, start);
        } else {
            thread.spans.replace_state(None);
        }
    }

    fn begin_inferred_slice(&mut self, cpu: usize, thread_index: usize, earliest: i64) {
        let thread = &mut self.model.threads[thread_index];
        let is_waiting = matches!(
            thread.state,
            ThreadState::OffCpu(PrevState::Runnable | PrevState::Blocked(_))
        );
        let wait = if is_waiting { thread.spans.state() } else { None };
        let wait_start = thread.spans.start();
        let earliest = earliest.max(wait_start).max(thread.slice_end.unwrap_or(i64::MIN));
        self.model.cpus[cpu].open_start = Some(OpenStart { earliest, wait, wait_start });
        self.model.cpus[cpu].is_start_inferred = true;
        if is_waiting {
            thread.gap_start = Some(wait_start);
        }
        thread.spans.replace_state(None);
        thread.state = ThreadState::Running(Some(cpu));
        thread.exit_time = None;
        thread.wakeup_time = None;
        thread.early_wakeup = None;
        let runtime = thread.unattributed_runtime.take();
        self.update_thread_span(thread_index);
        if let Some((end, duration)) = runtime {
            self.backdate_slice(cpu, thread_index, end.saturating_sub(duration));
        }
    }

    /// `sched_stat_runtime` states that thread `tid` has run for `duration` up to now.
    #[inline]
    pub(super) fn account_runtime(&mut self, tid: i64, duration: i64, cpu: Option<usize>) {
        let Some(thread_index) = self.find_thread(tid, cpu) else { return };
        let thread = &mut self.model.threads[thread_index];
        if let ThreadState::Running(Some(cpu)) = thread.state {
            self.backdate_slice(cpu, thread_index, self.now.saturating_sub(duration));
        } else {
            let previous_runtime = thread.unattributed_runtime.map_or(0, |(_, duration)| duration);
            thread.unattributed_runtime =
                Some((self.now, previous_runtime.saturating_add(duration)));
        }
    }

    /// Moves the start of an inferred slice to the kernel's value, which also ends the preceding wait.
    #[inline]
    fn backdate_slice(&mut self, cpu: usize, thread_index: usize, start: i64) {
        let cpu = &mut self.model.cpus[cpu];
        let Some(OpenStart { earliest, wait, wait_start }) = cpu.open_start.take() else { return };
        let thread = &mut self.model.threads[thread_index];
        // Spans that were written since then cannot be moved.
        if thread.spans.start() != cpu.slice_start || start > cpu.slice_start {
            return;
        }
        cpu.slice_start = start.max(earliest);
        let span_state = thread.spans.state();
        thread.spans.replace_span(wait, wait_start);
        thread.spans.set_state(cpu.slice_start, span_state, &mut self.writers);
        if wait.is_some() {
            thread.gap_start = None;
        }
    }

    /// Ends the current slice at its last evidence, and makes the CPU and its thread unknown from there.
    #[cold]
    pub(super) fn vacate_cpu(&mut self, cpu_index: usize) {
        let cpu = &self.model.cpus[cpu_index];
        let current = cpu.current;
        if current == CurrentTask::Unknown {
            return;
        }
        let mut end = cpu.confirmed_until.max(cpu.slice_start);
        if let Some(thread) = current.thread() {
            end = end.max(self.model.threads[thread].spans.start());
        }
        self.end_slice(cpu_index, end, false);
        if let Some(thread) = current.thread() {
            let thread = &mut self.model.threads[thread];
            thread.spans.set_state(end, None, &mut self.writers);
            thread.has_missing_switch_out = true;
            thread.forget_state(end);
        }
        let cpu = &mut self.model.cpus[cpu_index];
        cpu.current = CurrentTask::Unknown;
        cpu.interrupts.clear();
        cpu.kernel_spans.set_state(end.max(cpu.kernel_spans.start()), None, &mut self.writers);
        if !self.model.vcpus.is_empty() {
            self.update_vcpus_after_switch(cpu_index, current, CurrentTask::Unknown);
        }
    }

    /// Takes a thread off CPU `cpu_index` because `switch` puts it on another CPU. `upcoming` are the next events.
    #[cold]
    pub(super) fn displace_thread(
        &mut self,
        cpu_index: usize,
        switch: EventHeader,
        upcoming: &[EventHeader],
    ) {
        let cpu = &mut self.model.cpus[cpu_index];
        let is_switch_out_imminent = upcoming
            .iter()
            .take(MAX_LOOKAHEAD_EVENT_COUNT)
            .take_while(|header| header.time - switch.time <= MAX_CLOCK_SKEW_NS)
            .any(|header| {
                header.name == switch.name
                    && header.host == switch.host
                    && header.cpu() == Some(cpu.number)
            });
        if is_switch_out_imminent {
            cpu.confirmed_until = self.now;
            cpu.late_switch_out = Some(cpu.current);
        }
        self.vacate_cpu(cpu_index);
    }

    /// The tracer dropped events of this CPU before the current one.
    #[cold]
    pub(super) fn handle_lost_events(&mut self, cpu: usize) {
        self.vacate_cpu(cpu);
        self.model.cpus[cpu].is_observed = true;
        self.model.hosts[self.host].coverage.last_loss_time = Some(self.now);
    }

    /// Credits the last thread until the end of the trace, unless its switch-outs are not recorded.
    pub(super) fn end_last_slice(&mut self, cpu_index: usize) {
        let is_filtered = self.model.hosts[self.host].coverage.is_filtered();
        let is_unrecorded = match self.model.cpus[cpu_index].current.thread() {
            Some(thread) => {
                let thread = &self.model.threads[thread];
                thread.switch_out_count == 0 && (is_filtered || thread.has_missing_switch_out)
            }
            None => is_filtered,
        };
        if is_unrecorded {
            self.vacate_cpu(cpu_index);
        } else {
            self.end_slice(cpu_index, self.now, true);
        }
    }

    /// Credits the CPU's current slice, up to `end`, to its current thread.
    #[inline]
    pub(super) fn end_slice(&mut self, cpu_index: usize, end: i64, is_last: bool) {
        let current = self.model.cpus[cpu_index].current;
        let Some(label) = self.get_task_label(current) else { return };
        let model = &mut self.model;
        let cpu = &mut model.cpus[cpu_index];
        let start = std::mem::replace(&mut cpu.slice_start, end);
        let lost_time = cpu.vcpu.map(|vcpu| model.vcpus[vcpu].take_lost_time(self.now));
        if start < end || is_last {
            let state = if current == CurrentTask::Idle { State::Idle } else { State::Running };
            self.writers.spans.push(SpanRow { track: cpu.track, start, end, label, state });
        }
        let Some(thread_index) = current.thread() else {
            cpu.idle_time += end - start;
            return;
        };
        let thread = &mut model.threads[thread_index];
        cpu.busy_time += end - start;
        if thread.pending_cpu_time.cpu != cpu_index {
            model.cpu_times.add(thread_index, thread.pending_cpu_time);
            thread.pending_cpu_time = PendingCpuTime { cpu: cpu_index, time: 0 };
        }
        thread.pending_cpu_time.time += end - start;
        thread.cpu_time = thread.cpu_time.saturating_add(end - start);
        thread.slice_end = Some(end);
        let origin = model.range.map_or(start, |range| range.start);
        cpu.usage.add_slice(start - origin, end - origin);
        thread.usage.add_slice(start - origin, end - origin);
        if let Some(lost_time) = lost_time {
            thread.lost_time.add(&lost_time.limit_to(end - start));
        }
        if std::mem::take(&mut cpu.is_start_inferred) {
            cpu.open_start = None;
            self.close_gap(thread_index, start);
            if start < end {
                self.write_inferred_state(thread_index, start..end, InferredState::Running);
            }
        }
    }

    /// Ends the interval in which a thread's state has been unknown, if there is one.
    #[inline]
    pub(super) fn close_gap(&mut self, thread_index: usize, end: i64) {
        let thread = &mut self.model.threads[thread_index];
        if let Some(start) = thread.gap_start.take()
            && start < end
        {
            let last_cpu_start = self.model.hosts[thread.host].coverage.last_cpu_start;
            if last_cpu_start.is_some_and(|time| time <= start) {
                thread.gap_time += end - start;
            }
            self.write_inferred_state(thread_index, start..end, InferredState::Unknown);
        }
    }

    pub(super) fn write_inferred_state(
        &mut self,
        thread_index: usize,
        range: Range<i64>,
        state: InferredState,
    ) {
        let thread = self.model.threads[thread_index].label;
        self.writers.inferred_states.push(InferredStateRow {
            time: range.start,
            end: range.end,
            thread,
            state,
        });
    }
}
