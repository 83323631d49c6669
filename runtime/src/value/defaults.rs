//! Makes the values that the compiler has folded: constants, and the defaults of fields that data leaves out.

use super::{Aggregate, ConstantSlots, DefaultValue, Field, List, Map, ShapeKind, ShapeRef, Value, ValueRef};
use crate::failure::{Failure, Fallible};
use crate::memory::with_spare_stack;

impl Field {
    /// Returns whether the field may be left out, which it may if it has a folded default or is an option.
    pub(crate) fn may_be_absent(&self) -> bool {
        self.folded_default().is_some() || self.shape.is_option()
    }

    /// Returns whether data that a script decodes must have the field. A script can read computed defaults too.
    pub(crate) fn is_required(&self) -> bool {
        self.default.is_none() && !self.shape.is_option()
    }

    fn folded_default(&self) -> Option<&DefaultValue> {
        self.default.as_ref().filter(|default| !matches!(default, DefaultValue::Computed(_)))
    }

    /// Does what [`Field::value_if_absent`] does for a task of a run, whose slots hold the computed defaults too.
    pub(crate) fn value_if_absent_in(&self, slots: Option<&ConstantSlots>) -> Option<Fallible<Value>> {
        let Some(DefaultValue::Computed(slot)) = self.default else { return self.value_if_absent() };
        let value = slots.and_then(|slots| slots.find(slot as usize)).filter(|value| value.shape() == self.shape);
        let unset = || Failure::new("state", format!("the default of `{}` is read before it has its value", self.name));
        Some(value.map(ValueRef::to_owned).ok_or_else(unset))
    }

    /// Returns the value that the field has when it is left out, or `None` if it may not be.
    pub(crate) fn value_if_absent(&self) -> Option<Fallible<Value>> {
        match self.folded_default() {
            Some(default) => Some(default.build(self.shape)),
            None => self.may_be_absent().then(|| Ok(Value::aggregate(self.shape, Aggregate::NONE, []))),
        }
    }
}

impl DefaultValue {
    pub(super) fn build(&self, shape: ShapeRef) -> Fallible<Value> {
        match (self, shape.kind()) {
            (DefaultValue::Scalar(word), _) => Ok(Value::scalar(shape, *word)),
            (DefaultValue::Text(text), ShapeKind::Bytes) => Value::bytes(shape, text.as_bytes()),
            (DefaultValue::Text(text), _) => Value::string(shape, text),
            (DefaultValue::Function(function), _) => Ok(Value::function(shape, *function)),
            (DefaultValue::Compound(tag, parts), _) => with_spare_stack(|| build_compound(shape, *tag as usize, parts)),
            (DefaultValue::Computed(_), _) => unreachable!("a computed default is no part of a folded value"),
        }
    }
}

fn build_compound(shape: ShapeRef, tag: usize, parts: &[DefaultValue]) -> Fallible<Value> {
    match shape.kind() {
        &ShapeKind::List { item: item_shape, .. } => {
            let mut list = List::new(shape, parts.len())?;
            for item in parts {
                list.push(item.build(item_shape)?)?;
            }
            Ok(Value::list(shape, list))
        }
        &ShapeKind::Map { key, value, .. } => {
            let mut map = Map::new(shape);
            for entry in parts.chunks_exact(2) {
                map.insert(entry[0].build(key)?.borrow(), entry[1].build(value)?)?;
            }
            Ok(Value::map(shape, map))
        }
        ShapeKind::Aggregate(aggregate) => {
            let values = parts.iter().zip(&aggregate.variants[tag].fields);
            let values: Vec<Value> = values.map(|(part, field)| part.build(field.shape)).collect::<Fallible<_>>()?;
            Ok(Value::aggregate(shape, tag, values))
        }
        _ => unreachable!("{} has no parts", shape.name),
    }
}
