//! Translates calls.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Value};
use cranelift_module::Module;
use kl_compiler::bytecode::{Call, Callee, Passing, Reg, Up};

use super::emitter::{Emitter, Entry, Unrolled, WORD, field, fresh_signature, word_type};
use crate::context::{Fault, NativeCall, Outcome};
use crate::image::Link;

impl Emitter<'_> {
    /// A pausable call comes with its `up`, and so ends its block.
    pub(super) fn call(&mut self, call: &Call, link: Link, up: Option<&Up>) {
        let arguments = self.words(call.arguments.iter().map(|argument| argument.reg));
        if let Some(up) = up {
            self.handler = up.handler;
        }
        let outcome = match (call.callee, link, up) {
            (Callee::Yield, _, Some(up)) => {
                let transfer = self.load_context(field!(transfer));
                self.store_words(&arguments, transfer, 0);
                return self.jump(up.pausing_no_state);
            }
            (_, Link::Native(native), _) => Some(self.call_native(call, native, &arguments)),
            (Callee::Function(callee), ..) if callee == self.id && self.levels > 0 && !self.is_cold => {
                self.unroll(call, arguments, up);
                None
            }
            _ => Some(self.call_function(call, &arguments)),
        };
        call.releases.iter().for_each(|&reg| self.release(reg));
        if let Some(outcome) = outcome.filter(|_| up.is_some() || self.handler.is_some()) {
            self.leave_if(outcome, |this| this.interrupted(outcome, up));
        }
        up.into_iter().for_each(|up| self.jump(up.not_pausing_no_state));
    }

    /// The call has failed or paused. The slot at this depth is empty, or holds the state that this frame has been
    /// restored from, so `up` cannot give a status that has a state.
    fn interrupted(&mut self, outcome: Value, up: Option<&Up>) {
        let Some(up) = up else { return self.fail(Fault::InFlight) };
        let failed = self.builder.ins().icmp_imm_s(IntCC::Equal, outcome, Outcome::Failed as i64);
        self.fail_if(failed, Fault::InFlight);
        self.jump(up.pausing_no_state);
    }

    /// Translates the function again, in place of a call of itself, and goes on where that copy returns.
    fn unroll(&mut self, call: &Call, arguments: Vec<Value>, up: Option<&Up>) {
        let copy = Unrolled { returned: self.new_block(false), interrupted: self.new_block(true) };
        let (registers, inflows, facts) =
            (self.registers.clone(), std::mem::take(&mut self.inflows), self.facts.clone());
        let outer = (self.unrolled, self.levels, self.site, self.handler, self.is_cold, self.is_frugal);
        (self.unrolled, self.levels) = (Some(copy), self.levels - 1);
        self.function(Entry::Fresh, arguments);
        (self.unrolled, self.levels, self.site, self.handler, self.is_cold, self.is_frugal) = outer;
        (self.registers, self.inflows, self.facts) = (registers, inflows, facts);

        self.builder.switch_to_block(copy.interrupted);
        let outcome = self.builder.append_block_param(copy.interrupted, I64);
        self.receive(copy.interrupted, call.inouts());
        let was = (std::mem::replace(&mut self.is_cold, true), std::mem::replace(&mut self.is_frugal, true));
        call.releases.iter().for_each(|&reg| self.release(reg));
        self.interrupted(outcome, up);
        (self.is_cold, self.is_frugal) = was;

        self.builder.switch_to_block(copy.returned);
        self.receive(copy.returned, [call.to].into_iter().chain(call.inouts()));
    }

    /// Sets registers from new parameters of a block.
    fn receive(&mut self, block: Block, registers: impl Iterator<Item = Reg>) {
        for reg in registers {
            let kinds = self.type_of(reg).words.iter();
            self.registers[reg.index()] =
                kinds.map(|&kind| self.builder.append_block_param(block, word_type(kind))).collect();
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
