//! Translates the reading and changing of places.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Form, Place, Projection, Reg, Type, TypeKind, WordKind};
use kl_runtime::value::object::offset;

use super::conventions::{WORD, field};
use super::emitter::{Emitter, MemoryKind, WordValues};
use super::facts::remember;
use super::values::counted;
use crate::abi::Trap;
use crate::engines::helper_calls::{self, PlaceUse};

#[derive(Clone, Copy)]
enum Location {
    /// The place starts at this word of a register.
    Register(Reg, usize),
    Memory {
        base: Value,
        offset: i32,
        container: Value,
    },
    /// The place is an item of a `List<bool>`, at this address.
    Byte(Value),
}

impl Emitter<'_> {
    pub(super) fn load_place(&mut self, to: Reg, place: &Place) {
        let location = self.resolve(place, PlaceUse::Read);
        self.registers[to.index()] = self.read(location, &self.type_of(to).words);
    }

    pub(super) fn take_place(&mut self, to: Reg, place: &Place) {
        let location = self.resolve(place, PlaceUse::Change);
        self.registers[to.index()] = self.read(location, &self.type_of(to).words);
        let placeholder = self.zeros(self.type_of(to));
        self.write(location, &placeholder);
    }

    pub(super) fn store_place(&mut self, place: &Place, from: Reg) {
        let location = self.resolve(place, PlaceUse::Store(from));
        let ty = self.type_of(from);
        let new = self.words([from]);
        let old = ty.is_counted().then(|| self.read(location, &ty.words));
        self.write(location, &new);
        if ty.is_counted()
            && let Location::Memory { container, .. } = location
        {
            let count = self.load(MemoryKind::Count, container, offset::COUNT);
            let is_shared = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, count, 0);
            let write_barrier = |this: &mut Self| {
                for word in counted(ty, &new) {
                    this.call_cold_helper(helper_calls::write_barrier as *const (), &[word, container]);
                }
                None
            };
            self.cold_if(is_shared, write_barrier, |_| None);
        }
        if let Some(old) = old {
            self.release_words(ty, &old);
        }
    }

    pub(super) fn push(&mut self, list: Reg, item: Reg) {
        let object = self.word(list);
        let words = self.words([item]);
        let slow_path = |this: &mut Self| {
            let context = this.context();
            let address = this.spill(&words, 0);
            let shape = this.address(this.image.shape(this.function.registers[item].ty));
            let longer = this.call_cold_helper(helper_calls::push as *const (), &[context, object, shape, address]);
            let failed = this.builder.ins().icmp_imm_s(IntCC::Equal, longer, 0);
            this.fail_if(failed, Trap::InFlight);
            Some(longer)
        };
        let longer = if self.optimise_for_size {
            slow_path(self)
        } else {
            let count = self.load(MemoryKind::Count, object, offset::COUNT);
            let [len, room] =
                [offset::LIST_LEN, offset::LIST_ROOM].map(|field| self.load(MemoryKind::List, object, field));
            let is_not_unique = self.builder.ins().icmp_imm_s(IntCC::NotEqual, count, 1);
            let is_full = self.builder.ins().icmp(IntCC::Equal, len, room);
            let needs_more = self.builder.ins().bor(is_not_unique, is_full);
            self.cold_if(needs_more, slow_path, |this| {
                let location = this.item_location(object, len, this.type_of(item));
                this.write(location, &words);
                let len = this.builder.ins().iadd_imm_s(len, 1);
                this.store(MemoryKind::List, len, object, offset::LIST_LEN);
                Some(object)
            })
        };
        self.set_words([list], longer);
    }

    fn read(&mut self, location: Location, kinds: &[WordKind]) -> WordValues {
        match location {
            Location::Register(reg, first) => self.registers[reg.index()][first..][..kinds.len()].into(),
            Location::Memory { base, offset, .. } => self.load_words(kinds, base, offset),
            Location::Byte(address) => {
                let flags = self.flags[MemoryKind::Words as usize];
                [self.builder.ins().uload8(I64, flags, address, 0)][..].into()
            }
        }
    }

    fn write(&mut self, location: Location, words: &[Value]) {
        match location {
            Location::Register(reg, first) => {
                self.registers[reg.index()][first..][..words.len()].copy_from_slice(words)
            }
            Location::Memory { base, offset, .. } => self.store_words(words, base, offset),
            Location::Byte(address) => {
                let flags = self.flags[MemoryKind::Words as usize];
                self.builder.ins().istore8(flags, words[0], address, 0);
            }
        }
    }

    fn resolve(&mut self, place: &Place, place_use: PlaceUse) -> Location {
        let mut ty = self.type_of(place.root);
        let mut location = Location::Register(place.root, 0);
        for (number, &projection) in (1..).zip(&place.projections) {
            let part = &self.image.program.types[projection.part_of(ty)];
            location = match (projection, location) {
                (Projection::Field { variant, index }, _) if ty.aggregate().boxed => {
                    // A record without words is a bare tag, and its fields take no room anywhere.
                    if ty.aggregate().variants[variant as usize].record.is_empty() {
                        return Location::Register(place.root, 0);
                    }
                    let record = self.object(location, ty, place_use);
                    let offset = offset::RECORD_FIELDS + ty.field(variant, index).offset as i32 * WORD;
                    Location::Memory { base: record, offset, container: record }
                }
                (Projection::Field { variant, index }, Location::Register(reg, first)) => {
                    Location::Register(reg, first + ty.field(variant, index).offset)
                }
                (Projection::Field { variant, index }, Location::Memory { base, offset, container }) => {
                    Location::Memory { base, offset: offset + ty.field(variant, index).offset as i32 * WORD, container }
                }
                (Projection::Field { .. }, Location::Byte(_)) => unreachable!("a bool has no fields"),
                (Projection::Item(index), _) => {
                    let list = self.object(location, ty, place_use);
                    self.item(list, self.word(index), part, place_use)
                }
                (Projection::Key(key), _) => {
                    let map = self.object(location, ty, place_use);
                    let is_last = number == place.projections.len();
                    Location::Memory { base: self.map_value(map, key, is_last, place_use), offset: 0, container: map }
                }
            };
            ty = part;
        }
        location
    }

    /// Returns the object at a location. An object that is to be changed is first made unique.
    fn object(&mut self, location: Location, ty: &Type, place_use: PlaceUse) -> Value {
        let object = self.read(location, &[WordKind::Counted])[0];
        let is_frame = matches!(&ty.kind, TypeKind::Aggregate(aggregate) if aggregate.form == Form::Frame);
        if is_frame || matches!(place_use, PlaceUse::Read) || self.facts.unique.contains(&object) {
            return object;
        }
        let make_unique = |this: &mut Self| {
            let container = if let Location::Memory { container, .. } = location { container } else { this.int(0) };
            let unique = this.call_cold_helper(helper_calls::make_unique as *const (), &[object, container]);
            if let Location::Memory { .. } = location {
                this.write(location, &[unique]);
            }
            Some(unique)
        };
        let unique = if self.optimise_for_size {
            make_unique(self)
        } else {
            let count = self.load(MemoryKind::Count, object, offset::COUNT);
            let is_not_unique = self.builder.ins().icmp_imm_s(IntCC::NotEqual, count, 1);
            let recheck_if_shared = |this: &mut Self| {
                // An object that has been through a mailbox or a mutex is marked, and is unique if its count is -1.
                let count = this.builder.ins().atomic_load(I64, this.flags[MemoryKind::Count as usize], object);
                let has_others = this.builder.ins().icmp_imm_s(IntCC::NotEqual, count, -1);
                this.cold_if(has_others, make_unique, |_| Some(object))
            };
            const { assert!(offset::COUNT == 0) };
            self.cold_if(is_not_unique, recheck_if_shared, |_| Some(object))
        };
        let unique = unique.unwrap_or(object);
        if let Location::Register(..) = location {
            self.write(location, &[unique]);
            remember(&mut self.facts.unique, unique);
        }
        for (list, _) in &mut self.facts.within {
            if *list == object {
                *list = unique;
            }
        }
        unique
    }

    fn item(&mut self, list: Value, index: Value, item: &Type, place_use: PlaceUse) -> Location {
        if self.handler.is_some() && !self.facts.within.contains(&(list, index)) {
            remember(&mut self.facts.within, (list, index));
            let len = self.load(MemoryKind::List, list, offset::LIST_LEN);
            let is_outside = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, len);
            self.side_exit_if(is_outside, |this| {
                this.store_context(index, field!(trap_operands));
                this.store_context(len, field!(trap_operands) + WORD);
                this.fail_place(place_use, Trap::Index);
            });
        }
        self.item_location(list, index, item)
    }

    fn item_location(&mut self, list: Value, index: Value, item: &Type) -> Location {
        let items = self.load(MemoryKind::List, list, offset::LIST_ITEMS);
        if matches!(item.kind, TypeKind::Bool) {
            return Location::Byte(self.builder.ins().iadd(items, index));
        }
        let offset = self.builder.ins().imul_imm_s(index, item.words.len() as i64 * i64::from(WORD));
        Location::Memory { base: self.builder.ins().iadd(items, offset), offset: 0, container: list }
    }

    fn map_value(&mut self, map: Value, key: Reg, is_last: bool, place_use: PlaceUse) -> Value {
        // A map retains a key that it adds.
        self.facts.unique.clear();
        let find = if is_last && matches!(place_use, PlaceUse::Store(_)) {
            helper_calls::add_key
        } else {
            helper_calls::find_key
        };
        let context = self.context();
        let words = self.spill(&self.words([key]), 0);
        let shape = self.address(self.image.shape(self.function.registers[key].ty));
        let address = self.call_helper(find as *const (), &[context, map, shape, words]);
        if self.handler.is_some() {
            let failed = self.builder.ins().icmp_imm_s(IntCC::Equal, address, 0);
            self.side_exit_if(failed, |this| this.fail_place(place_use, Trap::InFlight));
        }
        address
    }

    fn fail_place(&mut self, place_use: PlaceUse, trap: Trap) {
        if let PlaceUse::Store(from) = place_use {
            let was_for_size = std::mem::replace(&mut self.optimise_for_size, true);
            self.release(from);
            self.optimise_for_size = was_for_size;
        }
        self.fail(trap);
    }
}
