//! `os.run_attached` and `is_terminal`, on a terminal that Python makes.

use std::process::Command;

use crate::process::{Folder, binary, finish};

/// Returns what the terminal showed while `body` ran, and then the status in brackets.
fn on_terminal(body: &str) -> String {
    on_terminal_under(&[], body)
}

/// Does what [`on_terminal`] does, with these words before `vm` in the command.
fn on_terminal_under(words: &[&str], body: &str) -> String {
    on_terminal_with(words, &[], body)
}

fn on_terminal_with(words: &[&str], options: &[&str], body: &str) -> String {
    let script = format!("import fs; import io; import os; pausable fn main() {{ {body} }}");
    let folder = Folder::with("script.kl", script);
    let mut python = Command::new("python3");
    python
        .args(["-c", include_str!("terminal.py")])
        .args(words)
        .arg(binary())
        .args(options)
        .arg("script.kl")
        .current_dir(folder.path());
    let run = finish(&mut python);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    run.stdout
}

#[test]
fn a_slow_search_shows_its_progress() {
    let shown = on_terminal_with(&[], &["--explore", "3"], r#"os.run("sleep", ["0.15"]);"#);
    assert!(shown.contains("explored 3 of 3 seeds") || shown.contains("explored 2 of 3 seeds"), "{shown:?}");
    assert!(shown.contains("\x1b[Kno failure in 3 seeds"), "{shown:?}");
}

#[test]
fn streams_know_that_they_are_a_terminal() {
    let shown = on_terminal(
        r#"print([io.stdin().is_terminal(), fs.open("/dev/tty").reader().is_terminal()]);
        print([io.stdout(), io.stderr(), fs.create("/dev/tty"), fs.create("file")].map(fn(out) { out.is_terminal() }));"#,
    );
    assert_eq!(shown, "[true, true]\n[true, true, true, false]\n[0]\n");
}

#[test]
fn an_attached_child_reads_the_terminal_after_our_output() {
    let shown = on_terminal(
        r#"write("first ");
        print(os.run_attached("sh", ["-c", "echo '<secret>'; read word < /dev/tty; echo got $word"]));
        print("<more>");
        print(io.read_line());"#,
    );
    assert_eq!(shown, "first <secret>\nsecret\ngot secret\n0\n<more>\nmore\nSome(\"more\")\n[0]\n");
}

#[test]
fn ctrl_c_goes_to_an_attached_child_and_afterwards_to_the_program() {
    let shown = on_terminal(
        r#"os.run_attached("stty", ["-echo"]);
        let lines = [
            "import os, signal, time",
            "assert signal.signal(signal.SIGINT, lambda *_: os._exit(7)) != signal.SIG_IGN",
            "os.write(1, b'<^C>\\n')",
            "while True: time.sleep(0.01)",
        ];
        print(os.run_attached("python3", ["-c", lines.join("\n")]));
        print("<^C>");
        sleep(1000000);"#,
    );
    assert_eq!(shown, "<^C>\n7\n<^C>\n[-2]\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cancel_kills_what_an_attached_child_started_and_restores_the_terminal() {
    // The pipe ends only when `sleep`, which holds it, has gone.
    let shown = on_terminal(
        r#"os.run("mkfifo", ["pipe"]);
        let task = spawn os.run_attached("sh", ["-c", "stty -echo; (echo up; exec sleep 1000) > pipe; true"]);
        let pipe = fs.open("pipe");
        pipe.read_line();
        task.cancel();
        print(pipe.read_line());
        try { task.join(); } catch _ {}
        print("<seen>");
        io.read_line();"#,
    );
    assert_eq!(shown, "None\n<seen>\nseen\n[0]\n");
}

#[test]
fn a_read_that_timed_out_takes_nothing_from_an_attached_child() {
    let shown = on_terminal(
        r#"try { timeout(50, io.read_line); } catch _ {}
        os.run_attached("sh", ["-c", "echo '<first>'; read word; echo got $word"]);
        print("<second>");
        print(io.read_line());"#,
    );
    assert_eq!(shown, "<first>\nfirst\ngot first\n<second>\nsecond\nSome(\"second\")\n[0]\n");
}

#[test]
fn a_signal_that_ends_the_program_restores_the_terminal() {
    let shell = r#"before=$(stty -g); { "$0" "$1"; } 2>/dev/null; echo $?; test "$(stty -g)" = "$before""#;
    let body = r#"os.run_attached("sh", ["-c", "stty raw -echo; kill ${os.pid()}; exec sleep 1000"]);"#;
    assert_eq!(on_terminal_under(&["/bin/sh", "-c", shell], body), "143\n[0]\n");
}
