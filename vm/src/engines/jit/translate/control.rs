//! Translates the flow of control: entries, blocks and exits, with the woven protocol specialised for the entry.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, AliasRegionData, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, TrapCode};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use foldhash::HashMap;
use kl_compiler::bytecode::*;
use kl_compiler::{Liveness, reverse_postorder};
use kl_runtime::fiber;

use super::calls::always_pauses;
use super::emitter::{
    BUDGET_SPENT, CodegenInputs, Emitter, EntryKind, LiveIn, MOST_DIRECT_WORDS, MemoryKind, StateEntryArguments,
    Unrolled, WORD, field, is_huge, is_wide, passed_types, signature, word_type,
};
use super::facts::Facts;
use super::ticks::has_cheap_iterations;
use crate::abi::{Context, Outcome, Trap};
use crate::engines::helper_calls;
use crate::image::{Image, LinkedOperand};

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

/// A frame takes this many bytes of stack for each word that it keeps on the heap, so that recursion cannot fill that.
pub(crate) const STACK_PER_HEAP_WORD: usize = 4;
/// More would bound the heap more tightly, and keep a function with a huge record from running on a small stack.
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
    let (mut builder_context, config) = (FunctionBuilderContext::new(), inputs.isa.frontend_config());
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

/// The pause sites, in order of `pc`.
fn sites(function: &Function) -> impl Iterator<Item = (&Call, &Up)> {
    function.blocks.iter().filter_map(|block| match (&block.instructions.last()?.op, &block.exit) {
        (Op::Call(call), Exit::Up(up)) => Some((&**call, up)),
        _ => None,
    })
}

/// The blocks that the entry begins at.
fn start_blocks(function: &Function, entry: EntryKind) -> Vec<BlockId> {
    match (&function.blocks[Function::ENTRY].exit, entry) {
        (_, EntryKind::Resume) => sites(function).map(|(_, up)| up.not_pausing_has_state).collect(),
        (Exit::SwitchPc { targets, .. }, _) => vec![targets[0]],
        _ => vec![Function::ENTRY],
    }
}

/// The edges that compiled code can take from a block, each with whether it is taken only on a failure.
fn edges(block: &Block, mut visit: impl FnMut(BlockId, bool)) {
    block.instructions.iter().filter_map(|instruction| instruction.handler).for_each(|handler| visit(handler, true));
    match (&block.exit, block.instructions.last().map(|instruction| &instruction.op)) {
        (Exit::Up(up), Some(Op::Call(call))) => {
            visit(up.pausing_no_state, false);
            if !always_pauses(call.callee) {
                up.handler.into_iter().for_each(|handler| visit(handler, true));
                visit(up.not_pausing_no_state, false);
            }
        }
        (&Exit::Branch { then, otherwise, .. }, _) => {
            [otherwise, then].into_iter().for_each(|target| visit(target, false))
        }
        (&Exit::Tick { next, spent }, _) => [spent, next].into_iter().for_each(|target| visit(target, false)),
        (exit, _) => exit.targets(|&target| visit(target, false)),
    }
}

/// The blocks that the chosen edges lead to from the beginnings, in an order in which they can be translated.
fn reachable(function: &Function, start_blocks: &[BlockId], follow: impl Fn(BlockId, bool) -> bool) -> Vec<BlockId> {
    let before = BlockId(function.blocks.len() as u32);
    let order = reverse_postorder(before.index() + 1, before, |id, successors| match function.blocks.get(id.index()) {
        Some(block) => edges(block, |target, fails| successors.extend(follow(target, fails).then_some(target))),
        None => successors.extend(start_blocks.iter().rev()),
    });
    order[1..].to_vec()
}

