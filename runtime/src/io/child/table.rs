//! The children of one run that have not been reaped, which are killed when the run ends.
//!
//! A run also ends when an allocation fails, on any thread. So nothing allocates under the lock here, and the lock is
//! the standard library's, which unlike parking_lot's needs no memory to wait or to wake.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use libc::pid_t;

use crate::io::errors;

/// How long the end of a run waits for children that are being started: leaving one alive against seeming to hang.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);

const RETRY_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct ChildTable(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// There is spare capacity for each child that is being started.
    ids: Vec<pid_t>,
    starting: usize,
    has_ended: bool,
}

impl ChildTable {
    /// Calls `spawn` with no lock held, and enters the child that it starts.
    pub(super) fn add(&self, spawn: impl FnOnce() -> io::Result<pid_t>) -> io::Result<pid_t> {
        self.reserve()?;
        let spawned = spawn();
        let mut entries = self.lock();
        entries.starting -= 1;
        match spawned {
            Ok(id) if entries.has_ended => kill_group(id),
            Ok(id) => entries.ids.push(id),
            Err(_) => {}
        }
        spawned
    }

    fn reserve(&self) -> io::Result<()> {
        let mut larger = Vec::new();
        loop {
            let mut entries = self.lock();
            if entries.has_ended {
                break;
            }
            if larger.capacity() > entries.ids.capacity() {
                larger.append(&mut entries.ids);
                std::mem::swap(&mut larger, &mut entries.ids);
            }
            let needed = entries.ids.len() + entries.starting + 1;
            if needed <= entries.ids.capacity() {
                entries.starting += 1;
                return Ok(());
            }
            drop(entries);
            larger = Vec::with_capacity(2 * needed);
        }
        Err(errors::closed("the program is ending"))
    }

    pub(super) fn remove(&self, id: pid_t) {
        self.lock().ids.retain(|&other| other != id);
    }

    /// No child starts after this. It does not allocate, and it returns within [`KILL_TIMEOUT`] whatever is locked.
    pub(super) fn kill_all(&self) {
        let start = Instant::now();
        while start.elapsed() < KILL_TIMEOUT {
            if let Ok(mut entries) = self.0.try_lock() {
                entries.has_ended = true;
                entries.ids.drain(..).for_each(kill_group);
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

/// The leader of a session cannot leave its process group, so this reaches the child itself too.
pub(super) fn kill_group(leader: pid_t) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(-leader, libc::SIGKILL) };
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
