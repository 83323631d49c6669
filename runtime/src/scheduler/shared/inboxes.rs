//! The mailboxes that `durable.inbox` has opened. Every run can have them, and a durable one fills them from its store.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use crate::task::{Mailbox, Role, Task};
use crate::value::{Handle, Value};

#[derive(Default)]
pub(crate) struct Inboxes {
    open: Mutex<OpenInboxes>,
    /// Whether any task waited on one when a worker last went idle. Any thread may read this.
    is_awaited: AtomicBool,
}

#[derive(Default)]
pub(crate) struct OpenInboxes {
    /// The mailboxes in the order in which they were opened.
    pub(crate) list: Vec<(String, Value)>,
    positions: HashMap<String, usize>,
}

impl OpenInboxes {
    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.positions.get(name).map(|&position| &self.list[position].1)
    }

    pub(crate) fn add(&mut self, name: String, mailbox: Value) {
        self.positions.insert(name.clone(), self.list.len());
        self.list.push((name, mailbox));
    }

    fn has_receiver(&self, test: impl Fn(&Task) -> bool) -> bool {
        let mut mailboxes =
            self.list.iter().rev().filter_map(|(_, value)| Handle::<Mailbox>::from_value(value.borrow()));
        mailboxes.any(|mailbox| mailbox.has_receiver(&test))
    }
}

impl Inboxes {
    pub(crate) fn lock(&self) -> MutexGuard<'_, OpenInboxes> {
        self.open.lock()
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.is_awaited.load(Relaxed)
    }

    /// Each worker of a durable run calls this before it goes idle. The lock makes the last of them store last.
    pub(crate) fn review(&self) {
        let open = self.lock();
        self.is_awaited.store(open.has_receiver(|_| true), Relaxed);
    }

    /// Whether a task waits on one that would keep the program alive if it waited for a socket.
    pub(crate) fn keep_program_alive(&self) -> bool {
        self.lock().has_receiver(|task| task.lock().role == Role::Foreground)
    }

    pub(crate) fn clear(&self) {
        let open = std::mem::take(&mut *self.lock());
        drop(open);
    }
}
