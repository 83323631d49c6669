//! The order of blocks.

use crate::bytecode::BlockId;

/// The blocks that `start` reaches, each before its successors except round a loop. Of several successors, the one
/// that `successors` names last comes first.
pub fn reverse_postorder(
    count: usize,
    start: BlockId,
    mut successors: impl FnMut(BlockId, &mut Vec<BlockId>),
) -> Vec<BlockId> {
    let mut order = Vec::new();
    let mut seen = vec![false; count];
    // The blocks on the path, each with how many of the candidates were there before its own.
    let mut path = Vec::new();
    let mut candidates = vec![start];
    loop {
        match path.last() {
            Some(&(block, floor)) if candidates.len() == floor => {
                order.push(block);
                path.pop();
            }
            _ => {
                let Some(block) = candidates.pop() else { break };
                if !std::mem::replace(&mut seen[block.index()], true) {
                    let floor = candidates.len();
                    path.push((block, floor));
                    successors(block, &mut candidates);
                    candidates[floor..].reverse();
                }
            }
        }
    }
    order.reverse();
    order
}
