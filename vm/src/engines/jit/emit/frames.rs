//! Emits what a frame does with its context and its state: entering and leaving, capturing, ticking and failing.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, StackSlot, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::FunctionBuilder;
use kl_compiler::bytecode::{FunctionKind, SiteId};
use kl_runtime::fiber;

use super::emitter::{Emitter, MemoryKind};
use crate::abi::{Context, Outcome, Trap};
use crate::engines::helper_calls;
use crate::engines::jit::conventions::{BUDGET_SPENT, Entry, WORD, field};
use crate::engines::jit::ssa::{Area, Block, Op};

/// A frame takes this many bytes of stack for each word that it keeps on the heap, so that recursion cannot fill the
/// heap.
pub(crate) const STACK_PER_HEAP_WORD: usize = 4;
/// The most stack that a frame takes for that reason. More would bound the heap more tightly, and keep a function
/// with a huge record from running on a small stack.
const MOST_PADDING_BYTES: usize = 1 << 20;

/// What an entry that Rust calls was given.
#[derive(Clone, Copy)]
pub(super) struct StateEntryArguments {
    words: Value,
    /// The slot that saves the caller's value of the pinned register.
    pinned: StackSlot,
}

/// Turns the ticks that are left into a value for the pinned register, or such a value back into the ticks.
pub(super) fn convert_ticks(builder: &mut FunctionBuilder<'_>, context: Value, ticks_or_pinned: Value) -> Value {
    let last_tick = builder.ins().iadd_imm_s(context, BUDGET_SPENT - 1);
    builder.ins().isub(last_tick, ticks_or_pinned)
}

