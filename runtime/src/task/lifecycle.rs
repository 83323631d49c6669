//! A task's life, and the rule that each wait is claimed once. Every transition is made under the task's lock.
//!
//! ```text
//!            start             pause, not claimed yet
//!   Queued ─────────→ Running ────────────────────────────→ Blocked
//!     ↑ ↑              │   └──→ Ending ──→ Ended               │
//!     │ └──────────────┘ yield, or pause when claimed already  │
//!     └────────────────────────────────────────────────────────┘ the first claim
//! ```
//!
//! A task adds its entries to mailboxes and timers while it still runs, so its wait may be claimed before it pauses.
//! Whichever of the claim and the pause comes second queues the task. The claim then stands until the task has withdrawn
//! its other entries, so an entry can never claim a later wait than its own.

use serde::{Deserialize, Serialize};

/// The position of an arm in its `select`; 0 in any other wait.
pub(crate) type ArmIndex = u16;

/// What ended a wait. The order of its variants is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WakeReason {
    /// The message was given or taken.
    Served(ArmIndex),
    Closed(ArmIndex),
    TimedOut,
    Notified,
    Cancelled,
}

/// A wake-up that needs no entry, and is remembered if it comes early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notification {
    /// A `resume`, which ends a `park`.
    Resume,
    /// A call of the `Waker` of the task's future.
    Waker,
}

/// What can end a pause, besides a cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaits {
    Task,
    TaskOrTimer,
    Notification(Notification),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Queued,
    Running,
    Blocked {
        awaits: Awaits,
        shielded: bool,
        /// A search for stuck tasks has seen the task in this wait.
        is_marked: bool,
    },
    /// The task has its outcome, and its watchers are being told.
    Ending,
    Ended,
}

/// Who must put the task in a queue after a transition.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(crate) enum Enqueue {
    Caller,
    Nobody,
}

pub(crate) struct Lifecycle {
    phase: Phase,
    reason: Option<WakeReason>,
    is_cancelled: bool,
    /// For each [`Notification`], whether it has come while the task was not waiting for it.
    early: [bool; 2],
}

impl Lifecycle {
    pub(crate) const NEW: Lifecycle =
        Lifecycle { phase: Phase::Queued, reason: None, is_cancelled: false, early: [false; 2] };

    /// The state of a task that never runs, and whose wait cannot be claimed.
    pub(crate) const PROXY: Lifecycle = Lifecycle { reason: Some(WakeReason::Notified), ..Lifecycle::NEW };

    /// Returns the state of a task that a durable run is restoring. The caller then makes it pause, yield or end.
    pub(crate) fn restored(reason: Option<WakeReason>, is_cancelled: bool, has_early_resume: bool) -> Lifecycle {
        Lifecycle { phase: Phase::Running, reason, is_cancelled, early: [has_early_resume, false] }
    }

    /// Returns what has ended the wait of a task that has yet to run again.
    pub(crate) fn reason(&self) -> Option<WakeReason> {
        self.reason
    }

    pub(crate) fn has_early_resume(&self) -> bool {
        self.early[Notification::Resume as usize]
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }

    /// Whether the task will run again without the help of another task.
    pub(crate) fn is_active(&self) -> bool {
        !matches!(self.phase, Phase::Blocked { awaits: Awaits::Task | Awaits::Notification(Notification::Resume), .. })
    }

    /// Marks the task if it waits with no deadline, and then returns whether it had the mark already.
    pub(crate) fn mark_if_waiter(&mut self) -> Option<bool> {
        match (self.is_active(), &mut self.phase) {
            (false, Phase::Blocked { is_marked, .. }) => Some(std::mem::replace(is_marked, true)),
            _ => None,
        }
    }

    pub(crate) fn is_marked(&self) -> bool {
        matches!(self.phase, Phase::Blocked { is_marked: true, .. })
    }

    /// Returns what ended the last wait. That claim stands until [`Lifecycle::reopen`].
    #[inline]
    pub(crate) fn start(&mut self) -> Option<WakeReason> {
        debug_assert_eq!(self.phase, Phase::Queued);
        // In the other order the load, which is widened to take in the phase, stalls until the store is committed.
        let reason = self.reason;
        self.phase = Phase::Running;
        reason
    }

    /// Lets the next wait be claimed. The task must have no entry left anywhere.
    #[inline]
    pub(crate) fn reopen(&mut self) {
        self.reason = None;
    }

    /// Records a yield, after which the caller queues the task.
    #[inline]
    pub(crate) fn requeue(&mut self) {
        debug_assert_eq!((self.phase, self.reason), (Phase::Running, None));
        self.phase = Phase::Queued;
    }

    #[inline]
    pub(crate) fn pause(&mut self, awaits: Awaits, shielded: bool) -> Enqueue {
        debug_assert_eq!(self.phase, Phase::Running);
        if self.reason.is_none() {
            if self.is_cancelled && !shielded {
                self.reason = Some(WakeReason::Cancelled);
            } else if matches!(awaits, Awaits::Notification(notification) if self.take_early(notification)) {
                self.reason = Some(WakeReason::Notified);
            } else {
                self.phase = Phase::Blocked { awaits, shielded, is_marked: false };
                return Enqueue::Nobody;
            }
        }
        self.phase = Phase::Queued;
        Enqueue::Caller
    }

    /// Ends the wait on behalf of one of the task's entries. Returns `None` if the wait has been claimed already.
    #[inline]
    pub(crate) fn claim(&mut self, reason: WakeReason) -> Option<Enqueue> {
        self.reason.is_none().then(|| self.win(reason))
    }

    #[inline]
    fn win(&mut self, reason: WakeReason) -> Enqueue {
        self.reason = Some(reason);
        if self.phase == Phase::Running {
            return Enqueue::Nobody;
        }
        debug_assert!(matches!(self.phase, Phase::Blocked { .. }));
        self.phase = Phase::Queued;
        Enqueue::Caller
    }

    pub(crate) fn cancel(&mut self) -> Enqueue {
        self.is_cancelled = true;
        match self.phase {
            Phase::Blocked { shielded: false, .. } => self.win(WakeReason::Cancelled),
            _ => Enqueue::Nobody,
        }
    }

    pub(crate) fn notify(&mut self, notification: Notification) -> Enqueue {
        if matches!(self.phase, Phase::Blocked { awaits, .. } if awaits == Awaits::Notification(notification)) {
            return self.win(WakeReason::Notified);
        }
        self.early[notification as usize] = true;
        Enqueue::Nobody
    }

    #[inline]
    pub(crate) fn take_early(&mut self, notification: Notification) -> bool {
        std::mem::take(&mut self.early[notification as usize])
    }

    #[inline]
    pub(crate) fn begin_ending(&mut self) {
        self.phase = Phase::Ending;
    }

    #[inline]
    pub(crate) fn end(&mut self) {
        self.phase = Phase::Ended;
    }
}
