//! Unrolls recursion. A small recursive function spends most of its time entering and leaving, so its calls of itself
//! are replaced with copies, a few levels deep. Each copy still ticks, fails and captures as a frame of its own.

use std::mem;

use kl_compiler::bytecode::{Call, Callee, Function, FunctionId, Up, WordKind};

use super::builder::{Builder, Unrolled};
use crate::engines::jit::ssa::Value;

/// Returns how many levels of a function's calls of itself to replace with copies.
pub(super) fn levels_to_unroll(id: FunctionId, function: &Function) -> u32 {
    const MOST_LEVELS: u32 = 3;
    const MOST_INSTRUCTIONS: usize = 500;
    let calls = function.calls().filter(|call| matches!(call.callee, Callee::Function(callee) if callee == id)).count();
    let copies = |levels| (0..=levels).map(|level| calls.saturating_pow(level)).fold(0, usize::saturating_add);
    let fits = |&levels: &u32| copies(levels).saturating_mul(function.instructions().count()) <= MOST_INSTRUCTIONS;
    // A function with one such call runs only as many times as it is deep, which is seldom enough to matter.
    if calls < 2 { 0 } else { (1..=MOST_LEVELS).take_while(fits).last().unwrap_or(0) }
}

impl Builder<'_> {
    /// Builds the function again in place of a call of itself, and continues where that copy returns.
    pub(super) fn unroll(&mut self, call: &Call, arguments: Vec<Value>, up: Option<&Up>) {
        let copy = Unrolled { returned: self.new_block(false), interrupted: self.new_block(true) };
        self.build_copy(copy, arguments);

        let outcome = self.join(copy.interrupted, &[WordKind::Int])[0];
        self.join_registers(copy.interrupted, &Vec::from_iter(call.inouts()));
        self.release_lent(call);
        self.interrupted(outcome, up);

        self.join_registers(copy.returned, &Vec::from_iter([call.to].into_iter().chain(call.inouts())));
        self.release_lent(call);
    }

    /// Builds one copy, and restores the state of the build at the call that the copy replaces.
    fn build_copy(&mut self, copy: Unrolled, arguments: Vec<Value>) {
        let registers = self.registers.clone();
        let live_ins = mem::take(&mut self.live_ins);
        let site = self.site;
        let handler = self.handler;
        let outer = self.unrolled.replace(copy);
        self.levels -= 1;

        self.function(|this, start| {
            this.set_words(this.function.parameters.iter().map(|parameter| parameter.reg), arguments);
            this.jump(start);
        });

        self.levels += 1;
        self.unrolled = outer;
        self.handler = handler;
        self.site = site;
        self.live_ins = live_ins;
        self.registers = registers;
    }
}
