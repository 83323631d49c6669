//! The trampoline: a small function through which a slow path calls a helper, and which saves every register.
//!
//! An ordinary call, however rare, makes Cranelift keep the values that are live across it on the stack, on the fast
//! path too. A call of the trampoline clobbers nothing. Its convention has no results, so it stores the helper's
//! result in the context.

use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, Signature, UserFuncName};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::emitter::context;
use crate::engines::jit::conventions::{field, signature_of_words};

/// The trampoline passes this many arguments on. A C function may be given more than it takes.
pub(super) const ARGUMENTS: usize = 4;

/// The trampoline takes the helper, and then the helper's arguments.
pub(super) fn signature() -> Signature {
    signature_of_words(1 + ARGUMENTS, 0, CallConv::PreserveAll)
}

pub(crate) fn trampoline(isa: &dyn TargetIsa) -> Function {
    let mut function = Function::with_name_signature(UserFuncName::default(), signature());
    let mut builder_context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut builder_context);
    let block = builder.create_block();
    builder.append_block_params_for_function_params(block);
    builder.switch_to_block(block);
    let parameters = builder.block_params(block).to_vec();
    let signature = builder.import_signature(signature_of_words(ARGUMENTS, 1, isa.default_call_conv()));
    let call = builder.ins().call_indirect(signature, parameters[0], &parameters[1..]);
    let result = builder.inst_results(call)[0];
    let context = context(&mut builder);
    builder.ins().store(MemFlagsData::trusted(), result, context, field!(trampoline_result));
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    function
}
