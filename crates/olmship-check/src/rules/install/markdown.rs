//! The rule about Markdown that the hubs' pages remove from a CSV's description.
//!
//! OpenShift's console (`MarkdownView.tsx`) and OperatorHub.io (`common/markdown.ts`) both convert the description with
//! Showdown, and pass the result through sanitize-html with nearly the same list of allowed tags.

use std::collections::HashSet;

use olmship_base::diagnostic::{Severity, shortened};
use olmship_olm::bundle::Csv;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The description has Markdown or HTML that the hubs' pages do not show: an image, a word in angle brackets such as
    /// `<namespace>`, or a link that is not an absolute http, https or mailto URL. This is only a note if the text
    /// stays readable, as with `<br>`, a heading below level 4, or a link to a heading.
    STRIPPED_MARKDOWN: Warning "install/stripped-markdown", "use headings down to level 4, lists, tables, code and absolute links";
}

/// The tags that both pages keep, and `div` and `span`, whose removal by OperatorHub.io loses nothing.
const KEPT_TAGS: [&str; 26] = [
    "a", "b", "code", "del", "div", "em", "h1", "h2", "h3", "h4", "i", "li", "ol", "p", "pre", "s", "span", "strike",
    "strong", "table", "tbody", "td", "th", "thead", "tr", "ul",
];
/// The tags that the pages remove while keeping the text inside.
const FORMATTING_TAGS: [&str; 19] = [
    "blockquote",
    "br",
    "center",
    "dd",
    "details",
    "dl",
    "dt",
    "font",
    "h5",
    "h6",
    "hr",
    "kbd",
    "mark",
    "small",
    "sub",
    "summary",
    "sup",
    "tt",
    "u",
];
const MEDIA_TAGS: [&str; 6] = ["img", "picture", "svg", "video", "audio", "iframe"];
const LINK_SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

/// How many bytes after an opening bracket are searched for the closing one. The limit keeps the scan linear.
const LONGEST_MARKUP: usize = 500;
const MOST_FINDINGS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Loss {
    Image,
    /// Text in angle brackets, which the pages take for an unknown tag.
    Text,
    Link,
    HeadingLink,
    Formatting,
}

pub fn check(csv: Csv, report: &mut Findings) {
    let description = csv.spec().get("description");
    for (offset, markup, loss) in losses(description.text()).into_iter().take(MOST_FINDINGS) {
        let markup = shortened(markup, 60);
        let (severity, outcome, help) = match loss {
            Loss::Image => (Severity::Warning, "remove the image", "link to the image instead"),
            Loss::Text => (Severity::Warning, "remove the unknown HTML tag", "put the text in backticks"),
            Loss::Link => (Severity::Warning, "cannot follow the link to", "write a URL that starts with https://"),
            Loss::HeadingLink => (Severity::Note, "have no anchor for the link to", "name the section without a link"),
            Loss::Formatting => (Severity::Note, "drop the formatting of", STRIPPED_MARKDOWN.fix),
        };
        let finding = report.add(&STRIPPED_MARKDOWN, description, format!("the hubs' pages {outcome} `{markup}`"));
        finding.location = description.location_inside(offset);
        finding.severity(severity).help(help).cause(outcome);
    }
}

/// Returns the offset and the text of each piece of markup that the pages lose. Whatever may be code is skipped.
fn losses(markdown: &str) -> Vec<(usize, &str, Loss)> {
    let mut scanner = Scanner::default();
    let mut definitions = Vec::new();
    let mut fence = None;
    let mut offset = 0;
    for line in markdown.split_inclusive('\n') {
        let text = line.trim();
        let opened =
            ["```", "~~~"].into_iter().find(|mark| text.strip_prefix(mark).is_some_and(|it| !it.contains(mark)));
        if let Some(mark) = fence {
            fence = fence.filter(|_| !text.starts_with(mark));
        } else if opened.is_some() {
            fence = opened;
        } else if text.is_empty() {
            scanner.backticks = None;
        } else if line.starts_with("#####") {
            scanner.found.push((offset, text, Loss::Formatting));
        } else if !line.starts_with("    ") && !line.starts_with('\t') {
            match link_definition(text) {
                Some((label, target)) => definitions.push((offset, label, target)),
                None => scanner.scan(line, offset),
            }
        }
        offset += line.len();
    }
    for (offset, label, target) in definitions {
        if scanner.labels.contains(&label.to_lowercase()) {
            scanner.found.extend(target_loss(target).map(|(markup, loss)| (offset, markup, loss)));
        }
    }
    scanner.found.sort_by_key(|(offset, ..)| *offset);
    scanner.found
}

