//! Lexer for TSDL, the C-like language of CTF 1.8 metadata.

use super::model::MetadataError;
use logos::Logos;
use std::borrow::Cow;

#[derive(Debug, Clone, Copy, PartialEq, Logos)]
#[logos(skip r"[ \t\r\n\f\v\x00]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
pub enum Token<'a> {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*|\*")]
    Word(&'a str),
    #[regex(r"(0[xX][0-9a-fA-F]+|[0-9]+)[uUlL]*", |lexer| parse_number(lexer.slice()))]
    Number(u64),
    /// Includes the quotes and escape sequences.
    #[regex(r#""([^"\\]|\\(.|\n))*""#)]
    #[regex(r"'([^'\\]|\\.)*'")]
    Text(&'a str),
    #[regex(r":=|\.\.\.|[-+{}\[\]()<>=;:,.]")]
    Punctuation(&'a str),
}

fn parse_number(text: &str) -> Option<u64> {
    match text.trim_end_matches(['u', 'U', 'l', 'L']) {
        hex if hex.starts_with("0x") || hex.starts_with("0X") => {
            u64::from_str_radix(&hex[2..], 16).ok()
        }
        digits => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

pub struct Tokens<'a> {
    /// Each token with its byte offset.
    tokens: Vec<(Token<'a>, usize)>,
    next: usize,
    end_offset: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, MetadataError> {
        let token = |(token, span): (Result<_, ()>, logos::Span)| {
            token
                .map(|token| (token, span.start))
                .map_err(|()| (span.start, "invalid TSDL token".to_owned()))
        };
        let tokens = Token::lexer(text).spanned().map(token).collect::<Result<_, _>>()?;
        Ok(Self { tokens, next: 0, end_offset: text.trim_end().len() })
    }

    pub fn peek(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get(self.next + ahead).map(|&(token, _)| token)
    }

    pub fn make_error<T>(&self, message: impl Into<String>) -> Result<T, MetadataError> {
        Err((
            self.tokens.get(self.next).map_or(self.end_offset, |&(_, offset)| offset),
            message.into(),
        ))
    }

    /// Advances and returns `true` if the next token is the word or punctuation `text`.
    pub fn consume(&mut self, text: &str) -> bool {
        let matches = matches!(self.peek(0), Some(Token::Word(token) | Token::Punctuation(token)) if token == text);
        self.next += usize::from(matches);
        matches
    }

    pub fn expect(&mut self, text: &str) -> Result<(), MetadataError> {
        if self.consume(text) { Ok(()) } else { self.make_error(format!("expected `{text}`")) }
    }

    pub fn next_word(&mut self) -> Option<&'a str> {
        let Token::Word(word) = self.peek(0)? else { return None };
        self.next += 1;
        Some(word)
    }

    /// Parses words joined by dots.
    pub fn parse_path(&mut self) -> Result<Cow<'a, str>, MetadataError> {
        let expect_word = |tokens: &mut Self| {
            tokens.next_word().map_or_else(|| tokens.make_error("expected a name"), Ok)
        };
        let mut path = Cow::from(expect_word(self)?);
        while self.consume(".") {
            path.to_mut().extend([".", expect_word(self)?]);
        }
        Ok(path)
    }

    /// Consumes an optionally signed integer, if one is next.
    pub fn next_integer(&mut self) -> Option<i128> {
        let sign = match self.peek(0)? {
            Token::Punctuation("-") => Some(-1),
            Token::Punctuation("+") => Some(1),
            _ => None,
        };
        let Token::Number(number) = self.peek(sign.iter().len())? else { return None };
        self.next += 1 + sign.iter().len();
        Some(sign.unwrap_or(1) * i128::from(number))
    }

    /// Parses an integer, a string or a path, and returns it as decimal or unquoted text.
    pub fn parse_value(&mut self) -> Result<Cow<'a, str>, MetadataError> {
        if let Some(Token::Text(quoted)) = self.peek(0) {
            self.next += 1;
            // C's common escape sequences are valid JSON. A string with others is kept verbatim.
            return Ok(
                serde_json::from_str(quoted).unwrap_or_else(|_| quoted[1..quoted.len() - 1].into())
            );
        }
        self.next_integer()
            .map_or_else(|| self.parse_path(), |integer| Ok(integer.to_string().into()))
    }
}
