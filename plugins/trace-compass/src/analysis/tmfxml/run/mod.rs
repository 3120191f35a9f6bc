//! Runs a program over the events of a recording.

mod fields;
mod interpreter;
mod scenario_index;
mod scenarios;

use super::history::{AttributeId, History};
use super::program::Program;
use super::script::Scripts;
use super::segments::Segments;
use super::values::{Interner, ValueKey};
use crate::analysis::recording::Recording;
use crate::decode::{is_known_event, strip_subsystem_prefix};
use interpreter::{Interpreter, Scenario};
use runlens_plugin_api::Result;
use runlens_plugin_api::figures::{abridged, counted};
use scenarios::{DispatchPlan, ScenarioSet};

/// An analysis is reported as slow above this many scenario tests, and above 100 per event.
const SLOW_SCENARIO_TEST_COUNT: u64 = 10_000_000;

/// The handlers and transitions that apply to the events of one name.
struct Dispatch {
    handlers: Vec<usize>,
    plans: Vec<Option<DispatchPlan>>,
    is_handled: bool,
    event_count: u64,
}

pub struct RunContext<'a, 's> {
    pub recording: &'a Recording,
    pub history: History<'a>,
    pub interner: &'a mut Interner,
    pub scripts: &'a mut Scripts,
    pub segments: &'a mut Segments<'s>,
    /// Whether a view shows the progress of the scenarios.
    pub shows_scenarios: bool,
}

pub struct RunResult {
    /// The parent and the key of each attribute, indexed by id.
    pub parent_links: Vec<(AttributeId, ValueKey)>,
    /// Exclusive end of the history: after the last event and the last delayed change.
    pub end: i64,
    /// Explanation for a program that produced no output.
    pub empty_reason: Option<String>,
    /// Likely mistakes in a program that produced output.
    pub notes: Vec<String>,
}

pub fn run_program(
    program: &Program,
    context: RunContext,
    report_progress: impl Fn(f32),
) -> Result<RunResult> {
    let RunContext { recording, history, interner, scripts, segments, shows_scenarios } = context;
    let mut interpreter = Interpreter {
        history,
        progress_keys: ["state", "status"].map(|name| interner.intern_key(name)),
        interner,
        fields: fields::EventFields::new(recording, &program.fields),
        scripts,
        segments,
        scenarios: vec![Scenario::default()],
        current_scenario: 0,
        now: recording.range.start,
        future_changes: Default::default(),
        output_count: 0,
        scenario_test_count: 0,
        failure: None,
    };
    let mut fsms: Vec<_> = program
        .fsms
        .iter()
        .map(|fsm| ScenarioSet::new(fsm, shows_scenarios, &mut interpreter))
        .collect();
    let mut dispatches: Vec<Option<Dispatch>> =
        recording.label_texts.iter().map(|_| None).collect();
    let segments_before = interpreter.segments.count;
    recording.replay(report_progress, |event| {
        let Some(slot) = dispatches.get_mut(event.name.0 as usize) else { return Ok(()) };
        let dispatch = slot.get_or_insert_with(|| {
            Dispatch::new(program, &fsms, &recording.label_texts[event.name.0 as usize])
        });
        dispatch.event_count += 1;
        if !dispatch.is_handled && !shows_scenarios {
            return Ok(());
        }
        interpreter.apply_future_changes(event.time);
        interpreter.now = event.time;
        interpreter.fields.begin_event(event);
        for &handler in &dispatch.handlers {
            interpreter.execute_actions(&program.handlers[handler].1);
        }
        for (fsm, plan) in fsms.iter_mut().zip(&dispatch.plans) {
            fsm.process_event(&mut interpreter, plan.as_ref());
        }
        interpreter.failure.take().map_or(Ok(()), Err)
    })?;
    interpreter.apply_future_changes(i64::MAX);
    let is_empty = if program.creates_segments {
        interpreter.segments.count == segments_before
    } else {
        interpreter.output_count == 0
    };
    let seen_events = recording
        .label_texts
        .iter()
        .zip(&dispatches)
        .filter_map(|(name, dispatch)| Some((&**name, dispatch.as_ref()?)));
    let mut seen_events: Vec<_> = seen_events.collect();
    seen_events.sort_by_key(|(_, dispatch)| std::cmp::Reverse(dispatch.event_count));
    let empty_reason =
        is_empty.then(|| describe_empty_result(program, &interpreter, &fsms, &seen_events));
    let mut notes = if is_empty {
        Vec::new()
    } else {
        describe_unknown_names(program, &interpreter, &seen_events)
    };
    if interpreter.scenario_test_count
        > SLOW_SCENARIO_TEST_COUNT
            .max(100 * seen_events.iter().map(|(_, dispatch)| dispatch.event_count).sum::<u64>())
    {
        notes.push("the analysis is slow, since a transition scans every open scenario. Test that an attribute of the scenario equals a field of the event".into());
    }
    let end = recording.range.end.max(interpreter.now + 1);
    Ok(RunResult {
        parent_links: interpreter.history.finish(end, interpreter.interner),
        end,
        empty_reason,
        notes,
    })
}

