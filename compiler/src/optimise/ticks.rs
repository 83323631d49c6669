//! Keeps a function's entry tick only on the paths that need it.
//!
//! Every pausable function is lowered with a tick after its stack check. But only recursion can keep a task busy
//! without passing the tick of a loop, and a base case does not recurse.

use crate::bytecode::{BlockId, Callee, Function, Instruction, Op};

/// The most ticks that one is replaced with. Each is a pause site, so more would spare more base cases, in more code.
const MOST_COPIES: usize = 4;

/// `on_cycle` says for each function whether it can call itself. A call through a value may do so too, unseen.
pub(super) fn place_entry_tick(function: &mut Function, is_recursive: bool, on_cycle: &[bool]) {
    let is_entry_tick = |pair: &[Instruction]| matches!((&pair[0].op, &pair[1].op), (Op::CheckStack, Op::Tick));
    let Some(check) = function.blocks[Function::ENTRY].instructions.windows(2).position(is_entry_tick) else { return };
    if function.calls().any(|call| call.pausable && matches!(call.callee, Callee::Value)) {
        return;
    }
    let calls = if is_recursive { first_recursive_calls(function, on_cycle) } else { Vec::new() };
    if calls.len() > MOST_COPIES {
        return;
    }
    for (block, position) in calls {
        let instructions = &mut function.blocks[block].instructions;
        let Instruction { site, handler, .. } = instructions[position];
        instructions.insert(position, Instruction { op: Op::Tick, site, handler });
    }
    function.blocks[Function::ENTRY].instructions.remove(check + 1);
}

/// The pausable calls of recursive functions that some path reaches before any other.
fn first_recursive_calls(function: &Function, on_cycle: &[bool]) -> Vec<(BlockId, usize)> {
    let recurses = |instruction: &Instruction| match &instruction.op {
        Op::Call(call) => call.pausable && matches!(call.callee, Callee::Function(callee) if on_cycle[callee.index()]),
        _ => false,
    };
    let (mut calls, mut seen, mut pending) = (Vec::new(), vec![false; function.blocks.len()], vec![Function::ENTRY]);
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut seen[id.index()], true) {
            continue;
        }
        let block = &function.blocks[id];
        let first = block.instructions.iter().position(recurses);
        let before = &block.instructions[..first.unwrap_or(block.instructions.len())];
        pending.extend(before.iter().filter_map(|instruction| instruction.handler));
        match first {
            Some(position) => calls.push((id, position)),
            None => block.exit.targets(|&target| pending.push(target)),
        }
    }
    calls
}
