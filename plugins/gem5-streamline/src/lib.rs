//! The `gem5-streamline` plugin: the statistics of any gem5 version, mapped to charts.
//!
//! [`import`] stores every value as gem5 printed it. The analyses read those tables as a [`run`], which
//! determines the time range of each dump and the objects that are CPUs, caches and memories. [`map`]
//! resolves a stat config to charts, [`browse`] plots one stat, [`listing`] lists all values, and
//! [`compare`] compares configurations. [`apc`] exports a capture for Streamline.

mod analysis;
mod collections;
mod export;
mod formula;
mod import;
mod parameters;
mod run;
mod tables;

use analysis::{browse, compare, listing, map};
use export::{apc, ini};
use import::discovery::{find_stats_file, is_failed_run};
use include_dir::{Dir, include_dir};
use runlens_plugin_api::{
    AnalysisRequest, Error, Export, ExportRequest, Job, Manifest, Params, Plugin, Result, Sample,
};
use std::path::{Path, PathBuf};

static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../assets/samples/gem5-streamline");

pub struct Gem5Streamline;

impl Plugin for Gem5Streamline {
    fn manifest() -> Manifest {
        let mut manifest =
            Manifest::new("gem5-streamline", "gem5 statistics", env!("CARGO_PKG_VERSION"));
        manifest.formats =
            vec!["gem5 statistics: an m5out directory, stats.txt or stats.json".into()];
        manifest.analyses = vec![
            map::create_analysis(),
            browse::create_analysis(),
            listing::create_analysis(),
            compare::create_analysis(),
        ];
        manifest.exports = vec![
            Export { name: apc::NAME.into(), title: "Streamline capture".into() },
            Export { name: ini::NAME.into(), title: "Repaired stat config".into() },
        ];
        manifest.samples = vec![Sample {
            name: "phases".into(),
            title: "Two cores through three phases".into(),
            description: "Statistics in gem5's form, with a phase that outgrows the cache.".into(),
            generated: true,
        }];
        manifest
    }

    fn probe(job: &mut Job, path: &Path) -> Result<u8> {
        if find_stats_file(path, job.host())?.is_some() {
            Ok(95)
        } else if is_failed_run(path, job.host())? {
            // The import can only report the failure, so a plugin that reads the directory takes precedence.
            Ok(50)
        } else if map::stat_config::is_stat_config(path) {
            job.claim_as_setting(map::CONFIG_PARAM).map(|()| 95)
        } else {
            Ok(0)
        }
    }

    fn import(job: &mut Job, paths: &[PathBuf], _: &Params) -> Result<()> {
        import::import_run(job, paths)
    }

    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        match &*request.analysis {
            map::NAME => map::run_analysis(job, &request.params.parse()?),
            browse::NAME => browse::run_analysis(job, &request.params.parse()?),
            listing::NAME => listing::run_analysis(job),
            compare::NAME => compare::run_analysis(job, &request.inputs),
            name => Err(Error::new(format!(
                "unknown analysis `{name}`: expected one of {}",
                [map::NAME, browse::NAME, listing::NAME, compare::NAME].join(", ")
            ))),
        }
    }

    fn export(job: &mut Job, request: &ExportRequest) -> Result<()> {
        match &*request.export {
            apc::NAME => apc::write_capture(job, &request.destination),
            ini::NAME => ini::write_config(job, &request.destination),
            name => Err(Error::new(format!(
                "unknown export `{name}`: expected {} or {}",
                apc::NAME,
                ini::NAME
            ))),
        }
    }

    fn sample(name: &str, directory: &Path) -> Result<()> {
        runlens_plugin_common::write_sample(&SAMPLES, name, directory)
    }
}
