//! Compiles a `<stateProvider>` or `<pattern>` element into a [`Program`].

mod operands;
mod patterns;

use super::document::{Element, MAX_NESTING_DEPTH};
use super::history::SCENARIOS_ATTRIBUTE;
use super::program::{
    Action, Change, Condition, ElapsedTime, EventPattern, Mapping, Operand, Operation, PathStep,
    Program,
};
use super::script::Scripts;
use super::values::Interner;
use foldhash::HashMap;
use regex::Regex;
use runlens_plugin_api::{Result, Scalar};
use std::cmp::Ordering;
use std::rc::Rc;

/// Maximum size of a program, with locations, tests and actions inlined at every use.
const MAX_NODE_COUNT: usize = 2_000_000;

struct Compiler<'a> {
    interner: &'a mut Interner,
    scripts: &'a mut Scripts,
    /// Keyed by element name and by `id` or `name` attribute.
    definitions: HashMap<(&'a str, &'a str), &'a Element>,
    mappings: HashMap<&'a str, Rc<Mapping>>,
    patterns: HashMap<String, Regex>,
    fields: HashMap<&'a str, usize>,
    is_pattern: bool,
    /// Map from id to state index, for the state machine that is being compiled.
    states: HashMap<&'a str, usize>,
    /// Whether a scenario's attributes can change outside its transitions, which rules out key lookups.
    has_external_changes: bool,
    creates_segments: bool,
    include_stored_fields: bool,
    stored_fields: Vec<&'a Element>,
    depth: usize,
    node_count: usize,
}

pub fn compile<'a>(
    analysis: &'a Element,
    include_stored_fields: bool,
    interner: &'a mut Interner,
    scripts: &'a mut Scripts,
) -> Result<Program> {
    let handler = analysis.find_child("patternHandler");
    let elements =
        analysis.children.iter().chain(handler.into_iter().flat_map(|element| &element.children));
    let index_definition = |element: &'a Element| {
        Some(((&*element.name, element.get("id").or(element.get("name"))?), element))
    };
    let mut compiler = Compiler {
        interner,
        scripts,
        definitions: elements.filter_map(index_definition).collect(),
        mappings: HashMap::default(),
        patterns: HashMap::default(),
        fields: HashMap::default(),
        is_pattern: handler.is_some(),
        states: HashMap::default(),
        has_external_changes: false,
        creates_segments: false,
        include_stored_fields,
        stored_fields: analysis.find_children("storedField").collect(),
        depth: 0,
        node_count: 0,
    };
    let mut program = Program::default();
    for element in analysis.find_children("eventHandler") {
        let changes = element
            .children
            .iter()
            .map(|change| compiler.compile_change(change))
            .collect::<Result<_>>()?;
        program.handlers.push((
            compiler.compile_event_pattern(element, element.get_or_empty("eventName"))?,
            changes,
        ));
    }
    if let Some(handler) = handler {
        program.fsms = compiler.compile_fsms(handler)?;
    }
    program.creates_segments = compiler.creates_segments;
    program.fields = vec![String::new(); compiler.fields.len()];
    for (name, index) in compiler.fields {
        program.fields[index] = name.into();
    }
    Ok(program)
}

/// Compiles `text` to an anchored regular expression in which each `*` is a capturing wildcard.
pub fn compile_name_pattern(element: &Element, text: &str) -> Result<Regex> {
    Regex::new(&format!("^(?s:{})$", text.replace(".*", "*").replace('*', "(.*)"))).map_err(|error| {
        let reason = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        element.make_error(format_args!("`{text}` is no regular expression ({reason}). Escape literal special characters with a backslash."))
    })
}

