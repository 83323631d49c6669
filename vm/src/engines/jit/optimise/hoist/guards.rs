//! Builds the code before a loop: the hoisted operations, and the guards that make them and the fast loop safe.

use kl_compiler::bytecode::Binary;

use super::counters::Counter;
use crate::engines::jit::ssa::{Address, Block, Edge, Exit, Graph, Header, Location, Op, Sign, Value};

pub(super) struct Guards {
    /// The block that all ways into the loop lead to. Its parameters are the first values of the header's.
    before: Block,
    header: Block,
    /// The block that is being filled.
    block: Block,
    /// Where a guard goes that fails: for good, or for one lap.
    fallbacks: Option<[Block; 2]>,
    /// The operations that are still in the loop.
    inside: foldhash::HashSet<Value>,
}

impl Guards {
    pub(super) fn new(graph: &Graph<'_>, before: Block, blocks: &[Block]) -> Guards {
        let inside = blocks.iter().flat_map(|&block| &graph[block].body).copied().collect();
        Guards { before, header: blocks[0], block: before, fallbacks: None, inside }
    }

    /// `copy` is given the block in which the guards begin, and returns the header of the plain copy.
    pub(super) fn fall_back_to(&mut self, graph: &mut Graph<'_>, copy: impl FnOnce(&mut Graph<'_>, Block) -> Block) {
        self.block = graph.add_block(false);
        let plain = copy(graph, self.block);
        self.fallbacks = Some([0, 1].map(|retries| {
            let block = graph.add_block(true);
            let mut args = graph[self.before].parameters.clone();
            args.push(graph.int(retries));
            graph[block].exit = Exit::jump(Edge { to: plain, args });
            block
        }));
    }

    pub(super) fn last_block(&self) -> Block {
        self.block
    }

    /// Returns what a value is as the loop is entered. It is invariant, or a parameter of the header.
    pub(super) fn at_start(&self, graph: &Graph<'_>, value: Value) -> Value {
        let position = graph[self.header].parameters.iter().position(|&parameter| parameter == value);
        graph.resolve(position.map_or(value, |position| graph[self.before].parameters[position]))
    }

    fn guard(&mut self, graph: &mut Graph<'_>, condition: Value, holds: bool, retries: bool) {
        let fallback = self.fallbacks.expect("the plan needs guards")[usize::from(retries)];
        let next = graph.add_block(false);
        let (then, otherwise) = if holds { (next, fallback) } else { (fallback, next) };
        graph[self.block].exit = Exit::branch(condition, Edge::bare(then), Edge::bare(otherwise));
        self.block = next;
    }

    fn require(&mut self, graph: &mut Graph<'_>, op: Op, args: &[Value]) {
        let condition = graph.append(self.block, op, args);
        self.guard(graph, condition, true, false);
    }

    pub(super) fn require_unique(&mut self, graph: &mut Graph<'_>, object: Value, counts: Location, class: Address) {
        self.require(graph, Op::IsA(class), &[object]);
        let is_unique = graph.append(self.block, Op::IsUnique(Some(counts), class), &[object]);
        self.guard(graph, is_unique, true, true);
    }

    pub(super) fn hoist(&mut self, graph: &mut Graph<'_>, value: Value, from: Block, is_known_safe: bool) {
        graph.resolve_args(value);
        let (op, args) = (graph[value].op, graph[value].args.clone());
        match op {
            _ if is_known_safe => {}
            // The word may be a placeholder, or belong to another variant of an enum.
            Op::Header(_, class) => self.require(graph, Op::IsA(class), &args),
            Op::Item(_, class) => {
                let length = graph.append(self.block, Op::Header(Header::Length, class), &args[2..]);
                self.require(graph, Op::Below, &[args[1], length]);
            }
            _ => {
                let zero = graph.int(0);
                self.require(graph, Op::Binary(Binary::Less), &[zero, args[1]]);
            }
        }
        graph[from].body.retain(|&other| other != value);
        graph[self.block].body.push(value);
        graph[value].op = op.wrapping();
        self.inside.remove(&value);
    }

    /// Ensures that the branch of a block takes one edge in every lap.
    pub(super) fn require_edge(&mut self, graph: &mut Graph<'_>, block: Block, edge: usize, counter: Option<&Counter>) {
        let condition = graph.resolve(graph[block].exit.args[0]);
        let Some(counter) = counter else { return self.guard(graph, condition, edge == 0, false) };
        let [zero, beyond] = [0, counter.beyond].map(|int| graph.int(int));
        for &step in &counter.steps {
            self.require(graph, Op::Binary(Binary::LessOrEqual), &[zero, step]);
        }
        // If this wraps, no value passes the loop's own test.
        let last = graph.append(self.block, Op::Binary(Binary::WrappingAdd), &[counter.limit, beyond]);
        for end in [self.at_start(graph, counter.value), last] {
            let at_end = self.evaluate(graph, condition, counter.value, end);
            self.guard(graph, at_end, edge == 0, false);
        }
        if graph[condition].op == Op::Below {
            // Two numbers that are both below a negative one may have others between them that are not.
            self.require(graph, Op::Binary(Binary::LessOrEqual), &[zero, graph[condition].args[1]]);
        }
    }

    /// Computes a value for one end of the counter, with a guard against each overflow.
    fn evaluate(&mut self, graph: &mut Graph<'_>, value: Value, counter: Value, end: Value) -> Value {
        let value = graph.resolve(value);
        if value == counter || !self.inside.contains(&value) {
            return if value == counter { end } else { value };
        }
        let args =
            Vec::from_iter(graph[value].args.clone().into_iter().map(|arg| self.evaluate(graph, arg, counter, end)));
        let op = match graph[value].op {
            Op::Binary(operator) => {
                let overflows = graph.append(self.block, Op::Overflows(operator, Sign::Unknown), &args);
                self.guard(graph, overflows, false, false);
                Op::Binary(operator)
            }
            test => test.wrapping(),
        };
        graph.append(self.block, op, &args)
    }
}
