//! Tasks, and the things that they wait on. Nothing here runs a task: that is the scheduler's job.
//!
//! Locks are taken in this order: a weak handle, a select or a group; mailboxes, by address, or the timers; one task or one queue.

pub(crate) mod claim;
mod countdown;
pub(crate) mod group;
pub(crate) mod line;
pub(crate) mod mailbox;
mod parcel;
pub(crate) mod record;
pub(crate) mod select;

pub use countdown::Countdown;
pub use group::{DecidedBy, Milestone};
pub use parcel::Parcel;
pub use record::{Group, Mailbox, Select, Task};
pub use select::Operation;
