//! What the passes need to know about a function or a program before they change it.

pub(crate) mod cycles;
mod definitions;
mod liveness;
mod order;
mod register_set;

pub(crate) use definitions::{Definitions, Position};
pub use liveness::Liveness;
pub use order::reverse_postorder;
pub use register_set::RegisterSet;
