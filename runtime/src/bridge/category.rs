//! Sorts shapes by the part of serde's data model that they meet.

use crate::value::{Aggregate, Field, Form, Shape, ShapeKind, ShapeRef, Variant};

#[derive(Clone, Copy)]
pub(super) enum Category<'s> {
    Int,
    Float,
    Bool,
    String,
    Bytes,
    List {
        item: &'s ShapeRef,
    },
    /// A struct whose one field is a map from the items to `()`.
    Set {
        map: &'s ShapeRef,
        item: &'s ShapeRef,
        unit: &'s ShapeRef,
    },
    Map {
        key: &'s ShapeRef,
        value: &'s ShapeRef,
    },
    Option {
        content: &'s ShapeRef,
    },
    Tuple(&'s [Field]),
    Struct(&'s [Field]),
    Enum(&'s [Variant]),
    /// The enum `json.Value`, which stands for its content and not for its variants.
    Json(&'s [Variant]),
    Mailbox {
        message: &'s ShapeRef,
    },
    /// A function, a task, a generator or another type that has no meaning outside its script.
    Unsupported,
}

impl<'s> Category<'s> {
    #[inline]
    pub(super) fn of(shape: &'s Shape) -> Category<'s> {
        match shape.kind() {
            ShapeKind::Int => Category::Int,
            ShapeKind::Float => Category::Float,
            ShapeKind::Bool => Category::Bool,
            ShapeKind::String => Category::String,
            ShapeKind::Bytes => Category::Bytes,
            ShapeKind::List { item, .. } => Category::List { item },
            ShapeKind::Map { key, value, .. } => Category::Map { key, value },
            ShapeKind::Aggregate(aggregate) => Category::of_aggregate(aggregate),
            ShapeKind::Handle(arguments) if shape.is_mailbox() => Category::Mailbox { message: &arguments[0] },
            ShapeKind::Handle(_) | ShapeKind::Function => Category::Unsupported,
        }
    }

    #[inline]
    fn of_aggregate(aggregate: &'s Aggregate) -> Category<'s> {
        let variants = &aggregate.variants;
        match aggregate.form {
            Form::Tuple => Category::Tuple(&variants[0].fields),
            Form::Struct => Category::Struct(&variants[0].fields),
            Form::Option => Category::Option { content: &variants[Aggregate::SOME].fields[0].shape },
            Form::Enum if crate::data::is_value_enum(aggregate) => Category::Json(variants),
            Form::Enum => Category::Enum(variants),
            Form::Opaque if aggregate.is_set() => {
                let map = &variants[0].fields[0].shape;
                let ShapeKind::Map { key, value, .. } = map.kind() else { unreachable!("a set holds a map") };
                Category::Set { map, item: key, unit: value }
            }
            Form::Opaque => Category::Unsupported,
        }
    }
}
