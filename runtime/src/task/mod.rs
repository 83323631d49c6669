//! Tasks, and the things that they wait on. Nothing here runs a task: that is the scheduler's job.
//!
//! Locks are taken in this order: a weak handle, a select or a group; mailboxes, by address, or the timers; one task or one queue.

mod countdown;
pub(crate) mod group;
pub(crate) mod lifecycle;
pub(crate) mod mailbox;
pub(crate) mod record;
pub(crate) mod select;
pub(crate) mod wait_list;

pub use countdown::Countdown;
pub use group::{DecidedBy, Milestone};
pub use record::{Group, Mailbox, Select, Task};
pub use select::Operation;
