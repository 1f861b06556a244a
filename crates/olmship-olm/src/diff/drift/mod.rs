//! Compares what a Helm chart and a bundle, or two charts, install: permissions, CRDs, webhooks and images.
//!
//! The two sides name and arrange their objects differently, so objects are paired by purpose. No function here treats
//! the two sides differently, so swapping them mirrors the result.

mod corrections;
mod crds;
mod holders;
mod images;
mod installation;
mod pairing;
mod permissions;
mod summary;
mod webhooks;

pub use images::{Tags, other_operator_images, runs_repository};
pub use installation::{Installation, RenderedChart};
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::Node;
use serde_json::Value;
pub use summary::{Summary, summarize};

use super::{Change, Topic, Verb};

/// What a difference is about, from the most to the least important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DriftKind {
    Permission,
    /// A whole CRD.
    Crd,
    /// A version, field or validation of a CRD.
    Schema,
    Webhook,
    Workload,
    Image,
    /// A role that nobody is bound to. The operator or an administrator may bind it later.
    UnboundRole,
    /// A CRD's descriptions, printer columns, short names and categories.
    Wording,
}

/// One difference between two installations.
pub struct Drift<'a> {
    pub kind: DriftKind,
    /// What differs, such as "cluster permission on `nodes`".
    item: String,
    /// What the item belongs to, such as "ServiceAccount `gear`". It is empty if the item is a whole object.
    owner: String,
    pub before: Found<'a>,
    pub after: Found<'a>,
    /// The index of the side that has a wrong word in a binding. The other side's value is then the right word.
    pub wrong_side: Option<usize>,
    /// Whether the values are settings, which a message states in full, rather than prose or whole schemas.
    has_settings: bool,
}

/// What one side has of a difference.
pub struct Found<'a> {
    pub value: Option<Value>,
    /// Where the value is written. Without a value, this is where it would belong.
    pub node: Node<'a>,
}

impl<'a> Found<'a> {
    fn at(node: Node<'a>, value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), node }
    }

    fn absent(node: Node<'a>) -> Self {
        Self { value: None, node }
    }

    pub fn text(&self) -> Option<&str> {
        self.value.as_ref()?.as_str()
    }
}

impl<'a> Drift<'a> {
    fn new(kind: DriftKind, item: impl Into<String>, owner: &str, [before, after]: [Found<'a>; 2]) -> Self {
        Self { kind, item: item.into(), owner: owner.to_owned(), before, after, wrong_side: None, has_settings: false }
    }

    fn mirrored(self) -> Self {
        Self { before: self.after, after: self.before, wrong_side: self.wrong_side.map(|side| 1 - side), ..self }
    }

    /// Formats both values for a message. Settings are never shortened, so that a waiver which quotes them accepts no
    /// other value. Any other value is None if it does not fit on a line.
    pub fn shown_values(&self) -> [Option<String>; 2] {
        let values = [self.before.value.as_ref(), self.after.value.as_ref()];
        [0, 1].map(|side| {
            let value = values[side]?;
            if !self.has_settings {
                return super::brief(value);
            }
            let Value::Array(items) = value else { return Some(format!("`{}`", spelled_out(value))) };
            // Of a list of mappings, such as CEL rules, only those that differ are shown.
            let others = values[1 - side].and_then(Value::as_array);
            let is_shared = |item: &Value| item.is_object() && others.is_some_and(|others| others.contains(item));
            let shown: Vec<_> = items.iter().filter(|item| !is_shared(item)).map(spelled_out).collect();
            Some(match (shown.is_empty(), shown.len() < items.len()) {
                (true, true) => "only the shared entries".to_owned(),
                (false, true) => format!("the shared entries and `{}`", shown.join(", ")),
                (_, false) => format!("`{}`", shown.join(", ")),
            })
        })
    }

    pub fn item(&self) -> &str {
        &self.item
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn subject(&self) -> String {
        if self.owner.is_empty() { self.item.clone() } else { format!("{} of {}", self.item, self.owner) }
    }

    pub fn verb(&self) -> Verb {
        match (&self.before.value, &self.after.value) {
            (None, _) => Verb::Added,
            (_, None) => Verb::Removed,
            _ => Verb::Changed,
        }
    }

    fn change(&self, subject: String) -> Change {
        let topic = match self.kind {
            DriftKind::Permission | DriftKind::UnboundRole => Topic::Permission,
            DriftKind::Crd | DriftKind::Workload => Topic::Object,
            DriftKind::Schema => Topic::Schema,
            DriftKind::Webhook => Topic::Webhook,
            DriftKind::Image => Topic::Image,
            DriftKind::Wording => Topic::Wording,
        };
        Change {
            change: self.verb(),
            subject,
            before: self.before.value.clone(),
            after: self.after.value.clone(),
            topic,
        }
    }
}

/// Writes a value on one line.
fn spelled_out(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.lines().map(str::trim).collect::<Vec<_>>().join(" "))
}

/// Returns the differences between two installations, with the most important first.
pub fn drift<'a>(old: &Installation<'a>, new: &Installation<'a>, tags: Tags) -> Result<Vec<Drift<'a>>, Problem> {
    let sides = [old, new];
    let workloads = pairing::workloads(sides);
    let mut found = permissions::compare(sides, &workloads)?;
    found.extend(crds::compare(sides));
    found.extend(webhooks::compare(sides));
    found.extend(images::compare(sides, &workloads, tags));
    found.sort_by(|a, b| (a.kind, &a.owner, &a.item).cmp(&(b.kind, &b.owner, &b.item)));
    Ok(found)
}
