//! Range analysis: finds an interval for each integer and the order between integers, and removes the checks that those
//! decide.
//!
//! A walk of the dominator tree narrows values by the branches that lead to each block. The interval of a parameter
//! joins what its edges pass, so the walk is repeated until no loop's parameter grows, and only then is anything changed.

use kl_compiler::bytecode::Binary;
use smallvec::SmallVec;

use super::interval::{self, Interval};
use crate::engines::jit::ssa::{Block, Flow, Graph, Op, Sign, Value};

/// From this walk on, a parameter that grows can be any integer at once.
const PATIENT_WALKS: usize = 8;
/// With more walks than this the pass gives up, which keeps it linear.
const MOST_WALKS: usize = 20;
/// How many known orders are chained to prove another, and how many of the latest are tried at each link.
const MOST_LINKS: u32 = 3;
const MOST_BOUNDS: usize = 4;

/// A value that another is at most, and whether the other is known to be less.
type Bound = (Value, bool);

/// How to take back what was learnt in a block, once the walk has left the blocks that it dominates.
enum Undo {
    Range(Value, Interval),
    Bound(Value),
}

struct Ranges<'g, 'a> {
    graph: &'g mut Graph<'a>,
    flow: &'g Flow,
    ranges: Vec<Interval>,
    bounds: Vec<SmallVec<[Bound; 2]>>,
    undo: Vec<Undo>,
    /// For each parameter, the join of what has been passed for it, and whether a loop has made that grow.
    passed: Vec<Option<(Interval, bool)>>,
    is_reached: Vec<bool>,
    has_grown: bool,
    walks: usize,
}

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let count = graph.value_count();
    let mut ranges = Ranges {
        ranges: vec![Interval::INT; count],
        bounds: vec![SmallVec::new(); count],
        undo: Vec::new(),
        passed: vec![None; count],
        is_reached: vec![false; graph.block_count()],
        has_grown: true,
        walks: 0,
        graph,
        flow,
    };
    ranges.is_reached[Block::ENTRY.index()] = true;
    let mut changes = Vec::new();
    while std::mem::take(&mut ranges.has_grown) {
        if ranges.walks == MOST_WALKS {
            return;
        }
        changes = ranges.walk();
        ranges.walks += 1;
    }
    for change in changes {
        change.make(graph);
    }
}

enum Change {
    Constant(Value, i64),
    Op(Value, Op),
    Remove(Value),
    /// The block's branch always takes its first edge, or never.
    Branch(Block, bool),
}

impl Change {
    fn make(self, graph: &mut Graph<'_>) {
        match self {
            Change::Constant(value, int) => {
                let constant = graph.int(int);
                graph.replace(value, constant);
            }
            Change::Op(value, op) => graph[value].op = op,
            Change::Remove(value) => graph.remove(value),
            Change::Branch(block, holds) => graph[block].exit.args[0] = graph.int(holds.into()),
        }
    }
}

impl Ranges<'_, '_> {
    /// Returns the changes that are right if no parameter has grown.
    fn walk(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut path: Vec<(Block, usize)> = Vec::new();
        for &block in &self.flow.tree_order {
            while let Some((_, mark)) = path.pop_if(|&mut (above, _)| !self.flow.dominates(above, block)) {
                self.take_back(mark);
            }
            if self.is_reached[block.index()] {
                path.push((block, self.undo.len()));
                self.block(block, &mut changes);
            }
        }
        self.take_back(0);
        changes
    }

    fn take_back(&mut self, mark: usize) {
        for undo in self.undo.drain(mark..).rev() {
            match undo {
                Undo::Range(value, range) => self.ranges[value.index()] = range,
                Undo::Bound(value) => _ = self.bounds[value.index()].pop(),
            }
        }
    }

    fn block(&mut self, block: Block, changes: &mut Vec<Change>) {
        if let &[(from, edge)] = self.flow.predecessors(block)
            && let Some(condition) = self.graph[from].exit.condition()
        {
            self.assume(condition, edge == 0);
        }
        for &parameter in &self.graph[block].parameters {
            self.ranges[parameter.index()] = self.passed[parameter.index()].map_or(Interval::INT, |(range, _)| range);
        }
        for position in 0..self.graph[block].body.len() {
            let value = self.graph[block].body[position];
            changes.extend(self.visit(value));
        }
        let condition = self.graph[block].exit.condition();
        let decided = condition.and_then(|condition| self.truth(condition));
        changes.extend(decided.map(|holds| Change::Branch(block, holds)));
        for edge in (0..self.graph[block].exit.edges.len()).filter(|&edge| decided != Some(edge != 0)) {
            let mark = self.undo.len();
            if let Some(condition) = condition {
                self.assume(condition, edge == 0);
            }
            self.pass(block, edge);
            self.take_back(mark);
        }
    }

