//! The analysis that adds findings and plots to a comparison.

mod plots;

use super::counts::NORMALIZATION_PROPERTY;
use crate::observations::{self, RunPair};
use crate::run::Run;
use crate::tables;
use runlens_plugin_api::{Analysis, Explanation, Input, Job, Result};
use runlens_plugin_common::tables::read_property;

pub const NAME: &str = "explain-counts";

pub fn create_analysis() -> Analysis {
    Analysis::new(NAME, "Explaining the counts")
        .automatic()
        .comparing()
        .reading(&tables::INPUT_TABLES)
}

/// Explains each input against the first, which is the baseline.
pub fn explain_comparison(job: &mut Job, inputs: &[Input]) -> Result<()> {
    let runs: Vec<_> =
        (0..inputs.len()).map(|index| Run::read(job, index)).collect::<Result<_>>()?;
    for (index, candidate) in inputs.iter().enumerate().skip(1) {
        let pair = RunPair::new(
            [&inputs[0].name, &candidate.name],
            [&runs[0], &runs[index]],
            &candidate.changes,
        );
        let normalization = read_property(job, index, NORMALIZATION_PROPERTY)?;
        let findings = observations::build_findings(&pair, normalization.as_deref());
        for explanation in Explanation::account(index, findings) {
            job.add(explanation)?;
        }
    }
    plots::write_plots(job, inputs, &runs)
}
