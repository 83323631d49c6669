//! Makes bytecode smaller and faster before it is woven, so that both engines gain and count their ticks alike.

mod inline;
mod ticks;
mod tidy;

pub(crate) use tidy::tidy;

use crate::analysis::cycles;
use crate::bytecode::{Callee, Function, FunctionId, Op, Program};

pub(crate) fn optimise(program: &mut Program) {
    program.functions.iter_mut().for_each(tidy);
    let cycles = cycles::find(&program.functions.iter().map(callees).collect::<Vec<_>>());
    for &index in &cycles.bottom_up {
        ticks::place_entry_tick(&mut program.functions[index], cycles.on_cycle[index], &cycles.on_cycle);
        inline::into(program, FunctionId(index as u32), &cycles.on_cycle);
        remove_needless_stack_check(&mut program.functions[index]);
        tidy(&mut program.functions[index]);
    }
}

fn callees(function: &Function) -> Vec<usize> {
    let known = function.calls().filter_map(|call| match call.callee {
        Callee::Function(callee) => Some(callee.index()),
        _ => None,
    });
    known.collect()
}

/// A function that calls no other fits in the reserve that is kept for natives.
fn remove_needless_stack_check(function: &mut Function) {
    let goes_deeper = function.calls().any(|call| matches!(call.callee, Callee::Function(_) | Callee::Value));
    if !goes_deeper {
        function.blocks[Function::ENTRY].instructions.retain(|instruction| !matches!(instruction.op, Op::CheckStack));
    }
}
