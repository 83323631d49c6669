//! Writes the values of structs and enums. The plain form gives every field in full.

use crate::features::Feature;
use crate::literals::annotated;
use crate::types::{Head, Type, commas, tuple};
use crate::writer::Writer;

impl Writer {
    /// The name of a struct, of `Some`, or of the variant of this index.
    pub(crate) fn case_name(&self, ty: &Type, index: usize) -> String {
        match ty.head {
            Head::Option => "Some".into(),
            head if self.is_struct(ty) => Type::simple(head).to_string(),
            head => format!("{}.V{index}", Type::simple(head)),
        }
    }

    /// A struct, `Some` or a variant with all of its fields in order, as a value or as a pattern.
    pub(crate) fn full_case(&self, ty: &Type, index: usize, fields: Vec<String>) -> String {
        let name = self.case_name(ty, index);
        match self.has_named_fields(ty, index) {
            true => format!("{name}({})", commas(fields.iter().enumerate().map(|(at, it)| format!("f{at}: {it}")))),
            false if fields.is_empty() => name,
            false => format!("{name}({})", commas(fields)),
        }
    }

    pub(crate) fn constructor(&mut self, ty: &Type) -> String {
        let mut variants = self.variants(ty);
        let index = self.rng.usize(..variants.len());
        let fields = variants.swap_remove(index);
        let is_recursive = fields.iter().any(|field| field.mentions(&|head| head == ty.head));
        if is_recursive && !self.has_room() {
            return self.simplest(ty);
        }
        self.budget -= 1;
        let value = if !self.has_named_fields(ty, index) {
            let values = fields.iter().map(|field| self.expression(field)).collect();
            self.full_case(ty, index, values)
        } else if self.is_struct(ty) && self.budget > 0 && self.chance(30) {
            self.struct_from_base(ty, &fields)
        } else {
            self.named_fields(ty, index, &fields)
        };
        if ty.arguments.is_empty() || index == 0 { value } else { annotated(ty, &value) }
    }

    /// The fields come in any order, and one with a default may be left out.
    fn named_fields(&mut self, ty: &Type, index: usize, fields: &[Type]) -> String {
        let (mut given, mut omitted) = (Vec::new(), String::new());
        for (at, default) in self.declared_variant(ty, index).unwrap().defaults.clone().into_iter().enumerate() {
            match default.filter(|_| self.chance(50)) {
                Some(default) => omitted += &format!("{}«¦f{at}: {default}, »", Feature::DefaultField),
                None => given.push(at),
            }
        }
        self.rng.shuffle(&mut given);
        let values = Vec::from_iter(given.iter().map(|&at| self.expression(&fields[at])));
        let feature = if self.is_struct(ty) { String::new() } else { Feature::NamedVariant.to_string() };
        let name = feature + &self.case_name(ty, index);
        if given.is_empty() || self.chance(75) {
            let written: String = given.iter().zip(values).map(|(at, value)| format!("f{at}: {value}, ")).collect();
            return format!("{name}({written}{omitted})");
        }
        let names = tuple(given.iter().map(|at| format!("f{at}")).collect());
        let written: String = given.iter().map(|at| format!("f{at}«¦: f{at}», ")).collect();
        format!("{}(match {} {{ {names} => {name}({written}{omitted}) }})", Feature::FieldShorthand, tuple(values))
    }

    fn struct_from_base(&mut self, ty: &Type, fields: &[Type]) -> String {
        let mut given = Vec::from_iter(0..fields.len());
        self.rng.shuffle(&mut given);
        given.truncate(self.rng.usize(..fields.len()).min(3));
        let written: String = given.iter().map(|&at| format!("«f{at}: ¦»{}, ", self.expression(&fields[at]))).collect();
        let base = self.expression(ty);
        let names = tuple(given.iter().map(|at| format!("f{at}")).chain(["base".into()]).collect());
        let field = |at| if given.contains(&at) { format!("f{at}") } else { format!("base.f{at}") };
        let (name, full) = (self.case_name(ty, 0), self.full_case(ty, 0, (0..fields.len()).map(field).collect()));
        format!("{}«{name}(¦(match (»{written}«..¦»{base}«)¦,) {{ {names} => {full} }})»", Feature::StructBase)
    }
}
