//! Reads an SVG as an `<img>` element does: as strict XML.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use roxmltree::{Document, Error, ParsingOptions};

const NAMESPACE: &str = "http://www.w3.org/2000/svg";
/// The most bytes that the references to an SVG's own entities may stand for.
const MAX_EXPANSION: usize = 64 << 20;
/// The most references that roxmltree follows inside one entity.
const MAX_NESTED_REFERENCES: usize = 255;

#[derive(Debug, PartialEq)]
pub enum SvgFault {
    CutOff,
    /// The end of a sentence that starts with "the icon is an SVG".
    Invalid(String),
}

/// Whether the data is meant as an SVG, even if it is not a valid one.
pub fn is_svg(bytes: &[u8]) -> bool {
    let (text, _) = decode(bytes);
    let text = text.trim_start();
    let starts_with = |prefix: &str| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    starts_with("<")
        && !starts_with("<html")
        && !starts_with("<!doctype html")
        && (text.contains("<svg") || text.contains(":svg"))
}

pub fn fault(bytes: &[u8]) -> Option<SvgFault> {
    let invalid = |reason: &str| Some(SvgFault::Invalid(reason.to_owned()));
    let (text, has_errors) = decode(bytes);
    if has_errors {
        return invalid("with bytes that are not valid in its encoding");
    }
    if largest_expansion(&text) > MAX_EXPANSION {
        return invalid("whose entities may expand to more than 64 MiB");
    }
    match Document::parse_with_options(&text, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() }) {
        Ok(document) => match document.root_element().tag_name() {
            name if name.name() != "svg" => invalid("inside another element"),
            name if name.namespace() != Some(NAMESPACE) => invalid(&format!("without `xmlns=\"{NAMESPACE}\"`")),
            _ => None,
        },
        Err(Error::UnclosedRootNode | Error::UnexpectedEndOfStream) => Some(SvgFault::CutOff),
        Err(Error::UnknownNamespace(prefix, _)) if prefix == "xlink" => {
            invalid("that uses `xlink:href` without declaring `xmlns:xlink`")
        }
        Err(Error::UnexpectedDeclaration(_)) if text.starts_with(char::is_whitespace) => {
            invalid("with white space before its XML declaration")
        }
        Err(error) => invalid(&format!("that is not well-formed XML: {error}")),
    }
}

/// Decodes the text by its byte order mark, or else by its XML declaration. Also returns whether any byte is invalid.
fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let declared = || {
        let declaration = bytes.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?;
        let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
        // A declaration that is readable as ASCII is not in UTF-16, whatever it says.
        Encoding::for_label(rest.split(['"', '\'']).nth(1)?.as_bytes()).map(Encoding::output_encoding)
    };
    let (text, _, has_errors) = declared().unwrap_or(UTF_8).decode(bytes);
    (text, has_errors)
}

/// Returns an upper bound for the bytes that entity references stand for, without parsing the text.
fn largest_expansion(text: &str) -> usize {
    let Some(first) = text.find("<!ENTITY") else { return 0 };
    let last = text.rfind("<!ENTITY").unwrap_or(first);
    // The last entity's value ends at the next quote of the kind that opens it.
    let value_end = text[last..].find(['"', '\'']).and_then(|open| {
        let (quote, value) = text[last + open..].split_at(1);
        Some(last + open + 1 + value.find(quote)?)
    });
    let (entities, content) = text[first..].split_at(value_end.unwrap_or(text.len()) - first);
    let longest = entities.split("<!ENTITY").map(str::len).max().unwrap_or(0);
    let nested = if entities.contains('&') { MAX_NESTED_REFERENCES } else { 1 };
    longest.saturating_mul(nested).saturating_mul(content.matches('&').count())
}
