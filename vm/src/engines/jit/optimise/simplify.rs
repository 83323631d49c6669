//! Folds constants and the branches on them, drops parameters that only ever get one value, and joins runs of blocks.

use kl_compiler::bytecode::Binary;

use super::fold::fold;
use crate::engines::jit::ssa::{Block, Exit, ExitKind, Flow, Graph, Op};

/// A round sees one more level of nested loops. More rounds would tidy deeper nests, and take longer over them.
const MOST_ROUNDS: usize = 8;

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let mut later_flow = None;
    for _ in 0..MOST_ROUNDS {
        if !round(graph, later_flow.as_ref().unwrap_or(flow)) {
            break;
        }
        later_flow = Some(graph.settle());
    }
    let flow = graph.settle();
    join_runs(graph, &flow);
}

/// Returns whether another round may find more.
fn round(graph: &mut Graph<'_>, flow: &Flow) -> bool {
    let mut has_changed = false;
    for &block in &flow.order {
        has_changed |= block != Block::ENTRY && drop_parameters(graph, flow, block);
        for position in 0..graph[block].body.len() {
            let value = graph[block].body[position];
            graph.resolve_args(value);
            fold(graph, value);
        }
        graph.resolve_exit(block);
    }
    // The edges change only now, since the flow lists them.
    for &block in &flow.order {
        has_changed |= fold_exit(graph, block);
        has_changed |= skip_empty_blocks(graph, block);
    }
    has_changed
}

fn drop_parameters(graph: &mut Graph<'_>, flow: &Flow, block: Block) -> bool {
    let mut has_changed = false;
    for position in 0..graph[block].parameters.len() {
        let parameter = graph[block].parameters[position];
        let mut others = graph.incoming(flow, block, position).filter(|&value| value != parameter);
        let only = others.next().filter(|&first| others.all(|other| other == first));
        drop(others);
        if let Some(only) = only {
            graph.replace(parameter, only);
            has_changed = true;
        }
    }
    has_changed
}

fn fold_exit(graph: &mut Graph<'_>, block: Block) -> bool {
    let Some(mut condition) = graph[block].exit.condition() else { return false };
    // A branch tests against zero itself.
    while let (Op::Binary(operator @ (Binary::Equal | Binary::NotEqual)), &[inner, zero]) =
        (graph[condition].op, &graph[condition].args[..])
        && graph.as_int(zero) == Some(0)
        && super::fold::is_truth(graph, inner)
    {
        condition = inner;
        graph[block].exit.args[0] = inner;
        if operator == Binary::Equal {
            graph[block].exit.edges.swap(0, 1);
        }
    }
    let edges = &graph[block].exit.edges;
    let taken = match graph.as_int(condition) {
        Some(known) => usize::from(known == 0),
        None if edges[0].to == edges[1].to && edges[0].args == edges[1].args => 0,
        None => return false,
    };
    graph[block].exit = Exit::jump(edges[taken].clone());
    true
}

/// Leads each edge past a block that only jumps on. A cold one stays before a hot one, since it marks its edge as cold.
fn skip_empty_blocks(graph: &mut Graph<'_>, block: Block) -> bool {
    let mut has_changed = false;
    for number in 0..graph[block].exit.edges.len() {
        let target = graph[block].exit.edges[number].to;
        let data = &graph[target];
        if let (ExitKind::Jump, [], [], [onward]) =
            (data.exit.kind, &data.parameters[..], &data.body[..], &data.exit.edges[..])
            && onward.to != target
            && (!data.is_cold || graph[onward.to].is_cold)
        {
            graph[block].exit.edges[number] = onward.clone();
            has_changed = true;
        }
    }
    has_changed
}

/// Appends each block to the only one that leads to it, if that does so by a plain jump.
fn join_runs(graph: &mut Graph<'_>, flow: &Flow) {
    for &block in &flow.order {
        while let (ExitKind::Jump, [edge]) = (graph[block].exit.kind, &graph[block].exit.edges[..])
            && flow.predecessors(edge.to).len() == 1
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut graph[edge.to]);
            for (parameter, argument) in next.parameters.into_iter().zip(edge.args) {
                graph.replace(parameter, argument);
            }
            graph[block].body.extend(next.body);
            graph[block].exit = next.exit;
        }
    }
}
