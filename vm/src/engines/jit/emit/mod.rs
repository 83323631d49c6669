//! Turns the SSA form into Cranelift's IR, and makes the small functions that stand between pieces of code.

mod branches;
mod bridges;
mod calls;
mod control;
mod division;
mod emitter;
mod frames;
mod guard;
mod objects;
mod operators;
mod sampling;
mod symbol;
mod trampoline;

pub(super) use bridges::{Bridge, Direction};
pub(super) use control::emit;
pub(super) use emitter::{CodegenInputs, LazyLinkage};
pub(super) use frames::STACK_PER_HEAP_WORD;
pub(super) use guard::guard;
pub(super) use symbol::Symbol;
pub(super) use trampoline::trampoline;
