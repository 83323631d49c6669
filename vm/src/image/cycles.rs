//! Finds the types of handles that could be part of a cycle of references, which a run must break when it is torn down.

use foldhash::{HashMap, HashSet};
use kl_compiler::bytecode::{Type, TypeId, TypeKind};

#[derive(Default)]
pub(super) struct CyclicTypes(HashMap<TypeId, bool>);

impl CyclicTypes {
    /// Whether `ty` is a handle whose values could hold that very handle.
    pub(super) fn contains(&mut self, ty: TypeId, types: &[Type]) -> bool {
        let TypeKind::Handle(arguments) = &types[ty.index()].kind else { return false };
        *self.0.entry(ty).or_insert_with(|| reaches(arguments.to_vec(), ty, types))
    }
}

fn reaches(mut pending: Vec<TypeId>, handle: TypeId, types: &[Type]) -> bool {
    let mut seen = HashSet::default();
    while let Some(id) = pending.pop() {
        let ty = &types[id.index()];
        if id == handle || hides_its_contents(ty) {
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
