//! Evaluates operands and conditions, and executes actions, for the current event and scenario.

use super::fields::EventFields;
use crate::analysis::tmfxml::history::{AttributeId, History, ROOT};
use crate::analysis::tmfxml::program::{
    Action, Change, Condition, Mapping, Operand, Operation, Path, PathStep, Segment,
};
use crate::analysis::tmfxml::script::Scripts;
use crate::analysis::tmfxml::segments::Segments;
use crate::analysis::tmfxml::values::{Interner, ValueKey, apply_increment};
use runlens_plugin_api::{Error, Scalar};
use std::collections::BTreeMap;

/// A running instance of a state machine. Index 0 is a placeholder for "no scenario".
#[derive(Default)]
pub struct Scenario {
    pub attribute: AttributeId,
    /// Time of the first transition.
    pub start: Option<i64>,
    /// For each state, the time at which it was last entered from another state.
    pub entry_times: Vec<Option<i64>>,
    /// Attributes acquired from pools, as (parent, attribute).
    pub leases: Vec<(AttributeId, AttributeId)>,
}

/// A state change with its path and value evaluated.
pub struct ResolvedChange {
    attribute: AttributeId,
    operation: Operation,
    value: Scalar,
}

pub struct Interpreter<'a, 's> {
    pub history: History<'a>,
    pub interner: &'a mut Interner,
    pub fields: EventFields<'a>,
    pub scripts: &'a mut Scripts,
    pub segments: &'a mut Segments<'s>,
    pub scenarios: Vec<Scenario>,
    pub current_scenario: usize,
    /// Keys of the attributes `state` and `status`.
    pub progress_keys: [ValueKey; 2],
    pub now: i64,
    /// Delayed changes, ordered by time and then by creation.
    pub future_changes: BTreeMap<(i64, u64), ResolvedChange>,
    /// Number of state changes and segments so far.
    pub output_count: u64,
    /// Number of times that a scenario's condition was evaluated.
    pub scenario_test_count: u64,
    pub failure: Option<Error>,
}

impl Interpreter<'_, '_> {
    /// Creates missing attributes only if `CREATE` is set. Pooled attributes are always acquired.
    #[inline]
    fn resolve_path<const CREATE: bool>(&mut self, path: &Path) -> Option<AttributeId> {
        let mut id = if path.is_scenario_local {
            self.scenarios[self.current_scenario].attribute
        } else {
            ROOT
        };
        for step in &path.steps {
            let name = match step {
                PathStep::Constant(name) => *name,
                PathStep::Computed(operand) => match self.evaluate(operand) {
                    Scalar::Null => return None,
                    value => self.interner.get_key(value),
                },
                PathStep::Pool => {
                    id = self.get_or_acquire_lease(id);
                    continue;
                }
            };
            id = if CREATE {
                self.history.get_or_add_child(id, name)
            } else {
                self.history.find_child(id, name)?
            };
        }
        Some(id)
    }

    fn get_or_acquire_lease(&mut self, parent: AttributeId) -> AttributeId {
        let leases = &mut self.scenarios[self.current_scenario].leases;
        let existing = leases.iter().find(|(pool, _)| *pool == parent).map(|&(_, id)| id);
        existing
            .unwrap_or_else(|| leases.push_mut((parent, self.history.acquire_from_pool(parent))).1)
    }

    #[inline]
    pub fn evaluate(&mut self, operand: &Operand) -> Scalar {
        match operand {
            Operand::Constant(value) => *value,
            Operand::Field(field) => self.fields.get(*field, self.interner),
            _ => self.evaluate_compound(operand),
        }
    }

    fn evaluate_compound(&mut self, operand: &Operand) -> Scalar {
        match operand {
            Operand::Constant(_) | Operand::Field(_) => self.evaluate(operand),
            Operand::EventName => self.fields.get_event_name(self.interner),
            Operand::Query(path) => self
                .resolve_path::<false>(path)
                .map_or(Scalar::Null, |id| self.history.get_value(id)),
            Operand::Peek(path) => {
                let top =
                    self.resolve_path::<false>(path).and_then(|id| self.history.find_stack_top(id));
                top.map_or(Scalar::Null, |id| self.history.get_value(id))
            }
            Operand::Script(..) if self.failure.is_some() => Scalar::Null,
            Operand::Script(script, arguments) => {
                let arguments: Vec<_> =
                    arguments.iter().map(|argument| self.evaluate(argument)).collect();
                self.scripts
                    .call(*script, &arguments, self.interner)
                    .map_err(|error| self.failure = Some(error))
                    .unwrap_or_default()
            }
            Operand::Mapped(inner, mapping) => {
                let key = self.evaluate(inner);
                self.look_up_mapping(key, mapping)
            }
            Operand::Converted(inner, value_type) => {
                let value = self.evaluate(inner);
                self.interner.convert(value, *value_type)
            }
            Operand::StateBits(field) => self.fields.get_state_bits(*field, self.interner),
        }
    }

