//! Templates of parsed events, with placeholders for their values.

use super::{FieldType, parse_schema_integer};
use crate::stream::{Chunk, EventHeader};
use runlens_plugin_api::Label;
use std::ops::Range;

/// With more templates, the search for a match would cost more than it saves.
const MAX_TEMPLATES: usize = 48;

#[derive(Debug, Clone, Copy)]
pub enum Placeholder {
    Time,
    Cpu,
    Field(Label, FieldType),
}

impl Placeholder {
    #[inline]
    pub fn parse_cpu(value: &[u8]) -> Option<i64> {
        parse_schema_integer(value).filter(|cpu| (0..i64::from(i32::MAX)).contains(cpu))
    }
}

pub struct Template {
    name: Label,
    /// Each placeholder with the literal text before it.
    segments: Vec<(Box<[u8]>, Placeholder)>,
    tail: Box<[u8]>,
}

impl Template {
    /// The ranges in `placeholders` must be sorted and lie within `event`, which is a range of `text`.
    pub fn new(
        text: &[u8],
        event: Range<usize>,
        name: Label,
        placeholders: Vec<(Range<usize>, Placeholder)>,
    ) -> Self {
        let mut offset = event.start;
        let make_segment = |(range, placeholder): (Range<usize>, Placeholder)| {
            (text[std::mem::replace(&mut offset, range.end)..range.start].into(), placeholder)
        };
        let segments = placeholders.into_iter().map(make_segment).collect();
        Self { name, segments, tail: text[offset..event.end].into() }
    }

    /// Adds the event at the start of `text` and returns the remainder, if the event matches the
    /// template and its values need no unescaping.
    #[inline]
    fn match_event<'a>(&self, mut text: &'a [u8], chunk: &mut Chunk) -> Option<&'a [u8]> {
        let mut time = 0;
        let mut cpu = None;
        for (literal, placeholder) in &self.segments {
            text = text.strip_prefix(&**literal)?;
            // The next literal starts with the closing quote, so any other delimiter is a mismatch.
            let length = text.iter().position(|&byte| !IS_PLAIN[usize::from(byte)])?;
            let value = text.split_off(..length)?;
            match *placeholder {
                Placeholder::Time => time = parse_schema_integer(value)?,
                Placeholder::Cpu => cpu = Some(Placeholder::parse_cpu(value)?),
                Placeholder::Field(name, field_type) => field_type.push(name, value, chunk)?,
            }
        }
        let rest = text.strip_prefix(&*self.tail)?;
        chunk.commit(EventHeader::new(time, self.name, cpu, None)?);
        Some(rest)
    }
}

/// Whether a byte can appear unescaped in an attribute value, with either kind of quotes.
const IS_PLAIN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b' ';
    while byte <= b'~' {
        table[byte as usize] = !matches!(byte, b'"' | b'\'' | b'<' | b'&');
        byte += 1;
    }
    table
};

/// A self-organizing list: each match moves its template one position forward.
#[derive(Default)]
pub struct TemplateCache(Vec<Template>);

impl TemplateCache {
    pub fn insert(&mut self, template: Template) {
        let is_same = |cached: &Template| {
            cached.tail == template.tail
                && cached
                    .segments
                    .iter()
                    .map(|segment| &segment.0)
                    .eq(template.segments.iter().map(|segment| &segment.0))
        };
        if !self.0.iter().any(is_same) {
            self.0.truncate(MAX_TEMPLATES - 1);
            self.0.insert(0, template);
        }
    }

    /// Adds the events from `offset` on that match a template, and returns the offset after them.
    pub fn match_events(&mut self, text: &[u8], offset: usize, chunk: &mut Chunk) -> usize {
        let mut rest = &text[offset..];
        loop {
            rest = rest.trim_ascii_start();
            let try_template = |(index, template): (usize, &Template)| {
                chunk.discard();
                Some((index, template.match_event(rest, chunk)?))
            };
            let Some((index, after)) = self.0.iter().enumerate().find_map(try_template) else {
                chunk.discard();
                return text.len() - rest.len();
            };
            self.0.swap(index, index.saturating_sub(1));
            rest = after;
        }
    }
}
