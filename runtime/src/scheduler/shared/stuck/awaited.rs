//! Tells whether any task waits for what a busy one could do.

use foldhash::HashSet;

use super::holdings::{Holdings, Object};
use crate::scheduler::shared::Shared;
use crate::task::Task;

/// A task that holds more words than this is taken to be awaited, since the question is asked often.
const MAX_WORK: u64 = 10_000;

/// Whether a task waits for this one's end, or in a mailbox that this one can reach. A socket or any other handle that the
/// search cannot open might lead to one. The task is paused, and no other runs.
pub(crate) fn is_awaited(shared: &Shared, task: &Task) -> bool {
    let mut holdings = Holdings::default();
    holdings.add_task(&task.lock());
    for value in shared.constant_slots().iter().flat_map(|slots| slots.values()) {
        holdings.add_value(value);
    }
    let mut seen = HashSet::default();
    while let Some((word, object)) = holdings.found.pop() {
        if holdings.reach.work > MAX_WORK || matches!(&object, Object::Mailbox(mailbox) if mailbox.has_waiters()) {
            return true;
        } else if seen.insert(word) {
            holdings.add_contents(&object);
        }
    }
    holdings.has_closed_handle
}
