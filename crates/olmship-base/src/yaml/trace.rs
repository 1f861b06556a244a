//! Maps a node in kustomize or Helm output back to its source file, where that is possible.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::lines::LineMap;
use super::{Document, Node};
use crate::diagnostic::Location;

#[derive(Debug)]
pub enum Trace {
    /// Helm output, in which a `# Source:` comment names each object's template.
    Helm { chart: PathBuf },
    /// kustomize output. The source files are parsed only when a finding needs a location.
    Kustomize { files: Vec<PathBuf>, parsed: OnceLock<Vec<Document>> },
}

impl Trace {
    pub fn kustomize(files: Vec<PathBuf>) -> Self {
        Self::Kustomize { files, parsed: OnceLock::new() }
    }

    pub(super) fn locate(&self, node: Node) -> Option<Location> {
        match self {
            Self::Helm { chart } => in_chart(chart, node),
            Self::Kustomize { files, parsed } => {
                in_files(parsed.get_or_init(|| files.iter().flat_map(|file| Document::read(file)).collect()), node)
            }
        }
    }
}

fn in_chart(chart: &Path, node: Node) -> Option<Location> {
    let root = node.root().span();
    let text = node.document().text();
    let (file, template) = template_before(chart, &text[..root.start])?;
    let start = text[..root.start].rfind('\n').map_or(0, |line_break| line_break + 1);
    let shown = node.shown_span();
    let inside = shown.start.checked_sub(start)?..shown.end - start;
    let generated = &text[start..root.end];
    let (lines_before, written) = source_document(&template, generated)?;
    let location = LineMap::new(written, generated).locate(&file, written, generated, inside);
    Some(Location { line: location.line + lines_before, ..location })
}

/// Returns the path and the text of the last template that a `# Source:` comment in `output` names. A file that was
/// itself made with `helm template` has such comments too, which name other files and are skipped.
fn template_before(chart: &Path, output: &str) -> Option<(PathBuf, String)> {
    // Each path starts with the chart's name, which is dropped here.
    let (name, _) = output.split_once("# Source: ")?.1.split_once('/')?;
    let comment = format!("# Source: {name}/");
    for (offset, _) in output.rmatch_indices(&comment) {
        let path = output[offset + comment.len()..].lines().next()?;
        let file = chart.join(path);
        match crate::files::read_text(&file) {
            Ok(template) => return Some((file, template)),
            // A packed subchart has no file to point at.
            Err(_) if path.starts_with("charts/") => break,
            Err(_) => {}
        }
    }
    None
}

/// Returns the YAML document of a template that most likely produced an object, and the number of lines before it.
/// Objects of one kind have most of their lines in common, so a line diff against the whole file would mix them up.
fn source_document<'a>(template: &'a str, generated: &str) -> Option<(usize, &'a str)> {
    let separators = template.match_indices("\n---").map(|(offset, _)| offset + 1);
    let bounds: Vec<usize> = [0].into_iter().chain(separators).chain([template.len()]).collect();
    let lines: HashSet<&str> = generated.lines().map(str::trim).collect();
    let kind = generated.lines().find(|line| line.starts_with("kind:")).map(str::trim_end);
    let likeness = |bounds: &&[usize]| {
        let written = &template[bounds[0]..bounds[1]];
        let own: HashSet<&str> = written.lines().map(str::trim).collect();
        let has_kind = written.lines().any(|line| Some(line.trim_end()) == kind);
        (has_kind, own.intersection(&lines).count(), Reverse(own.len()), Reverse(bounds[0]))
    };
    let best = bounds.windows(2).max_by_key(likeness)?;
    Some((template[..best[0]].lines().count(), &template[best[0]..best[1]]))
}

/// Finds `node` in kustomize's source files. kustomize may add a prefix or suffix to an object's name and may patch any
/// field, so a file matches only if it has the same value at the same path.
fn in_files(documents: &[Document], node: Node) -> Option<Location> {
    let root = node.root();
    let path = node.path();
    let name = |object: Node<'_>| object.at("metadata.name").text().to_owned();
    let is_source =
        |object: &Node| object.get("kind").text() == root.get("kind").text() && name(root).contains(&name(*object));
    let mut sources: Vec<_> = documents.iter().flat_map(Document::roots).filter(is_source).collect();
    // Prefer the longest name, then the longest text, because a base resource is longer than its patches.
    sources.sort_by_key(|object| Reverse((name(*object).len(), object.source().len())));
    let written = sources.into_iter().map(|object| object.follow(&path));
    let is_alike = |written: &Node| match (node.is_key(), node.exists()) {
        (true, _) => written.exists(),
        (_, true) => written.exists() && written.text() == node.text(),
        (_, false) => !written.exists(),
    };
    written.into_iter().find(is_alike).map(|written| if node.is_key() { written.key() } else { written }.location())
}
