//! Parses `key=value key=value` text, in which a value can contain spaces.

use super::{has_prefix, parse_integer, parse_leading_digits};
use crate::decode::FieldKey;
use runlens_plugin_api::{FieldsColumn, Label, Labels, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    /// `irq=18 name=eth0`
    Event,
    /// `fd: 3, count: 1a`, with numbers in hexadecimal.
    Arguments,
}

struct Key {
    /// The name followed by the separator.
    text: Box<[u8]>,
    name: Label,
    /// Whether the value is text even if it looks like a number.
    is_text: bool,
    /// The only key that can follow a task name, whose value can contain any text.
    next_key: Option<Box<[u8]>>,
}

/// Parser for the events of one name. Caches their keys in order.
pub struct PairParser {
    style: Style,
    keys: Vec<Key>,
}

impl PairParser {
    pub fn new(style: Style) -> Self {
        Self { style, keys: Vec::new() }
    }

    /// Text before the first key becomes the field `text`.
    #[inline]
    pub fn parse(&mut self, mut text: &[u8], labels: &Labels, fields: &mut FieldsColumn) {
        if !self.is_expected_key(0, text) && self.find_key_length(text).is_none() {
            let (leading_text, rest) = self
                .split_before_key(text, |rest| self.find_key_length(rest).is_some())
                .unwrap_or((text, b""));
            if !leading_text.is_empty() {
                fields.push(FieldKey::Text.label(), Value::Text(leading_text));
            }
            text = rest;
        }
        let mut index = 0;
        while !text.is_empty() {
            if !self.is_expected_key(index, text) {
                let Some(length) = self.find_key_length(text) else { return };
                self.cache_key(index, &text[..length], labels);
            }
            // Most values are numbers before the expected key, and most keys are as expected.
            loop {
                let key = &self.keys[index];
                let rest = &text[key.text.len()..];
                index += 1;
                match parse_leading_digits(rest)
                    .filter(|_| !key.is_text && self.style == Style::Event)
                {
                    Some((number @ ..=0x7fff_ffff_ffff_ffff, [])) => {
                        return fields.push(key.name, Value::Int(number as i64));
                    }
                    Some((number @ ..=0x7fff_ffff_ffff_ffff, [b' ', after @ ..]))
                        if self.is_expected_key(index, after) =>
                    {
                        fields.push(key.name, Value::Int(number as i64));
                        text = after;
                    }
                    _ => {
                        text = self.parse_value(key, index, rest, fields);
                        break;
                    }
                }
            }
        }
    }

    /// Adds the value at the start of `text` to `fields`, and returns the text from the next key on.
    #[inline]
    fn parse_value<'a>(
        &self,
        key: &Key,
        next: usize,
        text: &'a [u8],
        fields: &mut FieldsColumn,
    ) -> &'a [u8] {
        let split_at_next_key = key
            .next_key
            .as_ref()
            .and_then(|next_key| self.split_before_key(text, |rest| has_prefix(rest, next_key)));
        let split_at_any_key = || {
            self.split_before_key(text, |rest| {
                self.is_expected_key(next, rest) || self.find_key_length(rest).is_some()
            })
        };
        let (value, rest) = split_at_next_key.or_else(split_at_any_key).unwrap_or((text, b""));
        fields.push(
            key.name,
            if key.is_text { Value::Text(value) } else { self.convert_value(value) },
        );
        rest
    }

    #[inline(always)]
    fn is_expected_key(&self, index: usize, text: &[u8]) -> bool {
        self.keys.get(index).is_some_and(|key| has_prefix(text, &key.text))
    }

    fn get_separator(&self) -> &'static [u8] {
        if self.style == Style::Event { b"=" } else { b": " }
    }

    /// Returns the length of the key and separator at the start of `text`, if there is one.
    fn find_key_length(&self, text: &[u8]) -> Option<usize> {
        let length = text.iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')?;
        let is_key = length > 0
            && !text[0].is_ascii_digit()
            && text[length..].starts_with(self.get_separator());
        is_key.then(|| length + self.get_separator().len())
    }

    fn cache_key(&mut self, index: usize, text: &[u8], labels: &Labels) {
        let name = String::from_utf8_lossy(&text[..text.len() - self.get_separator().len()]);
        let is_text =
            self.style == Style::Event && (name.ends_with("comm") || name.ends_with("name"));
        let next_key = match name.strip_suffix("comm") {
            Some(prefix) if is_text => Some(format!("{prefix}pid=").as_bytes().into()),
            _ => None,
        };
        self.keys.truncate(index);
        self.keys.push(Key { text: text.into(), name: labels.label(&name), is_text, next_key });
    }

    /// Splits `text` at the first space that precedes a key, skipping an arrow or a bracket.
    #[inline(always)]
    fn split_before_key<'a>(
        &self,
        text: &'a [u8],
        is_key: impl Fn(&[u8]) -> bool,
    ) -> Option<(&'a [u8], &'a [u8])> {
        let mut search_start = 0;
        loop {
            let space =
                search_start + text[search_start..].iter().position(|&byte| byte == b' ')?;
            let rest = match &text[space + 1..] {
                [b'=', b'=', b'>', b' ', rest @ ..] | [b'[', rest @ ..] | rest => rest,
            };
            if is_key(rest) {
                return Some((&text[..space], rest));
            }
            search_start = space + 1;
        }
    }

    /// Strips a unit, a comma or an unmatched bracket from `text`, and parses a number if it is one.
    #[inline]
    fn convert_value<'a>(&self, text: &'a [u8]) -> Value<'a> {
        let text = match text {
            [value @ .., b','] => value,
            [value @ .., b' ', b'[', b'n', b's', b']'] => value,
            // The option `fields` prints `0x78 (120)`.
            [b'0', b'x', value @ .., b')'] => {
                value.rsplit(|&byte| byte == b'(').next().unwrap_or(text)
            }
            [value @ .., b']'] if !value.contains(&b'[') => value,
            value => value,
        };
        let number = match (self.style, text) {
            (Style::Arguments, digits) | (_, digits @ [b'0', b'x', ..]) => {
                parse_hexadecimal(digits).map(Value::Hex)
            }
            (_, [b'-' | b'0'..=b'9', ..]) => {
                parse_integer(text).map(Value::Int).or_else(|| match parse_leading_digits(text)? {
                    (number, []) => Some(Value::Unsigned(number)),
                    _ => None,
                })
            }
            _ => None,
        };
        number.unwrap_or(Value::Text(text))
    }
}

/// Parses up to 16 digits, with or without the prefix `0x`.
pub fn parse_hexadecimal(text: &[u8]) -> Option<u64> {
    let digits = Some(text.strip_prefix(b"0x").unwrap_or(text))
        .filter(|digits| (1..=16).contains(&digits.len()))?;
    digits.iter().try_fold(0, |number, &digit| {
        Some(number << 4 | u64::from(char::from(digit).to_digit(16)?))
    })
}
