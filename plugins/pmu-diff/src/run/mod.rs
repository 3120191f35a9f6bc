//! A run's events and times, each with its value in every repeat.

pub mod ratios;
mod values;

pub use values::RepeatValues;

use crate::events::{self, CPU_TIME, CanonicalName, EventKind};
use crate::model::{IndexMap, RepeatStatistic, Target, round_decimal_sum};
use crate::tables::{RepeatRow, ToolMetricRow, TotalRow};
use foldhash::{HashMap, HashSet};
use runlens_plugin_api::figures::nanoseconds;
use runlens_plugin_api::{Job, Number, Result};
use smol_str::SmolStr;
use std::collections::BTreeSet;

pub const ELAPSED: &str = "elapsed time";
pub const WINDOW: &str = "measuring window";
/// The noise floor of a count: a smaller difference may be random even if the variance is low.
pub const COUNT_FLOOR: f64 = 100.0;
/// The noise floor of user and system time, which the kernel attributes by timer ticks.
pub const MODE_FLOOR_NS: f64 = 2e7;
/// The maximum sum of the running percentages of a hybrid CPU's core types that rounding explains.
const MAX_TOTAL_RUNNING_PCT: f64 = 105.0;

pub struct Event {
    pub kind: &'static EventKind,
    pub unit: SmolStr,
    pub values: RepeatValues,
    pub is_unsupported: bool,
    /// Set if its counter was multiplexed, in which case perf scaled its values up.
    pub running_pct: Option<f64>,
    /// For one core type of a hybrid CPU, the name of the total over all core types.
    pub part_of: Option<SmolStr>,
    /// Whether kernel mode was excluded. The modifier `:u` has been removed from the name.
    pub is_user_only: bool,
    /// Whether it is the total of core types whose running times overlap, and may be too small.
    pub is_lower_bound: bool,
    /// The standard error that `perf stat -r` states, as a fraction of the value.
    pub relative_error: Option<f64>,
}

impl Event {
    /// Returns `true` if the event has values that cover all core types.
    pub fn is_run_total(&self) -> bool {
        self.part_of.is_none() && !self.values.is_empty()
    }
}

/// An event of [`Run::iter_events`].
pub struct IndexedEvent<'a> {
    /// The index in [`Run::events`].
    pub index: usize,
    pub name: &'a str,
    pub event: &'a Event,
}

/// An event that matches a pattern of `events.tsv`.
pub struct KnownEvent<'a> {
    pub name: &'a str,
    pub event: &'a Event,
    canonical_name: &'a CanonicalName,
}

pub struct Run {
    pub events: IndexMap<SmolStr, Event>,
    /// The index in `events` and the canonical name of each event whose kind is known.
    known_events: Vec<(usize, CanonicalName)>,
    /// Map from an event's name in the file to its name in `events`, where they differ.
    renamed_events: HashMap<SmolStr, SmolStr>,
    /// The repeats that did not fail, or all if `has_failed`. There is at least one.
    pub repeats: Vec<RepeatRow>,
    pub tool_metrics: Vec<ToolMetricRow>,
    /// Whether every repeat crashed or is truncated.
    pub has_failed: bool,
    /// Whether the counts may be sums over an unknown number of runs.
    pub may_be_summed: bool,
}

