//! Reports of failures, and the ledger of those that a `join` may yet see.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::trace::{Locate, Trace};
use crate::failure::{Failure, Site};
use crate::io::Output;

pub(crate) struct Reporter {
    pub(crate) output: Output,
    pub(crate) locate: Box<Locate>,
    /// By the id of the task. It is held during a report, so that the run cannot end in the middle of one.
    ledger: Mutex<BTreeMap<i64, (TaskOrigin, Failure)>>,
    any_reported: AtomicBool,
}

/// The task that a failure came from.
#[derive(Clone, Copy)]
pub(crate) struct TaskOrigin {
    pub(crate) id: i64,
    pub(crate) spawned_at: Site,
}

/// A failure in the ledger. Its task holds this, so it is dropped, and reported, once nobody can join the task.
pub(crate) struct Unhandled {
    id: i64,
    reporter: Arc<Reporter>,
}

impl Reporter {
    pub(crate) fn new(output: Output, locate: Box<Locate>) -> Reporter {
        Reporter { output, locate, ledger: Mutex::default(), any_reported: AtomicBool::new(false) }
    }

    pub(crate) fn any_reported(&self) -> bool {
        self.any_reported.load(Relaxed)
    }

    pub(crate) fn enter(self: &Arc<Self>, origin: TaskOrigin, failure: Failure) -> Unhandled {
        self.ledger.lock().insert(origin.id, (origin, failure));
        Unhandled { id: origin.id, reporter: self.clone() }
    }

    /// Reports all that is left in the ledger.
    pub(crate) fn report_unhandled(&self) {
        let mut ledger = self.ledger.lock();
        while let Some((_, (origin, failure))) = ledger.pop_first() {
            self.report_unjoined(origin, &failure);
        }
    }

    /// Shows all that is in the ledger, and leaves it there.
    pub(crate) fn preview(&self) {
        for (origin, failure) in self.ledger.lock().values() {
            self.show(failure, &format!("{} failed, and nothing has joined or watched it yet", self.name(*origin)));
        }
    }

    fn report_unjoined(&self, origin: TaskOrigin, failure: &Failure) {
        self.report(failure, &format!("{} failed, and nothing joined or watched it", self.name(origin)));
    }

    pub(crate) fn report_during_cancel(&self, origin: TaskOrigin, failure: &Failure) {
        self.report(failure, &format!("a `defer` failed while {} was being cancelled", self.name(origin)));
    }

    /// An error that left `main` has no note.
    pub(crate) fn report(&self, failure: &Failure, note: &str) {
        self.any_reported.store(true, Relaxed);
        self.show(failure, note);
    }

    fn show(&self, failure: &Failure, note: &str) {
        let error = failure.error();
        let code = if error.code.is_empty() { String::new() } else { format!(" ({})", error.code) };
        let mut text = format!("error: uncaught `{}`{code}: {}\n", error.kind, error.message);
        Trace { sites: &failure.trace(), locate: &self.locate, source_lines: 1 }.write(&mut text, |_| Vec::new());
        if !note.is_empty() {
            text += &format!("note: {note}\n");
        }
        self.output.report(text);
    }

    pub(crate) fn name(&self, origin: TaskOrigin) -> String {
        format!("task {} ({})", origin.id, self.origin(origin))
    }

    /// Where a task came from, such as "spawned at shop.kl:8:5".
    pub(crate) fn origin(&self, origin: TaskOrigin) -> String {
        if origin.id == 1 {
            return "main".into();
        }
        let frames = (self.locate)(origin.spawned_at);
        match (frames.iter().find(|frame| !frame.in_library), frames.last()) {
            (Some(frame), _) => format!("spawned at {}", frame.place),
            (None, Some(frame)) => format!("spawned by {}", frame.function),
            (None, None) => "spawned".into(),
        }
    }
}

impl Unhandled {
    /// The failure has been seen after all.
    pub(crate) fn dismiss(self) {
        self.reporter.ledger.lock().remove(&self.id);
    }
}

impl Drop for Unhandled {
    fn drop(&mut self) {
        let mut ledger = self.reporter.ledger.lock();
        if let Some((origin, failure)) = ledger.remove(&self.id) {
            self.reporter.report_unjoined(origin, &failure);
        }
    }
}
