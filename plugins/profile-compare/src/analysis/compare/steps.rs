//! Selects the changes between two profiles that exceed sampling noise.

use super::attribution::{Attribution, ParallelismChange};
use super::pairing::PairedRow;
use super::run::ComparedRun;
use crate::analysis::categories::Category;
use crate::model::UNKNOWN;

/// Minimum change, as a fraction of the larger total.
const MIN_TOTAL_FRACTION: f64 = 0.02;
/// Minimum change of a sampled amount, as a fraction of its smaller value. Two executions of one
/// program differ by a few percent, which the sampling error does not include.
const MIN_RELATIVE_CHANGE: f64 = 0.05;
const MIN_STANDARD_ERRORS: f64 = 3.0;
/// Minimum fraction of the difference for which the unnamed functions get an observation.
const MIN_OTHER_FUNCTIONS_FRACTION: f64 = 0.1;

pub enum StepKind {
    Function {
        row_index: usize,
        name: String,
    },
    /// The sum of the program's functions that no other step names. Holds their number.
    OtherFunctions(usize),
    Category {
        category: Category,
        dominant_function: Option<String>,
    },
    Parallelism(ParallelismChange),
    UnsampledTime,
}

/// A part of the difference between two runs.
pub struct Step {
    pub kind: StepKind,
    /// The amounts in the baseline and in the candidate.
    pub amounts: [f64; 2],
    /// Its contribution to the duration, if the event measures time.
    pub cost: Option<f64>,
}

impl Step {
    pub fn get_change(&self) -> f64 {
        self.amounts[1] - self.amounts[0]
    }
}

/// Returns the index of the run in which much more of the work has no name, or is not listed.
pub fn find_unsymbolized_run(runs: &[ComparedRun], candidate_index: usize) -> Option<usize> {
    let [baseline, candidate] = [0, candidate_index].map(|run| {
        let breakdown = &runs[run].breakdown;
        let functions = breakdown.profile.functions.iter().zip(&breakdown.categories);
        let named = functions.filter(|(function, category)| {
            function.name != UNKNOWN || **category != Category::Work
        });
        100.0 - named.filter_map(|(function, _)| function.coverage).sum::<f64>()
    });
    let is_asymmetric =
        baseline.max(candidate) > 10.0 && baseline.max(candidate) > 5.0 * baseline.min(candidate);
    is_asymmetric.then_some(if baseline > candidate { 0 } else { candidate_index })
}

struct StepBuilder<'a> {
    runs: &'a [ComparedRun<'a>],
    candidate_index: usize,
    rows: &'a [PairedRow],
    row_costs: Option<&'a [f64]>,
    min_change: f64,
}

impl<'a> StepBuilder<'a> {
    fn new(
        runs: &'a [ComparedRun],
        candidate_index: usize,
        rows: &'a [PairedRow],
        attribution: &'a Attribution,
    ) -> Self {
        let max_total =
            runs[0].breakdown.total_amount.max(runs[candidate_index].breakdown.total_amount);
        let row_costs = attribution.row_costs.as_deref();
        Self { runs, candidate_index, rows, row_costs, min_change: MIN_TOTAL_FRACTION * max_total }
    }

    /// Returns the sum of the rows at `indices`, if its change is significant.
    fn create_step(
        &self,
        indices: &[usize],
        get_kind: impl FnOnce(f64) -> StepKind,
    ) -> Option<Step> {
        let rows = || indices.iter().map(|&index| &self.rows[index]);
        let sum_amounts = |run| {
            rows()
                .filter_map(|row| row.get_amount(self.runs, run))
                .fold(0.0, |sum, amount| sum + amount)
        };
        let amounts = [0, self.candidate_index].map(sum_amounts);
        let change = amounts[1] - amounts[0];
        if change.abs() < self.min_change || change == 0.0 {
            return None;
        }
        let compute_error = |run: usize, amount: f64| {
            let functions = rows().flat_map(|row| row.list_functions(self.runs, run));
            let sample_count = functions.filter_map(|function| function.sample_count).sum();
            self.runs[run].breakdown.compute_sampling_error(amount, sample_count)
        };
        if let Some(baseline_error) = compute_error(0, amounts[0])
            && let Some(candidate_error) = compute_error(self.candidate_index, amounts[1])
            && (change.abs() < MIN_STANDARD_ERRORS * baseline_error.hypot(candidate_error)
                || change.abs() < MIN_RELATIVE_CHANGE * amounts[0].min(amounts[1]))
        {
            return None;
        }
        let cost = self.row_costs.map(|costs| indices.iter().map(|&index| costs[index]).sum());
        Some(Step { kind: get_kind(change), amounts, cost })
    }

