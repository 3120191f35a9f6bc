//! The log of a schedule: thread state intervals, context switches and system calls.

use super::event_queue::NEVER;
use super::stats::Switch;

/// The reason that a thread left its core.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SwitchCause {
    /// The thread has not run yet.
    Start,
    Exit,
    Quantum,
    Syscall(Option<u64>),
    DirectSwitch,
    /// A switch of a recorded schedule, with no known reason.
    Involuntary,
    /// The simulation or the file ended first.
    Unfinished,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Running { core: usize },
    Ready,
    Blocked,
}

/// An interval that a thread spends in one state. `cause` is the switch that ended a running
/// interval, or that began any other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StateInterval {
    pub thread: usize,
    pub start: u64,
    pub end: u64,
    pub state: ThreadState,
    pub cause: SwitchCause,
}

/// A system call whose latency is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Syscall {
    pub tick: u64,
    pub thread: usize,
    pub number: u64,
    pub latency_micros: i64,
    pub switched: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ThreadTotals {
    pub running: u64,
    pub ready: u64,
    pub blocked: u64,
    pub switches: u64,
    pub migrations: u64,
    pub syscalls: u64,
    /// The tick after the thread's last instruction.
    pub end: u64,
}

/// The open interval of a thread that is not on a core.
#[derive(Debug, Clone, Copy)]
struct OffCpuInterval {
    since: u64,
    cause: SwitchCause,
}

/// The public vectors are drained during the simulation, so a schedule may exceed memory.
#[derive(Debug)]
pub struct ScheduleLog {
    pub intervals: Vec<StateInterval>,
    pub switches: Vec<(Switch, SwitchCause)>,
    pub syscalls: Vec<Syscall>,
    pub(super) totals: Vec<ThreadTotals>,
    off_cpu: Vec<Option<OffCpuInterval>>,
    blocked_until: Vec<u64>,
}

impl ScheduleLog {
    /// Discards the entries that have not been drained.
    pub fn clear(&mut self) {
        self.intervals.clear();
        self.switches.clear();
        self.syscalls.clear();
    }

    /// If `all_ready` is set, every thread is ready from tick 0, as in a simulation. In a recorded
    /// schedule, a thread's state is unknown until it first runs.
    pub(super) fn new(thread_count: usize, all_ready: bool) -> Self {
        Self {
            intervals: Vec::new(),
            switches: Vec::new(),
            syscalls: Vec::new(),
            totals: vec![ThreadTotals::default(); thread_count],
            off_cpu: vec![
                all_ready
                    .then_some(OffCpuInterval { since: 0, cause: SwitchCause::Start });
                thread_count
            ],
            blocked_until: vec![0; thread_count],
        }
    }

    /// Marks `thread` as blocked until tick `until`, which may be [`NEVER`].
    pub(super) fn block(&mut self, thread: usize, until: u64) {
        self.blocked_until[thread] = until;
    }

    /// Marks `thread` as ready from `tick` at the latest.
    pub(super) fn unblock(&mut self, thread: usize, tick: u64) {
        self.blocked_until[thread] = self.blocked_until[thread].min(tick);
    }

    /// Logs the off-CPU interval of `thread` that ends at `tick`, if there is one.
    pub(super) fn end_off_cpu_interval(&mut self, thread: usize, tick: u64) {
        if let Some(OffCpuInterval { since, cause }) =
            self.off_cpu[thread].take().filter(|off_cpu| off_cpu.since < tick)
        {
            let ready_from = self.blocked_until[thread].clamp(since, tick);
            self.add_interval(StateInterval {
                thread,
                start: since,
                end: ready_from,
                state: ThreadState::Blocked,
                cause,
            });
            self.add_interval(StateInterval {
                thread,
                start: ready_from,
                end: tick,
                state: ThreadState::Ready,
                cause,
            });
        }
    }

    /// Logs the running interval `run`, and opens an off-CPU interval unless the thread has ended.
    pub(super) fn end_running_interval(&mut self, run: StateInterval) {
        self.add_interval(run);
        if run.end > run.start {
            self.totals[run.thread].end = run.end;
        }
        let off_cpu = OffCpuInterval { since: run.end, cause: run.cause };
        self.off_cpu[run.thread] =
            (!matches!(run.cause, SwitchCause::Exit | SwitchCause::Unfinished)).then_some(off_cpu);
    }

    /// For recorded schedules: a thread that switched out in a system call counts as blocked until
    /// it runs again.
    pub(super) fn infer_block(&mut self, thread: usize, cause: SwitchCause) {
        let is_blocked = matches!(cause, SwitchCause::Syscall(_) | SwitchCause::DirectSwitch);
        self.block(thread, if is_blocked { NEVER } else { 0 });
    }

    fn add_interval(&mut self, interval: StateInterval) {
        let totals = &mut self.totals[interval.thread];
        let total = match interval.state {
            ThreadState::Running { .. } => &mut totals.running,
            ThreadState::Ready => &mut totals.ready,
            ThreadState::Blocked => &mut totals.blocked,
        };
        *total = total.saturating_add(interval.end - interval.start);
        if interval.end > interval.start {
            self.intervals.push(interval);
        }
    }
}
