//! `vm repl`, with entries from a pipe or a file.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use crate::process::background::{Running, read, wait_until};
use crate::process::{Folder, Run, finish};

/// The last has interpreted and compiled frames call one another, on several threads.
const SETUPS: [&[&str]; 3] = [
    &["--engine", "interp", "--workers", "1"],
    &["--engine", "jit", "--workers", "1"],
    &["--compile-after", "1", "--workers", "4", "--stress"],
];

fn run_in(folder: &Folder, options: &[&str]) -> Run {
    let entries = File::open(folder.path().join("entries")).unwrap();
    finish(folder.command(&[&["repl", "--check-leaks"], options].concat()).stdin(entries))
}

/// Runs a session in each way. All must agree, and free every object.
fn session(entries: impl AsRef<[u8]>) -> Run {
    let [first, others @ ..] = SETUPS.map(|options| run_in(&Folder::with("entries", &entries), options));
    for other in others {
        assert_eq!((other.status, &other.stdout), (first.status, &first.stdout), "{}\n{}", first.stderr, other.stderr);
    }
    first
}

/// Runs a transcript, in which a line that starts with `= ` is output, and one with `! ` a part of the next error.
#[track_caller]
fn check(status: i32, transcript: &str) {
    let lines = || transcript.lines().map(str::trim_start);
    let entries = Vec::from_iter(lines().filter(|line| !line.starts_with("= ") && !line.starts_with("! ")));
    let run = session(entries.join("\n"));
    let output = Vec::from_iter(lines().filter_map(|line| line.strip_prefix("= ")));
    assert_eq!((Vec::from_iter(run.stdout.lines()), run.status), (output, status), "{}", run.stderr);
    let mut errors = run.stderr.as_str();
    for part in lines().filter_map(|line| line.strip_prefix("! ")) {
        errors = errors.split_once(part).unwrap_or_else(|| panic!("no `{part}` in:\n{}", run.stderr)).1;
    }
    assert!(!errors.contains("error:"), "{}", run.stderr);
}

#[test]
fn values_are_shown_and_variables_last() {
    check(
        0,
        r#"let (a, b) = (1, "two")
        (a, b)
        = (1, "two")
        b
        = "two"
        b;
        ()
        var xs = [a];
        xs.push(2); let before = xs; xs.push(3)
        (before, xs)
        = ([1, 2], [1, 2, 3])
        let a = "now ${a}"
        print("once"); a
        = once
        = "now 1"
        defer { xs.push(4); } let gone = 1; return;
        xs
        = [1, 2, 3, 4]
        io.read_line()
        = None
        let path = [math.PI > 3.0]
        path.len()
        = 1"#,
    );
}

#[test]
fn old_code_keeps_the_old_items() {
    check(
        2,
        r#"struct P { priv x: int }
        impl P { fn show(self) -> int { self.x } }
        fn f() -> int { 1 }
        fn g(p: P) -> int { f() + p.show() }
        fn f() -> string { "new" }
        impl P { fn show(self) -> string { "x is ${self.x}" } }
        let p = P(x: 2)
        (g(p), f(), p.show())
        = (3, "new", "x is 2")
        struct P { name: string }
        (p, P(name: "a"))
        = (P(x: 2), P(name: "a"))
        g(P(name: "a"))
        ! expected `P (of entry 1)`, found `P`
        fn p() -> int { 7 }
        p()
        = 7
        fn even(n: int) -> bool { n == 0 || odd(n - 1) } fn odd(n: int) -> bool { n != 0 && even(n - 1) }
        let kept = even
        (kept(10), kept == even, kept == odd)
        = (true, true, false)
        fn reads() -> bool { kept(1) }
        ! an item cannot use the session's variables"#,
    );
}

#[test]
fn values_pass_in_both_directions_between_entries() {
    check(
        0,
        r#"enum Job { Run(pausable fn(List<string>) -> string), Stop }
        let jobs: Mailbox<Job> = Mailbox.new(); let results: Mailbox<string> = Mailbox.new();
        let worker = spawn { while let Job.Run(f) = jobs.get() { results.put(f(["a long first word", "b"])); } 9 }
        let tail = " and a long tail"
        for _ in 0..50 { jobs.put(Job.Run(fn(words) { sleep(0); yield_now(); words[0] + tail })); results.get(); }
        jobs.put(Job.Run(fn(words) { var all = words; all.push((spawn { "c" }).join()); all.join("") })); results.get()
        = "a long first wordbc"
        jobs.put(Job.Stop); worker.join()
        = 9
        gen fn naturals() -> Generator<int> { var n = 0; loop { n += 1; yield n; } }
        let numbers = naturals().map(fn(n) { n * 2 })
        numbers.next()
        = Some(2)
        numbers.take(3).to_list()
        = [4, 6, 8]
        struct Oops { why: string }
        let fail = fn(why: string) -> int { throw Oops(why) }
        try { fail("a") } catch e: Oops { e.why.len() }
        = 1
        let (early, late) = (fn(inout xs: List<int>) { xs.push(1); }, Cell.new(fn(n: int) { n }))
        let apply = fn(n: int) { var sum = 0; for i in 0..n { sum += late.get()(i); } sum }
        apply(1000)
        = 499500
        late.set(fn(n) { var xs = []; early(inout xs); xs[0] }); apply(1000)
        = 1000"#,
    );
}

