//! The scheduler: workers with FIFO run queues, added on demand by a monitor. `docs/tasks.md` gives the reasons.
//!
//! The scheduler has three layers, and each uses only those before it:
//!
//! - `shared/` is the state that the threads of one run have in common.
//! - `worker/` is what one thread does with that state. An [`Engine`] drives each [`Worker`].
//! - `run/` starts the threads, monitors them, and ends the run. A [`RunHandle`] reaches it from outside.

#[cfg(test)]
mod models;
mod run;
mod shared;
mod worker;

pub use run::{
    Durability, Engine, Options, PendingCall, RemoteMailbox, Run, RunHandle, RunResult, SimulationResult, Simulator,
    StartError, StartedRun, WeakRun,
};
pub use shared::task_status::TaskStatus;
pub use shared::{BreakCycles, ExitState, Interrupt, Process, Program, Waking};
pub use worker::{Act, ActOutcome, Injection, InjectionKind, Narrator, Printer, Simulated, SimulationOptions, Worker};

pub use crate::choices::{Choice, ChoiceKind};
pub use crate::io::{IoOptions, NetworkMode, Stream, Streams};
pub use crate::report::{Telling, TraceFrame};
pub use crate::sync::AdaptiveSpin;
