//! Compares two runs: their times, and the events that increased by more than their work did.

use crate::events::{CPU_TIME, CYCLES, EventKind, INSTRUCTIONS};
use crate::model::{IndexMap, get_with_hint};
use crate::run::{COUNT_FLOOR, ELAPSED, IndexedEvent, RepeatValues, Run};
use foldhash::HashMap;
use runlens_plugin_api::Change;

/// The minimum [`EventDelta::factor`] of a reported increase.
const MIN_INCREASE_FACTOR: f64 = 1.2;
/// A count that was scaled up from a smaller percentage of the time is a rough estimate.
const MIN_ACCURATE_RUNNING_PCT: f64 = 2.0;
/// Replaces [`MIN_INCREASE_FACTOR`] for a rough estimate.
const MIN_ROUGH_INCREASE_FACTOR: f64 = 1.5;
/// The minimum absolute log ratio of two times that differ, if their noise is unknown.
const MIN_TIME_LOG_RATIO: f64 = 0.02;
/// A typical cycle length, for runs that counted no time.
pub const CYCLE_NS: f64 = 0.33;

/// Two runs, the faster first. If their times are equal, the baseline is first.
pub struct RunPair<'a> {
    pub names: [&'a str; 2],
    pub runs: [&'a Run; 2],
    /// The first of CPU time, cycles and elapsed time that is larger in the second run.
    pub time_delta: Option<TimeDelta>,
    /// The first that is larger in the first run, as CPU time is if more threads finish sooner.
    reverse_time_delta: Option<TimeDelta>,
    pub instructions: Option<[f64; 2]>,
    /// 1 if the baseline is first, and otherwise -1.
    pub sign: f64,
    /// Map from a metric's name to the engine's comparison of it.
    changes: HashMap<&'a str, &'a Change>,
}

/// One measure of time in both runs.
#[derive(Debug, Clone, Copy)]
pub struct TimeDelta {
    pub name: &'static str,
    /// In nanoseconds, unless `name` is [`CYCLES`].
    pub values: [f64; 2],
}

/// One event in both runs.
pub struct EventDelta<'a> {
    pub name: &'a str,
    pub kind: &'static EventKind,
    pub values: [f64; 2],
    /// The part of the second count that neither the first count nor additional work explains.
    pub excess: f64,
    /// The ratio of the counts per instruction, damped by [`COUNT_FLOOR`].
    pub factor: f64,
    /// The smaller of the two percentages of the time for which its counter ran.
    pub running_pct: f64,
}

/// The increased events of one topic.
pub struct Cause<'a> {
    /// Sorted by descending excess. Never empty.
    pub events: Vec<EventDelta<'a>>,
    pub cost_ns: f64,
}

impl TimeDelta {
    pub fn compute_difference_ns(self) -> f64 {
        (self.values[1] - self.values[0]) * if self.name == CYCLES { CYCLE_NS } else { 1.0 }
    }

    fn is_increase(&self) -> bool {
        self.values[1] > self.values[0]
    }

    fn to_reversed(self) -> Self {
        Self { values: swap_sides(self.values), ..self }
    }
}

fn swap_sides<T>([first, second]: [T; 2]) -> [T; 2] {
    [second, first]
}

impl<'a> Cause<'a> {
    fn new(mut events: Vec<EventDelta<'a>>) -> Self {
        events.sort_by(|a, b| b.excess.total_cmp(&a.excess));
        // The events of a topic overlap, so only the largest determines the cost.
        Self { cost_ns: events[0].excess * events[0].kind.cost_ns.unwrap_or(0.0), events }
    }

    pub fn is_context_switch(&self) -> bool {
        self.events[0].kind.topic.contains("switch")
    }
}

impl<'a> RunPair<'a> {
    /// The baseline is first in `names` and `runs`.
    pub fn new(names: [&'a str; 2], runs: [&'a Run; 2], changes: &'a [Change]) -> Self {
        let changes = changes
            .iter()
            .filter(|change| change.scope.is_empty())
            .map(|change| (&*change.name, change))
            .collect();
        let mut pair = Self {
            names,
            runs,
            time_delta: None,
            reverse_time_delta: None,
            instructions: None,
            sign: 1.0,
            changes,
        };
        let times = [
            (CPU_TIME, pair.compute_means(Run::get_cpu_time)),
            (CYCLES, pair.compute_means(|run| run.find_by_topic(CYCLES))),
            (ELAPSED, pair.compute_means(Run::get_elapsed)),
        ];
        let deltas: Vec<_> = times
            .into_iter()
            .filter_map(|(name, values)| Some(TimeDelta { name, values: values? }))
            .filter(|delta| pair.is_notable(delta))
            .collect();
        pair.time_delta = deltas.iter().copied().find(TimeDelta::is_increase);
        pair.reverse_time_delta = deltas.iter().copied().find(|delta| !delta.is_increase());
        pair.instructions = pair
            .compute_means(|run| run.find_by_topic(INSTRUCTIONS))
            .filter(|[a, b]| a.min(*b) > 0.0);
        // The elapsed time, which is last, determines the slower run if it differs.
        let is_baseline_slower = deltas.last().is_some_and(|delta| !delta.is_increase());
        if is_baseline_slower { pair.to_reversed() } else { pair }
    }

