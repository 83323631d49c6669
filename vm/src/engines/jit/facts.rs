//! What every entry and loop of one function needs to know of the whole. It is found once, so that a function with many hot
//! loops takes linear time.

use kl_compiler::Liveness;
use kl_compiler::bytecode::{BlockId, Constant, Function, Op, Reg, Role};

use super::flow_graph::edges;
use crate::image::Image;

pub(super) struct Facts {
    /// For each block, the registers that are live at its start, and the blocks from which compiled code can go to it.
    live: Vec<Vec<Reg>>,
    predecessors: Vec<Vec<BlockId>>,
    /// The bits of each register that only ever holds one number. An entry that begins in the middle of the function would
    /// otherwise not know them.
    pub(super) constants: Vec<Option<u64>>,
}

impl Facts {
    pub(super) fn of(function: &Function, image: &Image) -> Facts {
        let liveness = Liveness::of(function, &image.program.types);
        let mut predecessors = vec![Vec::new(); function.blocks.len()];
        for id in function.block_ids() {
            edges(&function.blocks[id], |target, _| predecessors[target.index()].push(id));
        }
        Facts {
            live: function.block_ids().map(|id| liveness.at_start(id).to_vec()).collect(),
            predecessors,
            // A resumed frame has the numbers of the source that it was saved from.
            constants: if image.environment.is_durable && function.woven {
                vec![None; function.registers.len()]
            } else {
                constants(function)
            },
        }
    }

    pub(super) fn live_at(&self, block: BlockId) -> &[Reg] {
        &self.live[block.index()]
    }

    /// Returns the blocks of the loop that begins at a header, in rising order. There are none if every lap pauses.
    pub(super) fn loop_blocks(&self, header: BlockId) -> Vec<BlockId> {
        let mut blocks = std::collections::BTreeSet::new();
        let mut pending = self.predecessors[header.index()].clone();
        while let Some(id) = pending.pop() {
            if id >= header && blocks.insert(id) {
                pending.extend(&self.predecessors[id.index()]);
            }
        }
        if blocks.contains(&header) { blocks.into_iter().collect() } else { Vec::new() }
    }
}

fn constants(function: &Function) -> Vec<Option<u64>> {
    let mut writes = vec![0; function.registers.len()];
    for parameter in &function.parameters {
        writes[parameter.reg.index()] += 1;
    }
    for op in function.instructions().map(|each| &each.op).filter(|op| !matches!(op, Op::Restore { .. })) {
        op.registers(|&reg, role| writes[reg.index()] += u32::from(matches!(role, Role::Write | Role::Update)));
    }
    let mut constants = vec![None; function.registers.len()];
    for instruction in function.instructions() {
        let (to, bits) = match instruction.op {
            Op::Const { to, value: Constant::Int(int) } => (to, Some(int as u64)),
            Op::Const { to, value: Constant::Float(float) } => (to, Some(float.to_bits())),
            Op::Move { to, from } => (to, constants[from.index()]),
            _ => continue,
        };
        constants[to.index()] = bits.filter(|_| writes[to.index()] == 1);
    }
    constants
}
