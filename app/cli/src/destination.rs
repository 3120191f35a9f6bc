//! Interprets `-o` and `--format`.

use crate::arguments::{Format, Input, Output};
use clap::ValueEnum;
use runlens_base::{Error, Result, TaskContext};
use runlens_engine::{Engine, Grouping};
use runlens_run::Run;
use std::path::{Path, PathBuf};

const TEXT_EXTENSIONS: [&str; 3] = ["txt", "log", "out"];
/// A longer extension, such as the random suffix from `mktemp`, does not name a format.
const MAX_EXTENSION_LENGTH: usize = 8;

/// Returns `true` if `path` is `-`, which means standard output.
pub fn is_standard_output(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Output {
    /// Replaces `-o -` with standard output, infers a missing `--format` from the extension, and
    /// records the paths of `input`.
    pub fn resolve(&mut self, input: &Input) -> Result<()> {
        let values = input.settings.iter().map(|setting| Path::new(&setting.value));
        let paths = input.paths.iter().map(PathBuf::as_path).chain(values);
        let existing = paths.filter(|path| path.exists());
        self.input_paths = existing.flat_map(std::path::absolute).collect();
        self.output_file.take_if(|path| is_standard_output(path));
        if let (None, Some(path)) = (self.format, &self.output_file) {
            self.format = infer_format(path).ok();
            // An existing file may turn out to be an input, which is the more important error.
            if !path.exists() {
                self.validate_format()?;
            }
        }
        Ok(())
    }

    /// Fails if only the extension of `-o` names a format, and RunLens cannot write that format.
    pub fn validate_format(&self) -> Result<()> {
        match (self.format, &self.output_file) {
            (None, Some(path)) => infer_format(path).map(drop),
            _ => Ok(()),
        }
    }

    /// Fails if `-o` is a file that `runs` were made from, such as one that a parameter names.
    pub fn ensure_not_source_of<'a>(&self, runs: impl IntoIterator<Item = &'a Run>) -> Result<()> {
        let Some(path) = &self.output_file else { return Ok(()) };
        runs.into_iter().try_for_each(|run| run.ensure_not_input(path, false))
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or(Format::Text)
    }

    /// Returns `true` if `--format` or the extension of `-o` requests a format other than text.
    pub fn is_data_format(&self) -> bool {
        self.format() != Format::Text
    }
}

fn infer_format(path: &Path) -> Result<Format> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if let Ok(format) = Format::from_str(&extension, false) {
        return Ok(format);
    }
    // `run.1` and `release-1.2_old` have a dot, but no file type.
    let names_format = extension.len() <= MAX_EXTENSION_LENGTH
        && extension.chars().all(|c| c.is_ascii_alphanumeric())
        && extension.chars().any(|c| c.is_ascii_alphabetic());
    if !names_format || TEXT_EXTENSIONS.contains(&extension.as_str()) {
        return Ok(Format::Text);
    }
    let values = Format::value_variants().iter().filter_map(Format::to_possible_value);
    let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
    Err(Error::Usage(format!(
        "-o {}: RunLens cannot write `.{extension}` files. The formats are: {}. Use one as the \
         extension, or select it with --format.",
        path.display(),
        names.join(", ")
    )))
}

/// Fails if `destination` is one of `inputs`, or a file in an input directory that a plugin reads.
pub fn ensure_not_input(
    engine: &Engine,
    destination: Option<&Path>,
    inputs: &[PathBuf],
) -> Result<()> {
    let Some(existing) = destination.and_then(|path| path.canonicalize().ok()) else {
        return Ok(());
    };
    let is_data =
        || engine.find_runs(&existing, Grouping::ByContent, None, &TaskContext::default()).is_ok();
    let mut inputs = inputs.iter().filter_map(|input| input.canonicalize().ok());
    if inputs.any(|input| existing == input || (existing.starts_with(input) && is_data())) {
        return Err(Error::from_overwritten_input(&existing));
    }
    Ok(())
}
