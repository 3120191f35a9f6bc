//! The attribute tree, and the intervals of each attribute's values.

use super::values::{Interner, ValueKey};
use foldhash::HashMap;
use runlens_plugin_api::{Label, Labels, Scalar};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub type AttributeId = u32;
pub const ROOT: AttributeId = 0;
/// Name of the root attribute that holds the scenarios of patterns.
pub const SCENARIOS_ATTRIBUTE: &str = "scenarios";
const INTERVALS_PER_BATCH: usize = 1 << 14;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub attribute: AttributeId,
    pub path: Label,
    pub start: i64,
    pub end: i64,
    pub value: Scalar,
}

struct Attribute {
    value: Scalar,
    interval_start: i64,
    path: Label,
    /// Index into [`History::leases`], or 0 if the attribute is not in a pooled subtree.
    lease: u32,
    is_in_lease: bool,
}

/// Allocator for the numbered children of an attribute.
#[derive(Default)]
struct Pool {
    allocated_count: i64,
    free: BinaryHeap<Reverse<(i64, AttributeId)>>,
}

pub struct History<'a> {
    labels: Labels,
    start_time: i64,
    attributes: Vec<Attribute>,
    /// The parent and the key of each attribute, indexed by id.
    pub parent_links: Vec<(AttributeId, ValueKey)>,
    children: HashMap<(AttributeId, ValueKey), AttributeId>,
    pools: HashMap<AttributeId, Pool>,
    /// For each child of a pool, the attributes in its subtree that have been set.
    leases: Vec<Vec<AttributeId>>,
    closed_intervals: Vec<Interval>,
    /// Receives closed intervals, ordered by end time.
    write_batch: Box<dyn FnMut(Vec<Interval>) + 'a>,
}

impl<'a> History<'a> {
    pub fn new(
        labels: &Labels,
        start_time: i64,
        write_batch: impl FnMut(Vec<Interval>) + 'a,
    ) -> Self {
        Self {
            labels: labels.clone(),
            start_time,
            attributes: vec![Attribute {
                value: Scalar::Null,
                interval_start: start_time,
                path: Label(0),
                lease: 0,
                is_in_lease: false,
            }],
            parent_links: vec![(ROOT, ValueKey::Int(0))],
            children: HashMap::default(),
            pools: HashMap::default(),
            leases: vec![Vec::new()],
            closed_intervals: Vec::new(),
            write_batch: Box::new(write_batch),
        }
    }

    #[inline]
    pub fn find_child(&self, parent: AttributeId, name: ValueKey) -> Option<AttributeId> {
        self.children.get(&(parent, name)).copied()
    }

    #[inline]
    pub fn get_or_add_child(&mut self, parent: AttributeId, name: ValueKey) -> AttributeId {
        self.find_child(parent, name).unwrap_or_else(|| self.add_child(parent, name))
    }

    #[cold]
    fn add_child(&mut self, parent: AttributeId, name: ValueKey) -> AttributeId {
        let id = self.attributes.len() as AttributeId;
        let lease = self.attributes[parent as usize].lease;
        self.attributes.push(Attribute {
            value: Scalar::Null,
            interval_start: self.start_time,
            path: self.labels.reserve(),
            lease,
            is_in_lease: false,
        });
        self.parent_links.push((parent, name));
        self.children.insert((parent, name), id);
        id
    }

    #[inline]
    pub fn get_value(&self, id: AttributeId) -> Scalar {
        self.attributes[id as usize].value
    }

    /// Sets the value from `now` on. Of several changes at one timestamp, the last wins.
    #[inline]
    pub fn set_value(&mut self, id: AttributeId, value: Scalar, now: i64) {
        if self.get_value(id) != value && id != ROOT {
            self.close_interval(id, now);
            self.overwrite_value(id, value);
        }
    }

