//! Lowers patterns and `match`, as tests in the order written.

use super::builder::Builder;
use super::types::constant;
use crate::bytecode::*;
use crate::tree::{Arm, BinaryOperator, Expr, ExprKind, Literal, LocalId, Pattern, Rest};

/// What a pattern meets.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) place: Place,
    pub(super) ty: TypeId,
    /// Whether the names stand for its parts, instead of holding copies of them.
    pub(super) is_inout: bool,
}

impl Subject {
    pub(super) fn value(reg: Reg, ty: TypeId) -> Subject {
        Subject { place: Place::whole(reg), ty, is_inout: false }
    }

    fn part(&self, projection: Projection, ty: TypeId) -> Subject {
        Subject { place: self.place.clone().then(projection), ty, is_inout: self.is_inout }
    }
}

/// The state of one walk over a pattern.
#[derive(Default)]
struct Matching {
    /// Where to go if the value does not fit. With none, it is known to fit.
    otherwise: Option<BlockId>,
    is_alternative: bool,
    bindings: Vec<Binding>,
    /// The registers that hold the indexes of items.
    indexes: Vec<Reg>,
}

/// A name that has yet to be bound. That comes after all tests and the guard, when the arm is certain, so that a part can
/// be moved out of the subject and a list can be cut in place.
struct Binding {
    local: LocalId,
    place: Place,
    /// The bounds of a `..rest` within the list at that place.
    slice: Option<[Reg; 2]>,
}

