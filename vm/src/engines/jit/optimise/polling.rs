//! Spares a tick its test of the worker's interrupt, where the code between two ticks is so short that the budget alone
//! ends the turn in time.

use kl_compiler::bytecode::Callee;

use crate::engines::jit::ssa::{Block, Flow, Graph, Loop, Op};

/// A whole budget of laps of this many operations takes about a millisecond, which the clock allows anyway.
const MOST_CHEAP_OPERATIONS: usize = 300;

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let ticks = |block: Block| graph[block].body.iter().any(|&value| matches!(graph[value].op, Op::Tick { .. }));
    let ticks_each_lap = |found: &Loop| {
        let mut ticking = found.blocks.iter().filter(|&&block| ticks(block));
        ticking.any(|&block| found.latches.iter().all(|&latch| flow.dominates(block, latch)))
    };
    let loops = flow.innermost_loops().filter(ticks_each_lap).map(|found| found.blocks);
    let mut candidates = Vec::from_iter(loops.filter(|blocks| is_cheap(graph, blocks, false)));
    // A recursion ticks at each level, and its calls are as cheap as all of its code is.
    if graph.is_whole && !flow.order.iter().any(|&block| flow.closes_cycle(block)) && is_cheap(graph, &flow.order, true)
    {
        candidates.push(flow.order.clone());
    }
    for block in candidates.into_iter().flatten() {
        for value in graph[block].body.clone() {
            if let Op::Tick { polls } = &mut graph[value].op {
                *polls = false;
            }
        }
    }
}

/// Returns whether some blocks are few, and hold no operation that can take any length of time.
fn is_cheap(graph: &Graph<'_>, blocks: &[Block], may_recurse: bool) -> bool {
    let is_quick = |op: Op| match op {
        Op::Call(number, _) => {
            may_recurse && matches!(graph.calls[number as usize].0.callee, Callee::Function(id) if id == graph.function)
        }
        Op::Unique(..) | Op::Grow(_) | Op::Release | Op::Share | Op::CountHandle { .. } => false,
        Op::TextsAreEqual | Op::CompareTexts | Op::Find(_) | Op::FindOrAdd(..) => false,
        _ => true,
    };
    let hot = blocks.iter().filter(|&&block| !graph[block].is_cold);
    hot.map(|&block| graph[block].body.len()).sum::<usize>() <= MOST_CHEAP_OPERATIONS
        && blocks.iter().flat_map(|&block| &graph[block].body).all(|&value| is_quick(graph[value].op))
}