impl Dispatch {
    #[cold]
    fn new(program: &Program, fsms: &[ScenarioSet], name: &str) -> Self {
        // perf puts the subsystem before the name of a kernel event.
        let short_name =
            Some(strip_subsystem_prefix(name)).filter(|short_name| is_known_event(short_name));
        let matches_name = |pattern: &regex::Regex| {
            [name].into_iter().chain(short_name).any(|candidate| pattern.is_match(candidate))
        };
        let handlers: Vec<_> = (0..program.handlers.len())
            .filter(|&index| matches_name(&program.handlers[index].0.pattern))
            .collect();
        let plans: Vec<_> = fsms.iter().map(|fsm| fsm.build_plan(matches_name)).collect();
        Self {
            is_handled: !handlers.is_empty() || plans.iter().any(Option::is_some),
            handlers,
            plans,
            event_count: 0,
        }
    }
}

fn format_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    abridged(names.into_iter().map(|name| format!("`{name}`")))
}

/// Returns the program's event patterns that match no event of the trace.
fn list_unmatched_patterns<'p>(
    program: &'p Program,
    seen_events: &[(&str, &Dispatch)],
) -> Vec<&'p str> {
    let transitions =
        program.fsms.iter().flat_map(|fsm| &fsm.states).flat_map(|state| &state.transitions);
    let preconditions =
        program.fsms.iter().flat_map(|fsm| &fsm.preconditions).map(|(names, _)| names);
    let patterns = program
        .handlers
        .iter()
        .map(|(names, _)| names)
        .chain(transitions.map(|transition| &transition.events))
        .chain(preconditions);
    let mut listed = foldhash::HashSet::default();
    let is_seen = |events: &super::program::EventPattern| {
        seen_events.iter().any(|(name, _)| {
            events.pattern.is_match(name) || events.pattern.is_match(strip_subsystem_prefix(name))
        })
    };
    patterns
        .filter(|events| listed.insert(&events.text) && !is_seen(events))
        .map(|events| &*events.text)
        .collect()
}

fn describe_unknown_names(
    program: &Program,
    interpreter: &Interpreter,
    seen_events: &[(&str, &Dispatch)],
) -> Vec<String> {
    let missing_fields =
        interpreter.fields.list_missing_fields().map(|field| &*program.fields[field]);
    let mut notes = Vec::new();
    for (phrase, names) in [
        ("none of its events has the field", format_names(missing_fields)),
        ("no event is named", format_names(list_unmatched_patterns(program, seen_events))),
    ] {
        if !names.is_empty() {
            notes.push(format!("{phrase} {names}"));
        }
    }
    notes
}

/// Explains why `program` produced no output. The result completes a sentence.
fn describe_empty_result(
    program: &Program,
    interpreter: &Interpreter,
    fsms: &[ScenarioSet],
    seen_events: &[(&str, &Dispatch)],
) -> String {
    if seen_events.iter().all(|(_, dispatch)| !dispatch.is_handled) {
        return format!(
            "no event has a name that it handles ({}). The trace has {}",
            format_names(list_unmatched_patterns(program, seen_events)),
            format_names(seen_events.iter().map(|(name, _)| *name))
        );
    }
    let mut reasons = describe_unknown_names(program, interpreter, seen_events);
    for (fsm, scenarios) in program.fsms.iter().zip(fsms).filter(|(fsm, _)| fsm.is_multiple) {
        let describe_open_scenarios = |(state, count): (usize, usize)| {
            format!(
                "{} stayed in the state `{}`",
                counted(count, "scenario"),
                interpreter.interner.resolve(fsm.states[state].name)
            )
        };
        reasons.extend(scenarios.count_open_by_state().map(describe_open_scenarios));
    }
    if reasons.is_empty() {
        "no event meets its conditions, or a step of each path is null".into()
    } else {
        reasons.join("; ")
    }
}
