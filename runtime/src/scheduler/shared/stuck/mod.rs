//! Finds the tasks that can never go on, while others do.
//!
//! A task is *stuck* if it waits with no deadline, and nothing that can still run could wake it. `graph.rs` finds all such
//! tasks from the handles that they hold, for `--strict` and for reports. `waits.rs` finds cycles of tasks that wait for
//! each other's locks and results, which is cheap enough for every run. The watchdog decides when to look.
//!
//! Neither search stops the other workers. Each first *marks* the tasks that are blocked, and a wake-up clears the mark.
//! So a task that still has its mark afterwards was blocked throughout, and what was read of it holds.

mod graph;
mod holdings;
mod one_task;
mod waits;

pub(super) use self::graph::{Stuck, find_stuck, task_with};
pub(crate) use self::one_task::{held_mailboxes, holds_cell, is_awaited};
pub(super) use self::waits::{Awaited, Groups, TaskIds, find_cycles};
