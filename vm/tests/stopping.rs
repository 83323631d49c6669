//! Errors and cancels in the plain code of a simulated run or a test.

mod process;

use process::Folder;

fn assert_simulated(source: &str, status: i32, stdout: &str) {
    let folder = Folder::with("a.kl", source);
    for engine in ["jit", "interp"] {
        let run = folder.vm(&["--check-leaks", "--seed", "1", "--engine", engine, "a.kl"]);
        assert_eq!((run.status, &*run.stdout, &*run.stderr), (status, stdout, ""), "{source}");
    }
}

#[test]
fn a_plain_loop_is_switched_out_only_after_it_has_caught() {
    let source = r#"
        fn fail(name: string, n: int) { if n >= 0 { throw name; } }
        fn retry(name: string) -> int {
            var n = 0;
            while n < 50000 { n += 1; try { fail(name, n); } catch _ { } }
            while n < 100000 { try { defer { n += 1; } fail(name, n); } catch error { assert_eq(error.message, name); } }
            n
        }
        pausable fn main() { print(join_all([spawn retry("a"), spawn retry("b")])); }"#;
    assert_simulated(source, 0, "[100000, 100000]\n");
}

/// A generator is never switched out, so its loop would run for ever if it were reached.
#[test]
fn an_exit_passes_every_catch_and_defer() {
    let bodies = [
        "try { os.exit(7); } catch _ { loop { } }",
        "loop { try { leave(); } catch _ { } }",
        "defer { loop { } } leave();",
        "try { defer { throw \"instead\"; } leave(); } catch _ { loop { } }",
    ];
    for body in bodies {
        let items = format!("import os; fn leave() {{ os.exit(7); }} fn plain() {{ {body} }}");
        assert_simulated(&format!("{items} fn main() {{ plain(); }}"), 7, "");
        for inside in ["plain();", body] {
            let generator = format!("gen fn numbers() -> Generator<int> {{ yield 1; {inside} }}");
            assert_simulated(&format!("{items} {generator} fn main() {{ for _ in numbers() {{ }} }}"), 7, "");
        }
    }
}

#[test]
fn an_exit_leaves_the_update_of_a_cell() {
    let source = r#"
        import os;
        pausable fn main() {
            let cell = Cell.new(["a text on the heap"]);
            defer { sleep(1); print("a defer ran"); }
            cell.update(fn(inout _words) { spawn { print(cell.get()); }; os.exit(7); });
        }"#;
    assert_simulated(source, 7, "");
}

/// The second test sees from the process's CPU time that the tasks of the first have stopped.
#[test]
fn plain_code_unwinds_when_its_test_is_over() {
    let spinners = [
        "loop { try { loop { } } catch _ { } }",
        "defer { loop { } } loop { }",
        "twice(100);",
        "through(100, Again(call: through));",
        "for _ in stuck() { }",
        "nested(100).next();",
    ];
    let spawns: String = spinners.map(|body| format!("spawn {{ started.put(1); run(fn() {{ {body} }}); }};")).concat();
    let source = format!(
        r#"import fs;
        fn run(body: fn()) {{ body(); }}
        fn twice(n: int) {{ if n > 0 {{ twice(n - 1); twice(n - 1); }} }}
        struct Again {{ call: fn(int, Again) }}
        fn through(n: int, again: Again) {{ let call = again.call; if n > 0 {{ call(n - 1, again); call(n - 1, again); }} }}
        gen fn stuck() -> Generator<int> {{ loop {{ }} }}
        gen fn nested(n: int) -> Generator<int> {{ if n > 0 {{ nested(n - 1).next(); nested(n - 1).next(); }} yield n; }}
        test "spins" {{
            let started = Mailbox.new();
            {spawns}
            for _ in 0..{} {{ started.get(); }}
            throw "on purpose";
        }}
        pausable fn user_time() -> string {{ fs.read("/proc/self/stat").split(") ")[1].split(" ")[11] }}
        test "is alone" {{
            for _ in 0..50 {{
                let before = user_time();
                sleep(200);
                if user_time() == before {{ return; }}
            }}
            throw "a thread still spins";
        }}"#,
        spinners.len()
    );
    let folder = Folder::with("a.kl", source);
    for engine in ["jit", "interp"] {
        let run = folder.vm(&["test", "--workers", "8", "--engine", engine, "a.kl"]);
        assert_eq!(run.stdout.lines().last(), Some("1 passed, 1 failed"), "{run:?}");
    }
}
