//! Translates a tick, which counts in the pinned register, and tests the worker's interrupt if an iteration can be
//! slow.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use kl_compiler::bytecode::{Callee, Function, FunctionId, Op};

use super::conventions::{BUDGET_SPENT, field};
use super::emitter::{Emitter, MemoryKind};
use super::flow_graph::always_pauses;

/// A whole budget of iterations of this many instructions takes about a millisecond, which the clock allows anyway.
const MOST_CHEAP_INSTRUCTIONS: usize = 100;

/// Returns whether the function is short and only computes with words, so that its budget alone ends a turn in time.
pub(super) fn has_cheap_iterations(id: FunctionId, function: &Function) -> bool {
    let is_cheap = |op: &Op| match op {
        Op::Const { .. } | Op::Move { .. } | Op::Unary { .. } | Op::Binary { .. } | Op::CheckStack => true,
        Op::Down | Op::Capture { .. } | Op::Restore { .. } | Op::CheckCall => true,
        Op::Call(call) => {
            call.releases.is_empty()
                && (always_pauses(call.callee) || matches!(call.callee, Callee::Function(callee) if callee == id))
        }
        _ => false,
    };
    function.instructions().count() <= MOST_CHEAP_INSTRUCTIONS && function.instructions().all(|each| is_cheap(&each.op))
}

impl Emitter<'_> {
    /// Returns a value that is not zero if the task must be preempted.
    pub(super) fn tick(&mut self) -> Value {
        let pinned = self.builder.ins().get_pinned_reg(I64);
        let mut counted = self.builder.ins().iadd_imm_s(pinned, 1);
        self.builder.ins().set_pinned_reg(counted);
        if !self.has_cheap_iterations {
            // The address comes from the pinned register each time, so Cranelift cannot reuse an earlier load.
            let context = self.builder.ins().band_imm_s(counted, -2 * BUDGET_SPENT);
            let interrupt = self.load(MemoryKind::Context, context, field!(interrupt));
            let interrupt = self.load(MemoryKind::Context, interrupt, 0);
            counted = self.builder.ins().bor(counted, interrupt);
        }
        self.builder.ins().band_imm_s(counted, BUDGET_SPENT)
    }
}
