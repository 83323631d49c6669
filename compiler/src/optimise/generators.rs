//! Copies a generator into the function that makes it, if that asks it for values at one place and does nothing else with it.
//!
//! The generator's variables become registers of the function, beside a number for where it stands, its *phase*:
//!
//! ```text
//! where it was made:   its parameters = the arguments; phase = unstarted
//! where it was asked:  go to the start, to the code after the last `yield`, or to the end, by the phase
//! at each `yield`:     the result = Some(the value); phase = this `yield`; go on after the asking
//! ```
//!
//! In a `for` loop the phase is usually known on each way to the asking, so its test goes, and one plain loop is left.

use super::Caller;
use super::splice::{Splice, cut, keeps_a_trace, size};
use crate::analysis::{Definitions, Liveness, Position, RegisterSet};
use crate::bytecode::*;

/// A larger generator gains less for each value, and every copy has to be compiled.
const MOST_SIZE: usize = 250;
const UNSTARTED: i64 = 0;
const ENDED: i64 = -1;
const NONE: u32 = 0;
const SOME: u32 = 1;

struct Candidate {
    generator: FunctionId,
    made_at: Position,
    asked_at: Position,
    /// The instructions that copy the generator from one register to another.
    copies: Vec<Position>,
}

pub(super) fn is_new(origin: Option<&Op>) -> bool {
    matches!(origin, Some(Op::Call(call)) if matches!(call.callee, Callee::Native(Native { name: "Generator.new", .. })))
}

/// Copies one generator, and returns whether there was one. `recursive` says which functions can come to name themselves.
pub(super) fn run(program: &mut Program, caller: &mut Caller, recursive: &[bool]) -> bool {
    let function = &program.functions[caller.id];
    let is_asking = |op: &Op| matches!(op, Op::Call(call) if matches!(call.callee, Callee::Native(Native { intrinsic: Some(Intrinsic::NextOfGenerator), .. })));
    if !function.instructions().any(|instruction| is_asking(&instruction.op)) {
        return false;
    }
    let definitions = Definitions::of(function);
    let positions =
        function.block_ids().flat_map(|id| (0..function.blocks[id].instructions.len()).map(move |at| (id, at)));
    let askings = positions.filter(|&(id, at)| is_asking(&function.blocks[id].instructions[at].op));
    let found = askings.filter_map(|at| candidate(function, &definitions, at, &program.types)).find(|found| {
        let body = &program.functions[found.generator];
        let size = size(body, MOST_SIZE);
        !recursive[found.generator.index()] && size <= MOST_SIZE && !keeps_a_trace(body) && caller.take_room(size, true)
    });
    let Some(found) = found else { return false };
    let [function, body] =
        program.functions.get_disjoint_mut([caller.id.index(), found.generator.index()]).expect("it does not recurse");
    fuse(function, body, &found, &program.types, &mut program.sites);
    true
}

fn call_at(function: &Function, (block, position): Position) -> &Call {
    let Op::Call(call) = &function.blocks[block].instructions[position].op else { unreachable!("a call stands there") };
    call
}

fn candidate(function: &Function, definitions: &Definitions, asked_at: Position, types: &[Type]) -> Option<Candidate> {
    let holders = Vec::from_iter(definitions.copies(function, call_at(function, asked_at).arguments[0].reg));
    // A report of a paused frame shows its variables, so one that holds the generator must stay.
    let is_shown = |&reg: &Reg| function.kind == FunctionKind::Pausable && function.registers[reg].name.is_some();
    let (&first, later) = holders.split_last()?;
    let TypeKind::Handle(arguments) = &types[function.registers[first].ty.index()].kind else { return None };
    let needs_reply = !types[arguments[1].index()].words.is_empty();
    if needs_reply
        || holders.iter().any(|reg| definitions.reads(*reg) != 1 || is_shown(reg))
        || !is_new(definitions.op(function, first))
    {
        return None;
    }
    let made_at = definitions.only(first)?;
    let named = definitions.op(function, call_at(function, made_at).arguments[0].reg)?;
    let &Op::Const { value: Constant::Function(generator), .. } = named else { return None };
    let copies = later.iter().filter_map(|&reg| definitions.only(reg)).collect();
    Some(Candidate { generator, made_at, asked_at, copies })
}

