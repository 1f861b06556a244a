//! The objects of two bundles, paired by what they are.

use super::{Bundle, CSV_KIND, Object};

pub struct BundleDiff<'a> {
    pub added: Vec<Object<'a>>,
    pub removed: Vec<Object<'a>>,
    /// Each as it was and as it is. Layout and the order of keys are no change.
    pub changed: Vec<(Object<'a>, Object<'a>)>,
}

impl<'a> BundleDiff<'a> {
    pub fn new(old: &'a Bundle, new: &'a Bundle) -> Self {
        let mut diff = Self { added: Vec::new(), removed: old.objects().collect(), changed: Vec::new() };
        for after in new.objects() {
            let Some(position) = diff.removed.iter().position(|before| before.is_same_object(after)) else {
                diff.added.push(after);
                continue;
            };
            let before = diff.removed.remove(position);
            if !before.0.is_written_like(after.0) && !before.0.same_as(after.0) {
                diff.changed.push((before, after));
            }
        }
        diff
    }

    /// Every object that differs.
    pub fn objects(&self) -> impl Iterator<Item = Object<'a>> {
        self.changed.iter().map(|(_, after)| after).chain(&self.added).chain(&self.removed).copied()
    }
}

impl Object<'_> {
    /// Whether one takes the other's place on a cluster. A bundle has one CSV, whose name holds the version.
    pub fn is_same_object(self, other: Object) -> bool {
        self.kind() == other.kind() && (self.kind() == CSV_KIND || self.name() == other.name())
    }
}