impl Run {
    pub fn read(job: &Job, input_index: usize) -> Result<Self> {
        let mut repeats = RepeatRow::read_all(job, input_index)?;
        let has_failed = repeats.iter().all(|repeat| !repeat.failure.is_empty());
        repeats.retain(|repeat| has_failed || repeat.failure.is_empty());
        let repeats_by_index: HashMap<_, _> =
            repeats.iter().map(|repeat| (repeat.repeat, repeat)).collect();
        let mut totals = TotalRow::read_all(job, input_index)?;
        totals.retain(|total| repeats_by_index.contains_key(&total.repeat));
        let mut tool_metrics = ToolMetricRow::read_all(job, input_index)?;
        tool_metrics.retain(|metric| repeats_by_index.contains_key(&metric.repeat));
        let mut run = Self {
            events: IndexMap::default(),
            known_events: Vec::new(),
            renamed_events: find_common_names(&totals),
            repeats: Vec::new(),
            tool_metrics,
            has_failed,
            may_be_summed: repeats
                .iter()
                .any(|repeat| repeat.statistic == RepeatStatistic::PossibleSum),
        };
        run.events.reserve(totals.len() / repeats.len().max(1));
        for total in totals {
            let repeat = repeats_by_index[&total.repeat];
            run.add_total(total, repeat);
        }
        run.repeats = repeats;
        Ok(run)
    }

    /// Returns the name in `events` of the event that the file calls `printed_name`.
    pub fn get_event_name<'a>(&'a self, printed_name: &'a str) -> &'a str {
        self.renamed_events.get(printed_name).map_or(printed_name, |name| name)
    }

    fn add_total(&mut self, total: TotalRow, repeat: &RepeatRow) {
        let part_of = total.part_of.as_ref().map(|name| SmolStr::new(self.get_event_name(name)));
        let new_name = self.renamed_events.get(&total.event);
        let entry = self.events.entry(new_name.unwrap_or(&total.event).clone());
        let index = entry.index();
        let event = entry.or_insert_with(|| {
            let kind = events::classify_event(&total.event);
            if !kind.topic.is_empty() {
                self.known_events.push((index, events::canonicalize_name(&total.event)));
            }
            Event {
                kind,
                unit: SmolStr::default(),
                values: RepeatValues::default(),
                is_unsupported: total.not_supported_rows > 0,
                running_pct: None,
                part_of: None,
                // The clocks ignore modifiers.
                is_user_only: new_name.is_some()
                    && events::is_user_only(&events::canonicalize_name(&total.event).modifiers)
                    && !events::is_time(&total.event),
                is_lower_bound: false,
                relative_error: None,
            }
        });
        let (mut value, unit) = convert_time_unit(&total, event.kind);
        if event.values.is_empty() {
            event.unit = unit;
        }
        // perf prints a time of zero in either mode as not counted.
        if total.not_counted_rows > 0 && event.kind.topic == events::MODE_TIME {
            value = value.or(Some(Number::Int(0)));
        }
        if let (RepeatStatistic::Sum, Some(run_count)) = (repeat.statistic, repeat.times.run_count)
        {
            value = value
                .map(|sum| Number::Real(round_decimal_sum(sum.as_f64() / f64::from(run_count))));
        }
        if let Some(value) = value {
            event.values.insert(total.repeat, value);
        }
        event.is_lower_bound |= total.running_pct > Some(MAX_TOTAL_RUNNING_PCT);
        event.relative_error = compute_relative_error(&total, repeat);
        event.running_pct = [event.running_pct, total.running_pct]
            .into_iter()
            .flatten()
            .filter(|&percent| percent < 100.0)
            .reduce(f64::min);
        event.part_of = part_of.or(event.part_of.take());
    }

    pub fn get_target(&self) -> Target {
        self.repeats[0].target
    }

