//! `vm test`.

mod process;

use process::Folder;

const MIXED: &str = r#"
import os;
test "adds" { print("quiet"); assert_eq(task_id(), 1); }
test "is wrong" { print("loud"); spawn { loop { yield_now(); } }; assert_eq(1 + 1, 3); }
test "is stuck" { park(); }
test "loses a task" { spawn { throw "lost"; }; }
test "exits" { os.exit(4); }
test "adds again" { assert_eq((spawn task_id()).join(), 2); }
"#;

#[test]
fn each_test_runs_alone_and_only_failures_show_output() {
    for options in [&["--engine", "jit"], &["--engine", "interp"], &["--seed", "3"], &["--explore", "20"]] {
        let run = Folder::with("a.kl", MIXED).vm(&[&["test"], &options[..], &["a.kl"]].concat());
        assert_eq!((run.status, run.stdout.lines().last()), (1, Some("2 passed, 4 failed")), "{run:?}");
        let shown = ["\"adds\" ... ok", "\"is wrong\" ... FAILED", "loud", "a.kl:4:", "deadlock", "lost", "status 4"];
        shown.iter().for_each(|text| assert!(run.stdout.contains(text), "no {text} in {}", run.stdout));
        assert!(!run.stdout.contains("quiet") && run.stderr.is_empty(), "{run:?}");
    }
}

#[test]
fn a_filter_picks_tests_by_name() {
    let run = Folder::with("a.kl", MIXED).vm(&["test", "--filter", "adds", "a.kl"]);
    let expected = "a.kl: \"adds\" ... ok\na.kl: \"adds again\" ... ok\n2 passed, 0 failed\n";
    assert_eq!((run.status, &*run.stdout), (0, expected));
}

#[test]
fn a_filter_that_matches_nothing_fails() {
    let run = Folder::with("a.kl", MIXED).vm(&["test", "--filter", "absent", "a.kl"]);
    assert_eq!((run.status, &*run.stdout), (1, "0 passed, 0 failed\n"));
    assert_eq!(run.stderr, "error: no test has \"absent\" in its name\n");
}

#[test]
fn folders_are_searched_and_an_imported_test_runs_once() {
    let folder = Folder::with("b/lib.kl", "pub fn one() -> int { 1 }\ntest \"lib\" { assert_eq(one(), 1); }");
    folder.write("a.kl", "import \"./b/lib.kl\" as lib;\nfn main() { throw \"no\"; }\ntest \"app\" { lib.one(); }");
    folder.write("c.kl", "fn main() { }");
    folder.write("notes.txt", "not a script");
    folder.write(".hidden/d.kl", "not a script");
    let run = folder.vm(&["test"]);
    assert_eq!((run.status, &*run.stdout), (0, "a.kl: \"app\" ... ok\nb/lib.kl: \"lib\" ... ok\n2 passed, 0 failed\n"));
}

#[test]
fn a_file_that_cannot_be_used_does_not_stop_the_rest() {
    let folder = Folder::with("a.kl", "test \"bad\" { 1 + true; }");
    folder.write("b.kl", "test \"good\" { }");
    for (first, message) in [("a.kl", "a.kl:1:"), ("missing", "cannot read missing: No such file")] {
        let run = folder.vm(&["test", first, "b.kl"]);
        assert_eq!((run.status, run.stdout.lines().last()), (2, Some("1 passed, 0 failed")));
        assert!(run.stderr.contains(message), "{run:?}");
    }
}

#[test]
fn exploring_finds_a_race_in_a_test_and_tells_how_to_replay_it() {
    let source = "test \"ends\" { let m = Mailbox.new(); let t = spawn m.put(1); m.get(); assert(t.is_done()); }";
    let folder = Folder::with("a.kl", source);
    assert_eq!(folder.vm(&["test", "--workers", "1"]).status, 0);
    let found = folder.vm(&["test", "--explore", "100"]);
    let command = found.stdout.lines().find_map(|line| line.trim().strip_prefix("replay it with: vm ")).unwrap();
    assert_eq!(found.status, 1);
    assert_eq!(folder.vm(&command.split(' ').map(|word| word.trim_matches('\'')).collect::<Vec<_>>()), found);
}

