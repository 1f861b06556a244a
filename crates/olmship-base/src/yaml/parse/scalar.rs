//! Scans plain, single-quoted, double-quoted, literal and folded scalars.

use super::{Parsed, Parser, QUOTE_IT, error};
use crate::diagnostic::Span;
use crate::yaml::tree::Style;

/// A scanned scalar or alias, before the parser knows whether it is a key or a value. An alias has `Style::Copied`.
pub(super) struct Token {
    pub style: Style,
    pub span: Span,
    pub text: Span,
    pub decoded: bool,
}

impl Token {
    pub fn verbatim(style: Style, span: Span) -> Self {
        Self { style, text: span.clone(), span, decoded: false }
    }

    pub fn empty(at: usize) -> Self {
        Self::verbatim(Style::Plain, at..at)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Block,
    Flow,
}

/// A lookup table of the bytes at which a line of a plain scalar may end.
const MAY_END_PLAIN: [bool; 256] = {
    let mut table = [false; 256];
    let mut bytes: &[u8] = b"\n\r:#,[]{}?\xc2\xe2";
    while let [byte, rest @ ..] = bytes {
        table[*byte as usize] = true;
        bytes = rest;
    }
    table
};

/// Returns how many bytes precede the first `:`, `#`, control character or non-ASCII character. It reads eight bytes at
/// a time, and so may stop early near the end of `bytes`.
#[inline]
fn ordinary_words_length(bytes: &[u8]) -> usize {
    let repeated = |byte: u8| u64::from_le_bytes([byte; 8]);
    let (words, _) = bytes.as_chunks::<8>();
    for (number, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // A subtraction sets the high bit of the first byte that is smaller than what is subtracted.
        let equal_to = |byte: u8| (word ^ repeated(byte)).wrapping_sub(repeated(1));
        let found = (word | word.wrapping_sub(repeated(b' ')) | equal_to(b':') | equal_to(b'#')) & repeated(0x80);
        if found != 0 {
            return number * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8
}

/// Returns the line breaks in a run of whitespace, with CRLF, CR and NEL normalized to LF.
fn breaks(gap: &str) -> impl Iterator<Item = char> {
    gap.char_indices().filter_map(|(at, character)| match character {
        '\r' if gap[at + 1..].starts_with('\n') => None,
        '\r' | '\n' | '\u{85}' => Some('\n'),
        ' ' | '\t' => None,
        separator => Some(separator),
    })
}

impl Parser<'_> {
    /// Scans an alias, a plain scalar or a quoted scalar. `parent` is the indentation of the enclosing block.
    pub(super) fn inline_token(&mut self, parent: isize, context: Context) -> Parsed<Token> {
        let start = self.position;
        match self.peek() {
            b'"' | b'\'' => self.quoted(),
            b'*' => {
                self.anchor_name()?;
                Ok(Token::verbatim(Style::Copied, start..self.position))
            }
            b'\t' => error(start, "YAML does not allow a tab here", Some("indent with spaces")),
            b'-' if self.is_blank(start + 1) => {
                error(start, "a list item cannot start here", Some("start it on a line of its own, or quote the dash"))
            }
            b'?' | b':' if context == Context::Block && !self.is_blank(start + 1) => self.plain(parent, context),
            byte
            @ (b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'&' | b'!' | b'|' | b'>' | b'%' | b'@' | b'`') => {
                error(start, format!("a key or value cannot start with `{}` here", char::from(byte)), QUOTE_IT)
            }
            _ => self.plain(parent, context),
        }
    }

    pub(super) fn plain(&mut self, parent: isize, context: Context) -> Parsed<Token> {
        let start = self.position;
        let first_line = self.plain_line(context);
        let mut token = Token::verbatim(Style::Plain, first_line.clone());
        let mark = self.decoded.len();
        while self.break_length(self.position) > 0 {
            let gap_start = self.position;
            self.skip_plain_gap(parent)?;
            let dedented = context == Context::Block && self.column() <= parent;
            if dedented || self.at_end() || self.peek() == b'#' || self.at_document_marker() {
                break;
            }
            let gap = gap_start..self.position;
            let line = self.plain_line(context);
            if line.is_empty() {
                break;
            }
            if !token.decoded {
                self.decoded.push_str(&self.text[first_line.clone()]);
            }
            self.push_folded(gap);
            self.decoded.push_str(&self.text[line.clone()]);
            token = Token { style: Style::Plain, span: start..line.end, text: mark..self.decoded.len(), decoded: true };
        }
        self.token_end = token.span.end;
        Ok(token)
    }

    /// Reads one line of a plain scalar, and returns it without its trailing whitespace.
    #[inline]
    fn plain_line(&mut self, context: Context) -> Span {
        let bytes = self.text.as_bytes();
        let start = self.position;
        let mut at = start;
        loop {
            if context == Context::Block {
                at += ordinary_words_length(&bytes[at..]);
            }
            at += bytes[at..].iter().take_while(|byte| !MAY_END_PLAIN[usize::from(**byte)]).count();
            let ends = match self.byte(at) {
                0 | b'\n' | b'\r' => true,
                b':' => self.is_blank(at + 1),
                b'#' => at > start && matches!(bytes[at - 1], b' ' | b'\t'),
                0xc2 | 0xe2 => self.break_length(at) > 0,
                _ => context == Context::Flow,
            };
            if ends {
                break;
            }
            at += 1;
        }
        self.position = at;
        start..start + bytes[start..at].trim_ascii_end().len()
    }

    fn skip_plain_gap(&mut self, parent: isize) -> Parsed {
        while self.take_break() {
            self.skip_spaces();
            if self.peek() == b'\t' && self.column() <= parent {
                return error(self.position, "YAML does not allow a tab in indentation", Some("indent with spaces"));
            }
            self.skip_spaces_and_tabs();
        }
        Ok(())
    }

    /// Applies YAML's line folding to the whitespace between two lines: a single line break becomes a space, and each
    /// blank line becomes a line break.
    fn push_folded(&mut self, gap: Span) {
        if let [b'\n', indentation @ ..] = &self.text.as_bytes()[gap.clone()]
            && indentation.iter().fold(true, |all_spaces, byte| all_spaces & (*byte == b' '))
        {
            return self.decoded.push(' ');
        }
        let mut breaks = breaks(&self.text[gap]);
        match (breaks.next(), breaks.next()) {
            (Some('\n'), None) => self.decoded.push(' '),
            (first, second) => {
                self.decoded.extend(first.filter(|first| *first != '\n').into_iter().chain(second).chain(breaks))
            }
        }
    }

    fn quoted(&mut self) -> Parsed<Token> {
        let start = self.position;
        let quote = self.peek();
        let style = if quote == b'"' { Style::DoubleQuoted } else { Style::SingleQuoted };
        let mark = self.decoded.len();
        self.position += 1;
        loop {
            let from = self.position;
            while !self.ends_quoted_run(quote) {
                self.position += 1;
            }
            let run = &self.text[from..self.position];
            match self.peek() {
                b'\'' if self.byte(self.position + 1) == b'\'' => {
                    self.decoded.extend([run, "'"]);
                    self.position += 2;
                }
                b'"' | b'\'' if from == start + 1 => {
                    self.take(1);
                    return Ok(Token {
                        style,
                        span: start..self.position,
                        text: from..self.position - 1,
                        decoded: false,
                    });
                }
                b'"' | b'\'' => {
                    self.decoded.push_str(run);
                    self.take(1);
                    return Ok(Token {
                        style,
                        span: start..self.position,
                        text: mark..self.decoded.len(),
                        decoded: true,
                    });
                }
                b'\\' => {
                    self.decoded.push_str(run);
                    self.escape(start)?;
                }
                _ => {
                    self.decoded.push_str(run.trim_ascii_end());
                    let gap = self.quoted_gap(start)?;
                    self.push_folded(gap);
                }
            }
        }
    }

    fn ends_quoted_run(&self, quote: u8) -> bool {
        match self.peek() {
            0 | b'\n' | b'\r' => true,
            b'\\' => quote == b'"',
            0xc2 | 0xe2 => self.break_length(self.position) > 0,
            byte => byte == quote,
        }
    }

    fn quoted_gap(&mut self, opening_quote: usize) -> Parsed<Span> {
        let start = self.position;
        while self.take_break() && !self.at_document_marker() {
            self.skip_spaces();
            self.skip_spaces_and_tabs();
        }
        if self.at_end() || self.at_document_marker() {
            return error(opening_quote, "this quote is never closed", None);
        }
        Ok(start..self.position)
    }

    fn escape(&mut self, opening_quote: usize) -> Parsed {
        let backslash = self.position;
        self.position += 1;
        if self.at_end() || self.break_length(self.position) > 0 {
            let gap = self.quoted_gap(opening_quote)?;
            self.decoded.extend(breaks(&self.text[gap]).skip(1));
            return Ok(());
        }
        let letter = self.peek();
        self.position += 1;
        let character = match letter {
            b'0' => Some('\0'),
            b'a' => Some('\x07'),
            b'b' => Some('\x08'),
            b't' | b'\t' => Some('\t'),
            b'n' => Some('\n'),
            b'v' => Some('\x0b'),
            b'f' => Some('\x0c'),
            b'r' => Some('\r'),
            b'e' => Some('\x1b'),
            b' ' | b'"' | b'\'' | b'\\' => Some(char::from(letter)),
            b'/' if self.json => Some('/'),
            b'N' => Some('\u{85}'),
            b'_' => Some('\u{a0}'),
            b'L' => Some('\u{2028}'),
            b'P' => Some('\u{2029}'),
            b'x' => self.hex(2).and_then(char::from_u32),
            b'u' => self.utf16_escape(),
            b'U' => self.hex(8).and_then(char::from_u32),
            _ => None,
        };
        match character {
            Some(character) => self.decoded.push(character),
            None => {
                return error(
                    backslash,
                    "this is not an escape that YAML knows",
                    Some("write `\\\\` for a backslash, or use single quotes"),
                );
            }
        }
        Ok(())
    }

    fn utf16_escape(&mut self) -> Option<char> {
        let first = self.hex(4)?;
        if !(self.json && (0xd800..0xdc00).contains(&first) && self.text[self.position..].starts_with("\\u")) {
            return char::from_u32(first);
        }
        self.position += 2;
        char::decode_utf16([first as u16, self.hex(4)? as u16]).next()?.ok()
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        let text = self.text.get(self.position..self.position + digits).filter(|text| !text.starts_with('+'))?;
        self.position += digits;
        u32::from_str_radix(text, 16).ok()
    }

    /// Reads a `|` or `>` scalar.
    pub(super) fn block_scalar(&mut self, parent: isize) -> Parsed<Token> {
        let start = self.position;
        let style = if self.peek() == b'|' { Style::Literal } else { Style::Folded };
        let (chomping, stated_indent) = self.block_header()?;
        let mut end = self.token_end;
        let mut indent = stated_indent.map(|extra| parent.max(0) + extra);
        let mark = self.decoded.len();
        let mut gap = self.position..self.position;
        let mut previous_is_indented = None;
        loop {
            let widest = self.skip_block_gap(indent)?;
            let indent = *indent.get_or_insert(widest.max(parent + 1).max(1));
            gap.end = self.position;
            if self.column() != indent || self.at_end() {
                break;
            }
            let is_indented = matches!(self.peek(), b' ' | b'\t');
            match previous_is_indented.replace(is_indented) {
                Some(false) if style == Style::Folded && !is_indented => self.push_folded(gap),
                // Fast path for the common case of a single LF between two lines.
                Some(_) if self.byte(gap.start) == b'\n' && gap.len() == indent as usize + 1 => self.decoded.push('\n'),
                _ => self.decoded.extend(breaks(&self.text[gap])),
            }
            end = self.line_end(self.position);
            self.decoded.push_str(&self.text[self.position..end]);
            self.position = end;
            gap = end..end;
            self.take_break();
        }
        let kept_breaks = match chomping {
            Some(b'+') => usize::MAX,
            None if previous_is_indented.is_some() => 1,
            _ => 0,
        };
        self.decoded.extend(breaks(&self.text[gap]).take(kept_breaks));
        self.token_end = end;
        Ok(Token { style, span: start..end, text: mark..self.decoded.len(), decoded: true })
    }

    /// Parses the header line of a `|` or `>` scalar, and returns its chomping and indentation indicators.
    fn block_header(&mut self) -> Parsed<(Option<u8>, Option<isize>)> {
        let start = self.position;
        let mut chomping = None;
        let mut indent = None;
        loop {
            self.take(1);
            match self.peek() {
                sign @ (b'+' | b'-') if chomping.is_none() => chomping = Some(sign),
                digit @ b'1'..=b'9' if indent.is_none() => indent = Some(isize::from(digit - b'0')),
                _ => break,
            }
        }
        self.skip_spaces_and_tabs();
        if self.peek() == b'#' {
            self.position = self.line_end(self.position);
        }
        if !self.take_break() && !self.at_end() {
            return error(
                start,
                format!("`{}` starts a block of text, which begins on the next line", &self.text[start..=start]),
                QUOTE_IT,
            );
        }
        Ok((chomping, indent))
    }

    /// Skips empty lines and the next line's indentation. Returns the widest indentation seen.
    fn skip_block_gap(&mut self, indent: Option<isize>) -> Parsed<isize> {
        let mut widest = 0;
        while !self.at_end() {
            self.skip_spaces();
            if let Some(indent) = indent.filter(|indent| self.column() > *indent) {
                self.position = self.line_start + indent as usize;
            }
            widest = widest.max(self.column());
            if self.peek() == b'\t' && indent.is_none_or(|indent| self.column() < indent) {
                return error(self.position, "YAML does not allow a tab in indentation", Some("indent with spaces"));
            }
            if !self.take_break() {
                break;
            }
        }
        Ok(widest)
    }
}
