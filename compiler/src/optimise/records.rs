//! Keeps a record off the heap if it is only ever made and read in one function, as a closure is once its calls are
//! inlined. Each field gets a register instead.

use foldhash::HashMap;

use crate::analysis::Definitions;
use crate::bytecode::*;

/// Returns whether it has replaced any record.
pub(super) fn run(function: &mut Function, types: &[Type]) -> bool {
    let definitions = Definitions::of(function);
    let records = confined_records(function, &definitions, types);
    if records.is_empty() {
        return false;
    }
    let holder = |reg: u32| definitions.copies(function, Reg(reg)).last().filter(|first| records.contains(first));
    let first_holders = Vec::from_iter((0..function.registers.len() as u32).map(holder));
    let mut fields: HashMap<Reg, Vec<Reg>> = HashMap::default();
    for &record in &records {
        let Some(Op::Make { fields: given, .. }) = definitions.op(function, record).cloned() else { continue };
        fields
            .insert(record, given.iter().map(|&reg| function.add_register(function.registers[reg].ty, None)).collect());
    }
    let fields_of = |reg: Reg| Some(&fields[&first_holders[reg.index()]?]);
    for block in &mut function.blocks {
        for mut instruction in std::mem::take(&mut block.instructions) {
            match &mut instruction.op {
                Op::Make { to, fields: given, .. } if let Some(kept) = fields_of(*to) => {
                    let moves =
                        kept.iter().zip(given).map(|(&to, &mut from)| Op::Move { to, from }.at(instruction.site));
                    block.instructions.extend(moves);
                    continue;
                }
                Op::Move { to, .. } if fields_of(*to).is_some() => continue,
                Op::Load { to, place } if let Some(kept) = fields_of(place.root) => {
                    let Projection::Field { index, .. } = place.projections.remove(0) else {
                        unreachable!("a record has fields")
                    };
                    place.root = kept[index as usize];
                    if place.projections.is_empty() {
                        instruction.op = Op::Move { to: *to, from: place.root };
                    }
                }
                _ => {}
            }
            block.instructions.push(instruction);
        }
    }
    true
}

/// Returns the registers in which a boxed struct or a closure is made whose only uses are copies and reads of fields.
fn confined_records(function: &Function, definitions: &Definitions, types: &[Type]) -> Vec<Reg> {
    // For each such register, how many reads of it and of its copies have not been found to be of those kinds.
    let mut unexplained: HashMap<Reg, i64> = HashMap::default();
    for Instruction { op, .. } in function.instructions() {
        if let &Op::Make { to, .. } = op
            && let made = types[function.registers[to].ty.index()].aggregate()
            && made.boxed
            && !made.is_enum()
            && definitions.only(to).is_some()
        {
            unexplained.insert(to, 0);
        }
    }
    if unexplained.is_empty() {
        return Vec::new();
    }
    let mut count = |reg: Reg, reads: i64| {
        if let Some(left) = definitions.copies(function, reg).last().and_then(|first| unexplained.get_mut(&first)) {
            *left += reads;
        }
    };
    for (register, reg) in function.registers.iter().zip((0..).map(Reg)) {
        // A report of a paused frame shows its variables, so one that holds the record must stay.
        let is_shown = function.kind == FunctionKind::Pausable && register.name.is_some();
        count(reg, i64::from(definitions.reads(reg)) + i64::from(is_shown));
    }
    for Instruction { op, .. } in function.instructions() {
        match op {
            &Op::Move { to, from }
                if definitions.copies(function, to).last() == definitions.copies(function, from).last()
                    && to != from =>
            {
                count(from, -1);
            }
            Op::Load { place, .. } if !place.projections.is_empty() => count(place.root, -1),
            _ => {}
        }
    }
    let mut confined = Vec::from_iter(unexplained.into_iter().filter(|&(_, left)| left == 0).map(|(reg, _)| reg));
    confined.sort();
    confined
}
