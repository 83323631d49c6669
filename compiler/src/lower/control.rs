//! Lowers blocks, conditions and loops.

use super::builder::{Action, Builder, Loop, Target};
use crate::bytecode::*;
use crate::stack::deeper;
use crate::tree::{BinaryOperator, Expr, ExprKind, Pattern, Sequence, Statement, UnaryOperator};

impl<'t> Builder<'_, 't> {
    pub(super) fn block_expression(&mut self, to: Reg, statements: &'t [Statement], value: Option<&'t Expr>) {
        self.scope(|this| {
            for statement in statements {
                this.statement(statement);
            }
            match value {
                Some(value) => this.expression_into(to, value),
                None if this.type_of(to) == TypeId::UNIT => {}
                None => this.diverge(Exit::Unreachable),
            }
        });
    }

    fn statement(&mut self, statement: &'t Statement) {
        match statement {
            Statement::Let(Pattern::Bind(local), value) => {
                let variable = self.local(*local);
                self.expression_into(variable, value);
                self.keep_if_resource(variable);
            }
            Statement::Let(pattern, value) => {
                let reg = self.expression(value);
                self.at(value.span, |this| this.bind(pattern, reg));
            }
            Statement::Defer(body) => self.begin_cleanup(Action::Defer(body)),
            Statement::Expr(expr) => _ = self.expression(expr),
        }
    }

    /// Goes on if the condition holds, and otherwise to `otherwise`.
    pub(super) fn condition(&mut self, expr: &'t Expr, otherwise: BlockId) {
        deeper(|| match &expr.kind {
            ExprKind::Binary(BinaryOperator::And, left, right) => {
                self.condition(left, otherwise);
                self.condition(right, otherwise);
            }
            ExprKind::Binary(BinaryOperator::Or, left, right) => {
                let [second, then] = [self.new_block(), self.new_block()];
                self.condition(left, second);
                self.end_block(Exit::Jump(then), second);
                self.condition(right, otherwise);
                self.enter(then);
            }
            ExprKind::Unary(UnaryOperator::Not, operand) => {
                let then = self.new_block();
                self.condition(operand, then);
                self.end_block(Exit::Jump(otherwise), then);
            }
            _ => {
                let condition = self.expression(expr);
                self.require(condition, otherwise);
            }
        })
    }

    /// `&&` or `||` as a value.
    pub(super) fn logic(&mut self, to: Reg, expr: &'t Expr) {
        let [otherwise, end] = [self.new_block(), self.new_block()];
        self.condition(expr, otherwise);
        for (value, next) in [(true, otherwise), (false, end)] {
            self.emit(Op::Const { to, value: Constant::Bool(value) });
            self.end_block(Exit::Jump(end), next);
        }
    }

    pub(super) fn if_expression(&mut self, to: Reg, condition: &'t Expr, then: &'t Expr, otherwise: Option<&'t Expr>) {
        let [second, end] = [self.new_block(), self.new_block()];
        self.condition(condition, second);
        self.expression_into(to, then);
        self.end_block(Exit::Jump(end), second);
        if let Some(otherwise) = otherwise {
            self.expression_into(to, otherwise);
        }
        self.enter(end);
    }

    pub(super) fn or_else(&mut self, to: Reg, option: &'t Expr, fallback: &'t Expr) {
        let [none, end] = [self.new_block(), self.new_block()];
        let option = self.expression(option);
        self.unwrap_into(to, option, none);
        self.end_block(Exit::Jump(end), none);
        self.expression_into(to, fallback);
        self.enter(end);
    }

    fn unwrap_into(&mut self, to: Reg, option: Reg, none: BlockId) {
        const SOME: u32 = 1;
        let tag = self.unary(TypeId::INT, Unary::Tag, option);
        self.require_equal(tag, SOME.into(), none);
        self.load(to, Place::whole(option).field(SOME, 0));
    }

    /// Every loop. `turn` is given the block after the loop, and `advance` runs between two turns.
    pub(super) fn repeat(&mut self, turn: impl FnOnce(&mut Self, BlockId), advance: impl FnOnce(&mut Self)) {
        let [head, back_edge, end] = [(); 3].map(|()| self.new_block());
        let target = |block| Target { block, cleanups: self.cleanups.len() };
        self.loops.push(Loop { breaks_to: target(end), continues_to: target(back_edge) });
        self.enter(head);
        self.scope(|this| turn(this, end));
        self.enter(back_edge);
        advance(self);
        self.tick();
        self.loops.pop();
        self.end_block(Exit::Jump(head), end);
    }

    pub(super) fn for_loop(&mut self, pattern: &'t Pattern, source: &'t Sequence, body: &'t Expr) {
        let (Sequence::Collection(walked) | Sequence::Mailbox(walked)) = source else {
            return self.for_range(pattern, source, body);
        };
        let walked = self.expression(walked);
        let walked = self.snapshot(walked);
        let ty = self.type_of(walked);
        let arguments = self.instances.types.arguments(ty).to_vec();
        let item_type = match self.layout(ty).kind {
            TypeKind::Bytes => TypeId::INT,
            TypeKind::Map(..) => self.instances.types.tuple(arguments),
            _ => arguments[0],
        };
        let item = if let Pattern::Bind(local) = pattern { self.local(*local) } else { self.temporary(item_type) };
        let is_stream = matches!(self.layout(ty).kind, TypeKind::Handle(_));
        let cursor = (!is_stream).then(|| self.int(0));
        let turn = |this: &mut Self, end| {
            match cursor {
                Some(cursor) => this.item_at(item, walked, cursor, end),
                None => this.next_item(item, walked, matches!(source, Sequence::Mailbox(_)), end),
            }
            this.bind(pattern, item);
            this.expression(body);
        };
        self.repeat(turn, |this| {
            if let Some(cursor) = cursor {
                this.increment(cursor);
            }
        });
    }

    fn next_item(&mut self, item: Reg, stream: Reg, is_mailbox: bool, end: BlockId) {
        let option = self.instances.types.option(self.type_of(item));
        let next = match is_mailbox {
            true => self.pausable_native(option, "Mailbox.next", &[stream]),
            false => self.native(option, "Generator.next", &[stream]),
        };
        self.unwrap_into(item, next, end);
    }

    fn item_at(&mut self, item: Reg, collection: Reg, cursor: Reg, end: BlockId) {
        let require_below = |this: &mut Self, length| {
            let within = this.test(Binary::Less, cursor, length);
            this.require(within, end);
        };
        match self.layout(self.type_of(collection)).kind {
            TypeKind::Map(key, value) => {
                let found = self.native(TypeId::INT, "Map.entry_from", &[collection, cursor]);
                self.copy(cursor, found);
                let none = self.int(i64::MAX);
                require_below(self, none);
                let parts = [(key, "Map.key_at"), (value, "Map.value_at")];
                let fields = parts.map(|(ty, name)| self.native(ty, name, &[collection, cursor])).into();
                self.emit(Op::Make { to: item, variant: 0, fields });
            }
            TypeKind::Bytes => {
                let length = self.native(TypeId::INT, "bytes.len", &[collection]);
                require_below(self, length);
                self.native_into(item, "bytes.get", &[collection, cursor]);
            }
            _ => {
                let length = self.unary(TypeId::INT, Unary::Length, collection);
                require_below(self, length);
                self.emit(Op::Load { to: item, place: Place::whole(collection).then(Projection::Item(cursor)) });
            }
        }
    }

    /// The loop's variable cannot be assigned to, so it is the counter itself.
    fn for_range(&mut self, pattern: &'t Pattern, range: &'t Sequence, body: &'t Expr) {
        let Sequence::Range { from, to, inclusive } = range else { unreachable!("not a range") };
        let counter = if let Pattern::Bind(local) = pattern { self.local(*local) } else { self.temporary(TypeId::INT) };
        self.expression_into(counter, from);
        let limit = self.expression(to);
        let limit = self.snapshot(limit);
        let turn = |this: &mut Self, end| {
            let within = this.test(if *inclusive { Binary::LessOrEqual } else { Binary::Less }, counter, limit);
            this.require(within, end);
            this.expression(body);
        };
        self.repeat(turn, |this| {
            // The last turn is known before the counter could pass the greatest `int`.
            if *inclusive {
                let more = this.test(Binary::Less, counter, limit);
                this.require(more, this.loops[this.loops.len() - 1].breaks_to.block);
            }
            this.increment(counter);
        });
    }

    fn increment(&mut self, counter: Reg) {
        let right = self.int(1);
        self.emit(Op::Binary { to: counter, operator: Binary::WrappingAdd, left: counter, right });
    }
}
