//! A simulated network as a run holds it, and as the scheduler drives it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::events::{EventLog, NetworkEvent};
use super::faults::Faults;
use super::state::State;
use crate::choices::Choices;
use crate::io::clock::Clock;
use crate::io::pool::CountedCalls;
use crate::rng::Rng;

const NO_ALARM: u64 = u64::MAX;

/// Where the sockets of a simulated run lead.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum NetworkMode {
    #[default]
    Real,
    Simulated,
    /// The network is simulated, and does what TCP may really do.
    Faulty,
}

/// What a simulated network is made from.
pub(crate) struct NetworkSetup {
    pub(crate) is_faulty: bool,
    /// Whether [`SimulatedNetwork::take_events`] will be called.
    pub(crate) keeps_events: bool,
    pub(crate) clock: Arc<Clock>,
    pub(crate) choices: Arc<Choices>,
}

pub(crate) struct SimulatedNetwork {
    clock: Arc<Clock>,
    state: Mutex<State>,
    /// A copy of the state's next alarm, which is read without the lock.
    next_alarm: AtomicU64,
    /// True if a task has been woken since the last [`SimulatedNetwork::advance`].
    has_woken: AtomicBool,
    pub(in crate::io) pending_calls: Arc<CountedCalls>,
    nonces: Mutex<Rng>,
}

impl SimulatedNetwork {
    pub(in crate::io) fn new(setup: NetworkSetup, pending_calls: CountedCalls) -> SimulatedNetwork {
        let NetworkSetup { is_faulty, keeps_events, clock, choices } = setup;
        let state = State::new(Faults::new(is_faulty.then_some(choices)), EventLog::new(keeps_events));
        SimulatedNetwork {
            clock,
            state: Mutex::new(state),
            next_alarm: AtomicU64::new(NO_ALARM),
            has_woken: AtomicBool::new(false),
            pending_calls: Arc::new(pending_calls),
            nonces: Mutex::new(Rng::seeded(0)),
        }
    }

    pub(in crate::io) fn clock(&self) -> Arc<Clock> {
        self.clock.clone()
    }

    /// Fills bytes that a protocol wants to be random. Every run gets the same series.
    pub(in crate::io) fn fill_nonce(&self, nonce: &mut [u8]) {
        let mut rng = self.nonces.lock();
        nonce.fill_with(|| rng.bits() as u8);
    }

    /// Returns when something next happens with no help from a task. This is called after each step, so it is quick.
    ///
    /// A woken task is in no queue until the scheduler has taken its notices. That counts as due at once, so that the
    /// reader of a write may run before the writer's next step.
    pub(crate) fn next_event(&self) -> Option<u64> {
        if self.has_woken.load(Relaxed) {
            return Some(self.clock.now());
        }
        Some(self.next_alarm.load(Relaxed)).filter(|&time| time != NO_ALARM)
    }

    /// Does all that has become due, and calls the wakers. The scheduler takes its notices after this, and only then
    /// asks whether to expect an outside event.
    pub(crate) fn advance(&self) {
        if self.next_alarm.load(Relaxed) <= self.clock.now() {
            self.with(|_| {});
        }
        self.has_woken.store(false, Relaxed);
        self.pending_calls.mark();
    }

    pub(crate) fn take_events(&self) -> Vec<NetworkEvent> {
        self.state.lock().log.take()
    }

    /// Makes a call on the state as it is at the present time.
    pub(super) fn with<T>(&self, call: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        state.now = self.clock.now();
        state.advance();
        let result = call(&mut state);
        self.next_alarm.store(state.next_alarm().unwrap_or(NO_ALARM), Relaxed);
        let woken = std::mem::take(&mut state.woken);
        drop(state);
        for waker in woken {
            self.has_woken.store(true, Relaxed);
            waker.wake();
        }
        result
    }
}
