//! Formats a comparison of two profiles as observations, which the engine ranks and prints.

use super::attribution::{Attribution, Scaling};
use super::pairing::PairedRow;
use super::panels::{SCALING, SIDE_BY_SIDE};
use super::run::ComparedRun;
use super::steps::{Step, StepKind, find_unsymbolized_run, list_steps, sum_other_functions};
use crate::analysis::breakdown::name_unsampled_time;
use crate::analysis::categories::Category;
use crate::analysis::profile::panels::CATEGORIES;
use crate::model::{SampledModes, UNKNOWN};
use runlens_plugin_api::figures::{capitalised, counted, rough};
use runlens_plugin_api::{Bearing, Explanation};

const MAX_STEPS: usize = 4;
/// Minimum fraction of additional waiting that a cause must account for to be called its cause.
const MIN_CAUSE_FRACTION: f64 = 0.25;

fn create_remark(text: impl Into<String>) -> Explanation {
    Explanation::new(Bearing::Remark, text)
}

/// `has_changed` is whether the verdict is other than `same`.
pub fn build_observations(
    runs: &[ComparedRun],
    candidate_index: usize,
    rows: &[PairedRow],
    attribution: &Attribution,
    has_changed: bool,
) -> Vec<Explanation> {
    let pair = [&runs[0], &runs[candidate_index]];
    let [baseline, candidate] = pair.map(ComparedRun::get_metadata);
    if baseline.unit != candidate.unit {
        let [baseline_kind, candidate_kind] = [baseline, candidate]
            .map(|metadata| if metadata.is_timed() { "time" } else { &metadata.unit });
        return vec![create_remark(format!(
            "{} gives {baseline_kind}, and {} {candidate_kind}. For an explanation, open the same kind of profile of both.",
            pair[0].name, pair[1].name
        ))];
    }
    let mut steps = list_steps(runs, candidate_index, rows, attribution);
    let mut builder = ObservationBuilder { pair, attribution, has_changed, is_cause_named: false };
    let mut explanations = Vec::new();
    if let Some(scaling) = attribution.scaling {
        steps.retain(|step| !matches!(step.kind, StepKind::Parallelism(_)));
        explanations.extend(builder.describe_scaling(scaling));
    }
    steps.sort_by_key(|step| builder.opposes_verdict(step));
    steps.truncate(MAX_STEPS);
    if has_changed
        && let Some(step) = sum_other_functions(runs, candidate_index, rows, attribution, &steps)
    {
        steps.insert(steps.partition_point(|step| !builder.opposes_verdict(step)), step);
    }
    for step in &steps {
        let is_first = explanations.is_empty();
        explanations.push(builder.describe_step(step, is_first));
    }

    if let Some(run) = find_unsymbolized_run(runs, candidate_index) {
        let text = format!(
            "Much of {} has no function names, so its functions cannot all be compared.",
            runs[run].name
        );
        explanations.push(create_remark(text).shown_in(SIDE_BY_SIDE, UNKNOWN));
    } else if steps.is_empty() && !baseline.has_lost_samples && !candidate.has_lost_samples {
        let has_errors = pair.iter().all(|run| run.breakdown.get_mean_period().is_some());
        explanations.push(create_remark(if has_errors {
            "No function differs by more than sampling noise, or by enough to matter."
        } else {
            "No function differs by 2% of the run."
        }));
    }
    explanations.extend(list_caveats(pair, !steps.is_empty()).into_iter().map(create_remark));
    explanations
}

fn list_caveats(pair: [&ComparedRun; 2], has_steps: bool) -> Vec<String> {
    let [baseline, candidate] = pair.map(ComparedRun::get_metadata);
    let mut caveats = Vec::new();
    for run in pair {
        let metadata = run.get_metadata();
        if metadata.has_lost_samples {
            caveats.push(format!(
                "{} lost samples, so its CPU times are too low and its time without samples is unknown.",
                run.name
            ));
        }
        if baseline.sampled_modes != candidate.sampled_modes
            && metadata.sampled_modes != SampledModes::All
            && !baseline.is_maqao()
            && !candidate.is_maqao()
        {
            let is_user_only = metadata.sampled_modes == SampledModes::UserOnly;
            caveats.push(format!(
                "{} samples only {}, so kernel and off-CPU time are not compared.",
                run.name,
                if is_user_only { "user mode" } else { "the kernel" }
            ));
        }
    }
    if baseline.is_maqao() != candidate.is_maqao() {
        caveats.push("Times are shares of the wall time, as in MAQAO.".into());
    } else if has_steps
        && baseline.has_cpu_time()
        && baseline.threads.len().max(candidate.threads.len()) > 1
    {
        caveats.push("CPU times are summed over all threads.".into());
    }
    match [baseline, candidate].map(|metadata| metadata.describe_estimate()) {
        [baseline_text, candidate_text] if baseline_text == candidate_text => {
            caveats.extend(baseline_text)
        }
        texts => {
            for (run, text) in pair.iter().zip(texts) {
                caveats.extend(text.map(|text| format!("{}: {text}", run.name)));
            }
        }
    }
    caveats
}

