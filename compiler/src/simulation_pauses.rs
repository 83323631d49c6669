//! For a simulated run: a pause site after every *step*, which is a call of a native that other tasks can notice, and
//! in every *lap* of plain code, which is a turn of a loop or a level of recursion.
//!
//! With several workers another task can run between any two steps, also in plain code. So each plain function that
//! reaches one of these sites becomes pausable here, and is woven like any other. It gains no tick and no cancel, so the
//! program means the same. A generator stays as it is, since its fiber is not the task's: nothing is switched while one
//! runs.

use crate::analysis::{cycles, reverse_postorder};
use crate::bytecode::*;

/// The natives that pause if the simulation wants another task to run.
pub(crate) struct PauseNatives {
    pub(crate) after_step: Native,
    /// This native can fail as the wait before it can.
    pub(crate) after_wait: Native,
    pub(crate) after_lap: Native,
}

pub(crate) fn insert(program: &mut Program, natives: &PauseNatives) {
    let recursive = cycles::of_calls(&program.functions).on_cycle;
    for (function, is_recursive) in program.functions.iter_mut().zip(recursive) {
        count_laps(function, is_recursive, natives.after_lap);
    }
    let switching = switching_functions(&program.functions);
    for (function, _) in program.functions.iter_mut().zip(&switching).filter(|(_, switches)| **switches) {
        function.kind = FunctionKind::Pausable;
        let nothing = function.add_register(TypeId::UNIT, None);
        for block in &mut function.blocks {
            for mut instruction in std::mem::take(&mut block.instructions) {
                let switch = switch_after(&instruction, nothing, natives);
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

/// Where pausable code ticks, plain code gets a call that counts. A pausable function has such loops from inlining.
fn count_laps(function: &mut Function, is_recursive: bool, after_lap: Native) {
    if matches!(function.kind, FunctionKind::Generator(_)) {
        return;
    }
    let successors = |id: BlockId, all: &mut Vec<_>| function.blocks[id].successors(|target| all.push(target));
    let mut is_passed = vec![false; function.blocks.len()];
    let mut laps = Vec::new();
    for id in reverse_postorder(function.blocks.len(), Function::ENTRY, successors) {
        is_passed[id.index()] = true;
        let (block, mut goes_back) = (&function.blocks[id], false);
        block.exit.targets(|target| goes_back |= is_passed[target.index()]);
        let ticks = block.instructions.iter().any(|instruction| matches!(instruction.op, Op::Tick));
        // A block may start with an error in flight, but it has caught that by the time it goes back.
        if goes_back && !ticks {
            laps.push((id, block.instructions.len()));
        }
    }
    let may_recurse = is_recursive || function.calls().any(|call| matches!(call.callee, Callee::Value));
    if may_recurse && function.kind == FunctionKind::Plain {
        let entry = &function.blocks[Function::ENTRY].instructions;
        let check = entry.iter().position(|instruction| matches!(instruction.op, Op::CheckStack));
        laps.push((Function::ENTRY, check.map_or(0, |check| check + 1)));
    }
    for (id, position) in laps {
        let nothing = function.add_register(TypeId::UNIT, None);
        let instructions = &mut function.blocks[id].instructions;
        let site = instructions.first().map_or(function.site, |first| first.site);
        instructions.insert(position, pause_site(after_lap, nothing).at(site));
    }
}

fn pause_site(native: Native, to: Reg) -> Op {
    let call = Call { to, callee: Callee::Native(native), arguments: Vec::new(), pausable: true, releases: Vec::new() };
    Op::Call(Box::new(call))
}

fn switch_after(instruction: &Instruction, to: Reg, natives: &PauseNatives) -> Option<Instruction> {
    let Op::Call(step) = &instruction.op else { return None };
    let (native, handler) = match step.callee {
        Callee::Native(Native { is_step: true, .. }) if step.pausable => (natives.after_wait, instruction.handler),
        Callee::Native(Native { is_step: true, .. }) => (natives.after_step, None),
        _ => return None,
    };
    Some(Instruction { op: pause_site(native, to), site: instruction.site, handler })
}

/// For each function, whether it may reach a step or a lap. A call through a value may reach anything.
fn switching_functions(functions: &[Function]) -> Vec<bool> {
    let mut callers = vec![Vec::new(); functions.len()];
    let mut pending = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        for call in function.calls().filter(|_| !matches!(function.kind, FunctionKind::Generator(_))) {
            match call.callee {
                Callee::Function(callee) => callers[callee.index()].push(index),
                Callee::Value | Callee::Native(Native { is_step: true, .. }) => pending.push(index),
                Callee::Native(_) if call.pausable => pending.push(index),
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
