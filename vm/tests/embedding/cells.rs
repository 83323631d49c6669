//! A run that ends while a cell is locked.

use std::thread;

use kl_vm::{Error, Exit, RunOptions};

use crate::{expect_signal, programs, with_signal};

#[test]
fn stopping_a_run_frees_the_workers_that_wait_for_an_update() {
    let (compiler, signals) = with_signal();
    let source = r#"
        import test;
        fn wait(cell: Cell<int>) {
            test.signal("waiting");
            try { cell.get(); } catch _ {}
            test.signal("got past the lock");
        }
        pub fn hold() {
            let cell = Cell.new(0);
            cell.update(fn(inout _n) { spawn wait(cell); loop {} });
        }"#;
    for program in programs(compiler, source) {
        let run = program.start_with(RunOptions::new().workers(2)).unwrap();
        thread::scope(|scope| {
            let caller = scope.spawn(|| run.call::<()>("hold", ()));
            expect_signal(&signals, "waiting");
            run.stop();
            assert!(matches!(caller.join().unwrap(), Err(Error::Ended(Exit::Stopped))));
        });
        assert_eq!(run.finish(), Exit::Stopped);
        drop(run);
        assert_eq!(signals.try_recv().ok(), None);
    }
}
