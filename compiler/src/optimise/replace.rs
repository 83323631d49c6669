//! Moves a value out of a place that is about to be overwritten, so that `s.items = grow(s.items)` copies nothing.
//!
//! A `Load` becomes a `Take` if a `Store` to the same place follows in its block, and nothing in between can see the
//! placeholder: no instruction, and no handler.

use foldhash::HashMap;

use crate::analysis::Liveness;
use crate::bytecode::*;

/// Only the latest few loads are followed, so that a long block takes linear time.
const MOST_PENDING: usize = 8;

/// A projection, with an index told by its value where that is a constant.
#[derive(PartialEq)]
enum Part {
    Projection(Projection),
    Constant(Constant),
}

struct Pending {
    position: usize,
    root: Reg,
    parts: Vec<Part>,
}

pub(super) fn take_what_is_replaced(function: &mut Function, types: &[Type]) {
    let is_counted: Vec<bool> = function.registers.iter().map(|each| types[each.ty.index()].is_counted()).collect();
    if !function.instructions().any(|each| matches!(each.op, Op::Store { from, .. } if is_counted[from.index()])) {
        return;
    }
    let liveness = Liveness::of(function, types);
    for block in &mut function.blocks {
        for position in replaced_loads(block, &liveness) {
            let op = &mut block.instructions[position].op;
            if let Op::Load { to, place } = op
                && is_counted[to.index()]
            {
                *op = Op::Take { to: *to, place: place.clone() };
            }
        }
    }
}

fn replaced_loads(block: &Block, liveness: &Liveness) -> Vec<usize> {
    let (mut replaced, mut pending) = (Vec::new(), Vec::<Pending>::new());
    let mut constants: HashMap<Reg, &Constant> = HashMap::default();
    for (position, instruction) in block.instructions.iter().enumerate() {
        let place = place_of(&instruction.op);
        let parts = place.map_or(Vec::new(), |place| parts(place, &constants));
        if let (Op::Store { .. }, Some(place)) = (&instruction.op, place) {
            // The store cannot fail, since the load has found the place.
            let same = pending.extract_if(.., |load| load.root == place.root && load.parts == parts);
            replaced.extend(same.map(|load| load.position));
        }

        let in_handler = liveness.in_handler(instruction);
        pending.retain(|load| !in_handler.contains(load.root) && !disturbs(&instruction.op, place, &parts, load));
        instruction.op.registers(|reg, role| _ = (role != Role::Read).then(|| constants.remove(reg)));
        match (&instruction.op, place) {
            (Op::Const { to, value }, _) => _ = constants.insert(*to, value),
            (&Op::Load { to, .. }, Some(place)) if !is_index(to, &parts) => {
                pending.drain(..pending.len().saturating_sub(MOST_PENDING));
                pending.push(Pending { position, root: place.root, parts });
            }
            _ => {}
        }
    }
    replaced
}

/// The part of a register that an instruction works on, if it has no other use for that register.
fn place_of(op: &Op) -> Option<&Place> {
    let (Op::Load { place, .. } | Op::Take { place, .. } | Op::Store { place, .. }) = op else { return None };
    let mut uses = 0;
    op.registers(|&reg, _| uses += usize::from(reg == place.root));
    (uses == 1 && !place.projections.is_empty()).then_some(place)
}

fn parts(place: &Place, constants: &HashMap<Reg, &Constant>) -> Vec<Part> {
    let part = |&projection: &Projection| match projection {
        Projection::Item(index) | Projection::Key(index) if constants.contains_key(&index) => {
            Part::Constant(constants[&index].clone())
        }
        _ => Part::Projection(projection),
    };
    place.projections.iter().map(part).collect()
}

fn is_index(reg: Reg, parts: &[Part]) -> bool {
    parts
        .iter()
        .any(|part| matches!(*part, Part::Projection(Projection::Item(index) | Projection::Key(index)) if index == reg))
}

/// Whether an instruction, which has this place if any, may touch what was loaded, or change where that is.
fn disturbs(op: &Op, place: Option<&Place>, parts: &[Part], load: &Pending) -> bool {
    let parting = parts.iter().zip(&load.parts).find(|(a, b)| a != b);
    let is_elsewhere = place.is_some_and(|place| place.root == load.root)
        && matches!(parting, Some((Part::Projection(Projection::Field { .. }), _)));
    let mut found = false;
    op.registers(|&reg, role| {
        let changes_index = matches!(role, Role::Write | Role::Update) && is_index(reg, &load.parts);
        found |= changes_index || (reg == load.root && !is_elsewhere);
    });
    found
}
