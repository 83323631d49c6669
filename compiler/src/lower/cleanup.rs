//! Lowers `defer`, and the jumps that must run clean-ups on their way.
//!
//! A `defer` body is lowered once. Each way out of its block sets a variable, `way`, and jumps to the body, whose end
//! goes on according to that variable. A pending error or cancel waits meanwhile in a second variable. Both are
//! ordinary registers, so a pause inside the body saves them like any others.

use super::Stopping;
use super::builder::{Action, Builder, Cleanup, Detour, Target};
use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::source_map::InScope;
use crate::bytecode::*;
use crate::tree::Expr;

impl<'t> Builder<'_, 't> {
    pub(super) fn is_stoppable(&self) -> bool {
        self.instances.stopping != Stopping::Never
    }

    pub(super) fn failure_register(&mut self) -> Reg {
        let ty = self.instances.types.internal("Failure");
        let failure = self.temporary(ty);
        self.with_role(failure, "failure")
    }

    pub(super) fn rethrow(&mut self, failure: Reg) {
        self.native(TypeId::UNIT, "failure.rethrow", &[failure]);
        self.diverge(Exit::Jump(self.handler));
    }

    /// Jumps to a target, by way of the clean-ups in between.
    pub(super) fn leave(&mut self, target: Target) {
        let Some(innermost) = self.cleanups.len().checked_sub(1).filter(|&index| index >= target.cleanups) else {
            return self.diverge(Exit::Jump(target.block));
        };
        let known = self.cleanups[innermost].ways.iter().find(|(way, _)| *way == target).map(|&(_, entry)| entry);
        let entry = known.unwrap_or_else(|| {
            let entry = self.new_block();
            self.cleanups[innermost].ways.push((target, entry));
            entry
        });
        self.diverge(Exit::Jump(entry));
    }

    /// Lowers a block of the source, and then the clean-ups that it began.
    pub(super) fn scope(&mut self, lower: impl FnOnce(&mut Self)) {
        let outside = self.cleanups.len();
        lower(self);
        while self.cleanups.len() > outside {
            let after = self.new_block();
            self.leave(Target { block: after, cleanups: self.cleanups.len() - 1 });
            let cleanup = self.cleanups.pop().expect("the loop's condition");
            self.end_cleanup(cleanup);
            self.block = after;
        }
    }

    pub(super) fn keep_if_resource(&mut self, variable: Reg) {
        let holds_its_value = self.function.origin == Origin::Script && !self.parts.contains_key(&variable);
        if holds_its_value && self.instances.types.mentions_resource(self.type_of(variable)) {
            self.begin_cleanup(Action::Keep(variable));
        }
    }

    pub(super) fn begin_cleanup(&mut self, action: Action<'t>) {
        self.cleanups.push(Cleanup { action, ways: Vec::new(), outer_handler: self.handler, outer_scope: self.scope });
        if let Action::Defer(body) = action {
            self.declare(InScope::Defer(body.span));
        }
        self.handler = self.new_block();
    }

    fn end_cleanup(&mut self, Cleanup { action, ways, outer_handler, outer_scope }: Cleanup<'t>) {
        let on_error = std::mem::replace(&mut self.handler, outer_handler);
        match action {
            Action::Defer(body) => {
                self.scope = outer_scope;
                self.declare(InScope::HiddenState);
                self.at(body.span, |this| this.defer(body, ways, on_error));
                self.scope = outer_scope;
            }
            Action::Keep(variable) => self.on_each_way(ways, on_error, |this| this.emit(Op::Keep(variable))),
            Action::PutBack { variables, place, variable } => {
                self.on_each_way(ways, on_error, |this| this.put_variable(variables, place, variable));
            }
        }
    }

    /// Lowers a short clean-up that cannot fail once for each way out.
    fn on_each_way(&mut self, ways: Vec<(Target, BlockId)>, on_error: BlockId, lower: impl Fn(&mut Self)) {
        let unwinding = Target { block: self.handler, cleanups: self.cleanups.len() };
        for (target, entry) in ways.into_iter().chain([(unwinding, on_error)]) {
            self.block = entry;
            lower(self);
            self.leave(target);
        }
    }

    fn defer(&mut self, body: &'t Expr, ways: Vec<(Target, BlockId)>, on_error: BlockId) {
        let (way, failure) = (self.temporary(TypeId::INT), self.failure_register());
        self.with_role(way, "way");
        let [start, first, failed, end] = [(); 4].map(|()| self.new_block());

        self.block = first;
        let (pause_sites, detours) = (self.pause_sites, self.detours.len());
        self.handled_by(failed, |this| this.expression(body));
        let (can_pause, nested) = (self.pause_sites > pause_sites, self.detours.len() - detours);
        let shield = |this: &mut Self, native| can_pause.then(|| this.native(TypeId::UNIT, native, &[]));
        shield(self, "unshield");
        self.end_block(Exit::Jump(end), start);
        if matches!(self.instances.stopping, Stopping::AtSwitches | Stopping::AtChecks) {
            self.emit_fallible(Op::CheckStop, true);
        }
        shield(self, "shield");
        self.end_block(Exit::Jump(first), failed);
        shield(self, "unshield");
        self.native(TypeId::UNIT, "failure.replace", &[failure]);
        self.end_block(Exit::Jump(self.handler), end);

        let ways = ways.into_iter().map(|(target, entry)| (Some(target), entry)).chain([(None, on_error)]);
        for ((target, entry), number) in ways.zip(0..) {
            let [exit, next] = [self.new_block(), self.new_block()];
            if target.is_some() {
                self.require_equal(way, number, next);
            }
            self.enter(exit);
            match target {
                Some(target) => self.leave(target),
                None => self.rethrow(failure),
            }
            self.block = entry;
            match target {
                Some(_) => self.emit(Op::Const { to: failure, value: Constant::Zero }),
                None => self.native_into(failure, "failure.catch", &[]),
            }
            self.emit(Op::Const { to: way, value: Constant::Int(number) });
            self.end_block(Exit::Jump(start), next);
            self.detours.push(Detour { entry, end, exit, way, nested });
        }
    }

    /// Liveness does not know that each way into a `defer` has its own way out. It would take what any way out reads
    /// for live on all ways in: the result on the way of an error, say, where it was never set. So each way in gives
    /// a placeholder to the registers that only other ways need.
    pub(super) fn separate_detours(&mut self) {
        if self.detours.is_empty() || self.instances.types.overgrown {
            return;
        }
        let types = &self.instances.types.types;
        let mut apart = self.function.clone();
        for &Detour { entry, end, exit, way, .. } in &self.detours {
            let Exit::Jump(start) = apart.blocks[entry].exit else { unreachable!("an entry jumps to the body") };
            apart.blocks[entry].exit = Exit::Branch { condition: way, then: start, otherwise: exit };
            apart.blocks[end] = Block::new(Vec::new(), Exit::Unreachable);
        }
        let needed = Liveness::of(&apart, types);
        // For each `defer` around the one at hand: where its detours begin, and what is read after its body. `apart`
        // hides those reads from the code in the body, which must leave their registers alone.
        let mut around: Vec<(usize, RegisterSet)> = Vec::new();
        let mut index = self.detours.len();
        for detours in self.detours.chunk_by(|a, b| a.end == b.end).rev() {
            index -= detours.len();
            while around.pop_if(|(first, _)| index < *first).is_some() {}
            let kept = around.last().map(|(_, kept)| kept.clone()).unwrap_or_default();
            let on_any_way = detours.iter().fold(kept.clone(), |all, each| all.union(needed.at_start(each.exit)));
            for &Detour { entry, .. } in detours {
                let own = needed.through(&apart.blocks[entry]).pop().unwrap_or_default();
                let block = &mut self.function.blocks[entry];
                let site = block.instructions[0].site;
                let others = on_any_way.minus(&kept).minus(&own).to_vec();
                block
                    .instructions
                    .extend(others.into_iter().map(|to| Op::Const { to, value: Constant::Zero }.at(site)));
            }
            around.push((index - detours[0].nested, on_any_way));
        }
    }
}
