//! Wakeups, migrations, and the waits for a CPU that follow them.

use super::model::{CurrentTask, EarlyWakeup, ThreadState, TraceAnomaly};
use super::tracker::KernelTracker;
use crate::decode::{PrevState, TaskRef, WakeupStage};
use crate::tables::{InferredState, WakeupRow};
use runlens_plugin_api::{Flow, FlowKind, State, TrackId};

/// Waits for a CPU up to this length are accepted even where the trace may lack the switch-in. A
/// recorded idle CPU responds to a wakeup sooner.
const MAX_UNCHECKED_WAIT_NS: i64 = 500_000;
/// Maximum time from a `sched_waking` to the switch-out of the sleep that it ends.
const MAX_WAKEUP_LEAD_NS: i64 = 100_000;
/// A thread was not runnable if the CPU that it then ran on was idle for longer than this.
const MAX_IDLE_WHILE_RUNNABLE_NS: i64 = 5_000_000;

impl KernelTracker<'_> {
    /// `event_cpu` is the index of the CPU that emitted the event.
    pub(super) fn handle_wakeup(
        &mut self,
        task: TaskRef,
        stage: WakeupStage,
        target_cpu: Option<i64>,
        event_cpu: Option<usize>,
        source: Option<TrackId>,
    ) {
        let Some(thread_index) = self.get_or_add_thread(task) else { return };
        let unobserved_cpu = self.find_unobserved_cpu(target_cpu);
        self.discard_unobserved_wait(thread_index, unobserved_cpu);
        let thread = &mut self.model.threads[thread_index];
        if stage == WakeupStage::New {
            thread.mark_creation(self.now);
        }
        match thread.state {
            ThreadState::Running(cpu) => {
                let is_early = stage == WakeupStage::Waking && cpu != event_cpu;
                thread.early_wakeup = is_early.then_some(EarlyWakeup { time: self.now, source });
                return;
            }
            ThreadState::OffCpu(PrevState::Runnable) if stage == WakeupStage::Waking => {
                self.discard_wait_before_waking(thread_index)
            }
            ThreadState::OffCpu(PrevState::Blocked(_)) if stage == WakeupStage::Woken => {
                self.apply_early_wakeup(thread_index)
            }
            _ => {}
        }
        let thread = &mut self.model.threads[thread_index];
        thread.early_wakeup = None;
        thread.unobserved_queue_cpu = unobserved_cpu;
        thread.wakeup_time = Some(self.now);
        if self.make_runnable(thread_index) {
            self.add_flow(source, thread_index, FlowKind::Wakeup);
        }
    }

    /// A migration changes no state: since Linux 6.12, sleeping threads migrate too.
    pub(super) fn handle_migration(
        &mut self,
        task: TaskRef,
        origin_cpu: Option<i64>,
        destination_cpu: Option<i64>,
    ) {
        let Some(thread_index) = self.get_or_add_thread(task) else { return };
        let origin = self.find_unobserved_cpu(origin_cpu);
        let destination = self.find_unobserved_cpu(destination_cpu);
        self.discard_unobserved_wait(thread_index, origin);
        self.model.threads[thread_index].unobserved_queue_cpu = destination;
    }

    /// Returns `true` if the thread's state has changed.
    pub(super) fn make_runnable(&mut self, thread_index: usize) -> bool {
        let state = self.model.threads[thread_index].state;
        if matches!(state, ThreadState::Running(_) | ThreadState::OffCpu(PrevState::Runnable)) {
            return false;
        }
        self.set_thread_state(thread_index, ThreadState::OffCpu(PrevState::Runnable));
        true
    }

    pub(super) fn add_flow(
        &mut self,
        source: Option<TrackId>,
        thread_index: usize,
        kind: FlowKind,
    ) {
        if let Some(source) = source {
            let to = (self.model.threads[thread_index].spans.track, self.now);
            self.writers.flows.push(Flow { from: (source, self.now), to, kind });
        }
    }

    /// At a switch-out, drops the wakeups that cannot apply to the wait which begins.
    #[inline]
    pub(super) fn expire_wakeups(&mut self, thread_index: usize, prev_state: PrevState) {
        let thread = &mut self.model.threads[thread_index];
        thread.wakeup_time = None;
        thread.early_wakeup.take_if(|wakeup| {
            !matches!(prev_state, PrevState::Blocked(_))
                || self.now - wakeup.time > MAX_WAKEUP_LEAD_NS
        });
    }

    /// Ends a thread's wait at its switch-in. The CPU's last slice was `previous`, from `previous_start`.
    #[inline]
    pub(super) fn end_wait(
        &mut self,
        thread_index: usize,
        cpu: usize,
        (previous, previous_start): (CurrentTask, i64),
        priority: Option<i64>,
    ) {
        self.discard_unobserved_wait(thread_index, None);
        let thread = &mut self.model.threads[thread_index];
        if thread.early_wakeup.is_some() {
            let overlap = self.now - previous_start.max(thread.spans.start());
            if previous == CurrentTask::Idle && overlap > MAX_IDLE_WHILE_RUNNABLE_NS {
                thread.early_wakeup = None;
            }
            self.apply_early_wakeup(thread_index);
        }
        let thread = &mut self.model.threads[thread_index];
        let Some(time) = thread.wakeup_time.take() else { return };
        let latency = self.now - time;
        thread.wakeup_latency.add(time, latency, thread.label);
        self.model.wakeup_latency.add(time, latency, thread.label);
        self.writers.wakeups.push(WakeupRow {
            time,
            latency,
            thread: thread.label,
            tid: thread.tid,
            cpu: self.model.cpus[cpu].number,
            priority,
        });
    }

    /// Turns the open sleep into a wait for a CPU, if an early wakeup is pending.
    fn apply_early_wakeup(&mut self, thread_index: usize) {
        let thread = &mut self.model.threads[thread_index];
        let Some(wakeup) = thread.early_wakeup.take() else { return };
        let switch_out_time = thread.spans.start();
        thread.spans.replace_state(Some((State::Runnable, self.state_labels.runnable)));
        thread.state = ThreadState::OffCpu(PrevState::Runnable);
        thread.wakeup_time = Some(switch_out_time);
        if let Some(source) = wakeup.source {
            let to = (thread.spans.track, switch_out_time);
            self.writers.flows.push(Flow {
                from: (source, wakeup.time),
                to,
                kind: FlowKind::Wakeup,
            });
        }
        if switch_out_time < self.now {
            self.write_inferred_state(
                thread_index,
                switch_out_time..self.now,
                InferredState::Runnable,
            );
        }
    }

    /// Returns `true` if no event has shown the thread off its CPU. The state dump does not, since it
    /// lists running threads as waiting, nor does a wakeup that may have been early.
    pub(super) fn may_have_run_from_start(&self, thread_index: usize) -> bool {
        let thread = &self.model.threads[thread_index];
        thread.slice_end.is_none()
            && thread.creation_time.is_none()
            && thread.exit_time.is_none()
            && thread.gap_start.is_none()
            && thread.runnable_time() + thread.blocked_time() == 0
            && thread.wakeup_time.is_none_or(|time| self.now - time <= MAX_WAKEUP_LEAD_NS)
    }

    /// A thread that was taken to be woken has turned out to be running. Its flow is already written.
    pub(super) fn keep_wakeup_as_early(&mut self, thread_index: usize) {
        let thread = &mut self.model.threads[thread_index];
        thread.early_wakeup =
            thread.wakeup_time.take().map(|time| EarlyWakeup { time, source: None });
    }

    /// Returns the CPU number `cpu` if that CPU has had no event.
    #[inline]
    fn find_unobserved_cpu(&self, cpu: Option<i64>) -> Option<u32> {
        let cpus = &self.model.hosts[self.host].cpu_index_by_number;
        u32::try_from(cpu?).ok().filter(|cpu| !cpus.contains_key(cpu))
    }

    /// Makes the open wait unknown if the thread may have run during it without a recorded switch.
    /// `unobserved_cpu` is a CPU without events that the thread turns out to have been on.
    #[inline]
    pub(super) fn discard_unobserved_wait(
        &mut self,
        thread_index: usize,
        unobserved_cpu: Option<u32>,
    ) {
        let host = &mut self.model.hosts[self.host];
        let thread = &mut self.model.threads[thread_index];
        let queue_cpu = unobserved_cpu.or(thread.unobserved_queue_cpu.take());
        let ThreadState::OffCpu(prev_state @ (PrevState::Runnable | PrevState::Blocked(_))) =
            thread.state
        else {
            return;
        };
        let start = thread.spans.start();
        let mut is_unobserved = host.coverage.last_loss_time.is_some_and(|time| start < time);
        if prev_state == PrevState::Runnable
            && self.now.saturating_sub(start) > MAX_UNCHECKED_WAIT_NS
        {
            if let Some(cpu) = queue_cpu.filter(|cpu| !host.cpu_index_by_number.contains_key(cpu)) {
                host.cpus_without_events.insert(cpu);
                is_unobserved = true;
            }
            // A filtered recording has the wakeups of other threads, but few of their switches.
            is_unobserved |= thread.switch_out_count == 0
                && thread.creation_time.is_none()
                && host.coverage.is_filtered();
        }
        if is_unobserved {
            thread.discard_wait();
        }
    }

    /// A per-task recording lacks most switch-ins and the last switch-out, so a wait that is still
    /// open at its end may have ended long before.
    pub(super) fn discard_last_wait(&mut self, thread_index: usize) {
        let thread = &mut self.model.threads[thread_index];
        if matches!(thread.state, ThreadState::OffCpu(PrevState::Runnable | PrevState::Blocked(_)))
            && self.model.hosts[self.host].coverage.is_per_task()
        {
            thread.discard_wait();
        }
    }

    /// Only a thread that has prepared to sleep gets a `sched_waking`. If it seems runnable, it was
    /// preempted just then, or else it has run and slept unrecorded.
    #[cold]
    fn discard_wait_before_waking(&mut self, thread_index: usize) {
        let thread = &mut self.model.threads[thread_index];
        let has_missing_switches =
            self.model.hosts[self.host].anomaly_counts.contains_key(&TraceAnomaly::MissingSwitch);
        if self.now.saturating_sub(thread.spans.start()) > MAX_UNCHECKED_WAIT_NS
            && (thread.wakeup_time.is_some() || has_missing_switches)
        {
            thread.discard_wait();
        }
    }
}