    /// Joins what an edge passes into the parameters of its target.
    fn pass(&mut self, from: Block, edge: usize) {
        let edge = &self.graph[from].exit.edges[edge];
        let goes_back = self.flow.goes_back(from, edge.to);
        self.has_grown |= !std::mem::replace(&mut self.is_reached[edge.to.index()], true) && goes_back;
        for (&argument, parameter) in edge.args.iter().zip(&self.graph[edge.to].parameters) {
            let range = self.range(argument);
            let (before, has_looped) = *self.passed[parameter.index()].get_or_insert((range, false));
            let joined = before.join(range);
            if joined != before {
                let grown = match (goes_back, has_looped) {
                    (true, _) if self.walks >= PATIENT_WALKS => Interval::INT,
                    (true, true) => before.widen(joined),
                    _ => joined,
                };
                self.passed[parameter.index()] = Some((grown, has_looped || goes_back));
                self.has_grown |= goes_back;
            }
        }
    }

    fn range(&self, value: Value) -> Interval {
        self.graph.as_int(value).map_or_else(|| self.ranges[value.index()], Interval::of)
    }

    fn truth(&self, value: Value) -> Option<bool> {
        let range = self.range(value);
        if range == Interval::of(0) { Some(false) } else { (!range.contains(0)).then_some(true) }
    }

    /// Finds the interval of a node, and returns how the node can be improved.
    fn visit(&mut self, value: Value) -> Option<Change> {
        let (op, args) = (self.graph[value].op, &self.graph[value].args[..]);
        let decided = if let &[a, b] = args { self.decide(op, a, b) } else { None };
        let range = decided.map(|holds| Interval::of(holds.into()));
        let range = range.unwrap_or_else(|| interval::of_result(self.graph, value, |operand| self.range(operand)));
        self.ranges[value.index()] = range;
        match (op, args) {
            _ if range.0 == range.1 && op.is_pure() => Some(Change::Constant(value, range.0 as i64)),
            (Op::Retain(_) | Op::Release | Op::Share, &[word, ..]) if self.range(word).1 <= 0 => {
                Some(Change::Remove(value))
            }
            (Op::Binary(operator) | Op::Unsigned(operator), &[a, b]) => {
                let better = self.cheaper(op, self.range(a), self.range(b));
                self.note_order(value, if let Some(Op::Binary(exact)) = better { exact } else { operator }, a, b);
                better.map(|op| Change::Op(value, op))
            }
            (Op::Overflows(operator, Sign::Unknown), &[_, b]) if self.range(b).0 >= 0 => {
                Some(Change::Op(value, Op::Overflows(operator, Sign::NotNegative)))
            }
            _ => None,
        }
    }

    /// Returns an operation that does the same to operands in these intervals, and costs less or says more.
    fn cheaper(&self, op: Op, a: Interval, b: Interval) -> Option<Op> {
        let exact = match op {
            Op::Binary(Binary::WrappingAdd) => Binary::Add,
            Op::Binary(Binary::WrappingSubtract) => Binary::Subtract,
            Op::Binary(operator @ (Binary::Divide | Binary::Remainder)) if a.0 >= 0 && b.0 >= 0 => {
                return Some(Op::Unsigned(operator));
            }
            _ => return None,
        };
        a.exact(exact, b).fits().then_some(Op::Binary(exact))
    }

