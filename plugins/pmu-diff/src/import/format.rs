//! Detects the format of a file, and dispatches to its reader.

use super::source::{HEAD_BYTES, Source, read_head};
use super::{autoperf_report, autoperf_results, event_table, likwid, perf};
use crate::model::Measurement;
use foldhash::HashSet;
use runlens_plugin_api::{Error, Result};
use std::path::Path;

pub const SUPPORTED_FORMATS: &str = "event counts: perf stat output in any form, LIKWID output, autoperf's results and reports, and CSV tables of events by runs";
/// The number of bytes to search if a program's output precedes the counts.
const MAX_PROBE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    AutoperfResults,
    AutoperfReport,
    Likwid,
    LikwidTimeline,
    Perf,
    EventTable,
}

impl Format {
    pub fn get_confidence(self) -> u8 {
        match self {
            // Other tools' files may resemble or contain these two formats.
            Self::EventTable => 20,
            Self::Perf => 70,
            Self::AutoperfResults | Self::AutoperfReport | Self::Likwid | Self::LikwidTimeline => {
                90
            }
        }
    }

    pub fn detect(path: &Path) -> Option<Self> {
        let head = read_head(path, HEAD_BYTES);
        if !path.is_file() || head.contains('\0') {
            return None;
        }
        Self::detect_in_head(&Vec::from_iter(head.lines()))
            .or_else(|| Self::detect_after_output(&read_head(path, MAX_PROBE_BYTES)))
    }

    fn detect_in_head(lines: &[&str]) -> Option<Self> {
        let has_line = |predicate: fn(&str) -> bool| lines.iter().any(|line| predicate(line));
        if autoperf_results::has_header(lines) {
            Some(Self::AutoperfResults)
        } else if has_line(autoperf_report::is_title) {
            Some(Self::AutoperfReport)
        } else if has_line(likwid::is_header) {
            Some(Self::Likwid)
        } else if has_line(likwid::timeline::is_header) {
            Some(Self::LikwidTimeline)
        } else if event_table::is_table(lines) {
            Some(Self::EventTable)
        } else if perf::is_output(lines) {
            Some(Self::Perf)
        } else {
            None
        }
    }

    /// Detects the tools that run the program, and so may print their counts after its output.
    fn detect_after_output(text: &str) -> Option<Self> {
        if text.contains("Event") && text.lines().any(likwid::is_header) {
            Some(Self::Likwid)
        } else if perf::has_title(text) {
            Some(Self::Perf)
        } else {
            None
        }
    }
}

/// Returns the executions in `source`, of which there is at least one.
pub fn read_measurements(mut source: Source) -> Result<Vec<Measurement>> {
    let mut measurements = match Format::detect(source.path) {
        Some(Format::AutoperfResults) => autoperf_results::read_measurements(&mut source),
        Some(Format::AutoperfReport) => autoperf_report::read_measurements(&mut source),
        Some(Format::Likwid) => likwid::read_measurements(&mut source),
        Some(Format::LikwidTimeline) => likwid::timeline::read_measurements(&mut source),
        Some(Format::EventTable) => event_table::read_measurements(&mut source),
        Some(Format::Perf) | None => perf::read_measurements(&mut source),
    }?;
    measurements.retain(|measurement| !measurement.is_empty());
    if measurements.is_empty() {
        let message = format!("the file contains no event counts. Expected {SUPPORTED_FORMATS}.");
        return Err(Error::at(source.path, message));
    }
    let mut titles = HashSet::default();
    for measurement in &mut measurements {
        measurement.sort_series();
        // The remaining diagnostics apply to the file, so each of its runs gets them once.
        if !source.diagnostics.is_empty() && titles.insert(measurement.title.clone()) {
            measurement.diagnostics.extend_from_slice(&source.diagnostics);
        }
    }
    Ok(measurements)
}
