//! Emits one entry: its blocks, their operations and their exits.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, AliasRegionData, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, TrapCode, Value,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use foldhash::HashMap;

use super::emitter::{CodegenInputs, Emitter, Sites};
use crate::engines::jit::conventions::{Entry, signature};
use crate::engines::jit::ssa::{self, Block, ExitKind, Flow, Graph, Op};
use crate::engines::jit::unit::Unit;

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

pub(in crate::engines::jit) fn emit(
    unit: Unit<'_>,
    graph: &Graph<'_>,
    flow: &Flow,
    inputs: CodegenInputs<'_>,
) -> ir::Function {
    let Unit { image, entry, .. } = unit;
    let function = unit.function();
    let signature = signature(image, graph.function, entry, inputs.isa.default_call_conv());
    let mut ir = ir::Function::with_name_signature(ir::UserFuncName::default(), signature);
    let flags = [0, 1, 2, 3].map(|user_id| {
        let region = ir.dfg.alias_regions.insert(AliasRegionData { user_id, description: "kl".into() });
        MemFlagsData::trusted().with_alias_region(Some(region))
    });
    let config = inputs.isa.frontend_config();
    let mut builder_context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut ir, &mut builder_context);
    let scratch = builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
    let is_huge = unit.is_huge();
    let sites = inputs.linkage.is_sampled.then(|| Sites::new(function.site, graph.block_count()));
    let mut emitter = Emitter {
        builder,
        image,
        function,
        graph,
        flow,
        inputs,
        from_state: None,
        over_flag: None,
        values: vec![None; graph.value_count()],
        blocks: vec![None; graph.block_count()],
        loop_depths: if is_huge { vec![0; graph.block_count()] } else { flow.loop_depths() },
        results: Vec::new(),
        checked: HashMap::default(),
        block: Block::ENTRY,
        optimise_for_size: false,
        is_cold: false,
        spares_registers: false,
        scratch,
        flags,
        signatures: HashMap::default(),
        sites,
    };
    emitter.all_blocks(entry, is_huge);
    emitter.builder.seal_all_blocks();
    emitter.builder.finalize(config);
    ir
}

