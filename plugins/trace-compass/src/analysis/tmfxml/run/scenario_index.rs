//! Index of the open scenarios in the source state of one transition.
//!
//! The oldest matching scenario takes an event. A scan would be linear in the number of open
//! scenarios, so they are indexed by the values that the transition's condition tests.

use super::interpreter::Interpreter;
use crate::analysis::tmfxml::program::{ElapsedTime, Lookup, Operand, Transition};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

/// A scenario's sequence number, which starts at 1, and its index in the interpreter.
pub type ScenarioRef = (u64, usize);

#[derive(Default)]
pub struct ScenarioIndex {
    pub count: usize,
    /// One scenario per key. Most keys have only one, and a hash lookup is fastest.
    singles: HashMap<i64, ScenarioRef>,
    /// Further scenarios of a key, and all scenarios whose key is a timestamp.
    overflow: BTreeSet<(i64, ScenarioRef)>,
    /// Filled only if the keys are timestamps.
    by_sequence: BTreeSet<ScenarioRef>,
}

fn hash_operands<'p>(
    interpreter: &mut Interpreter,
    operands: impl Iterator<Item = &'p Operand>,
) -> i64 {
    let mut hasher = FixedState::default().build_hasher();
    for operand in operands {
        interpreter.evaluate_key(operand).hash(&mut hasher);
    }
    hasher.finish() as i64
}

/// Returns the lookup key of the interpreter's current scenario.
pub fn compute_key(interpreter: &mut Interpreter, transition: &Transition) -> i64 {
    match &transition.lookup {
        Lookup::None => 0,
        Lookup::Keys(keys) => hash_operands(interpreter, keys.iter().map(|[local, _]| local)),
        Lookup::EntryTime(elapsed) => interpreter.scenarios[interpreter.current_scenario]
            .entry_times[elapsed.state]
            .unwrap_or(i64::MIN),
    }
}

impl ScenarioIndex {
    pub fn insert(&mut self, key: i64, scenario_ref: ScenarioRef, lookup: &Lookup) {
        self.count += 1;
        let is_timed = matches!(lookup, Lookup::EntryTime(_));
        match self.singles.entry(key) {
            Entry::Vacant(entry) if !is_timed => _ = entry.insert(scenario_ref),
            _ => _ = self.overflow.insert((key, scenario_ref)),
        }
        if is_timed {
            self.by_sequence.insert(scenario_ref);
        }
    }

    pub fn remove(&mut self, key: i64, scenario_ref: ScenarioRef) {
        self.count -= 1;
        match self.singles.entry(key) {
            Entry::Occupied(entry) if *entry.get() == scenario_ref => _ = entry.remove(),
            _ => {
                self.overflow.remove(&(key, scenario_ref));
                self.by_sequence.remove(&scenario_ref);
            }
        }
    }

    /// Returns the oldest scenario in `sequence_range` that satisfies the `scenario_condition`.
    pub fn find_oldest(
        &self,
        interpreter: &mut Interpreter,
        transition: &Transition,
        sequence_range: Range<ScenarioRef>,
    ) -> Option<ScenarioRef> {
        let key = match &transition.lookup {
            Lookup::Keys(keys) => hash_operands(interpreter, keys.iter().map(|[_, shared]| shared)),
            _ => 0,
        };
        let now = interpreter.now;
        let mut is_match = |&(_, index): &ScenarioRef| {
            interpreter.current_scenario = index;
            interpreter.scenario_test_count += 1;
            interpreter.evaluate_condition(&transition.scenario_condition)
        };
        if let Lookup::EntryTime(elapsed) = &transition.lookup {
            return self.find_oldest_by_time(elapsed, now, sequence_range, is_match);
        }
        let single = self
            .singles
            .get(&key)
            .copied()
            .filter(|candidate| sequence_range.contains(candidate) && is_match(candidate));
        if self.overflow.is_empty() {
            return single;
        }
        let overflow = self
            .overflow
            .range((key, sequence_range.start)..)
            .take_while(|candidate| **candidate < (key, single.unwrap_or(sequence_range.end)));
        overflow.map(|candidate| candidate.1).find(is_match).or(single)
    }

    /// Scans by sequence number and by entry time in lockstep. The first scan ends early if many
    /// scenarios are due, and the second if few are.
    fn find_oldest_by_time(
        &self,
        elapsed: &ElapsedTime,
        now: i64,
        sequence_range: Range<ScenarioRef>,
        mut is_match: impl FnMut(&ScenarioRef) -> bool,
    ) -> Option<ScenarioRef> {
        let threshold = now.saturating_sub(elapsed.duration_ns).max(i64::MIN + 1);
        let (first, last) = match elapsed.ordering {
            Ordering::Less => (threshold, i64::MAX),
            Ordering::Equal => (threshold, threshold),
            Ordering::Greater => (i64::MIN + 1, threshold),
        };
        let mut due = self
            .overflow
            .range((first, (0, 0))..=(last, (u64::MAX, 0)))
            .map(|candidate| candidate.1);
        let mut oldest = None;
        for scenario_ref in self.by_sequence.range(sequence_range.clone()) {
            let Some(next) = due.next() else { return oldest };
            if is_match(scenario_ref) {
                return Some(*scenario_ref);
            } else if sequence_range.contains(&next)
                && oldest.is_none_or(|oldest| next < oldest)
                && is_match(&next)
            {
                oldest = Some(next);
            }
        }
        None
    }
}
