//! Parser for TSDL, the metadata language of CTF 1.8.

use super::model::*;
use super::tokens::{Token, Tokens};
use foldhash::HashMap;
use std::borrow::Cow;
use std::num::NonZeroU64;

/// The entries between a pair of braces.
#[derive(Default)]
struct Block<'a> {
    values: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The types assigned with `:=`, or the members of a structure or a variant.
    classes: Vec<(String, SharedClass)>,
}

impl Block<'_> {
    fn get_string(&self, key: &str) -> Option<&str> {
        self.values.iter().rfind(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    fn parse_number<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>, String> {
        let parse = |text: &str| {
            text.parse().map_err(|_| {
                format!("`{key}` is `{text}`, which is not an integer in the allowed range")
            })
        };
        self.get_string(key).map(parse).transpose()
    }

    fn get_class(&self, key: &str) -> Option<SharedClass> {
        self.classes.iter().rfind(|(name, _)| name == key).map(|(_, class)| class.clone())
    }

    fn is_big_endian(&self) -> Option<bool> {
        self.get_string("byte_order").filter(|&order| order != "native").map(|order| order != "le")
    }

    /// Converts an `integer` block, or else a `floating_point` block.
    fn to_number(&self, is_integer: bool) -> Result<Number, String> {
        let size = |key| {
            self.parse_number::<u16>(key)?
                .map(u32::from)
                .ok_or_else(|| format!("`{key}` is missing"))
        };
        let bits = if is_integer { size("size")? } else { size("exp_dig")? + size("mant_dig")? };
        let kind = match (self.get_string("signed"), self.get_string("base")) {
            _ if !is_integer => NumberKind::Float,
            (Some("true" | "TRUE" | "1"), _) => NumberKind::Signed,
            (_, Some("16" | "hex" | "hexadecimal" | "x" | "X" | "p")) => NumberKind::Hex,
            _ => NumberKind::Unsigned,
        };
        if bits == 0 {
            return Err("a number cannot have 0 bits".into());
        }
        Ok(Number {
            is_big_endian: self.is_big_endian(),
            is_character: self
                .get_string("encoding")
                .is_some_and(|name| !name.eq_ignore_ascii_case("none")),
            clock: self.get_string("map").and_then(|map| map.split('.').nth(1)).map(Into::into),
            ..Number::new(
                bits,
                self.parse_number("align")?.unwrap_or(if bits % 8 == 0 { 8 } else { 1 }),
                kind,
            )
        })
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    /// The named types of each open block. A structure's name is `struct NAME`, and so on.
    scopes: Vec<HashMap<String, SharedClass>>,
    /// Recursion depth of [`Self::parse_class`].
    nesting: usize,
    metadata: Metadata,
}

pub fn parse(text: &str) -> Result<Metadata, MetadataError> {
    let mut parser = Parser {
        tokens: Tokens::new(text)?,
        scopes: vec![HashMap::default()],
        nesting: 0,
        metadata: Metadata::default(),
    };
    while let Some(token) = parser.tokens.peek(0) {
        match token {
            Token::Word(kind @ ("trace" | "env" | "clock" | "stream" | "event" | "callsite")) => {
                parser.tokens.next_word();
                let block = parser.parse_block()?;
                parser
                    .add_declaration(kind, block)
                    .or_else(|message| parser.tokens.make_error(message))?;
                parser.tokens.expect(";")?;
            }
            _ => parser.parse_statement(&mut Block::default())?,
        }
    }
    Ok(parser.metadata)
}

impl<'a> Parser<'a> {
    fn add_declaration(&mut self, kind: &str, block: Block) -> Result<(), String> {
        let metadata = &mut self.metadata;
        match kind {
            "trace" => {
                metadata.is_big_endian =
                    block.is_big_endian().ok_or("the trace has no `byte_order`")?;
                metadata.uuid = block.get_string("uuid").map(Into::into);
                metadata.packet_header = block.get_class("packet.header");
            }
            "env" => metadata
                .env
                .extend(block.values.into_iter().map(|(key, value)| (key.into(), value.into()))),
            "clock" => metadata.clocks.push(Clock {
                name: block.get_string("name").unwrap_or_default().into(),
                uuid: block.get_string("uuid").map(Into::into),
                frequency: block
                    .parse_number::<NonZeroU64>("freq")?
                    .map_or(Clock::default().frequency, |hertz| hertz.get().into()),
                offset_seconds: block.parse_number::<i64>("offset_s")?.unwrap_or(0).into(),
                // Some tracers write a negative offset as an unsigned number.
                offset_cycles: (block.parse_number::<i128>("offset")?.unwrap_or(0) as i64).into(),
            }),
            "stream" => metadata.streams.push(StreamClass {
                id: block.parse_number("id")?.unwrap_or(0),
                clock: None,
                packet_context: block.get_class("packet.context"),
                event_header: block.get_class("event.header"),
                common_context: block.get_class("event.context"),
            }),
            "event" => metadata.events.push(EventClass {
                stream: block.parse_number("stream_id")?,
                id: block.parse_number("id")?.unwrap_or(0),
                name: block.get_string("name").unwrap_or_default().into(),
                context: block.get_class("context"),
                payload: block.get_class("fields"),
            }),
            _ => {}
        }
        Ok(())
    }

    fn parse_block(&mut self) -> Result<Block<'a>, MetadataError> {
        self.tokens.expect("{")?;
        self.scopes.push(HashMap::default());
        let mut block = Block::default();
        while !self.tokens.consume("}") {
            self.parse_statement(&mut block)?;
        }
        self.scopes.pop();
        Ok(block)
    }

    /// Parses one statement, including its semicolon.
    fn parse_statement(&mut self, block: &mut Block<'a>) -> Result<(), MetadataError> {
        if let Some(Token::Punctuation("=" | ":=" | ".")) = self.tokens.peek(1) {
            let key = self.tokens.parse_path()?;
            if self.tokens.consume(":=") {
                block.classes.push((key.into(), self.parse_class(false)?));
            } else {
                self.tokens.expect("=")?;
                block.values.push((key, self.tokens.parse_value()?));
            }
        } else if self.tokens.consume("typealias") {
            let class = self.parse_class(false)?;
            let class = self.parse_dimensions(class)?;
            self.tokens.expect(":=")?;
            let name = self.parse_type_name(false);
            self.define_type(name, class);
        } else {
            let is_typedef = self.tokens.consume("typedef");
            let class = self.parse_class(true)?;
            while let Some(name) = self.tokens.next_word() {
                let class = self.parse_dimensions(class.clone())?;
                if is_typedef {
                    self.define_type(name.into(), class)
                } else {
                    block.classes.push((name.into(), class))
                }
                self.tokens.consume(",");
            }
        }
        self.tokens.expect(";")
    }

    fn make_shared_class(&self, class: Class) -> Result<SharedClass, MetadataError> {
        SharedClass::new(class).or_else(|message| self.tokens.make_error(message))
    }

    fn define_type(&mut self, name: String, class: SharedClass) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name, class);
        }
    }

    fn find_type(&self, name: &str) -> Result<SharedClass, MetadataError> {
        let resolved = self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned();
        resolved
            .map_or_else(|| self.tokens.make_error(format!("`{name}` is not a defined type")), Ok)
    }

    /// Parses a name such as `unsigned long`. With `has_declarator`, the last word is not consumed.
    fn parse_type_name(&mut self, has_declarator: bool) -> String {
        let mut words = Vec::new();
        while (!has_declarator || matches!(self.tokens.peek(1), Some(Token::Word(_))))
            && let Some(word) = self.tokens.next_word()
        {
            if word != "const" {
                words.push(word);
            }
        }
        words.join(" ")
    }

    fn parse_class(&mut self, has_declarator: bool) -> Result<SharedClass, MetadataError> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return self.tokens.make_error(format_nesting_error());
        }
        self.tokens.consume("const");
        let class = match self.tokens.peek(0) {
            Some(Token::Word(kind @ ("integer" | "floating_point"))) => {
                self.tokens.next_word();
                let number = self.parse_block()?.to_number(kind == "integer");
                self.make_shared_class(Class::Number(
                    number.or_else(|message| self.tokens.make_error(message))?,
                ))?
            }
            Some(Token::Word("string")) => {
                self.tokens.next_word();
                self.parse_optional_block()?;
                self.make_shared_class(Class::Text { length: None, unit: UTF_8 })?
            }
            Some(Token::Word(kind @ ("struct" | "variant" | "enum"))) => {
                self.tokens.next_word();
                let name = self.tokens.next_word().map(|name| format!("{kind} {name}"));
                self.parse_compound(kind, name)?
            }
            _ => {
                let name = self.parse_type_name(has_declarator);
                self.find_type(&name)?
            }
        };
        self.nesting -= 1;
        Ok(class)
    }

    fn parse_optional_block(&mut self) -> Result<Option<Block<'a>>, MetadataError> {
        (self.tokens.peek(0) == Some(Token::Punctuation("{")))
            .then(|| self.parse_block())
            .transpose()
    }

    /// Parses the definition of, or a reference to, a structure, a variant or an enumeration.
    fn parse_compound(
        &mut self,
        kind: &str,
        name: Option<String>,
    ) -> Result<SharedClass, MetadataError> {
        let mut selector = None;
        if kind == "variant" && self.tokens.consume("<") {
            selector = Some(parse_location(&self.tokens.parse_path()?));
            self.tokens.expect(">")?;
        }
        let class = match kind {
            "enum" => self.parse_enumeration()?,
            "variant" => self.parse_optional_block()?.map(|body| {
                let options = body.classes.into_iter().map(|(name, class)| VariantOption {
                    name,
                    ranges: None,
                    class,
                });
                Class::Variant {
                    selector: selector.clone(),
                    options: options.collect(),
                    is_optional: false,
                }
            }),
            _ => self
                .parse_optional_block()?
                .map(|body| {
                    Ok(Class::Struct { members: body.classes, align: self.parse_alignment()? })
                })
                .transpose()?,
        };
        let Some(class) = class.map(|class| self.make_shared_class(class)).transpose()? else {
            let named = self.find_type(&name.unwrap_or_default())?;
            return Ok(match (&*named, selector) {
                (Class::Variant { options, .. }, selector @ Some(_)) => {
                    self.make_shared_class(Class::Variant {
                        selector,
                        options: options.clone(),
                        is_optional: false,
                    })?
                }
                _ => named,
            });
        };
        if let Some(name) = name {
            self.define_type(name, class.clone());
        }
        Ok(class)
    }

    fn expect_integer(&mut self) -> Result<i128, MetadataError> {
        self.tokens.next_integer().map_or_else(|| self.tokens.make_error("expected a number"), Ok)
    }

    fn parse_alignment(&mut self) -> Result<u64, MetadataError> {
        if self.tokens.peek(1) != Some(Token::Punctuation("(")) || !self.tokens.consume("align") {
            return Ok(1);
        }
        self.tokens.expect("(")?;
        let bits = self.expect_integer()?;
        self.tokens.expect(")").map(|()| bits as u64)
    }

    fn parse_enumeration(&mut self) -> Result<Option<Class>, MetadataError> {
        let base = if self.tokens.consume(":") { Some(self.parse_class(false)?) } else { None };
        if !self.tokens.consume("{") {
            return Ok(None);
        }
        let Class::Number(base) = &*base.map_or_else(|| self.find_type("int"), Ok)? else {
            return self.tokens.make_error("the base type of an enumeration must be an integer");
        };
        let mut labels = Vec::new();
        let mut next = 0;
        while !self.tokens.consume("}") {
            let label = self.tokens.parse_value()?;
            let first = if self.tokens.consume("=") { self.expect_integer()? } else { next };
            let last = if self.tokens.consume("...") { self.expect_integer()? } else { first };
            labels.push((label.into(), first..=last));
            next = last + 1;
            self.tokens.consume(",");
        }
        Ok(Some(Class::Number(Number { labels, ..base.clone() })))
    }

    /// Parses the `[length]` suffixes after a name, and wraps `element` in an array for each.
    fn parse_dimensions(&mut self, element: SharedClass) -> Result<SharedClass, MetadataError> {
        let mut lengths = Vec::new();
        while self.tokens.consume("[") {
            let length = self.tokens.parse_value()?;
            let constant =
                self.metadata.env.iter().find(|(key, _)| length.strip_prefix("env.") == Some(key));
            let fixed = constant.map_or(&*length, |(_, value)| value).parse();
            lengths.push(
                fixed.map_or_else(|_| Length::Dynamic(parse_location(&length)), Length::Fixed),
            );
            self.tokens.expect("]")?;
        }
        lengths.into_iter().try_rfold(element, |element, length| {
            self.make_shared_class(match &*element {
                Class::Number(Number { bits: 8, align: ..=8, is_character: true, .. }) => {
                    Class::Text { length: Some(length), unit: UTF_8 }
                }
                _ => Class::Array { align: 1, length, element },
            })
        })
    }
}

fn parse_location(path: &str) -> Location {
    const ORIGINS: [&str; 6] = [
        "trace.packet.header.",
        "stream.packet.context.",
        "stream.event.header.",
        "stream.event.context.",
        "event.context.",
        "event.fields.",
    ];
    let absolute = ORIGINS
        .into_iter()
        .zip(Scope::ALL)
        .find_map(|(origin, scope)| Some((Some(scope), path.strip_prefix(origin)?)));
    let (origin, path) = absolute.unwrap_or((None, path));
    Location { origin, path: path.split('.').map(|name| Some(name.into())).collect() }
}
