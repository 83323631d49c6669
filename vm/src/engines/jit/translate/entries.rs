//! Translates one entry of a function: the set-up of the translation, and the prologue and epilogue of each kind of
//! entry.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, AliasRegionData, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use foldhash::HashMap;
use kl_compiler::Liveness;
use kl_compiler::bytecode::{BlockId, Callee, FunctionId, FunctionKind, Op, Reg};
use kl_runtime::fiber;

use super::conventions::{BUDGET_SPENT, EntryKind, WORD, field, is_wide, passed_types, signature};
use super::emitter::{CodegenInputs, Emitter, MemoryKind, StateEntryArguments, Unrolled};
use super::facts::Facts;
use super::flow_graph::sites;
use super::ticks::has_cheap_iterations;
use super::unroll::levels_to_unroll;
use crate::abi::Outcome;
use crate::image::Image;

/// A frame takes this many bytes of stack for each word that it keeps on the heap, so that recursion cannot fill the
/// heap.
pub(crate) const STACK_PER_HEAP_WORD: usize = 4;
/// The most stack that a frame takes for that reason. More would bound the heap more tightly, and keep a function
/// with a huge record from running on a small stack.
const MOST_PADDING_BYTES: usize = 1 << 20;

/// A resume entry tests for this many sites one by one. With more, a table is quicker.
const FEW_SITES: usize = 4;

pub(crate) fn translate(image: &Image, id: FunctionId, entry: EntryKind, inputs: CodegenInputs<'_>) -> ir::Function {
    let function = &image.program.functions[id];
    let signature = signature(image, id, entry, inputs.isa.default_call_conv());
    let mut ir = ir::Function::with_name_signature(ir::UserFuncName::default(), signature);
    let is_wide = is_wide(passed_types(image, id).into_iter().flatten());
    let flags = [0, 1, 2, 3].map(|user_id| {
        let region = ir.dfg.alias_regions.insert(AliasRegionData { user_id, description: "kl".into() });
        MemFlagsData::trusted().with_alias_region(Some(region))
    });
    let config = inputs.isa.frontend_config();
    let mut builder_context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut ir, &mut builder_context);
    let scratch = builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
    let padding = (image.linked(id).heap_frame_words * STACK_PER_HEAP_WORD).min(MOST_PADDING_BYTES) as u32;
    builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, padding, 3));
    let mut emitter = Emitter {
        builder,
        image,
        id,
        function,
        inputs,
        liveness: Liveness::of(function, &image.program.types),
        from_state: None,
        is_wide,
        unrolled: None,
        levels: if entry == EntryKind::Fresh && !is_wide { levels_to_unroll(id, function) } else { 0 },
        has_cheap_iterations: has_cheap_iterations(id, function),
        over_flag: None,
        registers: vec![Default::default(); function.registers.len()],
        live_ins: Vec::new(),
        spilling_edges: Vec::new(),
        facts: Facts::default(),
        optimise_for_size: false,
        is_cold: false,
        site: function.site,
        handler: None,
        scratch,
        flags,
        signatures: HashMap::default(),
    };
    let first = emitter.builder.create_block();
    emitter.builder.append_block_params_for_function_params(first);
    emitter.builder.switch_to_block(first);
    let arguments = emitter.builder.block_params(first).to_vec();
    if image.program.is_stoppable && function.instructions().any(|each| matches!(each.op, Op::CheckStop)) {
        let context = if entry == EntryKind::Fresh { emitter.context() } else { arguments[0] };
        emitter.over_flag = Some(emitter.load(MemoryKind::Context, context, field!(is_over)));
    }
    emitter.function(entry, arguments);
    emitter.fill_spilling_edges();
    emitter.builder.seal_all_blocks();
    emitter.builder.finalize(config);
    ir
}

