//! Makes bytecode smaller and faster before it is woven, so that both engines gain and count their ticks alike.

mod inline;
mod moves;
mod ticks;
mod tidy;

pub(crate) use tidy::tidy;

use crate::analysis::cycles;
use crate::bytecode::{Callee, Function, FunctionId, FunctionKind, Native, Op, Program};
use crate::diagnostic::Diagnostic;

/// Returns warnings about copies that it could not avoid.
pub(crate) fn optimise(program: &mut Program, natives: &dyn Fn(&str) -> Option<Native>) -> Vec<Diagnostic> {
    for function in &mut program.functions {
        tidy(function);
    }
    let cycles = cycles::of_calls(&program.functions);
    for &index in &cycles.bottom_up {
        ticks::place_entry_tick(&mut program.functions[index], cycles.on_cycle[index], &cycles.on_cycle);
        inline::into(program, FunctionId(index as u32), &cycles.on_cycle);
        remove_needless_entry_checks(&mut program.functions[index]);
        tidy(&mut program.functions[index]);
    }
    moves::move_what_is_replaced(program, natives)
}

/// A function that calls no other fits in the reserve that is kept for natives, and only its loops can keep it running.
/// But a generator can recurse by way of a native, so it keeps its check for the end of the run.
fn remove_needless_entry_checks(function: &mut Function) {
    if function.calls().any(|call| matches!(call.callee, Callee::Function(_) | Callee::Value)) {
        return;
    }
    let entry = &mut function.blocks[Function::ENTRY].instructions;
    let Some(check) = entry.iter().position(|instruction| matches!(instruction.op, Op::CheckStack)) else { return };
    entry.remove(check);
    if function.kind == FunctionKind::Plain && entry.get(check).is_some_and(|next| matches!(next.op, Op::CheckStop)) {
        entry.remove(check);
    }
}
