//! What a durable run reads of a `select` for a checkpoint, and how it makes one wait again after a resume.

use super::{Arm, Operation, Timeout};
use crate::task::lifecycle::ArmIndex;
use crate::task::mailbox::Waiter;
use crate::task::record::{Mailbox, Select, Task};
use crate::task::wait_list::Key;
use crate::value::{Handle, SharedValue, ValueRef};

/// A `select` without its entries among the waiters.
pub(crate) struct SelectParts {
    /// The number, the operation and the mailbox of each arm.
    pub(crate) arms: Vec<(i64, Operation<Task>, Option<Handle<Mailbox>>)>,
    /// The milliseconds and the number of the shortest `sleep` arm.
    pub(crate) timeout: Option<(i64, i64)>,
    pub(crate) received: Option<SharedValue>,
}

impl Select {
    pub(crate) fn parts(&self) -> SelectParts {
        let arms = self.0.lock();
        SelectParts {
            arms: arms.arms.iter().map(|arm| (arm.number, arm.operation.duplicate(), arm.mailbox.clone())).collect(),
            timeout: arms.timeout.map(|Timeout { ms, number }| (ms, number)),
            received: arms.received.clone(),
        }
    }

    pub(crate) fn restore(&self, parts: SelectParts) {
        let mut arms = self.0.lock();
        let arm = |(number, operation, mailbox)| Arm { number, operation, mailbox, key: Key::default() };
        arms.arms = parts.arms.into_iter().map(arm).collect();
        arms.timeout = parts.timeout.map(|(ms, number)| Timeout { ms, number });
        arms.received = parts.received;
    }

    pub(crate) fn deadline(&self) -> Option<u64> {
        self.0.lock().deadline
    }

    /// Passes the message of each `put` arm to `read`. No arm may have won yet.
    pub(crate) fn offers<R>(&self, mut read: impl FnMut(ValueRef<'_>) -> R) -> Vec<R> {
        let offer = |arm: &Arm<Task>| match arm.operation {
            Operation::Put(_) => arm.mailbox.as_ref()?.offered(arm.key, &mut read),
            _ => None,
        };
        self.0.lock().arms.iter().filter_map(offer).collect()
    }

    /// Adds a task to the waiters of every arm, with the messages that [`Select::offers`] has found.
    pub(crate) fn wait_again(&self, task: &Handle<Task>, offers: Vec<SharedValue>, deadline: Option<u64>) {
        let (mut arms, mut offers) = (self.0.lock(), offers.into_iter());
        arms.deadline = deadline;
        for (position, arm) in (0..=ArmIndex::MAX).zip(&mut arms.arms) {
            let waiter = Waiter { task: task.clone(), arm: position };
            match (&arm.mailbox, &arm.operation) {
                (Some(mailbox), Operation::Put(_)) => {
                    arm.key = offers.next().map_or(arm.key, |message| mailbox.lock().add_sender(waiter, message));
                }
                (Some(mailbox), _) => arm.key = mailbox.lock().add_receiver(waiter),
                (None, _) => {}
            }
        }
    }
}

impl Operation<Task> {
    fn duplicate(&self) -> Operation<Task> {
        match self {
            Operation::Get => Operation::Get,
            Operation::Next => Operation::Next,
            Operation::Put(message) => Operation::Put(message.clone()),
            Operation::Join(task) => Operation::Join(task.clone()),
            Operation::Sleep => Operation::Sleep,
        }
    }
}
