//! What reports call a mailbox, a lock or a cell: its kind, its number among those of that kind, and where it was made.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::failure::Site;

/// The order of its variants is part of the stored format.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Mailbox,
    Mutex,
    Semaphore,
    Latch,
    Ticker,
    Cell,
    /// A mailbox that closes when a task ends, or the tasks of a group. Reports name those tasks instead.
    End,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub(crate) kind: Kind,
    pub(crate) number: u32,
    pub(crate) made_at: Site,
}

/// The number of one object. It is given out when first needed, so that workers do not share a counter for nothing.
#[derive(Default)]
pub(crate) struct Number(AtomicU32);

/// The last number that a run has given out, for each kind.
#[derive(Default)]
pub(crate) struct Numbers([AtomicU32; Kind::End as usize + 1]);

impl Numbers {
    pub(crate) fn next(&self, kind: Kind) -> Number {
        Number(self.0[kind as usize].fetch_add(1, Relaxed).wrapping_add(1).into())
    }

    pub(crate) fn identify(&self, kind: Kind, number: &Number, made_at: Site) -> Identity {
        if number.0.load(Relaxed) == 0 {
            _ = number.0.compare_exchange(0, self.next(kind).0.into_inner(), Relaxed, Relaxed);
        }
        Identity { kind, number: number.0.load(Relaxed), made_at }
    }
}

impl Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let noun = match self.kind {
            Kind::Mailbox | Kind::End => "mailbox",
            Kind::Mutex => "mutex",
            Kind::Semaphore => "semaphore",
            Kind::Latch => "latch",
            Kind::Ticker => "ticker",
            Kind::Cell => "cell",
        };
        write!(formatter, "{noun} {}", self.number)
    }
}
