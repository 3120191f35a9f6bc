//! Enqueueing, dequeueing, work stealing and rebalancing.

use super::{Scheduler, Stop, TurnResult};

/// The reason that a queue yielded no thread.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct DequeueMiss {
    /// The clock value at which the first blocked thread of the queue becomes ready.
    pub earliest_unblock: Option<u64>,
    /// The number of threads skipped because their workload has reached `sched_max_cores`.
    pub limit_hits: u64,
}

impl Scheduler<'_, '_, '_> {
    pub(super) fn enqueue(&mut self, core: usize, index: usize) {
        let age = self.get_age(index);
        let thread = &mut self.threads[index];
        thread.core = core;
        if thread.unscheduled && thread.block_ticks == 0 {
            self.parked.push(index, age);
        } else {
            self.cores[core].queue.push(index, age);
            self.notify_queue_changed(core);
        }
    }

    /// Removes a runnable thread from the queue of core `source`: the first in priority order if
    /// there is a `destination` core, otherwise the one in the last heap slot, for rebalancing.
    pub(super) fn dequeue(
        &mut self,
        source: usize,
        destination: Option<usize>,
    ) -> Result<usize, DequeueMiss> {
        self.catch_up(source);
        let mut blocked = Vec::new();
        let mut skipped = Vec::new();
        let mut miss = DequeueMiss::default();
        let dequeued_thread = loop {
            let queue = &mut self.cores[source].queue;
            let Some(entry) =
                (if destination.is_some() { queue.pop_first() } else { queue.pop_last() })
            else {
                break None;
            };
            if let Some(unblock_time) = self.check_blocked_until(source, entry.thread) {
                miss.earliest_unblock = Some(
                    miss.earliest_unblock
                        .map_or(unblock_time, |earliest| earliest.min(unblock_time)),
                );
                blocked.push(entry.thread);
            } else if self.is_at_core_limit(entry.thread) {
                miss.limit_hits += 1;
                skipped.push(entry);
            } else if destination == Some(source) || self.try_migrate(source, entry.thread) {
                break Some(entry.thread);
            } else {
                skipped.push(entry);
            }
        };
        self.recorder.counts_mut(source).limit_hits += miss.limit_hits;

        skipped.sort_unstable_by_key(|entry| entry.thread);
        for entry in skipped {
            self.cores[source].queue.restore(entry);
        }
        blocked.sort_unstable();
        for thread in blocked {
            let age = self.get_age(thread);
            self.cores[source].queue.push(thread, age);
        }
        self.notify_queue_changed(source);
        if let (None, Some(_), Some(destination)) =
            (dequeued_thread, miss.earliest_unblock, destination)
        {
            self.cores[destination].elapsed += 1;
        }
        dequeued_thread.ok_or(miss)
    }

    /// Returns the clock value at which thread `index` unblocks. If it is not blocked any more,
    /// marks it as ready and returns `None`.
    fn check_blocked_until(&mut self, core: usize, index: usize) -> Option<u64> {
        let clock = self.cores[core].clock;
        let thread = &mut self.threads[index];
        if thread.block_ticks == 0 {
            return None;
        }
        // A thread that began the trace asleep is timed from when a running core first sees it.
        if thread.block_start == 0 && clock > 0 && !self.options.sched_infinite_timeouts {
            thread.block_start = clock;
            self.log_block(core, index);
        }
        let thread = &self.threads[index];
        let until = thread.block_start.saturating_add(thread.block_ticks);
        if clock < until {
            return Some(until);
        }
        self.make_ready(index);
        None
    }

    fn is_at_core_limit(&self, thread: usize) -> bool {
        let limit = self.options.sched_max_cores;
        limit > 0 && self.cores_in_use[self.threads[thread].workload] >= limit
    }

    /// Returns `true`, and counts a migration, if thread `index` has been off the CPU for
    /// `sched_migration_threshold_us`.
    fn try_migrate(&mut self, source: usize, index: usize) -> bool {
        let clock = self.cores[source].clock;
        let thread = &mut self.threads[index];
        if clock == 0 {
            return true;
        }
        if thread.last_run == 0 {
            thread.last_run = self.cores[source].first_clock;
        }
        let threshold = self.options.sched_migration_threshold_us;
        let off_cpu_ticks = clock.saturating_sub(thread.last_run);
        let is_past_threshold = threshold == 0
            || (off_cpu_ticks > 0 && off_cpu_ticks >= self.options.micros_to_ticks(threshold));
        self.recorder.counts_mut(source).migrations += u64::from(is_past_threshold);
        is_past_threshold
    }

    /// Counts an idle call. If a steal attempt is due, moves a thread from another core's queue
    /// onto `core` and returns it.
    pub(super) fn try_steal(&mut self, core: usize) -> TurnResult<Option<usize>> {
        if self.is_finished() {
            return Err(Stop::End);
        }
        let previous_idle_calls = self.cores[core].idle_call_count;
        self.cores[core].idle_call_count += 1;
        if self
            .options
            .get_steal_period()
            .is_none_or(|period| !previous_idle_calls.is_multiple_of(period))
        {
            return Ok(None);
        }
        let victims =
            self.nonempty_queues.range(core + 1..).chain(self.nonempty_queues.range(..core));
        for victim in victims.copied().collect::<Vec<_>>() {
            if let Ok(thread) = self.dequeue(victim, Some(core)) {
                self.set_current(core, Some(thread));
                self.recorder.counts_mut(core).steals += 1;
                return Ok(Some(thread));
            }
        }
        Ok(None)
    }

    /// Evens out the lengths of the queues.
    pub(super) fn rebalance(&mut self, trigger: usize) {
        self.recorder.counts_mut(trigger).rebalances += 1;
        self.last_rebalance = self.cores[trigger].clock;
        let mut unassigned_threads = Vec::new();
        // If every live thread is parked, no thread can wake another, so wake them all.
        if self.parked.len() == self.live_thread_count {
            while let Some(entry) = self.parked.pop_first() {
                self.make_ready(entry.thread);
                unassigned_threads.push(entry.thread);
            }
        }
        let target_length = self.live_thread_count.div_ceil(self.cores.len());
        for removes_excess in [true, false] {
            for core in 0..self.cores.len() {
                while removes_excess
                    && self.cores[core].queue.len() > target_length
                    && let Ok(thread) = self.dequeue(core, None)
                {
                    unassigned_threads.push(thread);
                }
                while self.cores[core].queue.len() < target_length
                    && let Some(thread) = unassigned_threads.pop()
                {
                    self.enqueue(core, thread);
                }
            }
        }
        while let Some(thread) = unassigned_threads.pop() {
            self.enqueue(0, thread);
        }
    }
}
