//! A shortcut for the lines that make up nearly all of a manifest: `key:` and `key: some words`.
//!
//! Each function either gives the same result as the general parser, or consumes nothing and leaves the line to it.

use super::scalar::{Context, Token};
use super::{Parsed, Parser};
use crate::diagnostic::Span;
use crate::yaml::resolve::resolve;
use crate::yaml::tree::{Kind, Slot, Style};

/// A lookup table of the bytes that a simple key consists of.
const IN_SIMPLE_KEY: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/');
        byte += 1;
    }
    table
};

impl Parser<'_> {
    /// Returns the span of the key at the cursor, if it is one word and a string. `on` and `null` are not strings.
    #[inline]
    pub(super) fn simple_key(&self) -> Option<Span> {
        if !self.peek().is_ascii_alphabetic() {
            return None;
        }
        let rest = &self.text.as_bytes()[self.position..];
        let length = rest.iter().position(|byte| !IN_SIMPLE_KEY[usize::from(*byte)])?;
        let key = self.position..self.position + length;
        let is_key = matches!(rest[length..], [b':', b' ' | b'\n' | b'\r', ..]);
        (is_key && resolve(&self.text[key.clone()]).is_none()).then_some(key)
    }

    /// Consumes a key that [`Self::simple_key`] returned, and its colon.
    #[inline]
    pub(super) fn take_simple_key(&mut self, key: Span) {
        self.take(key.len() + 1);
        self.push_plain_string(key);
    }

    /// Parses a value that starts with a letter one space after the colon, and returns whether there was one.
    #[inline]
    pub(super) fn simple_value(&mut self, parent: isize) -> Parsed<bool> {
        if self.peek() != b' ' || !self.byte(self.position + 1).is_ascii_alphabetic() {
            return Ok(false);
        }
        self.position += 1;
        let token = self.plain(parent, Context::Block)?;
        if self.colon_follows() {
            return self.colon_in_value();
        }
        match token {
            Token { decoded: false, span, .. } if resolve(&self.text[span.clone()]).is_none() => {
                self.push_plain_string(span)
            }
            token => self.push_value(token, Default::default())?,
        }
        Ok(true)
    }

    #[inline]
    fn push_plain_string(&mut self, span: Span) {
        let extent = span.into();
        let (kind, style) = (Kind::String, Style::Plain);
        self.slots.push(Slot { kind, style, keyed: false, decoded: false, size: 1, extent, text: extent });
    }
}
