//! Lowers places: reading them, assigning to them, and lending them as `inout`.

use super::builder::{Builder, Held};
use crate::bytecode::*;
use crate::stack::deeper;
use crate::tree::{BinaryOperator, Expr, ExprKind};

/// A place that can be changed. A byte is not a value in memory, so natives reach it from the bytes around it.
pub(super) struct Slot {
    place: Place,
    byte: Option<Reg>,
}

impl Slot {
    pub(super) fn root(&self) -> Reg {
        self.place.root
    }

    /// Puts in the indexes as [`Builder::settle`] gave them.
    pub(super) fn settle(&mut self, indexes: &mut impl Iterator<Item = Reg>) {
        let projections = self.place.projections.iter_mut().filter_map(|projection| match projection {
            Projection::Item(index) | Projection::Key(index) => Some(index),
            Projection::Field { .. } => None,
        });
        for (index, settled) in projections.chain(&mut self.byte).zip(indexes) {
            *index = settled;
        }
    }
}

fn is_atom(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Local(_) | ExprKind::Literal(_) | ExprKind::Constant(..))
}

/// Whether it is a place that is found without changing any variable.
pub(super) fn is_simple_place(expr: &Expr) -> bool {
    expr.place_path().is_some() && expr.indexes().into_iter().all(is_atom)
}

/// Whether evaluating it changes nothing and shows nothing, so that it may come before a read to its left.
fn is_quiet(index: &Expr) -> bool {
    is_atom(index) || matches!(&index.kind, ExprKind::Binary(_, left, right) if is_atom(left) && is_atom(right))
}

