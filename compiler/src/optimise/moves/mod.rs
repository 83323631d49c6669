//! Moves a value that is about to be changed out of its place, if nothing reads the place before it is replaced.
//!
//! Liveness knows only whole registers and only one function. So `s.items` would keep a second holder in
//! `s = State(items: grow(s.items), ..s)`, and `self.items` would in `self.items = grow(self.items)`, since an `inout`
//! parameter is handed back on an error. A value with two holders is copied when it changes.
//!
//! [`changed`] finds the values for which that matters. For each read of one, [`search`] follows the *hole* that a move
//! would leave, along every path, and into the handlers of the callers.

pub(super) mod changed;
mod failures;
mod search;

use foldhash::HashMap;

use self::search::{Hole, Point, Search, Verdict};
use crate::bytecode::*;
use crate::diagnostic::Diagnostic;

/// A read that may become a move.
struct Candidate {
    at: Point,
    /// A place without projections is an operand that the instruction takes over.
    place: Place,
}

/// Returns a warning for each assignment that still has to copy.
pub(super) fn move_what_is_replaced(
    program: &mut Program,
    natives: &dyn Fn(&str) -> Option<Native>,
) -> Vec<Diagnostic> {
    let candidates = candidates(program);
    if candidates.is_empty() {
        return Vec::new();
    }
    let mut search = Search::new(program);
    let (mut moves, mut fatal, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for candidate in candidates {
        match search.judge(candidate.at, Hole::of(&candidate.place)) {
            Verdict::Move { fatal: more } => {
                moves.push(candidate);
                fatal.extend(more);
            }
            Verdict::ReadByHandler { assignment, thrown_at, read_at } => {
                warnings.extend(copy_warning(program, assignment, thrown_at, read_at));
            }
            Verdict::Keep => {}
        }
    }
    fatal.sort();
    fatal.dedup();
    end_run_on_failure(program, &fatal, natives);
    // The last comes first, so that an insertion moves no position that is still needed.
    for candidate in moves.into_iter().rev() {
        make_move(program, candidate);
    }
    warnings
}

/// Returns the reads of counted values that go on to be changed, in the order of the program.
fn candidates(program: &Program) -> Vec<Candidate> {
    let changed = changed::find(program);
    let mut candidates = Vec::new();
    for (function, id) in program.functions.iter().zip((0..).map(FunctionId)) {
        for block in function.block_ids() {
            for (position, Instruction { op, .. }) in function.blocks[block].instructions.iter().enumerate() {
                let mut add = |place: Place| {
                    if op.reads_of(place.root) == 1 && !function.registers[place.root].borrowed {
                        candidates.push(Candidate { at: Point { function: id, block, position }, place });
                    }
                };
                match op {
                    Op::Load { to, place } if changed.has(id, *to) && *to != place.root => add(place.clone()),
                    Op::Move { to, from } if changed.has(id, *to) && to != from => add(Place::whole(*from)),
                    Op::Call(call) => {
                        for (position, argument) in call.arguments.iter().enumerate() {
                            if argument.passing == Passing::Move && changed.by_callee(function, call, position) {
                                add(Place::whole(argument.reg));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    candidates
}

fn make_move(program: &mut Program, Candidate { at, place }: Candidate) {
    let function = &mut program.functions[at.function];
    let from = place.root;
    if !place.projections.is_empty() {
        let op = &mut function.blocks[at.block].instructions[at.position].op;
        if let Op::Load { to, .. } = *op {
            *op = Op::Take { to, place };
        }
        return;
    }
    let to = function.add_register(function.registers[from].ty, None);
    let instructions = &mut function.blocks[at.block].instructions;
    // Moves of the instruction's other operands may have been put before it already.
    let reads = |instruction: &Instruction| instruction.op.consumes(from);
    let position = at.position + instructions[at.position..].iter().position(reads).expect("the instruction is there");
    let Instruction { op, site, .. } = &mut instructions[position];
    op.registers_mut(|reg, role| *reg = if *reg == from && role == Role::Consume { to } else { *reg });
    let emptying = [Op::Move { to, from }, Op::Const { to: from, value: Constant::Zero }].map(|op| op.at(*site));
    instructions.splice(position..position, emptying);
}

/// Each of these instructions fails only if a value passes the limit on its size. A handler would then see a hole, so
/// the run ends instead, as it would if the memory for a copy were lacking.
fn end_run_on_failure(program: &mut Program, points: &[Point], natives: &dyn Fn(&str) -> Option<Native>) {
    let mut detours: HashMap<(FunctionId, BlockId), BlockId> = HashMap::default();
    for at in points {
        let function = &mut program.functions[at.function];
        let Instruction { site, handler: Some(handler), .. } = function.blocks[at.block].instructions[at.position]
        else {
            continue;
        };
        let detour = *detours.entry((at.function, handler)).or_insert_with(|| {
            let callee = Callee::Native(natives("failure.fatal").expect("the VM has this native"));
            let to = function.add_register(TypeId::UNIT, None);
            let call = Call { to, callee, arguments: Vec::new(), pausable: false, releases: Vec::new() };
            function.add_block(vec![Op::Call(Box::new(call)).at(site)], Exit::Jump(handler))
        });
        function.blocks[at.block].instructions[at.position].handler = Some(detour);
    }
}

fn copy_warning(
    program: &Program,
    assignment: SiteId,
    thrown_at: SiteId,
    read_at: Option<SiteId>,
) -> Option<Diagnostic> {
    let is_in_script = |site: &SiteId| program.functions[program.sites[*site].function].origin == Origin::Script;
    let in_script = |site| {
        let callers = std::iter::successors(Some(site), |&site: &SiteId| program.sites[site].caller);
        callers.into_iter().find(is_in_script).map(|site| program.sites[site].span)
    };
    let span = program.sites[Some(assignment).filter(is_in_script)?].span;
    let mut warning =
        Diagnostic::warning("this assignment copies the old value each time, to keep it in case of an error", span);
    if let Some(thrown_at) = in_script(thrown_at) {
        warning = warning.also(thrown_at, "this can throw");
    }
    warning = match read_at.and_then(in_script) {
        Some(read_at) => warning.also(read_at, "the old value can then be used here"),
        None => warning.label("whoever calls this function as a value gets the old value back"),
    };
    Some(
        warning
            .help("change it in place, through an `inout` parameter; to keep the copy, make it in a `let` of its own"),
    )
}
