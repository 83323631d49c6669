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
    slices: Vec<Slice>,
    /// The registers that hold the indexes of items.
    indexes: Vec<Reg>,
}

/// A `..rest` that has yet to be bound. That comes last, when nothing else needs the list, so that a list with no other
/// holder is cut in place.
struct Slice {
    local: LocalId,
    list: Place,
    from: Reg,
    to: Reg,
}

impl<'t> Builder<'_, 't> {
    fn subject(&mut self, expr: &'t Expr) -> Subject {
        if let ExprKind::Inout(place) = &expr.kind {
            return Subject { place: self.lent_place(place), ty: self.resolve(place.ty), is_inout: true };
        }
        let value = self.expression(expr);
        Subject::value(value, self.type_of(value))
    }

    pub(super) fn match_expression(&mut self, to: Reg, value: &'t Expr, arms: &'t [Arm]) {
        let mut subject = self.subject(value);
        if !subject.is_inout && arms.iter().any(|arm| arm.guard.is_some()) {
            subject.place.root = self.snapshot(subject.place.root);
        }
        let end = self.new_block();
        for (number, arm) in (1..).zip(arms) {
            // A match is exhaustive, so what comes as far as its last arm needs no test.
            let next = self.new_block();
            let mut slices = self.try_pattern(&arm.pattern, &subject, (number < arms.len()).then_some(next));
            if let Some(guard) = &arm.guard {
                let needed = Vec::from_iter(slices.extract_if(.., |slice| guard.mentions(slice.local)));
                self.bind_slices(needed);
                self.condition(guard, next);
            }
            self.bind_slices(slices);
            self.scope(|this| {
                this.keep_resources(&arm.pattern);
                this.expression_into(to, &arm.body);
            });
            self.end_block(Exit::Jump(end), next);
        }
        self.end_block(Exit::Unreachable, end);
    }

    pub(super) fn let_pattern(&mut self, pattern: &Pattern, value: &'t Expr, otherwise: Option<&'t Expr>) {
        let subject = self.subject(value);
        let failed = otherwise.map(|block| {
            let failed = self.new_block();
            self.aside(failed, |this| _ = this.expression(block));
            failed
        });
        self.at(value.span, |this| {
            let slices = this.try_pattern(pattern, &subject, failed);
            this.bind_slices(slices);
            this.keep_resources(pattern);
        });
    }

    /// Binds a pattern that cannot fail.
    pub(super) fn bind(&mut self, pattern: &Pattern, subject: &Subject) {
        let slices = self.try_pattern(pattern, subject, None);
        self.bind_slices(slices);
        self.keep_resources(pattern);
    }

    fn keep_resources(&mut self, pattern: &Pattern) {
        pattern.for_each_binding(&mut |local| {
            let variable = self.local(local);
            self.keep_if_resource(variable);
        });
    }

    /// Binds the pattern's names, apart from the slices that it returns, and goes on; or goes to `otherwise`.
    fn try_pattern(&mut self, pattern: &Pattern, subject: &Subject, otherwise: Option<BlockId>) -> Vec<Slice> {
        let mut matching = Matching { otherwise, ..Matching::default() };
        self.pattern(pattern, subject, &mut matching);
        matching.slices
    }

    fn bind_slices(&mut self, slices: Vec<Slice>) {
        for Slice { local, list, from, to } in slices {
            let rest = self.local(local);
            self.load_present(rest, list);
            self.native_on(rest, "List.keep", &[from, to]);
        }
    }

    fn pattern(&mut self, pattern: &Pattern, subject: &Subject, matching: &mut Matching) {
        let Subject { place, ty, is_inout } = subject;
        match (pattern, matching.otherwise) {
            (Pattern::Wildcard, _) | (Pattern::Literal(_) | Pattern::Range { .. }, None) => {}
            (Pattern::Bind(local), _) => {
                let to = self.local(*local);
                if *is_inout {
                    self.bind_part(to, place.clone(), matching.is_alternative);
                } else if to != place.root {
                    self.load_present(to, place.clone());
                }
            }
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
            self.bind_slices(own.slices);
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
            let (from, to) = (self.int(before as i64), from_end(self, before));
            matching.slices.push(Slice { local, list: list.place.clone(), from, to });
        }
    }
}
