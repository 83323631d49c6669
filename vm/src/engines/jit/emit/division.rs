//! Emits division and remainder, without a division of 64 bits where that can be avoided.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::Binary;

use super::emitter::Emitter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operands {
    Signed,
    NotNegative,
}

/// Returns a multiplier and a shift for a divisor that is above 2 and no power of two. The high word of the multiplier's
/// product with any `int`, shifted right, is their quotient rounded down, or one less for a negative multiple.
///
/// The multiplier is too large by `excess / divisor`. The method is Granlund and Montgomery's.
fn reciprocal(divisor: u64) -> (u64, u32) {
    let with_shift = |shift: u32| {
        let power = 1_u128 << (64 + shift);
        let multiplier = power / u128::from(divisor) + 1;
        let excess = multiplier * u128::from(divisor) - power;
        (excess <= 2 << shift).then_some((multiplier as u64, shift))
    };
    (0..=divisor.ilog2()).find_map(with_shift).expect("the excess is below the divisor, so the last shift will do")
}

impl Emitter<'_> {
    /// `operator` is `Divide` or `Remainder`, and `divisor` is what `b` is, if that is a constant.
    pub(super) fn divide(
        &mut self,
        operator: Binary,
        operands: Operands,
        a: Value,
        b: Value,
        divisor: Option<i64>,
    ) -> Value {
        match divisor {
            _ if self.optimise_for_size => self.plain_division(operator, operands, a, b),
            Some(divisor @ 3..) if divisor.count_ones() > 1 => {
                self.by_reciprocal(operator, operands, a, divisor as u64)
            }
            Some(_) => self.plain_division(operator, operands, a, b),
            None => {
                // On many processors a division of 32 bits is several times as quick.
                let both = self.builder.ins().bor(a, b);
                let high_bits = self.builder.ins().ushr_imm_s(both, 32);
                let narrow = |this: &mut Self| {
                    let [a, b] = [a, b].map(|operand| this.builder.ins().ireduce(I32, operand));
                    let result = this.plain_division(operator, Operands::NotNegative, a, b);
                    this.builder.ins().uextend(I64, result)
                };
                self.cold_if(high_bits, |this| this.plain_division(operator, operands, a, b), narrow)
            }
        }
    }

    fn plain_division(&mut self, operator: Binary, operands: Operands, a: Value, b: Value) -> Value {
        match (operator, operands) {
            (Binary::Divide, Operands::Signed) => self.builder.ins().sdiv(a, b),
            (Binary::Divide, Operands::NotNegative) => self.builder.ins().udiv(a, b),
            (_, Operands::Signed) => self.builder.ins().srem(a, b),
            (_, Operands::NotNegative) => self.builder.ins().urem(a, b),
        }
    }

    /// Cranelift does this too, but in a longer chain of steps: it takes the sign from the quotient, and cannot know that a
    /// number without a sign has only 63 bits.
    fn by_reciprocal(&mut self, operator: Binary, operands: Operands, a: Value, divisor: u64) -> Value {
        let (multiplier, shift) = reciprocal(divisor);
        let (factor, shift) = (self.int(multiplier as i64), i64::from(shift));
        let quotient = if operands == Operands::NotNegative {
            let high = self.builder.ins().umulhi(a, factor);
            self.builder.ins().ushr_imm_s(high, shift)
        } else {
            let mut high = self.builder.ins().smulhi(a, factor);
            if (multiplier as i64) < 0 {
                high = self.builder.ins().iadd(high, a);
            }
            let rounded_down = self.builder.ins().sshr_imm_s(high, shift);
            let sign = self.builder.ins().sshr_imm_s(a, 63);
            self.builder.ins().isub(rounded_down, sign)
        };
        if operator == Binary::Divide {
            return quotient;
        }
        if (divisor + 1).is_power_of_two() {
            let one_too_many = self.builder.ins().ishl_imm_s(quotient, i64::from((divisor + 1).ilog2()));
            let raised = self.builder.ins().iadd(a, quotient);
            return self.builder.ins().isub(raised, one_too_many);
        }
        let multiple = self.builder.ins().imul_imm_s(quotient, divisor as i64);
        self.builder.ins().isub(a, multiple)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reciprocal_divides_every_int() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = Vec::from_iter((0..2000).map(|_| rng.i64(0..) >> rng.u32(..62)));
        for divisor in (3..2000).chain([i64::MAX]).chain(random).filter(|each| each.count_ones() > 1) {
            let (multiplier, shift) = reciprocal(divisor as u64);
            let multiples = [i64::MAX, i64::MIN, rng.i64(..), 0].map(|int| int / divisor * divisor);
            let near = multiples.into_iter().flat_map(|int| [int.saturating_sub(1), int, int.saturating_add(1)]);
            for int in near.chain([i64::MAX, i64::MIN]) {
                let rounded_down = ((i128::from(int) * i128::from(multiplier)) >> (64 + shift)) as i64;
                assert_eq!(rounded_down - (int >> 63), int / divisor, "{int} / {divisor}");
            }
        }
    }
}