impl<'a> Compiler<'a> {
    fn find_definition(
        &self,
        element: &Element,
        kind: &'static str,
        id: &'a str,
    ) -> Result<&'a Element> {
        let key = if kind == "definedValue" { "name" } else { "id" };
        let make_missing_error = || {
            element.make_error(format_args!(
                "no `<{kind}>` has the {key} `{id}`. Define it, or correct the name."
            ))
        };
        self.definitions.get(&(kind, id)).copied().ok_or_else(make_missing_error)
    }

    /// Runs `compile` one level deeper, enforcing the limits on nesting depth and node count.
    fn compile_nested<T>(
        &mut self,
        element: &Element,
        compile: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.depth += 1;
        self.node_count += 1;
        if self.depth > MAX_NESTING_DEPTH {
            return Err(element.make_error(format_args!(
"the definition refers to itself, or is nested in more than {MAX_NESTING_DEPTH} definitions"
            )));
        } else if self.node_count > MAX_NODE_COUNT {
            return Err(element.make_error(format_args!(
                "with its definitions inlined, the analysis has more than {MAX_NODE_COUNT} parts"
            )));
        }
        let compiled = compile(self);
        self.depth -= 1;
        compiled
    }

    fn compile_event_pattern(&mut self, element: &Element, text: &str) -> Result<EventPattern> {
        let text = if text.is_empty() { "*" } else { text };
        let pattern = self
            .patterns
            .get(text)
            .cloned()
            .map_or_else(|| compile_name_pattern(element, text), Ok)?;
        self.patterns.insert(text.into(), pattern.clone());
        Ok(EventPattern { text: text.into(), pattern })
    }

    fn compile_change(&mut self, change: &'a Element) -> Result<Action> {
        self.compile_nested(change, |compiler| match change.find_child("stateValue") {
            Some(value) => compiler.compile_assignment(change, value).map(Action::Change),
            None => {
                let mut compile_branch = |name| {
                    change
                        .find_children(name)
                        .map(|child| compiler.compile_change(child))
                        .collect::<Result<_>>()
                };
                let branches = [compile_branch("else")?, compile_branch("then")?];
                Ok(Action::Branch(compiler.compile_condition(&change.children[0])?, branches))
            }
        })
    }

    fn compile_assignment(&mut self, change: &'a Element, value: &'a Element) -> Result<Change> {
        let operation = match value.get("stack") {
            Some("push") => Operation::Push,
            Some("pop") => Operation::Pop,
            Some("popAll") => Operation::PopAll,
            _ => Operation::Set,
        };
        let [is_increment, is_update] =
            ["increment", "update"].map(|name| value.get_bool(name) == Some(true));
        if operation != Operation::Set && (is_increment || is_update) {
            return Err(value
                .make_error("`stack` cannot be combined with `increment` or `update`. Use two `<stateChange>` elements."));
        }
        let is_pop = matches!(operation, Operation::Pop | Operation::PopAll);
        let path = self.compile_path(change)?;
        let time =
            change.find_child("futureTime").map(|time| self.compile_operand(time)).transpose()?;
        let scenarios = self.interner.intern_key(SCENARIOS_ATTRIBUTE);
        let is_under_scenarios =
            matches!(path.steps[..], [PathStep::Constant(first), ..] if first == scenarios);
        self.has_external_changes |=
            if path.is_scenario_local { time.is_some() } else { is_under_scenarios };
        let value =
            if is_pop { Operand::Constant(Scalar::Null) } else { self.compile_operand(value)? };
        Ok(Change { path, value, operation, is_increment, is_update, time })
    }

    fn compile_condition(&mut self, element: &'a Element) -> Result<Condition> {
        self.compile_nested(element, |compiler| {
            let mut compile_children = || {
                element
                    .children
                    .iter()
                    .map(|child| compiler.compile_condition(child))
                    .collect::<Result<_>>()
            };
            Ok(match &*element.name {
                "condition" => compiler.compile_comparison(element)?,
                "not" => Condition::Not(Box::new(Condition::All(compile_children()?))),
                "or" => Condition::Any(compile_children()?),
                _ => match <[_; 1]>::try_from(compile_children()?) {
                    Ok([only]) => only,
                    Err(conditions) => Condition::All(conditions),
                },
            })
        })
    }

    fn compile_comparison(&mut self, element: &'a Element) -> Result<Condition> {
        let first = &element.children[0];
        let last = &element.children[element.children.len() - 1];
        let left = match &*first.name {
            "timerange" | "elapsedTime" => return Ok(self.compile_time_condition(first)),
            "field" => self.compile_field(first.get_or_empty("name")),
            "stateAttribute" => Operand::Query(self.compile_path(element)?),
            _ => self.compile_operand(first)?,
        };
        let mut operands = [left, self.compile_operand(last)?];
        // ftrace prints `prev_state` as letters, whereas LTTng records a number.
        if let [Operand::Field(index), Operand::Constant(Scalar::Int(_))] = operands
            && self.fields.get("prev_state") == Some(&index)
        {
            operands[0] = Operand::StateBits(index);
        }
        Ok(match element.get("operator").unwrap_or("eq") {
            operator @ ("eq" | "ne") => Condition::Equal(operands, operator == "eq"),
            operator @ ("lt" | "ge") => {
                Condition::Ordered(operands, Ordering::Less, operator == "lt")
            }
            operator => Condition::Ordered(operands, Ordering::Greater, operator == "gt"),
        })
    }

    fn compile_time_condition(&self, element: &Element) -> Condition {
        let scale = runlens_plugin_api::figures::nanoseconds(element.get_or_empty("unit"))
            .map_or(1, |nanoseconds| nanoseconds as i64);
        let inner = &element.children[0];
        let parse_time = |name| {
            inner.get_or_empty(name).trim().parse::<i64>().unwrap_or(0).saturating_mul(scale)
        };
        let within = Condition::Within(
            parse_time("begin").min(parse_time("end")),
            parse_time("begin").max(parse_time("end")),
        );
        let ordering = match &*inner.name {
            "in" => return within,
            "out" => return Condition::Not(Box::new(within)),
            "less" => Ordering::Less,
            "more" => Ordering::Greater,
            _ => Ordering::Equal,
        };
        let elapsed = |&state| {
            Condition::ElapsedTime(ElapsedTime {
                state,
                ordering,
                duration_ns: parse_time("value"),
            })
        };
        self.states.get(inner.get_or_empty("since")).map_or(Condition::Any(Vec::new()), elapsed)
    }
}
