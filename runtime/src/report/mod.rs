//! What the runtime says about a run: its failures with their traces, the story of a simulation, and its timeline.

mod failures;
mod identity;
mod story;
mod timeline;
mod trace;
mod turn;

pub(crate) use failures::{Reporter, Unhandled, Verdict, digest};
pub use identity::Kind;
pub(crate) use identity::{Identity, Number};
pub use story::Telling;
pub(crate) use story::{Effect, Event, Link, Message, Story};
pub(crate) use timeline::{Cause, Timeline};
pub use trace::TraceFrame;
pub(crate) use trace::{Trace, grouped, in_ms, listed, one_line};
pub(crate) use turn::{Stop, Turn};
