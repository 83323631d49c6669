//! Makes bytecode smaller and faster before it is woven, so that both engines gain and count their ticks alike.

mod inline;
mod replace;
mod ticks;
mod tidy;

pub(crate) use tidy::tidy;

use crate::analysis::cycles;
use crate::bytecode::{Callee, Function, FunctionId, Op, Program};

pub(crate) fn optimise(program: &mut Program) {
    for function in &mut program.functions {
        tidy(function);
        replace::take_what_is_replaced(function, &program.types);
    }
    let cycles = cycles::of_calls(&program.functions);
    for &index in &cycles.bottom_up {
        ticks::place_entry_tick(&mut program.functions[index], cycles.on_cycle[index], &cycles.on_cycle);
        inline::into(program, FunctionId(index as u32), &cycles.on_cycle);
        remove_needless_stack_check(&mut program.functions[index]);
        tidy(&mut program.functions[index]);
    }
}

/// A function that calls no other fits in the reserve that is kept for natives.
fn remove_needless_stack_check(function: &mut Function) {
    let goes_deeper = function.calls().any(|call| matches!(call.callee, Callee::Function(_) | Callee::Value));
    if !goes_deeper {
        function.blocks[Function::ENTRY].instructions.retain(|instruction| !matches!(instruction.op, Op::CheckStack));
    }
}
