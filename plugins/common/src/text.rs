//! Text files, compressed or not, in blocks that can be parsed in parallel.

use crate::{decompress, fill, pipeline};
use encoding_rs::Encoding;
use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

/// Small enough to stay in a core's cache with what is made of it.
pub const BLOCK_BYTES: usize = 1 << 19;
/// No line or record of a real file comes near this.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

pub const MAX_FILE_BYTES: u64 = 512 << 20;

/// Returns the content of a file as UTF-8. A byte-order mark overrides `encoding`, and with neither the
/// bytes pass as they are.
pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> io::Result<Box<dyn Read + Send>> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoder.build(decompress(path)?)))
}

/// Returns all of a small file, through [`normalize_whitespace`]. A file over [`MAX_FILE_BYTES`] is refused.
pub fn read_to_string(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    open(path, None)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(
            "the file holds more than 512 MiB, which is the limit for its format",
        ));
    }
    Ok(decode_lossy(&normalize_whitespace(&bytes)).into())
}

/// Returns the first `bytes` of a text file, or as many as can be read, to recognise its format.
pub fn read_head(path: &Path, bytes: usize) -> Vec<u8> {
    let mut head = vec![0; bytes];
    let length = open(path, None).map_or(0, |mut text| fill(&mut text, &mut head).0);
    // The engine unpacks a tar archive, whose first member would otherwise be recognised.
    head.truncate(if crate::archive::is_tar(&head[..length]) { 0 } else { length });
    head
}

/// Returns `true` if `start`, the first bytes of a file, is not text. A few zeros may be corruption.
pub fn is_binary(start: &[u8]) -> bool {
    start.iter().take(512).filter(|&&byte| byte == 0).count() > 4
}

/// Returns the offset of the first line that begins with one of `starts`, or 0 if none does.
pub fn heading_length(text: &[u8], starts: &[&str]) -> usize {
    let is_start = |&offset: &usize| {
        let indent =
            text[offset..].iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
        starts.iter().any(|start| text[offset + indent..].starts_with(start.as_bytes()))
    };
    let mut lines =
        [0].into_iter().chain(memchr::memchr2_iter(b'\n', b'\r', text).map(|end| end + 1));
    lines.find(is_start).unwrap_or(0)
}

/// Replaces the heading of `text` by empty lines, so that the other lines keep their numbers.
pub fn without_heading(text: String, starts: &[&str]) -> String {
    match text.split_at(heading_length(text.as_bytes(), starts)) {
        ("", _) => text,
        (heading, data) => "\n".repeat(count_line_ends(heading.as_bytes()) as usize) + data,
    }
}

/// Decodes UTF-8, with a replacement character for invalid bytes.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// Replaces lone carriage returns by line feeds, and the no-break spaces of pasted text by spaces.
pub fn normalize_whitespace(text: &[u8]) -> Cow<'_, [u8]> {
    const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
    let (mut normalized, mut copied, mut in_line_end) = (Vec::new(), 0, 0);
    for offset in memchr::memchr2_iter(b'\r', NO_BREAK_SPACE[1], text) {
        let (start, replacement) = match text[offset] {
            b'\r' if offset < in_line_end => continue,
            b'\r' => {
                let returns =
                    text[offset..].iter().take(4).take_while(|&&byte| byte == b'\r').count();
                if text.get(offset + returns) == Some(&b'\n') {
                    in_line_end = offset + returns;
                    continue;
                }
                (offset, b'\n')
            }
            _ if text[..=offset].ends_with(NO_BREAK_SPACE) => (offset - 1, b' '),
            _ => continue,
        };
        normalized.extend(&text[std::mem::replace(&mut copied, offset + 1)..start]);
        normalized.push(replacement);
    }
    if copied == 0 { text.into() } else { [&normalized, &text[copied..]].concat().into() }
}

/// Why a block is the last.
#[derive(Debug)]
pub enum End {
    Complete,
    /// The file could not be read further.
    ReadError(io::Error),
    /// What follows the block is longer than [`MAX_RECORD_BYTES`].
    Overlong,
}

/// Complete records. The last block may end in a partial one.
pub struct Block<'a> {
    pub text: &'a [u8],
    pub is_first: bool,
    pub end: Option<&'a End>,
}

/// The position of a block in its file.
pub struct Extent {
    /// The number of its first line, from 1.
    pub first_line: u64,
    pub lines: u64,
    pub bytes: usize,
    pub end: Option<End>,
}

/// Each thread has its own parser, which sees some of the blocks.
pub trait Parser: Send + 'static {
    type Output: Send + 'static;

    /// Whether its blocks go through [`normalize_whitespace`].
    const IS_PLAIN_TEXT: bool = true;

    /// Returns the length of the complete records at the start of `text`, which is where a record starts.
    fn measure_complete_records(text: &[u8]) -> usize {
        // A carriage return at the very end may have its line feed still to come.
        let lone_return = || memchr::memrchr(b'\r', text.strip_suffix(b"\r").unwrap_or(text));
        memchr::memrchr(b'\n', text).or_else(lone_return).map_or(0, |last| last + 1)
    }

    fn parse(&mut self, block: Block) -> Self::Output;
}

