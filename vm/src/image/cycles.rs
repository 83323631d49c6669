//! Finds the types of handles that could be part of a cycle of references, which a run must break when it is torn down.

use foldhash::{HashMap, HashSet};
use kl_compiler::bytecode::{Call, Function, Reg, Type, TypeId, TypeKind};

/// The answer for each type of handle, and for each type that is thrown.
#[derive(Default)]
pub(super) struct CyclicTypes(HashMap<TypeId, bool>);

impl CyclicTypes {
    /// Whether a call of this native makes a handle that could come to hold itself.
    pub(super) fn is_made_by(&mut self, native: &str, call: &Call, function: &Function, types: &[Type]) -> bool {
        let type_of = |reg: Reg| function.registers[reg].ty;
        if native != "throw.value" {
            return self.contains(type_of(call.to), types);
        }
        // A failure may end up in any task, group or `Error`, so a cycle through one is broken at its thrown value.
        let thrown = type_of(call.arguments[0].reg);
        let is_handle = |id: TypeId| matches!(types[id.index()].kind, TypeKind::Handle(_));
        *self.0.entry(thrown).or_insert_with(|| reaches(vec![thrown], is_handle, types))
    }

    /// Whether `ty` is a handle whose values could hold that very handle.
    fn contains(&mut self, ty: TypeId, types: &[Type]) -> bool {
        let TypeKind::Handle(arguments) = &types[ty.index()].kind else { return false };
        *self.0.entry(ty).or_insert_with(|| reaches(arguments.to_vec(), |id| id == ty, types))
    }
}

fn reaches(mut pending: Vec<TypeId>, is_wanted: impl Fn(TypeId) -> bool, types: &[Type]) -> bool {
    let mut seen = HashSet::default();
    while let Some(id) = pending.pop() {
        let ty = &types[id.index()];
        if is_wanted(id) || hides_its_contents(ty) {
            return true;
        } else if !seen.insert(id) {
            continue;
        }
        match &ty.kind {
            TypeKind::List(item) => pending.push(*item),
            TypeKind::Map(key, value) => pending.extend([key, value]),
            TypeKind::Handle(arguments) => pending.extend(arguments),
            TypeKind::Aggregate(aggregate) => {
                pending.extend(aggregate.variants.iter().flat_map(|variant| &variant.fields).map(|field| field.ty));
            }
            TypeKind::Int
            | TypeKind::Float
            | TypeKind::Bool
            | TypeKind::String
            | TypeKind::Bytes
            | TypeKind::Function => {}
        }
    }
    false
}

/// A function's captures and a generator's variables may be of any type.
fn hides_its_contents(ty: &Type) -> bool {
    match ty.kind {
        TypeKind::Function => true,
        TypeKind::Handle(_) => ty.name.starts_with("Generator<"),
        _ => false,
    }
}
