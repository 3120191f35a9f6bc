//! Replays the schedule that the tracer saw, with a core for each recorded CPU.
//!
//! A core waits while its next segment's thread is still short of that segment, or while another
//! core's next segment is older. It idles once it has no segment left.

use super::Simulation;
use super::cursor::{Cursor, Next};
use super::event_queue::{EventQueue, NEVER};
use super::recorder::{Owner, Recorder};
use super::schedule_log::SwitchCause;
use crate::digest::ItemKind;
use crate::import::drmemtrace::cpu_schedule::{CpuSchedule, Segment};
use runlens_plugin_api::{Error, Result};

struct Thread<'a> {
    cursor: Cursor<'a>,
    /// Whether the next instruction has been peeked. It is not tested against the end of a segment
    /// again, and other cores treat the thread as having reached it.
    has_looked_ahead: bool,
    is_running: bool,
    is_finished: bool,
}

struct Core<'a> {
    pending_segments: &'a [Segment],
    current: Option<Segment>,
    /// The state of the core while it has no segment.
    pause_state: Owner,
    is_exhausted: bool,
}

struct Replay<'a, 'r, 'd> {
    threads: Vec<Thread<'a>>,
    cores: Vec<Core<'a>>,
    live_thread_count: usize,
    live_core_count: usize,
    event_queue: EventQueue,
    recorder: &'a mut Recorder<'r, 'd>,
}

/// The result of a turn that executes no instruction.
enum Stop {
    Pause(Owner),
    End,
}

pub(super) fn run_schedule(
    simulation: &Simulation,
    cpus: &CpuSchedule,
    recorder: &mut Recorder,
    max_skipped_ticks: u64,
) -> Result<()> {
    let threads =
        simulation.inputs.iter().map(|input| Cursor::new(input, true)).map(|cursor| Thread {
            has_looked_ahead: cursor.read_ahead.reached_instruction,
            cursor,
            is_running: false,
            is_finished: false,
        });
    let core = |pending_segments| Core {
        pending_segments,
        current: None,
        pause_state: Owner::Wait,
        is_exhausted: false,
    };
    let mut replay = Replay {
        threads: threads.collect(),
        cores: cpus.values().map(|segments| core(segments.as_slice())).collect(),
        live_thread_count: simulation.inputs.len(),
        live_core_count: cpus.len(),
        event_queue: EventQueue::new(cpus.len()),
        recorder,
    };
    for core in 0..cpus.len() {
        // A thread's first segment starts immediately, regardless of its timestamp.
        if replay.cores[core].pending_segments.first().is_some_and(|segment| segment.start == 0) {
            replay.begin_segment(core);
        }
    }
    while let Some(core) = replay.event_queue.begin_turn() {
        replay.fast_forward(core);
        let skippable_ticks = match replay.run_turn(core) {
            Ok(instruction_count) => instruction_count,
            Err(Stop::End) => continue,
            Err(Stop::Pause(pause_state)) => {
                replay.cores[core].pause_state = pause_state;
                replay.recorder.record_pause(core, pause_state, 1);
                NEVER
            }
        };
        replay.recorder.end_turn(core)?;
        replay.event_queue.schedule(
            core,
            replay
                .recorder
                .get_tick_count(core)
                .saturating_add(skippable_ticks.min(max_skipped_ticks)),
        );
    }
    if !replay.event_queue.is_empty() {
        return Err(Error::new(
            "`cpu_schedule_file` deadlocks: all remaining cores wait for each other. Use the \
             schedule that was recorded with this trace.",
        ));
    }
    Ok(())
}

