//! The inputs, side outputs and text helpers that all readers share.

use super::aggregate::SampleAggregator;
use crate::model::Profile;
use runlens_plugin_api::{Diagnostic, Error, Result, Severity};
use runlens_plugin_common::text::{self, BLOCK_BYTES, Block, End, Parser, decode_lossy};
use serde::Deserialize;
use std::path::{Path, PathBuf};

pub const TRUNCATED_LINE_MESSAGE: &str = "the file ends in the middle of a line. Copy it again.";

/// The parameters of the import.
#[derive(Deserialize)]
pub struct Options {
    pub symfs: Option<PathBuf>,
    pub event: String,
}

pub struct ReaderContext<'a> {
    pub path: &'a Path,
    pub options: &'a Options,
    /// Receives the fraction of the input that has been read.
    pub report_progress: &'a dyn Fn(f32),
    pub diagnostics: Vec<Diagnostic>,
    /// The paths whose modification invalidates the cached result.
    pub dependencies: Vec<PathBuf>,
}

/// Decodes each block of a file to a string.
struct BlockDecoder;

impl Parser for BlockDecoder {
    type Output = String;

    fn parse(&mut self, block: Block) -> String {
        decode_lossy(block.text).into_owned()
    }
}

/// Parses a finite number with a decimal point or a decimal comma.
pub fn parse_float(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}

impl<'a> ReaderContext<'a> {
    pub fn new(path: &'a Path, options: &'a Options, report_progress: &'a dyn Fn(f32)) -> Self {
        Self { path, options, report_progress, diagnostics: Vec::new(), dependencies: Vec::new() }
    }

    pub fn build_profile(&mut self, samples: SampleAggregator) -> Result<Profile> {
        samples
            .into_profile(|severity, message| self.add_diagnostic(severity, None, message))
            .map_err(|reason| Error::at(self.path, reason))
    }

    /// Adds a diagnostic. A repeated `message` is counted, and keeps its first line number.
    pub fn add_diagnostic(&mut self, severity: Severity, line_number: Option<u64>, message: &str) {
        match self.diagnostics.iter_mut().find(|diagnostic| diagnostic.message == message) {
            Some(diagnostic) => diagnostic.count += 1,
            None => {
                let diagnostic = Diagnostic::new(severity, message).file(self.path);
                self.diagnostics.push(Diagnostic { line: line_number, ..diagnostic });
            }
        }
    }

    /// Calls `handle_line` for each line of `path` with the line number, the text without trailing
    /// whitespace, and whether the line has a terminator.
    pub fn read_lines(
        &mut self,
        path: &Path,
        mut handle_line: impl FnMut(&mut Self, u64, &str, bool) -> Result<()>,
    ) -> Result<()> {
        let reader = text::open(path, None).map_err(|error| Error::at(path, error))?;
        let total_bytes = path.metadata()?.len().max(1) as f32;
        let mut read_bytes = 0;
        for (block, extent) in text::parse(reader, BLOCK_BYTES, || BlockDecoder) {
            for (line_number, line) in (extent.first_line..).zip(block.split_inclusive('\n')) {
                handle_line(self, line_number, line.trim_end(), line.ends_with('\n'))?;
            }
            read_bytes += extent.bytes;
            (self.report_progress)((read_bytes as f32 / total_bytes).min(1.0));
            let next_line_number = extent.first_line + extent.lines;
            match extent.end {
                Some(End::ReadError(error)) => {
                    let message = format!("the file cannot be read to its end ({error})");
                    self.add_diagnostic(Severity::Incomplete, Some(next_line_number), &message);
                }
                Some(End::Overlong) => {
                    let message = "the line is over 16 MiB long, which is the limit for a profile";
                    return Err(Error::at_line(path, next_line_number, message));
                }
                Some(End::Complete) | None => {}
            }
        }
        Ok(())
    }
}
