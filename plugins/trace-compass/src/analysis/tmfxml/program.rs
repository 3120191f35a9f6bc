//! The compiled form of an analysis, with every name resolved.

use super::values::{ValueKey, ValueType};
use foldhash::HashMap;
use regex::Regex;
use runlens_plugin_api::{Label, Scalar};
use std::cmp::Ordering;
use std::rc::Rc;

#[derive(Clone)]
pub enum PathStep {
    Constant(ValueKey),
    Computed(Operand),
    Pool,
}

#[derive(Clone, Default)]
pub struct Path {
    /// Whether the path starts at the current scenario's attribute instead of the root.
    pub is_scenario_local: bool,
    pub steps: Vec<PathStep>,
}

#[derive(Clone)]
pub enum Operand {
    Constant(Scalar),
    /// Index into [`Program::fields`].
    Field(usize),
    EventName,
    Query(Path),
    Peek(Path),
    Script(usize, Vec<Self>),
    Mapped(Box<Self>, Rc<Mapping>),
    Converted(Box<Self>, ValueType),
    /// The field `prev_state`, as a number.
    StateBits(usize),
}

pub struct Mapping {
    pub entries: Vec<[Operand; 2]>,
    /// Map from a constant key to the index of its first entry.
    pub constant_keys: HashMap<ValueKey, usize>,
    /// Indices of the entries whose keys are not constant.
    pub computed_keys: Vec<usize>,
    /// Whether every entry evaluates identically for all scenarios.
    pub is_scenario_independent: bool,
}

#[derive(Clone)]
pub enum Condition {
    /// Holds if the equality of the operands matches the flag.
    Equal([Operand; 2], bool),
    /// Holds if "the operands have this ordering" matches the flag.
    Ordered([Operand; 2], Ordering, bool),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
    /// Holds if the event's timestamp is in this inclusive range.
    Within(i64, i64),
    ElapsedTime(ElapsedTime),
}

/// Compares the time since `state` was entered with `duration_ns`.
#[derive(Clone, Copy)]
pub struct ElapsedTime {
    pub state: usize,
    pub ordering: Ordering,
    pub duration_ns: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Set,
    Push,
    Pop,
    PopAll,
}

pub struct Change {
    pub path: Path,
    pub value: Operand,
    pub operation: Operation,
    pub is_increment: bool,
    pub is_update: bool,
    pub time: Option<Operand>,
}

pub struct Segment {
    pub name: Operand,
    pub begin: Option<Operand>,
    /// The end timestamp, or the duration if the flag is `true`.
    pub end: Option<(Operand, bool)>,
    pub fields: Vec<(Label, Operand)>,
}

pub enum Action {
    Change(Change),
    /// Runs the first list if the condition is false, and the second if it is true.
    Branch(Condition, [Vec<Self>; 2]),
    Segment(Segment),
}

/// The event names that a handler, precondition or transition applies to.
#[derive(Clone)]
pub struct EventPattern {
    pub text: String,
    pub pattern: Regex,
}

/// How to index the open scenarios to find those that can take a transition.
pub enum Lookup {
    /// Linear scan.
    None,
    /// Hash lookup. Each pair is a scenario-local operand and the scenario-independent one that it
    /// must equal.
    Keys(Vec<[Operand; 2]>),
    /// Range lookup by the time at which a state was entered.
    EntryTime(ElapsedTime),
}

pub struct Transition {
    pub events: EventPattern,
    /// The conjuncts that are the same for all scenarios.
    pub shared_condition: Condition,
    /// The conjuncts that are evaluated for each scenario.
    pub scenario_condition: Condition,
    pub lookup: Lookup,
    pub target: usize,
    /// Includes the source state's `onexit` and the target state's `onentry` actions.
    pub actions: Rc<[Action]>,
}

pub struct State {
    pub name: Label,
    /// Empty for a final state.
    pub transitions: Vec<Transition>,
}

pub struct Fsm {
    pub id: String,
    pub preconditions: Vec<(EventPattern, Condition)>,
    pub states: Vec<State>,
    pub initial: usize,
    pub is_multiple: bool,
    pub is_consuming: bool,
}

#[derive(Default)]
pub struct Program {
    pub handlers: Vec<(EventPattern, Vec<Action>)>,
    pub fsms: Vec<Fsm>,
    /// Names of the event fields that the program reads.
    pub fields: Vec<String>,
    pub creates_segments: bool,
}

impl Path {
    fn is_scenario_independent(&self) -> bool {
        let is_scenario_independent = |step: &PathStep| match step {
            PathStep::Constant(_) => true,
            PathStep::Computed(operand) => operand.is_scenario_independent(),
            PathStep::Pool => false,
        };
        !self.is_scenario_local && self.steps.iter().all(is_scenario_independent)
    }
}

impl Operand {
    /// Returns `true` if the operand has the same value for all scenarios.
    pub fn is_scenario_independent(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Field(_) | Self::StateBits(_) | Self::EventName => true,
            Self::Query(path) | Self::Peek(path) => path.is_scenario_independent(),
            Self::Script(_, arguments) => arguments.iter().all(Self::is_scenario_independent),
            Self::Mapped(operand, mapping) => {
                operand.is_scenario_independent() && mapping.is_scenario_independent
            }
            Self::Converted(operand, _) => operand.is_scenario_independent(),
        }
    }

    /// Returns `true` if the value changes only when its scenario takes a transition.
    pub fn is_scenario_local(&self) -> bool {
        let is_constant = |step: &PathStep| matches!(step, PathStep::Constant(_));
        match self {
            Self::Query(path) | Self::Peek(path) => {
                path.is_scenario_local && path.steps.iter().all(is_constant)
            }
            Self::Converted(operand, _) => operand.is_scenario_local(),
            _ => false,
        }
    }
}

impl Condition {
    pub fn is_scenario_independent(&self) -> bool {
        match self {
            Self::Equal(operands, _) | Self::Ordered(operands, ..) => {
                operands.iter().all(Operand::is_scenario_independent)
            }
            Self::Not(condition) => condition.is_scenario_independent(),
            Self::All(conditions) | Self::Any(conditions) => {
                conditions.iter().all(Self::is_scenario_independent)
            }
            Self::Within(..) => true,
            Self::ElapsedTime(_) => false,
        }
    }
}