/// A copy of a generator, while its ways in and out are joined to the function.
struct Fusion<'a> {
    function: &'a mut Function,
    site: SiteId,
    phase: Reg,
    /// The option that the asking gives, and where the function goes on when that is `Some` and when it is `None`.
    result: Reg,
    with_value: BlockId,
    without_value: BlockId,
    /// The generator's registers that are live at its start or after any `yield`.
    saved: RegisterSet,
}

fn fuse(function: &mut Function, body: &Function, found: &Candidate, types: &[Type], sites: &mut Vec<Site>) {
    let phase = function.add_register(TypeId::INT, None);
    // The making and the copies of the generator are blanked and not removed, so that no position moves.
    let nothing = function.add_register(TypeId::UNIT, None);
    let arguments = call_at(function, found.made_at).arguments[1..].to_vec();
    for &(block, position) in found.copies.iter().chain([&found.made_at]) {
        function.blocks[block].instructions[position].op = Op::Const { to: nothing, value: Constant::Zero };
    }
    let (asking, position) = found.asked_at;
    let (Instruction { op: Op::Call(call), site, handler }, after) = cut(function, asking, position) else {
        unreachable!("a call stands at the position")
    };
    let mut splice = Splice::new(function, body);
    let parameters = Vec::from_iter(body.parameters.iter().map(|parameter| splice.register(parameter.reg)));
    let copies = splice.copy_blocks(site, sites);
    let (at_start, yields) = live_at_pauses(body, types, |reg| splice.register(reg));
    let saved = yields.iter().fold(at_start.clone(), |all, (.., live)| all.union(live));
    let (with_value, without_value) = sides_of_test(function, after, call.to).unwrap_or((after, after));
    let mut fusion = Fusion { function, site, phase, result: call.to, with_value, without_value, saved };

    let ended = fusion.connect_ends(&copies, handler);
    let mut phases = vec![(UNSTARTED, copies[0])];
    for ((block, position, live), number) in yields.into_iter().rev().zip(1..) {
        phases.push((number, fusion.connect_yield(copies[block.index()], position, number, &live)));
    }
    phases.push((ENDED, ended));
    let dispatch = if position == 0 { asking } else { fusion.function.add_block(Vec::new(), Exit::Unreachable) };
    fusion.function.blocks[asking].exit = Exit::Jump(dispatch);
    fusion.dispatch(dispatch, &phases);

    let passing =
        parameters.into_iter().zip(arguments).map(|(to, argument)| Op::Move { to, from: argument.reg }.at(site));
    let making = Vec::from_iter(passing.chain(fusion.enter_phase(UNSTARTED, &at_start)));
    let (block, position) = found.made_at;
    function.blocks[block].instructions.splice(position..position, making);
    skip_dispatch(function, phase, dispatch, &phases);
}

/// Returns what is live at the start of a generator, and each `yield` with what is live after it. A position counts the
/// instructions that are copied.
fn live_at_pauses(
    body: &Function,
    types: &[Type],
    mut rename: impl FnMut(Reg) -> Reg,
) -> (RegisterSet, Vec<(BlockId, usize, RegisterSet)>) {
    let liveness = Liveness::of(body, types);
    let mut renamed = |live: &RegisterSet| live.to_vec().into_iter().map(&mut rename).collect();
    let mut yields = Vec::new();
    for (id, block) in body.block_ids().zip(&body.blocks) {
        let live = liveness.through(block);
        let copied = block.instructions.iter().zip(&live[1..]).filter(|(each, _)| !matches!(each.op, Op::CheckStack));
        for (position, (_, after)) in copied.enumerate().filter(|(_, (each, _))| each.op.is_pause_site()) {
            yields.push((id, position, renamed(after)));
        }
    }
    (renamed(liveness.at_start(Function::ENTRY)), yields)
}

/// Returns where a block goes for `Some` and for `None`, if all it does is to test that of an option.
fn sides_of_test(function: &Function, block: BlockId, option: Reg) -> Option<(BlockId, BlockId)> {
    let Block { instructions, exit: Exit::Branch { condition, then, otherwise }, .. } = &function.blocks[block] else {
        return None;
    };
    let [
        Op::Unary { to: tag, operator: Unary::Tag, operand },
        Op::Const { to: some, value: Constant::Int(1) },
        Op::Binary { to: holds, operator: Binary::Equal, left, right },
    ] = Vec::from_iter(instructions.iter().map(|instruction| &instruction.op))[..]
    else {
        return None;
    };
    ((*operand, left, right, holds) == (option, tag, some, condition)).then_some((*then, *otherwise))
}