/// Returns the label and the target of a line such as `[guide]: https://example.com`.
fn link_definition(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.strip_prefix('[')?.split_once("]:")?;
    (!label.contains(']') && !label.starts_with('^')).then_some((label, link_target(rest)?))
}

#[derive(Default)]
struct Scanner<'a> {
    found: Vec<(usize, &'a str, Loss)>,
    /// The number of backticks that opened the current code span.
    backticks: Option<usize>,
    /// Whether the scan is inside a `<code>` or `<pre>` element.
    in_code_element: bool,
    /// Whether the last `![` still waits for its target.
    in_image: bool,
    /// Each text in square brackets, in lower case. A link may refer to a definition by it.
    labels: HashSet<String>,
}

impl<'a> Scanner<'a> {
    fn scan(&mut self, line: &'a str, line_offset: usize) {
        let bytes = line.as_bytes();
        let mut at = 0;
        while at < bytes.len() {
            let mut step = 1;
            let loss = match bytes[at..] {
                [b'`', ..] => {
                    step = bytes[at..].iter().take_while(|byte| **byte == b'`').count();
                    self.backticks = if self.backticks == Some(step) { None } else { self.backticks.or(Some(step)) };
                    None
                }
                _ if self.backticks.is_some() => None,
                [b'\\', ..] => {
                    step = 2;
                    None
                }
                [b'<', ..] => through(&line[at..], b'>').and_then(|tag| match href(tag) {
                    Some(target) if !self.in_code_element => target_loss(target),
                    _ => Some((tag, self.tag_loss(tag)?)),
                }),
                _ if self.in_code_element => None,
                [b'!', b'[', ..] => {
                    let label = through(&line[at..], b']');
                    let image = label.filter(|label| line[at + label.len()..].starts_with(['(', '[']));
                    self.in_image = image.is_some();
                    image.map(|image| (image, Loss::Image))
                }
                [b']', b'(' | b'[', ..] if self.in_image => {
                    self.in_image = false;
                    step = 2;
                    None
                }
                [b']', b'(', ..] => {
                    through(&line[at..], b')').and_then(|link| target_loss(link_target(&link[2..link.len() - 1])?))
                }
                [b'[', ..] if !self.in_image => {
                    let label = through(&line[at..], b']');
                    self.labels.extend(label.map(|label| label[1..label.len() - 1].to_lowercase()));
                    None
                }
                _ => None,
            };
            self.found.extend(loss.map(|(markup, loss)| (line_offset + at, markup, loss)));
            at += step;
        }
    }

    fn tag_loss(&mut self, tag: &str) -> Option<Loss> {
        let inside = &tag[1..tag.len() - 1];
        let is_end = inside.starts_with('/');
        let name = inside.trim_matches('/').split_whitespace().next()?.to_ascii_lowercase();
        if name == "code" || name == "pre" {
            self.in_code_element = !is_end;
        }
        let is_autolink = name.contains("://") || name.contains('@') || name.starts_with("www.");
        if self.in_code_element || is_autolink || !inside.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return None;
        }
        match name.as_str() {
            name if KEPT_TAGS.contains(&name) => None,
            name if FORMATTING_TAGS.contains(&name) => Some(Loss::Formatting),
            name if MEDIA_TAGS.contains(&name) => Some(Loss::Image),
            _ => Some(Loss::Text),
        }
    }
}

