//! Presents a JSON text to serde's visitors.
//!
//! serde_json's reader cannot serve here: it reads `-0` as it reads `-0.0`, it has no limit on nesting in what it
//! ignores, and it cannot look ahead for a key that is repeated.

use std::borrow::Cow;

use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::lookahead::{Duplicates, Lookahead};
use super::scanner::{Container, LoneSurrogate, Position, Result, Scanner};
use crate::data::Error;

pub(super) struct Reader<'de> {
    scanner: Scanner<'de>,
    lookahead: &'de Lookahead<'de>,
}

/// The items of an array, or the members of an object in the order of the text.
struct Elements<'a, 'de> {
    reader: &'a mut Reader<'de>,
    is_first: bool,
}

/// The members of an object that are not repeated later, each as a scanner that stands at its key.
struct LastMembers<'a, 'de> {
    reader: &'a mut Reader<'de>,
    keys: std::vec::IntoIter<Scanner<'de>>,
    /// A scanner that stands at the closing bracket.
    end: Scanner<'de>,
}

impl<'de> Reader<'de> {
    pub(super) fn read<S: DeserializeSeed<'de>>(lookahead: &'de Lookahead<'de>, seed: S) -> Result<S::Value> {
        let mut reader = Reader { scanner: Scanner::at(lookahead.text, Position::default()), lookahead };
        let value = seed.deserialize(&mut reader)?;
        reader.scanner.end()?;
        Ok(value)
    }

    #[inline]
    fn visit_any<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.scanner.peek_value()? {
            b'n' => self.scanner.word("null").and_then(|()| visitor.visit_unit()),
            b't' => self.scanner.word("true").and_then(|()| visitor.visit_bool(true)),
            b'f' => self.scanner.word("false").and_then(|()| visitor.visit_bool(false)),
            b'"' => self.visit_string(LoneSurrogate::Refuse, visitor),
            b'[' => self.within(Container::Array, |reader| visitor.visit_seq(Elements { reader, is_first: true })),
            b'{' => self.within(Container::Object, |reader| reader.visit_members(visitor)),
            _ => {
                let number = self.scanner.number()?;
                match number.is_integer.then(|| number.text.parse()) {
                    Some(Ok(int)) => visitor.visit_i64(int),
                    _ => visitor.visit_f64(finite_float(number.text)?),
                }
            }
        }
    }

    #[inline]
    fn visit_string<V: Visitor<'de>>(&mut self, lone: LoneSurrogate, visitor: V) -> Result<V::Value> {
        match self.scanner.string(lone)? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    #[inline]
    fn within<T>(&mut self, container: Container, visit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scanner.open()?;
        let visited = visit(self);
        // An error about the whole container is placed at its closing bracket, if that is next.
        let closed = self.scanner.close(container);
        visited.and_then(|value| closed.map(|()| value))
    }

    #[inline]
    fn visit_members<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.lookahead.note_open_object(&self.scanner);
        // An object that is malformed is read in order, so that the error is reported with its path.
        if self.lookahead.duplicates == Duplicates::LastOnly
            && let Ok((keys, end)) = self.lookahead.last_members()
        {
            return visitor.visit_map(LastMembers { reader: self, keys: keys.into_iter(), end });
        }
        visitor.visit_map(Elements { reader: self, is_first: true })
    }

    #[inline]
    fn member_value<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.scanner.colon()?;
        seed.deserialize(self)
    }
}

fn finite_float(text: &str) -> Result<f64> {
    text.parse().ok().filter(|float: &f64| float.is_finite()).ok_or_else(|| Error::custom("number out of range"))
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_any(visitor).map_err(|error| self.scanner.locate(error))
    }

    /// An integer is read as a float too, so that `-0` keeps its sign.
    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if !matches!(self.scanner.peek_value()?, b'-' | b'0'..=b'9') {
            return self.deserialize_any(visitor);
        }
        let float = finite_float(self.scanner.number()?.text);
        float.and_then(|float| visitor.visit_f64(float)).map_err(|error| self.scanner.locate(error))
    }

    /// Only a key is read in this way. One with half of a surrogate pair names no field, so its member is skipped.
    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.scanner.peek_value()? {
            b'"' => self.visit_string(LoneSurrogate::Replace, visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.scanner.skip_value()?;
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum
    }
}

impl<'de> Elements<'_, 'de> {
    #[inline]
    fn next<S: DeserializeSeed<'de>>(&mut self, container: Container, seed: S) -> Result<Option<S::Value>> {
        if !self.reader.scanner.next_in(container, std::mem::take(&mut self.is_first))? {
            return Ok(None);
        }
        seed.deserialize(&mut *self.reader).map(Some)
    }
}

impl<'de> SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(Container::Array, seed)
    }
}

impl<'de> MapAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(Container::Object, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.reader.member_value(seed)
    }
}

impl<'de> MapAccess<'de> for LastMembers<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(key) = self.keys.next() else {
            self.reader.scanner = self.end;
            return Ok(None);
        };
        self.reader.scanner = key;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.reader.member_value(seed)
    }
}
