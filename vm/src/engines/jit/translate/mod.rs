//! Translates one entry of a woven function to Cranelift's IR.

mod calls;
mod control;
mod emitter;
mod facts;
mod guard;
mod operators;
mod places;
mod symbol;
mod ticks;
mod trampoline;
mod values;

pub(super) use control::{STACK_PER_HEAP_WORD, translate};
pub(super) use emitter::{CodegenInputs, EntryKind, LazyLinkage, is_huge};
pub(super) use guard::guard;
pub(super) use symbol::Symbol;
pub(super) use trampoline::trampoline;
