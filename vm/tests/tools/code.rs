//! `vm -e`.

use crate::process::{Folder, Run};

fn vm(arguments: &[&str]) -> Run {
    Folder::with("lib.kl", "pub fn twice(n: int) -> int { 2 * n }").vm(arguments)
}

#[track_caller]
fn assert_prints(arguments: &[&str], expected: &str) {
    assert_eq!(vm(arguments), Run { status: 0, stdout: expected.into(), stderr: String::new() });
}

#[test]
fn statements_run_as_a_pausable_main() {
    for engine in ["jit", "interp"] {
        assert_prints(&["--engine", engine, "-e", "let t = spawn { sleep(1); 2 }; print(t.join())"], "2\n");
    }
    assert_prints(&["-e", ""], "");
    assert_prints(&["-e", "1 + 1"], "");
    assert_prints(&["-e", "defer { print(2); } print(1); return; // done"], "1\n2\n");
    assert_prints(&["-e", "spawn { sleep(1); print(1); }"], "1\n");
}

#[test]
fn items_and_imports_stand_among_the_statements() {
    let code = r#"print(f(P(x: N))); struct P { x: int } import "./lib.kl" { twice };
        fn f(p: P) -> int { twice(p.x) } let g = fn(n) { n + 1 }; print(g(1)); const N = [4].len()"#;
    assert_prints(&["-e", code], "2\n2\n");
    assert_prints(&["-e", "fn main() { print(1); }"], "1\n");
}

#[test]
fn standard_modules_need_no_import_and_give_way_to_other_names() {
    assert_prints(&["-e", r#"let v: json.Value = json.decode("[1]"); print(json.encode(v))"#], "[1]\n");
    assert_prints(&["-e", r#"print(path.extension("a.b")); let path = "abc"; print(path.len())"#], "b\n3\n");
    assert_prints(&["-e", r#"const time = "ab"; import "./lib.kl" as os; print(os.twice(time.len()))"#], "4\n");
}

#[test]
fn only_the_modules_that_are_named_are_loaded() {
    let has_json = |code| vm(&["--dump=ast", "--only", "json.encode", "-e", code]).status == 0;
    assert_eq!(["json.encode(1)", "let json = 1; x.json.y;"].map(has_json), [true, false]);
}

#[test]
fn all_that_follows_the_code_is_its_own() {
    let words = ["-e", "print(os.args())", "--dump", "-e", "--", "--seed", "1", "check", "-h"];
    assert_prints(&words, "[\"--dump\", \"-e\", \"--\", \"--seed\", \"1\", \"check\", \"-h\"]\n");
    assert_prints(&["-e", "-1; print(1)"], "1\n");
    for command in ["repl", "check"] {
        assert!(vm(&["-e", command]).stderr.contains(&format!("unknown name `{command}`")));
    }
}

#[test]
fn messages_name_places_in_the_code_as_typed() {
    let cases = [
        ("print(1 + \"a\")", 2, "<code>:1:11"),
        ("let a = 1;\nprint(a / 0)", 1, "in main at <code>:2:7"),
        ("print(1); }", 2, "this `}` closes nothing"),
        ("if true {", 2, "this `{` is never closed"),
        ("print(1); fn main() {}", 2, "<code>:1:14"),
        ("let a =", 2, "expected an expression, found the end"),
    ];
    for (code, status, message) in cases {
        let run = vm(&["-e", code]);
        assert!(run.status == status && run.stderr.contains(message) && !run.stderr.contains("pausable fn"), "{run:?}");
    }
}

#[test]
fn the_usual_options_work_or_are_refused() {
    let random = || vm(&["--seed", "5", "-e", "sleep(1000000); print(random.int(0, 1000000))"]);
    assert_eq!((random().status, random()), (0, random()));
    assert!(vm(&["--dump", "-e", "sleep(1)"]).stdout.contains("fn main"));
    assert!(vm(&["--explore", "2", "-e", "throw \"x\"", "a"]).stderr.contains("-e 'throw \"x\"' a"));
    assert_eq!(vm(&["--seed", "1", "--crashes", "-e", "sleep(1); print(1)"]).stdout, "1\n");
    let durable = vm(&["--durable", "store", "-e", "print(1)"]);
    assert!(durable.status == 2 && durable.stderr.contains("cannot be used with"), "{durable:?}");
}
