//! A semantic diff of two bundles. It ignores ordering, quoting, default values and the change of the version number
//! itself. [`drift`] compares a Helm chart with a bundle, or with another chart.

mod compare;
pub mod drift;
mod equivalence;
mod normalize;
mod subject;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt;

pub use compare::{Difference, Step};
use indexmap::IndexSet;
pub use normalize::Part;
use olmship_base::diagnostic::shortened;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;
pub use subject::Topic;

use crate::bundle::{Bundle, Csv};
use crate::reference::Reference;
use crate::version;

/// The maximum number of bytes of a value to show in a one-line description.
const SHOWN_BYTES: usize = 90;

/// A difference between two bundles, described for people.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub change: Verb,
    pub subject: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
    #[serde(skip)]
    pub topic: Topic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Added,
    Removed,
    Changed,
}

pub fn differences(old: &Bundle, new: &Bundle) -> Vec<Difference> {
    let versions = old.version().zip(new.version()).map(|(old, new)| (old.to_string(), new.to_string()));
    let comparison = compare::Comparison { versions: versions.filter(|(old, new)| old != new) };
    let pairs = normalize::paired(old, new, &comparison);
    pairs.into_par_iter().flat_map_iter(|pair| pair.differences(&comparison)).collect()
}

/// Returns the changes from `old` to `new`, with those that most affect upgrading users first.
pub fn changes(old: &Bundle, new: &Bundle) -> Vec<Change> {
    let mut changes: Vec<_> = differences(old, new).iter().flat_map(Difference::changes).collect();
    changes.extend(moved_images(old, new));
    changes.sort_by_key(|change| change.topic);
    changes
}

/// Returns a change for each operand image whose tag changed along with the bundle's version. The diff otherwise
/// ignores such a change. But an operand may be released separately, in which case the new tag does not exist.
fn moved_images(old: &Bundle, new: &Bundle) -> Vec<Change> {
    let Some((from, to)) = old.version().zip(new.version()).filter(|(from, to)| from != to) else { return Vec::new() };
    let operator = new.csv().and_then(Csv::operator_image).map(|image| image.text());
    let old_images = images(old);
    let new_images = images(new);
    let moved = |before: &&str| {
        let after = version::replace_in(before, &from.to_string(), &to.to_string())?;
        if !new_images.contains(after.as_str()) || old_images.contains(after.as_str()) || operator == Some(&after) {
            return None;
        }
        let subject = format!("image `{}`", after.parse::<Reference>().ok()?.name);
        Some(Change {
            change: Verb::Changed,
            subject,
            before: Some((*before).into()),
            after: Some(after.into()),
            topic: Topic::Image,
        })
    };
    old_images.iter().filter_map(moved).collect()
}

fn images(bundle: &Bundle) -> IndexSet<&str> {
    let stated = bundle.csv().into_iter().flat_map(Csv::images).map(|image| image.text());
    stated.chain(bundle.mentions().map(|mention| mention.text)).collect()
}

impl Difference {
    pub fn topic(&self) -> Topic {
        subject::of(self).0
    }

    /// Describes this difference as changes. For an unordered list of strings, such as RBAC verbs, added and removed
    /// items are separate changes.
    pub fn changes(&self) -> Vec<Change> {
        let (topic, subject) = subject::of(self);
        let change = |change, before, after| Change { change, subject: subject.clone(), before, after, topic };
        let is_words = |list: &[Value]| list.iter().all(Value::is_string);
        match (&self.before, &self.after) {
            (Some(Value::Array(before)), Some(Value::Array(after)))
                if is_words(before) && is_words(after) && !equivalence::is_ordered(self.field()) =>
            {
                let only = |these: &[Value], those: &[Value]| {
                    let those: HashSet<&Value> = those.iter().collect();
                    let own: Vec<_> = these.iter().filter(|word| !those.contains(word)).cloned().collect();
                    (!own.is_empty()).then_some(Value::Array(own))
                };
                let added = only(after, before).map(|words| change(Verb::Added, None, Some(words)));
                let removed = only(before, after).map(|words| change(Verb::Removed, Some(words), None));
                let changes: Vec<_> = added.into_iter().chain(removed).collect();
                if changes.is_empty() {
                    vec![change(Verb::Changed, self.before.clone(), self.after.clone())]
                } else {
                    changes
                }
            }
            (None, after) => vec![change(Verb::Added, None, after.clone())],
            (before, None) => vec![change(Verb::Removed, before.clone(), None)],
            (before, after) => vec![change(Verb::Changed, before.clone(), after.clone())],
        }
    }
}

impl Change {
    /// Describes the change without its verb: the subject, and the values if they fit on a line.
    pub fn details(&self) -> String {
        let subject = &self.subject;
        match (self.before.as_ref().and_then(brief), self.after.as_ref().and_then(brief)) {
            (Some(before), Some(after)) if before != after => format!("{subject}: from {before} to {after}"),
            (Some(only), None) | (None, Some(only)) if self.change != Verb::Changed => format!("{subject}: {only}"),
            _ => subject.clone(),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.change, self.details())
    }
}

/// Formats a value for a one-line description. Returns `None` for multi-line text and for most nested values.
fn brief(value: &Value) -> Option<String> {
    let word = |item: &Value| match item {
        Value::Number(_) | Value::Bool(_) => Some(item.to_string()),
        // A CEL rule stands for its whole entry.
        _ => item.get("rule").unwrap_or(item).as_str().filter(|text| !text.contains('\n')).map(str::to_owned),
    };
    let text = match value {
        Value::String(text) if text.contains('\n') => return None,
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(word).collect::<Option<Vec<_>>>()?.join(", "),
        Value::Object(fields) => return brief(fields.get("value").or(fields.get("image"))?),
        other => other.to_string(),
    };
    // A single word gets a higher limit, so that the digest at the end of an image reference is not cut off.
    let is_word = !text.contains(' ') && text.len() < 4 * SHOWN_BYTES;
    Some(format!("`{}`", if is_word { text } else { shortened(&text, SHOWN_BYTES) }))
}
