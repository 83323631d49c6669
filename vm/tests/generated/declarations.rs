//! Chooses types, and declares structs and enums.

use crate::marks::line;
use crate::types::{Head, INT, STRING, T, Type, UNIT, commas};
use crate::writer::{Declaration, Writer};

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

        let field = |(index, ty): (usize, &Type)| format!("f{index}: {ty}{}", if *ty == INT { " = 7" } else { "" });
        let variant = |(index, fields): (usize, &Vec<Type>)| match fields.is_empty() {
            true => format!("V{index}"),
            false => format!("V{index}({})", commas(fields)),
        };
        self.items += &line(&match is_struct {
            true => format!("struct {own} {{ {} }}", commas(variants[0].iter().enumerate().map(field))),
            false => format!("enum {own} {{ {} }}", commas(variants.iter().enumerate().map(variant))),
        });
        self.declarations.push(Declaration { is_struct, is_generic, variants });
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
            roll => self.new_type(roll % 2),
        };
        (0..count).map(field).collect()
    }
}
