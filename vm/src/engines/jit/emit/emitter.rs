//! The state of an emission, and the small pieces of Cranelift's IR that everything else is made of.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, StackSlot, Value};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::FunctionBuilder;
use foldhash::HashMap;
use kl_compiler::bytecode::{Binary, Function, SiteId, WordKind};

use super::frames::StateEntryArguments;
use super::symbol::Symbol;
use super::trampoline;
use crate::engines::jit::conventions::{BUDGET_SPENT, WORD, field, signature_of_words, word_type};
use crate::engines::jit::ssa::{self, Address, Flow, Graph, Op};
use crate::image::Image;

/// How compiled code finds a function that may not be compiled yet.
#[derive(Clone, Copy)]
pub(crate) struct LazyLinkage {
    /// The address of a table with each function's fresh entry, or null.
    pub(crate) fresh_entries: usize,
    /// The helper that takes `jit`, a function and the context, and returns the code to call for the function this once.
    pub(crate) find_code: *const (),
    /// The helper that takes `jit` and the context, and interprets the function that `find_code` has named there.
    pub(crate) interpret: *const (),
    pub(crate) jit: usize,
    /// Whether the code must tell a sampler of its sites, and of its calls of helpers.
    pub(crate) is_sampled: bool,
}

/// What an emission needs of the backend.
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
    /// The rest of an object's header.
    Header,
    /// Everything else: fields, items, states and buffers.
    Words,
}

pub(super) struct Emitter<'a> {
    pub(super) builder: FunctionBuilder<'a>,
    pub(super) image: &'a Image,
    pub(super) function: &'a Function,
    pub(super) graph: &'a Graph<'a>,
    pub(super) flow: &'a Flow,
    pub(super) inputs: CodegenInputs<'a>,
    pub(super) from_state: Option<StateEntryArguments>,
    /// The address of the flag that says whether the run is over, if the entry tests it.
    pub(super) over_flag: Option<Value>,
    /// What stands for each value of the graph that has been emitted.
    pub(super) values: Vec<Option<Value>>,
    /// What stands for each block of the graph, and how many loops that is in.
    pub(super) blocks: Vec<Option<ir::Block>>,
    pub(super) loop_depths: Vec<u32>,
    /// The words that the last call has given back.
    pub(super) results: Vec<Value>,
    /// The results that came with a test for overflow, each with the block of that test.
    pub(super) checked: HashMap<(Binary, ssa::Value, ssa::Value), (Value, ssa::Block)>,
    /// The block of the graph that is being emitted.
    pub(super) block: ssa::Block,
    /// Whether the current block calls helpers in place of fast paths, because it is cold or the entry is huge.
    pub(super) optimise_for_size: bool,
    pub(super) is_cold: bool,
    /// Whether cold code calls through the trampoline, which pays only where a loop's values would be spilled for it.
    pub(super) spares_registers: bool,
    /// Words on the stack, for passing values to the runtime.
    pub(super) scratch: StackSlot,
    pub(super) flags: [MemFlagsData; 4],
    pub(super) signatures: HashMap<(usize, usize), ir::SigRef>,
    /// Only sampled code has these.
    pub(super) sites: Option<Sites>,
}

/// Returns the address of the context.
pub(super) fn context(builder: &mut FunctionBuilder<'_>) -> Value {
    let pinned = builder.ins().get_pinned_reg(I64);
    builder.ins().band_imm_s(pinned, -2 * BUDGET_SPENT)
}

