//! Of a message, a timer, a close and a cancel exactly one ends a wait, and the task is queued exactly once.

use std::sync::{Arc, LazyLock};

use loom::thread::{self, JoinHandle};

use super::{mailbox_of, model};
use crate::failure::{Fallible, Site};
use crate::fiber::{Layout, LayoutRef, State};
use crate::io::{IoOptions, Streams};
use crate::scheduler::shared::timers::NEVER;
use crate::scheduler::shared::{Mode, Setup, Shared, ending};
use crate::scheduler::worker::{Dispatcher, Worker, WorkerOptions};
use crate::scheduler::{Program, TraceFrame};
use crate::task::{Executor, Mailbox, Operation, Progress, Select, Task, pause};
use crate::value::{Handle, SharedValue, Value};

/// The state of a frame that has paused.
fn state() -> State {
    static LAYOUT: LazyLock<Layout> = LazyLock::new(|| Layout {
        pc: 1,
        function: 0,
        number: 0,
        site: Site(0),
        capacity: 0,
        variables: [].into(),
        function_offset: None,
    });
    State::new(LayoutRef::from_static(&LAYOUT), Vec::new())
}

fn message() -> SharedValue {
    SharedValue::new(Value::int(7))
}

struct NoProgram;

impl Program for NoProgram {
    fn frames(&self, _: Site) -> Vec<TraceFrame> {
        Vec::new()
    }

    fn spawned_function(&self, _: Site) -> Option<&str> {
        None
    }
}

/// Workers that are each in the middle of a task. The first one's is `main`.
pub(super) fn running<const N: usize>() -> [Worker; N] {
    let setup = Setup {
        simulation: None,
        durable: None,
        program: Arc::new(NoProgram),
        arguments: Vec::new(),
        script_path: None,
        streams: Streams::default(),
        io: IoOptions::default(),
        timeline: None,
        process: None,
        mode: Mode::default(),
    };
    let shared = Shared::new(setup).unwrap();
    std::array::from_fn(|index| {
        let mut worker = Worker::new(Dispatcher::new(shared.clone(), index as u8), WorkerOptions::default());
        worker.spawn(state(), Site(0), false);
        worker.next_task();
        worker
    })
}

fn shared(worker: &mut Worker) -> Arc<Shared> {
    worker.parts().1.shared().clone()
}

fn on<T: 'static>(mut worker: Worker, act: impl FnOnce(&mut Worker) -> T + 'static) -> JoinHandle<(Worker, T)> {
    thread::spawn(move || {
        let result = act(&mut worker);
        (worker, result)
    })
}

/// Pauses if the operation said so, as an engine does.
pub(super) fn pause_if_asked<T>(worker: &mut Worker, step: Fallible<Progress<T>>) -> Option<Fallible<T>> {
    match step {
        Ok(Progress::Paused) => {
            worker.pause(state());
            None
        }
        Ok(Progress::Ready(value)) => Some(Ok(value)),
        Err(failure) => Some(Err(failure)),
    }
}

/// Finishes the one task that must be queued, wherever that is.
pub(super) fn resume<T>(worker: &mut Worker, finish: fn(&mut Worker) -> Fallible<Progress<T>>) -> Fallible<T> {
    assert_eq!(shared(worker).slots().map(|slot| slot.queue.len()).sum::<u64>(), 1);
    worker.next_task();
    let step = finish(worker);
    pause_if_asked(worker, step).expect("a claimed wait does not pause again")
}

pub(super) fn select(
    worker: &mut Worker,
    arms: Vec<(Operation<Task>, Handle<Mailbox>)>,
    ms: Option<i64>,
) -> Option<Fallible<i64>> {
    let select = Select::empty();
    if let Some(ms) = ms {
        select.add_sleep(-1, ms).unwrap();
    }
    for (index, (operation, mailbox)) in (0..).zip(arms) {
        select.add(index, operation, Some(mailbox)).unwrap();
    }
    let step = select.wait(worker);
    pause_if_asked(worker, step)
}

#[test]
fn a_cancelled_receiver_gets_the_message_or_leaves_it() {
    model(|| {
        let [mut receiver, sender, canceller] = running();
        let (mailbox, task) = (mailbox_of(usize::MAX), receiver.current().task().clone());
        let outbox = mailbox.clone();
        let threads = [
            on(sender, move |worker| assert!(outbox.try_put(worker, message()))),
            on(canceller, move |worker| task.cancel(worker)),
        ];
        let step = mailbox.get(&mut receiver);
        let early = pause_if_asked(&mut receiver, step);
        let _workers = threads.map(|thread| thread.join().unwrap());
        let got = early.unwrap_or_else(|| resume(&mut receiver, Mailbox::finish_get));
        assert_eq!(usize::from(got.is_ok()) + mailbox.message_count(), 1);
        assert!(got.err().is_none_or(|failure| failure.is_cancel()));
    });
}

