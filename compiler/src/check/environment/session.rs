//! What the entries of a session see of one another. Each is a module, and together they count as one file whose later
//! items hide earlier ones from later code.

use foldhash::HashMap;

use super::terms::{Head, Terms};
use crate::syntax::{LoadedEntry, ModuleId, ast};
use crate::tree::{FunctionId, Type, TypeKind, Types};

/// Outside a session this is empty.
#[derive(Default)]
pub(crate) struct SessionScope<'a> {
    /// The entries in order. The last is the one that is being compiled.
    pub(crate) loaded: &'a [LoadedEntry<'a>],
    /// The method that each method of a later entry has replaced.
    pub(crate) replaced: HashMap<FunctionId, FunctionId>,
    /// The variables that the last entry starts with.
    pub(crate) variables: Vec<&'a KeptVariable>,
}

/// A variable that an entry has left to later ones.
pub(crate) struct KeptVariable {
    pub(crate) name: String,
    pub(crate) ty: KeptType,
    pub(crate) is_mutable: bool,
    /// Where the session keeps the value.
    pub(crate) place: u32,
}

/// A type that outlives the tables of one check. The declarations in it keep their numbers throughout a session.
pub(crate) struct KeptType(Head, Vec<KeptType>);

impl<'a> SessionScope<'a> {
    pub(crate) fn entry(&self, module: ModuleId) -> Option<&'a LoadedEntry<'a>> {
        Some(&self.loaded[self.loaded.binary_search_by_key(&module.0, |entry| entry.module.0).ok()?])
    }

    /// Whether an earlier entry has shown the module to be free of errors.
    pub(crate) fn has_checked(&self, module: ModuleId) -> bool {
        self.loaded.last().is_some_and(|last| module.0 < last.module.0)
    }

    /// Whether `module` is an entry that came after `from`, or that has failed.
    pub(crate) fn is_hidden(&self, module: ModuleId, from: ModuleId) -> bool {
        module != from && self.entry(module).is_some_and(|entry| entry.has_failed || module.0 > from.0)
    }

    pub(crate) fn are_statements(&self, function: &ast::Function<'_>) -> bool {
        self.loaded.last().is_some_and(|last| std::ptr::addr_eq(last.statements, function))
    }
}

impl KeptType {
    pub(crate) fn of(ty: Type, types: &Types) -> KeptType {
        let all = |parts: &[Type]| parts.iter().map(|&part| KeptType::of(part, types)).collect();
        match types.kind(ty) {
            TypeKind::Int => KeptType(Head::Int, Vec::new()),
            TypeKind::Float => KeptType(Head::Float, Vec::new()),
            TypeKind::Bool => KeptType(Head::Bool, Vec::new()),
            TypeKind::String => KeptType(Head::String, Vec::new()),
            TypeKind::Bytes => KeptType(Head::Bytes, Vec::new()),
            TypeKind::Tuple(parts) => KeptType(Head::Tuple, all(parts)),
            &TypeKind::List(item) => KeptType(Head::List, all(&[item])),
            &TypeKind::Map(key, value) => KeptType(Head::Map, all(&[key, value])),
            &TypeKind::Generator(yielded, sent) => KeptType(Head::Generator, all(&[yielded, sent])),
            TypeKind::Declared(id, arguments) => KeptType(Head::Declared(*id), all(arguments)),
            TypeKind::Function(signature) => {
                let parameters = signature.parameters.iter().map(|parameter| match parameter.inout {
                    true => KeptType(Head::Inout, all(&[parameter.ty])),
                    false => KeptType::of(parameter.ty, types),
                });
                let parts = parameters.chain([KeptType::of(signature.result, types)]).collect();
                KeptType(Head::Function(signature.pausing), parts)
            }
            TypeKind::Parameter(_) => unreachable!("an entry is not generic"),
        }
    }

    pub(crate) fn term(&self, terms: &mut Terms) -> Type {
        let parts = Vec::from_iter(self.1.iter().map(|part| part.term(terms)));
        terms.make(self.0, &parts)
    }
}
