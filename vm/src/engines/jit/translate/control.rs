//! Translates blocks, with their instructions and exits. The woven protocol is specialised for the kind of entry.

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, TrapCode};
use kl_compiler::bytecode::{BlockId, Exit, Op, Reg};
use kl_runtime::fiber;

use super::conventions::{EntryKind, MOST_DIRECT_WORDS, word_type};
use super::emitter::{Emitter, LiveIn, MemoryKind, StateEntryArguments};
use super::facts::Facts;
use super::flow_graph::{edges, is_cold_block, is_huge, reachable, start_blocks};
use crate::abi::{Context, Outcome, Trap};
use crate::engines::helper_calls;
use crate::image::LinkedOperand;

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

impl Emitter<'_> {
    /// Translates each block that the entry can reach.
    pub(super) fn function(&mut self, entry: EntryKind, arguments: Vec<ir::Value>) {
        let function = self.function;
        let start_blocks = start_blocks(function, entry);
        let order = reachable(function, &start_blocks, |_, _| true);
        let mut is_hot = vec![false; function.blocks.len()];
        let is_unrolled = self.levels > 0 || self.unrolled.is_some();
        let hot = reachable(function, &start_blocks, |target, fails| {
            !fails && !is_cold_block(&function.blocks[target], entry, is_unrolled)
        });
        for block in hot {
            is_hot[block.index()] = true;
        }

        self.declare_blocks(&start_blocks, &order);
        self.enter(entry, arguments, start_blocks[0]);

        let is_huge = is_huge(function);
        for id in order {
            self.is_cold = !is_hot[id.index()];
            self.optimise_for_size = self.is_cold || is_huge;
            self.block(id);
        }
    }

    fn declare_blocks(&mut self, start_blocks: &[BlockId], order: &[BlockId]) {
        // One instruction may fail in several places, so a handler always counts as having several edges.
        let mut edge_counts = vec![0; self.function.blocks.len()];
        self.live_ins = self.function.block_ids().map(|_| LiveIn::Unreached).collect();
        for block in start_blocks {
            edge_counts[block.index()] += 1;
        }
        for &id in order {
            edges(&self.function.blocks[id], |target, fails| edge_counts[target.index()] += if fails { 2 } else { 1 });
        }
        for &id in order {
            let block = self.builder.create_block();
            self.live_ins[id.index()] = LiveIn::Inherited(block, Vec::new(), Facts::default());
            if edge_counts[id.index()] > 1 {
                self.live_ins[id.index()] = self.merge(id, block);
            }
        }
    }

    /// Decides how a block with several edges gets its live registers.
    fn merge(&mut self, id: BlockId, block: ir::Block) -> LiveIn {
        let live = self.liveness.at_start(id).to_vec();
        let kinds = Vec::from_iter(live.into_iter().flat_map(|reg| &self.type_of(reg).words));
        if kinds.len() > MOST_DIRECT_WORDS {
            return LiveIn::Spilled(block);
        }
        for &kind in kinds {
            self.builder.append_block_param(block, word_type(kind));
        }
        LiveIn::Merged(block)
    }

    fn block(&mut self, id: BlockId) {
        let (block, live, facts) = match &mut self.live_ins[id.index()] {
            LiveIn::Merged(block) => (*block, Some(self.builder.block_params(*block).to_vec()), Facts::default()),
            LiveIn::Spilled(block) => (*block, None, Facts::default()),
            LiveIn::Inherited(block, values, facts) => (*block, Some(std::mem::take(values)), std::mem::take(facts)),
            LiveIn::Unreached => unreachable!("only blocks that are reached are translated"),
        };
        self.builder.switch_to_block(block);
        if self.is_cold {
            self.builder.set_cold_block(block);
        }
        let registers = self.liveness.at_start(id).to_vec();
        if let Some(words) = live {
            self.set_words(registers, words);
        } else {
            let spilled = self.builder.ins().stack_addr(I64, self.scratch, 0);
            self.load_registers(registers, spilled, 0);
        }
        self.facts = facts;
        let block = &self.function.blocks[id];
        let links = &self.image.linked(self.id).links[id.index()];
        for (instruction, &link) in block.instructions.iter().zip(links) {
            self.site = instruction.site;
            self.handler = instruction.handler;
            self.instruction(&instruction.op, link, &block.exit);
        }
        self.exit(&block.exit);
    }

    fn instruction(&mut self, op: &Op, link: LinkedOperand, exit: &Exit) {
        if matches!(op, Op::Call(_) | Op::Retain(_)) {
            self.facts.unique.clear();
        }
        match op {
            Op::Const { to, .. } => self.load_constant(*to, link),
            Op::Move { to, from } => self.registers[to.index()] = self.registers[from.index()].clone(),
            Op::Unary { to, operator, operand } => self.unary(*to, *operator, *operand),
            Op::Binary { to, operator, left, right } => self.binary(*to, *operator, *left, *right),
            Op::Make { to, variant, fields } => self.make(*to, *variant, fields, link),
            Op::Load { to, place } => self.load_place(*to, place),
            Op::Take { to, place } => self.take_place(*to, place),
            Op::Store { place, from } => self.store_place(place, *from),
            Op::Push { list, item } => self.push(*list, *item),
            Op::Call(call) => self.call(call, link, if let Exit::Up(up) = exit { Some(up) } else { None }),
            Op::Retain(reg) => self.retain(*reg),
            Op::Release(reg) => self.release(*reg),
            Op::CheckStack if self.unrolled.is_some() => {}
            Op::CheckStack => {
                let is_too_deep = self.is_too_deep();
                self.fail_if(is_too_deep, Trap::StackOverflow);
            }
            Op::CheckStop => {
                let flag = self.over_flag.expect("the entry has loaded it");
                let is_over = self.builder.ins().atomic_load(I8, MemFlagsData::trusted(), flag);
                self.fail_if(is_over, Trap::Stop);
            }
            Op::Down => {}
            Op::Capture { pc, saved } => self.capture(*pc, saved),
            Op::Restore { saved, .. } => self.load_registers(saved.iter().copied(), self.state().words, 0),
            Op::CheckCall => self.fail_if(self.state().call_outcome, Trap::InFlight),
            Op::Keep(_) | Op::Tick => unreachable!("{op:?} does not last until the code is woven"),
        }
    }

    fn state(&self) -> StateEntryArguments {
        self.from_state.expect("only a resume entry reaches a `restore`")
    }

    /// Saves registers in a state. A frame that came from a state refills that one.
    fn capture(&mut self, pc: u32, saved: &[Reg]) {
        let layout = self.address(self.image.linked(self.id).layouts[pc as usize]);
        let words = match self.from_state {
            Some(StateEntryArguments { words, .. }) => {
                self.store(MemoryKind::Words, layout, words, fiber::offset::STATE_LAYOUT);
                words
            }
            None => {
                let context = self.context();
                self.call_helper(helper_calls::capture as *const (), &[context, layout])
            }
        };
        self.store_words(&self.words(saved.iter().copied()), words, 0);
    }

    fn exit(&mut self, exit: &Exit) {
        match exit {
            Exit::Jump(target) => self.jump(*target),
            Exit::Branch { condition, then, otherwise } => {
                self.conditional_jump(self.word(*condition), *then, *otherwise)
            }
            Exit::Tick { next, spent } => {
                let is_spent = self.tick();
                self.conditional_jump(is_spent, *spent, *next);
            }
            // The pausable call before an `up` has already ended the block.
            Exit::Up(_) => {}
            Exit::Return { value, inouts } => self.emit_return(Outcome::Returned, Some(*value), Some(inouts)),
            Exit::Unwind { inouts } => {
                let context = self.context();
                self.call_void_helper(Context::note_failed_site as *const (), &[context]);
                self.emit_return(Outcome::Failed, None, Some(inouts));
            }
            Exit::ReturnPaused => self.emit_return(Outcome::Paused, None, None),
            Exit::Unreachable => _ = self.builder.ins().trap(UNREACHABLE),
            Exit::SwitchPc { .. } => unreachable!("no entry begins at the prelude"),
        }
    }

    fn conditional_jump(&mut self, condition: ir::Value, then: BlockId, otherwise: BlockId) {
        let before = std::mem::take(&mut self.facts);
        let [(then, then_arguments), (otherwise, other_arguments)] =
            [(then, true), (otherwise, false)].map(|(target, holds)| {
                self.facts = before.given(&self.builder.func.dfg, condition, holds);
                self.edge(target)
            });
        self.builder.ins().brif(condition, then, &then_arguments, otherwise, &other_arguments);
    }
}
