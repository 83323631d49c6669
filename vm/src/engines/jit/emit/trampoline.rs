//! The trampoline: a small function through which a slow path calls a helper, and which saves every register.
//!
//! An ordinary call, however rare, makes Cranelift keep the values that are live across it on the stack, on the fast
//! path too, and arguments in fixed registers make it move them about. A call of the trampoline clobbers nothing, and has
//! the helper, its arguments and its result in the context.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Signature, UserFuncName};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::emitter::context;
use crate::abi::TRAMPOLINE_WORDS;
use crate::engines::jit::conventions::{WORD, field, signature_of_words};

pub(super) fn signature() -> Signature {
    signature_of_words(0, 0, CallConv::PreserveAll)
}

/// The trampoline passes all its words on. A C function may be given more arguments than it takes.
pub(crate) fn trampoline(isa: &dyn TargetIsa) -> Function {
    let mut function = Function::with_name_signature(UserFuncName::default(), signature());
    let mut builder_context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut builder_context);
    let block = builder.create_block();
    builder.switch_to_block(block);
    let context = context(&mut builder);
    let load = |index: usize| {
        builder.ins().load(I64, MemFlagsData::trusted(), context, field!(trampoline) + index as i32 * WORD)
    };
    let words = Vec::from_iter((0..TRAMPOLINE_WORDS).map(load));
    let signature = builder.import_signature(signature_of_words(words.len() - 1, 1, isa.default_call_conv()));
    let call = builder.ins().call_indirect(signature, words[0], &words[1..]);
    let result = builder.inst_results(call)[0];
    builder.ins().store(MemFlagsData::trusted(), result, context, field!(trampoline));
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    function
}
