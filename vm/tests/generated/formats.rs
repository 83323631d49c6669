//! Writes interpolations with a format. The plain form calls the functions in `reference.kl`.

use crate::features::Feature;
use crate::types::{Head, INT, STRING, Type};
use crate::writer::Writer;

const FILLS: [&str; 7] = ["", "", ".", "*", "é", "0", "<"];

/// A value, with the part of a format that says how it becomes text.
struct Conversion {
    value: String,
    /// The end of the format.
    format: String,
    /// The plain code around the value.
    before: &'static str,
    after: String,
}

impl Writer {
    pub(crate) fn formatted(&mut self, ty: &Type) -> Option<String> {
        (*ty == STRING).then(|| if self.chance(65) { self.formatted_number() } else { self.formatted_data() })
    }

    fn formatted_data(&mut self) -> String {
        let ty = self.data_type();
        let is_number = matches!(ty.head, Head::Int | Head::Float);
        let (value, width) = (self.expression(&ty), self.rng.u32(1..20));
        // A type parameter may stand for a number, so its alignment is always written.
        let (written, padding) = self.alignment(if is_number { ">" } else { "<" }, ty.is_generic());
        format!("{}«\"${{¦padded(str(»{value}«:{written}{width}}}\"¦), {padding}, {width})»", Feature::Format)
    }

    /// The fill and the alignment of a format, and the same as arguments for `padded`.
    fn alignment(&mut self, default: &str, is_required: bool) -> (String, String) {
        if !is_required && self.chance(40) {
            return (String::new(), format!("\" \", \"{default}\""));
        }
        let (fill, align) = (self.one_of(&FILLS), self.one_of(&["<", ">", "^"]));
        (format!("{fill}{align}"), format!("\"{}\", \"{align}\"", if fill.is_empty() { " " } else { fill }))
    }

    fn formatted_number(&mut self) -> String {
        let Conversion { value, format, before, after } = self.conversion();
        let (has_plus, width) = (self.chance(30), self.rng.u32(1..14));
        let sign = if has_plus { "+" } else { "" };
        let (start, padding) = if !format.starts_with(',') && self.chance(30) {
            (format!("{sign}0"), "\"0\", \"after the sign\"".into())
        } else {
            let (written, padding) = self.alignment(">", false);
            (written + sign, padding)
        };
        format!(
            "{}«\"${{¦padded(signed({before}»{value}«:{start}{width}{format}}}\"¦{after}, \"{sign}\"), {padding}, {width})»",
            Feature::Format
        )
    }

    fn conversion(&mut self) -> Conversion {
        let (int, digits) = (self.expression(&INT), self.rng.u32(..4));
        let float = format!("(({int} % 1000000).to_float() * 99.125)");
        let (value, format, before, after) = match self.rng.u32(..6) {
            0 => (int, String::new(), "str(", ")".into()),
            1 => (format!("{int}.wrapping_mul(54321)"), ",".into(), "grouped(str(", "))".into()),
            2 => (float, format!(".{digits}"), "", format!(".to_fixed({digits})")),
            3 => (float, format!(",.{digits}"), "grouped(", format!(".to_fixed({digits}))")),
            _ => {
                let (letter, after) = self.pick(&[("x", ", 16)"), ("X", ", 16).to_upper()"), ("b", ", 2)")]).unwrap();
                (format!("({int}.wrapping_mul(171) & 0xfffff)"), letter.into(), "in_radix(", after.into())
            }
        };
        Conversion { value, format, before, after }
    }
}
