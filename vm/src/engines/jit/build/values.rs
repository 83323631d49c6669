//! Builds the making of values, their tags, and the counting of their references.

use kl_compiler::bytecode::{Reg, Type, TypeId, TypeKind, WordKind};
use kl_runtime::value::{ShapeKind, record};

use super::builder::Builder;
use crate::engines::jit::ssa::{Address, Op, Value, Values};
use crate::image::LinkedOperand;

pub(super) fn counted(ty: &Type, words: &[Value]) -> Values {
    words.iter().zip(&ty.words).filter(|(_, kind)| **kind == WordKind::Counted).map(|(&word, _)| word).collect()
}

impl Builder<'_> {
    /// Returns the class of a type of list or map, or of the record of a variant.
    pub(super) fn class(&self, ty: TypeId, variant: u32) -> Address {
        match self.image.shape(ty).kind() {
            &ShapeKind::List { class, .. } | &ShapeKind::Map { class, .. } => class.into(),
            ShapeKind::Aggregate(aggregate) => {
                aggregate.variants[variant as usize].class.expect("it has a record").into()
            }
            _ => unreachable!("no other type has a class of its own"),
        }
    }

    pub(super) fn load_constant(&mut self, to: Reg, link: LinkedOperand) {
        self.registers[to.index()] = match link {
            LinkedOperand::Constant(bits) => {
                self.type_of(to).words.iter().map(|&kind| self.graph.constant(kind, bits)).collect()
            }
            LinkedOperand::Class(class) => smallvec::smallvec![self.add(Op::BlankRecord(class.into()), &[])],
            _ => unreachable!("a constant is linked"),
        };
    }

    pub(super) fn make(&mut self, to: Reg, variant: u32, fields: &[Reg], link: LinkedOperand) {
        let ty = self.type_of(to);
        let parts = self.words(fields.iter().copied());
        let aggregate = ty.aggregate();
        let variant = &aggregate.variants[variant as usize];
        self.registers[to.index()] = if let LinkedOperand::Class(class) = link {
            smallvec::smallvec![self.add(Op::NewRecord(class.into()), &parts)]
        } else if aggregate.boxed {
            smallvec::smallvec![self.int(record::bare(variant.tag) as i64)]
        } else if aggregate.is_enum() {
            let mut words = self.zeros(ty);
            words[0] = self.int(variant.tag as i64);
            words[variant.fields.first().map_or(0, |first| first.offset)..][..parts.len()].copy_from_slice(&parts);
            words
        } else {
            parts.into()
        };
    }

    pub(super) fn tag(&mut self, of: Reg) -> Value {
        let aggregate = self.type_of(of).aggregate();
        let word = self.word(of);
        if !aggregate.boxed {
            return word;
        }
        let (records, bare): (Vec<_>, Vec<_>) =
            aggregate.variants.iter().partition(|variant| !variant.record.is_empty());
        let ([only], [other]) = (&records[..], &bare[..]) else { return self.add(Op::RecordTag, &[word]) };
        // With one variant of each kind, the sign of the word identifies the variant.
        let is_record = self.is_positive(word);
        let (only, other) = (self.int(only.tag as i64), self.int(other.tag as i64));
        self.add(Op::Select, &[is_record, only, other])
    }

    pub(super) fn retain(&mut self, reg: Reg) {
        let ty = self.type_of(reg);
        let op = match ty.kind {
            TypeKind::Handle(_) => Op::CountHandle { is_retain: true },
            _ => Op::Retain(self.locations.counts_held_by(self.function.registers[reg].ty)),
        };
        for word in counted(ty, &self.words([reg])) {
            self.add(op, &[word]);
        }
    }

    pub(super) fn release(&mut self, reg: Reg) {
        self.release_words(self.type_of(reg), &self.words([reg]));
    }

    pub(super) fn release_words(&mut self, ty: &Type, words: &[Value]) {
        let op = if let TypeKind::Handle(_) = ty.kind { Op::CountHandle { is_retain: false } } else { Op::Release };
        for word in counted(ty, words) {
            self.add(op, &[word]);
        }
    }
}
