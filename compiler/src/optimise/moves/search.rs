//! Follows the hole that a move would leave, to find whether anything could see it.

use foldhash::{HashMap, HashSet};

use super::failures::Failures;
use crate::analysis::Liveness;
use crate::bytecode::*;

/// All searches together take this many steps for each instruction of the program, which keeps the pass linear.
const STEPS_PER_INSTRUCTION: usize = 200;
/// A search may take this many steps even when those are spent, which is enough for one short statement.
const LEAST_STEPS: usize = 100;
/// A hole is handed to callers by at most this many fields, since a recursion could lengthen its path without end.
const MOST_FIELDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Point {
    pub(super) function: FunctionId,
    pub(super) block: BlockId,
    pub(super) position: usize,
}

/// A place that is empty, or has an empty place somewhere inside it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Hole {
    root: Reg,
    path: Vec<Projection>,
}

impl Hole {
    pub(super) fn of(place: &Place) -> Hole {
        Hole { root: place.root, path: place.projections.clone() }
    }

    /// Returns the smallest place around this one that no index leads to.
    fn before_indexes(mut self) -> Hole {
        let fields = self.path.iter().take_while(|step| matches!(step, Projection::Field { .. })).count();
        self.path.truncate(fields.min(MOST_FIELDS));
        self
    }
}

pub(super) enum Verdict {
    /// No hole is seen, as long as a failure of any of these instructions ends the run.
    Move {
        fatal: Vec<Point>,
    },
    /// An assignment replaces the value, but if its right side throws, a handler may read the place.
    ReadByHandler {
        assignment: SiteId,
        thrown_at: SiteId,
        read_at: Option<SiteId>,
    },
    Keep,
}

/// Why a search stopped.
enum Stop {
    /// The hole is seen here, or by a caller that is not known.
    Seen(Option<SiteId>),
    OutOfSteps,
}

/// What an instruction does with a hole.
enum Effect {
    Nothing,
    UsesAnotherPart,
    Sees,
    Fills {
        is_item: bool,
    },
    /// It copies the root, hole and all, to this place.
    Carries(Place),
}

/// What a walk has met.
#[derive(Default)]
struct Walk {
    is_after_error: bool,
    pending: Vec<(Point, Hole)>,
    seen: HashSet<(Point, Hole)>,
    /// The instructions that fill the hole.
    fills: Vec<SiteId>,
    /// Whether one of those stores to an item of a list or a map.
    stores_item: bool,
    /// Whether any instruction uses another part of the root.
    uses_root: bool,
    /// The instructions that can fail while there is a hole, before any error.
    failing: Vec<(Point, Hole)>,
    /// The holes that have been handed to callers.
    handed_back: HashSet<(FunctionId, Hole)>,
}

/// What the search needs to know of one function.
struct Facts<'p> {
    liveness: Liveness,
    /// The value of each register that is set once, to a constant.
    constants: HashMap<Reg, Option<&'p Constant>>,
}

pub(super) struct Search<'p> {
    program: &'p Program,
    failures: Failures,
    facts: Vec<Option<Facts<'p>>>,
    /// For each function, the direct calls of it that have `inout` arguments.
    calls: Vec<Vec<Point>>,
    /// The holes in `inout` parameters that no caller sees after an error.
    unseen_by_callers: HashSet<(FunctionId, Hole)>,
    steps: usize,
}

impl<'p> Search<'p> {
    pub(super) fn new(program: &'p Program) -> Self {
        let mut calls = vec![Vec::new(); program.functions.len()];
        let mut steps = 0;
        for (caller, function) in program.functions.iter().zip((0..).map(FunctionId)) {
            for block in caller.block_ids() {
                for (position, instruction) in caller.blocks[block].instructions.iter().enumerate() {
                    steps += STEPS_PER_INSTRUCTION;
                    if let Op::Call(call) = &instruction.op
                        && let Callee::Function(callee) = call.callee
                        && call.inouts().next().is_some()
                    {
                        calls[callee.index()].push(Point { function, block, position });
                    }
                }
            }
        }
        let facts = program.functions.iter().map(|_| None).collect();
        Search { program, failures: Failures::of(program), facts, calls, unseen_by_callers: HashSet::default(), steps }
    }

