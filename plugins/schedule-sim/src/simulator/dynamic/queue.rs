//! A ready queue.
//!
//! Rebalancing takes threads from the last slot of the heap, so its layout shows in the schedule
//! and no library heap will do: the parent of slot `i` is slot `i / 2`.

/// Entries are ordered by age in the trace, then by insertion order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    age: u64,
    sequence_number: u64,
    pub thread: usize,
}

#[derive(Debug, Default)]
pub struct Queue {
    heap: Vec<Entry>,
    last_sequence_number: u64,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heap.is_empty()
    }

    /// Adds a thread behind those of the same age.
    pub fn push(&mut self, thread: usize, age: u64) {
        self.last_sequence_number += 1;
        self.restore(Entry { age, sequence_number: self.last_sequence_number, thread });
    }

    /// Reinserts `entry` with its original sequence number.
    pub fn restore(&mut self, entry: Entry) {
        self.heap.push(entry);
        self.sift_up(self.heap.len() - 1);
    }

    pub fn pop_first(&mut self) -> Option<Entry> {
        (!self.is_empty()).then(|| self.remove_slot(0))
    }

    pub fn pop_last(&mut self) -> Option<Entry> {
        self.heap.pop()
    }

    /// Removes `thread`, and returns `true` if it was in the queue.
    pub fn remove(&mut self, thread: usize) -> bool {
        let slot = self.heap.iter().position(|entry| entry.thread == thread);
        slot.map(|slot| self.remove_slot(slot)).is_some()
    }

    fn remove_slot(&mut self, slot: usize) -> Entry {
        let entry = self.heap.swap_remove(slot);
        if slot < self.heap.len() {
            self.sift_down(slot);
            self.sift_up(slot);
        }
        entry
    }

    fn sift_up(&mut self, mut slot: usize) {
        while self.heap[slot] < self.heap[slot / 2] {
            self.heap.swap(slot, slot / 2);
            slot /= 2;
        }
    }

    fn sift_down(&mut self, mut slot: usize) {
        loop {
            // Slot 0 is its own left child, which does no harm.
            let mut smallest = slot;
            for child in [2 * slot, 2 * slot + 1] {
                if self.heap.get(child).is_some_and(|entry| *entry < self.heap[smallest]) {
                    smallest = child;
                }
            }
            if smallest == slot {
                return;
            }
            self.heap.swap(slot, smallest);
            slot = smallest;
        }
    }
}
