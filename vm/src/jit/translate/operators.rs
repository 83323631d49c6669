//! Translates operators. The interpreter's file of this name says what they mean.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Value};
use kl_compiler::bytecode::{Binary, Reg, Unary};
use kl_runtime::value::object::offset;

use super::emitter::{Emitter, Memory};
use crate::context::Fault;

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
            Unary::Length => self.load(Memory::List, x, offset::LIST_LEN),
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
        let holds = self.builder.ins().icmp(condition, a, b);
        self.builder.ins().uextend(I64, holds)
    }

    fn compare_floats(&mut self, condition: FloatCC, a: Value, b: Value) -> Value {
        let holds = self.builder.ins().fcmp(condition, a, b);
        self.builder.ins().uextend(I64, holds)
    }

    fn known(&self, value: Value) -> Option<i64> {
        let graph = &self.builder.func.dfg;
        match graph.insts[graph.value_def(value).inst()?] {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.bits()),
            _ => None,
        }
    }

    /// Cranelift moves an overflow flag to a register before it branches on it. With a positive constant one
    /// comparison does instead: the result has overflowed if it went the wrong way.
    fn checked(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        let is_positive = |value| self.known(value).is_some_and(|constant| constant > 0);
        let (result, overflowed) = match (operator, is_positive(a), is_positive(b)) {
            (Binary::Add, true, false) => return self.checked(operator, b, a),
            (Binary::Add, _, true) => {
                let sum = self.builder.ins().iadd(a, b);
                (sum, self.builder.ins().icmp(IntCC::SignedLessThan, sum, a))
            }
            (Binary::Subtract, _, true) => {
                let difference = self.builder.ins().isub(a, b);
                (difference, self.builder.ins().icmp(IntCC::SignedGreaterThan, difference, a))
            }
            (Binary::Add, ..) => self.builder.ins().sadd_overflow(a, b),
            (Binary::Subtract, ..) => self.builder.ins().ssub_overflow(a, b),
            _ => self.builder.ins().smul_overflow(a, b),
        };
        self.fail_if(overflowed, Fault::Overflow);
        result
    }

    fn divide(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        if self.known(b).is_none_or(|divisor| divisor <= 0) {
            let is_zero = self.builder.ins().icmp_imm_s(IntCC::Equal, b, 0);
            self.fail_if(is_zero, Fault::DivideByZero);
            if operator == Binary::Divide {
                let (least, minus_one) = (self.builder.ins().bxor_imm_s(a, i64::MIN), self.builder.ins().bnot(b));
                let differences = self.builder.ins().bor(least, minus_one);
                let overflows = self.builder.ins().icmp_imm_s(IntCC::Equal, differences, 0);
                self.fail_if(overflows, Fault::Overflow);
            }
        }
        if operator == Binary::Divide { self.builder.ins().sdiv(a, b) } else { self.builder.ins().srem(a, b) }
    }

    fn shift(&mut self, operator: Binary, a: Value, count: Value) -> Value {
        if self.known(count).is_none_or(|count| !(0..64).contains(&count)) {
            let is_outside = self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, count, 63);
            self.fail_if(is_outside, Fault::Shift);
        }
        if operator == Binary::ShiftLeft {
            self.builder.ins().ishl(a, count)
        } else {
            self.builder.ins().sshr(a, count)
        }
    }
}
