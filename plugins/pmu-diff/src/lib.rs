//! The `pmu-diff` plugin: reads hardware and software event counts, and finds the events that
//! explain a difference between runs.
//!
//! The readers in [`import`] fill the [`model`], which [`tables`] stores. Each [`analysis`] reads
//! those tables back, usually as a [`run::Run`]. [`observations`] writes a comparison's findings,
//! and [`events`] classifies events by name.

mod analysis;
mod events;
mod import;
mod model;
mod observations;
mod run;
mod samples;
mod tables;

use runlens_plugin_api::{AnalysisRequest, Job, Manifest, Params, Plugin, Result};
use std::path::{Path, PathBuf};

pub struct PmuDiff;

impl Plugin for PmuDiff {
    fn manifest() -> Manifest {
        let mut manifest = Manifest::new("pmu-diff", "Event counts", env!("CARGO_PKG_VERSION"));
        manifest.formats = vec![import::SUPPORTED_FORMATS.into()];
        manifest.evidence = "counts".into();
        manifest.analyses = analysis::list_analyses();
        manifest.samples = samples::list_samples();
        manifest
    }

    fn probe(_: &mut Job, path: &Path) -> Result<u8> {
        Ok(import::probe_path(path))
    }

    fn import(job: &mut Job, paths: &[PathBuf], _: &Params) -> Result<()> {
        import::import_paths(job, paths)
    }

    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        analysis::run_analysis(job, request)
    }

    fn sample(name: &str, directory: &Path) -> Result<()> {
        samples::write_sample(name, directory)
    }
}
