//! Emits branches, in the way that keeps each loop's blocks together.
//!
//! Cranelift lays a branch's second target out directly after it, and its register allocator takes whatever lies between
//! the ends of a loop to be in that loop. So the second target is the one that stays in the loop.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, Value};
use kl_compiler::bytecode::Binary;

use super::emitter::Emitter;
use crate::engines::jit::ssa::{self, Edge, Op};

impl Emitter<'_> {
    pub(super) fn target(&mut self, edge: &Edge) -> (ir::Block, Vec<BlockArg>) {
        let args = self.all_values(&edge.args).into_iter().map(BlockArg::Value).collect();
        (self.blocks[edge.to.index()].expect("an edge leads to a block that is reached"), args)
    }

    pub(super) fn conditional_jump(&mut self, condition: ssa::Value, then: &Edge, otherwise: &Edge) {
        let weight = |edge: &Edge| (!self.graph[edge.to].is_cold, self.loop_depths[edge.to.index()]);
        let (condition, far, near) = if weight(then) >= weight(otherwise) {
            (self.negation(condition), otherwise, then)
        } else {
            (self.value(condition), then, otherwise)
        };
        // Cranelift would put the moves for an edge into a merge directly after the branch, in the way of the near edge.
        let merges = self.flow.predecessors(far.to).len() > 1;
        let detour = merges.then(|| self.new_block(self.graph[far.to].is_cold));
        let (far, near) = (self.target(far), self.target(near));
        let Some(detour) = detour else {
            self.builder.ins().brif(condition, far.0, &far.1, near.0, &near.1);
            return;
        };
        self.builder.ins().brif(condition, detour, &[], near.0, &near.1);
        self.builder.switch_to_block(detour);
        self.builder.ins().jump(far.0, &far.1);
    }

    /// Cranelift turns a negated comparison of integers round by itself, but not one of floats.
    fn negation(&mut self, condition: ssa::Value) -> Value {
        let node = &self.graph[condition];
        let opposite = match node.op {
            Op::Binary(Binary::FloatEqual) => FloatCC::NotEqual,
            Op::Binary(Binary::FloatNotEqual) => FloatCC::Equal,
            Op::Binary(Binary::FloatLess) => FloatCC::UnorderedOrGreaterThanOrEqual,
            Op::Binary(Binary::FloatLessOrEqual) => FloatCC::UnorderedOrGreaterThan,
            _ => {
                let value = self.value(condition);
                return self.builder.ins().icmp_imm_s(IntCC::Equal, value, 0);
            }
        };
        let operands = self.all_values(&node.args);
        self.builder.ins().fcmp(opposite, operands[0], operands[1])
    }

    /// Cranelift's tables take an index of 32 bits, so a larger one goes to the last edge before it gets there.
    pub(super) fn switch(&mut self, index: Value, edges: &[Edge]) {
        let mut targets = Vec::from_iter(edges.iter().map(|edge| self.target(edge)));
        let (last, last_args) = targets.pop().expect("a switch has an edge for any other number");
        let high_bits = self.builder.ins().ushr_imm_s(index, 32);
        self.side_exit_if(high_bits, |this| _ = this.builder.ins().jump(last, &last_args));
        let dfg = &mut self.builder.func.dfg;
        let calls = Vec::from_iter(targets.iter().map(|(block, args)| dfg.block_call(*block, args)));
        let table = ir::JumpTableData::new(dfg.block_call(last, &last_args), &calls);
        let table = self.builder.create_jump_table(table);
        let index = self.builder.ins().ireduce(I32, index);
        self.builder.ins().br_table(index, table);
    }
}
