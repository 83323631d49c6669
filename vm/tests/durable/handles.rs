//! What timers, constants, files, children and requests do after a resume. `stores.rs` has a task in each kind of wait.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use crate::peer::Peer;
use crate::process::background::{Running, read, wait_until};
use crate::process::{Folder, finish};
use crate::running::{START, assert_prints, stop, stopped, with_stop};

#[test]
fn timers_keep_their_deadlines_and_overdue_ones_fire_in_order() {
    let folder = stopped(
        r#"import time; pausable fn main() {
            let start = time.now_ms();
            let tasks = [1300, 1100, 1200].map(fn(ms) { spawn { sleep(ms); print(ms); } });
            let far = spawn { sleep(600_000); print("too soon"); };
            yield_now();
            stop();
            print(time.now_ms() - start >= 1400);
            join_all(tasks);
            far.cancel();
        }"#,
    );
    std::thread::sleep(Duration::from_millis(1400));
    assert_prints(folder.vm(&[&["--workers", "1"], START].concat()), "true\n1100\n1200\n1300\n");
}

#[test]
fn only_a_constant_that_holds_a_handle_is_saved() {
    let folder = stopped(
        r#"const WORD = os.env("STOP") ?? "afresh";
        const COUNT = Cell.new(0);
        const NEXT = counter(Cell.new(10));
        fn counter(cell: Cell<int>) -> fn() -> int { fn() { cell.update(fn(inout n) { n += 1; n }) } }
        pausable fn main() { let same = COUNT; same.set(5); NEXT(); stop(); same.set(same.get() + 1); print((WORD, COUNT.get(), NEXT())); }"#,
    );
    assert_prints(folder.vm(START), "(\"afresh\", 6, 12)\n");
}

#[test]
fn a_long_chain_is_saved_loaded_and_freed() {
    let folder = stopped(
        r#"enum Chain { End, Link(next: Chain) }
        pausable fn main() {
            var (chain, all) = (Chain.End, []);
            for _ in 0..100_000 { chain = Chain.Link(next: chain); all.push(chain); }
            durable.checkpoint();
            all = [];
            stop();
            durable.checkpoint();
            chain = Chain.End;
            print(chain);
        }"#,
    );
    assert_prints(folder.vm(START), "Chain.End\n");
}

#[test]
fn handles_keep_their_sharing_and_their_cycles() {
    let folder = stopped(
        r#"struct Link { name: string, next: Mailbox<Link> }
        pausable fn main() {
            let (a, b): (Mailbox<Link>, Mailbox<Link>) = (Mailbox.new(), Mailbox.new());
            a.put(Link(name: "to b", next: b));
            b.put(Link(name: "to a", next: a));
            let names = [a: "a", b: "b"];
            stop();
            let link = a.get().next.get();
            print((link.name, link.next == a, names[link.next]));
        }"#,
    );
    assert_prints(folder.vm(START), "(\"to a\", true, \"a\")\n");
}

#[test]
fn what_cannot_be_opened_again_throws_at_its_next_use() {
    let script = r#"import fs; import net; import sqlite;
        pausable fn attempt(f: pausable fn()) { try { f(); print("works"); } catch e { print("${e.kind} ${e.code}"); } }
        pausable fn main() {
            let (file, db, memory) = (fs.open("gone"), sqlite.open("gone.db"), sqlite.open(":memory:"));
            let listener = net.listen("unix:folder/socket");
            let conn = net.connect(listener.address());
            stop();
            attempt(fn() { file.read_line(); });
            attempt(fn() { db.exec("create table t (n)", ()); });
            attempt(fn() { memory.exec("create table t (n)", ()); });
            attempt(fn() { listener.accept(); });
            attempt(fn() { conn.write("x"); });
            attempt(fn() { conn.close(); file.close(); db.close(); listener.close(); });
        }"#;
    let folder = Folder::with("job.kl", with_stop(script));
    folder.write("gone", "text");
    folder.write("folder/file", "");
    stop(&folder, &[]);
    fs::remove_dir_all(folder.path().join("folder")).unwrap();
    for name in ["gone", "gone.db"] {
        fs::remove_file(folder.path().join(name)).unwrap();
    }
    assert_prints(folder.vm(START), "io not_found\nio not_found\nio reset\nio not_found\nio reset\nworks\n");
}

