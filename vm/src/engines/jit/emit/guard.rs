//! The guard of an entry with a [large frame](LargeFrame): a small function that has the entry's signature.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, UserFuncName, Value};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use kl_compiler::bytecode::FunctionId;

use crate::engines::jit::conventions::{BUDGET_SPENT, Entry, WORD, field, signature, signature_of_words};
use crate::engines::jit::large_frame::LargeFrame;
use crate::image::Image;

pub(in crate::engines::jit) fn guard(
    isa: &dyn TargetIsa,
    image: &Image,
    id: FunctionId,
    entry: Entry<'_>,
    frame: &LargeFrame,
) -> ir::Function {
    let native = isa.default_call_conv();
    let signature = signature(image, id, entry, native);
    let mut function = ir::Function::with_name_signature(UserFuncName::default(), signature);
    let mut builder_context = FunctionBuilderContext::new();
    let mut guard = Guard { builder: FunctionBuilder::new(&mut function, &mut builder_context), frame, native };
    let first = guard.builder.create_block();
    guard.builder.append_block_params_for_function_params(first);
    guard.builder.switch_to_block(first);
    let arguments = guard.builder.block_params(first).to_vec();
    if entry == Entry::Fresh {
        guard.call_if_there_is_room(&arguments);
    } else {
        let outcome = guard.call_method(LargeFrame::enter as *const (), &arguments);
        guard.builder.ins().return_(&[outcome]);
    }
    guard.builder.seal_all_blocks();
    guard.builder.finalize(isa.frontend_config());
    function
}

struct Guard<'a> {
    builder: FunctionBuilder<'a>,
    frame: &'a LargeFrame,
    native: CallConv,
}

impl Guard<'_> {
    fn call_if_there_is_room(&mut self, arguments: &[Value]) {
        let builder = &mut self.builder;
        let flags = MemFlagsData::trusted();
        let signature = builder.func.signature.clone();
        let pinned = builder.ins().get_pinned_reg(I64);
        let context = builder.ins().band_imm_s(pinned, -2 * BUDGET_SPENT);
        let limit = builder.ins().load(I64, flags, context, field!(stack_limit));
        let needed = builder.ins().iadd_imm_s(limit, self.frame.bytes as i64);
        let pointer = builder.ins().get_stack_pointer(I64);
        let overflows = builder.ins().icmp(IntCC::UnsignedLessThan, pointer, needed);
        let refuse = builder.create_block();
        let call = builder.create_block();
        builder.ins().brif(overflows, refuse, &[], call, &[]);

        builder.switch_to_block(call);
        let cell = builder.ins().iconst(I64, self.frame.body.as_ptr().addr() as i64);
        let body = builder.ins().atomic_load(I64, flags, cell);
        let imported = builder.import_signature(signature.clone());
        let called = builder.ins().call_indirect(imported, body, arguments);
        let results = builder.inst_results(called).to_vec();
        builder.ins().return_(&results);

        // A wide call has its words in the transfer buffer already, and so has none to store or to load here.
        builder.switch_to_block(refuse);
        let transfer = builder.ins().load(I64, flags, context, field!(transfer));
        for (&word, index) in arguments.iter().zip(0..) {
            builder.ins().store(flags, word, transfer, index * WORD);
        }
        let mut results = vec![self.call_method(LargeFrame::refuse_call as *const (), &[context])];
        for (word, index) in signature.returns[1..].iter().zip(0..) {
            results.push(self.builder.ins().load(word.value_type, flags, transfer, index * WORD));
        }
        self.builder.ins().return_(&results);
    }

    /// Calls an `extern "C"` method of the frame that returns an outcome.
    fn call_method(&mut self, method: *const (), arguments: &[Value]) -> Value {
        let method = self.builder.ins().iconst(I64, method.addr() as i64);
        let frame = self.builder.ins().iconst(I64, std::ptr::from_ref(self.frame).addr() as i64);
        let signature = self.builder.import_signature(signature_of_words(1 + arguments.len(), 1, self.native));
        let called = self.builder.ins().call_indirect(signature, method, &[&[frame], arguments].concat());
        self.builder.inst_results(called)[0]
    }
}
