//! Reads and writes places, also through the names of `inout` patterns.
//!
//! Such a name has no value of its own. Each use of it is a use of the part of the place where the pattern found it, so
//! nothing is copied, and nothing has to be written back when the block is left. The checker has made sure that the part
//! is still there.

use super::builder::Builder;
use crate::bytecode::source_map::InScope;
use crate::bytecode::*;

/// Where a name of an `inout` pattern is.
#[derive(Clone)]
pub(super) struct Part {
    /// There is a place for each alternative of the pattern that binds the name. All have one root.
    places: Vec<Place>,
    /// The position in `places` of the alternative that matched.
    chosen: Reg,
}

impl Part {
    pub(super) fn root(&self) -> Reg {
        self.places[0].root
    }
}

impl Builder<'_, '_> {
    pub(super) fn bind_part(&mut self, name: Reg, place: Place, is_alternative: bool) {
        self.declare(InScope::HiddenState);
        let chosen = self.parts.get(&name).map(|part| part.chosen).unwrap_or_else(|| self.temporary(TypeId::INT));
        let places = &mut self.parts.entry(name).or_insert(Part { places: Vec::new(), chosen }).places;
        places.push(place);
        let value = Constant::Int(places.len() as i64 - 1);
        if is_alternative {
            self.emit(Op::Const { to: chosen, value });
        }
    }

    /// Whether the place is a whole register that holds its own value.
    pub(super) fn is_register(&self, place: &Place) -> bool {
        place.projections.is_empty() && !self.parts.contains_key(&place.root)
    }

    /// Has `access` emit its instruction for the place, with no name of a pattern as its root.
    fn reach(&mut self, place: Place, access: &dyn Fn(&mut Self, Place)) {
        let Some(Part { places, chosen }) = self.parts.get(&place.root).cloned() else { return access(self, place) };
        let within = |mut part: Place| {
            part.projections.extend(&place.projections);
            part
        };
        let (last, others) = places.split_last().expect("a name is bound somewhere");
        if others.is_empty() {
            return self.reach(within(last.clone()), access);
        }
        let end = self.new_block();
        for (part, number) in others.iter().zip(0..) {
            let next = self.new_block();
            self.require_equal(chosen, number, next);
            self.reach(within(part.clone()), access);
            self.end_block(Exit::Jump(end), next);
        }
        self.reach(within(last.clone()), access);
        self.enter(end);
    }

    pub(super) fn load(&mut self, to: Reg, place: Place) {
        let can_fail = place.can_fail();
        self.load_fallible(to, place, can_fail);
    }

    /// Reads a place whose indexes are known to be there.
    pub(super) fn load_present(&mut self, to: Reg, place: Place) {
        self.load_fallible(to, place, false);
    }

    fn load_fallible(&mut self, to: Reg, place: Place, can_fail: bool) {
        self.reach(place, &|this, place| match place.projections[..] {
            [] => this.copy(to, place.root),
            _ => this.emit_fallible(Op::Load { to, place }, can_fail),
        });
    }

    /// Moves a value out of a place, which must be stored into before anything reads it.
    pub(super) fn take(&mut self, to: Reg, place: Place) {
        let can_fail = place.can_fail();
        self.reach(place, &|this, place| match place.projections[..] {
            [] => this.copy(to, place.root),
            _ => this.emit_fallible(Op::Take { to, place }, can_fail),
        });
    }

    pub(super) fn store(&mut self, place: Place, from: Reg, can_fail: bool) {
        self.reach(place, &|this, place| match place.projections[..] {
            [] => this.copy(place.root, from),
            _ => this.emit_fallible(Op::Store { place, from }, can_fail),
        });
    }
}
