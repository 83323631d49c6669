//! Writes literals. Each fixes its own type, so it can stand as a receiver.

use crate::callbacks::{closure_head, closure_mark};
use crate::features::Feature;
use crate::types::{Head, Type, commas, tuple};
use crate::writer::Writer;

/// Around the edges of immediates, of 32 bits and of the range.
#[rustfmt::skip]
const RARE_INTS: &[&str] = &[
    "(-1)", "(-7)", "63", "64", "255", "0x7fffffff", "0x80000000", "(-2147483649)", "4_294_967_296", "3037000500",
    "9223372036854775807", "(-9223372036854775807 - 1)",
];
const FLOATS: &[&str] = &["0.0", "1.0", "0.5", "2.5", "(-1.5)", "(-0.0)", "0.1", "1e18", "1.0e-3", "1e308"];
/// On both sides of the seven bytes that fit in a word.
const STRINGS: &[&str] =
    &["\"\"", "\"a\"", "\"a\"", "\"12\"", "\"seven b\"", "\"eight by\"", "\"a longer text\"", "\"é\\n€\"", "r\"\\d \""];

const OCTAL_INTS: &[&str] = &["«0o755¦493»", "«0o7¦7»", "«0o1_000¦512»"];
const RAW_STRINGS: &[&str] =
    &[r##"«r#"say "hi""#¦"say \"hi\""»"##, r###"«r##"a "# ${b} \n"##¦"a \"# \${b} \\n"»"###, r##"«r#""#¦""»"##];

/// Gives a type to code that does not fix its own.
pub(crate) fn annotated(ty: &Type, code: &str) -> String {
    format!("(match () {{ _ => {{ let typed: {ty} = {code}; typed }} }})")
}

/// A value without parts, whose type has to come from elsewhere.
pub(crate) fn empty(ty: &Type) -> Option<&'static str> {
    match ty.head {
        Head::List => Some("[]"),
        Head::Map => Some("[:]"),
        Head::Set => Some("Set.new()"),
        Head::Option => Some("None"),
        _ => None,
    }
}

impl Writer {
    /// What shrinking puts in place of an expression. It is also the key that most maps have.
    pub(crate) fn simplest(&self, ty: &Type) -> String {
        let part = |index: usize| self.simplest(&ty.arguments[index]);
        match ty.head {
            Head::Int => "1".into(),
            Head::Float => "1.0".into(),
            Head::Bool => "true".into(),
            Head::String => "\"a\"".into(),
            Head::Bytes => "\"a\".to_bytes()".into(),
            Head::List => format!("[{}]", part(0)),
            Head::Map => format!("[{}: {}]", part(0), part(1)),
            Head::Set => format!("Set.of([{}])", part(0)),
            Head::Option => format!("Some({})", part(0)),
            Head::Tuple => tuple((0..ty.arguments.len()).map(part).collect()),
            Head::Generator => format!("once({}, {})", part(0), part(1)),
            Head::Parameter(_) => "seed".into(),
            Head::Function { .. } => {
                let count = ty.arguments.len() - 1;
                format!("({}{} {{ {} }})", closure_mark(ty), closure_head(ty, &vec!["_".into(); count]), part(count))
            }
            Head::Declared { .. } => {
                let field = |(index, field)| match empty(field) {
                    Some(empty) if index > 0 || ty.arguments.is_empty() => empty.into(),
                    _ => self.simplest(field),
                };
                let fields = self.variants(ty).swap_remove(0);
                self.full_case(ty, 0, fields.iter().enumerate().map(field).collect())
            }
        }
    }

    pub(crate) fn literal(&mut self, ty: &Type) -> String {
        if let Some(empty) = empty(ty).filter(|_| self.chance(if ty.head == Head::Option { 25 } else { 5 })) {
            return annotated(ty, empty);
        }
        let count = if self.budget > 0 { self.rng.usize(1..4) } else { self.rng.usize(1..3) };
        let parts = &ty.arguments;
        match ty.head {
            Head::Int if self.chance(10) => self.one_of(RARE_INTS).into(),
            Head::Int if self.chance(3) => format!("{}{}", Feature::Octal, self.one_of(OCTAL_INTS)),
            Head::Int => self.rng.u32(..10).to_string(),
            Head::Float => self.one_of(FLOATS).into(),
            Head::Bool => self.rng.bool().to_string(),
            // A literal is never freed, so it would hide a wrong count.
            Head::String if self.chance(40) => format!("\"made at ${{{}}} o'clock\"", self.rng.u32(..10)),
            Head::String if self.chance(5) => format!("{}{}", Feature::RawString, self.one_of(RAW_STRINGS)),
            Head::String => self.one_of(STRINGS).into(),
            Head::Bytes if self.chance(10) => "bytes.new()".into(),
            Head::Bytes => format!("{}.to_bytes()", self.one_of(STRINGS)),
            Head::List => format!("[{}]", commas((0..count).map(|_| self.expression(&parts[0])))),
            Head::Set => format!("Set.of([{}])", commas((0..count).map(|_| self.expression(&parts[0])))),
            Head::Map => {
                let entry = |index| {
                    let key = if index == 0 { self.simplest(&parts[0]) } else { self.expression(&parts[0]) };
                    format!("{key}: {}", self.expression(&parts[1]))
                };
                format!("[{}]", commas((0..count).map(entry)))
            }
            Head::Option => format!("Some({})", self.expression(&parts[0])),
            Head::Tuple => tuple(parts.iter().map(|part| self.expression(part)).collect()),
            Head::Generator if self.budget > 0 => self.new_generator(ty, false),
            Head::Generator | Head::Parameter(_) => self.simplest(ty),
            Head::Function { .. } => self.closure(ty),
            Head::Declared { .. } => self.constructor(ty),
        }
    }
}
