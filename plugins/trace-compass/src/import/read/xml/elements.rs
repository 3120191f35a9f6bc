//! Parses the elements of an XML trace from quick-xml's events.

use super::templates::{Placeholder, Template};
use super::{FieldType, ParsedBlock, parse_schema_integer};
use crate::stream::EventHeader;
use quick_xml::errors::IllFormedError;
use quick_xml::escape::EscapeError;
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use runlens_plugin_api::{Label, Labels, Severity, Value};
use runlens_plugin_common::text::count_line_ends;
use std::borrow::Cow;
use std::ops::Range;

/// The innermost open element.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ParserState {
    Prolog,
    Trace,
    Aspects,
    Aspect,
    Event,
    Field,
    Epilog,
}

impl ParserState {
    pub fn format_unexpected(self, actual: &str) -> String {
        let expected = match self {
            Self::Prolog => "<trace>",
            Self::Trace => "<event> or </trace>",
            Self::Aspects => "<field> or </set_aspects>",
            Self::Event => "<field> or </event>",
            Self::Aspect | Self::Field => "</field>",
            Self::Epilog => "the end of the file",
        };
        format!("expected {expected}, but found {actual}. Correct the XML on this line.")
    }
}

pub struct ParseError {
    pub offset: usize,
    pub message: String,
    /// Whether truncation of the input can explain the error.
    pub is_truncated: bool,
}

/// An attribute's value, and its byte range in the text.
type LocatedValue<'a> = (Cow<'a, str>, Range<usize>);

/// An `<event>` whose end tag has not been parsed yet.
struct OpenEvent {
    start: usize,
    time: i64,
    name: Label,
    cpu: Option<i64>,
    /// The byte ranges of its values. `None` if the event cannot be used as a template.
    placeholders: Option<Vec<(Range<usize>, Placeholder)>>,
}

pub struct ElementParser<'a> {
    text: &'a [u8],
    labels: &'a Labels,
    pub offset: usize,
    pub state: ParserState,
    open: Option<OpenEvent>,
}

impl<'a> ElementParser<'a> {
    pub fn new(text: &'a [u8], state: ParserState, labels: &'a Labels) -> Self {
        Self { text, labels, offset: 0, state, open: None }
    }

    /// Parses one tag or text node. Returns a template at the end of an event.
    pub fn parse_next(&mut self, parsed: &mut ParsedBlock) -> Result<Option<Template>, ParseError> {
        let start = self.text.len() - self.text[self.offset..].trim_ascii_start().len();
        let mut reader = Reader::from_reader(&self.text[start..]);
        reader.config_mut().allow_unmatched_ends = true;
        let event = reader.read_event();
        self.offset = start + reader.buffer_position() as usize;
        let make_error = |message| ParseError { offset: start, message, is_truncated: false };
        let reject =
            |state: ParserState, actual: &str| Err(make_error(state.format_unexpected(actual)));
        let name = match &event {
            Ok(Event::Start(tag)) => {
                return self.open_element(tag, start, parsed).map(|()| None).map_err(make_error);
            }
            Ok(Event::Empty(tag)) => {
                self.open_element(tag, start, parsed).map(|()| tag.name().0).map_err(make_error)?
            }
            Ok(Event::End(tag)) => tag.name().0,
            Ok(Event::Eof) => {
                self.offset = self.text.len();
                return Ok(None);
            }
            Ok(Event::Comment(_) | Event::PI(_)) => return Ok(None),
            Ok(Event::Decl(_) | Event::DocType(_)) if self.state == ParserState::Prolog => {
                return Ok(None);
            }
            Ok(Event::Decl(_) | Event::DocType(_)) => return reject(self.state, "a declaration"),
            Ok(Event::GeneralRef(entity)) => {
                return reject(self.state, &format!("the entity &{};", &**entity));
            }
            Ok(Event::Text(_) | Event::CData(_)) => return reject(self.state, "text"),
            Err(error) => {
                use quick_xml::Error::{IllFormed, Syntax};
                let is_unclosed =
                    matches!(error, Syntax(_) | IllFormed(IllFormedError::UnclosedReference));
                let is_truncated =
                    is_unclosed && memchr::memmem::find(&self.text[start..], b"</trace>").is_none();
                return Err(ParseError { is_truncated, ..make_error(describe_xml_error(error)) });
            }
        };
        self.state = match (self.state, name) {
            (ParserState::Trace, "trace") => ParserState::Epilog,
            (ParserState::Aspects, "set_aspects") | (ParserState::Event, "event") => {
                ParserState::Trace
            }
            (ParserState::Aspect, "field") => ParserState::Aspects,
            (ParserState::Field, "field") => ParserState::Event,
            (state, _) => return reject(state, &format!("</{name}>")),
        };
        let Some(open) = self.open.take_if(|_| self.state == ParserState::Trace) else {
            return Ok(None);
        };
        let out_of_range = || ParseError {
            offset: open.start,
            ..make_error(format_timestamp_error(&open.time.to_string()))
        };
        parsed.chunk.commit(
            EventHeader::new(open.time, open.name, open.cpu, None).ok_or_else(out_of_range)?,
        );
        Ok(open.placeholders.map(|placeholders| {
            Template::new(self.text, open.start..self.offset, open.name, placeholders)
        }))
    }

