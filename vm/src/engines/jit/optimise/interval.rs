//! Intervals of integers, and the interval of each operation's result.

use kl_compiler::bytecode::Binary;
use kl_runtime::value::MAX_BYTES;

use super::fold::is_truth;
use crate::engines::jit::ssa::{Access, Graph, Header, Op, Value, Width};

/// The least and the greatest that an integer can be. The bounds are wide enough for any sum or product of two `int`s.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Interval(pub(super) i128, pub(super) i128);

impl Interval {
    pub(super) const INT: Interval = Interval(i64::MIN as i128, i64::MAX as i128);
    const POSITIVE: Interval = Interval(1, i64::MAX as i128);

    pub(super) fn of(int: i64) -> Interval {
        Interval(int.into(), int.into())
    }

    pub(super) fn fits(self) -> bool {
        self.meet(Interval::INT) == self
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 > self.1
    }

    pub(super) fn contains(self, value: i128) -> bool {
        (self.0..=self.1).contains(&value)
    }

    pub(super) fn meet(self, other: Interval) -> Interval {
        Interval(self.0.max(other.0), self.1.min(other.1))
    }

    pub(super) fn join(self, other: Interval) -> Interval {
        Interval(self.0.min(other.0), self.1.max(other.1))
    }

    /// Returns the interval without a number, if that is at one of its ends.
    pub(super) fn without(self, number: i128) -> Interval {
        Interval(self.0 + i128::from(self.0 == number), self.1 - i128::from(self.1 == number))
    }

    /// Returns an interval that holds a larger one, with each end that has moved taken so far that it can move only a few
    /// more times.
    pub(super) fn widen(self, larger: Interval) -> Interval {
        let least = [0, -1, Interval::INT.0].into_iter().find(|&bound| bound <= larger.0).unwrap_or(larger.0);
        let greatest = [-1, Interval::INT.1].into_iter().find(|&bound| bound >= larger.1).unwrap_or(larger.1);
        Interval(if larger.0 < self.0 { least } else { self.0 }, if larger.1 > self.1 { greatest } else { self.1 })
    }

    /// Returns the true results of a sum, a difference or a product, whose extremes are at the corners.
    pub(super) fn exact(self, operator: Binary, other: Interval) -> Interval {
        let operate = |(a, b): (i128, i128)| match operator {
            Binary::Add | Binary::WrappingAdd => a + b,
            Binary::Subtract | Binary::WrappingSubtract => a - b,
            _ => a * b,
        };
        let results = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)].map(operate);
        results.into_iter().fold(Interval(results[0], results[0]), |all, each| all.join(Interval(each, each)))
    }

    /// Returns the greatest number whose bits are all within the width of these, which are not negative.
    fn all_bits(self) -> i128 {
        (self.1 as u128 + 1).next_power_of_two() as i128 - 1
    }
}

/// Returns the interval of a node's result, given those of its operands.
pub(super) fn of_result(graph: &Graph<'_>, value: Value, range: impl Fn(Value) -> Interval) -> Interval {
    let node = &graph[value];
    let found = match (node.op, &node.args[..]) {
        _ if is_truth(graph, value) => Interval(0, 1),
        (Op::Binary(operator), &[a, b]) => signed(operator, range(a), range(b)),
        (Op::Unsigned(operator), &[a, b]) => unsigned(operator, range(a), range(b)),
        (Op::Select, &[_, a, b]) => range(a).join(range(b)),
        (Op::Header(Header::Length | Header::Room | Header::Capacity, _) | Op::MapLength(_), _) => {
            Interval(0, 2 * MAX_BYTES as i128)
        }
        (Op::Load(Access { width: Width::Byte, .. }), _) => Interval(0, 0xff),
        (Op::Unique(..) | Op::SetLength(..) | Op::NewRecord(_) | Op::BlankRecord(_), _) => Interval::POSITIVE,
        _ => Interval::INT,
    };
    if found.is_empty() || !found.fits() { Interval::INT } else { found }
}

fn signed(operator: Binary, a: Interval, b: Interval) -> Interval {
    let count = (b.0 == b.1 && (0..64).contains(&b.0)).then_some(b.0 as u32);
    match (operator, count) {
        (Binary::Add | Binary::Subtract | Binary::Multiply, _) => a.exact(operator, b).meet(Interval::INT),
        (Binary::WrappingAdd | Binary::WrappingSubtract | Binary::WrappingMultiply, _) => a.exact(operator, b),
        (Binary::Divide, _) if b.0 > 0 => Interval((a.0 / b.0).min(a.0 / b.1), (a.1 / b.0).max(a.1 / b.1)),
        (Binary::Remainder, _) => {
            let greatest = b.0.abs().max(b.1.abs()) - 1;
            Interval(a.0.clamp(-greatest.max(0), 0), a.1.clamp(0, greatest.max(0)))
        }
        (Binary::ShiftLeft, Some(count)) => Interval(a.0 << count, a.1 << count),
        (Binary::ShiftRight, Some(count)) => Interval(a.0 >> count, a.1 >> count),
        (Binary::ShiftRight, None) => a.join(Interval::of(0)),
        (Binary::And, _) if a.0 >= 0 && b.0 >= 0 => Interval(0, a.1.min(b.1)),
        (Binary::And, _) if a.0 >= 0 || b.0 >= 0 => Interval(0, if a.0 >= 0 { a.1 } else { b.1 }),
        (Binary::Or | Binary::Xor, _) if a.0 >= 0 && b.0 >= 0 => Interval(0, a.join(b).all_bits()),
        // Setting further bits of a negative number only brings it nearer to -1.
        (Binary::Or, _) if a.1 < 0 || b.1 < 0 => Interval(if a.1 < 0 { a.0 } else { b.0 }, -1),
        _ => Interval::INT,
    }
}

fn unsigned(operator: Binary, a: Interval, b: Interval) -> Interval {
    let not_negative = Interval(0, Interval::INT.1);
    match operator {
        _ if a.0 >= 0 && b.0 >= 0 => signed(operator, a, b),
        Binary::Divide | Binary::Remainder => signed(operator, not_negative, b).meet(not_negative),
        _ => Interval::INT,
    }
}
