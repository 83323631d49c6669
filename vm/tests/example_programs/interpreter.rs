//! The interpreter example, with its own tests and with programs in files. `scripts.rs` runs its demonstration.

use crate::process::{Folder, Run};
use crate::{ENGINES, example_with_imports};

fn interpreter() -> Folder {
    example_with_imports("interpreter.kl", &["lib/pico_lexer.kl", "lib/pico_parser.kl", "lib/pico_evaluator.kl"])
}

fn run(program: impl AsRef<[u8]>) -> Run {
    let folder = interpreter();
    folder.write("a.pico", program);
    folder.vm(&["--check-leaks", "interpreter.kl", "a.pico"])
}

#[test]
fn it_compiles_without_a_warning() {
    let run = interpreter().vm(&["check", "interpreter.kl"]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
}

#[test]
fn its_tests_pass_on_both_engines() {
    for engine in ENGINES {
        let run = interpreter().vm(&["test", "--engine", engine, "interpreter.kl"]);
        assert!(run.status == 0 && run.stdout.ends_with("13 passed, 0 failed\n"), "{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn the_exit_status_and_the_report_say_how_a_program_ended() {
    for (program, status, stdout, stderr) in [
        ("", 0, "", ""),
        ("\u{feff}print(1);\r\nprint(2);\r\n", 0, "1\n2\n", ""),
        ("print(1);\r\n\t1 % 0;\r\n", 1, "1\n", "a.pico:2:4: runtime error: division by zero\n     1 % 0;\n       ^\n"),
        (
            "print(1);\n1 +",
            2,
            "",
            "a.pico:2:4: syntax error: expected an expression, found the end of the program\n    1 +\n       ^\n",
        ),
        ("print(1);\n@", 2, "", "a.pico:2:1: lexical error: unexpected character `@`\n    @\n    ^\n"),
        (&"(".repeat(100_000), 2, "", "a.pico:1:201: syntax error: this is nested more than 200 deep\n"),
    ] {
        assert_eq!(run(program), Run { status, stdout: stdout.into(), stderr: stderr.into() });
    }
}

#[test]
fn a_file_that_cannot_be_read_or_a_second_file_is_refused() {
    for (refused, cause) in [
        (run(b"print(\"\xff\");"), "UTF-8"),
        (interpreter().vm(&["interpreter.kl", "absent.pico"]), "absent.pico"),
        (interpreter().vm(&["interpreter.kl", "a.pico", "b.pico"]), "usage:"),
    ] {
        assert!(refused.status == 2 && refused.stdout.is_empty() && refused.stderr.contains(cause), "{refused:?}");
    }
}

/// The run would not end in time if each token copied its line, each variable its scope, or each `+` its string.
#[test]
fn a_large_program_takes_linear_time() {
    let variables = String::from_iter((0..150_000).map(|n| format!("let v{n} = {n};")));
    let growth = format!("let s = \"\"; let i = 0; while i < 200000 {{ s = s + \"{}\"; i = i + 1; }}", "x".repeat(200));
    let run = run(format!("{variables} {growth} print(v149999, s > \"x\");"));
    assert_eq!((run.status, run.stdout.as_str()), (0, "149999 true\n"), "{}", run.stderr);
}
