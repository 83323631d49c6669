//! Messages between a host and a running script.

use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use kl_vm::{Compiler, Error, Exit, Mailbox, Module};
use serde::{Deserialize, Serialize};

use crate::{programs, runs};

const SOURCE: &str = r#"
    import os;
    pub fn make(capacity: int) -> Mailbox<string> { Mailbox.bounded(capacity) }
    pub pausable fn relay(inbox: Mailbox<string>, outbox: Mailbox<string>) {
        defer { outbox.close(); }
        for text in inbox { outbox.put(text.to_upper()); }
    }
    pub pausable fn send(outbox: Mailbox<string>, text: string) { outbox.put(text); }
    pub fn offer(outbox: Mailbox<string>, text: string) -> bool { outbox.try_put(text) }
    pub fn poll(inbox: Mailbox<string>) -> Option<string> { inbox.try_get() }
    pub pausable fn choose(outbox: Mailbox<string>, text: string) { select { outbox.put(text) => {} sleep(100000) => {} } }
    pub fn close(outbox: Mailbox<string>, _text: string) { outbox.close(); }
    pub fn quit() { os.exit(4); }

    pub struct Request { text: string, reply: Mailbox<string> }
    pub fn requests() -> Mailbox<Request> { Mailbox.new() }
    pub pausable fn ask(requests: Mailbox<Request>, text: string) -> string {
        let reply = Mailbox.new();
        requests.put(Request(text: text, reply: reply));
        reply.get()
    }"#;

fn poll_once<T>(future: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn messages_flow_both_ways_in_order_whatever_the_capacity() {
    for run in runs(Compiler::new(), SOURCE) {
        for capacity in [0, 1, 64] {
            let [inbox, outbox] = [(); 2].map(|()| run.call::<Mailbox<String>>("make", (capacity,)).unwrap());
            let _relay = run.call_async::<()>("relay", (&inbox, &outbox));
            thread::scope(|scope| {
                for sender in 0..3 {
                    let inbox = inbox.clone();
                    scope.spawn(move || {
                        for number in 0..500 {
                            inbox.put(&format!("{sender} sends number {number}")).unwrap();
                        }
                    });
                }
                let mut counts = [0; 3];
                for _ in 0..1500 {
                    let text = outbox.next().unwrap().unwrap();
                    let sender: usize = text[..1].parse().unwrap();
                    assert_eq!(text, format!("{sender} SENDS NUMBER {}", counts[sender]));
                    counts[sender] += 1;
                }
            });
            inbox.close();
            assert_eq!(outbox.next().unwrap(), None);
            assert!(matches!(inbox.put(&String::new()), Err(Error::Closed)));
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Request {
    text: String,
    reply: Mailbox<String>,
}

#[test]
fn a_message_can_carry_a_mailbox() {
    for run in runs(Compiler::new(), SOURCE) {
        let requests: Mailbox<Request> = run.call("requests", ()).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                let request = requests.next().unwrap().unwrap();
                request.reply.put(&format!("no, {}", request.text)).unwrap();
            });
            assert_eq!(run.call::<String>("ask", (&requests, "you")).unwrap(), "no, you");
        });
    }
}

#[test]
fn a_wait_that_is_given_up_loses_and_sends_nothing() {
    for run in runs(Compiler::new(), SOURCE) {
        let mailbox: Mailbox<String> = run.call("make", (0,)).unwrap();
        {
            let mut receiving = pin!(mailbox.next_async());
            assert!(poll_once(receiving.as_mut()).is_pending());
            assert!(run.call::<bool>("offer", (&mailbox, "handed over")).unwrap());
        }
        assert!(!run.call::<bool>("offer", (&mailbox, "to nobody")).unwrap());
        assert_eq!(mailbox.next().unwrap().unwrap(), "handed over");
        {
            let mut sending = pin!(mailbox.put_async(&"withdrawn".into()));
            assert!(poll_once(sending.as_mut()).is_pending());
        }
        assert_eq!(run.call::<Option<String>>("poll", (&mailbox,)).unwrap(), None);
    }
}

#[test]
fn the_end_of_the_run_ends_a_wait_and_leaves_what_was_sent() {
    for run in runs(Compiler::new(), SOURCE) {
        let [empty, full] = [(); 2].map(|()| run.call::<Mailbox<String>>("make", (1,)).unwrap());
        run.call::<()>("send", (&full, "the last words of the script")).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert!(matches!(empty.next(), Err(Error::Ended(Exit::Exited(4))))));
            scope.spawn(|| assert!(matches!(full.put(&"late".into()), Err(Error::Ended(Exit::Exited(4))))));
            assert!(matches!(run.call::<()>("quit", ()), Err(Error::Ended(Exit::Exited(4)))));
        });
        drop(run);
        assert_eq!(full.next().unwrap().unwrap(), "the last words of the script");
        assert!(matches!(full.next(), Err(Error::Ended(_))));
    }
}

