//! The objects and parameters in which configurations differ.

use super::configuration::{Configuration, ObjectFamily, TYPE_KEY};
use crate::collections::IndexMap;
use crate::run::names::iter_ancestors;
use crate::run::objects::Role;
use foldhash::HashSet;
use runlens_plugin_api::figures;

/// The table with one row for each [`Difference`].
pub const DIFFERENCES: &str = "config_differences";
/// The type of an object in a run that does not have that object.
pub const NO_OBJECT: &str = "none";
/// The parameters that determine which program runs.
const WORKLOAD_KEYS: [&str; 5] = ["cmd", "executable", "kernel", "object_file", "readfile"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DifferenceKind {
    /// The number of objects in a family.
    Count,
    /// The type of an object, or [`NO_OBJECT`].
    Type,
    /// A parameter that is shown as it is written.
    Plain,
    /// A period in ticks, which is shown as a frequency.
    Clock,
    /// A duration in ticks.
    Latency,
}

impl DifferenceKind {
    fn classify(key: &str, object_type: &str) -> Self {
        let is_dram_timing = key
            .strip_prefix('t')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()));
        match (key, object_type) {
            (TYPE_KEY, _) => Self::Type,
            ("clock", _) => Self::Clock,
            ("static_frontend_latency" | "static_backend_latency" | "command_window", _)
            | ("latency" | "latency_var", "SimpleMemory")
            | ("delay", "Bridge") => Self::Latency,
            _ if is_dram_timing => Self::Latency,
            _ => Self::Plain,
        }
    }
}

/// Formats a clock period in ticks as a frequency: `2.5 GHz`.
pub fn format_frequency(period: f64, ticks_per_second: i64) -> String {
    let hertz = ticks_per_second as f64 / period;
    let scales = [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")];
    let (scale, unit) =
        scales.into_iter().find(|(scale, _)| hertz >= *scale).unwrap_or((1.0, "Hz"));
    format!("{} {unit}", figures::round(hertz / scale, ""))
}

pub struct Difference {
    /// `l2.size`, `l2.type` or `l2 count`.
    pub name: String,
    pub kind: DifferenceKind,
    /// The value in each run. `None` if the run lacks the parameter, or has no configuration.
    pub values: Vec<Option<String>>,
    /// Whether it follows from another difference, as the size of a cache's tags does.
    pub is_redundant: bool,
    ticks_per_second: Vec<i64>,
}

impl Difference {
    pub fn count_distinct_values(&self) -> usize {
        HashSet::from_iter(self.values.iter().flatten()).len()
    }

    /// Returns the value of the run at `index`, with its unit if it is in ticks.
    pub fn format_value(&self, index: usize) -> Option<String> {
        let value = self.values[index].as_deref()?;
        let ticks_per_second = self.ticks_per_second[index];
        let format_ticks = |word: &str| match (self.kind, word.parse::<f64>()) {
            (DifferenceKind::Clock, Ok(ticks)) if ticks > 0.0 => {
                format_frequency(ticks, ticks_per_second)
            }
            (DifferenceKind::Latency, Ok(ticks)) => {
                figures::round(ticks / ticks_per_second as f64, "s")
            }
            _ => word.into(),
        };
        Some(Vec::from_iter(value.split(' ').map(format_ticks)).join(" "))
    }

    /// Returns the key by which differences are listed: first the workload, then CPUs, caches, memories
    /// and clocks, with outer objects before inner ones.
    fn compute_rank(&self) -> (bool, usize, DifferenceKind) {
        let has_role = Role::ALL.iter().any(|role| self.name.starts_with(role.as_str()));
        // The type of an object is a parameter of its parent.
        let depth = self.name.matches('.').count() - usize::from(self.kind == DifferenceKind::Type);
        let key = self.name.rsplit('.').next().unwrap_or_default();
        match self.kind {
            _ if WORKLOAD_KEYS.contains(&key) => (false, 0, DifferenceKind::Count),
            DifferenceKind::Clock => (false, 0, self.kind),
            _ => (!has_role, depth, self.kind),
        }
    }
}

/// Returns `true` if runs with equal `causes` have equal `effects`.
fn is_determined_by<A: PartialEq, B: std::hash::Hash + Eq>(effects: &[A], causes: &[B]) -> bool {
    let mut effect_by_cause = IndexMap::default();
    effects
        .iter()
        .zip(causes)
        .all(|(effect, cause)| *effect_by_cause.entry(cause).or_insert(effect) == effect)
}

struct DifferenceFinder<'a> {
    runs: &'a [&'a Configuration],
    differences: Vec<Difference>,
}

impl<'a> DifferenceFinder<'a> {
    fn push(
        &mut self,
        name: String,
        kind: DifferenceKind,
        values: Vec<Option<String>>,
        is_redundant: bool,
    ) {
        let ticks_per_second = self.runs.iter().map(|run| run.ticks_per_second).collect();
        let difference = Difference { name, kind, values, is_redundant, ticks_per_second };
        if difference.count_distinct_values() > 1 {
            self.differences.push(difference);
        }
    }

