//! A discrete-event model of a Linux-like fair scheduler that runs scripts.
//!
//! Each core has a run queue that is ordered by virtual runtime. A thread stays on its core unless
//! another core is idle or has a much shorter queue.

use super::waits::{Progress, Script, WaitCondition};
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// The time slice is lengthened if the total work would need more slices than this.
const MAX_SLICE_COUNT: i64 = 5_000_000;

#[derive(Clone)]
pub struct Machine {
    pub core_count: usize,
    pub time_slice: i64,
    /// The time from a wakeup until an idle core runs the thread.
    pub wakeup_latency: i64,
    /// The speed of each thread, relative to the recording.
    pub speed_factors: Vec<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    /// Running on the core with this index.
    Running(usize),
    Queued,
    /// Blocked, with the label of the recorded wait.
    Blocked(u32),
    /// Not started, finished, or in an unrecorded gap. Observers receive no span for it.
    Absent,
}

pub trait Observer {
    fn on_span(&mut self, _thread: usize, _start: i64, _end: i64, _phase: Phase) {}
    fn on_wakeup(&mut self, _waker: usize, _woken: usize, _time: i64, _is_spawn: bool) {}
}

impl Observer for () {}

pub struct Outcome {
    pub end: i64,
    /// The number of waits that were dropped to break a cycle.
    pub deadlock_count: u64,
}

struct Thread {
    /// The work done so far, scaled by the thread's speed factor.
    completed_work: i64,
    next_wait_index: usize,
    /// The values of `completed_work` that other threads wait for, in descending order.
    awaited_points: Vec<i64>,
    /// Min-heap of `(awaited point, thread)` for the threads that are currently waiting.
    waiters: BinaryHeap<Reverse<(i64, usize)>>,
    /// Time on a core. It is raised after a sleep, so that sleeping does not accumulate priority.
    virtual_runtime: i64,
    phase: Phase,
    phase_start: i64,
    /// While running: the time up to which `completed_work` is accounted.
    accounted_until: i64,
    slice_end: i64,
    /// Events with another generation are obsolete.
    event_generation: u64,
    has_started: bool,
}

/// Ordered by time, then by thread.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time: i64,
    thread: usize,
    generation: u64,
}

struct Simulation<'a, O> {
    machine: &'a Machine,
    scripts: &'a [Script],
    observer: &'a mut O,
    time_slice: i64,
    threads: Vec<Thread>,
    events: BinaryHeap<Reverse<Event>>,
    /// The `(virtual runtime, thread)` entries of each core.
    run_queues: Vec<BTreeSet<(i64, usize)>>,
    /// The total length of `run_queues`.
    queued_count: usize,
    /// The thread on each core.
    running_threads: Vec<Option<usize>>,
    idle_cores: BTreeSet<usize>,
    /// The most recent core of each thread.
    last_cores: Vec<Option<usize>>,
    /// For each core, the highest virtual runtime with which a thread has started on it.
    virtual_clocks: Vec<i64>,
    now: i64,
}

impl Machine {
    /// Returns the time that `thread` needs on this machine for `work` of recorded running time.
    fn scale_work(&self, Progress { thread, work }: Progress) -> i64 {
        let speed = self.speed_factors[thread];
        if speed == 1.0 { work } else { (work as f64 / speed) as i64 }
    }

    pub fn run_scripts(&self, scripts: &[Script], observer: &mut impl Observer) -> Outcome {
        Simulation::new(self, scripts, observer).run()
    }

    pub fn predict_duration(&self, scripts: &[Script]) -> i64 {
        self.run_scripts(scripts, &mut ()).end
    }
}

impl Thread {
    fn new() -> Self {
        Self {
            completed_work: 0,
            next_wait_index: 0,
            awaited_points: Vec::new(),
            waiters: BinaryHeap::new(),
            virtual_runtime: 0,
            phase: Phase::Absent,
            phase_start: 0,
            accounted_until: 0,
            slice_end: 0,
            event_generation: 0,
            has_started: false,
        }
    }
}

impl<'a, O: Observer> Simulation<'a, O> {
    fn new(machine: &'a Machine, scripts: &'a [Script], observer: &'a mut O) -> Self {
        let thread_count = scripts.len();
        let mut threads: Vec<_> = (0..thread_count).map(|_| Thread::new()).collect();
        for wait in scripts.iter().flat_map(|script| &script.waits) {
            if let WaitCondition::Reached(point) = wait.condition {
                threads[point.thread].awaited_points.push(machine.scale_work(point));
            }
        }
        for thread in &mut threads {
            thread.awaited_points.sort_unstable_by_key(|&point| Reverse(point));
        }
        let total_work = (0..thread_count)
            .map(|thread| machine.scale_work(Progress { thread, work: scripts[thread].work }))
            .fold(0, i64::saturating_add);
        let core_count = machine.core_count.min(thread_count);
        Self {
            machine,
            scripts,
            observer,
            time_slice: machine.time_slice.max(total_work / MAX_SLICE_COUNT).max(1),
            threads,
            events: (0..thread_count)
                .map(|thread| Reverse(Event { time: 0, thread, generation: 0 }))
                .collect(),
            run_queues: vec![BTreeSet::new(); core_count],
            queued_count: 0,
            running_threads: vec![None; core_count],
            idle_cores: (0..core_count).collect(),
            last_cores: vec![None; thread_count],
            virtual_clocks: vec![0; core_count],
            now: 0,
        }
    }

