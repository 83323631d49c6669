//! The local variables in scope, the closures around the code, and what those capture.

use foldhash::{HashMap, HashSet};

use crate::source::Span;
use crate::syntax::ast::Name;
use crate::tree::{FunctionKind, LocalId, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Let,
    Var,
    Parameter {
        inout: bool,
    },
    /// The variable is bound by a `for`, an arm or a `catch`.
    Pattern,
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'c> {
    pub(super) name: Name<'c>,
    pub(super) ty: Type,
    pub(super) binding: Binding,
    /// An index into [`Scope::function_scopes`].
    pub(super) function_scope: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FunctionScopeKind {
    Function(FunctionKind),
    Closure { pausable: bool },
    Spawn,
}

/// What a `break` meets on its way out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Enclosure {
    Loop { is_left: bool },
    Defer,
}

/// The function, or a closure or a `spawn` block in it.
pub(super) struct FunctionScope {
    pub(super) kind: FunctionScopeKind,
    pub(super) result: Type,
    /// The span of the function's name or keyword.
    pub(super) span: Span,
    pub(super) enclosures: Vec<Enclosure>,
    /// The latest `defer` whose block has not ended.
    pub(super) pending_defer: Option<Span>,
    pub(super) captures: Vec<LocalId>,
    pub(super) captured: HashSet<LocalId>,
}

impl FunctionScope {
    pub(super) fn new(kind: FunctionScopeKind, result: Type, span: Span) -> FunctionScope {
        FunctionScope {
            kind,
            result,
            span,
            enclosures: Vec::new(),
            pending_defer: None,
            captures: Vec::new(),
            captured: HashSet::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct Scope<'c> {
    /// The variables, by [`LocalId`].
    pub(super) variables: Vec<Variable<'c>>,
    pub(super) visible: HashMap<&'c str, LocalId>,
    /// What each name meant before it was bound, to put back at the end of its block.
    pub(super) shadowed: Vec<(&'c str, Option<LocalId>)>,
    /// Never empty: the function's own is the first.
    pub(super) function_scopes: Vec<FunctionScope>,
}
