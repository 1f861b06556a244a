//! Proposes corrections of single words in bindings. One wrong word makes every permission of a role differ, so the
//! comparison reports the word instead if its correction removes those differences.

use olmship_base::diagnostic::nearest;
use olmship_base::yaml::Node;

use super::holders::{ACCOUNT, Bound, Holders, Subject};
use super::installation::{Installation, Item, shown_namespace};
use super::{Drift, DriftKind, Found};
use crate::bundle::Object;

/// The word that a correction replaces.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Word {
    SubjectNamespace,
    SubjectName,
    RoleName,
    RoleKind,
    Namespace,
    /// The kind of a RoleBinding, which becomes a ClusterRoleBinding.
    NarrowKind,
    /// The kind of a ClusterRoleBinding, which becomes a RoleBinding.
    WideKind,
}

#[derive(Clone)]
pub(super) struct Correction<'a> {
    pub word: Word,
    pub object: Object<'a>,
    /// The mapping that has the word.
    mapping: Node<'a>,
    /// The `metadata` of a Role that moves to another namespace along with its binding.
    follower: Option<Node<'a>>,
    written: &'a str,
    right: &'a str,
}

#[derive(Clone, Default)]
pub(super) struct Corrections<'a>(pub Vec<Correction<'a>>);

impl Word {
    fn key(self) -> &'static str {
        match self {
            Self::SubjectNamespace | Self::Namespace => "namespace",
            Self::SubjectName | Self::RoleName => "name",
            Self::RoleKind | Self::NarrowKind | Self::WideKind => "kind",
        }
    }
}

impl<'a> Corrections<'a> {
    pub fn of(&self, mapping: Node, key: &str) -> Option<&'a str> {
        let applies = |correction: &&Correction| {
            correction.word.key() == key
                && (correction.mapping.is(mapping) || correction.follower.is_some_and(|other| other.is(mapping)))
        };
        self.0.iter().find(applies).map(|correction| correction.right)
    }

    /// Returns a field's corrected text, or else the text that is written.
    pub fn read(&self, mapping: Node<'a>, key: &str) -> &'a str {
        self.of(mapping, key).unwrap_or(mapping.get(key).text())
    }
}

impl<'a> Correction<'a> {
    fn new(word: Word, object: Object<'a>, mapping: Node<'a>, [written, right]: [&'a str; 2]) -> Self {
        Self { word, object, mapping, follower: None, written, right }
    }

    /// Describes the word as a fault of the old side. `targets` names what it affects, and `place` is where the new
    /// side has those permissions.
    pub fn drift(&self, targets: &str, place: Node<'a>) -> Drift<'a> {
        let item = match self.word {
            Word::SubjectNamespace => format!("namespace of the subject `{}`", self.mapping.get("name").text()),
            Word::SubjectName => "subject".to_owned(),
            Word::RoleName => "role".to_owned(),
            Word::RoleKind => "kind of the role".to_owned(),
            Word::Namespace => "namespace".to_owned(),
            Word::NarrowKind | Word::WideKind => "kind".to_owned(),
        };
        let key = self.word.key();
        let shown = |text: &'a str| if key == "namespace" { shown_namespace(text) } else { text };
        let node = self.mapping.get(key).or(self.mapping.get("name"));
        let both = [Found::at(node, shown(self.written)), Found::at(place, shown(self.right))];
        let owner = format!("{} (for {targets})", self.object);
        Drift { wrong_side: Some(0), ..Drift::new(DriftKind::Permission, item, &owner, both) }
    }
}

/// Returns the corrections that are worth trying. `holders` are those of the side as it is written.
pub(super) fn candidates<'a>(side: &Installation<'a>, holders: &Holders<'a>) -> Vec<Correction<'a>> {
    let mut found = Vec::new();
    for binding in side.bindings().filter(|binding| !binding.is_optional || binding.is_lasting_hook) {
        found.extend(of_subjects(side, binding.object));
        found.extend(of_role(side, holders, binding));
        let object = binding.object;
        if object.0.at("roleRef.kind").text() == "ClusterRole" {
            let (word, right) = match object.kind() {
                "RoleBinding" => (Word::NarrowKind, "ClusterRoleBinding"),
                _ => (Word::WideKind, "RoleBinding"),
            };
            found.push(Correction::new(word, object, object.0, [object.kind(), right]));
        }
    }
    found
}

fn of_subjects<'a>(side: &Installation<'a>, binding: Object<'a>) -> Vec<Correction<'a>> {
    let mut found = Vec::new();
    for entry in binding.0.get("subjects").items() {
        let subject = Subject::read(side, binding, entry, &Corrections::default());
        if let Some(right) = subject.missed_namespace(side) {
            found.push(Correction::new(Word::SubjectNamespace, binding, entry, [subject.namespace, right]));
        } else if entry.get("kind").text() == ACCOUNT && side.namespaces_of_account(subject.name).is_empty() {
            // A bundle does not say which namespace is its own, so only a similar name shows that its account is meant.
            let is_likely = |account: &&str| match side.csv {
                Some(_) => nearest(subject.name, [*account]).is_some(),
                None => side.namespaces_of_account(account).contains(&subject.namespace),
            };
            let accounts = side.required_accounts().filter(is_likely);
            found.extend(
                accounts.map(|right| Correction::new(Word::SubjectName, binding, entry, [subject.name, right])),
            );
        }
    }
    found
}

fn of_role<'a>(side: &Installation<'a>, holders: &Holders<'a>, binding: Item<'a>) -> Vec<Correction<'a>> {
    let object = binding.object;
    let reference = object.0.get("roleRef");
    let [kind, name] = ["kind", "name"].map(|key| reference.get(key).text());
    let roles = Bound::new(side, binding, &Corrections::default()).roles;
    let home = side.operator_namespace();
    let moved = |object: Object<'a>, right: &'a str| {
        Correction::new(Word::Namespace, object, object.0.get("metadata"), [side.namespace_of(object.0), right])
    };
    let mut found = Vec::new();
    if object.kind() == "RoleBinding" && side.namespace_of(object.0) != home {
        let follower = roles.first().filter(|_| kind == "Role").map(|role| role.object.0.get("metadata"));
        found.push(Correction { follower, ..moved(object, home) });
    }
    if !roles.is_empty() {
        return found;
    }
    for role in holders.roles.iter().map(|role| role.object).filter(|role| role.name() == name) {
        if role.kind() != kind {
            found.push(Correction::new(Word::RoleKind, object, reference, [kind, role.kind()]));
        } else if object.kind() == "RoleBinding" {
            found.push(moved(role, side.namespace_of(object.0)));
        } else {
            found.push(Correction::new(Word::WideKind, object, object.0, [object.kind(), "RoleBinding"]));
        }
    }
    let unbound = holders.roles.iter().filter(|role| !role.is_bound && role.holder.kind == kind);
    let similar = nearest(name, unbound.map(|role| role.holder.name).filter(|other| *other != name));
    found.extend(similar.map(|right| Correction::new(Word::RoleName, object, reference, [name, right])));
    found
}
