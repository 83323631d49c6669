//! Waiting for a Rust future, with the task as its waker. All waiting for the outside world goes through here.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake};

use crate::failure::Fallible;
use crate::io::Io;
use crate::scheduler::idle::{Notice, TaskAddress};
use crate::scheduler::shared::Shared;
use crate::scheduler::signals;
use crate::scheduler::worker::{Progress, Worker};
use crate::sync::bias;
use crate::task::lifecycle::{Awaits, Notification};
use crate::task::record::{PendingFuture, Wait};
use crate::value::Value;

/// Futures in a row that are ready at once, after which a task gives way. Each makes a system call, so waiting for the
/// ticks to run out would starve the others. Fewer would be fairer, and pause more often.
const READY_IN_A_ROW: u32 = 128;

/// If it outlives its task, it may wake another at the same address, which then polls its future once for nothing.
struct TaskWaker {
    address: TaskAddress,
    shared: Weak<Shared>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.shared.upgrade() {
            shared.post(Notice::Wake(self.address));
        }
    }
}

impl Worker {
    /// From here on, a signal may have children to end or a task to wake.
    pub fn io(&self) -> &Io {
        signals::listen();
        &self.shared.io
    }

    /// Ends at the next SIGINT or SIGTERM, which then does not end the program.
    pub fn next_interrupt(&self) -> impl Future<Output = ()> + use<> {
        let interrupt = self.shared.io.next_interrupt();
        signals::listen_for_interrupts();
        interrupt
    }

    /// The wait keeps the program alive, and a cancel drops the future.
    ///
    /// # Safety
    /// The future moves between workers with its task. So apart from script values, which only workers ever touch,
    /// all that it holds while it waits could be sent to another thread.
    pub unsafe fn await_future(
        &mut self,
        future: impl Future<Output = Fallible<Value>> + 'static,
    ) -> Fallible<Progress<Value>> {
        let address = TaskAddress::of(self.task());
        let waker = Arc::new(TaskWaker { address, shared: Arc::downgrade(&self.shared) }).into();
        let pending = Box::new(PendingFuture { future: Box::pin(future), waker });
        self.futures_since_pause += 1;
        if self.futures_since_pause > READY_IN_A_ROW {
            pending.waker.wake_by_ref();
            return self.pause_for(pending);
        }
        self.poll_future(pending)
    }

    pub fn finish_future(&mut self) -> Fallible<Progress<Value>> {
        let Wait::Future(pending) = self.take_wait() else { unreachable!("a finish follows its own start") };
        bias::fetch_add(&self.shared.futures.0, -1, Relaxed);
        if self.wait_was_cancelled() { Err(self.unwind_wait()) } else { self.poll_future(pending) }
    }

    fn poll_future(&mut self, mut pending: Box<PendingFuture>) -> Fallible<Progress<Value>> {
        if let Poll::Ready(result) = pending.future.as_mut().poll(&mut Context::from_waker(&pending.waker)) {
            return result.map(Progress::Ready);
        }
        self.pause_for(pending)
    }

    fn pause_for(&mut self, pending: Box<PendingFuture>) -> Fallible<Progress<Value>> {
        self.futures_since_pause = 0;
        self.check_cancel()?;
        bias::fetch_add(&self.shared.futures.0, 1, Relaxed);
        Ok(self.wait_for(Awaits::Notification(Notification::Waker), Wait::Future(pending)))
    }
}
