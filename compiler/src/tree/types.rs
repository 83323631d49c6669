//! The types of the language, interned so that equal types have equal handles.

use foldhash::HashMap;

/// A handle to a [`TypeKind`] in [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type(pub(crate) u32);

impl Type {
    pub(crate) const UNIT: Type = Type(0);
    pub(crate) const INT: Type = Type(1);
    pub(crate) const FLOAT: Type = Type(2);
    pub(crate) const BOOL: Type = Type(3);
    pub(crate) const STRING: Type = Type(4);
}

/// An index into [`super::Program::declarations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DeclarationId(pub(crate) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeKind {
    Int,
    Float,
    Bool,
    String,
    Bytes,
    /// `()` is the tuple of nothing.
    Tuple(Vec<Type>),
    List(Type),
    Map(Type, Type),
    /// What it yields, and what it is sent.
    Generator(Type, Type),
    Function(Signature),
    /// A struct, an enum (`Option` among them) or a handle, with its type arguments.
    Declared(DeclarationId, Vec<Type>),
    /// The type parameter with this index, of the function or declaration that the type stands in.
    Parameter(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub(crate) pausing: Pausing,
    pub(crate) parameters: Vec<ParameterType>,
    pub(crate) result: Type,
}

/// Whether a call may pause. Code pauses as much as the greatest of its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Pausing {
    Never,
    /// It pauses in those instances of the enclosing function whose `pausable?` arguments do.
    Maybe,
    Always,
}

impl Pausing {
    /// Returns the words that a function type starts with.
    pub(crate) fn keywords(self) -> &'static str {
        match self {
            Pausing::Never => "fn",
            Pausing::Maybe => "pausable? fn",
            Pausing::Always => "pausable fn",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ParameterType {
    pub(crate) ty: Type,
    pub(crate) inout: bool,
}

pub(crate) struct Types {
    kinds: Vec<TypeKind>,
    handles: HashMap<TypeKind, Type>,
}

impl Types {
    pub(crate) fn new() -> Types {
        use TypeKind::*;
        let mut types = Types { kinds: Vec::new(), handles: HashMap::default() };
        for kind in [Tuple(Vec::new()), Int, Float, Bool, String, Bytes] {
            types.intern(kind);
        }
        types
    }

    pub(crate) fn intern(&mut self, kind: TypeKind) -> Type {
        *self.handles.entry(kind).or_insert_with_key(|kind| {
            self.kinds.push(kind.clone());
            Type(self.kinds.len() as u32 - 1)
        })
    }

    pub(crate) fn kind(&self, ty: Type) -> &TypeKind {
        &self.kinds[ty.0 as usize]
    }
}
