//! Finds the parameters whose values escape, and so must stay moves.
//!
//! A lent value keeps its caller as a holder for the whole call. That must not make a second holder of anything that is
//! changed meanwhile, since that would be copied. So this follows each value forward: into the variables that it or a part
//! of it is copied to, the collections that it is stored in, and the results of the calls that it is passed to.

use super::borrow::sources;
use super::receivers::{Receiver, Receivers};
use crate::analysis::RegisterSet;
use crate::bytecode::*;

/// The most that happens to the value of a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Escape {
    None,
    /// It is stored or returned, so a move saves a retain.
    Kept,
    /// It is changed, though none of the values in it is.
    Changed,
    ChangedInside,
}

/// How a value comes from its source.
#[derive(Clone, Copy)]
enum Way {
    Whole,
    /// It is a field, an item or a map's value of the source.
    Part,
    /// It is a collection or a record that the source has been stored in.
    Container,
    /// A call that was passed the source has given it back, so the two may share any part.
    Result,
}

impl Way {
    /// Returns what it means for the source that this happens to the value.
    fn back(self, escape: Escape) -> Escape {
        match (self, escape) {
            (Way::Whole, _) => escape,
            (_, Escape::ChangedInside) | (Way::Part | Way::Result, Escape::Changed) => Escape::ChangedInside,
            _ => Escape::None,
        }
    }
}

type Holder = (FunctionId, Reg);

struct Flows {
    pending: Vec<(Holder, Escape)>,
    /// For each register of each function, where its value comes from, and the most that is known to happen to it.
    sources: Vec<Vec<Vec<(Holder, Way)>>>,
    escapes: Vec<Vec<Escape>>,
}

fn parameter(program: &Program, (function, position): Receiver) -> Holder {
    (function, program.functions[function].parameters[position].reg)
}

/// Returns for each register of each function whether it escapes. The `owned` parameters count as doing so.
pub(super) fn find(program: &Program, receivers: &Receivers, owned: Vec<Receiver>) -> Vec<Vec<bool>> {
    let functions = &program.functions;
    let mut flows = Flows {
        pending: owned.into_iter().map(|receiver| (parameter(program, receiver), Escape::Kept)).collect(),
        sources: functions.iter().map(|each| vec![Vec::new(); each.registers.len()]).collect(),
        escapes: functions.iter().map(|each| vec![Escape::None; each.registers.len()]).collect(),
    };
    let ids = || (0..functions.len() as u32).map(FunctionId);
    for id in ids() {
        flows.function(program, receivers, id);
    }
    for (one, other) in receivers.alike() {
        let [one, other] = [one, other].map(|receiver| parameter(program, receiver));
        flows.comes_from(one, other, Way::Whole);
        flows.comes_from(other, one, Way::Whole);
    }
    flows.spread();
    for id in ids() {
        flows.aliases(program, id);
    }
    flows.spread();
    flows.escapes.into_iter().map(|all| all.into_iter().map(|escape| escape != Escape::None).collect()).collect()
}

impl Flows {
    fn comes_from(&mut self, (function, reg): Holder, source: Holder, way: Way) {
        self.sources[function.index()][reg.index()].push((source, way));
    }

    fn spread(&mut self) {
        while let Some(((function, reg), escape)) = self.pending.pop() {
            let known = &mut self.escapes[function.index()][reg.index()];
            if *known < escape {
                *known = escape;
                let sources = &self.sources[function.index()][reg.index()];
                self.pending.extend(sources.iter().map(|&(source, way)| (source, way.back(escape))));
            }
        }
    }

