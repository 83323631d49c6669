//! Reports of failures, and the list of those that a `join` may yet see.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use parking_lot::Mutex;

use super::identity::{Identity, Numbers};
use super::trace::{Locate, Trace};
use crate::failure::{Error, Failure, Site, Summary};
use crate::io::Output;
use crate::memory::TaskLabel;

pub struct Reporter {
    pub(crate) output: Output,
    pub(crate) locate: Box<Locate<'static>>,
    pub(crate) numbers: Numbers,
    /// The failures that no task has seen, by the id of their task. The lock is held during a report, so that the run cannot end in the middle of one.
    unhandled: Mutex<BTreeMap<i64, (TaskLabel, Summary)>>,
    any_reported: AtomicBool,
    verdict: OnceLock<Verdict>,
}

/// The first thing that went wrong in a run.
#[derive(Clone, Default)]
pub(crate) struct Verdict {
    /// This is equal for runs that fail at the same places.
    pub(crate) likeness: u64,
    /// The tasks that are stuck, or the one that has exited.
    pub(crate) tasks: Vec<i64>,
    pub(crate) is_deadlock: bool,
    pub(crate) message: Option<String>,
}

pub(crate) fn digest(text: &str) -> u64 {
    FixedState::default().hash_one(text)
}

/// A failure that no task has seen. Its task holds this, so it is dropped, and reported, once nobody can join the task.
pub(crate) struct Unhandled {
    id: i64,
    reporter: Arc<Reporter>,
}

impl Reporter {
    pub(crate) fn new(output: Output, locate: Box<Locate<'static>>) -> Reporter {
        Reporter {
            output,
            locate,
            numbers: Numbers::default(),
            unhandled: Mutex::default(),
            any_reported: AtomicBool::new(false),
            verdict: OnceLock::new(),
        }
    }

    pub(crate) fn any_reported(&self) -> bool {
        self.any_reported.load(Relaxed)
    }

    /// Forgets what tasks have failed since a checkpoint, of which `any_reported` is.
    pub(crate) fn go_back_to(&self, any_reported: bool) {
        self.unhandled.lock().clear();
        self.any_reported.fetch_or(any_reported, Relaxed);
    }

    pub(crate) fn verdict(&self) -> Option<&Verdict> {
        self.verdict.get()
    }

    /// Notes why the run fails, unless something else has gone wrong before.
    pub(crate) fn blame(&self, verdict: Verdict) {
        _ = self.verdict.set(verdict);
    }

    pub(crate) fn track(self: &Arc<Self>, label: TaskLabel, failure: Summary) -> Unhandled {
        self.unhandled.lock().insert(label.id, (label, failure));
        Unhandled { id: label.id, reporter: self.clone() }
    }

    /// Reports all the failures that no task has seen.
    pub(crate) fn report_unhandled(&self) {
        let mut unhandled = self.unhandled.lock();
        while let Some((_, (label, failure))) = unhandled.pop_first() {
            self.report_unjoined(label, &failure);
        }
    }

    /// Shows all the failures that no task has seen, and goes on tracking them.
    pub(crate) fn preview(&self) {
        for (label, failure) in self.unhandled.lock().values() {
            let note = format!("{} failed, and nothing has joined or watched it yet", self.name(*label));
            self.output.report_at_once(self.words(failure.error(), &failure.trace(), &note));
        }
    }

    fn report_unjoined(&self, label: TaskLabel, failure: &Summary) {
        let note = format!("{} failed, and nothing joined or watched it", self.name(label));
        self.show_as_final(failure.error(), &failure.trace(), &note);
    }

    pub(crate) fn report_during_cancel(&self, label: TaskLabel, failure: &Failure) {
        self.report(failure, &format!("a `defer` failed while {} was being cancelled", self.name(label)));
    }

    /// An error that left `main` has no note.
    pub(crate) fn report(&self, failure: &Failure, note: &str) {
        self.show_as_final(failure.error(), &failure.trace(), note);
    }

    fn show_as_final(&self, error: &Error, trace: &[Site], note: &str) {
        self.any_reported.store(true, Relaxed);
        let likeness = || FixedState::default().hash_one((&error.kind, trace));
        self.verdict.get_or_init(|| Verdict {
            likeness: likeness(),
            message: Some(error.message.clone()),
            ..Verdict::default()
        });
        self.output.report(self.words(error, trace, note));
    }

    fn words(&self, error: &Error, trace: &[Site], note: &str) -> String {
        let code = if error.code.is_empty() { String::new() } else { format!(" ({})", error.code) };
        let mut text = format!("error: uncaught `{}`{code}: {}\n", error.kind, error.message);
        text += &Trace::of_failure(trace, &self.locate);
        if !note.is_empty() {
            text += &format!("note: {note}\n");
        }
        text
    }

    pub(crate) fn name(&self, label: TaskLabel) -> String {
        format!("task {} ({})", label.id, self.origin(label))
    }

    /// Returns where a task came from, such as "spawned at shop.kl:8:5".
    pub(crate) fn origin(&self, label: TaskLabel) -> String {
        if label.id == 1 {
            return "main".into();
        }
        self.place(label.spawned_at).map_or("spawned".into(), |place| format!("spawned {place}"))
    }

    /// Returns words such as "mutex 1 (made at shop.kl:3:13)".
    pub(crate) fn introduce(&self, identity: Identity) -> String {
        self.place(identity.made_at).map_or(identity.to_string(), |place| format!("{identity} (made {place})"))
    }

    /// Returns "at shop.kl:8:5", or "by http.serve" for a site in the library.
    pub(crate) fn place(&self, site: Site) -> Option<String> {
        let frames = (self.locate)(site);
        match frames.iter().find(|frame| !frame.in_library) {
            Some(frame) => Some(format!("at {}", frame.place)),
            None => frames.last().map(|frame| format!("by {}", frame.function)),
        }
    }
}

impl Unhandled {
    /// Stops tracking the failure, which has been seen after all.
    pub(crate) fn dismiss(self) {
        self.reporter.unhandled.lock().remove(&self.id);
    }
}

impl Drop for Unhandled {
    fn drop(&mut self) {
        let mut unhandled = self.reporter.unhandled.lock();
        if let Some((label, failure)) = unhandled.remove(&self.id) {
            self.reporter.report_unjoined(label, &failure);
        }
    }
}
