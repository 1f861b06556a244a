//! The storage of a parsed document: one vector with a *slot* for each node, parents before their children.
//!
//! A CRD has tens of thousands of nodes, so nodes do not allocate. A scalar's text is a slice of the source, or of one
//! shared buffer if the text had to be decoded.

use super::index::Index;
use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Map,
}

impl Kind {
    /// Returns the kind's name for use in a message, such as "a list".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::List => "a list",
            Self::Map => "a mapping",
        }
    }
}

/// The YAML syntax in which a node was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
    Block,
    Flow,
    /// A copy made for an alias or a merge key. The spans of its children point at the original.
    Copied,
}

/// A byte range that takes half the memory of a [`Span`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub start: u32,
    pub end: u32,
}

impl From<Span> for Extent {
    fn from(span: Span) -> Self {
        // The casts cannot truncate, because the limits on files and aliases keep all text far below 4 GiB.
        Self { start: span.start as u32, end: span.end as u32 }
    }
}

impl Extent {
    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub kind: Kind,
    pub style: Style,
    /// Whether this node is a mapping's value, in which case the previous slot is its key.
    pub keyed: bool,
    /// Whether `text` points into the decoded buffer rather than the source.
    pub decoded: bool,
    /// The number of slots in this subtree, including this one. A mapping's children alternate between key and value.
    pub size: u32,
    pub extent: Extent,
    /// The range of a scalar's text. Numbers and booleans are stored as JSON writes them.
    pub text: Extent,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    pub source: String,
    pub decoded: String,
    pub slots: Vec<Slot>,
    /// The root slot of each YAML document in the file.
    pub roots: Vec<u32>,
    /// Keys that duplicate an earlier key in the same mapping.
    pub repeated_keys: Vec<Extent>,
    /// The subset of `repeated_keys` whose value differs from the earlier key's value.
    pub overwriting_keys: Vec<Extent>,
    pub index: Index,
}

impl Tree {
    #[inline]
    pub fn has_text(&self, slot: &Slot, text: &str) -> bool {
        let buffer = || if slot.decoded { &self.decoded } else { &self.source };
        (slot.text.end - slot.text.start) as usize == text.len()
            && buffer().as_bytes()[slot.text.span()] == *text.as_bytes()
    }
}

impl Slot {
    #[inline]
    pub fn text<'a>(&self, source: &'a str, decoded: &'a str) -> &'a str {
        &(if self.decoded { decoded } else { source })[self.text.span()]
    }
}
