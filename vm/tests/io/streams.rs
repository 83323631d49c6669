//! Writers at the end of a run, standard output as a writer, and what a long stream costs in memory.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use crate::process::{Folder, finish};
use crate::running::Running;

fn script(body: &str) -> Folder {
    Folder::with("script.kl", format!("import fs; import io; import net; import os; pausable fn main() {{ {body} }}"))
}

const OPEN_WRITERS: &str = r#"
    let writers = [fs.create("plain"), io.gzip(fs.create("packed.gz"))];
    for writer in writers { writer.write("kept"); }
    (spawn { park(); print(writers.len()); }).background();"#;

fn assert_written(folder: &Folder) {
    assert_eq!(fs::read_to_string(folder.path().join("plain")).unwrap(), "kept");
    let unpacked = finish(Command::new("gzip").args(["-dc", "packed.gz"]).current_dir(folder.path()));
    assert_eq!((unpacked.status, unpacked.stdout.as_str()), (0, "kept"));
}

#[test]
fn open_writers_reach_their_files_however_the_run_ends() {
    for (ending, status) in [("", 0), ("os.exit(7);", 7), ("assert(false);", 1)] {
        for mode in [["--workers", "2"], ["--seed", "1"]] {
            let folder = script(&format!("{OPEN_WRITERS} {ending}"));
            assert_eq!(folder.vm(&[mode[0], mode[1], "script.kl"]).status, status);
            assert_written(&folder);
        }
    }
}

#[test]
fn open_writers_reach_their_files_at_a_signal() {
    let folder = script(&format!(r#"{OPEN_WRITERS} print("ready"); sleep(1000000);"#));
    let mut running = Running::start(&mut folder.command(&["script.kl"]));
    running.line();
    running.signal("TERM");
    running.finish();
    assert_written(&folder);
}

#[test]
#[cfg(target_os = "linux")]
fn a_writer_that_fails_at_an_exit_is_reported() {
    let run = script(r#"let out = fs.create("/dev/full"); out.write("x"); os.exit(0);"#).vm(&["script.kl"]);
    assert!(run.stderr.contains("cannot write to /dev/full: no space left on device"), "{}", run.stderr);
    assert_eq!(run.status, 1);
}

#[test]
fn stdout_takes_any_bytes_and_waits_for_its_reader() {
    for workers in ["1", "2"] {
        let folder = script(
            r#"let chunk = bytes.of(List.generate(1 << 16, fn(i) { i % 256 }));
            var sent = 0;
            while try { timeout(100, pausable fn() { io.stdout().write_bytes(chunk); }); true } catch _ { false } {
                sent += 1;
            }
            fs.write_atomic("sent", "${sent}");
            io.stdout().flush();"#,
        );
        let mut child = folder.command(&["--workers", workers, "script.kl"]).stdout(Stdio::piped()).spawn().unwrap();
        let sent: usize = loop {
            match fs::read_to_string(folder.path().join("sent")) {
                Ok(sent) => break sent.parse().unwrap(),
                Err(_) => assert!(child.try_wait().unwrap().is_none()),
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
        };
        let mut output = Vec::new();
        child.stdout.take().unwrap().read_to_end(&mut output).unwrap();
        assert!(child.wait().unwrap().success());
        assert!(sent < 32 && output.len() >= sent << 16, "{sent} chunks, {} bytes", output.len());
        assert!(output.iter().enumerate().all(|(index, &byte)| byte == index as u8));
    }
}

#[test]
fn a_flush_of_stdout_waits_for_what_was_printed_since_one_was_cancelled() {
    let folder = script(
        r#"let out = io.stdout();
        let stalls = pausable fn() { try { timeout(50, pausable fn() { out.flush(); }); false } catch _ { true } };
        print("x".repeat(200000));
        fs.write_atomic("first", "${stalls()}");
        io.read_line();
        print("y".repeat(200000));
        fs.write_atomic("second", "${stalls()}");"#,
    );
    let mut running = Running::start(&mut folder.command(&["--workers", "2", "script.kl"]));
    let await_file = |name| loop {
        match fs::read_to_string(folder.path().join(name)) {
            Ok(text) => break text,
            Err(_) => std::thread::sleep(std::time::Duration::from_millis(5)),
        }
    };
    assert_eq!(await_file("first"), "true");
    running.line();
    running.send(b"\n");
    assert_eq!(await_file("second"), "true");
}

#[test]
fn in_a_test_an_attached_child_writes_to_the_output_that_is_kept_back() {
    let source = r#"import os; test "passes" { assert_eq(os.run_attached("echo", ["unseen"]), 0); }
        test "fails" { os.run_attached("sh", ["-c", "echo sho''wn >&2"]); assert(false); }"#;
    let run = Folder::with("script.kl", source).vm(&["test", "script.kl"]);
    let shown = run.stdout + &run.stderr;
    assert!(shown.contains("shown") && !shown.contains("unseen"), "{shown}");
}

/// Returns the output of `body` and the most MiB that the process held, beside a file that holds 300 MiB of zeros.
#[cfg(target_os = "linux")]
fn with_peak_memory(body: &str) -> (String, u64) {
    let folder = script(&format!(
        r#"let member = io.gzip(fs.create("member.gz"));
        member.write("\u{{0}}".repeat(1 << 20));
        member.close();
        for _ in 0..300 {{ fs.append_bytes("zeros.gz", fs.read_bytes("member.gz")); }}
        let zeros = io.gunzip(fs.open("zeros.gz").reader());
        {body}
        write(fs.read("/proc/self/status").lines().find(fn(line) {{ line.starts_with("VmHWM") }}).unwrap());"#
    ));
    let run = folder.vm(&["script.kl"]);
    let (output, peak) = run.stdout.split_once("VmHWM:").unwrap_or_else(|| panic!("{}", run.stderr));
    (output.into(), peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024)
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_copy_takes_little_memory() {
    let (output, mib) = with_peak_memory(
        r#"let listener = net.listen("127.0.0.1:0");
        let (near, far) = (net.connect(listener.address()).writer(), listener.accept().reader());
        spawn { io.copy(zeros, near); near.close(); };
        print(io.copy(far, fs.create("/dev/null")) >> 20);"#,
    );
    assert_eq!(output, "300\n");
    assert!(mib < 100, "{mib} MiB");
}

#[test]
#[cfg(target_os = "linux")]
fn gunzip_refuses_to_give_more_than_its_limit_at_once() {
    let (output, mib) = with_peak_memory("try { zeros.read_all(); } catch e { print(e.message); }");
    assert_eq!(output, "cannot read from zeros.gz: the read would pass the limit of 256 MiB\n");
    assert!(mib < 400, "{mib} MiB");
}
