//! The process's memory: how much there is, the stacks of its threads, and what happens when it runs out.

mod exhaustion;
mod helper_thread;
mod label;
mod limits;
mod stack;

pub use exhaustion::{exhausted, on_exhaustion};
pub(crate) use helper_thread::HELPER_STACK_BYTES;
pub use helper_thread::start_helper_thread;
pub(crate) use label::{LabelSlot, TaskLabel};
pub(crate) use stack::StackSize;
pub use stack::{on_extra_stack, with_spare_stack};

pub use crate::sys::mapping_limit;
pub(crate) use crate::sys::release_unused_stack;
