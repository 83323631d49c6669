//! The state of a translation, and the small pieces of IR that everything else is made of. Each word of a register is
//! one SSA value.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, StackSlot, Value};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::FunctionBuilder;
use foldhash::HashMap;
use kl_compiler::Liveness;
use kl_compiler::bytecode::{BlockId, Function, FunctionId, Reg, SiteId, Type, WordKind};
use kl_runtime::arena::ArenaRef;
use smallvec::SmallVec;

use super::conventions::{BUDGET_SPENT, WORD, field, signature_of_words, word_type};
use super::facts::Facts;
use super::symbol::Symbol;
use super::trampoline;
use crate::abi::{Context, Trap};
use crate::image::Image;

/// How compiled code finds a function that may not be compiled yet.
#[derive(Clone, Copy)]
pub(crate) struct LazyLinkage {
    /// The address of a table with each function's fresh entry, or null.
    pub(crate) fresh_entries: usize,
    /// The helper that takes `compiler`, a function and the context, and returns the function's fresh entry.
    pub(crate) compile: *const (),
    pub(crate) compiler: usize,
}

/// What a translation needs of the backend.
pub(crate) struct CodegenInputs<'a> {
    pub(crate) isa: &'a dyn TargetIsa,
    /// The symbols of the code that can be called directly.
    pub(crate) symbols: &'a HashMap<Symbol, Option<usize>>,
    pub(crate) linkage: LazyLinkage,
}

/// Kinds of memory that never overlap, so that a store to one does not make Cranelift load another again.
#[derive(Clone, Copy)]
pub(super) enum MemoryKind {
    Context,
    Count,
    /// A list's length, its room and the address of its items.
    List,
    /// Everything else: fields, items, states and buffers.
    Words,
}

pub(super) type WordValues = SmallVec<[Value; 2]>;

/// What a start or resume entry was called with.
#[derive(Clone, Copy)]
pub(super) struct StateEntryArguments {
    pub(super) words: Value,
    pub(super) call_outcome: Value,
    /// The slot that saves the caller's value of the pinned register.
    pub(super) pinned: StackSlot,
}

/// The blocks that an unrolled copy of the function jumps to in place of returning.
#[derive(Clone, Copy)]
pub(super) struct Unrolled {
    /// The block for a return, which takes the result and the `inout` parameters.
    pub(super) returned: ir::Block,
    /// The block for a failure or a pause, which takes the outcome and the `inout` parameters.
    pub(super) interrupted: ir::Block,
}

/// How a block of bytecode gets its live registers.
pub(super) enum LiveIn {
    Unreached,
    /// The block has several edges, which pass the registers as parameters.
    Merged(ir::Block),
    /// The block has several edges and too many live words for parameters, so they pass through the scratch slot.
    Spilled(ir::Block),
    /// The block has one edge, and keeps the values and the facts of that edge.
    Inherited(ir::Block, Vec<Value>, Facts),
}

/// A block on an edge, yet to be filled, that spills the words and jumps to the target.
pub(super) struct SpillingEdge {
    pub(super) block: ir::Block,
    pub(super) words: Vec<Value>,
    pub(super) target: ir::Block,
}

pub(super) struct Emitter<'a> {
    pub(super) builder: FunctionBuilder<'a>,
    pub(super) image: &'a Image,
    pub(super) id: FunctionId,
    pub(super) function: &'a Function,
    pub(super) inputs: CodegenInputs<'a>,
    pub(super) liveness: Liveness,
    pub(super) from_state: Option<StateEntryArguments>,
    /// Whether the fresh entry [is wide](is_wide).
    pub(super) is_wide: bool,
    pub(super) unrolled: Option<Unrolled>,
    /// How many more levels of calls of the function itself to replace with copies.
    pub(super) levels: u32,
    /// Whether ticks need not test the worker's interrupt.
    pub(super) has_cheap_iterations: bool,
    /// The address of the flag that `check_stop` tests, if the function has one. The entry loads it once.
    pub(super) over_flag: Option<Value>,
    pub(super) registers: Vec<WordValues>,
    pub(super) live_ins: Vec<LiveIn>,
    pub(super) spilling_edges: Vec<SpillingEdge>,
    pub(super) facts: Facts,
    /// Whether the current block calls helpers in place of fast paths, because it is cold or the function is huge.
    pub(super) optimise_for_size: bool,
    pub(super) is_cold: bool,
    /// The site and the handler of the current instruction.
    pub(super) site: SiteId,
    pub(super) handler: Option<BlockId>,
    /// Words on the stack, for passing values to the runtime.
    pub(super) scratch: StackSlot,
    pub(super) flags: [MemFlagsData; 4],
    pub(super) signatures: HashMap<(usize, usize), ir::SigRef>,
}

