//! Gives each question an answer, and reads what follows in the log.

use std::io::{ErrorKind, IoSlice};
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::events::EventLog;
use super::faults::Faults;
use super::state::State;
use crate::choices::{Choice, Choices};

/// Repeats a call, and moves the clock on for as long as that would block. The result is `None` if the call fails.
fn wait<T>(state: &mut State, mut call: impl FnMut(&mut State) -> Poll<std::io::Result<T>>) -> Option<T> {
    loop {
        match call(state) {
            Poll::Ready(Ok(value)) => return Some(value),
            Poll::Ready(Err(error)) if error.kind() != ErrorKind::WouldBlock => return None,
            _ => state.now = state.next_alarm().expect("the call would block for ever"),
        }
        state.advance();
    }
}

fn exchange(state: &mut State) -> Option<()> {
    let waker = Waker::noop();
    let (listener, _) = state.directory.bind("bank:80").unwrap();
    let (client, _) = state.start_connect("bank:80").unwrap();
    wait(state, |state| state.poll_connect(client, waker))?;
    let (server, _) = wait(state, |state| state.poll_accept(listener, waker))?;
    for (from, to, message) in [(client, server, b"pay\n"), (server, client, b"ok\x1b\n")] {
        wait(state, |state| state.write(from, Some(waker), &[IoSlice::new(message)]).into())?;
        wait(state, |state| state.read(to, Some(waker), usize::MAX, |_| {}).into())?;
    }
    Some(())
}

/// Returns the words of all events of one exchange, and the time at which it ends.
fn story(answers: &str) -> (String, u64) {
    let answers = Vec::from_iter(answers.split_whitespace().map(|text| text.parse::<Choice>().unwrap()));
    let mut state = State::new(Faults::new(Some(Arc::new(Choices::replayed(&answers)))), EventLog::new(true));
    exchange(&mut state);
    (Vec::from_iter(state.log.take().into_iter().map(|event| event.words)).join("; "), state.now)
}

#[test]
fn plain_answers_make_no_fault() {
    let words = r#"connects to bank:80; accepts; writes "pay\n"; reads "pay\n"; writes "ok\x1b\n"; reads "ok\x1b\n""#;
    assert_eq!(story(""), (words.into(), 0));
}

#[test]
fn each_answer_makes_its_fault() {
    for (answer, part, time) in [
        ("delay:1.2=7", r#"delayed by 7µs; reads "pay\n""#, 7000),
        ("read:1.1=2", r#"writes "pay\n"; A read stops after byte 2; reads "pa""#, 0),
        ("write:1.1=2", r#"A write stops after byte 2; writes "pa"; reads "pa""#, 0),
        ("refuse:1.1=1", "connects to bank:80; The connection is refused", 0),
        ("reset:1.1=1", "reset before those bytes arrive; fails to read: connection reset", 0),
        ("reset:1.1=2", r#"reset behind those bytes; reads "pay\n"; fails to write: connection reset"#, 0),
        ("lose:1.1=5", "The reply is lost, and the connection is reset after 5ms; fails to read", 5_000_000),
        ("partition:1.1=9", "heals after 9ms; accepts", 9_000_000),
        ("partition:1.3=9", r#"heals after 9ms; reads "ok"#, 9_000_000),
    ] {
        let (words, end) = story(answer);
        assert!(words.contains(part) && end == time, "{answer} ends at {end}: {words}");
    }
}

#[test]
fn an_answer_may_be_any_number() {
    for question in ["delay", "read", "write", "refuse", "reset", "lose", "partition"] {
        let (_, end) = story(&format!("{question}:1.1={0} {question}:1.2={0}", u64::MAX));
        assert!(i64::try_from(end).is_ok());
    }
}
