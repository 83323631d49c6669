//! Interprets the instructions that make, move and change values.
//!
//! Two properties of bytecode underlie this file: an instruction's registers have the types that it needs, and the
//! ownership pass keeps alive whatever a live register points to.
#![expect(unsafe_code, reason = "registers hold raw words")]

use kl_compiler::bytecode::*;
use kl_runtime::value::{List, ValueRef, Word, copy_words, object, record};

use super::operators;
use super::registers::Registers;
use crate::abi::{Context, Trap};
use crate::engines::helper_calls::{self, PlaceUse};
use crate::image::{Image, LinkedOperand};

#[inline(always)]
pub(in crate::engines) fn execute(
    context: &mut Context<'_>,
    image: &Image,
    function: &Function,
    registers: &mut Registers<'_>,
    op: &Op,
    link: LinkedOperand,
) -> Result<(), Trap> {
    let type_of = |reg: Reg| &image.program.types[function.registers[reg].ty];
    let mut resolver = PlaceResolver { context, image, function, registers };
    let registers = &mut *resolver.registers;
    match (op, link) {
        (Op::Const { to, .. }, LinkedOperand::Constant(word)) => registers[*to].fill(word),
        (Op::Const { to, .. }, LinkedOperand::Class(class)) => {
            registers[*to][0] = helper_calls::new_blank_record(class)
        }
        (Op::Move { to, from }, _) => registers.copy(*from, *to, 0),
        (&Op::Unary { to, operator, operand }, _) => {
            let word = registers[operand][0];
            registers[to][0] = match operator {
                // SAFETY: the operand is a live register of a boxed type, so it holds a record or a bare tag.
                Unary::Tag if type_of(operand).aggregate().boxed => unsafe { record::tag(word) },
                Unary::Tag => word,
                // SAFETY: the operand of `Length` is a live register that holds a list.
                Unary::Length => unsafe { List::borrow(&word) }.len() as Word,
                _ => operators::unary(operator, word)?,
            };
        }
        (&Op::Binary { to, operator, left, right }, _) => {
            registers[to][0] = operators::binary(operator, registers[left][0], registers[right][0])?;
        }
        (Op::Make { to, fields, .. }, LinkedOperand::Class(class)) => {
            let made = helper_calls::new_record(class);
            // SAFETY: the record is new, and its class has room for these fields one after another.
            unsafe { registers.copy_to(fields.iter().copied(), record::fields(made)) };
            registers[*to][0] = made;
        }
        (Op::Make { to, variant, fields }, _) => make(registers, *to, type_of(*to).aggregate(), *variant, fields),
        (Op::Load { to, place }, _) => {
            let from = resolver.resolve(place, PlaceUse::Read)?;
            // SAFETY: the place holds a value of the type of `to`, and is in another register or in a live object.
            unsafe { from.read(resolver.registers, *to) };
        }
        (Op::Take { to, place }, _) => {
            let from = resolver.resolve(place, PlaceUse::Change)?;
            // SAFETY: the place holds a value of the type of `to`, and is in another register or in an object that
            // `resolve` has made unique. Zeros are a placeholder of every type.
            unsafe {
                from.read(resolver.registers, *to);
                let bytes = if from.is_byte { 1 } else { size_of_val(&resolver.registers[*to]) };
                from.address.cast::<u8>().write_bytes(0, bytes);
            }
        }
        (Op::Store { place, from }, _) => resolver.store(place, *from)?,
        (&Op::Push { list, item }, _) => {
            let shape = image.shape(function.registers[item].ty);
            // SAFETY: the registers hold a list and an item of its type, and `push` is the last use of both values.
            match unsafe { helper_calls::push(resolver.context, registers[list][0], shape, registers[item].as_ptr()) } {
                0 => return Err(Trap::InFlight),
                longer => registers[list][0] = longer,
            }
        }
        (Op::Retain(reg), _) => value(image, function, registers, *reg).retain(),
        (Op::Release(reg), _) => release(image, function, registers, *reg),
        _ => unreachable!("{op:?} is not an instruction on values"),
    }
    Ok(())
}

fn value<'a>(image: &Image, function: &Function, registers: &'a Registers<'_>, reg: Reg) -> ValueRef<'a> {
    // SAFETY: a register holds a value of its type or a placeholder, and the borrow keeps it from changing.
    unsafe { ValueRef::new(image.shape(function.registers[reg].ty), registers[reg].as_ptr()) }
}

pub(super) fn release(image: &Image, function: &Function, registers: &Registers<'_>, reg: Reg) {
    // SAFETY: the ownership pass releases only a register that holds its value, and only at its last use.
    unsafe { value(image, function, registers, reg).release() }
}

/// Makes an aggregate that needs no record.
fn make(registers: &mut Registers<'_>, to: Reg, aggregate: &Aggregate, variant: u32, fields: &[Reg]) {
    let variant = &aggregate.variants[variant as usize];
    if aggregate.boxed {
        registers[to][0] = record::bare(variant.tag);
        return;
    }
    if aggregate.is_enum() {
        registers[to].fill(0);
        registers[to][0] = variant.tag;
    }
    for (&from, field) in fields.iter().zip(&variant.fields) {
        registers.copy(from, to, field.offset);
    }
}

