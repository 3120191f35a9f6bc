//! Selects the CPUs to show when the simulation switched between CPU families.

use super::wiring::Wiring;
use crate::run::names::{is_descendant, mask_indices};
use crate::run::objects::{Model, Object, Role, detect_cpu_model, find_cpu_paths};
use crate::run::renames::INSTRUCTIONS;
use crate::run::{Stats, Totals};
use runlens_plugin_api::{Error, Number, Result};
use std::cmp::Reverse;

/// A switched CPU family with a smaller fraction of all instructions only started or ended the run.
const MIN_INSTRUCTION_FRACTION: f64 = 0.001;
/// Substrings that are common in the names of switched CPUs.
const SWITCHED_CPU_MARKERS: [&str; 12] = [
    "switch", "start", "detail", "fast", "kvm", "future", "warm", "atomic", "timing", "o3", "roi",
    "boot",
];

/// The CPUs whose paths differ only in their indices.
#[derive(Debug, Clone)]
pub struct CpuFamily {
    pub name: String,
    /// Never empty.
    pub paths: Vec<String>,
    pub instruction_count: f64,
}

/// The preference for a family among those that replace each other. Fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    is_requested: bool,
    /// The model, and whether the name contains `switch`. `None` below [`MIN_INSTRUCTION_FRACTION`].
    detail: Option<(Model, bool)>,
    instruction_count: u64,
    name_length: Reverse<usize>,
}

pub struct CpuSelection {
    pub selected: Vec<Object>,
    pub excluded: Vec<CpuFamily>,
}

impl CpuSelection {
    /// `requested_family` is the value of the parameter `cpus`, and may be empty.
    pub fn new(
        stats: &Stats,
        totals: &Totals,
        wiring: &Wiring,
        requested_family: &str,
    ) -> Result<Self> {
        let families = find_families(stats, totals);
        if !requested_family.is_empty()
            && families.iter().all(|family| family.name != requested_family)
        {
            let names = Vec::from_iter(families.iter().map(|family| &*family.name)).join(", ");
            return Err(Error::new(format!(
                "the run has no CPUs `{requested_family}`. Set the parameter `cpus` to one of: {names}"
            )));
        }
        let total_instructions: f64 = families.iter().map(|family| family.instruction_count).sum();
        let compute_priority = |family: &CpuFamily| {
            let is_active = family.instruction_count > 0.0
                && family.instruction_count >= MIN_INSTRUCTION_FRACTION * total_instructions;
            Priority {
                is_requested: family.name == requested_family,
                detail: is_active.then(|| {
                    (detect_cpu_model(stats, &family.paths[0]), family.name.contains("switch"))
                }),
                instruction_count: family.instruction_count as u64,
                name_length: Reverse(family.name.len()),
            }
        };
        let mut selection = Self { selected: Vec::new(), excluded: Vec::new() };
        for family in &families {
            let is_superseded = families.iter().any(|other| {
                (other.name == requested_family || are_switched(family, other, wiring))
                    && compute_priority(other) > compute_priority(family)
            });
            if is_superseded {
                selection.excluded.push(family.clone());
            } else {
                selection.select_family(stats, family);
            }
        }
        Ok(selection)
    }

    fn select_family(&mut self, stats: &Stats, family: &CpuFamily) {
        // A CPU that never ran prints too few stats to detect its model.
        let models = family.paths.iter().map(|path| detect_cpu_model(stats, path));
        let model = models.max().unwrap_or(Model::Simple);
        for path in &family.paths {
            let index = self.selected.len();
            self.selected.push(Object { path: path.clone(), model, role: Role::Cpu, index });
        }
    }

    /// Returns the index of the CPU that is or contains `path`, or of the CPU that replaced that one.
    pub fn find_owner(&self, path: &str) -> Option<usize> {
        let is_owner = |cpu_path: &str| path == cpu_path || is_descendant(path, cpu_path);
        self.selected.iter().position(|cpu| is_owner(&cpu.path)).or_else(|| {
            self.excluded
                .iter()
                .find_map(|family| family.paths.iter().position(|cpu| is_owner(cpu)))
        })
    }
}

fn find_families(stats: &Stats, totals: &Totals) -> Vec<CpuFamily> {
    let mut families = Vec::<CpuFamily>::new();
    for path in find_cpu_paths(stats) {
        let instruction_count = stats
            .find_cpu_quantity(path, INSTRUCTIONS)
            .and_then(|formula| totals.evaluate(&formula))
            .map_or(0.0, Number::as_f64);
        let name = mask_indices(path);
        if let Some(family) = families.iter_mut().find(|family| family.name == name) {
            family.instruction_count += instruction_count;
            family.paths.push(path.into());
        } else {
            families.push(CpuFamily { name, paths: vec![path.into()], instruction_count });
        }
    }
    families
}

/// Returns `true` if one family replaced the other, as after fast-forwarding.
fn are_switched(first: &CpuFamily, second: &CpuFamily, wiring: &Wiring) -> bool {
    let has_same_root = first.name.split('.').next() == second.name.split('.').next();
    if !has_same_root || first.paths.len() != second.paths.len() {
        return false;
    }
    match (wiring.get_cpu_id(&first.paths[0]), wiring.get_cpu_id(&second.paths[0])) {
        (Some(first_id), Some(second_id)) => first_id == second_id,
        _ => is_likely_switched(first) || is_likely_switched(second),
    }
}

fn is_likely_switched(family: &CpuFamily) -> bool {
    let path = family.paths[0].to_lowercase();
    SWITCHED_CPU_MARKERS.iter().any(|marker| path.contains(marker))
        || family.instruction_count == 0.0
}