    fn function(&mut self, program: &Program, receivers: &Receivers, id: FunctionId) {
        let function = &program.functions[id];
        let is_counted = |reg: Reg| program.types[function.registers[reg].ty].is_counted();
        let parameters: RegisterSet = function.parameters.iter().map(|each| each.reg).collect();
        let mut flows = Vec::new();
        for Instruction { op, .. } in function.instructions() {
            let (mut consumed, mut updated) = (Escape::None, Escape::Changed);
            match (op, sources(op, function, &program.types)) {
                (_, Some((to, from))) => {
                    let is_part =
                        op.lends_result() && !matches!(op, Op::Load { place, .. } if place.projections.is_empty());
                    flows.extend(from.into_iter().map(|from| (to, from, if is_part { Way::Part } else { Way::Whole })));
                }
                (Op::Call(call), _) => self.call(program, receivers, id, call),
                _ => {
                    consumed = Escape::Kept;
                    flows.extend(stored_by(op).into_iter().map(|(container, part)| (container, part, Way::Container)));
                    if matches!(op, Op::Take { .. })
                        || matches!(op, Op::Store { place, .. } if place.projections.len() > 1)
                    {
                        updated = Escape::ChangedInside;
                    }
                }
            }
            op.registers(|&reg, role| {
                let escape = match role {
                    Role::Consume => consumed,
                    Role::Update => updated,
                    Role::Write if parameters.contains(reg) => Escape::Kept,
                    Role::Read | Role::Write => Escape::None,
                };
                self.pending.extend((escape != Escape::None && is_counted(reg)).then_some(((id, reg), escape)));
            });
        }
        for (to, from, way) in flows.into_iter().filter(|&(to, from, _)| is_counted(to) && is_counted(from)) {
            self.comes_from((id, to), (id, from), way);
        }
        for block in &function.blocks {
            block.exit.registers(|&reg, role| {
                self.pending.extend((role == Role::Consume).then_some(((id, reg), Escape::Kept)))
            });
        }
    }

    fn call(&mut self, program: &Program, receivers: &Receivers, id: FunctionId, call: &Call) {
        let function = &program.functions[id];
        let is_counted = |reg: &Reg| program.types[function.registers[*reg].ty].is_counted();
        // What the call gives back goes through its result, so that there are as many flows as arguments.
        for inout in call.inouts().filter(is_counted) {
            self.comes_from((id, inout), (id, call.to), Way::Container);
        }
        let gives_back = is_counted(&call.to) || call.inouts().any(|inout| is_counted(&inout));
        for (position, argument) in call.arguments.iter().enumerate().filter(|(_, each)| is_counted(&each.reg)) {
            let source = (id, argument.reg);
            match receivers.of(function, call, position) {
                Some(receiver) => self.comes_from(parameter(program, receiver), source, Way::Whole),
                // What takes it may be another task.
                None if argument.passing == Passing::Move => self.pending.push((source, Escape::ChangedInside)),
                None => {}
            }
            // A native copies the top of what it is lent, as `slice` does, and shares only what is inside.
            if gives_back {
                let way = if let Callee::Native(_) = call.callee { Way::Container } else { Way::Result };
                self.comes_from((id, call.to), source, way);
            }
        }
    }

    /// One argument can be a part of another, as in `f(state, state.items)`. If the part is changed, the whole must go first.
    fn aliases(&mut self, program: &Program, id: FunctionId) {
        /// With more parameters than this, comparing each pair would take too long.
        const MOST_PARAMETERS: usize = 32;
        let function = &program.functions[id];
        let moved = function.parameters.iter().take(MOST_PARAMETERS).filter(|each| each.passing == Passing::Move);
        let type_of = |parameter: &Argument| function.registers[parameter.reg].ty;
        for changed in moved.clone().filter(|each| self.escapes[id.index()][each.reg.index()] >= Escape::Changed) {
            let wholes = moved.clone().filter(|whole| may_hold(type_of(whole), type_of(changed), &program.types));
            self.pending.extend(wholes.map(|whole| ((id, whole.reg), Escape::Kept)));
        }
    }
}

/// Returns each register that an instruction stores in another, after that other.
fn stored_by(op: &Op) -> Vec<(Reg, Reg)> {
    match op {
        Op::Push { list, item } => vec![(*list, *item)],
        Op::Store { place, from } => vec![(place.root, *from)],
        Op::Make { to, fields, .. } => fields.iter().map(|&field| (*to, field)).collect(),
        _ => Vec::new(),
    }
}

/// Returns whether a value of one type can be or hold one of another. A type of very many parts is taken to.
fn may_hold(whole: TypeId, part: TypeId, types: &[Type]) -> bool {
    const MOST_PARTS: usize = 64;
    let mut seen = vec![whole];
    let mut next = 0;
    while let Some(&ty) = seen.get(next) {
        if ty == part || seen.len() > MOST_PARTS {
            return true;
        }
        next += 1;
        let inner = match &types[ty.index()].kind {
            &TypeKind::List(item) => vec![item],
            &TypeKind::Map(key, value) => vec![key, value],
            TypeKind::Aggregate(made) => {
                made.variants.iter().flat_map(|each| &each.fields).map(|field| field.ty).take(MOST_PARTS + 1).collect()
            }
            _ => Vec::new(),
        };
        for ty in inner {
            if !seen.contains(&ty) {
                seen.push(ty);
            }
        }
    }
    false
}
