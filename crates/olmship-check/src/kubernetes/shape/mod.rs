//! Checks that each field of an object is known, and has a type that Go can decode into the field's Go type.

mod decode;
mod tables;

pub use decode::listed_bytes;
use olmship_base::diagnostic::nearest;
use olmship_base::yaml::{Kind, Node};
use olmship_olm::bundle::Object;
use serde::de::DeserializeOwned;

pub enum Fault<'a> {
    /// A number or boolean where a string belongs. operator-sdk converts it; opm and the API server do not.
    Unquoted(Node<'a>),
    /// A value that no tool can decode, with the reason.
    Undecodable(Node<'a>, String),
    /// A key that differs from a field's name only in letter case.
    Miscased {
        key: Node<'a>,
        name: &'static str,
    },
    Unknown {
        value: Node<'a>,
        nearest: Option<&'static str>,
    },
}

#[derive(Default)]
pub struct Faults<'a>(pub Vec<Fault<'a>>);

impl<'a> Faults<'a> {
    /// Returns whether `node` has the given kind, and records a fault if not. Null returns false without a fault,
    /// because Go decodes it as the zero value.
    fn expect(&mut self, node: Node<'a>, kind: Kind) -> bool {
        match (node.kind(), kind) {
            (found, _) if found == kind => return true,
            (Kind::Null, _) => {}
            (Kind::Bool | Kind::Number, Kind::String) => self.0.push(Fault::Unquoted(node)),
            (found, _) => {
                self.0.push(Fault::Undecodable(node, format!("must be {}, not {}", kind.noun(), found.noun())))
            }
        }
        false
    }

    fn integer(&mut self, node: Node<'a>, limit: i64) -> i64 {
        let fitting = node.as_i64().filter(|number| (-limit - 1..=limit).contains(number));
        if self.expect(node, Kind::Number) && fitting.is_none() {
            self.0.push(Fault::Undecodable(node, format!("must be a whole number up to {limit}")));
        }
        fitting.unwrap_or_default()
    }

    fn unknown(&mut self, key: &str, value: Node<'a>, known: impl Iterator<Item = &'static str> + Clone) {
        self.0.push(match known.clone().find(|name| name.eq_ignore_ascii_case(key)) {
            Some(name) if is_read_in_any_case(value, name) => Fault::Miscased { key: value.key(), name },
            _ => Fault::Unknown { value, nearest: nearest(key, known) },
        });
    }
}

/// Whether a key with the wrong letter case still takes effect. OLM decodes most kinds with Go's `encoding/json`, which
/// ignores case. But it passes other kinds to the API server unchanged, and opm looks up `replaces`, `skips` and
/// `relatedImages` by exact name.
fn is_read_in_any_case(value: Node, name: &str) -> bool {
    let root = value.document().root();
    let is_sent_on = !matches!(
        Object(root).gvk().group,
        "" | "rbac.authorization.k8s.io" | "apiextensions.k8s.io" | "operators.coreos.com"
    );
    let has_both = root.follow(&value.path().parent()).get(name).exists();
    !is_sent_on && !has_both && !matches!(name, "replaces" | "skips" | "relatedImages")
}

/// The expected structure of a value. It describes types that k8s-openapi lacks, or that would be too slow to
/// deserialize for a large CRD.
enum Shape {
    Any,
    Of(Kind),
    Integer,
    List(&'static Shape),
    /// A mapping with any keys.
    Map(&'static Shape),
    Struct(&'static [(&'static str, Shape)]),
    Custom(for<'a> fn(Node<'a>, &mut Faults<'a>)),
}

impl Shape {
    const fn typed<T: DeserializeOwned>() -> Self {
        Self::Custom(decode::check::<T>)
    }

    fn check<'a>(&self, node: Node<'a>, faults: &mut Faults<'a>) {
        match self {
            Self::Any => {}
            Self::Of(kind) => {
                faults.expect(node, *kind);
            }
            Self::Integer => {
                faults.integer(node, i64::MAX);
            }
            Self::List(item) if faults.expect(node, Kind::List) => {
                node.items().for_each(|node| item.check(node, faults))
            }
            Self::Map(value) if faults.expect(node, Kind::Map) => {
                node.entries().for_each(|(_, node)| value.check(node, faults))
            }
            Self::Struct(fields) if faults.expect(node, Kind::Map) => {
                for (key, value) in node.entries() {
                    match fields.iter().find(|(name, _)| *name == key) {
                        Some((_, shape)) => shape.check(value, faults),
                        None => faults.unknown(key, value, fields.iter().map(|(name, _)| *name)),
                    }
                }
            }
            Self::Custom(check) => check(node, faults),
            Self::List(_) | Self::Map(_) | Self::Struct(_) => {}
        }
    }
}

pub fn faults(object: Object<'_>) -> Vec<Fault<'_>> {
    let mut faults = Faults::default();
    tables::of(object).check(object.0, &mut faults);
    faults.0
}

/// Returns the value of each field that the object's API does not define.
pub fn unknown_fields(object: Object<'_>) -> impl Iterator<Item = Node<'_>> {
    faults(object).into_iter().filter_map(|fault| match fault {
        Fault::Unknown { value, .. } => Some(value),
        _ => None,
    })
}