    fn look_up_mapping(&mut self, key: Scalar, mapping: &Mapping) -> Scalar {
        let constant = match key {
            Scalar::Int(int) => mapping.constant_keys.get(&ValueKey::Int(int)),
            Scalar::Text(label) => mapping.constant_keys.get(&ValueKey::Text(label)),
            _ => None,
        };
        let mut earlier = mapping
            .computed_keys
            .iter()
            .take_while(|&index| constant.is_none_or(|constant_index| index < constant_index));
        let index =
            earlier.find(|&&index| self.evaluate(&mapping.entries[index][0]) == key).or(constant);
        index.map_or(Scalar::Null, |&index| self.evaluate(&mapping.entries[index][1]))
    }

    #[inline]
    pub fn evaluate_key(&mut self, operand: &Operand) -> ValueKey {
        let value = self.evaluate(operand);
        self.interner.get_key(value)
    }

    pub fn evaluate_condition(&mut self, condition: &Condition) -> bool {
        match condition {
            Condition::Equal([left, right], expected) => {
                (self.evaluate_key(left) == self.evaluate_key(right)) == *expected
            }
            Condition::Ordered([left, right], order, expected) => {
                let left = self.evaluate(left);
                let right = self.evaluate(right);
                (self.interner.compare(left, right) == *order) == *expected
            }
            Condition::Not(inner) => !self.evaluate_condition(inner),
            Condition::All(conditions) => {
                conditions.iter().all(|inner| self.evaluate_condition(inner))
            }
            Condition::Any(conditions) => {
                conditions.iter().any(|inner| self.evaluate_condition(inner))
            }
            Condition::Within(first, last) => (*first..=*last).contains(&self.now),
            Condition::ElapsedTime(elapsed) => {
                let entry_time = self.scenarios[self.current_scenario]
                    .entry_times
                    .get(elapsed.state)
                    .copied()
                    .flatten();
                entry_time.is_some_and(|entry_time| {
                    (self.now - entry_time).cmp(&elapsed.duration_ns) == elapsed.ordering
                })
            }
        }
    }

    pub fn execute_actions(&mut self, actions: &[Action]) {
        for action in actions {
            match action {
                Action::Change(change) => self.execute_change(change),
                Action::Branch(condition, branches) => {
                    let is_true = self.evaluate_condition(condition);
                    self.execute_actions(&branches[usize::from(is_true)]);
                }
                Action::Segment(segment) => self.emit_segment(segment),
            }
        }
    }

    fn evaluate_timestamp(&mut self, operand: Option<&Operand>) -> Option<i64> {
        let value = self.evaluate(operand?);
        self.interner
            .convert_to_timestamp(value)
            .filter(|time| time.unsigned_abs() < crate::stream::TIME_LIMIT as u64)
    }

    #[inline]
    fn execute_change(&mut self, change: &Change) {
        let Some(id) = self.resolve_path::<true>(&change.path) else { return };
        let mut value = self.evaluate(&change.value);
        if change.is_increment {
            value = apply_increment(self.history.get_value(id), value);
        }
        self.output_count += 1;
        let resolved = ResolvedChange { attribute: id, operation: change.operation, value };
        match self.evaluate_timestamp(change.time.as_ref()).unwrap_or(self.now) {
            _ if change.is_update => self.history.overwrite_value(id, value),
            time if time > self.now => {
                _ = self.future_changes.insert((time, self.output_count), resolved)
            }
            time if time < self.now && change.operation == Operation::Set => {}
            _ => self.apply_change(resolved, self.now),
        }
    }

    #[inline]
    fn apply_change(&mut self, change: ResolvedChange, now: i64) {
        let ResolvedChange { attribute: id, operation, value } = change;
        match operation {
            Operation::Set => self.history.set_value(id, value, now),
            Operation::Push => self.history.push(id, value, now),
            Operation::Pop => _ = self.history.pop(id, now),
            Operation::PopAll => while id != ROOT && self.history.pop(id, now) {},
        }
    }

    /// Applies the delayed changes up to `until`, each at its scheduled time.
    #[inline]
    pub fn apply_future_changes(&mut self, until: i64) {
        while let Some(due) =
            self.future_changes.first_entry().filter(|entry| entry.key().0 <= until)
        {
            let ((time, _), change) = due.remove_entry();
            self.apply_change(change, time);
            self.now = time;
        }
    }

    fn emit_segment(&mut self, segment: &Segment) {
        let start = self
            .evaluate_timestamp(segment.begin.as_ref())
            .or(self.scenarios[self.current_scenario].start)
            .unwrap_or(self.now);
        let end = segment.end.as_ref().and_then(|(operand, is_duration)| {
            Some(self.evaluate_timestamp(Some(operand))? + if *is_duration { start } else { 0 })
        });
        let end = end
            .filter(|&end| end >= start && end < crate::stream::TIME_LIMIT)
            .unwrap_or(self.now.max(start));
        let name = self.evaluate(&segment.name);
        // Of consecutive fields with one name, the last non-null value is used.
        for same_name_fields in segment.fields.chunk_by(|left, right| left.0 == right.0) {
            let mut values =
                same_name_fields.iter().rev().map(|(_, operand)| self.evaluate(operand));
            if let Some(value) = values.find(|value| *value != Scalar::Null) {
                self.segments.add_field(same_name_fields[0].0, value, self.interner);
            }
        }
        self.segments.add_segment(start, end, self.interner.intern_value(name));
        self.output_count += 1;
    }
}
