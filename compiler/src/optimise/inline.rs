//! Copies plain functions into their callers, where the call is likely to cost more than the copy: the more often it runs
//! and the more the copy can learn from its arguments, the larger the callee may be. A call of a function value is copied
//! too, if only one function can be in it.
//!
//! Pausable functions are never copied: the frames that a task saves are those of its source.

use super::repeats::blocks_in_loops;
use super::splice::{Splice, cut, keeps_a_trace, size};
use super::{Caller, closures, generators};
use crate::analysis::Definitions;
use crate::bytecode::*;

/// The largest callee for any call, for one in a function that is called often, for one in a loop, and for one that is
/// passed a known function or a new generator. Every copy has to be compiled.
const ANYWHERE: usize = 40;
const IN_REPEATED_FUNCTION: usize = 80;
const IN_LOOP: usize = 160;
const WITH_KNOWN_CODE: usize = 250;

/// Returns whether it has copied anything.
pub(super) fn run(program: &mut Program, caller: &mut Caller, recursive: &[bool]) -> bool {
    let function = &program.functions[caller.id];
    let definitions = Definitions::of(function);
    let known = |reg: Reg| closures::known(program, function, &definitions, reg);
    let mut candidates = Vec::new();
    for ((id, block), in_loop) in function.block_ids().zip(&function.blocks).zip(blocks_in_loops(function)) {
        for (position, instruction) in block.instructions.iter().enumerate() {
            let Op::Call(call) = &instruction.op else { continue };
            let callee = match call.callee {
                Callee::Function(callee) => callee,
                Callee::Value if let Some(callee) = known(call.arguments[0].reg) => callee,
                _ => continue,
            };
            let is_code = |reg| known(reg).is_some() || generators::is_new(definitions.origin(function, reg));
            let limit = if call.arguments.iter().any(|argument| is_code(argument.reg)) {
                WITH_KNOWN_CODE
            } else if in_loop {
                IN_LOOP
            } else if caller.is_repeated {
                IN_REPEATED_FUNCTION
            } else {
                ANYWHERE
            };
            let body = &program.functions[callee];
            let is_possible = !call.pausable && body.kind == FunctionKind::Plain && !recursive[callee.index()];
            if is_possible && callee != caller.id && size(body, limit) <= limit && !keeps_a_trace(body) {
                candidates.push((in_loop, id, position, callee));
            }
        }
    }
    // The calls in loops have the first claim on the room that is left.
    candidates.sort_by_key(|&(in_loop, ..)| !in_loop);
    candidates
        .retain(|&(in_loop, .., callee)| caller.take_room(size(&program.functions[callee], WITH_KNOWN_CODE), in_loop));
    // A later call is replaced first, so that no position moves while it is still needed.
    candidates.sort_by_key(|&(_, block, position, _)| std::cmp::Reverse((block, position)));
    for &(_, block, position, callee) in &candidates {
        let [function, callee] =
            program.functions.get_disjoint_mut([caller.id.index(), callee.index()]).expect("they differ");
        replace_call(function, block, position, callee, &mut program.sites);
    }
    !candidates.is_empty()
}

fn replace_call(function: &mut Function, block: BlockId, position: usize, callee: &Function, sites: &mut Vec<Site>) {
    let (Instruction { op: Op::Call(call), site, handler }, after) = cut(function, block, position) else {
        unreachable!("a call stands at the position")
    };
    let uses = Definitions::of(callee);
    for (parameter, argument) in callee.parameters.iter().zip(&call.arguments) {
        if uses.reads(parameter.reg) == 0 && parameter.passing == Passing::Move {
            keep_until_here(function, block, argument.reg, site);
        }
    }
    let mut splice = Splice::new(function, callee);
    for (parameter, argument) in callee.parameters.iter().zip(&call.arguments) {
        // A function value is passed under its own type, and read as the record of its captures.
        let is_own_value = parameter.passing == Passing::Lend;
        if parameter.passing == Passing::InOut || !(is_own_value || uses.is_set_in_body(parameter.reg)) {
            splice.registers.insert(parameter.reg, argument.reg);
        } else {
            let to = splice.register(parameter.reg);
            splice.function.blocks[block].instructions.push(Op::Move { to, from: argument.reg }.at(site));
        }
    }
    let copies = splice.copy_blocks(site, sites);
    function.blocks[block].exit = Exit::Jump(copies[0]);
    for copy in copies {
        let Block { instructions, exit, .. } = &mut function.blocks[copy];
        match *exit {
            Exit::Return { value, .. } => {
                instructions.push(Op::Move { to: call.to, from: value }.at(site));
                *exit = Exit::Jump(after);
            }
            Exit::Unwind { .. } => *exit = handler.map_or(Exit::Unreachable, Exit::Jump),
            _ => {}
        }
    }
}

/// Reads a register at the end of a block, as the call did that ignores it. So it is still there at an earlier pause.
fn keep_until_here(function: &mut Function, block: BlockId, from: Reg, site: SiteId) {
    if function.kind != FunctionKind::Plain {
        let to = function.add_register(function.registers[from].ty, None);
        function.blocks[block].instructions.extend([Op::Move { to, from }.at(site), Op::Keep(to).at(site)]);
    }
}
