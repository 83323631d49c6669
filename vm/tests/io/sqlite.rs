//! A database file that is shared with Python's sqlite3, and databases in simulated runs.

use std::process::Command;

use crate::process::{Folder, finish};
use crate::running::Running;

fn python(folder: &Folder, code: &str) -> Command {
    let mut command = Command::new("python3");
    let prelude = "import sqlite3, sys\ndb = sqlite3.connect('a.db', isolation_level=None, timeout=0)\n";
    command.args(["-u", "-c", &format!("{prelude}{code}")]).current_dir(folder.path());
    command
}

fn python_output(folder: &Folder, code: &str) -> String {
    let run = finish(&mut python(folder, code));
    assert_eq!((run.status, &*run.stderr), (0, ""));
    run.stdout
}

#[test]
fn each_reads_what_the_other_has_written() {
    let script = r#"import sqlite; pausable fn main() {
        let db = sqlite.open("a.db");
        let rows: List<(int, float, string, bytes, Option<bool>)> = db.query("select * from t", ());
        print(rows);
        db.exec("insert into t values (?, ?, ?, ?, ?)", (-1, 0.1, "ö", bytes.of([0]), true));
    }"#;
    for journal in ["delete", "wal"] {
        let folder = Folder::with("a.kl", script);
        let fill = format!(
            "db.executescript('pragma journal_mode = {journal}; create table t (a, b, c, d, e)')\n\
             db.execute('insert into t values (?, ?, ?, ?, ?)', (2**63 - 1, 1e300, 'é', b'\\xff', None))"
        );
        python_output(&folder, &fill);
        assert_eq!(folder.vm(&["a.kl"]).stdout, "[(9223372036854775807, 1e300, \"é\", bytes[255], None)]\n");
        let last = python_output(&folder, "print(ascii(db.execute('select * from t').fetchall()[-1]))");
        assert_eq!(last, "(-1, 0.1, '\\xf6', b'\\x00', 1)\n");
    }
}

