//! Determines which functions of several runs are the same code.
//!
//! A compiler may split a function into fragments, such as clones and outlined OpenMP regions.
//! Fragments are paired by source lines where possible, and summed otherwise.

use super::run::ComparedRun;
use crate::analysis::categories::Category;
use crate::model::{Function, IndexMap};
use crate::names;
use std::cmp::Reverse;

/// Minimum Jaccard index of the lines of two source ranges that are the same code.
const MIN_LINE_OVERLAP: f64 = 0.5;
/// Maximum number of fragments of a function that are paired by source lines.
const MAX_FRAGMENT_COUNT: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum PairingRule {
    Name,
    SummedFragments,
    SourceLines,
    /// The parameter `pairs`.
    Manual,
}

impl PairingRule {
    pub fn get_label(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::SummedFragments => "pieces added up",
            Self::SourceLines => "source lines",
            Self::Manual => "your choice",
        }
    }
}

/// The functions of all runs that are the same code.
pub struct PairedRow {
    pub name: String,
    pub category: Category,
    pub rule: PairingRule,
    /// For each run, the indices of its functions, by descending coverage.
    pub function_indices: Vec<Vec<usize>>,
}

impl PairedRow {
    fn new(name: String, category: Category, rule: PairingRule, run_count: usize) -> Self {
        Self { name, category, rule, function_indices: vec![Vec::new(); run_count] }
    }

    pub fn list_functions<'a>(
        &'a self,
        runs: &'a [ComparedRun],
        run_index: usize,
    ) -> impl Iterator<Item = &'a Function> {
        let functions = &runs[run_index].breakdown.profile.functions;
        self.function_indices[run_index].iter().map(move |&index| &functions[index])
    }

    /// Returns `None` if the run has no samples in this row.
    pub fn get_amount(&self, runs: &[ComparedRun], run_index: usize) -> Option<f64> {
        self.list_functions(runs, run_index)
            .filter_map(|function| runs[run_index].breakdown.get_amount(function))
            .reduce(|sum, amount| sum + amount)
    }

    /// Returns the amount in the candidate minus that in the baseline.
    pub fn get_change(&self, runs: &[ComparedRun], candidate_index: usize) -> f64 {
        let get_amount = |run_index| self.get_amount(runs, run_index).unwrap_or(0.0);
        get_amount(candidate_index) - get_amount(0)
    }
}

#[derive(Clone, Copy)]
struct SourceRange<'a> {
    file_name: &'a str,
    first_line: u32,
    last_line: u32,
}

impl<'a> SourceRange<'a> {
    /// Parses `PATH:FIRST-LAST` or `PATH:LINE`.
    fn parse(text: &'a str) -> Option<Self> {
        let (path, lines) = text.trim().rsplit_once(':')?;
        let (first_line, last_line) = lines.split_once('-').unwrap_or((lines, lines));
        let range = Self {
            file_name: path.rsplit('/').next()?,
            first_line: first_line.parse().ok()?,
            last_line: last_line.parse().ok()?,
        };
        (range.first_line <= range.last_line).then_some(range)
    }

    /// Returns the longest range of a list such as `a.c:4-9,b.h:2-2`.
    fn parse_longest(list: &'a str) -> Option<Self> {
        let ranges = list.split([',', ';']).filter_map(Self::parse);
        ranges.max_by_key(|range| range.last_line - range.first_line)
    }

    /// Returns the Jaccard index of the two ranges' lines. It is at most 0 if they are disjoint.
    fn compute_overlap(self, other: Self) -> f64 {
        if self.file_name != other.file_name {
            return 0.0;
        }
        let count_lines = |first: u32, last: u32| f64::from(last) - f64::from(first) + 1.0;
        count_lines(self.first_line.max(other.first_line), self.last_line.min(other.last_line))
            / count_lines(
                self.first_line.min(other.first_line),
                self.last_line.max(other.last_line),
            )
    }
}

