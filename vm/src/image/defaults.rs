//! Turns the values that the compiler has folded into the form from which the runtime builds them.

use kl_compiler::bytecode::{self, Constant, Type, TypeId, TypeKind};
use kl_runtime::memory::with_spare_stack;
use kl_runtime::value::{DefaultValue, Word};

pub(super) fn default_value(value: &bytecode::DefaultValue, ty: TypeId, types: &[Type]) -> DefaultValue {
    match value {
        bytecode::DefaultValue::Scalar(constant) => scalar(constant, ty, types),
        bytecode::DefaultValue::Compound(tag, parts) => {
            DefaultValue::Compound(*tag, with_spare_stack(|| visible_parts(*tag, parts, ty, types)))
        }
        bytecode::DefaultValue::Computed(slot) => DefaultValue::Computed(*slot),
    }
}

fn scalar(constant: &Constant, ty: TypeId, types: &[Type]) -> DefaultValue {
    match constant {
        Constant::Int(int) => DefaultValue::Scalar(int.cast_unsigned()),
        Constant::Float(float) => DefaultValue::Scalar(float.to_bits()),
        Constant::Bool(truth) => DefaultValue::Scalar(Word::from(*truth)),
        Constant::Zero => DefaultValue::Scalar(0),
        Constant::String(text) => DefaultValue::Text(text.clone()),
        Constant::Function(function) => DefaultValue::Function(function.0),
        Constant::Empty => DefaultValue::Compound(0, [].into()),
        Constant::Data(data) => default_value(data, ty, types),
    }
}

/// Converts the parts of a list, a map or an aggregate, apart from hidden fields.
fn visible_parts(tag: u32, parts: &[bytecode::DefaultValue], ty: TypeId, types: &[Type]) -> Box<[DefaultValue]> {
    let convert = |(part, ty)| default_value(part, ty, types);
    match &types[ty.index()].kind {
        &TypeKind::List(item) => parts.iter().map(|part| convert((part, item))).collect(),
        &TypeKind::Map(key, value) => parts.iter().zip([key, value].into_iter().cycle()).map(convert).collect(),
        TypeKind::Aggregate(aggregate) => {
            let fields = parts.iter().zip(&aggregate.variants[tag as usize].fields);
            fields.filter(|(_, field)| !field.hidden).map(|(part, field)| convert((part, field.ty))).collect()
        }
        _ => unreachable!("{} has no parts", types[ty.index()].name),
    }
}
