//! Line lookup: from a byte offset to its line, and from a generated line to its line in the template.

use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::diagnostic::{Location, Span};

/// The offset at which each line of a text starts. Lines are counted from zero.
#[derive(Clone, Debug)]
pub(super) struct LineStarts(Vec<usize>);

impl LineStarts {
    pub fn new(text: &str) -> Self {
        let after_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|offset| offset + 1);
        Self(std::iter::once(0).chain(after_breaks).collect())
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.0.partition_point(|start| *start <= offset) - 1
    }

    /// Returns the span of a line without its line break, or `None` if the text has no such line.
    pub fn span(&self, text: &str, line: usize) -> Option<Span> {
        let start = *self.0.get(line)?;
        text[start..].lines().next().map(|content| start..start + content.len())
    }

    /// Like [`Location::new`], but finds the line number by binary search instead of counting lines.
    pub fn locate(&self, file: &Path, text: &str, span: Span) -> Location {
        let line = self.line_of(span.start);
        let start = self.0[line];
        let location = Location::new(file, &text[start..], span.start - start..span.end.saturating_sub(start));
        Location { line: line + 1, ..location }
    }
}

/// The number of lines that end before each block of a text. For a few lookups, this is cheaper than [`LineStarts`].
#[derive(Clone, Debug)]
pub(super) struct LineCounts(Vec<usize>);

impl LineCounts {
    const BLOCK: usize = 1024;

    pub fn new(text: &str) -> Self {
        let totals = text.as_bytes().chunks(Self::BLOCK).scan(0, |total, block| {
            *total += memchr::memchr_iter(b'\n', block).count();
            Some(*total)
        });
        Self(std::iter::once(0).chain(totals).collect())
    }

    /// Like [`Location::new`], but counts only the lines of one block.
    pub fn locate(&self, file: &Path, text: &str, span: Span) -> Location {
        let head = &text.as_bytes()[..span.start.min(text.len())];
        let start = memchr::memrchr(b'\n', head).map_or(0, |at| at + 1);
        let block = start / Self::BLOCK;
        let line = self.0[block] + memchr::memchr_iter(b'\n', &head[block * Self::BLOCK..start]).count();
        let location = Location::new(file, &text[start..], span.start - start..span.end.saturating_sub(start));
        Location { line: line + 1, ..location }
    }
}

/// Maps each line of a generated text to the line of the source text that produced it.
#[derive(Debug)]
pub(super) struct LineMap {
    written: LineStarts,
    generated: LineStarts,
    /// The source line number for each generated line.
    sources: Vec<usize>,
    last_written: usize,
}

impl LineMap {
    pub fn new(written: &str, generated: &str) -> Self {
        // Lines are compared by their YAML keys only, because values differ wherever the template has an expression.
        fn keys(text: &str) -> Vec<&str> {
            text.lines().map(|line| line.trim_end().split(": ").next().unwrap_or(line).trim()).collect()
        }
        let written_keys = keys(written);
        let deadline = Instant::now() + Duration::from_secs(1);
        let changes = capture_diff_slices_deadline(Algorithm::Myers, &written_keys, &keys(generated), Some(deadline));
        let mut sources = Vec::new();
        for (tag, old, new) in changes.iter().map(|change| change.as_tag_tuple()) {
            sources.extend((0..new.len()).map(|offset| match tag {
                DiffTag::Insert => old.start.saturating_sub(1),
                _ => (old.start + offset).min(old.end.saturating_sub(1)),
            }));
        }
        Self {
            written: LineStarts::new(written),
            generated: LineStarts::new(generated),
            sources,
            last_written: written_keys.len().saturating_sub(1),
        }
    }

    /// Returns the location in `file` that produced `span` of `generated`. `written` is the text of `file`.
    pub fn locate(&self, file: &Path, written: &str, generated: &str, span: Span) -> Location {
        self.written.locate(file, written, self.written_span(written, generated, span))
    }

    fn written_span(&self, written: &str, generated: &str, span: Span) -> Span {
        let line = self.generated.line_of(span.start);
        let column = span.start.min(generated.len()) - self.generated.0[line];
        let source = self.sources.get(line).copied().unwrap_or(self.last_written);
        let Some(whole) = self.written.span(written, source) else { return 0..0 };
        let old_text = written[whole.clone()].trim_end();
        let new_text = self.generated.span(generated, line).map_or("", |line| generated[line].trim_end());
        if old_text == new_text {
            whole.start + column..whole.start + column + span.len()
        } else if old_text.get(..column).is_some_and(|head| new_text.starts_with(head)) {
            whole.start + column..whole.end
        } else {
            whole.start + old_text.len() - old_text.trim_start().len()..whole.end
        }
    }
}
