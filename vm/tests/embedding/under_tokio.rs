//! The futures of the API under Tokio, and Tokio's own in host functions.

use std::sync::Arc;
use std::time::Duration;

use kl_vm::{Compiler, Exit, Mailbox, Module, ScriptError};
use tokio::sync::{Barrier, mpsc};
use tokio::time::{sleep, timeout};

use crate::runs;

const CALLS: usize = 200;

async fn calls_overlap() {
    let barrier = Arc::new(Barrier::new(CALLS));
    let module = Module::new("host", "pub pausable fn meet(n: int) -> int;").async_function("meet", move |n: i64| {
        let barrier = barrier.clone();
        async move {
            sleep(Duration::from_millis(1)).await;
            barrier.wait().await;
            tokio::spawn(async move { n * n }).await.map_err(|error| ScriptError::new("io", error))
        }
    });
    for run in
        runs(Compiler::new().module(module), "import host; pub pausable fn f(n: int) -> int { host.meet(n) + 1 }")
    {
        let calls: Vec<_> = (0..CALLS).map(|n| tokio::spawn(run.call_async::<usize>("f", (n,)))).collect();
        for (n, call) in calls.into_iter().enumerate() {
            assert_eq!(call.await.unwrap().unwrap(), n * n + 1);
        }
        assert_eq!(run.finish_async().await, Exit::Finished);
    }
}

#[tokio::test]
async fn calls_overlap_on_one_thread() {
    calls_overlap().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_overlap_on_many_threads() {
    calls_overlap().await;
}

#[tokio::test]
async fn giving_up_a_call_or_a_run_drops_the_future_of_the_host() {
    let (sender, mut guards) = mpsc::unbounded_channel();
    let module = Module::new("host", "pub pausable fn hang();").async_function("hang", move || {
        let (guard, dropped) = tokio::sync::oneshot::channel::<()>();
        sender.send(dropped).unwrap();
        async move {
            let _guard = guard;
            std::future::pending::<Result<(), ScriptError>>().await
        }
    });
    for run in runs(Compiler::new().module(module), "import host; pub pausable fn f() { host.hang(); }") {
        let call = run.call_async::<()>("f", ());
        let dropped = guards.recv().await.unwrap();
        assert!(timeout(Duration::from_millis(1), call).await.is_err());
        assert!(dropped.await.is_err());

        let call = run.call_async::<()>("f", ());
        let mut dropped = guards.recv().await.unwrap();
        drop(run);
        assert_eq!(dropped.try_recv(), Err(tokio::sync::oneshot::error::TryRecvError::Closed));
        assert!(matches!(call.await, Err(kl_vm::Error::Ended(Exit::Stopped))));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_receive_that_loses_a_select_loses_no_message() {
    let source = "
        pub fn count(to: int) -> Mailbox<int> {
            let out = Mailbox.bounded(0);
            spawn { for n in 0..to { out.put(n); } out.close(); };
            out
        }";
    for run in runs(Compiler::new(), source) {
        let numbers: Mailbox<i64> = run.call_async("count", (2000,)).await.unwrap();
        let collect = tokio::spawn(async move {
            let mut received = Vec::new();
            loop {
                tokio::select! {
                    next = numbers.next_async() => match next.unwrap() {
                        Some(number) => received.push(number),
                        None => return received,
                    },
                    () = tokio::task::yield_now() => {}
                }
            }
        });
        assert_eq!(collect.await.unwrap(), Vec::from_iter(0..2000));
    }
}
