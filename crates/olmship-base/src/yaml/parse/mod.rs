//! A recursive-descent parser that accepts and rejects the same input as go-yaml v2.
//!
//! The event parsers on crates.io follow YAML 1.2, so they reject files that Kubernetes accepts. Even the fastest of
//! them would take most of `check`'s run time: see `docs/reference/performance.md`.

mod block;
mod build;
mod cursor;
mod flow;
mod properties;
mod scalar;
mod simple;

use std::collections::HashMap;

use block::Preceding;

use super::index::Index;
use super::tree::{Extent, Slot, Tree};
use crate::diagnostic::Span;

/// The maximum nesting depth. Real CRDs reach about 35 levels.
const MAX_DEPTH: usize = 200;
/// The limit on the memory that expanding aliases may use in one file, counting both text and slots.
const MAX_ALIASED_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct SyntaxError {
    pub span: Span,
    pub message: String,
    pub help: Option<&'static str>,
}

type Parsed<T = ()> = Result<T, Box<SyntaxError>>;

fn error<T>(at: usize, message: impl Into<String>, help: Option<&'static str>) -> Parsed<T> {
    Err(Box::new(SyntaxError { span: at..at + 1, message: message.into(), help }))
}

const QUOTE_IT: Option<&str> = Some("put the value in quotes");

struct Parser<'a> {
    text: &'a str,
    position: usize,
    line_start: usize,
    /// The offset at which the last token ended. `position` may already be past the whitespace after it.
    token_end: usize,
    /// Whether the text has Unicode line breaks (NEL, LS or PS), which a fast search for LF and CR would miss.
    unicode_breaks: bool,
    /// Whether the text starts with `{` or `[`. Kubernetes reads such a file with a JSON decoder.
    json: bool,
    depth: usize,
    aliased_bytes: usize,
    anchors: HashMap<&'a str, Vec<Slot>>,
    slots: Vec<Slot>,
    decoded: String,
    repeated_keys: Vec<Extent>,
    overwriting_keys: Vec<Extent>,
}

/// Parses every YAML document in `source`. On failure the text is returned with the error, so that the caller can show
/// the line.
pub(super) fn parse(source: String) -> Result<Tree, (String, Box<SyntaxError>)> {
    match Parser::new(&source).and_then(Parser::stream) {
        Ok(tree) => Ok(Tree { source, ..tree }),
        Err(error) => {
            let error = merge_conflict(&source).unwrap_or(error);
            Err((source, error))
        }
    }
}

/// Finds git's conflict marker, which explains a syntax error better than the token at which parsing stopped.
fn merge_conflict(text: &str) -> Option<Box<SyntaxError>> {
    let (start, marker) = text.match_indices("<<<<<<< ").find(|(at, _)| *at == 0 || text[..*at].ends_with('\n'))?;
    Some(Box::new(SyntaxError {
        span: start..start + marker.trim_end().len(),
        message: "this file has an unresolved merge conflict".to_owned(),
        help: Some("keep the right lines, and remove the conflict markers"),
    }))
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Parsed<Self> {
        let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Ok(Self {
            text,
            position: start,
            line_start: start,
            token_end: start,
            unicode_breaks: cursor::check_characters(text)?,
            json: text[start..].trim_start().starts_with(['{', '[']),
            depth: 0,
            aliased_bytes: 0,
            anchors: HashMap::new(),
            slots: Vec::with_capacity(text.len() / 32),
            decoded: String::new(),
            repeated_keys: Vec::new(),
            overwriting_keys: Vec::new(),
        })
    }

    fn stream(mut self) -> Parsed<Tree> {
        let mut roots = Vec::new();
        loop {
            self.skip_block_space(false);
            if self.at_end() {
                break;
            }
            if self.column() == 0 && self.peek() == b'%' {
                self.directive()?;
                continue;
            }
            let marker = self.at_document_marker().then(|| self.peek());
            if marker.is_some() {
                self.take(3);
            }
            if marker == Some(b'.') {
                continue;
            }
            roots.push(self.slots.len() as u32);
            self.anchors.clear();
            self.block_node(-1, if marker.is_some() { Preceding::Key } else { Preceding::Nothing })?;
            self.skip_block_space(true);
            let next_json_value = self.json && self.peek() == b'{';
            if !(self.at_end() || self.at_document_marker() || next_json_value) {
                return error(
                    self.position,
                    "this text is outside the document above it, so Kubernetes would ignore or refuse it",
                    Some("indent it like the lines above, or start a new document with `---`"),
                );
            }
        }
        // Release spare capacity, because checking a package keeps hundreds of trees in memory.
        self.slots.shrink_to_fit();
        self.decoded.shrink_to_fit();
        Ok(Tree {
            source: String::new(),
            decoded: self.decoded,
            slots: self.slots,
            roots,
            repeated_keys: self.repeated_keys,
            overwriting_keys: self.overwriting_keys,
            index: Index::default(),
        })
    }

    fn directive(&mut self) -> Parsed {
        let line = &self.text[self.position..self.line_end(self.position)];
        match line.split_whitespace().take(2).collect::<Vec<_>>()[..] {
            ["%YAML", "1.1"] | ["%TAG", _] => {
                self.take(line.len());
                Ok(())
            }
            _ => error(
                self.position,
                "Kubernetes reads only YAML 1.1 and refuses this directive",
                Some("remove the line"),
            ),
        }
    }
}
