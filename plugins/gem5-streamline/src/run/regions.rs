//! Groups dumps into regions: the parts of a run that correspond to the same parts of another run.
//!
//! A dump that a timer, an instruction count or a context switch triggered ends at an arbitrary point of
//! the program, so it is joined with the next dump. Every other dump ends a region.

use super::{Stats, Windows, renames};
use crate::formula::{Formula, add};
use crate::tables::{Dump, Relation};
use indexmap::IndexMap;
use runlens_plugin_api::{Number, Result};
use std::ops::Range;

const PERIODIC_REGION_NAME: &str = "periodic dumps";
/// More unlabelled regions than this are assumed to be triggered automatically, and are added up.
const MAX_UNLABELLED_REGION_COUNT: usize = 100;
/// A dump can be negligible only if it is shorter than this fraction of the time that it is compared to.
const MAX_NEGLIGIBLE_FRACTION: f64 = 0.01;
/// Maximum number of instructions between two consecutive `m5` operations.
const MAX_EMPTY_DUMP_INSTRUCTIONS: f64 = 20.0;
/// Maximum number of instructions that a program executes to print its result and exit.
const MAX_EXIT_INSTRUCTIONS: f64 = 100_000.0;
/// A last dump of fewer instructions than this is negligible up to `MAX_BARE_EXIT_FRACTION` of the time.
const MAX_BARE_EXIT_INSTRUCTIONS: f64 = 10_000.0;
const MAX_BARE_EXIT_FRACTION: f64 = 0.2;

#[derive(Debug, Clone, PartialEq)]
pub struct Region {
    pub name: String,
    /// The [`Dump::number`] of each of its dumps, in ascending order.
    pub dump_numbers: Vec<u32>,
    /// The instructions of all CPUs, if they were counted.
    pub instruction_count: Option<Number>,
}

/// The conditions under which consecutive dumps of equal size form a periodic series.
struct SeriesRule {
    min_dump_count: usize,
    /// Maximum relative difference from the size of the first dump.
    tolerance: f64,
    /// Whether unmeasured time may lie between the dumps, as in sampled simulation.
    allows_gaps: bool,
    ignores_labels: bool,
}

/// Two equal durations suffice only if the series then covers the entire run.
const SHORT_TIMER_RULE: SeriesRule =
    SeriesRule { min_dump_count: 2, tolerance: 0.0, allows_gaps: false, ignores_labels: false };
const TIMER_RULES: [SeriesRule; 4] = [
    SeriesRule { min_dump_count: 3, ..SHORT_TIMER_RULE },
    SeriesRule { min_dump_count: 4, tolerance: 0.001, ..SHORT_TIMER_RULE },
    SeriesRule { min_dump_count: 4, allows_gaps: true, ..SHORT_TIMER_RULE },
    SeriesRule { min_dump_count: 5, ignores_labels: true, ..SHORT_TIMER_RULE },
];
const INSTRUCTION_RULE: SeriesRule =
    SeriesRule { min_dump_count: 4, tolerance: 0.01, allows_gaps: true, ignores_labels: false };

/// The complete dumps of a run, and which of them are joined with their successor.
struct Grouping<'a> {
    dumps: &'a [&'a Dump],
    joins_next: Vec<bool>,
}

