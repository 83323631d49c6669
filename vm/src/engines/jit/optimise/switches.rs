//! Turns a row of tests of one integer against constants that lie close together into one jump through a table.

use kl_compiler::bytecode::Binary;

use crate::engines::jit::ssa::{Block, Edge, Exit, ExitKind, Flow, Graph, Op, Value};

/// With fewer cases, the tests take no longer than the jump.
const LEAST_CASES: usize = 6;
/// The most entries of the table for each case.
const MOST_SPREAD: usize = 4;

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let mut is_in_row = vec![false; graph.block_count()];
    let mut uses = vec![0_u32; graph.value_count()];
    for data in flow.order.iter().map(|&block| &graph[block]) {
        for used in data.body.iter().flat_map(|&value| graph[value].args.iter().copied()).chain(data.exit.uses()) {
            uses[used.index()] += 1;
        }
    }
    for &first in &flow.order {
        let Some((tested, ..)) = case(graph, first).filter(|_| !is_in_row[first.index()]) else { continue };
        let (mut cases, mut rest) = (Vec::new(), Edge::bare(first));
        while let Some((_, number, found, other)) = case(graph, rest.to).filter(|case| case.0 == tested) {
            let data = &graph[rest.to];
            let only_tests =
                data.parameters.is_empty() && data.body[..] == data.exit.args[..] && uses[data.body[0].index()] == 1;
            let is_in_this_row = cases.is_empty() || (only_tests && flow.predecessors(rest.to).len() == 1);
            if !is_in_this_row {
                break;
            }
            is_in_row[rest.to.index()] = true;
            cases.push((number, found));
            rest = other;
        }
        if cases.len() >= LEAST_CASES {
            make_table(graph, first, tested, cases, rest);
        }
    }
}

/// Returns the integer that a block's branch tests, the constant, the edge for that, and the edge for any other.
fn case(graph: &Graph<'_>, block: Block) -> Option<(Value, i64, Edge, Edge)> {
    let exit = &graph[block].exit;
    let node = &graph[exit.condition()?];
    let (Op::Binary(Binary::Equal), &[tested, constant]) = (node.op, &node.args[..]) else { return None };
    Some((tested, graph.as_int(constant)?, exit.edges[0].clone(), exit.edges[1].clone()))
}

fn make_table(graph: &mut Graph<'_>, block: Block, tested: Value, cases: Vec<(i64, Edge)>, rest: Edge) {
    let numbers = || cases.iter().map(|&(number, _)| number);
    let (Some(least), Some(greatest)) = (numbers().min(), numbers().max()) else { return };
    let spread = greatest.abs_diff(least);
    if spread >= (cases.len() * MOST_SPREAD) as u64 {
        return;
    }
    let mut edges = vec![rest; spread as usize + 2];
    // The first test for a number is the one that counts.
    for (number, edge) in cases.into_iter().rev() {
        edges[number.abs_diff(least) as usize] = edge;
    }
    let least = graph.int(least);
    let index = graph.append(block, Op::Binary(Binary::WrappingSubtract), &[tested, least]);
    graph[block].exit = Exit { kind: ExitKind::Switch, args: smallvec::smallvec![index], edges: edges.into() };
}
