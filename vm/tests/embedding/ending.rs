//! Cancelling a call, and the ways in which a run ends.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use kl_vm::{Compiler, Error, Exit, Module, Run, RunOptions};

use crate::{captured, expect_signal, programs, runs, with_signal};

#[test]
fn dropping_a_call_cancels_its_task() {
    let (compiler, signals) = with_signal();
    let source = r#"
        import test;
        pub pausable fn waits() { defer { sleep(1); test.signal("unwound"); } test.signal("began"); park(); }
        pub pausable fn spins() { defer { test.signal("unwound"); } test.signal("began"); loop {} }"#;
    for run in runs(compiler, source) {
        for name in ["waits", "spins"] {
            let call = run.call_async::<()>(name, ());
            expect_signal(&signals, "began");
            drop(call);
            expect_signal(&signals, "unwound");
        }
        assert_eq!(run.finish(), Exit::Finished);
    }
}

#[test]
fn another_thread_stops_a_run_whatever_it_does() {
    let (compiler, signals) = with_signal();
    let source = r#"
        import test;
        fn fib(n: int) -> int { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }
        gen fn never() -> Generator<int> { loop {} }
        pub fn plain() { defer { print("a defer ran"); } test.signal("began"); loop {} }
        pub fn catching() { test.signal("began"); loop { try { loop {} } catch _ {} } }
        pub fn recursive() { test.signal("began"); print(fib(200)); }
        pub fn generator() { test.signal("began"); for _ in never() {} }
        pub fn in_defer() { defer { test.signal("began"); loop {} } }
        pub pausable fn pausable_loop() { test.signal("began"); loop {} }
        pub pausable fn waiting() { defer { print("a defer ran"); } test.signal("began"); park(); }"#;
    for program in programs(compiler, source) {
        for name in ["plain", "catching", "recursive", "generator", "in_defer", "pausable_loop", "waiting"] {
            for workers in [0, 1] {
                let output = kl_vm::Capture::new();
                let options = RunOptions::new().stdout(output.clone()).stderr(output.clone()).workers(workers);
                let run = program.start_with(options).unwrap();
                thread::scope(|scope| {
                    let caller = scope.spawn(|| run.call::<()>(name, ()));
                    expect_signal(&signals, "began");
                    run.stop();
                    assert!(matches!(caller.join().unwrap(), Err(Error::Ended(Exit::Stopped))), "{name}");
                });
                assert!(matches!(run.call::<()>(name, ()), Err(Error::Ended(Exit::Stopped))));
                assert_eq!(run.finish(), Exit::Stopped);
                drop(run);
                assert_eq!(output.take(), "", "{name}");
            }
        }
    }
}

#[test]
fn exit_ends_the_run_and_not_the_host() {
    let source = r#"
        import os;
        pub fn quit() { defer { print("a defer ran"); } print("bye"); try { os.exit(9); } catch _ {} print("after"); }
        pub pausable fn wait() { park(); }"#;
    for program in programs(Compiler::new(), source) {
        let (run, output) = captured(&program);
        let other = program.start().unwrap();
        assert!(matches!(run.call::<()>("quit", ()), Err(Error::Ended(Exit::Exited(9)))));
        assert_eq!(output.take(), "bye\n");
        assert!(matches!(run.call::<()>("wait", ()), Err(Error::Ended(Exit::Exited(9)))));
        assert_eq!(other.finish(), Exit::Finished);
    }
}

#[test]
fn finishing_is_like_the_return_of_main() {
    let source = r#"
        pub fn start() {
            spawn { sleep(20); print("the timer was waited for"); };
            spawn { defer { print("the waiter was cancelled"); } park(); };
        }
        pub fn fail() { spawn { throw "unseen"; }; }
        pub fn stick() { spawn { defer { park(); } park(); }; }"#;
    for program in programs(Compiler::new(), source) {
        let ending = |name| {
            let (run, output) = captured(&program);
            run.call::<()>(name, ()).unwrap();
            (run.finish(), output.take())
        };
        assert_eq!(ending("start"), (Exit::Finished, "the timer was waited for\nthe waiter was cancelled\n".into()));
        let (exit, output) = ending("fail");
        assert!(exit == Exit::TaskFailed && output.starts_with("error: uncaught `error`: unseen"), "{output}");
        let (exit, output) = ending("stick");
        assert!(exit == Exit::Deadlock && output.starts_with("error: deadlock"), "{output}");
    }
}

struct PanickingWriter;

