//! Observes each core's records, and maintains the statistics and the schedule log.

use super::schedule_log::{ScheduleLog, StateInterval, SwitchCause, Syscall, ThreadState};
use super::stats::{CoreStats, Counts, LATENCY_BIN_MICROS, SWITCH_BIN_INSTRUCTIONS, Switch};
use super::{LogConsumer, Outcome, ScheduleSource, Simulation};
use crate::digest::{ItemKind, is_legacy};
use crate::options::Preset;
use runlens_plugin_api::{Error, Result};
use std::iter::repeat_n;
use std::mem::{replace, take};

const TURNS_PER_DRAIN: u32 = 1 << 14;
/// Maximum total length of all cores' schedule lines.
const MAX_LETTER_COUNT: u64 = 1 << 27;
/// Keeps every sum of ticks over cores and threads within 64 bits.
const MAX_TICKS: u64 = 1 << 48;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    /// The core has seen no record yet.
    #[default]
    Unset,
    Thread(usize),
    Idle,
    Wait,
}

impl Owner {
    fn as_thread(self) -> Option<usize> {
        match self {
            Self::Thread(thread) => Some(thread),
            _ => None,
        }
    }
}

/// State derived from a core's recent records. A change of owner resets only part of it, because
/// DynamoRIO's rules apply to the core's record stream, regardless of the thread.
#[derive(Default)]
struct CoreState {
    owner: Owner,
    owner_since: u64,
    residency_start: u64,
    /// User-mode instructions since the owner changed.
    residency_instructions: u64,
    instructions_at_switch: u64,
    ticks_since_letter: u64,
    in_syscall: bool,
    after_exit: bool,
    direct_target: Option<u64>,
    open_syscall: Option<u64>,
    syscall_start_timestamp: u64,
    syscall_end_timestamp: u64,
    version: u64,
}

#[derive(Clone, Default)]
struct ThreadTracker {
    last_core: Option<usize>,
    in_kernel: bool,
    /// The cause of the thread's next switch-out, if it is already known.
    cause: Option<SwitchCause>,
    /// Whether the thread switched out for a system call whose record is still to come.
    left_for_syscall: bool,
}

pub struct Recorder<'a, 'd> {
    pub log: ScheduleLog,
    simulation: &'a Simulation<'a>,
    drain: &'a mut LogConsumer<'d>,
    stats: Vec<CoreStats>,
    core_states: Vec<CoreState>,
    threads: Vec<ThreadTracker>,
    turns_since_drain: u32,
    letter_count: u64,
}

impl<'a, 'd> Recorder<'a, 'd> {
    pub(super) fn new(simulation: &'a Simulation<'a>, drain: &'a mut LogConsumer<'d>) -> Self {
        Self {
            log: ScheduleLog::new(
                simulation.threads.len(),
                matches!(simulation.source, ScheduleSource::Simulated),
            ),
            simulation,
            drain,
            stats: vec![CoreStats::default(); simulation.core_ids.len()],
            core_states: simulation.core_ids.iter().map(|_| CoreState::default()).collect(),
            threads: vec![ThreadTracker::default(); simulation.threads.len()],
            turns_since_drain: 0,
            letter_count: 0,
        }
    }

    pub(super) fn counts_mut(&mut self, core: usize) -> &mut Counts {
        &mut self.stats[core].counts
    }

    pub(super) fn get_tick_count(&self, core: usize) -> u64 {
        self.stats[core].counts.sum_ticks()
    }

    pub(super) fn is_owner(&self, core: usize, thread: usize) -> bool {
        self.core_states[core].owner == Owner::Thread(thread)
    }

    /// Sets or clears the cause of the next switch-out of `thread`.
    pub(super) fn set_switch_cause(&mut self, thread: usize, cause: Option<SwitchCause>) {
        self.threads[thread].cause = cause;
    }

    /// Makes `thread` the owner of `core`. It must precede [`Recorder::record_instructions`].
    /// `residency_start` is used only if the owner changes.
    pub(super) fn ensure_owner(&mut self, core: usize, thread: usize, residency_start: u64) {
        if !self.is_owner(core, thread) {
            self.change_owner(core, Owner::Thread(thread), residency_start);
        }
    }

