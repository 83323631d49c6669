//! Copies the body of one function into another. Each copied instruction's site names the call that it replaces, so traces
//! still show every frame.

use foldhash::HashMap;

use crate::bytecode::*;

/// A copy under way. Its registers have no names, so a report lists only those of the function's own source.
pub(super) struct Splice<'a> {
    pub(super) function: &'a mut Function,
    callee: &'a Function,
    /// The caller's register for each of the callee's that has been met.
    pub(super) registers: HashMap<Reg, Reg>,
}

/// Returns the number of instructions and exits in a function, or some number over the limit.
pub(super) fn size(function: &Function, limit: usize) -> usize {
    function.blocks.iter().take(limit + 1).map(|block| block.instructions.len() + 1).sum()
}

/// A caught `Error` remembers its trace up to the `catch`. A copied site would add the callers beyond that.
pub(super) fn keeps_a_trace(function: &Function) -> bool {
    function.calls().any(|call| matches!(call.callee, Callee::Native(Native { name: "failure.error", .. })))
}

/// Takes the instruction at a position out, and moves all that followed it to a new block. Returns those two.
pub(super) fn cut(function: &mut Function, block: BlockId, position: usize) -> (Instruction, BlockId) {
    let rest = function.blocks[block].instructions.split_off(position + 1);
    let instruction = function.blocks[block].instructions.pop().expect("an instruction stands at the position");
    let exit = std::mem::replace(&mut function.blocks[block].exit, Exit::Unreachable);
    (instruction, function.add_block(rest, exit))
}

impl<'a> Splice<'a> {
    pub(super) fn new(function: &'a mut Function, callee: &'a Function) -> Self {
        Splice { function, callee, registers: HashMap::default() }
    }

    pub(super) fn register(&mut self, reg: Reg) -> Reg {
        *self.registers.entry(reg).or_insert_with(|| self.function.add_register(self.callee.registers[reg].ty, None))
    }

    /// Adds a copy of each of the callee's blocks, and returns the copies. They still end in the callee's own returns.
    pub(super) fn copy_blocks(&mut self, call: SiteId, sites: &mut Vec<Site>) -> Vec<BlockId> {
        let first = self.function.blocks.len() as u32;
        let (callee, mut copied_sites) = (self.callee, HashMap::default());
        let copy_block = |block: &Block| {
            let mut copy = block.clone();
            copy.successors_mut(|target| target.0 += first);
            copy.exit.registers_mut(|reg, _| *reg = self.register(*reg));
            // The caller's own check covers the copy.
            copy.instructions.retain(|instruction| !matches!(instruction.op, Op::CheckStack));
            for Instruction { op, site, .. } in &mut copy.instructions {
                op.registers_mut(|reg, _| *reg = self.register(*reg));
                *site = *copied_sites.entry(*site).or_insert_with(|| called_from(*site, call, sites));
            }
            self.function.add_block(copy.instructions, copy.exit)
        };
        callee.blocks.iter().map(copy_block).collect()
    }
}

fn called_from(site: SiteId, call: SiteId, sites: &mut Vec<Site>) -> SiteId {
    let original = sites[site];
    let caller = original.caller.map_or(call, |caller| called_from(caller, call, sites));
    SiteId::push(sites, Site { caller: Some(caller), ..original })
}
