use std::fmt;

use serde_json::{Number, Value};

use super::document::Document;
use super::index::WIDE;
use super::origin::Origin;
use super::path::{Path, Segment};
use super::tree::{Kind, Slot, Style};
use crate::diagnostic::{Location, Problem, Span, shortened};

/// A value in a [`Document`], or a placeholder for a missing value.
///
/// Looking up a key that does not exist returns a *missing node*. It reads as empty, and its location is that of its
/// nearest existing ancestor. A chain of lookups therefore needs no unwrapping, and always has a location to report.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    /// The node's slot. For a missing node, the slot of its nearest existing ancestor.
    index: Option<u32>,
    missing: bool,
}

impl<'a> Node<'a> {
    pub(super) fn new(document: &'a Document, index: u32) -> Self {
        Self { document, index: Some(index), missing: false }
    }

    pub(super) fn nothing(document: &'a Document) -> Self {
        Self { document, index: None, missing: true }
    }

    fn absent(self) -> Self {
        Self { missing: true, ..self }
    }

    pub(super) fn index(self) -> Option<u32> {
        self.index.filter(|_| !self.missing)
    }

    #[inline]
    pub(super) fn slot(self) -> Option<&'a Slot> {
        if self.missing {
            return None;
        }
        Some(self.document.slot(self.index?))
    }

    pub fn document(self) -> &'a Document {
        self.document
    }

    pub fn exists(self) -> bool {
        !self.missing
    }

    /// Whether the node exists and is not null.
    #[inline]
    pub fn is_set(self) -> bool {
        self.kind() != Kind::Null
    }

    /// Returns `other` if only `other` is set, and this node otherwise.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.is_set() || !other.is_set() { self } else { other }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.slot().map_or(Kind::Null, |slot| slot.kind)
    }

    #[inline]
    pub fn is_map(self) -> bool {
        self.kind() == Kind::Map
    }

    pub fn is_alias(self) -> bool {
        self.slot().is_some_and(|slot| slot.style == Style::Copied)
    }

    #[inline]
    pub fn is_list(self) -> bool {
        self.kind() == Kind::List
    }

    /// Whether the node is missing, null, an empty string, an empty list or an empty mapping.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.slot().is_none_or(|slot| slot.size == 1 && slot.text.span().is_empty())
    }

    /// Whether the value differs from Go's zero value, that is, it is not empty, `false` or 0.
    pub fn is_stated(self) -> bool {
        !self.is_empty() && self.as_bool() != Some(false) && self.as_f64() != Some(0.0)
    }

    /// Whether both refer to the same node of the same document.
    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.document, other.document) && (self.index, self.missing) == (other.index, other.missing)
    }

    /// Returns a scalar's text, with numbers and booleans as JSON writes them. Returns `""` for any other node.
    #[inline]
    pub fn text(self) -> &'a str {
        let tree = &self.document.tree;
        self.slot().map_or("", |slot| slot.text(&tree.source, &tree.decoded))
    }

    /// Like [`Self::text`], but keeps the source spelling of unquoted values: `1.10` is not shortened to `1.1`, and
    /// `on` does not become `true`.
    pub fn as_typed(self) -> &'a str {
        match self.slot() {
            Some(slot)
                if slot.style == Style::Plain
                    && (slot.kind != Kind::String || slot.decoded)
                    && !self.source().contains('\n') =>
            {
                self.source()
            }
            _ => self.text(),
        }
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String).then(|| self.text())
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.text() == "true")
    }

    #[inline]
    pub fn is_true(self) -> bool {
        self.as_bool() == Some(true)
    }

    pub fn as_i64(self) -> Option<i64> {
        (self.kind() == Kind::Number).then(|| self.text().parse().ok())?
    }

    pub fn as_f64(self) -> Option<f64> {
        (self.kind() == Kind::Number).then(|| self.text().parse().ok())?
    }

    #[inline]
    fn children(self, kind: Kind) -> Children<'a> {
        let (next, end) = match (self.index, self.slot()) {
            (Some(index), Some(slot)) if slot.kind == kind => (index + 1, index + slot.size),
            _ => (0, 0),
        };
        Children { document: self.document, next, end }
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = Node<'a>> + Clone + use<'a> {
        self.children(Kind::List)
    }

    /// Returns the text of each item of a list.
    #[inline]
    pub fn texts(self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.items().map(Node::text)
    }

    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Node<'a>)> + Clone + use<'a> {
        let mut children = self.children(Kind::Map);
        std::iter::from_fn(move || Some((children.next()?.text(), children.next()?)))
    }

    #[inline]
    pub fn keys(self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.entries().map(|(key, _)| key)
    }

    /// Returns this node and all values nested in it, parents before children. Keys are not included.
    pub fn descendants(self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let Children { document, next, end } = self.subtree();
        (next..end)
            .filter(move |index| index + 1 == end || !document.slot(index + 1).keyed)
            .map(|index| Node::new(document, index))
    }

    fn subtree(self) -> Children<'a> {
        let next = self.index.unwrap_or_default();
        Children { document: self.document, next, end: next + self.slot().map_or(0, |slot| slot.size) }
    }

    pub fn get(self, key: &str) -> Self {
        // This is the hottest function of `check`, so it reads the slots directly instead of using `entries`.
        let Children { document, next, end } = self.children(Kind::Map);
        let tree = &*document.tree;
        let slots = &tree.slots[..end as usize];
        let mut position = next as usize;
        for _ in 0..WIDE {
            // A key is a scalar, so its value is in the next slot.
            let Some([name, value, ..]) = slots.get(position..) else { return self.absent() };
            if tree.has_text(name, key) {
                return Self::new(document, position as u32 + 1);
            }
            position += 1 + value.size as usize;
        }
        if position == slots.len() {
            return self.absent();
        }
        tree.value_in_wide(next - 1, key).map_or(self.absent(), |value| Self::new(document, value))
    }

    /// Looks up a key case-insensitively, as Go's JSON decoder does for struct fields.
    pub fn get_in_any_case(self, key: &str) -> Self {
        let alike = self.entries().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        alike.max_by_key(|(name, _)| *name).map_or(self.absent(), |(_, value)| value)
    }

    /// Returns the non-null values of the given keys, in document order.
    pub fn each_set<'k>(self, keys: &'k [&'k str]) -> impl Iterator<Item = Node<'a>> + Clone + use<'a, 'k> {
        self.entries().filter(|(key, value)| value.is_set() && keys.contains(key)).map(|(_, value)| value)
    }

    /// Looks up a dotted path such as `spec.install.strategy`. The keys themselves must not contain dots.
    pub fn at(self, dotted: &str) -> Self {
        // Keys are short, so this loop is faster than `split`.
        let mut node = self;
        let mut rest = dotted;
        while let Some(dot) = rest.bytes().position(|byte| byte == b'.') {
            node = node.get(&rest[..dot]);
            rest = &rest[dot + 1..];
        }
        node.get(rest)
    }

    pub fn item(self, index: usize) -> Self {
        let item = match self.index() {
            Some(list) if index >= WIDE && self.is_list() => {
                let slot = self.document.tree.wide(list).and_then(|wide| wide.children.get(index));
                slot.map(|slot| Self::new(self.document, *slot))
            }
            _ => self.items().nth(index),
        };
        item.unwrap_or(self.absent())
    }

    pub fn follow(self, path: &Path) -> Self {
        self.walk(&path.0)
    }

    pub(super) fn walk(self, segments: &[Segment]) -> Self {
        segments.iter().fold(self, |node, segment| match segment {
            Segment::Key(key) => node.get(key),
            Segment::Index(index) => node.item(*index),
        })
    }

    /// Returns the key of the mapping entry whose value is this node, or the node itself if it is not a mapping's
    /// value.
    #[inline]
    pub fn key(self) -> Self {
        match self.index {
            Some(index) if self.document.slot(index).keyed => Self::new(self.document, index - 1),
            _ => self,
        }
    }

    /// Returns the root of the YAML document that contains this node.
    pub(super) fn root(self) -> Self {
        let roots = &self.document.tree.roots;
        let root = roots[..roots.partition_point(|root| Some(*root) <= self.index)].last();
        root.map_or(self, |root| Self::new(self.document, *root))
    }

    /// Returns this node's slot. For a missing node it is the nearest ancestor's slot, and for a key it is the slot of
    /// the key's value.
    pub(super) fn nearest_value(self) -> Option<u32> {
        Some(self.index? + u32::from(self.is_key()))
    }

    pub fn path(self) -> Path {
        let mut path = Path::default();
        let Some(target) = self.nearest_value() else { return path };
        let mut node = self.root();
        while node.index != Some(target) {
            let Some((position, child)) = node.child_around(target) else { break };
            path.0.push(if node.is_map() {
                Segment::Key(child.key().text().to_owned())
            } else {
                Segment::Index(position)
            });
            node = child;
        }
        path
    }

    /// Returns the direct child that is or contains the slot `target`, with its position among the children.
    fn child_around(self, target: u32) -> Option<(usize, Self)> {
        let children = self.entries().map(|(_, value)| value).chain(self.items());
        children.take(WIDE).enumerate().find(|(_, child)| child.subtree().end > target).or_else(|| {
            let children = &self.document.tree.wide(self.index()?)?.children;
            let position = children.partition_point(|child| *child <= target).checked_sub(1)?;
            Some((position, Self::new(self.document, children[position] + u32::from(self.is_map()))))
        })
    }

    /// Returns this node and all its ancestors, starting with the root.
    pub fn lineage(self) -> Vec<Self> {
        let target = self.nearest_value();
        let next = |node: &Self| Some(node.child_around(target.filter(|_| node.index != target)?)?.1);
        std::iter::successors(Some(self.root()), next).collect()
    }

    #[inline]
    pub fn span(self) -> Span {
        self.index.map_or(0..0, |index| self.document.slot(index).extent.span())
    }

    /// Returns this node's source text.
    #[inline]
    pub fn source(self) -> &'a str {
        &self.document.text()[self.span()]
    }

    /// Returns the location that the user should edit: a scalar's own position, or the key of a list or mapping. For
    /// generated text, the location is in the source file.
    pub fn location(self) -> Location {
        let grafted = self.document.origin.as_ref().and_then(|origin| origin.locate(self));
        let location = grafted.unwrap_or_else(|| self.document.locate(self.shown_span()));
        if self.is_in_secret() { location.without_excerpt() } else { location }
    }

    /// Whether the node is inside a Secret. Messages must not show a Secret's text.
    pub fn is_in_secret(self) -> bool {
        let root = self.root();
        let is_secret = |object: Node| object.get("kind").text() == "Secret";
        let item = self.index.and_then(|slot| root.get("items").child_around(slot));
        is_secret(root) || item.is_some_and(|(_, item)| is_secret(item))
    }

    /// Returns the span to highlight in a message. For a list, a mapping or a block scalar, this is the span of its
    /// key.
    pub(super) fn shown_span(self) -> Span {
        let is_block = |slot: &Slot| slot.size > 1 || matches!(slot.style, Style::Literal | Style::Folded);
        if self.slot().is_none_or(is_block) || self.span().is_empty() { self.key().span() } else { self.span() }
    }

    pub(super) fn is_key(self) -> bool {
        let next = self.index.and_then(|index| self.document.tree.slots.get(index as usize + 1));
        next.is_some_and(|slot| slot.keyed)
    }

    /// Returns an input error located at this node.
    pub fn problem(self, message: impl Into<String>) -> Problem {
        Problem::input(message).at(self.location())
    }

    /// Parses this string as a document of its own, such as the JSON in `alm-examples`.
    pub fn parse_embedded(self) -> Result<Document, Problem> {
        Document::generated(self.document.path(), self.text().to_owned(), Origin::inside(self))
    }

    /// Returns the location of the byte at `offset` in this string.
    pub fn location_inside(self, offset: usize) -> Location {
        super::origin::locate_inside(self, self.text(), offset..offset + 1)
    }

    /// Whether both nodes have the same value, ignoring formatting and key order.
    pub fn same_as(self, other: Node) -> bool {
        let size = |node: Node| node.slot().map_or(1, |slot| slot.size);
        self.kind() == other.kind()
            && size(self) == size(other)
            && match self.kind() {
                Kind::List => {
                    self.items().count() == other.items().count()
                        && self.items().zip(other.items()).all(|(a, b)| a.same_as(b))
                }
                Kind::Map => {
                    let mut counterparts = other.entries();
                    self.entries().all(|(key, value)| {
                        let in_order = counterparts.next().filter(|(name, _)| *name == key);
                        let counterpart = in_order.map_or_else(|| other.get(key), |(_, counterpart)| counterpart);
                        counterpart.exists() && value.same_as(counterpart)
                    })
                }
                _ => self.text() == other.text(),
            }
    }

    /// Whether both nodes have identical source text. This is a fast check that implies [`Self::same_as`].
    pub fn is_written_like(self, other: Node) -> bool {
        self.slot()
            .zip(other.slot())
            .is_some_and(|(a, b)| a.size == b.size && a.style != Style::Copied && self.source() == other.source())
    }

    pub fn to_json(self) -> Value {
        let text = self.text();
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => Value::Bool(self.is_true()),
            Kind::Number => {
                let integer = text.parse().ok().and_then(Number::from_i128);
                integer.or_else(|| Number::from_f64(text.parse().ok()?)).map_or(Value::Null, Value::Number)
            }
            Kind::String => text.into(),
            Kind::List => self.items().map(Node::to_json).collect(),
            Kind::Map => self.entries().map(|(key, value)| (key, value.to_json())).collect(),
        }
    }
}

/// Formats the value for a message: in backticks, truncated and on one line.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Kind::Null => f.write_str("unset"),
            Kind::List | Kind::Map => write!(f, "`{}`", shortened(&super::emit_flow(&self.to_json()), 200)),
            _ => write!(f, "`{}`", shortened(self.as_typed(), 120)),
        }
    }
}

#[derive(Clone)]
struct Children<'a> {
    document: &'a Document,
    next: u32,
    end: u32,
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        let index = self.next;
        (index < self.end).then(|| {
            self.next += self.document.slot(index).size;
            Node::new(self.document, index)
        })
    }
}
