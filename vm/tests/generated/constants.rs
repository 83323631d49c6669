//! Writes constants and defaults. The plain form has neither, and spells out the value wherever it is used.

use crate::features::Feature;
use crate::literals::{annotated, empty};
use crate::marks::line;
use crate::types::{Head, Type, commas, tuple};
use crate::writer::Writer;

/// Expressions that return `@` and have no effect, but do not fold.
const COMPUTATIONS: [&str; 6] = [
    "same(@)",
    "[@].map(same)[0]",
    "numbered(@)[3]",
    "(fn() { @ })()",
    "(match [@] { items if LIMIT > 0 => items[0], _ => throw \"never\" })",
    "(try { refuse(true, \"always\"); None } catch _ { Some(@) }).unwrap()",
];

const MAX_DEPTH: u32 = 3;

impl Writer {
    /// A use of a constant, which is declared for it unless an earlier one serves.
    pub(crate) fn constant(&mut self, ty: &Type) -> Option<String> {
        if ty.is_generic() {
            return None;
        }
        if let Some(known) = self.known_constant(ty).filter(|_| self.chance(50)) {
            return Some(known);
        }
        let value = self.default_value(ty)?;
        let (feature, computed) = match self.chance(50) {
            true => (Feature::ComputedConstant, self.one_of(&COMPUTATIONS).replace('@', &annotated(ty, &value))),
            false => (Feature::FoldedConstant, value.clone()),
        };
        let annotation = if ty.arguments.is_empty() && self.chance(50) { String::new() } else { format!(": {ty}") };
        let name = self.name(&format!("K{}x", self.seed));
        self.items += &line(&format!("«const {name}{annotation} = {computed};¦»"));
        let usage = format!("{feature}«{name}¦{}»", annotated(ty, &value));
        self.constants.push((ty.clone(), usage.clone()));
        Some(usage)
    }

    fn known_constant(&mut self, ty: &Type) -> Option<String> {
        let known = Vec::from_iter(self.constants.iter().filter(|(own, _)| own == ty).map(|(_, usage)| usage.clone()));
        self.pick(&known)
    }

    /// The name of a new constant that can stand in a pattern, and its value.
    pub(crate) fn folded_int(&mut self) -> (String, u32) {
        let (name, value) = (self.name(&format!("K{}x", self.seed)), self.rng.u32(..4));
        self.items += &line(&format!("«const {name} = (LIMIT + {value}) % LIMIT;¦»"));
        (format!("{}{name}", Feature::FoldedConstant), value)
    }

    /// An expression that may be a default. Its type has to come from elsewhere.
    pub(crate) fn default_value(&mut self, ty: &Type) -> Option<String> {
        self.value_within(ty, MAX_DEPTH)
    }

    fn value_within(&mut self, ty: &Type, depth: u32) -> Option<String> {
        if let Some(known) = self.known_constant(ty).filter(|_| self.chance(30)) {
            return Some(known);
        }
        let is_declared = |head| match head {
            Head::Declared { index, .. } => index < self.declarations.len(),
            _ => true,
        };
        let must_be_empty = depth == 0 || ty.is_generic() || ty.mentions(&|head| !is_declared(head));
        if let Some(empty) = empty(ty).filter(|_| must_be_empty || ty.head == Head::Set || self.chance(20)) {
            return Some(empty.into());
        }
        if ty.is_generic() || (must_be_empty && depth > 0) {
            return None;
        }
        let depth = depth.saturating_sub(1);
        let parts = |this: &mut Writer, types: &[Type]| -> Option<Vec<String>> {
            types.iter().map(|part| this.value_within(part, depth)).collect()
        };
        Some(match ty.head {
            Head::Int => self.one_of(&["7", "0", "-3", "LIMIT * 2", "(1 << 40) | 5", "«0o17¦15»"]).into(),
            Head::Float => self.one_of(&["2.5", "-0.0", "1.0 / 4.0"]).into(),
            Head::Bool => self.one_of(&["true", "LIMIT > 9", "!false && true"]).into(),
            Head::String => {
                self.one_of(&["\"\"", "\"a\"", "\"a default text\"", "\"joined \" + \"as it folds\""]).into()
            }
            Head::Bytes => "bytes.new()".into(),
            Head::List => {
                let items = vec![ty.arguments[0].clone(); self.rng.usize(1..3)];
                format!("[{}]", commas(parts(self, &items)?))
            }
            Head::Map => format!("[{}]", parts(self, &ty.arguments)?.join(": ")),
            Head::Option => format!("Some({})", parts(self, &ty.arguments)?[0]),
            Head::Tuple => tuple(parts(self, &ty.arguments)?),
            Head::Function { .. } => self.named_function(ty)?,
            Head::Declared { .. } => {
                let variants = self.variants(ty);
                let index = if depth == 0 { 0 } else { self.rng.usize(..variants.len()) };
                let fields = parts(self, &variants[index])?;
                self.full_case(ty, index, fields)
            }
            Head::Set | Head::Generator | Head::Parameter(_) => return None,
        })
    }
}