    /// Returns the result of a test, if what is known decides it.
    fn decide(&self, op: Op, a: Value, b: Value) -> Option<bool> {
        let (left, right) = (self.range(a), self.range(b));
        let order = |is_strict: bool| {
            let fails = || self.is_ordered(b, a, !is_strict, MOST_LINKS).then_some(false);
            self.is_ordered(a, b, is_strict, MOST_LINKS).then_some(true).or_else(fails)
        };
        let are_equal = || {
            let are_one_number = left == right && left.0 == left.1;
            if left.meet(right).is_empty() { Some(false) } else { are_one_number.then_some(true) }
        };
        match op {
            Op::Binary(Binary::Less) => order(true),
            Op::Binary(Binary::LessOrEqual) => order(false),
            Op::Below if left.0 >= 0 && right.0 >= 0 => order(true),
            Op::Binary(Binary::Equal) => are_equal(),
            Op::Binary(Binary::NotEqual) => are_equal().map(|holds| !holds),
            Op::Overflows(operator, _) => left.exact(operator, right).fits().then_some(false),
            _ => None,
        }
    }

    /// Returns whether `a` is known to be less than `b`, or if the order need not be strict, at most `b`.
    fn is_ordered(&self, a: Value, b: Value, is_strict: bool, links: u32) -> bool {
        if (a == b && !is_strict) || self.range(a).1 + i128::from(is_strict) <= self.range(b).0 {
            return true;
        }
        let mut bounds = self.bounds[a.index()].iter().rev().take(MOST_BOUNDS);
        links > 0 && bounds.any(|&(bound, is_less)| self.is_ordered(bound, b, is_strict && !is_less, links - 1))
    }

    /// Notes what a result is at most.
    fn note_order(&mut self, result: Value, operator: Binary, a: Value, b: Value) {
        let (left, right) = (self.range(a), self.range(b));
        match operator {
            Binary::Subtract if right.0 >= 0 => self.bound(result, (a, right.0 > 0)),
            Binary::Add if right.1 <= 0 => self.bound(result, (a, right.1 < 0)),
            Binary::Add if right == Interval::of(1) => {
                let above = Vec::from_iter(self.bounds[a.index()].iter().rev().take(MOST_BOUNDS).copied());
                for (bound, _) in above.into_iter().filter(|&(_, is_less)| is_less) {
                    self.bound(result, (bound, false));
                }
            }
            Binary::Remainder if right.0 > 0 => self.bound(result, (b, true)),
            Binary::Divide | Binary::ShiftRight if left.0 >= 0 && right.0 >= 0 => self.bound(result, (a, false)),
            Binary::And if right.0 >= 0 => self.bound(result, (b, false)),
            _ => {}
        }
    }

    fn bound(&mut self, value: Value, bound: Bound) {
        self.bounds[value.index()].push(bound);
        self.undo.push(Undo::Bound(value));
    }

    /// An interval that contradicts what is known is ignored, since its code cannot run.
    fn narrow(&mut self, value: Value, range: Interval) {
        let (before, after) = (self.range(value), self.range(value).meet(range));
        if after != before && !after.is_empty() {
            self.undo.push(Undo::Range(value, before));
            self.ranges[value.index()] = after;
        }
    }

    fn assume(&mut self, condition: Value, holds: bool) {
        self.narrow(condition, if holds { self.range(condition).without(0) } else { Interval::of(0) });
        let &[a, b] = &self.graph[condition].args[..] else { return };
        match (self.graph[condition].op, holds) {
            (Op::Binary(Binary::Less), true) => self.assume_order(a, b, true),
            (Op::Binary(Binary::Less), false) => self.assume_order(b, a, false),
            (Op::Binary(Binary::LessOrEqual), true) => self.assume_order(a, b, false),
            (Op::Binary(Binary::LessOrEqual), false) => self.assume_order(b, a, true),
            (Op::Below, true) if self.range(b).0 >= 0 => {
                self.narrow(a, Interval(0, Interval::INT.1));
                self.assume_order(a, b, true);
            }
            (Op::Binary(Binary::Equal), true) | (Op::Binary(Binary::NotEqual), false) => {
                self.narrow(a, self.range(b));
                self.narrow(b, self.range(a));
            }
            (Op::Binary(Binary::Equal), false) | (Op::Binary(Binary::NotEqual), true) => {
                if let Some(number) = self.graph.as_int(b) {
                    self.narrow(a, self.range(a).without(number.into()));
                }
            }
            _ => {}
        }
    }

    fn assume_order(&mut self, lesser: Value, greater: Value, is_strict: bool) {
        let gap = i128::from(is_strict);
        self.narrow(lesser, Interval(Interval::INT.0, self.range(greater).1 - gap));
        self.narrow(greater, Interval(self.range(lesser).0 + gap, Interval::INT.1));
        self.bound(lesser, (greater, is_strict));
    }
}
