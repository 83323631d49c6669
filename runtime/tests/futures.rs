//! Tasks that wait for Rust futures, run by a small engine whose only program is "await this future".
#![expect(unsafe_code, reason = "the tests vouch for their futures")]
#![cfg(unix)]

use std::future::{pending, poll_fn};
use std::io::{Read, Write};
use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use kl_runtime::failure::{Fallible, Site};
use kl_runtime::fiber::{Layout, LayoutRef, State};
use kl_runtime::io::Direction;
use kl_runtime::scheduler::{self, Engine, Options, Run, TraceFrame, Worker};
use kl_runtime::task::future::{await_future, finish_future};
use kl_runtime::task::{Progress, Role};
use kl_runtime::value::Value;
use mio::Interest;
use mio::net::UnixStream;

type Outcome = Result<u64, Failed>;

/// What the test needs of a failure, which cannot leave its worker.
#[derive(Debug)]
struct Failed {
    is_cancel: bool,
}

type Awaited = Pin<Box<dyn Future<Output = Fallible<Value>> + Send>>;
type Setup = Box<dyn FnOnce(&mut Worker) -> Awaited + Send>;

/// The frames that a task can be in.
#[derive(Clone, Copy)]
enum At {
    Main,
    Start,
    Awaiting,
    Yielding,
}

/// `main` spawns the awaiting task, and returns or, if it is `busy`, yields until there is an outcome.
struct Program {
    setup: Mutex<Option<Setup>>,
    background: bool,
    busy: bool,
    outcome: Mutex<Option<Outcome>>,
}

fn state(at: At) -> State {
    static LAYOUTS: std::sync::LazyLock<[Layout; 4]> = std::sync::LazyLock::new(|| {
        [0, 1, 2, 3].map(|function| Layout {
            pc: u32::from(function >= At::Awaiting as u32),
            function,
            number: 0,
            site: Site(0),
            capacity: 0,
            variables: [].into(),
            function_offset: None,
        })
    });
    State::new(LayoutRef::from_static(&LAYOUTS[at as usize]), Vec::new())
}

impl Engine for Program {
    fn work(&self, worker: &mut Worker) {
        while let Some(frame) = worker.next_task() {
            let step = match [At::Main, At::Start, At::Awaiting, At::Yielding][frame.layout().function as usize] {
                At::Main => {
                    let task = worker.spawn(state(At::Start), Site(0), false);
                    if self.background {
                        worker.leave_foreground(&task, Role::Background);
                    }
                    worker.pause(state(At::Yielding));
                    continue;
                }
                At::Yielding if self.busy && self.outcome.lock().unwrap().is_none() => {
                    worker.pause(frame);
                    continue;
                }
                At::Yielding => {
                    worker.finish(Ok(Value::unit()));
                    continue;
                }
                At::Start => {
                    let future = self.setup.lock().unwrap().take().unwrap()(worker);
                    // SAFETY: the future is `Send`.
                    unsafe { await_future(worker, future, None, None) }
                }
                At::Awaiting => finish_future(worker),
            };
            let outcome = match step {
                Ok(Progress::Paused) => {
                    worker.pause(state(At::Awaiting));
                    continue;
                }
                Ok(Progress::Ready(value)) => Ok(value.borrow().words()[0]),
                Err(failure) => Err(failure),
            };
            *self.outcome.lock().unwrap() = Some(outcome.map_err(|failure| Failed { is_cancel: failure.is_cancel() }));
            worker.finish(Ok(Value::unit()));
        }
    }
}

impl scheduler::Program for Program {
    fn frames(&self, _: Site) -> Vec<TraceFrame> {
        Vec::new()
    }

    fn spawned_function(&self, _: Site) -> Option<&str> {
        None
    }
}

fn outcome(background: bool, busy: bool, setup: impl FnOnce(&mut Worker) -> Awaited + Send + 'static) -> Outcome {
    let setup = Mutex::new(Some(Box::new(setup) as Setup));
    let program = std::sync::Arc::new(Program { setup, background, busy, outcome: Mutex::default() });
    let options = Options { workers: std::num::NonZeroUsize::new(1), ..Options::default() };
    let ended = Run::new(program.clone(), Some(state(At::Main)), options).unwrap().start().unwrap().monitor(|_| {});
    assert!(ended.status == 0 && ended.is_complete);
    program.outcome.lock().unwrap().take().unwrap()
}

#[test]
fn another_thread_wakes_a_task() {
    let (wakers, received) = mpsc::channel();
    thread::spawn(move || received.iter().for_each(Waker::wake));
    let mut polls = 0;
    let future = poll_fn(move |context| {
        polls += 1;
        if polls == 1000 {
            return Poll::Ready(Ok(Value::int(polls)));
        }
        wakers.send(context.waker().clone()).unwrap();
        Poll::Pending
    });
    assert_eq!(outcome(false, false, |_| Box::pin(future)).unwrap(), 1000);
}

#[test]
fn a_socket_wakes_a_task_whether_or_not_the_worker_is_busy() {
    for busy in [false, true] {
        let read = outcome(false, busy, |worker| {
            let (near, mut far) = UnixStream::pair().unwrap();
            let near = worker.io().sources().register(near, Interest::READABLE).unwrap();
            Box::pin(poll_fn(move |context| {
                let mut byte = [0];
                let read = near.poll(Direction::Read, context, |mut near| near.read(&mut byte));
                if read.is_pending() {
                    far.write_all(&[42]).unwrap();
                }
                read.map(|_| Ok(Value::int(byte[0].into())))
            }))
        });
        assert_eq!(read.unwrap(), 42);
    }
}

#[test]
fn a_cancel_drops_the_future() {
    let resource = Arc::new(());
    let held = resource.clone();
    let future = async move {
        let _held = held;
        pending().await
    };
    assert!(outcome(true, false, |_| Box::pin(future)).unwrap_err().is_cancel);
    assert_eq!(Arc::strong_count(&resource), 1);
}