/// Returns the index of the element of `ranges` that overlaps `range` most, if it is the same code.
fn find_matching_range(ranges: &[SourceRange], range: SourceRange) -> Option<usize> {
    let get_overlap = |index: usize| ranges[index].compute_overlap(range);
    (0..ranges.len())
        .filter(|&index| get_overlap(index) >= MIN_LINE_OVERLAP)
        .max_by(|&a, &b| get_overlap(a).total_cmp(&get_overlap(b)))
}

/// Returns a row for each source range of `summed_row`, or `None` if a fragment has no range.
fn group_by_source_range(summed_row: &PairedRow, runs: &[ComparedRun]) -> Option<Vec<PairedRow>> {
    let mut ranges = Vec::new();
    let mut rows = Vec::new();
    for (run_index, function_indices) in summed_row.function_indices.iter().enumerate() {
        for &function_index in function_indices {
            let function = &runs[run_index].breakdown.profile.functions[function_index];
            let range = SourceRange::parse_longest(&function.source)?;
            let row_index = find_matching_range(&ranges, range).unwrap_or(rows.len());
            if row_index == rows.len() {
                let SourceRange { file_name, first_line, last_line } = range;
                let name = format!("{} at {file_name}:{first_line}-{last_line}", summed_row.name);
                let rule = PairingRule::SourceLines;
                rows.push(PairedRow::new(name, summed_row.category, rule, runs.len()));
                ranges.push(range);
            }
            rows[row_index].function_indices[run_index].push(function_index);
        }
    }
    Some(rows)
}

/// Splits `summed_row` by source range. Returns `None` unless each run's largest fragment has a
/// match in all other runs, since code that moved far is better compared as a sum.
fn split_by_source_range(summed_row: &PairedRow, runs: &[ComparedRun]) -> Option<Vec<PairedRow>> {
    let summed_indices = &summed_row.function_indices;
    let fragment_count = summed_indices.iter().map(Vec::len).max()?;
    let run_count = summed_indices.iter().filter(|indices| !indices.is_empty()).count();
    if !(2..=MAX_FRAGMENT_COUNT).contains(&fragment_count) || run_count < 2 {
        return None;
    }
    let rows = group_by_source_range(summed_row, runs)?;
    for row in &rows {
        let by_run = || row.function_indices.iter().zip(summed_indices);
        let is_in_all_runs = by_run().all(|(part, all)| part.is_empty() == all.is_empty());
        let has_largest_fragment =
            by_run().any(|(part, all)| !part.is_empty() && part.first() == all.first());
        if has_largest_fragment && !is_in_all_runs {
            return None;
        }
    }
    (rows.len() > 1).then_some(rows)
}

/// Returns a row for each pairing key.
fn group_by_key(runs: &[ComparedRun]) -> Vec<PairedRow> {
    let mut row_by_key = IndexMap::<&str, PairedRow>::default();
    for (run_index, run) in runs.iter().enumerate() {
        for (function_index, key) in run.keys.iter().enumerate() {
            let category = run.breakdown.categories[function_index];
            let row = row_by_key.entry(key).or_insert_with(|| {
                PairedRow::new(key.clone(), category, PairingRule::Name, runs.len())
            });
            row.function_indices[run_index].push(function_index);
            if *key != names::get_pairing_key(&run.breakdown.profile.functions[function_index]) {
                row.rule = PairingRule::Manual;
            } else if row.function_indices[run_index].len() > 1 && row.rule == PairingRule::Name {
                row.rule = PairingRule::SummedFragments;
            }
        }
    }
    row_by_key.into_values().collect()
}

/// Returns the rows by descending absolute change from the baseline.
pub fn pair_functions(runs: &[ComparedRun]) -> Vec<PairedRow> {
    let mut rows = Vec::new();
    for row in group_by_key(runs) {
        match split_by_source_range(&row, runs) {
            Some(split_rows) => rows.extend(split_rows),
            None => rows.push(row),
        }
    }
    let get_max_change = |row: &PairedRow| {
        (1..runs.len()).map(|run_index| row.get_change(runs, run_index).abs()).fold(0.0, f64::max)
    };
    rows.sort_by_cached_key(|row| Reverse(get_max_change(row).to_bits()));
    rows
}
