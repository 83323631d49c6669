//! What the runtime says about failures, and the traces that it shows with them.

mod trace;
mod unseen;

pub use trace::Frame;
pub(crate) use trace::{Locate, Trace, grouped};
pub(crate) use unseen::{Origin, Reporter, Unseen};
