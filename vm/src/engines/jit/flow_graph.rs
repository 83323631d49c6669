//! The control flow graph of a woven function, as one entry of compiled code sees it.

use kl_compiler::bytecode::{Block, BlockId, Call, Callee, Exit, Function, Intrinsic, Native, Op, Up};
use kl_compiler::reverse_postorder;

use super::conventions::Entry;

/// Returns the number of instructions and exits in an entry, or in its whole function.
pub(super) fn size(function: &Function, entry: Entry<'_>) -> usize {
    let of_block = |block: &Block| block.instructions.len() + 1;
    match entry {
        Entry::Loop(blocks) => blocks.iter().map(|&id| of_block(&function.blocks[id])).sum(),
        _ => function.blocks.iter().map(of_block).sum(),
    }
}

/// Returns whether a call always pauses. Such a call needs no code but its capture, and only a resume entry reaches
/// the code after it.
pub(super) fn always_pauses(callee: Callee) -> bool {
    matches!(callee, Callee::Yield | Callee::Preempt | Callee::Native(Native { intrinsic: Some(Intrinsic::Yield), .. }))
}

/// Returns the pause sites that the resume entry begins at, in order of `pc`. A tick is not one of them. It stands in the
/// middle of a loop, which would then have two ways in, so a frame that was preempted is interpreted up to the next lap.
pub(super) fn resumed_sites(function: &Function) -> impl Iterator<Item = (&Call, &Up)> {
    function.blocks.iter().filter_map(woven_call).filter(|(call, _)| !matches!(call.callee, Callee::Preempt))
}

/// Returns the call and the `up` of the pause site that a `pc` numbers. The `pc` 0 has none.
pub(super) fn pause_site(function: &Function, pc: u32) -> Option<(&Call, &Up)> {
    let (Exit::SwitchPc { targets, .. }, 1..) = (&function.blocks[Function::ENTRY].exit, pc) else { return None };
    woven_call(&function.blocks[targets[pc as usize]])
}

/// Returns the call and the `up` that a block ends with, if it is a pause site.
fn woven_call(block: &Block) -> Option<(&Call, &Up)> {
    match (&block.instructions.last()?.op, &block.exit) {
        (Op::Call(call), Exit::Up(up)) => Some((call, up)),
        _ => None,
    }
}

/// Returns the block at which a new frame begins, which is after the prelude if the function is woven.
pub(super) fn first_block(function: &Function) -> BlockId {
    match &function.blocks[Function::ENTRY].exit {
        Exit::SwitchPc { targets, .. } => targets[0],
        _ => Function::ENTRY,
    }
}

/// Returns the blocks that the entry begins at.
pub(super) fn start_blocks(function: &Function, entry: Entry<'_>) -> Vec<BlockId> {
    match entry {
        Entry::Fresh | Entry::Start => vec![first_block(function)],
        Entry::Resume => resumed_sites(function).map(|(_, up)| up.not_pausing_has_state).collect(),
        Entry::Loop(blocks) => vec![blocks[0]],
    }
}

/// Visits the edges that compiled code can take from a block, each with whether it is taken only on a failure.
pub(super) fn edges(block: &Block, mut visit: impl FnMut(BlockId, bool)) {
    for handler in block.instructions.iter().filter_map(|instruction| instruction.handler) {
        visit(handler, true);
    }
    match (&block.exit, woven_call(block)) {
        (_, Some((call, up))) => {
            visit(up.pausing_no_state, false);
            if !always_pauses(call.callee) {
                if let Some(handler) = up.handler {
                    visit(handler, true);
                }
                visit(up.not_pausing_no_state, false);
            }
        }
        (&Exit::Branch { then, otherwise, .. }, _) => {
            visit(otherwise, false);
            visit(then, false);
        }
        (&Exit::Tick { next, spent }, _) => {
            visit(spent, false);
            visit(next, false);
        }
        (exit, _) => exit.targets(|&target| visit(target, false)),
    }
}

/// Returns the blocks that the chosen edges lead to from the start blocks, in reverse postorder.
pub(super) fn reachable(
    function: &Function,
    start_blocks: &[BlockId],
    follow: impl Fn(BlockId, bool) -> bool,
) -> Vec<BlockId> {
    let before = BlockId(function.blocks.len() as u32);
    let order = reverse_postorder(before.index() + 1, before, |id, successors| match function.blocks.get(id.index()) {
        Some(block) => edges(block, |target, fails| successors.extend(follow(target, fails).then_some(target))),
        None => successors.extend(start_blocks.iter().rev()),
    });
    order[1..].to_vec()
}

/// Returns whether a block is unlikely to run. Code that is unrolled for the speed of its calls seldom waits.
pub(super) fn is_cold_block(block: &Block, entry: Entry<'_>, is_unrolled: bool) -> bool {
    match block.instructions.last().map(|last| &last.op) {
        Some(Op::Capture { .. }) => entry == Entry::Fresh,
        Some(Op::Call(call)) if call.pausable => match call.callee {
            Callee::Preempt => true,
            Callee::Native(_) => is_unrolled,
            _ => false,
        },
        _ => false,
    }
}
