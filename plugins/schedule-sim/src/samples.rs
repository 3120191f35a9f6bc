//! Traces that were recorded or generated for RunLens, and are built into the plugin.

use include_dir::{Dir, include_dir};
use runlens_plugin_api::{Result, Sample};
use std::path::Path;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../assets/samples/schedule-sim");

pub fn list_samples() -> Vec<Sample> {
    let create_recorded_sample = |name: &str, title: &str, description: &str| Sample {
        name: name.into(),
        title: title.into(),
        description: description.into(),
        generated: false,
    };
    vec![
        Sample {
            name: "workers".into(),
            title: "More workers than cores".into(),
            description: "16 busy threads queue for 4 cores. Duplicate the run and try 8.".into(),
            generated: true,
        },
        create_recorded_sample(
            "prodcons",
            "Producers and consumers",
            "13 threads around a bounded queue. Do more cores help?",
        ),
        create_recorded_sample(
            "omp-imbalance",
            "Unbalanced OpenMP loop",
            "4 threads share a triangular loop under a static schedule.",
        ),
        Sample {
            name: "loop".into(),
            title: "Which OpenMP schedule?".into(),
            description:
                "The rows of a fractal differ in cost. Try other schedules, threads and shapes."
                    .into(),
            generated: true,
        },
    ]
}

pub fn write_sample(name: &str, output_directory: &Path) -> Result<()> {
    runlens_plugin_common::write_sample(&FILES, name, output_directory)
}