#[test]
fn a_running_task_calls_the_closure_of_a_later_entry() {
    let entries = "let hook = Cell.new(fn() { (0, 0) }); let started = Latch.new(1);
        fn poll(hook: Cell<fn() -> (int, int)>) -> int { loop { let (a, b) = hook.get()(); if a > 0 { return b; } } }
        let task = spawn { started.count_down(); poll(hook) };
        started.wait(); sleep(20);
        let n = 5; hook.set(fn() { (1, n) }); task.join()";
    for engine in ["jit", "interp"] {
        let run = run_in(&Folder::with("entries", entries), &["--engine", engine, "--workers", "2"]);
        assert_eq!(run, Run { status: 0, stdout: "5\n".into(), stderr: String::new() });
    }
}

#[test]
fn constants_are_computed_once() {
    check(
        1,
        r#"const COUNT = Cell.new(noted(0)); fn noted(n: int) -> int { print("computed"); n }
        = computed
        fn next() -> int { COUNT.update(fn(inout n) { n += 1; n }) }
        next();
        (next(), COUNT.get())
        = (2, 2)
        const COUNT = [1][noted(3)];
        = computed
        ! uncaught `index`
        COUNT.get()
        = 2
        const SIZE = "abc".len();
        struct Options { size: int = SIZE, name: string }
        let first = Options(size: 1, name: "a")
        let second: Options = json.decode("{\"name\": \"b\"}"); [first, second]
        = [Options(size: 1, name: "a"), Options(size: 3, name: "b")]"#,
    );
}

#[test]
fn a_socket_lasts_until_its_name_is_bound_again() {
    check(
        0,
        r#"let listener = net.listen("127.0.0.1:0")
        let client = net.connect("127.0.0.1:${listener.port()}")
        let served = listener.accept()
        client.write("hello\n")
        served.read_line()
        = Some("hello")
        let client = 0
        served.read_line()
        = None"#,
    );
}

#[test]
fn a_server_goes_on_between_entries() {
    check(
        0,
        r#"let (listener, answer) = (net.listen("127.0.0.1:0"), Cell.new(fn() { "old" }));
        let server = spawn http.serve(listener, fn(_) { http.text(200, answer.get()()) });
        fn ask(port: int) -> Task<string> { spawn { http.get("http://127.0.0.1:${port}/").text() } }
        ask(listener.port()).join()
        = "old"
        answer.set(fn() { "new" }); ask(listener.port()).join()
        = "new"
        server.cancel()"#,
    );
}

#[test]
fn a_failure_loses_only_its_entry() {
    check(
        1,
        r#"var xs = ["a long enough text"]; let n = 1;
        fn divide(a: int) -> int {
            10 / a
        }
        xs.push("b"); let n = "lost"; fn divide() {} struct Lost {} [0][1];
        ! at <entry 3>:1:61
        divide(n - 1)
        ! in divide at <entry 2>:2:1
        ! in entry at <entry 4>:1:1
        Lost()
        ! unknown name `Lost`
        n = 2
        ! which is declared with `let`
        fn deep(n: int) -> int { deep(n + 1) + 1 }
        xs.push(str(deep(0)))
        ! stack_overflow
        let m = Mailbox.new();
        ! let m: Mailbox<int> = …;
        let [part, ..] = inout xs else { return; };
        ! cannot outlive its entry
        let m: Mailbox<int> = Mailbox.new(); let forever = spawn { loop { m.get(); } };
        defer { xs.push("c"); } forever.join()
        ! deadlock: entry 12 waits
        (xs, n)
        = (["a long enough text", "b", "c"], 1)"#,
    );
}

