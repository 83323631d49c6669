//! The children of one run that have not been reaped.
//!
//! A child is killed or reaped only under the table's lock, and reaping removes it. So no signal goes to an id that the
//! run has released for reuse.
//!
//! A run also ends when an allocation fails, on any thread. So nothing allocates under the lock, and the lock is the
//! standard library's, which unlike parking_lot's needs no memory to wait or to wake.

use std::io;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::io::errors;
use crate::sys::children::{Pid, Signal};

/// How long the end of a run waits for children that are being started: leaving one alive against seeming to hang.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);

const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// Names one child of a run. Unlike a process id, a key is never reused.
#[derive(Clone, Copy)]
pub(super) struct ChildKey {
    serial: u64,
    pub(super) pid: Pid,
}

/// The result of an attempt to reap a child.
pub(super) enum Reaping {
    StillRunning,
    Reaped(ExitStatus),
    /// The child had been reaped before, by the run or by other code in the process.
    Gone,
}

#[derive(Default)]
pub(super) struct ChildTable(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The keys in order of serial number, with spare capacity for each child that is being started.
    keys: Vec<ChildKey>,
    last_serial: u64,
    starting: usize,
    has_run_ended: bool,
}

impl Entries {
    fn position(&self, key: ChildKey) -> Option<usize> {
        self.keys.binary_search_by_key(&key.serial, |other| other.serial).ok()
    }
}

impl ChildTable {
    /// Calls `spawn` with no lock held, and enters the child that it starts.
    pub(super) fn add(&self, spawn: impl FnOnce() -> io::Result<Pid>) -> io::Result<ChildKey> {
        self.reserve()?;
        let spawned = spawn();
        let mut entries = self.lock();
        entries.starting -= 1;
        let pid = spawned?;
        if entries.has_run_ended {
            pid.send(Signal::KILL);
        }
        // An older entry with this id is a child that other code in the process has reaped.
        entries.keys.retain(|other| other.pid.number() != pid.number());
        entries.last_serial += 1;
        let key = ChildKey { serial: entries.last_serial, pid };
        entries.keys.push(key);
        Ok(key)
    }

    /// Makes sure of the capacity for one more child, and allocates it outside the lock.
    fn reserve(&self) -> io::Result<()> {
        let mut larger = Vec::new();
        loop {
            let mut entries = self.lock();
            if entries.has_run_ended {
                break;
            }
            if larger.capacity() > entries.keys.capacity() {
                larger.append(&mut entries.keys);
                std::mem::swap(&mut larger, &mut entries.keys);
            }
            let needed = entries.keys.len() + entries.starting + 1;
            if needed <= entries.keys.capacity() {
                entries.starting += 1;
                return Ok(());
            }
            drop(entries);
            larger = Vec::with_capacity(2 * needed);
        }
        Err(errors::closed("the program is ending"))
    }

    /// Returns whether the child has yet to exit. This does not reap it.
    pub(super) fn is_running(&self, key: ChildKey) -> bool {
        let entries = self.lock();
        entries.position(key).is_some() && matches!(key.pid.has_exited(), Ok(false))
    }

    pub(super) fn try_reap(&self, key: ChildKey) -> Reaping {
        let mut entries = self.lock();
        let Some(position) = entries.position(key) else { return Reaping::Gone };
        let outcome = match key.pid.try_reap() {
            Ok(None) => return Reaping::StillRunning,
            Ok(Some(status)) => Reaping::Reaped(status),
            Err(_) => Reaping::Gone,
        };
        entries.keys.remove(position);
        outcome
    }

    /// Reaps every child that has exited, and returns whether none is left.
    pub(super) fn try_reap_all(&self) -> bool {
        let mut entries = self.lock();
        entries.keys.retain(|key| matches!(key.pid.try_reap(), Ok(None)));
        entries.keys.is_empty()
    }

    /// Sends a signal, unless the child has been reaped.
    pub(super) fn signal(&self, key: ChildKey, signal: Signal) {
        let entries = self.lock();
        if entries.position(key).is_some() {
            key.pid.send(signal);
        }
    }

    /// Kills every child, and lets no more start. This does not allocate, and returns within [`KILL_TIMEOUT`] even if
    /// the calling thread holds the lock.
    pub(super) fn kill_all(&self) {
        let start = Instant::now();
        while start.elapsed() < KILL_TIMEOUT {
            if let Ok(mut entries) = self.0.try_lock() {
                // From then on, `add` kills each child that it enters.
                if !std::mem::replace(&mut entries.has_run_ended, true) {
                    for key in &entries.keys {
                        key.pid.send(Signal::KILL);
                    }
                }
                if entries.starting == 0 {
                    return;
                }
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn killing_all_returns_on_a_thread_that_holds_the_lock() {
        let table = ChildTable::default();
        let _held = table.lock();
        table.kill_all();
    }

    #[test]
    fn no_lock_is_held_while_a_child_starts_and_none_starts_after_the_end() {
        let table = ChildTable::default();
        let failed = table.add(|| {
            table.kill_all();
            Err(io::ErrorKind::NotFound.into())
        });
        assert!(failed.is_err());
        assert!(table.add(|| unreachable!("the run has ended")).is_err());
    }
}
