//! The roles and models of simulated objects, and their detection from the stats that they print.

use super::names::{mask_indices, normalize_name, split_object};
use super::stats::Stats;

/// Stats that only the O3 CPU prints.
const O3_MARKER_STATS: [&str; 8] = [
    "commit.commitSquashedInsts",
    "commit.branchMispredicts",
    "commit.committedInsts",
    "commit.instsCommitted",
    "commit.COM:count",
    "rename.renamedInsts",
    "iq.iqInstsIssued",
    "instsIssued",
];
/// Stats that only the Minor CPU prints.
const MINOR_MARKER_STATS: [&str; 5] = [
    "discardedOps",
    "numDiscardedOps",
    "fetch2.intInstructions",
    "fetch2.int_instructions",
    "tickCycles",
];

/// The implementation of an object, which determines the names of its stats. CPU models are ordered by detail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Model {
    Simple,
    Minor,
    O3,
    Classic,
    Ruby,
    Memory,
}

impl Model {
    pub const ALL: [Self; 6] =
        [Self::Simple, Self::O3, Self::Minor, Self::Classic, Self::Ruby, Self::Memory];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Simple => "simple",
            Self::Minor => "minor",
            Self::O3 => "o3",
            Self::Classic => "classic",
            Self::Ruby => "ruby",
            Self::Memory => "memory",
        }
    }

    pub fn is_cpu(self) -> bool {
        self <= Self::O3
    }

    /// Returns `true` if both models are CPUs, both caches, or both memories.
    pub fn has_same_category(self, other: Self) -> bool {
        self.is_cpu() == other.is_cpu() && (self == Self::Memory) == (other == Self::Memory)
    }
}

/// The position of an object in the memory hierarchy, ordered from the CPU outward.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Cpu,
    L1i,
    L1d,
    L2,
    L3,
    Memory,
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Cpu, Self::L1i, Self::L1d, Self::L2, Self::L3, Self::Memory];

    /// Returns the identifier that tables and metric scopes use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::L1i => "l1i",
            Self::L1d => "l1d",
            Self::L2 => "l2",
            Self::L3 => "l3",
            Self::Memory => "memory",
        }
    }

    pub fn display_name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::L1i => "L1 instruction cache",
            Self::L1d => "L1 data cache",
            Self::L2 => "L2 cache",
            Self::L3 => "L3 cache",
            Self::Memory => "memory",
        }
    }

    /// Returns the role that a conventional object name such as `dcache` or `switch_cpus3` implies.
    pub fn from_path_component(component: &str) -> Option<Self> {
        let name = normalize_name(mask_indices(component).trim_end_matches('#'));
        let name = name.strip_prefix("switch").unwrap_or(&name);
        let level =
            ["caches", "cache"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
        Some(match (name, level) {
            ("cpu" | "cpus" | "core" | "cores", _) => Self::Cpu,
            ("physmem" | "memctrl" | "memctrls" | "dram" | "nvm" | "memory", _) => Self::Memory,
            ("icache" | "icaches" | "instcache", _) | (_, "l1i" | "il1" | "l0i" | "l1inst") => {
                Self::L1i
            }
            ("dcache" | "dcaches" | "datacache", _) | (_, "l1d" | "dl1" | "l0d" | "l1data") => {
                Self::L1d
            }
            (_, "l2" | "l2c" | "l2s" | "ul2") => Self::L2,
            (_, "l3" | "l3c" | "l3s" | "llc" | "hnf" | "hnfnodes") => Self::L3,
            _ => return None,
        })
    }
}

/// A CPU, cache or memory.
#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    pub path: String,
    pub model: Model,
    pub role: Role,
    /// Its index among the objects of its role.
    pub index: usize,
}

/// Returns the paths of the objects that print a stat that satisfies `predicate`, in natural order.
pub fn find_objects_with_stat(stats: &Stats, predicate: impl Fn(&str) -> bool) -> Vec<&str> {
    let mut paths: Vec<_> = stats
        .iter_names()
        .map(split_object)
        .filter(|(object, stat)| !object.is_empty() && predicate(stat))
        .map(|(object, _)| object)
        .collect();
    paths.sort_by(|a, b| natord::compare(a, b));
    paths.dedup();
    paths
}

pub fn find_cpu_paths(stats: &Stats) -> Vec<&str> {
    let mut paths = find_objects_with_stat(stats, |stat| stat == "numCycles");
    // A checker CPU is a child of the CPU that it checks.
    paths.retain(|path| !stats.contains(&format!("{}.numCycles", split_object(path).0)));
    paths
}

pub fn detect_cpu_model(stats: &Stats, cpu_path: &str) -> Model {
    let prints_any =
        |names: &[&str]| names.iter().any(|name| stats.contains(&format!("{cpu_path}.{name}")));
    if prints_any(&O3_MARKER_STATS) {
        Model::O3
    } else if prints_any(&MINOR_MARKER_STATS) {
        Model::Minor
    } else {
        Model::Simple
    }
}

/// Returns the canonical name of an object, which is equal in all runs: `cpu0` or `l2.1`.
pub fn format_scope(role: &str, index: usize) -> String {
    let separator = if role.starts_with('l') { "." } else { "" };
    format!("{role}{separator}{index}")
}
