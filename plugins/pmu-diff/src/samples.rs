//! Recorded event counts that are embedded in the plugin.

use include_dir::{Dir, include_dir};
use runlens_plugin_api::{Result, Sample};
use std::path::Path;

static SAMPLE_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../assets/samples/pmu-diff");

pub fn list_samples() -> Vec<Sample> {
    vec![Sample {
        name: "buffers".into(),
        title: "A buffer kept, or mapped anew".into(),
        description: "Two runs of perf stat, repeated ten times each. Click Compare.".into(),
        generated: false,
    }]
}

pub fn write_sample(name: &str, directory: &Path) -> Result<()> {
    runlens_plugin_common::write_sample(&SAMPLE_FILES, name, directory)
}