impl Replay<'_, '_, '_> {
    fn fast_forward(&mut self, core: usize) {
        let ticks = self.event_queue.current_tick() - self.recorder.get_tick_count(core);
        match self.cores[core].current {
            _ if ticks == 0 => {}
            Some(segment) => self.run_instructions(core, segment.thread, ticks),
            None => self.recorder.record_pause(core, self.cores[core].pause_state, ticks),
        }
    }

    fn run_instructions(&mut self, core: usize, thread: usize, count: u64) {
        self.threads[thread].cursor.consume_instructions(count);
        self.threads[thread].has_looked_ahead = false;
        self.recorder.record_instructions(core, thread, count);
    }

    /// Executes one instruction, and returns the number of following ones that need no decision.
    fn run_turn(&mut self, core: usize) -> std::result::Result<u64, Stop> {
        loop {
            let Some(Segment { thread: index, stop, .. }) = self.cores[core].current else {
                self.switch_segment(core)?;
                continue;
            };
            let thread = &mut self.threads[index];
            match thread.cursor.peek() {
                Next::End => {
                    thread.is_finished = true;
                    self.live_thread_count -= 1;
                    self.recorder.set_switch_cause(index, Some(SwitchCause::Exit));
                    self.switch_segment(core)?;
                }
                Next::Record(kind, value) => {
                    let residency_start = thread.cursor.residency_start();
                    thread.cursor.consume_record();
                    let value =
                        if kind == ItemKind::Timestamp { thread.cursor.timestamp } else { value };
                    self.recorder.record_item(core, index, residency_start, kind, value);
                }
                Next::Instruction
                    if thread.cursor.executed_count + 1 >= stop && !thread.has_looked_ahead =>
                {
                    thread.has_looked_ahead = true;
                    // A segment that ends in a system call stops one instruction short of it.
                    let cause = match thread.cursor.peek_blocking_syscall() {
                        Some(number) if self.recorder.is_owner(core, index) => {
                            Some(SwitchCause::Syscall(Some(number)))
                        }
                        _ => None,
                    };
                    self.recorder.set_switch_cause(index, cause);
                    self.switch_segment(core)?;
                    if self.cores[core].current.is_some_and(|next| next.thread == index) {
                        self.recorder.set_switch_cause(index, None);
                    }
                }
                Next::Instruction => {
                    self.recorder.ensure_owner(core, index, thread.cursor.residency_start());
                    self.run_instructions(core, index, 1);
                    let cursor = &self.threads[index].cursor;
                    return Ok(cursor
                        .remaining_run_length
                        .min(stop.saturating_sub(cursor.executed_count + 1)));
                }
            }
        }
    }

    /// Ends the current segment, if any, and begins the next.
    fn switch_segment(&mut self, core: usize) -> std::result::Result<(), Stop> {
        let previous = self.cores[core].current.take().map(|segment| segment.thread);
        if let Some(thread) = previous {
            self.threads[thread].is_running = false;
            self.wake_paused_cores();
        }
        // Skip the remaining segments of a thread whose file is truncated.
        while let [next, rest @ ..] = self.cores[core].pending_segments
            && self.threads[next.thread].is_finished
        {
            self.cores[core].pending_segments = rest;
            self.wake_paused_cores();
        }
        let Some(&next) = self.cores[core].pending_segments.first() else {
            return Err(self.handle_exhausted_core(core, previous.is_some()));
        };
        let thread = &self.threads[next.thread];
        let reached = thread.cursor.executed_count + u64::from(thread.has_looked_ahead);
        let is_early = thread.is_running || (next.start > 1 && reached < next.start);
        let mut next_segments =
            self.cores.iter().filter_map(|other| other.pending_segments.first());
        if is_early || next_segments.any(|other| other.timestamp < next.timestamp) {
            return Err(Stop::Pause(Owner::Wait));
        }
        let counts = self.recorder.counts_mut(core);
        match previous {
            Some(thread) if thread == next.thread => counts.nops += 1,
            Some(_) => counts.input_to_input += 1,
            None => counts.idle_to_input += 1,
        }
        self.begin_segment(core);
        self.wake_paused_cores();
        Ok(())
    }

    fn handle_exhausted_core(&mut self, core: usize, had_thread: bool) -> Stop {
        if !std::mem::replace(&mut self.cores[core].is_exhausted, true) {
            self.live_core_count -= 1;
            self.wake_paused_cores();
        }
        if self.live_thread_count == 0 || self.live_core_count == 0 {
            return Stop::End;
        }
        self.recorder.counts_mut(core).input_to_idle += u64::from(had_thread);
        Stop::Pause(Owner::Idle)
    }

    fn begin_segment(&mut self, core: usize) {
        let core = &mut self.cores[core];
        if let [next, rest @ ..] = core.pending_segments {
            core.current = Some(*next);
            core.pending_segments = rest;
            self.threads[next.thread].is_running = true;
        }
    }

    fn wake_paused_cores(&mut self) {
        for (index, core) in self.cores.iter().enumerate() {
            if core.current.is_none() {
                self.event_queue.wake(index);
            }
        }
    }
}
