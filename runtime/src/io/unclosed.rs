//! The writers of a run that hold bytes of their own, so that those are written even if no script closes them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::errors;
use crate::failure::Failure;

/// The part of a sink that any thread may use, with no task to wait in. Neither method waits for a peer.
pub trait Backlog: Display + Send + Sync {
    /// Takes the bytes, however many it holds already.
    fn push(&self, bytes: &[u8]) -> io::Result<()>;

    /// Passes on all that it holds. It returns no error that a script has been given, and none twice.
    fn finish(&self) -> io::Result<()>;

    /// Passes on all that it holds, in such a way that a new sink could go on from there.
    fn cut(&self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Unclosed {
    table: Mutex<Table>,
    report: Box<dyn Fn(Failure) + Send + Sync>,
    pub(super) has_failed: AtomicBool,
}

#[derive(Default)]
struct Table {
    last_key: u64,
    backlogs: BTreeMap<u64, Arc<dyn Backlog>>,
}

/// Finishes its backlog when it is dropped.
pub(super) struct Registration {
    key: u64,
    unclosed: Arc<Unclosed>,
}

impl Unclosed {
    pub(super) fn new(report: Box<dyn Fn(Failure) + Send + Sync>) -> Unclosed {
        Unclosed { table: Mutex::default(), report, has_failed: false.into() }
    }

    pub(super) fn register(self: &Arc<Self>, backlog: Arc<dyn Backlog>) -> Registration {
        let mut table = self.table.lock();
        table.last_key += 1;
        let key = table.last_key;
        table.backlogs.insert(key, backlog);
        Registration { key, unclosed: self.clone() }
    }

    /// Finishes the newest first, since a writer can only feed one that is older.
    pub(super) fn finish_all(&self) {
        let backlogs = Vec::from_iter(self.table.lock().backlogs.values().cloned());
        for backlog in backlogs.iter().rev() {
            self.finish(&**backlog);
        }
    }

    pub(super) fn cut_all(&self) {
        let backlogs = Vec::from_iter(self.table.lock().backlogs.values().cloned());
        for backlog in backlogs.iter().rev() {
            self.check(&**backlog, backlog.cut());
        }
    }

    fn finish(&self, backlog: &dyn Backlog) {
        self.check(backlog, backlog.finish());
    }

    fn check(&self, backlog: &dyn Backlog, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.has_failed.store(true, Relaxed);
            (self.report)(errors::cannot("write to", backlog, &error));
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // The entry stays until it is finished, so that a run which ends meanwhile waits for it.
        let backlog = self.unclosed.table.lock().backlogs[&self.key].clone();
        self.unclosed.finish(&*backlog);
        self.unclosed.table.lock().backlogs.remove(&self.key);
    }
}
