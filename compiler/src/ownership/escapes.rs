//! Finds the parameters whose values escape. One must stay a move if its value is stored, changed or returned, or a value
//! with one holder would be copied. The same goes for a part of it, unless the caller's hold on the whole cannot matter.

use super::borrow::sources;
use super::receivers::{Receiver, Receivers};
use crate::analysis::RegisterSet;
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

struct Flows {
    pending: Vec<(Holder, Escape)>,
    /// For each register of each function, where its value comes from.
    sources: Vec<Vec<Vec<(Holder, Way)>>>,
}

fn parameter(program: &Program, (function, position): Receiver) -> Holder {
    (function, program.functions[function].parameters[position].reg)
}

/// Returns for each register of each function whether it escapes. The `owned` parameters count as doing so.
pub(super) fn find(program: &Program, receivers: &Receivers, owned: Vec<Receiver>) -> Vec<Vec<bool>> {
    let functions = &program.functions;
    let sources = functions.iter().map(|each| vec![Vec::new(); each.registers.len()]).collect();
    let pending = owned.into_iter().map(|receiver| (parameter(program, receiver), Escape::Changed)).collect();
    let mut flows = Flows { sources, pending };
    for id in (0..functions.len() as u32).map(FunctionId) {
        flows.function(program, receivers, id);
    }
    for (one, other) in receivers.alike() {
        let [one, other] = [one, other].map(|receiver| parameter(program, receiver));
        flows.comes_from(one, other, Way::Whole);
        flows.comes_from(other, one, Way::Whole);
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
    escapes.into_iter().map(|registers| registers.into_iter().map(|escape| escape != Escape::None).collect()).collect()
}

impl Flows {
    fn comes_from(&mut self, (function, reg): Holder, source: Holder, way: Way) {
        self.sources[function.index()][reg.index()].push((source, way));
    }

    fn function(&mut self, program: &Program, receivers: &Receivers, id: FunctionId) {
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
                consumed = Escape::None;
                for (position, argument) in call.arguments.iter().enumerate() {
                    let source = (id, argument.reg);
                    match receivers.of(function, call, position) {
                        Some(receiver) => self.comes_from(parameter(program, receiver), source, Way::Argument),
                        None => self
                            .pending
                            .extend((argument.passing == Passing::Move).then_some((source, Escape::Changed))),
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
}
