//! Compiles state machines, with their tests, actions and segments.

use super::Compiler;
use super::operands::apply_conversion;
use crate::analysis::tmfxml::document::Element;
use crate::analysis::tmfxml::program::{
    Action, Change, Condition, Fsm, Lookup, Operand, Operation, Path, PathStep, Segment, State,
    Transition,
};
use runlens_plugin_api::{Result, Scalar};
use std::rc::Rc;

fn split_ids<'a>(element: &'a Element, attribute: &str) -> impl Iterator<Item = &'a str> {
    element.get_or_empty(attribute).split(':').filter(|id| !id.is_empty())
}

/// Returns the conjuncts of `condition`.
fn flatten_conjunction(condition: Condition) -> Vec<Condition> {
    match condition {
        Condition::All(conditions) => {
            conditions.into_iter().flat_map(flatten_conjunction).collect()
        }
        Condition::Not(negated) => match <[_; 1]>::try_from(flatten_conjunction(*negated)) {
            Ok([Condition::Equal(operands, expected)]) => {
                vec![Condition::Equal(operands, !expected)]
            }
            Ok([only]) => vec![Condition::Not(Box::new(only))],
            Err(conditions) => vec![Condition::Not(Box::new(Condition::All(conditions)))],
        },
        other => vec![other],
    }
}

/// If `conditions` allow no indexed lookup, distributes them over their first scenario-dependent `or`.
/// Each returned conjunction becomes a transition, which may allow one.
fn split_disjunction(mut conditions: Vec<Condition>) -> Vec<Vec<Condition>> {
    const MAX_DISJUNCTS: usize = 8;
    let is_splittable = |condition: &Condition| matches!(condition, Condition::Any(disjuncts) if (1..=MAX_DISJUNCTS).contains(&disjuncts.len()) && !condition.is_scenario_independent());
    if let Some(index) = conditions.iter().position(is_splittable)
        && matches!(choose_lookup(&conditions), Lookup::None)
        && let Condition::Any(disjuncts) = conditions.remove(index)
    {
        return disjuncts
            .into_iter()
            .map(|disjunct| [flatten_conjunction(disjunct), conditions.clone()].concat())
            .collect();
    }
    vec![conditions]
}

fn choose_lookup(conditions: &[Condition]) -> Lookup {
    let to_key_pair = |condition: &Condition| match condition {
        Condition::Equal([local, shared], true) | Condition::Equal([shared, local], true)
            if local.is_scenario_local() && shared.is_scenario_independent() =>
        {
            Some([local.clone(), shared.clone()])
        }
        _ => None,
    };
    let keys: Vec<_> = conditions.iter().filter_map(to_key_pair).collect();
    let to_time_lookup = |condition: &Condition| {
        if let Condition::ElapsedTime(elapsed) = condition {
            Some(Lookup::EntryTime(*elapsed))
        } else {
            None
        }
    };
    if keys.is_empty() {
        conditions.iter().find_map(to_time_lookup).unwrap_or(Lookup::None)
    } else {
        Lookup::Keys(keys)
    }
}

impl<'a> Compiler<'a> {
    /// Compiles the state machines that `handler` runs, in file order.
    pub(super) fn compile_fsms(&mut self, handler: &'a Element) -> Result<Vec<Fsm>> {
        let selected_ids: Vec<_> = split_ids(handler, "initial").collect();
        for id in &selected_ids {
            self.find_definition(handler, "fsm", id)?;
        }
        let running = handler.find_children("fsm").filter(|fsm| {
            selected_ids.is_empty() || selected_ids.contains(&fsm.get_or_empty("id"))
        });
        let mut fsms = running.map(|fsm| self.compile_fsm(fsm)).collect::<Result<Vec<_>>>()?;
        let transitions = fsms
            .iter_mut()
            .flat_map(|fsm| &mut fsm.states)
            .flat_map(|state| &mut state.transitions);
        if self.has_external_changes {
            for transition in transitions {
                if matches!(transition.lookup, Lookup::Keys(_)) {
                    transition.lookup = Lookup::None;
                }
            }
        }
        Ok(fsms)
    }