    fn get_families(&self, key: &str) -> Vec<Option<&'a ObjectFamily>> {
        self.runs.iter().map(|run| run.families.get(key)).collect()
    }

    /// Applies `describe` to the family of each run that has a configuration.
    fn map_families(
        &self,
        families: &[Option<&ObjectFamily>],
        describe: impl Fn(Option<&ObjectFamily>) -> String,
    ) -> Vec<Option<String>> {
        let pairs = self.runs.iter().zip(families);
        pairs.map(|(run, &family)| (!run.families.is_empty()).then(|| describe(family))).collect()
    }

    /// Compares the presence and the number of the objects of a family. Returns `true` if that has
    /// covered their types.
    fn compare_objects(
        &mut self,
        key: &str,
        name: &str,
        families: &[Option<&ObjectFamily>],
    ) -> bool {
        let count_objects = |family: Option<&ObjectFamily>| {
            family.map_or(0, |family| family.instances.len()).to_string()
        };
        let format_type = |family: Option<&ObjectFamily>| {
            family.map_or(NO_OBJECT.into(), ObjectFamily::format_types)
        };
        let format_presence = |family: Option<&ObjectFamily>| family.is_some().to_string();
        let counts = self.map_families(families, count_objects);
        if counts.iter().flatten().all(|count| Some(count) == counts.iter().flatten().next()) {
            return false;
        }
        let parents = iter_ancestors(key)
            .skip(1)
            .map(|key| self.get_families(key))
            .find(|parents| parents.iter().any(Option::is_some));
        let follows_parent =
            |values: &[Option<String>], describe: &dyn Fn(Option<&ObjectFamily>) -> String| {
                parents.as_ref().is_some_and(|parents| {
                    is_determined_by(values, &self.map_families(parents, describe))
                })
            };
        let presences = self.map_families(families, format_presence);
        let is_count_listed = !follows_parent(&counts, &count_objects)
            && (parents.is_none() || !is_determined_by(&counts, &presences));
        let is_count_redundant =
            is_determined_by(&counts, &presences) || follows_parent(&counts, &format_type);
        let is_type_listed = presences.contains(&Some(false.to_string()))
            && !follows_parent(&presences, &format_presence);
        let is_type_redundant = follows_parent(&presences, &format_type);
        if is_count_listed {
            self.push(format!("{name} count"), DifferenceKind::Count, counts, is_count_redundant);
        }
        if is_type_listed {
            let types = self.map_families(families, format_type);
            self.push(format!("{name}.{TYPE_KEY}"), DifferenceKind::Type, types, is_type_redundant);
        }
        is_type_listed
    }

    fn compare_parameter(&mut self, name: &str, key: &str, families: &[Option<&ObjectFamily>]) {
        let values_by_run = Vec::from_iter(families.iter().map(|family| {
            family.and_then(|family| family.parameters.get(key)).map_or(&[][..], Vec::as_slice)
        }));
        let mut all_values = values_by_run.iter().copied().flatten().map(|(_, value)| value);
        let first_value = all_values.next();
        if all_values.all(|value| Some(value) == first_value) {
            return;
        }
        let object_type = families.iter().flatten().next().map(|family| family.format_types());
        let kind = DifferenceKind::classify(key, &object_type.unwrap_or_default());
        if values_by_run.iter().all(|values| values.iter().all(|(_, value)| *value == values[0].1))
        {
            let values = values_by_run.iter().map(|values| Some(values.first()?.1.clone()));
            return self.push(format!("{name}.{key}"), kind, values.collect(), false);
        }
        // These number the objects, and shift when objects are added.
        if key.ends_with("_id") || ["version", "pid"].contains(&key) {
            return;
        }
        let mut values_by_instance = IndexMap::default();
        for (run_index, (family, values)) in families.iter().zip(values_by_run).enumerate() {
            let Some(family) = family else { continue };
            for (instance_index, value) in values {
                let instance = &family.instances[*instance_index];
                let (_, instance_values) = values_by_instance
                    .entry(&instance.indices)
                    .or_insert_with(|| (&instance.name, vec![None; families.len()]));
                instance_values[run_index] = Some(value.clone());
            }
        }
        for (name, values) in values_by_instance.into_values() {
            self.push(format!("{name}.{key}"), kind, values, false);
        }
    }
}

/// Returns the differences between `runs`, the most significant first.
pub fn find_differences(runs: &[&Configuration]) -> Vec<Difference> {
    let mut finder = DifferenceFinder { runs, differences: Vec::new() };
    let mut names_by_key = IndexMap::default();
    for (key, family) in runs.iter().flat_map(|run| &run.families) {
        names_by_key.entry(key).or_insert(&family.name);
    }
    for (key, name) in names_by_key {
        let families = finder.get_families(key);
        let has_compared_types = finder.compare_objects(key, name, &families);
        let parameter_keys = families.iter().flatten().flat_map(|family| family.parameters.keys());
        for parameter_key in indexmap::IndexSet::<_>::from_iter(parameter_keys) {
            if !has_compared_types || parameter_key != TYPE_KEY {
                finder.compare_parameter(name, parameter_key, &families);
            }
        }
    }
    let mut differences = finder.differences;
    differences.sort_by_cached_key(Difference::compute_rank);
    mark_redundant_parameters(&mut differences);
    differences
}

/// Marks each parameter that repeats the key and the values of an earlier one under the same root object.
fn mark_redundant_parameters(differences: &mut [Difference]) {
    let mut seen = HashSet::default();
    for difference in differences.iter_mut().filter(|difference| {
        matches!(difference.kind, DifferenceKind::Plain | DifferenceKind::Latency)
    }) {
        let Some((object, key)) = difference.name.rsplit_once('.') else { continue };
        let key = if key == "executable" { "cmd" } else { key };
        let root = object.split('.').next().unwrap_or_default();
        difference.is_redundant =
            !seen.insert((root.to_owned(), key.to_owned(), difference.values.clone()));
    }
}
