//! Emits the operators on numbers.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::F64;
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Binary, Unary};

use super::division::Operands;
use super::emitter::Emitter;
use crate::engines::jit::ssa::{self, Sign};

impl Emitter<'_> {
    pub(super) fn unary(&mut self, operator: Unary, x: Value) -> Value {
        match operator {
            Unary::ToFloat => self.builder.ins().fcvt_from_sint(F64, x),
            Unary::FloatNegate => self.builder.ins().fneg(x),
            Unary::FloatAbs => self.builder.ins().fabs(x),
            Unary::Sqrt => self.builder.ins().sqrt(x),
            Unary::Negate | Unary::Not | Unary::Tag | Unary::Length => unreachable!("{operator:?} is built of others"),
        }
    }

    /// `operands` are what `a` and `b` stand for in the graph.
    pub(super) fn binary(&mut self, operator: Binary, operands: &[ssa::Value], a: Value, b: Value) -> Value {
        if let Some(&(result, block)) = self.checked.get(&(operator.exact(), operands[0], operands[1]))
            && self.flow.dominates(block, self.block)
        {
            return result;
        }
        match operator {
            Binary::Add | Binary::WrappingAdd => self.builder.ins().iadd(a, b),
            Binary::Subtract | Binary::WrappingSubtract => self.builder.ins().isub(a, b),
            Binary::Multiply | Binary::WrappingMultiply => self.builder.ins().imul(a, b),
            Binary::Divide | Binary::Remainder => {
                self.divide(operator, Operands::Signed, a, b, self.graph.as_int(operands[1]))
            }
            Binary::ShiftLeft => self.builder.ins().ishl(a, b),
            Binary::ShiftRight => self.builder.ins().sshr(a, b),
            Binary::And => self.builder.ins().band(a, b),
            Binary::Xor => self.builder.ins().bxor(a, b),
            Binary::Or => self.builder.ins().bor(a, b),
            Binary::Equal => self.compare(IntCC::Equal, a, b),
            Binary::NotEqual => self.compare(IntCC::NotEqual, a, b),
            Binary::Less => self.compare(IntCC::SignedLessThan, a, b),
            Binary::LessOrEqual => self.compare(IntCC::SignedLessThanOrEqual, a, b),
            Binary::FloatAdd => self.builder.ins().fadd(a, b),
            Binary::FloatSubtract => self.builder.ins().fsub(a, b),
            Binary::FloatMultiply => self.builder.ins().fmul(a, b),
            Binary::FloatDivide => self.builder.ins().fdiv(a, b),
            Binary::FloatEqual => self.compare_floats(FloatCC::Equal, a, b),
            Binary::FloatNotEqual => self.compare_floats(FloatCC::NotEqual, a, b),
            Binary::FloatLess => self.compare_floats(FloatCC::LessThan, a, b),
            Binary::FloatLessOrEqual => self.compare_floats(FloatCC::LessThanOrEqual, a, b),
        }
    }

    pub(super) fn unsigned(&mut self, operator: Binary, operands: &[ssa::Value], a: Value, b: Value) -> Value {
        match operator {
            Binary::ShiftRight => self.builder.ins().ushr(a, b),
            _ => self.divide(operator, Operands::NotNegative, a, b, self.graph.as_int(operands[1])),
        }
    }

    /// Cranelift moves an overflow flag to a register before it branches on it. Where the second operand is not negative,
    /// one comparison does instead: the result has overflowed if it went the wrong way.
    pub(super) fn overflows(
        &mut self,
        operator: Binary,
        sign: Sign,
        operands: &[ssa::Value],
        a: Value,
        b: Value,
    ) -> Value {
        match (operator, self.graph.as_int(operands[0]), self.graph.as_int(operands[1])) {
            (Binary::Multiply, _, Some(factor @ 1..)) => return self.is_too_large_for(a, factor),
            (Binary::Multiply, Some(factor @ 1..), _) => return self.is_too_large_for(b, factor),
            (Binary::Add, Some(0..), None) => {
                return self.overflows(operator, Sign::NotNegative, &[operands[1], operands[0]], b, a);
            }
            _ => {}
        }
        let (result, overflowed) = match (operator, sign) {
            (Binary::Add, Sign::NotNegative) => {
                let sum = self.builder.ins().iadd(a, b);
                (sum, self.builder.ins().icmp(IntCC::SignedLessThan, sum, a))
            }
            (Binary::Subtract, Sign::NotNegative) => {
                let difference = self.builder.ins().isub(a, b);
                (difference, self.builder.ins().icmp(IntCC::SignedGreaterThan, difference, a))
            }
            (Binary::Add, _) => self.builder.ins().sadd_overflow(a, b),
            (Binary::Subtract, _) => self.builder.ins().ssub_overflow(a, b),
            _ => self.builder.ins().smul_overflow(a, b),
        };
        self.checked.insert((operator, operands[0], operands[1]), (result, self.block));
        self.truth(overflowed)
    }

    /// Returns whether a product with a constant overflows, without the multiplication, which can then be a shift or a sum.
    fn is_too_large_for(&mut self, number: Value, factor: i64) -> Value {
        let (least, greatest) = (i64::MIN / factor, i64::MAX / factor);
        let above_least = self.builder.ins().iadd_imm_s(number, least.wrapping_neg());
        let span = self.int(greatest.wrapping_sub(least));
        self.compare(IntCC::UnsignedGreaterThan, above_least, span)
    }

    pub(super) fn compare(&mut self, condition: IntCC, a: Value, b: Value) -> Value {
        let holds = self.builder.ins().icmp(condition, a, b);
        self.truth(holds)
    }

    pub(super) fn test_bits(&mut self, a: Value, b: Value, are_clear: bool) -> Value {
        let (common, zero) = (self.builder.ins().band(a, b), self.int(0));
        self.compare(if are_clear { IntCC::Equal } else { IntCC::NotEqual }, common, zero)
    }

    fn compare_floats(&mut self, condition: FloatCC, a: Value, b: Value) -> Value {
        let holds = self.builder.ins().fcmp(condition, a, b);
        self.truth(holds)
    }
}
