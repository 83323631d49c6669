//! Finds the registers that need not hold their values, which saves a retain and a release for each. Reading a value that
//! many tasks share then writes to no count.
//!
//! A register is *borrowed* if it is only ever set to copies of other registers or of their parts, and is not changed.
//! Going back through such copies leads to its *lenders*, which hold their values. Each of those must stay live and
//! unchanged for as long as the register is live. Where a borrowed value is stored or passed on, it is retained then.

use smallvec::SmallVec;

use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::*;

/// A register with more lenders than this holds its value.
const MOST_LENDERS: usize = 8;
/// A register that is refused becomes a lender for others, which must then be looked at again. After this many rounds,
/// nothing is borrowed.
const MOST_ROUNDS: usize = 8;

type Registers = SmallVec<[Reg; 2]>;

/// Returns the register that an instruction sets without making an object, and those that its words come from.
pub(super) fn sources(op: &Op, function: &Function, types: &[Type]) -> Option<(Reg, Registers)> {
    let is_unboxed = |reg: Reg| !types[function.registers[reg].ty.index()].aggregate().boxed;
    match op {
        Op::Move { to, from } | Op::Load { to, place: Place { root: from, .. } } => Some((*to, [*from][..].into())),
        Op::Make { to, fields, .. } if fields.is_empty() || is_unboxed(*to) => Some((*to, fields[..].into())),
        Op::Call(call) if op.lends_result() => Some((call.to, [call.arguments[0].reg][..].into())),
        // This includes a new frame, which is no constant. But that is changed afterwards, and so is not borrowed.
        Op::Const { to, .. } => Some((*to, Registers::new())),
        _ => None,
    }
}

struct Borrowing {
    /// For each register that may yet be borrowed, those that it is a copy of.
    sources: Vec<Option<Registers>>,
    /// For each register, whether its value outlasts the call in any case, as a constant or a lent parameter does.
    lasts: Vec<bool>,
    /// The function value of a closure that pauses. Its caller does not save that.
    unsaved: Option<Reg>,
}

/// A function that is called through a value has that value as its first parameter.
pub(super) fn borrow_copies(function: &mut Function, is_called_through_value: bool, types: &[Type]) {
    let mut borrowing = Borrowing::new(function, is_called_through_value, types);
    if borrowing.sources.iter().all(Option::is_none) {
        return;
    }
    let liveness = Liveness::of(function, types);
    let live = Vec::from_iter(function.blocks.iter().map(|block| liveness.through(block)));
    for round in 0..MOST_ROUNDS {
        let refused = borrowing.refusals(function, &live);
        if !refused.contains(&true) {
            return mark(function, &borrowing.sources);
        }
        // A copy of a register that is refused may be able to borrow from that, so at first it gets another chance.
        let follows_another = |index: usize| {
            borrowing.sources[index].iter().flatten().any(|source| source.index() != index && refused[source.index()])
        };
        let first = Vec::from_iter((0..refused.len()).filter(|&index| refused[index] && !follows_another(index)));
        let is_patient = round < MOST_ROUNDS / 2 && !first.is_empty();
        for index in if is_patient { first } else { (0..refused.len()).filter(|&index| refused[index]).collect() } {
            borrowing.sources[index] = None;
        }
    }
}

fn mark(function: &mut Function, sources: &[Option<Registers>]) {
    for (register, sources) in function.registers.iter_mut().zip(sources) {
        register.borrowed |= sources.is_some();
    }
    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if let Op::Move { to, from } = instruction.op
            && (function.registers[to].borrowed || function.registers[from].borrowed)
        {
            instruction.op = Op::Load { to, place: Place::whole(from) };
        }
    }
}

