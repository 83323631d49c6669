//! Translates calls of functions, natives and generators.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData, Value};
use kl_compiler::bytecode::{Call, Callee, Intrinsic, Native, Passing, Reg, Up};
use kl_runtime::arena::ArenaRef;
use kl_runtime::value::object::offset;

use super::conventions::{WORD, field, fresh_signature, is_wide, word_type};
use super::emitter::{Emitter, MemoryKind};
use super::flow_graph::always_pauses;
use super::symbol::Symbol;
use crate::abi::{Generator, NativeCall, Outcome, Trap};
use crate::image::LinkedOperand;

impl Emitter<'_> {
    /// Translates a call. A pausable call comes with its `up`, and so ends its block.
    pub(super) fn call(&mut self, call: &Call, link: LinkedOperand, up: Option<&Up>) {
        let arguments = self.words(call.arguments.iter().map(|argument| argument.reg));
        if let Some(up) = up {
            self.handler = up.handler;
        }
        let outcome = match (call.callee, link, up) {
            (callee, _, Some(up)) if always_pauses(callee) => {
                if matches!(callee, Callee::Preempt) {
                    let yes = self.int(1);
                    self.store_context(yes, field!(is_preempted));
                }
                let transfer = self.load_context(field!(transfer));
                self.store_words(&arguments, transfer, 0);
                return self.jump(up.pausing_no_state);
            }
            (
                Callee::Native(Native { intrinsic: Some(Intrinsic::NextOfGenerator), .. }),
                LinkedOperand::Native(native),
                _,
            ) if !self.optimise_for_size => Some(self.next_of_generator(call, native, arguments[0])),
            (_, LinkedOperand::Native(native), _) => Some(self.call_native(call, native, &arguments)),
            (Callee::Function(callee), ..) if callee == self.id && self.levels > 0 && !self.is_cold => {
                self.unroll(call, arguments, up);
                None
            }
            _ => Some(self.call_function(call, &arguments)),
        };
        for &reg in &call.releases {
            self.release(reg);
        }
        if let Some(outcome) = outcome.filter(|_| up.is_some() || self.handler.is_some()) {
            self.side_exit_if(outcome, |this| this.interrupted(outcome, up));
        }
        if let Some(up) = up {
            self.jump(up.not_pausing_no_state);
        }
    }

    /// Handles a call that has failed or paused. The slot at this depth is empty, or holds the state that this frame
    /// has been restored from, so `up` cannot find a status that has a state.
    pub(super) fn interrupted(&mut self, outcome: Value, up: Option<&Up>) {
        let Some(up) = up else { return self.fail(Trap::InFlight) };
        let failed = self.builder.ins().icmp_imm_s(IntCC::Equal, outcome, Outcome::Failed as i64);
        self.fail_if(failed, Trap::InFlight);
        self.jump(up.pausing_no_state);
    }

    /// Sets registers from new parameters of a block.
    pub(super) fn bind_block_parameters(&mut self, block: Block, registers: impl Iterator<Item = Reg>) {
        for reg in registers {
            let kinds = self.type_of(reg).words.iter();
            self.registers[reg.index()] =
                kinds.map(|&kind| self.builder.append_block_param(block, word_type(kind))).collect();
        }
    }

    fn call_native(&mut self, call: &Call, native: ArenaRef<NativeCall>, arguments: &[Value]) -> Value {
        let words = self.spill(arguments, native.result.words);
        let result_offset = arguments.len() as i32 * WORD;
        let result = self.builder.ins().iadd_imm_s(words, i64::from(result_offset));
        let context = self.context();
        let description = self.address(native);
        let outcome = self.call_helper(native.start as *const (), &[context, description, words, result]);

        let mut offset = 0;
        for (argument, shape) in call.arguments.iter().zip(&native.parameters) {
            self.load_registers((argument.passing == Passing::InOut).then_some(argument.reg), words, offset);
            offset += shape.words as i32 * WORD;
        }
        self.load_registers([call.to], words, result_offset);
        outcome
    }

    /// Calls a generator's resume entry directly, if it stands at a `yield` and there is room on the stack.
    fn next_of_generator(&mut self, call: &Call, native: ArenaRef<NativeCall>, generator: Value) -> Value {
        let option = self.type_of(call.to);
        let end = self.new_block(false);
        let finish = |this: &mut Self, outcome: Value, words: &[Value]| {
            let arguments: Vec<_> = [outcome].iter().chain(words).copied().map(BlockArg::Value).collect();
            this.builder.ins().jump(end, &arguments);
        };
        let slow_path = |this: &mut Self| {
            let outcome = this.call_native(call, native, &[generator]);
            finish(this, outcome, &this.words([call.to]));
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
        let resumed = self.call_c(entry, &[context, state, returned], 1);
        let outcome = self.builder.inst_results(resumed)[0];
        let has_ended = self.builder.ins().icmp_imm_s(IntCC::NotEqual, outcome, Outcome::Paused as i64);
        self.side_exit_if(has_ended, |this| {
            let inside = this.builder.ins().iadd_imm_s(generator, i64::from(offset::RECORD_FIELDS));
            this.call_void_helper(Generator::end as *const (), &[inside]);
            let none = this.zeros(option);
            finish(this, outcome, &none);
        });
        self.store(MemoryKind::Words, entry, generator, Generator::RESUME_ENTRY);
        let transfer = self.load_context(field!(transfer));
        let mut some = self.load_words(&option.words[1..], transfer, 0);
        some.insert(0, self.int(1));
        finish(self, returned, &some);

        self.builder.switch_to_block(end);
        let outcome = self.builder.append_block_param(end, I64);
        self.bind_block_parameters(end, [call.to].into_iter());
        outcome
    }

    pub(super) fn is_too_deep(&mut self) -> Value {
        let pointer = self.builder.ins().get_stack_pointer(I64);
        let limit = self.load_context(field!(stack_limit));
        self.builder.ins().icmp(IntCC::UnsignedLessThan, pointer, limit)
    }

    fn call_function(&mut self, call: &Call, arguments: &[Value]) -> Value {
        let results = || [call.to].into_iter().chain(call.inouts());
        let argument_types = Vec::from_iter(call.arguments.iter().map(|argument| self.type_of(argument.reg)));
        let result_types = Vec::from_iter(results().map(|reg| self.type_of(reg)));
        let signature = fresh_signature(&argument_types, &result_types);
        let is_wide = is_wide(argument_types.into_iter().chain(result_types));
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
                    Callee::Function(callee) => self.int(callee.0.into()),
                    _ => self.record_tag(arguments[0]),
                };
                let code = self.fresh_entry(callee);
                let signature = self.builder.import_signature(signature);
                self.builder.ins().call_indirect(signature, code, direct)
            }
        };
        let returned = self.builder.inst_results(instruction).to_vec();
        if is_wide {
            let transfer = self.load_context(field!(transfer));
            self.load_registers(results(), transfer, 0);
        } else {
            self.set_words(results(), returned[1..].iter().copied());
        }
        returned[0]
    }

    /// Looks a function up in the table of entries, and has it compiled if it is not there yet.
    fn fresh_entry(&mut self, function: Value) -> Value {
        let linkage = self.inputs.linkage;
        let compile = |this: &mut Self| {
            let compiler = this.int(linkage.compiler as i64);
            let context = this.context();
            this.call_helper(linkage.compile, &[compiler, function, context])
        };
        let offset = self.builder.ins().imul_imm_s(function, i64::from(WORD));
        let address = self.builder.ins().iadd_imm_s(offset, linkage.fresh_entries as i64);
        let code = self.builder.ins().atomic_load(I64, MemFlagsData::trusted(), address);
        let is_missing = self.builder.ins().icmp_imm_s(IntCC::Equal, code, 0);
        self.cold_if(is_missing, |this| Some(compile(this)), |_| Some(code)).unwrap_or(code)
    }
}
