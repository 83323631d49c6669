//! No wake-up of a worker or of the monitor is lost. Loom fails a model in which every thread sleeps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use loom::thread;

use super::model;
use crate::scheduler::idle::{Idle, IdleAction, Notice, PendingWork};
use crate::scheduler::timers::NEVER;
use crate::sync::atomic::AtomicU64;
use crate::sync::{Condvar, Mutex};

/// Stands for the poller: a ring is remembered until a wait takes it.
#[derive(Default)]
struct Bell(Mutex<bool>, Condvar);

impl Bell {
    fn ring(&self) {
        *self.0.lock() = true;
        self.1.notify_one();
    }

    fn wait(&self) {
        let mut rung = self.0.lock();
        while !std::mem::take(&mut *rung) {
            self.1.wait(&mut rung);
        }
    }
}

fn awake(workers: usize) -> Arc<Idle<Arc<Bell>>> {
    let bell = Arc::<Bell>::default();
    let idle = Idle::new(bell.clone(), Box::new(move || bell.ring()));
    (0..workers).for_each(|_| idle.add_worker());
    Arc::new(idle)
}

/// Rests as a worker does, except that a deadline passes at once. Tells whether the run stalled.
fn rest_until(idle: &Idle<Arc<Bell>>, pending_work: impl Fn() -> PendingWork, done: impl Fn(bool) -> bool) -> bool {
    rest_or_retire(idle, None, pending_work, done)
}

fn rest_or_retire(
    idle: &Idle<Arc<Bell>>,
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
            IdleAction::Poll(bell, deadline) => {
                timed_out = deadline != NEVER;
                if !timed_out {
                    bell.wait();
                }
                idle.end_polling(bell);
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
fn a_waker_reaches_a_worker_that_is_going_to_rest() {
    model(|| {
        let idle = awake(2);
        let workers = [idle.clone(), idle.clone()]
            .map(|idle| thread::spawn(move || rest_until(&idle, waiting_for_io, |_| !idle.take_notices().is_empty())));
        idle.post(Notice::OutputMoved);
        workers.into_iter().for_each(|worker| assert!(!worker.join().unwrap()));
    });
}

#[test]
fn the_watch_learns_of_a_new_timer() {
    model(|| {
        let (idle, deadline) = (awake(2), Arc::new(AtomicU64::new(NEVER)));
        let work = |idle: &Idle<_>, deadline: &AtomicU64| {
            rest_until(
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
fn a_stall_is_found_even_while_a_worker_is_being_called() {
    model(|| {
        let idle = awake(2);
        let nothing = || PendingWork { deadline: NEVER, expects_event: false };
        let workers =
            [idle.clone(), idle.clone()].map(|idle| thread::spawn(move || rest_until(&idle, nothing, |_| false)));
        idle.wake_one();
        assert!(workers.map(|worker| worker.join().unwrap()).contains(&true));
    });
}

#[test]
fn a_glance_at_the_poller_leaves_somebody_on_watch() {
    model(|| {
        let idle = awake(2);
        let workers = [true, false].map(|glances| {
            let idle = idle.clone();
            thread::spawn(move || {
                if glances {
                    idle.with_poller(|bell| *bell.0.lock() = false);
                }
                rest_until(&idle, waiting_for_io, |_| !idle.take_notices().is_empty())
            })
        });
        idle.post(Notice::OutputMoved);
        workers.into_iter().for_each(|worker| assert!(!worker.join().unwrap()));
    });
}

#[test]
fn the_monitor_wakes_with_the_first_worker() {
    model(|| {
        let idle = awake(1);
        let IdleAction::Poll(bell, _) = idle.wait_for_work(waiting_for_io, None) else {
            panic!("the only worker keeps watch")
        };
        assert!(idle.pace_monitor(Duration::ZERO));
        let monitor = thread::spawn({
            let idle = idle.clone();
            move || idle.pace_monitor(Duration::ZERO)
        });
        idle.end_polling(bell);
        assert!(monitor.join().unwrap());
    });
}

#[test]
fn a_worker_that_retires_leaves_another_to_hear_the_news() {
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
                rest_or_retire(&idle, Some(Duration::ZERO), waiting_for_io, hears)
            })
        });
        idle.wake_one();
        idle.post(Notice::OutputMoved);
        workers.into_iter().for_each(|worker| assert!(!worker.join().unwrap()));
        assert_eq!(heard.load(Relaxed), 1);
    });
}
