//! What a durable program knows of its own source, so that a paused frame can be saved in terms of that.

use foldhash::HashMap;

use super::{FunctionId, Reg, SiteId, TypeId};
use crate::source::Span;

#[derive(Default)]
pub struct SourceMap {
    /// The head and the arguments of each type that the source can name, such as `Map` with `string` and `int`.
    pub(crate) type_names: Vec<(String, Vec<TypeId>)>,
    pub(crate) functions: HashMap<FunctionId, FunctionSource>,
    /// Each entry links to the one that was the latest in scope before it.
    pub(crate) scopes: Vec<(InScope, Option<ScopeId>)>,
    /// Each call and each tick has a site of its own.
    pub(crate) scope_at: HashMap<SiteId, ScopeId>,
    pub(crate) pauses: HashMap<SiteId, Pause>,
    /// The constant in each slot.
    pub constants: Vec<ComputedConstant>,
}

pub struct ComputedConstant {
    pub name: String,
    /// The function that computes it.
    pub function: FunctionId,
    pub ty: TypeId,
}

/// An index into [`SourceMap::scopes`].
#[derive(Clone, Copy)]
pub(crate) struct ScopeId(pub(crate) u32);

#[derive(Clone, Copy)]
pub(crate) enum InScope {
    Variable(Reg),
    /// A `defer` with this body is pending.
    Defer(Span),
    /// The code is the body of a `defer`, or has a name of an `inout` pattern. Either counts on facts that no variable holds.
    HiddenState,
}

pub(crate) struct FunctionSource {
    /// How it is made from its item: `body`, `closure`, `spawn`, `value`, `start` or `caller`.
    pub(crate) usage: &'static str,
    /// The text of the function or constant that it stands in, from the name on. An adapter has none.
    pub(crate) item: Option<Span>,
    pub(crate) closure: Option<Span>,
    pub(crate) type_arguments: Vec<TypeId>,
    /// Whether the source lets it pause. Weaving makes many more functions pausable.
    pub(crate) is_pausable: bool,
    pub(crate) captures: Option<TypeId>,
    pub(crate) temporaries: HashMap<Reg, Temporary>,
    pub(crate) declarations: HashMap<Reg, Span>,
    /// The register of the record that holds the variables of a crowded function, and the field of each.
    pub(crate) frame: Option<(Reg, HashMap<Reg, u32>)>,
    /// The register that has a bit for each variable that was in scope at a resume, and had not been saved.
    pub(crate) absent: Option<Reg>,
}

/// What a register without a name holds: something in a role, for the expression at the anchor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Temporary {
    pub(crate) anchor: Span,
    pub(crate) role: &'static str,
}

impl Temporary {
    /// The role of a temporary that is known only by its rank among those of its anchor.
    pub(crate) const PART: &str = "part";
    /// The role of the count of laps in plain code, which is never saved.
    pub(crate) const LAPS: &str = "laps";
}

/// A pause site, as it is before crowded variables move into a record.
pub(crate) struct Pause {
    /// `call`, `call value`, `tick`, `yield`, the name of a native, or that name after `before `.
    pub(crate) operation: String,
    /// The function that is called, if that is known.
    pub(crate) callee: Option<FunctionId>,
    /// The types of what the call hands back: its result, and its `inout` arguments.
    pub(crate) returned: Vec<TypeId>,
    /// The registers that later code may read.
    pub(crate) needed: Vec<Reg>,
    /// The variables that are saved only because an edit may come to need them.
    pub(crate) kept: Vec<Reg>,
    pub(crate) holes: Vec<Hole>,
}

/// A part of a register whose value may have been moved out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Hole {
    pub(crate) reg: Reg,
    /// The way to the part, such as `.items[]`. It is empty for the whole register.
    pub(crate) path: String,
    pub(crate) made_at: Span,
}

impl SourceMap {
    /// Returns the type that has this head and no arguments.
    pub fn type_named(&self, head: &str) -> Option<TypeId> {
        self.type_names
            .iter()
            .position(|(name, arguments)| name == head && arguments.is_empty())
            .map(|at| TypeId(at as u32))
    }

    /// Returns all that is in scope at a site, latest first.
    pub(crate) fn in_scope(&self, site: SiteId) -> impl Iterator<Item = InScope> {
        let entry = |id: ScopeId| self.scopes[id.0 as usize];
        std::iter::successors(self.scope_at.get(&site).copied().map(entry), move |&(_, earlier)| earlier.map(entry))
            .map(|(in_scope, _)| in_scope)
    }
}
