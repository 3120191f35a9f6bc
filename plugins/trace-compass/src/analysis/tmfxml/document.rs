//! Parses an analysis file into a tree of elements with line numbers.

use quick_xml::errors::IllFormedError;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use runlens_plugin_api::{Diagnostic, Error, Result, Severity};
use runlens_plugin_common::text;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

/// The largest published analysis has 100 KB and a nesting depth of 14.
const MAX_FILE_BYTES: u64 = 16 << 20;
pub const MAX_NESTING_DEPTH: usize = 200;

#[derive(Debug, Clone)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Self>,
    pub file: Arc<Path>,
    pub line: u64,
    pub last_line: u64,
}

impl Element {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut content = crate::import::read::xml::open(path)?.take(MAX_FILE_BYTES + 1);
        content.read_to_end(&mut bytes).map_err(|error| Error::at(path, error))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let message = format_args!(
                "the file exceeds the limit of {} MiB for an XML analysis. Split it into several files.",
                MAX_FILE_BYTES >> 20
            );
            return Err(Error::at(path, message));
        }
        Self::parse(path.into(), &text::decode_lossy(&text::normalize_whitespace(&bytes)))
    }

    pub fn parse(file: Arc<Path>, text: &str) -> Result<Self> {
        let mut reader = Reader::from_str(text);
        let mut open_elements = Vec::<Self>::new();
        let mut root = None;
        let mut counted_bytes = 0;
        let mut current_line = 1;
        let mut advance_line = |offset: u64| {
            let offset = (offset as usize).clamp(counted_bytes, text.len());
            current_line += text::count_line_ends(&text.as_bytes()[counted_bytes..offset]);
            counted_bytes = offset;
            current_line
        };
        loop {
            let line = advance_line(reader.buffer_position());
            let make_error = |reason: &dyn Display| Error::at_line(&file, line, reason);
            let make_syntax_error = |error: quick_xml::Error| {
                make_error(&crate::import::read::xml::describe_xml_error(&error))
            };
            let event = reader.read_event().map_err(|error| match (&error, open_elements.last()) {
                (quick_xml::Error::IllFormed(IllFormedError::MismatchedEndTag { found: end_tag, .. }), Some(element)) => make_error(&format_args!(
                    "`</{end_tag}>` comes while `<{0}>` of line {1} is not closed. Add `</{0}>`, or end that tag with `/>`.",
                    element.name, element.line
                )),
                _ => make_syntax_error(error),
            })?;
            if let Event::Start(tag) | Event::Empty(tag) = &event {
                if open_elements.len() >= MAX_NESTING_DEPTH {
                    return Err(make_error(&format_args!(
                        "elements nest more than {MAX_NESTING_DEPTH} deep"
                    )));
                } else if root.is_some() {
                    return Err(make_error(
                        &"an element follows the end of the root element. Move it inside `<tmfxml>`.",
                    ));
                }
                let name = tag.name().0.into();
                let attributes = parse_attributes(tag).map_err(make_syntax_error)?;
                open_elements.push(Self {
                    name,
                    attributes,
                    children: Vec::new(),
                    file: file.clone(),
                    line,
                    last_line: line,
                });
            }
            match (event, open_elements.last()) {
                (Event::Eof, Some(element)) => {
                    return Err(make_error(&format_args!(
                        "the file ends before `</{}>`",
                        element.name
                    )));
                }
                (Event::Eof, None) => {
                    return root.ok_or_else(|| {
                        make_error(
                            &"the file has no XML element. Expected the root element `<tmfxml>`.",
                        )
                    });
                }
                (Event::End(_) | Event::Empty(_), _) => {
                    let closed =
                        open_elements.pop().map(|element| Self { last_line: line, ..element });
                    match open_elements.last_mut() {
                        Some(parent) => parent.children.extend(closed),
                        None => root = closed,
                    }
                }
                _ => {}
            }
        }
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == attribute).map(|(_, value)| &**value)
    }

    /// Returns the value of `attribute`, or an empty string if it is missing.
    pub fn get_or_empty(&self, attribute: &str) -> &str {
        self.get(attribute).unwrap_or_default()
    }

    pub fn get_bool(&self, attribute: &str) -> Option<bool> {
        self.get(attribute)
            .map(|value| value.trim() == "1" || value.trim().eq_ignore_ascii_case("true"))
    }

    pub fn find_children<'a>(
        &'a self,
        name: &str,
    ) -> impl DoubleEndedIterator<Item = &'a Self> + Clone {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn find_child(&self, name: &str) -> Option<&Self> {
        self.find_children(name).next()
    }

    /// Returns the value of `<head><label>`, or else the `id` attribute.
    pub fn get_title(&self) -> &str {
        let label = self.find_child("head").and_then(|head| head.find_child("label")?.get("value"));
        label.filter(|label| !label.trim().is_empty()).unwrap_or(self.get_or_empty("id"))
    }

    pub fn make_diagnostic(&self, severity: Severity, message: &str) -> Diagnostic {
        Diagnostic { line: Some(self.line), ..Diagnostic::new(severity, message).file(&self.file) }
    }

    pub fn make_error(&self, message: impl Display) -> Error {
        Error::at_line(&self.file, self.line, message)
    }
}

fn parse_attributes(tag: &BytesStart) -> quick_xml::Result<Vec<(String, String)>> {
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(quick_xml::Error::InvalidAttr)?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
        attributes.push((attribute.key.0.into(), value.into()));
    }
    Ok(attributes)
}

pub fn is_analysis(head: &[u8]) -> bool {
    crate::import::read::xml::has_root(head, "tmfxml")
        .unwrap_or_else(|_| text::decode_lossy(head).contains("<tmfxml"))
}
