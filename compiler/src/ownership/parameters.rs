//! Lends the parameters that do not [escape](super::escapes), which saves a retain and a release for each call.
//!
//! A callee that pauses can borrow only what its caller saves too: what that needs afterwards, or has borrowed itself.

use super::borrow::borrow_copies;
use super::escapes;
use super::receivers::{Receiver, Receivers};
use crate::analysis::{Liveness, cycles};
use crate::bytecode::*;

/// Lends parameters, and lets the other registers of each function borrow.
pub(super) fn lend_and_borrow(program: &mut Program) {
    let receivers = Receivers::new(program);
    let called_through_values = Vec::from_iter(program.functions.iter().map(Function::is_called_through_value));
    let cycles = cycles::of_calls(&program.functions);
    // A recursive callee is settled before some of its callers, and so cannot count on what they will borrow.
    let mut owned = always_owned(program, &receivers);
    for (function, _) in program.functions.iter().zip(&cycles.on_cycle).filter(|&(_, &is_recursive)| is_recursive) {
        owned.extend(
            unsaved_arguments(program, function).into_iter().filter(|(callee, _)| cycles.on_cycle[callee.index()]),
        );
    }
    let escapes = escapes::find(program, &receivers, owned);
    for (function, escapes) in program.functions.iter_mut().zip(escapes) {
        for position in 0..function.parameters.len() {
            let reg = function.parameters[position].reg;
            if !escapes[reg.index()] && program.types[function.registers[reg].ty].is_counted() {
                set_passing(function, position, Passing::Lend);
            }
        }
    }
    pass_as_received(program, &receivers);
    for &index in cycles.bottom_up.iter().rev() {
        borrow_copies(&mut program.functions[index], called_through_values[index], &program.types);
        for (callee, position) in unsaved_arguments(program, &program.functions[index]) {
            set_passing(&mut program.functions[callee], position, Passing::Move);
        }
    }
    pass_as_received(program, &receivers);
}

fn set_passing(function: &mut Function, position: usize, passing: Passing) {
    function.parameters[position].passing = passing;
    function.registers[function.parameters[position].reg].borrowed = passing == Passing::Lend;
}

/// Returns the parameters that cannot be lent, whatever happens to their values.
fn always_owned(program: &Program, receivers: &Receivers) -> Vec<Receiver> {
    let mut can_borrow =
        Vec::from_iter(program.functions.iter().map(|function| vec![false; function.parameters.len()]));
    for call in program.functions.iter().flat_map(Function::calls) {
        if let Callee::Function(callee) = call.callee {
            can_borrow[callee.index()].fill(true);
        }
    }
    // The first function of a task or a generator has no caller to keep its arguments.
    let values = program.functions.iter().flat_map(Function::instructions).filter_map(|each| match each.op {
        Op::Const { value: Constant::Function(function), .. } => Some(function),
        _ => None,
    });
    for started in values.chain(program.roots.iter().copied()) {
        can_borrow[started.index()].fill(false);
    }
    for (_, (function, position)) in receivers.alike() {
        can_borrow[function.index()][position] = program.functions[function].kind == FunctionKind::Plain;
    }
    let mut owned = Vec::new();
    for (function, id) in program.functions.iter().zip((0..).map(FunctionId)) {
        let is_owned = |&position: &usize| {
            !can_borrow[id.index()][position] || function.parameters[position].passing == Passing::InOut
        };
        owned.extend((0..function.parameters.len()).filter(is_owned).map(|position| (id, position)));
    }
    owned
}

/// Returns the parameters of pausable functions for which a caller passes something that it does not save.
fn unsaved_arguments(program: &Program, caller: &Function) -> Vec<Receiver> {
    let pausable_callee = |call: &Call| match call.callee {
        Callee::Function(callee) if program.functions[callee].kind != FunctionKind::Plain => Some(callee),
        _ => None,
    };
    let is_held = |argument: &Argument| {
        let register = &caller.registers[argument.reg];
        argument.passing != Passing::InOut && !register.borrowed && program.types[register.ty].is_counted()
    };
    let mut unsaved = Vec::new();
    if !caller.calls().any(|call| pausable_callee(call).is_some() && call.arguments.iter().any(is_held)) {
        return unsaved;
    }
    let liveness = Liveness::of(caller, &program.types);
    for block in &caller.blocks {
        for (instruction, after) in block.instructions.iter().zip(&liveness.through(block)[1..]) {
            let Op::Call(call) = &instruction.op else { continue };
            let Some(callee) = pausable_callee(call) else { continue };
            let is_saved = |reg: Reg| after.contains(reg) && reg != call.to && !call.inouts().any(|inout| inout == reg);
            let arguments = call.arguments.iter().enumerate().filter(|(_, each)| is_held(each) && !is_saved(each.reg));
            unsaved.extend(arguments.map(|(position, _)| (callee, position)));
        }
    }
    unsaved
}

/// Has each call pass its arguments in the way that their parameters take them.
fn pass_as_received(program: &mut Program, receivers: &Receivers) {
    for index in 0..program.functions.len() {
        let mut blocks = std::mem::take(&mut program.functions[index].blocks);
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            let Op::Call(call) = &mut instruction.op else { continue };
            for position in 0..call.arguments.len() {
                if let Some((callee, _)) = receivers.of(&program.functions[index], call, position)
                    && call.arguments[position].passing != Passing::InOut
                {
                    let is_lent = program.functions[callee].parameters[position].passing == Passing::Lend;
                    call.arguments[position].passing = if is_lent { Passing::Lend } else { Passing::Move };
                }
            }
        }
        program.functions[index].blocks = blocks;
    }
}
