//! What a run leaves in its process: no zombie, no thread and no signal handler for children.
#![cfg(target_os = "linux")]

use std::process::Stdio;

use crate::process::{Folder, finish};

const PRELUDE: &str = r#"import fs; import io; import net; import os;
    pausable fn threads_named(name: string) -> int {
        var count = 0;
        for id in fs.list("/proc/self/task") {
            if try { fs.read("/proc/self/task/${id}/comm").trim() == name } catch _ { false } { count += 1; }
        }
        count
    }
    pausable fn pidfds() -> int {
        var count = 0;
        for fd in fs.list("/proc/self/fdinfo") {
            if try { fs.read("/proc/self/fdinfo/${fd}").contains("Pid:") } catch _ { false } { count += 1; }
        }
        count
    }"#;

fn folder(items: &str) -> Folder {
    Folder::with("a.kl", format!("{PRELUDE}\n{items}"))
}

fn assert_passes(folder: &Folder, arguments: &[&str]) {
    let run = folder.vm(arguments);
    assert_eq!(run.status, 0, "{run:?}");
}

#[test]
fn dropped_children_are_reaped_by_one_thread() {
    let script = r#"pausable fn main() {
        var ids = [];
        for _ in 0..200 { ids.push(os.start("sleep", ["3600"], [:], "").id()); }
        assert(threads_named("reaper") <= 1);
        timeout(60_000, pausable fn() {
            for id in ids { while fs.exists("/proc/${id}") { sleep(1); } }
        });
    }"#;
    assert_passes(&folder(script), &["a.kl"]);
}

#[test]
fn waiters_share_one_descriptor_and_need_no_thread_or_signal_handler() {
    let script = r#"pausable fn main() {
        let child = os.start("cat", [], [:], "");
        assert_eq(pidfds(), 0);
        let waiters = List.filled(5, 0).map(fn(_) { spawn child.wait() });
        timeout(60_000, pausable fn() { while pidfds() == 0 { sleep(1); } });
        assert_eq((pidfds(), threads_named("reaper")), (1, 0));
        child.close_input();
        assert_eq(join_all(waiters), [0, 0, 0, 0, 0]);
        assert_eq(pidfds(), 0);
        print(fs.read("/proc/self/status"));
    }"#;
    let run = folder(script).vm(&["a.kl"]);
    assert_eq!(run.status, 0, "{run:?}");
    let caught = run.stdout.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
    assert_eq!(u64::from_str_radix(caught, 16).unwrap() & 1 << (libc::SIGCHLD - 1), 0);
}

#[test]
fn a_child_can_be_waited_for_with_no_descriptor_left() {
    let script = r#"pausable fn main() {
        let child = os.start("sleep", ["3600"], [:], "");
        var held = [];
        let code = try { loop { held.push(net.listen("127.0.0.1:0")); } } catch error { error.code };
        print(try { timeout(30, pausable fn() { str(child.wait()) }) } catch error { error.kind });
        let waiter = spawn child.wait();
        sleep(30);
        child.kill();
        print((code, waiter.join(), held.len() > 0));
    }"#;
    let folder = folder(script);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -n 64 && exec \"$0\" a.kl"]).arg(crate::process::binary()).current_dir(folder.path());
    let run = finish(&mut shell);
    assert_eq!((&*run.stdout, &*run.stderr), ("timeout\n(\"too_many_files\", 137, true)\n", ""));
}

#[test]
fn a_test_leaves_no_child_or_thread_to_the_next() {
    let script = r#"test "first" {
        let child = os.start("sleep", ["3600"], [:], "");
        fs.write("id", str(child.id()));
        (spawn child.wait()).background();
        os.start("sleep", ["3600"], [:], "");
        join_all(List.filled(20, 0).map(fn(_) { spawn fs.read("a.kl") }));
    }
    test "second" {
        assert(!fs.exists("/proc/${fs.read("id")}"));
        timeout(5_000, pausable fn() { while threads_named("pool") + threads_named("reaper") > 1 { sleep(1); } });
    }"#;
    assert_passes(&folder(script), &["test", "a.kl"]);
}

#[test]
fn a_search_on_silent_input_does_not_keep_a_thread_for_each_seed() {
    let script = r#"pausable fn main() {
        (spawn io.read_line()).background();
        assert(threads_named("pool") < 50);
    }"#;
    let folder = folder(script);
    let run = finish(folder.command(&["--explore", "300", "a.kl"]).stdin(Stdio::piped()));
    assert_eq!(run.status, 0, "{run:?}");
}
