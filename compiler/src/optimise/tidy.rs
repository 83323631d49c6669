//! Tidies the blocks of a function: skips empty ones, joins runs, drops dead ones, and puts the rest in order.

use crate::analysis::reverse_postorder;
use crate::bytecode::{Block, BlockId, Exit, Function};

pub(crate) fn tidy(function: &mut Function) {
    skip_empty_blocks(function);
    keep_reachable(function);
    join_runs(function);
    keep_reachable(function);
}

fn take(block: &mut Block) -> Block {
    std::mem::replace(block, Block::new(Vec::new(), Exit::Unreachable))
}

fn skip_empty_blocks(function: &mut Function) {
    let mut destinations: Vec<Option<BlockId>> = vec![None; function.blocks.len()];
    for first in function.block_ids() {
        // A block on the path stands for itself until the path ends, which also ends an empty loop.
        let (mut path, mut block) = (Vec::new(), first);
        while destinations[block.index()].is_none() {
            destinations[block.index()] = Some(block);
            path.push(block);
            if let Block { instructions, exit: Exit::Jump(next), .. } = &function.blocks[block]
                && instructions.is_empty()
            {
                block = *next;
            }
        }
        let end = destinations[block.index()];
        for block in path {
            destinations[block.index()] = end;
        }
    }
    for id in function.block_ids() {
        function.blocks[id].successors_mut(|target| *target = destinations[target.index()].unwrap_or(*target));
        if let Exit::Jump(target) = function.blocks[id].exit
            && let Block { instructions, exit: exit @ Exit::Return { .. }, .. } = &function.blocks[target]
            && instructions.is_empty()
        {
            function.blocks[id].exit = exit.clone();
        }
    }
}

/// Appends each block to the only one that leads to it, if that does so by a plain jump.
fn join_runs(function: &mut Function) {
    let mut entries = vec![0u32; function.blocks.len()];
    for block in &function.blocks {
        block.successors(|target| entries[target.index()] += 1);
    }
    for id in function.block_ids() {
        while let Exit::Jump(next) = function.blocks[id].exit
            && entries[next.index()] == 1
            && next != id
        {
            let next = take(&mut function.blocks[next]);
            function.blocks[id].instructions.extend(next.instructions);
            function.blocks[id].exit = next.exit;
        }
    }
}

/// The order follows the source, with handlers after the code that they handle.
fn keep_reachable(function: &mut Function) {
    let order = reverse_postorder(function.blocks.len(), Function::ENTRY, |id, successors| {
        let block = &function.blocks[id];
        successors.extend(block.instructions.iter().filter_map(|instruction| instruction.handler));
        let handlers = successors.len();
        block.exit.targets(|&target| successors.push(target));
        successors[handlers..].reverse();
    });
    let mut renamed = vec![Function::ENTRY; function.blocks.len()];
    for (old, new) in order.iter().zip(0..) {
        renamed[old.index()] = BlockId(new);
    }
    function.blocks = order.iter().map(|&old| take(&mut function.blocks[old])).collect();
    for block in &mut function.blocks {
        block.successors_mut(|target| *target = renamed[target.index()]);
    }
}
