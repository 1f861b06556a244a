//! The parser's cursor, which advances over characters, line breaks, whitespace and comments.

use super::{Parsed, Parser, error};

/// Rejects control characters, and returns whether the text has Unicode line breaks (NEL, LS or PS).
pub(super) fn check_characters(text: &str) -> Parsed<bool> {
    const CHUNK: usize = 128;
    let unusual = |byte: u8| (byte >= 0x7f) | ((byte < b' ') & (byte != b'\n') & (byte != b'\r') & (byte != b'\t'));
    let mut unicode_breaks = false;
    for (number, chunk) in text.as_bytes().chunks(CHUNK).enumerate() {
        // `fold` is used instead of `any`, because the compiler can vectorize a loop that has no early exit.
        if !chunk.iter().fold(false, |found, byte| found | unusual(*byte)) {
            continue;
        }
        let start = text.ceil_char_boundary(number * CHUNK);
        for (offset, character) in text[start..text.ceil_char_boundary((number + 1) * CHUNK)].char_indices() {
            match character {
                '\u{85}' | '\u{2028}' | '\u{2029}' => unicode_breaks = true,
                '\t' | '\n' | '\r' => {}
                _ if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') => {
                    let message = format!("control character U+{:04X} is not allowed in YAML", u32::from(character));
                    return error(
                        start + offset,
                        message,
                        Some("remove it, or write it as an escape in double quotes"),
                    );
                }
                _ => {}
            }
        }
    }
    Ok(unicode_breaks)
}

impl Parser<'_> {
    /// Returns the byte at offset `at`, or 0 past the end. The text contains no NUL byte, so 0 is unambiguous.
    pub(super) fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    pub(super) fn peek(&self) -> u8 {
        self.byte(self.position)
    }

    pub(super) fn at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    pub(super) fn column(&self) -> isize {
        (self.position - self.line_start) as isize
    }

    pub(super) fn first_on_line(&self) -> bool {
        self.line_start >= self.token_end
    }

    /// Consumes a token of `length` bytes.
    pub(super) fn take(&mut self, length: usize) {
        self.position += length;
        self.token_end = self.position;
    }

    /// Returns the length in bytes of the line break at offset `at`, or 0 if there is none.
    #[inline]
    pub(super) fn break_length(&self, at: usize) -> usize {
        match self.byte(at) {
            b'\n' => 1,
            b'\r' => 1 + usize::from(self.byte(at + 1) == b'\n'),
            0xc2 if self.byte(at + 1) == 0x85 => 2,
            0xe2 if self.byte(at + 1) == 0x80 && matches!(self.byte(at + 2), 0xa8 | 0xa9) => 3,
            _ => 0,
        }
    }

    /// Consumes a line break if the cursor is on one, and returns whether it did.
    #[inline]
    pub(super) fn take_break(&mut self) -> bool {
        let length = self.break_length(self.position);
        if length > 0 {
            self.position += length;
            self.line_start = self.position;
        }
        length > 0
    }

    #[inline]
    pub(super) fn is_blank(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\t' | 0) || self.break_length(at) > 0
    }

    /// Whether the cursor is on `indicator` followed by whitespace.
    #[inline]
    pub(super) fn at_indicator(&self, indicator: u8) -> bool {
        self.peek() == indicator && self.is_blank(self.position + 1)
    }

    pub(super) fn at_document_marker(&self) -> bool {
        self.position == self.line_start
            && matches!(self.text.as_bytes().get(self.position..self.position + 3), Some(b"---" | b"..."))
            && self.is_blank(self.position + 3)
    }

    pub(super) fn line_end(&self, from: usize) -> usize {
        let found = if self.unicode_breaks {
            (from..self.text.len()).position(|at| self.break_length(at) > 0)
        } else {
            memchr::memchr2(b'\n', b'\r', &self.text.as_bytes()[from..])
        };
        found.map_or(self.text.len(), |offset| from + offset)
    }

    /// Skips spaces sixteen bytes at a time, because indentation makes up half of a typical CRD.
    #[inline]
    pub(super) fn skip_spaces(&mut self) {
        while let Some(word) = self.text.as_bytes()[self.position..].first_chunk() {
            let differing = u128::from_le_bytes(*word) ^ u128::from_le_bytes([b' '; 16]);
            self.position += differing.trailing_zeros() as usize / 8;
            if differing != 0 {
                return;
            }
        }
        while self.peek() == b' ' {
            self.position += 1;
        }
    }

    pub(super) fn skip_spaces_and_tabs(&mut self) {
        while matches!(self.peek(), b' ' | b'\t') {
            self.position += 1;
        }
    }

    fn skip_comment(&mut self) {
        if self.peek() == b'#' {
            self.position = self.line_end(self.position);
        }
    }

    /// Skips whitespace and comments in block context. A tab is allowed after a token, but not as indentation.
    pub(super) fn skip_block_space(&mut self, tabs_allowed: bool) {
        if tabs_allowed && !self.first_on_line() {
            self.skip_spaces_and_tabs();
        }
        loop {
            self.skip_spaces();
            self.skip_comment();
            if !self.take_break() {
                return;
            }
        }
    }

    pub(super) fn skip_flow_space(&mut self) {
        loop {
            self.skip_spaces();
            self.skip_spaces_and_tabs();
            self.skip_comment();
            if !self.take_break() {
                return;
            }
        }
    }
}
