//! The tick at which each core next needs a scheduling decision.

use std::collections::BTreeSet;

/// The due tick of a core that waits for [`EventQueue::wake`].
pub const NEVER: u64 = u64::MAX;

pub struct EventQueue {
    /// `(tick, core)` pairs, in lockstep order.
    events: BTreeSet<(u64, usize)>,
    /// Indexed by core. `None` for a core that is not in `events`.
    due_ticks: Vec<Option<u64>>,
    /// The tick of the latest turn.
    current_tick: u64,
    /// Cores with a lower index have had their turn in `current_tick`.
    next_core: usize,
}

impl EventQueue {
    /// Every core is due at tick 0.
    pub fn new(core_count: usize) -> Self {
        Self {
            events: (0..core_count).map(|core| (0, core)).collect(),
            due_ticks: vec![Some(0); core_count],
            current_tick: 0,
            next_core: 0,
        }
    }

    /// Removes and returns the core that is due first. [`EventQueue::schedule`] reinserts it.
    pub fn begin_turn(&mut self) -> Option<usize> {
        if self.events.first()?.0 == NEVER {
            return None;
        }
        let (tick, core) = self.events.pop_first()?;
        self.current_tick = tick;
        self.next_core = core + 1;
        self.due_ticks[core] = None;
        Some(core)
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn current_tick(&self) -> u64 {
        self.current_tick
    }

    /// Returns the number of ticks that `core` has completed, or `None` if it has ended or is
    /// taking its turn.
    pub fn get_elapsed_ticks(&self, core: usize) -> Option<u64> {
        self.due_ticks[core].map(|_| self.current_tick + u64::from(core < self.next_core))
    }

    pub fn schedule(&mut self, core: usize, tick: u64) {
        if let Some(previous_tick) = self.due_ticks[core].replace(tick) {
            self.events.remove(&(previous_tick, core));
        }
        self.events.insert((tick, core));
    }

    /// Moves the next turn of a fast-forwarding `core` up to its next tick.
    pub fn wake(&mut self, core: usize) {
        if let Some(tick) = self.get_elapsed_ticks(core)
            && self.due_ticks[core] != Some(tick)
        {
            self.schedule(core, tick);
        }
    }
}