impl<'a> Grouping<'a> {
    fn new(dumps: &'a [&'a Dump]) -> Self {
        Self { dumps, joins_next: vec![false; dumps.len().saturating_sub(1)] }
    }

    fn from_durations(dumps: &'a [&'a Dump]) -> Self {
        let durations = Vec::from_iter(dumps.iter().map(|dump| dump.count_ticks() as f64));
        let mut grouping = Self::new(dumps);
        grouping.join_series(&durations, &SHORT_TIMER_RULE);
        if dumps.len() <= 2 || !grouping.is_single_group() {
            grouping = Self::new(dumps);
            for rule in &TIMER_RULES {
                grouping.join_series(&durations, rule);
            }
        }
        grouping
    }

    fn is_single_group(&self) -> bool {
        !self.joins_next.contains(&false)
    }

    fn follows_without_gap(&self, index: usize) -> bool {
        let relation = self.dumps.get(index).map(|dump| dump.relation);
        matches!(relation, Some(Relation::Reset | Relation::Cumulative))
    }

    /// Joins each series of equal `sizes`, with the partial periods directly before and after it.
    fn join_series(&mut self, sizes: &[f64], rule: &SeriesRule) {
        let mut start = 0;
        while let Some(&period) = sizes.get(start) {
            let margin = rule.tolerance * period;
            let continues_series = |&index: &usize| {
                (sizes[index] - period).abs() <= margin
                    && (rule.allows_gaps || self.follows_without_gap(index))
            };
            let length = 1 + (start + 1..sizes.len()).take_while(continues_series).count();
            let end = start + length;
            if period > 0.0 && length >= rule.min_dump_count {
                let has_head = start > 0
                    && self.follows_without_gap(start)
                    && self.dumps[start - 1].label.is_empty()
                    && sizes[start - 1] <= period + margin;
                let has_tail = self.follows_without_gap(end) && sizes[end] <= period + margin;
                for index in start - usize::from(has_head)..end - usize::from(!has_tail) {
                    if rule.ignores_labels || self.dumps[index].label.is_empty() {
                        self.joins_next[index] = true;
                    }
                }
            }
            start = end;
        }
    }

    fn join_unlabelled(&mut self) {
        for (joins_next, dump) in self.joins_next.iter_mut().zip(self.dumps) {
            *joins_next |= dump.label.is_empty();
        }
    }

    /// Returns the index range of each group of joined dumps.
    fn list_groups(&self) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        let mut start = 0;
        for index in 0..self.dumps.len() {
            if self.joins_next.get(index) != Some(&true) {
                groups.push(start..index + 1);
                start = index + 1;
            }
        }
        groups
    }

    /// Returns `true` if the dump at `index` covers only the instructions between two `m5` operations, or
    /// the program's exit. Its duration is then unrelated to the workload.
    fn is_negligible(
        &self,
        index: usize,
        instruction_count: Option<Number>,
        total_seconds: f64,
    ) -> bool {
        let dump = self.dumps[index];
        let is_short = |seconds: f64| dump.duration_seconds() < MAX_NEGLIGIBLE_FRACTION * seconds;
        let is_last = index + 1 == self.dumps.len();
        // A last dump that follows a reset may be a small region of interest that ends at the exit.
        let max_instructions = match (is_last, dump.relation) {
            (true, Relation::Cumulative) => MAX_EXIT_INSTRUCTIONS,
            (true, _) => MAX_BARE_EXIT_INSTRUCTIONS,
            (false, _) => MAX_EMPTY_DUMP_INSTRUCTIONS,
        };
        let has_fewer_instructions =
            |limit| instruction_count.is_some_and(|count| count.as_f64() < limit);
        // A dump from tick 0 may be the boot, beside which a region of interest is short too.
        let boot = self.dumps.first().filter(|first| first.window[0] == 0);
        let seconds_after_boot = total_seconds - boot.map_or(0.0, |boot| boot.duration_seconds());
        let is_bare_exit = has_fewer_instructions(MAX_BARE_EXIT_INSTRUCTIONS)
            && dump.duration_seconds() < MAX_BARE_EXIT_FRACTION * seconds_after_boot;
        dump.count_ticks() == 0
            || (has_fewer_instructions(max_instructions) && is_short(total_seconds))
            || (is_last && (is_bare_exit || is_short(seconds_after_boot)))
    }

    /// `instruction_counts` has an entry for each dump, or is empty.
    fn into_regions(mut self, instruction_counts: &[Number]) -> Vec<Region> {
        let sizes = Vec::from_iter(instruction_counts.iter().map(|count| count.as_f64()));
        self.join_series(&sizes, &INSTRUCTION_RULE);
        let dumps = self.dumps;
        let is_unlabelled = |group: &Range<usize>| dumps[group.end - 1].label.is_empty();
        if self.list_groups().into_iter().filter(is_unlabelled).count()
            > MAX_UNLABELLED_REGION_COUNT
        {
            self.join_unlabelled();
        }

        let total_seconds = dumps.iter().map(|dump| dump.duration_seconds()).sum();
        let mut indices_by_name = IndexMap::<String, Vec<usize>>::new();
        let mut series_count = 0;
        // The length of a series differs between runs, so later dumps are numbered from its end.
        let mut last_series: Option<(String, usize)> = None;
        for group in self.list_groups() {
            let dump = dumps[group.end - 1];
            let instruction_count = instruction_counts.get(group.start).copied();
            let name = if !dump.label.is_empty() {
                dump.label.clone()
            } else if group.len() > 1 {
                series_count += 1;
                match series_count {
                    1 => PERIODIC_REGION_NAME.into(),
                    _ => format!("{PERIODIC_REGION_NAME} {series_count}"),
                }
            } else if self.is_negligible(group.start, instruction_count, total_seconds) {
                continue;
            } else if let Some((series_name, series_end)) = &last_series {
                format!("dump {} after {series_name}", group.end - series_end)
            } else {
                format!("dump {}", dump.number)
            };
            if group.len() > 1 {
                last_series = Some((name.clone(), group.end));
            }
            indices_by_name.entry(name).or_default().extend(group);
        }
        let create_region = |(name, indices): (String, Vec<usize>)| Region {
            name,
            dump_numbers: indices.iter().map(|&index| dumps[index].number).collect(),
            instruction_count: indices
                .iter()
                .filter_map(|&index| instruction_counts.get(index).copied())
                .reduce(add),
        };
        indices_by_name.into_iter().map(create_region).collect()
    }
}

/// Returns the regions of the complete dumps, in order of execution. With `has_context_switches`, gem5
/// has dumped at each switch. Every complete dump must still be selected.
pub fn find_regions(stats: &Stats, has_context_switches: bool) -> Result<Vec<Region>> {
    let dumps = Vec::from_iter(stats.iter_selected_dumps());
    let mut grouping = Grouping::from_durations(&dumps);
    if has_context_switches {
        grouping.join_unlabelled();
    }
    let instruction_counts =
        if grouping.is_single_group() { Vec::new() } else { count_instructions(stats)? };
    Ok(grouping.into_regions(&instruction_counts))
}

