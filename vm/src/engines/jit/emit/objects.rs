//! Emits the operations on objects: their headers, their parts and their counts.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value};
use kl_compiler::bytecode::TypeId;
use kl_runtime::value::key_functions;
use kl_runtime::value::object::offset;
use kl_runtime::value::saved::LEAST_SAVED_COUNT;

use super::emitter::{Emitter, MemoryKind};
use crate::engines::helper_calls;
use crate::engines::jit::conventions::field;
use crate::engines::jit::ssa::{Access, Address, Header, Node, Op, Width};

const _: () = assert!(offset::COUNT == 0 && offset::LIST_LEN == offset::TEXT_LEN && offset::CLASS == field!(ticks));

impl Emitter<'_> {
    pub(super) fn is_a(&mut self, word: Value, class: Address) -> Value {
        // A word that is no object has its class read from the context instead, where no class is found.
        let is_object = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, word, 0);
        let context = self.context();
        let object = self.builder.ins().select(is_object, word, context);
        let (found, class) = (self.load(MemoryKind::Header, object, offset::CLASS), self.address(class));
        self.compare(IntCC::Equal, found, class)
    }

    pub(super) fn header(&mut self, header: Header, object: Value) -> Value {
        match header {
            Header::Length => self.load(MemoryKind::Header, object, offset::LIST_LEN),
            Header::Room => self.load(MemoryKind::Header, object, offset::LIST_ROOM),
            Header::Items => self.load(MemoryKind::Header, object, offset::LIST_ITEMS),
            Header::Capacity => self.load(MemoryKind::Header, object, offset::TEXT_CAPACITY),
            Header::Bytes => self.builder.ins().iadd_imm_s(object, i64::from(offset::TEXT_BYTES)),
            Header::Fields => self.builder.ins().iadd_imm_s(object, i64::from(offset::RECORD_FIELDS)),
        }
    }

    pub(super) fn set_length(&mut self, object: Value, length: Value) -> Value {
        self.store(MemoryKind::Header, length, object, offset::LIST_LEN);
        object
    }

    pub(super) fn item(&mut self, items: Value, index: Value, bytes: u32) -> Value {
        let offset = self.builder.ins().imul_imm_s(index, i64::from(bytes));
        self.builder.ins().iadd(items, offset)
    }

    /// A word of a text need not be aligned.
    fn part_flags(&self) -> MemFlagsData {
        MemFlagsData::new().with_notrap().with_alias_region(self.flags[MemoryKind::Words as usize].alias_region())
    }

    pub(super) fn load_part(&mut self, access: Access, ty: ir::Type, address: Value) -> Value {
        let flags = self.part_flags();
        match access.width {
            Width::Byte => self.builder.ins().uload8(I64, flags, address, access.offset),
            Width::Word => self.builder.ins().load(ty, flags, address, access.offset),
        }
    }

    pub(super) fn store_part(&mut self, access: Access, address: Value, value: Value) {
        let flags = self.part_flags();
        match access.width {
            Width::Byte => self.builder.ins().istore8(flags, value, address, access.offset),
            Width::Word => self.builder.ins().store(flags, value, address, access.offset),
        };
    }

    /// Emits the equivalent of [`kl_runtime::value::record::tag`].
    pub(super) fn record_tag(&mut self, word: Value) -> Value {
        let is_bare = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, word, 0);
        let from_class = |this: &mut Self| {
            let class = this.load(MemoryKind::Header, word, offset::CLASS);
            this.load(MemoryKind::Header, class, offset::CLASS_TAG)
        };
        self.cold_if(is_bare, |this| this.builder.ins().bnot(word), from_class)
    }

    pub(super) fn new_record(&mut self, class: Address, fields: &[Value]) -> Value {
        let class = self.address(class);
        let made = self.call_helper(helper_calls::new_record as *const (), &[class]);
        self.store_words(fields, made, offset::RECORD_FIELDS);
        made
    }

    pub(super) fn blank_record(&mut self, class: Address) -> Value {
        let class = self.address(class);
        self.call_helper(helper_calls::new_blank_record as *const (), &[class])
    }

    /// Returns zero if the object has one reference. Its count is then 1, or -1 if it has been marked as shared.
    fn other_references(&mut self, object: Value) -> Value {
        let count = self.builder.ins().atomic_load(I64, self.flags[MemoryKind::Count as usize], object);
        let zero_or_two = self.builder.ins().iadd_imm_s(count, 1);
        self.builder.ins().band_imm_s(zero_or_two, !2)
    }

    pub(super) fn is_unique(&mut self, object: Value) -> Value {
        let (others, zero) = (self.other_references(object), self.int(0));
        self.compare(IntCC::Equal, others, zero)
    }

    pub(super) fn unique(&mut self, object: Value, container: Value) -> Value {
        let make_unique =
            |this: &mut Self| this.call_helper(helper_calls::make_unique as *const (), &[object, container]);
        if self.optimise_for_size {
            return make_unique(self);
        }
        let others = self.other_references(object);
        self.cold_if(others, make_unique, |_| object)
    }

    pub(super) fn grow(&mut self, list: Value) -> Value {
        let context = self.context();
        self.call_helper(helper_calls::grow as *const (), &[context, list])
    }

    pub(super) fn write_barrier(&mut self, word: Value, container: Value) {
        let count = self.load(MemoryKind::Count, container, offset::COUNT);
        let is_shared = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, count, 0);
        let end = self.new_block(false);
        self.side_exit_if(is_shared, |this| {
            this.call_void_helper(helper_calls::write_barrier as *const (), &[word, container]);
            this.builder.ins().jump(end, &[]);
        });
        self.builder.ins().jump(end, &[]);
        self.builder.switch_to_block(end);
    }

    pub(super) fn count_by_helper(&mut self, word: Value, is_retain: bool) {
        let helper = if is_retain { helper_calls::retain } else { helper_calls::release };
        self.call_void_helper(helper as *const (), &[word]);
    }

    /// Changes a count in line if it is not shared and stays above zero, and calls the helper if it is not a constant's.
    pub(super) fn count(&mut self, word: Value, is_retain: bool) {
        if self.optimise_for_size {
            return self.count_by_helper(word, is_retain);
        }
        let [object, fast, end] = [(); 3].map(|()| self.new_block(false));
        let [not_fast, slow] = [(); 2].map(|()| self.new_block(true));
        let is_object = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, word, 0);
        self.branch(is_object, object, end);
        let count = self.load(MemoryKind::Count, word, offset::COUNT);
        let mut is_fast = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, count, i64::from(!is_retain));
        if !is_retain && self.image.environment.is_durable {
            // The count of a saved object never comes down to zero, so only the helper can tell its last reference.
            let is_unsaved = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, count, LEAST_SAVED_COUNT);
            is_fast = self.builder.ins().band(is_fast, is_unsaved);
        }
        self.branch(is_fast, fast, not_fast);
        let changed = self.builder.ins().iadd_imm_s(count, if is_retain { 1 } else { -1 });
        self.store(MemoryKind::Count, changed, word, offset::COUNT);
        self.builder.ins().jump(end, &[]);
        self.builder.switch_to_block(not_fast);
        self.branch(count, slow, end);
        self.count_by_helper(word, is_retain);
        self.builder.ins().jump(end, &[]);
        self.builder.switch_to_block(end);
    }

    pub(super) fn compare_texts(&mut self, op: Op, texts: &[Value]) -> Value {
        let helper = if op == Op::TextsAreEqual { helper_calls::texts_are_equal } else { helper_calls::compare_texts };
        self.call_helper(helper as *const (), texts)
    }

    pub(super) fn map_length(&mut self, map: Value) -> Value {
        self.load(MemoryKind::Header, map, offset::MAP_LEN)
    }

    /// `args` are the hint, the map and the key's words.
    pub(super) fn find(&mut self, node: &Node, key: TypeId, args: &[Value]) -> Value {
        let functions = key_functions(self.image.shape(key));
        let function = if let Op::Find(_) = node.op { functions.find } else { functions.find_or_add };
        let search = |this: &mut Self| {
            let key = this.spill(&args[2..], 0);
            this.call_helper(function as *const (), &[args[1], key])
        };
        if self.graph.as_int(node.args[0]).is_some() {
            return search(self);
        }
        let [searching, end] = [(); 2].map(|()| self.new_block(false));
        self.builder.ins().brif(args[0], end, &[args[0].into()], searching, &[]);
        self.builder.switch_to_block(searching);
        let found = search(self);
        self.builder.ins().jump(end, &[found.into()]);
        self.builder.switch_to_block(end);
        self.builder.append_block_param(end, I64)
    }

    /// Searches again, by the helper that the interpreter uses, which makes the error. `args` are the map and the key's words.
    pub(super) fn key_error(&mut self, key: TypeId, adds: bool, args: &[Value]) {
        let helper = if adds { helper_calls::add_key } else { helper_calls::find_key };
        let (context, shape, words) = (self.context(), self.address(self.image.shape(key)), self.spill(&args[1..], 0));
        self.call_helper(helper as *const (), &[context, args[0], shape, words]);
    }
}
