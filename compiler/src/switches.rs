//! For a simulated run: a pause site after every *step*, which is a call of a native that other tasks can notice.
//!
//! With several workers another task can run between any two steps, also in plain code. So each plain function that
//! reaches a step becomes pausable here, and is woven like any other. It gains no tick and no cancel, so the program
//! means the same. A generator stays as it is, since its fiber is not the task's: nothing is switched while one runs.

use crate::bytecode::*;

/// The natives that pause if the simulation wants another task to run.
pub(crate) struct Switches {
    pub(crate) after_step: Native,
    /// It can fail as the wait before it can.
    pub(crate) after_wait: Native,
}

pub(crate) fn insert(program: &mut Program, switches: &Switches) {
    let switching = switching_functions(&program.functions);
    for (function, _) in program.functions.iter_mut().zip(&switching).filter(|(_, switches)| **switches) {
        function.kind = FunctionKind::Pausable;
        let nothing = function.add_register(TypeId::UNIT, None);
        for block in &mut function.blocks {
            for mut instruction in std::mem::take(&mut block.instructions) {
                let switch = switch_after(&instruction, nothing, switches);
                if let Op::Call(call) = &mut instruction.op {
                    call.pausable |= match call.callee {
                        Callee::Function(callee) => switching[callee.index()],
                        callee => matches!(callee, Callee::Value),
                    };
                }
                block.instructions.extend([instruction].into_iter().chain(switch));
            }
        }
    }
    program.is_simulated = true;
}

fn switch_after(instruction: &Instruction, to: Reg, switches: &Switches) -> Option<Instruction> {
    let Op::Call(step) = &instruction.op else { return None };
    let (native, handler) = match step.callee {
        Callee::Native(Native { is_step: true, .. }) if step.pausable => (switches.after_wait, instruction.handler),
        Callee::Native(Native { is_step: true, .. }) => (switches.after_step, None),
        _ => return None,
    };
    let call = Call { to, callee: Callee::Native(native), arguments: Vec::new(), pausable: true, releases: Vec::new() };
    Some(Instruction { op: Op::Call(Box::new(call)), site: instruction.site, handler })
}

/// For each function, whether it may reach a step. A call through a value may reach anything.
fn switching_functions(functions: &[Function]) -> Vec<bool> {
    let mut callers = vec![Vec::new(); functions.len()];
    let mut pending = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        for call in function.calls().filter(|_| !matches!(function.kind, FunctionKind::Generator(_))) {
            match call.callee {
                Callee::Function(callee) => callers[callee.index()].push(index),
                Callee::Value | Callee::Native(Native { is_step: true, .. }) => pending.push(index),
                _ => {}
            }
        }
    }
    let mut switching = vec![false; functions.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut switching[index], true) {
            pending.append(&mut callers[index]);
        }
    }
    switching
}