#[test]
fn a_sender_is_served_or_refused_by_a_close() {
    model(|| {
        let [mut sender, receiver, closer] = running();
        let mailbox = mailbox_of(0);
        let (inbox, closing) = (mailbox.clone(), mailbox.clone());
        let receiver = on(receiver, move |worker| inbox.try_get(worker).is_some());
        let closer = on(closer, move |worker| closing.close(worker));
        let step = mailbox.put(&mut sender, message());
        let early = pause_if_asked(&mut sender, step);
        let ((_receiver, received), _closer) = (receiver.join().unwrap(), closer.join().unwrap());
        assert_eq!(early.unwrap_or_else(|| resume(&mut sender, Mailbox::finish_put)).is_ok(), received);
    });
}

#[test]
fn a_select_takes_one_of_a_message_a_timer_and_a_cancel() {
    model(|| {
        let [mut chooser, sender, clock, canceller] = running();
        let (mailbox, task) = (mailbox_of(0), chooser.current().task().clone());
        assert!(select(&mut chooser, vec![(Operation::Get, mailbox.clone())], Some(1)).is_none());
        let outbox = mailbox.clone();
        let sender = on(sender, move |worker| outbox.try_put(worker, message()));
        let clock = on(clock, |worker| shared(worker).timers.0.fire(NEVER - 1, worker.parts().1));
        let canceller = on(canceller, move |worker| task.cancel(worker));
        let ((_sender, sent), _others) =
            (sender.join().unwrap(), [clock, canceller].map(|other| other.join().unwrap()));
        assert_eq!(matches!(resume(&mut chooser, Select::finish_wait), Ok(0)), sent);
        assert!(chooser.current().take_message().is_none() && mailbox.is_unique());
        assert_eq!(shared(&mut chooser).timers.0.earliest(), NEVER);
    });
}

#[test]
fn a_losing_arm_cannot_claim_the_next_wait() {
    model(|| {
        let [mut chooser, mut sender] = running();
        let (won, lost) = (mailbox_of(usize::MAX), mailbox_of(usize::MAX));
        assert!(
            select(&mut chooser, vec![(Operation::Get, won.clone()), (Operation::Get, lost.clone())], None).is_none()
        );
        assert!(won.try_put(&mut sender, message()));
        let outbox = lost.clone();
        let sender = on(sender, move |worker| assert!(outbox.try_put(worker, message())));
        assert!(matches!(resume(&mut chooser, Select::finish_wait), Ok(0)));
        let step = pause::park(&mut chooser);
        assert!(pause_if_asked(&mut chooser, step).is_none());
        let (mut sender, ()) = sender.join().unwrap();
        assert_eq!(
            (lost.message_count(), sender.parts().1.slot().queue.len(), chooser.parts().1.slot().queue.len()),
            (1, 0, 0)
        );
    });
}

#[test]
fn two_selects_agree_on_one_rendezvous() {
    model(|| {
        let [mut left, right] = running();
        let (a, b) = (mailbox_of(0), mailbox_of(0));
        let mirrored = vec![(Operation::Put(Some(message())), b.clone()), (Operation::Get, a.clone())];
        let right = on(right, move |worker| select(worker, mirrored, None));
        let first = select(&mut left, vec![(Operation::Put(Some(message())), a), (Operation::Get, b)], None);
        let (mut right, second) = right.join().unwrap();
        let first = first.unwrap_or_else(|| resume(&mut left, Select::finish_wait));
        let second = second.unwrap_or_else(|| resume(&mut right, Select::finish_wait));
        assert_eq!(first.unwrap() + second.unwrap(), 1);
    });
}

#[test]
fn a_resume_is_never_lost() {
    model(|| {
        let [mut parker, other] = running();
        let task = parker.current().task().clone();
        let other = on(other, move |worker| task.resume(worker));
        let step = pause::park(&mut parker);
        let early = pause_if_asked(&mut parker, step);
        let _other = other.join().unwrap();
        assert!(early.unwrap_or_else(|| resume(&mut parker, pause::finish_park)).is_ok());
    });
}

#[test]
fn a_join_meets_the_end_of_its_task() {
    model(|| {
        let [mut joiner, mut other] = running();
        let task = other.current().task().clone();
        let other = on(other, |worker| worker.finish(Ok(Value::int(7))));
        let step = task.join(&mut joiner);
        let early = pause_if_asked(&mut joiner, step);
        let _other = other.join().unwrap();
        let result = early.unwrap_or_else(|| resume(&mut joiner, Task::finish_join));
        assert_eq!(result.unwrap().borrow().words(), [7]);
    });
}

#[test]
fn the_end_of_main_cancels_no_task_that_is_being_woken() {
    model(|| {
        let [mut main, mut joiner, mut other] = running();
        let step = other.current().task().clone().join(&mut joiner);
        assert!(pause_if_asked(&mut joiner, step).is_none());
        let other = on(other, |worker| worker.finish(Ok(Value::unit())));
        main.finish(Ok(Value::unit()));
        ending::end_if_inactive(&shared(&mut main), |_| panic!("a task that can run keeps the program alive"));
        let _other = other.join().unwrap();
        assert!(shared(&mut main).exit_state().is_none());
    });
}
