//! Finds the function in a function value, so that a call of the value can be inlined as a call of that function.

use super::repeats::function_named;
use crate::analysis::Definitions;
use crate::bytecode::{Function, FunctionId, Op, Program, Reg};
use crate::passes::Pass;

/// Returns the closure or the function that a register holds, if it can hold no other.
pub(super) fn known(program: &Program, function: &Function, definitions: &Definitions, reg: Reg) -> Option<FunctionId> {
    match definitions.origin(function, reg).filter(|_| program.passes.has(Pass::Closures))? {
        // What a call returns is not the function that it calls.
        Op::Call(_) => None,
        origin => function_named(function, origin, &program.types),
    }
}
