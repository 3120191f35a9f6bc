//! Detects unsupported binary recordings, in order to print the command that converts them to text.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryFormat {
    TraceDat,
    /// A `perf.data` file with scheduler events.
    PerfData,
}

impl BinaryFormat {
    pub fn detect(path: &Path, head: &[u8]) -> Option<Self> {
        if head.starts_with(b"\x17\x08\x44tracing") {
            return Some(Self::TraceDat);
        }
        has_scheduler_events(path, head)?.then_some(Self::PerfData)
    }

    pub fn format_conversion_hint(self, path: &Path) -> String {
        let quote_path = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
        };
        let (description, command) = match self {
            Self::TraceDat => ("a binary trace-cmd recording", "trace-cmd report -t -i"),
            Self::PerfData => {
                ("a binary perf recording of scheduler events", "perf script --ns -i")
            }
        };
        let input = quote_path(path);
        let output = quote_path(&path.with_added_extension("txt"));
        format!(
            "the file is {description}. Convert it to text, and open the result: {command} {input} > {output}"
        )
    }
}

/// Searches the tracepoint formats, which perf writes after the samples, or before them in pipe mode.
fn has_scheduler_events(path: &Path, head: &[u8]) -> Option<bool> {
    const MAX_SEARCH_BYTES: u64 = 4 << 20;
    const PIPE_HEADER_BYTES: u64 = 16;
    let decode = match head.get(..8)? {
        b"PERFILE2" => u64::from_le_bytes,
        b"2ELIFREP" => u64::from_be_bytes,
        _ => return None,
    };
    let read_u64 = |offset: usize| Some(decode(*head.get(offset..)?.first_chunk()?));
    let offset = if read_u64(8)? == PIPE_HEADER_BYTES {
        0
    } else {
        read_u64(40)?.checked_add(read_u64(48)?)?
    };
    let mut file = File::open(path).ok()?;
    let mut formats = Vec::new();
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(MAX_SEARCH_BYTES).read_to_end(&mut formats).ok()?;
    Some(memchr::memmem::find(&formats, b"name: sched_").is_some())
}
