//! Translates one entry of a woven function to Cranelift's IR.

mod calls;
mod control;
mod conventions;
mod emitter;
mod entries;
mod facts;
mod flow_graph;
mod guard;
mod operators;
mod places;
mod symbol;
mod ticks;
mod trampoline;
mod unroll;
mod values;

pub(super) use conventions::EntryKind;
pub(super) use emitter::{CodegenInputs, LazyLinkage};
pub(super) use entries::{STACK_PER_HEAP_WORD, translate};
pub(super) use flow_graph::is_huge;
pub(super) use guard::guard;
pub(super) use symbol::Symbol;
pub(super) use trampoline::trampoline;
