//! The simulated scheduler: its state, initial layout and main loop.
//!
//! [`step`] runs a thread's records, [`pick`] chooses threads, [`balance`] moves them between
//! queues, and [`fast_forward`] skips the ticks that need no decision.

mod balance;
mod fast_forward;
mod pick;
mod queue;
mod step;

use super::Simulation;
use super::cursor::Cursor;
use super::event_queue::{EventQueue, NEVER};
use super::recorder::{Owner, Recorder};
use crate::digest::is_legacy;
use crate::options::Options;
use balance::DequeueMiss;
use queue::Queue;
use runlens_plugin_api::Result;
use std::collections::{BTreeSet, HashMap};

struct Thread<'a> {
    cursor: Cursor<'a>,
    workload: usize,
    /// The earliest first timestamp in the thread's workload.
    base_timestamp: u64,
    is_legacy: bool,
    /// The core that the thread runs on, is queued on, or was parked from.
    core: usize,
    is_finished: bool,
    /// The duration of the block that began at `block_start`, or 0 if the thread is not blocked.
    block_ticks: u64,
    block_start: u64,
    last_run: u64,
    /// The consumed part of the quantum, in instructions or ticks. Only a preemption resets it.
    quantum_used: u64,
    /// The core's clock when `quantum_used` was last updated.
    last_charge_time: u64,
    unscheduled: bool,
    /// Whether a wakeup arrived before the thread slept, which cancels its next sleep.
    skip_next_sleep: bool,
    syscall: Option<PendingSyscall>,
    timeout_micros: u64,
    switch_target: Option<usize>,
}

/// A system call that is evaluated at the next user-mode instruction.
#[derive(Clone, Copy)]
struct PendingSyscall {
    start_timestamp: u64,
    may_block: bool,
}

#[derive(Default)]
struct Core {
    queue: Queue,
    current: Option<usize>,
    /// Whether the core yielded an idle tick, and so picks a thread on its next turn.
    is_waiting: bool,
    /// The time of the core's last step, or 0 before the first.
    clock: u64,
    /// The time of the core's first step. It serves as `last_run` for threads that have never run.
    first_clock: u64,
    /// Instructions plus idle calls. It runs ahead of the ticks when a steal finds blocked threads.
    elapsed: u64,
    idle_call_count: u64,
    in_syscall_code: bool,
    /// Context switch code is not charged to the quantum, unless `sched_time` is set.
    in_switch_code: bool,
    /// The result of the last failed dequeue from `queue`, if nothing has changed since.
    dequeue_miss: Option<DequeueMiss>,
}

/// The result of a turn that executes no instruction.
enum Stop {
    Idle,
    End,
}

type TurnResult<T> = std::result::Result<T, Stop>;

struct Scheduler<'a, 'r, 'd> {
    options: &'a Options,
    threads: Vec<Thread<'a>>,
    /// Map from `(workload, tid)` to thread index.
    thread_index_by_tid: HashMap<(usize, u64), usize>,
    cores: Vec<Core>,
    /// Unscheduled threads with no timeout.
    parked: Queue,
    /// The indices of the cores whose queue is not empty.
    nonempty_queues: BTreeSet<usize>,
    /// Idle cores that skip their steal attempts because all queues are empty.
    dormant_cores: BTreeSet<usize>,
    /// The number of cores that each workload occupies.
    cores_in_use: Vec<usize>,
    live_thread_count: usize,
    /// The simulation ends when `live_thread_count` falls to this value.
    exit_thread_count: usize,
    last_rebalance: u64,
    event_queue: EventQueue,
    recorder: &'a mut Recorder<'r, 'd>,
}

pub(super) fn run_schedule(
    simulation: &Simulation,
    recorder: &mut Recorder,
    max_skipped_ticks: u64,
) -> Result<()> {
    let mut scheduler = Scheduler::new(simulation, recorder);
    scheduler.assign_initial_cores();
    while let Some(core) = scheduler.event_queue.begin_turn() {
        scheduler.fast_forward_to(core, scheduler.event_queue.current_tick());
        let skippable_ticks = match scheduler.run_turn(core) {
            Ok(thread) => Some(scheduler.count_skippable_instructions(core, thread)),
            Err(Stop::Idle) => {
                scheduler.recorder.record_pause(core, Owner::Idle, 1);
                Some(scheduler.count_skippable_idles(core))
            }
            Err(Stop::End) => None,
        };
        scheduler.recorder.end_turn(core)?;
        if let Some(skippable_ticks) = skippable_ticks {
            let due = scheduler
                .recorder
                .get_tick_count(core)
                .saturating_add(skippable_ticks.min(max_skipped_ticks));
            scheduler.event_queue.schedule(core, due.min(NEVER - 1));
        }
        scheduler.wake_dormant_cores();
    }
    Ok(())
}

