//! Lookup tables for large documents. Each table is built on first use, so ordinary files never need one.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::lines::{LineCounts, LineStarts};
use super::tree::{Kind, Tree};

/// For a mapping or list with at most this many children, a linear scan is faster than an index.
pub(super) const WIDE: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    /// The index of each mapping or list that has more than [`WIDE`] children, keyed by its slot.
    wide: OnceLock<HashMap<u32, WideCollection>>,
    line_starts: OnceLock<LineStarts>,
    line_counts: OnceLock<LineCounts>,
}

#[derive(Clone, Debug)]
pub(super) struct WideCollection {
    /// The slots of a list's items or of a mapping's keys, in the order of the document.
    pub children: Vec<u32>,
    /// The slots of a mapping's keys, sorted by their text.
    sorted_keys: Vec<u32>,
}

impl Tree {
    /// Returns the index of the mapping or list in slot `collection`, or `None` if it has at most [`WIDE`] children.
    pub fn wide(&self, collection: u32) -> Option<&WideCollection> {
        let build = || (0..self.slots.len() as u32).filter_map(|slot| Some((slot, self.index_of(slot)?))).collect();
        self.index.wide.get_or_init(build).get(&collection)
    }

    /// Looks up `key` in a mapping that has more than [`WIDE`] entries, and returns the slot of its value.
    #[cold]
    pub fn value_in_wide(&self, mapping: u32, key: &str) -> Option<u32> {
        let keys = &self.wide(mapping)?.sorted_keys;
        let position = keys.binary_search_by(|slot| self.text_at(*slot).cmp(key)).ok()?;
        Some(keys[position] + 1)
    }

    pub fn line_starts(&self) -> &LineStarts {
        self.index.line_starts.get_or_init(|| LineStarts::new(&self.source))
    }

    pub fn line_counts(&self) -> &LineCounts {
        self.index.line_counts.get_or_init(|| LineCounts::new(&self.source))
    }

    fn text_at(&self, slot: u32) -> &str {
        self.slots[slot as usize].text(&self.source, &self.decoded)
    }

    fn index_of(&self, collection: u32) -> Option<WideCollection> {
        let slot = &self.slots[collection as usize];
        if slot.size as usize <= WIDE {
            return None;
        }
        let is_mapping = slot.kind == Kind::Map;
        let mut children = Vec::new();
        let mut child = collection + 1;
        while child < collection + slot.size {
            children.push(child);
            let value = child + u32::from(is_mapping);
            child = value + self.slots[value as usize].size;
        }
        if children.len() <= WIDE {
            return None;
        }
        let mut sorted_keys = if is_mapping { children.clone() } else { Vec::new() };
        sorted_keys.sort_unstable_by_key(|key| self.text_at(*key));
        Some(WideCollection { children, sorted_keys })
    }
}
