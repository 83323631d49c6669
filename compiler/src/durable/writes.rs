//! Has each write to a list or a map say first where it lands, so that a checkpoint saves only those pages.
//!
//! An object that is saved whole needs no such note, since a write finds its mark when it makes the object unique. The
//! natives that change a list or a map make their own notes.

use crate::bytecode::*;

pub(super) fn note(function: &mut Function, types: &[Type], native: &dyn Fn(&str) -> Native) {
    for id in function.block_ids() {
        let mut instructions = Vec::new();
        for instruction in std::mem::take(&mut function.blocks[id].instructions) {
            let mut notes = Notes { function, write: &instruction, instructions: &mut instructions };
            match &instruction.op {
                Op::Store { place, .. } | Op::Take { place, .. } => notes.along(place, types, native),
                &Op::Push { list, .. } => notes.call(native("durable.note_push"), &[list]),
                _ => {}
            }
            instructions.push(instruction);
        }
        function.blocks[id].instructions = instructions;
    }
}

/// The instructions that come before one write.
struct Notes<'a> {
    function: &'a mut Function,
    write: &'a Instruction,
    instructions: &'a mut Vec<Instruction>,
}

impl Notes<'_> {
    /// Notes each item and each key on the way to a place. If one is missing, this fails as the write itself would.
    fn along(&mut self, place: &Place, types: &[Type], native: &dyn Fn(&str) -> Native) {
        let mut ty = self.function.registers[place.root].ty;
        let mut way = Place::whole(place.root);
        for &projection in &place.projections {
            if let Some(index) = projection.index() {
                way = Place::whole(self.borrow(way, ty));
                let name = if let Projection::Key(_) = projection { "durable.note_key" } else { "durable.note_item" };
                self.call(native(name), &[way.root, index]);
            }
            way = way.then(projection);
            ty = projection.part_of(&types[ty.index()]);
        }
    }

    fn borrow(&mut self, place: Place, ty: TypeId) -> Reg {
        if place.projections.is_empty() {
            return place.root;
        }
        let to = self.function.add_register(ty, None);
        self.function.registers[to].borrowed = true;
        let handler = self.write.handler.filter(|_| place.can_fail());
        self.instructions.push(Instruction { op: Op::Load { to, place }, site: self.write.site, handler });
        to
    }

    fn call(&mut self, native: Native, arguments: &[Reg]) {
        let to = self.function.add_register(TypeId::UNIT, None);
        let arguments = arguments.iter().map(|&reg| Argument { reg, passing: Passing::Lend }).collect();
        let call = Call { to, callee: Callee::Native(native), arguments, pausable: false, releases: Vec::new() };
        self.instructions.push(Op::Call(Box::new(call)).at(self.write.site));
    }
}
