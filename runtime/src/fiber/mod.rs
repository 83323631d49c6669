//! Fibers: the saved frames of a task, and the protocol by which woven code saves and finds them.

mod protocol;
mod state;

pub use protocol::{Fiber, Status};
pub(crate) use state::ResumePoint;
pub use state::{Layout, LayoutRef, State, Variable, offset};
