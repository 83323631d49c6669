//! Tasks, the things that they wait on, and the operations on those things. Nothing here runs a task: an operation
//! reaches the scheduler only through the trait [`Schedule`].
//!
//! An operation `x` that may wait returns a [`Progress`]. After a pause, `finish_x` completes it.
//!
//! Locks are taken in this order: a weak handle, a select or a group; mailboxes, by address, or the timers; one task or
//! one run queue.

mod blocker;
mod cell;
pub(crate) mod checkpoint;
mod countdown;
mod current;
pub mod future;
pub(crate) mod group;
mod host_wakers;
pub(crate) mod join;
pub(crate) mod lifecycle;
pub(crate) mod mailbox;
mod mutex;
pub mod pause;
pub(crate) mod record;
mod schedule;
pub(crate) mod select;
mod subject;
pub(crate) mod wait_list;

pub(crate) use blocker::Blocker;
pub use cell::{Cell, CellGuard};
pub use checkpoint::CheckpointWait;
pub use countdown::Countdown;
pub use current::{Current, Progress};
pub use group::{DecidedBy, Milestone};
pub use host_wakers::wake_host;
pub use record::{Group, Mailbox, Role, Select, Task};
pub(crate) use schedule::with_access;
pub use schedule::{Executor, Schedule};
pub use select::Operation;
pub use subject::Subject;

pub use crate::report::Kind;
