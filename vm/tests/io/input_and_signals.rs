//! Standard input, the wait for Ctrl-C, and what becomes of children when the program ends.

use std::os::unix::process::ExitStatusExt;

use crate::process::Folder;
use crate::running::Running;

/// Runs `test` on each engine, once the script has printed `ready`.
fn with_script(body: &str, test: impl Fn(Running)) {
    let folder = Folder::with("script.kl", format!("import io; import os; pausable fn main() {{ {body} }}"));
    for engine in ["jit", "interp"] {
        let mut running = Running::start(&mut folder.command(&["--check-leaks", "--engine", engine, "script.kl"]));
        assert_eq!(running.line(), "ready");
        test(running);
    }
}

#[test]
fn input_is_read_by_lines_and_bytes() {
    let body = r#"
        print("ready");
        print((io.read_line(), try { io.read_line() } catch e { Some(e.kind) }, io.read_line_bytes(1), io.read(1)));
        print((io.read_all(), io.read_line()));"#;
    with_script(body, |mut script| {
        script.send(b"\xef\xbb\xbfone\r\n\xff\n\xfe\nAthe\nrest");
        assert_eq!(script.line(), r#"(Some("one"), Some("value"), Some(bytes[254]), bytes[65])"#);
        assert_eq!(script.finish().1, "(\"the\\nrest\", None)\n");
    });
}

#[test]
fn a_read_of_input_that_timed_out_loses_nothing_and_holds_nothing_up() {
    let body = r#"
        try { timeout(20, io.read_line); } catch _ { print("ready"); }
        print(io.read_line());
        try { timeout(20, io.read_line); } catch e { print(e.kind); }"#;
    with_script(body, |mut script| {
        script.send(b"late\n");
        assert_eq!([script.line(), script.line()], ["Some(\"late\")", "timeout"]);
        assert!(script.finish().0.success());
    });
}

#[test]
fn an_interrupt_wakes_those_who_wait_and_otherwise_ends_the_program() {
    let body = r#"
        let waiters = [spawn os.wait_for_interrupt(), spawn os.wait_for_interrupt()];
        sleep(20);
        print("ready");
        join_all(waiters);
        try { timeout(1, os.wait_for_interrupt); } catch _ { print("woken"); }
        sleep(3_600_000);"#;
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        with_script(body, |mut script| {
            script.signal(name);
            assert_eq!(script.line(), "woken");
            script.signal(name);
            assert_eq!(script.finish().0.signal(), Some(number));
        });
    }
}

/// The grandchild shares the script's standard error, so `finish` waits for it.
const START_CHILD: &str = r#"
    let child = os.start("sh", ["-c", "sleep 3600 & echo ready; wait"], [:], "");
    print(child.read_line().unwrap());"#;

#[test]
fn children_end_with_the_program() {
    with_script(&format!("{START_CHILD} os.exit(7);"), |script| assert_eq!(script.finish().0.code(), Some(7)));
    with_script(START_CHILD, |script| assert!(script.finish().0.success()));
}

/// The end of the child lets `main` return, which races with the signal.
#[test]
fn an_interrupt_ends_the_children_and_still_decides_the_status() {
    for _ in 0..20 {
        with_script(&format!("{START_CHILD} child.wait();"), |script| {
            script.signal("INT");
            assert_eq!(script.finish().0.signal(), Some(2));
        });
    }
}
