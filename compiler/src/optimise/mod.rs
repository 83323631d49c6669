//! Makes bytecode smaller and faster before it is woven, so that both engines gain and count their ticks alike.

mod inline;
mod tidy;

pub(crate) use tidy::tidy;

use crate::analysis::cycles;
use crate::bytecode::{Callee, Function, FunctionId, Instruction, Op, Program};

pub(crate) fn optimise(program: &mut Program) {
    program.functions.iter_mut().for_each(tidy);
    let cycles = cycles::find(&program.functions.iter().map(callees).collect::<Vec<_>>());
    for &index in &cycles.bottom_up {
        remove_needless_tick(&mut program.functions[index], cycles.on_cycle[index]);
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

/// Every function is lowered with a tick after its stack check, but only recursion can keep a task busy without
/// passing the tick of a loop. A call through a value may be recursion.
fn remove_needless_tick(function: &mut Function, recursive: bool) {
    let may_recurse = recursive || function.calls().any(|call| call.pausable && matches!(call.callee, Callee::Value));
    let start = &mut function.blocks[Function::ENTRY].instructions;
    let is_entry_tick = |pair: &[Instruction]| matches!((&pair[0].op, &pair[1].op), (Op::CheckStack, Op::Tick));
    if let Some(check) = start.windows(2).position(is_entry_tick).filter(|_| !may_recurse) {
        start.remove(check + 1);
    }
}

/// A function that calls no other fits in the reserve that is kept for natives.
fn remove_needless_stack_check(function: &mut Function) {
    let goes_deeper = function.calls().any(|call| matches!(call.callee, Callee::Function(_) | Callee::Value));
    if !goes_deeper {
        function.blocks[Function::ENTRY].instructions.retain(|instruction| !matches!(instruction.op, Op::CheckStack));
    }
}
