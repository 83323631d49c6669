//! Folds one operation whose operands say enough of its result.

use kl_compiler::bytecode::Binary;

use crate::engines::interpreter::operators;
use crate::engines::jit::ssa::{Graph, Op, Value};

/// Replaces or removes a node if it can. Its arguments have been resolved.
pub(super) fn fold(graph: &mut Graph<'_>, value: Value) {
    let node = &graph[value];
    let is_gone = match (node.op, &node.args[..]) {
        (Op::Retain(_) | Op::Release | Op::Share, &[word, ..]) => graph[word].op.is_constant(),
        (Op::WriteBack(_), &[_, unique, object]) => unique == object,
        _ => false,
    };
    if is_gone {
        graph.remove(value);
    } else if let Some(result) = of_constants(graph, value).or_else(|| by_identity(graph, value)) {
        graph.replace(value, result);
    } else {
        test_low_bits(graph, value);
    }
}

/// Whether a remainder by a power of two is zero does not depend on the sign, so the remainder can do without one.
fn test_low_bits(graph: &mut Graph<'_>, value: Value) {
    if let (Op::Binary(operator @ (Binary::Equal | Binary::NotEqual)), &[remainder, zero]) =
        (graph[value].op, &graph[value].args[..])
        && let (Op::Binary(Binary::Remainder), &[number, divisor]) = (graph[remainder].op, &graph[remainder].args[..])
        && let (Some(0), Some(power @ 1..)) = (graph.as_int(zero), graph.as_int(divisor))
        && power.count_ones() == 1
    {
        let mask = graph.int(power - 1);
        graph[value].op = Op::TestBits { are_clear: operator == Binary::Equal };
        graph[value].args = smallvec::smallvec![number, mask];
    }
}

fn of_constants(graph: &mut Graph<'_>, value: Value) -> Option<Value> {
    let node = &graph[value];
    let int = |position: usize| graph.as_int(*node.args.get(position)?).map(|int| int as u64);
    let result = match (node.op, int(0)?, int(1)) {
        (Op::Binary(operator), a, Some(b)) => operators::binary(operator, a, b).ok()?,
        (Op::Overflows(operator, _), a, Some(b)) => operators::binary(operator, a, b).is_err().into(),
        (Op::Unsigned(Binary::ShiftRight), a, Some(b)) => a.wrapping_shr(b as u32),
        (Op::Below, a, Some(b)) => (a < b).into(),
        (Op::SwapBytes, a, _) => a.swap_bytes(),
        (Op::RecordTag, bare, _) => !bare,
        (Op::IsA(_), ..) => 0,
        _ => return None,
    };
    Some(graph.int(result as i64))
}

fn by_identity(graph: &mut Graph<'_>, value: Value) -> Option<Value> {
    use Binary::*;
    let node = &graph[value];
    match (node.op, &node.args[..]) {
        (Op::Select, &[condition, then, otherwise]) => match graph.as_int(condition) {
            Some(known) => Some(if known != 0 { then } else { otherwise }),
            None if then == otherwise => Some(then),
            None => {
                let arms = [then, otherwise].map(|arm| graph.as_int(arm));
                (arms == [Some(1), Some(0)] && is_truth(graph, condition)).then_some(condition)
            }
        },
        (Op::Binary(operator), &[a, b]) => match (operator, graph.as_int(a), graph.as_int(b)) {
            (Add | WrappingAdd | Subtract | WrappingSubtract | Or | Xor, _, Some(0)) => Some(a),
            (Add | WrappingAdd | Or | Xor, Some(0), _) => Some(b),
            (Multiply | WrappingMultiply | Divide, _, Some(1)) => Some(a),
            (And, Some(0), _) | (And, _, Some(0)) => Some(graph.int(0)),
            (Equal, _, Some(1)) | (NotEqual, _, Some(0)) | (And, _, Some(1)) if is_truth(graph, a) => Some(a),
            (And, Some(1), _) if is_truth(graph, b) => Some(b),
            (Equal | LessOrEqual, ..) if a == b => Some(graph.int(1)),
            (NotEqual | Less, ..) if a == b => Some(graph.int(0)),
            (Less, Some(0), _) if matches!(graph[b].op, Op::Object(_)) => Some(graph.int(1)),
            _ => None,
        },
        _ => None,
    }
}

/// Returns whether a value is known to be 0 or 1.
pub(super) fn is_truth(graph: &Graph<'_>, value: Value) -> bool {
    use Binary::*;
    matches!(
        graph[value].op,
        Op::Binary(Equal | NotEqual | Less | LessOrEqual | FloatEqual | FloatNotEqual | FloatLess | FloatLessOrEqual)
            | Op::Below
            | Op::TestBits { .. }
            | Op::Overflows(..)
            | Op::IsA(_)
            | Op::IsUnique(..)
            | Op::TextsAreEqual
    )
}
