//! Finds the pause sites of a function, and what each has to save.

use crate::analysis::Liveness;
use crate::bytecode::{BlockId, Function, Reg, Role, Type};

pub(crate) struct PauseSite {
    /// The number of the site, counted from 1.
    pub(super) pc: u32,
    pub(super) block: BlockId,
    pub(crate) saved: Vec<Reg>,
}

/// A site saves what is live after its call, on the way to its handler too, and no more. The call's result and its
/// `inout` arguments are left out: while the callee is paused they are the callee's, and they come back from it.
pub(crate) fn find(function: &Function, types: &[Type]) -> Vec<PauseSite> {
    let liveness = Liveness::of(function, types);
    let mut sites = Vec::new();
    for block in function.block_ids() {
        let instructions = &function.blocks[block].instructions;
        let live = liveness.through(&function.blocks[block]);
        for (instruction, after) in instructions.iter().zip(&live[1..]).filter(|(each, _)| each.op.is_pause_site()) {
            let mut saved = after.union(&liveness.in_handler(instruction));
            instruction.op.registers(|&reg, role| {
                if matches!(role, Role::Write | Role::Update) {
                    saved.remove(reg);
                }
            });
            sites.push(PauseSite { pc: sites.len() as u32 + 1, block, saved: saved.to_vec() });
        }
    }
    sites
}
