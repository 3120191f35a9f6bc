//! Traces that were recorded or generated for RunLens, and are built into the plugin.

use include_dir::{Dir, include_dir};
use runlens_plugin_api::{Result, Sample};
use std::path::Path;

static SAMPLE_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../assets/samples/trace-compass");

pub fn list_samples() -> Vec<Sample> {
    vec![
        Sample {
            name: "noisy-neighbour".into(),
            title: "A guest and its noisy host".into(),
            description: "A server seems busy, but the host gives its CPU to a batch job.".into(),
            generated: true,
        },
        Sample {
            name: "pipeline".into(),
            title: "A pipeline on a busy machine".into(),
            description:
                "Wakeups, system calls, disk writes and markers, recorded through tracefs.".into(),
            generated: false,
        },
    ]
}

pub fn write_sample(name: &str, directory: &Path) -> Result<()> {
    runlens_plugin_common::write_sample(&SAMPLE_FILES, name, directory)
}
