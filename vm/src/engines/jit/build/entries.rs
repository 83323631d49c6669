//! Builds one entry: the set-up of the build, and the way into and out of each kind of entry.

use kl_compiler::bytecode::{BlockId, Reg, Role};

use super::builder::{Builder, Unrolled};
use super::locations::LocationTable;
use super::unroll::levels_to_unroll;
use crate::abi::Outcome;
use crate::engines::jit::conventions::{Entry, is_wide, passed_types};
use crate::engines::jit::flow_graph::resumed_sites;
use crate::engines::jit::ssa::{Area, Block, Edge, Exit, ExitKind, Graph, Op, Values};
use crate::engines::jit::unit::Unit;

/// A resume entry tests for this many sites one by one. With more, a table is quicker.
const FEW_SITES: usize = 4;

/// What a loop's entry needs in order to hand its frame back to the interpreter.
#[derive(Default)]
pub(super) struct LoopExits {
    /// The registers that the loop sets or changes.
    changed: foldhash::HashSet<Reg>,
    /// The block that leaves for a block of bytecode, and takes the changed registers that are live there.
    blocks: foldhash::HashMap<BlockId, Block>,
}

pub(in crate::engines::jit) fn build(unit: Unit<'_>) -> Graph<'_> {
    let Unit { image, id, entry, facts, offsets } = unit;
    let function = unit.function();
    let is_wide = is_wide(passed_types(image, id).into_iter().flatten());
    let mut builder = Builder {
        graph: Graph::new(id, matches!(entry, Entry::Fresh | Entry::Start)),
        block: Block::ENTRY,
        image,
        id,
        function,
        entry,
        facts,
        offsets,
        locations: LocationTable::new(&image.program.types),
        is_wide,
        is_huge: unit.is_huge(),
        call_outcome: None,
        loop_exits: LoopExits::default(),
        unrolled: None,
        levels: if entry == Entry::Fresh && !is_wide { levels_to_unroll(id, function) } else { 0 },
        registers: vec![Values::new(); function.registers.len()],
        live_ins: Vec::new(),
        site: function.site,
        handler: None,
    };
    builder.function(Builder::enter);
    builder.graph
}

impl Builder<'_> {
    /// Builds the prologue, which gets the parameters, the state or the frame, and jumps to the first block.
    fn enter(&mut self, start: BlockId) {
        let parameters = Vec::from_iter(self.function.parameters.iter().map(|parameter| parameter.reg));
        match self.entry {
            Entry::Fresh if self.is_wide => self.read_registers(parameters, Area::Transfer, 0),
            Entry::Fresh => self.join_registers(Block::ENTRY, &parameters),
            Entry::Start => self.read_registers(parameters, Area::Frame, 0),
            Entry::Resume => return self.dispatch_resume(),
            Entry::Loop(blocks) => self.enter_loop(blocks, start),
        }
        self.jump(start);
    }

    /// Jumps to the `restore` of the site at which the state was captured, with the results of that site's call read.
    fn dispatch_resume(&mut self) {
        self.call_outcome = Some(self.graph.add_parameter(Block::ENTRY, false));
        let sites = Vec::from_iter(resumed_sites(self.function).map(|(call, up)| (self.new_block(false), call, up)));
        let (&(last, _, last_up), others) = sites.split_last().expect("a function that is resumed has a site");
        if sites.len() <= FEW_SITES {
            for &(block, _, up) in others {
                let is_this = self.add(Op::WasCapturedAt(up.pc), &[]);
                let next = self.new_block(false);
                self.end(Exit::branch(is_this, Edge::bare(block), Edge::bare(next)));
                self.block = next;
            }
            self.go(last, &[]);
        } else {
            let mut edges = vec![Edge::bare(last); last_up.pc as usize + 1];
            for &(block, _, up) in others {
                edges[up.pc as usize].to = block;
            }
            let pc = self.add(Op::ResumedPc, &[]);
            self.end(Exit { kind: ExitKind::Switch, args: smallvec::smallvec![pc], edges: edges.into() });
        }
        for (block, call, up) in sites {
            self.block = block;
            self.read_registers([call.to].into_iter().chain(call.inouts()), Area::Transfer, 0);
            self.jump(up.not_pausing_has_state);
        }
    }

    fn enter_loop(&mut self, blocks: &[BlockId], header: BlockId) {
        for instruction in blocks.iter().flat_map(|&block| &self.function.blocks[block].instructions) {
            let changed = &mut self.loop_exits.changed;
            instruction
                .op
                .registers(|&reg, role| changed.extend(matches!(role, Role::Write | Role::Update).then_some(reg)));
        }
        for &reg in self.facts.live_at(header) {
            self.read_registers([reg], Area::Frame, self.offsets.start(reg));
        }
    }

    /// Returns an edge that puts the registers back in the interpreted frame, which goes on at the target.
    pub(super) fn leave_loop(&mut self, target: BlockId) -> Edge {
        let mut changed = self.facts.live_at(target).to_vec();
        changed.retain(|reg| self.loop_exits.changed.contains(reg));
        let args = self.words(changed.iter().copied());
        let is_cold = self.is_cold();
        if let Some(&to) = self.loop_exits.blocks.get(&target) {
            self.graph[to].is_cold &= is_cold;
            return Edge { to, args };
        }
        let to = self.new_block(false);
        self.loop_exits.blocks.insert(target, to);
        self.aside(to, |this| {
            for reg in changed {
                let words = this.join(to, &this.type_of(reg).words);
                this.write_area(Area::Frame, this.offsets.start(reg), &words);
            }
            this.add(Op::LeaveLoop(target.0), &[]);
            this.end(Exit { kind: ExitKind::Return(Outcome::Returned), ..Exit::default() });
        });
        Edge { to, args }
    }

    /// Builds the epilogue. A result or `inout` parameters that the outcome does not have are passed as zeros.
    pub(super) fn leave(&mut self, outcome: Outcome, value: Option<Reg>, inouts: Option<&[Reg]>) {
        let function = self.function;
        let result = &self.image.program.types[function.result];
        let value = value.map(|value| self.words([value]));
        let inouts = inouts.map(|inouts| self.words(inouts.iter().copied()));
        let kind = ExitKind::Return(outcome);
        if self.entry != Entry::Fresh || self.is_wide {
            self.write_area(Area::Transfer, 0, &value.unwrap_or_default());
            self.write_area(Area::Transfer, result.words.len(), &inouts.unwrap_or_default());
            return self.end(Exit { kind, ..Exit::default() });
        }
        let inouts =
            inouts.unwrap_or_else(|| function.inouts().flat_map(|reg| self.zeros(self.type_of(reg))).collect());
        if let Some(Unrolled { returned, interrupted }) = self.unrolled {
            let (block, first) = value.map_or((interrupted, vec![self.int(outcome as i64)]), |value| (returned, value));
            return self.go(block, &[first, inouts].concat());
        }
        let value = value.unwrap_or_else(|| self.zeros(result).into_vec());
        self.end(Exit { kind, args: [value, inouts].concat().into(), ..Exit::default() });
    }
}
