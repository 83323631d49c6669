//! The local variables in scope, the closures around the code, and what those capture.

use foldhash::{HashMap, HashSet};

use crate::source::Span;
use crate::syntax::ast::Name;
use crate::tree::{FunctionKind, LocalId, Pausing, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Let,
    Var,
    Parameter {
        inout: bool,
    },
    /// The variable is bound by a `match`, an `if let` or a `for`, which could take its place `inout`.
    Pattern,
    /// The variable is bound by a `catch`, a `select`, or a `for` over anything but a list.
    Received,
    /// The name stands for a part of a place that is taken `inout`: for one of so many, if there are alternatives.
    Part {
        places: u32,
    },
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
    /// `accepted` is what the place that the closure is written for accepts, if its type is known.
    Closure {
        is_marked: bool,
        accepted: Option<Pausing>,
    },
    Spawn,
}

/// What a `break` meets on its way out.
#[derive(Clone, Copy)]
pub(super) enum Enclosure<'c> {
    Loop { label: Option<Name<'c>>, is_left: bool },
    Defer,
}

impl<'c> Enclosure<'c> {
    pub(super) fn label(&self) -> Option<Name<'c>> {
        if let Enclosure::Loop { label, .. } = self { *label } else { None }
    }
}

/// The function, or a closure or a `spawn` block in it.
pub(super) struct FunctionScope<'c> {
    pub(super) kind: FunctionScopeKind,
    pub(super) result: Type,
    /// The span of the function's name or keyword.
    pub(super) span: Span,
    pub(super) enclosures: Vec<Enclosure<'c>>,
    /// The most that any of its calls so far pauses.
    pub(super) pausing: Pausing,
    /// The latest `defer` whose block has not ended.
    pub(super) pending_defer: Option<Span>,
    pub(super) captures: Vec<LocalId>,
    pub(super) captured: HashSet<LocalId>,
}

impl FunctionScope<'_> {
    pub(super) fn new(kind: FunctionScopeKind, result: Type, span: Span) -> Self {
        FunctionScope {
            kind,
            result,
            span,
            enclosures: Vec::new(),
            pausing: Pausing::Never,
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
    pub(super) function_scopes: Vec<FunctionScope<'c>>,
}
