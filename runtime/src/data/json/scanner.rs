//! The syntax of JSON (RFC 8259): reads the tokens of a text, or passes over whole values.
//!
//! A value that is passed over need only be well-formed. Such a value may hold what no value of a script can, such as
//! half of a surrogate pair or the number `1e400`.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::Error as _;

use crate::data::Error;
use crate::data::path::deeper;
use crate::nesting::Depth;

pub(super) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy)]
pub(super) struct Scanner<'de> {
    text: &'de str,
    /// The number of bytes that have been read.
    offset: usize,
    depth: Depth,
}

/// The place of a scanner in its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    offset: usize,
    depth: Depth,
}

/// A number as it is written.
pub(super) struct Number<'de> {
    pub(super) text: &'de str,
    /// True if the number has no point and no exponent.
    pub(super) is_integer: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Container {
    Array,
    Object,
}

/// What to do with an escape that is half of a surrogate pair, which no string can hold.
#[derive(Clone, Copy)]
pub(super) enum LoneSurrogate {
    Refuse,
    Replace,
}

impl Container {
    fn closer(self) -> u8 {
        match self {
            Container::Array => b']',
            Container::Object => b'}',
        }
    }
}

impl<'de> Scanner<'de> {
    pub(super) fn at(text: &'de str, Position { offset, depth }: Position) -> Scanner<'de> {
        Scanner { text, offset, depth }
    }

    #[inline]
    pub(super) fn position(&self) -> Position {
        Position { offset: self.offset, depth: self.depth }
    }

    pub(super) fn offset(&self) -> usize {
        self.offset
    }

    /// Passes over the next value, which an earlier pass has found to end at this offset.
    pub(super) fn jump_to(&mut self, end: usize) {
        self.offset = end;
    }

    /// Returns the first byte of the next value.
    #[inline]
    pub(super) fn peek_value(&mut self) -> Result<u8> {
        self.peek_token().ok_or_else(|| self.error("EOF while parsing a value"))
    }

    /// Reads `null`, `true` or `false`.
    #[inline]
    pub(super) fn word(&mut self, word: &str) -> Result<()> {
        for expected in word.bytes() {
            match self.peek() {
                Some(byte) if byte == expected => self.offset += 1,
                Some(_) => return Err(self.error("expected ident")),
                None => return Err(self.error("EOF while parsing a value")),
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<Number<'de>> {
        let start = self.offset;
        if !self.eat(b'-') && !self.is_at_digit() {
            return Err(self.error("expected value"));
        }
        if !self.eat(b'0') {
            self.digits()?;
        } else if self.is_at_digit() {
            return Err(self.error("invalid number"));
        }
        let integer_end = self.offset;
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            if !self.eat(b'+') {
                self.eat(b'-');
            }
            self.digits()?;
        }
        Ok(Number { text: &self.text[start..self.offset], is_integer: self.offset == integer_end })
    }

    /// Reads a string from its opening quote. The string is copied only if it has escapes.
    #[inline(always)]
    pub(super) fn string(&mut self, lone: LoneSurrogate) -> Result<Cow<'de, str>> {
        self.offset += 1;
        let start = self.plain_run();
        if self.eat(b'"') { Ok(start.into()) } else { self.escaped_string(start, lone).map(Cow::Owned) }
    }

    /// Reads the opening bracket of an array or an object.
    #[inline]
    pub(super) fn open(&mut self) -> Result<()> {
        self.depth = deeper(self.depth).map_err(|cause| self.error(cause))?;
        self.offset += 1;
        Ok(())
    }

    /// Moves to the next item or member, or stays before the closing bracket if there is none.
    #[inline(always)]
    pub(super) fn next_in(&mut self, container: Container, is_first: bool) -> Result<bool> {
        match (self.peek_token(), container) {
            (Some(byte), _) if byte == container.closer() => return Ok(false),
            (Some(_), _) if is_first => {}
            (Some(b','), _) => {
                self.offset += 1;
                if self.peek_value()? == container.closer() {
                    return Err(self.error("trailing comma"));
                }
            }
            (Some(_), Container::Array) => return Err(self.error("expected `,` or `]`")),
            (Some(_), Container::Object) => return Err(self.error("expected `,` or `}`")),
            (None, Container::Array) => return Err(self.error("EOF while parsing a list")),
            (None, Container::Object) => return Err(self.error("EOF while parsing an object")),
        }
        if matches!(container, Container::Object) && self.peek() != Some(b'"') {
            return Err(self.error("key must be a string"));
        }
        Ok(true)
    }

    #[inline]
    pub(super) fn colon(&mut self) -> Result<()> {
        match self.peek_token() {
            Some(b':') => self.offset += 1,
            Some(_) => return Err(self.error("expected `:`")),
            None => return Err(self.error("EOF while parsing an object")),
        }
        Ok(())
    }

    /// Reads the closing bracket.
    #[inline]
    pub(super) fn close(&mut self, container: Container) -> Result<()> {
        if self.peek_token() != Some(container.closer()) {
            return Err(self.error("trailing characters"));
        }
        self.offset += 1;
        self.depth = self.depth.shallower();
        Ok(())
    }

    pub(super) fn skip_value(&mut self) -> Result<()> {
        match self.peek_value()? {
            b'n' => self.word("null"),
            b't' => self.word("true"),
            b'f' => self.word("false"),
            b'"' => self.string(LoneSurrogate::Replace).map(drop),
            b'[' => self.skip_container(Container::Array, Scanner::skip_value),
            b'{' => self.skip_container(Container::Object, Scanner::skip_value),
            _ => self.number().map(drop),
        }
    }

    /// Checks that only white space is left.
    pub(super) fn end(&mut self) -> Result<()> {
        if self.peek_token().is_some() { Err(self.error("trailing characters")) } else { Ok(()) }
    }

    /// Places an error at the last byte read, unless it has a place already.
    #[cold]
    pub(super) fn locate(&self, error: Error) -> Error {
        error.at(self.offset)
    }

    /// Passes over an array or an object, and has `skip_value` pass over each value in it.
    pub(super) fn skip_container(
        &mut self,
        container: Container,
        skip_value: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.open()?;
        let mut is_first = true;
        while self.next_in(container, std::mem::take(&mut is_first))? {
            if let Container::Object = container {
                self.string(LoneSurrogate::Replace)?;
                self.colon()?;
            }
            skip_value(self)?;
        }
        self.close(container)
    }

    /// Reads up to the next quote, backslash or control character.
    #[inline(always)]
    fn plain_run(&mut self) -> &'de str {
        let start = self.offset;
        while let Some(&word) = self.text.as_bytes()[self.offset..].first_chunk() {
            let plain = plain_bytes(u64::from_le_bytes(word));
            self.offset += plain;
            if plain < word.len() {
                return &self.text[start..self.offset];
            }
        }
        while self.peek().is_some_and(|byte| byte != b'"' && byte != b'\\' && byte >= b' ') {
            self.offset += 1;
        }
        &self.text[start..self.offset]
    }