    /// Records a digest item of `thread`. For a timestamp, `value` is the last one read from its
    /// input.
    pub(super) fn record_item(
        &mut self,
        core: usize,
        thread: usize,
        residency_start: u64,
        kind: ItemKind,
        value: u64,
    ) {
        // The version also applies to the switch that this record causes.
        if kind == ItemKind::Version {
            self.core_states[core].version = value;
        }
        self.ensure_owner(core, thread, residency_start);
        let core_state = &mut self.core_states[core];
        let counts = &mut self.stats[core].counts;
        match kind {
            ItemKind::Timestamp if core_state.open_syscall.is_none() => {
                core_state.syscall_start_timestamp = value
            }
            ItemKind::Timestamp if core_state.syscall_start_timestamp > 0 => {
                core_state.syscall_end_timestamp = value
            }
            ItemKind::Syscall => {
                counts.syscalls += 1;
                self.log.totals[thread].syscalls += 1;
                core_state.in_syscall = true;
                core_state.open_syscall = Some(value);
            }
            ItemKind::MaybeBlocking => {
                counts.maybe_blocking_syscalls += 1;
                core_state.in_syscall = true;
            }
            ItemKind::DirectSwitch => {
                counts.direct_switch_requests += 1;
                core_state.direct_target = Some(value);
            }
            ItemKind::SyscallCodeStart | ItemKind::SwitchCodeStart => {
                self.threads[thread].in_kernel = true
            }
            ItemKind::SyscallCodeEnd | ItemKind::SwitchCodeEnd => {
                self.threads[thread].in_kernel = false
            }
            ItemKind::Exit => {
                core_state.after_exit = true;
                self.threads[thread].cause = Some(SwitchCause::Exit);
            }
            _ => {}
        }
    }

    /// Records `count` instructions of `thread`, which must own `core`.
    pub(super) fn record_instructions(&mut self, core: usize, thread: usize, count: u64) {
        let counts = &mut self.stats[core].counts;
        let tick = counts.sum_ticks();
        counts.instructions += count;
        counts.idles_before_last_instruction = counts.idles;
        self.advance_schedule_line(core, self.get_letter(thread).to_ascii_lowercase(), count);
        let in_kernel = self.threads[thread].in_kernel;
        if !in_kernel {
            self.close_syscall(core, thread, tick, false);
            self.core_states[core].residency_instructions += count;
        }
        let core_state = &mut self.core_states[core];
        core_state.after_exit = false;
        if !in_kernel || self.simulation.options.preset == Preset::Dynamorio2025 {
            core_state.in_syscall = false;
            core_state.direct_target = None;
        }
    }

    /// Records `count` ticks of [`Owner::Idle`] or [`Owner::Wait`].
    pub(super) fn record_pause(&mut self, core: usize, owner: Owner, count: u64) {
        let symbol = if owner == Owner::Idle { '_' } else { '-' };
        let is_new_owner = self.core_states[core].owner != owner;
        if is_new_owner {
            self.change_owner(core, owner, 0);
            self.begin_schedule_line_run(core, symbol);
        }
        self.advance_schedule_line(core, symbol, count - u64::from(is_new_owner));
        let counts = &mut self.stats[core].counts;
        if owner == Owner::Idle {
            counts.idles += count;
        } else {
            counts.waits += count;
        }
    }

