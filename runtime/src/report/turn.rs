//! One turn of a task on a worker, and how it ended.

use smallvec::SmallVec;

use super::trace::{Locate, TraceFrame};
use crate::failure::Site;

pub(crate) struct Turn {
    pub(crate) task: i64,
    pub(crate) worker: u8,
    /// The start and the end are times on the run's clock.
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) stop: Stop,
    /// The innermost of the calls that the task paused in.
    pub(crate) sites: SmallVec<[Site; 8]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    /// The task waits, for what these words say.
    Waited(&'static str),
    Yielded,
    Preempted,
    /// A simulation has switched to another task after a step.
    SwitchedOut,
    Returned,
    Failed,
    Cancelled,
    Exited,
    /// The run has ended in the middle of the turn.
    CutShort,
}

impl Stop {
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Stop::Returned | Stop::Failed | Stop::Cancelled | Stop::Exited)
    }
}

impl Turn {
    /// Returns how the turn ended, in words that follow "task 2", and the script's own frame that the task paused in.
    pub(crate) fn describe(&self, locate: &Locate) -> (String, Option<TraceFrame>) {
        let mut frames = self.sites.iter().flat_map(|&site| locate(site)).peekable();
        let called = std::iter::from_fn(|| frames.next_if(|frame| frame.in_library)).last();
        let words = match (self.stop, called) {
            (Stop::Waited(_), Some(called)) => &format!("waits in `{}`", called.function),
            (Stop::SwitchedOut, Some(called)) => &format!("is switched out in `{}`", called.function),
            (Stop::Waited(words), None) => words,
            (Stop::SwitchedOut, None) => "is switched out",
            (Stop::Yielded, _) => "yields",
            (Stop::Preempted, _) => "is preempted",
            (Stop::Returned, _) => "returns",
            (Stop::Failed, _) => "fails",
            (Stop::Cancelled, _) => "ends, cancelled",
            (Stop::Exited, _) => "exits",
            (Stop::CutShort, _) => "is still running at the end",
        };
        (words.to_owned(), frames.next())
    }
}
