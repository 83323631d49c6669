//! Tells a simulation what one paused task holds.

use foldhash::HashSet;

use super::holdings::{Holdings, Object};
use crate::scheduler::shared::Shared;
use crate::task::{Mailbox, Task};
use crate::value::Handle;

/// A task that holds more words than this is not read to its end, since these questions are asked often.
const MAX_WORK: u64 = 10_000;

/// Whether a task waits for this one's end, or in a mailbox that this one can reach. A socket or any other handle that the
/// search cannot open might lead to one. The task is paused, and no other runs.
pub(crate) fn is_awaited(shared: &Shared, task: &Task) -> bool {
    let mut holdings = Holdings::default();
    holdings.add_task(&task.lock());
    for value in shared.constant_slots().iter().flat_map(|slots| slots.values()) {
        holdings.add_value(value);
    }
    reaches(&mut holdings, |object| matches!(object, Object::Mailbox(mailbox) if mailbox.has_waiters()))
        || holdings.has_closed_handle
}

/// Whether the variables of a paused task reach a cell.
pub(crate) fn holds_cell(task: &Task) -> bool {
    let mut holdings = Holdings::default();
    holdings.add_task(&task.lock());
    reaches(&mut holdings, |object| matches!(object, Object::Cell(_)))
}

/// Returns the mailboxes that the variables of a paused task reach, or some of them if it holds a lot.
pub(crate) fn held_mailboxes(task: &Task) -> Vec<Handle<Mailbox>> {
    let (mut holdings, mut mailboxes) = (Holdings::default(), Vec::new());
    holdings.add_task(&task.lock());
    reaches(&mut holdings, |object| {
        if let Object::Mailbox(mailbox) = object {
            mailboxes.push(mailbox.clone());
        }
        false
    });
    mailboxes
}

fn reaches(holdings: &mut Holdings, mut is_sought: impl FnMut(&Object) -> bool) -> bool {
    let mut seen = HashSet::default();
    while let Some((word, object)) = holdings.found.pop() {
        if holdings.reach.work > MAX_WORK || is_sought(&object) {
            return true;
        } else if seen.insert(word) {
            holdings.add_contents(&object);
        }
    }
    false
}
