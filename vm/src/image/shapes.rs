//! Turns the compiler's types into the runtime's shapes, and its constants into words.

use kl_compiler::bytecode::{self, Constant, Type, TypeId, TypeKind, WordKind};
use kl_runtime::value::{
    Aggregate, Body, Class, Field, Form, List, Map, Preset, Shape, ShapeKind, Text, Variant, Word, object, record,
};

pub(super) fn shapes(types: &[Type]) -> Box<[&'static Shape]> {
    let declare = |ty: &Type| Shape::declare(ty.name.clone(), ty.words.len(), counted(&ty.words));
    let shapes: Box<[&Shape]> = types.iter().map(declare).collect();
    for (ty, shape) in types.iter().zip(&shapes) {
        // SAFETY: the words and the kind both come from the compiler's one layout of the type.
        unsafe { shape.define(kind(ty, &shapes)) };
    }
    shapes
}

fn counted(words: &[WordKind]) -> Box<[u32]> {
    (0..).zip(words).filter(|(_, kind)| **kind == WordKind::Counted).map(|(offset, _)| offset).collect()
}

fn class(tag: u64, body: Body) -> &'static Class {
    Box::leak(Box::new(Class { tag, body }))
}

fn kind(ty: &Type, shapes: &[&'static Shape]) -> ShapeKind {
    let shape = |ty: &TypeId| shapes[ty.index()];
    match &ty.kind {
        TypeKind::Int => ShapeKind::Int,
        TypeKind::Float => ShapeKind::Float,
        TypeKind::Bool => ShapeKind::Bool,
        TypeKind::String => ShapeKind::String,
        TypeKind::Bytes => ShapeKind::Bytes,
        TypeKind::Function => ShapeKind::Function,
        TypeKind::Handle(arguments) => ShapeKind::Handle(arguments.iter().map(shape).collect()),
        TypeKind::List(item) => {
            ShapeKind::List { item: shape(item), class: class(0, Body::List { item: shape(item) }) }
        }
        TypeKind::Map(key, value) => {
            let (key, value) = (shape(key), shape(value));
            ShapeKind::Map { key, value, class: class(0, Body::Map { key, value }) }
        }
        TypeKind::Aggregate(aggregate) => ShapeKind::Aggregate(Aggregate {
            name: aggregate.name.clone(),
            form: match aggregate.form {
                bytecode::Form::Tuple => Form::Tuple,
                bytecode::Form::Struct | bytecode::Form::Frame => Form::Struct,
                bytecode::Form::Opaque => Form::Opaque,
                bytecode::Form::Enum => Form::Enum,
                bytecode::Form::Option => Form::Option,
            },
            boxed: aggregate.boxed,
            variants: aggregate.variants.iter().map(|each| variant(each, aggregate.boxed, shapes)).collect(),
        }),
    }
}

fn variant(variant: &bytecode::Variant, boxed: bool, shapes: &[&'static Shape]) -> Variant {
    let field = |field: &bytecode::Field| {
        let shape = shapes[field.ty.index()];
        let default = field.default.as_ref().map(|default| preset(default, shape));
        Field { name: field.name.clone(), shape, offset: field.offset, default }
    };
    let record = || Body::Record { words: variant.record.len(), counted: Box::leak(counted(&variant.record)) };
    let class = (boxed && !variant.record.is_empty()).then(|| class(variant.tag, record()));
    Variant { name: variant.name.clone(), fields: variant.fields.iter().map(field).collect(), class }
}

fn preset(default: &bytecode::Preset, field: &Shape) -> Preset {
    match default {
        bytecode::Preset::Scalar(value) => Preset::Scalar(constant(value, field)),
        bytecode::Preset::Compound(tag, parts) => {
            Preset::Compound(*tag, parts.iter().map(|part| preset(part, field)).collect())
        }
    }
}

/// The word of a constant, which is the same in each of its words if it has several.
pub(super) fn constant(constant: &Constant, shape: &Shape) -> Word {
    let fits = "a constant is within the limits of a value";
    let word = match constant {
        Constant::Int(int) => return *int as Word,
        Constant::Float(float) => return float.to_bits(),
        Constant::Bool(truth) => return Word::from(*truth),
        Constant::Function(function) => return record::bare(function.0.into()),
        Constant::Zero => return 0,
        Constant::String(text) => Text::new(&**text).expect(fits).into_word(),
        Constant::Empty if matches!(shape.kind(), ShapeKind::Map { .. }) => Map::new(shape).into_word(),
        Constant::Empty => List::new(shape, 0).expect(fits).into_word(),
    };
    // SAFETY: the object is new, and holds no other.
    unsafe { object::make_immortal(word) }
}
