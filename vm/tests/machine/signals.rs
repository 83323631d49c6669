//! Signals that are ignored or that cannot kill, and writes that the system refuses.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use libc::{SIGHUP, SIGINT, SIGTERM};
use serde_json::Value;

use crate::process::{Folder, binary, finish};
use crate::setup::Setup;

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let source = r#"import io; pausable fn main() { sleep(20); print("ready"); io.read_line(); sleep(50); }"#;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let mut script = Setup::Ignoring(signal).start(&[], source);
        assert_eq!(script.line(), "ready");
        script.signal(signal);
        assert_eq!(script.child.wait().unwrap().code(), Some(0));
    }
}

#[test]
fn an_ignored_interrupt_reaches_only_a_task_that_waits_for_it() {
    let source = r#"import io; import os;
        pausable fn main() {
            let waiter = spawn os.wait_for_interrupt();
            sleep(20); print("ready"); waiter.join(); print("woken"); io.read_line(); sleep(50);
        }"#;
    let mut script = Setup::Ignoring(SIGINT).start(&["--workers", "1"], source);
    for line in ["ready", "woken"] {
        assert_eq!(script.line(), line);
        script.signal(SIGINT);
    }
    assert_eq!(script.child.wait().unwrap().code(), Some(0));
}

#[test]
fn the_first_process_of_a_container_exits_with_the_status_of_its_signal() {
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--pid", "--fork"]);
        command
    };
    if !unshare().arg("true").output().is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this machine gives no process a namespace of its own");
    }
    let source =
        r#"import os; pausable fn main() { write("ready"); os.run("sh", ["-c", "kill 1"]); sleep(3_600_000); }"#;
    let run = finish(unshare().arg(binary()).arg(Folder::with("a.kl", source).path().join("a.kl")));
    assert_eq!((run.status, &*run.stdout), (128 + SIGTERM, "ready"));
}

#[test]
fn the_timeline_has_a_slice_for_the_task_that_was_stuck_at_an_interrupt() {
    let source = r#"fn stuck() { print("ready"); loop {} } pausable fn main() { (spawn stuck()).join(); }"#;
    let mut script = Setup::Usual.start(&["--timeline", "trace.json"], source);
    assert_eq!(script.line(), "ready");
    script.signal(SIGINT);
    assert_eq!(script.child.wait().unwrap().signal(), Some(SIGINT));
    let trace: Value = serde_json::from_str(&script.file("trace.json")).unwrap();
    let mut events = trace["traceEvents"].as_array().unwrap().iter();
    let slice = events.find(|event| event["ph"] == "X" && event["name"] == "stuck").unwrap();
    assert_eq!(slice["args"]["then"], "is still running at the end");
}

#[test]
fn a_write_past_the_limit_on_files_fails() {
    let source = r#"import fs; import os;
        pausable fn main() {
            let text = "x".repeat(20_000);
            print(try { fs.write("b", text); "" } catch e { e.kind });
            print(try { fs.append("b", text); "" } catch e { e.kind });
            print(try { let file = fs.create("b"); file.write(text); file.close(); "" } catch e { e.code });
            print(try { fs.write_atomic("b", text); "" } catch e { e.code });
            print((fs.list("."), fs.size("b")));
            print(os.run("sh", ["-c", "exec head -c 20000 /dev/zero > c"]).status);
            print(text);
        }"#;
    let run = Setup::FileSize(10_000).run(&[], source);
    let expected = format!("io\nio\nfull\nfull\n([\"a.kl\", \"b\"], 10000)\n{}\n", 128 + libc::SIGXFSZ);
    assert!(run.stdout.starts_with(&expected), "{run:?}");
    assert!(run.status == 1 && run.stderr.contains("cannot write to standard output"), "{}", run.stderr);
}

#[test]
fn a_full_standard_error_changes_no_status() {
    let cases: [(&[&str], &str, i32); 7] = [
        (&["--timeline", "/dev/full"], "fn main() { }", 1),
        (&["--stats", "--trace-fiber"], r#"pausable fn main() { eprint("lost"); yield_now(); }"#, 0),
        (&[], r#"fn main() { throw "lost"; }"#, 1),
        (&[], "pausable fn main() { park(); }", 3),
        (&["--explore", "2"], "pausable fn main() { park(); }", 3),
        (&[], "fn main() { 1 + true; }", 2),
        (&["--no-such-option"], "", 2),
    ];
    for (options, source, status) in cases {
        let folder = Folder::with("a.kl", source);
        let full = File::options().write(true).open("/dev/full").unwrap();
        let ended = Setup::Usual.command(&folder, options).stderr(full).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{options:?} {source}");
    }
}
