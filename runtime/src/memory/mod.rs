//! The process's memory: how much there is, the stacks of its threads, and what happens when it runs out.

mod blame;
mod exhaustion;
mod helper_thread;
mod limits;
mod stack;

pub(crate) use blame::{LabelSlot, TaskLabel};
pub use exhaustion::exhausted;
pub(crate) use exhaustion::{Detail, on_exhaustion};
pub(crate) use helper_thread::{HELPER_STACK_BYTES, start_helper_thread};
pub use stack::on_extra_stack;
pub(crate) use stack::{StackSize, with_spare_stack};

pub use crate::sys::mapping_limit;
pub(crate) use crate::sys::release_unused_stack;
