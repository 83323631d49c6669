//! How a host waits: for the end of a run, for anything else until that end, and on a thread that has no executor.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use foldhash::HashMap;
use kl_runtime::scheduler::AdaptiveSpin;
use kl_runtime::task::wake_host;
use parking_lot::Mutex;

use super::error::Exit;

/// Tells any number of waiters, once, how a run has ended.
#[derive(Default)]
pub(super) struct EndSignal(Mutex<EndState>);

#[derive(Default)]
struct EndState {
    exit: Option<Exit>,
    wakers: HashMap<u64, Waker>,
    last_key: u64,
}

/// A wait for an [`EndSignal`], which leaves nothing behind when it is dropped.
pub(super) struct EndWait {
    signal: Arc<EndSignal>,
    key: Option<u64>,
}

impl EndSignal {
    pub(super) fn exit(&self) -> Option<Exit> {
        self.0.lock().exit
    }

    pub(super) fn set(&self, exit: Exit) {
        let mut state = self.0.lock();
        state.exit.get_or_insert(exit);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        for waker in wakers.into_values() {
            wake_host(waker);
        }
    }

    pub(super) fn wait(self: &Arc<Self>) -> EndWait {
        EndWait { signal: self.clone(), key: None }
    }
}

impl EndWait {
    fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<Exit> {
        let mut state = self.signal.0.lock();
        if let Some(exit) = state.exit {
            return Poll::Ready(exit);
        }
        let key = *self.key.get_or_insert_with(|| {
            state.last_key += 1;
            state.last_key
        });
        state.wakers.insert(key, context.waker().clone());
        Poll::Pending
    }

    /// Polls something that the run brings about, and returns the run's exit if that will never be ready.
    pub(super) fn poll_before_end<T>(
        &mut self,
        context: &mut Context<'_>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<Result<T, Exit>> {
        if let Poll::Ready(value) = poll(context) {
            return Poll::Ready(Ok(value));
        }
        let exit = std::task::ready!(self.poll_end(context));
        // The value may have come between the first look and the end.
        Poll::Ready(if let Poll::Ready(value) = poll(context) { Ok(value) } else { Err(exit) })
    }

    pub(super) async fn before_end<T>(mut self, future: impl Future<Output = T>) -> Result<T, Exit> {
        let mut future = pin!(future);
        poll_fn(|context| self.poll_before_end(context, |context| future.as_mut().poll(context))).await
    }
}

impl Future for EndWait {
    type Output = Exit;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Exit> {
        self.get_mut().poll_end(context)
    }
}

impl Drop for EndWait {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.signal.0.lock().wakers.remove(&key);
        }
    }
}

/// Wakes a thread that is in [`block_on`].
struct ThreadWaker {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Release);
        self.thread.unpark();
    }
}

thread_local! {
    static SPIN: Cell<AdaptiveSpin> = Cell::default();
}

/// Blocks the calling thread until a future is ready.
pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    let signal = Arc::new(ThreadWaker { thread: thread::current(), is_woken: AtomicBool::new(false) });
    let waker = Waker::from(signal.clone());
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return value;
        }
        let mut spin = SPIN.get();
        spin.until(|| signal.is_woken.load(Acquire));
        SPIN.set(spin);
        while !signal.is_woken.swap(false, Acquire) {
            thread::park();
        }
    }
}