impl Emitter<'_> {
    pub(super) fn value(&mut self, value: ssa::Value) -> Value {
        match self.graph[value].op {
            Op::Int(int) => self.int(int),
            Op::Float(bits) => self.builder.ins().f64const(f64::from_bits(bits)),
            Op::Object(address) => self.address(address),
            _ => self.values[value.index()].expect("a value is defined before it is used"),
        }
    }

    pub(super) fn all_values(&mut self, values: &[ssa::Value]) -> Vec<Value> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub(super) fn type_of(&self, value: ssa::Value) -> ir::Type {
        word_type(if self.graph[value].is_float { WordKind::Float } else { WordKind::Int })
    }

    pub(super) fn int(&mut self, value: i64) -> Value {
        self.builder.ins().iconst(I64, value)
    }

    pub(super) fn address(&mut self, of: impl Into<Address>) -> Value {
        self.int(of.into().0 as i64)
    }

    /// Widens the result of a comparison to a word.
    pub(super) fn truth(&mut self, holds: Value) -> Value {
        self.builder.ins().uextend(I64, holds)
    }

    pub(super) fn context(&mut self) -> Value {
        context(&mut self.builder)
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

    pub(super) fn load_words(&mut self, kinds: &[WordKind], base: Value, offset: i32) -> Vec<Value> {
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

    /// Puts words on the stack, with room for `extra` after them, and returns their address.
    pub(super) fn spill(&mut self, words: &[Value], extra: usize) -> Value {
        let size = &mut self.builder.func.sized_stack_slots[self.scratch].size;
        *size = (*size).max(((words.len() + extra) * WORD as usize) as u32);
        let address = self.builder.ins().stack_addr(I64, self.scratch, 0);
        self.store_words(words, address, 0);
        address
    }

    /// Calls an `extern "C"` function of words at an address, and returns its result if it has one.
    pub(super) fn call_c(&mut self, function: Value, arguments: &[Value], results: usize) -> Option<Value> {
        let call_conv = self.inputs.isa.default_call_conv();
        let import = || self.builder.import_signature(signature_of_words(arguments.len(), results, call_conv));
        let signature = *self.signatures.entry((arguments.len(), results)).or_insert_with(import);
        let call = self.leaving(|this| this.builder.ins().call_indirect(signature, function, arguments));
        self.builder.inst_results(call).first().copied()
    }

    /// Calls an `extern "C"` function of words that returns nothing.
    pub(super) fn call_void_helper(&mut self, function: *const (), arguments: &[Value]) {
        if self.is_cold && self.spares_registers {
            return self.call_through_trampoline(function, arguments);
        }
        let function = self.int(function.addr() as i64);
        self.call_c(function, arguments, 0);
    }

    /// Calls an `extern "C"` function of words that returns a word.
    pub(super) fn call_helper(&mut self, function: *const (), arguments: &[Value]) -> Value {
        if self.is_cold && self.spares_registers {
            self.call_through_trampoline(function, arguments);
            return self.load_context(field!(trampoline));
        }
        let function = self.int(function.addr() as i64);
        self.call_c(function, arguments, 1).expect("the signature has a result")
    }

    fn call_through_trampoline(&mut self, function: *const (), arguments: &[Value]) {
        let trampoline = Symbol::Trampoline.import(trampoline::signature(), self.builder.func);
        let function = self.int(function.addr() as i64);
        for (&word, index) in [function].iter().chain(arguments).zip(0..) {
            self.store_context(word, field!(trampoline) + index * WORD);
        }
        self.leaving(|this| this.builder.ins().call(trampoline, &[]));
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
        cold: impl FnOnce(&mut Self) -> Value,
        hot: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let end = self.new_block(false);
        self.side_exit_if(condition, |this| {
            let value = cold(this);
            this.builder.ins().jump(end, &[BlockArg::Value(value)]);
        });
        let value = hot(self);
        self.builder.ins().jump(end, &[BlockArg::Value(value)]);
        self.builder.switch_to_block(end);
        self.builder.append_block_param(end, I64)
    }
}

/// The sites of the code that has been emitted.
pub(super) struct Sites {
    pub(super) current: SiteId,
    /// The site at the end of each block of the graph.
    pub(super) at_end: Vec<Option<SiteId>>,
}

impl Sites {
    pub(super) fn new(function: SiteId, blocks: usize) -> Sites {
        Sites { current: function, at_end: vec![None; blocks] }
    }
}