    fn compile_fsm(&mut self, fsm: &'a Element) -> Result<Fsm> {
        let is_state =
            |element: &&Element| ["initialState", "state", "final"].contains(&&*element.name);
        let elements: Vec<_> = fsm.children.iter().filter(is_state).collect();
        let get_state_name = |element: &'a Element| element.get("id").unwrap_or("#initial");
        self.states = elements
            .iter()
            .enumerate()
            .map(|(index, element)| (get_state_name(element), index))
            .collect();
        let initial_id = fsm.get("initial").filter(|id| !id.is_empty());
        let initial =
            match initial_id.or_else(|| fsm.find_child("initial")?.children[0].get("target")) {
                _ if elements.is_empty() => return Err(fsm.make_error("`<fsm>` has no `<state>`")),
                Some(id) if fsm.find_child("initialState").is_none() => self.find_state(fsm, id)?,
                _ => 0,
            };
        let mut states = Vec::new();
        for state in &elements {
            let mut transitions = Vec::new();
            for transition in state.find_children("transition") {
                transitions.extend(self.compile_transition(transition, state, &elements)?);
            }
            states.push(State { name: self.interner.intern(get_state_name(state)), transitions });
        }
        let compile_precondition = |element: &'a Element| {
            Ok((
                self.compile_event_pattern(element, element.get_or_empty("event"))?,
                self.compile_tests(element)?,
            ))
        };
        Ok(Fsm {
            id: fsm.get_or_empty("id").into(),
            preconditions: fsm
                .find_children("precondition")
                .map(compile_precondition)
                .collect::<Result<_>>()?,
            states,
            initial,
            is_multiple: fsm.get_bool("multiple") != Some(false),
            is_consuming: fsm.get_bool("consuming") != Some(false),
        })
    }

    fn find_state(&self, element: &Element, id: &str) -> Result<usize> {
        let make_missing_error = || {
            element.make_error(format_args!(
                "no state of the enclosing `<fsm>` has the id `{id}`. Define it, or correct the name."
            ))
        };
        self.states.get(id).copied().ok_or_else(make_missing_error)
    }

    fn compile_tests(&mut self, element: &'a Element) -> Result<Condition> {
        let tests = split_ids(element, "cond")
            .map(|id| self.compile_condition(self.find_definition(element, "test", id)?));
        Ok(Condition::All(flatten_conjunction(Condition::All(tests.collect::<Result<_>>()?))))
    }

    fn compile_transition(
        &mut self,
        element: &'a Element,
        from: &'a Element,
        states: &[&'a Element],
    ) -> Result<Vec<Transition>> {
        let target_id = element.get("target").ok_or_else(|| {
            element.make_error("`<transition>` is missing the required attribute `target`")
        })?;
        let target = self.find_state(element, target_id)?;
        let conditions = flatten_conjunction(self.compile_tests(element)?);
        let mut actions = Vec::new();
        for caller in from.find_children("onexit").chain([element]) {
            self.compile_action_references(caller, &mut actions)?;
        }
        for (flag, is_save) in [("saveStoredFields", true), ("clearStoredFields", false)] {
            if element.get_bool(flag) == Some(true) {
                for field in self.stored_fields.clone() {
                    let action = self.compile_stored_field_change(field, is_save);
                    actions.push(self.compile_nested(element, |_| Ok(action))?);
                }
            }
        }
        for caller in states[target].find_children("onentry") {
            self.compile_action_references(caller, &mut actions)?;
        }
        let events = self.compile_event_pattern(element, element.get_or_empty("event"))?;
        let actions = Rc::from(actions);
        let mut transitions = Vec::new();
        for conjuncts in split_disjunction(conditions) {
            let (shared, per_scenario): (Vec<_>, Vec<_>) =
                conjuncts.into_iter().partition(Condition::is_scenario_independent);
            transitions.push(Transition {
                events: events.clone(),
                shared_condition: Condition::All(shared),
                lookup: choose_lookup(&per_scenario),
                scenario_condition: Condition::All(per_scenario),
                target,
                actions: Rc::clone(&actions),
            });
        }
        Ok(transitions)
    }

    /// Compiles the action that saves the stored `field` from the event, or else clears it.
    fn compile_stored_field_change(&mut self, field: &'a Element, is_save: bool) -> Action {
        let null = Operand::Constant(Scalar::Null);
        let value =
            if is_save { self.compile_field(field.get_or_empty("id")) } else { null.clone() };
        // An event without the field leaves the stored value unchanged.
        let guard = Condition::Equal([value.clone(), null], !is_save);
        let change = Change {
            path: self.compile_stored_field_path(field),
            value,
            operation: Operation::Set,
            is_increment: false,
            is_update: false,
            time: None,
        };
        Action::Branch(guard, [Vec::new(), vec![Action::Change(change)]])
    }

    fn compile_stored_field_path(&mut self, field: &Element) -> Path {
        let steps = ["storedFields", get_alias(field)]
            .map(|name| PathStep::Constant(self.interner.intern_key(name)));
        Path { is_scenario_local: true, steps: steps.into() }
    }

    fn compile_action_references(
        &mut self,
        caller: &'a Element,
        actions: &mut Vec<Action>,
    ) -> Result<()> {
        split_ids(caller, "action").try_for_each(|id| {
            self.compile_action(self.find_definition(caller, "action", id)?, actions)
        })
    }

    fn compile_action(&mut self, action: &'a Element, actions: &mut Vec<Action>) -> Result<()> {
        for element in &action.children {
            match &*element.name {
                "stateChange" => actions.push(self.compile_change(element)?),
                "segment" => actions.push(Action::Segment(
                    self.compile_nested(element, |compiler| compiler.compile_segment(element))?,
                )),
                _ => self.compile_nested(element, |compiler| {
                    compiler.compile_action(element, actions)
                })?,
            }
        }
        Ok(())
    }

    fn compile_segment(&mut self, element: &'a Element) -> Result<Segment> {
        self.creates_segments = true;
        let segment_type = &element.children[0];
        let literal_name = segment_type.get_or_empty("segName");
        let name = match segment_type.find_child("segName") {
            Some(name) if literal_name.is_empty() => self.compile_operand(&name.children[0])?,
            _ => Operand::Constant(Scalar::Text(self.interner.intern(literal_name))),
        };
        let mut compile_time = |name| {
            element
                .find_child("segTime")
                .and_then(|times| times.find_child(name))
                .map(|time| self.compile_operand(time))
                .transpose()
        };
        let begin = compile_time("begin")?;
        let end = compile_time("end")?;
        let duration = compile_time("duration")?;
        let mut fields = Vec::new();
        for field in element.find_children("segContent").flat_map(|content| &content.children) {
            let has_literal =
                !field.get_or_empty("value").is_empty() || field.get_or_empty("type") == "null";
            let value = match field.find_child("stateValue") {
                Some(value) if !has_literal => {
                    apply_conversion(self.compile_operand(value)?, field.get_or_empty("type"))
                }
                _ => self.compile_base_operand(field)?,
            };
            fields.push((self.interner.intern(field.get_or_empty("name")), value));
        }
        if self.include_stored_fields {
            for field in self.stored_fields.clone() {
                let name = self.interner.intern(get_alias(field));
                fields.extend([
                    (name, self.compile_field(field.get_or_empty("id"))),
                    (name, Operand::Query(self.compile_stored_field_path(field))),
                ]);
            }
        }
        Ok(Segment {
            name,
            begin,
            end: end.map(|operand| (operand, false)).or(duration.map(|operand| (operand, true))),
            fields,
        })
    }
}

fn get_alias(field: &Element) -> &str {
    field.get("alias").filter(|alias| !alias.is_empty()).unwrap_or(field.get_or_empty("id"))
}
