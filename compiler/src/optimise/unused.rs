//! Removes what the other passes leave behind: instructions that only set a temporary which nothing reads.

use crate::analysis::Liveness;
use crate::bytecode::*;

pub(super) fn run(function: &mut Function, types: &[Type]) {
    let liveness = Liveness::of(function, types);
    let Function { blocks, registers, .. } = function;
    // Reading a variable keeps it live, and so in the report of a paused frame.
    let is_temporary = |reg: &Reg| registers[*reg].name.is_none();
    for block in blocks {
        let mut live = liveness.before_exit(block);
        let mut kept = Vec::with_capacity(block.instructions.len());
        for instruction in std::mem::take(&mut block.instructions).into_iter().rev() {
            let is_unused = match &instruction.op {
                Op::Const { to, .. } => !live.contains(*to),
                Op::Move { to, from } => {
                    !live.contains(*to) && (is_temporary(from) || types[registers[*to].ty.index()].words.is_empty())
                }
                Op::Make { to, fields, .. } => !live.contains(*to) && fields.iter().all(is_temporary),
                _ => false,
            };
            if !is_unused {
                live = liveness.before(&instruction, live);
                kept.push(instruction);
            }
        }
        kept.reverse();
        block.instructions = kept;
    }
}
