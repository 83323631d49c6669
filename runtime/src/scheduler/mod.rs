//! The scheduler: workers with FIFO queues, added on demand by a monitor. `docs/tasks.md` gives the reasons.
//!
//! An [`Engine`] drives each [`Worker`]. What a task can ask of its worker is in `operations/`: an operation `x` that
//! may wait gives a [`Progress`], and after a pause it is completed by `finish_x`. Messages and results travel as a
//! [`SharedValue`](crate::value::SharedValue), which marks its value as shared.

mod admission;
mod backpressure;
mod deferral;
mod ending;
mod flusher;
mod idle;
mod interrupt;
mod latest;
#[cfg(test)]
mod models;
mod monitor;
mod observation;
mod operations;
mod paged;
mod program;
mod run;
mod search;
mod shared;
mod signals;
mod simulation;
mod slot;
mod stress;
mod task_dump;
mod teardown;
mod threads;
mod timers;
mod worker;

pub use interrupt::Interrupt;
pub use latest::Reveal;
pub use program::Program;
pub use run::{Options, RunResult, Simulator, run, with_simulator};
pub use simulation::{Injection, InjectionKind};
pub use threads::Engine;
pub use worker::{Progress, Worker};

pub use crate::io::{IoOptions, Stream, Streams};
pub use crate::report::TraceFrame;
pub use crate::task::Task;
