//! The arms of one `select` over tasks `T`, and the choice among them.
//!
//! All of its mailboxes are locked at once, in order of address. So the arm taken was the first that was ready at one
//! moment, and nothing can become ready between looking and starting to wait.

mod operations;
pub(crate) mod saving;

use smallvec::SmallVec;

use super::lifecycle::{ArmIndex, WakeReason};
use super::mailbox::{Contents, Mailbox, Waiter, Wake};
use super::wait_list::Key;
use crate::failure::{Failure, Fallible};
use crate::sync::{Access, Guard, Lock};
use crate::value::{Handle, SharedValue};

/// Room for more arms saves an allocation in a wide `select`, and costs memory in every waiting one.
const INLINE_ARMS: usize = 2;

pub struct Select<T>(Lock<Arms<T>>);

pub enum Operation<T> {
    Get,
    Next,
    /// The message, until it is sent or waits in its mailbox.
    Put(Option<SharedValue>),
    /// The arm's mailbox is the task's latch.
    Join(Handle<T>),
    Sleep,
}

struct Arm<T> {
    /// The arm's number in the source.
    number: i64,
    operation: Operation<T>,
    /// An arm without a mailbox is always ready.
    mailbox: Option<Handle<Mailbox<T>>>,
    key: Key,
}

struct Arms<T> {
    arms: SmallVec<[Arm<T>; INLINE_ARMS]>,
    timeout: Option<Timeout>,
    /// The key of the timer for the timeout.
    deadline: Option<u64>,
    /// What the chosen arm received.
    received: Option<SharedValue>,
}

/// The shortest `sleep` arm that has to wait.
#[derive(Clone, Copy)]
struct Timeout {
    ms: i64,
    number: i64,
}

impl<T: 'static> Select<T> {
    pub fn empty() -> Handle<Select<T>> {
        Handle::new(Select(Lock::new(Arms { arms: SmallVec::new(), timeout: None, deadline: None, received: None })))
    }

    pub fn add(&self, number: i64, operation: Operation<T>, mailbox: Option<Handle<Mailbox<T>>>) -> Fallible<()> {
        let arms = &mut self.0.lock().arms;
        if arms.len() > usize::from(ArmIndex::MAX) {
            return Err(Failure::new("value", "this `select` passes the limit of 65,536 arms"));
        }
        arms.push(Arm { number, operation, mailbox, key: Key::default() });
        Ok(())
    }

    pub fn add_sleep(&self, number: i64, ms: i64) -> Fallible<()> {
        if ms <= 0 {
            return self.add(number, Operation::Sleep, None);
        }
        let timeout = &mut self.0.lock().timeout;
        if timeout.is_none_or(|shortest| ms < shortest.ms) {
            *timeout = Some(Timeout { ms, number });
        }
        Ok(())
    }

    /// Takes what the chosen arm received, which is nothing if it was a `next` on a closed mailbox.
    pub fn take(&self) -> Option<SharedValue> {
        self.0.lock().received.take()
    }
}

impl<T: 'static> Arms<T> {
    /// Carries out the first arm that is ready. If there is none, `waiter` is added to the waiters of every arm.
    fn choose(&mut self, waiter: Option<&Handle<T>>, waker: &impl Wake<T>) -> Option<WakeReason> {
        let mut mailboxes = SmallVec::<[&Handle<Mailbox<T>>; 4]>::new();
        let mut arms = SmallVec::<[_; 4]>::new();
        for Arm { operation, mailbox, key, .. } in &mut self.arms {
            let mailbox = Option::as_ref(mailbox);
            mailboxes.extend(mailbox);
            arms.push((operation, mailbox, key));
        }
        mailboxes.sort_unstable_by_key(|mailbox| mailbox.word());
        mailboxes.dedup_by_key(|mailbox| mailbox.word());
        let mut locked = SmallVec::<[Guard<Contents<T>>; 4]>::new();
        for mailbox in &mailboxes {
            mailbox.note_change();
            locked.push(mailbox.lock());
        }
        let position = |mailbox: &Handle<Mailbox<T>>| mailboxes.partition_point(|other| other.word() < mailbox.word());

        for (arm, (operation, mailbox, _)) in (0..=ArmIndex::MAX).zip(&mut arms) {
            let Some(mailbox) = mailbox else { return Some(WakeReason::Closed(arm)) };
            let contents = &mut locked[position(mailbox)];
            let served = if let Operation::Put(message) = operation {
                *message = message.take().and_then(|message| contents.put(message, waker, Access::Shared).err());
                message.is_none()
            } else {
                self.received = contents.get(waker, Access::Shared);
                self.received.is_some()
            };
            if served {
                return Some(WakeReason::Served(arm));
            } else if contents.is_closed() {
                return Some(WakeReason::Closed(arm));
            }
        }

        let task = waiter?;
        for (arm, (operation, mailbox, key)) in (0..=ArmIndex::MAX).zip(arms) {
            let contents = &mut locked[position(mailbox?)];
            let waiter = Waiter { task: task.clone(), arm };
            *key = match operation {
                Operation::Put(message) => contents.add_sender(waiter, message.take()?),
                _ => contents.add_receiver(waiter),
            };
        }
        None
    }

    /// Removes the entries of the arms that lost.
    fn withdraw(&self, task: &Handle<T>, reason: WakeReason) {
        for (position, arm) in (0..=ArmIndex::MAX).zip(&self.arms) {
            match (&arm.mailbox, &arm.operation) {
                _ if reason == WakeReason::Served(position) => {}
                (Some(mailbox), Operation::Put(_)) => mailbox.withdraw_sender(arm.key, task),
                (Some(mailbox), _) => mailbox.lock().withdraw_receiver(arm.key, task),
                (None, _) => {}
            }
        }
    }

    /// Returns one arm, and drops the rest.
    fn keep_only(&mut self, position: ArmIndex) -> Arm<T> {
        let arm = self.arms.swap_remove(position.into());
        self.arms.clear();
        arm
    }
}