    /// Replaces the value of the open interval, retroactively from its start.
    #[inline]
    pub fn overwrite_value(&mut self, id: AttributeId, value: Scalar) {
        let attribute = &mut self.attributes[id as usize];
        attribute.value = value;
        if attribute.lease != 0 && !std::mem::replace(&mut attribute.is_in_lease, true) {
            self.leases[attribute.lease as usize].push(id);
        }
    }

    #[inline]
    fn close_interval(&mut self, id: AttributeId, end: i64) {
        let attribute = &mut self.attributes[id as usize];
        if end > attribute.interval_start {
            self.closed_intervals.push(Interval {
                attribute: id,
                path: attribute.path,
                start: attribute.interval_start,
                end,
                value: attribute.value,
            });
            attribute.interval_start = end;
            if self.closed_intervals.len() == INTERVALS_PER_BATCH {
                (self.write_batch)(std::mem::replace(
                    &mut self.closed_intervals,
                    Vec::with_capacity(INTERVALS_PER_BATCH),
                ));
            }
        }
    }

    /// A stack attribute stores its depth, and its entries are the children `1`, `2` and so on.
    pub fn get_stack_depth(&self, stack: AttributeId) -> i64 {
        if let Scalar::Int(depth) = self.get_value(stack) { depth.max(0) } else { 0 }
    }

    pub fn find_stack_top(&self, stack: AttributeId) -> Option<AttributeId> {
        let depth = self.get_stack_depth(stack);
        if depth > 0 { self.find_child(stack, ValueKey::Int(depth)) } else { None }
    }

    pub fn push(&mut self, stack: AttributeId, value: Scalar, now: i64) {
        let depth = self.get_stack_depth(stack).saturating_add(1);
        let entry = self.get_or_add_child(stack, ValueKey::Int(depth));
        self.set_value(stack, Scalar::Int(depth), now);
        self.set_value(entry, value, now);
    }

    /// Returns `false` if the stack was empty.
    pub fn pop(&mut self, stack: AttributeId, now: i64) -> bool {
        let Some(entry) = self.find_stack_top(stack) else { return false };
        let depth = self.get_stack_depth(stack) - 1;
        self.set_value(entry, Scalar::Null, now);
        self.set_value(stack, if depth > 0 { Scalar::Int(depth) } else { Scalar::Null }, now);
        true
    }

    /// Leases the free child of `parent` with the lowest number.
    pub fn acquire_from_pool(&mut self, parent: AttributeId) -> AttributeId {
        let pool = self.pools.entry(parent).or_default();
        if let Some(Reverse((_, id))) = pool.free.pop() {
            return id;
        }
        pool.allocated_count += 1;
        let number = ValueKey::Int(pool.allocated_count - 1);
        let id = self.get_or_add_child(parent, number);
        self.attributes[id as usize].lease = self.leases.len() as u32;
        self.leases.push(Vec::new());
        id
    }

    /// Sets the leased attribute `id` and its subtree to null, and returns it to its pool.
    pub fn release_to_pool(&mut self, id: AttributeId, now: i64) {
        let lease = self.attributes[id as usize].lease as usize;
        while let Some(&member) = self.leases[lease].last() {
            self.set_value(member, Scalar::Null, now);
            self.attributes[member as usize].is_in_lease = false;
            self.leases[lease].pop();
        }
        if let (parent, ValueKey::Int(number)) = self.parent_links[id as usize] {
            self.pools.entry(parent).or_default().free.push(Reverse((number, id)));
        }
    }

    /// Closes every interval and assigns the path labels. Returns each attribute's parent and key.
    pub fn finish(mut self, end: i64, interner: &Interner) -> Vec<(AttributeId, ValueKey)> {
        for id in 1..self.attributes.len() {
            let (parent, name) = self.parent_links[id];
            let mut path = String::new();
            if parent != ROOT {
                path = format!("{}/", self.labels.text(self.attributes[parent as usize].path));
            }
            path += &interner.format_key(name);
            self.labels.name(self.attributes[id].path, &path);
            self.close_interval(id as AttributeId, end);
        }
        (self.write_batch)(self.closed_intervals);
        self.parent_links
    }
}
