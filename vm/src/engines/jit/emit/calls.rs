//! Emits calls of functions, natives and generators.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{BlockArg, InstBuilder, MemFlagsData, Value};
use kl_compiler::bytecode::{Call, Callee, Intrinsic, Native, Passing, Reg, Type, WordKind};
use kl_runtime::arena::ArenaRef;
use kl_runtime::value::object::offset;

use super::emitter::{Emitter, MemoryKind};
use super::symbol::Symbol;
use crate::abi::{Generator, NativeCall, Outcome};
use crate::engines::jit::conventions::{WORD, field, fresh_signature, is_wide, word_type};
use crate::image::LinkedOperand;

impl<'a> Emitter<'a> {
    /// Emits the graph's call of this number, keeps the words that it gives back, and returns its outcome.
    pub(super) fn call(&mut self, number: u32, arguments: &[Value]) -> Value {
        let (call, link) = self.graph.calls[number as usize];
        let mut returned = match (call.callee, link) {
            (
                Callee::Native(Native { intrinsic: Some(Intrinsic::NextOfGenerator), .. }),
                LinkedOperand::Native(native),
            ) if !self.optimise_for_size => self.next_of_generator(call, native, arguments[0]),
            (_, LinkedOperand::Native(native)) => self.call_native(call, native, arguments),
            _ => self.call_function(call, arguments),
        };
        self.results = returned.split_off(1);
        returned[0]
    }

    fn register_type(&self, reg: Reg) -> &'a Type {
        &self.image.program.types[self.function.registers[reg].ty]
    }

    /// This and the other kinds of call return the outcome, the result's words and those of the `inout` arguments.
    fn call_native(&mut self, call: &Call, native: ArenaRef<NativeCall>, arguments: &[Value]) -> Vec<Value> {
        let words = self.spill(arguments, native.result.words);
        let result_offset = arguments.len() as i32 * WORD;
        let result = self.builder.ins().iadd_imm_s(words, i64::from(result_offset));
        let context = self.context();
        let description = self.address(native);
        let mut returned = vec![self.call_helper(native.start as *const (), &[context, description, words, result])];
        returned.extend(self.load_words(&self.register_type(call.to).words, words, result_offset));
        let mut offset = 0;
        for argument in &call.arguments {
            let kinds = &self.register_type(argument.reg).words;
            if argument.passing == Passing::InOut {
                returned.extend(self.load_words(kinds, words, offset));
            }
            offset += kinds.len() as i32 * WORD;
        }
        returned
    }

    /// Calls a generator's resume entry directly, if it stands at a `yield` and there is room on the stack.
    fn next_of_generator(&mut self, call: &Call, native: ArenaRef<NativeCall>, generator: Value) -> Vec<Value> {
        let option = &self.register_type(call.to).words;
        let end = self.new_block(false);
        let finish = |this: &mut Self, returned: Vec<Value>| {
            this.builder.ins().jump(end, &Vec::from_iter(returned.into_iter().map(BlockArg::Value)));
        };
        let slow_path = |this: &mut Self| {
            let returned = this.call_native(call, native, &[generator]);
            finish(this, returned);
        };
        let entry = self.load(MemoryKind::Words, generator, Generator::RESUME_ENTRY);
        let has_none = self.builder.ins().icmp_imm_s(IntCC::Equal, entry, 0);
        self.side_exit_if(has_none, slow_path);
        let is_too_deep = self.is_too_deep();
        self.side_exit_if(is_too_deep, slow_path);

        let context = self.context();
        let returned = self.int(Outcome::Returned as i64);
        let state = self.load(MemoryKind::Words, generator, Generator::WORDS);
        let null = self.int(0);
        self.store(MemoryKind::Words, null, generator, Generator::RESUME_ENTRY);
        let outcome = self.call_c(entry, &[context, state, returned], 1).expect("the signature has a result");
        let has_ended = self.builder.ins().icmp_imm_s(IntCC::NotEqual, outcome, Outcome::Paused as i64);
        self.side_exit_if(has_ended, |this| {
            let inside = this.builder.ins().iadd_imm_s(generator, i64::from(offset::RECORD_FIELDS));
            this.call_void_helper(Generator::end as *const (), &[inside]);
            let zero = |&kind| if kind == WordKind::Float { this.builder.ins().f64const(0.0) } else { null };
            let none = [outcome].into_iter().chain(option.iter().map(zero)).collect();
            finish(this, none);
        });
        self.store(MemoryKind::Words, entry, generator, Generator::RESUME_ENTRY);
        let transfer = self.load_context(field!(transfer));
        let some = [vec![returned, self.int(1)], self.load_words(&option[1..], transfer, 0)].concat();
        finish(self, some);

        self.builder.switch_to_block(end);
        let kinds = [WordKind::Int].iter().chain(option);
        kinds.map(|&kind| self.builder.append_block_param(end, word_type(kind))).collect()
    }

    fn call_function(&mut self, call: &Call, arguments: &[Value]) -> Vec<Value> {
        let argument_types = Vec::from_iter(call.arguments.iter().map(|argument| self.register_type(argument.reg)));
        let result_types =
            Vec::from_iter([call.to].into_iter().chain(call.inouts()).map(|reg| self.register_type(reg)));
        let signature = fresh_signature(&argument_types, &result_types);
        let is_wide = is_wide(argument_types.into_iter().chain(result_types.iter().copied()));
        if is_wide {
            let transfer = self.load_context(field!(transfer));
            self.store_words(arguments, transfer, 0);
        }
        let direct = if is_wide { &[] } else { arguments };
        let instruction = match call.callee {
            Callee::Function(callee) if self.inputs.symbols.contains_key(&Symbol::Fresh(callee)) => {
                let callee = Symbol::Fresh(callee).import(signature, self.builder.func);
                self.builder.ins().call(callee, direct)
            }
            callee => {
                let callee = match callee {
                    Callee::Function(callee) => self.int((self.image.program.first_function() + callee.0).into()),
                    _ => self.record_tag(arguments[0]),
                };
                let code = self.fresh_entry(callee);
                let signature = self.builder.import_signature(signature);
                self.builder.ins().call_indirect(signature, code, direct)
            }
        };
        let mut returned = self.builder.inst_results(instruction).to_vec();
        if is_wide {
            let kinds = Vec::from_iter(result_types.into_iter().flat_map(|ty| &ty.words).copied());
            let transfer = self.load_context(field!(transfer));
            returned.extend(self.load_words(&kinds, transfer, 0));
        }
        returned
    }

    /// Looks a function up in the table of entries, and asks the JIT if it is not there yet.
    fn fresh_entry(&mut self, function: Value) -> Value {
        let linkage = self.inputs.linkage;
        let find_code = |this: &mut Self| {
            let (jit, context) = (this.int(linkage.jit as i64), this.context());
            this.call_helper(linkage.find_code, &[jit, function, context])
        };
        let offset = self.builder.ins().imul_imm_s(function, i64::from(WORD));
        let address = self.builder.ins().iadd_imm_s(offset, linkage.fresh_entries as i64);
        let code = self.builder.ins().atomic_load(I64, MemFlagsData::trusted(), address);
        let is_missing = self.builder.ins().icmp_imm_s(IntCC::Equal, code, 0);
        self.cold_if(is_missing, find_code, |_| code)
    }
}
