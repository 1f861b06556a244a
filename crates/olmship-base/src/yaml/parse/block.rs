//! Parses block collections: lists and mappings whose structure is given by indentation.

use super::properties::Properties;
use super::scalar::{Context, Token};
use super::{Parsed, Parser, error};
use crate::yaml::tree::{Kind, Style};

/// What precedes a node on its line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Preceding {
    /// Nothing or `- ` precedes the node, so a list or mapping may start on this line.
    Nothing,
    /// `key:` precedes the node, so a list or mapping must start on the next line. A list need not be indented.
    Key,
    /// An explicit `? ` or `: ` precedes the node. A list or mapping may start on this line, and a list need not be
    /// indented.
    Explicit,
}

/// A mapping's first key, if the parser has already consumed it to detect the mapping.
type FirstKey<'a> = Option<(Token, Properties<'a>)>;

impl<'a> Parser<'a> {
    pub(super) fn block_node(&mut self, parent: isize, preceding: Preceding) -> Parsed {
        let mut outer = Properties::default();
        loop {
            let after_indicator = self.token_end;
            self.skip_block_space(preceding == Preceding::Key);
            if self.block_ends(parent, preceding) {
                return self.push_value(Token::empty(after_indicator), outer);
            }
            let may_open = self.first_on_line() || preceding != Preceding::Key;
            let start = self.position;
            let column = self.column();
            if may_open && self.at_indicator(b'-') {
                return self.block_list(column, outer);
            }
            if may_open && (self.simple_key().is_some() || self.at_indicator(b'?')) {
                return self.block_map(start, column, outer, None);
            }
            let own = self.properties()?;
            match self.peek() {
                _ if !own.is_empty() && (self.peek() == b'#' || self.is_blank(self.position)) => outer = own.or(outer),
                b'|' | b'>' => {
                    let token = self.block_scalar(parent)?;
                    return self.push_value(token, own.or(outer));
                }
                b'[' | b'{' => return self.flow_collection(parent, own.or(outer)),
                _ => {
                    let line = self.line_start;
                    let token = self.inline_token(parent, Context::Block)?;
                    return match self.colon_follows() {
                        true if may_open && line == self.line_start => {
                            self.block_map(start, column, outer, Some((token, own)))
                        }
                        true => self.colon_in_value(),
                        false => self.push_value(token, own.or(outer)),
                    };
                }
            }
        }
    }

    /// Whether the next token is not indented enough to belong to the block at column `parent`.
    fn block_ends(&self, parent: isize, preceding: Preceding) -> bool {
        let unindented_list = || preceding != Preceding::Nothing && self.column() == parent && self.at_indicator(b'-');
        self.at_end()
            || self.at_document_marker()
            || (self.first_on_line() && self.column() <= parent && !unindented_list())
    }

    #[cold]
    pub(super) fn colon_in_value<T>(&self) -> Parsed<T> {
        error(
            self.position,
            "`: ` cannot stand inside a value without quotes",
            Some("put the value in quotes, or indent this line like its sibling keys"),
        )
    }

    #[inline]
    pub(super) fn colon_follows(&mut self) -> bool {
        if self.first_on_line() {
            return false;
        }
        self.skip_spaces_and_tabs();
        self.at_indicator(b':')
    }

    fn block_list(&mut self, indent: isize, properties: Properties<'a>) -> Parsed {
        let list = self.open(Kind::List, Style::Block, self.position)?;
        loop {
            self.take(1);
            self.block_node(indent, Preceding::Nothing)?;
            if !(self.next_sibling(indent)? && self.at_indicator(b'-')) {
                return self.close(list, properties);
            }
        }
    }

    fn block_map(
        &mut self,
        start: usize,
        indent: isize,
        properties: Properties<'a>,
        mut first: FirstKey<'a>,
    ) -> Parsed {
        let map = self.open(Kind::Map, Style::Block, start)?;
        loop {
            if first.is_none()
                && let Some(key) = self.simple_key()
            {
                self.take_simple_key(key);
                self.mapping_value(indent)?;
            } else if first.is_none() && self.at_indicator(b'?') {
                self.explicit_entry(indent)?;
            } else {
                let (key, key_properties) = first.take().map_or_else(|| self.block_key(indent), Ok)?;
                self.push_key(key, key_properties)?;
                self.take(1);
                self.mapping_value(indent)?;
            }
            if !self.next_sibling(indent)? {
                return self.close(map, properties);
            }
        }
    }

    #[inline]
    fn mapping_value(&mut self, indent: isize) -> Parsed {
        self.keyed(
            |parser| if parser.simple_value(indent)? { Ok(()) } else { parser.block_node(indent, Preceding::Key) },
        )
    }

    fn block_key(&mut self, indent: isize) -> Parsed<(Token, Properties<'a>)> {
        let start = self.position;
        let line = self.line_start;
        let properties = self.properties()?;
        if !self.is_blank(self.position) || self.peek() == b'\t' {
            let key = self.inline_token(indent, Context::Block)?;
            if line == self.line_start && self.colon_follows() {
                return Ok((key, properties));
            }
        }
        error(
            start,
            "expected `key: value` here",
            Some("put a colon and a space after the key, or indent the line if it continues a value"),
        )
    }

    /// Parses an explicit entry: `? key`, and the `: value` line below it.
    fn explicit_entry(&mut self, indent: isize) -> Parsed {
        self.take(1);
        let key = self.slots.len();
        self.block_node(indent, Preceding::Explicit)?;
        self.turn_into_key(key)?;
        if self.next_sibling(indent)? && self.at_indicator(b':') {
            self.take(1);
            self.keyed(|parser| parser.block_node(indent, Preceding::Explicit))
        } else {
            self.keyed(|parser| parser.push_value(Token::empty(parser.token_end), Properties::default()))
        }
    }

    /// Advances to the next token, and returns whether it is another entry of the block at column `indent`.
    #[inline]
    fn next_sibling(&mut self, indent: isize) -> Parsed<bool> {
        // After a value, the cursor is usually on the next key already.
        if self.peek().is_ascii_alphabetic() && self.first_on_line() && self.column() <= indent {
            return Ok(self.column() == indent);
        }
        self.find_next_sibling(indent)
    }

    fn find_next_sibling(&mut self, indent: isize) -> Parsed<bool> {
        self.skip_block_space(true);
        if self.at_end() || self.at_document_marker() {
            Ok(false)
        } else if self.peek() == b'\t' {
            error(self.position, "YAML does not allow a tab in indentation", Some("indent with spaces"))
        } else if !self.first_on_line() {
            error(self.position, "unexpected text after the value", Some("put the whole value in one pair of quotes"))
        } else if self.column() > indent {
            error(
                self.position,
                "this line's indentation matches no list or mapping above it",
                Some("indent the line like its sibling keys or list items"),
            )
        } else {
            Ok(self.column() == indent)
        }
    }
}
