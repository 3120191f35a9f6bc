//! The machine-independent description of a thread: its work, and the waits that interrupt it.

/// The point at which `thread` has run for `work` time units in the recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress {
    pub thread: usize,
    pub work: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WaitCondition {
    /// A fixed duration has elapsed, as for a sleep or I/O.
    Elapsed(i64),
    /// Another thread has reached a point in its work.
    Reached(Progress),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wait {
    /// The work that the waiting thread has done when the wait begins.
    pub work_offset: i64,
    pub condition: WaitCondition,
    /// The label of the recorded span. `None` before the thread starts, or in an unrecorded gap.
    pub label: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Script {
    /// The thread's total running time.
    pub work: i64,
    /// Sorted by [`Wait::work_offset`].
    pub waits: Vec<Wait>,
}

/// A recorded wakeup of one thread by another.
pub struct WakeupEdge {
    pub waker: Progress,
    pub time: i64,
    pub woken: Progress,
    /// Work of the waker while the woken thread was blocked.
    pub lag: i64,
    pub label: Option<u32>,
}

impl WakeupEdge {
    /// Returns the wait that the waker would have had if it had arrived first.
    pub fn reverse_wait(&self) -> Wait {
        Wait {
            work_offset: self.waker.work,
            condition: WaitCondition::Reached(self.woken),
            label: self.label,
        }
    }
}
