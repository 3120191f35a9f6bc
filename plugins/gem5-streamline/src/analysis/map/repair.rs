//! Rewrites the stat config with the stat names of the run.

use super::lines::generalize_formula;
use super::mapping::MappedLine;
use super::resolve::{Resolver, Status};
use super::stat_config::rewrite_config;
use crate::formula::Formula;
use rayon::prelude::*;
use runlens_plugin_api::{Batch, Job, Result};

/// The table with the lines of the rewritten config, in the column `text`.
pub const REPAIRED_CONFIG: &str = "repaired_config";
/// The name of the export that saves [`REPAIRED_CONFIG`].
pub const CONFIG_EXPORT: &str = "ini";

pub fn write_repaired_config(
    job: &mut Job,
    config_text: &str,
    mapped_lines: &[MappedLine],
    resolver: &Resolver,
) -> Result<()> {
    let replacements: Vec<_> = mapped_lines
        .par_iter()
        .map(|mapped| {
            let repaired = repair_formula(mapped, resolver);
            (&mapped.line, repaired.as_ref().unwrap_or(&mapped.line.formula).to_string())
        })
        .collect();
    job.write(
        REPAIRED_CONFIG,
        Batch::new().with("text", rewrite_config(config_text, &replacements)),
    )
}

/// Returns the formula of `mapped` in the run's stat names. Returns `None` if it needs no repair, or if no
/// single formula resolves to the same target for every object.
fn repair_formula(mapped: &MappedLine, resolver: &Resolver) -> Option<Formula> {
    if mapped.resolutions.iter().all(|resolution| resolution.status == Status::Exact) {
        return None;
    }
    let section = mapped.line.section;
    let formula = generalize_formula(mapped.iter_targets().next()?, section, resolver.topology);
    let has_same_targets = mapped.resolutions.iter().enumerate().all(|(index, resolution)| {
        resolver.resolve_formula(&formula, section, index).format_target()
            == resolution.format_target()
    });
    has_same_targets.then_some(formula)
}
