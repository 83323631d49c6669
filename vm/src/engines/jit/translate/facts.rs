//! What earlier checks and branches have shown about SSA values, so that later checks can be left out.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{DataFlowGraph, InstructionData, Opcode, Value};

/// Only the latest few facts of each kind are kept, so that a long block takes linear time.
const MOST_FACTS: usize = 16;

/// The facts that hold at one point of the code. They pass along an edge only if it is the only one into its block.
#[derive(Clone, Default)]
pub(super) struct Facts {
    /// Objects that have no other reference, until something may have retained one.
    pub(super) unique: Vec<Value>,
    /// Lists, each with an index that is within it. A list whose length changes becomes another SSA value.
    pub(super) within: Vec<(Value, Value)>,
    ranges: Vec<(Value, Interval)>,
}

/// The least and the greatest that an integer can be. The bounds are wide enough for any sum or product of two `int`s.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Interval(pub(super) i128, pub(super) i128);

impl Interval {
    const INT: Interval = Interval(i64::MIN as i128, i64::MAX as i128);

    pub(super) fn fits(self) -> bool {
        self.meet(Interval::INT) == self
    }

    pub(super) fn contains(self, value: i128) -> bool {
        (self.0..=self.1).contains(&value)
    }

    fn meet(self, other: Interval) -> Interval {
        Interval(self.0.max(other.0), self.1.min(other.1))
    }

    /// Returns the range of a sum, a difference or a product, whose extremes are at the corners.
    pub(super) fn combine(self, other: Interval, operate: fn(i128, i128) -> i128) -> Interval {
        let corners = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)];
        let results = corners.map(|(a, b)| operate(a, b));
        results
            .into_iter()
            .fold(Interval(results[0], results[0]), |all, each| Interval(all.0.min(each), all.1.max(each)))
    }
}

pub(super) fn remember<T>(facts: &mut Vec<T>, fact: T) {
    if facts.len() == MOST_FACTS {
        facts.remove(0);
    }
    facts.push(fact);
}

fn definition(graph: &DataFlowGraph, value: Value) -> Option<InstructionData> {
    Some(graph.insts[graph.value_def(value).inst()?])
}

impl Facts {
    pub(super) fn range(&self, graph: &DataFlowGraph, value: Value) -> Interval {
        if let Some(InstructionData::UnaryImm { opcode: Opcode::Iconst, imm }) = definition(graph, value) {
            return Interval(imm.bits().into(), imm.bits().into());
        }
        self.ranges.iter().rfind(|(known, _)| *known == value).map_or(Interval::INT, |&(_, range)| range)
    }

    /// Records that a value lies in a range. A range that contradicts the facts is ignored, since its code cannot run.
    pub(super) fn narrow(&mut self, graph: &DataFlowGraph, value: Value, range: Interval) {
        let before = self.range(graph, value);
        let after = before.meet(range);
        if after != before && after.0 <= after.1 {
            remember(&mut self.ranges, (value, after));
        }
    }

    /// Returns the facts on the side of a branch where its condition is `holds`.
    pub(super) fn given(&self, graph: &DataFlowGraph, condition: Value, holds: bool) -> Facts {
        let mut facts = self.clone();
        if let Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) = definition(graph, condition)
            && let Some(InstructionData::IntCompare { cond, args: [a, b], .. }) = definition(graph, arg)
        {
            let (lesser, greater, gap) = match (cond, holds) {
                (IntCC::SignedLessThan, true) => (a, b, 1),
                (IntCC::SignedLessThan, false) => (b, a, 0),
                (IntCC::SignedLessThanOrEqual, true) => (a, b, 0),
                (IntCC::SignedLessThanOrEqual, false) => (b, a, 1),
                _ => return facts,
            };
            facts.narrow(graph, lesser, Interval(Interval::INT.0, self.range(graph, greater).1 - gap));
            facts.narrow(graph, greater, Interval(self.range(graph, lesser).0 + gap, Interval::INT.1));
        }
        facts
    }
}
