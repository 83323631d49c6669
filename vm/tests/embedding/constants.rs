//! The constants that each of a host's runs computes as it starts.

use std::sync::mpsc;

use kl_vm::{Compiler, Error, Exit, Module};
use serde::Serialize;

use crate::{expect_signal, programs, runs, with_signal};

#[test]
fn each_run_computes_its_own_constants_once() {
    let source = r#"
        import test;
        fn counter() -> Cell<int> { test.signal("computed"); Cell.new(0) }
        const COUNT = counter();
        pub fn next() -> int { COUNT.update(fn(inout count: int) { count += 1; count }) }"#;
    let (compiler, signals) = with_signal();
    for program in programs(compiler, source) {
        for _ in 0..2 {
            let run = program.start().unwrap();
            assert_eq!([(); 3].map(|()| run.call::<i64>("next", ()).unwrap()), [1, 2, 3]);
            assert_eq!(run.finish(), Exit::Finished);
            assert_eq!(signals.try_iter().collect::<Vec<_>>(), ["computed"]);
        }
    }
}

#[test]
fn calls_and_the_finish_wait_for_a_slow_constant() {
    let (sender, receiver) = mpsc::channel::<i64>();
    let receiver = std::sync::Mutex::new(receiver);
    let module = Module::new("slow", "pub fn value() -> int;")
        .function("value", move || Ok(receiver.lock().unwrap().recv().unwrap()));
    let source = "import slow; const VALUE = slow.value(); pub fn value() -> int { VALUE }";
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for run in runs(Compiler::new().module(module), source) {
        let call = run.call_async::<i64>("value", ());
        drop(run.call_async::<i64>("value", ()));
        let finish = run.finish_async();
        // The monitor has time to add a worker, which must not serve the call either.
        std::thread::sleep(std::time::Duration::from_millis(50));
        sender.send(7).unwrap();
        assert_eq!(tokio.block_on(call).unwrap(), 7);
        assert_eq!(tokio.block_on(finish), Exit::Finished);
    }
}

#[test]
fn a_constant_that_throws_fails_every_call() {
    let source = r#"
        fn port() -> int { "none".parse_int().expect("the port is no number") }
        const PORT = port();
        pub fn get() -> int { PORT }
        pub fn other() {}"#;
    for run in runs(Compiler::new(), source) {
        for result in [run.call::<i64>("get", ()).map(drop), run.call::<()>("other", ())] {
            let error = result.unwrap_err();
            assert_eq!(
                error.to_string(),
                "a constant of the script cannot be computed: `unwrap`: the port is no number"
            );
            assert!(matches!(&error, Error::Constant(cause) if cause.trace().contains("in port at script.kl:2")));
        }
        assert_eq!(run.finish(), Exit::ConstantFailed);
    }
}

#[test]
fn a_constant_that_never_ends_can_be_stopped() {
    let source = r#"
        import test;
        fn spin() -> int { test.signal("spinning"); loop {} }
        const NEVER = spin();
        pub fn get() -> int { NEVER }"#;
    let (compiler, signals) = with_signal();
    for run in runs(compiler, source) {
        expect_signal(&signals, "spinning");
        run.stop();
        assert!(matches!(run.call::<i64>("get", ()), Err(Error::Ended(Exit::Stopped))));
    }
}

#[test]
fn a_computed_default_does_not_fill_a_field_that_rust_lacks() {
    #[derive(Serialize)]
    struct Settings {
        port: i64,
    }
    let source = r#"
        const HOSTS = "a,b".split(",");
        pub struct Settings { port: int, hosts: List<string> = HOSTS }
        pub fn count(settings: Settings) -> int { settings.hosts.len() }"#;
    for run in runs(Compiler::new(), source) {
        let error = run.call::<i64>("count", (Settings { port: 1 },)).unwrap_err();
        assert!(matches!(&error, Error::Mismatch(text) if text.contains("`hosts`, which Rust lacks")), "{error}");
    }
}