    fn escaped_string(&mut self, start: &str, lone: LoneSurrogate) -> Result<String> {
        let mut string = start.to_owned();
        loop {
            match self.string_byte()? {
                b'"' => return Ok(string),
                b'\\' => string.push(self.escape(lone)?),
                _ => return Err(self.error_behind("control character (\\u0000-\\u001F) found while parsing a string")),
            }
            string.push_str(self.plain_run());
        }
    }

    fn escape(&mut self, lone: LoneSurrogate) -> Result<char> {
        Ok(match self.string_byte()? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => match (self.unicode_escape()?, lone) {
                (Some(character), _) => character,
                (None, LoneSurrogate::Replace) => char::REPLACEMENT_CHARACTER,
                (None, LoneSurrogate::Refuse) => return Err(self.error_behind("lone surrogate in hex escape")),
            },
            _ => return Err(self.error_behind("invalid escape")),
        })
    }

    /// Returns `None` for half of a surrogate pair.
    fn unicode_escape(&mut self) -> Result<Option<char>> {
        let first = self.code_unit()?;
        if !(0xd800..0xdc00).contains(&first) || !self.text[self.offset..].starts_with("\\u") {
            return Ok(char::from_u32(first.into()));
        }
        self.offset += 2;
        Ok(char::decode_utf16([first, self.code_unit()?]).next().and_then(|decoded| decoded.ok()))
    }

    fn code_unit(&mut self) -> Result<u16> {
        let mut unit = 0;
        for _ in 0..4 {
            let digit = char::from(self.string_byte()?).to_digit(16);
            unit = unit << 4 | digit.ok_or_else(|| self.error_behind("invalid escape"))? as u16;
        }
        Ok(unit)
    }

    fn string_byte(&mut self) -> Result<u8> {
        let byte = self.peek().ok_or_else(|| self.error("EOF while parsing a string"))?;
        self.offset += 1;
        Ok(byte)
    }

    #[inline]
    fn digits(&mut self) -> Result<()> {
        if !self.is_at_digit() {
            return Err(self.error(if self.peek().is_some() { "invalid number" } else { "EOF while parsing a value" }));
        }
        while self.is_at_digit() {
            self.offset += 1;
        }
        Ok(())
    }

    #[inline]
    fn is_at_digit(&self) -> bool {
        matches!(self.peek(), Some(b'0'..=b'9'))
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.offset += 1;
        }
        is_next
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    #[inline]
    fn peek_token(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.peek() {
            self.offset += 1;
        }
        self.peek()
    }

    /// Returns an error at the next byte.
    #[cold]
    fn error(&self, cause: impl Display) -> Error {
        Error::custom(cause).at(self.text.len().min(self.offset + 1))
    }

    /// Returns an error at the last byte read.
    #[cold]
    fn error_behind(&self, cause: &str) -> Error {
        self.locate(Error::custom(cause))
    }
}

/// Returns how many of eight bytes, from the lowest, come before any quote, backslash or control character.
#[inline]
fn plain_bytes(word: u64) -> usize {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // A byte below the bound borrows, which sets its top bit. A borrow can flag others falsely, but only later ones.
    let below = |word: u64, bound: u8| word.wrapping_sub(each(bound)) & !word & each(0x80);
    let flags = below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | below(word, b' ');
    flags.trailing_zeros() as usize / 8
}
