//! What only a whole process can show: signals, pipes, and output that arrives while the script still runs.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A running script, which is killed if a test leaves it behind.
struct Script {
    child: Child,
    _folder: TempDir,
}

impl Script {
    fn start(options: &[&str], source: &str) -> Script {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.kl"), source).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_vm"));
        command.args(options).arg("a.kl").current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped());
        Script { child: command.spawn().unwrap(), _folder: folder }
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn expect_output(&mut self, text: &str) {
        read_up_to(self.child.stdout.as_mut().unwrap(), text);
    }

    fn errors(&mut self) -> String {
        std::io::read_to_string(self.child.stderr.as_mut().unwrap()).unwrap()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The lines up to the first that contains `text`.
fn read_up_to(stream: impl Read, text: &str) -> String {
    let mut stream = BufReader::new(stream);
    let mut lines = String::new();
    while !lines.contains(text) {
        assert_ne!(stream.read_line(&mut lines).unwrap(), 0, "the stream ended without {text:?}:\n{lines}");
    }
    lines
}

const STUCK: &str = r#"fn main() { print("ready"); loop {} }"#;

#[test]
fn output_appears_while_plain_code_runs() {
    Script::start(&["--workers", "1"], STUCK).expect_output("ready");
}

#[test]
fn output_appears_while_every_task_sleeps() {
    Script::start(&[], r#"pausable fn main() { sleep(20); print("ready"); sleep(3_600_000); }"#).expect_output("ready");
}

#[test]
fn sigterm_ends_plain_code() {
    let mut script = Script::start(&[], STUCK);
    script.expect_output("ready");
    script.signal("TERM");
    assert_eq!(script.child.wait().unwrap().signal(), Some(15));
}

#[test]
fn output_and_signals_go_on_while_the_only_task_is_blocked_in_a_file_call() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let source = format!(r#"import fs; pausable fn main() {{ print("ready"); fs.read({pipe:?}); }}"#);
    for options in [&[][..], &["--workers", "1"]] {
        let mut script = Script::start(options, &source);
        // This returns once the script has opened the pipe, and its read then blocks.
        let _writer = std::fs::File::options().write(true).open(&pipe).unwrap();
        script.expect_output("ready");
        script.signal("QUIT");
        read_up_to(script.child.stderr.as_mut().unwrap(), "in main at");
        script.signal("TERM");
        assert_eq!(script.child.wait().unwrap().signal(), Some(15));
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    for body in [r#"print("line");"#, r#"print("line"); sleep(1);"#] {
        let mut script = Script::start(&[], &format!("pausable fn main() {{ loop {{ {body} }} }}"));
        script.expect_output("line");
        script.child.stdout = None;
        assert_eq!(script.child.wait().unwrap().code(), Some(0));
        assert_eq!(script.errors(), "");
    }
}

#[test]
fn the_two_streams_keep_their_order() {
    let mut file = tempfile::Builder::new().suffix(".kl").tempfile().unwrap();
    let source = r#"import os; pausable fn main() {
        print(1); eprint(2); write(3); eprint(4); print(5); os.start("sh", ["-c", "echo 6 >&2"], [:], "").wait();
    }"#;
    file.write_all(source.as_bytes()).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    let status = Command::new(env!("CARGO_BIN_EXE_vm"))
        .arg(file.path())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status()
        .unwrap();
    assert!(status.success());
    assert_eq!(std::io::read_to_string(reader).unwrap(), "1\n2\n34\n5\n6\n");
}

#[test]
fn sigquit_marks_the_stuck_tasks_and_names_the_peer_of_a_wait() {
    let source = r#"import net;
        fn spin(kept: Mailbox<int>) { loop { if kept.len() > 0 { kept.close(); } } }
        pausable fn main() {
            let (listener, lost, kept) = (net.listen("127.0.0.1:0"), Mailbox.new(), Mailbox.new());
            let conn = net.connect(listener.address());
            spawn conn.read_line();
            for inbox in [lost, kept] { spawn inbox.get(); }
            sleep(50);
            print("at ${listener.address()} ready");
            spin(kept);
        }"#;
    let mut script = Script::start(&["--workers", "1"], source);
    let output = read_up_to(script.child.stdout.as_mut().unwrap(), "ready");
    script.signal("QUIT");
    let list = read_up_to(script.child.stderr.as_mut().unwrap(), "task 4 ");
    let marked = Vec::from_iter(list.lines().filter(|line| line.contains(", stuck)")));
    assert!(marked.len() == 1 && marked[0].starts_with("task 3 "), "{list}");
    assert!(list.find("task 3 ") < list.find("task 1 "), "{list}");
    let address = output.split(' ').nth(1).unwrap();
    assert!(list.contains(&format!("read_line`\n  for {address}\n")), "{list}");
}

#[test]
fn sigquit_names_the_url_path_or_command_of_a_wait() {
    let source = r#"import fs; import http; import net; import os;
        pausable fn main() {
            let (listener, reading) = (net.listen("unix:web.sock"), Latch.new(1));
            let handler = pausable fn(request: http.Request) { reading.count_down(); request.reader().read(1); http.text(200, "") };
            spawn http.serve(listener, handler, stream_bodies: true);
            let conn = net.connect("unix:web.sock");
            conn.write("POST / HTTP/1.1\r\ncontent-length: 5\r\n\r\n");
            reading.wait();
            let silent = net.listen("127.0.0.1:0");
            os.run("mkfifo", ["pipe"]);
            spawn http.get("http://ann:secret@${silent.address()}/slow");
            spawn fs.read("pipe");
            spawn os.run("sleep", ["600"]);
            sleep(50);
            print("ready");
            sleep(600_000);
        }"#;
    let mut script = Script::start(&["--workers", "1"], source);
    read_up_to(script.child.stdout.as_mut().unwrap(), "ready");
    script.signal("QUIT");
    let list = read_up_to(script.child.stderr.as_mut().unwrap(), "for sleep 600");
    script.signal("TERM");
    script.child.wait().unwrap();
    for words in
        ["for the body of the request from unix:web.sock\n", "for http://127.0.0.1:", "`fs.read`\n  for pipe\n"]
    {
        assert!(list.contains(words), "no `{words}` in\n{list}");
    }
}

#[test]
fn sigquit_lists_the_tasks_and_the_run_goes_on() {
    let source = r#"
        pausable fn clerk(ticket: int) { park(); print(ticket); }
        pausable fn main() {
            spawn clerk(4242);
            yield_now();
            print("ready");
            loop { yield_now(); }
        }"#;
    let mut script = Script::start(&[], source);
    script.expect_output("ready");
    for _ in 0..2 {
        script.signal("QUIT");
        let report = read_up_to(script.child.stderr.as_mut().unwrap(), "ticket = 4242");
        assert!(report.contains("2 tasks unfinished") && report.contains("in clerk at"), "{report}");
    }
    assert!(script.child.try_wait().unwrap().is_none());
}

#[test]
fn a_signal_shows_a_failure_that_could_still_be_joined() {
    let source = r#"pausable fn main() {
        let task = spawn { throw "lost"; };
        while !task.is_done() { sleep(1); }
        print("ready"); sleep(3_600_000); task.join();
    }"#;
    let mut script = Script::start(&[], source);
    script.expect_output("ready");
    script.signal("QUIT");
    read_up_to(script.child.stderr.as_mut().unwrap(), "nothing has joined or watched it yet");
    script.signal("TERM");
    assert!(script.errors().contains("nothing joined or watched it"));
}

#[test]
fn a_report_that_cannot_be_written_does_not_hold_up_the_end() {
    let mut script = Script::start(&[], r#"pausable fn main() { sleep(50); loop { print("line"); } }"#);
    script.expect_output("line");
    ["QUIT", "TERM"].into_iter().for_each(|signal| script.signal(signal));
    assert_eq!(script.child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_test_or_a_search_answers_signals_and_shows_what_it_kept_back() {
    // The child shares standard error, which therefore ends only once it has been killed.
    let source = r#"import os;
        pausable fn main() {
            eprint("kept back");
            os.start("sh", ["-c", "sleep 0.2; echo ready >&2; sleep 3600"], [:], "").wait();
        }
        test "hangs" { main(); }"#;
    for (options, last_words) in [(&["test"][..], "kept back"), (&["--explore", "5"], "vm --seed 1 ")] {
        let mut script = Script::start(options, source);
        read_up_to(script.child.stderr.as_mut().unwrap(), "ready");
        script.signal("TERM");
        assert!(script.errors().contains(last_words));

        let mut script = Script::start(options, source);
        read_up_to(script.child.stderr.as_mut().unwrap(), "ready");
        script.signal("QUIT");
        read_up_to(script.child.stderr.as_mut().unwrap(), "1 task unfinished");
        script.signal("TERM");
        assert_eq!(script.child.wait().unwrap().signal(), Some(15));
    }
}

#[test]
fn an_unseen_failure_is_reported_before_the_end() {
    let mut script = Script::start(&[], r#"pausable fn main() { spawn { throw "lost"; }; sleep(3_600_000); }"#);
    read_up_to(script.child.stderr.as_mut().unwrap(), "nothing joined or watched it");
}

#[test]
fn one_worker_is_one_thread_however_long_a_task_runs() {
    let source = r#"
        import time;
        fn work() { let start = time.now_ms(); while time.now_ms() < start + 30 {} }
        pausable fn main() { join_all([spawn work(), spawn work()]); }"#;
    let errors = Script::start(&["--workers", "1", "--stats"], source).errors();
    assert!(errors.contains("threads: 1\n"), "{errors}");
}
