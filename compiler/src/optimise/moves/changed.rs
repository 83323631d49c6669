//! Finds the registers whose values may go on to have a list, a map or a text in them changed in place.

use foldhash::HashMap;

use crate::bytecode::*;

/// A register, or all parameters of one position and type among the functions that are called through values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(FunctionId, Reg),
    ValueParameter(usize, TypeId),
}

pub(crate) struct Changed<'p> {
    program: &'p Program,
    holders: foldhash::HashSet<Holder>,
}

impl Changed<'_> {
    pub(crate) fn has(&self, function: FunctionId, reg: Reg) -> bool {
        self.holders.contains(&Holder::Register(function, reg))
    }

    /// Whether a call in `caller` may change the argument at this position.
    pub(crate) fn by_callee(&self, caller: &Function, call: &Call, position: usize) -> bool {
        receiver(self.program, caller, call, position).is_some_and(|holder| self.holders.contains(&holder))
    }
}

fn receiver(program: &Program, caller: &Function, call: &Call, position: usize) -> Option<Holder> {
    match call.callee {
        Callee::Function(callee) => Some(Holder::Register(callee, program.functions[callee].parameters[position].reg)),
        Callee::Value => Some(Holder::ValueParameter(position, caller.registers[call.arguments[position].reg].ty)),
        Callee::Native(_) | Callee::Yield | Callee::Preempt => None,
    }
}

pub(crate) fn find(program: &Program) -> Changed<'_> {
    let mut pending: Vec<Holder> = Vec::new();
    // If a holder's value is changed, so are those of the holders listed for it: where that value came from.
    let mut sources: HashMap<Holder, Vec<Holder>> = HashMap::default();
    for (function, id) in program.functions.iter().zip((0..).map(FunctionId)) {
        let is_counted = |reg: Reg| program.types[function.registers[reg].ty].is_counted();
        let own = |reg| Holder::Register(id, reg);
        let mut flows = |from: Reg, to: Holder| {
            if is_counted(from) {
                sources.entry(to).or_default().push(own(from));
            }
        };
        for Instruction { op, .. } in function.instructions() {
            match op {
                Op::Push { list, .. } => pending.push(own(*list)),
                Op::Store { place, .. } | Op::Take { place, .. } if place.can_fail() => pending.push(own(place.root)),
                Op::Move { to, from }
                | Op::Load { to, place: Place { root: from, .. } }
                | Op::Take { to, place: Place { root: from, .. } } => {
                    flows(*from, own(*to));
                }
                Op::Make { to, fields, .. } => {
                    for &field in fields {
                        flows(field, own(*to));
                    }
                }
                Op::Call(call) => {
                    for (position, argument) in call.arguments.iter().enumerate() {
                        match receiver(program, function, call, position) {
                            Some(parameter) => flows(argument.reg, parameter),
                            None if argument.passing == Passing::InOut => pending.push(own(argument.reg)),
                            None => {}
                        }
                    }
                }
                _ => {}
            }
        }
        if function.is_called_through_value() {
            for (position, parameter) in function.parameters.iter().enumerate() {
                let any = Holder::ValueParameter(position, function.registers[parameter.reg].ty);
                sources.entry(own(parameter.reg)).or_default().push(any);
            }
        }
    }
    let mut holders = foldhash::HashSet::default();
    while let Some(holder) = pending.pop() {
        if holders.insert(holder) {
            pending.extend(sources.remove(&holder).unwrap_or_default());
        }
    }
    Changed { program, holders }
}
