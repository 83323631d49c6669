//! How a second thread revokes the first one's bias, which is its permission to work without locked instructions.
//!
//! The owner raises a flag, and then checks its permission. The other thread withdraws the permission, and then waits
//! until the flags are down. One of the two must see the other's write, which needs a full barrier between each one's
//! write and read. The owner's is only a compiler fence: the other thread has the kernel supply the rest.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};

/// The primitives of the protocol, so that loom can supply its own.
pub(super) trait Primitives {
    type Flag;

    fn load(flag: &Self::Flag, order: Ordering) -> bool;

    fn store(flag: &Self::Flag, value: bool, order: Ordering);

    /// Acts as a full barrier with respect to [`Primitives::heavy_barrier`].
    fn light_barrier();

    fn heavy_barrier();

    fn yield_now();
}

/// What the owner is doing. It may begin an update within a section.
#[derive(Clone, Copy)]
pub(super) enum Activity {
    Update,
    Section,
}

/// The flags of one owner.
pub(super) struct Flags<M: Primitives> {
    allowed: M::Flag,
    busy: [M::Flag; 2],
}

impl<M: Primitives> Flags<M> {
    /// Takes three flags that are down.
    pub(super) const fn new(allowed: M::Flag, busy: [M::Flag; 2]) -> Flags<M> {
        Flags { allowed, busy }
    }

    /// Only the owner calls this. The owner grants the permission only while no thread can be in [`Flags::revoke`].
    pub(super) fn set_allowed(&self, allowed: bool) {
        M::store(&self.allowed, allowed, Relaxed);
    }

    /// Returns whether the owner is alone until [`Flags::leave`], which it calls in either case.
    #[inline(always)]
    pub(super) fn enter(&self, activity: Activity) -> bool {
        M::store(&self.busy[activity as usize], true, Relaxed);
        M::light_barrier();
        M::load(&self.allowed, Relaxed)
    }

    #[inline(always)]
    pub(super) fn leave(&self, activity: Activity) {
        M::store(&self.busy[activity as usize], false, Release);
    }

    /// Once this returns, the owner is never alone again, and the caller sees all that it did while it was.
    pub(super) fn revoke(&self) {
        M::store(&self.allowed, false, SeqCst);
        M::heavy_barrier();
        while self.busy.iter().any(|flag| M::load(flag, Acquire)) {
            M::yield_now();
        }
    }
}

/// Loom has no barrier that acts on another thread, so each of the pair is modelled as the full one that it amounts to.
#[cfg(test)]
#[expect(unsafe_code, reason = "loom checks the accesses to a cell through raw pointers")]
mod models {
    use std::sync::Arc;

    use loom::cell::UnsafeCell;
    use loom::sync::Mutex;
    use loom::sync::atomic::{AtomicBool, fence};

    use super::*;

    struct Loom<const HAS_BARRIERS: bool>;

    impl<const HAS_BARRIERS: bool> Primitives for Loom<HAS_BARRIERS> {
        type Flag = AtomicBool;

        fn load(flag: &AtomicBool, order: Ordering) -> bool {
            flag.load(order)
        }

        fn store(flag: &AtomicBool, value: bool, order: Ordering) {
            flag.store(value, order);
        }

        fn light_barrier() {
            Self::heavy_barrier();
        }

        fn heavy_barrier() {
            if HAS_BARRIERS {
                fence(SeqCst);
            }
        }

        fn yield_now() {
            loom::thread::yield_now();
        }
    }

    /// A number under a lock, which the owner skips while it is alone. Loom fails any race on the cell.
    struct Counter<M: Primitives> {
        flags: Flags<M>,
        lock: Mutex<()>,
        number: UnsafeCell<u32>,
    }

    impl<M: Primitives> Counter<M> {
        fn add(&self, is_exclusive: bool) {
            let _guard = (!is_exclusive).then(|| self.lock.lock());
            // SAFETY: the model runs one thread at a time, and nothing else has a reference to the number.
            self.number.with_mut(|number| unsafe { *number += 1 });
        }

        fn add_as_owner(&self, activity: Activity, within: impl FnOnce()) {
            let is_exclusive = self.flags.enter(activity);
            if is_exclusive {
                within();
                self.add(true);
            }
            self.flags.leave(activity);
            if !is_exclusive {
                self.add(false);
            }
        }
    }

    /// The owner does something while a second thread arrives and adds one.
    fn hand_over<const HAS_BARRIERS: bool>(owner: fn(&Counter<Loom<HAS_BARRIERS>>) -> u32) {
        loom::model(move || {
            let flags = Flags::new(AtomicBool::new(false), [AtomicBool::new(false), AtomicBool::new(false)]);
            flags.set_allowed(true);
            #[expect(clippy::arc_with_non_send_sync, reason = "the threads of a model share one real thread")]
            let counter = Arc::new(Counter { flags, lock: Mutex::new(()), number: UnsafeCell::new(0) });
            let newcomer = loom::thread::spawn({
                let counter = counter.clone();
                move || {
                    counter.flags.revoke();
                    counter.add(false);
                }
            });
            let added = owner(&counter);
            newcomer.join().unwrap();
            // SAFETY: the other thread has been joined, so nothing else reaches the number.
            assert_eq!(counter.number.with(|number| unsafe { *number }), added + 1);
        });
    }

    fn two_updates<M: Primitives>(counter: &Counter<M>) -> u32 {
        counter.add_as_owner(Activity::Update, || {});
        counter.add_as_owner(Activity::Update, || {});
        2
    }

    #[test]
    fn no_update_by_the_owner_races_with_a_newcomer() {
        hand_over::<true>(two_updates);
    }

    #[test]
    fn an_update_within_a_section_does_not_end_the_section() {
        hand_over::<true>(|counter| {
            let mut added = 1;
            counter.add_as_owner(Activity::Section, || {
                counter.add_as_owner(Activity::Update, || {});
                added += 1;
            });
            added
        });
    }

    #[test]
    #[should_panic(expected = "Causality violation")]
    fn the_model_finds_the_race_that_the_barriers_prevent() {
        hand_over::<false>(two_updates);
    }
}