    fn instruction(&self, at: Point) -> &'p Instruction {
        &self.program.functions[at.function].blocks[at.block].instructions[at.position]
    }

    fn facts(&mut self, id: FunctionId) -> &Facts<'p> {
        let Program { functions, types, .. } = self.program;
        self.facts[id.index()].get_or_insert_with(|| {
            let function = &functions[id];
            let mut constants: HashMap<_, _> = function.parameters.iter().map(|each| (each.reg, None)).collect();
            for Instruction { op, .. } in function.instructions() {
                let value = if let Op::Const { value, .. } = op { Some(value) } else { None };
                op.registers(|&reg, role| {
                    if matches!(role, Role::Write | Role::Update) {
                        constants.entry(reg).and_modify(|known| *known = None).or_insert(value);
                    }
                });
            }
            Facts { liveness: Liveness::of(function, types), constants }
        })
    }

    /// Judges the move of a place by the instruction that reads it.
    pub(super) fn judge(&mut self, at: Point, hole: Hole) -> Verdict {
        self.steps = self.steps.max(LEAST_STEPS);
        let read = self.instruction(at);
        let is_operand = hole.path.is_empty();
        let is_item = hole.path.iter().any(|step| step.index().is_some());

        let mut walk = Walk::default();
        if is_operand && read.handler.is_some() {
            walk.failing.push((at, hole.clone()));
        }
        match self.written(read, at.function, hole) {
            Some(hole) => walk.pending.push((Point { position: at.position + 1, ..at }, hole)),
            None => walk.fills.push(read.site),
        }
        if self.run(&mut walk).is_err() {
            return Verdict::Keep;
        }
        // Taking an item out of a list that has another holder copies the list. Only a store would do so anyway.
        if is_item && !walk.stores_item {
            return Verdict::Keep;
        }
        let is_needed_on_error = |this: &mut Self, (at, hole): &(Point, Hole)| {
            let failing = this.instruction(*at);
            this.facts(at.function).liveness.in_handler(failing).contains(hole.root)
        };
        walk.failing.retain(|failing| is_needed_on_error(self, failing));
        // A root that nothing needs any more gives its value up as it is.
        if !walk.uses_root && walk.failing.is_empty() {
            return Verdict::Keep;
        }
        self.judge_handlers(read.site, walk)
    }

    fn judge_handlers(&mut self, read: SiteId, walk: Walk) -> Verdict {
        let assignment = walk.fills.iter().copied().find(|&fill| self.is_inside(read, fill));
        let mut fatal = Vec::new();
        let mut after_error = Walk { is_after_error: true, ..Walk::default() };
        for (at, hole) in walk.failing {
            let failing = self.instruction(at);
            let handler = failing.handler.expect("it can fail");
            after_error.pending.push((Point { block: handler, position: 0, ..at }, hole));
            match (self.run(&mut after_error), assignment) {
                (Ok(()), _) => {}
                (Err(_), Some(_)) if !self.failures.can_throw(failing) => {
                    fatal.push(at);
                    after_error = Walk { is_after_error: true, ..Walk::default() };
                }
                (Err(Stop::Seen(read_at)), Some(assignment)) => {
                    return Verdict::ReadByHandler { assignment, thrown_at: failing.site, read_at };
                }
                (Err(_), _) => return Verdict::Keep,
            }
        }
        self.unseen_by_callers.extend(after_error.handed_back);
        Verdict::Move { fatal }
    }

    /// Whether a site, or a call that it was inlined at, stands inside the source of another.
    fn is_inside(&self, inner: SiteId, outer: SiteId) -> bool {
        let sites = &self.program.sites;
        let outer = sites[outer].span;
        let mut spans = std::iter::successors(Some(inner), |&site| sites[site].caller).map(|site| sites[site].span);
        spans.any(|span| outer.start <= span.start && span.end <= outer.end)
    }

    fn run(&mut self, walk: &mut Walk) -> Result<(), Stop> {
        while let Some((at, hole)) = walk.pending.pop() {
            let is_dead = at.position == 0 && !self.facts(at.function).liveness.at_start(at.block).contains(hole.root);
            if !is_dead && walk.seen.insert((at, hole.clone())) {
                self.rest_of_block(at, hole, walk)?;
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), Stop> {
        self.steps = self.steps.checked_sub(1).ok_or(Stop::OutOfSteps)?;
        Ok(())
    }

    fn rest_of_block(&mut self, from: Point, mut hole: Hole, walk: &mut Walk) -> Result<(), Stop> {
        let block = &self.program.functions[from.function].blocks[from.block];
        for (position, instruction) in block.instructions.iter().enumerate().skip(from.position) {
            self.step()?;
            let at = Point { position, ..from };
            match self.effect(&instruction.op, at.function, &hole) {
                Effect::Nothing => {}
                Effect::UsesAnotherPart => walk.uses_root = true,
                // A store cannot fail where the hole has been found.
                Effect::Fills { is_item } => {
                    walk.uses_root = true;
                    walk.stores_item |= is_item;
                    walk.fills.push(instruction.site);
                    return Ok(());
                }
                Effect::Carries(Place { root, projections }) if walk.is_after_error => {
                    let carried = Hole { root, path: [projections, hole.path.clone()].concat() }.before_indexes();
                    walk.pending.push((Point { position: position + 1, ..at }, carried));
                }
                Effect::Sees | Effect::Carries(_) => return Err(Stop::Seen(Some(instruction.site))),
            }
            match instruction.handler {
                Some(block) if walk.is_after_error => {
                    walk.pending.push((Point { block, position: 0, ..at }, hole.clone()))
                }
                Some(_) => walk.failing.push((at, hole.clone())),
                None => {}
            }
            let Some(rest) = self.written(instruction, at.function, hole) else {
                walk.fills.push(instruction.site);
                return Ok(());
            };
            hole = rest;
        }
        self.step()?;
        let mut is_handed_on = false;
        block.exit.registers(|&reg, _| is_handed_on |= reg == hole.root);
        match &block.exit {
            Exit::Unwind { inouts } if is_handed_on => return self.hand_back(from.function, inouts, hole, walk),
            _ if is_handed_on => return Err(Stop::Seen(block.instructions.last().map(|last| last.site))),
            exit => exit.targets(|&block| walk.pending.push((Point { block, position: 0, ..from }, hole.clone()))),
        }
        Ok(())
    }

    /// Goes on in the handler of each call of a function that fails with a hole in an `inout` parameter.
    fn hand_back(&mut self, function: FunctionId, inouts: &[Reg], hole: Hole, walk: &mut Walk) -> Result<(), Stop> {
        if self.program.functions[function].is_called_through_value() {
            return Err(Stop::Seen(None));
        }
        let key = (function, hole.before_indexes());
        if self.unseen_by_callers.contains(&key) || !walk.handed_back.insert(key.clone()) {
            return Ok(());
        }
        let Hole { root, path } = key.1;
        let number = inouts.iter().position(|&reg| reg == root).expect("the exit hands it back");
        for index in 0..self.calls[function.index()].len() {
            self.step()?;
            let at = self.calls[function.index()][index];
            if let Instruction { op: Op::Call(call), handler: Some(block), .. } = self.instruction(at) {
                let root = call.inouts().nth(number).expect("the call has each `inout` argument");
                walk.pending.push((Point { block: *block, position: 0, ..at }, Hole { root, path: path.clone() }));
            }
        }
        Ok(())
    }

    /// Returns where the hole is after the instruction has set its registers, or `None` if it has set the root.
    fn written(&mut self, instruction: &Instruction, function: FunctionId, mut hole: Hole) -> Option<Hole> {
        let constants = &self.facts(function).constants;
        let mut is_filled = false;
        instruction.op.registers(|&reg, role| {
            is_filled |= reg == hole.root && role == Role::Write;
            let is_changed = matches!(role, Role::Write | Role::Update) && constants[&reg].is_none();
            if let Some(stale) = hole.path.iter().position(|step| is_changed && step.index() == Some(reg)) {
                hole.path.truncate(stale);
            }
        });
        (!is_filled).then_some(hole)
    }

    fn effect(&mut self, op: &Op, function: FunctionId, hole: &Hole) -> Effect {
        let uses = op.reads_of(hole.root);
        match op {
            _ if uses == 0 => Effect::Nothing,
            _ if uses > 1 => Effect::Sees,
            Op::Unary { operator: Unary::Tag, .. } if !hole.path.is_empty() => Effect::UsesAnotherPart,
            Op::Move { to, .. } => Effect::Carries(Place::whole(*to)),
            Op::Store { place, from } if *from == hole.root => Effect::Carries(place.clone()),
            Op::Load { place, .. } | Op::Take { place, .. } | Op::Store { place, .. } if place.root == hole.root => {
                let constants = &self.facts(function).constants;
                let value = |step: &Projection| constants.get(&step.index()?).copied().flatten();
                let is_same = |a, b| a == b || value(a).is_some_and(|a| Some(a) == value(b));
                match place.projections.iter().zip(&hole.path).find(|&(a, b)| !is_same(a, b)) {
                    Some((Projection::Field { .. }, _)) => Effect::UsesAnotherPart,
                    None if matches!(op, Op::Store { .. }) && place.projections.len() <= hole.path.len() => {
                        Effect::Fills { is_item: place.can_fail() }
                    }
                    _ => Effect::Sees,
                }
            }
            _ => Effect::Sees,
        }
    }
}
