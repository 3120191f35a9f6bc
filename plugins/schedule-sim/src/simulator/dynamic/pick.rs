//! Choosing the next thread of a core.

use super::{Scheduler, Stop, TurnResult};
use crate::simulator::event_queue::NEVER;

impl Scheduler<'_, '_, '_> {
    /// Selects and returns the next thread of `core`, which may be its current one. The current
    /// thread blocks for `block_ticks`.
    pub(super) fn pick_thread(&mut self, core: usize, block_ticks: u64) -> TurnResult<usize> {
        let clock = self.cores[core].clock;
        let previous = self.cores[core].current;
        if self.last_rebalance == 0 {
            self.last_rebalance = clock;
        } else if clock >= self.get_next_rebalance_time() {
            self.rebalance(core);
        }
        if let Some(thread) = previous.map(|index| &mut self.threads[index])
            && block_ticks > 0
            && thread.block_ticks == 0
        {
            thread.block_ticks = block_ticks;
            thread.block_start = clock;
        }

        let chosen = match previous.and_then(|thread| self.claim_switch_target(core, thread)) {
            Some(target) => target,
            None => self.choose_thread(core, block_ticks)?,
        };
        let counts = self.recorder.counts_mut(core);
        match previous {
            Some(thread) if thread == chosen => counts.nops += 1,
            Some(_) => counts.input_to_input += 1,
            None => {
                counts.idle_to_input += 1;
                self.cores[core].idle_call_count = 0;
            }
        }
        self.set_current(core, Some(chosen));
        Ok(chosen)
    }

    /// Returns the clock value from which a pick triggers a rebalance.
    pub(super) fn get_next_rebalance_time(&self) -> u64 {
        let period = self.options.micros_to_ticks(self.options.sched_rebalance_period_us);
        self.last_rebalance.saturating_add(period.max(1))
    }

    fn choose_thread(&mut self, core: usize, block_ticks: u64) -> TurnResult<usize> {
        let previous = self.cores[core].current;
        if self.cores[core].queue.is_empty() && block_ticks == 0 {
            let can_continue = |&index: &usize| {
                !self.threads[index].is_finished && !self.threads[index].unscheduled
            };
            return match previous.filter(can_continue) {
                Some(thread) => Ok(thread),
                None => self.go_idle(core, previous.is_some()),
            };
        }
        self.set_current(core, None);
        self.dequeue(core, Some(core)).or_else(|dequeue_miss| {
            self.cores[core].dequeue_miss = Some(dequeue_miss);
            if dequeue_miss.earliest_unblock.is_none() {
                return self.go_idle(core, previous.is_some());
            }
            // A core with blocked threads of its own waits for them, and steals nothing.
            self.cores[core].is_waiting = true;
            self.recorder.counts_mut(core).input_to_idle += u64::from(previous.is_some());
            Err(Stop::Idle)
        })
    }

    /// Returns a stolen thread, or ends the turn with an idle tick.
    pub(super) fn go_idle(&mut self, core: usize, had_thread: bool) -> TurnResult<usize> {
        if let Some(thread) = self.try_steal(core)? {
            return Ok(thread);
        }
        self.cores[core].is_waiting = true;
        self.recorder.counts_mut(core).input_to_idle += u64::from(had_thread);
        self.set_current(core, None);
        self.cores[core].elapsed += 1;
        Err(Stop::Idle)
    }

    /// Removes the direct switch target of `thread` from the queue that holds it, and returns it.
    fn claim_switch_target(&mut self, core: usize, thread: usize) -> Option<usize> {
        let target = self.threads[thread].switch_target.take()?;
        let target_core = self.threads[target].core;
        if self.cores[target_core].queue.remove(target) {
            self.notify_queue_changed(target_core);
        } else if !self.parked.remove(target) {
            self.threads[target].skip_next_sleep = true;
            return None;
        }
        self.make_ready(target);
        self.recorder.counts_mut(core).migrations += u64::from(target_core != core);
        Some(target)
    }

    pub(super) fn make_ready(&mut self, index: usize) {
        let thread = &mut self.threads[index];
        thread.block_ticks = 0;
        thread.unscheduled = false;
        self.recorder.log.unblock(index, self.event_queue.current_tick());
    }

    pub(super) fn set_current(&mut self, core: usize, incoming: Option<usize>) {
        let clock = self.cores[core].clock;
        let outgoing = self.cores[core].current;
        if outgoing == incoming {
            return;
        }
        self.cores[core].current = incoming;
        if let Some(index) = outgoing {
            self.threads[index].last_run = clock;
            self.cores_in_use[self.threads[index].workload] -= 1;
            if !self.threads[index].is_finished {
                self.log_block(core, index);
                self.enqueue(core, index);
            }
        }
        if let Some(index) = incoming {
            let thread = &mut self.threads[index];
            thread.core = core;
            thread.last_charge_time = clock;
            self.cores_in_use[thread.workload] += 1;
        }
        if self.options.sched_max_cores > 0 {
            self.wake_idle_cores();
        }
    }

    /// Logs the tick until which thread `index` is blocked, converted from the clock of `core`.
    pub(super) fn log_block(&mut self, core: usize, index: usize) {
        let thread = &self.threads[index];
        let until = if thread.block_ticks > 0 {
            let remaining_ticks = thread
                .block_start
                .saturating_add(thread.block_ticks)
                .saturating_sub(self.cores[core].clock);
            self.event_queue.current_tick().saturating_add(remaining_ticks)
        } else if thread.unscheduled {
            NEVER
        } else {
            0
        };
        self.recorder.log.block(index, until);
    }
}