/// Returns the instructions of each dump, or an empty vector if the run does not count instructions.
fn count_instructions(stats: &Stats) -> Result<Vec<Number>> {
    let global_count = ["simInsts", "sim_insts"].into_iter().find(|name| stats.contains(name));
    let formula = stats.sum_over_cpus(renames::INSTRUCTIONS);
    let Some(formula) = formula.or(global_count.map(|name| Formula::Stat(name.into()))) else {
        return Ok(Vec::new());
    };
    let counts: Option<Vec<_>> = Windows::new(stats, [&formula])?.evaluate_all(&formula).collect();
    Ok(counts.filter(|counts| counts.iter().any(|count| count.as_f64() > 0.0)).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Parses dumps such as `100 _50 70:ROI`: ticks, with `_` for a preceding gap and `:` for a label.
    fn parse_dumps(description: &str) -> Vec<Dump> {
        let mut tick = 0;
        let parse_dump = |(number, word): (u32, &str)| {
            let (length, label) = word.split_once(':').unwrap_or((word, ""));
            let has_gap = length.starts_with('_');
            let start = tick + i64::from(has_gap);
            tick = start + length.trim_start_matches('_').parse::<i64>().unwrap();
            Dump {
                number,
                label: label.into(),
                ticks_per_second: 1000,
                window: [start, tick],
                relation: match (number, has_gap) {
                    (0, _) => Relation::First,
                    (_, true) => Relation::ResetWithGap,
                    (_, false) => Relation::Reset,
                },
                ..Dump::default()
            }
        };
        (0..).zip(description.split_whitespace()).map(parse_dump).collect()
    }

    fn group_dumps(description: &str, instruction_counts: &[i64]) -> Vec<Region> {
        let dumps = parse_dumps(description);
        let dumps = Vec::from_iter(&dumps);
        let counts = Vec::from_iter(instruction_counts.iter().copied().map(Number::Int));
        Grouping::from_durations(&dumps).into_regions(&counts)
    }

    #[test]
    fn dumps_group_into_regions_by_trigger() {
        const MILLION: i64 = 1_000_000;
        let cases: [(&str, &[i64], &str); 17] = [
            ("_80 2200", &[], "dump 0 [0], dump 1 [1]"),
            ("100 100", &[], "dump 0 [0], dump 1 [1]"),
            ("100 100 30", &[], "periodic dumps [0, 1, 2]"),
            ("40 100 100 100 7", &[], "periodic dumps [0, 1, 2, 3, 4]"),
            ("10000 10001 9999 10002 70", &[], "periodic dumps [0, 1, 2, 3, 4]"),
            ("9:a 9:b 9:c 9:d 9:e 2:f", &[], "f [0, 1, 2, 3, 4, 5]"),
            ("9:a 9:b 9:c", &[], "a [0], b [1], c [2]"),
            ("_9 _9 _9", &[], "dump 0 [0], dump 1 [1], dump 2 [2]"),
            ("_9 _9 _9 _9", &[], "periodic dumps [0, 1, 2, 3]"),
            ("5:step 70:io 6:step", &[], "step [0, 2], io [1]"),
            (
                "500:boot 100 100 100 20:ROI 90",
                &[],
                "boot [0], ROI [1, 2, 3, 4], dump 1 after ROI [5]",
            ),
            (
                "70 95 60 88 30",
                &[MILLION, MILLION + 3, MILLION, MILLION, 9000],
                "periodic dumps [0, 1, 2, 3, 4]",
            ),
            ("_90000 80", &[90 * MILLION, MILLION], "dump 0 [0]"),
            ("90000 80", &[90 * MILLION, 40_000], "dump 0 [0], dump 1 [1]"),
            ("90000 80", &[90 * MILLION, 3000], "dump 0 [0]"),
            ("_400 20", &[MILLION, 4000], "dump 0 [0]"),
            ("9000 2 7000", &[MILLION, 1, 2 * MILLION], "dump 0 [0], dump 2 [2]"),
        ];
        for (description, instruction_counts, expected) in cases {
            let regions = group_dumps(description, instruction_counts);
            let format_region =
                |region: &Region| format!("{} {:?}", region.name, region.dump_numbers);
            let actual = Vec::from_iter(regions.iter().map(format_region)).join(", ");
            assert_eq!(actual, expected, "{description}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), ..ProptestConfig::default() })]

        #[test]
        fn each_dump_is_in_at_most_one_region(
            dumps in prop::collection::vec(("_?[0-2](:[ab])?", 0..3i64), 0..12)
        ) {
            let (words, instruction_counts): (Vec<_>, Vec<_>) = dumps.into_iter().unzip();
            let regions = group_dumps(&words.join(" "), &instruction_counts);
            let mut numbers = Vec::from_iter(regions.into_iter().flat_map(|region| region.dump_numbers));
            numbers.sort();
            prop_assert!(numbers.is_sorted_by(|a, b| a < b));
            for (number, word) in (0..).zip(&words) {
                prop_assert!(!word.contains(':') || numbers.contains(&number));
            }
        }
    }
}
