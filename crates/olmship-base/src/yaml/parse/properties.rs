//! Anchors, aliases and tags.

use super::{MAX_ALIASED_BYTES, MAX_DEPTH, Parsed, Parser, QUOTE_IT, error};
use crate::diagnostic::Span;
use crate::yaml::tree::{Slot, Style};

#[derive(Clone, Copy, Default)]
pub(super) struct Properties<'a> {
    pub anchor: Option<&'a str>,
    pub tag: Option<&'a str>,
}

impl Properties<'_> {
    pub fn is_empty(self) -> bool {
        self.anchor.is_none() && self.tag.is_none()
    }

    pub fn or(self, other: Self) -> Self {
        Self { anchor: self.anchor.or(other.anchor), tag: self.tag.or(other.tag) }
    }
}

impl<'a> Parser<'a> {
    /// Parses the optional anchor and tag at the cursor. Both must be on the current line.
    pub(super) fn properties(&mut self) -> Parsed<Properties<'a>> {
        let mut found = Properties::default();
        loop {
            match self.peek() {
                b'&' if found.anchor.is_none() => found.anchor = Some(self.anchor_name()?),
                b'!' if found.tag.is_none() => found.tag = Some(self.tag()?),
                _ => return Ok(found),
            }
            self.skip_spaces_and_tabs();
        }
    }

    fn tag(&mut self) -> Parsed<&'a str> {
        let rest = &self.text[self.position..];
        let in_uri = |c: char| c.is_ascii_alphanumeric() || "_-;/?:@&=+$,.!~*'()[]%".contains(c);
        let length = if rest.starts_with("!<") { rest.find('>').map(|at| at + 1) } else { rest.find(|c| !in_uri(c)) };
        let tag = &rest[..length.unwrap_or(rest.len())];
        if tag == "!!" || tag.contains(char::is_whitespace) || !self.is_blank(self.position + tag.len()) {
            return error(self.position, "`!` starts a tag, and this is not one", QUOTE_IT);
        }
        self.take(tag.len());
        Ok(tag)
    }

    /// Reads the name after `&` or `*`.
    pub(super) fn anchor_name(&mut self) -> Parsed<&'a str> {
        let start = self.position;
        let rest = &self.text[start + 1..];
        let length =
            rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')).count();
        self.take(length + 1);
        if length == 0 || !(self.is_blank(self.position) || b"?:,]}%@`".contains(&self.peek())) {
            let message = format!(
                "`{}` starts an anchor or alias, whose name may hold only letters, digits, `-` and `_`",
                &self.text[start..=start]
            );
            return error(start, message, QUOTE_IT);
        }
        Ok(&rest[..length])
    }

    /// If `properties` has an anchor, saves a copy of the node that starts at slot `first`, for later aliases.
    #[inline]
    pub(super) fn define_anchor(&mut self, properties: Properties<'a>, first: usize) -> Parsed {
        if let Some(name) = properties.anchor {
            let copy = self.slots[first..].to_vec();
            self.charge(size_of_val(copy.as_slice()), self.position)?;
            self.anchors.insert(name, copy);
        }
        Ok(())
    }

    pub(super) fn push_alias(&mut self, span: Span) -> Parsed {
        let name = &self.text[span.start + 1..span.end];
        let Some(copy) = self.anchors.get(name) else {
            return error(span.start, format!("no anchor `&{name}` is defined above this alias"), QUOTE_IT);
        };
        if self.depth + height(copy) > MAX_DEPTH {
            return Self::too_deep(span.start);
        }
        let bytes = copy.iter().map(|slot| size_of::<Slot>() + slot.text.span().len()).sum();
        let first = self.slots.len();
        self.slots.extend_from_slice(copy);
        self.slots[first] =
            Slot { style: Style::Copied, keyed: false, extent: span.clone().into(), ..self.slots[first] };
        self.charge(bytes, span.start)
    }

    fn charge(&mut self, bytes: usize, at: usize) -> Parsed {
        self.aliased_bytes += bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            return error(
                at,
                format!("aliases expand to more than the limit of {} MiB", MAX_ALIASED_BYTES >> 20),
                None,
            );
        }
        Ok(())
    }
}

fn height(subtree: &[Slot]) -> usize {
    let mut open_ends = Vec::new();
    let mut height = 0;
    for (index, slot) in subtree.iter().enumerate() {
        while open_ends.last().is_some_and(|end| *end <= index) {
            open_ends.pop();
        }
        open_ends.push(index + slot.size as usize);
        height = height.max(open_ends.len());
    }
    height
}
