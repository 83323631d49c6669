//! What the runtime says about a run: its failures with their traces, its last switches, and its timeline.

mod failures;
mod history;
mod timeline;
mod trace;
mod turn;

pub(crate) use failures::{Reporter, Unhandled};
pub(crate) use history::History;
pub(crate) use timeline::{Cause, Timeline};
pub use trace::TraceFrame;
pub(crate) use trace::{Trace, grouped};
pub(crate) use turn::{Stop, Turn};