#[test]
fn a_schema_with_strings_in_double_quotes_works() {
    let schema = r#"db.executescript("""
        create table t (state default "new" check (state != "bad"), n);
        create table log (text);
        create index fresh on t (n) where state = "new";
        create view labelled as select "label" from t;
        create trigger note after insert on t begin insert into log values ("added"); end;
        insert into t (n) values (1);""")"#;
    // Each connection meets the strings anew.
    let script = r#"import sqlite; pausable fn main() {
        assert_eq(sqlite.open("a.db").query("select * from labelled", ()), ["label"]);
        sqlite.open("a.db").exec("insert into t (n) values (';')", ());
        sqlite.open("a.db").transaction(fn(tx) { for n in 0..4 { tx.exec("insert into t (n) values (?)", n); } });
        sqlite.open("a.db").script("select 1; insert into t (n) values (2)");
        sqlite.open("a.db").script("vacuum");
        sqlite.open("a.db").exec("vacuum", ());
        sqlite.open("a.db").script("alter table t add column m; alter table t rename to u");
        let db = sqlite.open("a.db");
        try { db.exec("update u set state = 'bad'", ()); } catch e { print(e.code); }
        try { db.exec("delete from log where \"txet\" != 'a'", ()); } catch e { print(e.code); }
    }"#;
    let folder = Folder::with("a.kl", script);
    python_output(&folder, schema);
    let run = folder.vm(&["a.kl"]);
    assert_eq!((&*run.stdout, &*run.stderr), ("constraint\nsql\n", ""));
    let added = python_output(&folder, "print(db.execute('select text, count(*) from log').fetchall())");
    assert_eq!(added, "[('added', 7)]\n");
}

#[test]
fn a_transaction_locks_python_out() {
    let script = r#"import io; import sqlite; pausable fn main() {
        sqlite.open("a.db").transaction(fn(tx) { tx.script("create table t (n)"); print("begun"); io.read_line(); });
    }"#;
    let folder = Folder::with("a.kl", script);
    let mut vm = Running::start(&mut folder.command(&["a.kl"]));
    assert_eq!(vm.line(), "begun");
    let write = "try: db.executescript('begin immediate; drop table t; commit')\nexcept sqlite3.Error as e: print(e)";
    assert_eq!(python_output(&folder, write), "database is locked\n");
    vm.send(b"\n");
    assert!(vm.finish().0.success());
    assert_eq!(python_output(&folder, write), "");
}

/// A reader holds up only the commit. With one worker, the timer fires only if that wait leaves the worker free.
#[test]
fn a_commit_that_waits_for_a_reader_can_fail_be_cancelled_or_succeed() {
    let script = r#"import sqlite;
    pausable fn add(db: sqlite.Db, n: int) { db.transaction(fn(tx) { tx.exec("insert into t values (?)", n); }); }
    pausable fn main() {
        try { add(sqlite.open("a.db", busy_ms: 5), 1); } catch e { print((e.code, e.message)); }
        let db = sqlite.open("a.db", busy_ms: 600_000);
        try { timeout(100, fn() { add(db, 2) }); } catch e { print(e.kind); }
        add(db, 3);
    }"#;
    let folder = Folder::with("a.kl", script);
    let read = "db.executescript('create table t (n); begin; select * from t')\nprint('reading')\nsys.stdin.read()";
    let mut reader = Running::start(&mut python(&folder, read));
    assert_eq!(reader.line(), "reading");
    let mut vm = Running::start(&mut folder.command(&["--workers", "1", "a.kl"]));
    assert_eq!([vm.line(), vm.line()], [r#"("busy", "cannot commit: database is locked")"#, "timeout"]);
    assert!(reader.finish().0.success() && vm.finish().0.success());
    assert_eq!(python_output(&folder, "print(db.execute('select * from t').fetchall())"), "[(3,)]\n");
}

#[test]
fn a_column_name_that_is_not_utf8_is_an_error_only_where_it_is_needed() {
    let script = r#"import sqlite; struct Row { n: int } pausable fn main() {
        let db = sqlite.open("a.db");
        assert_eq(db.query("select * from t", ()), [Row(n: 1)]);
        try { assert_eq(db.query("select * from t", ()), [["": 0]]); } catch e { print(e.code); }
    }"#;
    let folder = Folder::with("a.kl", script);
    python_output(&folder, "db.executescript('create table t (n, cafe); insert into t values (1, 2)')");
    let mut file = std::fs::read(folder.path().join("a.db")).unwrap();
    let name = file.windows(4).position(|bytes| bytes == b"cafe").unwrap();
    file[name + 3] = 0xe9;
    folder.write("a.db", file);
    assert_eq!(folder.vm(&["a.kl"]).stdout, "sql\n");
}

#[test]
fn a_seed_replays_the_order_and_the_clock() {
    let script = r#"import sqlite; import time; pausable fn main() {
        let db = sqlite.open(":memory:");
        db.script("create table t (n)");
        parallel_map((0..6).to_list(), fn(n) {
            for _ in 0..5 { db.exec("insert into t select ? + 0 * count(*) from t", n); }
            db.transaction(fn(tx) { sleep(n); tx.exec("insert into t values (?)", time.now_ns()) });
        });
        let rows: List<int> = db.query("select n from t order by rowid", ());
        print(rows);
    }"#;
    let folder = Folder::with("a.kl", script);
    let runs = ["1", "2", "3"].map(|seed| {
        let run = folder.vm(&["--seed", seed, "a.kl"]);
        assert_eq!((run.status, &run), (0, &folder.vm(&["--seed", seed, "--engine", "interp", "a.kl"])));
        run
    });
    assert_ne!(runs[0], runs[1]);
}

#[test]
fn a_simulated_timeout_interrupts_a_query_without_an_end() {
    let script = r#"import sqlite; pausable fn main() {
        let db = sqlite.open(":memory:");
        let endless = "with recursive n (i) as (select 1 union all select i from n) select i from n";
        try { timeout(10, fn() { db.exec(endless, ()) }); } catch e { print(e.kind); }
    }"#;
    assert_eq!(Folder::with("a.kl", script).vm(&["--seed", "1", "a.kl"]).stdout, "timeout\n");
}

#[test]
fn a_long_wait_for_a_transaction_is_reported_once() {
    let script = r#"import sqlite; pausable fn main() {
        let db = sqlite.open(":memory:");
        try {
            timeout(60_000, fn() { db.transaction(fn(_) { parallel_map([1, 2], fn(n) { db.exec("select ?", n) }) }) });
        } catch e { print(e.kind); }
    }"#;
    let run = Folder::with("a.kl", script).vm(&["--seed", "1", "a.kl"]);
    assert_eq!((&*run.stdout, run.stderr.lines().count()), ("timeout\n", 1), "{run:?}");
    assert!(run.stderr.contains("has waited 10 s for the transaction of task 2"), "{run:?}");
}