    /// Returns the events that satisfy [`Event::is_run_total`].
    pub fn iter_events(&self) -> impl Iterator<Item = IndexedEvent<'_>> {
        self.events
            .iter()
            .enumerate()
            .filter(|(_, (_, event))| event.is_run_total())
            .map(|(index, (name, event))| IndexedEvent { index, name, event })
    }

    /// Returns the subset of [`Self::iter_events`] whose kind is known.
    pub fn iter_known_events(&self) -> impl Iterator<Item = KnownEvent<'_>> {
        self.known_events.iter().filter_map(|(index, canonical_name)| {
            let (name, event) = self.events.get_index(*index)?;
            event.is_run_total().then_some(KnownEvent { name, event, canonical_name })
        })
    }

    /// Returns the values of the first known event that satisfies `predicate`, with times in
    /// nanoseconds. Separate counts of user and kernel mode are added.
    fn find_values(&self, predicate: impl Fn(&KnownEvent) -> bool) -> RepeatValues {
        let matches: Vec<_> = self.iter_known_events().filter(|known| predicate(known)).collect();
        // One core type's count is not representative of a run that used several.
        let core_pmus: BTreeSet<_> = matches
            .iter()
            .filter_map(|known| Some(events::split_core_pmu(known.name)?.0))
            .collect();
        if core_pmus.len() > 1 {
            return RepeatValues::default();
        }
        let find_with_modes = |expected_modes: &str| {
            let has_expected_modes = |known: &&KnownEvent| {
                let modifiers = &known.canonical_name.modifiers;
                ['u', 'k']
                    .into_iter()
                    .all(|mode| modifiers.contains(mode) == expected_modes.contains(mode))
            };
            let event = matches.iter().find(has_expected_modes)?.event;
            Some(match nanoseconds(&event.unit) {
                Some(unit_ns) => event.values.scale(unit_ns).round(),
                None => event.values.clone(),
            })
        };
        find_with_modes("")
            .or_else(|| find_with_modes("uk"))
            .or_else(|| ["u", "k"].into_iter().filter_map(find_with_modes).reduce(|a, b| a.add(&b)))
            .unwrap_or_default()
    }

    pub fn find_by_topic(&self, topic: &str) -> RepeatValues {
        self.find_values(|known| known.event.kind.topic == topic)
    }

    pub fn find_by_name(&self, canonical_name: &str) -> RepeatValues {
        debug_assert!(
            events::is_known_event(canonical_name),
            "no pattern in events.tsv matches `{canonical_name}`"
        );
        self.find_values(|known| known.canonical_name.event == canonical_name)
    }

    /// Returns the result of `get_seconds` for each repeat, in nanoseconds.
    fn collect_times(&self, get_seconds: impl Fn(&RepeatRow) -> Option<f64>) -> RepeatValues {
        self.repeats
            .iter()
            .filter_map(|row| Some((row.repeat, (get_seconds(row)? * 1e9).round())))
            .collect()
    }

    /// Returns the elapsed time of the table `repeats`, in nanoseconds.
    pub fn get_reported_elapsed(&self) -> RepeatValues {
        self.collect_times(|repeat| repeat.times.elapsed)
    }

    /// Returns the time from the start of the measurement to its end, in nanoseconds.
    pub fn get_window(&self) -> RepeatValues {
        self.get_reported_elapsed().or_else(|| self.find_by_name("duration_time"))
    }

    /// Returns the time in which the counts accrued, in nanoseconds.
    pub fn get_counting_time(&self) -> RepeatValues {
        self.collect_times(|repeat| repeat.times.counted).or_else(|| self.get_window())
    }

    /// Returns the elapsed time in nanoseconds, or no values if perf was attached to running tasks.
    pub fn get_elapsed(&self) -> RepeatValues {
        if self.get_target() == Target::Attached {
            RepeatValues::default()
        } else {
            self.get_window()
        }
    }

    /// Returns the CPU time in nanoseconds, or no values if the clocks include idle time.
    pub fn get_cpu_time(&self) -> RepeatValues {
        if self.get_target() == Target::Cpus {
            return RepeatValues::default();
        }
        self.find_by_topic(CPU_TIME).or_else(|| self.get_user_time().add(&self.get_system_time()))
    }

    /// Returns the cycles in user and kernel mode, or no values if only a part of them is known.
    pub fn get_cycles_in_all_modes(&self) -> RepeatValues {
        let iter_cycles =
            || self.iter_known_events().filter(|known| known.event.kind.topic == events::CYCLES);
        let has_mode = |mode| {
            iter_cycles().any(|known| {
                let modifiers = &known.canonical_name.modifiers;
                modifiers.contains(mode) || !modifiers.contains(['u', 'k'])
            })
        };
        if has_mode('u') && has_mode('k') && !iter_cycles().any(|known| known.event.is_lower_bound)
        {
            self.find_by_topic(events::CYCLES)
        } else {
            RepeatValues::default()
        }
    }

    /// Returns the CPU time in user mode, in nanoseconds.
    pub fn get_user_time(&self) -> RepeatValues {
        self.collect_times(|repeat| repeat.times.user).or_else(|| self.find_by_name("user_time"))
    }

    /// Returns the CPU time in kernel mode, in nanoseconds.
    pub fn get_system_time(&self) -> RepeatValues {
        self.collect_times(|repeat| repeat.times.system)
            .or_else(|| self.find_by_name("system_time"))
    }
}

