//! `--dump`: prints a stage of compilation.

use std::io::{ErrorKind, Write};
use std::path::Path;

use kl_compiler::bytecode::{Function, FunctionId, Origin, Program};
use kl_compiler::{Request, Roots};

use crate::cli::arguments::Stage;
use crate::cli::compile::{REJECTED, compile, new_stack, reject, request, say};
use crate::cli::load::refuse_jit;
use crate::engines::dump_code;
use crate::image::Image;
use crate::library::Files;

pub(crate) fn dump(script: &Path, stage: Stage, only: Option<&str>) -> Result<(), u8> {
    let text = match stage {
        Stage::Ast => {
            kl_compiler::dump_syntax(script, &Files, new_stack, only).map_err(|rejected| reject(&rejected))?
        }
        _ => {
            let program =
                compile(&Request { weave: stage != Stage::Ir, ..request(script, Roots::All { also: only }) })?;
            let chosen = choose(&program, only)?;
            let texts: Vec<String> = match stage {
                Stage::Clif | Stage::Asm => dump_code(Image::link(program), &chosen, stage == Stage::Asm)
                    .map_err(|reason| refuse_jit(&reason))?,
                _ => chosen.into_iter().map(|function| program.print(function)).collect(),
            };
            texts.join("\n")
        }
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            say(format_args!("error: cannot write to standard output: {error}"));
            Err(1)
        }
        _ => Ok(()),
    }
}

/// The script's functions in the order of the source; or those with one name, and the closures inside them.
fn choose(program: &Program, only: Option<&str>) -> Result<Vec<FunctionId>, u8> {
    let is_wanted = |function: &Function| match only {
        Some(name) => function.name.strip_prefix(name).is_some_and(|rest| matches!(rest, "" | ".closure" | ".spawn")),
        None => function.origin == Origin::Script,
    };
    let all = (0..).map(FunctionId).zip(&program.functions);
    let mut chosen: Vec<FunctionId> = all.filter(|(_, function)| is_wanted(function)).map(|(id, _)| id).collect();
    chosen.sort_by_key(|&id| program.sites[program.functions[id].site].position());
    if let Some(name) = only.filter(|_| chosen.is_empty()) {
        say(format_args!("error: there is no bytecode for `{name}`"));
        say(format_args!("help: a method is named `Type.method`; a generic function must be used; a native has none"));
        return Err(REJECTED);
    }
    Ok(chosen)
}
