//! For a simulated run: a pause site after every *step*, which is a call of a native that other tasks can notice, and
//! in every *lap* of plain code, which is a turn of a loop or a level of recursion.
//!
//! With several workers another task can run between any two steps, also in plain code. So each plain function that
//! reaches one of these sites [becomes pausable](crate::woven_callers) here.

use crate::analysis::{cycles, reverse_postorder};
use crate::bytecode::*;
use crate::woven_callers::make_pausable;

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
    let switching = make_pausable(&mut program.functions, |native| native.is_step);
    for (function, _) in program.functions.iter_mut().zip(&switching).filter(|(_, switches)| **switches) {
        let nothing = function.add_register(TypeId::UNIT, None);
        for block in &mut function.blocks {
            for instruction in std::mem::take(&mut block.instructions) {
                let switch = switch_after(&instruction, nothing, natives);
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
