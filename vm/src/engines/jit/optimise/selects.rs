//! Turns a branch that only chooses between a few cheap integers into selects, which cannot be mispredicted.
//!
//! An arm may check for overflow. Its check is then made before the choice, and the branch remains as the cold path for
//! when that fails.

use crate::engines::jit::ssa::{Block, Edge, Exit, ExitKind, Flow, Graph, Op, Value};

/// The most operations that are done on both paths, selects included. More would outweigh a wrong prediction.
const MOST_OPERATIONS: usize = 8;
const MOST_SELECTS: usize = 2;

/// One side of a branch, up to the block where it meets the other.
struct Arm {
    blocks: Vec<Block>,
    /// The operations of those blocks, each with whether the arm leaves if that gives true.
    operations: Vec<(Value, bool)>,
    end: Edge,
}

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    for &block in flow.order.iter().rev() {
        let Some(condition) = graph[block].exit.condition().filter(|_| !graph[block].is_cold) else { continue };
        let (Some(then), Some(otherwise)) = (arm(graph, flow, block, 0), arm(graph, flow, block, 1)) else { continue };
        let pairs = then.end.args.iter().zip(&otherwise.end.args);
        let differing = Vec::from_iter(pairs.filter(|(a, b)| a != b).map(|(&a, _)| a));
        let is_worth_it = then.end.to == otherwise.end.to
            && differing.len() <= MOST_SELECTS
            && then.operations.len() + otherwise.operations.len() + differing.len() <= MOST_OPERATIONS
            && !differing.iter().any(|&value| graph[value].is_float);
        if is_worth_it {
            convert(graph, block, condition, [then, otherwise]);
        }
    }
}

fn arm(graph: &Graph<'_>, flow: &Flow, from: Block, edge: usize) -> Option<Arm> {
    let mut arm = Arm { blocks: Vec::new(), operations: Vec::new(), end: graph[from].exit.edges[edge].clone() };
    while flow.reaches(arm.end.to) && flow.predecessors(arm.end.to).len() == 1 {
        let data = &graph[arm.end.to];
        let is_cheap = data.body.iter().all(|&value| is_cheap(graph, value));
        if data.is_cold || !data.parameters.is_empty() || !is_cheap || arm.blocks.len() == MOST_OPERATIONS {
            return None;
        }
        let check = data.exit.condition().filter(|&check| matches!(graph[check].op, Op::Overflows(..)));
        arm.blocks.push(arm.end.to);
        arm.operations.extend(data.body.iter().map(|&value| (value, Some(value) == check)));
        arm.end = match (data.exit.kind, check) {
            (ExitKind::Jump, _) => data.exit.edges[0].clone(),
            (ExitKind::Branch, Some(check)) if data.body.contains(&check) => data.exit.edges[1].clone(),
            _ => return None,
        };
    }
    Some(arm)
}

/// A division by a power of two is a few shifts.
fn is_cheap(graph: &Graph<'_>, value: Value) -> bool {
    let node = &graph[value];
    let by_power_of_two = || graph.as_int(node.args[1]).is_some_and(|divisor| divisor > 0 && divisor.count_ones() == 1);
    !node.is_float
        && (node.op.is_arithmetic() || (matches!(node.op, Op::Binary(_) | Op::Unsigned(_)) && by_power_of_two()))
}

fn convert(graph: &mut Graph<'_>, mut block: Block, condition: Value, arms: [Arm; 2]) {
    let as_branch = graph.add_block(true);
    graph[as_branch].exit = std::mem::take(&mut graph[block].exit);
    let mut renamed = foldhash::HashMap::default();
    for arm in &arms {
        for &inside in &arm.blocks {
            graph[inside].is_cold = true;
        }
        for &(value, is_check) in &arm.operations {
            let args = Vec::from_iter(graph[value].args.iter().map(|arg| *renamed.get(arg).unwrap_or(arg)));
            let copy = graph.append(block, graph[value].op.wrapping(), &args);
            graph[copy].site = graph[value].site;
            renamed.insert(value, copy);
            if is_check {
                let next = graph.add_block(false);
                graph[block].exit = Exit::branch(copy, Edge::bare(as_branch), Edge::bare(next));
                block = next;
            }
        }
    }
    let [then, otherwise] = arms.map(|arm| arm.end);
    let mut args = Vec::new();
    for pair in then.args.iter().zip(&otherwise.args) {
        let [a, b] = [pair.0, pair.1].map(|arg| *renamed.get(arg).unwrap_or(arg));
        args.push(if a == b { a } else { graph.append(block, Op::Select, &[condition, a, b]) });
    }
    graph[block].exit = Exit::jump(Edge { to: then.to, args });
}
