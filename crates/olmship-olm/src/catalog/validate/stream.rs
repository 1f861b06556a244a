//! Splits a file into objects as Kubernetes' stream decoder does. It reads JSON values for as long as it can, and
//! cuts the rest of the file at each line that starts with `---`.

use std::path::Path;

use olmship_base::diagnostic::{Location, Problem, Span};
use olmship_base::yaml::{Document, Node};
use serde::de::IgnoredAny;

use super::{Refusal, Validated};

const SEPARATOR: &str = "---";
pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';
const ADD_SEPARATOR: &str = "put a line `---` before each object";
/// Each ignored stretch costs another parse, so a file with more of them stays unreadable.
const MAX_IGNORED_STRETCHES: usize = 20;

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

/// Reports the first object of a file that opm skips without an error.
pub fn skipped_object(file: &Document) -> Option<Problem> {
    let Ok(read) = objects(file) else { return None };
    let (_, skipped) = file.roots().enumerate().find(|(at, root)| read.get(*at).is_none_or(|read| !read.is(*root)))?;
    if file.text().starts_with(BYTE_ORDER_MARK) {
        let problem =
            Problem::input("the file starts with a byte order mark (BOM), so opm reads only its first object");
        let help = "remove the BOM, or render the catalog again with `olmship catalog render PATH`";
        return Some(problem.at(file.locate(0..0)).help(help));
    }
    Some(ignored_from(skipped.location()))
}

fn ignored_from(location: Location) -> Problem {
    Problem::input("a line `---` is missing, so opm ignores the text from here to the next one")
        .at(location)
        .help(ADD_SEPARATOR)
}

/// Reports two objects that have become one mapping, because no `---` separates them.
pub(super) fn merged_objects(file: &Document) -> Option<Problem> {
    let top_level = || file.repeated_keys().filter(|(_, location)| location.column == 1);
    // Every object has a schema. Without a second one, a key was merely written twice.
    top_level().find(|(key, _)| *key == "schema")?;
    let (key, location) = top_level().next()?;
    let message = format!("`{key}` is set twice, because a line `---` is missing between two objects");
    Some(Problem::input(message).at(location).help(ADD_SEPARATOR))
}

/// Parses what opm reads of a file that does not parse as a whole. In a YAML document, opm ignores whatever follows an
/// object in braces. Also returns where it first does so. None if the file has another syntax error.
pub(crate) fn without_ignored_text(path: &Path, mut text: String) -> Option<(Document, Problem)> {
    if text.trim_start().starts_with('{') {
        return None;
    }
    let mut first = None;
    for _ in 0..=MAX_IGNORED_STRETCHES {
        let location = match Document::parse(path, text.clone()) {
            Ok(document) => return Some((document, ignored_from(first?))),
            Err(problem) => *problem.location?,
        };
        let line_start: usize = text.split_inclusive('\n').take(location.line - 1).map(str::len).sum();
        let start = line_start + text[line_start..].char_indices().nth(location.column - 1)?.0;
        let Ok(before) = Document::parse(path, text[..start].to_owned()) else { return None };
        let object = before.roots().last().filter(|object| object.source().starts_with('{'))?;
        if text.get(object.span().end..start)?.contains(SEPARATOR) {
            return None;
        }
        let end = text[start..].find("\n---").map_or(text.len(), |length| start + length);
        // The line breaks stay, so that later objects keep their line numbers.
        let line_breaks: String = text[start..end].matches('\n').collect();
        text.replace_range(start..end, &line_breaks);
        first.get_or_insert(location);
    }
    None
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
