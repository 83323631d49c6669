//! Decides what each pause site of a durable program saves: what is live there, and the other variables in scope.
//!
//! Those others are *kept*, because an edit may come to use them. A variable is not kept once its value has been moved to
//! where it may be changed, since a second holder would make that change copy it. Plain functions and the library keep none.

use std::collections::BTreeSet;

use super::gates::is_gate;
use super::holes::Holes;
use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::source_map::{InScope, Pause, SourceMap};
use crate::bytecode::*;
use crate::optimise::{Changed, changed_values};

/// A site keeps at most this many variables, the latest first. More would make a long function slow to compile.
const MOST_KEPT: usize = 256;

/// What is known at one point of a function.
#[derive(Clone, Default)]
struct Facts {
    /// The variables that have been given a value on every path, and have not lost it to a move.
    held: RegisterSet,
    holes: Holes,
}

/// This must follow every pass that adds a pause site.
pub(crate) fn plan_pauses(program: &mut Program) {
    let mut map = program.source_map.take().expect("a durable program has a source map");
    let changed = changed_values(program);
    let changing = changing_types(program, &changed);
    let mut plans = Vec::new();
    for (function, id) in program.functions.iter().zip((0..).map(FunctionId)) {
        if function.kind != FunctionKind::Plain {
            let liveness = Liveness::of(function, &program.types);
            plans.push((
                id,
                Planner { program, id, function, liveness, changed: &changed, changing: &changing, map: &map }.pauses(),
            ));
        }
    }
    for (id, pauses) in plans {
        apply(&mut program.functions[id], id, pauses, &mut program.sites, &mut map);
    }
    program.source_map = Some(map);
}

/// Returns for each type whether it holds a list or a map of a type that some code changes in place.
fn changing_types(program: &Program, changed: &Changed<'_>) -> Vec<bool> {
    let mut holders = vec![Vec::new(); program.types.len()];
    for (ty, holder) in program.types.iter().zip(0..) {
        let parts = match &ty.kind {
            &TypeKind::List(item) | &TypeKind::Map(_, item) => vec![item],
            TypeKind::Aggregate(aggregate) => {
                aggregate.variants.iter().flat_map(|it| &it.fields).map(|it| it.ty).collect()
            }
            _ => Vec::new(),
        };
        for part in parts {
            holders[part.index()].push(TypeId(holder));
        }
    }
    let mut pending = Vec::new();
    for (function, id) in
        program.functions.iter().zip((0..).map(FunctionId)).filter(|(it, _)| it.origin == Origin::Script)
    {
        let registers = function.registers.iter().zip((0..).map(Reg)).filter(|&(_, reg)| changed.has(id, reg));
        let is_container = |ty: &TypeId| matches!(program.types[*ty].kind, TypeKind::List(_) | TypeKind::Map(..));
        pending.extend(registers.map(|(register, _)| register.ty).filter(is_container));
    }
    let mut changing = vec![false; program.types.len()];
    while let Some(ty) = pending.pop() {
        if !std::mem::replace(&mut changing[ty.index()], true) {
            pending.append(&mut holders[ty.index()]);
        }
    }
    changing
}

/// Keeps the variables alive across their sites, and gives each site a number of its own.
fn apply(function: &mut Function, id: FunctionId, pauses: Vec<Pause>, sites: &mut Vec<Site>, map: &mut SourceMap) {
    let absent = pauses.iter().any(|pause| !pause.kept.is_empty()).then(|| function.add_register(TypeId::INT, None));
    let mut pauses = pauses.into_iter();
    for block in &mut function.blocks {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if !instruction.op.is_pause_site() {
                block.instructions.push(instruction);
                continue;
            }
            // The pause sites of a simulation share the sites of their steps.
            if map.pauses.contains_key(&instruction.site) {
                instruction.site = SiteId::push(sites, sites[instruction.site]);
            }
            let (site, pause) = (instruction.site, pauses.next().expect("the sites were found in this order"));
            block.instructions.push(instruction);
            block.instructions.extend(pause.kept.iter().copied().chain(absent).map(|reg| Op::Keep(reg).at(site)));
            map.pauses.insert(site, pause);
        }
    }
    if let Some(to) = absent {
        let start = Op::Const { to, value: Constant::Int(0) }.at(function.site);
        function.blocks[Function::ENTRY].instructions.insert(0, start);
    }
    map.functions.get_mut(&id).expect("every function has been lowered").absent = absent;
}

