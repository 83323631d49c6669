//! The way of a script through the compiler, stage by stage.

use std::path::Path;

use crate::bytecode::{Native, Program};
use crate::diagnostic::Diagnostic;
use crate::durable::{self, Durability};
use crate::lower::{Start, Stopping};
use crate::passes::{Pass, Passes};
use crate::simulation_pauses::{self, PauseNatives};
use crate::source::Sources;
use crate::stack::{self, NewStack};
use crate::syntax::{Extent, Loader};
use crate::{check, lower, optimise, ownership, syntax, tree, weave};

pub struct Request<'a> {
    pub root: &'a Path,
    pub loader: &'a dyn Loader,
    /// Looks a name up in the VM's table of natives.
    pub natives: &'a dyn Fn(&str) -> Option<Native>,
    pub new_stack: NewStack,
    pub roots: Roots<'a>,
    /// Whether to go on from the bytecode to woven bytecode.
    pub weave: bool,
    /// Whether the program is for a simulated run.
    pub simulate: bool,
    /// Whether the run's threads outlive it, so that its tasks must unwind once it is over. `simulate` implies this.
    pub stoppable: bool,
    /// What the program needs if its run is to be saved and resumed.
    pub durable: Option<Durability>,
    pub warn: bool,
    pub passes: Passes,
}

/// Which functions to compile, with all that they reach.
#[derive(Clone, Copy)]
pub enum Roots<'a> {
    Main,
    Tests,
    /// The functions that a host can call: the root file's `main`, and its top-level `pub` functions that are not generic,
    /// are not generators, and have no `inout` parameter. There may be none.
    Exports,
    /// All of the script's functions that are not generic, and this one of the library.
    All {
        also: Option<&'a str>,
    },
    /// A call of each native that the prelude and the imported modules declare.
    Natives,
}

pub struct Compiled {
    pub program: Program,
    pub warnings: Vec<Diagnostic>,
}

pub struct Rejected {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

pub fn compile(request: &Request<'_>) -> Result<Compiled, Box<Rejected>> {
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    match stack::on_segment(request.new_stack, || stages(request, &mut sources, &mut diagnostics)) {
        Some(program) => Ok(Compiled { program: Program { sources, ..program }, warnings: diagnostics }),
        None => Err(Box::new(Rejected { sources, diagnostics })),
    }
}

/// The syntax tree of a file, as text.
pub fn dump_syntax(
    root: &Path,
    loader: &dyn Loader,
    new_stack: NewStack,
    only: Option<&str>,
) -> Result<String, Box<Rejected>> {
    let mut sources = Sources::default();
    let dumped = stack::on_segment(new_stack, || syntax::dump(root, loader, &mut sources, only));
    dumped.map_err(|diagnostics| Box::new(Rejected { sources, diagnostics }))
}

fn stages(request: &Request<'_>, sources: &mut Sources, diagnostics: &mut Vec<Diagnostic>) -> Option<Program> {
    let extent = if let Roots::Natives = request.roots { Extent::Whole } else { Extent::Reachable };
    let tree = check::check(request.root, request.loader, extent, sources, diagnostics)?;
    let program = lower(&tree, request).map_err(|error| diagnostics.push(error)).ok()?;
    from_bytecode(request, &tree, program, diagnostics)
}

/// The program has yet to be given its sources.
pub(crate) fn lower(tree: &tree::Program, request: &Request<'_>) -> Result<Program, Diagnostic> {
    lower::lower(
        tree,
        &roots(tree, request)?,
        start(request),
        request.natives,
        stopping(request),
        passes(request),
        None,
    )
}

/// Runs the stages that follow lowering.
pub(crate) fn from_bytecode(
    request: &Request<'_>,
    tree: &tree::Program,
    mut program: Program,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Program> {
    let copies = optimise::optimise(&mut program, request.natives);
    if request.warn {
        diagnostics.extend(check::warnings(tree).into_iter().chain(copies));
        Diagnostic::arrange(diagnostics);
    }
    if let Some(durability) = request.durable {
        durable::instrument(&mut program, durability, request.natives);
    }
    if request.simulate {
        let native = |name| (request.natives)(name).expect("the VM has the natives for switching");
        let natives = PauseNatives {
            after_step: native("switch.after_step"),
            after_wait: native("switch.after_wait"),
            after_lap: native("switch.after_lap"),
        };
        simulation_pauses::insert(&mut program, &natives);
    }
    if request.durable.is_some() {
        durable::plan_pauses(&mut program);
    }
    ownership::settle(&mut program);
    if request.weave {
        for function in &mut program.functions {
            weave::weave(function, &program.types);
            if let Err(fault) = weave::verify(function, &program.types) {
                let message = format!("a fault in the compiler: in `{}`, {fault}", function.name);
                diagnostics.push(Diagnostic::error(message, program.sites[function.site].span));
                return None;
            }
            if request.durable.is_some() {
                durable::drop_keeps(function);
            }
        }
    }
    Some(program)
}

/// Nothing is switched while a generator runs, so a simulated run must know when one does.
fn passes(request: &Request<'_>) -> Passes {
    match request {
        Request { durable: Some(_), .. } => durable::passes(request.passes),
        Request { simulate: true, .. } => request.passes.except(Pass::Generators),
        _ => request.passes,
    }
}

fn start(request: &Request<'_>) -> Start {
    match request.roots {
        _ if let Some(Durability { is_resumed, .. }) = request.durable => Start::Durable { is_resumed },
        Roots::Main | Roots::Tests => Start::OwnRun,
        Roots::Exports => Start::ByHost,
        Roots::All { .. } | Roots::Natives => Start::Never,
    }
}

fn stopping(request: &Request<'_>) -> Stopping {
    match request {
        Request { simulate: true, .. } => Stopping::AtSwitches,
        Request { stoppable: true, .. } => Stopping::AtChecks,
        _ => Stopping::Never,
    }
}

fn roots(tree: &tree::Program, request: &Request<'_>) -> Result<Vec<tree::FunctionId>, Diagnostic> {
    match request.roots {
        Roots::Main => tree.main.map(|main| vec![main]).ok_or_else(|| {
            let help = if tree.tests.is_empty() {
                "a program starts at `fn main() { … }`"
            } else {
                "to run its tests, use `vm test`"
            };
            Diagnostic::unplaced(format!("{} has no `main` function", request.root.display())).help(help)
        }),
        Roots::Tests => Ok(tree.tests.clone()),
        Roots::Exports => Ok(tree.exports.callable.clone()),
        Roots::Natives => {
            let all = tree.functions.iter().zip((0..).map(tree::FunctionId));
            Ok(all.filter(|(function, _)| matches!(function.body, tree::Body::Native)).map(|(_, id)| id).collect())
        }
        Roots::All { also } => {
            let is_wanted = |function: &tree::Function| {
                let is_concrete = function.type_parameters == 0 && matches!(function.body, tree::Body::Code(_));
                is_concrete && (!function.in_library() || Some(function.name.as_str()) == also)
            };
            let all = tree.functions.iter().zip((0..).map(tree::FunctionId));
            Ok(all.filter(|(function, _)| is_wanted(function)).map(|(_, id)| id).collect())
        }
    }
}