/// Returns the start of `text`, up to and including the ASCII character `end`.
fn through(text: &str, end: u8) -> Option<&str> {
    let searched = &text.as_bytes()[..text.len().min(LONGEST_MARKUP)];
    memchr::memchr(end, searched).map(|position| &text[..=position])
}

/// Returns the target from what stands in a link's parentheses. Only a quoted title may follow it, or else the text is
/// no link.
fn link_target(inside: &str) -> Option<&str> {
    let inside = inside.trim();
    let (target, title) = match inside.strip_prefix('<') {
        Some(rest) => rest.split_once('>').unwrap_or((rest, "")),
        None => inside.split_once(char::is_whitespace).unwrap_or((inside, "")),
    };
    let is_link = title.is_empty() || title.trim_start().starts_with(['"', '\'', '(']);
    (is_link && !target.is_empty()).then_some(target)
}

/// Returns the target of an `<a>` tag.
fn href(tag: &str) -> Option<&str> {
    let attributes =
        tag[1..tag.len() - 1].strip_prefix(['a', 'A']).filter(|rest| rest.starts_with(char::is_whitespace))?;
    let start = attributes.to_ascii_lowercase().find(" href")? + " href".len();
    let value = attributes[start..].trim_start().strip_prefix('=')?.trim_start().trim_start_matches(['"', '\'']);
    value.split(['"', '\'', ' ']).next().filter(|target| !target.is_empty())
}

fn target_loss(target: &str) -> Option<(&str, Loss)> {
    let has_scheme = |scheme: &&str| target.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    if LINK_SCHEMES.iter().any(has_scheme) || target.starts_with("//") {
        return None;
    }
    Some((target, if target.starts_with('#') { Loss::HeadingLink } else { Loss::Link }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_kind_of_loss_is_found_once() {
        for (markdown, markup, loss) in [
            ("See ![the design](docs/design.png).", "![the design]", Loss::Image),
            ("[![build][badge]](https://example.com)", "![build]", Loss::Image),
            ("<IMG src=\"https://example.com/a.png\"/>", "<IMG src=\"https://example.com/a.png\"/>", Loss::Image),
            ("Run `oc` in <your namespace>.", "<your namespace>", Loss::Text),
            ("```\ncode\n```\r\n<name>", "<name>", Loss::Text),
            ("[licence](LICENSE \"Terms\")", "LICENSE", Loss::Link),
            ("[files](ftp://example.com)", "ftp://example.com", Loss::Link),
            ("[below](#usage)", "#usage", Loss::HeadingLink),
            ("one<br/>two", "<br/>", Loss::Formatting),
            ("##### Details\n", "##### Details", Loss::Formatting),
        ] {
            let found: Vec<_> = losses(markdown).into_iter().map(|(_, markup, loss)| (markup, loss)).collect();
            assert_eq!(found, [(markup, loss)], "{markdown}");
        }
    }

    #[test]
    fn code_and_allowed_markup_are_kept() {
        for markdown in [
            "`<name>` and ``a ` <b c>`` and `two\nlines <name>`",
            "```sh\noc get -n <namespace>\n\n![a](b)\n```",
            "Run:\n\n    oc get -n <namespace>",
            "<pre>\n<name>\n</pre>",
            "<https://example.com> or <team@example.com>, if 1 < 2 and 3 > 2 <!-- note -->",
            "#### <b>Docs</b>: [guide](https://example.com/a_(b)), [mail](mailto:team@example.com)",
        ] {
            assert_eq!(losses(markdown), [], "{markdown}");
        }
    }

    proptest! {
        #![proptest_config(olmship_testing::seeded(1024))]
        #[test]
        fn a_loss_starts_at_a_character(markdown in r"[a-cé<>/!\[\]()`#\\ \n]{0,40}") {
            for (offset, markup, _) in losses(&markdown) {
                prop_assert!(markdown[offset..].contains(markup));
            }
        }
    }
}
