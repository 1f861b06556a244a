//! The way back from generated text to the file that a person edits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::Trace;
use super::document::Document;
use super::node::Node;
use super::path::Path;
use super::tree::Style;
use crate::diagnostic::{Location, Span};

#[derive(Clone, Debug, Default)]
pub struct Origin {
    base: Option<Base>,
    /// Subtrees that were taken from other documents, by their path in the generated one.
    grafts: Vec<(Path, Handle)>,
}

#[derive(Clone, Debug)]
enum Base {
    /// A template or a tidied file, whose lines mostly survive.
    Lines { file: PathBuf, text: Arc<str> },
    /// A string of another document.
    Inside(Handle),
    /// A program's output.
    Traced(Arc<Trace>),
}

/// A node that keeps its document alive.
#[derive(Clone, Debug)]
struct Handle {
    document: Document,
    root: usize,
    path: Path,
}

impl Handle {
    fn new(node: Node) -> Self {
        let document = node.document();
        let root = document.roots().position(|root| root.span() == node.root().span()).unwrap_or_default();
        Self { document: document.clone(), root, path: node.path() }
    }

    fn node(&self) -> Node<'_> {
        self.document.roots().nth(self.root).unwrap_or(self.document.root()).follow(&self.path)
    }
}

impl Origin {
    pub fn lines_of(file: &std::path::Path, text: &str) -> Self {
        Self { base: Some(Base::Lines { file: file.to_owned(), text: text.into() }), grafts: Vec::new() }
    }

    /// For a document that is `node`, taken out of its stream.
    pub fn copy_of(node: Node) -> Self {
        Self { base: None, grafts: vec![(Path::default(), Handle::new(node))] }
    }

    pub fn traced(trace: Trace) -> Self {
        Self { base: Some(Base::Traced(Arc::new(trace))), grafts: Vec::new() }
    }

    pub(super) fn inside(node: Node) -> Self {
        Self { base: Some(Base::Inside(Handle::new(node))), grafts: Vec::new() }
    }

    /// Records that what stands at `path` came from `node`.
    pub fn graft(&mut self, path: Path, node: Node) {
        self.grafts.push((path, Handle::new(node)));
    }

    pub(super) fn locate(&self, node: Node) -> Option<Location> {
        match &self.base {
            Some(Base::Traced(trace)) => trace.locate(node),
            _ => self.locate_path(&node.path(), node.is_key()),
        }
    }

    fn locate_path(&self, path: &Path, is_key: bool) -> Option<Location> {
        if let Some(Base::Inside(host)) = &self.base {
            let through_host = Path([host.path.0.as_slice(), &path.0].concat());
            return host.document.origin.as_ref()?.locate_path(&through_host, is_key);
        }
        let (prefix, handle) = self
            .grafts
            .iter()
            .filter(|(prefix, _)| path.starts_with(prefix))
            .max_by_key(|(prefix, _)| prefix.0.len())?;
        let node = handle.node().walk(&path.0[prefix.0.len()..]);
        Some(if is_key { node.key() } else { node }.location())
    }

    pub(super) fn locate_span(&self, generated: &str, span: Span) -> Option<Location> {
        Some(match &self.base {
            Some(Base::Lines { file, text }) => Location::new(file, text, matching_span(text, generated, span)),
            Some(Base::Inside(host)) => locate_inside(host.node(), generated, span),
            Some(Base::Traced(_)) => return None,
            None => self.locate_path(&Path::default(), false)?,
        })
    }
}

/// A literal block keeps its lines, and a string with nothing to decode keeps its bytes.
pub(super) fn locate_inside(host: Node, inner: &str, span: Span) -> Location {
    let start = if host.slot().is_some_and(|slot| slot.style == Style::Literal) {
        let (line, column) = line_and_column(inner, span.start);
        let length = inner.lines().nth(line).map_or(0, str::len);
        line_span(host.source(), line + 1).map(|written| written.end.saturating_sub(length) + column)
    } else {
        host.source().find(inner).map(|offset| offset + span.start)
    };
    start
        .map(|start| host.span().start + start)
        .map_or_else(|| host.location(), |start| host.document().locate(start..start + span.len()))
}

/// The span of `written` that became `span` of `generated`, found by comparing their lines.
pub(super) fn matching_span(written: &str, generated: &str, span: Span) -> Span {
    let (line, column) = line_and_column(generated, span.start);
    let (old, new): (Vec<_>, Vec<_>) =
        (written.lines().map(str::trim_end).collect(), generated.lines().map(str::trim_end).collect());
    // Values differ where a template has an expression, so lines are compared by their keys.
    let keys = |lines: &[&'_ str]| -> Vec<String> {
        lines.iter().map(|line| line.split(": ").next().unwrap_or(line).trim().to_owned()).collect()
    };
    let deadline = Instant::now() + Duration::from_secs(1);
    let changes = capture_diff_slices_deadline(Algorithm::Myers, &keys(&old), &keys(&new), Some(deadline));
    let old_line = changes.iter().map(|change| change.as_tag_tuple()).find(|(_, _, new)| new.contains(&line)).map_or(
        old.len().saturating_sub(1),
        |(tag, old, new)| match tag {
            DiffTag::Insert => old.start.saturating_sub(1),
            _ => (old.start + line - new.start).min(old.end.saturating_sub(1)),
        },
    );
    let Some(whole) = line_span(written, old_line) else { return 0..0 };
    let (old_text, new_text) = (old[old_line], new.get(line).copied().unwrap_or_default());
    if old_text == new_text {
        whole.start + column..whole.start + column + span.len()
    } else if old_text.get(..column).is_some_and(|head| new_text.starts_with(head)) {
        whole.start + column..whole.end
    } else {
        whole.start + old_text.len() - old_text.trim_start().len()..whole.end
    }
}

fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let head = &text.as_bytes()[..offset.min(text.len())];
    (memchr::memchr_iter(b'\n', head).count(), head.len() - memchr::memrchr(b'\n', head).map_or(0, |at| at + 1))
}

fn line_span(text: &str, number: usize) -> Option<Span> {
    let start: usize = text.split_inclusive('\n').take(number).map(str::len).sum();
    text[start..].lines().next().map(|line| start..start + line.len())
}