struct ObservationBuilder<'a> {
    /// The baseline and the candidate.
    pair: [&'a ComparedRun<'a>; 2],
    attribution: &'a Attribution,
    has_changed: bool,
    /// Whether an observation already gives the reason why threads wait.
    is_cause_named: bool,
}

impl ObservationBuilder<'_> {
    fn opposes_verdict(&self, step: &Step) -> bool {
        self.has_changed && step.get_change() * self.attribution.difference < 0.0
    }

    fn compute_share(&self, cost: Option<f64>) -> f64 {
        cost.map_or(f64::NAN, |cost| (cost / self.attribution.difference.abs()).clamp(-1.0, 1.0))
    }

    /// Describes the scaling from the run with fewer workers to the run with more.
    fn describe_scaling(&mut self, scaling: Scaling) -> Vec<Explanation> {
        let count_workers = |run: &ComparedRun| run.breakdown.threads.worker_count.unwrap_or(1);
        let [mut less_parallel, mut more_parallel] = self.pair;
        let Scaling { mut speed_up, mut efficiency } = scaling;
        if count_workers(less_parallel) > count_workers(more_parallel) {
            std::mem::swap(&mut less_parallel, &mut more_parallel);
            speed_up = speed_up.recip();
            efficiency = efficiency.recip();
        }
        let mut text = format!(
            "{} on {} has a speed-up of {speed_up:.2} over {} on {}, which is an efficiency of {:.0}%.",
            more_parallel.name,
            counted(count_workers(more_parallel), "thread"),
            less_parallel.name,
            counted(count_workers(less_parallel), "thread"),
            100.0 * efficiency
        );
        if efficiency < 0.995 {
            text += &format!(" At 100% it would be {:.2} times faster still.", efficiency.recip());
        }
        let cost = if more_parallel.breakdown.uses_wall_shares {
            Some(self.attribution.difference)
        } else {
            self.attribution.parallelism.map(|change| change.cost)
        };
        // The number of threads is a cause only where the run with more of them is faster.
        let explanation = if speed_up > 1.0 && cost.is_some() {
            Explanation::new(Bearing::Cause, text)
                .accounting_for("the number of threads", self.compute_share(cost))
        } else {
            create_remark(text)
        };
        let mut explanations = vec![explanation.shown_in(SCALING, "")];
        for cause in &more_parallel.breakdown.threads.wait_causes {
            let text = format!("In {}, {}.", more_parallel.name, cause.description);
            explanations.push(create_remark(text).shown_in(CATEGORIES, ""));
        }
        self.is_cause_named = true;
        explanations
    }

    /// Returns an explanation without a share, whose text is not yet capitalised.
    fn format_step(&self, step: &Step) -> Explanation {
        let baseline = self.pair[0];
        let unit = &baseline.get_metadata().unit;
        let size = rough(step.get_change().abs(), unit);
        let [before, after] = step.amounts.map(|amount| rough(amount, unit));
        let verb = if step.get_change() > 0.0 { "adds" } else { "saves" };
        let is_cpu_time =
            baseline.get_metadata().is_timed() && !baseline.breakdown.uses_wall_shares;
        let measure = if is_cpu_time { " of CPU time" } else { "" };
        let create_explanation = |bearing, topic: &str, text: String| {
            Explanation::new(bearing, text).accounting_for(topic, f64::NAN)
        };
        match &step.kind {
            StepKind::OtherFunctions(count) => {
                let text = format!(
                    "the sum of {count} functions with smaller changes {verb} {size}{measure}: it is {after} against {before}."
                );
                create_explanation(Bearing::Place, "many small changes", text)
                    .shown_in(SIDE_BY_SIDE, "")
            }
            StepKind::Function { name, .. } => {
                let text =
                    format!("{name} {verb} {size}{measure}: it takes {after} against {before}.");
                create_explanation(Bearing::Place, name, text).shown_in(SIDE_BY_SIDE, name)
            }
            StepKind::Category { category, dominant_function } => {
                let label = category.get_label();
                let (bearing, topic) = match category {
                    Category::Dispatch => (Bearing::Cause, "scheduling overhead"),
                    Category::Locks => (Bearing::Cause, "lock contention"),
                    Category::Faults => (Bearing::Cause, "page faults"),
                    _ if category.is_waiting() => (Bearing::Effect, label),
                    _ => (Bearing::Place, label),
                };
                let mut text = match category {
                    Category::Dispatch => format!(
                        "{topic} {verb} {size}{measure}: handing out iterations takes {after} against {before}"
                    ),
                    _ if category.is_waiting() && is_cpu_time => {
                        format!("the CPU time of {label} is {after} against {before}")
                    }
                    _ if category.is_waiting() => format!("{label} is {after} against {before}"),
                    _ => format!(
                        "time in {label} {verb} {size}{measure}: it is {after} against {before}"
                    ),
                };
                let function = dominant_function.as_deref().unwrap_or(UNKNOWN);
                text += &format!(", most of all in {function}.");
                create_explanation(bearing, topic, text).shown_in(SIDE_BY_SIDE, function)
            }
            StepKind::Parallelism(change) => {
                let [before, after] = change.mean_thread_counts;
                let text = format!(
                    "the same work runs on {after:.2} threads at once against {before:.2}, which {verb} {size} of wall time."
                );
                create_explanation(Bearing::Effect, "parallelism", text).shown_in(CATEGORIES, "")
            }
            StepKind::UnsampledTime => {
                let cycles_run =
                    self.pair.iter().find(|run| !run.get_metadata().core_clocks.is_empty());
                let name = name_unsampled_time(cycles_run.unwrap_or(&baseline).get_metadata());
                let text = format!("{name} is {after} against {before}.");
                create_explanation(Bearing::Effect, name, text).shown_in(CATEGORIES, "")
            }
        }
    }

    fn describe_step(&mut self, step: &Step, is_first: bool) -> Explanation {
        let mut explanation = self.format_step(step);
        let mut cost = step.cost;
        let is_waiting = match step.kind {
            StepKind::Category { category, .. } => category.is_waiting(),
            StepKind::Parallelism(_) => true,
            _ => false,
        };
        let waiting_index = usize::from(step.get_change() > 0.0);
        let waiting_run = self.pair[waiting_index];
        if is_waiting
            && let Some(cause) = waiting_run.breakdown.threads.wait_causes.first()
            && !self.is_cause_named
        {
            self.is_cause_named = true;
            let effect = if waiting_index == 1 {
                capitalised(&explanation.text)
            } else {
                format!("In {}, {}", self.pair[1].name, explanation.text)
            };
            explanation.text = format!("in {}, {}. {effect}", waiting_run.name, cause.description);
            // The other run's cost of the same cause is not part of the difference.
            let mut other_causes =
                self.pair[1 - waiting_index].breakdown.threads.wait_causes.iter();
            let other_cause = other_causes.find(|other| other.topic == cause.topic);
            let mut cause_cost = cause.seconds - other_cause.map_or(0.0, |other| other.seconds);
            if !self.attribution.is_wall_time && !waiting_run.breakdown.uses_wall_shares {
                cause_cost *= waiting_run.breakdown.threads.worker_count.unwrap_or(1) as f64;
            }
            if let Some(cost) = &mut cost
                && cause_cost >= MIN_CAUSE_FRACTION * cost.abs()
            {
                explanation.bearing = Bearing::Cause;
                explanation.topic = cause.topic.into();
                *cost = cause_cost.min(cost.abs()).copysign(*cost);
            }
        }
        if self.opposes_verdict(step) && !is_first {
            explanation.text = format!("Against that, {}", explanation.text);
        } else if !matches!(step.kind, StepKind::Function { .. }) {
            explanation.text = capitalised(&explanation.text);
        }
        let topic = std::mem::take(&mut explanation.topic);
        explanation.accounting_for(&topic, self.compute_share(cost))
    }
}
