//! Tells code that can throw from code that fails only at the limit on the size of a value.

use crate::analysis::cycles;
use crate::bytecode::*;

/// The natives behind literals, `+` and interpolations.
const GROWING_NATIVES: [&str; 5] = ["List.of", "List.extend", "text.append", "text.join", "str"];

pub(super) struct Failures {
    /// For each function, whether it can throw.
    throws: Vec<bool>,
    /// In a session, handlers run after a task has been stopped.
    stops_are_seen: bool,
}

impl Failures {
    pub(super) fn of(program: &Program) -> Failures {
        // A function on a cycle counts as throwing until it is reached, and it does: it can overflow the stack.
        let mut failures =
            Failures { throws: vec![true; program.functions.len()], stops_are_seen: program.increment.is_some() };
        for index in cycles::of_calls(&program.functions).bottom_up {
            failures.throws[index] = program.functions[index].instructions().any(|each| failures.can_throw(each));
        }
        failures
    }

    pub(super) fn can_throw(&self, instruction: &Instruction) -> bool {
        instruction.handler.is_some()
            && match &instruction.op {
                // Once the run is over, no `catch` and no `defer` runs.
                Op::CheckStop => self.stops_are_seen,
                Op::Push { .. } => false,
                Op::Store { place, .. } => !only_adds_a_key(place),
                Op::Call(call) => match call.callee {
                    Callee::Function(callee) => self.throws[callee.index()],
                    Callee::Native(native) => !GROWING_NATIVES.contains(&native.name),
                    Callee::Value | Callee::Yield | Callee::Preempt => true,
                },
                _ => true,
            }
    }
}

fn only_adds_a_key(place: &Place) -> bool {
    let is_field = |projection: &Projection| matches!(projection, Projection::Field { .. });
    matches!(&place.projections[..], [fields @ .., Projection::Key(_)] if fields.iter().all(is_field))
}
