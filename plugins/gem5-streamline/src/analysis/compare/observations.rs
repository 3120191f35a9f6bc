//! The observations that compare a candidate run with the baseline.

use super::configuration::Part;
use super::differences::{DIFFERENCES, Difference, DifferenceKind, NO_OBJECT, format_frequency};
use super::events::{
    EventChange, EventCounts, NOTABLE_INSTRUCTION_FRACTION, compute_relative_change, rank_changes,
};
use crate::analysis::map::{COVERAGE_PROPERTY, DURATION};
use crate::parameters::HASH_PROPERTY;
use crate::run::objects::Role;
use crate::run::renames::INSTRUCTIONS;
use crate::tables::{DEFAULT_TICKS_PER_SECOND, Dump};
use runlens_plugin_api::figures::{capitalised, counted, exact, rough, round};
use runlens_plugin_api::{Bearing, Explanation, Input, Job, METRICS_PANEL, Result};
use runlens_plugin_common::tables::read_property;

const MAX_NAMED_DIFFERENCES: usize = 4;
const MAX_NAMED_EVENTS: usize = 3;
const MAX_VALUE_BYTES: usize = 40;
/// Minimum relative change in IPC that is named.
const MIN_IPC_FRACTION: f64 = 0.001;

/// The data of a run from which the observations are built.
pub struct RunSummary<'a> {
    input: &'a Input,
    pub parts: Vec<Part>,
    pub ticks_per_second: i64,
    dump_count: usize,
    event_counts: EventCounts,
    /// The dumps that its duration and its counts cover, unless those are all.
    coverage: Option<String>,
    configuration_hash: Option<String>,
}

impl<'a> RunSummary<'a> {
    pub fn read(job: &Job, index: usize, input: &'a Input) -> Result<Self> {
        let dumps = Dump::read(job, index)?;
        Ok(Self {
            input,
            parts: Part::read(job, index)?,
            ticks_per_second: dumps
                .first()
                .map_or(DEFAULT_TICKS_PER_SECOND, |dump| dump.ticks_per_second),
            dump_count: dumps.iter().filter(|dump| dump.is_complete).count(),
            event_counts: EventCounts::read(job, index)?,
            coverage: read_property(job, index, COVERAGE_PROPERTY)?,
            configuration_hash: read_property(job, index, HASH_PROPERTY)?,
        })
    }
}

/// The baseline and the candidate, in that order.
struct Pair<'a> {
    runs: [&'a RunSummary<'a>; 2],
    names: [&'a str; 2],
}

/// Returns the observations on the candidate `runs[1]`, each with its weight.
pub fn explain_pair(runs: [&RunSummary; 2], differences: &[Difference]) -> Vec<Explanation> {
    let pair = Pair { runs, names: runs.map(|run| &*run.input.name) };
    let create_note = |text| Explanation::new(Bearing::Remark, text);
    let mut explanations = Vec::from_iter(pair.describe_coverage().map(create_note));
    let (configuration, is_different) = pair.describe_configurations(differences);
    let configuration = create_note(configuration).shown_in(DIFFERENCES, "");
    let configuration_index = explanations.len();
    explanations.extend(pair.describe_region_instructions());
    let events = pair.describe_events();
    let has_ranked_events = events.is_some();
    explanations.extend(events.into_iter().flatten());
    explanations.extend(pair.describe_unequal_regions().map(create_note));
    explanations
        .insert(if is_different { configuration_index } else { explanations.len() }, configuration);
    // Below a weight of 1, the engine adds its generic list of changes.
    let max_weight = if has_ranked_events { 1.0 } else { 0.9 };
    for (rank, explanation) in (1..).zip(&mut explanations) {
        explanation.weight = max_weight / f64::from(rank);
    }
    explanations
}

/// Formats two values with three digits, or with all digits if that makes them look equal.
fn format_values(values: [f64; 2]) -> [String; 2] {
    let candidates = [rough, round].map(|format| values.map(|value| format(value, "")));
    let distinct = candidates.into_iter().find(|[a, b]| a != b);
    distinct.unwrap_or_else(|| values.map(|value| exact(value, "")))
}

fn truncate_value(value: String) -> String {
    if value.len() > MAX_VALUE_BYTES {
        format!("…{}", &value[value.ceil_char_boundary(value.len() - MAX_VALUE_BYTES)..])
    } else if value.is_empty() {
        "(empty)".into()
    } else {
        value
    }
}