struct Planner<'a> {
    program: &'a Program,
    id: FunctionId,
    function: &'a Function,
    liveness: Liveness,
    changed: &'a Changed<'a>,
    changing: &'a [bool],
    map: &'a SourceMap,
}

impl Planner<'_> {
    /// Returns the pause sites in the order of their blocks.
    fn pauses(&self) -> Vec<Pause> {
        let mut pauses = Vec::new();
        for (block, facts) in self.function.blocks.iter().zip(self.facts_at_starts()) {
            let mut facts = facts.unwrap_or_default();
            let live = self.liveness.through(block);
            for (position, instruction) in block.instructions.iter().enumerate() {
                let after = &live[position + 1];
                self.give_up(instruction, after, &mut facts);
                if instruction.op.is_pause_site() {
                    pauses.push(self.pause(&block.instructions[position..], after, &facts));
                }
                self.succeed(instruction, after, &mut facts);
            }
        }
        // A variable that one site keeps is live at the sites before it, and so is saved there too.
        self.add_kept_for_later(&mut pauses);
        pauses
    }

    fn facts_at_starts(&self) -> Vec<Option<Facts>> {
        let held = self.function.parameters.iter().map(|parameter| parameter.reg).collect();
        let mut at_start = vec![None; self.function.blocks.len()];
        at_start[Function::ENTRY.index()] = Some(Facts { held, holes: Holes::default() });
        let mut pending = BTreeSet::from([Function::ENTRY]);
        while let Some(id) = pending.pop_first() {
            let block = &self.function.blocks[id];
            let mut facts = at_start[id.index()].clone().unwrap_or_default();
            let mut flow = |facts: &Facts, target: BlockId| {
                if join(&mut at_start[target.index()], facts) {
                    pending.insert(target);
                }
            };
            for (instruction, after) in block.instructions.iter().zip(&self.liveness.through(block)[1..]) {
                self.give_up(instruction, after, &mut facts);
                if let Some(handler) = instruction.handler {
                    flow(&facts, handler);
                }
                self.succeed(instruction, after, &mut facts);
            }
            block.exit.targets(|&target| flow(&facts, target));
        }
        at_start
    }

    /// Follows what an instruction takes over, whether or not it then fails.
    fn give_up(&self, instruction: &Instruction, after: &RegisterSet, facts: &mut Facts) {
        instruction.op.registers(|&reg, role| {
            if role == Role::Consume && !after.contains(reg) && self.may_be_changed(reg, &instruction.op) {
                facts.held.remove(reg);
            }
        });
    }

    fn may_be_changed(&self, reg: Reg, taker: &Op) -> bool {
        let is_counted = self.program.types[self.function.registers[reg].ty].is_counted();
        is_counted
            && match taker {
                Op::Move { to, .. } | Op::Make { to, .. } => self.changed.has(self.id, *to),
                Op::Call(call) if !matches!(call.callee, Callee::Native(_)) => (0..call.arguments.len())
                    .any(|at| call.arguments[at].reg == reg && self.changed.by_callee(self.function, call, at)),
                // Whoever gets a value that was built in place, or one of such a type, is likely to go on building it.
                Op::Call(_) => self.changed.has(self.id, reg) || self.changing[self.function.registers[reg].ty.index()],
                _ => self.changed.has(self.id, reg),
            }
    }

    fn succeed(&self, instruction: &Instruction, after: &RegisterSet, facts: &mut Facts) {
        let is_placeholder = matches!(instruction.op, Op::Const { value: Constant::Zero, .. });
        instruction.op.registers(|&reg, role| match role {
            Role::Write if is_placeholder => facts.held.remove(reg),
            Role::Write if self.function.registers[reg].name.is_some() => facts.held.insert(reg),
            _ => {}
        });
        facts.holes.after(instruction, self.function, &self.program.types, &self.program.sites);
        for hole in facts.holes.iter().filter(|hole| !after.contains(hole.reg)) {
            facts.held.remove(hole.reg);
        }
        facts.holes.retain(|reg| after.contains(reg));
    }

    /// `rest` starts with the site's own instruction.
    fn pause(&self, rest: &[Instruction], after: &RegisterSet, facts: &Facts) -> Pause {
        let instruction = &rest[0];
        let mut needed = after.union(&self.liveness.in_handler(instruction));
        let mut spare = facts.held.minus(&needed);
        let mut returned = Vec::new();
        instruction.op.registers(|&reg, role| {
            if matches!(role, Role::Write | Role::Update) {
                needed.remove(reg);
                spare.remove(reg);
                returned.push(self.function.registers[reg].ty);
            }
        });
        let (operation, callee) = operation(rest);
        let holes = facts.holes.iter().filter(|hole| needed.contains(hole.reg)).cloned().collect();
        Pause { operation, callee, returned, needed: needed.to_vec(), kept: self.kept(instruction.site, &spare), holes }
    }

    fn kept(&self, site: SiteId, spare: &RegisterSet) -> Vec<Reg> {
        let is_plain = !self.map.functions[&self.id].is_pausable && self.function.kind == FunctionKind::Pausable;
        if is_plain || self.function.origin != Origin::Script {
            return Vec::new();
        }
        let variables = self.map.in_scope(site).take(MOST_KEPT).filter_map(|in_scope| match in_scope {
            InScope::Variable(reg) => Some(reg),
            InScope::Defer(_) | InScope::HiddenState => None,
        });
        variables.filter(|&reg| spare.contains(reg) && !self.is_empty(reg)).collect()
    }

    fn is_empty(&self, reg: Reg) -> bool {
        self.program.types[self.function.registers[reg].ty].words.is_empty()
    }

    fn add_kept_for_later(&self, pauses: &mut [Pause]) {
        if pauses.iter().all(|pause| pause.kept.is_empty()) {
            return;
        }
        let mut keeping = self.function.clone();
        let mut kept = pauses.iter().map(|pause| &pause.kept);
        for block in &mut keeping.blocks {
            for instruction in std::mem::take(&mut block.instructions) {
                let own = if instruction.op.is_pause_site() { kept.next() } else { None };
                let site = instruction.site;
                block.instructions.push(instruction);
                block.instructions.extend(own.into_iter().flatten().map(|&reg| Op::Keep(reg).at(site)));
            }
        }
        for (pause, site) in pauses.iter_mut().zip(crate::weave::pause_sites(&keeping, &self.program.types)) {
            let needed = RegisterSet::from_iter(pause.needed.iter().copied());
            pause.kept = site.saved.into_iter().filter(|&reg| !needed.contains(reg)).collect();
        }
    }
}

/// Merges the facts of one more path into a block, and returns whether that has changed them.
fn join(known: &mut Option<Facts>, more: &Facts) -> bool {
    let Some(known) = known else {
        *known = Some(more.clone());
        return true;
    };
    let lost = known.held.minus(&more.held);
    known.held = known.held.minus(&lost);
    known.holes.join(&more.holes) | (lost.len() > 0)
}

/// Returns the name of what a site does, and the function that it calls. A gate goes by the call that follows it.
fn operation(rest: &[Instruction]) -> (String, Option<FunctionId>) {
    let Op::Call(call) = &rest[0].op else { return ("tick".into(), None) };
    match call.callee {
        Callee::Function(callee) => ("call".into(), Some(callee)),
        Callee::Value => ("call value".into(), None),
        Callee::Yield | Callee::Preempt => ("yield".into(), None),
        Callee::Native(_) if is_gate(call) => (format!("before {}", operation(&rest[1..]).0), None),
        Callee::Native(native) => (native.name.into(), None),
    }
}
