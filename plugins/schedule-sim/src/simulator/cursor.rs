//! A position in the digest of one input.

use crate::digest::{Input, Item, ItemKind, ReadAhead};

pub enum Next {
    Instruction,
    Record(ItemKind, u64),
    End,
}

pub struct Cursor<'a> {
    items: &'a [Item],
    index: usize,
    pub read_ahead: ReadAhead,
    /// The number of instructions before the next record of another kind.
    pub remaining_run_length: u64,
    /// The number of instructions consumed.
    pub executed_count: u64,
    /// The last timestamp read. Initially it comes from the read-ahead.
    pub timestamp: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(input: &'a Input, orders_by_time: bool) -> Self {
        let read_ahead = input.read_ahead(orders_by_time);
        Self {
            items: &input.items,
            index: 0,
            read_ahead,
            remaining_run_length: input.items.first().map_or(0, |item| item.instructions),
            executed_count: 0,
            timestamp: read_ahead.last_timestamp,
        }
    }

    pub fn peek(&self) -> Next {
        match self.items.get(self.index) {
            _ if self.remaining_run_length > 0 => Next::Instruction,
            Some(item) if item.kind != ItemKind::End => Next::Record(item.kind, item.value),
            _ => Next::End,
        }
    }

    /// Returns the 1-based instruction number that DynamoRIO reports as the start of a residency
    /// that begins at this position.
    pub fn residency_start(&self) -> u64 {
        (self.executed_count + u64::from(self.remaining_run_length > 0)).max(1)
    }

    /// Returns the system call number if the next instruction makes a call that may block.
    pub fn peek_blocking_syscall(&self) -> Option<u64> {
        if self.remaining_run_length != 1 {
            return None;
        }
        let (first, rest) = self.items.get(self.index..)?.split_first()?;
        let records =
            || [first].into_iter().chain(rest.iter().take_while(|item| item.instructions == 0));
        let call = records().find(|item| item.kind == ItemKind::Syscall)?;
        records().any(|item| item.kind == ItemKind::MaybeBlocking).then_some(call.value)
    }

    pub fn consume_instructions(&mut self, count: u64) {
        self.remaining_run_length -= count;
        self.executed_count += count;
    }

    /// Consumes the record that [`Cursor::peek`] returned as [`Next::Record`].
    pub fn consume_record(&mut self) {
        let item = self.items[self.index];
        if item.kind == ItemKind::Timestamp && self.index >= self.read_ahead.item_count {
            self.timestamp = item.value;
        }
        self.index += 1;
        self.remaining_run_length = self.items.get(self.index).map_or(0, |item| item.instructions);
    }
}
