//! Translates a tick: it counts in the pinned register, and tests the worker's interrupt where a lap can be slow.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Callee, Function, FunctionId, Op};

use super::calls::always_pauses;
use super::emitter::{Emitter, Memory, SPENT, field};

/// A whole budget of laps of this many instructions takes about a millisecond, which the clock would allow anyway.
const MOST_QUICK_INSTRUCTIONS: usize = 100;

/// Whether the function is short and only computes with words, so that its budget alone ends a turn soon enough.
pub(super) fn has_quick_laps(id: FunctionId, function: &Function) -> bool {
    let is_quick = |op: &Op| match op {
        Op::Const { .. } | Op::Move { .. } | Op::Unary { .. } | Op::Binary { .. } | Op::CheckStack => true,
        Op::Down | Op::Capture { .. } | Op::Restore { .. } | Op::CheckCall => true,
        Op::Call(call) => {
            call.releases.is_empty()
                && (always_pauses(call.callee) || matches!(call.callee, Callee::Function(callee) if callee == id))
        }
        _ => false,
    };
    function.instructions().count() <= MOST_QUICK_INSTRUCTIONS && function.instructions().all(|each| is_quick(&each.op))
}

impl Emitter<'_> {
    /// Gives a value that is not zero if the task must be preempted.
    pub(super) fn tick(&mut self) -> Value {
        let pinned = self.builder.ins().get_pinned_reg(I64);
        let mut counted = self.builder.ins().iadd_imm_s(pinned, 1);
        self.builder.ins().set_pinned_reg(counted);
        if !self.has_quick_laps {
            // The address comes from the pinned register each time, so Cranelift cannot reuse an earlier load.
            let context = self.builder.ins().band_imm_s(counted, -2 * SPENT);
            let interrupt = self.load(Memory::Context, context, field!(interrupt));
            let interrupt = self.load(Memory::Context, interrupt, 0);
            counted = self.builder.ins().bor(counted, interrupt);
        }
        self.builder.ins().band_imm_s(counted, SPENT)
    }
}
