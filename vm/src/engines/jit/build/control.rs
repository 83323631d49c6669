//! Builds blocks, with their instructions and exits.

use kl_compiler::bytecode::{self, BlockId};

use super::builder::{Builder, LiveIn};
use crate::abi::{Outcome, Trap};
use crate::engines::jit::conventions::MOST_DIRECT_WORDS;
use crate::engines::jit::flow_graph::{edges, is_cold_block, reachable, start_blocks};
use crate::engines::jit::ssa::{Area, Exit, Op, Value};
use crate::image::LinkedOperand;

impl<'a> Builder<'a> {
    /// Builds each block that the entry can reach. `enter` is given the first, and builds the way to it.
    pub(super) fn function(&mut self, enter: impl FnOnce(&mut Self, BlockId)) {
        let (function, entry) = (self.function, self.entry);
        let start_blocks = start_blocks(function, entry);
        let order = reachable(function, &start_blocks, |target, _| entry.covers(target));
        let mut is_hot = vec![false; function.blocks.len()];
        let is_unrolled = self.levels > 0 || self.unrolled.is_some();
        let hot = reachable(function, &start_blocks, |target, fails| {
            !fails && entry.covers(target) && !is_cold_block(&function.blocks[target], entry, is_unrolled)
        });
        for block in hot {
            is_hot[block.index()] = true;
        }
        self.declare_blocks(&start_blocks, &order, &is_hot);
        enter(self, start_blocks[0]);
        for id in order {
            self.bytecode_block(id);
        }
    }

    fn declare_blocks(&mut self, start_blocks: &[BlockId], order: &[BlockId], is_hot: &[bool]) {
        // One instruction may fail in several places, so a handler always counts as having several edges.
        let mut edge_counts = vec![0; self.function.blocks.len()];
        self.live_ins = self.function.block_ids().map(|_| LiveIn::Outside).collect();
        for block in start_blocks {
            edge_counts[block.index()] += 1;
        }
        for &id in order {
            edges(&self.function.blocks[id], |target, fails| edge_counts[target.index()] += if fails { 2 } else { 1 });
        }
        for &id in order {
            let block = self.graph.add_block(!is_hot[id.index()]);
            self.live_ins[id.index()] = if edge_counts[id.index()] == 1 {
                LiveIn::Inherited(block, Vec::new())
            } else if self.kinds(self.facts.live_at(id).to_vec()).len() <= MOST_DIRECT_WORDS {
                LiveIn::Merged(block)
            } else {
                LiveIn::Spilled(block)
            };
        }
    }

    fn bytecode_block(&mut self, id: BlockId) {
        let registers = self.facts.live_at(id).to_vec();
        match &mut self.live_ins[id.index()] {
            &mut LiveIn::Merged(block) => self.join_registers(block, &registers),
            &mut LiveIn::Spilled(block) => {
                self.block = block;
                self.read_registers(registers, Area::Scratch, 0);
            }
            LiveIn::Inherited(block, values) => {
                self.block = *block;
                let values = std::mem::take(values);
                self.set_words(registers, values);
            }
            LiveIn::Outside => unreachable!("only blocks that are reached are built"),
        }
        let block = &self.function.blocks[id];
        let links = &self.image.linked(self.id).links[id.index()];
        for (instruction, &link) in block.instructions.iter().zip(links) {
            self.site = instruction.site;
            self.handler = instruction.handler;
            self.instruction(&instruction.op, link, &block.exit);
        }
        self.exit(&block.exit);
    }

    pub(super) fn instruction(&mut self, op: &'a bytecode::Op, link: LinkedOperand, exit: &bytecode::Exit) {
        use bytecode::Op::*;
        match op {
            Const { to, .. } => self.load_constant(*to, link),
            Move { to, from } => self.registers[to.index()] = self.registers[from.index()].clone(),
            Unary { to, operator, operand } => self.unary(*to, *operator, *operand),
            Binary { to, operator, left, right } => self.binary(*to, *operator, *left, *right),
            Make { to, variant, fields } => self.make(*to, *variant, fields, link),
            Load { to, place } => self.load_place(*to, place),
            Take { to, place } => self.take_place(*to, place),
            Store { place, from } => self.store_place(place, *from),
            Push { list, item } => self.push(*list, *item),
            Call(call) => self.call(call, link, if let bytecode::Exit::Up(up) = exit { Some(up) } else { None }),
            Retain(reg) => self.retain(*reg),
            Release(reg) => self.release(*reg),
            CheckStack if self.unrolled.is_some() => {}
            CheckStack => {
                let is_too_deep = self.add(Op::IsTooDeep, &[]);
                self.fail_if(is_too_deep, Trap::StackOverflow);
            }
            CheckStop => {
                let is_over = self.add(Op::IsOver, &[]);
                self.fail_if(is_over, Trap::Stop);
            }
            Down => {}
            Capture { pc, saved } => _ = self.add(Op::Capture(*pc), &self.words(saved.iter().copied())),
            Restore { saved, .. } => self.read_registers(saved.iter().copied(), Area::Frame, 0),
            CheckCall => self.fail_if(self.call_outcome.expect("only a resume entry restores"), Trap::InFlight),
            Keep(_) | Tick => unreachable!("{op:?} does not last until the code is woven"),
        }
    }

    fn exit(&mut self, exit: &bytecode::Exit) {
        use bytecode::Exit::*;
        match exit {
            Jump(target) => self.jump(*target),
            Branch { condition, then, otherwise } => self.branch(self.word(*condition), *then, *otherwise),
            Tick { next, spent } => {
                // An exit has no site, but the pause that this one may lead to has that of the tick.
                self.site = self.function.blocks[*spent].instructions.first().map_or(self.site, |pause| pause.site);
                let is_spent = self.add(Op::Tick { polls: true }, &[]);
                self.side_exit_if(is_spent, |this| this.jump(*spent));
                self.jump(*next);
            }
            // The pausable call before an `up` has already ended the block.
            Up(_) => {}
            Return { value, inouts } => self.leave(Outcome::Returned, Some(*value), Some(inouts)),
            Unwind { inouts } => {
                self.add(Op::Unwind, &[]);
                self.leave(Outcome::Failed, None, Some(inouts));
            }
            ReturnPaused => self.leave(Outcome::Paused, None, None),
            Unreachable => self.end(Exit::default()),
            SwitchPc { .. } => unreachable!("no entry begins at the prelude"),
        }
    }

    fn branch(&mut self, condition: Value, then: BlockId, otherwise: BlockId) {
        let [then, otherwise] = [then, otherwise].map(|target| self.edge(target));
        self.end(Exit::branch(condition, then, otherwise));
    }
}