    fn run(mut self) -> Outcome {
        self.process_events();
        // A waiter that remains after all events is deadlocked. Release one at a time.
        let mut deadlock_count = 0;
        for thread in 0..self.threads.len() {
            while let Some(Reverse((_, waiter))) = self.threads[thread].waiters.pop() {
                deadlock_count += 1;
                self.schedule_event(waiter, self.now);
                self.process_events();
            }
        }
        Outcome { end: self.now, deadlock_count }
    }

    fn process_events(&mut self) {
        while let Some(Reverse(Event { time, thread, generation })) = self.events.pop() {
            if generation == self.threads[thread].event_generation {
                self.now = time;
                self.handle_event(thread);
            }
        }
    }

    /// Replaces the pending event of `thread` with one at `time`.
    fn schedule_event(&mut self, thread: usize, time: i64) {
        self.threads[thread].event_generation += 1;
        let generation = self.threads[thread].event_generation;
        self.events.push(Reverse(Event { time, thread, generation }));
    }

    fn set_phase(&mut self, thread: usize, phase: Phase, time: i64) {
        let state = &mut self.threads[thread];
        if state.phase != phase {
            if state.phase_start < time && state.phase != Phase::Absent {
                self.observer.on_span(thread, state.phase_start, time, state.phase);
            }
            state.phase = phase;
            state.phase_start = time;
        }
    }

    fn scale_work(&self, thread: usize, work: i64) -> i64 {
        self.machine.scale_work(Progress { thread, work })
    }

    /// Handles an event of `thread`: a point in its work, or the end of its slice or of a wait.
    fn handle_event(&mut self, thread: usize) {
        let core = self.account_runtime(thread);
        match (self.begin_next_wait(thread), core) {
            (Some(phase), _) => {
                self.set_phase(thread, phase, self.now);
                if let Some(core) = core {
                    self.reschedule_core(core);
                }
            }
            (None, None) => self.make_runnable(thread),
            (None, Some(_)) if self.now < self.threads[thread].slice_end => {
                self.schedule_next_step(thread)
            }
            (None, Some(core)) => {
                self.pull_thread(core, self.run_queues[core].len() + 2);
                self.enqueue_thread(thread, core);
                self.reschedule_core(core);
            }
        }
    }

    /// If `thread` is running, accounts its work up to now, wakes its waiters and returns its core.
    fn account_runtime(&mut self, thread: usize) -> Option<usize> {
        let state = &mut self.threads[thread];
        let Phase::Running(core) = state.phase else { return None };
        let runtime = (self.now - state.accounted_until).max(0);
        state.completed_work += runtime;
        state.virtual_runtime += runtime;
        state.accounted_until += runtime;
        self.wake_waiters(thread);
        Some(core)
    }

    /// Wakes the threads that wait for work that `thread` has completed.
    fn wake_waiters(&mut self, thread: usize) {
        let completed_work = self.threads[thread].completed_work;
        let awaited_points = &mut self.threads[thread].awaited_points;
        while awaited_points.pop_if(|point| *point <= completed_work).is_some() {}
        while let Some(&Reverse((point, woken))) = self.threads[thread].waiters.peek()
            && point <= completed_work
        {
            self.threads[thread].waiters.pop();
            self.observer.on_wakeup(thread, woken, self.now, !self.threads[woken].has_started);
            self.schedule_event(woken, self.now);
        }
    }

    /// Begins the first due wait of `thread` that is not yet satisfied. Returns the thread's new
    /// phase, or `None` if it has work to do.
    fn begin_next_wait(&mut self, thread: usize) -> Option<Phase> {
        let script = &self.scripts[thread];
        let completed_work = self.threads[thread].completed_work;
        while let Some(wait) = script.waits.get(self.threads[thread].next_wait_index)
            && self.scale_work(thread, wait.work_offset) <= completed_work
        {
            self.threads[thread].next_wait_index += 1;
            match wait.condition {
                WaitCondition::Elapsed(duration) => {
                    self.schedule_event(thread, self.now.saturating_add(duration))
                }
                WaitCondition::Reached(point) if self.has_reached(point) => continue,
                WaitCondition::Reached(point) => {
                    let awaited_point = self.machine.scale_work(point);
                    self.threads[point.thread].waiters.push(Reverse((awaited_point, thread)));
                }
            }
            return Some(wait.label.map_or(Phase::Absent, Phase::Blocked));
        }
        self.threads[thread].has_started = true;
        self.wake_waiters(thread);
        (completed_work >= self.scale_work(thread, script.work)).then_some(Phase::Absent)
    }

