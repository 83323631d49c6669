//! Makes plain functions pausable, for the kinds of run that have pause sites in plain code.
//!
//! Such a function is woven like any other. It gains no tick and no cancel, so the program means the same. A generator
//! stays as it is, since its fiber is not the task's: nothing that it calls may pause while it runs.

use crate::bytecode::*;

/// Makes each function pausable that may reach a native which is pausable or passes the test, and each call of such a
/// function too. A call through a value may reach anything. Returns for each function whether it is one of those.
pub(crate) fn make_pausable(functions: &mut [Function], needs_pause_site: fn(Native) -> bool) -> Vec<bool> {
    let mut callers = vec![Vec::new(); functions.len()];
    let mut pending = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        for call in function.calls().filter(|_| !matches!(function.kind, FunctionKind::Generator(_))) {
            match call.callee {
                Callee::Function(callee) => callers[callee.index()].push(index),
                Callee::Value => pending.push(index),
                Callee::Native(native) if call.pausable || needs_pause_site(native) => pending.push(index),
                _ => {}
            }
        }
    }
    let mut may_pause = vec![false; functions.len()];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut may_pause[index], true) {
            pending.append(&mut callers[index]);
        }
    }
    for (function, _) in functions.iter_mut().zip(&may_pause).filter(|(_, may_pause)| **may_pause) {
        function.kind = FunctionKind::Pausable;
        for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            if let Op::Call(call) = &mut instruction.op {
                call.pausable |= match call.callee {
                    Callee::Function(callee) => may_pause[callee.index()],
                    callee => matches!(callee, Callee::Value),
                };
            }
        }
    }
    may_pause
}
