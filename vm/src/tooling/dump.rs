//! A stage of a script's compilation, as text.

use kl_compiler::bytecode::{Function, FunctionId, Origin, Program};
use kl_compiler::{NewStack, Passes, Request, Roots};

use super::Root;
use crate::CompileError;
use crate::engines::{Listing, dump_code};
use crate::image::Image;
use crate::library::request;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Syntax,
    Bytecode,
    Woven,
    Ssa,
    Clif,
    Assembly,
}

pub enum DumpError {
    Compile(CompileError),
    /// There is no bytecode for the function with this name.
    NoFunction(String),
    /// Cranelift cannot make code for this machine, for this reason.
    NoJit(String),
}

/// With `only`, the dump is of the functions with that name, and of the closures inside them.
pub fn dump(
    root: Root<'_>,
    stage: Stage,
    only: Option<&str>,
    passes: Passes,
    new_stack: NewStack,
) -> Result<String, DumpError> {
    let rejected = |rejected| DumpError::Compile(CompileError::of(rejected));
    if stage == Stage::Syntax {
        return kl_compiler::dump_syntax(root.path(), &root, new_stack, only).map_err(rejected);
    }
    let request = request(root.path(), &root, Roots::All { also: only }, new_stack);
    let program = kl_compiler::compile(&Request { weave: stage != Stage::Bytecode, passes, ..request })
        .map_err(rejected)?
        .program;
    let chosen = choose(&program, only);
    if let Some(name) = only
        && chosen.is_empty()
    {
        return Err(DumpError::NoFunction(name.to_owned()));
    }
    let listing = match stage {
        Stage::Ssa => Listing::Ssa,
        Stage::Clif => Listing::Clif,
        Stage::Assembly => Listing::Assembly,
        _ => return Ok(Vec::from_iter(chosen.into_iter().map(|function| program.print(function))).join("\n")),
    };
    let texts = dump_code(Image::link(program), &chosen, listing).map_err(DumpError::NoJit)?;
    Ok(texts.join("\n"))
}

/// Returns the functions to show, in the order of the source.
fn choose(program: &Program, only: Option<&str>) -> Vec<FunctionId> {
    let is_wanted = |function: &Function| match only {
        Some(name) => function.name.strip_prefix(name).is_some_and(|rest| matches!(rest, "" | ".closure" | ".spawn")),
        None => function.origin == Origin::Script,
    };
    let all = (0..).map(FunctionId).zip(&program.functions);
    let mut chosen: Vec<FunctionId> = all.filter(|(_, function)| is_wanted(function)).map(|(id, _)| id).collect();
    chosen.sort_by_key(|&id| program.sites[program.functions[id].site].position());
    chosen
}
