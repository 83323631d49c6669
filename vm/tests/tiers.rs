//! What the JIT compiles, and that a script cannot tell when.

mod process;

use process::{Folder, Run};

fn run(options: &[&str], source: &str) -> Run {
    let run = Folder::with("a.kl", source).vm(&[&["--check-leaks", "--workers", "1"], options, &["a.kl"]].concat());
    assert_eq!(run.status, 0, "{}", run.stderr);
    run
}

/// Returns the output, and how many entries were compiled.
fn output_and_compiled(source: &str) -> (String, u32) {
    let Run { stdout, stderr, .. } = run(&["--stats"], source);
    (stdout, stderr.rsplit_once("functions compiled: ").unwrap().1.trim().parse().unwrap())
}

/// Three hundred functions that recurse once, so that none is inlined, and a call of each.
fn cold_functions() -> (String, String) {
    let function = |n| format!("fn f{n}(depth: int) -> int {{ if depth > 0 {{ f{n}(depth - 1) }} else {{ {n} }} }}\n");
    (0..300).map(|n| (function(n), format!("total += f{n}(1);\n"))).unzip()
}

#[test]
fn code_that_runs_once_is_not_compiled() {
    let (functions, calls) = cold_functions();
    let source = format!("{functions} fn main() {{ var total = 0; {calls} print(total); }}");
    assert_eq!(output_and_compiled(&source), ("44850\n".into(), 0));
}

#[test]
fn a_hot_loop_in_main_is_compiled_alone() {
    let (functions, calls) = cold_functions();
    for kind in ["fn", "pausable fn"] {
        let body = format!("var total = 0; for n in 0..1000000 {{ total += n; }} {calls} print(total);");
        assert_eq!(
            output_and_compiled(&format!("{functions} {kind} main() {{ {body} }}")),
            ("499999544850\n".into(), 1)
        );
    }
}

#[test]
fn what_hot_code_seldom_calls_is_not_compiled() {
    let (functions, calls) = cold_functions();
    let source = format!(
        "{functions} fn all(depth: int) -> int {{ if depth > 0 {{ return all(0); }} var total = 0; {calls} total }}
         fn main() {{ var total = 0; for n in 0..1000000 {{ if n == 999999 {{ total += all(1); }} }} print(total); }}"
    );
    assert_eq!(output_and_compiled(&source), ("44850\n".into(), 1));
}

#[test]
fn a_recursion_goes_as_deep_as_compiled_code_can() {
    let rare = "if n < 0 { print(n * 3 + 1); }\n".repeat(400);
    let source = format!(
        "fn down(n: int) -> int {{ if n >= 0 {{ return if n == 0 {{ 0 }} else {{ down(n - 1) + 1 }}; }} {rare} 0 }}
         fn main() {{ print(down(500000)); }}"
    );
    assert_eq!(run(&[], &source).stdout, "500000\n");
}

#[test]
fn tasks_are_preempted_at_the_same_places_whenever_code_is_compiled() {
    let source = r#"
        pausable fn fib(n: int) -> int { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }
        gen fn squares() -> Generator<int> { var n = 0; loop { yield n * n; n += 1; } }
        pausable fn work(name: string, log: Cell<List<string>>) {
            let numbers = squares();
            for round in 0..12 {
                var row = List.filled(50, 0);
                for i in 0..100 { for j in 0..50 { row[j] += i + (numbers.next() ?? 0) % 7; } }
                let entry = "${name}${round}: ${row.sum() + fib(12 + round)}";
                log.update(fn(inout all) { all.push(entry); });
            }
        }
        pausable fn main() {
            let log = Cell.new([]);
            join_all(["a", "b", "c"].map(fn(name) { spawn work(name, log) }));
            print(log.get());
        }"#;
    let counts =
        |run: &Run| Vec::from_iter(run.stderr.lines().filter(|line| !line.contains("compiled")).map(String::from));
    let expected = run(&["--stats", "--engine", "interp", "--without", "all"], source);
    assert!(!expected.stderr.contains("preemptions: 0"));
    for threshold in ["0", "1", "30", "400"] {
        let found = run(&["--stats", "--compile-after", threshold], source);
        assert_eq!((&found.stdout, counts(&found)), (&expected.stdout, counts(&expected)), "after {threshold}");
    }
}

/// The JIT finds these natives by their names, so a new name would silently make each a call again.
#[test]
fn the_common_cases_of_some_natives_need_no_call() {
    let source = r#"
        fn example(s: string, t: string, inout data: bytes, inout xs: List<int>, m: Map<int, int>, x: float) -> int {
            var word = s.slice(1, 2) + string.from_code_point(m.len());
            for c in t.chars() { word += c; }
            data[0] = data[data.len() - 1];
            data.push(x.to_int());
            let tests = s.is_digit() || s.is_alphabetic() || s.is_alphanumeric() || s.is_whitespace() || s.is_upper();
            let orders = s.is_lower() || s == t || s != word || (s, 1) < (t, 2) || s <= t || m.contains(1);
            if tests || orders { (m.get(1) ?? 0) + (xs.pop() ?? 0) + word.len() + data.slice(0, 1).len() } else { 0 }
        }"#;
    let dump = run(&["--dump=ssa", "--only", "example"], source).stdout;
    let (hot, cold) = dump.split_once(" cold:").unwrap();
    assert!(!hot.contains("call[") && cold.contains("call["), "{dump}");
}

#[test]
fn an_unknown_pass_is_refused_with_the_names_of_all() {
    let run = Folder::with("a.kl", "fn main() {}").vm(&["--without", "hoist,hoisting", "a.kl"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("no pass `hoisting`") && run.stderr.contains("ranges, threading"), "{}", run.stderr);
}

#[test]
fn each_of_many_hot_loops_is_compiled_as_soon_as_one_alone_would_be() {
    let loops = "for n in 0..10000 { total += n; }\n".repeat(500);
    let (output, compiled) = output_and_compiled(&format!("fn main() {{ var total = 0; {loops} print(total); }}"));
    assert_eq!((output.as_str(), compiled), ("24997500000\n", 500));
}

/// Too many live values would move them all into one record, which a report shows as one variable.
#[test]
fn inlining_does_not_crowd_a_function() {
    let each = |part: &dyn Fn(usize) -> String| (0..40).map(part).collect::<String>();
    let source = format!(
        "fn mix(n: int) -> int {{ var m = n; {} m }}
         pausable fn main() {{ let inbox = Mailbox.new(); {} for turn in 0..3 {{ {} inbox.put(inbox.get() + turn); }} {} }}",
        "if m % 3 == 0 { m += n * 2; }\n".repeat(8),
        each(&|n| format!("let a{n} = str({n});")),
        each(&|n| format!("print(mix(turn + {n}));")),
        each(&|n| format!("print(a{n});")),
    );
    let run = Folder::with("a.kl", source).vm(&["a.kl"]);
    assert!(run.status == 3 && run.stderr.contains("a0 = \"0\""), "{}", run.stderr);
}
