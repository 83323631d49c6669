//! Lowers patterns and `match`, as tests in the order written.

use super::builder::Builder;
use super::types::constant;
use crate::bytecode::*;
use crate::tree::{Arm, BinaryOperator, Expr, Pattern};

impl<'t> Builder<'_, 't> {
    pub(super) fn match_expression(&mut self, to: Reg, value: &'t Expr, arms: &'t [Arm]) {
        let mut value = self.expression(value);
        if arms.iter().any(|arm| arm.guard.is_some()) {
            value = self.snapshot(value);
        }
        let end = self.new_block();
        for (number, arm) in (1..).zip(arms) {
            // A match is exhaustive, so what comes as far as its last arm needs no test.
            let next = self.new_block();
            let otherwise = (number < arms.len()).then_some(next);
            self.pattern(&arm.pattern, Place::whole(value), self.type_of(value), otherwise);
            if let Some(guard) = &arm.guard {
                self.condition(guard, next);
            }
            self.scope(|this| {
                this.keep_resources(&arm.pattern);
                this.expression_into(to, &arm.body);
            });
            self.end_block(Exit::Jump(end), next);
        }
        self.end_block(Exit::Unreachable, end);
    }

    /// Binds a pattern that cannot fail.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: Reg) {
        self.pattern(pattern, Place::whole(value), self.type_of(value), None);
        self.keep_resources(pattern);
    }

    fn keep_resources(&mut self, pattern: &Pattern) {
        match pattern {
            Pattern::Bind(local) => {
                let variable = self.local(*local);
                self.keep_if_resource(variable);
            }
            Pattern::Tuple(parts) | Pattern::Variant(_, parts) => {
                for part in parts {
                    self.keep_resources(part);
                }
            }
            Pattern::Or(alternatives) => self.keep_resources(&alternatives[0]),
            Pattern::Wildcard | Pattern::Literal(_) => {}
        }
    }

    /// Binds the pattern's names and goes on, or goes to `otherwise`. With none, the value is known to fit.
    fn pattern(&mut self, pattern: &Pattern, place: Place, ty: TypeId, otherwise: Option<BlockId>) {
        match (pattern, otherwise) {
            (Pattern::Wildcard, _) | (Pattern::Literal(_), None) => {}
            (Pattern::Bind(local), _) => {
                let to = self.local(*local);
                if to != place.root {
                    self.load(to, place);
                }
            }
            (Pattern::Literal(literal), Some(otherwise)) => {
                let (value, wanted) = (self.value_at(place, ty), self.constant(ty, constant(literal)));
                let equal = self.temporary(TypeId::BOOL);
                self.binary(equal, BinaryOperator::Equal, value, wanted);
                self.require(equal, otherwise);
            }
            (Pattern::Tuple(parts), _) => self.parts(0, parts, &place, ty, otherwise),
            (Pattern::Variant(variant, parts), _) => {
                if let Some(otherwise) = otherwise {
                    let value = self.value_at(place.clone(), ty);
                    let tag = self.unary(TypeId::INT, Unary::Tag, value);
                    self.require_equal(tag, (*variant).into(), otherwise);
                }
                self.parts(*variant, parts, &place, ty, otherwise);
            }
            (Pattern::Or(alternatives), _) => {
                let matched = self.new_block();
                for (number, alternative) in (1..).zip(alternatives) {
                    let next = self.new_block();
                    let otherwise = if number < alternatives.len() { Some(next) } else { otherwise };
                    self.pattern(alternative, place.clone(), ty, otherwise);
                    self.end_block(Exit::Jump(matched), next);
                }
                self.end_block(Exit::Unreachable, matched);
            }
        }
    }

    fn parts(&mut self, variant: u32, parts: &[Pattern], place: &Place, ty: TypeId, otherwise: Option<BlockId>) {
        if self.instances.types.overgrown {
            return;
        }
        for (part, index) in parts.iter().zip(0..) {
            let part_type = self.layout(ty).field(variant, index).ty;
            self.pattern(part, place.clone().field(variant, index), part_type, otherwise);
        }
    }

    fn value_at(&mut self, place: Place, ty: TypeId) -> Reg {
        if place.projections.is_empty() {
            return place.root;
        }
        let to = self.temporary(ty);
        self.load(to, place);
        to
    }
}