impl Write for PanickingWriter {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        panic!("no room")
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_writer_that_fails_ends_the_run() {
    for program in programs(Compiler::new(), "pub pausable fn chatter() { loop { print(1); sleep(1); } }") {
        let errors = kl_vm::Capture::new();
        let run = program.start_with(RunOptions::new().stdout(PanickingWriter).stderr(errors.clone())).unwrap();
        assert!(matches!(run.call::<()>("chatter", ()), Err(Error::Ended(Exit::OutputFailed))));
        assert_eq!(errors.take(), "error: cannot write to standard output: the host's stream panicked: no room\n");
    }
}

#[test]
fn a_host_function_can_drop_its_own_run() {
    let slot = Arc::new(Mutex::new(None::<Run>));
    let own = slot.clone();
    let (compiler, signals) = with_signal();
    let module = Module::new("host", "pub fn drop_run();").function("drop_run", move || {
        own.lock().unwrap().take();
        Ok(())
    });
    let source = "import host; import test; pub fn f() { host.drop_run(); test.signal(\"returned\"); }";
    for run in runs(compiler.module(module), source) {
        let mut locked = slot.lock().unwrap();
        let _call = locked.insert(run).call_async::<()>("f", ());
        drop(locked);
        expect_signal(&signals, "returned");
    }
}

#[test]
fn dropping_a_run_kills_its_children_and_closes_its_sockets_even_in_a_cycle() {
    let source = r#"
        import net; import os;
        enum Loop { Holds(Mailbox<Loop>, net.Listener) }
        pub fn open() -> (int, int) {
            let listener = net.listen("127.0.0.1:0");
            let knot = Mailbox.new();
            knot.try_put(Loop.Holds(knot, listener));
            let child = os.start("sleep", ["1000"], [:], "");
            spawn child.wait();
            (listener.port(), child.id())
        }"#;
    for run in runs(Compiler::new(), source) {
        let (port, child): (u16, i64) = run.call("open", ()).unwrap();
        let child = std::path::PathBuf::from(format!("/proc/{child}"));
        assert!(child.exists() && std::net::TcpListener::bind(("127.0.0.1", port)).is_err());
        drop(run);
        assert!(!child.exists());
        // A child that another test is starting holds a copy of each descriptor for a moment.
        let start = std::time::Instant::now();
        while std::net::TcpListener::bind(("127.0.0.1", port)).is_err() {
            assert!(start.elapsed() < crate::PATIENCE);
            thread::yield_now();
        }
    }
}

#[test]
fn a_thread_local_can_hold_a_run() {
    thread_local! {
        static RUN: std::cell::RefCell<Vec<Run>> = const { std::cell::RefCell::new(Vec::new()) };
    }
    let user = thread::spawn(|| {
        // The host's thread-local is made first, and so is destroyed after any that the library makes.
        RUN.with_borrow_mut(|own| {
            own.extend(runs(Compiler::new(), "pub fn one() -> int { 1 }"));
            own.iter().map(|run| run.call::<i64>("one", ()).unwrap()).sum::<i64>()
        })
    });
    assert_eq!(user.join().unwrap(), 2);
}

#[test]
fn finishing_fails_a_call_that_only_waits() {
    for run in runs(Compiler::new(), "pub pausable fn wait() { park(); }") {
        let call = run.call_async::<()>("wait", ());
        assert_eq!(run.finish(), Exit::Finished);
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        assert!(matches!(tokio.block_on(call), Err(Error::Ended(Exit::Finished))));
    }
}

/// A writer that says when it is first written to, and then blocks until `release` is closed.
struct Stalled {
    entered: mpsc::Sender<()>,
    release: mpsc::Receiver<()>,
}

impl Write for Stalled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        _ = self.entered.send(());
        _ = self.release.recv();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_stalled_writer_does_not_keep_a_run_from_being_stopped_and_freed() {
    let source = r#"
        import os;
        pub fn flood() { loop { print("a line of output"); } }
        pub fn quit() { print("bye"); os.exit(2); }"#;
    for program in programs(Compiler::new(), source) {
        for (name, workers) in [("flood", 0), ("flood", 1), ("quit", 0)] {
            let (entered, has_entered) = mpsc::channel();
            let (_release, release) = mpsc::channel();
            let input = Arc::new(());
            let options = RunOptions::new().stdout(Stalled { entered, release }).stdin(Holding(input.clone()));
            let run = program.start_with(options.workers(workers)).unwrap();
            thread::scope(|scope| {
                let caller = scope.spawn(|| run.call::<()>(name, ()));
                has_entered.recv().unwrap();
                run.stop();
                assert!(matches!(caller.join().unwrap(), Err(Error::Ended(_))));
            });
            drop(run);
            assert_eq!(Arc::strong_count(&input), 1, "{name}");
        }
    }
}

/// A stream that does nothing but hold a reference.
struct Holding(#[expect(dead_code, reason = "only its count matters")] Arc<()>);

impl io::Read for Holding {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Ok(0)
    }
}

impl Write for Holding {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn the_drop_of_a_run_returns_after_that_of_its_writer() {
    for program in programs(Compiler::new(), "pub fn f() { spawn { loop { print(1); yield_now(); } }; print(0); }") {
        let writer = Arc::new(());
        for _ in 0..200 {
            let run = program.start_with(RunOptions::new().stdout(Holding(writer.clone()))).unwrap();
            run.call::<()>("f", ()).unwrap();
            drop(run);
            assert_eq!(Arc::strong_count(&writer), 1);
        }
    }
}
