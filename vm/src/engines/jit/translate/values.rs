//! Translates the making of values, their tags, and the counting of their references.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Reg, Type, TypeKind, WordKind};
use kl_runtime::value::object::offset;
use kl_runtime::value::record;

use super::emitter::{Emitter, MemoryKind, WordValues};
use crate::engines::helper_calls;
use crate::image::LinkedOperand;

pub(super) fn counted(ty: &Type, words: &[Value]) -> WordValues {
    words.iter().zip(&ty.words).filter(|(_, kind)| **kind == WordKind::Counted).map(|(&word, _)| word).collect()
}

impl Emitter<'_> {
    pub(super) fn load_constant(&mut self, to: Reg, link: LinkedOperand) {
        self.registers[to.index()] = match link {
            LinkedOperand::Constant(bits) => {
                self.type_of(to).words.iter().map(|&kind| self.constant(kind, bits)).collect()
            }
            LinkedOperand::Class(class) => {
                let class = self.address(class);
                smallvec::smallvec![self.call_helper(helper_calls::new_blank_record as *const (), &[class])]
            }
            _ => unreachable!("a constant is linked"),
        };
    }

    pub(super) fn make(&mut self, to: Reg, variant: u32, fields: &[Reg], link: LinkedOperand) {
        let ty = self.type_of(to);
        let parts = self.words(fields.iter().copied());
        let aggregate = ty.aggregate();
        let variant = &aggregate.variants[variant as usize];
        self.registers[to.index()] = if let LinkedOperand::Class(class) = link {
            let class = self.address(class);
            let made = self.call_helper(helper_calls::new_record as *const (), &[class]);
            self.store_words(&parts, made, offset::RECORD_FIELDS);
            smallvec::smallvec![made]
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
        let ([only], [other]) = (&records[..], &bare[..]) else { return self.record_tag(word) };
        // With one variant of each kind, the sign of the word identifies the variant.
        let is_record = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, word, 0);
        let (only, other) = (self.int(only.tag as i64), self.int(other.tag as i64));
        self.builder.ins().select(is_record, only, other)
    }

    /// Emits the equivalent of [`record::tag`].
    pub(super) fn record_tag(&mut self, word: Value) -> Value {
        let is_bare = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, word, 0);
        let from_class = |this: &mut Self| {
            let class = this.load(MemoryKind::Count, word, offset::CLASS);
            Some(this.load(MemoryKind::Count, class, offset::CLASS_TAG))
        };
        self.cold_if(is_bare, |this| Some(this.builder.ins().bnot(word)), from_class).unwrap_or(word)
    }

    pub(super) fn retain(&mut self, reg: Reg) {
        self.count(self.type_of(reg), &self.words([reg]), 1, helper_calls::retain as *const ());
    }

    pub(super) fn release(&mut self, reg: Reg) {
        self.release_words(self.type_of(reg), &self.words([reg]));
    }

    pub(super) fn release_words(&mut self, ty: &Type, words: &[Value]) {
        self.count(ty, words, -1, helper_calls::release as *const ());
    }

    /// Changes a count in line if it is not shared and stays above zero, and otherwise calls `slow_path`.
    fn count(&mut self, ty: &Type, words: &[Value], change: i64, slow_path: *const ()) {
        for word in counted(ty, words) {
            if self.optimise_for_size || matches!(ty.kind, TypeKind::Handle(_)) {
                self.call_void_helper(slow_path, &[word]);
                continue;
            }
            let [object, fast, slow, end] = [(); 4].map(|()| self.new_block(false));
            let is_object = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, word, 0);
            self.branch(is_object, object, end);
            let count = self.load(MemoryKind::Count, word, offset::COUNT);
            let is_fast = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, count, (-change).max(0));
            self.branch(is_fast, fast, slow);
            let count = self.builder.ins().iadd_imm_s(count, change);
            self.store(MemoryKind::Count, count, word, offset::COUNT);
            self.builder.ins().jump(end, &[]);
            self.builder.set_cold_block(slow);
            self.builder.switch_to_block(slow);
            self.call_void_helper(slow_path, &[word]);
            self.builder.ins().jump(end, &[]);
            self.builder.switch_to_block(end);
        }
    }
}
