//! Makes bytecode smaller and faster before it is woven, so that both engines gain and count their ticks alike.
//!
//! These passes decide what a function calls and what it allocates. None of them adds or removes a pause site, or changes
//! which variables are live at one. What is left to do on single words is done by the JIT, and only for hot code.

mod closures;
mod generators;
mod inline;
mod literals;
mod moves;
mod records;
mod repeats;
mod reuse;
mod splice;
mod ticks;
mod tidy;
mod unused;

pub(crate) use moves::changed::{Changed, find as changed_values};
pub(crate) use tidy::tidy;

use crate::analysis::cycles::{self, Cycles};
use crate::bytecode::{Callee, Function, FunctionId, FunctionKind, Native, Op, Program};
use crate::diagnostic::Diagnostic;
use crate::passes::Pass;

/// What one copy shows makes others possible, as when a generator calls a closure. Each round looks at the whole function.
const MOST_ROUNDS: usize = 16;
/// The most that one function grows by, and the part of that which is kept for its loops. This keeps the passes linear.
const MOST_GROWTH: usize = 3000;
const GROWTH_FOR_LOOPS: usize = 2000;

/// The function that is being optimised.
struct Caller {
    id: FunctionId,
    /// Whether it is likely to be called many times.
    is_repeated: bool,
    /// By how many more instructions it may grow.
    room: usize,
}

impl Caller {
    /// Takes room for a copy of this size, if there is enough.
    fn take_room(&mut self, size: usize, is_in_loop: bool) -> bool {
        let has_room = self.room >= size + if is_in_loop { 0 } else { GROWTH_FOR_LOOPS };
        self.room -= if has_room { size } else { 0 };
        has_room
    }
}

/// Returns warnings about copies that it could not avoid.
pub(crate) fn optimise(program: &mut Program, natives: &dyn Fn(&str) -> Option<Native>) -> Vec<Diagnostic> {
    let calls = place_ticks(program);
    let names = |function: &Function| {
        let named =
            function.instructions().filter_map(|each| repeats::function_named(function, &each.op, &program.types));
        named.map(FunctionId::index).collect()
    };
    let named = cycles::find(&Vec::from_iter(program.functions.iter().map(names)));
    let is_repeated = repeats::repeated_functions(program, &named);
    for &index in &named.bottom_up {
        let caller = Caller { id: FunctionId(index as u32), is_repeated: is_repeated[index], room: MOST_GROWTH };
        optimise_function(program, caller, &calls, &named);
    }
    let warnings = moves::move_what_is_replaced(program, natives);
    if program.passes.has(Pass::Reuse) {
        for function in &mut program.functions {
            reuse::run(function, &program.types);
        }
    }
    warnings
}

/// Tidies each function, and removes its needless ticks. From here on, the pause sites are fixed. Returns the cycles of calls.
pub(crate) fn place_ticks(program: &mut Program) -> Cycles {
    for function in &mut program.functions {
        tidy(function);
    }
    let calls = cycles::of_calls(&program.functions);
    for (function, &is_recursive) in program.functions.iter_mut().zip(&calls.on_cycle) {
        // A task may be saved at a tick, which must then be where any later release has one too.
        if !is_recursive || program.source_map.is_none() {
            ticks::place_entry_tick(function, is_recursive, &calls.on_cycle);
        }
    }
    calls
}

fn optimise_function(program: &mut Program, mut caller: Caller, calls: &Cycles, named: &Cycles) {
    let passes = program.passes;
    let mut has_changed = false;
    for _ in 0..MOST_ROUNDS {
        let has_inlined = passes.has(Pass::Inline) && inline::run(program, &mut caller, &calls.on_cycle);
        let has_fused = passes.has(Pass::Generators) && generators::run(program, &mut caller, &named.on_cycle);
        if !has_inlined && !has_fused {
            break;
        }
        has_changed = true;
        tidy(&mut program.functions[caller.id]);
        if has_fused {
            unused::run(&mut program.functions[caller.id], &program.types);
        }
    }
    let (function, types) = (&mut program.functions[caller.id], &program.types);
    has_changed |= passes.has(Pass::Records) && records::run(function, types);
    has_changed |= passes.has(Pass::Literals) && literals::run(function, caller.is_repeated, types);
    if has_changed {
        unused::run(function, types);
    }
    remove_needless_entry_checks(function);
    tidy(function);
}

/// A function that calls no other fits in the reserve that is kept for natives, and only its loops can keep it running.
/// But a generator can recurse by way of a native, so it keeps its check for the end of the run.
fn remove_needless_entry_checks(function: &mut Function) {
    if function.calls().any(|call| matches!(call.callee, Callee::Function(_) | Callee::Value)) {
        return;
    }
    let entry = &mut function.blocks[Function::ENTRY].instructions;
    let Some(check) = entry.iter().position(|instruction| matches!(instruction.op, Op::CheckStack)) else { return };
    entry.remove(check);
    if function.kind == FunctionKind::Plain && entry.get(check).is_some_and(|next| matches!(next.op, Op::CheckStop)) {
        entry.remove(check);
    }
}
