//! Finds the checks that move with a loop's counter. Their operands are linear in the counter, and so have their
//! extremes where it has its own.

use kl_compiler::bytecode::Binary;

use super::plan::Planner;
use crate::engines::jit::ssa::{Block, Op, Value};

/// How many operations deep an operand may be.
const MOST_DEPTH: u32 = 4;
/// A loop that is known to make fewer laps than this spends less on its checks than it would on guards.
const LEAST_LAPS: u64 = 6;

/// A parameter of the header that only moves toward a limit, and that has been tested against it.
#[derive(Clone)]
pub(super) struct Counter {
    pub(super) value: Value,
    pub(super) limit: Value,
    /// What to add to the limit for the last value that passes the test.
    pub(super) beyond: i64,
    /// The steps that are not constant. Each needs a guard that it is not negative.
    pub(super) steps: Vec<Value>,
}

impl Planner<'_, '_> {
    /// Returns the counter that a check is linear in. A check that some laps skip may well fail at one end.
    pub(super) fn counter_of_check(&self, block: Block, condition: Value, edge: usize) -> Option<Counter> {
        if !self.found.latches.iter().all(|&latch| self.flow.dominates(block, latch) || self.graph[latch].is_cold) {
            return None;
        }
        let node = &self.graph[condition];
        let is_linear_in = |counter: Value| match (node.op, edge) {
            (Op::Below, 0) => self.is_invariant(node.args[1]) && self.is_linear(node.args[0], counter, MOST_DEPTH),
            (Op::Overflows(operator, _), 1) => self.has_linear_operands(operator, &node.args, counter, MOST_DEPTH),
            _ => false,
        };
        let mut parameters = self.graph[self.found.header].parameters.iter().enumerate();
        let (position, _) = parameters.find(|&(_, &parameter)| is_linear_in(parameter))?;
        self.counter(position, block)
    }

    fn is_linear(&self, value: Value, counter: Value, depth: u32) -> bool {
        let node = &self.graph[value];
        match node.op {
            _ if value == counter || self.is_invariant(value) => true,
            Op::Binary(operator) if depth > 0 => self.has_linear_operands(operator, &node.args, counter, depth - 1),
            _ => false,
        }
    }

    fn has_linear_operands(&self, operator: Binary, args: &[Value], counter: Value, depth: u32) -> bool {
        let stays_linear = match operator {
            Binary::Add | Binary::Subtract => true,
            Binary::Multiply => args.iter().any(|&arg| self.is_invariant(arg)),
            _ => false,
        };
        stays_linear && args.iter().all(|&arg| self.is_linear(arg, counter, depth))
    }

    /// Returns the header's parameter at a position as a counter, if it is one that has been tested before the block.
    fn counter(&self, position: usize, block: Block) -> Option<Counter> {
        let (header, graph) = (self.found.header, self.graph);
        let value = graph[header].parameters[position];
        let (mut operators, mut steps, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for &(from, edge) in self.flow.predecessors(header) {
            let next = graph[from].exit.edges[edge].args[position];
            match (graph[next].op, &graph[next].args[..]) {
                _ if !self.found.latches.contains(&from) => starts.push(graph.as_int(next)),
                (Op::Binary(operator @ (Binary::Add | Binary::Subtract)), &[moved, step])
                    if moved == value && self.is_invariant(step) =>
                {
                    operators.push(operator);
                    steps.extend(graph.as_int(step).is_none_or(|known| known < 0).then_some(step));
                }
                _ => return None,
            }
        }
        operators.dedup();
        let &[operator] = &operators[..] else { return None };
        let (limit, is_strict) = self.limit(value, operator == Binary::Add, block)?;
        if let (&[Some(start)], Some(limit)) = (&starts[..], graph.as_int(limit))
            && start.abs_diff(limit) < LEAST_LAPS
        {
            return None;
        }
        let beyond = if operator == Binary::Add { -i64::from(is_strict) } else { i64::from(is_strict) };
        Some(Counter { value, limit, beyond, steps })
    }

    /// Returns an invariant that the counter is known not to have passed in a block, and whether it is short of that.
    fn limit(&self, counter: Value, rises: bool, block: Block) -> Option<(Value, bool)> {
        let mut above = self.found.blocks[1..].iter().filter(|&&above| self.flow.dominates(above, block));
        above.find_map(|&above| {
            let &[(from, edge)] = self.flow.predecessors(above) else { return None };
            let test = &self.graph[self.graph[from].exit.condition()?];
            let (lesser, greater, is_strict) = match (test.op, edge) {
                (Op::Binary(Binary::Less), 0) => (test.args[0], test.args[1], true),
                (Op::Binary(Binary::Less), _) => (test.args[1], test.args[0], false),
                (Op::Binary(Binary::LessOrEqual), 0) => (test.args[0], test.args[1], false),
                (Op::Binary(Binary::LessOrEqual), _) => (test.args[1], test.args[0], true),
                _ => return None,
            };
            let (tested, limit) = if rises { (lesser, greater) } else { (greater, lesser) };
            (tested == counter && self.is_invariant(limit)).then_some((limit, is_strict))
        })
    }
}
