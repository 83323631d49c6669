//! Builds the reading and changing of places.

use kl_compiler::bytecode::{Binary, Form, Place, Projection, Reg, TypeId, TypeKind, WordKind};

use super::builder::Builder;
use super::comparisons::compares_by_words;
use super::locations::Words;
use super::values::counted;
use crate::abi::Trap;
use crate::engines::helper_calls::PlaceUse;
use crate::engines::jit::conventions::WORD;
use crate::engines::jit::ssa::{Access, Header, Keys, Op, Value, Values, Width};

/// Where the first word of a place is.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Register(Reg, usize),
    Memory(InMemory),
}

#[derive(Clone, Copy)]
pub(super) struct InMemory {
    /// The object that the place is in, and its type.
    container: Value,
    ty: TypeId,
    /// The address of the record's fields, of the item or of the map's value, and the word of the place within that.
    base: Value,
    word: usize,
}

impl Builder<'_> {
    pub(super) fn load_place(&mut self, to: Reg, place: &Place) {
        let position = self.resolve(place, PlaceUse::Read);
        self.registers[to.index()] = self.read(position, &self.type_of(to).words);
    }

    pub(super) fn take_place(&mut self, to: Reg, place: &Place) {
        let position = self.resolve(place, PlaceUse::Change);
        self.registers[to.index()] = self.read(position, &self.type_of(to).words);
        let placeholder = self.zeros(self.type_of(to));
        self.write(position, &placeholder);
    }

    pub(super) fn store_place(&mut self, place: &Place, from: Reg) {
        let position = self.resolve(place, PlaceUse::Store(from));
        let ty = self.type_of(from);
        let old = ty.is_counted().then(|| self.read(position, &ty.words));
        self.put(position, from);
        if let Some(old) = old {
            self.release_words(ty, &old);
        }
    }

    /// Moves a register into a place, with the write barrier.
    fn put(&mut self, position: Position, from: Reg) {
        let words = self.words([from]);
        self.write(position, &words);
        if let Position::Memory(InMemory { container, .. }) = position {
            for word in counted(self.type_of(from), &words) {
                self.add(Op::Share, &[word, container]);
            }
        }
    }

    pub(super) fn push(&mut self, list: Reg, item: Reg) {
        let (object, ty) = (self.word(list), self.function.registers[list].ty);
        let (class, counts) = (self.class(ty, 0), self.locations.counts(ty));
        let length = self.add(Op::Header(Header::Length, class), &[object]);
        let [growing, ready] = [true, false].map(|is_cold| self.new_block(is_cold));
        let is_unique = self.add(Op::IsUnique(Some(counts), class), &[object]);
        self.require(is_unique, growing);
        let room = self.add(Op::Header(Header::Room, class), &[object]);
        let has_room = self.apply(Binary::Less, length, room);
        self.require(has_room, growing);
        self.go(ready, &[object]);

        self.block = growing;
        let grown = self.add(Op::Grow(counts), &[object]);
        self.side_exit_unless(grown, |this| this.fail_place(PlaceUse::Store(item), Trap::InFlight, &[]));
        self.go(ready, &[grown]);

        let object = self.join(ready, &[WordKind::Counted])[0];
        let position = self.item(object, ty, length);
        self.put(position, item);
        let length = self.apply_int(Binary::Add, length, 1);
        let longer = self.add(Op::SetLength(Some(counts), class), &[object, length]);
        self.set_word(list, longer);
    }

    /// Moves the last item out of a list that is known to have one.
    pub(super) fn remove_last(&mut self, to: Reg, list: Reg) {
        let ty = self.function.registers[list].ty;
        let (class, counts) = (self.class(ty, 0), self.locations.counts(ty));
        let length = self.add(Op::Header(Header::Length, class), &[self.word(list)]);
        let last = self.apply_int(Binary::Subtract, length, 1);
        let object = self.object(Position::Register(list, 0), ty, 0, PlaceUse::Change);
        let position = self.item(object, ty, last);
        self.registers[to.index()] = self.read(position, &self.type_of(to).words);
        let shorter = self.add(Op::SetLength(Some(counts), class), &[object, last]);
        self.set_word(list, shorter);
    }

    fn access(&mut self, InMemory { ty, word, .. }: InMemory, further: usize) -> Access {
        let is_byte = matches!(self.image.program.types[ty].kind, TypeKind::List(TypeId::BOOL));
        Access {
            location: self.locations.of(Words::Within(ty, word + further)),
            offset: (word + further) as i32 * WORD,
            width: if is_byte { Width::Byte } else { Width::Word },
        }
    }

    pub(super) fn read(&mut self, position: Position, kinds: &[WordKind]) -> Values {
        match position {
            Position::Register(reg, first) => self.registers[reg.index()][first..][..kinds.len()].into(),
            Position::Memory(memory) => {
                let load = |(further, &kind)| {
                    let access = self.access(memory, further);
                    self.add_of_kind(kind, Op::Load(access), &[memory.base])
                };
                kinds.iter().enumerate().map(load).collect()
            }
        }
    }

    fn write(&mut self, position: Position, words: &[Value]) {
        match position {
            Position::Register(reg, first) => {
                self.registers[reg.index()][first..][..words.len()].copy_from_slice(words)
            }
            Position::Memory(memory) => {
                for (further, &word) in words.iter().enumerate() {
                    let access = self.access(memory, further);
                    self.add(Op::Store(access), &[memory.base, word]);
                }
            }
        }
    }

    fn resolve(&mut self, place: &Place, place_use: PlaceUse) -> Position {
        let mut ty = self.function.registers[place.root].ty;
        let mut position = Position::Register(place.root, 0);
        for (number, &projection) in (1..).zip(&place.projections) {
            let layout = &self.image.program.types[ty];
            position = match (projection, position) {
                (Projection::Field { variant, index }, _) if layout.aggregate().boxed => {
                    // A record without words is a bare tag, and its fields take no room anywhere.
                    if layout.aggregate().variants[variant as usize].record.is_empty() {
                        return Position::Register(place.root, 0);
                    }
                    let container = self.object(position, ty, variant, place_use);
                    let base = self.add(Op::Header(Header::Fields, self.class(ty, variant)), &[container]);
                    Position::Memory(InMemory { container, ty, base, word: layout.field(variant, index).offset })
                }
                (Projection::Field { variant, index }, Position::Register(reg, first)) => {
                    Position::Register(reg, first + layout.field(variant, index).offset)
                }
                (Projection::Field { variant, index }, Position::Memory(memory)) => {
                    Position::Memory(InMemory { word: memory.word + layout.field(variant, index).offset, ..memory })
                }
                (Projection::Item(index), _) => {
                    let list = self.object(position, ty, 0, place_use);
                    self.check_index(list, ty, self.word(index), place_use);
                    self.item(list, ty, self.word(index))
                }
                (Projection::Key(key), _) => {
                    let map = self.object(position, ty, 0, place_use);
                    let adds = number == place.projections.len() && matches!(place_use, PlaceUse::Store(_));
                    self.map_value(map, ty, key, adds, place_use)
                }
            };
            ty = projection.part_of(layout);
        }
        position
    }

    /// Returns the object at a position. An object that is to be changed is first made unique.
    fn object(&mut self, position: Position, ty: TypeId, variant: u32, place_use: PlaceUse) -> Value {
        let object = self.read(position, &[WordKind::Counted])[0];
        let kind = &self.image.program.types[ty].kind;
        let is_frame = matches!(kind, TypeKind::Aggregate(aggregate) if aggregate.form == Form::Frame);
        if is_frame || place_use == PlaceUse::Read {
            return object;
        }
        let op = Op::Unique(self.locations.counts(ty), self.class(ty, variant));
        let Position::Memory(memory) = position else {
            let no_container = self.int(0);
            let unique = self.add(op, &[object, no_container]);
            self.write(position, &[unique]);
            return unique;
        };
        let unique = self.add(op, &[object, memory.container]);
        let access = self.access(memory, 0);
        self.add(Op::WriteBack(access), &[memory.base, unique, object]);
        unique
    }

    fn check_index(&mut self, list: Value, ty: TypeId, index: Value, place_use: PlaceUse) {
        if self.handler.is_some() {
            let length = self.add(Op::Header(Header::Length, self.class(ty, 0)), &[list]);
            let is_within = self.add(Op::Below, &[index, length]);
            self.side_exit_unless(is_within, |this| this.fail_place(place_use, Trap::Index, &[index, length]));
        }
    }

    fn item(&mut self, list: Value, ty: TypeId, index: Value) -> Position {
        let bytes = match self.image.program.types[ty].kind {
            TypeKind::List(TypeId::BOOL) => 1,
            TypeKind::List(item) => self.image.program.types[item].words.len() as u32 * WORD as u32,
            _ => unreachable!("only a list has items"),
        };
        let class = self.class(ty, 0);
        let items = self.add(Op::Header(Header::Items, class), &[list]);
        let base = self.add(Op::Item(bytes, class), &[items, index, list]);
        Position::Memory(InMemory { container: list, ty, base, word: 0 })
    }

    fn map_value(&mut self, map: Value, ty: TypeId, key: Reg, adds: bool, place_use: PlaceUse) -> Position {
        let base = self.find(map, ty, key, adds);
        if self.handler.is_some() {
            self.side_exit_unless(base, |this| {
                let op = Op::KeyError { key: this.function.registers[key].ty, adds };
                this.add(op, &[vec![map], this.words([key])].concat());
                this.fail_place(place_use, Trap::InFlight, &[]);
            });
        }
        Position::Memory(InMemory { container: map, ty, base, word: 0 })
    }

    /// Returns the address of a key's value, or zero.
    pub(super) fn find(&mut self, map: Value, ty: TypeId, key: Reg, adds: bool) -> Value {
        let key_type = self.function.registers[key].ty;
        let are_plain = compares_by_words(key_type, &self.image.program.types)
            && !self.type_of(key).words.contains(&WordKind::Float);
        let keys = Keys { ty: key_type, table: self.locations.of(Words::Table(ty)), are_plain };
        let op = if adds { Op::FindOrAdd(keys, self.locations.counts_held_by(keys.ty)) } else { Op::Find(keys) };
        let no_hint = self.int(0);
        self.add(op, &[vec![no_hint, map], self.words([key])].concat())
    }

    /// Sets a register to an option of the value that a map has for a key, which it does not retain.
    pub(super) fn get_from_map(&mut self, to: Reg, map: Reg, key: Reg) {
        let (container, ty) = (self.word(map), self.function.registers[map].ty);
        let base = self.find(container, ty, key, false);
        let [missing, end] = [(); 2].map(|()| self.new_block(false));
        self.require(base, missing);
        let option = self.type_of(to);
        let mut some = self.read(Position::Memory(InMemory { container, ty, base, word: 0 }), &option.words[1..]);
        some.insert(0, self.int(1));
        self.go(end, &some);
        self.block = missing;
        let none = self.zeros(option);
        self.go(end, &none);
        self.join_registers(end, &[to]);
    }

    fn fail_place(&mut self, place_use: PlaceUse, trap: Trap, operands: &[Value]) {
        if let PlaceUse::Store(from) = place_use {
            self.release(from);
        }
        self.fail(trap, operands);
    }
}
