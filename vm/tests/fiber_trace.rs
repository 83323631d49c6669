//! `--trace-fiber`, in both of its forms.

mod process;

use process::{Folder, Run};

const ONE_PAUSE: &str = r#"
pausable fn nap(label: string) -> int {
    let length = label.len();
    sleep(1);
    length
}

pausable fn main() {
    print(nap("a\nb"));
}"#;

fn traced(source: &str) -> Run {
    let run = Folder::with("a.kl", source).vm(&["--trace-fiber=full", "--workers", "1", "a.kl"]);
    assert_eq!(run.status, 0, "{}", run.stderr);
    run
}

#[track_caller]
fn assert_shows(run: &Run, texts: &[&str]) {
    for text in texts {
        assert!(run.stderr.contains(text), "`{text}` is not in:\n{}", run.stderr);
    }
}

#[test]
fn the_brief_form_is_the_default_and_has_only_the_protocol() {
    let expected = "\
task 1 main: switch pc 0
task 1 main: down
task 1 nap: switch pc 0
task 1 nap: down
task 1 nap: up at pc 1 -> PAUSING__NO_STATE
task 1 nap: capture 1 { length }
task 1 main: up at pc 1 -> PAUSING__NO_STATE
task 1 main: capture 1 { }
task 1 main: switch pc 1
task 1 main: down
task 1 nap: switch pc 1
task 1 nap: down
task 1 nap: up at pc 1 -> NOT_PAUSING__HAS_STATE
task 1 nap: restore 1 { length }
task 1 main: up at pc 1 -> NOT_PAUSING__HAS_STATE
task 1 main: restore 1 { }
";
    for option in ["--trace-fiber", "--trace-fiber=brief"] {
        assert_eq!(Folder::with("a.kl", ONE_PAUSE).vm(&[option, "a.kl"]).stderr, expected);
    }
}

#[test]
fn the_full_form_has_depths_values_and_pauses() {
    let expected = r#"task 1 starts in main
task 1 | main: switch pc 0 -> start
task 1 | main: down into nap, at a.kl:9
task 1 | | nap: switch pc 0 -> start { label = "a\nb" }
task 1 | | nap: down into sleep, at a.kl:4
task 1 | | | sleep: starts a pause
task 1 | | nap: up at pc 1 -> PAUSING__NO_STATE (first pause under this call)
task 1 | | nap: capture 1 { length = 3 }
task 1 | main: up at pc 1 -> PAUSING__NO_STATE (first pause under this call)
task 1 | main: capture 1 { }
task 1 pauses with 2 states: it sleeps
task 1 resumes with 2 states
task 1 | main: switch pc 1 -> call1
task 1 | main: down into nap, at a.kl:9
task 1 | | nap: switch pc 1 -> call1
task 1 | | nap: down into sleep, at a.kl:4
task 1 | | nap: up at pc 1 -> NOT_PAUSING__HAS_STATE (returned after a pause)
task 1 | | nap: restore 1 { length = 3 }
task 1 | | nap: return 3
task 1 | main: up at pc 1 -> NOT_PAUSING__HAS_STATE (returned after a pause)
task 1 | main: restore 1 { }
task 1 | main: return
task 1 ends
"#;
    assert_eq!(traced(ONE_PAUSE).stderr, expected);
}

#[test]
fn errors_generators_and_preemption_are_marked() {
    let run = traced(
        r#"
gen fn one() -> Generator<int> { yield 1; }
pausable fn fail() { yield_now(); throw "late"; }
pausable fn main() {
    let generators = [one()];
    print(generators[0].next());
    print(generators[0].next());
    try { fail(); } catch _ {}
    var laps = 0;
    while laps < 30000 { laps += 1; }
}"#,
    );
    let generator = ["starts the generator one", "~ one: down into yield", "the generator one has ended"];
    assert_shows(&run, &generator);
    assert_shows(&run, &["it lets other tasks run", "| | fail: return failed", "(failed after a pause)"]);
    assert_shows(&run, &["tick: starts a pause", "it has used up its turn"]);
}

#[test]
fn long_values_and_many_variables_are_abridged() {
    let names = Vec::from_iter((0..20).map(|index| format!("v{index}")));
    let lets: String = names.iter().map(|name| format!("let {name} = \"x\\n\".repeat(1000);")).collect();
    let run = traced(&format!("pausable fn main() {{ {lets} yield_now(); print([{}].len()); }}", names.join(", ")));
    assert_shows(&run, &[r#"{ v0 = "x\nx\n"#, "…, ... and 12 more }"]);
    assert!(run.stderr.lines().all(|line| line.starts_with("task 1 ") && line.len() < 500));
}

#[test]
fn the_trace_of_a_recursion_that_pauses_at_each_level_is_linear() {
    let trace = |depth: usize| {
        let dive = "pausable fn dive(n: int) -> int { yield_now(); if n == 0 { 0 } else { dive(n - 1) + 1 } }";
        traced(&format!("{dive} pausable fn main() {{ print(dive({depth})); }}"))
    };
    let (shallow, deep) = (trace(100), trace(400));
    assert!(deep.stderr.len() < 5 * shallow.stderr.len());
    // The last resume rewinds 402 frames. The last pause makes two states, and passes the other 400.
    assert_shows(&deep, &["resumes with 402 states", "the same in 390 more frames", "[depth 401] dive: switch pc 1"]);
}

/// Each task waits for something that never comes, so it is sure to pause.
#[test]
fn a_wait_for_input_or_output_names_its_subject() {
    let run = traced(
        r#"
import http;
import io;
import net;
import os;

pausable fn main() {
    let silent = net.listen("127.0.0.1:0");
    let address = silent.address();
    let child = os.start("sleep", ["60"]);
    let waits = [
        spawn { net.listen("unix:a\nb").accept(); },
        spawn { net.connect(address).read_line(); },
        spawn { io.copy(net.connect(address).reader(), io.stdout()); },
        spawn { http.get("http://ann:secret@${address}/page"); },
        spawn { http.connect("ws://ann:secret@${address}/feed"); },
        spawn { os.run("sh", ["-c", "sleep 60"]); },
        spawn { child.wait(); },
    ];
    for _ in 0..20 { sleep(25); }
    for task in waits { task.cancel(); }
    print("${address} ${child.id()}");
}"#,
    );
    let (address, child) = run.stdout.trim().split_once(' ').unwrap();
    for subject in [
        r"unix:a\nb",
        address,
        &format!("{address} and standard output"),
        &format!("http://{address}/page"),
        &format!("ws://{address}/feed"),
        r#"sh -c "sleep 60""#,
        &format!("sleep (process {child})"),
    ] {
        assert_shows(&run, &[&format!(": it waits for {subject}\n")]);
    }
}