fn format_difference(difference: &Difference) -> String {
    let [a, b] = [0, 1].map(|index| difference.format_value(index).unwrap_or_default());
    let object = difference.name.rsplit_once('.').map_or("", |(object, _)| object);
    match (difference.kind, &*a, &*b) {
        (DifferenceKind::Type, NO_OBJECT, _) => format!("{object} ({b}) added"),
        (DifferenceKind::Type, _, NO_OBJECT) => format!("{object} ({a}) removed"),
        _ => {
            let [short_a, short_b] = [a.clone(), b.clone()].map(truncate_value);
            let [a, b] = if short_a == short_b { [a, b] } else { [short_a, short_b] };
            format!("{} {a} → {b}", difference.name)
        }
    }
}

fn format_list(descriptions: &[String]) -> String {
    let (named, omitted) = descriptions.split_at(descriptions.len().min(MAX_NAMED_DIFFERENCES));
    match omitted.len() {
        0 => named.join(", "),
        omitted_count => format!("{} and {omitted_count} more", named.join(", ")),
    }
}

impl Pair<'_> {
    /// Returns the scope and both values of each metric called `name`.
    fn list_changes(&self, name: &str) -> impl Iterator<Item = (&str, [Option<f64>; 2])> {
        let changes = self.runs[1].input.changes.iter().filter(move |change| change.name == name);
        changes.map(|change| (&*change.scope, change.values))
    }

    fn get_values(&self, name: &str, scope: &str) -> Option<[f64; 2]> {
        let (_, [a, b]) = self.list_changes(name).find(|(other_scope, _)| *other_scope == scope)?;
        Some([a?, b?])
    }

    /// Returns the name of each region, and its duration in each run.
    fn list_regions(&self) -> impl Iterator<Item = (&str, [Option<f64>; 2])> {
        self.list_changes(DURATION).filter(|(scope, _)| !scope.is_empty())
    }

    fn describe_coverage(&self) -> Option<String> {
        let [baseline_name, candidate_name] = self.names;
        match self.runs.map(|run| run.coverage.as_deref()) {
            [None, None] => None,
            [Some(a), Some(b)] if a == b => {
                Some(format!("The comparison covers only {a} of each run."))
            }
            coverages => {
                let [a, b] = coverages.map(|coverage| coverage.unwrap_or("all dumps"));
                Some(format!(
                    "The comparison covers {a} of {baseline_name} and {b} of {candidate_name}."
                ))
            }
        }
    }

    fn describe_unequal_regions(&self) -> Option<String> {
        let mut regions = self.list_regions();
        let is_numbered = |scope: &str| scope.starts_with("dump ");
        let has_numbered_pair =
            regions.any(|(scope, durations)| is_numbered(scope) && !durations.contains(&None));
        let has_unpaired_region =
            self.list_regions().any(|(_, durations)| durations.contains(&None));
        let [a, b] = self.runs.map(|run| run.dump_count);
        (has_numbered_pair && has_unpaired_region && a != b).then(|| {
            format!(
                "{} has {} and {} has {b}, so dumps with the same number may cover different parts of the program.",
                self.names[0],
                counted(a, "dump"),
                self.names[1]
            )
        })
    }

    /// Returns the text, and `true` if it names a difference.
    fn describe_configurations(&self, differences: &[Difference]) -> (String, bool) {
        let hashes = self.runs.map(|run| run.configuration_hash.as_deref());
        let subject = match hashes {
            [None, None] => "Neither run has a config.ini or config.json".into(),
            [None, _] => format!("{} has no config.ini or config.json", self.names[0]),
            [_, None] => format!("{} has no config.ini or config.json", self.names[1]),
            [Some(a), Some(b)] => {
                let primary = differences.iter().filter(|difference| !difference.is_redundant);
                let descriptions = Vec::from_iter(primary.map(format_difference));
                let text = if !descriptions.is_empty() {
                    format!("The configuration differs: {}.", format_list(&descriptions))
                } else if a == b {
                    "The configurations agree. Directories on the host are not compared.".into()
                } else {
                    "The configurations differ only in the names or connections of objects, or in parameters that one run lacks.".into()
                };
                return (text, !descriptions.is_empty());
            }
        };
        match &self.list_inferred_differences()[..] {
            [] => (format!("{subject}, so the configurations are not compared."), false),
            descriptions => (
                format!(
                    "{subject}, but the statistics show that the machines differ: {}.",
                    format_list(descriptions)
                ),
                true,
            ),
        }
    }

    /// Returns the differences between the machines that the statistics alone show.
    fn list_inferred_differences(&self) -> Vec<String> {
        let mut descriptions = Vec::new();
        for role in Role::ALL.map(Role::as_str) {
            let parts = self
                .runs
                .map(|run| Vec::from_iter(run.parts.iter().filter(|part| part.role == role)));
            if parts[0].len() != parts[1].len() {
                descriptions.push(format!("{role} count {} → {}", parts[0].len(), parts[1].len()));
            }
            if let [Some(a), Some(b)] = parts.each_ref().map(|parts| parts.first())
                && a.model != b.model
            {
                descriptions.push(format!("{role} model {} → {}", a.model, b.model));
            }
        }
        for (scope, periods) in self.list_changes("clock") {
            if let [Some(a), Some(b)] = periods
                && a != b
                && a.min(b) > 0.0
            {
                let a = format_frequency(a, self.runs[0].ticks_per_second);
                let b = format_frequency(b, self.runs[1].ticks_per_second);
                descriptions.push(format!("{scope}.clock {a} → {b}"));
            }
        }
        descriptions
    }

    fn format_instructions(&self, counts: [f64; 2]) -> String {
        let [a, b] = format_values(counts);
        let direction = if counts[1] > counts[0] { "more" } else { "fewer" };
        format!(
            "{} executes {direction} instructions than {}: {b} against {a}",
            self.names[1], self.names[0]
        )
    }

    /// Describes the instructions of the region whose duration has the largest relative change.
    fn describe_region_instructions(&self) -> Option<Explanation> {
        let regions = self
            .list_regions()
            .filter_map(|(scope, [a, b])| Some((scope, compute_relative_change([a?, b?]).abs())));
        let (scope, _) = regions.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let counts = self.get_values(INSTRUCTIONS, scope)?;
        let is_notable = compute_relative_change(counts).abs() >= NOTABLE_INSTRUCTION_FRACTION;
        (is_notable && Some(counts) != self.get_values(INSTRUCTIONS, "")).then(|| {
            let text = format!("In {scope}, {}.", self.format_instructions(counts));
            Explanation::new(Bearing::Remark, text).shown_in(METRICS_PANEL, INSTRUCTIONS)
        })
    }

    /// Returns `None` if the runs lack the counts that rank the events.
    fn describe_events(&self) -> Option<Vec<Explanation>> {
        let event_counts = self.runs.map(|run| &run.event_counts);
        let changes = rank_changes(event_counts, self.get_values(DURATION, "")?)?;
        // The headline may be about one region, and these observations are not.
        let prefix = if self.list_regions().next().is_none() {
            ""
        } else if self.runs.iter().any(|run| run.coverage.is_some()) {
            "Over all compared dumps, "
        } else {
            "Over the whole run, "
        };
        let create_note = |clause: String, metric: &str| {
            Explanation::new(Bearing::Remark, format!("{prefix}{clause}."))
                .shown_in(METRICS_PANEL, metric)
        };
        let format_direction = |[a, b]: [f64; 2]| if b > a { "rose" } else { "fell" };
        let mut explanations = Vec::new();
        for (rank, &EventChange { name, metric, counts, .. }) in changes.iter().enumerate() {
            if name == INSTRUCTIONS {
                explanations.push(create_note(self.format_instructions(counts), metric));
            } else if rank < MAX_NAMED_EVENTS {
                let name = if prefix.is_empty() { capitalised(name) } else { name.into() };
                let [a, b] = format_values(counts);
                let size = rough((counts[1] - counts[0]).abs(), "");
                let clause =
                    format!("{name} {} by {size}, from {a} to {b}", format_direction(counts));
                explanations.push(create_note(clause, metric));
            }
        }
        let ipcs = [event_counts[0].compute_ipc()?, event_counts[1].compute_ipc()?];
        if compute_relative_change(ipcs).abs() >= MIN_IPC_FRACTION {
            let [a, b] = format_values(ipcs);
            explanations.push(create_note(
                format!("IPC {} from {a} to {b}", format_direction(ipcs)),
                "IPC",
            ));
        }
        Some(explanations)
    }
}
