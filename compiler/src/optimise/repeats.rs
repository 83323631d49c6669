//! Guesses which code runs many times, from the loops and the recursions that it is in or is called from.

use crate::analysis::cycles::Cycles;
use crate::bytecode::*;

/// For each block of a function that has been tidied, whether it lies between the two ends of an edge that goes back.
pub(super) fn blocks_in_loops(function: &Function) -> Vec<bool> {
    let mut in_loop = vec![false; function.blocks.len()];
    let mut earliest_target = function.blocks.len();
    for (index, block) in function.blocks.iter().enumerate().rev() {
        block.exit.targets(|target| earliest_target = earliest_target.min(target.index()));
        in_loop[index] = earliest_target <= index;
    }
    in_loop
}

/// Returns the function that an instruction calls, or makes a value of.
pub(super) fn function_named(function: &Function, op: &Op, types: &[Type]) -> Option<FunctionId> {
    match op {
        Op::Call(call) => {
            if let Callee::Function(callee) = call.callee {
                Some(callee)
            } else {
                None
            }
        }
        Op::Const { value: Constant::Function(named), .. } => Some(*named),
        Op::Make { to, .. } => {
            let made = types[function.registers[*to].ty.index()].aggregate();
            (made.form == Form::Captures).then(|| FunctionId(made.variants[0].tag as u32))
        }
        _ => None,
    }
}

/// For each function, whether it is likely to be called many times. `named` are the cycles of the graph of
/// [`function_named`].
pub(super) fn repeated_functions(program: &Program, named: &Cycles) -> Vec<bool> {
    let mut is_repeated = named.on_cycle.clone();
    for &index in named.bottom_up.iter().rev() {
        let function = &program.functions[index];
        for (block, in_loop) in function.blocks.iter().zip(blocks_in_loops(function)) {
            for Instruction { op, .. } in &block.instructions {
                if let Some(other) = function_named(function, op, &program.types) {
                    is_repeated[other.index()] |= in_loop || is_repeated[index] || !matches!(op, Op::Call(_));
                }
            }
        }
    }
    is_repeated
}
