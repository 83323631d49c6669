//! The functions of the program being lowered: one for each set of type arguments, closure and adapter in use.

use foldhash::HashMap;

use super::constant::Slots;
use super::numbering::SessionLowering;
use super::types::{Substitution, TypeTable};
use super::{Start, Stopping};
use crate::bytecode::source_map::SourceMap;
use crate::bytecode::{FunctionId, Native, Site, SiteId, TypeId};
use crate::passes::Passes;
use crate::source::Span;
use crate::tree;

/// What there is to lower.
#[derive(Clone, Copy)]
pub(super) enum Source<'t> {
    Function(&'t tree::Function, &'t tree::Code),
    /// A closure takes its function value first, and finds its captures there. A `spawn` block takes them as
    /// arguments.
    Closure {
        closure: &'t tree::Closure,
        within: &'t tree::Function,
        code: &'t tree::Code,
        captures: Captures,
    },
    /// Calls a named function. As a function value it takes that value first, and no argument that has a default.
    Adapter {
        function: tree::FunctionId,
        as_value: bool,
    },
    /// Calls the function value that is its first argument.
    Caller(&'t tree::Signature),
    /// Stands in for a root: calls the initialiser if there is one, and then the root with the defaults that follow the
    /// `given` arguments.
    Entry {
        function: tree::FunctionId,
        given: usize,
        initialiser: Option<FunctionId>,
    },
    /// Computes the constants.
    Initialiser,
}

#[derive(Clone, Copy)]
pub(super) enum Captures {
    InValue,
    AsArguments,
}

pub(super) struct Job<'t> {
    pub(super) id: FunctionId,
    pub(super) source: Source<'t>,
    pub(super) substitution: Substitution,
    /// The place that asked for it.
    pub(super) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Use {
    Call,
    Value,
    /// The function is the first frame of a task, which must be bytecode.
    Start,
}

pub(super) struct Instances<'t> {
    pub(super) tree: &'t tree::Program,
    pub(super) types: TypeTable<'t>,
    pub(super) sites: Vec<Site>,
    /// The latest is lowered first, so that generics which expand without end soon get too deep.
    pub(super) jobs: Vec<Job<'t>>,
    /// The type of each closure's captures.
    pub(super) captures: HashMap<FunctionId, TypeId>,
    pub(super) slots: Slots,
    /// For each function, those that it calls, names, encloses or reads as a constant.
    pub(super) uses: Vec<Vec<usize>>,
    /// The function that is being lowered.
    pub(super) current: Option<FunctionId>,
    pub(super) stopping: Stopping,
    pub(super) passes: Passes,
    pub(super) start: Start,
    pub(super) source_map: Option<Box<SourceMap>>,
    pub(super) session: Option<SessionLowering<'t>>,
    natives: &'t dyn Fn(&str) -> Option<Native>,
    known: HashMap<(tree::FunctionId, Vec<TypeId>, bool, Use), FunctionId>,
}

impl<'t> Instances<'t> {
    pub(super) fn new(
        tree: &'t tree::Program,
        natives: &'t dyn Fn(&str) -> Option<Native>,
        stopping: Stopping,
        passes: Passes,
        start: Start,
    ) -> Instances<'t> {
        Instances {
            tree,
            types: TypeTable::new(tree),
            sites: Vec::new(),
            jobs: Vec::new(),
            captures: HashMap::default(),
            slots: Slots::default(),
            uses: Vec::new(),
            current: None,
            stopping,
            passes,
            start,
            source_map: matches!(start, Start::Durable { .. }).then(Box::default),
            session: None,
            natives,
            known: HashMap::default(),
        }
    }

    pub(super) fn declared(&self, function: tree::FunctionId) -> &'t tree::Function {
        &self.tree.functions[function.0 as usize]
    }

    pub(super) fn native(&self, name: &str) -> Native {
        (self.natives)(name).unwrap_or_else(|| panic!("the VM has no native `{name}`"))
    }

    pub(super) fn add_site(&mut self, span: Span, function: FunctionId) -> SiteId {
        SiteId::push(&mut self.sites, Site { span, function, caller: None })
    }

    pub(super) fn add(&mut self, source: Source<'t>, substitution: Substitution, span: Span) -> FunctionId {
        let id = FunctionId(self.uses.len() as u32);
        self.uses.push(Vec::new());
        self.note_use(id);
        self.jobs.push(Job { id, source, substitution, span });
        id
    }

    fn note_use(&mut self, used: FunctionId) {
        if let Some(current) = self.current {
            self.uses[current.index()].push(used.index());
        }
    }

    pub(super) fn entry(
        &mut self,
        function: tree::FunctionId,
        given: usize,
        initialiser: Option<FunctionId>,
    ) -> FunctionId {
        let declared = self.declared(function);
        let substitution = Substitution::new(Vec::new(), declared.kind == tree::FunctionKind::Pausable);
        self.add(Source::Entry { function, given, initialiser }, substitution, declared.span)
    }

    /// Returns each named function that is used as a value: with its type arguments, whether it pauses, and its adapter.
    pub(super) fn function_values(&self) -> Vec<(tree::FunctionId, Vec<TypeId>, bool, FunctionId)> {
        let values = self.known.iter().filter(|((.., used_as), _)| *used_as == Use::Value);
        values.map(|((function, arguments, pauses, _), &id)| (*function, arguments.clone(), *pauses, id)).collect()
    }

    /// `arguments_pause` chooses between the two instances of a plain function with `pausable?` parameters.
    pub(super) fn instance(
        &mut self,
        function: tree::FunctionId,
        type_arguments: Vec<TypeId>,
        arguments_pause: bool,
        used_as: Use,
        span: Span,
    ) -> FunctionId {
        let declared = self.declared(function);
        let is_generator = declared.kind == tree::FunctionKind::Generator;
        let (source, used_as) = match (&declared.body, used_as) {
            (tree::Body::Code(code), Use::Call) => (Source::Function(declared, code), Use::Call),
            (tree::Body::Code(code), Use::Start) if !is_generator => (Source::Function(declared, code), Use::Call),
            _ => (Source::Adapter { function, as_value: used_as == Use::Value }, used_as),
        };
        let pauses = arguments_pause || declared.kind == tree::FunctionKind::Pausable;
        let key = (function, type_arguments, pauses, used_as);
        if let Some(&id) = self.known.get(&key) {
            self.note_use(id);
            return id;
        }
        let id = self.add(source, Substitution::new(key.1.clone(), pauses), span);
        self.known.insert(key, id);
        id
    }
}