impl Emitter<'_> {
    /// Emits the prologue, which loads the parameters or the state and jumps to the first block.
    pub(super) fn enter(&mut self, entry: EntryKind, arguments: Vec<ir::Value>, start: BlockId) {
        let parameters = self.function.parameters.iter().map(|parameter| parameter.reg);
        if entry == EntryKind::Fresh {
            if self.is_wide {
                let transfer = self.load_context(field!(transfer));
                self.load_registers(parameters, transfer, 0);
            } else {
                self.set_words(parameters, arguments);
            }
            return self.jump(start);
        }
        let mut context = arguments[0];
        let words = arguments[1];
        let pinned = self.builder.ins().get_pinned_reg(I64);
        if self.function.kind == FunctionKind::Pausable {
            let ticks = self.load(MemoryKind::Context, context, field!(ticks));
            let last_tick = self.builder.ins().iadd_imm_s(context, BUDGET_SPENT - 1);
            context = self.builder.ins().isub(last_tick, ticks);
        }
        self.builder.ins().set_pinned_reg(context);
        let slot = self.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3));
        self.builder.ins().stack_store(I64, pinned, slot, 0);
        self.from_state = Some(StateEntryArguments { words, call_outcome: arguments[2], pinned: slot });
        if entry == EntryKind::Start {
            self.load_registers(parameters, words, 0);
            return self.jump(start);
        }
        self.dispatch_resume(words);
    }

    /// Jumps to the `restore` of the site at which the state was captured, with the results of that site's call loaded.
    fn dispatch_resume(&mut self, words: ir::Value) {
        let resume_blocks: Vec<_> = sites(self.function).map(|site| (self.builder.create_block(), site)).collect();
        let layout = self.load(MemoryKind::Words, words, fiber::offset::STATE_LAYOUT);
        if resume_blocks.len() <= FEW_SITES {
            let mut likeliest_first: Vec<_> = resume_blocks.iter().collect();
            likeliest_first.sort_by_key(|(_, (call, _))| matches!(call.callee, Callee::Preempt));
            let (last, _) = likeliest_first.pop().expect("a function that has paused has a site");
            for &(resume_block, (_, up)) in likeliest_first {
                let expected = self.address(self.image.linked(self.id).layouts[up.pc as usize]);
                let differs = self.builder.ins().icmp(IntCC::NotEqual, layout, expected);
                let next = self.new_block(false);
                self.branch(differs, next, resume_block);
            }
            self.builder.ins().jump(*last, &[]);
        } else {
            let pc = self.builder.ins().load(I32, MemFlagsData::trusted(), layout, fiber::offset::LAYOUT_PC);
            let index = self.builder.ins().iadd_imm_s(pc, -1);
            let mut targets: Vec<_> =
                resume_blocks.iter().map(|&(block, _)| self.builder.func.dfg.block_call(block, &[])).collect();
            let last = targets.pop().expect("a function that has paused has a site");
            let table = self.builder.create_jump_table(ir::JumpTableData::new(last, &targets));
            self.builder.ins().br_table(index, table);
        }
        for (resume_block, (call, up)) in resume_blocks {
            self.builder.switch_to_block(resume_block);
            let transfer = self.load_context(field!(transfer));
            self.load_registers([call.to].into_iter().chain(call.inouts()), transfer, 0);
            self.jump(up.not_pausing_has_state);
        }
    }

    /// Emits the epilogue. A result or `inout` parameters that the outcome does not have are passed as zeros.
    pub(super) fn emit_return(&mut self, outcome: Outcome, value: Option<Reg>, inouts: Option<&[Reg]>) {
        let result = &self.image.program.types[self.function.result];
        let function = self.function;
        let value = value.map(|value| self.words([value]));
        let inouts = inouts.map(|inouts| self.words(inouts.iter().copied()));
        let mut returned = vec![self.int(outcome as i64)];
        if self.from_state.is_some() || self.is_wide {
            let transfer = self.load_context(field!(transfer));
            self.store_words(&value.unwrap_or_default(), transfer, 0);
            self.store_words(&inouts.unwrap_or_default(), transfer, result.words.len() as i32 * WORD);
            if let Some(StateEntryArguments { pinned, .. }) = self.from_state {
                let keeps_budget = outcome != Outcome::Paused || self.image.program.is_simulated;
                if function.kind == FunctionKind::Pausable && keeps_budget {
                    self.save_ticks();
                }
                let pinned = self.builder.ins().stack_load(I64, I64, pinned, 0);
                self.builder.ins().set_pinned_reg(pinned);
            }
            self.builder.ins().return_(&returned);
            return;
        }
        let inouts =
            inouts.unwrap_or_else(|| function.inouts().flat_map(|reg| self.zeros(self.type_of(reg))).collect());
        if let Some(Unrolled { returned: normally, interrupted }) = self.unrolled {
            let (block, first) = value.map_or((interrupted, returned), |value| (normally, value));
            let arguments: Vec<_> = first.into_iter().chain(inouts).map(ir::BlockArg::Value).collect();
            self.builder.ins().jump(block, &arguments);
            return;
        }
        returned.extend(value.unwrap_or_else(|| self.zeros(result).into_vec()));
        returned.extend(inouts);
        self.builder.ins().return_(&returned);
    }

    /// Stores the rest of the budget for the caller's frame, which is resumed next.
    fn save_ticks(&mut self) {
        let context = self.context();
        let pinned = self.builder.ins().get_pinned_reg(I64);
        let last_tick = self.builder.ins().iadd_imm_s(context, BUDGET_SPENT - 1);
        let ticks = self.builder.ins().isub(last_tick, pinned);
        self.store_context(ticks, field!(ticks));
    }
}
