//! Makes values of a shape that is known only at run time. Each function checks that its parts fit that shape.

use smallvec::{SmallVec, smallvec};

use super::{
    Aggregate, DefaultValue, Field, Form, List, Map, ShapeKind, ShapeRef, Text, Value, ValueRef, Word, record,
};
use crate::failure::Fallible;

impl Value {
    /// A number or a truth value.
    #[inline]
    pub fn scalar(shape: ShapeRef, word: Word) -> Value {
        assert!(matches!(shape.kind(), ShapeKind::Int | ShapeKind::Float | ShapeKind::Bool));
        // SAFETY: these are one word, which is not counted.
        unsafe { Value::take(shape, &word) }
    }

    #[inline]
    pub fn string(shape: ShapeRef, text: &str) -> Fallible<Value> {
        assert!(matches!(shape.kind(), ShapeKind::String));
        // SAFETY: a string is one text of UTF-8, and this one is given up.
        Ok(unsafe { Value::take(shape, &Text::new(text)?.into_word()) })
    }

    #[inline]
    pub fn bytes(shape: ShapeRef, bytes: &[u8]) -> Fallible<Value> {
        assert!(matches!(shape.kind(), ShapeKind::Bytes));
        // SAFETY: a value of `bytes` is one text, and the new text's reference moves into the value.
        Ok(unsafe { Value::take(shape, &Text::new(bytes)?.into_word()) })
    }

    pub fn list(shape: ShapeRef, list: List) -> Value {
        assert!(matches!(shape.kind(), &ShapeKind::List { item, .. } if item == list.item()));
        // SAFETY: the list has this shape, and is given up.
        unsafe { Value::take(shape, &list.into_word()) }
    }

    pub fn map(shape: ShapeRef, map: Map) -> Value {
        assert!(matches!(shape.kind(), &ShapeKind::Map { class, .. } if class == map.class()));
        // SAFETY: the map has this shape, and is given up.
        unsafe { Value::take(shape, &map.into_word()) }
    }

    /// A tuple or a struct, whose tag is 0, or a variant.
    #[inline]
    pub fn aggregate(shape: ShapeRef, tag: usize, values: impl IntoIterator<Item = Value>) -> Value {
        let ShapeKind::Aggregate(aggregate) = shape.kind() else { unreachable!("{} has no fields", shape.name) };
        let variant = &aggregate.variants[tag];
        let mut words: SmallVec<[Word; 16]> = smallvec![0; shape.words];
        match (variant.class, aggregate.boxed, aggregate.form) {
            (Some(class), ..) => words[0] = record::blank(class),
            (None, true, _) => words[0] = record::bare(tag as u64),
            (None, false, Form::Enum | Form::Option) => words[0] = tag as Word,
            (None, false, _) => {}
        }
        let start = if variant.class.is_some() { record::fields(words[0]) } else { words.as_mut_ptr() };
        let mut values = values.into_iter();
        for field in &variant.fields {
            let value = values.next().expect("each field has a value");
            assert!(value.borrow().shape() == field.shape);
            // SAFETY: the field's place holds a placeholder, and has room for a value of its shape.
            unsafe { value.put(start.add(field.offset)) };
        }
        // SAFETY: the words are now a whole value of this shape, which nothing else holds.
        unsafe { Value::take(shape, words.as_ptr()) }
    }
}

impl Field {
    pub fn default_value(&self) -> Option<Fallible<Value>> {
        self.default.as_ref().map(|default| build(default, self.shape))
    }

    /// Returns whether data from outside may leave the field out, which it may if it has a default or is an option.
    pub(crate) fn may_be_absent(&self) -> bool {
        self.default.is_some() || matches!(self.shape.kind(), ShapeKind::Aggregate(it) if it.form == Form::Option)
    }

    /// Returns the value that the field has when data from outside leaves it out, if it may.
    pub(crate) fn value_if_absent(&self) -> Option<Fallible<Value>> {
        let none = || Ok(Value::aggregate(self.shape, Aggregate::NONE, []));
        self.may_be_absent().then(|| self.default_value().unwrap_or_else(none))
    }
}

fn build(default: &DefaultValue, shape: ShapeRef) -> Fallible<Value> {
    let (tag, parts) = match default {
        // SAFETY: the word is a constant of this shape, which lives as long as the shape does.
        DefaultValue::Scalar(word) => return Ok(unsafe { ValueRef::new(shape, word) }.to_owned()),
        DefaultValue::Compound(tag, parts) => (*tag as usize, parts),
    };
    Ok(match *shape.kind() {
        ShapeKind::List { item, .. } => {
            let mut list = List::new(shape, parts.len())?;
            parts.iter().try_for_each(|part| list.push(build(part, item)?))?;
            Value::list(shape, list)
        }
        ShapeKind::Map { key, value, .. } => {
            let mut map = Map::new(shape);
            for entry in parts.chunks_exact(2) {
                map.insert(build(&entry[0], key)?.borrow(), build(&entry[1], value)?)?;
            }
            Value::map(shape, map)
        }
        ShapeKind::Aggregate(ref aggregate) => {
            let values =
                parts.iter().zip(&aggregate.variants[tag].fields).map(|(part, field)| build(part, field.shape));
            Value::aggregate(shape, tag, values.collect::<Fallible<Vec<_>>>()?)
        }
        _ => unreachable!("{} has no parts", shape.name),
    })
}