struct Worker<P> {
    parser: P,
    buffer: Vec<u8>,
    length: usize,
    is_first: bool,
    end: Option<End>,
}

/// Parses a text in blocks of about `block_bytes` on all cores, and returns the results in order.
pub fn parse<P: Parser>(
    mut text: Box<dyn Read + Send>,
    block_bytes: usize,
    parser: impl Fn() -> P + 'static,
) -> impl Iterator<Item = (P::Output, Extent)> + Send + 'static {
    let (mut rest, mut is_first, mut is_done) = (Vec::new(), true, false);
    let take = move |worker: &mut Worker<P>| {
        if is_done {
            return false;
        }
        let (buffer, mut filled) = (&mut worker.buffer, rest.len());
        let mut size = filled + block_bytes;
        buffer.resize(buffer.len().max(size), 0);
        buffer[..filled].copy_from_slice(&rest);
        (worker.length, worker.end) = loop {
            let (count, status) = fill(&mut text, &mut buffer[filled..size]);
            filled += count;
            if filled < size {
                break (filled, Some(status.map_or_else(End::ReadError, |()| End::Complete)));
            }
            match P::measure_complete_records(&buffer[..filled]) {
                0 if filled > MAX_RECORD_BYTES => break (0, Some(End::Overlong)),
                0 => size *= 2,
                length => break (length, None),
            }
            buffer.resize(buffer.len().max(size), 0);
        };
        rest.clear();
        rest.extend(&buffer[worker.length..filled]);
        (worker.is_first, is_done) = (std::mem::take(&mut is_first), worker.end.is_some());
        true
    };
    let work = |worker: &mut Worker<P>| {
        let text = &worker.buffer[..worker.length];
        let text = &*if P::IS_PLAIN_TEXT { normalize_whitespace(text) } else { text.into() };
        let block = Block { text, is_first: worker.is_first, end: worker.end.as_ref() };
        let result = worker.parser.parse(block);
        (
            result,
            Extent {
                first_line: 0,
                lines: count_line_ends(text),
                bytes: text.len(),
                end: worker.end.take(),
            },
        )
    };
    let worker = move || Worker {
        parser: parser(),
        buffer: Vec::new(),
        length: 0,
        is_first: false,
        end: None,
    };
    pipeline::parallel_map_ordered(worker, take, work).scan(1, |line, (result, extent)| {
        Some((
            result,
            Extent { first_line: std::mem::replace(line, *line + extent.lines), ..extent },
        ))
    })
}

pub fn count_line_ends(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Copy;

    impl Parser for Copy {
        type Output = Vec<u8>;

        fn parse(&mut self, block: Block) -> Vec<u8> {
            block.text.into()
        }
    }

    #[test]
    fn blocks_hold_complete_numbered_lines() {
        let text: String = (1..300).map(|n| format!("{n}{}\n", " ".repeat(n * 7 % 90))).collect();
        let blocks: Vec<_> = parse(Box::new(io::Cursor::new(text.clone())), 32, || Copy).collect();
        for (text, block) in blocks.iter().filter(|(text, _)| !text.is_empty()) {
            let first = str::from_utf8(text).unwrap().lines().next().unwrap();
            assert_eq!(first.trim(), block.first_line.to_string());
        }
        assert!(matches!(blocks.last().unwrap().1.end, Some(End::Complete)));
        assert_eq!(
            blocks.into_iter().flat_map(|(text, _)| text).collect::<Vec<_>>(),
            text.as_bytes()
        );
    }

    #[test]
    fn normalization_replaces_carriage_returns_and_no_break_spaces() {
        assert_eq!(
            normalize_whitespace("a\rb\r\r\nc\u{a0}à\r\n\r".as_bytes()),
            "a\nb\r\r\nc à\r\n\n".as_bytes()
        );
        let blocks = parse(Box::new(io::Cursor::new("one\rtwo\r\nthree\r")), 4, || Copy);
        assert_eq!(blocks.flat_map(|(text, _)| text).collect::<Vec<_>>(), b"one\ntwo\r\nthree\n");
    }

    #[test]
    fn heading_is_replaced_by_empty_lines() {
        let data = |text: &str| without_heading(text.into(), &["{"]);
        assert_eq!(data("run {3}\r\n\n  {\n{"), "\n\n  {\n{");
        assert_eq!(["{\n{", "no data\n"].map(data), ["{\n{", "no data\n"]);
    }

    #[test]
    fn endless_line_is_rejected() {
        let blocks: Vec<_> = parse(Box::new(io::repeat(b'x')), BLOCK_BYTES, || Copy).collect();
        assert!(matches!(blocks[..], [(_, Extent { end: Some(End::Overlong), .. })]));
    }

    #[test]
    fn byte_order_mark_selects_encoding() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in [&b"\xff\xfe\xe9\0"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xc3\xa9"] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read_head(file.path(), 100), "é".as_bytes());
        }
    }
}
