//! Removes the operations and the parameters whose values nothing needs.

use crate::engines::jit::ssa::{Block, Flow, Graph, Op, Value};

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let mut pending: Vec<Value> = graph[Block::ENTRY].parameters.clone();
    let mut parameters = vec![(Block::ENTRY, 0); graph.value_count()];
    for &block in &flow.order {
        let data = &graph[block];
        pending.extend(data.body.iter().filter(|&&value| !graph[value].op.is_removable()).chain(&data.exit.args));
        for (position, parameter) in data.parameters.iter().enumerate() {
            parameters[parameter.index()] = (block, position);
        }
    }
    let mut is_needed = vec![false; graph.value_count()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_needed[value.index()], true) {
            continue;
        }
        pending.extend(&graph[value].args);
        if graph[value].op == Op::Parameter {
            let (block, position) = parameters[value.index()];
            pending.extend(graph.incoming(flow, block, position));
        }
    }
    for &block in &flow.order {
        let all = graph[block].parameters.iter().chain(&graph[block].body);
        for value in Vec::from_iter(all.copied().filter(|value| !is_needed[value.index()])) {
            graph.remove(value);
        }
    }
}
