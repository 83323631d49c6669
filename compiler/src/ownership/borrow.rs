//! Finds the registers that need not hold their values, which saves a retain and a release for each.
//!
//! A register *escapes* if its value, or a part of it, is stored, changed or returned. That must stay a move, or a
//! value with one holder would be copied. Of the rest, two kinds are borrowed: a parameter of a plain function, which
//! its caller keeps alive; and a copy of part of another register, if that stays live and unchanged meanwhile.

use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::*;

pub(super) fn infer(program: &mut Program) {
    let escapes = escapes(program);
    for (function, escapes) in program.functions.iter_mut().zip(&escapes) {
        for parameter in &mut function.parameters {
            if !escapes[parameter.reg.index()] && program.types[function.registers[parameter.reg].ty].is_counted() {
                parameter.passing = Passing::Lend;
                function.registers[parameter.reg].borrowed = true;
            }
        }
    }
    let parameters: Vec<Vec<Argument>> = program.functions.iter().map(|each| each.parameters.clone()).collect();
    for (function, escapes) in program.functions.iter_mut().zip(&escapes) {
        for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            if let Op::Call(call) = &mut instruction.op
                && let Callee::Function(callee) = call.callee
            {
                let pairs = call.arguments.iter_mut().zip(&parameters[callee.index()]);
                for (argument, parameter) in pairs {
                    argument.passing = parameter.passing;
                }
            }
        }
        borrow_copies(function, escapes, &program.types);
    }
}

/// The register that an instruction sets to a copy of another, or of a part of it, and that other.
fn copy_in(op: &Op) -> Option<(Reg, Reg)> {
    match op {
        Op::Move { to, from } | Op::Load { to, place: Place { root: from, .. } } => Some((*to, *from)),
        _ => None,
    }
}

/// For each register of each function, whether it escapes.
fn escapes(program: &Program) -> Vec<Vec<bool>> {
    let functions = &program.functions;
    let mut escaping: Vec<(FunctionId, Reg)> = Vec::new();
    // If a register escapes, so do those listed for it: where its value came from.
    let mut sources: Vec<Vec<Vec<(FunctionId, Reg)>>> =
        functions.iter().map(|each| vec![Vec::new(); each.registers.len()]).collect();
    let mut is_called = vec![false; functions.len()];
    let mut started: Vec<FunctionId> = program.roots.clone();

    for (function, id) in functions.iter().zip((0..).map(FunctionId)) {
        let mut is_set = vec![false; function.registers.len()];
        for parameter in &function.parameters {
            is_set[parameter.reg.index()] = true;
        }
        for instruction in function.instructions() {
            let mut passed_on = false;
            if let Some((to, from)) = copy_in(&instruction.op) {
                passed_on = true;
                if program.types[function.registers[to].ty].is_counted() {
                    sources[id.index()][to.index()].push((id, from));
                }
            } else if let Op::Const { value: Constant::Function(function), .. } = instruction.op {
                started.push(function);
            } else if let Op::Call(call) = &instruction.op
                && let Callee::Function(callee) = call.callee
            {
                (passed_on, is_called[callee.index()]) = (true, true);
                for (argument, parameter) in call.arguments.iter().zip(&functions[callee].parameters) {
                    sources[callee.index()][parameter.reg.index()].push((id, argument.reg));
                }
            }
            instruction.op.registers(|&reg, role| {
                let escapes = match role {
                    Role::Read => false,
                    Role::Consume => !passed_on,
                    Role::Update => true,
                    Role::Write => std::mem::replace(&mut is_set[reg.index()], true),
                };
                escaping.extend(escapes.then_some((id, reg)));
            });
        }
        for block in &function.blocks {
            block.exit.registers(|&reg, role| escaping.extend((role == Role::Consume).then_some((id, reg))));
        }
    }

    // Only a direct call can learn which parameters are lent, and a paused frame outlives its caller's arguments.
    for function in started {
        is_called[function.index()] = false;
    }
    for (function, id) in functions.iter().zip((0..).map(FunctionId)) {
        let can_borrow = is_called[id.index()] && function.kind == FunctionKind::Plain;
        let fixed = function.parameters.iter().filter(|each| !can_borrow || each.passing == Passing::InOut);
        escaping.extend(fixed.map(|parameter| (id, parameter.reg)));
    }

    let mut escapes: Vec<Vec<bool>> = functions.iter().map(|each| vec![false; each.registers.len()]).collect();
    while let Some((function, reg)) = escaping.pop() {
        if !std::mem::replace(&mut escapes[function.index()][reg.index()], true) {
            escaping.append(&mut sources[function.index()][reg.index()]);
        }
    }
    escapes
}

fn borrow_copies(function: &mut Function, escapes: &[bool], types: &[Type]) {
    // For each register that may yet be borrowed, the one that it depends on.
    let mut lenders: Vec<Option<Reg>> = vec![None; function.registers.len()];
    let mut copies = Vec::new();
    for (to, from) in function.instructions().filter_map(|instruction| copy_in(&instruction.op)) {
        if !escapes[to.index()] && types[function.registers[to].ty.index()].is_counted() {
            lenders[to.index()] = Some(from);
            copies.push((to, from));
        }
    }
    if copies.is_empty() {
        return;
    }

    // What comes from a lent parameter lasts as long as the call does, though not through a pause.
    let mut lasts: Vec<bool> = function.registers.iter().map(|register| register.borrowed).collect();
    if function.kind == FunctionKind::Plain {
        for &(to, from) in &copies {
            lasts[to.index()] = lasts[from.index()];
        }
    }
    let liveness = Liveness::of(function, types);
    let mut refuse = |live: &RegisterSet, cannot_lend: &dyn Fn(Reg) -> bool| {
        for reg in live.to_vec().into_iter().filter(|reg| !lasts[reg.index()]) {
            lenders[reg.index()].take_if(|&mut lender| cannot_lend(lender));
        }
    };
    for block in &function.blocks {
        let live = liveness.through(block);
        for live in &live {
            refuse(live, &|lender| !live.contains(lender));
        }
        for (instruction, before) in block.instructions.iter().zip(&live) {
            let mut touched = RegisterSet::default();
            instruction.op.registers(|&reg, role| {
                if role != Role::Read {
                    touched.insert(reg);
                }
            });
            refuse(before, &|lender| instruction.op.is_pause_site() || touched.contains(lender));
        }
    }

    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        let Some((to, from)) = copy_in(&instruction.op) else { continue };
        function.registers[to].borrowed = lenders[to.index()].is_some();
        if matches!(instruction.op, Op::Move { .. })
            && (function.registers[to].borrowed || function.registers[from].borrowed)
        {
            instruction.op = Op::Load { to, place: Place::whole(from) };
        }
    }
}
