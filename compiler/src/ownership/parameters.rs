//! Finds the parameters that can be lent, which saves a retain and a release for each call.
//!
//! A parameter must stay a move if its value is stored, changed or returned, or a value with one holder would be copied.
//! The same goes for a part of it, unless the caller's hold on the whole cannot matter.

use super::borrow::sources;
use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::*;

/// The most that happens to the value of a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Escape {
    None,
    /// The caller lets go of its arguments before it can change the result.
    Returned,
    Stored,
    Changed,
}

/// How a value comes from a register.
#[derive(Clone, Copy)]
enum Way {
    Whole,
    Field,
    /// A list or a map is seldom taken apart for the sake of one item.
    Item,
    Argument,
}

impl Way {
    /// Returns what it means for the source that this happens to the value.
    fn back(self, escape: Escape) -> Escape {
        match (self, escape) {
            (Way::Field, Escape::Returned) | (Way::Item, Escape::Returned | Escape::Stored) => Escape::None,
            (Way::Argument, Escape::Returned) => Escape::Changed,
            _ => escape,
        }
    }
}

type Holder = (FunctionId, Reg);

#[derive(Default)]
struct Flows {
    pending: Vec<(Holder, Escape)>,
    /// For each register of each function, where its value comes from.
    sources: Vec<Vec<Vec<(Holder, Way)>>>,
}

pub(super) fn lend(program: &mut Program) {
    let escapes = escapes(program);
    for (function, escapes) in program.functions.iter_mut().zip(&escapes) {
        for parameter in &mut function.parameters {
            if escapes[parameter.reg.index()] == Escape::None
                && program.types[function.registers[parameter.reg].ty].is_counted()
            {
                parameter.passing = Passing::Lend;
                function.registers[parameter.reg].borrowed = true;
            }
        }
    }
    let parameters: Vec<Vec<Argument>> = program.functions.iter().map(|each| each.parameters.clone()).collect();
    for block in program.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in &mut block.instructions {
            if let Op::Call(call) = &mut instruction.op
                && let Callee::Function(callee) = call.callee
            {
                for (argument, parameter) in call.arguments.iter_mut().zip(&parameters[callee.index()]) {
                    argument.passing = parameter.passing;
                }
            }
        }
    }
}

/// For each register of each function, the most that happens to its value.
fn escapes(program: &Program) -> Vec<Vec<Escape>> {
    let functions = &program.functions;
    let sources = functions.iter().map(|each| vec![Vec::new(); each.registers.len()]).collect();
    let mut flows = Flows { sources, pending: Vec::new() };
    for id in (0..functions.len() as u32).map(FunctionId) {
        flows.function(program, id);
        flows.arguments_of_pauses(program, id);
    }
    // Only a direct call can learn which parameters are lent.
    let mut can_borrow = vec![false; functions.len()];
    for call in functions.iter().flat_map(Function::calls) {
        if let Callee::Function(callee) = call.callee {
            can_borrow[callee.index()] = true;
        }
    }
    let values = functions.iter().flat_map(Function::instructions).filter_map(|instruction| match instruction.op {
        Op::Const { value: Constant::Function(function), .. } => Some(function),
        _ => None,
    });
    for started in values.chain(program.roots.iter().copied()) {
        can_borrow[started.index()] = false;
    }
    for (function, id) in functions.iter().zip((0..).map(FunctionId)) {
        let fixed = function.parameters.iter().filter(|each| !can_borrow[id.index()] || each.passing == Passing::InOut);
        flows.pending.extend(fixed.map(|parameter| ((id, parameter.reg), Escape::Changed)));
    }

    let mut escapes: Vec<Vec<Escape>> = functions.iter().map(|each| vec![Escape::None; each.registers.len()]).collect();
    while let Some(((function, reg), escape)) = flows.pending.pop() {
        let known = &mut escapes[function.index()][reg.index()];
        if *known < escape {
            *known = escape;
            let sources = &flows.sources[function.index()][reg.index()];
            flows.pending.extend(sources.iter().map(|&(source, way)| (source, way.back(escape))));
        }
    }
    escapes
}

impl Flows {
    fn function(&mut self, program: &Program, id: FunctionId) {
        let function = &program.functions[id];
        let is_counted = |reg: Reg| program.types[function.registers[reg].ty].is_counted();
        let parameters: RegisterSet = function.parameters.iter().map(|each| each.reg).collect();
        for Instruction { op, .. } in function.instructions() {
            let mut consumed = Escape::Stored;
            if let Some((to, from)) = sources(op, function, &program.types) {
                let way = match op {
                    Op::Load { place, .. } if place.can_fail() => Way::Item,
                    Op::Load { place, .. } if !place.projections.is_empty() => Way::Field,
                    Op::Call(_) => Way::Item,
                    _ => Way::Whole,
                };
                let from = from.iter().filter(|&&from| is_counted(to) && is_counted(from));
                self.sources[id.index()][to.index()].extend(from.map(|&from| ((id, from), way)));
                consumed = Escape::None;
            } else if let Op::Call(call) = op {
                consumed = if let Callee::Function(_) = call.callee { Escape::None } else { Escape::Changed };
                if let Callee::Function(callee) = call.callee {
                    for (argument, parameter) in call.arguments.iter().zip(&program.functions[callee].parameters) {
                        self.sources[callee.index()][parameter.reg.index()].push(((id, argument.reg), Way::Argument));
                    }
                }
            }
            op.registers(|&reg, role| {
                let escape = match role {
                    Role::Consume => consumed,
                    Role::Update => Escape::Changed,
                    Role::Write if parameters.contains(reg) => Escape::Changed,
                    Role::Read | Role::Write => Escape::None,
                };
                self.pending.extend((escape != Escape::None && is_counted(reg)).then_some(((id, reg), escape)));
            });
        }
        for block in &function.blocks {
            block.exit.registers(|&reg, role| {
                self.pending.extend((role == Role::Consume).then_some(((id, reg), Escape::Returned)))
            });
        }
    }

    /// A callee that pauses can borrow only what its caller saves too, which is what that needs afterwards.
    fn arguments_of_pauses(&mut self, program: &Program, id: FunctionId) {
        let function = &program.functions[id];
        let pausable_callee = |call: &Call| match call.callee {
            Callee::Function(callee) if program.functions[callee].kind != FunctionKind::Plain => Some(callee),
            _ => None,
        };
        let is_counted = |argument: &Argument| program.types[function.registers[argument.reg].ty].is_counted();
        if !function.calls().any(|call| pausable_callee(call).is_some() && call.arguments.iter().any(is_counted)) {
            return;
        }
        let liveness = Liveness::of(function, &program.types);
        for block in &function.blocks {
            for (instruction, after) in block.instructions.iter().zip(&liveness.through(block)[1..]) {
                let Op::Call(call) = &instruction.op else { continue };
                let Some(callee) = pausable_callee(call) else { continue };
                let is_saved =
                    |reg: Reg| after.contains(reg) && reg != call.to && !call.inouts().any(|inout| inout == reg);
                let pairs = call.arguments.iter().zip(&program.functions[callee].parameters);
                let unsaved = pairs.filter(|(argument, _)| !is_saved(argument.reg));
                self.pending.extend(unsaved.map(|(_, parameter)| ((callee, parameter.reg), Escape::Changed)));
            }
        }
    }
}
