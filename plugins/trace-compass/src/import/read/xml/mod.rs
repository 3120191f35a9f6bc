//! Reader for Trace Compass's XML traces.
//!
//! quick-xml parses the first event of each layout, which becomes a template. Events that equal a
//! template byte for byte, apart from their values, are matched against it, which is several times faster.
//! Only the five predefined entities and character references are ever expanded.

mod elements;
mod templates;

use super::{ParsedBlock, finish_block, parse_integer, parse_trimmed};
use crate::import::context::ReaderContext;
use crate::stream::{Chunk, Stream};
pub use elements::describe_xml_error;
use elements::{ElementParser, ParserState};
use encoding_rs::Encoding;
use memchr::memmem;
use quick_xml::Reader;
use quick_xml::events::Event;
use runlens_plugin_api::{Error, Label, Labels, Result, Severity, Value};
use runlens_plugin_common::text::{self, Block, Parser};
use std::io::{Cursor, Read};
use std::path::Path;
use templates::TemplateCache;

/// Returns the length of the text before the first line of markup.
fn find_heading_length(head: &[u8]) -> usize {
    text::heading_length(head, &["<"])
}

/// Returns `true` if the root element of `head` is `name`, and an error if the prolog is malformed.
pub fn has_root(head: &[u8], name: &str) -> quick_xml::Result<bool> {
    let head = text::decode_lossy(&head[find_heading_length(head)..]);
    let mut reader = Reader::from_str(&head);
    loop {
        match reader.read_event()? {
            Event::Start(root) | Event::Empty(root) => return Ok(root.name().0 == name),
            Event::Eof => return Ok(false),
            _ => {}
        }
    }
}

pub fn is_trace(head: &[u8]) -> bool {
    let contains = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    // Accept a malformed prolog, so that the reader reports the error with its line.
    has_root(head, "trace").unwrap_or_else(|_| contains("<trace>") && contains("<event "))
}

pub fn read_events(path: &Path, labels: &Labels, context: &ReaderContext) -> Result<Stream> {
    read_in_blocks(path, text::BLOCK_BYTES, labels, context)
}

/// Opens `path` as UTF-8. A heading is replaced with empty lines, which preserves line numbers.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    let head = text::read_head(path, super::HEAD_BYTES);
    let declared = match Reader::from_reader(head[find_heading_length(&head)..].trim_ascii_start())
        .read_event()
    {
        Ok(Event::Decl(declaration)) => {
            declaration.encoding().and_then(|name| Encoding::for_label(name.ok()?.as_bytes()))
        }
        _ => None,
    };
    // A declaration that was readable as ASCII is not in UTF-16, whatever encoding it names.
    let encoding =
        declared.map(Encoding::output_encoding).filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut content = text::open(path, encoding).map_err(|error| Error::at(path, error))?;
    let mut start = Vec::new();
    (&mut content)
        .take(head.len() as u64)
        .read_to_end(&mut start)
        .map_err(|error| Error::at(path, error))?;
    let heading = find_heading_length(&start);
    let lines = vec![b'\n'; text::count_line_ends(&start[..heading]) as usize];
    start.splice(..heading, lines);
    Ok(Box::new(Cursor::new(start).chain(content)))
}

fn read_in_blocks(
    path: &Path,
    block_bytes: usize,
    labels: &Labels,
    context: &ReaderContext,
) -> Result<Stream> {
    let text = open(path)?;
    let path = path.to_owned();
    let labels = labels.clone();
    let context = context.clone();
    let create_parser = move || XmlParser {
        labels: labels.clone(),
        templates: TemplateCache::default(),
        next_chunk: Chunk::default(),
    };
    Ok(Box::new(
        text::parse(text, block_bytes, create_parser)
            .map(move |(parsed, extent)| finish_block(parsed, extent, &path, &context)),
    ))
}

struct XmlParser {
    labels: Labels,
    templates: TemplateCache,
    next_chunk: Chunk,
}

impl Parser for XmlParser {
    type Output = ParsedBlock;

    const IS_PLAIN_TEXT: bool = false;

