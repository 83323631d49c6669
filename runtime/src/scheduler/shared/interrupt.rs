//! The request that a worker's running task be preempted at its next tick.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A word that is zero until it is raised. Its low 32 bits are then all ones, so that compiled code can merge it with
/// its count of ticks.
///
/// Any thread may raise an interrupt, and each turn begins by clearing it. One that is raised for a turn that has just ended
/// only preempts the next task early.
#[derive(Default)]
#[repr(transparent)]
pub struct Interrupt(AtomicU64);

/// The turn has had its time, and there is no other reason to end it.
const OVERDUE: u64 = u32::MAX as u64;

/// The turn must end however short it has been. This has all the bits of [`OVERDUE`], and so takes precedence.
const REQUIRED: u64 = u64::MAX;

impl Interrupt {
    #[inline(always)]
    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Ends the turn for a reason other than time, such as a cancel. Nothing but the next turn clears this.
    pub(crate) fn raise(&self) {
        self.0.store(REQUIRED, Relaxed);
    }

    pub(crate) fn raise_overdue(&self) {
        self.0.fetch_or(OVERDUE, Relaxed);
    }

    /// Clears the interrupt if only [`Interrupt::raise_overdue`] has raised it.
    pub(crate) fn clear_overdue(&self) {
        _ = self.0.compare_exchange(OVERDUE, 0, Relaxed, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn clear(&self) {
        self.0.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::Interrupt;

    fn survives_a_discount(raises: &[fn(&Interrupt)]) -> bool {
        let interrupt = Interrupt::default();
        for raise in raises {
            raise(&interrupt);
            assert!(interrupt.is_raised());
        }
        interrupt.clear_overdue();
        interrupt.is_raised()
    }

    #[test]
    fn a_discounted_delay_clears_only_what_the_clock_has_raised() {
        assert!(!survives_a_discount(&[Interrupt::raise_overdue]));
        assert!(survives_a_discount(&[Interrupt::raise]));
        assert!(survives_a_discount(&[Interrupt::raise, Interrupt::raise_overdue]));
        assert!(survives_a_discount(&[Interrupt::raise_overdue, Interrupt::raise]));
    }
}
