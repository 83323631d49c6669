//! Chooses types, and declares structs, enums and aliases.

use crate::features::Feature;
use crate::marks::line;
use crate::types::{Head, INT, STRING, T, Type, UNIT, commas};
use crate::writer::{Declaration, IterMethod, Variant, Writer};

/// More fields than fit in the words of an unboxed value.
const LARGE: usize = 13;
/// Types grow from those in scope, and their literals with them.
const MAX_SIZE: usize = 16;

impl Writer {
    /// A type that can be sent, most often one that is in use already.
    pub(crate) fn any_type(&mut self) -> Type {
        let known = match self.rng.u32(..10) {
            0..4 => self.rng.choice(&self.scope.variables).map(|variable| variable.ty.clone()),
            4..8 => self.rng.choice(&self.favourites).cloned(),
            8 if self.chance(60) => Some(self.type_with_function()),
            _ => None,
        };
        known.filter(|ty| ty.is_sendable() && ty.size() <= MAX_SIZE).unwrap_or_else(|| self.new_type(1))
    }

    pub(crate) fn type_for(&mut self, letter: char) -> Type {
        loop {
            let ty = self.any_type();
            if ty.can_stand_for(letter) {
                return ty;
            }
        }
    }

    pub(crate) fn data_type(&mut self) -> Type {
        self.type_for('T')
    }

    fn type_with_function(&mut self) -> Type {
        let count = self.rng.usize(..3);
        let head = Head::Function { pausable: self.chance(50), inout: count > 0 && self.chance(25) };
        let function = Type::of(head, (0..=count).map(|_| self.data_type()));
        match self.rng.u32(..8) {
            0 => Type::of(Head::List, [function]),
            1 => Type::of(Head::Option, [function]),
            2 => Type::of(Head::Tuple, [STRING, function]),
            _ => function,
        }
    }

    /// A type of data.
    pub(crate) fn new_type(&mut self, depth: u32) -> Type {
        let (head, count) = match self.rng.u32(..if depth == 0 { 16 } else { 44 }) {
            0..3 if self.scope.is_generic => return T,
            0..5 => return INT,
            5..10 => return STRING,
            10 | 11 => (Head::Float, 0),
            12 => (Head::Bool, 0),
            13 => (Head::Bytes, 0),
            14 if self.chance(40) => return UNIT,
            14..23 if !self.declarations.is_empty() => {
                let index = self.rng.usize(..self.declarations.len());
                (Head::Declared { program: self.seed, index }, self.declarations[index].is_generic.into())
            }
            14..19 => return STRING,
            19..30 => (Head::List, 1),
            30..34 => (Head::Map, 2),
            34 => (Head::Set, 1),
            35..39 => (Head::Option, 1),
            39 if self.chance(25) => return Type::of(Head::Tuple, (0..LARGE).map(|_| self.new_type(0))),
            _ => (Head::Tuple, self.rng.usize(2..4)),
        };
        Type::of(head, (0..count).map(|_| self.new_type(depth.saturating_sub(1))))
    }

    pub(crate) fn declare_type(&mut self) {
        let (is_struct, is_generic) = (self.chance(50), self.chance(25));
        let own =
            Type::of(Head::Declared { program: self.seed, index: self.declarations.len() }, is_generic.then_some(T));
        self.scope.is_generic = is_generic;
        let count = if is_struct { 1 } else { self.rng.usize(1..5) };
        let mut variants: Vec<_> = (0..count).map(|variant| self.fields(&own, variant, is_struct)).collect();
        self.scope.is_generic = false;
        if is_generic {
            // So the simplest value fixes the type argument.
            variants[0].insert(0, T);
        }

        let variants = Vec::from_iter(variants.into_iter().map(|fields| self.variant(fields, is_struct)));
        let item = match is_struct {
            true => format!("struct {own} {{ {} }}", self.field_list(&variants[0], true)),
            false => self.enum_item(&own, &variants),
        };
        self.items += &line(&item);
        self.declarations.push(Declaration { is_struct, is_generic, variants, iter: IterMethod::Missing });
    }

    fn variant(&mut self, fields: Vec<Type>, is_struct: bool) -> Variant {
        let is_named = is_struct || (!fields.is_empty() && self.chance(50));
        let default = |field| if is_named && self.chance(40) { self.default_value(field) } else { None };
        Variant { defaults: fields.iter().map(default).collect(), fields, is_named }
    }