    /// Returns the offset of the last `<event` outside comments, CDATA and processing instructions.
    fn measure_complete_records(text: &[u8]) -> usize {
        let is_tag =
            |offset: &usize| text.get(offset + 6).is_some_and(|next| b" \t\r\n".contains(next));
        let mut from = 0;
        let mut last_event = 0;
        loop {
            let mut marks =
                memchr::memchr2_iter(b'!', b'?', &text[from..]).map(|offset| from + offset);
            let opening = marks
                .find(|&offset| offset > from && text[offset - 1] == b'<')
                .map(|offset| offset - 1);
            let plain = &text[from..opening.unwrap_or(text.len())];
            last_event = memmem::rfind_iter(plain, b"<event")
                .map(|offset| from + offset)
                .find(is_tag)
                .unwrap_or(last_event);
            let Some(opening) = opening else { return last_event };
            let mut reader = Reader::from_reader(&text[opening..]);
            if let Err(quick_xml::Error::Syntax(_)) = reader.read_event() {
                return last_event;
            }
            from = opening + (reader.buffer_position() as usize).max(1);
        }
    }

    fn parse(&mut self, block: Block) -> ParsedBlock {
        let mut parsed =
            ParsedBlock { chunk: std::mem::take(&mut self.next_chunk), ..ParsedBlock::default() };
        let state = if block.is_first { ParserState::Prolog } else { ParserState::Trace };
        let mut elements = ElementParser::new(block.text, state, &self.labels);
        let result = loop {
            if elements.state == ParserState::Trace {
                elements.offset =
                    self.templates.match_events(block.text, elements.offset, &mut parsed.chunk);
            }
            match elements.parse_next(&mut parsed) {
                Ok(Some(template)) => self.templates.insert(template),
                Ok(None) if elements.offset < block.text.len() => {}
                result => break result,
            }
        };
        parsed.chunk.discard();
        let find_line =
            |offset: usize| text::count_line_ends(&block.text[..offset.min(block.text.len())]);
        let is_last = block.end.is_some();
        let report_truncation = |parsed: &mut ParsedBlock, offset| {
            let message = "the file ends before `</trace>`, and is read up to here. Copy it again.";
            parsed.count_problem(Severity::Incomplete, message, || find_line(offset), 1);
        };
        match (result, elements.state) {
            (Err(error), _) if error.is_truncated && is_last => {
                report_truncation(&mut parsed, error.offset)
            }
            (Err(error), _) => parsed.failure = Some((find_line(error.offset), error.message)),
            (Ok(_), ParserState::Epilog) if is_last => {}
            (Ok(_), _) if is_last => {
                report_truncation(&mut parsed, block.text.trim_ascii_end().len())
            }
            (Ok(_), ParserState::Trace) => {}
            (Ok(_), state) => {
                parsed.failure = Some((find_line(usize::MAX), state.format_unexpected("<event>")))
            }
        }
        self.next_chunk = parsed.chunk.with_similar_capacity();
        parsed
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum FieldType {
    Integer,
    Float,
    Text,
    IntegerArray,
}

impl FieldType {
    fn from_name(name: &str) -> Option<Self> {
        let types = [
            ("int", Self::Integer),
            ("long", Self::Integer),
            ("string", Self::Text),
            ("double", Self::Float),
            ("intArray", Self::IntegerArray),
            ("longArray", Self::IntegerArray),
        ];
        types
            .into_iter()
            .find(|(type_name, _)| type_name.eq_ignore_ascii_case(name))
            .map(|(_, field_type)| field_type)
    }

    /// Adds a field to the open event. Returns `None` if `text` is not of this type.
    #[inline]
    fn push(self, name: Label, text: &[u8], chunk: &mut Chunk) -> Option<()> {
        let json;
        let value = match self {
            Self::Text => Value::Text(text),
            Self::Integer => parse_schema_integer(text)
                .map(Value::Int)
                .or_else(|| Some(Value::Unsigned(parse_trimmed(text)?)))?,
            Self::Float => Value::Real(parse_trimmed(text)?),
            Self::IntegerArray => {
                let items =
                    text.split(|&byte| byte == b',').filter(|_| !text.trim_ascii().is_empty());
                json = serde_json::to_vec(
                    &items.map(parse_schema_integer).collect::<Option<Vec<_>>>()?,
                )
                .ok()?;
                Value::Json(&json)
            }
        };
        chunk.fields.push(name, value);
        Some(())
    }
}

/// Parses an XML Schema integer, which can have a plus sign and surrounding whitespace.
#[inline]
fn parse_schema_integer(text: &[u8]) -> Option<i64> {
    parse_integer(text).or_else(|| parse_trimmed(text))
}

#[cfg(test)]
mod tests;
