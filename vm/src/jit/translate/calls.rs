//! Translates calls.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use cranelift_module::Module;
use kl_compiler::bytecode::{Call, Callee, Passing};

use super::emitter::{Emitter, WORD, field, fresh_signature};
use crate::context::{Fault, NativeCall};
use crate::image::Link;

impl Emitter<'_> {
    pub(super) fn call(&mut self, call: &Call, link: Link) {
        let arguments = self.words(call.arguments.iter().map(|argument| argument.reg));
        let outcome = match (call.callee, link) {
            (_, Link::Native(native)) => self.call_native(call, native, &arguments),
            (Callee::Yield, _) => {
                let transfer = self.load_context(field!(transfer));
                return self.store_words(&arguments, transfer, 0);
            }
            _ => self.call_function(call, &arguments),
        };
        call.releases.iter().for_each(|&reg| self.release(reg));
        match call.pausable {
            true => self.outcome = Some(outcome),
            false => self.fail_if(outcome, Fault::InFlight),
        }
    }

    fn call_native(&mut self, call: &Call, native: &NativeCall, arguments: &[Value]) -> Value {
        let words = self.spill(arguments, native.result.words);
        let result_offset = arguments.len() as i32 * WORD;
        let result = self.builder.ins().iadd_imm_s(words, i64::from(result_offset));
        let (context, description) = (self.context(), self.address(native));
        let outcome = self.ask(native.start as *const (), &[context, description, words, result]);

        let mut offset = 0;
        for (argument, shape) in call.arguments.iter().zip(&native.parameters) {
            self.load_registers((argument.passing == Passing::InOut).then_some(argument.reg), words, offset);
            offset += shape.words as i32 * WORD;
        }
        self.load_registers([call.to], words, result_offset);
        outcome
    }

    fn call_function(&mut self, call: &Call, arguments: &[Value]) -> Value {
        let results = || [call.to].into_iter().chain(call.inouts());
        let known = if let Callee::Function(callee) = call.callee { self.target.known.get(&callee) } else { None };
        let instruction = match known {
            Some(&callee) => {
                let callee = self.target.module.declare_func_in_func(callee, self.builder.func);
                self.builder.ins().call(callee, arguments)
            }
            None => {
                let callee = match call.callee {
                    Callee::Function(callee) => self.int(callee.0.into()),
                    _ => self.record_tag(arguments[0]),
                };
                let code = self.fresh_entry(callee);
                let parameters = call.arguments.iter().map(|argument| self.type_of(argument.reg));
                let signature = fresh_signature(parameters, results().map(|reg| self.type_of(reg)));
                let signature = self.builder.import_signature(signature);
                self.builder.ins().call_indirect(signature, code, arguments)
            }
        };
        let returned = self.builder.inst_results(instruction).to_vec();
        self.set_words(results(), returned[1..].iter().copied());
        returned[0]
    }

    /// Looks a function up in the table of entries, and has it compiled if it is not there yet.
    fn fresh_entry(&mut self, function: Value) -> Value {
        let linkage = self.target.linkage;
        let compile = |this: &mut Self| {
            let compiler = this.int(linkage.compiler as i64);
            this.ask(linkage.compile, &[compiler, function])
        };
        let offset = self.builder.ins().imul_imm_s(function, i64::from(WORD));
        let address = self.builder.ins().iadd_imm_s(offset, linkage.fresh_entries as i64);
        let code = self.builder.ins().atomic_load(I64, MemFlagsData::trusted(), address);
        let is_missing = self.builder.ins().icmp_imm_s(IntCC::Equal, code, 0);
        self.unless(is_missing, |this| Some(compile(this)), |_| Some(code)).unwrap_or(code)
    }
}
