//! Detects the format of a profile, and dispatches to its reader.

use super::aggregate::SampleAggregator;
use super::context::ReaderContext;
use super::{folded, maqao, perf_data, report, script};
use crate::model::Profile;
use runlens_plugin_api::{Error, Result};
use runlens_plugin_common::text::{self, decode_lossy};
use std::path::Path;

/// Number of bytes at the start of a file from which its format is detected.
const HEAD_BYTES: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    PerfData,
    Script(script::Layout),
    Report,
    Folded,
    /// Lines of a name and a number, which other files have too.
    FlatFolded,
    MaqaoCsv,
    MaqaoPage,
    /// The function table of a MAQAO page as text.
    MaqaoText,
    /// A page with no function table, for which the import returns an error.
    OtherPage,
    /// The text of `perf script` with too few fields, for which the import returns an error.
    OtherScript,
}

impl Format {
    pub fn get_confidence(self) -> u8 {
        match self {
            Self::OtherPage | Self::OtherScript | Self::FlatFolded => 5,
            Self::Folded => 40,
            // A recording of scheduler events should go to a trace plugin, which is more confident.
            Self::PerfData | Self::Script(_) => 55,
            Self::Report | Self::MaqaoCsv | Self::MaqaoPage | Self::MaqaoText => 95,
        }
    }
}

pub fn detect_format(path: &Path) -> Option<Format> {
    if path.is_dir() {
        let header = perf_data::find_directory_header(path);
        if header.is_some_and(|header| perf_data::has_magic(&text::read_head(&header, 8))) {
            return Some(Format::PerfData);
        }
        return (!maqao::csv::find_function_tables(path).is_empty()).then_some(Format::MaqaoCsv);
    }
    let mut head = text::read_head(path, HEAD_BYTES);
    // A folded stack of templates may be longer than `HEAD_BYTES`.
    if head.len() == HEAD_BYTES && head.contains(&b';') && !head.contains(&b'\n') {
        head = text::read_head(path, text::MAX_RECORD_BYTES);
    }
    if perf_data::has_magic(&head) {
        return Some(Format::PerfData);
    } else if text::is_binary(&head) {
        return None;
    }
    let head = text::normalize_whitespace(&head);
    detect_text_format(path, &decode_lossy(&head))
}

/// `head` is the start of the file at `path`.
fn detect_text_format(path: &Path, head: &str) -> Option<Format> {
    let lines: Vec<_> = head.lines().filter(|line| !line.trim().is_empty()).collect();
    let first_lines = &lines[..lines.len().min(200)];
    let is_page = lines.iter().take(5).any(|line| {
        ["<html", "<!doctype html", "<table"].iter().any(|tag| line.to_lowercase().contains(tag))
    });
    let format = if is_page {
        if maqao::page::has_table(path) { Format::MaqaoPage } else { Format::OtherPage }
    } else if lines.iter().take(20).any(|line| maqao::csv::is_header_row(line)) {
        Format::MaqaoCsv
    } else if lines.iter().any(|line| maqao::text::is_header_row(line)) {
        Format::MaqaoText
    } else if first_lines.iter().any(|line| report::parse_event(line).is_some()) {
        Format::Report
    } else if let Some(layout) = script::detect_layout(&lines) {
        Format::Script(layout)
    } else if folded::is_folded(path, first_lines) {
        Format::Folded
    } else if script::has_addresses(first_lines) {
        Format::OtherScript
    } else if folded::is_flat(first_lines) {
        Format::FlatFolded
    } else {
        return None;
    };
    Some(format)
}

/// Returns a profile for each run in `context.path`.
pub fn read_profiles(context: &mut ReaderContext, format: Option<Format>) -> Result<Vec<Profile>> {
    let Some(format) = format else {
        let message = "not a valid profile: expected output of perf or MAQAO, or folded stacks";
        return Err(Error::at(context.path, message));
    };
    let mut samples = SampleAggregator::new(&context.options.event);
    match format {
        Format::MaqaoCsv => return maqao::csv::read_profiles(context),
        Format::MaqaoPage | Format::OtherPage => return maqao::page::read_profiles(context),
        Format::MaqaoText => return maqao::text::read_profiles(context),
        Format::PerfData => return Ok(vec![perf_data::read_profile(context, samples)?]),
        Format::Script(layout) => script::read_samples(context, layout, &mut samples)?,
        Format::Report => report::read_samples(context, &mut samples)?,
        Format::Folded | Format::FlatFolded => folded::read_samples(context, &mut samples)?,
        Format::OtherScript => {
            let message = "the file resembles perf script output, but required fields are missing. \
                           Print it with -F comm,tid,time,period,event,ip,sym,dso.";
            return Err(Error::at(context.path, message));
        }
    }
    Ok(vec![context.build_profile(samples)?])
}