    fn open_element(
        &mut self,
        tag: &BytesStart,
        start: usize,
        parsed: &mut ParsedBlock,
    ) -> Result<(), String> {
        self.state = match (self.state, tag.name().0) {
            (ParserState::Prolog, "trace") => ParserState::Trace,
            (ParserState::Trace, "set_aspects") => ParserState::Aspects,
            (ParserState::Aspects, "field") => ParserState::Aspect,
            (ParserState::Trace, "event") => {
                self.open_event(tag, start).map(|()| ParserState::Event)?
            }
            (ParserState::Event, "field") => {
                self.open_field(tag, start, parsed).map(|()| ParserState::Field)?
            }
            (state, name) => return Err(state.format_unexpected(&format!("<{name}>"))),
        };
        Ok(())
    }

    fn open_event(&mut self, tag: &BytesStart, start: usize) -> Result<(), String> {
        let [(timestamp, range), (name, _)] =
            self.get_required_attributes(tag, ["timestamp", "name"])?;
        let time = parse_schema_integer(timestamp.as_bytes())
            .ok_or_else(|| format_timestamp_error(&timestamp))?;
        let name = self.labels.label(&name);
        let placeholders = Some(vec![(range, Placeholder::Time)]);
        self.open = Some(OpenEvent { start, time, name, cpu: None, placeholders });
        Ok(())
    }

    fn open_field(
        &mut self,
        tag: &BytesStart,
        start: usize,
        parsed: &mut ParsedBlock,
    ) -> Result<(), String> {
        let [(name, _), (value, range), (field_type, _)] =
            self.get_required_attributes(tag, ["name", "value", "type"])?;
        let field_type = FieldType::from_name(&field_type).ok_or_else(|| {
            format!("`{field_type}` is not a valid field type. Expected int, long, string, double, intArray or longArray.")
        })?;
        let Some(open) = &mut self.open else { return Ok(()) };
        let label = self.labels.label(&name);
        let value = value.as_bytes();
        let placeholder = if name == "cpu"
            && let Some(cpu) = Placeholder::parse_cpu(value)
        {
            open.cpu = Some(cpu);
            Placeholder::Cpu
        } else {
            if field_type.push(label, value, &mut parsed.chunk).is_none() {
                parsed.chunk.fields.push(label, Value::Text(value));
                let message = "a field's value is not of its declared type, and is kept as text";
                parsed.count_problem(
                    Severity::Warning,
                    message,
                    || count_line_ends(&self.text[..start]),
                    1,
                );
            }
            if name == "cpu" {
                // An invalid `cpu` is an ordinary field, but the next event's may be valid.
                open.placeholders = None;
            }
            Placeholder::Field(label, field_type)
        };
        if let Some(placeholders) = &mut open.placeholders {
            placeholders.push((range, placeholder));
        }
        Ok(())
    }

    /// Returns the values of the attributes `names`, or an error if `tag` is missing one.
    fn get_required_attributes<'t, const N: usize>(
        &self,
        tag: &'t BytesStart,
        names: [&str; N],
    ) -> Result<[LocatedValue<'t>; N], String> {
        let attributes: Vec<Attribute> = tag
            .attributes()
            .collect::<Result<_, _>>()
            .map_err(|error| describe_xml_error(&error.into()))?;
        if attributes.iter().any(|attribute| attribute.value.contains('<')) {
            return Err(
                "an attribute value contains `<`. Close its quotes, or write `&lt;`.".into()
            );
        }
        let mut values = std::array::from_fn(|_| Default::default());
        for (slot, name) in values.iter_mut().zip(names) {
            let attribute = attributes.iter().find(|attribute| attribute.key.0 == name);
            let attribute = attribute.ok_or_else(|| {
                format!("<{}> is missing the required attribute `{name}`.", tag.name().0)
            })?;
            let start = attribute.value.as_ptr().addr() - self.text.as_ptr().addr();
            let value = attribute
                .normalized_value(XmlVersion::Implicit1_0)
                .map_err(|error| describe_xml_error(&error))?;
            *slot = (value, start..start + attribute.value.len());
        }
        Ok(values)
    }
}

fn format_timestamp_error(text: &str) -> String {
    format!("`{text}` is not a valid timestamp. Expected integer nanoseconds below 2^62.")
}

pub fn describe_xml_error(error: &quick_xml::Error) -> String {
    match error {
        quick_xml::Error::Escape(EscapeError::UnrecognizedEntity(_, name)) => {
            format!(
                "the entity &{name}; is not predefined, and only XML's predefined entities are expanded. Replace it with its text."
            )
        }
        quick_xml::Error::Encoding(_) => {
            "the text is not UTF-8. Save the file as UTF-8, or declare its encoding.".into()
        }
        error => format!("the XML is malformed ({error}). Correct it on this line."),
    }
}