impl Fusion<'_> {
    /// Returns the instructions that set the phase. While the test of the phase remains, every saved register looks live,
    /// so those that are not get a placeholder. An old value there would be a second holder, and cost a copy.
    fn enter_phase(&self, phase: i64, live: &RegisterSet) -> Vec<Instruction> {
        let emptying = self.saved.minus(live).to_vec().into_iter().map(|to| Op::Const { to, value: Constant::Zero });
        emptying.chain([Op::Const { to: self.phase, value: Constant::Int(phase) }]).map(|op| op.at(self.site)).collect()
    }

    /// Leads the generator's returns to the function's code, and returns the block for a generator that has ended.
    fn connect_ends(&mut self, copies: &[BlockId], handler: Option<BlockId>) -> BlockId {
        let none = Op::Make { to: self.result, variant: NONE, fields: Vec::new() }.at(self.site);
        let ended = self.function.add_block(vec![none], Exit::Jump(self.without_value));
        for &copy in copies {
            let exit = match self.function.blocks[copy].exit {
                Exit::Return { .. } => Exit::Jump(ended),
                Exit::Unwind { .. } => handler.map_or(Exit::Unreachable, Exit::Jump),
                _ => continue,
            };
            let ending = self.enter_phase(ENDED, &RegisterSet::default());
            self.function.blocks[copy].instructions.extend(ending);
            self.function.blocks[copy].exit = exit;
        }
        ended
    }

    /// Leads a `yield` to the function's code, and returns the block of what follows it.
    fn connect_yield(&mut self, block: BlockId, position: usize, phase: i64, live: &RegisterSet) -> BlockId {
        let (Instruction { op: Op::Call(call), .. }, resumed) = cut(self.function, block, position) else {
            unreachable!("a `yield` is a call")
        };
        let some = Op::Make { to: self.result, variant: SOME, fields: vec![call.arguments[0].reg] }.at(self.site);
        let leaving = self.enter_phase(phase, live);
        self.function.blocks[block].instructions.extend([some].into_iter().chain(leaving));
        self.function.blocks[block].exit = Exit::Jump(self.with_value);
        resumed
    }

    /// Fills an empty block with the tests that lead to the block of each phase.
    fn dispatch(&mut self, mut block: BlockId, phases: &[(i64, BlockId)]) {
        let (&(_, last), others) = phases.split_last().expect("a generator can end");
        for &(phase, then) in others.iter().rev() {
            let [number, condition] = [TypeId::INT, TypeId::BOOL].map(|ty| self.function.add_register(ty, None));
            let test = [
                Op::Const { to: number, value: Constant::Int(phase) },
                Op::Binary { to: condition, operator: Binary::Equal, left: self.phase, right: number },
            ];
            let otherwise = self.function.add_block(Vec::new(), Exit::Jump(last));
            self.function.blocks[block].instructions.extend(test.map(|op| op.at(self.site)));
            self.function.blocks[block].exit = Exit::Branch { condition, then, otherwise };
            block = otherwise;
        }
    }
}

/// Leads each edge on which the phase is known past its test.
fn skip_dispatch(function: &mut Function, phase: Reg, dispatch: BlockId, phases: &[(i64, BlockId)]) {
    // For each block that has been reached, the phase at its start if that is known.
    let mut at_start: Vec<Option<Option<i64>>> = vec![None; function.blocks.len()];
    let mut at_end = vec![None; function.blocks.len()];
    let mut pending = vec![(Function::ENTRY, None)];
    while let Some((id, arriving)) = pending.pop() {
        let mut known = arriving.filter(|_| at_start[id.index()].is_none_or(|before| before == arriving));
        if at_start[id.index()].replace(known) == Some(known) {
            continue;
        }
        let block = &function.blocks[id];
        for instruction in &block.instructions {
            pending.extend(instruction.handler.map(|handler| (handler, known)));
            if let Op::Const { to, value: Constant::Int(number) } = instruction.op
                && to == phase
            {
                known = Some(number);
            }
        }
        at_end[id.index()] = known;
        if id == dispatch {
            pending.extend(phases.iter().map(|&(number, target)| (target, Some(number))));
        } else {
            block.exit.targets(|&target| pending.push((target, known)));
        }
    }
    for (block, known) in function.blocks.iter_mut().zip(at_end) {
        if let Some(&(_, known_target)) = phases.iter().find(|&&(number, _)| Some(number) == known) {
            block.exit.targets_mut(|target| *target = if *target == dispatch { known_target } else { *target });
        }
    }
}
