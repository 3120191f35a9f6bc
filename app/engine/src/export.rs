//! Runs a plugin's export job and moves its result to the destination.

use crate::Engine;
use crate::worker::JobRequest;
use runlens_base::cleanup::TemporaryPath;
use runlens_base::files::TEMPORARY_PREFIX;
use runlens_base::{Error, Result, TaskContext};
use runlens_plugin_api::ExportRequest;
use runlens_plugin_api::protocol::Request;
use runlens_run::Run;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// An export in a temporary file, which is removed on drop.
pub struct ExportedFile {
    file: fs::File,
    _directory: TemporaryPath,
}

impl ExportedFile {
    pub fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        io::copy(&mut self.file, out).map(drop)
    }
}

impl Engine {
    /// Writes a run in a plugin's own format. `destination` changes only if the job succeeds.
    pub fn export(
        &self,
        kind: &str,
        run: &Run,
        destination: &Path,
        task_context: &TaskContext,
    ) -> Result<()> {
        if runlens_base::permissions::is_stream(destination) {
            let mut exported = self.export_to_temporary_file(kind, run, task_context)?;
            return runlens_base::files::write_atomically(destination, |out| exported.copy_to(out));
        }
        run.ensure_not_input(destination, true)?;
        let destination = std::path::absolute(destination)?;
        let parent = destination.parent().unwrap_or(&destination);
        let (directory, ()) =
            TemporaryPath::create(parent, TEMPORARY_PREFIX, |path| fs::create_dir(path))
                .map_err(|error| Error::at(&destination, error))?;
        let exported = directory.path().join(destination.file_name().unwrap_or("export".as_ref()));
        self.run_export(kind, run, &exported, task_context)?;
        fs::rename(exported, &destination).map_err(|error| match destination.is_dir() {
            true => Error::at(
                &destination,
                "this folder exists, and is left as it is. Give a new name.",
            ),
            false => Error::at(&destination, error),
        })
    }

    /// Exports `run` for a stream. Fails if the export `kind` is a directory.
    pub fn export_to_temporary_file(
        &self,
        kind: &str,
        run: &Run,
        task_context: &TaskContext,
    ) -> Result<ExportedFile> {
        let directory = TemporaryPath::create_directory()
            .map_err(|error| Error::at(&std::env::temp_dir(), error))?;
        let path = directory.path().join("export");
        self.run_export(kind, run, &path, task_context)?;
        if path.is_dir() {
            return Err(Error::Usage(format!(
                "the export `{kind}` is a directory and cannot be written to a stream. Use -o DIRECTORY."
            )));
        }
        Ok(ExportedFile { file: fs::File::open(path)?, _directory: directory })
    }

    fn run_export(
        &self,
        kind: &str,
        run: &Run,
        destination: &Path,
        task_context: &TaskContext,
    ) -> Result<()> {
        let exports = || {
            self.plugins
                .iter()
                .flat_map(|p| p.manifest.exports.iter().map(move |export| (p, &export.name)))
        };
        let unknown = || Error::from_unknown_name("export", kind, exports().map(|(_, name)| name));
        let (plugin, _) = exports().find(|(_, name)| *name == kind).ok_or_else(unknown)?;
        let run = run
            .list_parts()
            .into_iter()
            .find(|part| part.spec.plugin == plugin.manifest.id)
            .unwrap_or(run);
        self.ensure_cached(run, task_context)?;
        let request = ExportRequest {
            export: kind.into(),
            input: run.to_input(),
            destination: destination.into(),
        };
        let job = JobRequest {
            inputs: vec![run.list_layer_refs()],
            ..plugin.create_job(Request::Export(request))
        };
        self.write_to_store(task_context, || {
            let staging = self.store.create_staging_directory()?;
            self.run_worker(&plugin.manifest.id, &job, &[], &staging, task_context).map(drop)
        })
    }
}