    fn field_list(&mut self, variant: &Variant, is_struct: bool) -> String {
        if !variant.is_named {
            return commas(&variant.fields);
        }
        let field = |(index, (ty, default)): (usize, (&Type, &Option<String>))| {
            let visibility = if is_struct { self.visibility() } else { String::new() };
            let default = default.as_ref().map(|value| format!("« = {value}¦»")).unwrap_or_default();
            format!("{visibility}f{index}: {ty}{}{default}", self.data_name(&format!("field-{index}")))
        };
        commas(variant.fields.iter().zip(&variant.defaults).enumerate().map(field))
    }

    fn enum_item(&mut self, own: &Type, variants: &[Variant]) -> String {
        let can_have_tag = variants.iter().all(|variant| variant.is_named || variant.fields.is_empty());
        let tag = if can_have_tag && self.chance(50) {
            format!("{}« as \"type\"¦»", Feature::DataName)
        } else {
            "".into()
        };
        let variant = |(index, variant): (usize, &Variant)| {
            let fields =
                if variant.fields.is_empty() { "".into() } else { format!("({})", self.field_list(variant, false)) };
            format!("V{index}{fields}{}", self.data_name(&format!("variant {index}")))
        };
        format!("enum {own}{tag} {{ {} }}", commas(variants.iter().enumerate().map(variant)))
    }

    /// Now and then `priv`, which hides nothing within one file.
    pub(crate) fn visibility(&mut self) -> String {
        if self.chance(15) { format!("{}«priv ¦»", Feature::Priv) } else { String::new() }
    }

    /// Now and then, this name for data formats.
    fn data_name(&mut self, name: &str) -> String {
        if self.chance(20) { format!("{}« as {name:?}¦»", Feature::DataName) } else { String::new() }
    }

    /// One of the program's structs, if it has any.
    pub(crate) fn declared_struct(&mut self) -> Option<Type> {
        let structs = Vec::from_iter((0..self.declarations.len()).filter(|&index| self.declarations[index].is_struct));
        let index = self.pick(&structs)?;
        let argument = self.declarations[index].is_generic.then(|| self.new_type(1));
        Some(Type::of(Head::Declared { program: self.seed, index }, argument))
    }

    /// A type as the woven form may write it, by a new alias. That takes `T` or the first argument as a parameter.
    pub(crate) fn aliased(&mut self, ty: &Type) -> String {
        let name = self.name(&format!("A{}x", self.seed));
        let argument = if ty.is_generic() { Some(&T) } else { ty.arguments.first().filter(|_| self.chance(60)) };
        let (item, usage) = match argument {
            Some(argument) => {
                let general = ty.rewrite(&mut |part| (part == argument).then_some(T));
                (format!("{name}<T> = {general}"), format!("{name}<{argument}>"))
            }
            None => (format!("{name} = {ty}"), name),
        };
        self.items += &line(&format!("«type {item};¦»"));
        format!("{}«{usage}¦{ty}»", Feature::TypeAlias)
    }

    /// Whether every value of this type comes back from JSON as it was. `outer` has the types that it is a part of.
    pub(crate) fn survives_json(&self, ty: &Type, outer: &[Head]) -> bool {
        let all = |types: &[Type], outer: &[Head]| types.iter().all(|part| self.survives_json(part, outer));
        match ty.head {
            Head::Int | Head::Bool | Head::String => true,
            Head::List | Head::Set | Head::Tuple => !ty.arguments.is_empty() && all(&ty.arguments, outer),
            Head::Option => ty.arguments[0].head != Head::Option && all(&ty.arguments, outer),
            Head::Map => ty.arguments[0] == STRING && all(&ty.arguments, outer),
            Head::Declared { .. } if outer.contains(&ty.head) => all(&ty.arguments, outer),
            Head::Declared { .. } => all(&self.variants(ty).concat(), &[outer, &[ty.head]].concat()),
            _ => false,
        }
    }

    fn fields(&mut self, own: &Type, variant: usize, is_struct: bool) -> Vec<Type> {
        if self.chance(6) {
            let count = self.rng.usize(LARGE - 3..=LARGE);
            return (0..count).map(|_| self.new_type(0)).collect();
        }
        let count = self.rng.usize(usize::from(is_struct)..4);
        let field = |_| match self.rng.u32(..20) {
            0 => Type::of(Head::List, [own.clone()]),
            1 => Type::of(Head::Option, [own.clone()]),
            2..5 if variant > 0 => own.clone(),
            5..9 if is_struct => Type::of(Head::List, [self.new_type(0)]),
            roll => self.new_type(roll % 2),
        };
        (0..count).map(field).collect()
    }
}
