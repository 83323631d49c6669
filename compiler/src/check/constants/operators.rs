//! Applies operators to literals, with the results that they have at run time.

use std::cmp::Ordering;

use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{BinaryOperator, Literal, Type, UnaryOperator};

pub(crate) enum FoldError {
    /// The operator does not take values of these types.
    Operands,
    Overflow,
    DivideByZero,
}

pub(crate) fn literal(written: ast::Literal<'_>, span: Span) -> Result<Literal, Diagnostic> {
    Ok(match written {
        ast::Literal::Float(value) => Literal::Float(value),
        ast::Literal::Bool(value) => Literal::Bool(value),
        ast::Literal::String(text) => Literal::String(text.into()),
        ast::Literal::Int { negative, magnitude } => {
            let value = if negative { -i128::from(magnitude) } else { i128::from(magnitude) };
            Literal::Int(value.try_into().map_err(|_| {
                Diagnostic::error("this number is too large for an `int`", span).help(format!(
                    "an `int` is from {} to {}",
                    i64::MIN,
                    i64::MAX
                ))
            })?)
        }
    })
}

pub(crate) fn type_of(value: &Literal) -> Type {
    match value {
        Literal::Int(_) => Type::INT,
        Literal::Float(_) => Type::FLOAT,
        Literal::Bool(_) => Type::BOOL,
        Literal::String(_) => Type::STRING,
    }
}

pub(crate) fn unary(operator: UnaryOperator, operand: &Literal) -> Result<Literal, FoldError> {
    match (operator, operand) {
        (UnaryOperator::Negate, Literal::Int(value)) => {
            value.checked_neg().map(Literal::Int).ok_or(FoldError::Overflow)
        }
        (UnaryOperator::Negate, Literal::Float(value)) => Ok(Literal::Float(-value)),
        (UnaryOperator::Not, Literal::Bool(value)) => Ok(Literal::Bool(!value)),
        _ => Err(FoldError::Operands),
    }
}

pub(crate) fn binary(operator: BinaryOperator, left: &Literal, right: &Literal) -> Result<Literal, FoldError> {
    use BinaryOperator::*;
    let order = match (left, right) {
        (Literal::Int(a), Literal::Int(b)) => a.partial_cmp(b),
        (Literal::Float(a), Literal::Float(b)) => a.partial_cmp(b),
        (Literal::Bool(a), Literal::Bool(b)) => a.partial_cmp(b),
        (Literal::String(a), Literal::String(b)) => a.partial_cmp(b),
        _ => return Err(FoldError::Operands),
    };
    Ok(match (operator, left, right) {
        (Equal, ..) => Literal::Bool(order.is_some_and(Ordering::is_eq)),
        (NotEqual, ..) => Literal::Bool(!order.is_some_and(Ordering::is_eq)),
        (Less, ..) => Literal::Bool(order.is_some_and(Ordering::is_lt)),
        (LessOrEqual, ..) => Literal::Bool(order.is_some_and(Ordering::is_le)),
        (Greater, ..) => Literal::Bool(order.is_some_and(Ordering::is_gt)),
        (GreaterOrEqual, ..) => Literal::Bool(order.is_some_and(Ordering::is_ge)),
        (And, &Literal::Bool(a), &Literal::Bool(b)) => Literal::Bool(a && b),
        (Or, &Literal::Bool(a), &Literal::Bool(b)) => Literal::Bool(a || b),
        (Add, Literal::String(a), Literal::String(b)) => Literal::String([&**a, &**b].concat().into()),
        (_, &Literal::Int(a), &Literal::Int(b)) => Literal::Int(int(operator, a, b)?),
        (_, &Literal::Float(a), &Literal::Float(b)) => Literal::Float(float(operator, a, b)?),
        _ => return Err(FoldError::Operands),
    })
}

fn int(operator: BinaryOperator, a: i64, b: i64) -> Result<i64, FoldError> {
    use BinaryOperator::*;
    let count = u32::try_from(b).ok();
    match operator {
        Divide | Remainder if b == 0 => return Err(FoldError::DivideByZero),
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        Divide => a.checked_div(b),
        Remainder => Some(a.wrapping_rem(b)),
        ShiftLeft => count.and_then(|count| a.checked_shl(count)),
        ShiftRight => count.and_then(|count| a.checked_shr(count)),
        BitAnd => Some(a & b),
        BitXor => Some(a ^ b),
        BitOr => Some(a | b),
        _ => return Err(FoldError::Operands),
    }
    .ok_or(FoldError::Overflow)
}

fn float(operator: BinaryOperator, a: f64, b: f64) -> Result<f64, FoldError> {
    match operator {
        BinaryOperator::Add => Ok(a + b),
        BinaryOperator::Subtract => Ok(a - b),
        BinaryOperator::Multiply => Ok(a * b),
        BinaryOperator::Divide => Ok(a / b),
        BinaryOperator::Remainder => Ok(a % b),
        _ => Err(FoldError::Operands),
    }
}
