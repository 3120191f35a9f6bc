//! Skips ticks that repeat the previous one.
//!
//! After a turn, a core computes how many further ticks need no decision, provided that no other
//! core interferes. Those ticks are accounted in bulk when another core needs its clock, or at its
//! next turn. A running core cannot be affected, since it reads its queue only when it picks a
//! thread. An idle core is woken by anything that could change its next pick, and then takes one
//! full turn, because even a failed dequeue reorders the queue.

use super::Scheduler;
use super::balance::DequeueMiss;
use crate::simulator::recorder::Owner;

impl Scheduler<'_, '_, '_> {
    /// Returns the number of instructions of thread `index` before its next record or the end of
    /// its quantum.
    pub(super) fn count_skippable_instructions(&self, core: usize, index: usize) -> u64 {
        let thread = &self.threads[index];
        let core = &self.cores[core];
        let options = self.options;
        let quantum_left = if core.in_syscall_code || core.in_switch_code {
            u64::MAX
        } else if options.sched_time {
            // Stop two ticks early, so that `has_used_quantum` decides the rounding.
            let quantum_used =
                thread.quantum_used + core.elapsed.saturating_sub(thread.last_charge_time);
            options.micros_to_ticks(options.sched_quantum).saturating_sub(quantum_used + 2)
        } else {
            options.sched_quantum.saturating_sub(thread.quantum_used)
        };
        thread.cursor.remaining_run_length.min(quantum_left)
    }

    /// Returns the number of idle ticks before the next unblock, steal attempt or rebalance.
    pub(super) fn count_skippable_idles(&mut self, core: usize) -> u64 {
        let state = &mut self.cores[core];
        if state.queue.is_empty() {
            state.dequeue_miss = Some(DequeueMiss::default());
        }
        let (Some(dequeue_miss), 1..) = (state.dequeue_miss, self.last_rebalance) else { return 0 };
        let next_clock = state.elapsed + 1;
        let idle_call_count = state.idle_call_count;
        let idle_limit = match (dequeue_miss.earliest_unblock, self.options.get_steal_period()) {
            (Some(earliest_unblock), _) => earliest_unblock.saturating_sub(next_clock),
            (None, None) => u64::MAX,
            (None, Some(_)) if self.nonempty_queues.is_empty() => {
                self.dormant_cores.insert(core);
                u64::MAX
            }
            (None, Some(period)) => (period - idle_call_count % period) % period,
        };
        idle_limit.min(self.get_next_rebalance_time().saturating_sub(next_clock))
    }

    /// Accounts the ticks that `core` has skipped up to the current turn of another core.
    pub(super) fn catch_up(&mut self, core: usize) {
        if let Some(ticks) = self.event_queue.get_elapsed_ticks(core) {
            self.fast_forward_to(core, ticks);
        }
    }

    pub(super) fn fast_forward_to(&mut self, core: usize, ticks: u64) {
        let count = ticks - self.recorder.get_tick_count(core);
        if count == 0 {
            return;
        }
        let state = &mut self.cores[core];
        state.clock = state.elapsed + count;
        if let Some(thread) = state.current {
            self.charge_quantum(core, thread, count);
            self.deliver_instructions(core, thread, count);
        } else {
            let dequeue_miss = state.dequeue_miss.unwrap_or_default();
            state.elapsed += count;
            state.idle_call_count +=
                if dequeue_miss.earliest_unblock.is_none() { count } else { 0 };
            self.recorder.counts_mut(core).limit_hits += dequeue_miss.limit_hits * count;
            self.recorder.record_pause(core, Owner::Idle, count);
        }
    }

    /// Must follow any change to the queue of `core`, or to the state of a thread in it.
    pub(super) fn notify_queue_changed(&mut self, core: usize) {
        if self.cores[core].queue.is_empty() {
            self.nonempty_queues.remove(&core);
        } else {
            self.nonempty_queues.insert(core);
        }
        self.wake_core(core);
    }

    pub(super) fn wake_idle_cores(&mut self) {
        for core in 0..self.cores.len() {
            self.wake_core(core);
        }
    }

    /// Resumes the steal attempts of dormant cores if any queue holds a thread.
    pub(super) fn wake_dormant_cores(&mut self) {
        while !self.nonempty_queues.is_empty()
            && let Some(core) = self.dormant_cores.pop_first()
        {
            self.wake_core(core);
        }
    }

    fn wake_core(&mut self, core: usize) {
        if self.cores[core].current.is_none() {
            self.catch_up(core);
            self.event_queue.wake(core);
        }
        self.cores[core].dequeue_miss = None;
    }
}
