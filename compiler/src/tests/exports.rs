//! Tests of which of a script's functions a host can call.

use super::{function, script};
use crate::bytecode::{Passing, Program};

fn roots(program: &Program) -> Vec<&str> {
    program.roots.iter().map(|&root| program.functions[root].name.as_str()).collect()
}

#[test]
fn the_roots_are_main_and_the_pub_functions_that_can_start_a_task() {
    let text = r#"import "other.kl" as other;
        pub fn plain(n: int) -> int { n }
        pub pausable fn waits() {}
        fn private() {}
        fn main() {}
        pub fn same<T>(value: T) -> T { value }
        pub gen fn numbers() -> Generator<int> { yield 1; }
        pub fn bump(inout n: int) { n += 1; }
        pub struct Point {}
        impl Point { pub fn plain(self) {} }
        test "plain" {}"#;
    let program = script(text).file("other.kl", "pub fn elsewhere() {}").program();
    assert_eq!(roots(&program), ["plain", "waits", "main"]);
    let unexported = [
        ("same".into(), "it is generic"),
        ("numbers".into(), "it is a `gen fn`"),
        ("bump".into(), "it has an `inout` parameter"),
        ("Point.plain".into(), "it is in an `impl`"),
    ];
    assert_eq!(program.unexported, unexported);
}

#[test]
fn a_pub_main_is_one_root() {
    assert_eq!(roots(&script("pub fn main() {}").program()), ["main"]);
}

#[test]
fn a_script_may_export_nothing() {
    assert!(script("fn private() {}").program().functions.is_empty());
}

#[test]
fn a_root_owns_an_argument_that_another_function_would_borrow() {
    let passing = |visibility: &str| {
        let text = format!(
            "{visibility} fn count(text: string, n: int) -> int {{ if n == 0 {{ text.len() }} else {{ count(text, n - 1) }} }}
            fn main() {{ count(\"text\", 2); }}"
        );
        function(&script(&text).program(), "count").parameters[0].passing
    };
    assert_eq!(passing(""), Passing::Lend);
    assert_eq!(passing("pub"), Passing::Move);
}

#[test]
fn a_root_stays_when_its_only_call_is_inlined() {
    let program = script("pub fn one() -> int { 1 } fn main() { one(); }").program();
    assert_eq!(function(&program, "main").calls().count(), 0);
    assert_eq!(roots(&program), ["one", "main"]);
}
