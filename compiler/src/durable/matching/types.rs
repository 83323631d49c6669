//! Matches types by their names, variants by theirs, and fields by theirs.

use super::{Matched, Matcher, entry};
use crate::bytecode::{Field, TypeId, TypeKind, Variant};
use crate::durable::catalog::Member;
use crate::durable::describe::saved_fields;
use crate::stack::deeper;

/// What a stored variant has become.
pub struct VariantMatch {
    pub tag: usize,
    /// For each stored field, the number of its type and its new position. Hidden fields are counted last.
    pub fields: Vec<(u32, usize)>,
}

impl Matcher<'_> {
    /// Returns the type that has the name of a stored one. Its fields may differ.
    pub fn ty(&mut self, number: u32) -> Matched<TypeId> {
        if let Some(known) = self.types.get(&number) {
            return known.clone();
        }
        let old = entry(&self.old.types, number)?;
        let arguments = deeper(|| self.all_types(&old.arguments));
        let found =
            arguments.and_then(|arguments| match self.types_by_name.get(&(old.head.as_str(), &arguments[..])) {
                Some(&ty) => Ok(ty),
                None => Err(format!("the new source has no value of the type `{}`", old.name)),
            });
        self.types.insert(number, found.clone());
        found
    }

    pub(super) fn all_types(&mut self, numbers: &[u32]) -> Matched<Vec<TypeId>> {
        numbers.iter().map(|&number| self.ty(number)).collect()
    }

    pub(super) fn is_type(&mut self, number: u32, ty: TypeId) -> bool {
        self.ty(number).is_ok_and(|found| found == ty)
    }

    /// Returns the words for a type that is not what it was: "was `int`, and is now `string`".
    pub(super) fn change_of_type(&self, number: u32, ty: TypeId) -> String {
        let old = entry(&self.old.types, number).map_or("?", |old| &old.name);
        format!("was `{old}`, and is now `{}`", self.program.types[ty].name)
    }

    /// Returns the numbers of the type arguments of a stored type.
    pub fn type_arguments(&self, number: u32) -> Matched<Vec<u32>> {
        Ok(entry(&self.old.types, number)?.arguments.clone())
    }

    /// Matches each variant of a stored tuple, struct or enum. Any other type has none.
    pub fn variants(&mut self, number: u32) -> Matched<Vec<VariantMatch>> {
        let (old, ty, program) = (entry(&self.old.types, number)?, self.ty(number)?, self.program);
        let variants = match &program.types[ty].kind {
            TypeKind::Aggregate(aggregate) => &aggregate.variants[..],
            _ => &[],
        };
        if variants.is_empty() != old.variants.is_empty() {
            return Err(format!("`{}` has become another kind of type", old.name));
        }
        let variant = |(name, fields): &(String, Vec<Member>)| {
            let Some(tag) = variants.iter().position(|variant| variant.name == *name) else {
                return Err(format!("`{}` has lost its variant `{name}`", old.name));
            };
            let owner = if variants.len() == 1 { old.name.clone() } else { format!("{}.{name}", old.name) };
            Ok(VariantMatch { tag, fields: self.fields(&owner, fields, &variants[tag])? })
        };
        old.variants.iter().map(variant).collect()
    }

    fn fields(&mut self, owner: &str, old: &[Member], variant: &Variant) -> Matched<Vec<(u32, usize)>> {
        let new: Vec<&Field> = saved_fields(variant).collect();
        let label = |name: &str, position: usize| if name.is_empty() { position.to_string() } else { name.into() };
        let mut fields = Vec::new();
        for (rank, (name, number)) in old.iter().enumerate() {
            let name = label(name, rank);
            let Some(position) = (0..new.len()).find(|&position| label(&new[position].name, position) == name) else {
                return Err(format!("`{owner}` has lost its field `{name}`"));
            };
            if !self.is_type(*number, new[position].ty) {
                return Err(format!(
                    "the field `{name}` of `{owner}` {}",
                    self.change_of_type(*number, new[position].ty)
                ));
            }
            fields.push((*number, position));
        }
        for (position, field) in new.iter().enumerate() {
            if field.default.is_none() && !fields.iter().any(|&(_, filled)| filled == position) {
                return Err(format!("the new field `{}` of `{owner}` has no default", label(&field.name, position)));
            }
        }
        Ok(fields)
    }
}
