//! Detects content that must not be published: private keys, and values that a chart or command generates on each run.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use olmship_base::diagnostic::{Location, Problem};
use olmship_base::yaml::{Document, Node};
use olmship_olm::bundle::{Bundle, CSV_KIND, Object};
use rayon::prelude::*;

/// Shorter text cannot contain a key. Even an Ed25519 key, the smallest, is longer as PEM.
const SHORTEST_PEM: usize = 100;
/// How many layers of base64 are decoded. A Secret's value is base64, and may be a kubeconfig whose key is base64
/// again.
const MAX_ENCODINGS: usize = 2;

pub(super) fn refuse_private_keys(bundle: &Bundle) -> Result<(), Problem> {
    let documents: Vec<&Document> = bundle.documents("").map(|(_, document)| document).collect();
    let find = |document: &Document| {
        let root = document.root();
        let in_value = root.descendants().find(|node| contains_private_key(node.text(), MAX_ENCODINGS));
        // Also search the file's raw text, because a key in a YAML comment is published with the bundle too.
        let node = in_value.or(contains_pem_key(document.text()).then_some(root))?;
        let problem = Problem::input(format!("{} holds a private key, and a bundle is public", describe(node)));
        let help = format!("have the operator or its users create the key. {}", removal_help(node));
        Some(problem.at(node.location().without_excerpt()).help(help))
    };
    documents.into_par_iter().find_map_first(find).map_or(Ok(()), Err)
}

/// Whether a file's text contains a private key, as PEM or encoded in base64.
pub(super) fn holds_private_key(text: &str) -> bool {
    contains_private_key(text, MAX_ENCODINGS)
}

fn contains_private_key(text: &str, encodings: usize) -> bool {
    if text.len() < SHORTEST_PEM {
        return false;
    }
    if contains_pem_key(text) {
        return true;
    }
    let decodes_to_key = |encoded: &str| {
        let decoded = STANDARD_NO_PAD.decode(encoded.trim_end_matches('='));
        decoded.is_ok_and(|bytes| contains_private_key(&String::from_utf8_lossy(&bytes), encodings - 1))
    };
    let is_wrapped = || text.contains('\n') && text.chars().all(|c| is_base64(c) || "=\r\n".contains(c));
    encodings > 0
        && (text.split(|c| !is_base64(c)).filter(|run| run.len() >= SHORTEST_PEM).any(decodes_to_key)
            || (is_wrapped() && decodes_to_key(&text.replace(['\r', '\n'], ""))))
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '+' | '/')
}

/// Whether the text contains a PEM private key. BEGIN and END lines around a placeholder or a shortened body, as in
/// documentation, do not count.
fn contains_pem_key(text: &str) -> bool {
    let is_key_material = |line: &str| {
        let distinct = line.bytes().fold(0_u128, |seen, byte| seen | 1 << byte).count_ones();
        line.len() >= 48 && distinct >= 16
    };
    memchr::memmem::find_iter(text.as_bytes(), "-----BEGIN ").any(|start| {
        let Some((label, rest)) = text[start + "-----BEGIN ".len()..].split_once("-----") else { return false };
        let body = rest.split("-----").next().unwrap_or_default();
        label.contains("PRIVATE KEY") && !body.contains("...") && body.split(|c| !is_base64(c)).any(is_key_material)
    })
}

/// Returns the first node of `bundle` that differs in `other`, or None if the bundles are equal.
pub(super) fn first_difference<'a>(bundle: &'a Bundle, other: &Bundle) -> Option<Node<'a>> {
    let mut counterparts = other.documents("");
    for (name, document) in bundle.documents("") {
        match counterparts.next() {
            Some((other_name, other)) if other_name == name && other.text() == document.text() => {}
            Some((other_name, other)) if other_name == name => {
                return Some(innermost_difference(document.root(), other.root()));
            }
            _ => return Some(document.root()),
        }
    }
    counterparts.next().and(bundle.csv()).map(|csv| csv.0)
}

fn innermost_difference<'a>(node: Node<'a>, other: Node) -> Node<'a> {
    let values = node.entries().map(|(key, value)| (value, other.get(key)));
    match values.chain(node.items().zip(other.items())).find(|(child, other)| !child.same_as(*other)) {
        Some((child, other)) if other.exists() => innermost_difference(child, other),
        _ => node,
    }
}

/// The error for a value that differs between two runs of a chart. It never shows the value.
pub(super) fn generated_value_problem(node: Node) -> Problem {
    let location: Location = node.location().without_excerpt();
    let message = format!(
        "{} differs each time its chart or command runs, so the bundle would publish one generated value for all users",
        describe(node)
    );
    let help = format!(
        "have the operator generate a secret, and turn it off in the chart's `set` or `values`; OLM issues the \
         certificates of webhooks itself. {}",
        removal_help(node)
    );
    Problem::input(message).at(location).help(help)
}

fn describe(node: Node) -> String {
    let root = node.document().root();
    let object = Object(root);
    let holder = match object.kind() {
        "" => node.document().path().display().to_string(),
        CSV_KIND => "the CSV".to_owned(),
        _ => object.to_string(),
    };
    if node.is(root) { holder } else { format!("`{}` of {holder}", node.path()) }
}

/// Returns help that names the `exclude` entry or patch that removes the node from the bundle.
fn removal_help(node: Node) -> String {
    let root = node.document().root();
    let object = Object(root);
    let kind = object.kind();
    if kind.is_empty() || (kind == CSV_KIND && node.is(root)) {
        return "Remove it from its source".to_owned();
    }
    if kind == "Secret" || node.is(root) {
        return format!("To leave it out, add `{kind}/{}` to `exclude`", object.name());
    }
    let name = if kind == CSV_KIND { String::new() } else { format!("name: {:?}, ", object.name()) };
    let pointer = node.path().pointer();
    format!(
        "To leave it out, add `{{kind: {kind}, {name}operations: [{{op: remove, path: {pointer:?}}}]}}` to `patches`"
    )
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    #[test]
    fn a_key_is_found_in_any_wrapping_and_a_placeholder_is_not() {
        let framed = |label: &str, body: &str| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        let body = STANDARD.encode((0..48).map(|byte: u8| byte.wrapping_mul(37)).collect::<Vec<_>>());
        let key = framed("EC PRIVATE KEY", &body);
        let encoded = STANDARD.encode(&key);
        let kubeconfig = STANDARD.encode(format!("client-key-data: {encoded}\n"));
        let wrapped = format!("{}\n{}\n", &encoded[..76], &encoded[76..]);
        for text in [&key, &encoded, &kubeconfig, &wrapped, &serde_json::json!({"key": key}).to_string()] {
            assert!(contains_private_key(text, MAX_ENCODINGS), "{text}");
        }
        for text in [
            framed("CERTIFICATE", &body),
            framed("RSA PRIVATE KEY", &"X".repeat(64)),
            framed("RSA PRIVATE KEY", &format!("{body}...")),
            framed("RSA PRIVATE KEY", "the key that your provider gave you, with its line breaks"),
        ] {
            assert!(!contains_private_key(&text, MAX_ENCODINGS), "{text}");
        }
    }
}
