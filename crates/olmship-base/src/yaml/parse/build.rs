//! Builds the tree from tokens: resolves scalar types, merge keys (`<<`) and duplicate keys.

use std::collections::HashSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;

use super::properties::Properties;
use super::scalar::Token;
use super::{MAX_DEPTH, Parsed, Parser, QUOTE_IT, error};
use crate::yaml::resolve::{Typed, float_key, resolve};
use crate::yaml::tree::{Extent, Kind, Slot, Style};

/// With at most this many keys, comparing all pairs finds duplicates faster than hashing.
const FEW_KEYS: usize = 16;

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn open(&mut self, kind: Kind, style: Style, start: usize) -> Parsed<usize> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Self::too_deep(start);
        }
        self.slots.push(Slot {
            kind,
            style,
            keyed: false,
            decoded: false,
            size: 1,
            extent: (start..start).into(),
            text: Extent::default(),
        });
        Ok(self.slots.len() - 1)
    }

    pub(super) fn too_deep<T>(at: usize) -> Parsed<T> {
        error(at, format!("nesting is deeper than the limit of {MAX_DEPTH} levels"), None)
    }

    pub(super) fn close(&mut self, collection: usize, properties: Properties<'a>) -> Parsed {
        self.depth -= 1;
        if self.slots[collection].kind == Kind::Map && self.has_merge_or_repeat(collection) {
            self.resolve_merges_and_duplicates(collection)?;
        }
        let size = (self.slots.len() - collection) as u32;
        let slot = &mut self.slots[collection];
        slot.size = size;
        slot.extent.end = self.token_end as u32;
        self.define_anchor(properties, collection)
    }

    /// Calls `read` to parse one node, and marks that node as the value of the preceding key.
    pub(super) fn keyed(&mut self, read: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let value = self.slots.len();
        read(self)?;
        self.slots[value].keyed = true;
        Ok(())
    }

    pub(super) fn push_value(&mut self, token: Token, properties: Properties<'a>) -> Parsed {
        let start = token.span.start;
        match self.push_scalar(token, properties)? {
            Some(Typed::Float(number)) if !number.is_finite() => {
                error(start, "JSON, and so Kubernetes, has no such number", QUOTE_IT)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn push_key(&mut self, token: Token, properties: Properties<'a>) -> Parsed {
        let key = self.slots.len();
        match self.push_scalar(token, properties)? {
            Some(Typed::Float(number)) => self.set_text(Kind::String, &float_key(number)),
            Some(Typed::Int(number)) if i64::try_from(number).is_err() => {
                return error(self.slots[key].extent.span().start, "this number is too large for a key", QUOTE_IT);
            }
            _ => {}
        }
        self.turn_into_key(key)
    }

    /// Converts the node in slot `key` to a string, because JSON has only string keys. Null, a list or a mapping is an
    /// error.
    pub(super) fn turn_into_key(&mut self, key: usize) -> Parsed {
        let slot = &mut self.slots[key];
        if matches!(slot.kind, Kind::Null | Kind::List | Kind::Map) {
            return error(slot.extent.span().start, format!("a key must be text, not {}", slot.kind.noun()), QUOTE_IT);
        }
        slot.kind = Kind::String;
        Ok(())
    }

    fn push_scalar(&mut self, token: Token, properties: Properties<'a>) -> Parsed<Option<Typed>> {
        let Token { style, span, text, decoded } = token;
        if style == Style::Copied {
            if !properties.is_empty() {
                return error(span.start, "an alias cannot have an anchor or a tag", None);
            }
            return self.push_alias(span).map(|()| None);
        }
        let slot =
            Slot { kind: Kind::String, style, keyed: false, decoded, size: 1, extent: span.into(), text: text.into() };
        self.slots.push(slot);
        let typed = match properties.tag {
            None if style == Style::Plain => resolve(self.text_of(&slot)),
            None => None,
            Some(tag) => self.apply_tag(tag, &slot)?,
        };
        match typed {
            None => {}
            Some(Typed::Null) => self.set_text(Kind::Null, ""),
            Some(Typed::Bool(value)) => self.set_text(Kind::Bool, if value { "true" } else { "false" }),
            Some(Typed::Int(value)) => self.set_text(Kind::Number, &value.to_string()),
            Some(Typed::Float(value)) => self.set_text(Kind::Number, &value.to_string()),
        }
        self.define_anchor(properties, self.slots.len() - 1)?;
        Ok(typed)
    }

    fn apply_tag(&mut self, tag: &str, slot: &Slot) -> Parsed<Option<Typed>> {
        let text = self.text_of(slot);
        let name = tag.strip_prefix("!!").or_else(|| tag.strip_prefix("!<tag:yaml.org,2002:")?.strip_suffix('>'));
        let mismatch = || error(slot.extent.span().start, format!("this value is not a valid `{tag}`"), None);
        match (name.unwrap_or_default(), resolve(text)) {
            ("null", typed @ Some(Typed::Null))
            | ("bool", typed @ Some(Typed::Bool(_)))
            | ("int" | "float", typed @ Some(Typed::Int(_)))
            | ("float", typed @ Some(Typed::Float(_))) => Ok(typed),
            ("null" | "bool" | "int" | "float", _) => mismatch(),
            ("binary", _) => {
                let Ok(bytes) = STANDARD.decode(text.replace(['\n', '\r'], "")) else { return mismatch() };
                self.set_text(Kind::String, &String::from_utf8_lossy(&bytes));
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// Sets the kind and text of the last slot, for a value that differs from its source text.
    fn set_text(&mut self, kind: Kind, text: &str) {
        let mark = self.decoded.len();
        self.decoded.push_str(text);
        if let Some(slot) = self.slots.last_mut() {
            *slot = Slot { kind, decoded: true, text: (mark..self.decoded.len()).into(), ..*slot };
        }
    }

    fn text_of(&self, slot: &Slot) -> &str {
        slot.text(self.text, &self.decoded)
    }

    /// Returns the slot range of each mapping entry in `slots`. A range covers the key and its whole value.
    fn entries(&self, slots: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
        let entry_at = move |key: usize| (key < slots.end).then(|| key..key + 1 + self.slots[key + 1].size as usize);
        std::iter::successors(entry_at(slots.start), move |entry| entry_at(entry.end))
    }

    fn children(&self, collection: usize) -> Range<usize> {
        collection + 1..collection + self.slots[collection].size as usize
    }

    fn is_merge_key(&self, key: &Slot) -> bool {
        key.style == Style::Plain && key.text.span().len() == 2 && self.text_of(key) == "<<"
    }

    /// Whether a mapping's keys differ in length from each other and from `<<`, which is cheap to tell and common.
    fn has_keys_of_distinct_lengths(&self, map: usize) -> bool {
        let mut seen: u64 = 1 << "<<".len();
        self.entries(map + 1..self.slots.len()).all(|entry| {
            let bit = 1 << (self.slots[entry.start].text.span().len() % 64);
            let is_new = seen & bit == 0;
            seen |= bit;
            is_new
        })
    }

    fn has_merge_or_repeat(&self, map: usize) -> bool {
        if self.has_keys_of_distinct_lengths(map) {
            return false;
        }
        let mut few = [""; FEW_KEYS];
        let mut many: Option<HashSet<&str>> = None;
        self.entries(map + 1..self.slots.len()).enumerate().any(|(number, entry)| {
            let key = &self.slots[entry.start];
            let name = self.text_of(key);
            let repeats = if number < FEW_KEYS {
                few[number] = name;
                few[..number].contains(&name)
            } else {
                !many.get_or_insert_with(|| HashSet::from(few)).insert(name)
            };
            repeats || self.is_merge_key(key)
        })
    }

    /// Expands merge keys and removes duplicate keys from a mapping, keeping the values that Kubernetes would keep.
    fn resolve_merges_and_duplicates(&mut self, map: usize) -> Parsed {
        let mut winners: IndexMap<&str, Range<usize>> = IndexMap::new();
        let mut written = HashSet::new();
        let mut repeated = Vec::new();
        let mut overwriting = Vec::new();
        for entry in self.entries(map + 1..self.slots.len()) {
            let key = &self.slots[entry.start];
            if self.is_merge_key(key) {
                // When several mappings are merged, the first takes precedence, so it is inserted last.
                for source in self.merge_sources(entry.start + 1)?.into_iter().rev() {
                    winners.extend(
                        self.entries(self.children(source))
                            .map(|merged| (self.text_of(&self.slots[merged.start]), merged)),
                    );
                }
                continue;
            }
            if !written.insert(self.text_of(key)) {
                repeated.push(key.extent);
                if !self.meaning(&winners[self.text_of(key)]).eq(self.meaning(&entry)) {
                    overwriting.push(key.extent);
                }
            }
            winners.insert(self.text_of(key), entry);
        }
        let resolved: Vec<Slot> = winners.into_values().flat_map(|entry| &self.slots[entry]).copied().collect();
        self.slots.truncate(map + 1);
        self.slots.extend(resolved);
        self.slots[map].style = Style::Copied;
        self.repeated_keys.extend(repeated);
        self.overwriting_keys.extend(overwriting);
        Ok(())
    }

    fn meaning(&self, slots: &Range<usize>) -> impl Iterator<Item = (Kind, u32, &str)> {
        self.slots[slots.clone()].iter().map(|slot| (slot.kind, slot.size, self.text_of(slot)))
    }

    fn merge_sources(&self, value: usize) -> Parsed<Vec<usize>> {
        let slot = &self.slots[value];
        let mut sources = vec![value];
        if slot.kind == Kind::List && slot.style != Style::Copied {
            let items = self.children(value);
            let item_at = |at: usize| items.contains(&at).then_some(at);
            sources = std::iter::successors(item_at(items.start), |item| item_at(self.children(*item).end)).collect();
        }
        if sources.iter().any(|source| self.slots[*source].kind != Kind::Map) {
            return error(slot.extent.span().start, "`<<` merges a mapping or a list of mappings", None);
        }
        Ok(sources)
    }
}
