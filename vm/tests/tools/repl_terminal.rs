//! `vm repl`, on a terminal that Python makes.

use std::process::Command;

use crate::process::{Folder, binary, finish};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP_AND_ENTER: &str = "\x1b[A\r";

/// Each step waits for a text, and then types. Returns the exit status, which is negative for a signal.
#[track_caller]
fn type_in(folder: &Folder, options: &[&str], steps: &[(&str, &str)]) -> i32 {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("repl_terminal.py"), &serde_json::to_string(steps).unwrap()]);
    python.arg(binary()).arg("repl").args(options).current_dir(folder.path());
    let run = finish(python.env("TERM", "xterm").env("XDG_STATE_HOME", folder.path()));
    assert_eq!((run.status, &*run.stderr), (0, ""));
    run.stdout.trim().parse().unwrap()
}

fn empty() -> Folder {
    Folder::with("nothing", "")
}

#[test]
fn ctrl_c_loses_only_the_running_entry() {
    let endless = [
        "loop {}",
        "spin()",
        "sleep(1_000_000_000)",
        "try { CELL.update(fn(inout n) { n += 1; spin(); }) } catch _ {}",
        "(0..1).map(fn(_) { spin() }).next()",
        "log = grown(log)",
    ];
    let entries = endless.map(|code| format!("defer {{ log.push(1); }} print(6 * 7); {code}\r"));
    let setup = "fn spin() { loop {} } const CELL = Cell.new(0); var log = [0]; \
        fn grown(xs: List<int>) -> List<int> { var ys = xs; ys.push(9); spin(); ys }\r";
    let prompts = Vec::from_iter((2..=8).map(|number| format!("{number}> ")));
    let mut steps = vec![("1> ", setup)];
    for (entry, prompt) in entries.iter().zip(&prompts) {
        steps.extend([(prompt.as_str(), entry.as_str()), ("42\r\n", CTRL_C), ("was interrupted", "")]);
    }
    steps.extend([("8> ", "(log, CELL.get())\r"), ("([0, 1, 1, 1, 1, 1, 1], 1)", ""), ("9> ", CTRL_D)]);
    for options in [&["--engine", "interp"][..], &["--compile-after", "0"], &["--workers", "1"]] {
        assert_eq!(type_in(&empty(), options, &steps), 0);
    }
}

#[test]
fn ctrl_c_stops_the_tasks_that_the_entry_waits_for_and_no_others() {
    let steps = [
        ("1> ", "fn spin() { loop {} } let other = spawn spin();\r"),
        ("2> ", "parallel_map([1, 2], fn(n) { print(n * 21); spin() })\r"),
        ("42\r\n", CTRL_C),
        ("3> ", "[other.is_done()]\r"),
        ("[false]", ""),
        ("4> ", CTRL_D),
    ];
    assert_eq!(type_in(&empty(), &["--workers", "4"], &steps), 0);
}

#[test]
fn a_third_ctrl_c_ends_a_session_that_is_held_up() {
    let steps = [
        ("1> ", "defer { print(7 * 7); sleep(1_000_000_000); } print(6 * 7); sleep(1_000_000_000)\r"),
        ("42\r\n", CTRL_C),
        ("49\r\n", CTRL_C),
        ("one more Ctrl-C", CTRL_C),
    ];
    assert_eq!(type_in(&empty(), &[], &steps), -2);
}

#[test]
fn output_appears_above_the_line_that_is_being_typed() {
    let folder = empty();
    let steps = [
        ("1> ", "spawn { sleep(300); print(6 * 7); };\r"),
        ("2> ", "100 +"),
        ("42\r\n", ""),
        ("2> ", "\r"),
        (".> ", "1\r"),
        ("101\r\n", ""),
        ("3> ", "[1,\r"),
        (".> ", CTRL_C),
        ("3> ", "let a = 20\rlet b = a + 2\ra + b + 1\r"),
        ("43\r\n", ""),
        ("6> ", CTRL_D),
    ];
    assert_eq!(type_in(&folder, &[], &steps), 0);
}

#[test]
fn ctrl_d_cancels_the_tasks_and_runs_their_defers() {
    let steps = [
        ("1> ", "spawn { defer { sleep(1); print(6 * 7); } loop { sleep(10); } }; yield_now(); throw \"seen\"\r"),
        ("2> ", CTRL_D),
        ("42\r\n", ""),
    ];
    assert_eq!(type_in(&empty(), &[], &steps), 0);
}

#[test]
fn the_terminal_is_restored_if_the_session_ends_under_the_prompt() {
    assert_eq!(type_in(&empty(), &[], &[("1> ", "spawn { sleep(200); os.exit(5); };\r")]), 5);
    let kill = "spawn { sleep(200); os.run(\"sh\", [\"-c\", \"kill ${os.pid()}\"]); };\r";
    assert_eq!(type_in(&empty(), &[], &[("1> ", kill)]), -15);
}

#[test]
fn tab_completes_names_and_members() {
    let setup =
        "struct Parcel { weight: int } fn doubled(n: int) -> int { 2 * n } let parcels = [Parcel(weight: 21)];\r";
    let cases = [
        ("doub\t(parce\t[0].we\t)", "42"),
        ("1 + json.enco\t(parcels).le\t()", "16"),
        ("print(\"é${1}\".to_up\t())", "É1"),
        ("[Parc\t(weight: 6 * 8)][0].we\t", "48"),
        ("\"doub\t\".len() * 11 // doub\t", "44"),
        ("\t[7 * 7, nothing.\t\x15(7 * 7)", "49"),
    ];
    let cases = Vec::from_iter(
        (2..).zip(cases).map(|(n, (keys, shown))| (format!("{n}> "), format!("{keys}\r"), format!("{shown}\r\n"))),
    );
    let mut steps = vec![("1> ", setup)];
    for (prompt, keys, shown) in &cases {
        steps.extend([(prompt.as_str(), keys.as_str()), (shown.as_str(), "")]);
    }
    steps.extend([("8> ", "parcels.p\t\t"), ("position  push", ""), ("8> parcels.p", CTRL_C), ("8> ", CTRL_D)]);
    assert_eq!(type_in(&empty(), &[], &steps), 0);
}

#[test]
fn history_outlasts_the_session() {
    let folder = empty();
    assert_eq!(type_in(&folder, &[], &[("1> ", "os.exit(\r"), (".> ", "4)\r")]), 4);
    assert_eq!(type_in(&folder, &[], &[("1> ", UP_AND_ENTER)]), 4);
}