#[test]
fn a_test_that_is_cut_short_leaves_nothing_behind() {
    let endings = ["assert(false);", "os.exit(3);", "park();", "spawn forever(listener); sleep(5); assert(false);"];
    for ending in endings {
        let source = format!(
            r#"import fs; import net; import os;
            fn forever(listener: net.Listener) {{ loop {{ listener.port(); }} }}
            test "first" {{
                let (listener, inbox, full) = (net.listen("127.0.0.1:0"), Mailbox.new(), Mailbox.bounded(0));
                fs.write("address", listener.address());
                let holders = Group.new();
                holders.add(spawn {{ inbox.get(); listener.close(); }});
                holders.add(spawn {{ select {{ full.put(listener) => {{}} let _ = inbox.get() => {{}} }} }});
                spawn holders.wait();
                sleep(5);
                if listener.port() > 0 {{ {ending} }}
                inbox.put(());
            }}
            test "second" {{
                net.listen(fs.read("address"));
            }}"#
        );
        for options in [&["--engine", "jit"], &["--engine", "interp"], &["--seed", "3"]] {
            let run = Folder::with("a.kl", &source).vm(&[&["test", "--check-leaks"], &options[..]].concat());
            assert!(run.stdout.ends_with("\"second\" ... ok\n1 passed, 1 failed\n"), "{ending} {run:?}");
            assert!(!run.stdout.contains("never freed"), "{ending} {run:?}");
        }
    }
}

#[test]
fn a_cycle_of_handles_is_freed_with_its_test_and_is_a_leak_elsewhere() {
    let source = r#"struct Ring { next: Mailbox<Ring> }
        pausable fn main() { let ring = Ring(next: Mailbox.new()); ring.next.put(ring); }
        test "makes a cycle" { main(); }"#;
    let folder = Folder::with("a.kl", source);
    for engine in ["jit", "interp"] {
        for mode in [&[][..], &["--explore", "3"]] {
            let run = folder.vm(&[&["test", "--check-leaks", "--engine", engine], mode].concat());
            assert!(run.status == 0 && run.stdout.ends_with("1 passed, 0 failed\n"), "{run:?}");
        }
        let run = folder.vm(&["--check-leaks", "--engine", engine, "a.kl"]);
        assert!(run.status == 70 && run.stderr.contains("were never freed"), "{run:?}");
    }
}

#[test]
fn a_cell_that_holds_itself_is_freed_with_its_test() {
    let source = r#"test "makes a cycle" { let cell = Cell.new(fn() {}); cell.set(fn() { cell.get(); }); }"#;
    let folder = Folder::with("a.kl", source);
    for engine in ["jit", "interp"] {
        let run = folder.vm(&["test", "--check-leaks", "--engine", engine]);
        assert!(run.status == 0 && run.stdout.ends_with("1 passed, 0 failed\n"), "{run:?}");
    }
}

#[test]
fn an_option_for_one_script_is_refused() {
    let folder = Folder::with("a.kl", "test \"passes\" { }");
    for option in ["--timeline=trace.json", "--dump"] {
        for words in [[option, "test", "a.kl"], ["test", option, "a.kl"], [option, "check", "a.kl"]] {
            let run = folder.vm(&words);
            assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(&option[..6]), "{run:?}");
        }
    }
}

#[test]
fn each_test_and_each_seed_computes_its_own_constants() {
    let source = r#"
        const COUNT = Cell.new(0);
        fn count() { assert_eq(COUNT.get(), 0); COUNT.set(1); }
        test "first" { count(); }
        test "second" { count(); }"#;
    for options in [["--engine", "jit"], ["--engine", "interp"], ["--explore", "5"]] {
        let run = Folder::with("a.kl", source).vm(&[&["test"], &options[..], &["a.kl"]].concat());
        assert_eq!((run.status, run.stdout.lines().last()), (0, Some("2 passed, 0 failed")), "{run:?}");
    }
}
