//! What the runtime says about a run: its failures with their traces, its last switches, and its timeline.

mod switches;
mod timeline;
mod trace;
mod turn;
mod unseen;

pub(crate) use switches::Switches;
pub(crate) use timeline::{Cause, Timeline};
pub use trace::Frame;
pub(crate) use trace::{Trace, grouped};
pub(crate) use turn::{Stop, Turn};
pub(crate) use unseen::{Origin, Reporter, Unseen};
