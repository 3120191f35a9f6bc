//! Reads the trace-event JSON that Chrome, Node.js, clang, CMake, Bazel and PyTorch write.
//!
//! [`events`] streams the events of a file, and [`timeline`] turns them into the shared tables.

mod events;
mod timeline;

use runlens_plugin_api::{
    Diagnostic, Job, Manifest, Params, Plugin, Result, Severity, export_plugin,
};
use std::io::Read;
use std::path::{Path, PathBuf};

struct ChromeTrace;

export_plugin!(ChromeTrace);

impl Plugin for ChromeTrace {
    fn manifest() -> Manifest {
        Manifest::new("chrome-trace", "Chrome traces", env!("CARGO_PKG_VERSION"))
            .importing("Chrome's trace-event JSON")
    }

    fn probe(_: &mut Job, path: &Path) -> Result<u8> {
        let mut head = Vec::new();
        // A folder, or a file that is cut short, gives what it gives.
        _ = events::open(path).map(|file| file.take(1 << 16).read_to_end(&mut head));
        let head = String::from_utf8_lossy(&head);
        let is_json = head.trim_start().starts_with(['[', '{']);
        let has_events = head.contains("\"traceEvents\"")
            || (head.contains("\"ph\"") && head.contains("\"pid\""));
        Ok(if is_json && has_events { 90 } else { 0 })
    }

    fn import(job: &mut Job, paths: &[PathBuf], _: &Params) -> Result<()> {
        let mut timeline = timeline::Builder::default();
        for path in paths {
            let (host, mut count) = (job.host(), 0u64);
            let is_whole = events::read(path, &mut |event| {
                // A job that is silent for a minute counts as hung.
                count += 1;
                if count.is_multiple_of(100_000) {
                    host.progress("Reading events", 0.5);
                }
                timeline.add(job, event)
            })?;
            if !is_whole {
                job.add(
                    Diagnostic::new(
                        Severity::Incomplete,
                        "the file ends in the middle of an event",
                    )
                    .file(path),
                )?;
            }
        }
        timeline.finish(job)
    }
}
