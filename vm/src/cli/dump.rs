//! `--dump`: prints a stage of compilation.

use kl_vm::tooling::{self, DumpError, Passes, Root};

use crate::arguments::Stage;
use crate::load::new_stack;
use crate::report::{REJECTED, print, refuse_jit, reject, say};

/// Returns the exit status.
pub(crate) fn dump(script: Root<'_>, stage: Stage, only: Option<&str>, passes: Passes) -> u8 {
    let stage = match stage {
        Stage::Ast => tooling::Stage::Syntax,
        Stage::Ir => tooling::Stage::Bytecode,
        Stage::Woven => tooling::Stage::Woven,
        Stage::Ssa => tooling::Stage::Ssa,
        Stage::Clif => tooling::Stage::Clif,
        Stage::Asm => tooling::Stage::Assembly,
    };
    match tooling::dump(script, stage, only, passes, new_stack) {
        Ok(text) => print(&text),
        Err(DumpError::Compile(error)) => reject(error),
        Err(DumpError::NoJit(reason)) => refuse_jit(&reason),
        Err(DumpError::NoFunction(name)) => {
            say(format_args!("error: there is no bytecode for `{name}`"));
            say(format_args!(
                "help: a method is named `Type.method`; a generic function must be used; a native has none"
            ));
            REJECTED
        }
    }
}
