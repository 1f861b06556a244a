//! The names that a CRD claims within its API group.

use std::borrow::Cow;

use olmship_base::yaml::Node;
use olmship_olm::bundle::Crd;

/// The field of `spec.names` that a name comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Kind,
    ListKind,
    Plural,
    Singular,
    ShortName,
}

impl Slot {
    /// Kinds conflict only with kinds, and resource names only with resource names.
    pub fn is_kind(self) -> bool {
        matches!(self, Self::Kind | Self::ListKind)
    }
}

pub struct Name<'a> {
    pub text: Cow<'a, str>,
    pub slot: Slot,
    /// The field with the name, or the one from which the API server derives it.
    pub node: Node<'a>,
}

impl Name<'_> {
    pub fn conflicts_with(&self, other: &Name) -> bool {
        self.text == other.text && self.slot.is_kind() == other.slot.is_kind()
    }
}

/// Returns the CRD's names, with the defaults for `singular` and `listKind`.
pub fn names<'a>(crd: Crd<'a>) -> Vec<Name<'a>> {
    let names = crd.spec().get("names");
    let kind = names.get("kind");
    let stated = |slot, node: Node<'a>| Name { text: node.text().into(), slot, node };
    let or_default = |slot, key, default: fn(&str) -> String| match names.get(key) {
        node if node.is_empty() => Name { text: default(kind.text()).into(), slot, node: kind },
        node => stated(slot, node),
    };
    let mut all = vec![
        stated(Slot::Kind, kind),
        or_default(Slot::ListKind, "listKind", |kind| format!("{kind}List")),
        stated(Slot::Plural, names.get("plural")),
        or_default(Slot::Singular, "singular", str::to_lowercase),
    ];
    all.extend(names.get("shortNames").items().map(|name| stated(Slot::ShortName, name)));
    all.retain(|name| !name.node.is_empty());
    all
}