#[test]
fn an_open_file_is_followed_to_its_new_name_and_no_other_is_touched() {
    let folder = stopped(
        r#"import fs; pausable fn main() {
            let (log, cut) = (fs.create("a"), fs.create("cut"));
            for writer in [log, cut] { writer.write("one "); writer.flush(); }
            let reader = fs.open("a");
            fs.rename("a", "b");
            fs.write("a", "another file");
            stop();
            log.write("two");
            log.close();
            print((fs.read("a"), reader.read_all(), try { cut.write("more"); "" } catch e { e.code }));
        }"#,
    );
    folder.write("cut", "");
    assert_prints(folder.vm(START), "(\"another file\", \"one two\", \"invalid\")\n");
}

#[test]
fn a_rename_that_has_been_made_is_not_made_again_over_its_result() {
    let script = r#"import fs; pausable fn main() {
        fs.write("log.1", "");
        fs.write("log", "old ");
        join_all([spawn fs.append("log", "new"), spawn fs.rename("log", "log.1")]);
        assert_eq(fs.read("log.1") + if fs.exists("log") { fs.read("log") } else { "" }, "old new");
    }"#;
    let run = Folder::with("job.kl", script).vm(&["--explore", "150", "--crashes", "job.kl"]);
    assert_eq!(run.status, 0, "{}", run.stderr);
}

#[test]
fn a_database_keeps_its_settings_and_its_last_row_id() {
    let folder = stopped(
        r#"import sqlite; pausable fn main() {
            let db = sqlite.open("a.db");
            db.script("pragma recursive_triggers = on; create table t (id integer primary key); insert into t values (41)");
            stop();
            let found: List<(int, int)> = db.query("select last_insert_rowid(), * from pragma_recursive_triggers", ());
            print(found);
        }"#,
    );
    assert_prints(folder.vm(START), "[(41, 1)]\n");
}

#[test]
fn standard_input_goes_on_if_it_is_a_file() {
    let folder = Folder::with(
        "job.kl",
        with_stop("import io; pausable fn main() { io.read_line(); stop(); print(io.read_all()); }"),
    );
    folder.write("input", "one\ntwo");
    let input = || File::open(folder.path().join("input")).unwrap();
    assert_eq!(finish(folder.command(START).stdin(input()).env("STOP", "1")).status, 9);
    assert_prints(finish(folder.command(START).stdin(input())), "two\n");
}

#[test]
fn a_child_that_is_left_is_killed_before_its_command_runs_again() {
    let command = "if [ -s id ]; then echo again; else echo $$ > id; exec sleep 600; fi";
    let script =
        format!(r#"import os; pausable fn main() {{ print(os.run("sh", ["-c", {command:?}]).stdout.trim()); }}"#);
    let folder = Folder::with("job.kl", script);
    let running = Running::start(&folder, folder.command(START));
    let is_recorded =
        || fs::read_dir(folder.path().join("store/children")).is_ok_and(|mut names| names.next().is_some());
    wait_until(|| read(&folder, "id").ends_with('\n') && is_recorded());
    drop(running);
    assert_prints(folder.vm(START), "again\n");
    let status = fs::read_to_string(Path::new("/proc").join(read(&folder, "id").trim()).join("stat"));
    assert!(status.as_ref().map_or(true, |status| status.contains(") Z ")), "{status:?}");
}

#[test]
fn a_request_is_made_again_with_the_same_key_and_all_of_its_body() {
    let peer = Peer::start(|_, number| (number > 1).then(|| "ok".into()));
    let script = r#"import crypto; import fs; import http; import os; pausable fn main() {
        let body = fs.open("body");
        body.read_line();
        let reply = http.open("POST", os.args()[0], ["idempotency-key": crypto.uuid()], body: Some(body.reader()));
        print(reply.reader().read_all());
    }"#;
    let (folder, command) = (Folder::with("job.kl", script), [START, &[&peer.url]].concat());
    folder.write("body", "skipped\nsent");
    let mut running = Running::start(&folder, folder.command(&command));
    wait_until(|| !peer.requests().is_empty() || !read(&folder, "errors").is_empty());
    running.signal("TERM");
    assert_eq!((running.wait(), read(&folder, "errors").as_str()), (None, ""));
    assert_prints(folder.vm(&command), "ok\n");
    let requests = peer.requests();
    assert!(requests.len() == 2 && requests[0] == requests[1] && requests[0].body == "sent", "{requests:?}");
}
