//! Splits a file into objects as Kubernetes' stream decoder does. It reads JSON values for as long as it can, and
//! cuts the rest of the file at each line that starts with `---`.

use olmship_base::diagnostic::Span;
use olmship_base::yaml::{Document, Node};
use serde::de::IgnoredAny;

use super::{Refusal, Validated};

const SEPARATOR: &str = "---";

/// The objects that opm reads from a catalog's file.
pub(super) fn objects(file: &Document) -> Validated<Vec<Node<'_>>> {
    first_objects(file, usize::MAX)
}

/// Like [`objects`], but opm stops after `limit` objects, and does not see a fault behind them.
pub(super) fn first_objects(file: &Document, limit: usize) -> Validated<Vec<Node<'_>>> {
    let mut roots = file.roots().peekable();
    let mut objects = Vec::new();
    for part in parts(file).take(limit) {
        let part = part?;
        // If one part has several YAML documents, only the first is read.
        while roots.next_if(|root| root.span().start < part.start).is_some() {}
        let Some(root) = roots.next_if(|root| root.span().start < part.end) else {
            let help = "remove the extra `---`, or move the comments to an object".to_owned();
            let refusal = Refusal::new(file.locate(part.start..part.start + 1), "this YAML document holds no object");
            return Err(Refusal { help: Some(help), ..refusal }.into());
        };
        objects.push(root);
    }
    Ok(objects)
}

/// The stretches of the file that the decoder takes for one object each.
fn parts(file: &Document) -> impl Iterator<Item = Validated<Span>> {
    let text = file.text();
    let refused = |at: usize, reason: String| Err(Refusal::new(file.locate(at..at + 1), reason).into());
    let mut parts = Vec::new();
    let mut start = 0;
    if text.trim_start().starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        while let Some(Ok(_)) = values.next() {
            parts.push(Ok(start..values.byte_offset()));
            start = values.byte_offset();
        }
        let rest = text[start..].trim_start();
        if rest.is_empty() {
            return parts.into_iter();
        }
        if parts.len() > 1 {
            parts.push(refused(text.len() - rest.len(), "only JSON may follow two JSON objects".to_owned()));
            return parts.into_iter();
        }
        let rest = text[start..].trim_start_matches([' ', '\t', '\r']);
        start = text.len() - rest.strip_prefix('\n').unwrap_or(rest).len();
    }
    let first = start;
    let later = memchr::memmem::find_iter(&text.as_bytes()[first..], "\n---").map(|at| first + at + 1);
    for at in text[first..].starts_with(SEPARATOR).then_some(first).into_iter().chain(later) {
        let line = text[at..].split_inclusive('\n').next().unwrap_or_default();
        let rest = line[SEPARATOR.len()..].trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            parts.push(refused(at, "only a comment may follow `---` on its line".to_owned()));
            return parts.into_iter();
        }
        if at > start {
            parts.push(Ok(start..at));
            start = at + line.len();
        }
    }
    if start < text.len() {
        parts.push(Ok(start..text.len()));
    }
    parts.into_iter()
}