impl<'t> Builder<'_, 't> {
    /// A field or an index as a value. A chain of them is one load, which holds none of the values on the way.
    pub(super) fn read(&mut self, to: Reg, expr: &'t Expr) {
        match &expr.kind {
            ExprKind::Index(bytes, index) if self.resolve(bytes.ty) == TypeId::BYTES => {
                let operands = self.operands([&**bytes, index]);
                self.native_into(to, "bytes.get", &operands);
            }
            _ => {
                let place = self.read_place(expr);
                self.load(to, place);
            }
        }
    }

    pub(super) fn read_place(&mut self, expr: &'t Expr) -> Place {
        deeper(|| match &expr.kind {
            ExprKind::Field(whole, index) => self.read_place(whole).field(0, *index),
            ExprKind::Index(whole, index) => {
                let ty = self.resolve(whole.ty);
                let (place, index) = if let Some(index) = self.assigned_index(index) {
                    (self.read_place(whole), index)
                } else if is_quiet(index) {
                    (self.read_place(whole), self.expression(index))
                } else {
                    let operands = self.operands([&**whole, index]);
                    (Place::whole(operands[0]), operands[1])
                };
                place.then(self.projection_into(ty, index))
            }
            _ => self.root_place(expr),
        })
    }

    fn root_place(&mut self, expr: &'t Expr) -> Place {
        Place::whole(if let ExprKind::Local(local) = expr.kind { self.local(local) } else { self.expression(expr) })
    }

    fn is_variable(&self, slot: &Slot) -> bool {
        self.is_register(&slot.place) && slot.byte.is_none()
    }

    /// Finds the place that an `inout` pattern takes apart, and fixes its indexes.
    pub(super) fn lent_place(&mut self, expr: &'t Expr) -> Place {
        let mut held = Vec::new();
        let mut slot = self.slot(expr, &mut held);
        let indexes: Vec<Reg> = self.settle(held).into_iter().map(|index| self.snapshot(index)).collect();
        slot.settle(&mut indexes.into_iter());
        if slot.place.can_fail() {
            let ty = self.resolve(expr.ty);
            self.at(expr.span, |this| this.peek(&slot, ty));
        }
        slot.place
    }

    fn projection_into(&self, collection: TypeId, index: Reg) -> Projection {
        if let TypeKind::Map(..) = self.layout(collection).kind {
            Projection::Key(index)
        } else {
            Projection::Item(index)
        }
    }

    /// Evaluates the indexes of a place, and adds them to `held`.
    pub(super) fn slot(&mut self, expr: &'t Expr, held: &mut Vec<Held>) -> Slot {
        deeper(|| match &expr.kind {
            ExprKind::Field(whole, index) => Slot { place: self.slot(whole, held).place.field(0, *index), byte: None },
            ExprKind::Index(whole, index) => {
                let (place, ty) = (self.slot(whole, held).place, self.resolve(whole.ty));
                let index = self.expression(index);
                held.push(self.hold(index));
                match ty {
                    TypeId::BYTES => Slot { place, byte: Some(index) },
                    _ => Slot { place: place.then(self.projection_into(ty, index)), byte: None },
                }
            }
            _ => Slot { place: self.root_place(expr), byte: None },
        })
    }

    /// Returns `a` and `b`, if the value is `place + a + b`; and otherwise none.
    fn addends(&self, place: &Expr, mut value: &'t Expr) -> Vec<&'t Expr> {
        let mut addends = Vec::new();
        while let ExprKind::Binary(BinaryOperator::Add, left, right) = &value.kind {
            addends.push(&**right);
            value = left;
        }
        addends.reverse();
        if self.is_same_value(place, value) { addends } else { Vec::new() }
    }

    pub(super) fn assign(&mut self, place: &'t Expr, mut operator: Option<BinaryOperator>, value: &'t Expr) {
        if let ExprKind::Construct { .. } = place.kind {
            return self.assign_tuple(place, value);
        }
        let mut held = Vec::new();
        let mut slot = self.slot(place, &mut held);
        let ty = self.resolve(place.ty);
        let value = match &self.addends(place, value)[..] {
            [first, rest @ ..] if operator.is_none() && self.layout(ty).is_counted() => {
                // This is `+=`, which works in place, unless the right side changes the variable.
                let (old, root) = (self.peek(&slot, ty), self.hold(slot.root()));
                let more = self.temporary(ty);
                self.expression_into(more, first);
                for addend in rest {
                    let next = self.expression(addend);
                    self.append(more, next);
                }
                if self.has_changed(&root) {
                    self.append(old, more);
                    old
                } else {
                    operator = Some(BinaryOperator::Add);
                    more
                }
            }
            _ => {
                self.assigned_value(place, slot.place.projections.iter().filter_map(Projection::index).collect(), value)
            }
        };
        held.push(self.hold(value));
        self.note_change(slot.root());
        let mut operands = self.settle(held).into_iter();
        slot.settle(&mut operands);
        let value = operands.next().expect("the value was held last");

        let ty = self.type_of(value);
        match operator {
            None => self.write(&slot, value, true),
            Some(_) if self.layout(ty).is_counted() => self.lend(&slot, ty, |this, whole| this.append(whole, value)),
            Some(operator) if self.is_variable(&slot) => self.binary(slot.root(), operator, slot.root(), value),
            Some(operator) => {
                let (old, new) = (self.peek(&slot, ty), self.temporary(ty));
                self.binary(new, operator, old, value);
                self.write(&slot, new, false);
            }
        }
    }

    /// The indexes come first, then the value, and then the writes from left to right.
    fn assign_tuple(&mut self, tuple: &'t Expr, value: &'t Expr) {
        let mut held = Vec::new();
        let mut slots: Vec<Slot> =
            tuple.assigned_places().into_iter().map(|place| self.slot(place, &mut held)).collect();
        let mut values = Vec::new();
        let whole = self.expression(value);
        self.unpack(tuple, Place::whole(whole), &mut values);
        for slot in &slots {
            self.note_change(slot.root());
        }
        let mut indexes = self.settle(held).into_iter();
        for (slot, value) in slots.iter_mut().zip(values) {
            slot.settle(&mut indexes);
            self.write(slot, value, true);
        }
    }

    /// Loads a value for each place in a tuple of places.
    fn unpack(&mut self, place: &Expr, from: Place, values: &mut Vec<Reg>) {
        if let ExprKind::Construct { fields, .. } = &place.kind {
            for (index, part) in fields {
                self.unpack(part, from.clone().field(0, *index), values);
            }
        } else {
            let ty = self.resolve(place.ty);
            values.push(self.temporary(ty));
            self.load(values[values.len() - 1], from);
        }
    }

    fn peek(&mut self, slot: &Slot, ty: TypeId) -> Reg {
        let to = self.temporary(if slot.byte.is_some() { TypeId::BYTES } else { ty });
        self.load(to, slot.place.clone());
        slot.byte.map_or(to, |index| self.native(TypeId::INT, "bytes.get", &[to, index]))
    }

    /// A place that has just been read cannot be missing.
    fn write(&mut self, slot: &Slot, from: Reg, may_be_missing: bool) {
        let place = slot.place.clone();
        match slot.byte {
            Some(index) => {
                let set = |this: &mut Self, bytes| this.native_on(bytes, "bytes.set", &[index, from]);
                self.lend(&Slot { place, byte: None }, TypeId::BYTES, set);
            }
            None => self.store(place, from, may_be_missing && slot.place.can_fail()),
        }
    }

    /// Moves the value out of a place, and moves it back after `change`, whether that ends or fails.
    pub(super) fn lend(&mut self, slot: &Slot, ty: TypeId, change: impl FnOnce(&mut Self, Reg)) {
        if self.is_variable(slot) {
            return change(self, slot.root());
        }
        let value = if slot.byte.is_some() {
            self.peek(slot, ty)
        } else {
            let to = self.temporary(ty);
            self.take(to, slot.place.clone());
            to
        };
        let handler = self.new_block();
        self.aside(handler, |this| {
            this.write(slot, value, false);
            this.diverge(Exit::Jump(this.handler));
        });
        self.handled_by(handler, |this| change(this, value));
        self.write(slot, value, false);
    }
}
