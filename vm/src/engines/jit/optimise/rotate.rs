//! Rotates a loop whose header only tests whether to leave: the end of a lap gets a copy of that test, so that a lap takes
//! one branch and not two.

use crate::engines::jit::ssa::{Copies, Flow, Graph};

/// A larger header would be rotated in more cases, and copied for each.
const MOST_OPERATIONS: usize = 4;

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let mut copies = Copies::default();
    for found in Vec::from_iter(flow.innermost_loops()) {
        let header = &graph[found.header];
        let is_test = header.exit.condition().is_some()
            && header.body.len() <= MOST_OPERATIONS
            && header.body.iter().all(|&value| graph[value].op.is_pure());
        let leaves = header.exit.edges.iter().any(|edge| !found.blocks.contains(&edge.to) && !graph[edge.to].is_cold);
        if is_test && leaves && !header.is_cold && found.blocks.len() > 1 {
            let copy = copies.copy(graph, &[found.header])[0];
            for &(from, edge) in flow.predecessors(found.header).iter().filter(|(from, _)| found.latches.contains(from))
            {
                graph[from].exit.edges[edge].to = copy;
            }
        }
    }
    copies.repair(graph);
}
