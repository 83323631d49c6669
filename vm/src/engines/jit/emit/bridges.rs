//! Bridges: the small functions by which compiled code calls a function that is interpreted, and the other way round.
//!
//! The interpreter has arguments and results in the transfer buffer and its ticks in the context, where compiled code has
//! them in registers. One bridge serves all functions that have the same signature.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, UserFuncName, Value};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use kl_compiler::bytecode::{FunctionId, FunctionKind};

use super::emitter::{LazyLinkage, context};
use super::frames::convert_ticks;
use super::sampling::{note_exit, note_return};
use crate::engines::jit::conventions::{Entry, WORD, field, signature, signature_of_words};
use crate::image::Image;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    /// The bridge has the signature of a fresh entry.
    ToInterpreter,
    /// The bridge is an `extern "C"` function that takes the context and a fresh entry, and returns the outcome.
    FromInterpreter,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Bridge {
    direction: Direction,
    /// The signature of the fresh entries that the bridge is for.
    fresh: Signature,
    counts_ticks: bool,
}

impl Bridge {
    pub(crate) fn new(image: &Image, function: FunctionId, direction: Direction) -> Bridge {
        let counts_ticks = image.program.functions[function].kind == FunctionKind::Pausable;
        Bridge { direction, fresh: signature(image, function, Entry::Fresh, CallConv::Tail), counts_ticks }
    }

    pub(crate) fn emit(&self, isa: &dyn TargetIsa, linkage: LazyLinkage) -> ir::Function {
        let of_two_words = signature_of_words(2, 1, isa.default_call_conv());
        let own = if self.direction == Direction::ToInterpreter { &self.fresh } else { &of_two_words };
        let mut function = ir::Function::with_name_signature(UserFuncName::default(), own.clone());
        let mut builder_context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut builder_context);
        let block = builder.create_block();
        builder.append_block_params_for_function_params(block);
        builder.switch_to_block(block);
        let arguments = builder.block_params(block).to_vec();
        let returned = match self.direction {
            Direction::ToInterpreter => self.interpret(&mut builder, &arguments, of_two_words, linkage),
            Direction::FromInterpreter => vec![self.call_compiled(&mut builder, arguments[0], arguments[1])],
        };
        builder.ins().return_(&returned);
        builder.seal_all_blocks();
        builder.finalize(isa.frontend_config());
        function
    }

    fn interpret(
        &self,
        builder: &mut FunctionBuilder<'_>,
        arguments: &[Value],
        helper: Signature,
        linkage: LazyLinkage,
    ) -> Vec<Value> {
        let context = context(builder);
        store_transfer(builder, context, arguments);
        // An interpreted frame further up may have its own count there, if a generator stands between the two.
        let outer_ticks = builder.ins().load(I64, MemFlagsData::trusted(), context, field!(ticks));
        self.unpin_ticks(builder, context);
        let [function, jit] =
            [linkage.interpret.addr(), linkage.jit].map(|address| builder.ins().iconst(I64, address as i64));
        let helper = builder.import_signature(helper);
        if linkage.is_sampled {
            note_exit(builder, None);
        }
        let call = builder.ins().call_indirect(helper, function, &[jit, context]);
        if linkage.is_sampled {
            note_return(builder);
        }
        let outcome = builder.inst_results(call)[0];
        self.pin_ticks(builder, context);
        builder.ins().store(MemFlagsData::trusted(), outer_ticks, context, field!(ticks));
        [vec![outcome], load_transfer(builder, context, &self.fresh.returns[1..])].concat()
    }

    fn call_compiled(&self, builder: &mut FunctionBuilder<'_>, context: Value, code: Value) -> Value {
        let callers_pinned = builder.ins().get_pinned_reg(I64);
        builder.ins().set_pinned_reg(context);
        self.pin_ticks(builder, context);
        let arguments = load_transfer(builder, context, &self.fresh.params);
        let fresh = builder.import_signature(self.fresh.clone());
        let call = builder.ins().call_indirect(fresh, code, &arguments);
        let returned = builder.inst_results(call).to_vec();
        store_transfer(builder, context, &returned[1..]);
        self.unpin_ticks(builder, context);
        builder.ins().set_pinned_reg(callers_pinned);
        returned[0]
    }

    fn pin_ticks(&self, builder: &mut FunctionBuilder<'_>, context: Value) {
        if self.counts_ticks {
            let ticks = builder.ins().load(I64, MemFlagsData::trusted(), context, field!(ticks));
            let pinned = convert_ticks(builder, context, ticks);
            builder.ins().set_pinned_reg(pinned);
        }
    }

    fn unpin_ticks(&self, builder: &mut FunctionBuilder<'_>, context: Value) {
        if self.counts_ticks {
            let pinned = builder.ins().get_pinned_reg(I64);
            let ticks = convert_ticks(builder, context, pinned);
            builder.ins().store(MemFlagsData::trusted(), ticks, context, field!(ticks));
        }
    }
}

fn store_transfer(builder: &mut FunctionBuilder<'_>, context: Value, words: &[Value]) {
    let transfer = builder.ins().load(I64, MemFlagsData::trusted(), context, field!(transfer));
    for (&word, index) in words.iter().zip(0..) {
        builder.ins().store(MemFlagsData::trusted(), word, transfer, index * WORD);
    }
}

fn load_transfer(builder: &mut FunctionBuilder<'_>, context: Value, words: &[AbiParam]) -> Vec<Value> {
    let transfer = builder.ins().load(I64, MemFlagsData::trusted(), context, field!(transfer));
    let load = |(word, index): (&AbiParam, i32)| {
        builder.ins().load(word.value_type, MemFlagsData::trusted(), transfer, index * WORD)
    };
    words.iter().zip(0..).map(load).collect()
}