#[test]
fn the_status_tells_of_the_first_failure() {
    let cases = [
        ("", 0),
        ("nothing\nthrow \"a\"", 2),
        ("park()\nnothing", 3),
        ("spawn { throw \"a\"; };", 1),
        ("nothing\nos.exit(0)\nprint(1)", 0),
        ("defer { print(1); } os.exit(7)\nprint(1)", 7),
        ("defer { park(); }\nprint(1)", 3),
        ("fn cut_short() {\nprint(1);", 2),
    ];
    for (entries, status) in cases {
        let run = session(entries);
        assert_eq!((run.status, &*run.stdout), (status, ""), "{entries}: {}", run.stderr);
    }
}

#[test]
fn the_end_of_the_input_is_like_the_return_of_main() {
    check(
        0,
        r#"spawn { defer { print("cancelled"); } park(); };
        spawn { sleep(20); print("waited for"); };
        = waited for
        = cancelled"#,
    );
}

#[test]
fn an_entry_may_have_several_lines() {
    check(
        2,
        r#"if 1 > 2 { "a" }
        // Between the two.

        else { "b" }
        = "b"
        try { [1][2] }
        catch e if e.kind == "key" { 0 }
        catch _ { -1 }
        = -1
        let all = [1, 2]
            .map(fn(n) { n +
                1 })
            + [4]
        all
        = [2, 3, 4]
        -1
        = -1
        fn late()
        { print("one
        }two"); }
        /* a
        comment */ late()
        = one
        = }two
        struct S
        { n: int }
        import json
        fn broken( {
            print("must not run");
        })
        ! expected
        }
        ! this `}` closes nothing
        S(n: 1)
        = S(n: 1)"#,
    );
}

#[test]
fn odd_input_is_read_or_refused() {
    let run = session(b"\xef\xbb\xbflet a = \"x\r\ny\";\r\n\"\xff\"\r\na\r\n\0\n1");
    assert_eq!((run.status, &*run.stdout), (2, "\"x\\ny\"\n1\n"));
    assert!(run.stderr.contains("<entry 2> is not valid UTF-8") && run.stderr.contains("U+0000"), "{}", run.stderr);
    let run = session(format!("{}\n1", "(".repeat(1000)));
    assert!(run.stdout == "1\n" && run.stderr.contains("nest deeper"), "{run:?}");
}

#[test]
fn importing_again_loads_what_has_been_edited() {
    check(
        0,
        r#"fs.write("inner.kl", "pub fn n() -> int { 1 }"); fs.write("same.kl", "pub const C = Cell.new(0);");
        fs.write("outer.kl", "import \"./inner.kl\" { n }; pub fn m() -> int { n() }")
        import "./outer.kl" as f; import "./same.kl" { C };
        fn old() -> int { f.m() } C.set(5)
        fs.write("inner.kl", "pub fn n() -> int { 2 }")
        f.m()
        = 1
        import "./outer.kl" as f; import "./same.kl" { C };
        fs.remove("inner.kl")
        (old(), f.m(), C.get())
        = (1, 2, 5)"#,
    );
}

#[test]
fn hundreds_of_entries_build_on_one_another() {
    let step = |n: usize| format!("struct S{n} {{ n: int }}\nlet f{n} = fn() {{ S{n}(n: f{}() + 1).n }};\n", n - 1);
    let entries = format!("let f0 = fn() {{ 0 }};\n{}f150()", String::from_iter((1..=150).map(step)));
    assert_eq!(run_in(&Folder::with("entries", entries), &[]).stdout, "150\n");
}

#[test]
fn a_program_can_wait_for_each_answer_and_interrupt_an_entry() {
    let folder = Folder::with("out", "");
    let mut command = folder.command(&["repl", "--", "-a"]);
    command.stdin(Stdio::piped());
    let mut running = Running::start(&folder, command);
    let mut input = running.0.stdin.take().unwrap();
    let mut ask = |entry: &str, answer: &str| {
        writeln!(input, "{entry}").unwrap();
        wait_until(|| read(&folder, "out").ends_with(answer));
    };
    ask("var words = os.args(); words", "[\"-a\"]\n");
    ask("words.push(\"b\"); print(1); loop {}", "1\n");
    running.signal("INT");
    ask("words", "[\"-a\", \"b\"]\n");
    drop(input);
    assert_eq!((running.wait(), &*read(&folder, "errors")), (Some(1), "error: entry 2 was interrupted\n"));
}

#[test]
fn a_defer_changes_a_variable_of_its_own_entry() {
    check(
        0,
        r#"var xs = ["a"]; defer { xs.push("b"); } xs.len()
        = 1
        xs
        = ["a", "b"]"#,
    );
}

#[test]
fn a_wish_to_leave_gets_advice() {
    check(2, "quit()\n! unknown name `quit`\n! Ctrl-D");
}
