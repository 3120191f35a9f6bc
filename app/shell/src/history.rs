//! Undo and redo, as stacks of snapshots.

const MAX_UNDO_STEPS: usize = 200;

pub struct History<T> {
    /// The last element is the current state.
    undo_stack: Vec<T>,
    redo_stack: Vec<T>,
}

impl<T: Clone + PartialEq> History<T> {
    pub fn new(initial_state: T) -> Self {
        Self { undo_stack: vec![initial_state], redo_stack: Vec::new() }
    }

    /// Adds an undo step if `state` differs from the current state.
    pub fn record(&mut self, state: T) {
        if self.undo_stack.last() != Some(&state) {
            self.undo_stack.push(state);
            self.undo_stack.drain(..self.undo_stack.len().saturating_sub(MAX_UNDO_STEPS));
            self.redo_stack.clear();
        }
    }

    /// Returns the state to restore, or `None` if there is no earlier one.
    pub fn undo(&mut self, current: T) -> Option<T> {
        self.record(current);
        if self.undo_stack.len() <= 1 {
            return None;
        }
        self.redo_stack.extend(self.undo_stack.pop());
        self.undo_stack.last().cloned()
    }

    pub fn redo(&mut self, current: T) -> Option<T> {
        self.record(current);
        Some(self.undo_stack.push_mut(self.redo_stack.pop()?).clone())
    }
}
