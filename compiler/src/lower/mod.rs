//! Lowering: from the typed tree to bytecode, for the code that the roots can reach.
//!
//! Lowered code neither retains nor releases; the ownership pass adds that. What the language needs of the runtime,
//! such as joining strings or starting a task, becomes a call of a native, found by its name.

mod builder;
mod call;
mod characters;
mod cleanup;
mod constant;
mod control;
mod durable;
mod errors;
mod expression;
mod format;
mod function;
mod instances;
mod loops;
mod numbering;
mod part;
mod pattern;
mod place;
mod same_place;
mod select;
mod session;
mod types;

use instances::{Instances, Source, Use};
pub(crate) use numbering::Numbering;
use numbering::SessionLowering;
use types::Substitution;

use crate::bytecode::{Function, FunctionId, HostFunction, Native, Program, TypeId};
use crate::diagnostic::Diagnostic;
use crate::passes::Passes;
use crate::source::{Sources, Span};
use crate::tree;

/// The most instructions that the instances of generic functions may have between them.
const MAX_EXPANSION: usize = 2_000_000;

/// How plain code is stopped. Where it is stopped at all, a cancel can unwind any function: every `catch` lets that
/// through, and no `defer` starts once the run is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stopping {
    /// The process ends with the run.
    Never,
    /// The run is simulated, and a task does not come back from its next switch.
    AtSwitches,
    /// Plain code has an [`Op::CheckStop`](crate::bytecode::Op::CheckStop) where pausable code has a tick.
    AtChecks,
    /// The same checks stop one task while its session continues, so that task's `defer`s run.
    OnRequest,
}

/// How the functions that were asked for are started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// Each is the first task of a run, and so computes the constants first.
    OwnRun,
    /// A host calls them, with or without the arguments that have defaults.
    ByHost,
    /// Each is the first task of a durable run, which calls the initialiser by itself.
    Durable { is_resumed: bool },
    /// They are only looked at.
    Never,
}

/// The program is given its sources by the caller, who needs them if there is an error.
pub(crate) fn lower(
    tree: &tree::Program,
    roots: &[tree::FunctionId],
    start: Start,
    natives: &dyn Fn(&str) -> Option<Native>,
    stopping: Stopping,
    passes: Passes,
    session: Option<&mut Numbering>,
) -> Result<Program, Diagnostic> {
    let mut instances = Instances::new(tree, natives, stopping, passes, start);
    instances.session = session.map(SessionLowering::new);
    let host_functions =
        tree.host_functions.iter().map(|function| host_function(&mut instances, function)).collect::<Result<_, _>>()?;
    let mut entries = Vec::new();
    for &function in roots {
        entries.push(root(&mut instances, function));
        let tree::Function { parameters, defaults, .. } = instances.declared(function);
        for omitted in (1..=defaults.len()).filter(|_| start == Start::ByHost) {
            entries.push(instances.entry(function, parameters.len() - omitted, None));
        }
    }

    if start == (Start::Durable { is_resumed: true }) {
        add_script_functions(&mut instances);
    }
    let mut lowered = Lowered::default();
    lowered.finish_jobs(&mut instances)?;
    let first_span = instances.slots.first().map(|constant| instances.declared(constant).span);
    let initialiser = first_span.map(|span| instances.add(Source::Initialiser, Substitution::default(), span));
    if start == Start::OwnRun && initialiser.is_some() {
        entries = roots.iter().map(|&function| instances.entry(function, 0, initialiser)).collect();
    }
    lowered.finish_jobs(&mut instances)?;

    lowered.functions.sort_by_key(|&(id, _)| id);
    let functions = lowered.functions.into_iter().map(|(_, function)| function).collect();
    let (mut source_map, increment) = (instances.source_map.take(), instances.increment());
    let unexported = tree.exports.others.iter().map(|&(id, reason)| (instances.declared(id).name.clone(), reason));
    if let Some(map) = &mut source_map {
        map.type_names = instances.types.stable_names();
        map.constants = instances.slots.constants(tree);
    }
    Ok(Program {
        functions,
        roots: entries,
        constant_slots: instances.slots.len(),
        initialiser,
        unexported: unexported.collect(),
        host_functions,
        types: instances.types.types,
        sites: instances.sites,
        passes,
        is_simulated: false,
        is_stoppable: stopping != Stopping::Never,
        source_map,
        increment,
        sources: Sources::default(),
    })
}

/// Asks for each function of the script that is not generic, since a saved task or value may be of one that is now unused.
fn add_script_functions(instances: &mut Instances<'_>) {
    let tree = instances.tree;
    let constants: foldhash::HashSet<_> = tree.computed.iter().map(|constant| constant.id).collect();
    for (function, id) in tree.functions.iter().zip((0..).map(tree::FunctionId)) {
        let is_concrete = function.type_parameters == 0 && matches!(function.body, tree::Body::Code(_));
        if is_concrete && !function.in_library() && !constants.contains(&id) && !tree.tests.contains(&id) {
            instances.instance(id, Vec::new(), false, Use::Value, function.span);
        }
    }
}

#[derive(Default)]
struct Lowered {
    functions: Vec<(FunctionId, Function)>,
    /// The instructions of the instances of generic functions.
    expansion: usize,
}

impl Lowered {
    fn finish_jobs(&mut self, instances: &mut Instances<'_>) -> Result<(), Diagnostic> {
        while let Some(job) = instances.jobs.pop() {
            let (id, span, is_generic) = (job.id, job.span, !job.substitution.arguments.is_empty());
            instances.current = Some(id);
            let function = function::lower(instances, job).ok_or_else(|| expands_too_far(span))?;
            self.expansion += if is_generic { function.instructions().count() } else { 0 };
            if self.expansion > MAX_EXPANSION {
                return Err(expands_too_far(span));
            }
            self.functions.push((id, function));
        }
        instances.current = None;
        instances.slots.error.take().map_or(Ok(()), Err)
    }
}

fn host_function(instances: &mut Instances<'_>, function: &tree::HostFunction) -> Result<HostFunction, Diagnostic> {
    let declared = instances.declared(function.id);
    let mut substitution = Substitution::default();
    let types = declared.parameters.iter().map(|parameter| instances.types.resolve(parameter.ty, &mut substitution));
    let parameters = function.parameter_names.iter().cloned().zip(types).collect();
    let result = instances.types.resolve(declared.result, &mut substitution);
    if instances.types.overgrown {
        return Err(expands_too_far(declared.span));
    }
    Ok(HostFunction {
        module: function.module.clone(),
        name: function.name.clone(),
        pausable: declared.kind == tree::FunctionKind::Pausable,
        parameters,
        result,
        span: declared.span,
    })
}

fn expands_too_far(span: Span) -> Diagnostic {
    Diagnostic::error("generic code here expands without end, or past the limit", span)
        .label("each use of this needs another one, with larger types")
        .help(
            "generics are compiled for each set of type arguments, up to a type depth of 1,024 and \
             2,000,000 instructions; pass a type parameter on as it is, not inside another type",
        )
}

/// A generic root gets a pair for each type parameter, which nothing can mistake for a type of one word.
fn root(instances: &mut Instances<'_>, function: tree::FunctionId) -> FunctionId {
    let declared = instances.declared(function);
    let pair = |_| instances.types.tuple(vec![TypeId::FLOAT, TypeId::STRING]);
    let type_arguments = (0..declared.type_parameters).map(pair).collect();
    instances.instance(function, type_arguments, false, Use::Call, declared.span)
}
