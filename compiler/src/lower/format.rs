//! Lowers the format in an interpolation: a number becomes text, and any value is then padded.

use super::builder::Builder;
use crate::bytecode::*;
use crate::tree::{Expr, Format};

impl<'t> Builder<'_, 't> {
    pub(super) fn formatted(&mut self, to: Reg, value: &'t Expr, format: &Format) {
        let mut value = self.expression(value);
        let is_number = matches!(self.type_of(value), TypeId::INT | TypeId::FLOAT);
        if format.numeric_sign().is_some() || format.digits.is_some() || format.radix.is_some() {
            value = self.number_as_text(value, format);
            if format.width == 0 || format.zeros {
                return self.copy(to, value);
            }
        }
        let align = format.align.unwrap_or(if is_number { '>' } else { '<' });
        let [fill, align] = [format.fill.unwrap_or(' '), align].map(|sign| self.text(&sign.to_string()));
        let width = self.int(format.width.into());
        self.native_into(to, "format.pad", &[value, fill, align, width]);
    }

    fn number_as_text(&mut self, number: Reg, format: &Format) -> Reg {
        let [plus, grouped] = [format.plus, format.grouped].map(|flag| self.boolean(flag));
        let zero_width = self.int(if format.zeros { format.width.into() } else { 0 });
        let (native, last) = match self.type_of(number) {
            TypeId::INT => ("format.int", self.text(&String::from_iter(format.radix))),
            _ => ("format.float", self.int(format.digits.map_or(-1, i64::from))),
        };
        self.native(TypeId::STRING, native, &[number, plus, grouped, zero_width, last])
    }
}
