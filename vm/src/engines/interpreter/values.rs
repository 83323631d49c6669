//! Interprets the instructions that make, move and change values.
//!
//! The raw reads and writes here are sound because bytecode is typed, and its ownership rules keep alive whatever a
//! live register points to.

use kl_compiler::bytecode::*;
use kl_runtime::value::{List, ValueRef, Word, record};

use super::operators;
use super::registers::Registers;
use crate::abi::context::{Context, Trap};
use crate::engines::helper_calls;
use crate::image::{Image, LinkedOperand};

#[inline(always)]
pub(super) fn execute(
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
            // SAFETY: see above.
            registers[to][0] = unsafe { operators::unary(operator, registers[operand][0], type_of(operand)) }?;
        }
        (&Op::Binary { to, operator, left, right }, _) => {
            registers[to][0] = operators::binary(operator, registers[left][0], registers[right][0])?;
        }
        (Op::Make { to, fields, .. }, LinkedOperand::Class(class)) => {
            let made = helper_calls::new_record(class);
            // SAFETY: a record's fields stand one after another.
            unsafe { registers.copy_to(fields.iter().copied(), record::fields(made)) };
            registers[*to][0] = made;
        }
        (Op::Make { to, variant, fields }, _) => make(registers, *to, type_of(*to).aggregate(), *variant, fields),
        (Op::Load { to, place }, _) => {
            let from = resolver.resolve(place, PlaceUse::Read)?.address;
            // SAFETY: see above.
            unsafe { resolver.registers.copy_from([*to], from) };
        }
        (Op::Take { to, place }, _) => {
            let from = resolver.resolve(place, PlaceUse::Change)?.address;
            // SAFETY: see above.
            unsafe {
                resolver.registers.copy_from([*to], from);
                from.write_bytes(0, resolver.registers[*to].len());
            }
        }
        (Op::Store { place, from }, _) => resolver.store(place, *from)?,
        (&Op::Push { list, item }, _) => {
            let shape = image.shape(function.registers[item].ty);
            // SAFETY: see above.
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
    // SAFETY: see above.
    unsafe { ValueRef::new(image.shape(function.registers[reg].ty), registers[reg].as_ptr()) }
}

pub(super) fn release(image: &Image, function: &Function, registers: &Registers<'_>, reg: Reg) {
    // SAFETY: the ownership pass releases only a holder, as its last use.
    unsafe { value(image, function, registers, reg).release() }
}

/// An aggregate that needs no record.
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
    fields.iter().zip(&variant.fields).for_each(|(&from, field)| registers.copy(from, to, field.offset));
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PlaceUse {
    Read,
    Change,
    /// Like `Change`, and a key at the end of the place may be new.
    Store,
}

struct ResolvedPlace {
    address: *mut Word,
    /// The innermost object that the place is in, or zero.
    container: Word,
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
        let mut found = ResolvedPlace { address: self.registers[place.root].as_mut_ptr(), container: 0 };
        for (number, &projection) in (1..).zip(&place.projections) {
            let is_object = !matches!(&ty.kind, TypeKind::Aggregate(aggregate) if !aggregate.boxed);
            // SAFETY: see above.
            unsafe {
                if is_object {
                    if place_use != PlaceUse::Read {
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
                        let adds = place_use == PlaceUse::Store && number == place.projections.len();
                        let find = if adds { helper_calls::add_key } else { helper_calls::find_key };
                        let shape = self.image.shape(self.function.registers[key].ty);
                        let address = find(self.context, found.container, shape, self.registers[key].as_ptr());
                        Some(address).filter(|address| !address.is_null()).ok_or(Trap::InFlight)?
                    }
                };
            }
            ty = &types[projection.part_of(ty)];
        }
        Ok(found)
    }

    fn item(&mut self, list: &List, index: Word) -> Result<*mut Word, Trap> {
        if index >= list.len() as Word {
            self.context.trap_operands = [index as i64, list.len() as i64];
            return Err(Trap::Index);
        }
        Ok(list.address(index as usize))
    }

    fn store(&mut self, place: &Place, from: Reg) -> Result<(), Trap> {
        let found = self.resolve(place, PlaceUse::Store);
        let ResolvedPlace { address, container } =
            found.inspect_err(|_| release(self.image, self.function, self.registers, from))?;
        let new = value(self.image, self.function, self.registers, from);
        // SAFETY: see above.
        unsafe {
            new.shape()
                .counted
                .iter()
                .for_each(|&offset| helper_calls::write_barrier(new.words()[offset as usize], container));
            ValueRef::new(new.shape(), address).release();
            self.registers.copy_to([from], address);
        }
        Ok(())
    }
}
