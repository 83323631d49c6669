//! The natives of `int` and `float`, and of the modules `math` and `random`.

use kl_compiler::bytecode::{Binary, Inline, Unary};
use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::scheduler::Worker;

use super::format::fixed;
use crate::abi::{Utf8, natives, overflow};

pub(super) const INSTRUCTIONS: &[(&str, Inline)] = &[
    ("zero", Inline::Zero),
    ("int.to_float", Inline::Unary(Unary::ToFloat)),
    ("int.wrapping_add", Inline::Binary(Binary::WrappingAdd)),
    ("int.wrapping_sub", Inline::Binary(Binary::WrappingSubtract)),
    ("int.wrapping_mul", Inline::Binary(Binary::WrappingMultiply)),
    ("float.abs", Inline::Unary(Unary::FloatAbs)),
    ("float.sqrt", Inline::Unary(Unary::Sqrt)),
];

natives!(
    #[native("int.pow")]
    fn int_pow(base: i64, exponent: i64) -> Fallible<i64> {
        if exponent < 0 {
            return Err(Failure::new("value", format!("an `int` cannot be raised to the negative power {exponent}")));
        }
        // Past 64 only the exponent's parity can matter to a result that fits.
        base.checked_pow(exponent.min(64 + exponent % 2) as u32).ok_or_else(overflow)
    }

    #[native("float.to_int")]
    fn to_int(x: f64) -> Fallible<i64> {
        let fits = (i64::MIN as f64..-(i64::MIN as f64)).contains(&x);
        if fits { Ok(x as i64) } else { Err(Failure::new("value", format!("{x:?} does not fit in an `int`"))) }
    }

    #[native("float.to_fixed")]
    fn to_fixed(x: f64, digits: i64) -> Fallible<Utf8> {
        Utf8::new(fixed(x, digits)?)
    }

    #[native("float.remainder")]
    fn remainder(x: f64, divisor: f64) -> f64 {
        x % divisor
    }

    #[native("float.pow")]
    fn pow(x: f64, exponent: f64) -> f64 {
        x.powf(exponent)
    }

    #[native("float.floor")]
    fn floor(x: f64) -> f64 {
        x.floor()
    }

    #[native("float.ceil")]
    fn ceil(x: f64) -> f64 {
        x.ceil()
    }

    #[native("float.round")]
    fn round(x: f64) -> f64 {
        x.round()
    }

    #[native("math.sin")]
    fn sin(x: f64) -> f64 {
        x.sin()
    }

    #[native("math.cos")]
    fn cos(x: f64) -> f64 {
        x.cos()
    }

    #[native("math.tan")]
    fn tan(x: f64) -> f64 {
        x.tan()
    }

    #[native("math.asin")]
    fn asin(x: f64) -> f64 {
        x.asin()
    }

    #[native("math.acos")]
    fn acos(x: f64) -> f64 {
        x.acos()
    }

    #[native("math.atan")]
    fn atan(x: f64) -> f64 {
        x.atan()
    }

    #[native("math.exp")]
    fn exp(x: f64) -> f64 {
        x.exp()
    }

    #[native("math.ln")]
    fn ln(x: f64) -> f64 {
        x.ln()
    }

    #[native("math.log2")]
    fn log2(x: f64) -> f64 {
        x.log2()
    }

    #[native("math.log10")]
    fn log10(x: f64) -> f64 {
        x.log10()
    }

    #[native("math.atan2")]
    fn atan2(y: f64, x: f64) -> f64 {
        y.atan2(x)
    }

    #[native("random.int", step = false)]
    fn random_int(worker: &mut Worker, from: i64, to: i64) -> Fallible<i64> {
        if from >= to {
            return Err(Failure::new("value", format!("there is no number from {from} up to {to}")));
        }
        // The draws past the last whole multiple of the range would favour the low numbers.
        let range = to.abs_diff(from);
        let mut draws = std::iter::repeat_with(|| worker.random());
        let draw = draws.find(|draw| (draw - draw % range).checked_add(range - 1).is_some()).unwrap_or(0);
        Ok(from.wrapping_add_unsigned(draw % range))
    }

    #[native("random.float", step = false)]
    fn random_float(worker: &mut Worker) -> f64 {
        (worker.random() >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
    }
);
