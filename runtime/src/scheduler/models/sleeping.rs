//! No wake-up of a worker or of the monitor is lost. Loom fails a model in which every thread sleeps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::thread;

use super::model;
use crate::scheduler::shared::idle::{Idle, IdleAction, Notice, PendingWork};
use crate::scheduler::shared::timers::NEVER;
use crate::sync::atomic::AtomicU64;
use crate::sync::{Condvar, Mutex};

/// Stands for the poller: an interrupt is remembered until a wait takes it.
#[derive(Default)]
struct FakePoller(Mutex<bool>, Condvar);

impl FakePoller {
    fn interrupt(&self) {
        *self.0.lock() = true;
        self.1.notify_one();
    }

    fn wait(&self) {
        let mut is_interrupted = self.0.lock();
        while !std::mem::take(&mut *is_interrupted) {
            self.1.wait(&mut is_interrupted);
        }
    }
}

fn awake(workers: usize) -> Arc<Idle<Arc<FakePoller>>> {
    let poller = Arc::<FakePoller>::default();
    let idle = Idle::new(poller.clone(), Box::new(move || poller.interrupt()));
    for _ in 0..workers {
        idle.add_worker();
    }
    Arc::new(idle)
}

/// Waits for work as a worker does, except that a deadline passes at once. Returns whether the run stalled.
fn idle_until(
    idle: &Idle<Arc<FakePoller>>,
    pending_work: impl Fn() -> PendingWork,
    done: impl Fn(bool) -> bool,
) -> bool {
    idle_or_retire(idle, None, pending_work, done)
}

fn idle_or_retire(
    idle: &Idle<Arc<FakePoller>>,
    linger: Option<Duration>,
    pending_work: impl Fn() -> PendingWork,
    done: impl Fn(bool) -> bool,
) -> bool {
    let mut timed_out = false;
    let stalled = loop {
        if done(timed_out) {
            break false;
        }
        match idle.wait_for_work(&pending_work, linger) {
            IdleAction::LookAgain => {}
            IdleAction::Over | IdleAction::Retire => return false,
            IdleAction::Stalled => break true,
            IdleAction::Poll(poller, deadline) => {
                timed_out = deadline != NEVER;
                if !timed_out {
                    poller.wait();
                }
                idle.end_polling(poller);
            }
        }
    };
    idle.shut_down();
    stalled
}

fn waiting_for_io() -> PendingWork {
    PendingWork { deadline: NEVER, expects_event: true }
}

#[test]
fn a_waker_reaches_a_worker_that_is_going_idle() {
    model(|| {
        let idle = awake(2);
        let workers = [idle.clone(), idle.clone()]
            .map(|idle| thread::spawn(move || idle_until(&idle, waiting_for_io, |_| !idle.take_notices().is_empty())));
        idle.post(Notice::OutputMoved);
        for worker in workers {
            assert!(!worker.join().unwrap());
        }
    });
}

#[test]
fn the_polling_worker_learns_of_a_new_timer() {
    model(|| {
        let (idle, deadline) = (awake(2), Arc::new(AtomicU64::new(NEVER)));
        let work = |idle: &Idle<_>, deadline: &AtomicU64| {
            idle_until(
                idle,
                || PendingWork { deadline: deadline.load(Relaxed), expects_event: false },
                |timed_out| timed_out,
            )
        };
        let other = thread::spawn({
            let (idle, deadline) = (idle.clone(), deadline.clone());
            move || work(&idle, &deadline)
        });
        deadline.store(1, Relaxed);
        assert!(!work(&idle, &deadline));
        assert!(!other.join().unwrap());
    });
}

#[test]
fn a_stall_is_found_even_while_a_worker_is_being_woken() {
    model(|| {
        let idle = awake(2);
        let nothing = || PendingWork { deadline: NEVER, expects_event: false };
        let workers =
            [idle.clone(), idle.clone()].map(|idle| thread::spawn(move || idle_until(&idle, nothing, |_| false)));
        idle.wake_one();
        assert!(workers.map(|worker| worker.join().unwrap()).contains(&true));
    });
}

#[test]
fn a_quick_poll_leaves_somebody_polling() {
    model(|| {
        let idle = awake(2);
        let workers = [true, false].map(|polls_first| {
            let idle = idle.clone();
            thread::spawn(move || {
                if polls_first {
                    idle.with_poller(|poller| *poller.0.lock() = false);
                }
                idle_until(&idle, waiting_for_io, |_| !idle.take_notices().is_empty())
            })
        });
        idle.post(Notice::OutputMoved);
        for worker in workers {
            assert!(!worker.join().unwrap());
        }
    });
}

#[test]
fn the_monitor_wakes_with_the_first_worker() {
    model(|| {
        let idle = awake(1);
        let IdleAction::Poll(poller, _) = idle.wait_for_work(waiting_for_io, None) else {
            panic!("the only worker polls")
        };
        assert!(idle.pace_monitor(Duration::ZERO, || false));
        let monitor = thread::spawn({
            let idle = idle.clone();
            move || idle.pace_monitor(Duration::ZERO, || false)
        });
        idle.end_polling(poller);
        assert!(monitor.join().unwrap());
    });
}

#[test]
fn a_worker_that_retires_leaves_another_to_take_the_notice() {
    model(|| {
        let (idle, heard) = (awake(2), Arc::new(AtomicU64::new(0)));
        let workers = [(); 2].map(|()| {
            let (idle, heard) = (idle.clone(), heard.clone());
            thread::spawn(move || {
                let hears = |_| {
                    let notices = idle.take_notices().len() as u64;
                    heard.fetch_add(notices, Relaxed);
                    notices > 0
                };
                idle_or_retire(&idle, Some(Duration::ZERO), waiting_for_io, hears)
            })
        });
        idle.wake_one();
        idle.post(Notice::OutputMoved);
        for worker in workers {
            assert!(!worker.join().unwrap());
        }
        assert_eq!(heard.load(Relaxed), 1);
    });
}