/// Returns a map from event names to the names under which they pair with those of other runs: with
/// no alias, and no modifier but `k`. A run that has several forms of one event keeps them apart.
fn find_common_names(totals: &[TotalRow]) -> HashMap<SmolStr, SmolStr> {
    let mut forms_by_event = HashMap::<String, IndexMap<&SmolStr, String>>::default();
    for total in totals {
        if let Some((event, modifiers)) = events::normalize_name(&total.event) {
            forms_by_event.entry(event).or_default().insert(&total.event, modifiers);
        }
    }
    let names = totals.iter().map(|total| &*total.event);
    let plain_names: HashSet<_> = names.filter(|name| forms_by_event.contains_key(*name)).collect();
    let mut new_names = HashMap::default();
    for (event, forms) in &forms_by_event {
        if let Some((&name, modifiers)) = forms.first()
            && forms.len() == 1
            && !plain_names.contains(&**event)
        {
            let is_kernel_only = modifiers.contains('k') && !modifiers.contains('u');
            let suffix = if is_kernel_only { ":k" } else { "" };
            new_names.insert(name.clone(), format!("{event}{suffix}").into());
        }
    }
    new_names
}

/// Returns the value and the unit of `total`. Clocks are converted to `ms`, and other times to `ns`,
/// because metrics pair only if their units are equal.
fn convert_time_unit(total: &TotalRow, kind: &EventKind) -> (Option<Number>, SmolStr) {
    let map_value = |convert: &dyn Fn(f64) -> f64| {
        total.value.map(|value| Number::Real(round_decimal_sum(convert(value.as_f64()))))
    };
    let unit_ns = if total.unit.is_empty() { None } else { events::parse_time_unit(&total.unit) };
    match unit_ns {
        Some(1e6) if kind.topic == CPU_TIME => (total.value, "ms".into()),
        _ if kind.topic == CPU_TIME && events::split_statistic(&total.event).0.is_none() => {
            (map_value(&|value| events::convert_clock_to_ms(value, &total.unit)), "ms".into())
        }
        Some(1.0) => (total.value, "ns".into()),
        Some(unit_ns) => (map_value(&|value| value * unit_ns), "ns".into()),
        None => (total.value, total.unit.clone()),
    }
}

/// perf states the standard error of the mean. That of the last run alone is larger by the square root
/// of the number of runs.
fn compute_relative_error(total: &TotalRow, repeat: &RepeatRow) -> Option<f64> {
    let last_run_factor = repeat.times.run_count.map(|run_count| f64::from(run_count).sqrt());
    let factor = match repeat.statistic {
        // The `+-` of one row says nothing about a sum of rows.
        _ if total.row_count > 1 => return None,
        RepeatStatistic::Mean => 1.0,
        RepeatStatistic::LastRun => last_run_factor?,
        RepeatStatistic::Unspecified => last_run_factor.unwrap_or(1.0),
        RepeatStatistic::Single | RepeatStatistic::Sum | RepeatStatistic::PossibleSum => {
            return None;
        }
    };
    Some(factor * total.plus_minus_pct? / 100.0)
}