impl Registers<'_> {
    /// Sets registers from memory, without releasing what they held.
    ///
    /// # Safety
    /// `from` points to values for these registers, one after another, and not into the one being set.
    #[inline]
    pub(in crate::engines) unsafe fn copy_from(
        &mut self,
        registers: impl IntoIterator<Item = Reg>,
        mut from: *const Word,
    ) {
        for reg in registers {
            // SAFETY: `from` has been moved past the earlier registers' values, so it points to this one's, which does
            // not overlap the register.
            unsafe {
                copy_words(from, self[reg].as_mut_ptr(), self[reg].len());
                from = from.add(self[reg].len());
            }
        }
    }

    /// Copies registers to memory, without retaining their values.
    ///
    /// # Safety
    /// `to` has room for these registers, one after another, and is not within the one being read.
    #[inline(always)]
    pub(in crate::engines) unsafe fn copy_to(&self, registers: impl IntoIterator<Item = Reg>, mut to: *mut Word) {
        for reg in registers {
            // SAFETY: `to` has been moved past the earlier registers' room, so it points to this one's, which does not
            // overlap the register.
            unsafe {
                copy_words(self[reg].as_ptr(), to, self[reg].len());
                to = to.add(self[reg].len());
            }
        }
    }
}

struct ResolvedPlace {
    address: *mut Word,
    /// The innermost object that the place is in, or zero.
    container: Word,
    /// The place is an item of a `List<bool>`, which is one byte and not a word.
    is_byte: bool,
}

impl ResolvedPlace {
    /// # Safety
    /// The place holds a value of the type of `to`, and is not within that register.
    #[inline]
    unsafe fn read(&self, registers: &mut Registers<'_>, to: Reg) {
        // SAFETY: the address is that of one byte or of the register's number of words, as `is_byte` says.
        unsafe {
            if self.is_byte {
                registers[to][0] = self.address.cast::<u8>().read().into();
            } else {
                registers.copy_from([to], self.address);
            }
        }
    }
}

struct PlaceResolver<'a, 'w, 'r> {
    context: &'a mut Context<'w>,
    image: &'a Image,
    function: &'a Function,
    registers: &'a mut Registers<'r>,
}

impl PlaceResolver<'_, '_, '_> {
    fn resolve(&mut self, place: &Place, place_use: PlaceUse) -> Result<ResolvedPlace, Trap> {
        let types = &self.image.program.types;
        let mut ty = &types[self.function.registers[place.root].ty];
        let mut found =
            ResolvedPlace { address: self.registers[place.root].as_mut_ptr(), container: 0, is_byte: false };
        for (number, &projection) in (1..).zip(&place.projections) {
            let is_object = !matches!(&ty.kind, TypeKind::Aggregate(aggregate) if !aggregate.boxed);
            // SAFETY: `found.address` points to a value of type `ty`, which the root register holds directly or through
            // objects. The projection fits that type, and its index or key is in a live register of the right type.
            unsafe {
                if is_object {
                    // A variant whose fields have no words is a bare tag, and has no record to copy.
                    if place_use != PlaceUse::Read && object::is_object(*found.address) {
                        *found.address = helper_calls::make_unique(*found.address, found.container);
                    }
                    found.container = *found.address;
                }
                found.address = match projection {
                    Projection::Field { variant, index } => {
                        let fields = if is_object { record::fields(found.container) } else { found.address };
                        fields.add(ty.field(variant, index).offset)
                    }
                    Projection::Item(index) => self.item(List::borrow(&found.container), self.registers[index][0])?,
                    Projection::Key(key) => {
                        let adds = matches!(place_use, PlaceUse::Store(_)) && number == place.projections.len();
                        let find = if adds { helper_calls::add_key } else { helper_calls::find_key };
                        let shape = self.image.shape(self.function.registers[key].ty);
                        let address = find(self.context, found.container, shape, self.registers[key].as_ptr());
                        Some(address).filter(|address| !address.is_null()).ok_or(Trap::InFlight)?
                    }
                };
            }
            ty = &types[projection.part_of(ty)];
            found.is_byte = matches!((projection, &ty.kind), (Projection::Item(_), TypeKind::Bool));
        }
        Ok(found)
    }

    fn item(&mut self, list: &List, index: Word) -> Result<*mut Word, Trap> {
        if index >= list.len() as Word {
            self.context.trap_operands = [index as i64, list.len() as i64];
            return Err(Trap::Index);
        }
        Ok(list.address(index as usize).cast())
    }

    fn store(&mut self, place: &Place, from: Reg) -> Result<(), Trap> {
        let ResolvedPlace { address, container, is_byte } = match self.resolve(place, PlaceUse::Store(from)) {
            Ok(found) => found,
            Err(trap) => {
                release(self.image, self.function, self.registers, from);
                return Err(trap);
            }
        };
        let new = value(self.image, self.function, self.registers, from);
        // SAFETY: the place is in a register or in a unique object, and holds a value of the type of `from` or a
        // placeholder. The place gives up that value, and takes over the hold of `from`.
        unsafe {
            if is_byte {
                address.cast::<u8>().write(new.words()[0] as u8);
                return Ok(());
            }
            for &offset in &new.shape().counted {
                helper_calls::write_barrier(new.words()[offset as usize], container);
            }
            ValueRef::new(new.shape(), address).release();
            self.registers.copy_to([from], address);
        }
        Ok(())
    }
}
