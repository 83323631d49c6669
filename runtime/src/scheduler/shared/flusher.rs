//! The thread that writes a run's output, which may block, so that neither the monitor nor a worker does.
//! The thread starts when it is first needed, and ends with the run.

use std::sync::{Arc, Weak, mpsc};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use super::Shared;
use super::idle::Notice;
use crate::memory::start_helper_thread;

/// How long the end of a run waits for the thread, which has nothing left to write unless its reader has stalled.
const EXIT_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Flusher {
    thread: Mutex<Thread>,
    /// The writers that wait for output to be written.
    waiters: Mutex<Vec<Weak<WakerSlot>>>,
}

/// Where a writer leaves the waker of its task. The slot is full exactly while it is among the flusher's waiters.
pub(super) type WakerSlot = Mutex<Option<Waker>>;

#[derive(Default)]
enum Thread {
    #[default]
    Unstarted,
    /// The thread holds the other end of `has_ended` until it ends, and sends nothing.
    Running { requests: mpsc::SyncSender<()>, has_ended: mpsc::Receiver<()> },
    /// The thread could not start, or has been stopped.
    Unavailable,
}

impl Flusher {
    /// Returns false if there is no thread to ask.
    fn request(&self, shared: &Arc<Shared>) -> bool {
        let mut thread = self.thread.lock();
        if let Thread::Unstarted = *thread {
            *thread = start(Arc::downgrade(shared));
        }
        let Thread::Running { requests, .. } = &*thread else { return false };
        // A request that is still waiting covers this one too.
        _ = requests.try_send(());
        true
    }

    /// Has the waker called when the flusher has next written a piece, or has found nothing to write.
    pub(super) fn wake_on_progress(&self, slot: &Arc<WakerSlot>, waker: &Waker) {
        if slot.lock().replace(waker.clone()).is_none() {
            let mut waiters = self.waiters.lock();
            if waiters.len() == waiters.capacity() {
                waiters.retain(|waiter| waiter.strong_count() > 0);
            }
            waiters.push(Arc::downgrade(slot));
        }
    }

    fn wake_waiters(&self) {
        let waiters = std::mem::take(&mut *self.waiters.lock());
        for waker in waiters.iter().filter_map(|slot| slot.upgrade()?.lock().take()) {
            waker.wake();
        }
    }

    /// Ends the thread, and returns whether it has let go of the run in time.
    pub(super) fn stop(&self) -> bool {
        let thread = std::mem::replace(&mut *self.thread.lock(), Thread::Unavailable);
        let Thread::Running { requests, has_ended } = thread else { return true };
        drop(requests);
        has_ended.recv_timeout(EXIT_TIMEOUT) == Err(mpsc::RecvTimeoutError::Disconnected)
    }
}

/// Has all that is queued written. If there can be no thread for that, the caller writes it.
pub(crate) fn flush_soon(shared: &Arc<Shared>) {
    if !shared.flusher.request(shared) {
        flush(shared);
    }
}

/// Returns once all the output before a position has been written. In a host's run the flusher does the writing, since
/// a thread that is inside a stalled writer could not be stopped.
pub(crate) fn flush_up_to(shared: &Arc<Shared>, position: u64) {
    let output = &shared.reporter.output;
    if !shared.mode.is_hosted {
        shared.check_output(output.write_up_to(position));
    } else if output.written() < position {
        flush_soon(shared);
        output.wait_unless_abandoned(position);
    }
}

fn start(run: Weak<Shared>) -> Thread {
    let (requests, received) = mpsc::sync_channel(1);
    let (alive, has_ended) = mpsc::channel();
    let serve = move || {
        while let (Ok(()), Some(shared)) = (received.recv(), run.upgrade()) {
            flush(&shared);
        }
        drop(alive);
    };
    match start_helper_thread(c"flusher", serve) {
        Ok(()) => Thread::Running { requests, has_ended },
        Err(_) => Thread::Unavailable,
    }
}

/// What is added meanwhile is left for the next request, or this would chase a busy printer line by line.
fn flush(shared: &Shared) {
    let output = &shared.reporter.output;
    let end = output.queued();
    while output.written() < end {
        let written = output.write_next(end);
        if shared.throttle.is_any() {
            shared.post(Notice::OutputMoved);
        }
        shared.check_output(written);
        shared.flusher.wake_waiters();
    }
    shared.flusher.wake_waiters();
}
