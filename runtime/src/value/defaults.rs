//! Makes the values of fields that data from outside, such as JSON, leaves out.

use super::{Aggregate, DefaultValue, Field, Form, List, Map, ShapeKind, ShapeRef, Value};
use crate::failure::Fallible;

impl Field {
    /// Returns whether the field may be left out, which it may if it has a default or is an option.
    pub(crate) fn may_be_absent(&self) -> bool {
        self.default.is_some() || matches!(self.shape.kind(), ShapeKind::Aggregate(it) if it.form == Form::Option)
    }

    /// Returns the value that the field has when it is left out, or `None` if it may not be.
    pub(crate) fn value_if_absent(&self) -> Option<Fallible<Value>> {
        match &self.default {
            Some(default) => Some(default.build(self.shape)),
            None => self.may_be_absent().then(|| Ok(Value::aggregate(self.shape, Aggregate::NONE, []))),
        }
    }
}

impl DefaultValue {
    fn build(&self, shape: ShapeRef) -> Fallible<Value> {
        match (self, shape.kind()) {
            (DefaultValue::Scalar(word), _) => Ok(Value::scalar(shape, *word)),
            (DefaultValue::String(text), _) => Value::string(shape, text),
            (DefaultValue::Compound(_, items), &ShapeKind::List { item: item_shape, .. }) => {
                let mut list = List::new(shape, items.len())?;
                for item in items {
                    list.push(item.build(item_shape)?)?;
                }
                Ok(Value::list(shape, list))
            }
            (DefaultValue::Compound(_, parts), &ShapeKind::Map { key, value, .. }) => {
                let mut map = Map::new(shape);
                for entry in parts.chunks_exact(2) {
                    map.insert(entry[0].build(key)?.borrow(), entry[1].build(value)?)?;
                }
                Ok(Value::map(shape, map))
            }
            (DefaultValue::Compound(tag, parts), ShapeKind::Aggregate(aggregate)) => {
                let tag = *tag as usize;
                let values = parts.iter().zip(&aggregate.variants[tag].fields);
                let values: Vec<Value> =
                    values.map(|(part, field)| part.build(field.shape)).collect::<Fallible<_>>()?;
                Ok(Value::aggregate(shape, tag, values))
            }
            (DefaultValue::Compound(..), _) => unreachable!("{} has no parts", shape.name),
        }
    }
}
