//! An input file, which the readers consume by line or by block.

use crate::model::Reading;
use runlens_plugin_api::{Diagnostic, Error, Result, Severity};
use runlens_plugin_common::text::{self, Block, End, Extent, Parser};
use std::path::Path;

/// The number of leading bytes that identify the format and the layout of most files.
pub const HEAD_BYTES: usize = 1 << 14;

/// Returns the complete lines in the first `max_bytes` of `path`, with normalized whitespace.
pub fn read_head(path: &Path, max_bytes: usize) -> String {
    let head = text::read_head(path, max_bytes);
    let length = if head.len() < max_bytes {
        head.len()
    } else {
        LineParser::measure_complete_records(&head)
    };
    text::decode_lossy(&text::normalize_whitespace(&head[..length])).into()
}

/// Parses `<not supported>` or `<not counted>`, with or without the brackets.
pub fn parse_missing_reading(text: &str) -> Option<Reading> {
    let text = text.trim_matches(['<', '>']);
    if text.eq_ignore_ascii_case("not supported") {
        Some(Reading::NotSupported)
    } else if text.eq_ignore_ascii_case("not counted") {
        Some(Reading::NotCounted)
    } else {
        None
    }
}

pub struct Source<'a> {
    pub path: &'a Path,
    /// Diagnostics that have not been assigned to a measurement.
    pub diagnostics: Vec<Diagnostic>,
    report_progress: &'a dyn Fn(f32),
    block_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without the line terminator.
    pub text: &'a str,
    pub number: u64,
    /// Whether the file ends without a newline after it.
    pub is_unterminated: bool,
}

struct LineParser;

impl Parser for LineParser {
    type Output = String;

    fn parse(&mut self, block: Block) -> String {
        text::decode_lossy(block.text).into()
    }
}

impl<'a> Source<'a> {
    pub fn new(path: &'a Path, block_bytes: usize, report_progress: &'a dyn Fn(f32)) -> Self {
        Self { path, diagnostics: Vec::new(), report_progress, block_bytes }
    }

    pub fn create_error(&self, line_number: u64, message: impl std::fmt::Display) -> Error {
        Error::new(format!("{}:{line_number}: {message}", self.path.display()))
    }

    /// Records that data was skipped. Equal messages are counted, and keep their first line number.
    pub fn report_data_loss(&mut self, line_number: u64, message: &str) {
        let diagnostic = Diagnostic::new(Severity::Incomplete, message).file(self.path);
        let is_duplicate = |earlier: &&mut Diagnostic| {
            earlier.file == diagnostic.file && earlier.message == diagnostic.message
        };
        match self.diagnostics.iter_mut().find(is_duplicate) {
            Some(earlier) => earlier.count += 1,
            None => self.diagnostics.push(Diagnostic {
                line: Some(line_number),
                count: 1,
                ..diagnostic
            }),
        }
    }

    pub fn report_truncated_row(&mut self, line_number: u64) {
        let message = "the last row is truncated, and is skipped. Copy the file again.";
        self.report_data_loss(line_number, message);
    }

    /// Parses the file's blocks in parallel. Calls `handle_block` in file order, with each output
    /// and the number of its first line.
    pub fn for_each_block<P: Parser>(
        &mut self,
        create_parser: impl Fn() -> P + 'static,
        mut handle_block: impl FnMut(&mut Self, P::Output, u64) -> Result<()>,
    ) -> Result<()> {
        let input = text::open(self.path, None).map_err(|error| Error::at(self.path, error))?;
        let file_bytes = self.path.metadata()?.len().max(1);
        let mut parsed_bytes = 0;
        for (output, Extent { first_line, lines, bytes, end }) in
            text::parse(input, self.block_bytes, create_parser)
        {
            handle_block(self, output, first_line)?;
            parsed_bytes += bytes;
            (self.report_progress)((parsed_bytes as f32 / file_bytes as f32).min(1.0));
            match end {
                Some(End::ReadError(error)) => {
                    let message =
                        format!("the file cannot be read to its end ({error}). Copy it again.");
                    self.report_data_loss(first_line + lines, &message);
                }
                Some(End::Overlong) => {
                    let message =
                        "the line is over 16 MiB long: expected a text file of event counts";
                    return Err(self.create_error(first_line + lines, message));
                }
                Some(End::Complete) | None => {}
            }
        }
        Ok(())
    }

    pub fn for_each_line(
        &mut self,
        mut handle_line: impl FnMut(&mut Self, Line) -> Result<()>,
    ) -> Result<()> {
        self.for_each_block(
            || LineParser,
            |source, block, first_line| {
                for (number, raw_line) in (first_line..).zip(block.split_inclusive('\n')) {
                    let text = raw_line.trim_end_matches(['\r', '\n']);
                    let is_unterminated = !raw_line.ends_with('\n');
                    handle_line(source, Line { text, number, is_unterminated })?;
                }
                Ok(())
            },
        )
    }
}
