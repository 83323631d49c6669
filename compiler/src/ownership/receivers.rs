//! Finds the parameter that an argument goes to.
//!
//! A call of a function value can go to any function that is called so and has a parameter of that type at that position.
//! Those parameters are *alike*: all must be passed in one way, and the first stands for the rest.

use foldhash::HashMap;

use crate::bytecode::*;

/// A function, and the position of one of its parameters.
pub(super) type Receiver = (FunctionId, usize);

pub(super) struct Receivers {
    /// The parameters that are alike, by the number of parameters, the position and the type.
    groups: HashMap<(usize, usize, TypeId), Vec<Receiver>>,
}

impl Receivers {
    /// No parameter may have been lent yet.
    pub(super) fn new(program: &Program) -> Receivers {
        let mut groups: HashMap<_, Vec<_>> = HashMap::default();
        // A value may be made by one entry of a session and called by another, so there all are passed as owned.
        if program.increment.is_some() {
            return Receivers { groups };
        }
        for (function, id) in program.functions.iter().zip((0..).map(FunctionId)) {
            for (position, parameter) in function.parameters.iter().enumerate().skip(1) {
                let ty = function.registers[parameter.reg].ty;
                // A plain function can be passed for a pausable one, so there an argument's type is not the parameter's.
                if function.is_called_through_value() && !matches!(program.types[ty].kind, TypeKind::Function) {
                    groups.entry((function.parameters.len(), position, ty)).or_default().push((id, position));
                }
            }
        }
        Receivers { groups }
    }

    pub(super) fn of(&self, caller: &Function, call: &Call, position: usize) -> Option<Receiver> {
        match call.callee {
            Callee::Function(callee) => Some((callee, position)),
            Callee::Value => {
                let ty = caller.registers[call.arguments[position].reg].ty;
                self.groups.get(&(call.arguments.len(), position, ty)).map(|group| group[0])
            }
            _ => None,
        }
    }

    /// Returns each parameter of a function value that can be lent at all, after the one that stands for it.
    pub(super) fn alike(&self) -> impl Iterator<Item = (Receiver, Receiver)> {
        self.groups.values().flat_map(|group| group.iter().map(|&member| (group[0], member)))
    }
}