impl Emitter<'_> {
    pub(super) fn prologue(&mut self, entry: Entry<'_>, block: ir::Block) {
        let graph = self.graph;
        let heap_bytes = self.image.linked(graph.function).heap_frame_words * STACK_PER_HEAP_WORD;
        let padding = StackSlotData::new(StackSlotKind::ExplicitSlot, heap_bytes.min(MOST_PADDING_BYTES) as u32, 3);
        self.builder.create_sized_stack_slot(padding);
        self.builder.append_block_params_for_function_params(block);
        let mut arguments = self.builder.block_params(block).to_vec();
        if entry != Entry::Fresh {
            self.enter_from_rust(arguments[0], arguments[1]);
            arguments.drain(..2);
        }
        for (parameter, argument) in graph[Block::ENTRY].parameters.iter().zip(arguments) {
            self.values[parameter.index()] = Some(argument);
        }
        let mut operations = self.flow.order.iter().flat_map(|&block| &graph[block].body);
        if self.image.program.is_stoppable && operations.any(|&value| graph[value].op == Op::IsOver) {
            self.over_flag = Some(self.load_context(field!(stop_flag)));
        }
    }

    fn enter_from_rust(&mut self, mut context: Value, words: Value) {
        let pinned = self.builder.ins().get_pinned_reg(I64);
        if self.function.kind == FunctionKind::Pausable {
            let ticks = self.load(MemoryKind::Context, context, field!(ticks));
            context = convert_ticks(&mut self.builder, context, ticks);
        }
        self.builder.ins().set_pinned_reg(context);
        let slot = self.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3));
        self.builder.ins().stack_store(I64, pinned, slot, 0);
        self.from_state = Some(StateEntryArguments { words, pinned: slot });
    }

    pub(super) fn epilogue(&mut self, outcome: Outcome, words: &[Value]) {
        if let Some(StateEntryArguments { pinned: slot, .. }) = self.from_state {
            // The rest of the budget is for the frame that goes on next.
            let keeps_budget = outcome != Outcome::Paused || self.image.program.is_simulated;
            if self.function.kind == FunctionKind::Pausable && keeps_budget {
                let (context, pinned) = (self.context(), self.builder.ins().get_pinned_reg(I64));
                let ticks = convert_ticks(&mut self.builder, context, pinned);
                self.store_context(ticks, field!(ticks));
            }
            let pinned = self.builder.ins().stack_load(I64, I64, slot, 0);
            self.builder.ins().set_pinned_reg(pinned);
        }
        let outcome = self.int(outcome as i64);
        self.builder.ins().return_(&[&[outcome], words].concat());
    }

    fn frame_words(&self) -> Value {
        self.from_state.expect("a fresh entry has no frame but its own").words
    }

    /// Returns the address of an area, of which this many words are used.
    fn area(&mut self, area: Area, words: usize) -> Value {
        match area {
            Area::Frame => self.frame_words(),
            Area::Transfer => self.load_context(field!(transfer)),
            Area::Scratch => self.spill(&[], words),
        }
    }

    pub(super) fn read_area(&mut self, area: Area, word: u32, ty: ir::Type) -> Value {
        let base = self.area(area, word as usize + 1);
        self.builder.ins().load(ty, self.flags[MemoryKind::Words as usize], base, word as i32 * WORD)
    }

    pub(super) fn write_area(&mut self, area: Area, first: u32, words: &[Value]) {
        let base = self.area(area, first as usize + words.len());
        self.store_words(words, base, first as i32 * WORD);
    }

    fn layout(&mut self, pc: u32) -> Value {
        self.address(self.image.linked(self.graph.function).layouts[pc as usize])
    }

    pub(super) fn was_captured_at(&mut self, pc: u32) -> Value {
        let (found, expected) =
            (self.load(MemoryKind::Words, self.frame_words(), fiber::offset::STATE_LAYOUT), self.layout(pc));
        self.compare(IntCC::Equal, found, expected)
    }

    pub(super) fn resumed_pc(&mut self) -> Value {
        let layout = self.load(MemoryKind::Words, self.frame_words(), fiber::offset::STATE_LAYOUT);
        self.builder.ins().uload32(MemFlagsData::trusted(), layout, fiber::offset::LAYOUT_PC)
    }

    /// Saves words in a state. A frame that came from a state refills that one.
    pub(super) fn capture(&mut self, pc: u32, saved: &[Value]) {
        let layout = self.layout(pc);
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
        self.store_words(saved, words, 0);
    }

    /// Counts in the pinned register, and tests the worker's interrupt too if the tick polls.
    pub(super) fn tick(&mut self, polls: bool) -> Value {
        let pinned = self.builder.ins().get_pinned_reg(I64);
        let mut counted = self.builder.ins().iadd_imm_s(pinned, 1);
        self.builder.ins().set_pinned_reg(counted);
        if polls {
            // The address comes from the pinned register each time, so Cranelift cannot reuse an earlier load.
            let context = self.builder.ins().band_imm_s(counted, -2 * BUDGET_SPENT);
            let interrupt = self.load(MemoryKind::Context, context, field!(interrupt));
            let interrupt = self.load(MemoryKind::Context, interrupt, 0);
            counted = self.builder.ins().bor(counted, interrupt);
        }
        self.builder.ins().band_imm_s(counted, BUDGET_SPENT)
    }

    pub(super) fn note_preemption(&mut self) {
        let yes = self.int(1);
        self.store_context(yes, field!(is_preempted));
    }

    pub(super) fn is_too_deep(&mut self) -> Value {
        let pointer = self.builder.ins().get_stack_pointer(I64);
        let limit = self.load_context(field!(stack_limit));
        self.compare(IntCC::UnsignedLessThan, pointer, limit)
    }

    pub(super) fn is_over(&mut self) -> Value {
        let flag = self.over_flag.expect("the prologue has loaded it");
        let is_over = self.builder.ins().atomic_load(I8, MemFlagsData::trusted(), flag);
        self.truth(is_over)
    }

    /// The site and the trap are neighbours in the context, so one store sets both.
    pub(super) fn raise(&mut self, site: SiteId, trap: Trap, operands: &[Value]) {
        const { assert!(field!(trap) == field!(failed_site) + 4) };
        for (&operand, index) in operands.iter().zip(0..) {
            self.store_context(operand, field!(trap_operands) + index * WORD);
        }
        let both = self.int((trap as i64) << 32 | i64::from(site.0 + 1));
        self.store_context(both, field!(failed_site));
    }

    pub(super) fn unwind(&mut self) {
        let context = self.context();
        self.call_void_helper(Context::note_failed_site as *const (), &[context]);
    }

    pub(super) fn leave_loop(&mut self, block: u32) {
        let block = self.int(block.into());
        self.store_context(block, field!(after_loop));
    }
}
