//! Creates and advances the scenarios of one state machine.

use super::interpreter::{Interpreter, Scenario};
use super::scenario_index::{ScenarioIndex, ScenarioRef, compute_key};
use crate::analysis::tmfxml::history::{AttributeId, ROOT, SCENARIOS_ATTRIBUTE};
use crate::analysis::tmfxml::program::{Fsm, Transition};
use runlens_plugin_api::Scalar;

/// Values of the attribute `status`.
const PENDING: i64 = 0;
const IN_PROGRESS: i64 = 1;
const MATCHED: i64 = 2;

/// The preconditions and transitions that apply to the events of one name.
pub struct DispatchPlan {
    preconditions: Vec<usize>,
    /// Pairs of state index and transition index.
    transitions: Vec<(usize, usize)>,
}

/// An open scenario, its state, and the index of the first transition that it can take.
#[derive(Clone, Copy)]
struct ScenarioMatch {
    scenario_ref: ScenarioRef,
    state: usize,
    transition: usize,
}

pub struct ScenarioSet<'p> {
    fsm: &'p Fsm,
    pool: AttributeId,
    /// Whether to write each scenario's attributes `state` and `status`.
    records_progress: bool,
    /// The scenario that is in the initial state and has not taken a transition yet.
    pending: Option<usize>,
    started_count: u64,
    /// Open scenarios, indexed by state and transition.
    indices: Vec<Vec<ScenarioIndex>>,
    /// For each scenario, its lookup key in each transition of its current state.
    keys: Vec<Vec<i64>>,
    free_indices: Vec<usize>,
}

impl<'p> ScenarioSet<'p> {
    pub fn new(fsm: &'p Fsm, records_progress: bool, interpreter: &mut Interpreter) -> Self {
        let pool = [SCENARIOS_ATTRIBUTE, &fsm.id].into_iter().fold(ROOT, |id, name| {
            interpreter.history.get_or_add_child(id, interpreter.interner.intern_key(name))
        });
        let indices = fsm
            .states
            .iter()
            .map(|state| state.transitions.iter().map(|_| ScenarioIndex::default()).collect());
        Self {
            fsm,
            pool,
            records_progress,
            pending: None,
            started_count: 0,
            indices: indices.collect(),
            keys: Vec::new(),
            free_indices: Vec::new(),
        }
    }

    /// Returns `None` if no transition can fire for the event name that `matches_name` tests.
    pub fn build_plan(&self, matches_name: impl Fn(&regex::Regex) -> bool) -> Option<DispatchPlan> {
        let Fsm { preconditions, states, .. } = self.fsm;
        let all_transitions = states.iter().enumerate().flat_map(|(state_index, state)| {
            (0..state.transitions.len()).map(move |index| (state_index, index))
        });
        let plan = DispatchPlan {
            preconditions: (0..preconditions.len())
                .filter(|&index| matches_name(&preconditions[index].0.pattern))
                .collect(),
            transitions: all_transitions
                .filter(|&(state, index)| {
                    matches_name(&states[state].transitions[index].events.pattern)
                })
                .collect(),
        };
        (!plan.transitions.is_empty() && plan.preconditions.is_empty() == preconditions.is_empty())
            .then_some(plan)
    }

    /// Returns each state that has open scenarios, with their count.
    pub fn count_open_by_state(&self) -> impl Iterator<Item = (usize, usize)> {
        let counts =
            self.indices.iter().map(|indices| indices.first().map_or(0, |first| first.count));
        counts.enumerate().filter(|&(_, count)| count > 0)
    }

    #[inline]
    pub fn process_event(&mut self, interpreter: &mut Interpreter, plan: Option<&DispatchPlan>) {
        if self.pending.is_none()
            && (self.fsm.is_multiple || self.started_count == 0)
            && (self.records_progress || plan.is_some())
        {
            self.create_pending(interpreter);
        }
        if let Some(plan) = plan {
            self.apply_plan(interpreter, plan);
            interpreter.current_scenario = 0;
        }
    }

    fn apply_plan(&mut self, interpreter: &mut Interpreter, plan: &DispatchPlan) {
        let fsm = self.fsm;
        let is_satisfied =
            |&index: &usize| interpreter.evaluate_condition(&fsm.preconditions[index].1);
        if !plan.preconditions.is_empty() && !plan.preconditions.iter().any(is_satisfied) {
            return;
        }
        let mut last_sequence = 0;
        while let Some(ScenarioMatch { scenario_ref, state, transition }) =
            self.find_oldest_match(interpreter, plan, last_sequence)
        {
            self.advance(
                interpreter,
                scenario_ref,
                Some(state),
                &fsm.states[state].transitions[transition],
            );
            if fsm.is_consuming {
                return;
            }
            last_sequence = scenario_ref.0;
        }
        let Some(pending) = self.pending else { return };
        interpreter.current_scenario = pending;
        let mut initial_transitions = plan
            .transitions
            .iter()
            .filter(|(state, _)| *state == fsm.initial)
            .map(|&(state, index)| &fsm.states[state].transitions[index]);
        if let Some(transition) = initial_transitions.find(|transition| {
            interpreter.evaluate_condition(&transition.shared_condition)
                && interpreter.evaluate_condition(&transition.scenario_condition)
        }) {
            self.pending = None;
            self.started_count += 1;
            interpreter.scenarios[pending].start = Some(interpreter.now);
            self.advance(interpreter, (self.started_count, pending), None, transition);
        }
    }

