//! Moves the variables of a crowded function into one record on the heap, its *frame*.
//!
//! Each pause site saves the live values, and each way to a handler releases them, so a function's size would grow as
//! sites times values. Where many values are live, they become fields of the frame instead, and that one register is
//! saved or released whole. An instruction works on temporaries, which are loaded just before it and stored just after.

use foldhash::HashMap;

use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::*;

/// How many values may be live at a site, in a function with few sites and in one with thousands.
const MOST_LIVE: std::ops::RangeInclusive<usize> = 6..=64;
/// Between those two, the bound on sites times values.
const MOST_WORK: usize = 40_000;
/// How many more values may be live in a function that has copies of others in it.
const MORE_FOR_INLINED: usize = 24;
/// Where more counted fields than this die on one edge, they stay in the frame until they are replaced or it is freed.
const MOST_CLEARED: usize = 8;

/// Returns the register of the frame and the field of each variable in it, if the function needs one.
pub(super) fn relieve_crowding(
    function: &mut Function,
    types: &mut Vec<Type>,
    sites: &[Site],
) -> Option<(Reg, HashMap<Reg, u32>)> {
    let is_site = |instruction: &Instruction| instruction.handler.is_some() || instruction.op.is_pause_site();
    // Inlining is bounded by itself, and must not be what crowds a function.
    let is_own = |instruction: &&Instruction| sites[instruction.site.index()].caller.is_none();
    let has_inlined = !function.instructions().all(|each| is_own(&each));
    let own_blocks = function.blocks.iter().filter(|block| block.instructions.iter().all(|each| is_own(&each))).count();
    let own_sites = own_blocks + function.instructions().filter(is_own).filter(|each| is_site(each)).count();
    let limit = (MOST_WORK / own_sites.max(1)).clamp(*MOST_LIVE.start(), *MOST_LIVE.end());
    let limit = limit + if has_inlined { MORE_FOR_INLINED } else { 0 };
    if function.registers.len() <= limit {
        return None;
    }
    let liveness = Liveness::of(function, types);
    let mut crowd = RegisterSet::default();
    for block in &function.blocks {
        let live = liveness.through(block);
        let at_sites = block.instructions.iter().zip(live.windows(2)).filter(|(each, _)| is_site(each));
        let across =
            at_sites.map(|(each, live)| live[0].minus(&live[0].minus(&live[1])).union(&liveness.in_handler(each)));
        for live in across.chain([live[0].clone()]).filter(|live| live.len() > limit) {
            crowd = crowd.union(&live);
        }
    }
    let crowd: Vec<Reg> = crowd.to_vec().into_iter().filter(|&reg| !function.registers[reg].borrowed).collect();
    if crowd.is_empty() {
        return None;
    }

    let field =
        |&reg: &Reg| (function.registers[reg].name.as_deref().unwrap_or("").to_owned(), function.registers[reg].ty);
    let record = Type::record("frame", Form::Frame, 0, crowd.iter().map(field).collect(), types);
    let frame = function.add_register(TypeId::push(types, record), Some("frame"));
    let fields = crowd.iter().copied().zip(0..).collect();
    let blocks = function.block_ids();
    let mut mover = Mover { function, types, liveness, frame, fields };
    for block in blocks {
        mover.block(block);
    }
    Some((frame, mover.fields))
}

struct Mover<'a> {
    function: &'a mut Function,
    types: &'a [Type],
    liveness: Liveness,
    frame: Reg,
    fields: HashMap<Reg, u32>,
}

/// The temporary that stands for a field in one instruction.
struct StandIn {
    temporary: Reg,
    is_read: bool,
    is_updated: bool,
    is_written: bool,
}

