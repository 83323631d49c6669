//! Hoists out of each innermost loop what is the same in every lap: loads, lengths, and the checks of indexes, of
//! overflow and of uniqueness. A check of an index that moves with a counter is made once, for both of its ends.
//!
//! A check cannot simply be made early, since the loop might never have come to it, and an error must come in its
//! turn. So the early checks are only *guards*. If one fails, a copy of the loop runs with every check in its place:
//!
//! ```text
//! before:   the guards, and what has been hoisted ──(a guard fails)──→ the plain copy
//!           the fast loop
//! ```
//!
//! The plain copy goes back to the guards after a lap if an object was not unique, since that lap has likely made it so.

mod counters;
mod guards;
mod plan;

use self::guards::Guards;
use self::plan::{Plan, Step};
use crate::engines::jit::ssa::{Block, Copies, Edge, Exit, Flow, Graph, Loop};

/// A larger loop gains less for each operation that is hoisted, and takes longer to compile twice.
const MOST_OPERATIONS: usize = 1500;
/// The flow is found anew for each loop, so the loops after this many are left as they are.
const MOST_LOOPS: usize = 40;

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let size = |found: &Loop| found.blocks.iter().map(|&block| graph[block].body.len()).sum::<usize>();
    let loops = flow.innermost_loops().filter(|found| !graph[found.header].is_cold && size(found) <= MOST_OPERATIONS);
    for header in Vec::from_iter(loops.map(|found| found.header).take(MOST_LOOPS)) {
        let flow = graph.settle();
        let Some(found) = flow.reaches(header).then(|| flow.loop_at(header)).flatten() else { continue };
        let plan = Plan::of(graph, &flow, &found);
        if !plan.steps.is_empty() {
            carry_out(graph, &flow, &found, plan);
        }
    }
}

fn carry_out(graph: &mut Graph<'_>, flow: &Flow, found: &Loop, plan: Plan) {
    let before = graph.add_block_like(found.header);
    for &(from, edge) in flow.predecessors(found.header).iter().filter(|(from, _)| !found.latches.contains(from)) {
        graph[from].exit.edges[edge].to = before;
    }
    let entering = Edge { to: found.header, args: graph[before].parameters.clone() };
    let mut guards = Guards::new(graph, before, &found.blocks);
    if plan.needs_guards {
        guards.fall_back_to(graph, |graph, start| plain_copy(graph, found, before, start, &entering));
    }
    for step in plan.steps {
        match step {
            Step::Hoist { value, from, is_known_safe } => guards.hoist(graph, value, from, is_known_safe),
            Step::Same { value, other } => graph.replace(value, other),
            Step::SameAsAtStart { value, other } => graph.replace(value, guards.at_start(graph, other)),
            Step::RequireUnique { object, counts, class } => {
                guards.require_unique(graph, guards.at_start(graph, object), counts, class);
            }
            Step::Holds(test) => {
                let yes = graph.int(1);
                graph.replace(test, yes);
            }
            Step::Decide { block, edge, counter } => {
                guards.require_edge(graph, block, edge, counter.as_ref());
                graph[block].exit = Exit::jump(graph[block].exit.edges[edge].clone());
            }
        }
    }
    graph[guards.last_block()].exit = Exit::jump(entering);
}

/// Makes the plain copy of a loop, and returns its header. That takes one more parameter than the loop's own: whether to
/// go back to the guards after a lap. `start` is where the guards will begin.
fn plain_copy(graph: &mut Graph<'_>, found: &Loop, before: Block, start: Block, entering: &Edge) -> Block {
    let mut copies = Copies::default();
    let blocks = copies.copy(graph, &found.blocks);
    let (header, latch) = (blocks[0], graph.add_block_like(found.header));
    for &block in &blocks {
        for edge in graph[block].exit.edges.iter_mut().filter(|edge| edge.to == found.header) {
            edge.to = latch;
        }
    }
    let retries = graph.add_parameter(header, false);
    let (next, no, yes) = (graph[latch].parameters.clone(), graph.int(0), graph.int(1));
    let lap = |args: &[_]| Edge { to: header, args: [args, &[no]].concat() };
    graph[latch].exit = Exit::branch(retries, Edge { to: before, args: next.clone() }, lap(&next));
    // The repair needs a way into the copy. This one is never taken, and folds away.
    graph[before].exit = Exit::branch(yes, Edge::bare(start), lap(&entering.args));
    graph[start].exit = Exit::jump(entering.clone());
    copies.repair(graph);
    header
}
