//! Translates operators. The interpreter's file of this name says what they mean.

use std::ops::{Add, Mul, Sub};

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Binary, Reg, Unary};
use kl_runtime::value::MAX_BYTES;
use kl_runtime::value::object::offset;

use super::emitter::{Emitter, MemoryKind};
use super::facts::Interval;
use crate::abi::Trap;

fn flagged((result, overflowed): (Value, Value)) -> (Value, Option<Value>) {
    (result, Some(overflowed))
}

impl Emitter<'_> {
    pub(super) fn unary(&mut self, to: Reg, operator: Unary, operand: Reg) {
        let x = self.word(operand);
        let result = match operator {
            Unary::Negate => {
                let zero = self.int(0);
                self.checked(Binary::Subtract, zero, x)
            }
            Unary::Not => self.builder.ins().bxor_imm_s(x, 1),
            Unary::ToFloat => self.builder.ins().fcvt_from_sint(F64, x),
            Unary::FloatNegate => self.builder.ins().fneg(x),
            Unary::FloatAbs => self.builder.ins().fabs(x),
            Unary::Sqrt => self.builder.ins().sqrt(x),
            Unary::Tag => self.tag(operand),
            Unary::Length => {
                let len = self.load(MemoryKind::List, x, offset::LIST_LEN);
                self.within(len, Interval(0, MAX_BYTES as i128))
            }
        };
        self.set_word(to, result);
    }

    pub(super) fn binary(&mut self, to: Reg, operator: Binary, left: Reg, right: Reg) {
        let (a, b) = (self.word(left), self.word(right));
        let result = match operator {
            Binary::Add | Binary::Subtract | Binary::Multiply => self.checked(operator, a, b),
            Binary::Divide | Binary::Remainder => self.divide(operator, a, b),
            Binary::ShiftLeft | Binary::ShiftRight => self.shift(operator, a, b),
            Binary::WrappingAdd => self.builder.ins().iadd(a, b),
            Binary::WrappingSubtract => self.builder.ins().isub(a, b),
            Binary::WrappingMultiply => self.builder.ins().imul(a, b),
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
        };
        self.set_word(to, result);
    }

    fn compare(&mut self, condition: IntCC, a: Value, b: Value) -> Value {
        let differences = self.range(a).combine(self.range(b), i128::sub);
        match (condition, differences) {
            (IntCC::SignedLessThan, Interval(_, ..0)) | (IntCC::SignedLessThanOrEqual, Interval(_, ..=0)) => {
                self.int(1)
            }
            (IntCC::SignedLessThan, Interval(0.., _)) | (IntCC::SignedLessThanOrEqual, Interval(1.., _)) => self.int(0),
            _ => {
                let holds = self.builder.ins().icmp(condition, a, b);
                self.builder.ins().uextend(I64, holds)
            }
        }
    }

    fn compare_floats(&mut self, condition: FloatCC, a: Value, b: Value) -> Value {
        let holds = self.builder.ins().fcmp(condition, a, b);
        self.builder.ins().uextend(I64, holds)
    }

    fn range(&self, value: Value) -> Interval {
        self.facts.range(&self.builder.func.dfg, value)
    }

    fn within(&mut self, value: Value, range: Interval) -> Value {
        self.facts.narrow(&self.builder.func.dfg, value, range);
        value
    }

    /// Emits arithmetic that fails on overflow.
    ///
    /// Cranelift moves an overflow flag to a register before it branches on it. Where the sign of an operand is known,
    /// one comparison does instead: the result has overflowed if it went the wrong way.
    fn checked(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        let (left, right) = (self.range(a), self.range(b));
        let (range, wrong_way) = match operator {
            Binary::Add if left.0 >= 0 && right.0 < 0 => return self.checked(operator, b, a),
            Binary::Add => (left.combine(right, i128::add), Some(IntCC::SignedLessThan)),
            Binary::Subtract => (left.combine(right, i128::sub), Some(IntCC::SignedGreaterThan)),
            _ => (left.combine(right, i128::mul), None),
        };
        let wrong_way = wrong_way.filter(|_| right.0 >= 0);
        let instruction = self.builder.ins();
        let (result, overflowed) = match (operator, range.fits() || wrong_way.is_some()) {
            (Binary::Add, true) => (instruction.iadd(a, b), None),
            (Binary::Subtract, true) => (instruction.isub(a, b), None),
            (_, true) => (instruction.imul(a, b), None),
            (Binary::Add, false) => flagged(instruction.sadd_overflow(a, b)),
            (Binary::Subtract, false) => flagged(instruction.ssub_overflow(a, b)),
            (_, false) => flagged(instruction.smul_overflow(a, b)),
        };
        let compared =
            wrong_way.filter(|_| !range.fits()).map(|condition| self.builder.ins().icmp(condition, result, a));
        if let Some(overflowed) = overflowed.or(compared) {
            self.fail_if(overflowed, Trap::Overflow);
        }
        self.within(result, range)
    }

    fn divide(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        let (left, right) = (self.range(a), self.range(b));
        if right.contains(0) {
            let is_zero = self.builder.ins().icmp_imm_s(IntCC::Equal, b, 0);
            self.fail_if(is_zero, Trap::DivideByZero);
        }
        if operator == Binary::Remainder {
            let remainder = self.builder.ins().srem(a, b);
            let greatest = right.0.abs().max(right.1.abs()) - 1;
            return self.within(remainder, Interval(if left.0 < 0 { -greatest } else { 0 }, greatest));
        }
        if right.contains(-1) {
            let least = self.builder.ins().bxor_imm_s(a, i64::MIN);
            let minus_one = self.builder.ins().bnot(b);
            let differences = self.builder.ins().bor(least, minus_one);
            let overflows = self.builder.ins().icmp_imm_s(IntCC::Equal, differences, 0);
            self.fail_if(overflows, Trap::Overflow);
        }
        self.builder.ins().sdiv(a, b)
    }

    fn shift(&mut self, operator: Binary, a: Value, count: Value) -> Value {
        if !matches!(self.range(count), Interval(0.., ..64)) {
            let is_outside = self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, count, 63);
            self.fail_if(is_outside, Trap::Shift);
        }
        if operator == Binary::ShiftLeft {
            self.builder.ins().ishl(a, count)
        } else {
            self.builder.ins().sshr(a, count)
        }
    }
}
