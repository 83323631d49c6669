//! The compiler's share of a durable run: code that can be saved at any pause, and the way from a frame that was saved
//! to its place in an edited source.
//!
//! | File | Job |
//! |---|---|
//! | `gates.rs` | Puts a pause site before each call that reaches the outside, from which that call can be made again. |
//! | `writes.rs` | Has each write to a list or a map say where it lands. |
//! | `keep.rs`, `holes.rs` | Decide what each pause site saves. |
//! | `catalog.rs` | Describes the types, functions and frames that have been saved, in terms of the source. |
//! | `outline.rs`, `alignment.rs` | Find a statement of an old function in the new one. |
//! | `matching/` | Finds what each entry of an old catalog has become, or refuses. |

mod alignment;
mod catalog;
mod describe;
mod gates;
mod holes;
mod keep;
mod matching;
mod outline;
mod writes;

pub use self::catalog::Catalog;
pub use self::describe::{Cataloguer, FrameLayout, Position, SavedVariable};
pub(crate) use self::keep::plan_pauses;
pub use self::matching::{FunctionValue, Matcher, RestoredFrame, VariantMatch};
use crate::analysis::cycles;
use crate::bytecode::*;
use crate::passes::{Pass, Passes};
use crate::woven_callers::make_pausable;

/// The natives that pause plain code if a checkpoint waits for it: in a loop, and at the entry of a recursion.
pub(crate) const LAP: &str = "durable.lap";
pub(crate) const ENTRY: &str = "durable.entry";

/// What a durable program needs of the VM, and of its run.
#[derive(Clone, Copy)]
pub struct Durability {
    /// Returns the name of the native that must be called before this one, with the same arguments, if there is one.
    pub gate: fn(&str) -> Option<&'static str>,
    /// Whether the run goes on from a checkpoint. Its tasks may then be in functions that `main` no longer reaches.
    pub is_resumed: bool,
}

/// Returns the passes that leave the frames and the variables of a program as its source has them.
pub(crate) fn passes(wanted: Passes) -> Passes {
    use Pass::*;
    [Characters, Inline, Closures, Generators, Records, Literals, Reuse, Borrow]
        .into_iter()
        .fold(wanted, Passes::except)
}

/// Adds the pause sites and the notes of writes. A simulated program gets its other pause sites afterwards.
pub(crate) fn instrument(program: &mut Program, durability: Durability, natives: &dyn Fn(&str) -> Option<Native>) {
    let native = |name: &str| natives(name).expect("the VM has the natives of a durable run");
    let recursive = cycles::of_calls(&program.functions).on_cycle;
    let Program { functions, types, sites, source_map: Some(map), .. } = program else { return };
    for (function, is_recursive) in functions.iter_mut().zip(recursive) {
        settle_laps(function, is_recursive);
        gates::insert(function, sites, map, &|name| (durability.gate)(name).map(native));
        writes::note(function, types, &native);
    }
    make_pausable(functions, |_| false);
}

/// Removes the `keep`s of a function that has been woven. They have only told the weaver what to save.
pub(crate) fn drop_keeps(function: &mut Function) {
    for block in &mut function.blocks {
        block.instructions.retain(|instruction| !matches!(instruction.op, Op::Keep(_)));
    }
}

/// Makes pause sites of the laps that lowering has counted. Only a function that may recurse keeps the one at its entry.
fn settle_laps(function: &mut Function, is_recursive: bool) {
    let may_recurse = is_recursive || function.calls().any(|call| matches!(call.callee, Callee::Value));
    for block in &mut function.blocks {
        block.instructions.retain_mut(|instruction| {
            let Op::Call(call) = &mut instruction.op else { return true };
            let Callee::Native(Native { name: name @ (LAP | ENTRY), .. }) = call.callee else { return true };
            call.pausable = true;
            name == LAP || may_recurse
        });
    }
}