impl<'t> Builder<'_, 't> {
    /// A variable or its field is matched where it is, so that a part which is then replaced can be moved out of it.
    /// If a guard could change it between two arms, they meet a copy instead.
    fn subject(&mut self, expr: &'t Expr, guards: &[&Expr]) -> Subject {
        if let ExprKind::Inout(place) = &expr.kind {
            return Subject { place: self.lent_place(place), ty: self.resolve(place.ty), is_inout: true };
        }
        if let Some(root) = expr.root_of_fields() {
            let variable = self.local(root);
            let may_change = |guard: &&Expr| self.parts.contains_key(&variable) || guard.locals().contains(&root);
            if !guards.iter().any(may_change) {
                return Subject { place: self.read_place(expr), ty: self.resolve(expr.ty), is_inout: false };
            }
        }
        let value = self.expression(expr);
        Subject::value(self.snapshot(value), self.type_of(value))
    }

    pub(super) fn match_expression(&mut self, to: Reg, value: &'t Expr, arms: &'t [Arm]) {
        let subject = self.subject(value, &Vec::from_iter(arms.iter().filter_map(|arm| arm.guard.as_ref())));
        let end = self.new_block();
        let outer_scope = self.scope;
        for (number, arm) in (1..).zip(arms) {
            self.scope = outer_scope;
            // A match is exhaustive, so what comes as far as its last arm needs no test.
            let next = self.new_block();
            let mut bindings = self.try_pattern(&arm.pattern, &subject, (number < arms.len()).then_some(next));
            if let Some(guard) = &arm.guard {
                self.guard(guard, &mut bindings, next);
            }
            self.bind_all(bindings);
            self.scope(|this| {
                this.keep_resources(&arm.pattern);
                this.expression_into(to, &arm.body);
            });
            self.end_block(Exit::Jump(end), next);
        }
        self.end_block(Exit::Unreachable, end);
    }

    pub(super) fn let_pattern(&mut self, pattern: &Pattern, value: &'t Expr, otherwise: Option<&'t Expr>) {
        let subject = self.subject(value, &[]);
        let failed = otherwise.map(|block| {
            let failed = self.new_block();
            self.aside(failed, |this| _ = this.expression(block));
            failed
        });
        self.at(value.span, |this| {
            let bindings = this.try_pattern(pattern, &subject, failed);
            this.bind_all(bindings);
            this.keep_resources(pattern);
        });
    }

    /// Binds a pattern that cannot fail.
    pub(super) fn bind(&mut self, pattern: &Pattern, subject: &Subject) {
        let bindings = self.try_pattern(pattern, subject, None);
        self.bind_all(bindings);
        self.keep_resources(pattern);
    }

    fn keep_resources(&mut self, pattern: &Pattern) {
        pattern.for_each_binding(&mut |local| {
            let variable = self.local(local);
            self.keep_if_resource(variable);
        });
    }

    /// Goes on if the pattern fits, and else to `otherwise`. Returns the names that have yet to be bound.
    fn try_pattern(&mut self, pattern: &Pattern, subject: &Subject, otherwise: Option<BlockId>) -> Vec<Binding> {
        let mut matching = Matching { otherwise, ..Matching::default() };
        self.pattern(pattern, subject, &mut matching);
        matching.bindings.sort_by_key(|binding| binding.slice.is_some());
        matching.bindings
    }

    fn bind_all(&mut self, bindings: Vec<Binding>) {
        for Binding { local, place, slice } in bindings {
            let to = self.local(local);
            if to != place.root {
                self.load_present(to, place);
            }
            if let Some(bounds) = slice {
                self.native_on(to, "List.keep", &bounds);
            }
        }
    }

    /// The guard gets registers of its own for the names that it reads, and they are bound anew if it holds. Only a
    /// `..rest` is not, since that may be a copy.
    fn guard(&mut self, guard: &'t Expr, bindings: &mut Vec<Binding>, otherwise: BlockId) {
        let read = guard.locals();
        let slices = bindings.extract_if(.., |it| it.slice.is_some() && read.contains(&it.local)).collect();
        self.bind_all(slices);
        let early = bindings.iter().filter(|it| read.contains(&it.local));
        self.bind_all(early.map(|it| Binding { local: it.local, place: it.place.clone(), slice: None }).collect());
        self.condition(guard, otherwise);
        for binding in bindings {
            self.locals.remove(&binding.local);
        }
    }

    fn pattern(&mut self, pattern: &Pattern, subject: &Subject, matching: &mut Matching) {
        let Subject { place, ty, is_inout } = subject;
        match (pattern, matching.otherwise) {
            (Pattern::Wildcard, _) | (Pattern::Literal(_) | Pattern::Range { .. }, None) => {}
            (&Pattern::Bind(local), _) if *is_inout => {
                let name = self.local(local);
                self.bind_part(name, place.clone(), matching.is_alternative);
            }
            (&Pattern::Bind(local), _) => matching.bindings.push(Binding { local, place: place.clone(), slice: None }),
            (Pattern::Literal(literal), Some(otherwise)) => {
                let value = self.value_at(place.clone(), *ty);
                self.require_comparison(value, BinaryOperator::Equal, literal, otherwise);
            }
            (Pattern::Range { from, to, inclusive }, Some(otherwise)) => {
                let value = self.value_at(place.clone(), *ty);
                self.require_comparison(value, BinaryOperator::GreaterOrEqual, from, otherwise);
                let below = if *inclusive { BinaryOperator::LessOrEqual } else { BinaryOperator::Less };
                self.require_comparison(value, below, to, otherwise);
            }
            (Pattern::Tuple(parts), _) => self.fields(0, parts, subject, matching),
            (Pattern::Variant(variant, parts), otherwise) => {
                if let Some(otherwise) = otherwise {
                    let value = self.value_at(place.clone(), *ty);
                    let tag = self.unary(TypeId::INT, Unary::Tag, value);
                    self.require_equal(tag, (*variant).into(), otherwise);
                }
                self.fields(*variant, parts, subject, matching);
            }
            (Pattern::List { items, rest }, _) => self.items(items, *rest, subject, matching),
            (Pattern::Or(alternatives), _) => self.alternatives(alternatives, subject, matching),
        }
    }

    fn alternatives(&mut self, alternatives: &[Pattern], subject: &Subject, matching: &mut Matching) {
        let (before, matched) = (self.block, self.new_block());
        let first = self.new_block();
        self.enter(first);
        let earlier = matching.indexes.len();
        for (number, alternative) in (1..).zip(alternatives) {
            let next = self.new_block();
            let otherwise = if number < alternatives.len() { Some(next) } else { matching.otherwise };
            let mut own = Matching { otherwise, is_alternative: true, ..Matching::default() };
            self.pattern(alternative, subject, &mut own);
            self.bind_all(own.bindings);
            matching.indexes.extend(own.indexes);
            self.end_block(Exit::Jump(matched), next);
        }
        self.end_block(Exit::Unreachable, matched);
        // A use of a name has code for the place in each alternative, so all their indexes must be set on every path.
        if subject.is_inout && !matching.is_alternative {
            self.aside(before, |this| {
                for &to in &matching.indexes[earlier..] {
                    this.emit(Op::Const { to, value: Constant::Zero });
                }
            });
        }
    }

    fn require_comparison(&mut self, value: Reg, operator: BinaryOperator, literal: &Literal, otherwise: BlockId) {
        let other = self.constant(self.type_of(value), constant(literal));
        let holds = self.temporary(TypeId::BOOL);
        self.binary(holds, operator, value, other);
        self.require(holds, otherwise);
    }

    fn fields(&mut self, variant: u32, parts: &[Pattern], whole: &Subject, matching: &mut Matching) {
        if self.instances.types.overgrown {
            return;
        }
        for (part, index) in parts.iter().zip(0..) {
            let field =
                whole.part(Projection::Field { variant, index }, self.layout(whole.ty).field(variant, index).ty);
            self.pattern(part, &field, matching);
        }
    }

    pub(super) fn length_at(&mut self, list: Place, ty: TypeId) -> Reg {
        let list = self.value_at(list, ty);
        self.unary(TypeId::INT, Unary::Length, list)
    }

    fn items(&mut self, items: &[Pattern], rest: Option<Rest>, list: &Subject, matching: &mut Matching) {
        let length = self.length_at(list.place.clone(), list.ty);
        if let Some(otherwise) = matching.otherwise {
            let count = self.int(items.len() as i64);
            let fits = self.test(if rest.is_some() { Binary::LessOrEqual } else { Binary::Equal }, count, length);
            self.require(fits, otherwise);
        }
        let before = rest.map_or(items.len(), |rest| rest.position);
        let from_end = |this: &mut Self, position: usize| {
            let (to, right) = (this.temporary(TypeId::INT), this.int((items.len() - position) as i64));
            this.emit(Op::Binary { to, operator: Binary::WrappingSubtract, left: length, right });
            to
        };
        let item_type = self.instances.types.arguments(list.ty)[0];
        for (position, item) in items.iter().enumerate().filter(|(_, item)| !matches!(item, Pattern::Wildcard)) {
            let index = if position < before { self.int(position as i64) } else { from_end(self, position) };
            matching.indexes.push(index);
            self.pattern(item, &list.part(Projection::Item(index), item_type), matching);
        }
        if let Some(local) = rest.and_then(|rest| rest.local) {
            let slice = Some([self.int(before as i64), from_end(self, before)]);
            matching.bindings.push(Binding { local, place: list.place.clone(), slice });
        }
    }
}
