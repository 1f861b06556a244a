//! Finds image references in free text, such as arguments and ConfigMaps, rather than in a bundle's image fields.

use olmship_base::diagnostic::Location;
use olmship_base::yaml::Node;

use super::{CRD_KIND, CSV_KIND, Crd, Csv, Deployment, Object, RELATED_IMAGE};
use crate::reference::Reference;

/// Domains of label keys and taints. A word such as `kubernetes.io/arch:amd64` parses as an image but is not one.
const LABEL_DOMAINS: [&str; 3] = ["kubernetes.io", "openshift.io", "x-k8s.io"];
const TRANSPORTS: [&str; 2] = ["docker://", "oci://"];

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Place {
    #[strum(serialize = "a variable")]
    Variable,
    #[strum(serialize = "an argument")]
    Argument,
    #[strum(serialize = "an example")]
    Example,
    #[strum(serialize = "an annotation")]
    Annotation,
    #[strum(serialize = "a ConfigMap")]
    ConfigMap,
    #[strum(serialize = "a CRD's default")]
    CrdDefault,
}

/// An image reference that was found inside a string.
pub struct Mention<'a> {
    pub node: Node<'a>,
    pub offset: usize,
    pub text: &'a str,
    pub image: Reference,
    pub place: Place,
}

impl Mention<'_> {
    pub fn location(&self) -> Location {
        if self.text == self.node.text() { self.node.location() } else { self.node.location_inside(self.offset) }
    }

    /// Whether the reference has a tag or a digest. If it has neither, the operator gets the tag from somewhere else.
    pub fn is_whole(&self) -> bool {
        self.image.tag.is_some() || self.image.digest.is_some()
    }

    /// Whether the reference can be pinned to a digest. A tag in a CRD default cannot: the default would change with
    /// each release, and OLM v1 rejects such an upgrade.
    pub fn can_be_pinned(&self) -> bool {
        self.image.digest.is_some() || (self.is_whole() && self.place != Place::CrdDefault)
    }
}

/// Splits `text` into words made of the characters that an image reference allows, and returns each word with its byte
/// offset.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    let is_separator = |c: char| !(c.is_ascii_alphanumeric() || "/-._@:".contains(c));
    text.split_inclusive(is_separator).filter_map(move |piece| {
        let is_edge = |c: char| !c.is_ascii_alphanumeric();
        let from_word = piece.trim_start_matches(is_edge);
        let offset = start + piece.len() - from_word.len();
        start += piece.len();
        let word = from_word.trim_end_matches(is_edge);
        (!word.is_empty()).then_some((offset, word))
    })
}

/// Parses `word` if it is likely to be an image reference. `label` is a hint: the preceding word, or the name of the
/// field, flag or variable.
fn as_image(word: &str, label: &str) -> Option<Reference> {
    if !word.contains([':', '/']) {
        return None;
    }
    let image: Reference = word.parse().ok()?;
    let path = image.name.strip_prefix(&format!("{}/", image.registry()));
    let label = label.to_ascii_lowercase();
    let is_image = if image.tag.is_none() && image.digest.is_none() {
        path.is_some() && label.ends_with("image")
    } else {
        let is_label_domain = LABEL_DOMAINS.iter().any(|domain| image.registry().ends_with(domain));
        let is_qualified = path.is_some_and(|path| path.contains('/') || !is_label_domain);
        is_qualified || image.digest.is_some() || label.contains("image") || label.contains("img")
    };
    is_image.then_some(image)
}

fn scan<'a>(node: Node<'a>, mut label: &'a str, place: Place, found: &mut Vec<Mention<'a>>) {
    for (offset, word) in words(node.as_str().unwrap_or_default()) {
        let text = TRANSPORTS.iter().find_map(|transport| word.strip_prefix(transport)).unwrap_or(word);
        if let Some(image) = as_image(text, label) {
            found.push(Mention { node, offset: offset + word.len() - text.len(), text, image, place });
        }
        // This word is the hint for the next one, unless it is a path. An image name that contains "image" does not
        // make the next word an image.
        label = if text.contains('/') { "" } else { text };
    }
}

impl<'a> Object<'a> {
    /// Returns the image references in this object's free text, in text order within each string. The fields that
    /// [`Csv::images`] returns are excluded.
    pub fn mentions(self) -> Vec<Mention<'a>> {
        let mut found = Vec::new();
        match self.kind() {
            CSV_KIND => scan_csv(Csv(self.0), &mut found),
            CRD_KIND => {
                for version in Crd(self.0).versions() {
                    scan_schema(version.schema, &mut found);
                }
            }
            "ConfigMap" => {
                for (key, value) in self.0.get("data").entries() {
                    scan(value, key, Place::ConfigMap, &mut found);
                }
            }
            _ => {}
        }
        found
    }
}

/// Returns the image references in a container's arguments and variables, except in `RELATED_IMAGE_` variables.
pub(crate) fn mentions_in_container(container: Node<'_>) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    for variable in container.get("env").items() {
        let name = variable.get("name").text();
        if !name.starts_with(RELATED_IMAGE) {
            scan(variable.get("value"), name, Place::Variable, &mut found);
        }
    }
    let mut before = "";
    for word in Deployment::words(container) {
        scan(word, before, Place::Argument, &mut found);
        before = word.text();
    }
    found
}

fn scan_csv<'a>(csv: Csv<'a>, found: &mut Vec<Mention<'a>>) {
    for container in csv.containers() {
        found.extend(mentions_in_container(container));
    }
    for (key, value) in csv.other_annotations() {
        match key {
            "alm-examples" | "olm.examples" | "operatorframework.io/initialization-resource" => {
                scan(value, "", Place::Example, found);
            }
            _ => scan(value, "", Place::Annotation, found),
        }
    }
}

fn scan_schema<'a>(schema: Node<'a>, found: &mut Vec<Mention<'a>>) {
    let default = schema.get("default");
    if default.is_set() {
        for value in default.descendants() {
            let field = if value.is(default) { schema } else { value };
            scan(value, field.key().text(), Place::CrdDefault, found);
        }
    }
    let properties = schema.get("properties").entries().map(|(_, property)| property);
    for below in properties.chain(schema.each_set(&["items", "additionalProperties"])) {
        scan_schema(below, found);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_image_is_told_by_its_shape_or_by_its_label() {
        for (label, word, is_image) in [
            ("", "quay.io/acme/db:1", true),
            ("", "localhost:5000/db:1", true),
            ("", "registry.k8s.io/pause:3.9", true),
            ("DB_IMAGE", "postgres:17", true),
            ("image", "quay.io/acme/db", true),
            ("IMAGE_DB", "postgres:17", true),
            ("DB_IMG", "bitnami/redis:7", true),
            ("", "registry.ci.openshift.io/ocp/cli:4", true),
            ("IMAGE_REGISTRY", "quay.io/acme", false),
            ("", "postgres:17", false),
            ("", "quay.io/acme/db", false),
            ("", "db.example.com:5432", false),
            ("", "kubernetes.io/arch:amd64", false),
            ("image", "https://example.com/logo:1", false),
            ("image", "icons/logo.png", false),
        ] {
            assert_eq!(as_image(word, label).is_some(), is_image, "{label} {word}");
        }
    }

    proptest! {
        #![proptest_config(olmship_testing::seeded(256))]
        #[test]
        fn a_word_stands_at_its_offset(text in "[a-c:/é \"=-]{0,30}") {
            for (offset, word) in words(&text) {
                prop_assert!(text[offset..].starts_with(word));
            }
        }
    }
}
