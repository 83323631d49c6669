//! Finds the parts of registers whose values may have been moved out.
//!
//! The code that made a hole never reads it. But an edited source might, so a frame is saved with its holes.

use crate::bytecode::source_map::Hole;
use crate::bytecode::*;

/// The holes at one point of a function, each with the projections that lead to it.
#[derive(Clone, Default)]
pub(super) struct Holes(Vec<(Hole, Vec<Projection>)>);

impl Holes {
    /// Adds those of another path, and returns whether any was new.
    pub(super) fn join(&mut self, other: &Holes) -> bool {
        let before = self.0.len();
        for each in &other.0 {
            if !self.0.contains(each) {
                self.0.push(each.clone());
            }
        }
        self.0.len() > before
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Hole> {
        self.0.iter().map(|(hole, _)| hole)
    }

    pub(super) fn retain(&mut self, is_wanted: impl Fn(Reg) -> bool) {
        self.0.retain(|(hole, _)| is_wanted(hole.reg));
    }

    /// Follows an instruction that has succeeded.
    pub(super) fn after(&mut self, instruction: &Instruction, function: &Function, types: &[Type], sites: &[Site]) {
        instruction.op.registers(|&reg, role| self.retain(|other| other != reg || role != Role::Write));
        let emptied = match &instruction.op {
            Op::Take { place, .. } => place.clone(),
            &Op::Const { to, value: Constant::Zero } if types[function.registers[to].ty.index()].is_counted() => {
                Place::whole(to)
            }
            Op::Store { place, .. } => {
                return self.0.retain(|(hole, way)| hole.reg != place.root || !way.starts_with(&place.projections));
            }
            _ => return,
        };
        let made_at = sites[instruction.site.index()].span;
        let hole = Hole { reg: emptied.root, path: path_of(&emptied, function, types), made_at };
        self.join(&Holes(vec![(hole, emptied.projections)]));
    }
}

fn path_of(place: &Place, function: &Function, types: &[Type]) -> String {
    let mut ty = &types[function.registers[place.root].ty.index()];
    let mut path = String::new();
    for &projection in &place.projections {
        path += &match projection {
            Projection::Field { variant, index } => match ty.field(variant, index).name.as_str() {
                "" => format!(".{index}"),
                name => format!(".{name}"),
            },
            Projection::Item(_) | Projection::Key(_) => "[]".into(),
        };
        ty = &types[projection.part_of(ty).index()];
    }
    path
}
