//! Translates one entry of a woven function to Cranelift's IR.

mod calls;
mod control;
mod emitter;
mod facts;
mod keeper;
mod operators;
mod places;
mod values;

pub(super) use control::{STACK_PER_HEAP_WORD, translate};
pub(super) use emitter::{Entry, Linkage, Target, is_huge, signature};
