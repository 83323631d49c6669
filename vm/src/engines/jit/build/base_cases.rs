//! Tests for a function's base cases before it calls itself. About half of the calls of a branching recursion return at
//! once, and entering and leaving would be most of their work.
//!
//! Only code without effects is copied, so a call that is no base case simply starts again from the beginning.

use kl_compiler::bytecode::{self, BlockId, Call, Function, Instruction, Up};

use super::builder::Builder;
use crate::engines::jit::flow_graph::first_block;
use crate::engines::jit::ssa::Block;
use crate::image::LinkedOperand;

/// The most blocks on the way to a base case, and the most instructions in each.
const MOST_BLOCKS: u32 = 3;
const MOST_INSTRUCTIONS: usize = 8;
/// The registers are saved and restored for each call, so a function with more is left alone.
const MOST_REGISTERS: usize = 500;

/// A base case needs no stack, and cannot keep a run from stopping.
fn is_entry_check(instruction: &Instruction) -> bool {
    matches!(instruction.op, bytecode::Op::CheckStack | bytecode::Op::CheckStop)
}

/// Returns whether a return is at most this many blocks away, by way of code that only reads and cannot fail.
fn may_return(function: &Function, id: BlockId, blocks: u32) -> bool {
    use bytecode::Op::{Binary, Const, Load, Move, Unary};
    let block = &function.blocks[id];
    let only_reads = |instruction: &Instruction| match &instruction.op {
        // A new frame is made as an empty constant.
        Const { value, .. } => *value != bytecode::Constant::Empty,
        Move { .. } | Unary { .. } | Binary { .. } | Load { .. } => instruction.handler.is_none(),
        _ => is_entry_check(instruction),
    };
    if blocks == 0 || block.instructions.len() > MOST_INSTRUCTIONS || !block.instructions.iter().all(only_reads) {
        return false;
    }
    match block.exit {
        bytecode::Exit::Return { .. } => true,
        bytecode::Exit::Jump(next) => may_return(function, next, blocks - 1),
        bytecode::Exit::Branch { then, otherwise, .. } => {
            may_return(function, then, blocks - 1) || may_return(function, otherwise, blocks - 1)
        }
        _ => false,
    }
}

impl<'a> Builder<'a> {
    /// Builds a call of the function itself.
    pub(super) fn call_unless_base_case(&mut self, call: &'a Call, link: LinkedOperand, up: Option<&Up>) {
        let start = first_block(self.function);
        if self.function.registers.len() > MOST_REGISTERS || !may_return(self.function, start, MOST_BLOCKS) {
            return self.plain_call(call, link, up);
        }
        let [calling, end] = [(); 2].map(|()| self.new_block(false));
        let (registers, handler) = (self.registers.clone(), self.handler.take());
        let arguments = self.words(call.arguments.iter().map(|argument| argument.reg));
        self.set_words(self.function.parameters.iter().map(|parameter| parameter.reg), arguments);
        self.copy_toward_return(start, MOST_BLOCKS, calling, end);
        self.registers = registers;
        self.handler = handler;

        self.block = calling;
        self.call_and_join(call, link, up, end);
        self.release_lent(call);
    }

    fn copy_toward_return(&mut self, id: BlockId, blocks: u32, calling: Block, end: Block) {
        if !may_return(self.function, id, blocks) {
            return self.go(calling, &[]);
        }
        let block = &self.function.blocks[id];
        let links = &self.image.linked(self.id).links[id.index()];
        for (instruction, &link) in block.instructions.iter().zip(links).filter(|(each, _)| !is_entry_check(each)) {
            self.instruction(&instruction.op, link, &block.exit);
        }
        match block.exit {
            bytecode::Exit::Return { value, ref inouts } => {
                self.go(end, &self.words([value].into_iter().chain(inouts.iter().copied())));
            }
            bytecode::Exit::Jump(next) => self.copy_toward_return(next, blocks - 1, calling, end),
            bytecode::Exit::Branch { condition, then, otherwise } => {
                let (second, registers) = (self.new_block(false), self.registers.clone());
                self.require(self.word(condition), second);
                self.copy_toward_return(then, blocks - 1, calling, end);
                self.block = second;
                self.registers = registers;
                self.copy_toward_return(otherwise, blocks - 1, calling, end);
            }
            _ => unreachable!("no other exit leads to a return"),
        }
    }
}