    fn has_reached(&self, point: Progress) -> bool {
        let state = &self.threads[point.thread];
        state.has_started && state.completed_work >= self.machine.scale_work(point)
    }

    /// Starts `thread` on an idle core, or else enqueues it. It preempts the running thread if its
    /// virtual runtime is lower by more than a third of a slice.
    fn make_runnable(&mut self, thread: usize) {
        let core = self.claim_core(thread);
        self.migrate_thread(thread, core);
        let min_virtual_runtime = self.virtual_clocks[core] - self.time_slice;
        let virtual_runtime = self.threads[thread].virtual_runtime.max(min_virtual_runtime);
        self.threads[thread].virtual_runtime = virtual_runtime;
        self.set_phase(thread, Phase::Queued, self.now);
        let Some(running_thread) = self.running_threads[core] else {
            self.start_thread(thread, core, self.now.saturating_add(self.machine.wakeup_latency));
            return;
        };
        self.enqueue_thread(thread, core);
        let running = &mut self.threads[running_thread];
        let unaccounted_time = self.now - running.accounted_until;
        if unaccounted_time >= 0
            && running.virtual_runtime + unaccounted_time - virtual_runtime > self.time_slice / 3
        {
            running.slice_end = self.now;
            self.schedule_event(running_thread, self.now);
        }
    }

    /// Returns the core for a woken `thread`, and removes it from `idle_cores`. The order of
    /// preference is the last core if idle, any idle core, the last core, the shortest queue.
    fn claim_core(&mut self, thread: usize) -> usize {
        let last_core = self.last_cores[thread];
        last_core
            .and_then(|core| self.idle_cores.take(&core))
            .or_else(|| self.idle_cores.pop_first())
            .or(last_core)
            .or_else(|| (0..self.run_queues.len()).min_by_key(|&core| self.run_queues[core].len()))
            .unwrap_or(0)
    }

    /// Assigns `thread` to `core`, and preserves its virtual runtime relative to the core's clock.
    fn migrate_thread(&mut self, thread: usize, core: usize) {
        let previous_core = self.last_cores[thread].replace(core);
        let previous_clock = previous_core.map_or(0, |core| self.virtual_clocks[core]);
        self.threads[thread].virtual_runtime += self.virtual_clocks[core] - previous_clock;
    }

    fn enqueue_thread(&mut self, thread: usize, core: usize) {
        self.run_queues[core].insert((self.threads[thread].virtual_runtime, thread));
        self.queued_count += 1;
    }

    /// Moves a thread from the longest queue to `core`, if that queue has at least `min_length`.
    fn pull_thread(&mut self, core: usize, min_length: usize) {
        if self.queued_count >= min_length
            && let Some(longest_queue) = self.run_queues.iter_mut().max_by_key(|queue| queue.len())
            && longest_queue.len() >= min_length
            && let Some((_, thread)) = longest_queue.pop_last()
        {
            self.migrate_thread(thread, core);
            self.run_queues[core].insert((self.threads[thread].virtual_runtime, thread));
        }
    }

    /// Runs the first thread in the queue of `core`, which may be the one that is already running.
    fn reschedule_core(&mut self, core: usize) {
        if self.run_queues[core].is_empty() {
            self.pull_thread(core, 1);
        }
        let outgoing = self.running_threads[core].take();
        let incoming = self.run_queues[core].pop_first().map(|(_, thread)| thread);
        if let Some(thread) = outgoing
            && outgoing != incoming
            && self.threads[thread].phase == Phase::Running(core)
        {
            self.set_phase(thread, Phase::Queued, self.now);
        }
        let Some(thread) = incoming else {
            self.idle_cores.insert(core);
            return;
        };
        self.queued_count -= 1;
        self.start_thread(thread, core, self.now);
    }

    fn start_thread(&mut self, thread: usize, core: usize, time: i64) {
        let state = &mut self.threads[thread];
        state.accounted_until = time;
        state.slice_end = time.saturating_add(self.time_slice);
        self.running_threads[core] = Some(thread);
        self.virtual_clocks[core] = self.virtual_clocks[core].max(state.virtual_runtime);
        self.set_phase(thread, Phase::Running(core), time);
        self.schedule_next_step(thread);
    }

    /// Schedules an event at the running thread's next wait, awaited point, exit or end of slice.
    fn schedule_next_step(&mut self, thread: usize) {
        let state = &self.threads[thread];
        let script = &self.scripts[thread];
        let next_wait = script.waits.get(state.next_wait_index);
        let next_stop =
            self.scale_work(thread, next_wait.map_or(script.work, |wait| wait.work_offset));
        let next_point =
            state.awaited_points.last().map_or(next_stop, |&point| point.min(next_stop));
        let time = state.accounted_until.saturating_add(next_point - state.completed_work);
        self.schedule_event(thread, time.min(state.slice_end));
    }
}

#[cfg(test)]
mod tests;