    pub fn to_reversed(&self) -> Self {
        Self {
            names: swap_sides(self.names),
            runs: swap_sides(self.runs),
            time_delta: self.reverse_time_delta.map(TimeDelta::to_reversed),
            reverse_time_delta: self.time_delta.map(TimeDelta::to_reversed),
            instructions: self.instructions.map(swap_sides),
            sign: -self.sign,
            changes: self.changes.clone(),
        }
    }

    /// Returns the mean of `get_values` in each run, or `None` if either has no values.
    pub fn compute_means(&self, get_values: impl Fn(&Run) -> RepeatValues) -> Option<[f64; 2]> {
        Some([get_values(self.runs[0]).mean()?, get_values(self.runs[1]).mean()?])
    }

    /// Returns the engine's verdict on `delta` if it has one, and otherwise applies a fixed threshold.
    pub fn is_notable(&self, delta: &TimeDelta) -> bool {
        match self.changes.get(delta.name) {
            Some(change) if change.significant.is_some() || delta.name == ELAPSED => {
                change.is_notable
            }
            _ => (delta.values[1] / delta.values[0]).ln().abs() >= MIN_TIME_LOG_RATIO,
        }
    }

    pub fn is_within_noise(&self, name: &str) -> bool {
        self.changes.get(name).is_some_and(|change| change.significant == Some(false))
    }

    pub fn is_noise_known(&self) -> bool {
        self.changes.values().any(|change| change.significant.is_some())
    }

    /// Returns the second run's instruction count over the first's, or 1 if either is unknown.
    pub fn compute_work_ratio(&self) -> f64 {
        self.instructions.map_or(1.0, |[first, second]| second / first)
    }

    /// Returns the events that both runs counted.
    pub fn iter_common_events(&self) -> impl Iterator<Item = EventDelta<'a>> {
        let work_ratio = self.compute_work_ratio();
        self.runs[1].iter_events().filter_map(move |IndexedEvent { index, name, event }| {
            let first_event = get_with_hint(&self.runs[0].events, name, index)?;
            let first = first_event.values.mean()?;
            let second = event.values.mean()?;
            let running_pcts = [first_event.running_pct, event.running_pct];
            Some(EventDelta {
                name,
                kind: event.kind,
                values: [first, second],
                excess: second - first * work_ratio.max(1.0),
                factor: (second + COUNT_FLOOR) / (first * work_ratio + COUNT_FLOOR),
                running_pct: running_pcts.into_iter().flatten().fold(100.0, f64::min),
            })
        })
    }

    /// Returns the events that increased significantly, sorted by descending factor. Events that are
    /// consequences of a longer run are skipped.
    pub fn find_increases(&self) -> Vec<EventDelta<'a>> {
        let is_significant = |delta: &EventDelta| {
            delta.factor >= MIN_INCREASE_FACTOR
                && delta.excess > COUNT_FLOOR
                && !self.is_within_noise(delta.name)
                && (delta.running_pct >= MIN_ACCURATE_RUNNING_PCT
                    || delta.factor >= MIN_ROUGH_INCREASE_FACTOR)
        };
        let is_consequence = |delta: &EventDelta| {
            ["time", "work", "energy"].contains(&delta.kind.group)
                || delta.kind.topic == "timer interrupts"
        };
        let mut increases: Vec<_> = self
            .iter_common_events()
            .filter(|delta| is_significant(delta) && !is_consequence(delta))
            .collect();
        increases.sort_by(|a, b| b.factor.total_cmp(&a.factor));
        increases
    }

    /// Returns the increases that have a known cost, grouped by topic and sorted by descending cost.
    pub fn find_causes(&self) -> Vec<Cause<'a>> {
        let mut increases_by_topic = IndexMap::<_, Vec<_>>::default();
        for delta in self.find_increases().into_iter().filter(|delta| delta.kind.cost_ns.is_some())
        {
            increases_by_topic.entry(delta.kind.topic).or_default().push(delta);
        }
        let mut causes: Vec<_> = increases_by_topic.into_values().map(Cause::new).collect();
        causes.sort_by(|a, b| b.cost_ns.total_cmp(&a.cost_ns));
        causes
    }
}
