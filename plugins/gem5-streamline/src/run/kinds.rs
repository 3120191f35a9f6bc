//! Distinguishes counts from levels, and expresses gem5's ratios as formulas over counts.

use super::names::{split_object, split_subname, to_snake_case};
use super::renames::INSTRUCTIONS;
use super::stats::Stats;
use crate::formula::Formula;

/// In a formula, these stats evaluate to the exact duration, which gem5 prints with too few digits.
pub const DURATION_STATS: [&str; 2] = ["sim_seconds", "simSeconds"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Additive over time, so that a cumulative dump's predecessor can be subtracted.
    Count,
    /// A ratio, a mean, a size or a setting.
    Level,
}

const LEVEL_SUBNAMES: [&str; 8] =
    ["mean", "gmean", "stdev", "min_value", "max_value", "bucket_size", "max_bucket", "min_bucket"];
const LEVEL_UNITS: [&str; 4] = ["Ratio", "Watt", "Volt", "Celsius"];
/// A stat whose name contains one of these words is a level.
const LEVEL_WORDS: [&str; 25] = [
    "rate",
    "ratio",
    "avg",
    "average",
    "ipc",
    "cpi",
    "bw",
    "bandwidth",
    "util",
    "utilization",
    "percent",
    "pct",
    "fraction",
    "occ",
    "occupancies",
    "tagsinuse",
    "clock",
    "voltage",
    "freq",
    "fanout",
    "warmup",
    "host",
    "final",
    "max",
    "min",
];
/// A stat with a fractional value can be a count only if its name contains one of these words.
const FRACTIONAL_COUNT_WORDS: [&str; 5] = ["cycles", "seconds", "energy", "ticks", "latency"];
const IPC_AND_CPI_STATS: [&str; 6] =
    ["ipc", "cpi", "ipc_total", "cpi_total", "totalIpc", "totalCpi"];
/// The name suffixes of a ratio, its numerator and its denominator. An empty denominator is the duration.
const RATIO_SUFFIXES: [[&str; 3]; 16] = [
    ["mshr_miss_rate", "mshr_misses", "accesses"],
    ["MshrMissRate", "MshrMisses", "Accesses"],
    ["mshrMissRate", "mshrMisses", "accesses"],
    ["avg_miss_latency", "miss_latency", "misses"],
    ["AvgMissLatency", "MissLatency", "Misses"],
    ["avgMissLatency", "missLatency", "misses"],
    ["miss_rate", "misses", "accesses"],
    ["MissRate", "Misses", "Accesses"],
    ["missRate", "misses", "accesses"],
    ["bw_read", "bytes_read", ""],
    ["bwRead", "bytesRead", ""],
    ["bw_write", "bytes_written", ""],
    ["bwWrite", "bytesWritten", ""],
    ["bw_total", "bytes_read + bytes_written", ""],
    ["bwTotal", "bytesRead + bytesWritten", ""],
    ["avgQLat", "totQLat", "readBursts"],
];

impl Stats {
    /// Returns the kind of a stat. `has_fraction` is whether any dump prints a fractional value for it.
    pub fn classify(&self, stat_index: usize, has_fraction: bool) -> Kind {
        let info = &self.infos[stat_index];
        let (base, subname) = split_subname(&info.name);
        if subname.is_some_and(|subname| LEVEL_SUBNAMES.contains(&subname)) {
            return Kind::Level;
        }
        if subname.is_some() && self.contains(&format!("{base}::samples")) {
            return Kind::Count;
        }
        let stat = to_snake_case(split_object(base).1);
        let has_any_word = |words: &[&str]| stat.split('_').any(|word| words.contains(&word));
        let is_level = info.unit.contains('/')
            || LEVEL_UNITS.contains(&&*info.unit)
            || stat.ends_with("_in_use")
            || has_any_word(&LEVEL_WORDS)
            || (has_fraction && !has_any_word(&FRACTIONAL_COUNT_WORDS));
        if is_level { Kind::Level } else { Kind::Count }
    }

    /// Returns the formula by which gem5 computes the ratio `name`, if it is known and the run has its denominator.
    pub fn find_ratio_formula(&self, name: &str) -> Option<Formula> {
        let (base, subname) = split_subname(name);
        let (object, stat) = split_object(base);
        if IPC_AND_CPI_STATS.contains(&stat) {
            let cpu = object.strip_suffix(".commitStats0").unwrap_or(object);
            let cycles = self.find_stat(format!("{cpu}.numCycles"))?;
            let instructions = self.find_cpu_quantity(cpu, INSTRUCTIONS)?;
            return Some(if stat.to_lowercase().contains("ipc") {
                Formula::quotient(instructions, cycles)
            } else {
                Formula::quotient(cycles, instructions)
            });
        }
        let (prefix, [_, numerator, denominator]) = RATIO_SUFFIXES
            .iter()
            .find_map(|suffixes| Some((base.strip_suffix(suffixes[0])?, suffixes)))?;
        let expand_suffix = |suffix: &str| match subname {
            Some(subname) => format!("{prefix}{suffix}::{subname}"),
            None => format!("{prefix}{suffix}"),
        };
        let numerator = Formula::parse(numerator).ok()?.rename_stats(expand_suffix);
        let denominator = match *denominator {
            "" => Formula::Stat(DURATION_STATS[0].into()),
            suffix => self.find_stat(expand_suffix(suffix))?,
        };
        Some(Formula::quotient(numerator, denominator))
    }

    fn find_stat(&self, name: String) -> Option<Formula> {
        self.contains(&name).then_some(Formula::Stat(name))
    }
}
