//! The `trace-compass` plugin: kernel traces of machines and of their virtual machines.
//!
//! - [`import`] reads the traces of all hosts, tracks the state of their kernels and writes the tables.
//! - [`analysis`] has the analyses that run later, on those tables.
//! - [`observations`] explains the differences between compared runs.
//!
//! They share the event [`stream`], the decoding of events in [`decode`], the matching of
//! [`messages`], and the row types and columns in [`tables`].

mod analysis;
mod decode;
mod import;
mod messages;
mod observations;
mod samples;
mod stream;
mod tables;
#[cfg(test)]
mod testing;

use analysis::{critical_path, tmfxml};
use runlens_plugin_api::{AnalysisRequest, Error, Job, Manifest, Params, Plugin, Result};
use std::path::{Path, PathBuf};

/// Probe score of a file that defines an analysis, and so is the value of a parameter.
const ANALYSIS_FILE_SCORE: u8 = 95;

pub struct TraceCompass;

impl Plugin for TraceCompass {
    fn manifest() -> Manifest {
        let mut manifest =
            Manifest::new("trace-compass", "Kernel traces", env!("CARGO_PKG_VERSION"));
        manifest.formats = vec![import::SUPPORTED_FORMATS.into()];
        manifest.evidence = "schedule".into();
        manifest.analyses = vec![
            critical_path::create_analysis(),
            tmfxml::create_analysis(),
            observations::create_analysis(),
        ];
        manifest.params = import::create_params();
        manifest.samples = samples::list_samples();
        manifest
    }

    fn probe(job: &mut Job, path: &Path) -> Result<u8> {
        if let Some(param) = tmfxml::find_file_parameter(path) {
            job.claim_as_setting(param)?;
            return Ok(ANALYSIS_FILE_SCORE);
        }
        import::probe_path(job, path)
    }

    fn import(job: &mut Job, paths: &[PathBuf], params: &Params) -> Result<()> {
        import::import_traces(job, paths, &params.parse()?)
    }

    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        match &*request.analysis {
            critical_path::NAME => critical_path::run_analysis(job, &request.params.parse()?),
            tmfxml::NAME => tmfxml::run_analysis(job, &request.params.parse()?),
            observations::NAME => observations::run_analysis(job, &request.inputs),
            name => Err(Error::new(format!(
                "unknown analysis `{name}`: expected `{}`, `{}` or `{}`",
                critical_path::NAME,
                tmfxml::NAME,
                observations::NAME
            ))),
        }
    }

    fn sample(name: &str, directory: &Path) -> Result<()> {
        samples::write_sample(name, directory)
    }
}
