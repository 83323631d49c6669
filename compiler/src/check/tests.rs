//! Tests of what no script can show: the rules for library code, with a library of their own, and the limits.

use std::io;
use std::path::{Path, PathBuf};

use crate::source::Sources;
use crate::syntax::{Extent, LibraryFile, Loader};
use crate::tree::{Body, Program};

const PRELUDE: &str = "
    pub enum Option<T> { None, Some(T) }
    pub struct Error { kind: string, message: string }
    pub struct Task<T>;
    pub struct Mailbox<T>;
    pub fn outer() { inner(); }
    fn inner() {}
    pub fn unused() {}
";
const JSON: &str = "
    pub fn encode<T>(value: T) -> string where T: json;
    pub fn decode<T>(text: string) -> T where T: json;
";

struct Script(String);

impl Loader for Script {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        Ok(self.0.clone().into_bytes())
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }

    fn prelude(&self) -> &[LibraryFile] {
        &[LibraryFile { name: "core", text: PRELUDE }]
    }

    fn modules(&self) -> &[LibraryFile] {
        &[LibraryFile { name: "json", text: JSON }]
    }
}

/// `read` sees the program, or the messages, on a stack with room for the deepest tree.
fn with_checked<T: Send>(text: &str, read: impl FnOnce(Result<Program, String>) -> T + Send) -> T {
    stacker::grow(1 << 28, || {
        let (mut sources, mut errors) = (Sources::default(), Vec::new());
        let program =
            super::check(Path::new("a.kl"), &Script(text.into()), Extent::Reachable, &mut sources, &mut errors);
        read(program.ok_or_else(|| errors.iter().map(|error| error.render(&sources, false) + "\n").collect()))
    })
}

fn errors(text: &str) -> String {
    with_checked(text, |checked| checked.err().unwrap_or_default())
}

fn in_main(body: &str) -> String {
    errors(&format!("import json; fn main() {{\n{body}\n}}"))
}

fn each(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(part)).join(separator)
}

#[test]
fn only_library_bodies_within_reach_are_checked() {
    with_checked("fn never_called() { outer(); }", |checked| {
        let functions = checked.unwrap().functions;
        let is_checked = |name| functions.iter().any(|it| it.name == name && matches!(it.body, Body::Code(_)));
        assert_eq!(["never_called", "outer", "inner", "unused"].map(is_checked), [true, true, true, false]);
    });
}

#[test]
fn json_takes_only_data() {
    assert_eq!(in_main(r#"json.encode((["a": [1.5]], [1: Some(true)], []));"#), "");
    assert!(in_main("json.encode([1.5: 1]);").contains("the cause is the `float`"));
    assert!(in_main("json.encode(Some(main));").contains("not fit for JSON"));
    assert!(in_main(r#"json.decode("1");"#).contains("cannot infer the type that `json.decode` should give"));
}

#[test]
fn needs_pass_through_recursive_types_and_generic_functions() {
    let items = "import json;
        enum Nest<K> { Leaf(Map<K, int>), Deeper(Nest<(K, K)>) }
        struct Table<K> { rows: Map<K, Table<K>> }
        fn save<T>(value: T) { json.encode([value]); }";
    assert_eq!(errors(&format!("{items} fn f(table: Table<string>) {{ save(table); }}")), "");
    assert!(errors(&format!("{items} fn f(table: Table<bool>) {{ save(table); }}")).contains("`save` cannot take it"));
    assert!(errors(&format!("{items} fn f(nest: Nest<int>) {{ save(nest); }}")).contains("not fit for JSON"));
}

#[test]
fn long_chains_are_accepted() {
    let methods =
        format!("struct S {{}} impl S {{ fn m(self) -> S {{ self }} }} fn f() {{ S(){}; }}", ".m()".repeat(10_000));
    assert_eq!(errors(&methods), "");
    assert_eq!(in_main(&format!("{}true; {}1;", "!".repeat(10_000), "None ?? ".repeat(10_000))), "");
    assert!(in_main(&format!("{}true;", "!".repeat(30_000))).contains("limit of 24000"));
}

#[test]
fn guards_between_literals_do_not_hide_an_unreachable_arm() {
    let arms = each(5_000, ",", |i| format!("{i} => 1, n if n == {i} => 2"));
    assert!(in_main(&format!("match 1 {{ {arms}, 7 => 3, _ => 0 }};")).contains("cannot be reached"));
}

#[test]
fn a_match_too_hard_to_check_needs_a_last_arm_that_takes_anything() {
    let (width, value) = (60, each(60, ",", |_| "true".into()));
    // Each column is tested with its mirror image, so the rows left differ for every choice in the first half.
    let cell = |row: usize, column: usize| match column.min(width - 1 - column) == row / 2 {
        true => row.is_multiple_of(2).to_string(),
        false => "_".into(),
    };
    let arms = each(width, ",", |row| format!("({}) => 1", each(width, ",", |column| cell(row, column))));
    assert_eq!(in_main(&format!("match ({value}) {{ {arms}, _ => 0 }};")), "");
    let last = each(width, ",", |column| if column == width / 2 { "true | false".into() } else { "_".into() });
    assert!(in_main(&format!("match ({value}) {{ {arms}, ({last}) => 0 }};")).contains("passes the limit"));
}

#[test]
fn a_type_that_is_too_large_is_reported_once() {
    for step in ["[PREVIOUS]", "(PREVIOUS, PREVIOUS)"] {
        let lets = each(1_000, "\n", |i| format!("let a{} = {};", i + 1, step.replace("PREVIOUS", &format!("a{i}"))));
        assert_eq!(in_main(&format!("let a0 = 1; {lets}")).matches("passes the limit").count(), 1);
    }
}

#[test]
fn constants_that_double_meet_a_limit() {
    let doubled = |first: &str, step: &str| {
        let steps = each(99, "\n", |i| format!("const C{} = {};", i + 1, step.replace('C', &format!("C{i}"))));
        errors(&format!("const C0 = {first}; {steps}"))
    };
    assert!(doubled("\"ab\"", "C + C").contains("limit of 64 MiB"));
    assert!(doubled("1", "(C, C)").contains("limit"));
}

#[test]
fn only_so_many_errors_are_shown() {
    for statement in ["absent#;", "let a = 1", "let a = *;"] {
        let text = in_main(&each(1_000, "\n", |n| statement.replace('#', &n.to_string())));
        assert!(text.matches("-->").count() == 20 && text.ends_with("only 20 are shown\n"), "{text}");
    }
}