    fn list_function_steps(&self) -> impl Iterator<Item = Step> {
        // Where one run has no symbols, a function that only the other run lists has not changed.
        let unsymbolized_run = find_unsymbolized_run(self.runs, self.candidate_index);
        self.rows.iter().enumerate().filter_map(move |(index, row)| {
            let is_comparable = unsymbolized_run.is_none_or(|run| {
                !row.function_indices[run].is_empty() && !row.name.starts_with(UNKNOWN)
            });
            if row.category != Category::Work || !is_comparable {
                return None;
            }
            self.create_step(&[index], |_| StepKind::Function {
                row_index: index,
                name: row.name.clone(),
            })
        })
    }

    fn list_category_steps(&self) -> Vec<Step> {
        let pair = [&self.runs[0], &self.runs[self.candidate_index]];
        // A runtime without symbols hides which of the two it does, so they are merged in both runs.
        let is_runtime_unsymbolized = pair.iter().any(|run| {
            run.breakdown.sum_by_category()[Category::Unnamed as usize] >= self.min_change
        });
        let merge_category = |category| match category {
            Category::Waiting | Category::Dispatch if is_runtime_unsymbolized => Category::Unnamed,
            _ => category,
        };
        let has_same_modes =
            pair[0].get_metadata().sampled_modes == pair[1].get_metadata().sampled_modes;
        let mut steps = Vec::new();
        for category in Category::ALL {
            let is_kernel = matches!(category, Category::Kernel | Category::Faults);
            if category == Category::Work || (is_kernel && !has_same_modes) {
                continue;
            }
            let indices: Vec<_> = (0..self.rows.len())
                .filter(|&index| merge_category(self.rows[index].category) == category)
                .collect();
            steps.extend(self.create_step(&indices, |change| {
                let get_contribution = |row: &PairedRow| {
                    row.get_change(self.runs, self.candidate_index) * change.signum()
                };
                let dominant_row = (indices.iter().map(|&index| &self.rows[index]))
                    .max_by(|a, b| get_contribution(a).total_cmp(&get_contribution(b)));
                let dominant_function = dominant_row.map(|row| row.name.clone());
                StepKind::Category { category, dominant_function }
            }));
        }
        steps
    }
}

/// Returns the program's functions one by one and the rest by category, the most expensive first.
pub fn list_steps(
    runs: &[ComparedRun],
    candidate_index: usize,
    rows: &[PairedRow],
    attribution: &Attribution,
) -> Vec<Step> {
    let builder = StepBuilder::new(runs, candidate_index, rows, attribution);
    let mut steps: Vec<_> = builder.list_function_steps().collect();
    steps.extend(builder.list_category_steps());
    // A run with lost samples has lower amounts whatever the program did.
    steps.retain(|step| {
        let smaller_run = if step.get_change() > 0.0 { 0 } else { candidate_index };
        !runs[smaller_run].get_metadata().has_lost_samples
    });
    if let Some(change) = attribution.parallelism {
        let kind = StepKind::Parallelism(change);
        steps.push(Step { kind, amounts: [0.0, change.cost], cost: Some(change.cost) });
    }
    if let Some(amounts) = attribution.unsampled_times {
        let cost = Some(amounts[1] - amounts[0]);
        steps.push(Step { kind: StepKind::UnsampledTime, amounts, cost });
    }
    let get_size = |step: &Step| step.cost.unwrap_or(step.get_change()).abs();
    steps.sort_by(|a, b| get_size(b).total_cmp(&get_size(a)));
    steps
}

/// Returns the sum of the program's functions that are not among `named_steps`, if it is a
/// significant part of the difference.
pub fn sum_other_functions(
    runs: &[ComparedRun],
    candidate_index: usize,
    rows: &[PairedRow],
    attribution: &Attribution,
    named_steps: &[Step],
) -> Option<Step> {
    let has_lost_samples =
        [0, candidate_index].iter().any(|&run| runs[run].get_metadata().has_lost_samples);
    if has_lost_samples || find_unsymbolized_run(runs, candidate_index).is_some() {
        return None;
    }
    let is_named = |index: usize| {
        let mut kinds = named_steps.iter().map(|step| &step.kind);
        kinds
            .any(|kind| matches!(kind, StepKind::Function { row_index, .. } if *row_index == index))
    };
    let indices: Vec<_> = (0..rows.len())
        .filter(|&index| rows[index].category == Category::Work && !is_named(index))
        .collect();
    let builder = StepBuilder::new(runs, candidate_index, rows, attribution);
    let step = builder.create_step(&indices, |_| StepKind::OtherFunctions(indices.len()))?;
    let fraction = step.cost? / attribution.difference;
    (indices.len() > 1 && fraction >= MIN_OTHER_FUNCTIONS_FRACTION).then_some(step)
}