    /// Returns the oldest matching scenario with a sequence number above `last_sequence`.
    fn find_oldest_match(
        &self,
        interpreter: &mut Interpreter,
        plan: &DispatchPlan,
        last_sequence: u64,
    ) -> Option<ScenarioMatch> {
        let mut oldest: Option<ScenarioMatch> = None;
        for &(state, index) in &plan.transitions {
            let scenario_index = &self.indices[state][index];
            let transition = &self.fsm.states[state].transitions[index];
            let end_sequence = oldest.map_or(u64::MAX, |oldest| oldest.scenario_ref.0);
            let sequence_range = (last_sequence + 1, 0)..(end_sequence, 0);
            if scenario_index.count > 0
                && interpreter.evaluate_condition(&transition.shared_condition)
            {
                oldest = scenario_index
                    .find_oldest(interpreter, transition, sequence_range)
                    .map(|scenario_ref| ScenarioMatch { scenario_ref, state, transition: index })
                    .or(oldest);
            }
        }
        oldest
    }

    fn create_pending(&mut self, interpreter: &mut Interpreter) {
        let index = self.free_indices.pop().unwrap_or_else(|| {
            interpreter.scenarios.push(Scenario {
                entry_times: vec![None; self.fsm.states.len()],
                ..Scenario::default()
            });
            self.keys.resize(interpreter.scenarios.len(), Vec::new());
            interpreter.scenarios.len() - 1
        });
        let scenario = &mut interpreter.scenarios[index];
        scenario.attribute = interpreter.history.acquire_from_pool(self.pool);
        scenario.start = None;
        scenario.entry_times.fill(None);
        self.pending = Some(index);
        self.record_progress(interpreter, index, self.fsm.initial, PENDING);
    }

    /// Takes `transition`. `from` is `None` for the pending scenario.
    fn advance(
        &mut self,
        interpreter: &mut Interpreter,
        scenario_ref @ (_, index): ScenarioRef,
        from: Option<usize>,
        transition: &Transition,
    ) {
        let to = transition.target;
        let states = &self.fsm.states;
        interpreter.current_scenario = index;
        interpreter.execute_actions(&transition.actions);
        if from.unwrap_or(self.fsm.initial) != to {
            interpreter.scenarios[index].entry_times[to] = Some(interpreter.now);
        }
        let keys = &mut self.keys[index];
        let is_unchanged = |(transition, &old_key): (&Transition, &i64)| {
            compute_key(interpreter, transition) == old_key
        };
        if from == Some(to) && states[to].transitions.iter().zip(&*keys).all(is_unchanged) {
            return;
        }
        for (scenario_index, old_key) in
            from.map_or(&mut [][..], |from| &mut self.indices[from]).iter_mut().zip(keys.drain(..))
        {
            scenario_index.remove(old_key, scenario_ref);
        }
        for (scenario_index, transition) in self.indices[to].iter_mut().zip(&states[to].transitions)
        {
            scenario_index.insert(
                *keys.push_mut(compute_key(interpreter, transition)),
                scenario_ref,
                &transition.lookup,
            );
        }
        let has_ended = states[to].transitions.is_empty();
        if has_ended {
            let scenario = &mut interpreter.scenarios[index];
            for id in scenario.leases.drain(..).map(|(_, id)| id).chain([scenario.attribute]) {
                interpreter.history.release_to_pool(id, interpreter.now);
            }
            self.free_indices.push(index);
        }
        self.record_progress(interpreter, index, to, if has_ended { MATCHED } else { IN_PROGRESS });
    }

    #[inline]
    fn record_progress(
        &self,
        interpreter: &mut Interpreter,
        index: usize,
        state: usize,
        status: i64,
    ) {
        if self.records_progress {
            for (name, value) in interpreter
                .progress_keys
                .into_iter()
                .zip([Scalar::Text(self.fsm.states[state].name), Scalar::Int(status)])
            {
                let id = interpreter
                    .history
                    .get_or_add_child(interpreter.scenarios[index].attribute, name);
                interpreter.history.set_value(id, value, interpreter.now);
            }
        }
    }
}
