//! Liveness: which registers hold a value that some path, through a handler or not, may still read.

use std::collections::BinaryHeap;

use super::register_set::RegisterSet;
use crate::bytecode::{Block, BlockId, Function, Instruction, Reg, Role, Type};

pub struct Liveness {
    at_start: Vec<RegisterSet>,
    /// A register of no words, such as `()`, has nothing to keep alive.
    has_words: Vec<bool>,
}

impl Liveness {
    pub fn of(function: &Function, types: &[Type]) -> Liveness {
        let count = function.blocks.len();
        let has_words = function.registers.iter().map(|register| !types[register.ty.index()].words.is_empty());
        let mut liveness = Liveness { at_start: vec![RegisterSet::default(); count], has_words: has_words.collect() };
        let mut predecessors = vec![Vec::new(); count];
        for id in function.block_ids() {
            function.blocks[id].successors(|successor| predecessors[successor.index()].push(id));
        }

        // Facts flow backwards, and most edges go forwards, so the latest block is always the best to visit.
        let mut pending: BinaryHeap<BlockId> = function.block_ids().collect();
        let mut is_pending = vec![true; count];
        while let Some(id) = pending.pop() {
            is_pending[id.index()] = false;
            let block = &function.blocks[id];
            let instructions = block.instructions.iter().rev();
            let live = instructions.fold(liveness.before_exit(block), |live, each| liveness.before(each, live));
            if live.len() > liveness.at_start[id.index()].len() {
                liveness.at_start[id.index()] = live;
                let waiting = predecessors[id.index()].iter();
                pending.extend(waiting.filter(|each| !std::mem::replace(&mut is_pending[each.index()], true)));
            }
        }
        liveness
    }

    pub fn at_start(&self, block: BlockId) -> &RegisterSet {
        &self.at_start[block.index()]
    }

    /// What is live if an instruction fails.
    pub(crate) fn in_handler(&self, instruction: &Instruction) -> RegisterSet {
        instruction.handler.map(|handler| self.at_start(handler).clone()).unwrap_or_default()
    }

    /// What is live before each instruction of a block, and last before its exit.
    pub(crate) fn through(&self, block: &Block) -> Vec<RegisterSet> {
        let mut sets = vec![self.before_exit(block)];
        for instruction in block.instructions.iter().rev() {
            sets.push(self.before(instruction, sets[sets.len() - 1].clone()));
        }
        sets.reverse();
        sets
    }

    pub(crate) fn before_exit(&self, block: &Block) -> RegisterSet {
        let mut live = RegisterSet::default();
        block.exit.targets(|&target| live = live.union(self.at_start(target)));
        block.exit.registers(|&reg, _| self.read(reg, &mut live));
        live
    }

    pub(crate) fn before(&self, instruction: &Instruction, mut live: RegisterSet) -> RegisterSet {
        instruction.op.registers(|&reg, role| {
            if role == Role::Write {
                live.remove(reg);
            }
        });
        instruction.op.registers(|&reg, role| {
            if role != Role::Write {
                self.read(reg, &mut live);
            }
        });
        match instruction.handler {
            Some(handler) => live.union(self.at_start(handler)),
            None => live,
        }
    }

    fn read(&self, reg: Reg, live: &mut RegisterSet) {
        if self.has_words[reg.index()] {
            live.insert(reg);
        }
    }
}
