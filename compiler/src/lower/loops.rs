//! Lowers loops.

use super::builder::{Builder, Loop, Target};
use super::pattern::Subject;
use crate::bytecode::*;
use crate::tree::{Expr, ExprKind, Pattern, Sequence};

impl<'t> Builder<'_, 't> {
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
        if self.counts_laps() {
            self.count_lap();
        }
        self.loops.pop();
        self.end_block(Exit::Jump(head), end);
    }

    pub(super) fn for_loop(&mut self, pattern: &'t Pattern, source: &'t Sequence, body: &'t Expr) {
        let (Sequence::Collection(walked) | Sequence::Mailbox(walked)) = source else {
            return self.for_range(pattern, source, body);
        };
        if let ExprKind::Inout(list) = &walked.kind {
            return self.for_in_place(pattern, list, body);
        }
        if let Some(text) = self.text_of_characters(walked) {
            return self.for_characters(pattern, text, body);
        }
        let walked = self.expression(walked);
        let walked = self.snapshot(walked);
        self.with_role(walked, "walked");
        let ty = self.type_of(walked);
        let arguments = self.instances.types.arguments(ty).to_vec();
        let item_type = match self.layout(ty).kind {
            TypeKind::Bytes => TypeId::INT,
            TypeKind::Map(..) => self.instances.types.tuple(arguments),
            _ => arguments[0],
        };
        let item = if let Pattern::Bind(local) = pattern { self.local(*local) } else { self.temporary(item_type) };
        let is_stream = matches!(self.layout(ty).kind, TypeKind::Handle(_));
        let cursor = (!is_stream).then(|| self.int(0)).map(|cursor| self.with_role(cursor, "cursor"));
        let turn = |this: &mut Self, end| {
            match cursor {
                Some(cursor) => this.item_at(item, walked, cursor, end),
                None => this.next_item(item, walked, matches!(source, Sequence::Mailbox(_)), end),
            }
            this.bind(pattern, &Subject::value(item, item_type));
            this.expression(body);
        };
        self.repeat(turn, |this| {
            if let Some(cursor) = cursor {
                this.increment(cursor);
            }
        });
    }

    fn for_in_place(&mut self, pattern: &'t Pattern, list: &'t Expr, body: &'t Expr) {
        let (place, ty) = (self.lent_place(list), self.resolve(list.ty));
        let cursor = self.int(0);
        let length = self.length_at(place.clone(), ty);
        self.with_role(cursor, "cursor");
        self.with_role(length, "limit");
        let turn = |this: &mut Self, end| {
            let within = this.test(Binary::Less, cursor, length);
            this.require(within, end);
            let item_type = this.instances.types.arguments(ty)[0];
            this.bind(pattern, &Subject { place: place.then(Projection::Item(cursor)), ty: item_type, is_inout: true });
            this.expression(body);
        };
        self.repeat(turn, |this| this.increment(cursor));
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
        self.with_role(counter, "cursor");
        self.with_role(limit, "limit");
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
