//! Builds calls, with the tests of their outcomes.

use kl_compiler::bytecode::{Binary, Call, Callee, Passing, Reg, Up};

use super::builder::Builder;
use crate::abi::{Outcome, Trap};
use crate::engines::jit::flow_graph::always_pauses;
use crate::engines::jit::ssa::{Area, Block, Locations, Op, Value};
use crate::image::LinkedOperand;

/// An expanded native takes several blocks, and Cranelift's time grows faster than their number. So once a graph has this
/// many, further natives are called.
const MOST_BLOCKS_TO_EXPAND: usize = 1500;

/// Returns the registers that a call sets.
fn outputs(call: &Call) -> Vec<Reg> {
    [call.to].into_iter().chain(call.inouts()).collect()
}

impl<'a> Builder<'a> {
    /// Builds a call. A pausable call comes with its `up`, and so ends its block.
    pub(super) fn call(&mut self, call: &'a Call, link: LinkedOperand, up: Option<&Up>) {
        let arguments = self.words(call.arguments.iter().map(|argument| argument.reg));
        if let Some(up) = up {
            self.handler = up.handler;
        }
        match (call.callee, up) {
            (callee, Some(up)) if always_pauses(callee) => {
                if matches!(callee, Callee::Preempt) {
                    self.add(Op::NotePreemption, &[]);
                }
                self.write_area(Area::Transfer, 0, &arguments);
                return self.jump(up.pausing_no_state);
            }
            (Callee::Function(callee), _) if callee == self.id && self.levels > 0 && !self.is_cold() => {
                self.unroll(call, arguments, up);
            }
            (Callee::Function(callee), _) if callee == self.id && !self.is_cold() && self.may_expand() => {
                self.call_unless_base_case(call, link, up);
            }
            (Callee::Native(native), None) if !self.is_cold() && self.may_expand() => self.native(native, call, link),
            _ => self.plain_call(call, link, up),
        }
        if let Some(up) = up {
            self.jump(up.not_pausing_no_state);
        }
    }

    fn may_expand(&self) -> bool {
        !self.is_huge && self.graph.block_count() < MOST_BLOCKS_TO_EXPAND
    }

    /// Builds a call that is really made, and goes on where it has returned.
    pub(super) fn plain_call(&mut self, call: &'a Call, link: LinkedOperand, up: Option<&Up>) {
        let outcome = self.make_call(call, link);
        self.release_lent(call);
        if up.is_some() || self.handler.is_some() {
            self.side_exit_if(outcome, |this| this.interrupted(outcome, up));
        }
    }

    /// Builds a call that other paths have done without, and goes on in the block where they all meet with what it gives
    /// back. What is lent to the call has yet to be released there.
    pub(super) fn call_and_join(&mut self, call: &'a Call, link: LinkedOperand, up: Option<&Up>, end: Block) {
        let outcome = self.make_call(call, link);
        if up.is_some() || self.handler.is_some() {
            self.side_exit_if(outcome, |this| {
                this.release_lent(call);
                this.interrupted(outcome, up);
            });
        }
        self.go(end, &self.words(outputs(call)));
        self.join_registers(end, &outputs(call));
    }

    /// Sets the registers that the call gives back, and returns its outcome.
    fn make_call(&mut self, call: &'a Call, link: LinkedOperand) -> Value {
        let arguments = self.words(call.arguments.iter().map(|argument| argument.reg));
        let op = Op::Call(self.graph.calls.len() as u32, self.retained_by(call));
        self.graph.calls.push((call, link));
        let outcome = self.add(op, &arguments);
        let kinds = self.kinds(outputs(call));
        let result = |(kind, word)| self.add_of_kind(kind, Op::Result(word), &[outcome]);
        let results = Vec::from_iter(kinds.into_iter().zip(0..).map(result));
        self.set_words(outputs(call), results);
        outcome
    }

    /// A callee that is lent an object may retain it or any part of it. What it takes over, the caller no longer changes.
    fn retained_by(&mut self, call: &Call) -> Locations {
        let lent = call.arguments.iter().filter(|argument| argument.passing == Passing::Lend);
        let mut types = lent.map(|argument| self.function.registers[argument.reg].ty);
        let lends_objects = types.any(|ty| self.locations.counts_held_by(ty) != Locations::NONE);
        if lends_objects { Locations::ALL_COUNTS } else { Locations::NONE }
    }

    pub(super) fn release_lent(&mut self, call: &Call) {
        for &reg in &call.releases {
            self.release(reg);
        }
    }

    /// Handles a call that has failed or paused. The slot at this depth is empty, or holds the state that this frame
    /// has been restored from, so `up` cannot find a status that has a state.
    pub(super) fn interrupted(&mut self, outcome: Value, up: Option<&Up>) {
        let Some(up) = up else { return self.fail(Trap::InFlight, &[]) };
        let failed = self.apply_int(Binary::Equal, outcome, Outcome::Failed as i64);
        self.fail_if(failed, Trap::InFlight);
        self.jump(up.pausing_no_state);
    }
}
