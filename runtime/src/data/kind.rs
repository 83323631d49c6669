//! The script's `json.Value`, which holds data of unknown shape.

use crate::value::{Aggregate, ShapeKind};

/// The kinds of JSON value, in the order of the variants of `json.Value`.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Null,
    Bool,
    Int,
    Float,
    String,
    Array,
    Object,
}

/// Returns whether an enum is declared exactly as `json.Value` is. A shape does not record its module.
#[inline]
pub(crate) fn is_value_enum(declared: &Aggregate) -> bool {
    const NAMES: [&str; 7] = ["Null", "Bool", "Int", "Float", "String", "Array", "Object"];
    declared.variants.len() == NAMES.len()
        && declared.name == "Value"
        && declared.variants.iter().map(|variant| &variant.name).eq(NAMES)
        && has_contents_of_json(declared)
}

fn has_contents_of_json(declared: &Aggregate) -> bool {
    let is_itself = |kind: &ShapeKind| matches!(kind, ShapeKind::Aggregate(other) if std::ptr::eq(other, declared));
    let content = |kind: Kind| match &*declared.variants[kind as usize].fields {
        [field] => Some(field.shape.kind()),
        _ => None,
    };
    declared.variants[Kind::Null as usize].fields.is_empty()
        && matches!(content(Kind::Bool), Some(ShapeKind::Bool))
        && matches!(content(Kind::Int), Some(ShapeKind::Int))
        && matches!(content(Kind::Float), Some(ShapeKind::Float))
        && matches!(content(Kind::String), Some(ShapeKind::String))
        && matches!(content(Kind::Array), Some(ShapeKind::List { item, .. }) if is_itself(item.kind()))
        && matches!(content(Kind::Object), Some(ShapeKind::Map { key, value, .. })
            if matches!(key.kind(), ShapeKind::String) && is_itself(value.kind()))
}