impl Mover<'_> {
    fn place(&self, reg: Reg) -> Place {
        Place::whole(self.frame).field(0, self.fields[&reg])
    }

    fn store(&self, reg: Reg, from: Reg) -> Op {
        Op::Store { place: self.place(reg), from }
    }

    fn temporary_for(&mut self, reg: Reg) -> Reg {
        self.function.add_register(self.function.registers[reg].ty, None)
    }

    fn block(&mut self, id: BlockId) {
        let live = self.liveness.through(&self.function.blocks[id]);
        let old = std::mem::take(&mut self.function.blocks[id].instructions);
        let site = old.last().map_or(self.function.site, |last| last.site);
        let mut new = Vec::new();
        if id == Function::ENTRY {
            new.push(Op::Const { to: self.frame, value: Constant::Empty }.at(self.function.site));
            let moved = live[0].to_vec().into_iter().filter(|reg| self.fields.contains_key(reg));
            new.extend(moved.map(|reg| self.store(reg, reg).at(self.function.site)));
        }
        for (instruction, live) in old.into_iter().zip(live.windows(2)) {
            self.instruction(instruction, &live[0], &live[1], &mut new);
        }

        let mut exit = self.function.blocks[id].exit.clone();
        exit.registers_mut(|reg, _| {
            if self.fields.contains_key(reg) {
                let (place, to) = (self.place(*reg), self.temporary_for(*reg));
                new.push(Op::Load { to, place }.at(site));
                *reg = to;
            }
        });
        exit.targets_mut(|target| {
            let clearing = self.clear(&live[live.len() - 1], &self.liveness.at_start(*target).clone(), site);
            if !clearing.is_empty() {
                *target = self.function.add_block(clearing, Exit::Jump(*target));
            }
        });
        (self.function.blocks[id].instructions, self.function.blocks[id].exit) = (new, exit);
    }

    fn instruction(
        &mut self,
        mut it: Instruction,
        before: &RegisterSet,
        after: &RegisterSet,
        new: &mut Vec<Instruction>,
    ) {
        let (site, in_handler) = (it.site, self.liveness.in_handler(&it));
        let mut stand_ins: std::collections::BTreeMap<Reg, StandIn> = Default::default();
        it.op.registers_mut(|reg, role| {
            if self.fields.contains_key(reg) {
                let stand_in = stand_ins.entry(*reg).or_insert_with(|| StandIn {
                    temporary: self.temporary_for(*reg),
                    is_read: false,
                    is_updated: false,
                    is_written: false,
                });
                stand_in.is_read |= role != Role::Write;
                stand_in.is_updated |= role == Role::Update;
                stand_in.is_written |= role == Role::Write;
                *reg = stand_in.temporary;
            }
        });

        let (mut stores, mut stores_on_error) = (Vec::new(), Vec::new());
        for (&reg, &StandIn { temporary: to, is_read, is_updated, is_written }) in &stand_ins {
            let stays = !is_updated && (in_handler.contains(reg) || (after.contains(reg) && !is_written));
            if is_read {
                let place = self.place(reg);
                new.push(if stays { Op::Load { to, place } } else { Op::Take { to, place } }.at(site));
            }
            stores.extend(((is_updated || is_written) && after.contains(reg)).then(|| self.store(reg, to).at(site)));
            stores_on_error.extend((is_updated && in_handler.contains(reg)).then(|| self.store(reg, to).at(site)));
        }
        if let Some(handler) = it.handler.filter(|_| !stores_on_error.is_empty()) {
            it.handler = Some(self.function.add_block(stores_on_error, Exit::Jump(handler)));
        }
        new.push(it);
        new.extend(stores);
        if in_handler.len() > 0 {
            new.extend(self.clear(before, after, site));
        }
    }

    /// Frees the fields that were live and are no longer, by taking them into temporaries that nothing reads.
    fn clear(&mut self, before: &RegisterSet, after: &RegisterSet, site: SiteId) -> Vec<Instruction> {
        if before.len() > after.len() + MOST_LIVE.end() {
            return Vec::new();
        }
        let mut dead = before.minus(after).to_vec();
        dead.retain(|reg| {
            self.fields.contains_key(reg) && self.types[self.function.registers[*reg].ty.index()].is_counted()
        });
        if dead.len() > MOST_CLEARED {
            return Vec::new();
        }
        dead.into_iter().map(|reg| Op::Take { place: self.place(reg), to: self.temporary_for(reg) }.at(site)).collect()
    }
}