#[test]
fn a_mailbox_fits_only_its_own_type_and_run() {
    for program in programs(Compiler::new(), SOURCE) {
        let [own, other] = [(); 2].map(|()| program.start().unwrap());
        assert!(matches!(own.call::<Mailbox<i64>>("make", (1,)), Err(Error::Mismatch(_))));
        let mailbox: Mailbox<String> = own.call("make", (1,)).unwrap();
        assert!(matches!(own.call::<String>("ask", (&mailbox, "")), Err(Error::Mismatch(_))));
        let error = other.call::<()>("send", (&mailbox, "")).unwrap_err();
        assert!(error.to_string().ends_with("the mailbox belongs to another run"), "{error}");
        assert!(serde_json::to_string(&mailbox).is_err());
    }
}

/// The second run has one worker, which uses no locked instructions until it touches the first run's mailbox.
#[test]
fn a_host_function_of_one_run_can_use_the_mailbox_of_another() {
    const COUNT: usize = 20_000;
    let target = Arc::new(Mutex::new(None::<Mailbox<String>>));
    let mailbox = target.clone();
    let module = Module::new("host", "pub fn forward(text: string);")
        .function("forward", move |text: String| Ok(mailbox.lock().unwrap().as_ref().unwrap().put(&text)?));
    let script = "import host; pub fn flood(count: int) { for n in 0..count { host.forward(\"${n}\"); } }";
    for (first, second) in runs(Compiler::new(), SOURCE).zip(runs(Compiler::new().module(module), script)) {
        let [inbox, outbox] = [(); 2].map(|()| first.call::<Mailbox<String>>("make", (COUNT,)).unwrap());
        *target.lock().unwrap() = Some(inbox.clone());
        let _relay = first.call_async::<()>("relay", (&inbox, &outbox));
        second.call::<()>("flood", (COUNT,)).unwrap();
        for number in 0..COUNT {
            assert_eq!(outbox.next().unwrap().unwrap(), number.to_string());
        }
    }
}

#[test]
fn nothing_is_sent_to_a_run_that_has_been_stopped() {
    for run in runs(Compiler::new(), SOURCE) {
        let mailbox: Mailbox<String> = run.call("make", (1,)).unwrap();
        run.stop();
        assert!(matches!(mailbox.put(&"late".into()), Err(Error::Ended(Exit::Stopped))));
    }
}

#[derive(Deserialize)]
struct Note {
    text: String,
    reply: Option<Mailbox<Note>>,
}

#[test]
fn messages_that_could_form_a_cycle_outlive_their_run_too() {
    let source = r#"
        pub struct Note { text: string, reply: Option<Mailbox<Note>> }
        pub fn notes() -> Mailbox<Note> {
            let (outer, inner) = (Mailbox.new(), Mailbox.new());
            outer.try_put(Note(text: "outer", reply: Some(inner)));
            inner.try_put(Note(text: "inner", reply: None));
            outer
        }"#;
    for run in runs(Compiler::new(), source) {
        let outer: Mailbox<Note> = run.call("notes", ()).unwrap();
        drop(run);
        let note = outer.next().unwrap().unwrap();
        drop(outer);
        assert_eq!([note.text, note.reply.unwrap().next().unwrap().unwrap().text], ["outer", "inner"]);
    }
}

/// A waker that drops its own future, as an executor that has shut down does, and then panics.
struct Unruly {
    future: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
    woken: mpsc::Sender<()>,
}

impl Wake for Unruly {
    fn wake(self: Arc<Self>) {
        self.future.lock().unwrap().take();
        self.woken.send(()).unwrap();
        panic!("in a waker");
    }
}

fn poll_unruly(future: impl Future<Output = ()> + Send + 'static) -> mpsc::Receiver<()> {
    let (woken, receiver) = mpsc::channel();
    let task = Arc::new(Unruly { future: Mutex::new(Some(Box::pin(future))), woken });
    let waker = Waker::from(task.clone());
    assert!(task.future.lock().unwrap().as_mut().unwrap().as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    receiver
}

#[test]
fn a_waker_may_drop_its_future_and_panic() {
    for run in runs(Compiler::new(), SOURCE) {
        for (operation, left) in [("send", Some("x")), ("choose", Some("x")), ("close", None)] {
            let mailbox: Mailbox<String> = run.call("make", (0,)).unwrap();
            let receiver = mailbox.clone();
            let woken = poll_unruly(async move { _ = receiver.next_async().await });
            run.call::<()>(operation, (&mailbox, "x")).unwrap();
            woken.try_recv().unwrap();
            assert_eq!(mailbox.next().unwrap().as_deref(), left);
        }

        let mailbox: Mailbox<String> = run.call("make", (0,)).unwrap();
        let call = run.call_async::<()>("send", (&mailbox, "x"));
        let woken = poll_unruly(async move { _ = call.await });
        assert_eq!(mailbox.next().unwrap().unwrap(), "x");
        woken.recv().unwrap();
        assert_eq!(run.finish(), Exit::Finished);
    }
}
