//! Reader for the Common Trace Format 1.8 and 2: a directory with `metadata` and binary streams.
//!
//! [`tsdl`] and [`json`] parse the two metadata languages into one [`model`]. The model is compiled
//! into a [`plan`], which [`decode`] uses to read the [`packets`] of each stream.

mod decode;
mod json;
mod model;
mod packets;
mod plan;
mod tokens;
mod tsdl;

use crate::import::context::ReaderContext;
use crate::stream::{Stream, TIME_LIMIT};
use packets::PacketReader;
use plan::Plan;
use runlens_plugin_api::{Error, Labels, Result, Severity};
use runlens_plugin_common::{content, directories, pipeline, text};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// LTTng's metadata for every kernel event is 2 MiB.
const MAX_METADATA_BYTES: usize = 64 << 20;
/// A compressed stream is decompressed into memory.
const MAX_DECOMPRESSED_BYTES: u64 = 1 << 30;
/// The first bytes of plain-text metadata, in versions 1.8 and 2.
const METADATA_PREFIXES: [&str; 2] = ["/* CTF", "\x1e"];
const PACKET_MAGIC: u32 = 0x75d1_1d57;

pub struct Trace {
    pub directory: PathBuf,
    pub is_version_2: bool,
    pub id: Option<String>,
    /// Equal for traces from the same boot of one machine.
    pub clock_id: Option<String>,
    /// Whether a clock's origin was over a century from 1970, and was reset to 0.
    has_invalid_clock_offset: bool,
    env: Vec<(String, String)>,
    streams: Vec<PathBuf>,
    plan: Plan,
}

pub fn is_metadata(path: &Path) -> bool {
    if path.file_stem().is_none_or(|stem| stem != "metadata") || !path.is_file() {
        return false;
    }
    let head = text::read_head(path, 1 << 16);
    let contains = |word: &[u8]| memchr::memmem::find(&head, word).is_some();
    detect_byte_order(&head).is_some()
        || head[text::heading_length(&head, &METADATA_PREFIXES)..]
            .trim_ascii_start()
            .starts_with(b"\x1e")
        || contains(b"/* CTF 1.8")
        || contains(b"byte_order")
}

/// Returns the decoder for the 32-bit fields of a metadata packet, if `bytes` starts with one.
fn detect_byte_order(bytes: &[u8]) -> Option<fn([u8; 4]) -> u32> {
    let magic = *bytes.first_chunk()?;
    [u32::from_le_bytes, u32::from_be_bytes]
        .into_iter()
        .find(|decode| decode(magic) == PACKET_MAGIC)
}

/// Returns the text of metadata, removing packet headers if it has any. `None` if a packet is corrupt.
fn unwrap_packets(bytes: Vec<u8>) -> Option<Vec<u8>> {
    let Some(decode) = detect_byte_order(&bytes) else { return Some(bytes) };
    let mut text = Vec::new();
    let mut rest = &bytes[..];
    while detect_byte_order(rest).is_some() {
        let read_size =
            |offset: usize| Some(decode(*rest.get(offset..)?.first_chunk()?) as usize / 8);
        let header = if *rest.get(35)? == 2 { read_size(40)?.max(44) } else { 37 };
        text.extend(rest.get(header..read_size(24)?)?);
        rest = rest.get(read_size(28)?.max(read_size(24)?)..).unwrap_or_default();
    }
    rest.iter().all(|&byte| byte == 0).then_some(text)
}

/// Returns the text of the metadata file at `path`, without packet headers or a heading.
fn read_metadata_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let byte_count = text::open(path, None)
        .and_then(|reader| reader.take(MAX_METADATA_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::at(path, error))?;
    if byte_count > MAX_METADATA_BYTES {
        let message =
            format_args!("the metadata exceeds the limit of {} MiB", MAX_METADATA_BYTES >> 20);
        return Err(Error::at(path, message));
    }
    let bytes = unwrap_packets(bytes).ok_or_else(|| {
        Error::at(path, "a metadata packet is truncated or corrupt. Copy the trace again.")
    })?;
    let source = String::from_utf8_lossy_owned(bytes);
    // The version comment can follow declarations. Text with a brace is not a heading.
    if source[..text::heading_length(source.as_bytes(), &METADATA_PREFIXES)].contains('{') {
        Ok(source)
    } else {
        Ok(text::without_heading(source, &METADATA_PREFIXES))
    }
}

impl Trace {
    pub fn open(directory: &Path, labels: &Labels) -> Result<Self> {
        let files =
            directories::list_sorted_entries(directory).into_iter().filter(|entry| entry.is_file());
        let (metadata, streams): (Vec<_>, Vec<_>) = files.partition(|file| is_metadata(file));
        let path =
            metadata.first().ok_or_else(|| Error::at(directory, "the trace has no `metadata`"))?;
        let source = read_metadata_text(path)?;
        let parse = if source.trim_start().starts_with(json::RECORD_SEPARATOR) {
            json::parse
        } else {
            tsdl::parse
        };
        let mut metadata = parse(&source).map_err(|(offset, message)| {
            let line = 1 + text::count_line_ends(&source.as_bytes()[..offset.min(source.len())]);
            Error::new(format!(
                "{}:{line}: {message}. Correct the metadata, or copy the trace again.",
                path.display()
            ))
        })?;
        let mut has_invalid_clock_offset = false;
        for clock in &mut metadata.clocks {
            if clock
                .to_nanoseconds(0)
                .is_none_or(|origin| origin.unsigned_abs() >= TIME_LIMIT as u64)
            {
                clock.offset_seconds = 0;
                clock.offset_cycles = 0;
                has_invalid_clock_offset = true;
            }
        }
        Ok(Self {
            has_invalid_clock_offset,
            directory: directory.into(),
            plan: Plan::new(&metadata, labels).map_err(|message| {
                Error::at(path, format_args!("{message}. Correct the metadata."))
            })?,
            is_version_2: metadata.is_version_2,
            id: metadata.uuid,
            clock_id: metadata.clocks.into_iter().next().and_then(|clock| clock.uuid),
            env: metadata.env,
            streams,
        })
    }

    pub fn get_env(&self, key: &str) -> Option<&str> {
        self.env.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn count_stream_bytes(&self) -> u64 {
        self.streams.iter().filter_map(|stream| stream.metadata().ok()).map(|file| file.len()).sum()
    }

    /// Returns one event stream for each stream file.
    pub fn read_streams(self: &Arc<Self>, context: &ReaderContext) -> Result<Vec<Stream>> {
        if self.has_invalid_clock_offset {
            let message =
                "the clock's offset is out of range, so times count from cycle 0 of the clock";
            context.add_diagnostic(Severity::Warning, &self.directory, None, message, 1);
        }
        // Every stream holds two chunks while they are merged.
        let events_per_chunk = ((1 << 17) / self.streams.len().max(1)).clamp(128, 4096);
        let open_stream = |path: &PathBuf| {
            let (content, status) =
                content(path, MAX_DECOMPRESSED_BYTES).map_err(|error| Error::at(path, error))?;
            if let Err(cause) = status {
                context.add_diagnostic(
                    Severity::Incomplete,
                    path,
                    None,
                    &super::format_read_error(&cause),
                    1,
                );
            }
            let packets = PacketReader::new(
                self.clone(),
                path.clone(),
                content,
                context.clone(),
                events_per_chunk,
            );
            Ok(Box::new(pipeline::prefetch_on_pool(packets).map(Ok)) as Stream)
        };
        self.streams.iter().map(open_stream).collect()
    }
}

#[cfg(test)]
mod tests;
