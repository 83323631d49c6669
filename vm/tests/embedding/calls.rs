//! Calls from a host into a script.

use std::collections::BTreeMap;
use std::thread;

use kl_vm::{Compiler, Error, RunOptions};
use serde::{Deserialize, Serialize};

use crate::{captured, programs, runs, thrown};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u32,
    lines: Vec<(String, f64)>,
    tags: BTreeMap<String, Option<bool>>,
    state: State,
    data: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum State {
    New,
    Paid(i64),
    Split(Box<State>, Box<State>),
}

const ORDERS: &str = "
    pub enum State { New, Paid(int), Split(State, State) }
    pub struct Order { id: int, lines: List<(string, float)>, tags: Map<string, Option<bool>>, state: State, data: bytes }
    pub pausable fn pay(order: Order, amount: int) -> Order {
        sleep(1);
        var paid = order;
        paid.state = State.Split(order.state, State.Paid(amount));
        paid.lines.push((\"a line that is long enough for the heap\", 0.5));
        paid
    }";

#[test]
fn structs_and_enums_cross_in_both_directions() {
    let tags = [("gift".into(), Some(true)), ("rush".into(), None)].into();
    let order =
        Order { id: 7, lines: vec![("tea, the loose kind".into(), 2.5)], tags, state: State::New, data: vec![0, 255] };
    let mut expected = Order { state: State::Split(State::New.into(), State::Paid(30).into()), ..order.clone() };
    expected.lines.push(("a line that is long enough for the heap".into(), 0.5));
    for run in runs(Compiler::new(), ORDERS) {
        assert_eq!(run.call::<Order>("pay", (&order, 30)).unwrap(), expected);
    }
}

#[test]
fn a_call_that_does_not_fit_is_refused_before_it_runs() {
    let source = "
        pub fn twice(n: int) -> int { print(\"ran\"); 2 * n }
        pub fn same<T>(x: T) -> T { x }
        pub fn adder() -> fn(int) -> int { fn(n: int) { n } }
        fn hidden() {}";
    for program in programs(Compiler::new(), source) {
        let (run, output) = captured(&program);
        let refusals = [
            (run.call::<i64>("twice", ("2",)).unwrap_err(), "argument 1"),
            (run.call::<i64>("twice", 2).unwrap_err(), "(x,)"),
            (run.call::<i64>("twice", (2, 3)).unwrap_err(), "cannot call `twice`"),
            (run.call::<i64>("twice", (u64::MAX,)).unwrap_err(), "18446744073709551615"),
            (run.call::<String>("twice", (2,)).unwrap_err(), "the result of `twice`"),
            (run.call::<()>("adder", ()).unwrap_err(), "the result of `adder`"),
        ];
        for (error, part) in refusals {
            assert!(matches!(&error, Error::Mismatch(text) if text.contains(part)), "{part}: {error}");
        }
        for (name, part) in [("hidden", "no `pub` function `hidden`"), ("same", "it is generic")] {
            let error = run.call::<()>(name, ()).unwrap_err();
            assert!(matches!(&error, Error::NoFunction(text) if text.contains(part)), "{error}");
        }
        assert_eq!(output.take(), "");
        assert!(matches!(run.call::<u8>("twice", (200,)), Err(Error::Mismatch(_))));
        assert_eq!(output.take(), "ran\n");
    }
}

#[test]
fn an_uncaught_error_comes_back_and_the_run_goes_on() {
    let source = "
        pub fn item(at: int) -> int { [1, 2][at] }
        pub pausable fn refuse() { yield_now(); throw Error(kind: \"shop\", message: \"sold out\", code: \"tea\"); }
        pub fn deep(n: int) -> int { if n < 0 { 0 } else { 1 + deep(n + 1) } }";
    for program in programs(Compiler::new(), source) {
        let (run, output) = captured(&program);
        let error = thrown(run.call::<i64>("item", (5,)));
        assert_eq!((error.kind(), error.message()), ("index", "index 5 is out of range for a length of 2"));
        assert!(error.trace().starts_with("  in item at script.kl:2:"), "{}", error.trace());
        let error = run.call::<()>("refuse", ()).unwrap_err();
        assert_eq!(error.to_string(), "uncaught `shop` (tea): sold out");
        assert_eq!(thrown(run.call::<i64>("deep", (0,))).kind(), "stack_overflow");
        assert_eq!(run.call::<i64>("item", (1,)).unwrap(), 2);
        assert_eq!((run.finish(), output.take()), (kl_vm::Exit::Finished, String::new()));
    }
}

#[test]
fn a_run_has_its_own_streams_and_arguments() {
    let source =
        "import io; import os; pausable fn main() { print(os.args()); eprint(io.read_line()); write(io.read_all()); }";
    for program in programs(Compiler::new(), source) {
        let [out, errors] = [kl_vm::Capture::new(), kl_vm::Capture::new()];
        let options = RunOptions::new().stdout(out.clone()).stderr(errors.clone()).stdin(&b"one\ntwo"[..]).args(["-v"]);
        program.start_with(options).unwrap().call::<()>("main", ()).unwrap();
        assert_eq!([out.take(), errors.take()], ["[\"-v\"]\ntwo", "Some(\"one\")\n"]);

        let (run, output) = captured(&program);
        run.call::<()>("main", ()).unwrap();
        assert_eq!(output.take(), "[]\nNone\n");
    }
}

#[test]
fn a_capture_keeps_half_a_character_for_the_next_take() {
    use std::io::Write;
    let mut capture = kl_vm::Capture::new();
    capture.write_all(&"aé".as_bytes()[..2]).unwrap();
    assert_eq!(capture.take(), "a");
    capture.write_all(&"aé".as_bytes()[2..]).unwrap();
    assert_eq!(capture.take(), "é");
}

const RING: &str = "
    pausable fn relay(inbox: Mailbox<List<string>>, outbox: Mailbox<List<string>>) {
        var words = inbox.get();
        words.push(\"a constant that all runs share\");
        outbox.put(words);
    }
    pub pausable fn ring(first: string, count: int) -> (string, int) {
        let start = Mailbox.new();
        var end = start;
        for _ in 0..count {
            let next = Mailbox.new();
            spawn relay(end, next);
            end = next;
        }
        start.put([first]);
        let words = end.get();
        (words[0], words.len())
    }";

#[test]
fn many_threads_use_many_runs_of_many_programs_at_once() {
    let programs = programs(Compiler::new(), RING);
    let shared = programs.each_ref().map(|program| program.start().unwrap());
    thread::scope(|scope| {
        for number in 0..8 {
            let (program, shared) = (&programs[number % 2], &shared[number % 2]);
            scope.spawn(move || {
                let own = program.start().unwrap();
                for count in 0..100 {
                    let word = format!("from thread number {number}");
                    for run in [&own, shared] {
                        assert_eq!(
                            run.call::<(String, i64)>("ring", (&word, count)).unwrap(),
                            (word.clone(), count + 1)
                        );
                    }
                }
            });
        }
    });
}
