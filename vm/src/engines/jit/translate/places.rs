//! Translates the reading and changing of places.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Form, Place, Projection, Reg, Type, TypeKind, WordKind};
use kl_runtime::value::object::offset;

use super::emitter::{Emitter, Memory, WORD, Words, field};
use super::facts::remember;
use super::values::counted;
use crate::abi::context::Trap;
use crate::engines::access;

#[derive(Clone, Copy)]
enum Location {
    /// From this word of a register on.
    Register(Reg, usize),
    Memory {
        base: Value,
        offset: i32,
        container: Value,
    },
}

#[derive(Clone, Copy)]
enum Purpose {
    Read,
    Change,
    /// Like `Change`, and a key at the end of the place may be new. The value to store is released on a failure.
    Store(Reg),
}

impl Emitter<'_> {
    pub(super) fn load_place(&mut self, to: Reg, place: &Place) {
        let location = self.find(place, Purpose::Read);
        self.registers[to.index()] = self.read(location, &self.type_of(to).words);
    }

    pub(super) fn take_place(&mut self, to: Reg, place: &Place) {
        let location = self.find(place, Purpose::Change);
        self.registers[to.index()] = self.read(location, &self.type_of(to).words);
        let placeholder = self.zeros(self.type_of(to));
        self.write(location, &placeholder);
    }

    pub(super) fn store_place(&mut self, place: &Place, from: Reg) {
        let location = self.find(place, Purpose::Store(from));
        let (ty, new) = (self.type_of(from), self.words([from]));
        let old = ty.is_counted().then(|| self.read(location, &ty.words));
        self.write(location, &new);
        if let (Location::Memory { container, .. }, true) = (location, ty.is_counted()) {
            let count = self.load(Memory::Count, container, offset::COUNT);
            let is_shared = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, count, 0);
            let adopt = |this: &mut Self| {
                counted(ty, &new)
                    .into_iter()
                    .for_each(|word| _ = this.ask_aside(access::adopt as *const (), &[word, container]));
                None
            };
            self.unless(is_shared, adopt, |_| None);
        }
        old.into_iter().for_each(|old| self.release_words(ty, &old));
    }

    pub(super) fn push(&mut self, list: Reg, item: Reg) {
        let (object, words) = (self.word(list), self.words([item]));
        let in_full = |this: &mut Self| {
            let (context, address) = (this.context(), this.spill(&words, 0));
            let shape = this.address(this.image.shape(this.function.registers[item].ty));
            let longer = this.ask_aside(access::push as *const (), &[context, object, shape, address]);
            let failed = this.builder.ins().icmp_imm_s(IntCC::Equal, longer, 0);
            this.fail_if(failed, Trap::InFlight);
            Some(longer)
        };
        let longer = if self.is_frugal {
            in_full(self)
        } else {
            let count = self.load(Memory::Count, object, offset::COUNT);
            let [len, room] = [offset::LIST_LEN, offset::LIST_ROOM].map(|field| self.load(Memory::List, object, field));
            let is_not_ours = self.builder.ins().icmp_imm_s(IntCC::NotEqual, count, 1);
            let is_full = self.builder.ins().icmp(IntCC::Equal, len, room);
            let needs_more = self.builder.ins().bor(is_not_ours, is_full);
            self.unless(needs_more, in_full, |this| {
                let address = this.item_address(object, len, words.len());
                this.store_words(&words, address, 0);
                let len = this.builder.ins().iadd_imm_s(len, 1);
                this.store(Memory::List, len, object, offset::LIST_LEN);
                Some(object)
            })
        };
        self.set_words([list], longer);
    }

    fn read(&mut self, location: Location, kinds: &[WordKind]) -> Words {
        match location {
            Location::Register(reg, first) => self.registers[reg.index()][first..][..kinds.len()].into(),
            Location::Memory { base, offset, .. } => self.load_words(kinds, base, offset),
        }
    }

    fn write(&mut self, location: Location, words: &[Value]) {
        match location {
            Location::Register(reg, first) => {
                self.registers[reg.index()][first..][..words.len()].copy_from_slice(words)
            }
            Location::Memory { base, offset, .. } => self.store_words(words, base, offset),
        }
    }

    fn find(&mut self, place: &Place, purpose: Purpose) -> Location {
        let (mut ty, mut location) = (self.type_of(place.root), Location::Register(place.root, 0));
        for (number, &projection) in (1..).zip(&place.projections) {
            let part = &self.image.program.types[projection.part_of(ty)];
            location = match (projection, location) {
                (Projection::Field { variant, index }, _) if ty.aggregate().boxed => {
                    // A record without words is a bare tag, and its fields take no room anywhere.
                    if ty.aggregate().variants[variant as usize].record.is_empty() {
                        return Location::Register(place.root, 0);
                    }
                    let record = self.object(location, ty, purpose);
                    let offset = offset::RECORD_FIELDS + ty.field(variant, index).offset as i32 * WORD;
                    Location::Memory { base: record, offset, container: record }
                }
                (Projection::Field { variant, index }, Location::Register(reg, first)) => {
                    Location::Register(reg, first + ty.field(variant, index).offset)
                }
                (Projection::Field { variant, index }, Location::Memory { base, offset, container }) => {
                    Location::Memory { base, offset: offset + ty.field(variant, index).offset as i32 * WORD, container }
                }
                (Projection::Item(index), _) => {
                    let list = self.object(location, ty, purpose);
                    Location::Memory {
                        base: self.item(list, self.word(index), part, purpose),
                        offset: 0,
                        container: list,
                    }
                }
                (Projection::Key(key), _) => {
                    let (map, is_last) = (self.object(location, ty, purpose), number == place.projections.len());
                    Location::Memory { base: self.entry(map, key, is_last, purpose), offset: 0, container: map }
                }
            };
            ty = part;
        }
        location
    }

    /// The object at a location. If it is to be changed, it is first made sure to have no other holder.
    fn object(&mut self, location: Location, ty: &Type, purpose: Purpose) -> Value {
        let object = self.read(location, &[WordKind::Counted])[0];
        let is_frame = matches!(&ty.kind, TypeKind::Aggregate(aggregate) if aggregate.form == Form::Frame);
        if is_frame || matches!(purpose, Purpose::Read) || self.facts.unique.contains(&object) {
            return object;
        }
        let unshare = |this: &mut Self| {
            let container = if let Location::Memory { container, .. } = location { container } else { this.int(0) };
            let unique = this.ask_aside(access::unshare as *const (), &[object, container]);
            if let Location::Memory { .. } = location {
                this.write(location, &[unique]);
            }
            Some(unique)
        };
        let unique = if self.is_frugal {
            unshare(self)
        } else {
            let count = self.load(Memory::Count, object, offset::COUNT);
            let is_not_ours = self.builder.ins().icmp_imm_s(IntCC::NotEqual, count, 1);
            let unless_marked = |this: &mut Self| {
                // As `object::is_unique`, for an object that has been through a mailbox or a mutex.
                let count = this.builder.ins().atomic_load(I64, this.flags[Memory::Count as usize], object);
                let has_others = this.builder.ins().icmp_imm_s(IntCC::NotEqual, count, -1);
                this.unless(has_others, unshare, |_| Some(object))
            };
            const { assert!(offset::COUNT == 0) };
            self.unless(is_not_ours, unless_marked, |_| Some(object))
        };
        let unique = unique.unwrap_or(object);
        if let Location::Register(..) = location {
            self.write(location, &[unique]);
            remember(&mut self.facts.unique, unique);
        }
        self.facts.within.iter_mut().filter(|(list, _)| *list == object).for_each(|(list, _)| *list = unique);
        unique
    }

    fn item(&mut self, list: Value, index: Value, item: &Type, purpose: Purpose) -> Value {
        if self.handler.is_some() && !self.facts.within.contains(&(list, index)) {
            remember(&mut self.facts.within, (list, index));
            let len = self.load(Memory::List, list, offset::LIST_LEN);
            let is_outside = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, len);
            self.leave_if(is_outside, |this| {
                this.store_context(index, field!(trap_operands));
                this.store_context(len, field!(trap_operands) + WORD);
                this.give_up(purpose, Trap::Index);
            });
        }
        self.item_address(list, index, item.words.len())
    }

    fn item_address(&mut self, list: Value, index: Value, words: usize) -> Value {
        let items = self.load(Memory::List, list, offset::LIST_ITEMS);
        let offset = self.builder.ins().imul_imm_s(index, words as i64 * i64::from(WORD));
        self.builder.ins().iadd(items, offset)
    }

    fn entry(&mut self, map: Value, key: Reg, is_last: bool, purpose: Purpose) -> Value {
        // A map retains a key that it adds.
        self.facts.unique.clear();
        let find = if is_last && matches!(purpose, Purpose::Store(_)) { access::add_key } else { access::find_key };
        let (context, words) = (self.context(), self.spill(&self.words([key]), 0));
        let shape = self.address(self.image.shape(self.function.registers[key].ty));
        let address = self.ask(find as *const (), &[context, map, shape, words]);
        if self.handler.is_some() {
            let failed = self.builder.ins().icmp_imm_s(IntCC::Equal, address, 0);
            self.leave_if(failed, |this| this.give_up(purpose, Trap::InFlight));
        }
        address
    }

    fn give_up(&mut self, purpose: Purpose, trap: Trap) {
        if let Purpose::Store(from) = purpose {
            let was_frugal = std::mem::replace(&mut self.is_frugal, true);
            self.release(from);
            self.is_frugal = was_frugal;
        }
        self.fail(trap);
    }
}
