//! A value of any shape, opened one level deep, for the walks that compare, hash, print and convert.

use super::typed::Fields;
use super::{Aggregate, List, Map, ValueRef, Variant, Word};

pub enum View<'a> {
    Int(i64),
    Float(f64),
    Bool(bool),
    String(&'a str),
    Bytes(&'a [u8]),
    List(&'a List),
    Map(&'a Map),
    Aggregate {
        aggregate: &'a Aggregate,
        tag: u64,
        variant: &'a Variant,
        fields: Fields<'a>,
    },
    /// A handle or a function, which is known only by its word.
    Identity(Word),
    Placeholder,
}

impl<'a> ValueRef<'a> {
    #[inline]
    pub fn as_string(self) -> Option<&'a str> {
        if let View::String(string) = self.view() { Some(string) } else { None }
    }
}

impl Map {
    /// Returns the entries of a map from strings to strings.
    pub fn strings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter_map(|(key, value)| key.as_string().zip(value.as_string()))
    }
}

/// The values directly inside another that a walk has yet to visit. A map yields each key and then its value.
pub(super) enum Children<'a> {
    Fields(Fields<'a>),
    Items(&'a List, usize),
    Entries { map: &'a Map, next: usize, value: Option<ValueRef<'a>> },
}

impl<'a> Children<'a> {
    pub(super) fn entries(map: &'a Map) -> Children<'a> {
        Children::Entries { map, next: 0, value: None }
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = ValueRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        match self {
            Children::Fields(fields) => fields.next(),
            Children::Items(list, next) => list.get(std::mem::replace(next, *next + 1)),
            Children::Entries { map, next, value } => value.take().or_else(|| {
                let position = map.position_from(*next)?;
                let entry = map.entry(position);
                *next = position + 1;
                *value = Some(entry.1);
                Some(entry.0)
            }),
        }
    }
}
