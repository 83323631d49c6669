//! Jump threading: an edge that passes a constant to a small block, which then only tests it, goes to a copy of that
//! block, where the test folds. This is what lets an option or a truth value that is made and tested at once vanish.

use crate::engines::jit::ssa::{Block, Copies, Flow, Graph, Op, Value};

/// A larger block would be threaded in more cases, and copied for each.
const MOST_OPERATIONS: usize = 4;

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let mut copies = Copies::default();
    // A copy gets the edges that its block has by then, so the later blocks come first.
    for &block in flow.order.iter().rev().filter(|&&block| !flow.closes_cycle(block)) {
        let Some(position) = tested_parameter(graph, block) else { continue };
        for &(from, edge) in flow.predecessors(block) {
            if graph.as_int(graph[from].exit.edges[edge].args[position]).is_some() && !graph[from].is_cold {
                graph[from].exit.edges[edge].to = copies.copy(graph, &[block])[0];
            }
        }
    }
    copies.repair(graph);
}

/// Returns the position of the parameter that alone decides a small block's branch.
fn tested_parameter(graph: &Graph<'_>, block: Block) -> Option<usize> {
    let data = &graph[block];
    let condition = data.exit.condition()?;
    let is_copyable = |&value: &Value| graph[value].op.is_pure() || graph[value].op == Op::Release;
    if data.is_cold || data.body.len() > MOST_OPERATIONS || !data.body.iter().all(is_copyable) {
        return None;
    }
    let tested = match (graph[condition].op, &graph[condition].args[..]) {
        (Op::Binary(_), &[a, b]) if data.body.contains(&condition) && graph.as_int(b).is_some() => a,
        _ => condition,
    };
    data.parameters.iter().position(|&parameter| parameter == tested)
}
