//! Inserts `retain` and `release`.
//!
//! The rule is that a register holds its value exactly while it is live. So a use that takes a value over is a move if
//! it is the last, and is preceded by a `retain` if not; and wherever a register stops being live without having been
//! taken over, on the way to a handler too, it is released. A borrowed register holds nothing, so it is retained for every
//! use that takes it over.

use foldhash::HashMap;

use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::*;

struct Counter<'a> {
    function: &'a mut Function,
    liveness: Liveness,
    holders: Vec<bool>,
    leaves_keeps: bool,
    /// The block that releases a register and goes on to another block. Paths with the same work left share them.
    releases: HashMap<(Reg, BlockId), BlockId>,
}

/// With `leaves_keeps`, each `keep` stays for the weaver, so that a pause site saves even a number that it names.
pub(super) fn insert(function: &mut Function, types: &[Type], leaves_keeps: bool) {
    let liveness = Liveness::of(function, types);
    let holders = function.registers.iter().map(|each| !each.borrowed && types[each.ty.index()].is_counted()).collect();
    let blocks = function.block_ids();
    let mut counter = Counter { function, liveness, holders, leaves_keeps, releases: HashMap::default() };
    for block in blocks {
        counter.block(block);
    }
}

impl Counter<'_> {
    fn holders_in(&self, registers: &RegisterSet) -> Vec<Reg> {
        registers.to_vec().into_iter().filter(|reg| self.holders[reg.index()]).collect()
    }

    fn is_borrowed(&self, reg: Reg) -> bool {
        self.function.registers[reg].borrowed
    }

    fn block(&mut self, id: BlockId) {
        let live = self.liveness.through(&self.function.blocks[id]);
        let old = std::mem::take(&mut self.function.blocks[id].instructions);
        let site = old.last().map_or(self.function.site, |last| last.site);
        let mut new = Vec::new();
        if id == Function::ENTRY {
            let parameters: RegisterSet = self.function.parameters.iter().map(|parameter| parameter.reg).collect();
            let unused = self.holders_in(&parameters.minus(&live[0]));
            new.extend(unused.into_iter().map(|reg| Op::Release(reg).at(self.function.site)));
        }
        for (instruction, live) in old.into_iter().zip(live.windows(2)) {
            self.instruction(instruction, &live[0], &live[1], &mut new);
        }

        let mut exit = self.function.blocks[id].exit.clone();
        exit.registers(|&reg, role| {
            new.extend((role == Role::Consume && self.is_borrowed(reg)).then(|| Op::Retain(reg).at(site)))
        });
        exit.targets_mut(|target| *target = self.edge(&live[live.len() - 1], *target, site));
        (self.function.blocks[id].instructions, self.function.blocks[id].exit) = (new, exit);
    }

    fn instruction(
        &mut self,
        mut it: Instruction,
        before: &RegisterSet,
        after: &RegisterSet,
        new: &mut Vec<Instruction>,
    ) {
        let site = it.site;
        let (mut consumed, mut needed, mut written) = (Vec::new(), self.liveness.in_handler(&it), None);
        it.op.registers(|&reg, role| match role {
            Role::Consume => consumed.push(reg),
            Role::Read | Role::Update => needed.insert(reg),
            Role::Write => written = Some(reg),
        });

        // What goes into a borrowed register is only read.
        if written.is_some_and(|reg| self.is_borrowed(reg)) {
            consumed.clear();
        }
        new.extend(consumed.iter().filter(|&&reg| self.is_borrowed(reg)).map(|&reg| Op::Retain(reg).at(site)));
        let mut held = before.clone();
        for reg in consumed.into_iter().filter(|reg| self.holders[reg.index()]) {
            if needed.contains(reg) || !held.contains(reg) || (after.contains(reg) && written != Some(reg)) {
                new.push(Op::Retain(reg).at(site));
            } else {
                held.remove(reg);
            }
        }
        let lends_result = it.op.lends_result();
        if let (Op::Call(call), false) = (&mut it.op, lends_result) {
            let wanted = after.union(&it.handler.map(|each| self.liveness.at_start(each).clone()).unwrap_or_default());
            let lent = call.arguments.iter().filter(|each| each.passing == Passing::Lend).map(|each| each.reg);
            call.releases = self.holders_in(&lent.collect::<RegisterSet>().minus(&wanted));
            held = held.minus(&call.releases.iter().copied().collect());
        }
        it.handler = it.handler.map(|handler| self.edge(&held, handler, site));

        if self.leaves_keeps || !matches!(it.op, Op::Keep(_)) {
            new.push(it);
        }
        match written.filter(|reg| self.holders[reg.index()]) {
            Some(reg) if lends_result && !after.contains(reg) => {}
            Some(reg) => {
                new.extend(lends_result.then(|| Op::Retain(reg).at(site)));
                held.insert(reg);
            }
            None => {}
        }
        new.extend(self.holders_in(&held.minus(after)).into_iter().map(|reg| Op::Release(reg).at(site)));
    }

    /// A way to `target` that releases whatever is held but not live there, latest first.
    fn edge(&mut self, held: &RegisterSet, target: BlockId, site: SiteId) -> BlockId {
        let dying = self.holders_in(&held.minus(self.liveness.at_start(target)));
        dying.into_iter().fold(target, |next, reg| {
            let add = || self.function.add_block(vec![Op::Release(reg).at(site)], Exit::Jump(next));
            *self.releases.entry((reg, next)).or_insert_with(add)
        })
    }
}