impl<'a> Emitter<'a> {
    pub(super) fn type_of(&self, reg: Reg) -> &'a Type {
        &self.image.program.types[self.function.registers[reg].ty]
    }

    pub(super) fn word(&self, reg: Reg) -> Value {
        self.registers[reg.index()][0]
    }

    pub(super) fn set_word(&mut self, reg: Reg, value: Value) {
        self.registers[reg.index()] = smallvec::smallvec![value];
    }

    /// Returns the words of some registers, one after another.
    pub(super) fn words(&self, registers: impl IntoIterator<Item = Reg>) -> Vec<Value> {
        registers.into_iter().flat_map(|reg| self.registers[reg.index()].iter().copied()).collect()
    }

    pub(super) fn set_words(
        &mut self,
        registers: impl IntoIterator<Item = Reg>,
        words: impl IntoIterator<Item = Value>,
    ) {
        let mut words = words.into_iter();
        for reg in registers {
            self.registers[reg.index()] = words.by_ref().take(self.type_of(reg).words.len()).collect();
        }
    }

    pub(super) fn int(&mut self, value: i64) -> Value {
        self.builder.ins().iconst(I64, value)
    }

    pub(super) fn address<T>(&mut self, of: ArenaRef<T>) -> Value {
        self.int(of.as_ptr().addr() as i64)
    }

    pub(super) fn constant(&mut self, kind: WordKind, bits: u64) -> Value {
        match kind {
            WordKind::Float => self.builder.ins().f64const(f64::from_bits(bits)),
            _ => self.int(bits as i64),
        }
    }

    pub(super) fn zeros(&mut self, ty: &Type) -> WordValues {
        ty.words.iter().map(|&kind| self.constant(kind, 0)).collect()
    }

    pub(super) fn context(&mut self) -> Value {
        let pinned = self.builder.ins().get_pinned_reg(I64);
        self.builder.ins().band_imm_s(pinned, -2 * BUDGET_SPENT)
    }

    pub(super) fn load(&mut self, memory: MemoryKind, base: Value, offset: i32) -> Value {
        self.builder.ins().load(I64, self.flags[memory as usize], base, offset)
    }

    pub(super) fn store(&mut self, memory: MemoryKind, value: Value, base: Value, offset: i32) {
        self.builder.ins().store(self.flags[memory as usize], value, base, offset);
    }

    pub(super) fn load_context(&mut self, field: i32) -> Value {
        let context = self.context();
        self.load(MemoryKind::Context, context, field)
    }

    pub(super) fn store_context(&mut self, value: Value, field: i32) {
        let context = self.context();
        self.store(MemoryKind::Context, value, context, field);
    }

    pub(super) fn load_words(&mut self, kinds: &[WordKind], base: Value, offset: i32) -> WordValues {
        let flags = self.flags[MemoryKind::Words as usize];
        let load =
            |(&kind, index): (_, i32)| self.builder.ins().load(word_type(kind), flags, base, offset + index * WORD);
        kinds.iter().zip(0..).map(load).collect()
    }

    pub(super) fn store_words(&mut self, words: &[Value], base: Value, offset: i32) {
        for (&word, index) in words.iter().zip(0..) {
            self.store(MemoryKind::Words, word, base, offset + index * WORD);
        }
    }

    /// Sets registers from words that stand one after another.
    pub(super) fn load_registers(&mut self, registers: impl IntoIterator<Item = Reg>, base: Value, mut offset: i32) {
        for reg in registers {
            self.registers[reg.index()] = self.load_words(&self.type_of(reg).words, base, offset);
            offset += self.registers[reg.index()].len() as i32 * WORD;
        }
    }

    /// Puts words on the stack, with room for `extra` after them, and returns their address.
    pub(super) fn spill(&mut self, words: &[Value], extra: usize) -> Value {
        let size = &mut self.builder.func.sized_stack_slots[self.scratch].size;
        *size = (*size).max(((words.len() + extra) * WORD as usize) as u32);
        let address = self.builder.ins().stack_addr(I64, self.scratch, 0);
        self.store_words(words, address, 0);
        address
    }

    pub(super) fn call_c(&mut self, function: Value, arguments: &[Value], results: usize) -> ir::Inst {
        let call_conv = self.inputs.isa.default_call_conv();
        let import = || self.builder.import_signature(signature_of_words(arguments.len(), results, call_conv));
        let signature = *self.signatures.entry((arguments.len(), results)).or_insert_with(import);
        self.builder.ins().call_indirect(signature, function, arguments)
    }

    /// Calls an `extern "C"` function of words that returns nothing.
    pub(super) fn call_void_helper(&mut self, function: *const (), arguments: &[Value]) {
        let function = self.int(function.addr() as i64);
        self.call_c(function, arguments, 0);
    }

    /// Calls an `extern "C"` function of words that returns a word.
    pub(super) fn call_helper(&mut self, function: *const (), arguments: &[Value]) -> Value {
        let function = self.int(function.addr() as i64);
        let call = self.call_c(function, arguments, 1);
        self.builder.inst_results(call)[0]
    }

    /// Calls a helper from a slow path, through the trampoline, so that the fast path keeps its values in registers.
    pub(super) fn call_cold_helper(&mut self, function: *const (), arguments: &[Value]) -> Value {
        if self.optimise_for_size {
            return self.call_helper(function, arguments);
        }
        let trampoline = Symbol::Trampoline.import(trampoline::signature(), self.builder.func);
        let function = self.int(function.addr() as i64);
        let context = self.context();
        let mut all = vec![function, self.builder.ins().iadd_imm_s(context, i64::from(field!(trampoline_result)))];
        all.extend(arguments);
        all.resize(2 + trampoline::ARGUMENTS, function);
        self.builder.ins().call(trampoline, &all);
        self.load_context(field!(trampoline_result))
    }

    pub(super) fn new_block(&mut self, cold: bool) -> ir::Block {
        let block = self.builder.create_block();
        if cold || self.is_cold {
            self.builder.set_cold_block(block);
        }
        block
    }

    /// Ends the current block, and continues in `then`.
    pub(super) fn branch(&mut self, condition: Value, then: ir::Block, otherwise: ir::Block) {
        self.builder.ins().brif(condition, then, &[], otherwise, &[]);
        self.builder.switch_to_block(then);
    }

    /// Emits a cold path that is taken if the condition holds, and that does not rejoin the current one.
    pub(super) fn side_exit_if(&mut self, condition: Value, exit: impl FnOnce(&mut Self)) {
        let cold = self.new_block(true);
        let hot = self.new_block(false);
        self.branch(condition, cold, hot);
        let was_cold = std::mem::replace(&mut self.is_cold, true);
        exit(self);
        self.is_cold = was_cold;
        self.builder.switch_to_block(hot);
    }

    /// Emits `cold` for when the condition holds and `hot` for when it does not, and returns their merged value.
    pub(super) fn cold_if(
        &mut self,
        condition: Value,
        cold: impl FnOnce(&mut Self) -> Option<Value>,
        hot: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        let end = self.new_block(false);
        let finish =
            |this: &mut Self, value: Option<Value>| this.builder.ins().jump(end, value.map(BlockArg::Value).as_slice());
        self.side_exit_if(condition, |this| {
            let value = cold(this);
            finish(this, value);
        });
        let value = hot(self);
        finish(self, value);
        self.builder.switch_to_block(end);
        value.map(|_| self.builder.append_block_param(end, I64))
    }

    /// Returns the block and the arguments with which to go to a block of bytecode from here.
    pub(super) fn edge(&mut self, target: BlockId) -> (ir::Block, Vec<BlockArg>) {
        let live = self.words(self.liveness.at_start(target).to_vec());
        match &mut self.live_ins[target.index()] {
            LiveIn::Merged(block) => (*block, live.into_iter().map(BlockArg::Value).collect()),
            &mut LiveIn::Spilled(target) => {
                let block = self.new_block(false);
                self.spilling_edges.push(SpillingEdge { block, words: live, target });
                (block, Vec::new())
            }
            LiveIn::Inherited(block, values, facts) => {
                *values = live;
                *facts = self.facts.clone();
                (*block, Vec::new())
            }
            LiveIn::Unreached => unreachable!("every edge was followed beforehand"),
        }
    }

    /// Fills the blocks of the spilling edges. A block cannot be left half filled, so this comes after all other
    /// blocks.
    pub(super) fn fill_spilling_edges(&mut self) {
        for SpillingEdge { block, words, target } in std::mem::take(&mut self.spilling_edges) {
            self.builder.switch_to_block(block);
            self.spill(&words, 0);
            self.builder.ins().jump(target, &[]);
        }
    }

    pub(super) fn jump(&mut self, target: BlockId) {
        let (block, arguments) = self.edge(target);
        self.builder.ins().jump(block, &arguments);
    }

    /// Jumps to the current handler. The site and the trap are neighbours in the context, so one store sets both.
    pub(super) fn fail(&mut self, trap: Trap) {
        const { assert!(std::mem::offset_of!(Context<'_>, trap) == std::mem::offset_of!(Context<'_>, failed_site) + 4) };
        let both = self.int((trap as i64) << 32 | i64::from(self.site.0 + 1));
        self.store_context(both, field!(failed_site));
        self.jump(self.handler.expect("only an instruction with a handler fails"));
    }

    /// Fails if the condition holds. An instruction without a handler is known not to fail, and gets no test.
    pub(super) fn fail_if(&mut self, condition: Value, trap: Trap) {
        if self.handler.is_some() {
            self.side_exit_if(condition, |this| this.fail(trap));
        }
    }
}
