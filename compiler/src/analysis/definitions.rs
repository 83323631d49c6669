//! Finds the registers that are set once and never changed. No register is read before it is set, so such a one is a value
//! in SSA form: its instruction comes before each of its uses.

use crate::bytecode::{BlockId, Function, Op, Reg, Role};

/// An instruction's block, and its position there.
pub(crate) type Position = (BlockId, usize);

pub(crate) struct Definitions {
    /// For each register, how often it is set or changed, and where that last happens.
    writes: Vec<(u32, Option<Position>)>,
    reads: Vec<u32>,
}

impl Definitions {
    pub(crate) fn of(function: &Function) -> Definitions {
        let mut writes = vec![(0, None); function.registers.len()];
        let mut reads = vec![0; function.registers.len()];
        for parameter in &function.parameters {
            writes[parameter.reg.index()].0 = 1;
        }
        for (id, block) in function.block_ids().zip(&function.blocks) {
            for (position, instruction) in block.instructions.iter().enumerate() {
                instruction.op.registers(|&reg, role| {
                    reads[reg.index()] += u32::from(role != Role::Write);
                    if matches!(role, Role::Write | Role::Update) {
                        writes[reg.index()] = (writes[reg.index()].0 + 1, Some((id, position)));
                    }
                });
            }
            block.exit.registers(|&reg, _| reads[reg.index()] += 1);
        }
        Definitions { writes, reads }
    }

    /// Returns where a register is set, if that is all that happens to it and it is no parameter.
    pub(crate) fn only(&self, reg: Reg) -> Option<Position> {
        self.writes.get(reg.index()).filter(|(count, _)| *count == 1)?.1
    }

    pub(crate) fn op<'f>(&self, function: &'f Function, reg: Reg) -> Option<&'f Op> {
        self.only(reg).map(|(block, position)| &function.blocks[block].instructions[position].op)
    }

    /// Returns whether any instruction sets or changes a register.
    pub(crate) fn is_set_in_body(&self, reg: Reg) -> bool {
        self.writes[reg.index()].1.is_some()
    }

    pub(crate) fn writes(&self, reg: Reg) -> u32 {
        self.writes[reg.index()].0
    }

    pub(crate) fn reads(&self, reg: Reg) -> u32 {
        self.reads[reg.index()]
    }

    /// Returns the register, and then each that the last is only ever a copy of.
    pub(crate) fn copies(&self, function: &Function, reg: Reg) -> impl Iterator<Item = Reg> {
        /// A longer chain is seldom written, and to follow it from each link would take quadratic time.
        const MOST_LINKS: usize = 32;
        let source = move |&copy: &Reg| match self.op(function, copy)? {
            Op::Move { from, .. } => Some(*from),
            Op::Load { place, .. } if place.projections.is_empty() => Some(place.root),
            _ => None,
        };
        std::iter::successors(Some(reg), source).take(MOST_LINKS)
    }

    /// Returns the instruction that has made the value of a register, if only one can have.
    pub(crate) fn origin<'f>(&self, function: &'f Function, reg: Reg) -> Option<&'f Op> {
        self.op(function, self.copies(function, reg).last()?)
    }
}
