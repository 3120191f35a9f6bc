//! Reads `perf.data`: samples with addresses, and the mappings that assign each address to a file.

mod address_spaces;
mod cursor;
mod framing;
mod header;
mod kallsyms;
mod ordering;
mod records;
mod sample;
mod symbol_table;
mod symbols;

pub use header::has_magic;

use super::aggregate::SampleAggregator;
use super::context::ReaderContext;
use crate::model::Profile;
use address_spaces::AddressSpaces;
use header::Header;
use linux_perf_event_reader::SampleFormat;
use ordering::{EventRecord, RecordSorter};
use records::RecordHandler;
use runlens_plugin_api::{Error, Result, Severity};
use runlens_plugin_common::{Content, content, directories};
use std::path::{Path, PathBuf};
use symbols::SymbolResolver;

/// A compressed file is unpacked into memory, and a plain one is mapped.
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const PROGRESS_INTERVAL_BYTES: usize = 1 << 20;

/// Returns the header file of a directory that `perf record --threads` or `--kcore` wrote.
pub fn find_directory_header(directory: &Path) -> Option<PathBuf> {
    let has_other_parts = ["data.0", "kcore_dir"].iter().any(|name| directory.join(name).exists());
    Some(directory.join("data")).filter(|header| has_other_parts && header.is_file())
}

/// Returns the content of `path`, and whether it could be read to its end.
fn load_file(context: &mut ReaderContext, path: &Path) -> Result<(Content, bool)> {
    context.dependencies.push(path.into());
    let (bytes, status) =
        content(path, MAX_UNPACKED_BYTES).map_err(|error| Error::at(path, error))?;
    Ok((bytes, status.is_ok()))
}

/// Returns the contents of `data.0`, `data.1`, ... in `directory`, and whether none is missing.
fn load_thread_files(
    context: &mut ReaderContext,
    directory: &Path,
) -> Result<(Vec<Content>, bool)> {
    context.dependencies.push(directory.into());
    let mut contents = Vec::new();
    let mut is_complete = true;
    for path in directories::list_sorted_entries(directory) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(Ok(index)) = name.strip_prefix("data.").map(str::parse::<usize>) {
            let (bytes, is_readable) = load_file(context, &path)?;
            is_complete &= is_readable && index == contents.len();
            contents.push(bytes);
        }
    }
    Ok((contents, is_complete))
}

/// Passes the records of `streams` to `handler` in time order. Returns `false` if any is truncated
/// or corrupt.
fn process_records(
    context: &ReaderContext,
    header: &Header,
    is_little_endian: bool,
    streams: &[&[u8]],
    handler: &mut RecordHandler,
) -> bool {
    let total_bytes: usize = streams.iter().map(|stream| stream.len()).sum();
    let mut handled_bytes = 0;
    let mut next_progress_bytes = 0;
    let mut are_records_valid = true;
    let mut sorter = RecordSorter::new(header, is_little_endian, |record: EventRecord| {
        handled_bytes += record.record.body.bytes.len();
        if handled_bytes >= next_progress_bytes {
            next_progress_bytes += PROGRESS_INTERVAL_BYTES;
            (context.report_progress)((handled_bytes as f32 / total_bytes as f32).min(1.0));
        }
        are_records_valid &= handler.handle_record(record).is_some();
    });
    let mut is_complete = true;
    for stream in streams {
        is_complete &= sorter.read_stream(stream).is_some();
    }
    sorter.release_until(u64::MAX);
    is_complete && are_records_valid
}

pub fn read_profile(context: &mut ReaderContext, mut samples: SampleAggregator) -> Result<Profile> {
    let path = find_directory_header(context.path).unwrap_or_else(|| context.path.into());
    let (bytes, mut is_complete) = load_file(context, &path)?;
    let (header, records) = Header::parse((*bytes).as_ref()).ok_or_else(|| {
        Error::at(&path, "the header is truncated or corrupt. Record the profile again.")
    })?;
    let mut thread_files = Vec::new();
    if header.is_directory_format {
        let has_all_files;
        (thread_files, has_all_files) = load_thread_files(context, path.parent().unwrap_or(&path))?;
        is_complete &= has_all_files;
    }
    let mut streams = vec![records.bytes];
    streams.extend(thread_files.iter().map(|bytes| (**bytes).as_ref()));
    let mut sample_formats = header.events.iter().map(|event| event.attribute.sample_format);
    if sample_formats.any(|format| format.contains(SampleFormat::STACK_USER)) {
        let message = "stacks of --call-graph dwarf are not unwound. \
                       For a flame graph, open the text of perf script.";
        context.add_diagnostic(Severity::Warning, None, message);
    }
    samples.recording.apply_command_line(header.command_line.iter().map(String::as_str));

    let mut address_spaces = AddressSpaces::new(SymbolResolver::new(context, &path, &header));
    let mut handler = RecordHandler::new(&header, &mut samples, &mut address_spaces);
    is_complete &=
        process_records(context, &header, records.is_little_endian, &streams, &mut handler);

    if !is_complete || header.is_incomplete {
        if samples.is_empty() {
            return Err(Error::at(
                context.path,
                "the recording is truncated or corrupt before its first sample. Record it again.",
            ));
        }
        let message = "the recording is truncated or corrupt, and only its valid records are read";
        context.add_diagnostic(Severity::Incomplete, None, message);
    }
    let profile = context.build_profile(samples)?;
    address_spaces.resolver.report_missing_symbols(context, &profile);
    Ok(profile)
}
