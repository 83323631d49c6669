//! The broker of `"local"` and of a simulated network. It lives in memory, and keeps time by the run's clock.
//!
//! | File | Job |
//! |---|---|
//! | `mod.rs` | The lock around its state, and what moves its time on. |
//! | `state.rs` | Its alarms, and the way of a message to a backlog. |
//! | `subjects.rs` | Subscriptions, published messages and calls. |
//! | `queues.rs` | Jobs and their workers. |
//! | `faults.rs` | What a faulty network does to those. |

mod faults;
mod queues;
mod state;
mod subjects;

use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use self::faults::Faults;
use self::state::{Alarm, AlarmKey, State};
use crate::choices::Choices;
use crate::io::clock::{Clock, time_after};
use crate::io::simulated::{EventLog, NetworkEvent};
use crate::memory::start_helper_thread;

/// The default limit of a server.
pub(super) const MAX_PAYLOAD: usize = 1 << 20;

const NO_ALARM: u64 = u64::MAX;

pub(crate) struct StandIn {
    clock: Arc<Clock>,
    state: Mutex<State>,
    /// A copy of the time of the state's first alarm, which is read without the lock.
    next_alarm: AtomicU64,
    /// How many tasks wait for the stand-in.
    waits: AtomicUsize,
    timer: Condvar,
    keeps_events: bool,
}

/// One task's share of the count of waits.
pub(super) struct CountedWait<'s>(&'s AtomicUsize);

/// An alarm that is withdrawn when this is dropped.
struct SetAlarm<'s>(&'s StandIn, AlarmKey);

/// A simulation uses these methods to drive the stand-in.
impl StandIn {
    pub(crate) fn next_alarm(&self) -> Option<u64> {
        Some(self.next_alarm.load(Relaxed)).filter(|&time| time != NO_ALARM)
    }

    /// Does all that has become due.
    pub(crate) fn advance(&self) {
        if self.next_alarm.load(Relaxed) <= self.clock.now() {
            self.with(|_| {});
        }
    }

    pub(crate) fn waits(&self) -> usize {
        self.waits.load(Relaxed)
    }

    pub(crate) fn take_events(&self) -> Vec<NetworkEvent> {
        self.state.lock().log.take()
    }
}

impl StandIn {
    pub(super) fn new(clock: Arc<Clock>, choices: Option<Arc<Choices>>, keeps_events: bool) -> StandIn {
        let state = State::new(clock.unix_ms(), Faults::new(choices), EventLog::new(keeps_events));
        StandIn {
            clock,
            state: Mutex::new(state),
            next_alarm: AtomicU64::new(NO_ALARM),
            waits: AtomicUsize::new(0),
            timer: Condvar::new(),
            keeps_events,
        }
    }

    /// Makes a call on the state as it is at the present time.
    fn with<T>(&self, call: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        state.advance(self.clock.now());
        let result = call(&mut state);
        let next_alarm = state.next_alarm().unwrap_or(NO_ALARM);
        self.next_alarm.store(next_alarm, Relaxed);
        if state.timer_wakes_at.is_some_and(|time| next_alarm < time) {
            self.timer.notify_one();
        }
        result
    }

    /// Notes what the running task does, and takes the lock only if the run's story will be told.
    fn note_action(&self, name: &str, words: impl Display) {
        if self.keeps_events {
            self.with(|state| state.note_action(name, words));
        }
    }

    pub(super) fn count_wait(&self) -> CountedWait<'_> {
        self.waits.fetch_add(1, Relaxed);
        CountedWait(&self.waits)
    }

    /// Must come before an alarm is set. On a real clock, a thread rings the alarms.
    pub(super) fn start_timer(self: &Arc<Self>) -> io::Result<()> {
        let mut state = self.state.lock();
        if !self.clock.is_virtual() && state.timer_wakes_at.is_none() {
            let stand_in = self.clone();
            start_helper_thread(c"cluster timer", move || stand_in.ring_alarms())?;
            state.timer_wakes_at = Some(0);
        }
        Ok(())
    }

    fn ring_alarms(&self) {
        let mut state = self.state.lock();
        while state.timer_wakes_at.is_some() {
            let now = self.clock.now();
            state.advance(now);
            let next_alarm = state.next_alarm().unwrap_or(NO_ALARM);
            state.timer_wakes_at = Some(next_alarm);
            self.timer.wait_for(&mut state, Duration::from_nanos(next_alarm - now));
        }
    }

    pub(super) async fn sleep(&self, length: Duration) {
        let (deadline, mut alarm) = (time_after(self.clock.now(), length), None);
        poll_fn(|context| {
            if self.clock.now() >= deadline {
                return Poll::Ready(());
            }
            let wake = || Alarm::Wake(context.waker().clone());
            alarm.get_or_insert_with(|| SetAlarm(self, self.with(|state| state.set_alarm(deadline, wake()))));
            Poll::Pending
        })
        .await
    }

    /// Ends the thread, if there is one.
    pub(super) fn close(&self) {
        self.state.lock().timer_wakes_at = None;
        self.timer.notify_one();
    }
}

impl Drop for CountedWait<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Drop for SetAlarm<'_> {
    fn drop(&mut self) {
        self.0.with(|state| state.withdraw_alarm(self.1));
    }
}