impl Emitter<'_> {
    pub(super) fn function(&mut self, entry: EntryKind, arguments: Vec<ir::Value>) {
        let function = self.function;
        let start_blocks = start_blocks(function, entry);
        let order = reachable(function, &start_blocks, |_, _| true);
        let mut is_hot = vec![false; function.blocks.len()];
        let is_unrolled = self.levels > 0 || self.unrolled.is_some();
        let hot = reachable(function, &start_blocks, |target, fails| {
            !fails && !is_cold_block(&function.blocks[target], entry, is_unrolled)
        });
        hot.into_iter().for_each(|block| is_hot[block.index()] = true);

        self.declare_blocks(&start_blocks, &order);
        self.enter(entry, arguments, start_blocks[0]);

        let is_huge = is_huge(function);
        for id in order {
            self.is_cold = !is_hot[id.index()];
            self.optimise_for_size = self.is_cold || is_huge;
            self.block(id);
        }
    }

    fn declare_blocks(&mut self, start_blocks: &[BlockId], order: &[BlockId]) {
        // One instruction may fail in several places, so a handler always counts as having several edges.
        let mut edge_counts = vec![0; self.function.blocks.len()];
        self.live_ins = self.function.block_ids().map(|_| LiveIn::Unreached).collect();
        start_blocks.iter().for_each(|block| edge_counts[block.index()] += 1);
        for &id in order {
            edges(&self.function.blocks[id], |target, fails| edge_counts[target.index()] += if fails { 2 } else { 1 });
        }
        for &id in order {
            let block = self.builder.create_block();
            self.live_ins[id.index()] = LiveIn::Inherited(block, Vec::new(), Facts::default());
            if edge_counts[id.index()] > 1 {
                self.live_ins[id.index()] = self.merge(id, block);
            }
        }
    }

    /// How a block with several edges gets its live registers.
    fn merge(&mut self, id: BlockId, block: ir::Block) -> LiveIn {
        let live = self.liveness.at_start(id).to_vec();
        let kinds = Vec::from_iter(live.into_iter().flat_map(|reg| &self.type_of(reg).words));
        if kinds.len() > MOST_DIRECT_WORDS {
            return LiveIn::Spilled(block);
        }
        for &kind in kinds {
            self.builder.append_block_param(block, word_type(kind));
        }
        LiveIn::Merged(block)
    }

    fn enter(&mut self, entry: EntryKind, arguments: Vec<ir::Value>, start: BlockId) {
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
        let (mut context, words, pinned) = (arguments[0], arguments[1], self.builder.ins().get_pinned_reg(I64));
        if self.function.kind == FunctionKind::Pausable {
            let ticks = self.load(MemoryKind::Context, context, field!(ticks));
            let at_the_last = self.builder.ins().iadd_imm_s(context, BUDGET_SPENT - 1);
            context = self.builder.ins().isub(at_the_last, ticks);
        }
        self.builder.ins().set_pinned_reg(context);
        let slot = self.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3));
        self.builder.ins().stack_store(I64, pinned, slot, 0);
        self.from_state = Some(StateEntryArguments { words, call_outcome: arguments[2], pinned: slot });
        if entry == EntryKind::Start {
            self.load_registers(parameters, words, 0);
            return self.jump(start);
        }

        let resume_blocks: Vec<_> = sites(self.function).map(|site| (self.builder.create_block(), site)).collect();
        let layout = self.load(MemoryKind::Words, words, fiber::offset::STATE_LAYOUT);
        if resume_blocks.len() <= FEW_SITES {
            let mut likeliest_first: Vec<_> = resume_blocks.iter().collect();
            likeliest_first.sort_by_key(|(_, (call, _))| matches!(call.callee, Callee::Preempt));
            let (last, _) = likeliest_first.pop().expect("a function that has paused has a site");
            for &(resume_block, (_, up)) in likeliest_first {
                let its = self.address(self.image.linked(self.id).layouts[up.pc as usize]);
                let (differs, next) = (self.builder.ins().icmp(IntCC::NotEqual, layout, its), self.new_block(false));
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

    fn block(&mut self, id: BlockId) {
        let (block, live, facts) = match &mut self.live_ins[id.index()] {
            LiveIn::Merged(block) => (*block, Some(self.builder.block_params(*block).to_vec()), Facts::default()),
            LiveIn::Spilled(block) => (*block, None, Facts::default()),
            LiveIn::Inherited(block, values, facts) => (*block, Some(std::mem::take(values)), std::mem::take(facts)),
            LiveIn::Unreached => unreachable!("only blocks that are reached are translated"),
        };
        self.builder.switch_to_block(block);
        if self.is_cold {
            self.builder.set_cold_block(block);
        }
        let registers = self.liveness.at_start(id).to_vec();
        if let Some(words) = live {
            self.set_words(registers, words);
        } else {
            let spilled = self.builder.ins().stack_addr(I64, self.scratch, 0);
            self.load_registers(registers, spilled, 0);
        }
        self.facts = facts;
        let (block, links) = (&self.function.blocks[id], &self.image.linked(self.id).links[id.index()]);
        for (instruction, &link) in block.instructions.iter().zip(links) {
            (self.site, self.handler) = (instruction.site, instruction.handler);
            self.instruction(&instruction.op, link, &block.exit);
        }
        self.exit(&block.exit);
    }

    fn instruction(&mut self, op: &Op, link: LinkedOperand, exit: &Exit) {
        if matches!(op, Op::Call(_) | Op::Retain(_)) {
            self.facts.unique.clear();
        }
        match op {
            Op::Const { to, .. } => self.load_constant(*to, link),
            Op::Move { to, from } => self.registers[to.index()] = self.registers[from.index()].clone(),
            Op::Unary { to, operator, operand } => self.unary(*to, *operator, *operand),
            Op::Binary { to, operator, left, right } => self.binary(*to, *operator, *left, *right),
            Op::Make { to, variant, fields } => self.make(*to, *variant, fields, link),
            Op::Load { to, place } => self.load_place(*to, place),
            Op::Take { to, place } => self.take_place(*to, place),
            Op::Store { place, from } => self.store_place(place, *from),
            Op::Push { list, item } => self.push(*list, *item),
            Op::Call(call) => self.call(call, link, if let Exit::Up(up) = exit { Some(up) } else { None }),
            Op::Retain(reg) => self.retain(*reg),
            Op::Release(reg) => self.release(*reg),
            Op::CheckStack if self.unrolled.is_some() => {}
            Op::CheckStack => {
                let is_too_deep = self.is_too_deep();
                self.fail_if(is_too_deep, Trap::StackOverflow);
            }
            Op::CheckStop => {
                let flag = self.over_flag.expect("the entry has loaded it");
                let is_over = self.builder.ins().atomic_load(I8, MemFlagsData::trusted(), flag);
                self.fail_if(is_over, Trap::Stop);
            }
            Op::Down => {}
            Op::Capture { pc, saved } => self.capture(*pc, saved),
            Op::Restore { saved, .. } => self.load_registers(saved.iter().copied(), self.state().words, 0),
            Op::CheckCall => self.fail_if(self.state().call_outcome, Trap::InFlight),
            Op::Keep(_) | Op::Tick => unreachable!("{op:?} does not last until the code is woven"),
        }
    }

    fn state(&self) -> StateEntryArguments {
        self.from_state.expect("only a resume entry reaches a `restore`")
    }

    /// A frame that came from a state refills that one.
    fn capture(&mut self, pc: u32, saved: &[Reg]) {
        let layout = self.address(self.image.linked(self.id).layouts[pc as usize]);
        let words = match self.from_state {
            Some(StateEntryArguments { words, .. }) => {
                self.store(MemoryKind::Words, layout, words, fiber::offset::STATE_LAYOUT);
                words
            }
            None => {
                let context = self.context();
                self.call_helper(helper_calls::capture as *const (), &[context, layout])
            }
        };
        self.store_words(&self.words(saved.iter().copied()), words, 0);
    }

    fn exit(&mut self, exit: &Exit) {
        match exit {
            Exit::Jump(target) => self.jump(*target),
            Exit::Branch { condition, then, otherwise } => {
                self.conditional_jump(self.word(*condition), *then, *otherwise)
            }
            Exit::Tick { next, spent } => {
                let is_spent = self.tick();
                self.conditional_jump(is_spent, *spent, *next);
            }
            // The call has dealt with it.
            Exit::Up(_) => {}
            Exit::Return { value, inouts } => self.emit_return(Outcome::Returned, Some(*value), Some(inouts)),
            Exit::Unwind { inouts } => {
                let context = self.context();
                self.call_void_helper(Context::note_failed_site as *const (), &[context]);
                self.emit_return(Outcome::Failed, None, Some(inouts));
            }
            Exit::ReturnPaused => self.emit_return(Outcome::Paused, None, None),
            Exit::Unreachable => _ = self.builder.ins().trap(UNREACHABLE),
            Exit::SwitchPc { .. } => unreachable!("no entry begins at the prelude"),
        }
    }

    fn conditional_jump(&mut self, condition: ir::Value, then: BlockId, otherwise: BlockId) {
        let before = std::mem::take(&mut self.facts);
        let [(then, then_arguments), (otherwise, other_arguments)] =
            [(then, true), (otherwise, false)].map(|(target, holds)| {
                self.facts = before.given(&self.builder.func.dfg, condition, holds);
                self.edge(target)
            });
        self.builder.ins().brif(condition, then, &then_arguments, otherwise, &other_arguments);
    }

    fn emit_return(&mut self, outcome: Outcome, value: Option<Reg>, inouts: Option<&[Reg]>) {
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

    /// Leaves what is left of the budget for the caller's frame, which is resumed next.
    fn save_ticks(&mut self) {
        let (context, pinned) = (self.context(), self.builder.ins().get_pinned_reg(I64));
        let at_the_last = self.builder.ins().iadd_imm_s(context, BUDGET_SPENT - 1);
        let ticks = self.builder.ins().isub(at_the_last, pinned);
        self.store_context(ticks, field!(ticks));
    }
}

/// A small recursive function spends most of its time entering and leaving, so its calls of itself are replaced with
/// copies, a few levels deep. Each copy still ticks, fails and captures as a frame of its own.
fn levels_to_unroll(id: FunctionId, function: &Function) -> u32 {
    const MOST_LEVELS: u32 = 3;
    const MOST_INSTRUCTIONS: usize = 500;
    let calls = function.calls().filter(|call| matches!(call.callee, Callee::Function(callee) if callee == id)).count();
    let copies = |levels| (0..=levels).map(|level| calls.saturating_pow(level)).fold(0, usize::saturating_add);
    let fits = |&levels: &u32| copies(levels).saturating_mul(function.instructions().count()) <= MOST_INSTRUCTIONS;
    // With one call, the depth of the recursion is all that there is to its length, and it is seldom long.
    if calls < 2 { 0 } else { (1..=MOST_LEVELS).take_while(fits).last().unwrap_or(0) }
}

/// Whether a block is best kept out of the way. Code that is unrolled for the speed of its calls seldom waits.
fn is_cold_block(block: &Block, entry: EntryKind, is_unrolled: bool) -> bool {
    match block.instructions.last().map(|last| &last.op) {
        Some(Op::Capture { .. }) => entry == EntryKind::Fresh,
        Some(Op::Call(call)) if call.pausable => match call.callee {
            Callee::Preempt => true,
            Callee::Native(_) => is_unrolled,
            _ => false,
        },
        _ => false,
    }
}
