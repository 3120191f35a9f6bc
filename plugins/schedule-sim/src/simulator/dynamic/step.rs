//! One turn of a core: the current thread's records up to and including an instruction.

use super::{PendingSyscall, Scheduler, Stop, TurnResult};
use crate::digest::ItemKind;
use crate::simulator::cursor::Next;
use crate::simulator::schedule_log::SwitchCause;

impl Scheduler<'_, '_, '_> {
    /// Runs one tick of `core`, and returns the thread that executed an instruction.
    pub(super) fn run_turn(&mut self, core: usize) -> TurnResult<usize> {
        loop {
            if let Some(thread) = self.run_step(core)? {
                return Ok(thread);
            }
        }
    }

    /// Delivers one record, and returns its thread if it was an instruction.
    fn run_step(&mut self, core: usize) -> TurnResult<Option<usize>> {
        let state = &mut self.cores[core];
        state.clock = state.elapsed + 1;
        let mut index = match (state.is_waiting, state.current) {
            (true, _) => self.pick_thread(core, 0)?,
            (false, Some(thread)) => thread,
            (false, None) => self.go_idle(core, false)?,
        };
        self.cores[core].is_waiting = false;
        if self.threads[index].last_charge_time == 0 {
            self.threads[index].last_charge_time = self.cores[core].clock;
        }
        loop {
            let cursor = &self.threads[index].cursor;
            let residency_start = cursor.residency_start();
            match cursor.peek() {
                Next::End => index = self.finish_thread(core, index)?,
                Next::Record(kind, value) => {
                    self.deliver_record(core, index, kind, value);
                    return Ok(None);
                }
                Next::Instruction => {
                    let chosen = self.examine_instruction(core, index)?;
                    if chosen == index {
                        self.recorder.ensure_owner(core, index, residency_start);
                        self.deliver_instructions(core, index, 1);
                        return Ok(Some(index));
                    }
                    index = chosen;
                }
            }
        }
    }

    fn finish_thread(&mut self, core: usize, thread: usize) -> TurnResult<usize> {
        self.threads[thread].is_finished = true;
        self.live_thread_count -= 1;
        self.recorder.set_switch_cause(thread, Some(SwitchCause::Exit));
        // A truncated file may end inside kernel code.
        self.cores[core].in_syscall_code = false;
        self.cores[core].in_switch_code = false;
        if self.is_finished() {
            self.wake_idle_cores();
            return Err(Stop::End);
        }
        self.pick_thread(core, 0)
    }

    pub(super) fn deliver_instructions(&mut self, core: usize, thread: usize, count: u64) {
        self.threads[thread].cursor.consume_instructions(count);
        self.cores[core].elapsed += count;
        self.recorder.record_instructions(core, thread, count);
    }

    /// Returns the thread that executes the next instruction: `index`, unless it yields or is
    /// preempted.
    fn examine_instruction(&mut self, core: usize, index: usize) -> TurnResult<usize> {
        let in_syscall_code = self.cores[core].in_syscall_code;
        let (yields, block_ticks) =
            if in_syscall_code { (false, 0) } else { self.evaluate_syscall(index) };
        let charged = self.charge_quantum(core, index, 1);
        let in_kernel = in_syscall_code || self.cores[core].in_switch_code;
        let preempted = !in_kernel && self.has_used_quantum(self.threads[index].quantum_used);
        if preempted {
            self.threads[index].quantum_used = 0;
            self.recorder.counts_mut(core).preemptions += 1;
        } else if !yields {
            return Ok(index);
        }
        // A thread that has delivered no record since it was picked has no residency to end.
        let cause =
            (!yields && self.recorder.is_owner(core, index)).then_some(SwitchCause::Quantum);
        self.recorder.set_switch_cause(index, cause);
        let chosen = self.pick_thread(core, block_ticks)?;
        if chosen == index {
            self.recorder.set_switch_cause(index, None);
        } else if !preempted {
            self.threads[index].quantum_used -= charged;
        }
        Ok(chosen)
    }

    /// Returns whether the pending system call yields the core, and for how many ticks it blocks.
    /// The ticks also apply to a call that does not yield, if the same instruction is preempted.
    fn evaluate_syscall(&mut self, index: usize) -> (bool, u64) {
        let thread = &mut self.threads[index];
        let options = self.options;
        let Some(syscall) = thread.syscall.take() else { return (false, 0) };
        thread.timeout_micros = 0;
        if thread.switch_target.is_some() || thread.unscheduled {
            (true, 0)
        } else if thread.block_ticks > 0 {
            (true, thread.block_ticks)
        } else if thread.is_legacy {
            (syscall.may_block, options.sched_blocking_switch_us)
        } else {
            let latency = thread.cursor.timestamp.wrapping_sub(syscall.start_timestamp);
            let threshold = if syscall.may_block {
                options.sched_blocking_switch_us
            } else {
                options.sched_syscall_switch_us
            };
            (latency >= threshold, options.compute_blocked_ticks(latency))
        }
    }

    /// Charges thread `index` for `instructions`, or with `sched_time` for the time up to the
    /// core's clock, and returns the amount.
    pub(super) fn charge_quantum(&mut self, core: usize, index: usize, instructions: u64) -> u64 {
        let thread = &mut self.threads[index];
        let core = &self.cores[core];
        let charged = if core.in_switch_code {
            0
        } else if self.options.sched_time {
            core.clock.saturating_sub(std::mem::replace(&mut thread.last_charge_time, core.clock))
        } else {
            instructions
        };
        thread.quantum_used += charged;
        charged
    }

    pub(super) fn has_used_quantum(&self, quantum_used: u64) -> bool {
        let options = self.options;
        if options.sched_time {
            quantum_used as f64 / options.sched_time_units_per_us >= options.sched_quantum as f64
        } else {
            quantum_used > options.sched_quantum
        }
    }

    fn deliver_record(&mut self, core: usize, index: usize, kind: ItemKind, mut value: u64) {
        let thread = &mut self.threads[index];
        let residency_start = thread.cursor.residency_start();
        thread.cursor.consume_record();
        let timestamp = thread.cursor.timestamp;
        let workload = thread.workload;
        let honours_requests = !self.options.sched_disable_direct_switches;
        match kind {
            ItemKind::Timestamp => value = timestamp,
            ItemKind::Syscall | ItemKind::MaybeBlocking => {
                let may_block = kind == ItemKind::MaybeBlocking
                    || thread.syscall.is_some_and(|syscall| syscall.may_block);
                thread.syscall = Some(PendingSyscall { start_timestamp: timestamp, may_block });
            }
            ItemKind::SyscallCodeStart | ItemKind::SyscallCodeEnd => {
                self.cores[core].in_syscall_code = kind == ItemKind::SyscallCodeStart;
            }
            ItemKind::SwitchCodeStart | ItemKind::SwitchCodeEnd if !self.options.sched_time => {
                self.cores[core].in_switch_code = kind == ItemKind::SwitchCodeStart;
            }
            ItemKind::Timeout => thread.timeout_micros = value,
            ItemKind::DirectSwitch if honours_requests => {
                thread.switch_target = self
                    .thread_index_by_tid
                    .get(&(workload, value))
                    .copied()
                    .or(thread.switch_target);
                self.unschedule_thread(core, index);
            }
            ItemKind::Unschedule if honours_requests => self.unschedule_thread(core, index),
            ItemKind::Schedule if honours_requests => {
                if let Some(&target) = self.thread_index_by_tid.get(&(workload, value)) {
                    self.schedule_thread(target);
                }
            }
            _ => {}
        }
        self.charge_quantum(core, index, 0);
        self.recorder.record_item(core, index, residency_start, kind, value);
    }

    fn unschedule_thread(&mut self, core: usize, index: usize) {
        let thread = &mut self.threads[index];
        let options = self.options;
        if std::mem::take(&mut thread.skip_next_sleep) {
            return;
        }
        thread.unscheduled = true;
        if thread.timeout_micros == 0 && !options.sched_infinite_timeouts {
            thread.timeout_micros = options.sched_block_max_us;
        }
        if thread.timeout_micros > 0 {
            thread.block_ticks = options.compute_blocked_ticks(thread.timeout_micros).max(1);
            thread.block_start = self.cores[core].clock;
        }
    }

    /// Handles a request to wake thread `target`.
    fn schedule_thread(&mut self, target: usize) {
        let thread = &mut self.threads[target];
        if thread.is_finished {
            return;
        } else if !thread.unscheduled {
            thread.skip_next_sleep = true;
            return;
        }
        let core = thread.core;
        self.make_ready(target);
        if self.parked.remove(target) {
            self.enqueue(core, target);
        } else {
            self.notify_queue_changed(core);
        }
    }
}