impl Borrowing {
    fn new(function: &Function, is_called_through_value: bool, types: &[Type]) -> Borrowing {
        let is_counted = |reg: Reg| types[function.registers[reg].ty.index()].is_counted();
        let mut all =
            Vec::from_iter((0..function.registers.len() as u32).map(|reg| is_counted(Reg(reg)).then(Registers::new)));
        for parameter in &function.parameters {
            all[parameter.reg.index()] = None;
        }
        for Instruction { op, .. } in function.instructions() {
            let copied = sources(op, function, types);
            op.registers(|&reg, role| match (role, &copied, &mut all[reg.index()]) {
                (Role::Write, Some((_, from)), Some(known)) => {
                    known.extend(from.iter().copied().filter(|&from| is_counted(from)))
                }
                (Role::Write | Role::Update, _, known) => *known = None,
                _ => {}
            });
        }
        for sources in all.iter_mut().flatten() {
            sources.sort();
            sources.dedup();
        }
        let unsaved =
            (is_called_through_value && function.kind != FunctionKind::Plain).then(|| function.parameters[0].reg);
        let mut lasts = Vec::from_iter(function.registers.iter().map(|register| register.borrowed));
        // Counting a constant costs nothing, so a register that only holds constants may as well hold them. A source
        // that is set further down is not seen to be one, which only makes the register borrow from it.
        let mut is_constant = vec![false; all.len()];
        for to in
            function.instructions().filter_map(|each| sources(&each.op, function, types)).map(|(to, _)| to.index())
        {
            is_constant[to] |=
                all[to].take_if(|sources| sources.iter().all(|source| is_constant[source.index()])).is_some();
            lasts[to] |= is_constant[to];
        }
        if let Some(reg) = unsaved {
            lasts[reg.index()] = false;
        }
        Borrowing { sources: all, lasts, unsaved }
    }

    /// Returns the lenders of a register that might not last, unless there are too many.
    fn lenders(&self, reg: Reg) -> Option<Registers> {
        let mut seen: SmallVec<[Reg; 16]> = smallvec::smallvec![reg];
        let mut next = 0;
        while let Some(&copy) = seen.get(next) {
            next += 1;
            for &source in self.sources[copy.index()].iter().flatten() {
                if !seen.contains(&source) {
                    seen.push(source);
                }
                if seen.len() > MOST_LENDERS * MOST_LENDERS {
                    return None;
                }
            }
        }
        let holders = seen.into_iter().filter(|each| self.sources[each.index()].is_none() && !self.lasts[each.index()]);
        Some(Registers::from_iter(holders)).filter(|lenders| lenders.len() <= MOST_LENDERS)
    }

    /// For each register, whether it is live at some point where a lender does not keep its value. `live` has what is live
    /// before each instruction of each block.
    fn refusals(&self, function: &Function, live: &[Vec<RegisterSet>]) -> Vec<bool> {
        let mut refused = vec![false; self.sources.len()];
        let mut lenders = vec![Registers::new(); self.sources.len()];
        for index in (0..self.sources.len()).filter(|&index| self.sources[index].is_some()) {
            match self.lenders(Reg(index as u32)) {
                Some(found) => lenders[index] = found,
                None => refused[index] = true,
            }
        }
        for (block, live) in function.blocks.iter().zip(live) {
            for (position, before) in live.iter().enumerate() {
                let instruction = block.instructions.get(position);
                let gives_up = |lender: Reg| match instruction {
                    Some(Instruction { op, .. }) => self.is_given_up(lender, op, &live[position + 1]),
                    None => false,
                };
                for reg in before.to_vec() {
                    refused[reg.index()] |=
                        lenders[reg.index()].iter().any(|&lender| !before.contains(lender) || gives_up(lender));
                }
            }
        }
        refused
    }

    /// Returns whether a lender may cease to hold its value while an instruction runs.
    fn is_given_up(&self, lender: Reg, op: &Op, live_after: &RegisterSet) -> bool {
        let mut is_given_up = op.is_pause_site() && (self.unsaved == Some(lender) || !live_after.contains(lender));
        op.registers(|&reg, role| {
            is_given_up |= reg == lender
                && match role {
                    Role::Read => false,
                    Role::Consume => !live_after.contains(reg),
                    Role::Update | Role::Write => true,
                };
        });
        is_given_up
    }
}
