//! Unrolls recursion. A small recursive function spends most of its time entering and leaving, so its calls of itself
//! are replaced with copies, a few levels deep. Each copy still ticks, fails and captures as a frame of its own.

use std::mem;

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I64;
use kl_compiler::bytecode::{Call, Callee, Function, FunctionId, Up};

use super::conventions::EntryKind;
use super::emitter::{Emitter, Unrolled};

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

impl Emitter<'_> {
    /// Translates the function again in place of a call of itself, and continues where that copy returns.
    pub(super) fn unroll(&mut self, call: &Call, arguments: Vec<Value>, up: Option<&Up>) {
        let copy = Unrolled { returned: self.new_block(false), interrupted: self.new_block(true) };
        let was_cold = self.is_cold;
        let was_for_size = self.optimise_for_size;
        self.translate_copy(copy, arguments);

        self.builder.switch_to_block(copy.interrupted);
        let outcome = self.builder.append_block_param(copy.interrupted, I64);
        self.bind_block_parameters(copy.interrupted, call.inouts());
        self.is_cold = true;
        self.optimise_for_size = true;
        for &reg in &call.releases {
            self.release(reg);
        }
        self.interrupted(outcome, up);

        self.is_cold = was_cold;
        self.optimise_for_size = was_for_size;
        self.builder.switch_to_block(copy.returned);
        self.bind_block_parameters(copy.returned, [call.to].into_iter().chain(call.inouts()));
    }

    /// Translates one copy, and restores the state of the translation at the call that the copy replaces.
    fn translate_copy(&mut self, copy: Unrolled, arguments: Vec<Value>) {
        let registers = self.registers.clone();
        let live_ins = mem::take(&mut self.live_ins);
        let facts = self.facts.clone();
        let site = self.site;
        let handler = self.handler;
        let outer = self.unrolled.replace(copy);
        self.levels -= 1;

        self.function(EntryKind::Fresh, arguments);

        self.levels += 1;
        self.unrolled = outer;
        self.handler = handler;
        self.site = site;
        self.facts = facts;
        self.live_ins = live_ins;
        self.registers = registers;
    }
}
