//! The `profile-compare` plugin, which imports and compares function profiles of perf and MAQAO.
//!
//! Each reader in [`import`] returns a [`model::Profile`], which [`tables`] stores. The analyses in
//! [`analysis`] read it back, for one run or for a comparison.

mod analysis;
mod event_name;
mod import;
mod model;
mod names;
mod tables;

use analysis::{compare, profile};
use include_dir::{Dir, include_dir};
use runlens_plugin_api::{AnalysisRequest, Error, Job, Manifest, Params, Plugin, Result, Sample};
use std::path::{Path, PathBuf};

static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../assets/samples/profile-compare");

pub struct ProfileCompare;

impl Plugin for ProfileCompare {
    fn manifest() -> Manifest {
        let mut manifest =
            Manifest::new("profile-compare", "Function profiles", env!("CARGO_PKG_VERSION"));
        manifest.formats = vec![
            "profiles: perf.data, the text of perf script and perf report, folded stacks, and MAQAO's CSV folders and pages".into(),
        ];
        manifest.evidence = "profile".into();
        manifest.params = import::create_params();
        manifest.analyses = vec![profile::create_analysis(), compare::create_analysis()];
        manifest.samples = vec![Sample {
            name: "schedules".into(),
            title: "An OpenMP loop under three schedules".into(),
            description: "Three profiles from perf. Click Compare.".into(),
            generated: false,
        }];
        manifest
    }

    fn probe(_: &mut Job, path: &Path) -> Result<u8> {
        Ok(import::detect_format(path).map_or(0, import::Format::get_confidence))
    }

    fn import(job: &mut Job, paths: &[PathBuf], params: &Params) -> Result<()> {
        import::import_profiles(job, paths, &params.parse()?)
    }

    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        match &*request.analysis {
            profile::NAME => profile::analyse(job, &request.params.parse()?),
            compare::NAME => compare::analyse(job, &request.inputs),
            name => Err(Error::new(format!(
                "unknown analysis `{name}`: expected `{}` or `{}`",
                profile::NAME,
                compare::NAME
            ))),
        }
    }

    fn sample(name: &str, directory: &Path) -> Result<()> {
        runlens_plugin_common::write_sample(&SAMPLES, name, directory)
    }
}