impl Emitter<'_> {
    fn all_blocks(&mut self, entry: Entry<'_>, is_huge: bool) {
        let graph = self.graph;
        let has_loops = !is_huge && self.flow.order.iter().any(|&block| self.flow.closes_cycle(block));
        for &block in &self.flow.order {
            let made = self.new_block(graph[block].is_cold);
            self.blocks[block.index()] = Some(made);
            for &parameter in graph[block].parameters.iter().filter(|_| block != Block::ENTRY) {
                self.values[parameter.index()] = Some(self.builder.append_block_param(made, self.type_of(parameter)));
            }
        }
        for &block in &self.flow.order {
            let made = self.blocks[block.index()].expect("each has been made");
            self.builder.switch_to_block(made);
            self.block = block;
            self.is_cold = graph[block].is_cold;
            self.optimise_for_size = self.is_cold || is_huge;
            // A handler within a loop may well run in every lap, and makes several calls.
            let follows_hot_code = self.flow.predecessors(block).iter().any(|&(from, _)| !graph[from].is_cold);
            self.spares_registers =
                has_loops && (follows_hot_code || !self.is_cold || self.loop_depths[block.index()] == 0);
            self.locate_block(block);
            if block == Block::ENTRY {
                self.prologue(entry, made);
            }
            for &value in &graph[block].body {
                self.locate_value(value);
                self.values[value.index()] = self.operation(value);
            }
            if let Some(condition) = graph[block].exit.condition() {
                self.locate_value(condition);
            }
            self.exit(&graph[block].exit);
        }
    }

    fn operation(&mut self, value: ssa::Value) -> Option<Value> {
        let node = &self.graph[value];
        let args = self.all_values(&node.args);
        Some(match node.op {
            Op::Unary(operator) => self.unary(operator, args[0]),
            Op::Binary(operator) => self.binary(operator, &node.args, args[0], args[1]),
            Op::Unsigned(operator) => self.unsigned(operator, &node.args, args[0], args[1]),
            Op::Overflows(operator, sign) => self.overflows(operator, sign, &node.args, args[0], args[1]),
            Op::Below => self.compare(IntCC::UnsignedLessThan, args[0], args[1]),
            Op::TestBits { are_clear } => self.test_bits(args[0], args[1], are_clear),
            Op::SwapBytes => self.builder.ins().bswap(args[0]),
            Op::ToInt => self.builder.ins().fcvt_to_sint_sat(ir::types::I64, args[0]),
            Op::Select => self.builder.ins().select(args[0], args[1], args[2]),

            Op::IsA(class) => self.is_a(args[0], class),
            Op::Header(header, _) => self.header(header, args[0]),
            Op::Item(bytes, _) => self.item(args[0], args[1], bytes),
            Op::Load(access) => self.load_part(access, self.type_of(value), args[0]),
            Op::RecordTag => self.record_tag(args[0]),
            Op::NewRecord(class) => self.new_record(class, &args),
            Op::BlankRecord(class) => self.blank_record(class),
            Op::IsUnique(..) => self.is_unique(args[0]),
            Op::Unique(..) => self.unique(args[0], args[1]),
            Op::Grow(_) => self.grow(args[0]),
            Op::SetLength(..) => self.set_length(args[0], args[1]),
            Op::TextsAreEqual | Op::CompareTexts => self.compare_texts(node.op, &args),
            Op::MapLength(_) => self.map_length(args[0]),
            Op::Find(keys) | Op::FindOrAdd(keys, _) => self.find(node, keys.ty, &args),

            Op::Call(number, _) => self.call(number, &args),
            Op::Result(word) => self.results[word as usize],
            Op::Read(area, word) => self.read_area(area, word, self.type_of(value)),
            Op::WasCapturedAt(pc) => self.was_captured_at(pc),
            Op::ResumedPc => self.resumed_pc(),
            Op::Tick { polls } => self.tick(polls),
            Op::IsTooDeep => self.is_too_deep(),
            Op::IsOver => self.is_over(),
            effect => {
                self.effect(effect, &args);
                return None;
            }
        })
    }

    /// Emits an operation that has no result.
    fn effect(&mut self, op: Op, args: &[Value]) {
        match op {
            Op::Store(access) | Op::WriteBack(access) => self.store_part(access, args[0], args[1]),
            Op::Retain(_) => self.count(args[0], true),
            Op::Release => self.count(args[0], false),
            Op::CountHandle { is_retain } => self.count_by_helper(args[0], is_retain),
            Op::Share => self.write_barrier(args[0], args[1]),
            Op::KeyError { key, adds } => self.key_error(key, adds, args),
            Op::Write(area, word) => self.write_area(area, word, args),
            Op::Capture(pc) => self.capture(pc, args),
            Op::NotePreemption => self.note_preemption(),
            Op::Raise(site, trap) => self.raise(site, trap, args),
            Op::Unwind => self.unwind(),
            Op::LeaveLoop(block) => self.leave_loop(block),
            _ => unreachable!("{op:?} stands in no block"),
        }
    }

    fn exit(&mut self, exit: &ssa::Exit) {
        let args = self.all_values(&exit.args);
        match exit.kind {
            ExitKind::Jump => {
                let (block, args) = self.target(&exit.edges[0]);
                self.builder.ins().jump(block, &args);
            }
            ExitKind::Branch => self.conditional_jump(exit.args[0], &exit.edges[0], &exit.edges[1]),
            ExitKind::Switch => self.switch(args[0], &exit.edges),
            ExitKind::Return(outcome) => self.epilogue(outcome, &args),
            ExitKind::Unreachable => _ = self.builder.ins().trap(UNREACHABLE),
        }
    }
}