impl<'a, 'r, 'd> Scheduler<'a, 'r, 'd> {
    fn new(simulation: &Simulation<'a>, recorder: &'a mut Recorder<'r, 'd>) -> Self {
        let Simulation { inputs, options, .. } = *simulation;
        let workload_count =
            inputs.iter().map(|input| input.workload as usize + 1).max().unwrap_or(0);
        let mut base_timestamps = vec![u64::MAX; workload_count];
        for input in inputs {
            let base = &mut base_timestamps[input.workload as usize];
            *base = input.read_ahead(true).first_timestamp.min(*base);
        }
        let threads = inputs.iter().map(|input| Thread {
            cursor: Cursor::new(input, options.sched_order_time),
            workload: input.workload as usize,
            base_timestamp: base_timestamps[input.workload as usize],
            is_legacy: is_legacy(input.version),
            core: 0,
            is_finished: false,
            block_ticks: 0,
            block_start: 0,
            last_run: 0,
            quantum_used: 0,
            last_charge_time: 0,
            unscheduled: false,
            skip_next_sleep: false,
            syscall: None,
            timeout_micros: 0,
            switch_target: None,
        });
        Self {
            options,
            threads: threads.collect(),
            thread_index_by_tid: inputs
                .iter()
                .map(|input| (input.workload as usize, input.tid))
                .zip(0..)
                .collect(),
            cores: (0..options.cores).map(|_| Core::default()).collect(),
            parked: Queue::default(),
            nonempty_queues: BTreeSet::new(),
            dormant_cores: BTreeSet::new(),
            cores_in_use: vec![0; workload_count],
            live_thread_count: inputs.len(),
            exit_thread_count: (inputs.len() as f64 * options.sched_exit_if_fraction_inputs_left)
                as usize,
            last_rebalance: 0,
            event_queue: EventQueue::new(options.cores),
            recorder,
        }
    }

    /// Distributes the threads over the cores' queues, and gives each core its first thread.
    fn assign_initial_cores(&mut self) {
        let options = self.options;
        for (index, thread) in self.threads.iter_mut().enumerate() {
            if thread.cursor.read_ahead.unscheduled && !options.sched_disable_direct_switches {
                thread.unscheduled = true;
                thread.skip_next_sleep = true;
                if !options.sched_infinite_timeouts {
                    thread.block_ticks =
                        options.compute_blocked_ticks(options.sched_block_max_us).max(1);
                }
                self.recorder.log.block(index, NEVER);
            }
        }
        let mut order: Vec<usize> = (0..self.threads.len()).collect();
        order.sort_by_key(|&thread| self.get_age(thread));

        // Lehmer's generator with Park and Miller's revised multiplier.
        const MODULUS: u64 = 2_147_483_647;
        let seed = u64::try_from(options.sched_random_initial_layout).ok();
        let mut state = seed.map(|seed| (seed % MODULUS).max(1));
        for (position, thread) in order.into_iter().enumerate() {
            state = state.map(|state| state * 48_271 % MODULUS);
            self.enqueue(state.map_or(position, |state| state as usize) % self.cores.len(), thread);
        }
        self.rebalance(0);
        for core in 0..self.cores.len() {
            match self.dequeue(core, Some(core)) {
                Ok(thread) => self.set_current(core, Some(thread)),
                // A core that remains without a thread goes idle on its first turn.
                Err(_) => drop(self.try_steal(core)),
            }
            self.cores[core].first_clock = self.cores[core].elapsed + 1;
        }
    }

    /// Returns the queue priority of `thread`: its timestamp relative to the start of its workload.
    fn get_age(&self, thread: usize) -> u64 {
        let thread = &self.threads[thread];
        let age = thread.cursor.timestamp.wrapping_sub(thread.base_timestamp);
        if self.options.sched_order_time { age } else { 0 }
    }

    fn is_finished(&self) -> bool {
        self.live_thread_count <= self.exit_thread_count
    }
}
