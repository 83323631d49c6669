//! A mailbox of a run, as a thread outside the run uses it.

use std::future::poll_fn;
use std::sync::{Arc, Weak};

use super::handle::WeakRun;
use crate::scheduler::shared::host_queue::{HostRequest, Unbiased};
use crate::scheduler::shared::{Cycles, Program, Shared};
use crate::sync::Access;
use crate::task::lifecycle::{Enqueue, WakeReason};
use crate::task::mailbox::Wake;
use crate::task::mailbox::remote::{Attempt, RemoteWait};
use crate::task::record::fill;
use crate::task::{Mailbox, Task};
use crate::value::{Handle, ShapeRef, SharedValue, Value, ValueRef};

/// The mailbox and its messages outlive the run, so that a host can still collect what was sent before the end.
pub struct RemoteMailbox {
    /// The mailbox as a script's value, with its shape.
    value: Unbiased<SharedValue>,
    mailbox: Unbiased<Handle<Mailbox>>,
    waker: RemoteWaker,
    /// While this is held, the end of the run empties no mailbox.
    _cycles: Option<Arc<Cycles>>,
    /// The messages point into the program, so this field must be dropped last.
    _program: Arc<dyn Program>,
}

/// Wakes tasks from a thread that has no run queue, by handing them to a worker.
struct RemoteWaker(Weak<Shared>);

/// A wait that is withdrawn when it is dropped, finished or not.
struct Waiting<'m> {
    wait: Option<Unbiased<RemoteWait>>,
    withdraw: fn(RemoteWait, &RemoteMailbox),
    mailbox: &'m RemoteMailbox,
}

impl RemoteMailbox {
    /// Returns `None` if the value is not a mailbox. `program` must own the value's shape. From here on the run uses
    /// atomic instructions, even while it has one worker.
    pub fn new(run: &WeakRun, program: Arc<dyn Program>, value: Value) -> Option<RemoteMailbox> {
        let shared = run.shared.upgrade();
        let bias = shared.as_ref().map(|shared| &shared.bias.0);
        let mailbox = Unbiased::new(bias, Handle::<Mailbox>::from_value(value.borrow())?);
        let value = mailbox.sibling(SharedValue::new(value));
        Some(RemoteMailbox {
            value,
            mailbox,
            waker: RemoteWaker(run.shared.clone()),
            _cycles: run.cycles.upgrade(),
            _program: program,
        })
    }

    pub fn value(&self) -> ValueRef<'_> {
        self.value.borrow()
    }

    pub fn message_shape(&self) -> ShapeRef {
        self.value().shape().argument(0)
    }

    pub fn close(&self) {
        self.mailbox.close_with(&self.waker);
    }

    /// Returns a future that sends a message, and ends with `false` if the mailbox is closed. The message must have been
    /// made for this send.
    pub fn put(&self, message: Value) -> impl Future<Output = bool> + Send + '_ {
        assert!(message.borrow().shape() == self.message_shape());
        let message = self.mailbox.sibling(SharedValue::new(message));
        async move {
            let wait = match self.mailbox.start_remote_put(message.into_inner(), &self.waker) {
                Attempt::Done(is_sent) => return is_sent,
                Attempt::Waiting(wait) => self.waiting(wait, |wait, this| wait.withdraw_put(&this.mailbox)),
            };
            poll_fn(|context| wait.get().poll_put(context.waker())).await
        }
    }

    /// Receives a message and passes it to `read`, or returns `None` once the mailbox is closed and empty. No message is
    /// lost if the future is dropped.
    pub async fn next<T>(&self, read: impl Fn(ValueRef<'_>) -> T) -> Option<T> {
        let read = move |message: Option<SharedValue>| message.map(|message| read(message.borrow()));
        let wait = match self.mailbox.start_remote_next(&self.waker) {
            Attempt::Done(message) => return read(message),
            Attempt::Waiting(wait) => self.waiting(wait, |wait, this| wait.withdraw_next(&this.mailbox, &this.waker)),
        };
        poll_fn(move |context| wait.get().poll_next(context.waker()).map(&read)).await
    }

    fn waiting(&self, wait: RemoteWait, withdraw: fn(RemoteWait, &RemoteMailbox)) -> Waiting<'_> {
        Waiting { wait: Some(self.mailbox.sibling(wait)), withdraw, mailbox: self }
    }
}

impl Waiting<'_> {
    fn get(&self) -> &RemoteWait {
        self.wait.as_ref().expect("only the drop takes the wait")
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(wait) = self.wait.take() {
            (self.withdraw)(wait.into_inner(), self.mailbox);
        }
    }
}

impl Wake<Task> for RemoteWaker {
    fn wake(
        &self,
        task: Handle<Task>,
        reason: WakeReason,
        message: Option<SharedValue>,
        _: Access<'_>,
    ) -> Result<(), Option<SharedValue>> {
        let run = self.0.upgrade();
        let mut record = task.lock();
        // A task of a run that is over would never read its message.
        let live_run = run.as_ref().filter(|shared| shared.exit_state().is_none());
        let Some((shared, enqueue)) = live_run.and_then(|shared| Some((shared, record.lifecycle.claim(reason)?)))
        else {
            return record.offer_unclaimed(reason, message);
        };
        fill(&mut record.message, message);
        shared.recount(&mut record);
        drop(record);
        if enqueue == Enqueue::Caller {
            shared.submit(HostRequest::Queue(task));
        }
        Ok(())
    }
}