    /// Checks the tick limit, and drains the log periodically. It must follow each turn.
    pub(super) fn end_turn(&mut self, core: usize) -> Result<()> {
        self.turns_since_drain += 1;
        if self.get_tick_count(core) > MAX_TICKS {
            return Err(Error::new(
                "the schedule runs past 2^48 ticks. Lower sched_block_max_us, \
                 sched_rebalance_period_us or sched_time_units_per_us.",
            ));
        }
        if self.turns_since_drain == TURNS_PER_DRAIN { self.drain_log() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> Result<Outcome> {
        for core in 0..self.core_states.len() {
            if let Owner::Thread(thread) = self.core_states[core].owner {
                let cause = self.threads[thread].cause.filter(|&cause| cause == SwitchCause::Exit);
                self.end_residency(core, thread, cause.unwrap_or(SwitchCause::Unfinished));
            }
        }
        let end = self.log.totals.iter().map(|totals| totals.end).max().unwrap_or(0);
        for thread in 0..self.threads.len() {
            self.log.end_off_cpu_interval(thread, end);
        }
        self.drain_log()?;
        Ok(Outcome { cores: self.stats, threads: self.log.totals, end })
    }

    fn drain_log(&mut self) -> Result<()> {
        self.turns_since_drain = 0;
        if self.letter_count > MAX_LETTER_COUNT {
            return Err(Error::new(format!(
                "the report's schedule lines would exceed {MAX_LETTER_COUNT} letters. Raise \
                 schedule_stats_print_every."
            )));
        }
        let instructions = self.stats.iter().map(|core| core.counts.instructions).sum();
        (self.drain)(&mut self.log, instructions)
    }

    fn change_owner(&mut self, core: usize, new_owner: Owner, residency_start: u64) {
        let previous_owner = replace(&mut self.core_states[core].owner, new_owner);
        let outgoing_thread = previous_owner.as_thread();
        let incoming_thread = new_owner.as_thread();
        let core_state = &self.core_states[core];
        let mut switch = Switch {
            tick: self.get_tick_count(core),
            core,
            thread: outgoing_thread,
            start: core_state.residency_start,
            instructions: core_state.residency_instructions,
            call: core_state.open_syscall,
            latency: None,
            voluntary: core_state.in_syscall || core_state.after_exit,
            direct: incoming_thread.is_some_and(|thread| {
                core_state.direct_target == Some(self.simulation.threads[thread].tid)
            }),
        };
        let mut cause = SwitchCause::Start;
        if let Some(thread) = outgoing_thread {
            cause = self.threads[thread].cause.take().unwrap_or(match switch {
                Switch { direct: true, .. } => SwitchCause::DirectSwitch,
                Switch { voluntary: true, call, .. } => SwitchCause::Syscall(call),
                _ => SwitchCause::Involuntary,
            });
            switch.latency = self.close_syscall(core, thread, switch.tick, true);
            self.threads[thread].left_for_syscall =
                !switch.voluntary && matches!(cause, SwitchCause::Syscall(_));
            self.end_residency(core, thread, cause);
        }
        if self.simulation.options.preset != Preset::Dynamorio2025 {
            if outgoing_thread.is_some() {
                self.count_switch(switch, cause);
            }
        } else if incoming_thread.is_some() && previous_owner != Owner::Unset {
            let total = self.stats[core].counts.instructions;
            switch.instructions =
                total - replace(&mut self.core_states[core].instructions_at_switch, total);
            self.count_switch(switch, cause);
        }
        if let Some(thread) = incoming_thread {
            self.begin_residency(core, thread, previous_owner, residency_start);
        }
    }

    fn begin_residency(
        &mut self,
        core: usize,
        thread: usize,
        previous_owner: Owner,
        residency_start: u64,
    ) {
        let tick = self.get_tick_count(core);
        let core_state = &mut self.core_states[core];
        core_state.owner_since = tick;
        core_state.residency_instructions = 0;
        core_state.residency_start =
            if previous_owner == Owner::Unset { 1 } else { residency_start };
        if core_state.version == 0 && !matches!(previous_owner, Owner::Thread(_)) {
            core_state.version = self.simulation.threads[thread].version;
        }
        let last_core = self.threads[thread].last_core.replace(core);
        if previous_owner != Owner::Unset && last_core.is_some_and(|last| last != core) {
            self.stats[core].counts.observed_migrations += 1;
            self.log.totals[thread].migrations += 1;
        }
        self.stats[core].threads.insert(thread);
        self.log.end_off_cpu_interval(thread, tick);
        self.begin_schedule_line_run(core, self.get_letter(thread));
    }

    fn end_residency(&mut self, core: usize, thread: usize, cause: SwitchCause) {
        let start = self.core_states[core].owner_since;
        let end = self.get_tick_count(core);
        self.log.end_running_interval(StateInterval {
            thread,
            start,
            end,
            state: ThreadState::Running { core },
            cause,
        });
        if !matches!(self.simulation.source, ScheduleSource::Simulated) {
            self.log.infer_block(thread, cause);
        }
    }

    fn count_switch(&mut self, switch: Switch, cause: SwitchCause) {
        let stats = &mut self.stats[switch.core];
        stats.counts.switches += 1;
        stats.counts.voluntary_switches += u64::from(switch.voluntary);
        stats.counts.direct_switches += u64::from(switch.direct);
        let bin = switch.instructions - switch.instructions % SWITCH_BIN_INSTRUCTIONS;
        *stats.switch_bins.entry((switch.thread, bin)).or_default() += 1;
        let max_listed_count = [4, 24].get(usize::from(self.simulation.options.verbose));
        if max_listed_count
            .is_none_or(|&max_listed_count| stats.first_switches.len() < max_listed_count)
        {
            stats.first_switches.push(switch);
        }
        if let Some(thread) = switch.thread {
            self.log.totals[thread].switches += 1;
        }
        self.log.switches.push((switch, cause));
    }

    /// Ends the open system call, if any, and returns its latency if the report lists it.
    fn close_syscall(
        &mut self,
        core: usize,
        thread: usize,
        tick: u64,
        switched: bool,
    ) -> Option<i64> {
        let core_state = &mut self.core_states[core];
        let number = core_state.open_syscall.take()?;
        let start_timestamp = take(&mut core_state.syscall_start_timestamp);
        let end_timestamp = take(&mut core_state.syscall_end_timestamp);
        // DynamoRIO uses the version that the core saw last, and lists calls that have no second
        // timestamp. Both produce meaningless rows, so only the DynamoRIO presets reproduce them.
        let emulates_dynamorio = self.simulation.options.preset != Preset::None;
        let is_known = end_timestamp > 0 && !is_legacy(self.simulation.threads[thread].version);
        let is_listed_by_dynamorio =
            !is_legacy(core_state.version) && (end_timestamp > 0 || !switched);
        let latency = end_timestamp.wrapping_sub(start_timestamp);
        let left_for_syscall = take(&mut self.threads[thread].left_for_syscall);
        if is_known {
            let switched = switched || left_for_syscall;
            self.log.syscalls.push(Syscall {
                tick,
                thread,
                number,
                latency_micros: latency as i64,
                switched,
            });
        }
        let is_reported = if emulates_dynamorio { is_listed_by_dynamorio } else { is_known };
        if !is_reported {
            return None;
        }
        let bin = (switched, number, latency - latency % LATENCY_BIN_MICROS);
        *self.stats[core].latency_bins.entry(bin).or_default() += 1;
        Some(latency as i64)
    }

    fn get_letter(&self, thread: usize) -> char {
        char::from(b'A' + (self.simulation.threads[thread].letter % 26) as u8)
    }

    fn begin_schedule_line_run(&mut self, core: usize, letter: char) {
        self.core_states[core].ticks_since_letter = 0;
        self.append_letters(core, letter, 1);
    }

    fn advance_schedule_line(&mut self, core: usize, letter: char, ticks: u64) {
        let ticks_per_letter = self.simulation.options.schedule_stats_print_every;
        let pending_ticks = &mut self.core_states[core].ticks_since_letter;
        *pending_ticks += ticks;
        if *pending_ticks >= ticks_per_letter {
            let count = *pending_ticks / ticks_per_letter;
            *pending_ticks %= ticks_per_letter;
            self.append_letters(core, letter, count);
        }
    }

    fn append_letters(&mut self, core: usize, letter: char, count: u64) {
        self.letter_count = self.letter_count.saturating_add(count);
        if self.letter_count <= MAX_LETTER_COUNT {
            self.stats[core].letters.extend(repeat_n(letter, count as usize));
        }
    }
}
