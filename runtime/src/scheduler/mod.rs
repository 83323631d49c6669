//! The scheduler: workers with FIFO queues, added on demand by a monitor. `docs/tasks.md` gives the reasons.
//!
//! An [`Engine`] drives each [`Worker`]. What a task can ask of its worker is in `operations/`: an operation `x` that
//! may wait gives a [`Step`], and after a pause it is completed by `finish_x`. Messages and results travel as a
//! [`Parcel`](crate::task::Parcel), which marks its value as shared.

mod census;
mod ending;
mod flusher;
mod idle;
#[cfg(test)]
mod models;
mod monitor;
mod observation;
mod operations;
mod paged;
mod run;
mod seat;
mod shared;
mod signals;
mod simulation;
mod timers;
mod worker;

pub use run::{Engine, Options, Outcome, STACK_BYTES, Simulator, run, with_simulator};
pub use signals::Reveal;
pub use simulation::{Fault, FaultKind};
pub use worker::{Step, Worker};

pub use crate::io::{Input, Streams};
pub use crate::report::Frame;
pub use crate::task::Task;
