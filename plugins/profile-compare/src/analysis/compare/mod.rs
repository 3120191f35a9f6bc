//! The analysis that compares the profiles of several runs.

mod attribution;
mod clock_rates;
mod observations;
mod pairing;
mod panels;
mod run;
mod steps;

use crate::analysis::breakdown::Breakdown;
use crate::tables;
use attribution::Attribution;
use run::ComparedRun;
use runlens_plugin_api::{Analysis, Explanation, Input, Job, Result};
use runlens_plugin_common::tables::{read, read_strings};

pub const NAME: &str = "compare-profiles";

pub fn create_analysis() -> Analysis {
    Analysis::new(NAME, "Comparing the profiles")
        .automatic()
        .comparing()
        .reading(&tables::IMPORTED_TABLES)
        .reading(&[tables::FUNCTION_LIST])
        .writing(&panels::EXPORTED_TABLES)
}

/// Reads the profiles of `inputs`, and converts them to a common measure.
fn read_runs<'a>(job: &Job, inputs: &'a [Input]) -> Result<Vec<ComparedRun<'a>>> {
    let profiles = (0..inputs.len()).map(|index| tables::read_profile(job, index));
    let mut profiles = profiles.collect::<Result<Vec<_>>>()?;
    let stack_scales = clock_rates::apply_common_rates(&mut profiles);
    // MAQAO's tables have no CPU time, so any run that is compared with one uses its measure.
    let uses_wall_shares = profiles.iter().any(|profile| profile.metadata.is_maqao());
    let mut runs = Vec::new();
    for (index, profile) in profiles.into_iter().enumerate() {
        let keys = read(job, index, tables::FUNCTION_LIST, |batch| {
            Ok(read_strings(batch, "key")?.into_iter().map(Into::into).collect())
        })?;
        runs.push(ComparedRun {
            name: &inputs[index].name,
            breakdown: Breakdown::new(profile, uses_wall_shares),
            keys,
            stack_scale: stack_scales[index],
        });
    }
    Ok(runs)
}

pub fn analyse(job: &mut Job, inputs: &[Input]) -> Result<()> {
    let runs = read_runs(job, inputs)?;
    let rows = pairing::pair_functions(&runs);
    let mut scalings = vec![None];
    for (candidate_index, input) in inputs.iter().enumerate().skip(1) {
        let duration_names = [&inputs[0], input].map(|input| input.duration_metric.as_deref());
        let duration = input.changes.first().filter(|change| {
            change.scope.is_empty() && duration_names.contains(&Some(&*change.name))
        });
        let has_changed = duration.is_none_or(|change| change.is_notable);
        let attribution = Attribution::new(&runs, candidate_index, &rows);
        let explanations = observations::build_observations(
            &runs,
            candidate_index,
            &rows,
            &attribution,
            has_changed,
        );
        for explanation in Explanation::account(candidate_index, explanations) {
            job.add(explanation)?;
        }
        scalings.push(attribution.scaling);
    }
    panels::write_panels(job, &runs, &rows, &scalings)
}
