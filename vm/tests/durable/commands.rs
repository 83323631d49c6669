//! How a durable run starts and ends, and the commands of `vm durable`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::process::background::{Running, read, wait_until};
use crate::process::{Folder, finish};
use crate::running::{START, assert_prints, assert_refused, stop, stopped, store_files, with_stop};

const RESUME: &[&str] = &["durable", "resume", "store"];

const JOBS: &str = r#"import durable;
const PRIORITY = "abc".len();
struct Job { id: int, priority: int = PRIORITY }
pausable fn main() {
    let jobs: Mailbox<Job> = durable.inbox("jobs");
    defer { print("left"); }
    print("ready");
    for job in jobs {
        print(job);
        if job.id == 0 { break; }
    }
}"#;

fn status(folder: &Folder) -> Value {
    serde_json::from_str(&folder.vm(&["durable", "status", "store", "--json"]).stdout).unwrap()
}

/// A signal leaves no output to be repeated, as a kill may.
fn terminate(mut running: Running) {
    running.signal("TERM");
    assert_eq!(running.wait(), None);
}

#[test]
fn a_finished_program_does_not_run_again() {
    let folder = Folder::with("job.kl", r#"fn main() { print("once"); }"#);
    assert_prints(folder.vm(START), "once\n");
    assert_eq!(folder.path().join("store").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for command in [START, RESUME] {
        let again = folder.vm(command);
        assert!(again.status == 0 && again.stdout.is_empty() && again.stderr.contains("has finished"), "{again:?}");
    }
    assert_eq!(status(&folder)["state"], "finished");
}

#[test]
fn an_error_that_leaves_main_keeps_the_checkpoint() {
    let script = r#"import fs; pausable fn main() { print("begun"); durable.checkpoint(); print(fs.read("input")); }"#;
    let folder = Folder::with("job.kl", with_stop(script));
    let failed = folder.vm(START);
    assert!(failed.status == 1 && failed.stdout == "begun\n" && failed.stderr.contains("not_found"), "{failed:?}");
    assert!(status(&folder)["state"] == "failed" && status(&folder)["cause"].to_string().contains("cannot read input"));
    folder.write("input", "mended");
    assert_prints(folder.vm(START), "mended\n");
}

#[test]
fn the_arguments_and_the_folder_are_those_of_the_first_start() {
    let script = r#"import fs; pausable fn main() { stop(); print((os.args(), fs.read("note"), os.env("WORD"))); }"#;
    let folder = Folder::with("job.kl", with_stop(script));
    folder.write("note", "here");
    folder.write("elsewhere/note", "there");
    assert_eq!(finish(folder.command(&[START, &["a"]].concat()).env("STOP", "1").env("WORD", "old")).status, 9);
    assert_refused(folder.vm(&[START, &["b"]].concat()), r#"was started with the arguments ["a"], and not ["b"]"#);
    let mut command = folder.command(&["--durable", "../store", "../job.kl", "a"]);
    let resumed = finish(command.current_dir(folder.path().join("elsewhere")).env("WORD", "new"));
    assert_prints(resumed, "([\"a\"], \"here\", Some(\"new\"))\n");
}

#[test]
fn a_message_is_delivered_once_whether_or_not_the_program_runs() {
    let folder = Folder::with("job.kl", JOBS);
    let send = |words: &[&str]| folder.vm(&[&["durable", "send", "store"], words].concat());
    let running = Running::until_it_prints(&folder, START, "ready");
    assert_prints(send(&["jobs", r#"{"id": 1, "priority": 9}"#, "--id", "a"]), "");
    assert_refused(send(&["jobs", r#"{"id": "one"}"#]), "its messages have the type `Job`");
    assert_refused(send(&["other", "1"]), "the program has not opened it yet");
    wait_until(|| read(&folder, "out").contains("id: 1"));
    terminate(running);
    for (text, key) in [(r#"{"id": 7}"#, "a"), (r#"{"id": 2}"#, "b"), (r#"{"id": 8}"#, "b"), (r#"{"id": 0}"#, "c")] {
        assert_prints(send(&["jobs", text, "--id", key]), "");
    }
    assert_eq!(status(&folder)["queued_messages"], 2);
    assert_eq!(read(&folder, "out"), "ready\nJob(id: 1, priority: 9)\n");
    assert_prints(folder.vm(START), "Job(id: 2, priority: 3)\nJob(id: 0, priority: 3)\nleft\n");
    assert_prints(send(&["jobs", r#"{"id": 0}"#, "--id", "c"]), "");
    assert_refused(send(&["jobs", r#"{"id": 3}"#]), "the program has finished");
}

#[test]
fn a_message_and_a_deadline_that_have_both_passed_come_in_their_order() {
    let folder = stopped(
        r#"pausable fn wait(name: string) -> Option<int> { durable.inbox(name).get_timeout(1500) }
        pausable fn main() { let tasks = [spawn wait("early"), spawn wait("late")]; sleep(20); stop(); print(join_all(tasks)); }"#,
    );
    let deadline = serde_json::from_value::<u64>(status(&folder)["tasks"][1]["wakes_at_ms"].clone()).unwrap();
    let is_past = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() > u128::from(deadline) + 20;
    folder.vm(&["durable", "send", "store", "early", "1"]);
    let was_in_time = !is_past();
    wait_until(is_past);
    folder.vm(&["durable", "send", "store", "late", "2"]);
    let printed = folder.vm(START).stdout;
    assert!(printed == "[Some(1), None]\n" || (!was_in_time && printed == "[None, None]\n"), "{printed}");
}

#[test]
fn a_cancel_finishes_a_program_that_would_fail_again() {
    let folder =
        Folder::with("job.kl", r#"import fs; pausable fn main() { defer { fs.write("left", ""); } throw "always"; }"#);
    assert_eq!(folder.vm(START).status, 1);
    folder.vm(&["durable", "cancel", "store"]);
    folder.vm(RESUME);
    assert_eq!(status(&folder)["state"], "finished");
}

#[test]
fn a_cancel_runs_the_defers_now_or_at_the_next_resume() {
    let folder = Folder::with("job.kl", JOBS);
    let mut running = Running::until_it_prints(&folder, START, "ready");
    assert_prints(folder.vm(&["durable", "cancel", "store"]), "");
    assert_eq!((running.wait(), read(&folder, "out").as_str()), (Some(0), "ready\nleft\n"));

    let folder = Folder::with("job.kl", JOBS);
    terminate(Running::until_it_prints(&folder, START, "ready"));
    assert_eq!(folder.vm(&["durable", "cancel", "store"]).status, 0);
    assert_prints(folder.vm(RESUME), "left\n");
    assert_eq!(status(&folder)["cause"], "it was cancelled");
}

#[test]
fn a_cancel_at_a_resume_comes_before_the_pending_effect() {
    let folder =
        Folder::with("job.kl", r#"import fs; pausable fn main() { defer { print("left"); } fs.write("made", ""); }"#);
    assert_eq!(folder.vm(&[&["--stop-after", "1"], START].concat()).status, 1);
    folder.vm(&["durable", "cancel", "store"]);
    assert_prints(folder.vm(START), "left\n");
    assert!(!folder.path().join("made").exists());
}

#[test]
fn status_shows_each_task_and_changes_nothing() {
    let folder = Folder::with("job.kl", JOBS);
    let running = Running::until_it_prints(&folder, START, "ready");
    assert_eq!(status(&folder)["state"], "running");
    terminate(running);
    let before = store_files(&folder);
    let (shown, text) = (status(&folder), folder.vm(&["durable", "status", "store"]).stdout);
    let (task, frame) = (&shown["tasks"][0], &shown["tasks"][0]["frames"][0]);
    assert_eq!((&shown["state"], &shown["inboxes"], &task["id"]), (&json!("stopped"), &json!(["jobs"]), &json!(1)));
    assert_eq!((&frame["function"], &frame["line"]), (&json!("main"), &json!(8)));
    assert!(
        frame["variables"]["jobs"].is_string() && task["waits_for"][0].to_string().contains("a message in"),
        "{shown}"
    );
    assert!(text.starts_with("state: stopped\n") && text.contains("at main (job.kl:8:"), "{text}");
    assert!(store_files(&folder) == before);
    assert_refused(folder.vm(&["durable", "status", "."]), "it holds no durable program");
}

#[test]
fn a_signal_saves_a_computation_that_never_waits() {
    let script = r#"fn count() -> int { var n = 0; print("begun"); while os.env("END").is_none() { n += 1; } n }
        fn main() { print(count() > 0); }"#;
    let folder = Folder::with("job.kl", with_stop(script));
    terminate(Running::until_it_prints(&folder, START, "begun"));
    assert_prints(finish(folder.command(START).env("END", "1")), "true\n");
}

#[test]
fn a_long_computation_holds_up_no_effect() {
    let script = r#"import fs;
        fn spin(done: Cell<bool>) { while !done.get() {} }
        pausable fn main() { let done = Cell.new(false); spawn spin(done); fs.write("a", "made"); done.set(true); print(fs.read("a")); }"#;
    assert_prints(Folder::with("job.kl", script).vm(&[&["--workers", "2"], START].concat()), "made\n");
}

#[test]
fn once_is_not_repeated() {
    let script = r#"pausable fn main() {
        print(try { durable.once(fn() { defer { print("unwound"); } print("begun"); stop(); "done" }) } catch e { e.kind });
        print(durable.once(fn() { "again" }));
    }"#;
    assert_prints(stopped(script).vm(START), "unwound\ninterrupted\nagain\n");
    assert_prints(Folder::with("job.kl", with_stop(script)).vm(&["job.kl"]), "begun\nunwound\ndone\nagain\n");
}

#[test]
fn the_store_does_not_grow_with_the_steps() {
    let size = |steps: u32| {
        let script = format!(
            r#"pausable fn main() {{ var last = [0: [""]]; for n in 0..{steps} {{
                last[n % 9] = (spawn {{ ["${{n}}".repeat(300)] }}).join(); if n % 50 == 0 {{ durable.checkpoint(); }} }} stop(); print(last.len()); }}"#
        );
        let folder = Folder::with("job.kl", with_stop(&script));
        stop(&folder, &[]);
        folder.write("count.kl", r#"import sqlite; pausable fn main() {
            let counts: List<int> = sqlite.open("store/store.db").query("select count(*) from records", ()); print(counts); }"#);
        folder.vm(&["count.kl"]).stdout
    };
    assert_eq!(size(100), size(5000));
}

#[test]
fn a_script_that_is_named_durable_still_runs() {
    let folder = Folder::with("durable", "import os; fn main() { print(os.args()); }");
    assert_prints(folder.vm(&["durable", "status", "store"]), "[\"status\", \"store\"]\n");
    assert_prints(folder.vm(&["durable"]), "[]\n");
}

#[test]
fn a_search_with_crashes_finds_an_effect_that_is_not_idempotent() {
    let script = |statement: &str| {
        format!(
            r#"import fs; import sqlite; test "counts" {{
                if fs.exists("a.db") {{ fs.remove("a.db"); }}
                let db = sqlite.open("a.db");
                db.script("create table if not exists steps (n integer, unique (n) on conflict ignore)");
                for n in 0..3 {{ db.exec("insert into steps values ({statement})", n); }}
                let counts: List<int> = db.query("select count(*) from steps", ());
                assert_eq(counts, [3]);
            }}"#
        )
    };
    let search =
        |statement| Folder::with("job.kl", script(statement)).vm(&["test", "--explore", "40", "--crashes", "job.kl"]);
    let found = search("? + random() / 2");
    assert!(found.status == 1 && found.stdout.contains("It still fails with only 1 crash"), "{found:?}");
    assert_eq!(search("?").status, 0);
    assert_refused(
        Folder::with("job.kl", "").vm(&["--crashes", "job.kl"]),
        "`--crashes` needs `--seed N` or `--explore N`",
    );
}
