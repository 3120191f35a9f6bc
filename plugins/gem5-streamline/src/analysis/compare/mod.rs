//! The analysis `compare-configs`, which reports how the configurations and the event counts of runs
//! differ. For a sweep, it plots each stat against the parameters that vary.

mod configuration;
mod differences;
mod events;
mod observations;
mod sweep;

use super::map::{EVENT_COUNTS, PARTS};
use crate::tables::INPUT_TABLES;
use configuration::Configuration;
use differences::{DIFFERENCES, Difference, find_differences};
use observations::RunSummary;
use runlens_plugin_api::{Analysis, Batch, ColumnSpec, Input, Job, Panel, Place, Result, View};
use sweep::BY_PARAMETER;

pub const NAME: &str = "compare-configs";

pub fn create_analysis() -> Analysis {
    Analysis::new(NAME, "Comparing the configurations")
        .automatic()
        .comparing()
        .reading(&INPUT_TABLES)
        .reading(&[PARTS, EVENT_COUNTS])
        .writing(&[DIFFERENCES, BY_PARAMETER])
}

pub fn run_analysis(job: &mut Job, inputs: &[Input]) -> Result<()> {
    let mut runs = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        runs.push(RunSummary::read(job, index, input)?);
    }
    let parts_by_run = Vec::from_iter(runs.iter().map(|run| &run.parts[..]));
    let mut configurations = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        configurations.push(Configuration::read(job, index, run.ticks_per_second, &parts_by_run)?);
    }
    for index in 1..runs.len() {
        let differences = find_differences(&[&configurations[0], &configurations[index]]);
        for mut explanation in observations::explain_pair([&runs[0], &runs[index]], &differences) {
            explanation.input = index as u32;
            job.add(explanation)?;
        }
    }
    let differences = find_differences(&Vec::from_iter(&configurations));
    write_differences(job, inputs, &differences)?;
    sweep::write_sweep(job, inputs, differences)
}

fn write_differences(job: &mut Job, inputs: &[Input], differences: &[Difference]) -> Result<()> {
    let names = differences.iter().map(|difference| &*difference.name);
    let mut batch = Batch::new().with(ColumnSpec::new("parameter", "Parameter"), names);
    for (index, input) in inputs.iter().enumerate() {
        let values =
            Vec::from_iter(differences.iter().map(|difference| difference.format_value(index)));
        let column = ColumnSpec::new(&format!("run_{}", index + 1), &input.name);
        batch = batch.with(column, values.iter().map(Option::as_deref));
    }
    job.write(DIFFERENCES, batch)?;
    job.panel(
        Panel::new(DIFFERENCES, "Configurations", Place::Below, View::table(DIFFERENCES))
            .when_empty("No simulated object or parameter differs"),
    )
}
