//! The `schedule-sim` plugin: predicts how a program runs on other cores or under another policy.
//!
//! [`import`] reads a DynamoRIO trace once into a [`digest`]. For each set of [`options`], the
//! [`simulator`] turns the digest into a schedule. [`analysis`] has one module per analysis: a
//! single schedule, a parameter sweep, the replay of a recorded process, and an OpenMP loop. The
//! last two have their own models and do not use the simulator.

mod analysis;
mod digest;
mod import;
mod options;
mod samples;
mod simulator;
#[cfg(test)]
mod testing;

use runlens_plugin_api::{AnalysisRequest, Job, Manifest, Params, Plugin, Result};
use std::path::{Path, PathBuf};

pub struct ScheduleSim;

impl Plugin for ScheduleSim {
    fn manifest() -> Manifest {
        let mut manifest =
            Manifest::new("schedule-sim", "Schedule simulator", env!("CARGO_PKG_VERSION"));
        manifest.formats = vec![
            "DynamoRIO drmemtrace traces".into(),
            "the costs of a loop's iterations, as CSV".into(),
        ];
        manifest.analyses = analysis::create_analyses();
        manifest.samples = samples::list_samples();
        manifest
    }

    fn probe(job: &mut Job, path: &Path) -> Result<u8> {
        import::probe_path(job, path)
    }

    fn import(job: &mut Job, paths: &[PathBuf], _: &Params) -> Result<()> {
        import::import_paths(job, paths)
    }

    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        analysis::run_analysis(job, request)
    }

    fn sample(name: &str, output_directory: &Path) -> Result<()> {
        samples::write_sample(name, output_directory)
    }
}
