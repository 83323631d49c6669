//! `--timeline`.

mod process;

use process::{Folder, Run};
use serde_json::{Value, json};

const SCRIPT: &str = "
pausable fn fetch(out: Mailbox<int>) {
    sleep(20);
    out.put(1);
}

pausable fn main() {
    let inbox = Mailbox.new();
    spawn fetch(inbox);
    inbox.get();
}";

fn events(name: &str, source: &str, options: &[&str]) -> Vec<Value> {
    traced(name, source, options).1
}

fn traced(name: &str, source: &str, options: &[&str]) -> (Run, Vec<Value>) {
    let folder = Folder::with(name, source);
    let run = folder.vm(&[options, &["--timeline", "trace.json", name]].concat());
    let trace: Value = serde_json::from_slice(&std::fs::read(folder.path().join("trace.json")).unwrap()).unwrap();
    (run, trace["traceEvents"].as_array().unwrap().clone())
}

fn of_phase<'a>(events: &'a [Value], phase: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["ph"] == phase)
}

#[test]
fn each_turn_tells_why_it_ended_and_who_woke_it() {
    for engine in ["jit", "interp"] {
        let events = events("a \"b\".kl", SCRIPT, &["--workers", "1", "--engine", engine]);
        let summary = |turn: &Value| {
            json!([turn["tid"], turn["name"], turn["args"]["woken by"], turn["args"]["then"], turn["args"]["at"]])
        };
        let expected = [
            json!([1, "main", null, "waits to get a message", "a \"b\".kl:10:5"]),
            json!([2, "fetch", null, "sleeps", "a \"b\".kl:3:5"]),
            json!([2, "fetch", "a timer", "returns", null]),
            json!([1, "main", "task 2", "returns", null]),
        ];
        assert_eq!(of_phase(&events, "X").map(summary).collect::<Vec<_>>(), expected);
        let tracks = |phase| of_phase(&events, phase).map(|event| event["tid"].clone()).collect::<Vec<_>>();
        assert_eq!((tracks("s"), tracks("f")), (vec![json!(1), json!(2)], vec![json!(2), json!(1)]));
    }
}

#[test]
fn a_simulated_timeline_repeats() {
    let [jit, interp] = ["jit", "interp"].map(|engine| events("a.kl", SCRIPT, &["--seed", "9", "--engine", engine]));
    assert!(of_phase(&jit, "X").any(|turn| turn["ts"].as_f64() > Some(20_000.0)));
    assert_eq!(jit, interp);
}

#[test]
fn the_file_is_whole_however_the_run_ends() {
    for (ending, words) in [("park();", "is parked"), ("throw \"no\";", "fails"), ("os.exit(2);", "exits")] {
        let events = events("a.kl", &format!("import os; pausable fn main() {{ {ending} }}"), &[]);
        assert!(of_phase(&events, "X").any(|turn| turn["args"]["then"].as_str().unwrap().starts_with(words)));
    }
}

#[test]
fn turns_on_several_workers_are_all_there() {
    let source = "
        pausable fn work() { var n = 0; for i in 0..300_000 { n += i % 7; } }
        pausable fn main() { join_all(List.filled(8, 0).map(fn(_) { spawn work() })); }";
    let (run, events) = traced("a.kl", source, &["--stats", "--workers", "4", "--engine", "interp"]);
    let count = |then| of_phase(&events, "X").filter(|turn| turn["args"]["then"] == then).count();
    // The budget of ticks ends 14 turns of each task, and the clock may end them sooner and so make more.
    assert!(count("returns") == 9 && count("is preempted") >= 8 * 14);
    assert!(run.stderr.contains(&format!("preemptions: {}\n", count("is preempted"))), "{run:?}");
}

#[test]
fn a_file_that_cannot_be_written_is_an_error() {
    let folder = Folder::with("a.kl", "fn main() { }");
    for (path, status) in [("no/trace.json", 2), ("a.kl", 2), ("/dev/full", 1)] {
        let run = folder.vm(&["--timeline", path, "a.kl"]);
        assert!(run.status == status && run.stderr.contains("cannot write the timeline"), "{run:?}");
    }
}
