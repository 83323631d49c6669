//! Builds operators, each after the checks that it needs. The interpreter's file of this name says what they mean.

use kl_compiler::bytecode::{Binary, Reg, Unary};

use super::builder::Builder;
use crate::abi::Trap;
use crate::engines::jit::ssa::{Header, Op, Sign, Value};

impl Builder<'_> {
    pub(super) fn unary(&mut self, to: Reg, operator: Unary, operand: Reg) {
        let x = self.word(operand);
        let result = match operator {
            Unary::Negate => {
                let zero = self.int(0);
                self.check_overflow(Binary::Subtract, zero, x);
                self.apply(Binary::Subtract, zero, x)
            }
            Unary::Not => self.apply_int(Binary::Equal, x, 0),
            Unary::Tag => self.tag(operand),
            Unary::Length => {
                self.add(Op::Header(Header::Length, self.class(self.function.registers[operand].ty, 0)), &[x])
            }
            Unary::ToFloat | Unary::FloatNegate | Unary::FloatAbs | Unary::Sqrt => {
                self.add_of_kind(self.type_of(to).words[0], Op::Unary(operator), &[x])
            }
        };
        self.set_word(to, result);
    }

    pub(super) fn binary(&mut self, to: Reg, operator: Binary, left: Reg, right: Reg) {
        let (a, b) = (self.word(left), self.word(right));
        match operator {
            Binary::Add | Binary::Subtract | Binary::Multiply => self.check_overflow(operator, a, b),
            Binary::Divide | Binary::Remainder => self.check_division(operator, a, b),
            Binary::ShiftLeft | Binary::ShiftRight => {
                let most = self.int(63);
                let is_outside = self.add(Op::Below, &[most, b]);
                self.fail_if(is_outside, Trap::Shift);
            }
            _ => {}
        }
        let result = self.add_of_kind(self.type_of(to).words[0], Op::Binary(operator), &[a, b]);
        self.set_word(to, result);
    }

    fn check_overflow(&mut self, operator: Binary, a: Value, b: Value) {
        let overflows = self.add(Op::Overflows(operator, Sign::Unknown), &[a, b]);
        self.fail_if(overflows, Trap::Overflow);
    }

    fn check_division(&mut self, operator: Binary, a: Value, b: Value) {
        if self.graph.as_int(b).is_some_and(|divisor| divisor > 0) {
            return;
        }
        let is_zero = self.apply_int(Binary::Equal, b, 0);
        self.fail_if(is_zero, Trap::DivideByZero);
        if operator == Binary::Divide {
            let is_least = self.apply_int(Binary::Equal, a, i64::MIN);
            let is_minus_one = self.apply_int(Binary::Equal, b, -1);
            let overflows = self.apply(Binary::And, is_least, is_minus_one);
            self.fail_if(overflows, Trap::Overflow);
        }
    }
}
