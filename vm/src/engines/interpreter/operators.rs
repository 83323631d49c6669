//! The meaning of the operators on numbers and truth values.

use kl_compiler::bytecode::{Binary, Unary};
use kl_runtime::value::Word;

use crate::abi::Trap;

pub(super) fn unary(operator: Unary, word: Word) -> Result<Word, Trap> {
    let int = word as i64;
    let float = f64::from_bits(word);
    Ok(match operator {
        Unary::Negate => int.checked_neg().ok_or(Trap::Overflow)? as Word,
        Unary::Not => word ^ 1,
        Unary::ToFloat => (int as f64).to_bits(),
        Unary::FloatNegate => (-float).to_bits(),
        Unary::FloatAbs => float.abs().to_bits(),
        Unary::Sqrt => float.sqrt().to_bits(),
        Unary::Tag | Unary::Length => unreachable!("{operator:?} is not an operator on numbers"),
    })
}

#[inline]
pub(in crate::engines) fn binary(operator: Binary, left: Word, right: Word) -> Result<Word, Trap> {
    let (a, b) = (left as i64, right as i64);
    let (x, y) = (f64::from_bits(left), f64::from_bits(right));
    let fitting = |result: Option<i64>| result.map(|int| int as Word).ok_or(Trap::Overflow);
    Ok(match operator {
        Binary::Divide | Binary::Remainder if b == 0 => return Err(Trap::DivideByZero),
        Binary::ShiftLeft | Binary::ShiftRight if right >= 64 => return Err(Trap::Shift),
        Binary::Add => fitting(a.checked_add(b))?,
        Binary::Subtract => fitting(a.checked_sub(b))?,
        Binary::Multiply => fitting(a.checked_mul(b))?,
        Binary::Divide => fitting(a.checked_div(b))?,
        Binary::Remainder => a.wrapping_rem(b) as Word,
        Binary::ShiftLeft => left << right,
        Binary::ShiftRight => (a >> right) as Word,
        Binary::WrappingAdd => left.wrapping_add(right),
        Binary::WrappingSubtract => left.wrapping_sub(right),
        Binary::WrappingMultiply => left.wrapping_mul(right),
        Binary::And => left & right,
        Binary::Xor => left ^ right,
        Binary::Or => left | right,
        Binary::Equal => (a == b).into(),
        Binary::NotEqual => (a != b).into(),
        Binary::Less => (a < b).into(),
        Binary::LessOrEqual => (a <= b).into(),
        Binary::FloatAdd => (x + y).to_bits(),
        Binary::FloatSubtract => (x - y).to_bits(),
        Binary::FloatMultiply => (x * y).to_bits(),
        Binary::FloatDivide => (x / y).to_bits(),
        Binary::FloatEqual => (x == y).into(),
        Binary::FloatNotEqual => (x != y).into(),
        Binary::FloatLess => (x < y).into(),
        Binary::FloatLessOrEqual => (x <= y).into(),
    })
}
