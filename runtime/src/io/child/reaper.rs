//! Watches the children that no pidfd serves: those that were dropped before they exited, those for which the system has
//! refused one, and those whose whole group is to end.
//!
//! A library may neither handle `SIGCHLD` nor wait for any child but its own, and a blocking wait would take a thread
//! for each child. So one thread checks them all at growing intervals, and only while there are any.

use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::table::{ChildKey, ChildTable, Reaping};
use crate::io::errors;
use crate::io::fair_lock::Event;
use crate::io::pool::Pool;
use crate::sys::children::{LiveGroups, Signal};

/// The pause between two checks doubles from the first of these to the second. A shorter pause notices an exit sooner,
/// and wakes the thread more often.
const MIN_INTERVAL: Duration = Duration::from_micros(100);
const MAX_INTERVAL: Duration = Duration::from_millis(20);

/// How long the end of a run waits for its killed children. One that takes longer, because it is very large or belongs
/// to another user, is left to the thread.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct Reaper {
    pub(super) table: ChildTable,
    state: Mutex<State>,
    changed: Condvar,
    /// The thread comes from a pool of its own, so it never delays a call on a file.
    pub(super) pool: Pool,
}

#[derive(Default)]
struct State {
    /// The watches that the thread has yet to take over.
    added: Vec<Watch>,
    /// True from the request for the thread until it has nothing left to watch.
    is_active: bool,
}

enum Watch {
    /// The child has been killed and dropped, and must be reaped.
    Orphan(ChildKey),
    /// A future waits for the child, and will reap it.
    Awaited(ChildKey, Weak<Waiter>),
    /// A future waits for the child's group to end. What is left of it when the grace is over must be killed.
    Stopping { key: ChildKey, start: Instant, grace: Duration, waiter: Weak<Waiter> },
    /// The run has ended, and all its children must be reaped.
    All,
}

#[derive(Default)]
struct Waiter {
    done: Event,
    /// The reason why the child cannot be watched.
    error: OnceLock<String>,
}

impl Reaper {
    pub(super) fn new() -> Reaper {
        let pool = Pool::with_one_thread(c"reaper");
        Reaper { table: ChildTable::default(), state: Mutex::default(), changed: Condvar::new(), pool }
    }

    /// Reaps a killed child once it has exited.
    pub(super) fn adopt(self: &Arc<Self>, key: ChildKey) {
        self.add(Watch::Orphan(key));
    }

    /// Waits until the child has exited, and leaves it unreaped. Fails if the system refuses the thread.
    pub(super) async fn wait_for_exit(self: &Arc<Self>, key: ChildKey) -> io::Result<()> {
        self.wait_for(|waiter| Watch::Awaited(key, waiter)).await
    }

    /// Waits until the child's group has ended, or kills it after `grace`. Fails if the system refuses the thread.
    pub(super) async fn end_group(self: &Arc<Self>, key: ChildKey, grace: Duration) -> io::Result<()> {
        self.wait_for(|waiter| Watch::Stopping { key, start: Instant::now(), grace, waiter }).await
    }

    async fn wait_for(self: &Arc<Self>, watch: impl FnOnce(Weak<Waiter>) -> Watch) -> io::Result<()> {
        let waiter = Arc::new(Waiter::default());
        self.add(watch(Arc::downgrade(&waiter)));
        waiter.done.wait().await;
        match waiter.error.get() {
            Some(error) => Err(errors::with_code("other", error)),
            None => Ok(()),
        }
    }

    /// Reaps all children, which must have been killed, and ends the thread.
    pub(super) fn close(self: &Arc<Self>) {
        let start = Instant::now();
        let mut interval = MIN_INTERVAL;
        while !self.table.try_reap_all() {
            if start.elapsed() > CLOSE_TIMEOUT {
                self.add(Watch::All);
                return;
            }
            std::thread::sleep(interval);
            interval = next_interval(interval);
        }
        // With the table empty, the thread's next check finishes every watch.
        let mut state = self.state.lock();
        self.changed.notify_all();
        while state.is_active {
            self.changed.wait(&mut state);
        }
        drop(state);
        self.pool.close();
    }

    fn add(self: &Arc<Self>, watch: Watch) {
        let mut state = self.state.lock();
        state.added.push(watch);
        let was_active = std::mem::replace(&mut state.is_active, true);
        drop(state);
        if was_active {
            self.changed.notify_all();
            return;
        }
        let reaper = self.clone();
        self.pool.run_detached(move |thread| match thread {
            Ok(()) => reaper.watch_until_done(),
            Err(error) => reaper.do_without_thread(&error),
        });
    }

    fn watch_until_done(&self) {
        let mut watches = Vec::new();
        let mut interval = MIN_INTERVAL;
        let mut state = self.state.lock();
        while !(watches.is_empty() && state.added.is_empty()) {
            if state.added.is_empty() {
                self.changed.wait_for(&mut state, interval);
                interval = next_interval(interval);
            }
            if !state.added.is_empty() {
                watches.append(&mut state.added);
                interval = MIN_INTERVAL;
            }
            let groups = LiveGroups::default();
            MutexGuard::unlocked(&mut state, || watches.retain(|watch| !self.try_finish(watch, &groups)));
        }
        state.is_active = false;
        self.changed.notify_all();
    }

    /// Fails the waiters, and reaps what it can. The other orphans are kept for the next attempt to start the thread.
    fn do_without_thread(&self, error: &io::Error) {
        let mut state = self.state.lock();
        let mut waiters = Vec::new();
        for watch in std::mem::take(&mut state.added) {
            match watch {
                Watch::Awaited(_, waiter) | Watch::Stopping { waiter, .. } => waiters.extend(waiter.upgrade()),
                _ if self.try_finish(&watch, &LiveGroups::default()) => {}
                _ => state.added.push(watch),
            }
        }
        state.is_active = false;
        drop(state);
        self.changed.notify_all();
        for waiter in waiters {
            waiter.error.get_or_init(|| error.to_string());
            waiter.done.set();
        }
    }

    /// Checks on a child, and returns whether the watch has served its purpose.
    fn try_finish(&self, watch: &Watch, groups: &LiveGroups) -> bool {
        match watch {
            Watch::Orphan(key) => !matches!(self.table.try_reap(*key), Reaping::StillRunning),
            Watch::Awaited(key, waiter) => {
                let Some(waiter) = waiter.upgrade() else { return true };
                if self.table.is_running(*key) {
                    return false;
                }
                waiter.done.set();
                true
            }
            Watch::Stopping { key, start, grace, waiter } => {
                let Some(waiter) = waiter.upgrade() else { return true };
                if start.elapsed() < *grace && (self.table.is_running(*key) || key.pid.has_live_group(groups)) {
                    return false;
                }
                self.table.signal(*key, Signal::KILL);
                // Another task may have reaped the child meanwhile, and the table then sends nothing.
                key.pid.kill_live_group(groups);
                waiter.done.set();
                true
            }
            Watch::All => self.table.try_reap_all(),
        }
    }
}

fn next_interval(interval: Duration) -> Duration {
    MAX_INTERVAL.min(2 * interval)
}
